"""Duels: one row for each comparison of two items."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from purex.arrays import Floats
from purex.files.tables.cells import folded, keyword, quoted, text_of
from purex.files.tables.dataset import Dataset, from_duels
from purex.files.tables.gathering import Builder
from purex.files.tables.names import Names, numeric_order
from purex.files.tables.table import Block, Table
from purex.files.tables.vocabulary import TIE_WORDS

# These are the left item's scores.
_WIN = 1.0
_TIE = 0.5
_LOSS = 0.0


class Duels(Builder):
    """Builds duels, with the items in numerical or else alphabetical order."""

    def prepare(self) -> None:
        roles, table = self.roles, self.table
        sides = ("winner", "loser") if "loser" in roles else ("left", "right")
        self._left, self._right = (roles[side][0] for side in sides)
        self._winners = _Winners(table, self._left, self._right, roles.get("winner", [0])[0])
        for column, name in enumerate(table.header):
            if "loser" in roles and keyword(name).removeprefix("is") in TIE_WORDS:
                cause = "a table of winners and losers cannot hold ties. Use the columns left, "
                raise table.error(table.header_line, cause + "right and winner.", column)

    def build(self, blocks: Iterable[Block]) -> Dataset:
        names = Names(self.table, self.request.names)
        blocks = self.named_rows(self.named_rows(blocks, self._left), self._right)
        (pairs, scores), about = self.gather(blocks, lambda b: self._pairs(b, names), self._scores)
        items = names.names
        order = numeric_order(items) or sorted(range(len(items)), key=items.__getitem__)
        left, right = np.argsort(order).astype(np.int32)[pairs].reshape(-1, 2).T
        data = from_duels([items[i] for i in order], left, right, scores)
        sides = None if "loser" in self.roles else left < right
        return dataclasses.replace(data, row_sides=sides, **about)

    def _pairs(self, block: Block, names: Names) -> NDArray[np.int32]:
        pairs = np.column_stack([names.indices(block, side) for side in (self._left, self._right)])
        for row in np.flatnonzero(pairs[:, 0] == pairs[:, 1]).tolist():
            name = quoted(names.names[pairs[row, 0]])
            raise self.table.error(block.lines[row], f"{name} is compared with itself.")
        return pairs

    def _scores(self, block: Block) -> Floats:
        """The left item's share of each win. In a table of winners and losers, it is the winner."""
        if "loser" in self.roles:
            return np.full(len(block.lines), _WIN)
        if "winner" in self.roles:
            return self._winners.scores(block)
        values = self.numbers.matrix(block, self.value_columns)
        if "score" not in self.roles:
            return _TIE + _TIE * np.sign(values[:, 0] - values[:, 1])
        column = self.roles["score"][0]
        for row in np.flatnonzero((values < 0) | (values > 1)).tolist():
            cause = f"{quoted(block.columns[column][row])} is not between 0 and 1."
            raise self.table.error(block.lines[row], cause, column)
        return values


class _Winners:
    """Reads a column that names the winner, or its side, or a tie."""

    def __init__(self, table: Table, left: int, right: int, winner: int) -> None:
        self._table = table
        self._columns = (left, right, winner)
        first = keyword(table.header[left])
        second = keyword(table.header[right])
        self._score_by_word = {"left": _WIN, "first": _WIN, "right": _LOSS, "second": _LOSS}
        self._score_by_word |= {first: _WIN, second: _LOSS}
        if (first[-1:], second[-1:]) in (("a", "b"), ("1", "2")):
            # Under the headings model_a and model_b, the winner may be given as just "a" or "b".
            self._score_by_word |= {first[-1]: _WIN, second[-1]: _LOSS}
        self._score_by_word |= dict.fromkeys(TIE_WORDS, _TIE)
        self._score_by_cells: dict[tuple[str, ...], float] = {}
        # Whether the file gives winners by "name", by "side" or both is found only if needed.
        self._styles: set[str] | None = None

    def _meanings(self, cells: Iterable[str]) -> dict[str, float]:
        """The left item's score if the cell is an item's name, and if it is a side or a tie."""
        left, right, winner = map(text_of, cells)
        meanings = {}
        if winner in (left, right):
            meanings["name"] = float(winner == left)
        elif (folded(winner) == folded(left)) != (folded(winner) == folded(right)):
            meanings["name"] = float(folded(winner) == folded(left))
        # A number keeps its punctuation, or "-1" would be taken for "1".
        word = winner if winner[-1:].isdigit() and not winner[0].isalpha() else keyword(winner)
        if word in self._score_by_word:
            meanings["side"] = self._score_by_word[word]
        return meanings

    def scores(self, block: Block) -> Floats:
        """The left item's share of each win."""
        rows = zip(*(block.columns[column] for column in self._columns), strict=True)
        return np.array(list(map(self._score, rows, block.lines)))

    def _score(self, key: tuple[str, ...], line: int) -> float:
        winner = self._columns[2]
        if key in self._score_by_cells:
            return self._score_by_cells[key]
        meanings = self._meanings(key)
        scores = set(meanings.values())
        if len(scores) == 2 and _TIE not in scores:
            # The cell names one item, but also the other's side. The rows that can be read in one
            # way only may show which is meant.
            if self._styles is None:
                everything = (
                    self._meanings(row[c] for c in self._columns) for _, row in self._table.rows()
                )
                self._styles = {
                    style
                    for found in everything
                    for style, score in found.items()
                    if len(found) == 1 and score != _TIE
                }
            scores = {meanings[style] for style in self._styles or meanings}
        if len(scores) != 1:
            cause = (
                "could be an item's name or could mean a side or a tie. Rename the item, or write "
                "'left' and 'right'."
                if scores
                else f"is not {quoted(key[0])}, {quoted(key[1])}, 'left', 'right' or 'tie'. If the "
                "column holds the left item's score (1, 0.5 or 0), give it the role 'score'."
            )
            as_score = {"columns": {"score": self._table.option(winner)}}
            raise self._table.error(line, f"{quoted(key[2])} {cause}", winner, [as_score])
        self._score_by_cells[key] = score = scores.pop()
        return score
