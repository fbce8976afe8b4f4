"""The options that say how to read a table, and what to ask of it."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from typing import Any

from purex.analysis.inputs import PROBLEM_OPTIONS, TABLE_OPTIONS, column_roles, describe, read_tests
from purex.errors import InputError
from purex.files.tables import LAYOUTS, Dataset
from purex.files.tables.advice import for_shell


def add_problem_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that describe the question and the rewards."""
    group = parser.add_argument_group("the question (these replace a problem file's keys)")
    group.add_argument("--family", help="bernoulli, bounded, gaussian, poisson or exponential")
    group.add_argument(
        "--variances",
        type=_variances,
        metavar="V",
        help="for gaussian: 'unknown', one number, or one for each arm with commas between",
    )
    group.add_argument("--low", type=float, help="for bounded: the least possible reward (0)")
    group.add_argument("--high", type=float, help="for bounded: the greatest possible reward (1)")
    group.add_argument("--cap", type=float, help="for bounded: lower any greater reward to this")
    group.add_argument("--epsilon", type=float, help="accept any answer within this of the truth")
    group.add_argument("--minimize", action="store_const", const=True, help="lower is better")


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """Add the options for reading a table of rewards."""
    group = parser.add_argument_group("reading the table")
    group.add_argument("--layout", choices=LAYOUTS, help="by default the columns decide")
    group.add_argument(
        "--columns",
        action="append",
        metavar="ROLE=NAME",
        help="the column for a role, such as reward=latency; may be repeated",
    )
    group.add_argument("--n", type=int, help="the rewards behind each row, if no column says")
    group.add_argument(
        "--gaps", choices=("skip", "zero"), help="leave out missing rewards, or take them for 0"
    )
    add_cell_options(group)


def add_cell_options(parser: Any) -> None:
    """Add the options for reading any table, such as one of tickets, to a parser or a group."""
    parser.add_argument("--decimal", metavar="MARK", help="'.' or ',', if the file leaves it open")
    parser.add_argument("--sheet", help="a workbook's sheet, by name or by position from 1")


def description_of(options: argparse.Namespace) -> tuple[dict[str, Any], str]:
    """The problem's description, in which flags replace the file's keys, and the file's name."""
    flags = {key: value for key in PROBLEM_OPTIONS if (value := getattr(options, key)) is not None}
    return describe(options.problem, flags)


def refuse_table_options(options: argparse.Namespace) -> None:
    """Refuse the options for reading a table, where no table is given."""
    for flag in TABLE_OPTIONS:
        if getattr(options, flag) is not None:
            raise InputError(f"--{flag} goes only with --data.")


def read_inputs(
    options: argparse.Namespace, by: str | None = None
) -> tuple[dict[str, Any], str, Mapping[str | None, Dataset]]:
    """As `description_of`, but completed from the table; and then the table's tests, by name."""
    description, source = description_of(options)
    reading = {flag: getattr(options, flag) for flag in TABLE_OPTIONS}
    reading["columns"] = column_roles(options.columns or [])
    more = getattr(options, "more_data", None)
    data = [options.data, *more] if more else options.data
    return description, source, read_tests(data, description, source, for_shell, by=by, **reading)


def _variances(text: str) -> Any:
    """The value of --variances: "unknown", a number or a list of numbers."""
    if text.lower() == "unknown":
        return "unknown"
    try:
        return [float(part) for part in text.split(",")] if "," in text else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not 'unknown' or numbers") from None
