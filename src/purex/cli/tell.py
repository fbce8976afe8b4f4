"""Record a ticket's reward or its failure; or a file of tickets or of counts: all rows or none."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Sequence
from typing import Any

from purex.cli.counts import add_counts_options, counts_table, tell_counts
from purex.cli.inputs import add_cell_options
from purex.cli.output import Output
from purex.engine.result import Result
from purex.errors import InputError
from purex.files.outcomes import Outcomes, read_outcomes
from purex.files.sheets import UNSEEN
from purex.files.tables import Table, is_missing
from purex.live.catalog import ActionCatalog
from purex.live.experiment import Experiment
from purex.live.items.shared import BY_INDEX
from purex.live.state import IssuedTickets
from purex.report.verdict import Finding, headline, standing
from purex.report.wording import counted, paragraph

# A reward may be typed as one of these words.
_REWARD_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "purex tell STORE (TICKET REWARD... | TICKET --failed | FILE) [options]"
    # By its own pattern, argparse would take a reward such as -1e-3 for an option.
    parser._negative_number_matcher = re.compile(r"-(\.?\d|inf)")
    parser.add_argument("store", metavar="STORE")
    parser.add_argument("ticket", metavar="TICKET", nargs="?", help="a ticket's number, or a file")
    parser.add_argument(
        "rewards",
        metavar="REWARD",
        nargs="*",
        help="a number, yes or no; for an action, one for each of its arms, or - if it was unseen",
    )
    parser.add_argument("--failed", action="store_true", help="this reward will never come")
    parser.add_argument("--file", help="a table with the columns ticket and reward, or of counts")
    add_cell_options(parser)
    add_counts_options(parser)


def execute(options: argparse.Namespace) -> Output:
    file = _file(options)
    with Experiment.open(options.store, items=BY_INDEX) as experiment:
        if (table := counts_table(experiment, file, options)) is not None:
            return _tell_periods(experiment, table, options)
        has_actions = isinstance(experiment._config.catalog, ActionCatalog)
        if file is None:
            outcomes = _typed(options, has_actions)
        else:
            outcomes = _from_file(experiment, file, options, has_actions)
        n_new = experiment.settle(outcomes.rewards, outcomes.failed)
        result = experiment.result()
    n_repeated = len(outcomes.rewards) + len(outcomes.failed) - n_new
    n_open = len(result.open_tickets)

    receipt = _receipt(n_new, n_repeated, outcomes.blank)
    opening = f"{receipt}. Open tickets: {n_open:,}. Failed tickets: {result.failed:,}."
    tally = {"recorded": n_new, "repeated": n_repeated, "blank": outcomes.blank, "open": n_open}
    return _output(experiment, result, opening, outcomes.notes, tally)


def _tell_periods(experiment: Experiment, table: Table, options: argparse.Namespace) -> Output:
    receipt = tell_counts(experiment, table, options)
    n_open = sum(period.counts is None for period in experiment.periods())
    clauses = [f"Recorded {counted(receipt.recorded, 'period')}"]
    if receipt.repeated:
        clauses.append(f"{receipt.repeated:,} had been recorded before")
    if receipt.blank:
        clauses.append(f"{receipt.blank:,} not yet final, to be told later")
    opening = f"{'; '.join(clauses)}. Open periods: {n_open:,}."
    tally = {key: getattr(receipt, key) for key in ("recorded", "repeated", "blank")}
    return _output(
        experiment, experiment.result(), opening, receipt.notes, tally | {"open": n_open}
    )


def _output(
    experiment: Experiment,
    result: Result,
    opening: str,
    notes: Sequence[str],
    tally: dict[str, int],
) -> Output:
    """What was recorded, and where that leaves the experiment."""
    lines = [
        opening,
        *(f"Note: {note}" for note in notes),
        _verdict_so_far(Finding(experiment.structure, result, experiment.arms)),
        *(f"Warning: {warning}" for warning in result.warnings),
    ]
    data = {
        **tally,
        "decided": result.decided,
        "warnings": result.warnings,
        "failed_assumptions": result.failed_assumptions,
    }
    return Output("\n".join(map(paragraph, lines)), data)


def _receipt(n_new: int, n_repeated: int, n_blank: int) -> str:
    """What became of the outcomes that were given."""
    clauses = [f"Recorded {counted(n_new, 'outcome')}"]
    if n_repeated:
        clauses.append(f"{n_repeated:,} had been recorded before")
    if n_blank:
        clauses.append(f"{counted(n_blank, 'row')} had no reward")
    return "; ".join(clauses)


def _verdict_so_far(finding: Finding) -> str:
    """One sentence, which names an answer only if it is decided."""
    result = finding.result
    if result.decided or result.tied:
        return headline(finding)
    return f"{standing(result)}." if result.failed_assumptions else "Undecided so far."


def _file(options: argparse.Namespace) -> str | None:
    """The file to read; None if the words name one outcome."""
    ticket = options.ticket
    n_outcomes = sum([bool(options.rewards), options.failed])
    if options.file is not None and ticket is None and not n_outcomes:
        return str(options.file)
    if options.file is None and ticket is not None:
        if ticket.isdecimal() and n_outcomes == 1:
            return None
        # A lone number is a ticket whose reward was forgotten, unless a file has that name.
        if not n_outcomes and (os.path.exists(ticket) or not ticket.isdecimal()):
            return str(ticket)
    raise InputError(
        "Give a ticket's number and its reward, or a ticket's number and --failed, or a file."
    )


def _typed(options: argparse.Namespace, has_actions: bool) -> Outcomes:
    """The one outcome that is given on the command line."""
    ticket = int(options.ticket)
    if options.failed:
        return Outcomes(failed=[ticket])
    rewards = [_reward_in(word, has_actions) for word in options.rewards]
    if has_actions:
        return Outcomes([(ticket, rewards)])
    if len(rewards) > 1:
        raise InputError(
            f"A ticket of this experiment takes one reward; got {len(rewards)} for ticket "
            f"{ticket}. Nothing was recorded."
        )
    return Outcomes([(ticket, rewards[0])])


def _reward_in(word: str, has_actions: bool) -> Any:
    """The reward that a word stands for; None for one of an action's that was not seen."""
    try:
        return float(word)
    except ValueError:
        if has_actions and (is_missing(word) or word.lower() == UNSEEN):
            return None
        # An unknown word is passed on as text, so that the error can name the ticket's arm.
        return _REWARD_WORDS.get(word.lower(), word)


def _from_file(
    experiment: Experiment, file: str, options: argparse.Namespace, has_actions: bool
) -> Outcomes:
    """The outcomes in a file, checked against the experiment's tickets."""
    try:
        return read_outcomes(
            file,
            IssuedTickets(experiment._state),
            experiment.arms,
            experiment._config.catalog.checked,
            has_actions=has_actions,
            decimal=options.decimal,
            sheet=options.sheet,
        )
    except InputError as error:
        raise InputError(f"{error} Nothing was recorded.") from None
