"""Start a live experiment in a new store, perhaps from data already collected."""

from __future__ import annotations

import argparse
import dataclasses
import math
import shlex
from collections.abc import Sequence
from typing import Any

from purex import registry
from purex.actions import count_actions
from purex.analysis.design import design_of
from purex.analysis.rows import rows_in
from purex.arrays import as_count
from purex.cli.inputs import (
    add_problem_options,
    add_table_options,
    description_of,
    read_inputs,
    refuse_table_options,
)
from purex.cli.options import add_shared
from purex.cli.output import Output
from purex.errors import InputError
from purex.families import Bernoulli, Bounded
from purex.files.item_list import cells_in, read_items
from purex.files.matching import match
from purex.files.problem import Problem, build_problem
from purex.files.tables import Dataset
from purex.live.config import require_totals
from purex.live.experiment import Experiment
from purex.live.items.shared import MOST_ITEMS, SharedItems
from purex.live.items.state import IN_STRETCHES, ItemState
from purex.paths import shown
from purex.report.wording import counted, paragraph
from purex.structure import defines_method, link_of

# The command that is suggested next asks for a ticket for each arm, and for at least this many.
_FEWEST_TICKETS_SUGGESTED = 10
_ABOUT = {
    "items": "The verdict will be about the mean over these items.",
    "population": "The verdict will be about the population that the items came from.",
}
_POOLED = (
    "The periods were pooled, which is sound only if the means never move. To compare the arms "
    "within each period, start without --data, and give the counts to 'purex tell'."
)
_IN_HAND = "These cells are never asked for. They must not have been chosen by their scores."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("problem", metavar="PROBLEM", help="a problem file")
    parser.add_argument("store", metavar="STORE", help="the file to create, such as trial.db")
    parser.add_argument("--data", metavar="FILE", help="a table of earlier rewards to start from")
    add_shared(parser, "delta", "seed", "budget", "max-cost", "sampling", "stopping", "projector")
    group = parser.add_argument_group("shared items, on which every arm is scored")
    group.add_argument(
        "--items", metavar="N|FILE", help="their number, a file that lists them, or 'endless'"
    )
    group.add_argument("--item-column", metavar="NAME", help="that file's column, or its JSON key")
    group.add_argument(
        "--about",
        choices=("items", "population"),
        help="what the verdict is about: these items (the default), or where they came from",
    )
    group.add_argument(
        "--at-random",
        action=argparse.BooleanOptionalAction,
        help="whether the items that --data has scores for are as good as a random sample",
    )
    add_problem_options(parser)
    add_table_options(parser)


def execute(options: argparse.Namespace) -> Output:
    items = _items(options)
    if options.data is None:
        refuse_table_options(options)
        problem = build_problem(*description_of(options))
        data = None
    else:
        description, source, tests = read_inputs(options)
        problem, data = match(description, source, tests[None])
    sampling, stopping = options.sampling, options.stopping
    # All is checked first, so that a refusal leaves no file.
    rows, cells = [], {}
    if data is not None and items is not None:
        cells = cells_in(data, items)
        for (arm, _), score in cells.items():
            problem.structure.family.of_arm(arm).check_reward(score, problem.arms[arm])
    elif data is not None:
        data = _each_id_once(data, problem)
        rows = rows_in(data, problem.structure.family).tolist()
        if link_of(problem.structure):  # Its own default rules take totals.
            sampling, stopping = registry.rules_for(problem.structure, sampling, stopping)
        sampling, stopping = registry.rules(sampling, stopping)
        require_totals(stopping)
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
        items=items,
        about=options.about,
    ) as experiment:
        if rows:
            experiment._add_rows(rows)
        if cells:
            experiment.add_scores(cells, at_random=options.at_random)

    n_earlier = len(cells) or (0 if data is None else int(data.counts.sum()))
    notes = () if data is None else data.notes
    if rows and data is not None and len(data.periods or ()) > 1:
        notes += (_POOLED,)
    if isinstance(state := experiment._state, ItemState) and state.engine.in_hand is not None:
        notes += (_IN_HAND, *(() if state.engine.in_hand.at_random else (IN_STRETCHES,)))
    fields = {"store": options.store, "arms": problem.arms, "samples": n_earlier, "notes": notes}
    shared = experiment._config.shared
    if shared is not None:
        fields |= {"n_items": shared.count, "about": shared.about}
    return Output(_text(problem, shared, n_earlier, notes, options), fields)


def _each_id_once(data: Dataset, problem: Problem) -> Dataset:
    """Earlier data with the repeats of an id averaged, or with a note if they cannot be."""
    design = design_of(data, problem.structure, names_rule=False, about=None)
    # The design's other notes are on pairs and periods, and earlier data is always pooled.
    notes = design.notes[:1] if design.is_averaged else []
    notes += [sign.warning for sign in design.signs if sign.failure]
    return dataclasses.replace(design.data, notes=(*data.notes, *notes))


def _items(options: argparse.Namespace) -> Sequence[Any] | float | None:
    """The shared items that the options ask for, if any."""
    given = options.items
    if given is None and options.about is not None:
        raise InputError("--about goes only with --items.")
    if options.at_random is not None and (given is None or options.data is None):
        raise InputError("--at-random goes only with --items and --data.")
    is_count = given is not None and given.isdecimal()
    if given is not None and given != "endless" and not is_count:
        return read_items(given, options.item_column)
    if options.item_column is not None:
        raise InputError("--item-column goes only with --items FILE.")
    if is_count:
        return range(as_count("--items", int(given), 1, MOST_ITEMS))
    return None if given is None else math.inf


def _text(
    problem: Problem,
    shared: SharedItems | None,
    n_earlier: int,
    notes: tuple[str, ...],
    options: argparse.Namespace,
) -> str:
    """What was started, what it assumes, and what to type next."""
    store = shown(options.store)
    contents = counted(len(problem.arms), "arm")
    if defines_method(problem.structure, "actions"):
        contents += f" in {counted(count_actions(problem.structure), 'action')}"
    if shared is not None:
        contents += f" on {counted(shared.count, 'item') if shared.count else 'endless items'}"
    if n_earlier:
        contents += f" and {counted(n_earlier, 'earlier reward')}"
    n_tickets = max(len(problem.arms), _FEWEST_TICKETS_SUGGESTED)
    for_tickets = (shared, options.data, options.budget, options.max_cost, options.sampling)
    is_open = all(each is None for each in (*for_tickets, options.stopping))
    may_split = is_open and isinstance(problem.structure.family, Bernoulli | Bounded)
    lines = [
        f"Started {store} with {contents}, at delta = {options.delta:g}.",
        paragraph(problem.structure.family.assumption(), "Assumed: "),
        *([] if shared is None else [_ABOUT[shared.about]]),
        *(paragraph(note, "Note: ") for note in notes),
        *(
            [f"To divide traffic by period: purex ask {shlex.quote(store)} --split"]
            if may_split
            else []
        ),
        f"Next: purex ask {shlex.quote(store)} -n {n_tickets}",
    ]
    return "\n".join(lines)
