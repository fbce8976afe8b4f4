"""Say how many days an A/B test is likely to take, from a baseline, a lift and its traffic."""

from __future__ import annotations

import argparse
import dataclasses

from purex.cli.options import add_shared
from purex.cli.output import Output
from purex.engine.duration import duration
from purex.report.columns import columns
from purex.report.wording import paragraph


def fraction(text: str) -> float:
    """A number, which may be written as a percentage."""
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--baseline", type=fraction, required=True, help="the control's rate, as 0.05 or 5%%"
    )
    parser.add_argument(
        "--lift", type=fraction, required=True, help="one arm's relative gain, as 0.1 or 10%%"
    )
    parser.add_argument(
        "--per-day", type=float, required=True, metavar="N", help="visitors a day, over all arms"
    )
    parser.add_argument(
        "--n-arms", type=int, default=2, metavar="K", help="with the control (default: 2)"
    )
    parser.add_argument("--sd", type=float, help="a reward's standard deviation, if not 0 or 1")
    add_shared(parser, "delta")


def execute(options: argparse.Namespace) -> Output:
    baseline, lift, per_day = options.baseline, options.lift, options.per_day
    found = duration(
        baseline, lift, per_day, n_arms=options.n_arms, delta=options.delta, sd=options.sd
    )
    others = "the other has" if options.n_arms == 2 else f"the other {options.n_arms - 1} have"
    opening = (
        f"If one arm has the mean {baseline * (1 + lift):g} and {others} {baseline:g}, at "
        f"{per_day:,.0f} visitors a day:"
    )
    rows = [
        ["purex, with its own split", f"{found.days:,}", f"{found.low:,} to {found.high:,}"],
        [
            "purex, with an even split",
            f"{found.even_days:,}",
            f"{found.even_low:,} to {found.even_high:,}",
        ],
        ["a fixed-horizon test", f"{found.fixed_days:,}", "-"],
    ]
    table = columns([f"At delta = {options.delta:g}", "days", "4 runs in 5"], rows)
    note = (
        "purex may be read every day, and goes on until one arm beats every other. The "
        "fixed-horizon test compares each arm only with the control, may be read only at its end, "
        "and misses this lift one time in five."
    )
    text = "\n\n".join([paragraph(opening), table, paragraph(note)])
    return Output(text, dataclasses.asdict(found))
