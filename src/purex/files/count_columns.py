"""Which column of a file of periods' counts holds what."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from purex.errors import InputError
from purex.families import Bernoulli, Family
from purex.files.tables import Table, find_names
from purex.files.tables.cells import hint, keyword, listed
from purex.files.tables.vocabulary import usual_names
from purex.structure import JOINS, OBJECTIVES

_JOIN = JOINS[OBJECTIVES]
# Some roles go by the names that other tables use for a like role, and by a few more.
_LIKE = {"period": "batch", "n": "trials"}
_MORE_NAMES = {
    "period": "eventdate reportdate ds dt hour",
    "n": "uniquevisitors uniqueusers totalvisitors totalusers",
    "successes": "converters orders purchases signups totalconversions",
    "mean": "rate conversionrate",
    "total": "sum totalrevenue revenuetotal",
    "share": "share",
}
_ROLES = ("period", "arm", "n", "successes", "mean", "total", "sd", "share")
# One of these words, before or after the name of an outcome, says what a column has of it.
_AFFIXES = {
    "successes": ("count", "successes"),
    "mean": ("mean", "avg", "average", "rate"),
    "total": ("total", "sum"),
    "sd": ("sd", "std", "stdev", "stddev"),
}
_KINDS = ("successes", "mean", "total")


@dataclass(frozen=True)
class Measure:
    """The columns of one outcome."""

    #: What `column` holds: "successes", "mean" or "total".
    kind: str
    column: int
    sd: int | None


@dataclass(frozen=True)
class CountColumns:
    """Where a table has each thing."""

    period: int | None
    arm: int
    n: int
    share: int | None
    #: One for each outcome in a row.
    measures: tuple[Measure, ...]
    #: Whether a row is of one arm, and not of a variant with all its outcomes.
    has_row_an_arm: bool
    period_was_named: bool

    def used(self) -> set[int | None]:
        """Every column that is read."""
        measured = ((measure.column, measure.sd) for measure in self.measures)
        return {self.period, self.arm, self.n, self.share, *itertools.chain(*measured)}


def has_counts(header: list[str]) -> bool:
    """Whether a row names a column of arms and one of visitors, and none of tickets."""
    words = {keyword(name) for name in header}
    has_both = all(any(words & tier for tier in _tiers(role)) for role in ("arm", "n"))
    return has_both and "ticket" not in words


def find_count_columns(
    table: Table,
    arms: Sequence[str],
    variants: Mapping[str, Sequence[int]],
    families: Sequence[Family],
    named: Mapping[str, str],
) -> CountColumns:
    """The columns, from their headings. `named` gives the heading for any role or outcome."""
    first = next(iter(variants.values()))
    outcomes = [arms[arm].rpartition(_JOIN)[2] for arm in first] if len(first) > 1 else []
    of_outcomes = [f"{name} {role}".strip() for name in outcomes for role in ("", *_AFFIXES)]
    finder = _Finder(table, named, [*_ROLES, *of_outcomes])
    arm = finder.required("arm")
    has_row_an_arm = not outcomes or _names_an_arm(table, arm, arms)
    if has_row_an_arm:
        measures = [finder.measure(all(isinstance(family, Bernoulli) for family in families))]
    else:
        are_binary = [isinstance(families[index], Bernoulli) for index in first]
        measures = list(map(finder.measure_of, outcomes, are_binary))
    n = finder.required("n")
    period, share = finder.find("period"), finder.find("share")
    return CountColumns(period, arm, n, share, tuple(measures), has_row_an_arm, "period" in named)


def _tiers(role: str) -> list[frozenset[str]]:
    """The usual names for a role. A later tier counts only if no column has an earlier name."""
    shared = [] if role in ("total", "share") else usual_names(_LIKE.get(role, role))
    return [*shared, frozenset(_MORE_NAMES.get(role, "").split())]


def _names_an_arm(table: Table, column: int, arms: Sequence[str]) -> bool:
    """Whether the first row is named like "red: errors"."""
    try:
        return bool(find_names([table.text(next(table.rows())[1][column])], arms))
    except (InputError, StopIteration):
        return False


class _Finder:
    """Gives each column at most one role."""

    def __init__(self, table: Table, named: Mapping[str, str], roles: Sequence[str]) -> None:
        for role, name in named.items():
            if role not in roles:
                raise InputError(f"Counts have no column role {role!r}. {hint(role, roles)}")
            if not isinstance(name, str):
                raise InputError(f"The role {role!r} takes the name of one column, not {name!r}.")
        self._table = table
        self._named = {role: table.column(name) for role, name in named.items()}
        if len(set(self._named.values())) < len(named):
            raise InputError("--columns gives one column two roles.")
        taken = self._named.values()
        self._free = {i: keyword(name) for i, name in enumerate(table.header) if i not in taken}

    def find(self, role: str, tiers: Iterable[frozenset[str]] | None = None) -> int | None:
        """The column that was given this role, or else the one with its likeliest name."""
        if role in self._named:
            return self._named[role]
        for tier in _tiers(role) if tiers is None else tiers:
            found = [column for column, word in self._free.items() if word in tier]
            if len(found) > 1:
                names = listed(self._table.header[column] for column in found)
                raise self._refusal(f"each of {names} could be the {role!r} column", role)
            if found:
                del self._free[found[0]]
                return found[0]
        return None

    def required(self, role: str) -> int:
        if (column := self.find(role)) is None:
            what = "visitors" if role == "n" else f"{role}s"
            raise self._refusal(f"none of {self._headings()} is recognised as the {what}", role)
        return column

    def measure(self, is_binary: bool) -> Measure:
        """The columns of a row's only outcome."""
        sd = self.find("sd")
        named = [kind for kind in _KINDS if kind in self._named]
        # Conversions may stand beside the revenue that is meant.
        for kind in named or (_KINDS if is_binary else ("mean", "total")):
            if (column := self.find(kind)) is not None:
                return Measure(kind, column, sd)
        rewards = frozenset[str]().union(*usual_names("reward")).difference(*_tiers("successes"))
        for column, word in self._free.items():
            if word in rewards:
                cause = f"{self._table.header[column]!r} could be a mean or a total"
                raise self._refusal(cause, "mean=NAME or total")
        if (column := self.find("successes")) is not None:
            return Measure("successes", column, sd)
        cause = f"none of {self._headings()} is recognised as the successes, a mean or a total"
        raise self._refusal(cause, "successes=NAME, mean=NAME or total")

    def measure_of(self, outcome: str, is_binary: bool) -> Measure:
        """The columns of one of several outcomes."""

        def find(role: str) -> int | None:
            word = keyword(outcome)
            names = {name for affix in _AFFIXES[role] for name in (word + affix, affix + word)}
            return self.find(f"{outcome} {role}", [frozenset(names)])

        sd = find("sd")
        named = [kind for kind in _KINDS if f"{outcome} {kind}" in self._named]
        bare = None if named else self.find(outcome, [frozenset({keyword(outcome)})])
        if is_binary and bare is not None:
            return Measure("successes", bare, sd)
        for kind in named or _KINDS:
            if (column := find(kind)) is not None:
                return Measure(kind, column, sd)
        if bare is not None:
            cause = f"{self._table.header[bare]!r} could be a mean or a total"
            raise self._refusal(cause, f"'{outcome} mean'=NAME or '{outcome} total'")
        cause = f"none of {self._headings()} is recognised as the outcome {outcome!r}"
        raise self._refusal(cause, repr(outcome if is_binary else f"{outcome} mean"))

    def _headings(self) -> str:
        return listed(self._table.header)

    def _refusal(self, cause: str, role: str) -> InputError:
        advice = f"Name the column with --columns {role}=NAME."
        return self._table.error(self._table.header_line, f"{cause}. {advice}")
