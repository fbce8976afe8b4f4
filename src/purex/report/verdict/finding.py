"""A result with what it takes to explain it, and the order and standing of its arms."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from purex.arrays import Floats, Ints
from purex.engine.diagnostics.misfit import MISFIT, RATINGS_MISFIT
from purex.engine.result import Result
from purex.errors import blaming
from purex.evidence.podium import Podium, indices_in
from purex.report.verdict.numbers import Numbers
from purex.structure import DUELS, OBJECTIVES, Structure, defines_method, layout_of, link_of

CHOSEN = "chosen"
LEADER = "leader"
IN_THE_RACE = "in the race"
NOT_RULED_OUT = "not ruled out"
RULED_OUT = "ruled out"


@dataclass(frozen=True, eq=False)
class Finding:
    """A result, with what it takes to explain it."""

    structure: Structure
    result: Result
    arms: tuple[str, ...]
    #: The names of the items, if the structure has an `arm_layout`.
    items: tuple[str, ...] | None = None
    #: The forecast of the samples still needed on each arm, if there is one.
    more: Floats | None = None
    notes: tuple[str, ...] = ()
    #: Whether to give the cost even if it equals the number of pulls.
    has_costs: bool = False

    def __post_init__(self) -> None:
        # No forecast from totals is valid for shared items or periods, so the result's own is used.
        if (basis := self.result.basis) is not None and (
            self.result.about or self.result.n_periods
        ):
            object.__setattr__(self, "more", basis.more)

    @property
    def has_duels(self) -> bool:
        return self.items is not None and layout_of(self.structure) == DUELS

    @property
    def has_objectives(self) -> bool:
        return self.items is not None and layout_of(self.structure) == OBJECTIVES

    @property
    def has_actions(self) -> bool:
        return defines_method(self.structure, "actions")

    @property
    def counted_by_arm(self) -> str:
        """What an arm's count is of. With actions, a sample is a pull and may be of many arms."""
        return "rewards" if self.has_actions else "samples"

    @property
    def answer_in_words(self) -> str:
        if self.result.basis is None:
            # The comparison is unsound, so even its leader would mislead.
            return "no answer can be given"
        return in_words(self.structure, self.result.answer, self.arms)

    @property
    def warnings(self) -> tuple[str, ...]:
        """The result's warnings, and then those of the ratings that add to them."""
        result = self.result
        if not self.has_duels or result.ratings is None:
            return result.warnings
        added = [warning for warning in result.ratings.warnings if warning not in result.warnings]
        if link_of(self.structure) and MISFIT in result.failed_assumptions:
            added = [warning for warning in added if not warning.startswith(RATINGS_MISFIT)]
        return (*result.warnings, *added)

    @property
    def remarks(self) -> tuple[str, ...]:
        """The notes for the small print: all but the hints, and how the data were read."""
        return tuple(
            note for note in self.all_notes if note not in (self.result.source, *self.hints)
        )

    @property
    def hints(self) -> tuple[str, ...]:
        """The notes that say that lower may be better. They belong beside the answer."""
        return tuple(note for note in self.all_notes if "--minimize" in note)

    @property
    def all_notes(self) -> tuple[str, ...]:
        """The result's notes and the finding's, each once."""
        return tuple(dict.fromkeys((*self.result.notes, *self.notes)))

    @property
    def podium(self) -> Podium | None:
        race = self.result._race
        return None if race is None else race.podium

    @functools.cached_property
    def numbers(self) -> Numbers:
        return Numbers(self.structure.family, self.result)

    @functools.cached_property
    def leaders(self) -> list[int]:
        """The arms of the answer, if there is a podium and there are rewards."""
        race = self.result._race
        has_leaders = race is not None and self.result.counts.any() and not self.result.tied
        return race.leaders if race is not None and has_leaders else []

    @functools.cached_property
    def order(self) -> Ints:
        """The arms as they are listed: the leaders, and then the rest from the best mean down."""
        means = self.result.means
        are_comparable = self.podium is not None or self.numbers.have_one_unit
        if layout_of(self.structure) is not None or not are_comparable:
            return np.arange(len(means))
        if self.podium is not None:
            sign = self.podium.sign
        else:
            sign = -1 if getattr(self.structure, "minimize", False) is True else 1
        follows = ~np.isin(np.arange(len(means)), self.leaders)
        return np.lexsort((-sign * means, follows))

    @functools.cached_property
    def statuses(self) -> list[str] | None:
        """Where each arm stands; None if that has no meaning."""
        result = self.result
        if self.podium is None or not result.counts.any():
            return None
        contenders = result.contenders
        statuses = ["" if contenders is None else RULED_OUT] * len(self.arms)
        for arms, status in (
            (contenders or (), NOT_RULED_OUT if result.decided else IN_THE_RACE),
            (self.leaders, CHOSEN if result.decided else LEADER),
        ):
            for arm in arms:
                statuses[arm] = status
        return statuses

    def arms_that_are(self, *statuses: str) -> list[int]:
        """The arms with any of these statuses, in the order in which they are listed."""
        known = self.statuses
        return [arm for arm in self.order.tolist() if known and known[arm] in statuses]

    def first_arms(self, limit: int) -> list[int]:
        """The arms to list, in order, if there is room for only so many. The answer's go first."""
        result = self.result
        if len(self.arms) <= limit:
            return list(self.order.tolist())
        rank = np.argsort(self.order)
        named = [] if result.control is None else [result.control]
        if layout_of(self.structure) is None:
            named += indices_in(result.answer, len(self.arms)) or []
        is_other = ~np.isin(np.arange(len(self.arms)), named)
        # Without a podium, the arms that matter are those that were sampled most.
        is_out = np.array(self.statuses or [""] * len(self.arms)) == RULED_OUT
        keys = (rank, is_out if self.podium else -result.counts, is_other)
        return sorted(np.lexsort(keys)[:limit].tolist(), key=lambda arm: rank[arm])


def in_words(structure: Structure, answer: Any, arms: Sequence[str]) -> str:
    """The structure's own words for an answer. An error in them is blamed on the structure."""
    with blaming(f"{type(structure).__name__}.describe"):
        return str(structure.describe(answer, [spoken(name) for name in arms]))


def spoken(name: str) -> str:
    """An arm's name in a sentence, where a bare number would be puzzling."""
    return f"arm {name}" if name.isdecimal() else name
