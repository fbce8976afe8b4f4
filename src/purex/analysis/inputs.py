"""Reading a table for a question, and completing the question from the table."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from purex.errors import InputError
from purex.files.pulls import outcomes_of
from purex.files.tables import Dataset, read_data
from purex.files.tables.advice import with_choices
from purex.files.tables.request import Outcomes
from purex.files.tables.table import Options
from purex.files.toml import read_toml
from purex.native.pacing import expect_a_large_job
from purex.paths import FilePath, shown
from purex.structure import OBJECTIVES, Structure, defines_method, layout_of

#: Each of these options replaces the key of the same name in a problem file.
PROBLEM_OPTIONS = ("family", "variances", "low", "high", "cap", "epsilon", "minimize")
#: These options say how to read a table, and so mean nothing without one.
TABLE_OPTIONS = ("layout", "columns", "decimal", "sheet", "n", "gaps")

# Compiling pays for more tests than this.
_MANY_TESTS = 100
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".parquet")


def describe(problem: FilePath | None, keys: Mapping[str, Any]) -> tuple[dict[str, Any], str]:
    """The problem's description, and the name of its file, which is empty if there is none.

    A description is the keys of a problem file. Here `keys` replace those of the file.
    """
    if problem is None:
        return dict(keys), ""
    if os.fspath(problem).lower().endswith(_TABLE_SUFFIXES):
        raise InputError(f"{shown(problem)} is a table, not a problem file. See --data.")
    return read_toml(problem) | dict(keys), shown(problem)


def read_tests(
    data: Any,
    description: dict[str, Any],
    source: str,
    spell: Callable[[Options], str],
    **options: Any,
) -> Mapping[str | None, Dataset]:
    """The table's tests, by name. The description gains the keys that the table implies.

    `options` are those of `read_data`, and `spell` writes options as the user must give them.
    """
    is_path = isinstance(data, str | os.PathLike)
    if is_path and os.fspath(data).lower().endswith(".toml"):
        raise InputError(f"{shown(data)} is a problem file; a table is needed here.")
    structure = description.get("structure")
    needs_family = not source and not isinstance(structure, Structure)

    def spell_with_family(advice: Options, sample: Dataset) -> str:
        if needs_family and not _implied_family(description, [sample]):
            advice = advice | _families([sample])[0][1]
        return spell(advice)

    names = description.get("arms")
    tests = read_data(
        data,
        names=map(str, names) if isinstance(names, list | tuple) else (),
        outcomes=_outcomes(description, source),
        spell=spell_with_family,
        **options,
    )
    if len(tests) > _MANY_TESTS:
        expect_a_large_job()
    # The tests of a file all have one layout.
    first = next(iter(tests.values()))
    duels = first.items is not None
    if duels and not all(test.binary for test in tests.values()):
        # A tie is half a win, which no Bernoulli reward is.
        description.setdefault("family", "bounded")
    if not needs_family:
        return tests
    if structure is None:
        default = {"structure": "dueling-top-m", "m": 1} if duels else {"structure": "best-arm"}
        description |= default | description
    if not (implied := _implied_family(description, tests.values())):
        cause = (
            f"The rewards in {shown(data) if is_path else 'the data'} are not all 0 or 1, so say "
            "what kind they are: --family bounded (from 0 to 1, or from --low to --high), "
            "gaussian, poisson or exponential."
        )
        choices = [(meaning, spell(advice)) for meaning, advice in _families(tests.values())]
        raise InputError(with_choices(cause, choices))
    description |= implied | description
    if str(description["family"]).lower() == "gaussian":
        # A guessed variance would void the guarantee.
        description.setdefault("variances", "unknown")
    return tests


def column_roles(words: Iterable[str]) -> dict[str, Any]:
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


def _outcomes(description: dict[str, Any], source: str) -> Outcomes | None:
    structure = description.get("structure")
    if not isinstance(structure, Structure):
        return outcomes_of(description, source)
    if layout_of(structure) == OBJECTIVES:
        named = tuple(description.get("objectives", ()))
        return Outcomes(True, named or getattr(structure, "objective_names", ()), bool(named))
    return Outcomes(False) if defines_method(structure, "actions") else None


def _implied_family(keys: Mapping[str, Any], tests: Iterable[Dataset]) -> Options:
    """The keys for the family that the options, a scale or rewards of 0 and 1 imply; or none."""
    if "family" in keys and keys["family"] != "bounded":
        return {"family": keys["family"]}
    if "variances" in keys:
        return {"family": "gaussian"}
    is_bounded = keys.keys() & {"family", "low", "high", "cap"}
    for test in tests:
        if test.scale is not None:
            return {"family": "bounded", "low": test.scale[0], "high": test.scale[1]}
        if is_bounded or (test.items is not None and not test.binary):
            return {"family": "bounded"}
        if not test.binary:
            return {}
    return {"family": "bernoulli"}


def _families(tests: Iterable[Dataset]) -> list[tuple[str, Options]]:
    """The families that could have given these rewards. Which is true, only the user knows."""
    low, high, integral = 1.0, 0.0, True
    for test in tests:
        low, high, integral = min(low, test.low), max(high, test.high), integral and test.integral
    families = [
        ("bounded", "Scores that cannot leave the range from 0 to 1", low >= 0 and high <= 1),
        ("gaussian", "Measurements that are roughly normal", True),
        ("poisson", "Counts of independent events", low >= 0 and integral),
        ("exponential", "Waiting times with no memory", low > 0 and not integral),
    ]
    return [(meaning, {"family": name}) for name, meaning, fits in families if fits]
