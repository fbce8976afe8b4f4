"""On shared items: the race among the answers of a structure that promises cells."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Hashable

import numpy as np

from purex.errors import StructureError
from purex.evidence.item_answers import Answers
from purex.evidence.owner import Reading
from purex.stopping.paired import cells
from purex.stopping.paired.accounts import PEAK, PLAYED, play
from purex.stopping.paired.laws import BOUNDED

#: A race leaves this part of δ to the bounds on how far one arm leads another.
SHARE_OF_LEADS = 0.05
_OVERHEAD = -math.log(1 - SHARE_OF_LEADS)


class AnswerRace:
    """Owns a `cells.Race`, and reads each answer's inequalities when the race first needs them."""

    def __init__(self, answers: Answers) -> None:
        assert answers.terms.answers is not None
        self._answers, self._listed = answers, answers.terms.answers
        self._accounts = answers.book.accounts
        self.race = cells.new_race(self._accounts, len(self._listed))

    def is_possible(self) -> bool:
        """Whether scores are bounded, and the first answer has one inequality for each piece."""
        return bool((self._accounts.laws.kinds == BOUNDED).all()) and self._has_rows(0)

    def restart(self, level: float) -> None:
        cells.restart_race(self.race)
        self.race.level = level + _OVERHEAD

    def is_waiting(self) -> bool:
        """Play every position whose scores are in. False once one answer or no position is left."""
        while (state := cells.run(self.race)) >= 0:
            if not self._has_rows(state):
                raise StructureError(
                    f"{type(self._answers.structure).__name__}: its first answer has one "
                    "inequality against each other answer, but not every answer has. Label the "
                    "pieces by something other than the answers."
                )
        return state == cells.WAITING

    def is_refuted(self) -> bool:
        """Whether complete columns show that the leader does not beat an answer that is out."""
        race, accounts = self.race, self._accounts
        if accounts.scores.depth.max() < accounts.n_items or not self._has_rows(race.leader):
            return False
        for account in np.delete(race.rows[race.slot_of[race.leader]], race.live[: race.n_live]):
            if account >= 0:
                play(accounts, account)
                state = accounts.state[account]
                if state[PLAYED] == accounts.n_items and state[PEAK] < math.inf:
                    return True
        return False

    def reading(self, level: float, *, is_finished: bool) -> Reading:
        race = self.race
        peak = float(np.delete(race.peak, race.leader).min(initial=math.inf))
        answer = self._listed[race.leader]
        reading = self._answers.reading(answer, peak, level, _OVERHEAD, race.n_live == 1)
        if reading.passed or not is_finished:
            return reading
        return dataclasses.replace(reading, exhausted=True, tied=self._accounts.n_items < math.inf)

    def rejected_answers(self) -> tuple[Hashable, ...]:
        live = self.race.live[: self.race.n_live]
        return tuple(self._listed[at] for at in np.setdiff1d(np.arange(len(self._listed)), live))

    def _has_rows(self, index: int) -> bool:
        """Give the race an answer's inequalities, if each of its pieces is just one."""
        if self.race.slot_of[index] < 0:
            if (rows := self._answers.rows_against_cells(index)) is None:
                return False
            cells.add_rows(self.race, index, rows)
        return True
