"""`purex.analyze`: the command of that name, from Python."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from typing import Any, overload

from purex.analysis.analyst import Analyst
from purex.analysis.inputs import TABLE_OPTIONS, column_roles, describe, read_tests
from purex.engine.result import Result
from purex.errors import InputError, suggestion
from purex.files.tables.advice import for_python
from purex.structure import Structure

_SETTINGS = {"delta": 0.01, "stopping": None, "projector": "auto", "control": None, "about": None}
_NAMES = ("arms", "objectives")


@overload
def analyze(data: Any, structure: Any = None, *, by: None = None, **options: Any) -> Result: ...


@overload
def analyze(data: Any, structure: Any = None, *, by: str, **options: Any) -> dict[str, Result]: ...


def analyze(
    data: Any, structure: Any = None, *, by: str | None = None, **options: Any
) -> Result | dict[str, Result]:
    """Give the verdict on data that is already collected, however its arms were chosen.

    Arms that share items are compared on those, arms with dates within each date, and an id that
    recurs counts once. The result's `source` and `notes` say what was done.

    Parameters
    ----------
    data
        The path of a table or of evaluation logs; a data frame of pandas, Polars or Arrow; a list
        of records; or a mapping of columns.
    structure
        The question: a `Structure`, the name of one, or the path of a problem file. By default it
        is which arm is best.
    by
        A column that splits the table into separate tests.
    **options
        Those of ``purex analyze``: `delta`, `stopping`, `projector`, `control`, `about`, `problem`
        and `report`; and for reading, `layout`, `columns` (a mapping of roles to headings),
        `decimal`, `sheet`, `n` and `gaps`. Any other is a key of a problem file, such as `family`,
        `epsilon`, `minimize`, `arms` or `m`.

    Returns
    -------
    Result
        With `by`, a dictionary that has one for each test.

    Raises
    ------
    InputError
        If the table cannot be read, or can be read in several ways. It lists the options for each.

    Examples
    --------
    >>> import purex
    >>> table = {"variant": ["old", "new"], "visitors": [5000, 5000], "conversions": [250, 400]}
    >>> result = purex.analyze(table, delta=0.05)
    >>> result.decided, result.arms[result.answer]
    (True, 'new')
    >>> result.source
    "Read as counts: arms in 'variant'; trials in 'visitors'; successes in 'conversions'."
    """
    keys = {name: value for name, value in options.items() if value is not None}
    settings = {name: keys.pop(name, default) for name, default in _SETTINGS.items()}
    reading = {name: keys.pop(name) for name in TABLE_OPTIONS if name in keys}
    problem, report = keys.pop("problem", None), keys.pop("report", None)
    if report is not None and by is not None:
        raise InputError("With by, call report(path) on each result, or use the command.")
    if not isinstance(columns := reading.get("columns", {}), Mapping):
        reading["columns"] = column_roles([columns] if isinstance(columns, str) else columns)
    _refuse_slips(keys, structure)

    if structure is not None and problem is not None:
        raise InputError("Give either a structure or a problem file, not both.")
    if isinstance(structure, os.PathLike) or str(structure).lower().endswith(".toml"):
        problem = structure
    elif structure is not None:
        keys["structure"] = structure
    description, source = describe(problem, keys)
    tests = read_tests(data, description, source, for_python, by=by, **reading)

    analyst = Analyst(description, source, **settings)
    if by is None:
        result = analyst.result(tests[None])[1]
        if report is not None:
            result.report(report)
        return result
    results = {}
    for name, test in tests.items():
        try:
            results[str(name)] = analyst.result(test)[1]
        except InputError as error:
            # A test with a lone arm is no reason to withhold the others. Any other fault is.
            if len(test.arms) > 1:
                raise InputError(f"{by} {name}: {error}") from None
            warnings.warn(f"No verdict for {by} {name}: {error}", stacklevel=2)
    return results


def _refuse_slips(keys: Mapping[str, Any], structure: Any) -> None:
    """Refuse a misspelt option, and the keys of a problem file beside a ready structure."""
    for key in keys:
        hint = suggestion(key, [*_SETTINGS, *TABLE_OPTIONS])
        if structure is None and hint.startswith("Did") and key not in ("m", "low"):
            raise InputError(f"analyze has no option {key!r}. {hint}")
        if isinstance(structure, Structure) and key not in _NAMES:
            raise InputError(
                f"{key!r} is not an option of analyze. If it is part of the question, give it to "
                f"{type(structure).__name__}."
            )
