"""What the names and the first values of a table's columns make them fit for."""

from __future__ import annotations

import functools
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from purex.arrays import Floats
from purex.errors import InputError
from purex.files.tables.cells import keyword, quoted, text_of
from purex.files.tables.dates import is_date
from purex.files.tables.notation import GRADES, TRUTH_VALUES, are_grades, parse_cell
from purex.files.tables.numbers import LARGEST, is_missing
from purex.files.tables.request import Request, Roles
from purex.files.tables.table import Table
from purex.files.tables.vocabulary import (
    AMOUNTS,
    LIKE_ARMS,
    LIKE_MEASURES,
    TIERS,
    is_label_name,
    subject_of,
)

# A column is judged by this many of its different cells.
_MOST_CELLS_PARSED = 100
# Scores may rise by chance. A column is suspected of numbering the rows only if it has this many
# whole numbers that rise by one, or this many that rise at all.
_MIN_CONSECUTIVE_ROWS = 3
_MIN_RISING_ROWS = 8
# Numbers may be codes for the arms if there are no more than this many, and the rarest is within
# this factor of its even share.
_MOST_CODES = 12
_MOST_IMBALANCE = 10
_ROLES_OF_NAMES = ("arm", "left", "right", "winner", "loser", "id", "batch")
_ROLES_OF_COUNTS = ("trials", "successes", "failures", "n")
#: Each of these roles gives the spread of a summary.
SPREADS = ("sd", "se", "variance")


class Profile:
    """What the first cells of a column look like."""

    def __init__(self, cells: Sequence[str]) -> None:
        texts = {cell: text_of(cell) for cell in dict.fromkeys(cells) if not is_missing(cell)}
        self.size = sum(map(texts.__contains__, cells))
        self.has_gaps = self.size < len(cells)
        self.distinct = list(dict.fromkeys(texts.values()))
        self.recurs = len(self.distinct) < self.size
        some = self.distinct[:_MOST_CELLS_PARSED]
        words = TRUTH_VALUES | GRADES if "I" in some and are_grades(some) else TRUTH_VALUES
        found = ([*parse_cell(text).values.values(), words.get(text.lower())][0] for text in some)
        self.values = [value for value in found if value is not None]
        self.is_numeric = 2 * len(self.values) > len(some)
        self.is_date = 2 * sum(map(is_date, some)) > len(some)
        self.is_text = bool(some) and not (self.is_numeric or self.is_date)
        self.is_whole = self.is_numeric and all(x >= 0 and x.is_integer() for x in self.values)
        self.has_fractions = self.is_numeric and not all(x.is_integer() for x in self.values)
        is_few = 1 < len(some) <= min(_MOST_CODES, self.size / 2)
        is_even = min(Counter(cells).values()) * len(some) * _MOST_IMBALANCE >= self.size
        self.is_code = self.is_numeric and is_few and is_even and not self.has_gaps
        steps = {after - before for before, after in itertools.pairwise(self.values)}
        fewest = _MIN_CONSECUTIVE_ROWS if steps == {1} else _MIN_RISING_ROWS
        rises = self.size >= fewest and not self.recurs and min(steps, default=0) > 0
        self.is_index = self.is_whole and rises


