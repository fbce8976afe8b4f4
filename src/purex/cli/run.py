"""Try one adaptive experiment, on a problem's means or on rewards drawn from a table."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from purex.actions import as_max_cost
from purex.arrays import as_count
from purex.cli.inputs import (
    add_problem_options,
    add_table_options,
    read_inputs,
)
from purex.cli.options import DEFAULT_BUDGET, add_shared
from purex.cli.output import Output, progress
from purex.cli.rewards import complete_items, reward_source
from purex.cli.verdicts import check_target, present
from purex.engine.assumptions import FAILURES_ARE_BLIND
from purex.engine.diagnostics import Context
from purex.engine.engine import Engine
from purex.engine.history import History
from purex.engine.replay import progress_read
from purex.engine.result import Result, result_of
from purex.errors import InputError
from purex.evidence.item_monitor import ItemMonitor
from purex.files.matching import match
from purex.files.problem import Problem
from purex.live.config import generator
from purex.report.showing import finding_of
from purex.report.wording import amount
from purex.simulation.item_replay import replay_table
from purex.simulation.replication import Replicator
from purex.stopping.paired.items import ITEMS, POPULATION

# Samples are counted in doubles, which hold every whole number up to this one exactly.
_LARGEST_BUDGET = 10**15
# For the page, the evidence is read each time that the samples have grown by this much.
_GROWTH_BETWEEN_READINGS = 1 / 10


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
    if options.about is not None and not options.paired:
        raise InputError("--about goes only with --paired.")
    return (_replay if options.paired else _sample)(options, budget, rng)


def _sample(options: argparse.Namespace, budget: int, rng: np.random.Generator) -> Output:
    """Draw rewards until there is a verdict, or the budget or the money is spent."""
    source = reward_source(options)
    problem, truth = source.problem, source.truth
    engine = _engine(problem, options, truth=truth)
    replicator = Replicator(engine, source.draw, max_cost=options.max_cost)
    replicator.restart(rng)
    monitor, history = engine.monitor, History()
    with _progress_bar() as report:
        while True:
            if options.report is None:
                accepted = replicator.advance(budget, report)
            else:
                accepted = _advance_and_record(replicator, budget, report, history)
            # Sampling goes on unless a full reading confirms what the loop accepted.
            result = result_of(monitor, engine.sampling.name, monitor.conclude(), source.context)
            if result.decided or not accepted:
                break

    notes = source.notes
    if source.draw is not None and monitor.actions.width > 1:
        notes += ("Each reward of a pull is drawn from the table independently of the others.",)
    if not result.decided:
        notes += (_what_ran_out(options, budget, is_cost=replicator.is_spent),)
    correct = None
    if truth is not None:
        correct = bool(problem.structure.is_correct(result.answer, truth.copy()))
    if correct is not None and result.decided:
        judge = "the problem's means" if source.draw is None else "the whole table"
        notes += (f"By {judge}, this answer is {'right' if correct else 'wrong'}.",)
    assert result.basis is not None
    result = dataclasses.replace(
        result,
        cost=replicator.cost,
        basis=dataclasses.replace(result.basis, history=history.moments()),
        source=source.reading,
        # No pull can fail here.
        assumptions=tuple(each for each in result.assumptions if each != FAILURES_ARE_BLIND),
    )
    return _present(result, problem, notes, options, correct=correct)


def _advance_and_record(
    replicator: Replicator, budget: int, report: Callable[[int], None], history: History
) -> bool:
    """As `Replicator.advance`, with a reading now and then for the page's plots."""
    engine = replicator.engine
    while engine.samples < budget and not replicator.is_spent:
        step = max(int(_GROWTH_BETWEEN_READINGS * engine.samples), engine.monitor.structure.n_arms)
        if replicator.advance(min(engine.samples + step, budget), report):
            return True
        if history.is_due(engine.samples):
            history.record(
                engine.samples, progress_read(engine.monitor.read), engine.monitor.tally.counts
            )
    return False


def _replay(options: argparse.Namespace, budget: int, rng: np.random.Generator) -> Output:
    """Walk the table's items in a shuffled order, and look up only the scores that are needed."""
    if options.data is None:
        raise InputError("--paired replays a table. Give one as --data FILE.")
    description, source, tests = read_inputs(options)
    problem, data = match(description, source, tests[None])
    table, notes = complete_items(data)
    engine = _engine(problem, options, items=len(table), about=options.about)
    monitor = engine.monitor
    assert isinstance(monitor, ItemMonitor)
    max_cost = as_max_cost(options.max_cost) or math.inf
    with _progress_bar() as report:
        order = rng.permutation(len(table))
        replay_table(engine, table, order, budget=budget, max_cost=max_cost, report=report)
    result = result_of(monitor, engine.sampling.name, context=Context(problem.arms))

    used = round(monitor.tally.total)
    share = used / table.size
    part = f"{used:,} of the table's {table.size:,} scores ({share:.1%})"
    notes += (f"{part} would have been enough." if result.decided else f"This used {part}.",)
    if not monitor.is_over:
        notes += (_what_ran_out(options, budget, is_cost=engine.samples < budget),)
    # Sums are exact, so that the order of the rows cannot break a tie.
    means = np.array([math.fsum(column) for column in table.T]) / len(table)
    correct = bool(problem.structure.is_correct(result.answer, means))
    if result.decided:
        notes += (f"By the whole table, this answer is {'right' if correct else 'wrong'}.",)
    result = dataclasses.replace(result, source=data.reading)
    return _present(
        result, problem, notes, options, correct=correct, cells=table.size, share_of_table=share
    )


def _engine(problem: Problem, options: argparse.Namespace, **settings: Any) -> Engine:
    rules = options.sampling, options.stopping
    settings |= {"projector": options.projector, "costs": problem.costs}
    return Engine(problem.structure, options.delta, *rules, **settings)


@contextlib.contextmanager
def _progress_bar() -> Iterator[Callable[[int], None]]:
    """A function that takes the number of samples so far."""
    with progress(None, "samples") as bar:
        yield lambda done: bar.update(done - bar.n)


def _what_ran_out(options: argparse.Namespace, budget: int, *, is_cost: bool) -> str:
    if is_cost:
        return f"The next pull would take the cost past {amount(options.max_cost)}."
    return f"The budget of {budget:,} samples is spent."


def _present(
    result: Result,
    problem: Problem,
    notes: tuple[str, ...],
    options: argparse.Namespace,
    **extra: Any,
) -> Output:
    finding = finding_of(dataclasses.replace(result, item_names=problem.items))
    has_costs = problem.costs is not None or options.max_cost is not None
    return present(dataclasses.replace(finding, notes=notes, has_costs=has_costs), options, **extra)
