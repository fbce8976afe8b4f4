"""Which column of a file of periods' counts holds what."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from purex.errors import InputError
from purex.families import Bernoulli, Family
from purex.files.tables import Table, find_names
from purex.files.tables.cells import hint, keyword, listed
from purex.files.tables.doubts import may_be_percent
from purex.files.tables.survey import Headings
from purex.files.tables.vocabulary import TIERS
from purex.structure import JOINS, OBJECTIVES

_JOIN = JOINS[OBJECTIVES]
# Some roles go by the names that other tables use for a like role, and by a few more.
_LIKE = {"period": "batch", "n": "trials"}
_MORE_NAMES = {
    "period": "eventdate|reportdate|ds|dt|hour",
    "n": "totalvisitors|totalusers",
    "successes": "converters|orders|purchases|signups|totalconversions",
    "mean": "rate|conversionrate",
    "total": "sum|totalrevenue|revenuetotal",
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
    roles = (TIERS["arm"], [*TIERS["trials"], re.compile(_MORE_NAMES["n"])])
    has_both = all(any(tier.fullmatch(w) for tier in tiers for w in words) for tiers in roles)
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
    for role, name in named.items():
        if role not in (roles := [*_ROLES, *of_outcomes]):
            raise InputError(f"Counts have no column role {role!r}. {hint(role, roles)}")
        if not isinstance(name, str):
            raise InputError(f"The role {role!r} takes the name of one column, not {name!r}.")
    finder = _Finder(table, {role: [name] for role, name in named.items()})
    arm = finder.required("arm")
    has_row_an_arm = not outcomes or _names_an_arm(table, arm, arms)
    if has_row_an_arm:
        measures = [finder.measure(all(isinstance(family, Bernoulli) for family in families))]
    else:
        are_binary = [isinstance(families[index], Bernoulli) for index in first]
        measures = list(map(finder.measure_of, outcomes, are_binary))
    n = finder.required("n")
    for measure in measures:
        finder.question_rate(measure, n)
    period, share = finder.find("period"), finder.find("share")
    return CountColumns(period, arm, n, share, tuple(measures), has_row_an_arm, "period" in named)


def _names_an_arm(table: Table, column: int, arms: Sequence[str]) -> bool:
    """Whether the first row is named like "red: errors"."""
    try:
        return bool(find_names([table.text(next(table.rows())[1][column])], arms))
    except (InputError, StopIteration):
        return False


class _Finder(Headings):
    """Gives each column at most one role."""

    def find(self, role: str, names: str | None = None) -> int | None:
        """The column that was given this role, or has one of `names`, or has a usual name."""
        if role in self.given:
            return self.given[role][0]
        like = _LIKE.get(role, role)
        found = self.named(like) if names is None and like in TIERS else []
        if pattern := names or _MORE_NAMES.get(role):
            found = found or self.matching(pattern)
        if len(found) > 1:
            headings = listed(self.table.header[column] for column in found)
            raise self._refusal(f"each of {headings} could be the {role!r} column", role)
        for column in found:
            del self.free[column]
        return found[0] if found else None

    def required(self, role: str) -> int:
        if (column := self.find(role)) is None:
            what = "visitors" if role == "n" else f"{role}s"
            raise self._refusal(f"none of {self._headings()} is recognised as the {what}", role)
        return column

    def measure(self, is_binary: bool) -> Measure:
        """The columns of a row's only outcome."""
        named = [kind for kind in _KINDS if kind in self.given]
        # Conversions may stand beside the revenue that is meant.
        for kind in named or (_KINDS if is_binary else ("mean", "total")):
            if (column := self.find(kind)) is not None:
                return self._with_spread(kind, column)
        rewards = set[int]().union(*self.tiers("reward")).difference(*self.tiers("successes"))
        if rewards:
            cause = f"{self.table.header[min(rewards)]!r} could be a mean or a total"
            raise self._refusal(cause, "mean=NAME or total")
        if (column := self.find("successes")) is not None:
            return self._with_spread("successes", column)
        cause = f"none of {self._headings()} is recognised as the successes, a mean or a total"
        raise self._refusal(cause, "successes=NAME, mean=NAME or total")

    def _with_spread(self, kind: str, column: int) -> Measure:
        own = self.given.get("sd") or [i for i in self.named("sd") if i in self.spreads_of(column)]
        return Measure(kind, column, self.find("sd") if own else None)

    def question_rate(self, measure: Measure, n: int) -> None:
        """Raise if a rate's numbers have no sign of percent, but may be percentages."""
        column = measure.column
        if "%" in self.table.header[column]:
            is_unsure = "%" not in "".join(self.profile(column).distinct)
        else:
            is_unsure = "rate" in keyword(self.table.header[column])
            is_unsure = is_unsure and may_be_percent(self, column, self.numbers(n))
        if is_unsure and measure.kind == "mean" and [column] not in self.given.values():
            cause = "these may be percentages. If so, write % after each. If they are rates from "
            cause += "0 to 1, name the column with --columns."
            raise self.table.error(self.table.header_line, cause, column)

    def measure_of(self, outcome: str, is_binary: bool) -> Measure:
        """The columns of one of several outcomes."""

        def find(role: str) -> int | None:
            word = keyword(outcome)
            affix = "|".join(_AFFIXES[role])
            return self.find(f"{outcome} {role}", f"{word}({affix})|({affix}){word}")

        sd = find("sd")
        named = [kind for kind in _KINDS if f"{outcome} {kind}" in self.given]
        bare = None if named else self.find(outcome, f"({keyword(outcome)})")
        if is_binary and bare is not None:
            return Measure("successes", bare, sd)
        for kind in named or _KINDS:
            if (column := find(kind)) is not None:
                return Measure(kind, column, sd)
        if bare is not None:
            cause = f"{self.table.header[bare]!r} could be a mean or a total"
            raise self._refusal(cause, f"'{outcome} mean'=NAME or '{outcome} total'")
        cause = f"none of {self._headings()} is recognised as the outcome {outcome!r}"
        raise self._refusal(cause, repr(outcome if is_binary else f"{outcome} mean"))

    def _headings(self) -> str:
        return listed(self.table.header)

    def _refusal(self, cause: str, role: str) -> InputError:
        advice = f"Name the column with --columns {role}=NAME."
        return self.table.error(self.table.header_line, f"{cause}. {advice}")
