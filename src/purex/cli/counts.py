"""`purex tell` with a file of the counts of periods."""

from __future__ import annotations

import argparse
from dataclasses import dataclass

from purex.analysis.inputs import column_roles
from purex.arrays import as_count
from purex.cli.splits import add_shares_option
from purex.errors import InputError
from purex.files.count_columns import has_counts
from purex.files.counts import PeriodRows, open_counts, read_counts
from purex.files.tables import Table
from purex.live.experiment import Experiment
from purex.live.periods.counts import CountsError, Told
from purex.storage.period_labels import as_label

# These options mean nothing without a file of counts.
_FLAGS = ("period", "shares", "keep_open", "columns")


@dataclass(frozen=True)
class Receipt:
    """What became of the periods in a file."""

    recorded: int
    repeated: int
    #: So many have outcomes that are not yet filled in or final, and stay open.
    blank: int
    notes: tuple[str, ...]


def add_counts_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("a file of counts, with a row for each period and arm")
    group.add_argument(
        "--period", metavar="LABEL", help="the label, if the file has no column of them"
    )
    add_shares_option(group, "the split that the counts came from, if purex did not give it")
    group.add_argument(
        "--keep-open",
        type=int,
        metavar="N",
        help="leave the newest N periods open, because their outcomes may still change",
    )
    group.add_argument(
        "--columns",
        action="append",
        metavar="ROLE=NAME",
        help="the column for period, arm, n, successes, mean, total, sd or share; may be repeated",
    )


def counts_table(
    experiment: Experiment, file: str | None, options: argparse.Namespace
) -> Table | None:
    """The file as a table of counts; None if outcomes of tickets are being told."""
    flags = [flag for flag in _FLAGS if getattr(options, flag) is not None]
    if file is None:
        if flags:
            raise InputError(f"--{flags[0].replace('_', '-')} goes only with a file of counts.")
        return None
    try:
        table = open_counts(file, options.sheet)
    except InputError as error:
        raise InputError(f"{error} Nothing was recorded.") from None
    state = experiment._state
    names_tickets = table.find("ticket") is not None or table.find("id") is not None
    may_be_counts = has_counts(table.header) or not (state.has_begun or state.config.shared)
    is_counts = flags or state.by_period is not None or (may_be_counts and not names_tickets)
    return table if is_counts else None


def tell_counts(experiment: Experiment, table: Table, options: argparse.Namespace) -> Receipt:
    """Record every period in the table, or none."""
    state = experiment._state
    lineups = (state.by_period or state.new_period_tester("go by period")).book.lineups
    # Rows may be of arms that have since been dropped.
    families = {
        name: lineup.config.structure.family.of_arm(arm)
        for lineup in lineups
        for arm, name in enumerate(lineup.config.arms)
    }
    arms = list(families)
    index_of = {name: index for index, name in enumerate(arms)}
    variants = {
        name: [index_of[lineup.config.arms[arm]] for arm in own]
        for lineup in lineups
        for name, own in lineup.variants.items()
    }
    try:
        periods = read_counts(
            table,
            arms,
            variants,
            list(families.values()),
            columns=column_roles(options.columns or []),
            decimal=options.decimal,
            needs_newest=bool(options.keep_open),
        )
        told = [_as_told(table, period, arms, variants, options) for period in periods]
        n_final = max(len(told) - as_count("--keep-open", options.keep_open or 0, 0), 0)
        told[n_final:] = [Told(each.label) for each in told[n_final:]]
        if told[-1].n is None and told[-1].label is None:
            raise InputError("Only a period with a label can be kept open. Give it --period.")
    except InputError as error:
        raise InputError(f"{error} Nothing was recorded.") from None

    def blame(position: int, error: InputError) -> InputError:
        period = periods[position]
        arm = index_of.get(error.arm or "") if isinstance(error, CountsError) else None
        row = None if arm is None else period.rows.get(arm)
        cause = str(error)
        return table.error(period.line if row is None else row.line, cause[0].lower() + cause[1:])

    are_new = experiment._tell_periods(told, blame)
    full = [is_new for is_new, each in zip(are_new, told, strict=True) if each.n is not None]
    notes = list(table.notes.values())
    if told[0].label is None and not are_new[0]:
        notes.append("If these are another period's counts, give it a label with --period.")
    return Receipt(sum(full), len(full) - sum(full), len(told) - len(full), tuple(notes))


def _as_told(
    table: Table,
    period: PeriodRows,
    arms: list[str],
    variants: dict[str, list[int]],
    options: argparse.Namespace,
) -> Told:
    """A period's rows as the arguments of `tell_period`."""
    if period.label is not None and options.period is not None:
        raise table.error(period.line, "the file names its periods, so leave out --period.")
    label, rows = as_label(period.label or options.period), period.rows
    if not period.is_mature:
        if label is None:
            line = next(row.line for row in rows.values() if not row.is_filled)
            raise table.error(line, "a number is missing. Fill it in, with 0 if there were none.")
        return Told(label)
    written = {name: rows[own[0]].share for name, own in variants.items() if own[0] in rows}
    shares = {name: share for name, share in written.items() if share is not None}
    return Told(
        label,
        {arms[arm]: row.n for arm, row in rows.items()},
        {arms[arm]: row.mean for arm, row in rows.items()},
        {arms[arm]: row.sd for arm, row in rows.items()},
        options.shares or shares or None,
    )
