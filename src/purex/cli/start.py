"""Start a live experiment in a new store, perhaps from data already collected."""

from __future__ import annotations

import argparse
import shlex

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
from purex.files.problem import build_problem
from purex.files.text import shown
from purex.live.experiment import Experiment
from purex.report.wording import counted, paragraph


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("problem", metavar="PROBLEM", help="a problem file")
    parser.add_argument("store", metavar="STORE", help="the file to create, such as trial.db")
    parser.add_argument("--data", metavar="FILE", help="a table of earlier rewards to start from")
    add_shared(parser, "delta", "seed", "budget", "sampling", "stopping", "projector")
    add_problem_options(parser)
    add_table_options(parser)


def execute(options: argparse.Namespace) -> Output:
    if options.data is None:
        refuse_table_options(options)
        problem, data = build_problem(*description_of(options)), None
    else:
        description, source, tests = read_inputs(options)
        problem, data = match(description, source, tests[None])
    with Experiment(
        problem.structure,
        options.delta,
        options.budget,
        options.seed,
        options.store,
        sampling=options.sampling,
        stopping=options.stopping,
        arms=problem.items or problem.arms,
        projector=options.projector,
    ) as experiment:
        if data is not None:
            experiment._add_rows(rows_in(data, problem.structure.family).tolist())

    earlier, notes = (0, ()) if data is None else (int(data.counts.sum()), data.notes)
    store, head_start = shown(options.store), f" and {counted(earlier, 'earlier reward')}"
    lines = [
        f"Started {store} with {counted(len(problem.arms), 'arm')}{head_start if earlier else ''}, "
        f"at delta = {options.delta:g}.",
        paragraph(problem.structure.family.assumption(), "Assumed: "),
        *(paragraph(note, "Note: ") for note in notes),
        f"Next: purex ask {shlex.quote(store)} -n {max(len(problem.arms), 10)}",
    ]
    fields = {"store": options.store, "arms": problem.arms, "samples": earlier, "notes": notes}
    return Output("\n".join(lines), fields)
