"""Try one adaptive experiment, on a problem's means or on rewards drawn from a table."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from purex import registry
from purex.actions import as_max_cost
from purex.arrays import Floats, Ints, Matrix, as_count
from purex.cli.inputs import (
    add_problem_options,
    add_table_options,
    description_of,
    read_inputs,
    refuse_table_options,
)
from purex.cli.options import DEFAULT_BUDGET, add_shared
from purex.cli.output import Output, progress
from purex.cli.verdicts import check_target, present
from purex.engine.diagnostics import Context, Sign, diagnose
from purex.engine.engine import Engine
from purex.engine.history import History
from purex.engine.outlook import remaining_samples
from purex.engine.result import Result, result_of
from purex.errors import InputError
from purex.evidence.item_monitor import ItemMonitor
from purex.evidence.monitor import Monitor
from purex.files.matching import match, totals_in
from purex.files.problem import Problem, build_problem
from purex.files.tables import Dataset
from purex.live.config import generator
from purex.projection.projector import Projector
from purex.report.verdict import Finding
from purex.report.wording import amount
from purex.simulation.item_replay import replay_table
from purex.simulation.replication import Draw, Replicator
from purex.stopping.paired.items import ITEMS, POPULATION

# Samples are counted in doubles, which hold every whole number up to this one exactly.
_LARGEST_BUDGET = 10**15


@dataclass(frozen=True, eq=False)
class _RewardSource:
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


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("problem", metavar="PROBLEM", nargs="?", help="a problem file")
    parser.add_argument("--data", metavar="FILE", help="draw rewards, with replacement, from here")
    parser.add_argument(
        "--paired",
        action="store_true",
        help="replay the table with its rows as shared items, and say how much of it was needed",
    )
    parser.add_argument(
        "--about",
        choices=(ITEMS, POPULATION),
        help="with --paired: a verdict on these items (the default), or on where they came from",
    )
    add_shared(parser, "delta", "seed", "sampling", "stopping", "projector", "report", "max-cost")
    add_shared(
        parser, "budget", default=DEFAULT_BUDGET, help="give up after this many samples (1e7)"
    )
    add_problem_options(parser)
    add_table_options(parser)


def execute(options: argparse.Namespace) -> Output:
    budget = as_count("budget", options.budget, 1, _LARGEST_BUDGET)
    rng = generator(options.seed)
    check_target(options.report, options)
    if options.paired:
        return _replay(options, budget, rng)
    if options.about is not None:
        raise InputError("--about goes only with --paired.")
    reward_source = _reward_source(options)
    problem = reward_source.problem
    structure = problem.structure
    truth = reward_source.truth

    rules = (options.sampling, options.stopping)
    engine = Engine(
        structure,
        options.delta,
        *rules,
        projector=options.projector,
        truth=truth,
        costs=problem.costs,
    )
    replicator = Replicator(engine, reward_source.draw, max_cost=options.max_cost)
    replicator.restart(rng)
    history = History()
    with _reporting(engine, history) as report:
        result = _finish(replicator, budget, reward_source.context, report)
    result = dataclasses.replace(result, history=history.moments(), source=reward_source.reading)

    notes = reward_source.notes
    if reward_source.draw is not None and engine.monitor.actions.width > 1:
        notes += ("Each reward of a pull is drawn from the table independently of the others.",)
    if not result.decided and replicator.is_spent:
        notes += (f"The next pull would take the cost past {amount(options.max_cost)}.",)
    elif not result.decided:
        notes += (f"The budget of {budget:,} samples is spent.",)
    correct = None if truth is None else bool(structure.is_correct(result.answer, truth.copy()))
    if correct is not None and result.decided:
        basis = "the problem's means" if reward_source.draw is None else "the whole table"
        notes += (f"By {basis}, this answer is {'right' if correct else 'wrong'}.",)
    more = remaining_samples(structure, result, engine.stopping, problem.costs)
    has_costs = problem.costs is not None or options.max_cost is not None
    finding = Finding(
        structure, result, problem.arms, problem.items, more, notes, has_costs=has_costs
    )
    return present(finding, options, correct=correct)


@contextlib.contextmanager
def _reporting(engine: Engine, history: History) -> Iterator[Callable[[int], None]]:
    """A function that takes the number of samples so far, for the progress bar and the plots."""
    with progress(None, "samples") as bar:

        def report(done: int) -> None:
            bar.update(done - bar.n)
            history.record(done, math.nan, engine.monitor.tally.counts)

        yield report


def _replay(options: argparse.Namespace, budget: int, rng: np.random.Generator) -> Output:
    """Walk the table's items in a shuffled order, and look up only the scores that are needed."""
    if options.data is None:
        raise InputError("--paired replays a table. Give one as --data FILE.")
    description, source, tests = read_inputs(options)
    problem, data = match(description, source, tests[None])
    structure = problem.structure
    table, notes = _complete_items(data)
    engine = Engine(
        structure,
        options.delta,
        options.sampling,
        options.stopping,
        projector=options.projector,
        costs=problem.costs,
        items=len(table),
        about=options.about,
    )
    monitor, history = engine.monitor, History()
    assert isinstance(monitor, ItemMonitor)
    max_cost = as_max_cost(options.max_cost)
    max_cost = math.inf if max_cost is None else max_cost
    with _reporting(engine, history) as report:
        order = rng.permutation(len(table))
        replay_table(engine, table, order, budget=budget, max_cost=max_cost, report=report)
    result = result_of(monitor, engine.sampling.name, context=Context(problem.arms))
    result = dataclasses.replace(result, history=history.moments(), source=data.reading)

    used = round(monitor.tally.total)
    share = used / table.size
    part = f"{used:,} of the table's {table.size:,} scores ({share:.1%})"
    notes += (f"{part} would have been enough." if result.decided else f"This used {part}.",)
    if not monitor.is_over and engine.samples < budget:
        notes += (f"The next pull would take the cost past {amount(max_cost)}.",)
    elif not monitor.is_over:
        notes += (f"The budget of {budget:,} samples is spent.",)
    # Sums are exact, so that the order of the rows cannot break a tie.
    means = np.array([math.fsum(column) for column in table.T]) / len(table)
    correct = bool(structure.is_correct(result.answer, means))
    if result.decided:
        notes += (f"By the whole table, this answer is {'right' if correct else 'wrong'}.",)
    has_costs = problem.costs is not None or options.max_cost is not None
    more = None if monitor.is_over and not result.decided else monitor.remaining()
    finding = Finding(
        structure, result, problem.arms, problem.items, more, notes, has_costs=has_costs
    )
    return present(finding, options, correct=correct, cells=table.size, share_of_table=share)


