"""The shares of traffic for the next period.

As in `fws_blocks.py`, the shares move along the gradients of the pieces that need the longest, for
each likely answer. A period is long, so here they go on until they settle.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from purex.arrays import Floats, Matrix, as_array, as_count, as_number, brief
from purex.errors import InputError
from purex.evidence.leading_answer import select_answer
from purex.evidence.periods import PeriodMonitor
from purex.sampling.fws_blocks import EXTRA_NEEDED, ODDS_POWER, STEP_POWER
from purex.stopping.betting.book import LEAST_ODDS, MOST_CONTENDERS
from purex.stopping.betting.periods.wagers import Wager

#: By default the floors of all the actions together are this part of the traffic.
DEFAULT_FLOORS = 0.2
_STEPS = 12
# A user's shares may miss their total by this part of it, as 33, 33 and 33 do.
_ROUNDED = 0.0101


class OpenPiece(NamedTuple):
    """A piece that has yet to be rejected."""

    piece: int
    wager: Wager
    lack: float  # In nats.


def open_pieces(monitor: PeriodMonitor, answer: Hashable) -> list[OpenPiece]:
    """The pieces of an answer that still need evidence, with what the periods say of each."""
    accounts, table = monitor.accounts, monitor.table
    needed, weights = monitor.needed(answer), table.counts.sum(axis=0) + 1.0
    found = []
    for piece in range(accounts.count(answer) if needed < math.inf else 0):
        account = accounts.of(answer, piece)
        wagers = accounts.wagers(account, len(table), weights)
        # A rejected piece that holds the estimate keeps the verdict waiting too.
        if wagers and (account.peak <= needed or wagers[0].gap <= 0):
            found.append(OpenPiece(piece, wagers[0], max(needed - account.log_wealth, 0.0)))
    return found


def checked_split(shares: Any, n_actions: int) -> Floats:
    """A user's own shares, given as fractions or percentages, scaled to sum to one."""
    split = as_array("The split", shares, 1)
    if len(split) != n_actions:
        raise InputError(f"The split needs {n_actions} shares; it has {len(split)}.")
    total = float(split.sum())
    if split.min() < 0 or min(abs(total - 1), abs(total / 100 - 1)) > _ROUNDED:
        raise InputError(
            f"The shares of a split must sum to 1 or to 100, with none negative; got "
            f"{brief(split.tolist())}."
        )
    # Shares that sum to one already are kept to the last digit, so that checking twice is harmless.
    return split if abs(total - 1) < 1e-12 and split.max() <= 1 else split / total


def next_split(
    monitor: PeriodMonitor, floor: float | None = None, fixed: Mapping[int, float] | None = None
) -> Floats:
    """A share for each action. Those in `fixed` get just that, and the others at least `floor`."""
    bounds = Bounds(monitor.table.n_actions, floor, fixed or {})
    even = bounds.nearest(np.ones(monitor.table.n_actions))
    if not monitor.table.counts.any():
        return even
    leader = monitor.read().answer
    pieces = open_pieces(monitor, leader)
    goals = [goal_of(monitor, pieces, 1.0)] if pieces else []
    for answer, odds in _rivals(monitor, leader, pieces):
        if own := open_pieces(monitor, answer):
            goals.append(goal_of(monitor, own, odds))
    return settle(monitor, goals, bounds) if goals else even


