"""Write a live experiment as a CSV table, to a file or to standard output."""

from __future__ import annotations

import argparse
import itertools
import math
import sys
from typing import Any

from purex.cli.output import Output, warn
from purex.cli.verdicts import check_target
from purex.files.tables import format_rows, write_rows
from purex.files.text import printable, shown
from purex.live.experiment import Experiment
from purex.report.verdict import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE")
    parser.add_argument("file", metavar="FILE", nargs="?", help="a .csv or .tsv file")
    parser.add_argument("-o", "--out", metavar="FILE", help="the same as FILE")
    parser.add_argument(
        "--rows",
        choices=("tickets", "settled", "arms"),
        default="tickets",
        help="every ticket (the default); the rewards before the first open ticket, which "
        "'purex analyze' reads; or a summary of each arm, with earlier data",
    )


def execute(options: argparse.Namespace) -> Output:
    file = options.file or options.out
    check_target(file, options)
    with Experiment.open(options.store) as experiment:
        data = _arms(experiment) if options.rows == "arms" else _tickets(experiment, options.rows)
    if options.rows == "arms":
        header, keys = ["arm", "n", "mean", "sd"], ["name", "n", "mean", "sd"]
    else:
        header, keys = ["ticket", "arm", "reward", "state"], ["id", "name", "reward", "state"]
    rows = [[row[key] for key in keys] for row in data]
    if file is not None:
        write_rows(file, header, rows)
        return Output(f"Wrote {counted(len(rows), 'row')} to {shown(file)}.", data)
    if sys.stdout.isatty():
        rows = [
            [printable(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
        ]
    return Output(format_rows(header, rows), data)


def _tickets(experiment: Experiment, which: str) -> list[dict[str, Any]]:
    tickets = experiment.tickets()
    if which == "settled":
        settled = itertools.takewhile(lambda ticket: ticket.state != "open", tickets)
        tickets = [ticket for ticket in settled if ticket.state == "told"]
    if experiment._state.ledger.n_earlier:
        warn("Earlier data has no tickets, so it is left out. --rows arms counts it.", "note")
    return [
        {"id": t.id, "arm": t.arm, "name": t.name, "reward": t.reward, "state": t.state}
        for t in tickets
    ]


def _arms(experiment: Experiment) -> list[dict[str, Any]]:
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
