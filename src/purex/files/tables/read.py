"""From a table to datasets, or to an error whose advice has been tried."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from purex.errors import InputError
from purex.files.tables.advice import for_shell, proposals, with_choices
from purex.files.tables.dataset import Dataset
from purex.files.tables.doubts import Doubt
from purex.files.tables.duels import Duels
from purex.files.tables.readers import open_logs, open_table
from purex.files.tables.request import Columns, Outcomes, Request, Roles
from purex.files.tables.rewards import Log, Pulls, Wide
from purex.files.tables.roles import assign_roles
from purex.files.tables.spooling import SpooledTests
from purex.files.tables.survey import Survey
from purex.files.tables.table import Options, Table, TableError
from purex.files.tables.totals import Totals

_BUILDERS = {"log": Log, "wide": Wide, "duels": Duels, "pulls": Pulls}
# A sentence calls a layout or a role by its own name, unless it is here.
_WORDS = {"log": "a log", "wide": "a wide table", "arm": "arms", "reward": "rewards", "id": "ids"}
_WORDS |= {"batch": "periods", "se": "standard error", "left": "one side", "right": "the other"}
_WORDS |= {"rate": "rates", "percent": "percentages", "draws": "draws (half a win)"}
_WORDS |= {"left_points": "the first side's points", "right_points": "the other's"}
# An error lists at most this many readings, out of this many that are tried.
_MOST_CHOICES = 6
_MOST_TRIED = 40


def read_data(
    data: Any,
    *,
    layout: str | None = None,
    columns: Columns | None = None,
    by: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    names: Iterable[str] = (),
    outcomes: Outcomes | None = None,
    n: int | None = None,
    gaps: str | None = None,
    spell: Callable[[Options, Dataset], str] = lambda options, _: for_shell(options),
) -> Mapping[str | None, Dataset]:
    """Read the rewards in a table.

    Parameters
    ----------
    data
        A CSV, TSV, xlsx, JSON, JSON Lines or Parquet file, or a data frame.
    layout
        One of `LAYOUTS`. By default the names and values of the columns decide.
    columns
        The column for each role whose name is not a usual one, as in ``{"reward": "latency"}``.
    by
        A column that splits the file into separate tests.
    decimal
        "." or ",", for a file whose numbers do not show which it uses.
    sheet
        The name of a workbook's sheet, or its position counted from 1.
    names
        Names known to be arms, such as a problem's. They are not questioned for differing only in
        case, or for looking like a total or a row label.
    outcomes
        What the problem says about the outcomes of a pull, if there are several.
    n, gaps
        The number of rewards behind each row of totals; and "skip" or "zero" for missing rewards.
    spell
        Puts an error's advice into words, given its options and a dataset that they lead to.

    Returns
    -------
    Mapping
        A dataset for each value of `by`, in the order of the file. Without `by` the key is None.
        The tests wait on disk until they are looked up.

    Raises
    ------
    InputError
        If anything cannot be read, or can be read in two ways. It gives the line and the cause.
    """
    request = Request(layout, dict(columns or {}), by, decimal, frozenset(names), outcomes, n, gaps)
    table = open_logs(data, request) if sheet is None else None
    table = table or open_table(data, sheet, request.recognises)
    try:
        return _read(table, request, is_trial=False)
    except TableError as error:
        found = itertools.islice(_working(table, request, error), _MOST_CHOICES)
        choices = {_meaning(options, own): spell(options, own) for options, own in found}
        if not choices:
            raise
        raise InputError(with_choices(str(error), list(choices.items()))) from None


def _read(table: Table, request: Request, is_trial: bool) -> Mapping[str | None, Dataset]:
    """The datasets of the whole table, or in a trial of its first rows."""
    sample = table.sample
    survey = Survey(table, request)
    layout, roles = assign_roles(survey)
    builder = _BUILDERS.get(layout, Totals)(table, request, roles)
    by = survey.given["by"]
    blocks = [sample] if is_trial else table.blocks(sorted({*builder.columns, *by}))
    built = SpooledTests(builder, blocks, by[0]) if by else builder.build(blocks)

    if labels := [i for i in roles.pop("labels", ()) if i not in roles.get("id", ())]:
        table.notes["labels"] = (
            f"Taken as labels of the rows, not as arms: {_named(table, labels)}."
        )
    used = {*builder.columns, *by, *survey.given.get("ignore", ())}
    if unused := [i for i, name in enumerate(table.header) if name and i not in used]:
        table.notes["unused"] = f"Columns not used: {_named(table, unused)}."
    measure = roles.get("successes", builder.value_columns if layout != "wide" else [])
    about: dict[str, Any] = {
        "notes": tuple(table.notes.values()),
        "reading": _sentence(table, layout, roles),
        "measure": table.header[measure[0]] if measure and layout != "pulls" else "",
    }
    if isinstance(built, Dataset):
        return {None: dataclasses.replace(built, **about)}
    built.about = about
    return built


def _sentence(table: Table, layout: str, roles: Roles) -> str:
    """How the table was read."""
    words = _WORDS | ({"arms": "items"} if "arm" in roles else {})
    parts = [f"{words.get(role, role)} in {_named(table, own, 4)}" for role, own in roles.items()]
    return f"Read as {words.get(layout, layout)}: {'; '.join(parts)}."


def _named(table: Table, columns: list[int], most: int = 8) -> str:
    more = len(columns) - most
    names = ", ".join(map(table.called, columns[:most]))
    return f"{names} and {more:,} more" if more > 0 else names


def _working(
    table: Table, request: Request, error: TableError, depth: int = 2
) -> Iterator[tuple[Options, Dataset]]:
    """Each proposal with which the first rows can be read, completed if it needs more options."""
    candidates = error.proposals
    survey = (
        Survey(table, request) if isinstance(error, Doubt) or error.column is not None else None
    )
    # A column that holds no numbers at all has been given the wrong role.
    if survey and depth > 1 and (error.column is None or survey.profile(error.column).is_text):
        candidates = itertools.chain(candidates, proposals(survey))
    for options in itertools.islice(candidates, _MOST_TRIED):
        try:
            longer = request.plus(options)
            if longer != request:
                yield options, next(iter(_read(table, longer, is_trial=True).values()))
        except TableError as another:
            for more, data in _working(table, longer, another, depth - 1) if depth else ():
                columns = {**options.get("columns", {}), **more.get("columns", {})}
                yield {**options, **more, "columns": columns}, data
        except InputError:
            continue


def _meaning(options: Options, data: Dataset) -> str:
    """What a choice of options leads to."""
    extras = {
        "by": "a test for each value of {!r}",
        "n": "{} rewards behind each row (put the true number)",
        "gaps": "missing rewards " + ("as 0" if options.get("gaps") == "zero" else "left out"),
        "decimal": "the decimal mark {!r}",
    }
    said = [words.format(options[name]) for name, words in extras.items() if name in options]
    return "; ".join([data.reading.removesuffix("."), *said])