class Bounds:
    """The floor and the fixed shares that a split must keep to."""

    def __init__(self, n_actions: int, floor: float | None, fixed: Mapping[int, float]) -> None:
        self._fixed = np.zeros(n_actions)
        self._is_free = np.ones(n_actions, dtype=bool)
        for action, share in fixed.items():
            index = as_count("The index of a fixed share", action, 0, n_actions - 1)
            self._fixed[index] = as_number("A fixed share", share, least=0)
            self._is_free[index] = False
        self._rest, n_free = 1.0 - float(self._fixed.sum()), int(self._is_free.sum())
        if not (self._rest > 0 if n_free else abs(self._rest) < 1e-9):
            raise InputError(
                f"The fixed shares sum to {1 - self._rest:g}. They are fractions, such as 0.25, "
                "and must leave some of 1 for any other arms."
            )
        even = self._rest / max(n_free, 1)
        self._floor = DEFAULT_FLOORS * even if floor is None else as_number("floor", floor, least=0)
        if n_free and self._floor > even + 1e-12:
            raise InputError(
                f"A floor of {self._floor:g} for each of {n_free} arms is more than the "
                f"{self._rest:g} that there is to share. It can be at most {even:g}."
            )

    def nearest(self, wanted: Floats) -> Floats:
        """The split that is in proportion to `wanted`, wherever the bounds allow."""
        shares, is_scaled = self._fixed.copy(), self._is_free.copy()
        wanted, rest = np.maximum(wanted, 1e-9 * wanted.max()), self._rest
        while is_scaled.any():
            shares[is_scaled] = rest * wanted[is_scaled] / wanted[is_scaled].sum()
            is_low = is_scaled & (shares < self._floor)
            if not is_low.any():
                break
            shares[is_low] = self._floor
            rest -= self._floor * is_low.sum()
            is_scaled &= ~is_low
        return shares


def _at_expected_gap(piece: OpenPiece) -> float:
    gaps, log_weights = piece.wager.posterior()
    return 2.0 * (piece.lack + EXTRA_NEEDED) / float((gaps * np.exp(log_weights)).sum()) ** 2


class Goal(NamedTuple):
    """Proving one answer. At the arms' shares w, piece j needs Σ_k work[j, k]/w_k more pulls."""

    work: Matrix
    odds: float


def goal_of(
    monitor: PeriodMonitor,
    pieces: list[OpenPiece],
    odds: float,
    information: Callable[[OpenPiece], float] = _at_expected_gap,
) -> Goal:
    """The goal of rejecting these pieces, given the information about its gap that each needs."""
    work = np.zeros((len(pieces), monitor.structure.n_arms))
    for row, piece in enumerate(pieces):
        arms = piece.wager.face.arms
        overlap = monitor.table.overlap(arms, by_split=True)
        work[row, arms] = information(piece) * overlap * piece.wager.noise()
    return Goal(work, odds)


def settle(monitor: PeriodMonitor, goals: list[Goal], bounds: Bounds) -> Floats:
    """The split that serves the goals best, for its cost."""
    table, costs = monitor.table, monitor.actions.cost
    shares = bounds.nearest(np.ones(table.n_actions))
    for _ in range(_STEPS):
        weights = np.maximum(table.by_arm(shares), 1e-9)
        gains = np.zeros(len(weights))
        for work, odds in goals:
            times = work @ (1.0 / weights)
            # An answer counts for more if it is likely, and if it could be proved soon.
            weight = odds**ODDS_POWER / math.sqrt(times.max())
            gains += weight * (times @ work) / weights**2 / (times @ times)
        by_action = np.bincount(table.action_of, gains[table.arm_of], table.n_actions) / costs
        shares = bounds.nearest(shares * by_action**STEP_POWER)
    return shares


def _rivals(
    monitor: PeriodMonitor, leader: Hashable, pieces: list[OpenPiece]
) -> list[tuple[Hashable, float]]:
    """The answers just inside the leader's nearest pieces, with their odds against it."""
    found: dict[Hashable, float] = {}
    for piece, wager, _ in sorted(pieces, key=lambda each: each.wager.distance):
        chance = 0.5 * math.erfc(max(wager.distance, 0.0) / math.sqrt(2.0))
        if chance <= LEAST_ODDS or len(found) + 1 == MOST_CONTENDERS:
            break
        if (model := monitor.accounts.faces.just_inside(leader, piece)) is not None:
            answer = select_answer(monitor.structure, model)
            if answer != leader:
                found.setdefault(answer, chance / (1.0 - chance))
    return list(found.items())
