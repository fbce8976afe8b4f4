"""Compute how hard a problem is: T*, the optimal allocation, and the samples to expect."""

from __future__ import annotations

import argparse
import math

from purex.bound import LowerBound, lower_bound
from purex.cli.inputs import add_problem_options, description_of
from purex.cli.options import add_shared
from purex.cli.output import Output, warn
from purex.errors import SolverError
from purex.files.problem import Problem, build_problem
from purex.forecasting import Forecast, forecast
from purex.report.columns import MOST_ROWS_IN_TERMINAL, columns, largest_rows
from purex.report.json import plain
from purex.report.verdict import advice_on_ties, in_words
from purex.report.wording import counted, paragraph, roughly

# Five significant figures leave no decimals from this size up, so such a mean gets ten.
_LARGE_MEAN = 1e4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("problem", metavar="PROBLEM", help="a problem file with means or theta")
    add_shared(parser, "delta", "stopping", "projector")
    add_problem_options(parser)


def execute(options: argparse.Namespace) -> Output:
    problem = build_problem(*description_of(options))
    structure = problem.structure
    truth = problem.require_truth()
    bound = lower_bound(structure, truth, options.delta, projector=options.projector)
    try:
        expected = forecast(structure, truth, options.delta, stopping=options.stopping)
    except SolverError as error:
        expected = None
        warn(f"There is no forecast. {error}")
    answer = in_words(structure, bound.answer, problem.arms)
    data = plain(bound) | {"arms": problem.arms, "description": answer, "forecast": expected}
    return Output(_text(problem, bound, expected, answer), data)


def _text(problem: Problem, bound: LowerBound, expected: Forecast | None, answer: str) -> str:
    """All that the command prints, given the true answer in words."""
    structure = problem.structure
    blocks = [paragraph(f"The true answer: {answer}.")]
    if math.isinf(bound.characteristic_time):
        tie = "T* is infinite: these means tie, so no number of samples can decide."
        return "\n\n".join([*blocks, paragraph(tie + advice_on_ties(structure))])

    blocks.append(_figures(bound, expected))
    blocks.append(_allocation(problem, bound, expected))
    if epsilon := getattr(structure, "epsilon", 0):
        blocks.append(
            paragraph(
                f"With epsilon = {epsilon:g}, T* is the cost of showing that this answer is within "
                "epsilon. Another acceptable answer may be cheaper to show, so the least that any "
                "method can average may be lower."
            )
        )
    if structure.family.estimates_variance:
        blocks.append(paragraph("T* takes true_variances as known; the forecast does not."))
    kinds = "; ".join(f"{kind} for {counted(n, 'piece')}" for kind, n in bound.projectors.items())
    return "\n\n".join([*blocks, paragraph(f"Projector: {kinds or 'none needed'}.")])


def _figures(bound: LowerBound, expected: Forecast | None) -> str:
    """The table of T*, the lower bound and the forecasts."""
    rows = [
        ["T*, the characteristic time", f"{bound.characteristic_time:,.7g}"],
        ["its relative error, at most", f"{bound.gap:.1g}"],
        ["fewest samples that any method can average", f"{bound.samples:,.0f}"],
    ]
    if expected is not None:
        rows.append(["samples to expect from purex", _about(expected.samples)])
        rows.append(["samples to expect from uniform sampling", _about(expected.uniform_samples)])
    return columns([f"At delta = {bound.delta:g}", ""], rows)


def _allocation(problem: Problem, bound: LowerBound, expected: Forecast | None) -> str:
    """The table of each arm's mean, optimal share and forecast."""
    means = problem.structure.arm_means(problem.require_truth())
    shown = largest_rows(bound.allocation, MOST_ROWS_IN_TERMINAL)
    rows = [
        [
            problem.arms[arm],
            f"{means[arm]:.10g}" if abs(means[arm]) >= _LARGE_MEAN else f"{means[arm]:.5g}",
            f"{bound.allocation[arm]:.4f}",
            "-" if expected is None else _about(expected.counts[arm]),
        ]
        for arm in shown
    ]
    table = columns(["arm", "mean", "optimal share", "samples to expect"], rows)
    if len(shown) < len(means):
        table += f"\nThese are the {len(shown)} largest shares of {len(means):,}; --json gives all."
    return table


def _about(samples: float) -> str:
    """A forecast in words, which may be infinite."""
    return roughly(samples) if math.isfinite(samples) else "too many"