class Headings:
    """The columns that the caller gave roles, and those whose names suggest any other role."""

    def __init__(self, table: Table, given: Mapping[str, Sequence[str]]) -> None:
        self.table = table
        self.given = {role: [*map(table.column, names)] for role, names in given.items()}
        taken = [column for columns in self.given.values() for column in set(columns)]
        if len(set(taken)) < len(taken):
            twice = table.header[max(taken, key=taken.count)]
            raise InputError(f"The column {quoted(twice)} was given two roles.")
        #: The keyword of each column that has no role yet.
        self.free = {i: keyword(name) for i, name in enumerate(table.header)}
        for column in taken:
            del self.free[column]
        self.profile = functools.cache(lambda column: Profile(table.sample.columns[column]))

    def matching(self, pattern: str | re.Pattern[str]) -> list[int]:
        """The free columns whose keywords fit a pattern."""
        fits = re.compile(pattern).fullmatch
        return [i for i, word in self.free.items() if fits(word)]

    def tiers(self, role: str) -> list[list[int]]:
        """The free columns that have the names of each tier of a role."""
        return [*map(self.matching, TIERS[role])]

    def named(self, role: str) -> list[int]:
        """The column that was given this role, or else those with its likeliest names."""
        if role in self.given:
            return self.given[role]
        tiers = self.tiers(role)
        unfit: list[int] = []
        if role in ("rate", "percent"):
            # Under the heading "CTR (%)", 0.8 is not 80%.
            rates = [i for i in self.tiers("rate")[0] if "%" in self.table.header[i]]
            bare = [i for i in rates if "%" not in "".join(self.profile(i).distinct)]
            tiers, unfit = ([tiers[0] + bare], []) if role == "percent" else (tiers, bare)
        elif role == "trials" and self.tiers("rate")[0] and not self.named("successes"):
            # Beside an accuracy, a "size" may well be the model's.
            unfit = self.matching("size")
        elif role == "arm" and self.matching(LIKE_ARMS):
            # Beside a "command", a "system" of 0.05 is a time.
            unfit = [i for i in tiers[2] + tiers[3] if self.profile(i).has_fractions]
        elif role in SPREADS and (means := self.named("mean")):
            own = [i for mean in means for i in self.spreads_of(mean)]
            unfit = [i for tier in tiers for i in tier if i not in own]
        tiers = [[i for i in tier if i not in unfit] for tier in tiers]
        if role not in _ROLES_OF_NAMES and sum(map(len, tiers)) > 1:
            tiers = [[i for i in tier if not self.profile(i).is_text] for tier in tiers] + tiers
        return next(filter(None, tiers), [])

    def spreads_of(self, mean: int) -> list[int]:
        """The columns that may hold this mean's spread. A "latency_std" is of a latency alone."""
        header = self.table.header
        spreads = [i for role in SPREADS for tier in self.tiers(role) for i in tier]
        subject = subject_of(header[mean])
        general = ("",) if subject else ("reward", "score", "value")
        own = [i for i in spreads if subject_of(header[i]) == subject]
        return own or [i for i in spreads if subject_of(header[i]) in general]

    def numbers(self, column: int, pick: Callable[..., float] = max) -> Floats:
        """A column's first numbers, with NaN for other cells. `pick` settles what 1.234 is."""
        cells = self.table.sample.columns[column][:_MOST_CELLS_PARSED]
        found = [pick(parse_cell(cell).values.values(), default=np.nan) for cell in cells]
        return np.clip(found, -LARGEST, LARGEST)


