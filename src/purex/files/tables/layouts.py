"""Which layout a header has, and which column plays each role."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from purex.errors import InputError
from purex.files.tables.cells import hint, keyword, listed, quoted
from purex.files.tables.table import Table

#: A log has a row for each reward, and duels have one for each comparison. Counts and summaries
#: have a row for each arm, or for each arm and batch. A wide table has a column for each arm.
#: Pulls have a row for each pull, and a column for each of its outcomes.
LAYOUTS = ("log", "counts", "summaries", "wide", "duels", "pulls")

#: This comes between an item and an objective, in the name of an arm.
JOIN = ": "

#: The heading that the caller gives for a role; or several, for the roles of a wide table.
Columns = Mapping[str, str | Sequence[str]]

# The two sides of a duel are often named by one of these words, as in model_a and model_b.
_COMPETITORS = "model item player arm system option variant team candidate"
# These are names for a number of rewards.
_SAMPLE_SIZES = "n count samples samplesize size observations nobs runs replications"
# These are the usual names for each role, as `keyword` spells them, in tiers. A later tier counts
# only if no column has a name from an earlier one.
_USUAL_NAMES = {
    "arm": (
        "arm",
        "armname variant variation variantname treatment alternative",
        "armid variantid variationid treatmentid group condition option model modelname system "
        "action candidate version design config configuration policy method algorithm headline",
        "name label prompt bucket",
    ),
    "reward": (
        "reward",
        "rewards outcome score value result",
        "response y metric success converted conversion click clicked correct passed revenue "
        "measurement observation accuracy clicks conversions",
    ),
    "trials": (
        "trials",
        "impressions visitors users views visits sessions attempts pulls exposures participants "
        f"sent total ntrials {_SAMPLE_SIZES}",
    ),
    "successes": (
        "successes",
        "clicks conversions wins hits events responders positives nsuccesses",
        "success converted correct passed clicked",
    ),
    "n": ("n", f"trials pulls users visitors participants {_SAMPLE_SIZES}"),
    "mean": ("mean", "average avg meanreward meanscore"),
    "sd": ("sd", "std stdev stddev standarddeviation"),
    "left": (
        "left",
        " ".join(f"{word}a {word}1 left{word}" for word in _COMPETITORS.split()),
        "a first home",
    ),
    "right": (
        "right",
        " ".join(f"{word}b {word}2 right{word}" for word in _COMPETITORS.split()),
        "b second away",
    ),
    "winner": ("winner", "preferred preference choice vote", "outcome result"),
    "loser": ("loser",),
    "score": ("leftwins leftwon leftscore awins awon",),
    "batch": ("batch", "date day week month period round wave"),
}
_TIERS = {role: [frozenset(tier.split()) for tier in tiers] for role, tiers in _USUAL_NAMES.items()}
# A form is a layout with the roles that it needs. The forms are tried in this order.
_FORMS = (
    ("duels", ("left", "right", "winner")),
    ("duels", ("left", "right", "score")),
    ("duels", ("winner", "loser")),
    ("counts", ("arm", "trials", "successes")),
    ("summaries", ("arm", "n", "mean", "sd")),
    ("log", ("arm", "reward")),
)
# In a wide table the caller may name the columns that label the rows, or those that are arms.
_WIDE_ROLES = ("id", "arms")
# In a table of pulls, "arm" is the column that names what was pulled.
_PULL_ROLES = ("arm", "outcomes")
# These roles may have several columns.
_PLURAL_ROLES = (*_WIDE_ROLES, "outcomes")
# A header with one of these is an incomplete table of another layout, and not a wide one.
_NOT_WIDE = frozenset[str]().union(
    *_TIERS["arm"][:3],
    *_TIERS["reward"][:2],
    *_TIERS["trials"],
    *_TIERS["successes"][:2],
    *_TIERS["sd"],
    *_TIERS["winner"][:1],
) - {"total", "n"}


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
    """What the caller said about a file."""

    #: One of `LAYOUTS`, or None to recognise it.
    layout: str | None
    columns: Columns
    #: The heading of a column that splits the rows into separate datasets.
    by: str | None
    #: The decimal mark, or None to find it.
    decimal: str | None
    #: The names of arms that are known to exist.
    names: frozenset[str]
    #: None if a pull gives one reward.
    outcomes: Outcomes | None = None

    def __post_init__(self) -> None:
        if self.layout is not None and self.layout not in LAYOUTS:
            raise InputError(f"There is no layout {self.layout!r}. {hint(self.layout, LAYOUTS)}")
        for role, name in self.columns.items():
            if role not in _USUAL_NAMES and role not in _PLURAL_ROLES:
                roles = [*_USUAL_NAMES, *_PLURAL_ROLES]
                raise InputError(f"There is no column role {role!r}. {hint(role, roles)}")
            if role not in _PLURAL_ROLES and not isinstance(name, str):
                raise InputError(f"The role {role!r} takes the name of one column, not {name!r}.")
        if self.outcomes is None and (self.layout == "pulls" or "outcomes" in self.columns):
            raise InputError(
                "A table of pulls needs a problem whose pulls have several outcomes, such as "
                'structure = "pareto-set". To analyse one outcome, use --columns reward=NAME.'
            )
        if not (self.forms() or self.may_be_wide() or self.may_be_pulls()):
            which = f"The {self.layout} layout does not have" if self.layout else "No layout has"
            raise InputError(f"{which} the column roles {listed(self.columns)}.")

    def forms(self) -> list[tuple[str, tuple[str, ...]]]:
        """The layouts with fixed roles that the request allows."""
        return [
            (layout, roles)
            for layout, roles in _FORMS
            if self.layout in (None, layout)
            and set(self.columns) <= {*roles, *_optional_roles(layout)}
        ]

    def may_be_wide(self) -> bool:
        """Whether the request allows a wide table."""
        return self.layout in (None, "wide") and set(self.columns) <= set(_WIDE_ROLES)

    def may_be_pulls(self) -> bool:
        """Whether the request allows a table of pulls."""
        allowed = self.layout in (None, "pulls") and set(self.columns) <= set(_PULL_ROLES)
        return allowed and self.outcomes is not None

    def named(self, role: str) -> list[str]:
        """The names of the columns that the caller gave a role."""
        names = self.columns.get(role, ())
        return [names] if isinstance(names, str) else list(names)

    def recognises(self, header: list[str]) -> bool:
        """Whether a row has a name for every role of some layout."""
        words = {keyword(name) for name in header}
        if self.names_outcomes(header):
            return True
        return any(
            all(
                keyword(self.named(role)[0]) in words
                if role in self.columns
                else any(words & tier for tier in _TIERS[role])
                for role in roles
            )
            for _, roles in self.forms()
        )

    def names_outcomes(self, header: list[str]) -> bool:
        """Whether a row has a name for every outcome of a pull."""
        names = self.named("outcomes") or (self.outcomes.names if self.outcomes else ())
        found = {*map(keyword, names)} <= {*map(keyword, header)}
        return bool(names) and found and self.may_be_pulls()


def _optional_roles(layout: str) -> tuple[str, ...]:
    """The roles that a layout may have beside those that it needs."""
    return ("batch",) if layout in ("counts", "summaries") else ()


def _names_arms_of_items(table: Table) -> bool:
    """Whether the header or the first row has a name such as "red: latency"."""
    first = next(iter(table.rows()), (0, []))[1]
    return any(JOIN in cell for cell in (*table.header, *first))


def assign_roles(table: Table, request: Request) -> tuple[str, dict[str, int]]:
    """The table's layout and the column of each role. A wide table has no fixed roles."""
    if [*map(keyword, table.header[:3])] == ["ticket", "action", "arm1"]:
        raise table.error(
            table.header_line,
            "this is a table of tickets, of which some may be open or have failed. Write the "
            "rewards that count with 'purex export --rows settled'.",
        )
    given = {
        role: table.column(request.named(role)[0])
        for role in request.columns
        if role in _USUAL_NAMES
    }
    taken = list(given.values()) + ([] if request.by is None else [table.column(request.by)])
    if len(set(taken)) < len(taken):
        twice = table.header[max(taken, key=taken.count)]
        raise InputError(f"The column {quoted(twice)} was given two roles.")
    free = {i: keyword(name) for i, name in enumerate(table.header) if i not in taken}

    def candidates(role: str) -> list[int]:
        """The column that was given this role, or else those with its likeliest names."""
        if role in given:
            return [given[role]]
        found = ([i for i, word in free.items() if word in tier] for tier in _TIERS[role])
        return next(filter(None, found), [])

    forms = request.forms()
    complete = [(layout, roles) for layout, roles in forms if all(map(candidates, roles))]
    if request.may_be_pulls():
        called = {word: [i for i in free if free[i] == word] for word in ("action", "item", "arm")}
        assert request.outcomes is not None
        usual = candidates("arm") if request.outcomes.are_objectives or "arm" in given else []
        pulled = usual or called["action"] or called["item"] * request.outcomes.are_objectives
        # An outcome may well be called "score", but a table of pulls has no column of arms.
        is_other = any(layout != "log" or called["arm"] for layout, _ in complete)
        is_asked_for = request.layout or "outcomes" in request.columns
        if (
            is_asked_for
            or request.names_outcomes(table.header)
            or (pulled and not is_other and not _names_arms_of_items(table))
        ):
            if len(pulled) != 1:
                raise table.error(
                    table.header_line,
                    f"which of {listed(table.header)} says what was pulled? Name it with "
                    "--columns arm=NAME.",
                )
            return "pulls", {"arm": pulled[0]}
    if not complete:
        insists = request.layout or request.columns
        words = set(free.values())
        # Beside a control, a column called "treatment" is an arm and not a list of arms.
        if words & {"control", "baseline", "placebo"}:
            words -= {"treatment", "variant", "variation", "candidate", "alternative"}
        if request.may_be_wide() and (insists or _NOT_WIDE.isdisjoint(words)):
            return "wide", {}
        # The message is about the form with most roles found, or on a tie the later of them.
        layout, roles = max(
            reversed(forms), key=lambda form: sum(bool(candidates(role)) for role in form[1])
        )
        lacking = " or ".join(repr(role) for role in roles if not candidates(role))
        raise table.error(
            table.header_line,
            f"no column is recognised as {lacking} among {listed(table.header)}. The {layout} "
            f"layout needs {', '.join(roles)}. Name them with --columns, or set the "
            "layout to 'wide' if each column is an arm.",
        )

    layout, roles = complete[0]
    if request.layout is None:
        # A column called "n" or "users" may count the row's rewards or merely describe the row.
        sizes = candidates("trials")
        rewards = candidates("reward")
        if layout == "log" and sizes and "reward" not in given and free[rewards[0]] != "reward":
            raise table.error(
                table.header_line,
                f"{quoted(table.header[sizes[0]])} suggests that a row sums up many rewards. Name "
                "the column of successes with --columns, or set the layout to 'log'.",
            )
    for role in roles:
        if len(found := candidates(role)) > 1:
            raise table.error(
                table.header_line,
                f"each of {listed(table.header[i] for i in found)} could be the {role!r} column. "
                "Choose one with --columns.",
            )
    return layout, {
        role: candidates(role)[0] for role in (*roles, *_optional_roles(layout)) if candidates(role)
    }
