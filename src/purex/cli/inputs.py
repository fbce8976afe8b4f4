"""The options that say how to read a table, and what to ask of it."""

from __future__ import annotations

import argparse
from collections.abc import Mapping
from typing import Any

from purex.errors import InputError
from purex.files.pulls import outcomes_of
from purex.files.tables import LAYOUTS, Dataset, read_data
from purex.files.toml import read_toml
from purex.paths import shown

# Each of these options replaces the key of the same name in a problem file.
_PROBLEM_FLAGS = ("family", "variances", "low", "high", "epsilon", "minimize")

# These options say how to read a table, and so mean nothing without one.
_TABLE_FLAGS = ("layout", "columns", "decimal", "sheet")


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
    group.add_argument("--epsilon", type=float, help="accept any answer within this of the truth")
    group.add_argument("--minimize", action="store_const", const=True, help="lower is better")


def add_table_options(parser: argparse.ArgumentParser) -> None:
    """Add the options for reading a table of rewards."""
    group = parser.add_argument_group("reading the table")
    group.add_argument("--layout", choices=LAYOUTS, help="by default the column names decide")
    group.add_argument(
        "--columns",
        action="append",
        metavar="ROLE=NAME",
        help="the column for a role, such as reward=latency; may be repeated",
    )
    add_cell_options(group)


def add_cell_options(parser: Any) -> None:
    """Add the options for reading any table, such as one of tickets, to a parser or a group."""
    parser.add_argument("--decimal", metavar="MARK", help="'.' or ',', if the file leaves it open")
    parser.add_argument("--sheet", help="a workbook's sheet, by name or by position from 1")


def description_of(options: argparse.Namespace) -> tuple[dict[str, Any], str]:
    """The problem's description, and the name of its file, which is empty if there is none.

    A description is the keys of a problem file. Here the flags replace those of the file.
    """
    flags = {key: value for key in _PROBLEM_FLAGS if (value := getattr(options, key)) is not None}
    if options.problem is None:
        return flags, ""
    if options.problem.lower().endswith((".csv", ".tsv", ".xlsx")):
        raise InputError(f"{shown(options.problem)} is a table, not a problem file. See --data.")
    return read_toml(options.problem) | flags, shown(options.problem)


def refuse_table_options(options: argparse.Namespace) -> None:
    """Refuse the options for reading a table, where no table is given."""
    for flag in _TABLE_FLAGS:
        if getattr(options, flag) is not None:
            raise InputError(f"--{flag} goes only with --data.")


def read_inputs(
    options: argparse.Namespace, by: str | None = None
) -> tuple[dict[str, Any], str, Mapping[str | None, Dataset]]:
    """As `description_of`, but completed from the table; and then the table's tests, by name."""
    if options.data.lower().endswith(".toml"):
        raise InputError(f"{shown(options.data)} is a problem file; a table is needed here.")
    description, source = description_of(options)
    names = description.get("arms")
    tests = read_data(
        options.data,
        layout=options.layout,
        columns=_columns(options.columns or []),
        by=by,
        decimal=options.decimal,
        sheet=options.sheet,
        names=map(str, names) if isinstance(names, list) else (),
        outcomes=outcomes_of(description, source),
    )
    _complete(description, tests, options.data, has_problem_file=bool(source))
    return description, source, tests


def _complete(
    description: dict[str, Any],
    tests: Mapping[str | None, Dataset],
    path: str,
    has_problem_file: bool,
) -> None:
    """Add to a description the keys that it lacks and that the table implies."""
    # The tests of a file all have one layout.
    duels = next(iter(tests.values())).items is not None
    binary = all(data.binary for data in tests.values())
    if duels and not binary:
        # A tie is half a win, which no Bernoulli reward is.
        description.setdefault("family", "bounded")
    if has_problem_file:
        return
    description |= {"structure": "dueling-top-m", "m": 1} if duels else {"structure": "best-arm"}
    if "family" not in description:
        description["family"] = _implied_family(description, binary, path)
    if description["family"].lower() == "gaussian":
        # A guessed variance would void the guarantee.
        description.setdefault("variances", "unknown")


def _implied_family(flags: dict[str, Any], binary: bool, path: str) -> str:
    """The family that the flags or rewards of 0 and 1 imply. Nothing else is guessed."""
    if "variances" in flags:
        return "gaussian"
    if flags.keys() & {"low", "high"}:
        return "bounded"
    if binary:
        return "bernoulli"
    raise InputError(
        f"The rewards in {shown(path)} are not all 0 or 1, so say what kind they are: "
        "--family bounded (from 0 to 1, or from --low to --high), gaussian, poisson or exponential."
    )


def _variances(text: str) -> Any:
    """The value of --variances: "unknown", a number or a list of numbers."""
    if text.lower() == "unknown":
        return "unknown"
    try:
        return [float(part) for part in text.split(",")] if "," in text else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not 'unknown' or numbers") from None


def _columns(words: list[str]) -> dict[str, Any]:
    """Both `--columns a=x,b=y` and a repeated flag; a role given twice has several columns."""
    roles: dict[str, list[str]] = {}
    for word in words:
        pairs = word.split(",")
        if not all("=" in pair for pair in pairs):
            # The comma is then part of a column's name.
            pairs = [word]
        for pair in pairs:
            role, equals, name = pair.partition("=")
            if not equals:
                raise InputError(
                    f"--columns takes ROLE=NAME, such as reward=latency; got {word!r}."
                )
            roles.setdefault(role.strip(), []).append(name)
    return {role: names[0] if len(names) == 1 else names for role, names in roles.items()}
