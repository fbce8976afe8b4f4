"""Duels: one row for each comparison of two items."""

from __future__ import annotations

from array import array

import numpy as np

from purex.files.tables.cells import folded, keyword, quoted, text_of
from purex.files.tables.dataset import Dataset, from_duels
from purex.files.tables.groups import Groups
from purex.files.tables.layouts import Request
from purex.files.tables.names import Names, numeric_order
from purex.files.tables.numbers import Numbers
from purex.files.tables.table import Table

# These are the left item's scores.
_WIN = 1.0
_TIE = 0.5
_LOSS = 0.0
# A column of winners marks a tie with these words, as `keyword` spells them.
_TIE_WORDS = frozenset(
    {"tie", "tied", "draw", "equal", "same", "both", "neither", "bothbad", "bothgood"}
)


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
        self._score_by_word |= dict.fromkeys(_TIE_WORDS, _TIE)
        self._score_by_cells: dict[tuple[str, ...], float] = {}
        # Whether the file gives winners by "name", by "side" or both is found only if needed.
        self._styles: set[str] | None = None

    def _meanings(self, cells: list[str]) -> dict[str, float]:
        """The left item's score if the cell is an item's name, and if it is a side or a tie."""
        left, right, winner = (text_of(cells[column]) for column in self._columns)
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

    def score(self, cells: list[str], line: int) -> float:
        """The left item's share of the win."""
        left, right, winner = self._columns
        key = (cells[left], cells[right], cells[winner])
        if key in self._score_by_cells:
            return self._score_by_cells[key]
        meanings = self._meanings(cells)
        scores = set(meanings.values())
        if len(scores) == 2 and _TIE not in scores:
            # The cell names one item, but also the other's side. The rows that can be read in one
            # way only may show which is meant.
            if self._styles is None:
                everything = (self._meanings(other) for _, other in self._table.rows())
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
            raise self._table.error(line, f"{quoted(key[2])} {cause}", winner)
        self._score_by_cells[key] = score = scores.pop()
        return score


def read_duels(table: Table, request: Request, roles: dict[str, int]) -> dict[str | None, Dataset]:
    """A dataset for each group of rows, with its items in numerical or else alphabetical order."""
    sides = ("winner", "loser") if "loser" in roles else ("left", "right")
    left = roles[sides[0]]
    right = roles[sides[1]]
    winners = _Winners(table, left, right, roles["winner"]) if "winner" in roles else None
    numbers = Numbers(table, [roles["score"]] if "score" in roles else [], (), request.decimal)
    if "loser" in roles:
        for column, name in enumerate(table.header):
            if keyword(name).removeprefix("is") in _TIE_WORDS:
                raise table.error(
                    table.header_line,
                    "a table of winners and losers cannot hold ties. "
                    "Use the columns left, right and winner.",
                    column,
                )

    def score(cells: list[str], line: int) -> float:
        """The left item's share of the win. In a table of winners and losers, it is the winner."""
        if "loser" in roles:
            return _WIN
        if winners:
            return winners.score(cells, line)
        column = roles["score"]
        value = numbers.value(cells[column], line, column)
        if not 0 <= value <= 1:
            raise table.error(line, f"{quoted(cells[column])} is not between 0 and 1.", column)
        return value

    groups = Groups(table, request, lambda: (Names(table, request.names), array("i"), array("d")))
    for (names, pairs, scores), line, cells in groups.rows():
        first = names.index(cells[left], line, left)
        second = names.index(cells[right], line, right)
        if first == second:
            raise table.error(line, f"{quoted(names.names[first])} is compared with itself.")
        pairs.extend((first, second))
        scores.append(score(cells, line))

    datasets = {}
    for key, (names, pairs, scores) in groups.items():
        items = names.names
        order = numeric_order(items) or sorted(range(len(items)), key=items.__getitem__)
        ranks = np.argsort(order).astype(np.int32)[np.frombuffer(pairs, np.int32)]
        datasets[key] = from_duels(
            [items[i] for i in order], ranks[0::2], ranks[1::2], np.frombuffer(scores, np.float64)
        )
    return datasets
