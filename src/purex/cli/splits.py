"""`purex ask --split`: the shares of the coming period's traffic."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from purex.cli.output import warn
from purex.errors import InputError
from purex.live.experiment import Experiment
from purex.live.periods.lineup import Lineup
from purex.report.columns import columns

# These options mean nothing without --split.
_FLAGS = ("period", "floor", "control", "control_share", "shares")


def add_split_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("shares of traffic, in place of tickets")
    group.add_argument("--split", action="store_true", help="divide the coming period's traffic")
    group.add_argument(
        "--period", metavar="LABEL", help="open a period with this label, such as its date"
    )
    group.add_argument("--floor", type=_share, metavar="SHARE", help="the least share of any arm")
    group.add_argument(
        "--control-share", type=_share, metavar="SHARE", help="a fixed share, such as 0.25 or 25%%"
    )
    group.add_argument("--control", metavar="NAME", help="the arm that gets the fixed share")
    add_shares_option(group, "a split of your own to record")


def add_shares_option(parser: argparse._ActionsContainer, meaning: str) -> None:
    example = "as 50,25,25 or as red=0.5,blue=0.5"
    parser.add_argument("--shares", type=_shares, metavar="LIST", help=f"{meaning}, {example}")


def check_split_options(options: argparse.Namespace) -> None:
    """Refuse options for tickets beside --split, and those for a split without it."""
    if options.split and (options.open or options.n is not None):
        raise InputError(
            "--split gives shares and no tickets, so it goes with neither -n nor --open."
        )
    for flag in () if options.split else _FLAGS:
        if getattr(options, flag) is not None:
            raise InputError(f"--{flag.replace('_', '-')} goes only with --split.")


def split_of(experiment: Experiment, options: argparse.Namespace) -> dict[str, float]:
    """Record a split, and return each variant's share by its name."""
    shares = experiment.split(
        options.period,
        floor=options.floor,
        control_share=options.control_share,
        control=options.control,
        shares=options.shares,
    )
    if experiment.decided:
        warn("There is a verdict, so no more traffic is needed. See 'purex status'.", "note")
    return dict(zip(Lineup(experiment._state.config).variants, shares.tolist(), strict=True))


def split_listing(shares: dict[str, float]) -> str:
    """The shares for a terminal, as percentages that sum to 100."""
    parts = _rounded(list(shares.values()), 10_000)
    rows = [[name, f"{part / 100:.2f}%"] for name, part in zip(shares, parts, strict=True)]
    return columns(["arm", "share"], rows, left=1)


def _rounded(shares: Sequence[float], total: int) -> list[int]:
    """Whole parts of the total, with what is left going to the largest remainders."""
    parts = [int(share * total) for share in shares]
    by_remainder = sorted(range(len(parts)), key=lambda i: parts[i] - shares[i] * total)
    for i in by_remainder[: total - sum(parts)]:
        parts[i] += 1
    return parts


def _share(text: str) -> float:
    try:
        return float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a share, such as 0.25 or 25%") from None


def _shares(text: str) -> list[float] | dict[str, float]:
    pairs = [part.rpartition("=") for part in text.split(",")]
    if not any(equals for _, equals, _ in pairs):
        return [_share(share) for _, _, share in pairs]
    named = {name.strip(): _share(share) for name, equals, share in pairs if equals}
    if len(named) < len(pairs):
        raise argparse.ArgumentTypeError(f"{text!r} must name each arm once, or name none")
    return named
