"""The layouts that give single rewards: logs, wide tables and pulls."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from purex import limits
from purex.arrays import Floats
from purex.files.tables.cells import quoted, text_of
from purex.files.tables.dataset import Dataset, from_rewards
from purex.files.tables.gathering import Builder
from purex.files.tables.names import Names, is_total, numeric_order
from purex.files.tables.numbers import Numbers
from purex.files.tables.request import JOIN
from purex.files.tables.table import Block

_TOTAL = "seems to sum up the other rows. Delete it or rename it."


class _Rewards(Builder):
    def _dataset(
        self,
        layout: str,
        names: Sequence[str],
        arms: NDArray[Any],
        rewards: Floats,
        about: dict[str, Any],
    ) -> Dataset:
        """The rewards that are not NaN. A field of `about` may have an entry for each row."""
        seen = ~np.isnan(rewards)
        if not seen.any():
            cause = f"there are no {'outcomes' if layout == 'pulls' else 'scores'}."
            raise self.table.error(self.table.header_line, cause)
        keep = slice(None) if seen.all() else seen
        for field in (field for field in about if field.startswith("row_")):
            about[field] = about[field].repeat(len(rewards) // len(about[field]))[keep]
        data = from_rewards(layout, names, arms.astype(np.int32, copy=False)[keep], rewards[keep])
        return dataclasses.replace(data, **about)


class Log(_Rewards):
    """A row for each reward."""

    def build(self, blocks: Iterable[Block]) -> Dataset:
        (column,) = self.roles["arm"]
        names = Names(self.table, self.request.names)
        gap = {"skip": math.nan, "zero": 0.0}.get(self.request.gaps or "")
        (arms, rewards), about = self.gather(
            self.named_rows(blocks, column),
            lambda block: names.indices(block, column),
            lambda block: self.numbers.matrix(block, self.value_columns, gap),
        )
        data = self._dataset("log", names.names, arms, rewards, about)
        if data.counts.sum() < len(rewards):
            self.table.notes["gaps"] = (
                "Rows without a reward are left out. The guarantee needs that to have nothing to "
                "do with what the reward would have been."
            )
        for name, line, count in zip(data.arms, names.lines, data.counts, strict=True):
            if count == 1 and is_total(name) and name not in self.request.names:
                raise self.table.error(line, f"{quoted(name)} {_TOTAL}")
        order = numeric_order(data.arms)
        return data.arranged([data.arms[arm] for arm in order]) if order else data


class Wide(_Rewards):
    """A column for each arm and a row for each item; or the reverse, given the role "arm"."""

    def prepare(self) -> None:
        table = self.table
        self._headings = [table.header[column] for column in self.value_columns]
        names = Names(table, set(table.header))
        for position, column in enumerate(self.value_columns):
            if names.index(table.header[column], table.header_line, column) != position:
                name = quoted(table.header[column])
                raise table.error(table.header_line, f"two columns are called {name}.")
        # These columns have no name, and were empty in the first rows.
        known = {*self.columns, *map(table.column, self.request.named("ignore"))}
        self._spacers = [i for i, name in enumerate(table.header) if not name and i not in known]
        self.columns += self._spacers

    def build(self, blocks: Iterable[Block]) -> Dataset:
        width = len(self._headings)
        if "arm" not in self.roles:
            (scores,), about = self.gather(blocks, self._scores)
            height = len(scores) // width
            about.setdefault("row_units", np.arange(height, dtype=np.int32))
            arms = np.tile(np.arange(width, dtype=np.int32), height)
            return self._dataset("wide", self._headings, arms, scores, about)
        (column,) = self.roles["arm"]
        names = Names(self.table, self.request.names)
        (arms, scores), _ = self.gather(blocks, lambda b: names.indices(b, column), self._scores)
        units = np.tile(np.arange(width, dtype=np.int32), len(arms))
        about = {"row_units": units, "units": tuple(self._headings)}
        return self._dataset("wide", names.names, arms.repeat(width), scores, about)

    def _scores(self, block: Block) -> Floats:
        for column in (*self.roles.get("arm", self.roles["labels"])[:1], *self._spacers):
            for line, cell in zip(block.lines, block.columns[column], strict=True):
                if column in self._spacers and text_of(cell):
                    cause = "there is a value in a column without a name."
                    raise self.table.error(line, cause, column)
                if not cell[-1:].isdigit() and is_total(text_of(cell)):
                    raise self.table.error(line, f"{quoted(text_of(cell))} {_TOTAL}")
        gap = 0.0 if self.request.gaps == "zero" else math.nan
        return self.numbers.matrix(block, self.value_columns, gap)


class Pulls(_Rewards):
    """A row for each pull, a column for what was pulled, and a column for each outcome."""

    def prepare(self) -> None:
        table, known, columns = self.table, self.request.outcomes, self.value_columns
        assert known is not None
        self._are_objectives = known.are_objectives
        line = table.header_line
        names = self.request.named("outcomes") or [table.header[column] for column in columns]
        if known.are_required and len(known.names) != len(columns):
            cause = f"{len(columns)} outcomes were named for {len(known.names)} objectives."
            raise table.error(line, cause)
        self._outcomes = list(known.names) if known.are_required else names
        n_columns = len({*columns} - {*self.roles["arm"]})
        if not columns or min(n_columns, len({*self._outcomes})) < len(columns):
            raise table.error(line, "each outcome needs a column and a name of its own.")
        if joined := [name for name in self._outcomes if JOIN in name]:
            raise table.error(line, f"the name {quoted(joined[0])} cannot hold {JOIN!r}.")
        # The outcomes share a decimal mark, but each has a unit of its own.
        self._numbers = {i: Numbers(table, columns, decimal=self.request.decimal) for i in columns}

    def build(self, blocks: Iterable[Block]) -> Dataset:
        (column,) = self.roles["arm"]
        width = len(self._outcomes)
        names = Names(self.table, self.request.names, limits.MAX_ARMS // width)
        (pulled, rewards, lines), _ = self.gather(
            blocks,
            lambda block: names.indices(block, column),
            lambda b: np.hstack([own.matrix(b, [i], math.nan) for i, own in self._numbers.items()]),
            lambda block: np.array(block.lines, np.int32),
        )
        if self._are_objectives and (unseen := np.isnan(rewards)).any():
            self.table.notes.setdefault(
                "unseen",
                f"Blank outcomes, first on line {lines[unseen.argmax() // width]}, are left out. "
                "The guarantee needs that to have nothing to do with any outcome of their pulls.",
            )
        arms = (pulled[:, None] * width + np.arange(width)).ravel()
        data = self._dataset("pulls", self._arms(names.names), arms, rewards, {"row_lines": lines})
        # A total or a footnote must not pass for something that was pulled.
        counts = data.counts.reshape(-1, width)
        for name, line, own in zip(names.names, names.lines, counts, strict=True):
            if is_total(name) and name not in self.request.names:
                raise self.table.error(line, f"{quoted(name)} {_TOTAL}")
            if self._are_objectives and not own.any() and name not in self.request.names:
                cause = "has no outcomes. Delete it, or name the items in the problem."
                raise self.table.error(line, f"{quoted(name)} {cause}")
        order = numeric_order(names.names)
        return data.arranged(self._arms([names.names[i] for i in order])) if order else data

    def _arms(self, pulled: list[str]) -> list[str]:
        return [name + JOIN + outcome for name in pulled for outcome in self._outcomes]
