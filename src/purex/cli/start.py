"""Start a live experiment in a new store, perhaps from data already collected."""

from __future__ import annotations

import argparse
import shlex

from purex import registry
from purex.actions import count_actions
from purex.cli.inputs import (
    add_problem_options,
    add_table_options,
    description_of,
    read_inputs,
    refuse_table_options,
)
from purex.cli.options import add_shared
from purex.cli.output import Output
from purex.cli.rows import rows_in
from purex.files.matching import match
from purex.files.problem import Problem, build_problem
from purex.live.config import require_totals
from purex.live.experiment import Experiment
from purex.paths import shown
from purex.report.wording import counted, paragraph
from purex.structure import defines_method

# The command that is suggested next asks for a ticket for each arm, and for at least this many.
_FEWEST_TICKETS_SUGGESTED = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("problem", metavar="PROBLEM", help="a problem file")
    parser.add_argument("store", metavar="STORE", help="the file to create, such as trial.db")
    parser.add_argument("--data", metavar="FILE", help="a table of earlier rewards to start from")
    add_shared(parser, "delta", "seed", "budget", "max-cost", "sampling", "stopping", "projector")
    add_problem_options(parser)
    add_table_options(parser)


def execute(options: argparse.Namespace) -> Output:
    if options.data is None:
        refuse_table_options(options)
        problem = build_problem(*description_of(options))
        data = None
    else:
        description, source, tests = read_inputs(options)
        problem, data = match(description, source, tests[None])
    rows = [] if data is None else rows_in(data, problem.structure.family).tolist()
    sampling, stopping = options.sampling, options.stopping
    if data is not None:
        sampling, stopping = registry.rules(sampling, stopping)
        require_totals(stopping)  # This comes first, so that a refusal leaves no file.
    with Experiment(
        problem.structure,
        options.delta,
        options.budget,
        options.seed,
        options.store,
        sampling=sampling,
        stopping=stopping,
        arms=problem.names,
        projector=options.projector,
        costs=problem.costs,
        max_cost=options.max_cost,
    ) as experiment:
        if rows:
            experiment._add_rows(rows)

    n_earlier = 0 if data is None else int(data.counts.sum())
    notes = () if data is None else data.notes
    fields = {"store": options.store, "arms": problem.arms, "samples": n_earlier, "notes": notes}
    return Output(_text(problem, n_earlier, notes, options), fields)


def _text(
    problem: Problem, n_earlier: int, notes: tuple[str, ...], options: argparse.Namespace
) -> str:
    """What was started, what it assumes, and what to type next."""
    store = shown(options.store)
    contents = counted(len(problem.arms), "arm")
    if defines_method(problem.structure, "actions"):
        contents += f" in {counted(count_actions(problem.structure), 'action')}"
    if n_earlier:
        contents += f" and {counted(n_earlier, 'earlier reward')}"
    n_tickets = max(len(problem.arms), _FEWEST_TICKETS_SUGGESTED)
    lines = [
        f"Started {store} with {contents}, at delta = {options.delta:g}.",
        paragraph(problem.structure.family.assumption(), "Assumed: "),
        *(paragraph(note, "Note: ") for note in notes),
        f"Next: purex ask {shlex.quote(store)} -n {n_tickets}",
    ]
    return "\n".join(lines)
