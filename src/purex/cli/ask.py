"""Get the next arms to try. Each comes as a ticket, whose reward you later tell."""

from __future__ import annotations

import argparse
import os

from purex.cli.output import Output, warn
from purex.cli.verdicts import check_target
from purex.errors import InputError
from purex.files.tables import write_rows
from purex.files.text import shown
from purex.live.experiment import Experiment
from purex.report.columns import columns
from purex.report.verdict import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE")
    parser.add_argument("-n", type=int, help="the number of tickets (default: 1)")
    parser.add_argument("--open", action="store_true", help="list the open tickets; ask for none")
    parser.add_argument("-o", "--out", metavar="FILE", help="write a new CSV file to fill in")


def execute(options: argparse.Namespace) -> Output:
    check_target(options.out, options)
    if options.open and options.n is not None:
        raise InputError("--open lists tickets that already exist, so it does not go with -n.")
    if options.out is not None and os.path.isfile(options.out) and os.path.getsize(options.out):
        raise InputError(f"{shown(options.out)} exists, and may hold rewards. Choose another name.")
    if options.out is not None and options.out.lower().endswith((".xlsx", ".xls", ".ods")):
        raise InputError("Workbooks cannot be written. End the name in .csv.")
    wanted = 1 if options.n is None else options.n
    with Experiment.open(options.store) as experiment:
        tickets = experiment.tickets("open") if options.open else experiment.ask(wanted)
        if not options.open and len(tickets) < wanted:
            spent = f"the budget of {experiment.budget or 0:,} is spent"
            why = "there is a verdict" if experiment.result().decided else spent
            got = f"Only {counted(len(tickets), 'ticket')}" if tickets else "No tickets"
            warn(f"{got}: {why}. See 'purex status'.", "note")

    data = [{"id": ticket.id, "arm": ticket.arm, "name": ticket.name} for ticket in tickets]
    if not tickets:
        return Output("", data)
    if options.out is None:
        return Output(columns(["ticket", "arm"], [[str(t.id), t.name] for t in tickets], 2), data)
    try:
        write_rows(
            options.out, ["ticket", "arm", "reward"], [[t.id, t.name, None] for t in tickets]
        )
    except InputError as error:
        raise InputError(f"{error} The tickets are open, and --open lists them.") from None
    return Output(f"Wrote {counted(len(tickets), 'ticket')} to {shown(options.out)}.", data)
