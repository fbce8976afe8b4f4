"""Counts, summaries and ratings: one row for each arm, or for each arm and batch."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from purex.arrays import Floats
from purex.files.tables.cells import quoted
from purex.files.tables.dataset import Dataset
from purex.files.tables.dates import in_fixed_order, in_order, period_of
from purex.files.tables.gathering import Builder
from purex.files.tables.names import Names, is_total, numeric_order
from purex.files.tables.numbers import LARGEST_COUNT, is_missing, last_place
from purex.files.tables.roles import rating_of
from purex.files.tables.survey import SPREADS
from purex.files.tables.table import Block, Options


class _Part(NamedTuple):
    """Some of an arm's rewards."""

    line: int
    size: int
    mean: float
    #: The sum of the squared deviations from the mean.
    squares: float
    #: The most that this sum can have been, before the standard deviation was rounded.
    most_squares: float = 0.0
    #: How many of the rewards are 1, where the table counts them.
    successes: int = 0


# The reward of a win, a draw and a loss.
_RESULTS = {"successes": 1.0, "draws": 0.5, "failures": 0.0}
#: The parts of one test, by the arm's name and then by the batch's.
_Arms = dict[str, dict[str, _Part]]


class Totals(Builder):
    """Builds the datasets of any of the three layouts."""

    def prepare(self) -> None:
        roles = self.roles
        self._column = {role: columns[0] for role, columns in roles.items()}
        self._batch = roles.get("batch", [])
        self._numeric = [i for i in self.columns if i not in roles["arm"] + self._batch]
        ratings = roles.get("ratings", [])
        scale = [x for i in ratings if (x := rating_of(self.table.header[i])) is not None]
        if len(set(scale)) < len(ratings):
            scale = list(range(1, len(ratings) + 1))
            self.table.notes["scale"] = f"The ratings were taken to be 1 to {len(scale)}, in order."
        #: The reward that each column counts, where there are more than yes and no.
        self._rewards: dict[int, float] = dict(zip(ratings, scale, strict=True))
        if "draws" in roles:
            self._rewards = {i: reward for role, reward in _RESULTS.items() for i in roles[role]}

    def build(self, blocks: Iterable[Block]) -> Dataset:
        column = self._column["arm"]
        names = Names(self.table, self.request.names)
        arms: _Arms = {}
        blanks = []
        outcomes = set(self._rewards.values())
        for block in self.named_rows(blocks, column):
            for row, line in enumerate(block.lines):
                cells = {i: block.columns[i][row] for i in self.columns}
                batch = period_of(cells[self._batch[0]], False) if self._batch else ""
                if batch and all(is_missing(cells[i]) for i in self._numeric):
                    blanks.append((batch, bool(cells[column].strip())))
                    continue
                name = names.names[names.index(cells[column], line, column)]
                earlier = arms.setdefault(name, {}).get(batch)
                if earlier and "frequency" not in self.roles:
                    cause = (
                        f"the arm {quoted(name)} is also on line {earlier.line}. If the file holds "
                        "several tests, name their column with --by. If the rows are to be added "
                        "up, name the column that tells them apart with --columns batch=NAME."
                    )
                    raise self.table.error(line, cause, proposals=self._ways_to_split())
                part = self._part(line, cells)
                if "frequency" in self.roles:
                    outcomes.add(part.mean)
                arms[name][batch] = _pooled([earlier, part]) if earlier else part
        for name in [name for name in arms if is_total(name) and name not in self.request.names]:
            self._remove_total(arms, name)
        # To keep the other arms' rows of such a day would credit them with whatever made it differ.
        for batch, has_arm in blanks:
            for parts in arms.values() if has_arm else ():
                parts.pop(batch, None)
            note = f"Periods that are left blank, first {quoted(batch)}, are passed over."
            self.table.notes.setdefault("blank", note)
        if not any(arms.values()):
            raise self.table.error(self.table.header_line, "there are no rows with an arm.")
        return self._dataset(arms, outcomes)

    def _ways_to_split(self) -> Iterable[Options]:
        others = [
            self.table.option(i) for i in range(len(self.table.header)) if i not in self.columns
        ]
        yield from ({"by": name} for name in others if self.request.by is None)
        yield from ({"columns": {"batch": name}} for name in others if not self._batch)

    def _part(self, line: int, cells: dict[int, str]) -> _Part:
        """The rewards that a row sums up."""
        roles = self._column

        def count(role: str) -> int:
            return self.numbers.count(cells[roles[role]], line, roles[role])

        def value(role: str, is_needed: bool = True) -> float:
            cell = cells[roles[role]]
            if not is_needed and is_missing(cell):
                return 0.0
            number = self.numbers.value(cell, line, roles[role])
            if number < 0 and role not in ("mean", "reward"):
                raise self.table.error(line, "this cannot be negative.", roles[role])
            return number

        if self._rewards:
            sizes = {i: self.numbers.count(cells[i], line, i) for i in self._rewards}
            return _pooled([_Part(line, sizes[i], x, 0.0) for i, x in self._rewards.items()])
        if "frequency" in roles:
            size, reward = count("frequency"), value("reward")
            return _Part(line, size, reward, 0.0, 0.0, size * (reward == 1))
        if "mean" in roles:
            size = self.request.n or count("n")
            mean = value("mean", size > 0)
            role: str = next(role for role in SPREADS if role in roles)
            spread = value(role, size > 1)
            widest = spread + last_place(cells[roles[role]], spread) / 2
            variance, most = (
                x if role == "variance" else x * x * (size if role == "se" else 1)
                for x in (spread, widest)
            )
            # The sum may also have been divided by n, and not by n − 1.
            return _Part(line, size, mean, max(size - 1, 0) * variance, size * most * (size > 1))
        if "failures" in roles:
            failures = (self.numbers.count(cells[i], line, i) for i in self.roles["failures"])
            size = count("successes") + sum(failures)
        else:
            size = self.request.n or count("trials")
        if "successes" in roles:
            won = count("successes")
        else:
            role = "rate" if "rate" in roles else "percent"
            rate = value(role, size > 0)
            per_unit = size / (1 if role == "rate" or "%" in cells[roles[role]] else 100)
            if (won := round(rate * per_unit)) > size:
                other = {"columns": {"percent": self.table.option(roles[role])}}
                raise self.table.error(line, "a rate cannot be over 100%.", roles[role], [other])
            if last_place(cells[roles[role]], rate) * per_unit > 1:
                self.table.notes["rates"] = (
                    "The successes were worked out from the rates, which are taken to be exact. "
                    "If they are rounded, give the counts."
                )
        if won > size:
            raise self.table.error(line, f"there are {won} successes in only {size} trials.")
        return _Part(line, size, won / max(size, 1), won * (size - won) / max(size, 1), 0.0, won)

    def _remove_total(self, arms: _Arms, name: str) -> None:
        """Leave out a row called "Total" if it is the sum of the others, and refuse it if not."""
        total = _pooled([*arms[name].values()])
        others = _pooled([part for arm in arms if arm != name for part in arms[arm].values()])
        is_sum = (total.size, total.successes) == (others.size, others.successes)
        # A rounded mean of the others' means still lies between them.
        means = [part.mean for arm in arms if arm != name for part in arms[arm].values()]
        if is_sum and total.size and not min(means) - 1e-9 <= total.mean <= max(means) + 1e-9:
            if len(arms) == 2:
                return
            is_sum = False
        if not is_sum or len(arms) == 1:
            cause = "seems to sum up the other rows, but is not their sum. Delete it, or rename it"
            raise self.table.error(total.line, f"{quoted(name)} {cause} if it is an arm.")
        del arms[name]
        note = f"Rows of totals, first on line {total.line}, are left out."
        self.table.notes.setdefault("total", note)

    def _refuse_running_totals(self, rows: list[list[_Part]]) -> None:
        """Adding up running totals would count the early samples many times over."""
        steps = [step for parts in rows for step in itertools.pairwise(parts)]
        # The newest batch may come last or first.
        for sign in (1, -1):
            changes = [
                (sign * (after.size - before.size), sign * (after.successes - before.successes))
                for before, after in steps
            ]
            # In a running total the failures cannot fall any more than the successes can.
            if any(more for more, _ in changes) and all(0 <= won <= more for more, won in changes):
                raise self.table.error(
                    steps[0][1].line,
                    "every arm's numbers only grow with time, as running totals do. If they are "
                    "running totals, keep the latest rows alone. If not, say that each is a batch.",
                    proposals=[{"columns": {"batch": self.table.option(self._batch[0])}}],
                )

    def _dataset(self, arms: _Arms, outcomes: set[float]) -> Dataset:
        """One test, with each arm's batches added up. `outcomes` has any rewards that it lists."""
        names = list(arms)
        names = [names[arm] for arm in numeric_order(names) or range(len(names))]
        rows = [arms[name] for name in names]
        periods, cells = self._periods(rows) if self._batch else (None, None)
        parts = [_pooled([own[batch] for batch in periods or own if batch in own]) for own in rows]
        lines, counts, means, squares, most, won = zip(*parts, strict=True)
        if sum(counts) > LARGEST_COUNT:
            raise self.table.error(min(lines), f"the counts add up to more than {LARGEST_COUNT:,}.")
        layout = "summaries" if "mean" in self.roles else "counts"
        known = [mean for mean in means if not math.isnan(mean)] or [0.0]
        if self._rewards or not outcomes <= {0, 1}:
            layout, known = "ratings", list(outcomes)
        low, high = min(known), max(known)
        if layout == "counts":
            # Some reward is 0 unless every mean is 1, and some reward is 1 unless every mean is 0.
            low, high = float(low == 1), float(high > 0)
            means = tuple(x / n if n else math.nan for x, n in zip(won, counts, strict=True))
        return Dataset(
            layout=layout,
            arms=tuple(names),
            counts=np.array(counts, dtype=np.int64),
            means=np.array(means),
            squares=np.array(squares),
            binary=layout == "counts",
            low=low,
            high=high,
            integral=layout != "summaries" and not any(x % 1 for x in outcomes),
            most_squares=np.array(most) if layout == "summaries" else None,
            periods=periods,
            period_cells=cells,
            scale=(low, high) if self._rewards else None,
        )

    def _periods(self, rows: list[dict[str, _Part]]) -> tuple[tuple[str, ...], Floats]:
        """A dataset's `periods` and `period_cells`, from each arm's batches."""
        seen = sorted((part.line, batch) for own in rows for batch, part in own.items())
        batches = list(dict.fromkeys(batch for _, batch in seen))
        if "batch" not in self.request.columns:
            # Where the names do not show the order of time, the rows may.
            likely = in_order(batches) or batches
            self._refuse_running_totals([[own[b] for b in likely if b in own] for own in rows])
        if any(len(own) > 1 for own in rows):
            self.table.notes["batches"] = "Each arm's rows were added up, as separate batches."
        places = {batch: place for place, batch in enumerate(in_fixed_order(batches))}
        cells = sorted(
            (places[batch], arm, part.size, part.size and part.mean, part.squares)
            for arm, own in enumerate(rows)
            for batch, part in own.items()
        )
        return tuple(places), np.array(cells, dtype=np.float64)


def _pooled(parts: Sequence[_Part]) -> _Part:
    """The parts together."""
    if len(parts) == 1 and parts[0].size:
        return parts[0]
    line = parts[0].line if parts else 0
    size = sum(part.size for part in parts)
    if size == 0:
        return _Part(line, 0, math.nan, 0.0)
    parts = [part for part in parts if part.size]
    # Summing differences from the largest part's mean keeps the digits of means that are close.
    origin = max(parts, key=lambda part: part.size).mean
    mean = origin + math.fsum(part.size * (part.mean - origin) for part in parts) / size
    squares = math.fsum(part.squares + part.size * (part.mean - mean) ** 2 for part in parts)
    hidden = sum(part.most_squares - part.squares for part in parts)
    return _Part(line, size, mean, squares, squares + hidden, sum(p.successes for p in parts))
