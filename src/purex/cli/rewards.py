"""Where `run` gets its rewards: from a problem's means, or from a table."""

from __future__ import annotations

import argparse
from dataclasses import dataclass

import numpy as np

from purex import registry
from purex.arrays import Floats, Ints, Matrix
from purex.cli.inputs import (
    description_of,
    read_inputs,
    refuse_table_options,
)
from purex.engine.diagnostics import Context, Sign, diagnose
from purex.errors import InputError
from purex.evidence.monitor import Monitor
from purex.files.matching import match, totals_in
from purex.files.problem import Problem, build_problem
from purex.files.tables import Dataset
from purex.projection.projector import Projector
from purex.simulation.replication import Draw


@dataclass(frozen=True, eq=False)
class RewardSource:
    """What the experiment is run on: a problem's means, or a table."""

    problem: Problem
    #: The model by which the answer is right or wrong, if there is one.
    truth: Floats | None
    #: What the search for a failed assumption may use besides the run's own rewards.
    context: Context
    #: This draws rewards from the table. With None, the family draws them at `truth`.
    draw: Draw | None = None
    notes: tuple[str, ...] = ()
    #: How the table was read, if there is one.
    reading: str = ""


def reward_source(options: argparse.Namespace) -> RewardSource:
    """The table if there is one, and otherwise the problem's means."""
    if options.data is not None:
        description, source, tests = read_inputs(options)
        problem, data = match(description, source, tests[None])
        draw = _draw_from(data)
        truth, signs = _truth_in(problem, data, options.delta)
        context = Context(problem.arms, totals=totals_in(data), signs=signs)
        return RewardSource(problem, truth, context, draw, data.notes, data.reading)
    if options.problem is None:
        raise InputError("Give a problem file, or a table as --data FILE, or both.")
    refuse_table_options(options)
    problem = build_problem(*description_of(options))
    return RewardSource(problem, problem.require_truth(), Context(problem.arms))


def _draw_from(data: Dataset) -> Draw:
    """A function that draws an arm's rewards from those in the table, with replacement."""
    if data.counts.min() == 0:
        raise InputError(
            f"The table has no reward of the arm {data.arms[data.counts.argmin()]}, so none can be "
            "drawn. 'purex analyze' gives the verdict on the table as it is."
        )
    if data.row_arms is None or data.row_rewards is None:
        if not data.binary:
            raise InputError(
                "Summaries hold no rewards to draw. Put their means and variances in a problem "
                "file, or use 'purex analyze'."
            )
        return lambda rng, arms: (rng.random(arms.shape) < data.means[arms]).astype(np.float64)
    # Once sorted by arm, each arm's rewards are a slice that begins at its entry of `starts`.
    rewards = data.row_rewards[np.argsort(data.row_arms, kind="stable")]
    starts = np.cumsum(data.counts) - data.counts

    def draw(rng: np.random.Generator, arms: Ints) -> Floats:
        return rewards[starts[arms] + rng.integers(data.counts[arms])]

    return draw


def _truth_in(
    problem: Problem, data: Dataset, delta: float
) -> tuple[Floats | None, tuple[Sign, ...]]:
    """The table's means, if they are a model; and any sign that the structure is false."""
    structure = problem.structure
    if structure.features is not None:
        # A short run may end before it sees the misfit that the whole table shows.
        monitor = Monitor(structure, registry.stopping_rule(), delta, for_reading=True)
        monitor.load(totals_in(data))
        signs = diagnose(monitor, monitor.read(), Context(problem.arms))
        return None, tuple(sign for sign in signs if sign.failure)
    try:
        return Projector(structure).true_model(data.means), ()
    except InputError:
        broken = "The table's means break the structure's assumptions, so no guarantee holds."
        return None, (Sign("the table's means are no model of the structure", broken),)


def complete_items(data: Dataset) -> tuple[Matrix, tuple[str, ...]]:
    """The rows of the items that every arm has a score for, and the notes on the table."""
    if data.row_units is None:
        raise InputError(
            "--paired needs to know each score's item: give a table with a column for each arm, "
            "or a log with a column of item ids."
        )
    table = data.score_table()
    is_complete = ~np.isnan(table).any(axis=1)
    if not is_complete.any():
        raise InputError(
            "No item has a score from every arm, so the table cannot be replayed. 'purex analyze' "
            "compares each two arms on the items that they share."
        )
    if is_complete.all():
        return table, data.notes
    n_left_out = len(table) - int(is_complete.sum())
    note = f"Items that lack a score of some arm are left out: {n_left_out:,} of {len(table):,}."
    return table[is_complete], (*data.notes, note)
