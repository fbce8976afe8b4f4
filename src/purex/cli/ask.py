"""Get the next arms to try. Each comes as a ticket, whose reward you later tell."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence

from purex.cli.output import Output, warn
from purex.cli.targets import check_place
from purex.errors import InputError
from purex.files.exports import SHEET_HEADER
from purex.files.saving import refuse_database
from purex.files.tables import write_rows
from purex.live.experiment import Experiment
from purex.paths import shown
from purex.printing import printable
from purex.report.columns import columns
from purex.report.wording import counted
from purex.storage.tickets import Ticket


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE")
    parser.add_argument("-n", type=int, help="the number of tickets (default: 1)")
    parser.add_argument("--open", action="store_true", help="list the open tickets; ask for none")
    parser.add_argument("-o", "--out", metavar="FILE", help="write a new CSV file to fill in")


def execute(options: argparse.Namespace) -> Output:
    if options.open and options.n is not None:
        raise InputError("--open lists tickets that already exist, so it does not go with -n.")
    if options.out is not None:
        _check_ticket_file(options.out, options.store)
    wanted = 1 if options.n is None else options.n
    with Experiment.open(options.store) as experiment:
        tickets = experiment.tickets("open") if options.open else experiment.ask(wanted)
        if not options.open and len(tickets) < wanted:
            _explain_shortfall(experiment, len(tickets))

    data = [{"id": ticket.id, "arm": ticket.arm, "name": ticket.name} for ticket in tickets]
    if not tickets:
        return Output("", data)
    if options.out is None:
        rows = [[str(ticket.id), ticket.name] for ticket in tickets]
        return Output(columns(["ticket", "arm"], rows, left=2), data)
    try:
        # Another process may have made the file since it was checked.
        _check_ticket_file(options.out, options.store)
        _write_ticket_file(options.out, tickets)
    except InputError as error:
        raise InputError(f"{error} The tickets are open, and --open lists them.") from None
    return Output(f"Wrote {counted(len(tickets), 'ticket')} to {shown(options.out)}.", data)


def _explain_shortfall(experiment: Experiment, n_tickets: int) -> None:
    """Say why there are fewer tickets than were asked for."""
    if experiment.result().decided:
        why = "there is a verdict"
    else:
        why = f"the budget of {experiment.budget or 0:,} is spent"
    got = f"Only {counted(n_tickets, 'ticket')}" if n_tickets else "No tickets"
    warn(f"{got}: {why}. See 'purex status'.", "note")


def _check_ticket_file(path: str, store: str) -> None:
    """Refuse any file with content, since even an earlier list of tickets may be filled in."""
    check_place(path, {"store": store})
    refuse_database(path)
    if os.path.isfile(path) and os.path.getsize(path):
        raise InputError(f"{shown(path)} exists, and may hold rewards. Choose another name.")
    if path.lower().endswith((".xlsx", ".xls", ".ods")):
        raise InputError("Workbooks cannot be written. End the name in .csv.")


def _write_ticket_file(path: str, tickets: Sequence[Ticket]) -> None:
    """Write a row for each ticket, with an empty cell for its reward."""
    # A file with a zero byte is not text, so such a name is spelt as it is on a terminal.
    rows = [
        [ticket.id, printable(ticket.name) if "\0" in ticket.name else ticket.name, None]
        for ticket in tickets
    ]
    write_rows(path, SHEET_HEADER, rows)