def _complete_items(data: Dataset) -> tuple[Matrix, tuple[str, ...]]:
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


def _reward_source(options: argparse.Namespace) -> _RewardSource:
    """The table if there is one, and otherwise the problem's means."""
    if options.data is not None:
        description, source, tests = read_inputs(options)
        problem, data = match(description, source, tests[None])
        draw = _draw_from(data)
        truth, signs = _truth_in(problem, data, options.delta)
        context = Context(problem.arms, totals=totals_in(data), signs=signs)
        return _RewardSource(problem, truth, context, draw, data.notes, data.reading)
    if options.problem is None:
        raise InputError("Give a problem file, or a table as --data FILE, or both.")
    refuse_table_options(options)
    problem = build_problem(*description_of(options))
    return _RewardSource(problem, problem.require_truth(), Context(problem.arms))


def _finish(
    replicator: Replicator, budget: int, context: Context, report: Callable[[int], None]
) -> Result:
    """Sample until a full reading confirms a verdict, or the budget or the money is spent.

    `report` is told the number of samples from time to time.
    """
    engine = replicator.engine
    while True:
        accepted = replicator.advance(budget, report)
        result = result_of(engine.monitor, engine.sampling.name, engine.monitor.conclude(), context)
        if result.decided or not accepted:
            return dataclasses.replace(result, cost=replicator.cost)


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