class Survey(Headings):
    """Adds the columns whose values fit a role. The column of `by` counts as given."""

    def __init__(self, table: Table, request: Request) -> None:
        given = {role: request.named(role) for role in request.columns}
        super().__init__(table, given | {"by": [] if request.by is None else [request.by]})
        self.request = request
        # Beside a control, a column called "treatment" is an arm and not a list of arms.
        self.has_control = bool(self.matching("control|baseline|placebo"))

    @property
    def size(self) -> int:
        """The number of rows that are looked at."""
        return len(self.table.sample.lines)

    def variety(self, columns: Iterable[int]) -> int:
        """How many of those rows differ in these columns, or in their test."""
        cells = (self.table.sample.columns[i] for i in (*columns, *self.given["by"]))
        return len({*zip(*cells, strict=True)})

    def trials(self, roles: Roles) -> Floats | int:
        """The trials in the first rows of counts, raised to one where there are none."""
        return self.request.n or np.maximum(self.numbers(roles["trials"][0]), 1)

    def as_options(self, roles: Roles) -> dict[str, str | list[str]]:
        """What the option `columns` must gain, to give these roles."""
        names = {
            role: [*map(self.table.option, self.given.get(role, []) + own)]
            for role, own in roles.items()
            if own and (role == "ignore" or role not in self.given)
        }
        return {role: own if own[1:] else own[0] for role, own in names.items()}

    def is_label(self, column: int) -> bool:
        """Whether a column's name says that it describes the rows. A "time" may be a reward."""
        return is_label_name(self.table.header[column]) and self.free[column] != "time"

    @functools.cached_property
    def measures(self) -> list[int]:
        """The columns that may hold rewards, the likeliest first."""
        numeric = [i for i in self.free if self.profile(i).is_numeric and self.table.header[i]]
        unlabelled = [i for i in numeric if not self.is_label(i)]
        found = [i for i in unlabelled if not self.profile(i).is_index] or unlabelled
        named = self.named("reward")
        return sorted(
            found,
            key=lambda i: (
                i not in named,
                not LIKE_MEASURES.fullmatch(self.free[i]),
                len(self.profile(i).distinct) == 1,
                self.profile(i).is_code and max(self.profile(i).values) > 1,
            ),
        )

    def fitting(self, role: str, layout: str) -> list[int]:
        """The columns whose values fit a role, the likeliest first."""
        spreads = [i for role in SPREADS for i in self.named(role)]
        if role == "mean":
            # A mean comes before its spread: just before, unless its name says what it is.
            others = spreads + self.named("n") + self.matching(r"\w*(median\w*|min|max)")
            measures = [i for i in sorted(self.measures) if i not in others]
            if any(subject_of(self.table.header[i]) for i in spreads):
                return measures
            names = self.matching(r"\w*(mean|avg|average)\w*") + self.named("reward")
            said = [i for i in measures if i in names]
            if beside := [i for i in measures if i + 1 in spreads]:
                return beside + [i for i in said if i < beside[0] and beside[0] not in said]
            return said or measures
        if role in _ROLES_OF_COUNTS:
            others = spreads + self.named("mean") + self.matching(AMOUNTS)
            whole = [i for i in self.measures if self.profile(i).is_whole and i not in others]
            largest = sorted(whole, key=lambda i: -max(self.profile(i).values))
            return largest if role in ("trials", "n") else sorted(whole)
        if role not in _ROLES_OF_NAMES:
            return [i for i in self.measures if self.profile(i).distinct[1:]] or self.measures
        texts = [i for i in self.free if self.profile(i).is_text]
        # A log repeats its arms, and totals seldom do.
        repeats = layout in ("log", "duels") or self.request.by is not None
        texts = [i for i in texts if self.profile(i).recurs == repeats] or texts * (layout != "log")
        codes = [i for i in self.free if self.profile(i).is_code and not self.is_label(i)]
        likely = self.matching(LIKE_ARMS)
        likely = [i for i in likely if i in texts or len(self.profile(i).distinct) <= _MOST_CODES]
        plain = [i for i in texts if not self.is_label(i)]
        if likely and not {*likely} & {*texts}:
            return likely + plain
        return likely or plain or texts or codes

    def ids(self, used: Sequence[int]) -> list[int]:
        """The columns that together say what a row is of."""
        if "id" in self.given:
            return self.given["id"]
        people, items, groups, others = (
            [i for i in tier if i not in used and not self.profile(i).has_fractions][:1]
            for tier in self.tiers("id")
        )
        # The numbers of the items may start again in each group.
        found = (people, items + groups, others)
        return next((own for own in found if any(self.profile(i).distinct[1:] for i in own)), [])

    def batch(self, used: Sequence[int], layout: str) -> list[int]:
        """The column that says when a row is from. In a log, a "round" is a single reward."""
        if "batch" in self.given:
            return self.given["batch"]
        named = [i for i in self.named("batch") if layout != "log" or self.free[i] != "round"]
        others = [i for i in self.free if i not in used]
        return ([i for i in named if i in others] or [i for i in others if self._is_time(i)])[:1]

    def _is_time(self, column: int) -> bool:
        """Whether a column has dates or moments, and not those of a birth or a signing up."""
        word = self.free[column]
        if re.search("birth|dob|signup|regist|joined|conver|purchase|last|end", word):
            return False
        is_stamp = re.fullmatch(r"\w*timestamp|ts|time|createdat", word)
        profile = self.profile(column)
        return profile.is_date or bool(is_stamp and min(profile.values, default=0) >= 1e9)
