"""The layouts and their roles, and what a caller says about a table."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from purex.errors import InputError
from purex.files.tables.cells import hint, keyword, listed
from purex.files.tables.table import Options
from purex.files.tables.vocabulary import TIERS

#: A log has a row for each reward, and duels have one for each comparison. Counts, summaries and
#: ratings have a row for each arm, or for each arm and batch. A wide table has a column for each
#: arm. Pulls have a row for each pull, and a column for each of its outcomes.
LAYOUTS = ("log", "counts", "summaries", "wide", "duels", "pulls", "ratings")

#: This comes between an item and an objective, in the name of an arm.
JOIN = ": "

#: The heading that the caller gives for a role; or several, for some roles.
Columns = Mapping[str, str | Sequence[str]]

#: The columns of each role. "labels" are those that describe the rows of a wide table.
Roles = dict[str, list[int]]

#: A form is a layout with the roles that it needs. The forms are tried in this order.
FORMS = (
    ("duels", ("left", "right", "winner")),
    ("duels", ("left", "right", "left_points", "right_points")),
    ("duels", ("left", "right", "score")),
    ("duels", ("winner", "loser")),
    ("counts", ("arm", "trials", "successes")),
    ("summaries", ("arm", "n", "mean", "sd")),
    ("log", ("arm", "reward")),
    ("counts", ("arm", "successes", "draws", "failures")),
    ("counts", ("arm", "successes", "failures")),
    ("summaries", ("arm", "n", "mean", "se")),
    ("summaries", ("arm", "n", "mean", "variance")),
    ("counts", ("arm", "trials", "rate")),
    ("counts", ("arm", "trials", "percent")),
)
#: A frequency table is told by its values, so its form is among the others only if it is asked for.
TALLY = ("counts", ("arm", "reward", "frequency"))
#: The roles that each layout may have beside those of its form.
OPTIONAL_ROLES = {
    "log": ("id", "batch"),
    "counts": ("batch",),
    "summaries": ("batch",),
    "duels": ("id",),
    "wide": ("id", "arms", "arm"),
    "pulls": ("arm", "outcomes"),
    "ratings": ("arm", "ratings", "batch"),
}
_PLURAL_ROLES = ("id", "arms", "outcomes", "ratings", "failures", "ignore")


@dataclass(frozen=True)
class Outcomes:
    """What a problem whose pulls have several outcomes says about them."""

    #: Whether a pull is of an item, and its outcomes are that item's objectives.
    are_objectives: bool
    #: The objectives' names, if they have any.
    names: tuple[str, ...] = ()
    #: Whether the user chose those names, so that a table must have them.
    are_required: bool = False


@dataclass(frozen=True)
class Request:
    """What the caller said about a table: the arguments of `read_data`."""

    layout: str | None
    columns: Columns
    by: str | None
    decimal: str | None
    names: frozenset[str]
    outcomes: Outcomes | None
    n: int | None
    gaps: str | None

    def __post_init__(self) -> None:
        if self.layout is not None and self.layout not in LAYOUTS:
            raise InputError(f"There is no layout {self.layout!r}. {hint(self.layout, LAYOUTS)}")
        if self.gaps not in (None, "skip", "zero"):
            raise InputError(f"gaps must be 'skip' or 'zero', not {self.gaps!r}.")
        if self.n is not None and not (isinstance(self.n, int) and self.n > 0):
            raise InputError(f"n must be a whole number above zero, not {self.n!r}.")
        for role, name in self.columns.items():
            if role not in (roles := [*TIERS, *_PLURAL_ROLES]):
                raise InputError(f"There is no column role {role!r}. {hint(role, roles)}")
            if role not in _PLURAL_ROLES and not isinstance(name, str):
                raise InputError(f"The role {role!r} takes the name of one column, not {name!r}.")
        if self.outcomes is None and (self.layout == "pulls" or "outcomes" in self.columns):
            raise InputError(
                "A table of pulls needs a problem whose pulls have several outcomes, such as "
                'structure = "pareto-set". To analyse one outcome, use --columns reward=NAME.'
            )
        if not (self.forms() or any(map(self.allows, ("wide", "pulls", "ratings")))):
            which = f"The {self.layout} layout does not have" if self.layout else "No layout has"
            roles = [*self.columns, *["n"] * bool(self.n)]
            raise InputError(f"{which} the column roles {listed(roles)}.")

    def allows(self, layout: str, roles: Sequence[str] = ()) -> bool:
        """Whether the request fits a layout whose form has these roles."""
        if self.n and {"n", "trials"}.isdisjoint(roles):
            return False
        if not roles and layout not in ("wide", "ratings", "pulls" if self.outcomes else ""):
            return False
        known = {*roles, *OPTIONAL_ROLES[layout], "ignore"}
        return self.layout in (None, layout) and set(self.columns) <= known

    def forms(self) -> list[tuple[str, tuple[str, ...]]]:
        """The forms that the request allows, without the role that `n` stands for."""
        return [
            (layout, tuple(role for role in roles if not (self.n and role in ("n", "trials"))))
            for layout, roles in ([TALLY] if "frequency" in self.columns else FORMS)
            if self.allows(layout, roles)
        ]

    def plus(self, options: Options) -> Request:
        """The request with more options."""
        columns = {**self.columns, **options.get("columns", {})}
        return dataclasses.replace(self, **{**options, "columns": columns})

    def named(self, role: str) -> list[str]:
        """The names of the columns that the caller gave a role."""
        names = self.columns.get(role, ())
        return [names] if isinstance(names, str) else list(names)

    def recognises(self, header: list[str]) -> bool:
        """Whether a row has a name for every role of some layout."""
        words = {keyword(name) for name in header}

        def has(role: str) -> bool:
            if role in self.columns:
                return keyword(self.named(role)[0]) in words
            return any(tier.fullmatch(word) for tier in TIERS[role] for word in words)

        return self.names_outcomes(header) or any(all(map(has, roles)) for _, roles in self.forms())

    def names_outcomes(self, header: list[str]) -> bool:
        """Whether a row has a name for every outcome of a pull."""
        names = self.named("outcomes") or (self.outcomes.names if self.outcomes else ())
        return (
            bool(names)
            and self.allows("pulls")
            and {*map(keyword, names)} <= {*map(keyword, header)}
        )
