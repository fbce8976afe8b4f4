"""The largest of many numbers, when they change one at a time.

The numbers play a knockout. A change replays only that number's matches, so it takes log n steps.
Ties go to the lower index, as they do in a scan.
"""

from __future__ import annotations

import numpy as np

from purex.arrays import Floats, Ints
from purex.native.kernels import inline
from purex.native.structs import Struct


class Tournament(Struct):
    """Match m is between the winners of 2m and 2m + 1, so the final is match 1.

    The second half of each array holds the entrants.
    """

    winners: Ints  # The index of each match's winner.
    scores: Floats  # Its number.


def new_tournament(count: int) -> Tournament:
    n_entrants = 1 << (count - 1).bit_length()
    winners = np.tile(np.arange(n_entrants, dtype=np.int64), 2)
    return Tournament(winners=winners, scores=np.full(2 * n_entrants, -np.inf))


@inline
def champion(tournament: Tournament) -> tuple[int, float]:
    """The index of the largest number, and that number."""
    return int(tournament.winners[1]), float(tournament.scores[1])


@inline
def play_all(tournament: Tournament, values: Floats) -> None:
    """Start again with these numbers."""
    winners, scores = tournament.winners, tournament.scores
    n_entrants = len(winners) // 2
    for i in range(len(values)):
        scores[n_entrants + i] = values[i]
    for match in range(n_entrants - 1, 0, -1):
        won = 2 * match + int(scores[2 * match + 1] > scores[2 * match])
        winners[match], scores[match] = winners[won], scores[won]


@inline
def change(tournament: Tournament, index: int, value: float) -> None:
    """Give one entrant a new number."""
    winners, scores = tournament.winners, tournament.scores
    place = len(winners) // 2 + index
    scores[place] = value
    while place > 1:
        rival, score = winners[place ^ 1], scores[place ^ 1]
        # This has no branch, since who wins cannot be predicted.
        loses = (score > value) | ((score == value) & (rival < index))
        index = rival if loses else index
        value = max(value, score)
        place >>= 1
        winners[place], scores[place] = index, value
