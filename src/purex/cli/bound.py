"""Compute how hard a problem is: T*, the optimal allocation, and the samples to expect."""

from __future__ import annotations

import argparse
import math
from collections.abc import Sequence

from purex.actions import arms_of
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
from purex.storage.tickets import action_name
from purex.structure import defines_method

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
    bound = lower_bound(
        structure, truth, options.delta, costs=problem.costs, projector=options.projector
    )
    expected = None
    try:
        expected = forecast(
            structure, truth, options.delta, stopping=options.stopping, costs=problem.costs
        )
    except SolverError as error:
        warn(f"There is no forecast. {error}")
    answer = in_words(structure, bound.answer, problem.arms)
    data = plain(bound) | {"arms": problem.arms, "description": answer, "forecast": expected}
    return Output(_text(problem, bound, expected, answer), data)


def _text(problem: Problem, bound: LowerBound, expected: Forecast | None, answer: str) -> str:
    """All that the command prints, given the true answer in words."""
    structure = problem.structure
    which = "The true answer"
    if bound.n_answers > 1:
        tried = "" if bound.covers_all_answers else " that were tried"
        which = f"The cheapest to certify of the {bound.n_answers} right answers{tried}"
    blocks = [paragraph(f"{which}: {answer}.")]
    if math.isinf(bound.characteristic_time):
        if not bound.covers_all_answers:
            tie = "No number of samples can certify it, since these means are on its boundary."
            return "\n\n".join([*blocks, paragraph(tie), *map(paragraph, bound.notes)])
        tie = "T* is infinite: these means tie, so no number of samples can decide."
        return "\n\n".join([*blocks, paragraph(tie + advice_on_ties(structure))])

    blocks.append(_figures(problem, bound, expected))
    blocks.append(_allocation(problem, bound, expected))
    blocks.extend(map(paragraph, bound.notes))
    if structure.family.estimates_variance:
        blocks.append(paragraph("T* takes true_variances as known; the forecast does not."))
    kinds = "; ".join(f"{kind} for {counted(n, 'piece')}" for kind, n in bound.projectors.items())
    return "\n\n".join([*blocks, paragraph(f"Projector: {kinds or 'none needed'}.")])


def _figures(problem: Problem, bound: LowerBound, expected: Forecast | None) -> str:
    """The table of T*, the lower bounds and the forecasts."""
    has_costs = problem.costs is not None
    samples = "pulls" if defines_method(problem.structure, "actions") else "samples"
    time = "T*, the characteristic time" if bound.covers_all_answers else "T* of this answer"
    rows = [
        [f"{time}, in cost" if has_costs else time, f"{bound.characteristic_time:,.7g}"],
        ["its relative error, at most", f"{bound.gap:.1g}"],
    ]
    if bound.covers_all_answers:
        claim = "that any method can average" + (", at worst" if bound.is_worst_case else "")
        if has_costs:
            rows.append([f"least cost {claim}", f"{bound.cost:,.7g}"])
        rows.append([f"fewest {samples} {claim}", f"{bound.samples:,.0f}"])
    if expected is not None:
        uniform = _about(expected.uniform_samples)
        rows.append([f"{samples} to expect from purex", _about(expected.samples)])
        rows.append([f"{samples} to expect from uniform sampling", uniform])
        if has_costs:
            rows.append(["cost to expect from purex", _about_cost(expected.cost)])
            rows.append(
                ["cost to expect from uniform sampling", _about_cost(expected.uniform_cost)]
            )
    return columns([f"At delta = {bound.delta:g}", ""], rows)


def _allocation(problem: Problem, bound: LowerBound, expected: Forecast | None) -> str:
    """The table of each arm or action, with its optimal share of the pulls."""
    shares = bound.allocation
    shown = largest_rows(shares, MOST_ROWS_IN_TERMINAL)
    has_actions = defines_method(problem.structure, "actions")
    table = _actions(problem, bound, shown) if has_actions else _arms(problem, shown)
    if problem.costs is not None:
        table["cost"] = [f"{problem.costs[action]:.6g}" for action in shown]
    is_plain = problem.costs is None and not has_actions
    table["optimal share" if is_plain else "optimal share of pulls"] = [
        f"{shares[place]:.4f}" for place in shown
    ]
    if not has_actions:
        table["samples to expect"] = [
            "-" if expected is None else _about(expected.counts[arm]) for arm in shown
        ]
    text = columns(list(table), [list(row) for row in zip(*table.values(), strict=True)])
    if len(shown) < len(shares):
        text += f"\nThese are the {len(shown)} largest shares of {len(shares):,}; --json gives all."
    return text


def _arms(problem: Problem, shown: Sequence[int]) -> dict[str, list[str]]:
    """The columns that describe these arms."""
    means = problem.structure.arm_means(problem.require_truth())[list(shown)]
    return {
        "arm": [problem.arms[arm] for arm in shown],
        "mean": [f"{mean:.10g}" if abs(mean) >= _LARGE_MEAN else f"{mean:.5g}" for mean in means],
    }


def _actions(problem: Problem, bound: LowerBound, shown: Sequence[int]) -> dict[str, list[str]]:
    """The columns that describe the actions at these places of the allocation."""
    structure, listing = problem.structure, problem.structure.actions()
    actions = shown if bound.actions is None else bound.actions[list(shown)].tolist()
    revealed = [arms_of(structure, each, listing) for each in actions]
    return {
        "arms": [action_name(arms, problem.arms, structure) for arms in revealed],
        "action": [str(each) for each in actions],
    }


def _about(samples: float) -> str:
    """A forecast in words, which may be infinite."""
    return roughly(samples) if math.isfinite(samples) else "too many"


def _about_cost(cost: float) -> str:
    """A forecast of a cost, to two figures. It may be far less than one."""
    return f"{float(f'{cost:.2g}'):,.10g}" if math.isfinite(cost) else "too much"
