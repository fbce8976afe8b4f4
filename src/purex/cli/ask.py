"""Get the next arms to try: as tickets, whose rewards you later tell, or as shares of traffic."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from typing import Any

from purex.cli.output import Output, warn
from purex.cli.splits import add_split_options, check_split_options, split_listing, split_of
from purex.errors import InputError
from purex.files.period_sheets import split_sheet
from purex.files.saving import refuse_database
from purex.files.sheets import blank_sheet, item_text
from purex.files.tables import write_rows
from purex.live.catalog import ActionCatalog
from purex.live.experiment import Experiment
from purex.live.items.shared import BY_INDEX
from purex.live.items.state import ItemState
from purex.paths import shown
from purex.report.columns import columns
from purex.report.targets import check_place
from purex.report.wording import amount, counted
from purex.storage.tickets import ActionTicket, Ticket


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE")
    parser.add_argument("-n", type=int, help="the number of tickets (default: 1)")
    parser.add_argument("--open", action="store_true", help="list the open tickets; ask for none")
    parser.add_argument("-o", "--out", metavar="FILE", help="write a new CSV file to fill in")
    add_split_options(parser)


def execute(options: argparse.Namespace) -> Output:
    if options.open and options.n is not None:
        raise InputError("--open lists tickets that already exist, so it does not go with -n.")
    check_split_options(options)
    if options.out is not None:
        _check_ticket_file(options.out, options.store)
    if options.split:
        return _split(options)
    wanted = 1 if options.n is None else options.n
    with Experiment.open(options.store, items=BY_INDEX) as experiment:
        tickets = experiment.tickets("open") if options.open else experiment.ask(wanted)
        if not options.open and len(tickets) < wanted:
            _explain_shortfall(experiment, len(tickets))

    data = ticket_fields(tickets, experiment)
    if not tickets:
        return Output("", data)
    if options.out is None:
        return Output(_listing(tickets, experiment.arms), data)
    try:
        # Another process may have made the file since it was checked.
        _check_ticket_file(options.out, options.store)
        write_rows(options.out, *blank_sheet(tickets, experiment.arms))
    except InputError as error:
        raise InputError(f"{error} The tickets are open, and --open lists them.") from None
    return Output(f"Wrote {counted(len(tickets), 'ticket')} to {shown(options.out)}.", data)


def _split(options: argparse.Namespace) -> Output:
    with Experiment.open(options.store, items=BY_INDEX) as experiment:
        shares = split_of(experiment, options)
    data = [
        {"arm": arm, "name": name, "share": share}
        for arm, (name, share) in enumerate(shares.items())
    ]
    if options.out is None:
        return Output(split_listing(shares), data)
    _check_ticket_file(options.out, options.store)
    family = experiment.structure.family
    write_rows(options.out, *split_sheet(options.period, shares, experiment.arms, family))
    return Output(
        f"{split_listing(shares).rstrip()}\nWrote the split to {shown(options.out)}.", data
    )


def ticket_fields(tickets: Sequence[Ticket], experiment: Experiment) -> list[dict[str, Any]]:
    """What each ticket asks for, as JSON. Actions or costs, and items, each bring two fields."""
    config = experiment._config
    is_plain = config.costs is None and not isinstance(config.catalog, ActionCatalog)
    return [
        {"id": ticket.id, "arm": ticket.arm, "name": ticket.name}
        | ({"pair": ticket.pair} if ticket.pair else {})
        | ({} if is_plain else {"action": ticket.action, "arms": ticket.arms})
        | ({} if config.shared is None else {"item": ticket.item, "item_index": ticket.item_index})
        for ticket in tickets
    ]


def _listing(tickets: Sequence[Ticket], names: Sequence[str]) -> str:
    """The tickets for a terminal. An action's arms are in the order of its rewards."""
    if isinstance(tickets[0], ActionTicket):
        header = ["ticket", "action", "arms"]
        rows = [[str(t.id), str(t.action), " + ".join(names[k] for k in t.arms)] for t in tickets]
    else:
        header, rows = ["ticket", "arm"], [[str(t.id), t.name] for t in tickets]
    if tickets[0].item_index is not None:
        header.append("item")
        for row, ticket in zip(rows, tickets, strict=True):
            row.append(item_text(ticket.item))
    return columns(header, rows, left=len(header))


def _explain_shortfall(experiment: Experiment, n_tickets: int) -> None:
    """Say why there are fewer tickets than were asked for."""
    result, state = experiment.result(), experiment._state
    if result.decided:
        why = "there is a verdict"
    elif isinstance(state, ItemState) and state.tickets_left() != 0 and not state.ran_out:
        why = "every score that could help has been told"
        if result.tied:
            why = "the answers are tied on these items"
        elif result.open_tickets:
            why = "no other score is worth asking for until open tickets are told"
    elif experiment.max_cost is None or experiment._state.tickets_left() == 0:
        why = f"the budget of {experiment.budget or 0:,} is spent"
    elif not experiment._state.ledger.left():
        why = f"the cost limit of {amount(experiment.max_cost)} is spent"
    else:
        left, limit = amount(experiment._state.ledger.left()), amount(experiment.max_cost)
        why = f"the next pull costs more than the {left} that is left of the cost limit of {limit}"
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
