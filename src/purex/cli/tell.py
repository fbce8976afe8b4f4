"""Record one ticket's reward, its failure, or a filled-in file of tickets: all rows or none."""

from __future__ import annotations

import argparse
import os
import re
from typing import Any

from purex.cli.inputs import add_cell_options
from purex.cli.output import Output
from purex.errors import InputError
from purex.files.outcomes import Outcomes, read_outcomes
from purex.live.experiment import Experiment
from purex.report.verdict import Finding, headline, standing
from purex.report.wording import counted, paragraph

_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "purex tell STORE (TICKET REWARD | TICKET --failed | FILE) [options]"
    parser._negative_number_matcher = re.compile(r"-(\.?\d|inf)")  # argparse's own misses -1e-3
    parser.add_argument("store", metavar="STORE")
    parser.add_argument("ticket", metavar="TICKET", nargs="?", help="a ticket's number, or a file")
    parser.add_argument("reward", metavar="REWARD", nargs="?", help="a number, yes or no")
    parser.add_argument("--failed", action="store_true", help="this reward will never come")
    parser.add_argument("--file", help="a table with the columns ticket and reward")
    add_cell_options(parser)


def execute(options: argparse.Namespace) -> Output:
    file = _file(options)
    with Experiment.open(options.store) as experiment:
        outcomes = _one(options) if file is None else _from_file(experiment, file, options)
        new = experiment.settle(outcomes.rewards, outcomes.failed)
        result = experiment.result()
    repeated, waiting = len(outcomes.rewards) + len(outcomes.failed) - new, len(result.open_tickets)
    said = [f"Recorded {counted(new, 'outcome')}"]
    said += [f"{repeated:,} had been recorded before"] if repeated else []
    said += [f"{counted(outcomes.blank, 'row')} had no reward"] if outcomes.blank else []
    lines = [f"{'; '.join(said)}. Open tickets: {waiting:,}. Failed tickets: {result.failed:,}."]
    lines += [f"Note: {note}" for note in outcomes.notes]
    finding = Finding(experiment.structure, result, experiment.arms)
    if result.decided:
        lines.append(headline(finding))
    else:
        lines.append(f"{standing(result)}." if result.failed_assumptions else "Undecided so far.")
    lines += [f"Warning: {warning}" for warning in result.warnings]
    data: dict[str, Any] = {"recorded": new, "repeated": repeated, "blank": outcomes.blank}
    data |= {"open": waiting, "decided": result.decided}
    data |= {"warnings": result.warnings, "failed_assumptions": result.failed_assumptions}
    return Output("\n".join(map(paragraph, lines)), data)


def _file(options: argparse.Namespace) -> str | None:
    """The file to read; None if the words name one outcome."""
    ticket, outcomes = options.ticket, (options.reward is not None) + options.failed
    if options.file is not None and ticket is None and not outcomes:
        return str(options.file)
    if options.file is None and ticket is not None:
        if ticket.isdecimal() and outcomes == 1:
            return None
        if not outcomes and (os.path.exists(ticket) or not ticket.isdecimal()):
            return str(ticket)
    raise InputError(
        "Give a ticket's number and its reward, or a ticket's number and --failed, or a file."
    )


def _one(options: argparse.Namespace) -> Outcomes:
    ticket = int(options.ticket)
    if options.failed:
        return Outcomes(failed=[ticket])
    reward: Any
    try:
        reward = float(options.reward)
    except ValueError:  # left as text, it gets the error that names its arm
        reward = _WORDS.get(options.reward.lower(), options.reward)
    return Outcomes([(ticket, reward)])


def _from_file(experiment: Experiment, file: str, options: argparse.Namespace) -> Outcomes:
    known = experiment.tickets(), experiment.arms, experiment.structure.family
    try:
        return read_outcomes(file, *known, decimal=options.decimal, sheet=options.sheet)
    except InputError as error:
        raise InputError(f"{error} Nothing was recorded.") from None
