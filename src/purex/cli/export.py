"""Write a live experiment as a CSV table, to a file or to standard output."""

from __future__ import annotations

import argparse
import contextlib
import itertools
import math
import sys
from typing import Any

from purex.cli.ask import ticket_fields
from purex.cli.output import Output, warn
from purex.errors import InputError
from purex.files.exports import Origin, origin_of
from purex.files.period_sheets import PERIODS_HEADER, summary_cells
from purex.files.saving import refuse_database
from purex.files.sheets import ARMS_HEADER, TICKETS_HEADER, action_table, by_arm, with_items
from purex.files.tables import format_rows, write_rows
from purex.live.catalog import ActionCatalog
from purex.live.experiment import Experiment
from purex.live.items.shared import BY_INDEX
from purex.live.items.state import ItemState
from purex.paths import keep_copy, shown
from purex.printing import printable
from purex.report.recognition import is_own_output
from purex.report.targets import check_place, not_ours, present_content
from purex.report.wording import counted
from purex.storage.store import Store
from purex.storage.tickets import Ticket

# These keys of a row of JSON fill the columns of `ARMS_HEADER`.
_ARM_KEYS = ("name", "n", "mean", "sd")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE")
    parser.add_argument("file", metavar="FILE", nargs="?", help="a .csv or .tsv file")
    parser.add_argument("-o", "--out", metavar="FILE", help="the same as FILE")
    parser.add_argument(
        "--rows",
        choices=("tickets", "settled", "arms", "periods"),
        help="every ticket (the default); the rewards before the first open ticket, which "
        "'purex analyze' reads; a summary of each arm, with earlier data; or each period's counts "
        "(the default, if there are periods)",
    )


def execute(options: argparse.Namespace) -> Output:
    file = options.file or options.out
    if file is not None:
        check_place(file, {"store": options.store})
        refuse_database(file)
    with Experiment.open(options.store, items=BY_INDEX) as experiment:
        header, rows, data = _table(experiment, options.rows)
        if file is not None:
            _make_way(file, experiment, options.store)
    if file is not None:
        write_rows(file, header, rows)
        return Output(f"Wrote {counted(len(rows), 'row')} to {shown(file)}.", data)
    if sys.stdout.isatty():
        rows = [
            [printable(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
        ]
    return Output(format_rows(header, rows), data, verbatim=not sys.stdout.isatty())


def _make_way(file: str, experiment: Experiment, store_path: str) -> None:
    """See that nothing is lost by writing over the file."""
    content = present_content(file)
    if not content or is_own_output(content):
        return
    with contextlib.closing(Store.open(store_path)) as store:
        origin = origin_of(
            content, store, experiment.tickets(), experiment.arms, _periods(experiment)
        )
    if origin is Origin.OTHER_STORE:
        copy = keep_copy(file)
        warn(f"{shown(file)} was another experiment's export. It is kept as {shown(copy)}.", "note")
    elif origin is Origin.USER and b"ticket" in content.partition(b"\n")[0].lower():
        raise InputError(
            f"{shown(file)} would be overwritten, and it may hold rewards or notes that the store "
            "lacks. 'purex tell' records its rewards. Export to another name, or delete it first."
        )
    elif origin is Origin.USER:
        raise not_ours(file)


def _table(
    experiment: Experiment, which: str | None
) -> tuple[list[str], list[list[object]], list[dict[str, Any]]]:
    """The header, the rows, and the same as JSON."""
    if which == "arms":
        data = _arms(experiment)
        return ARMS_HEADER, [[row[key] for key in _ARM_KEYS] for row in data], data
    if experiment._state.by_period is not None:
        if which not in (None, "periods"):
            raise InputError(
                "This experiment goes by period, and has no tickets. Use --rows periods."
            )
        rows = _periods(experiment)
        return PERIODS_HEADER, rows, [dict(zip(PERIODS_HEADER, row, strict=True)) for row in rows]
    if which == "periods":
        raise InputError("This experiment has no periods. Use --rows tickets.")
    which = which or "tickets"
    tickets = _tickets(experiment, which)
    data = ticket_fields(tickets, experiment)
    for fields, ticket in zip(data, tickets, strict=True):
        fields |= {"reward": ticket.reward, "state": ticket.state}
    if which == "tickets" and isinstance(experiment._config.catalog, ActionCatalog):
        header, rows = action_table(tickets, experiment.arms)
        rows = [[*row, ticket.state] for row, ticket in zip(rows, tickets, strict=True)]
        return *with_items([*header, "state"], rows, tickets), data
    parts = (part for ticket in tickets for part in by_arm(ticket, experiment.arms))
    rows = [[t.id, t.name, t.reward, t.state] for t in parts]
    return *with_items(TICKETS_HEADER, rows, tickets), data


def _periods(experiment: Experiment) -> list[list[object]]:
    """A row for each period and arm, those that were dropped included."""
    if experiment._state.by_period is None:
        return []
    book = experiment._state.by_period.book
    variant_of = {
        lineup.config.arms[arm]: name
        for lineup in book.lineups
        for name, arms in lineup.variants.items()
        for arm in arms
    }
    rows: list[list[object]] = []
    for period in book.periods:
        shares, counts = period.shares or {}, period.counts or {}
        for arm in counts or book.lineups[period.changes].config.arms:
            cells = [shares.get(variant_of[arm]), *summary_cells(counts.get(arm))]
            rows.append([period.label or str(period.number), arm, *cells])
    return rows


def _tickets(experiment: Experiment, which: str) -> list[Ticket]:
    """Every ticket; or, for "settled", the told ones before the first open one."""
    tickets = experiment.tickets()
    if which == "settled":
        settled = itertools.takewhile(lambda ticket: ticket.state != "open", tickets)
        tickets = [ticket for ticket in settled if ticket.state == "told"]
    state = experiment._state
    if state.tickets.n_earlier or (isinstance(state, ItemState) and state.engine.in_hand):
        warn("Earlier data has no tickets, so it is left out. --rows arms counts it.", "note")
    return tickets


def _arms(experiment: Experiment) -> list[dict[str, Any]]:
    """A summary of each arm, with None for a figure that too few rewards leave undefined."""
    result = experiment.result()
    totals = zip(result.counts.tolist(), result.means.tolist(), result.variances, strict=True)
    return [
        {
            "arm": arm,
            "name": experiment.arms[arm],
            "n": count,
            "mean": mean if count else None,
            "sd": math.sqrt(variance) if count > 1 else None,
        }
        for arm, (count, mean, variance) in enumerate(totals)
    ]
