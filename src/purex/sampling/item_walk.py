"""The planner for shared items, which results name "fws-blocks".

An account can play an item only when all its arms have it. So there are no shares to optimise: the
choices are which answer to pursue, and which inequality of each piece, and the monitor makes those
by their expected cost. Of the actions that they need, the one that is least far along goes next.

While outcomes are awaited, further pulls must run ahead of the test. Each arm then does so in
proportion to the scores that it is expected to need, so little goes to one that is about to rest.
"""

from __future__ import annotations

import math

from purex.actions.table import Actions, places_of
from purex.arrays import Floats, Ints, ints
from purex.evidence.item_monitor import ItemMonitor
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.stopping.paired.front import Front
from purex.stopping.paired.scores import score_at


class Walk(Struct):
    front: Front
    actions: Actions
    pulls: Floats  # The monitor's.
    following: Ints  # For each place, the first position that has never been asked for.
    lost: Ints  # For each place, the first position whose score will never come; or −1.
    position: int  # Of the last choice.


@kernel
def choose(walk: Walk) -> int:
    """The place of the next pull, which is counted as asked for; or −1."""
    scores, wanted = walk.front.scores, walk.front.wanted
    rear = end = scores.end
    for arm in range(len(wanted)):
        if wanted[arm] > 0:
            rear = min(rear, scores.depth[arm])
            # While the test needs this arm, no score beyond its lost one can bring a verdict.
            lost = walk.lost[walk.actions.revealer[arm]]
            if lost >= scores.first:
                end = min(end, lost)
    while not walk.front.is_over:
        best, least_ahead = -1, math.inf
        for arm, place in enumerate(walk.actions.revealer):
            if wanted[arm] > 0 and walk.following[place] < end:
                ahead = (walk.following[place] - rear) / (walk.front.horizons[arm] + 1.0)
                if ahead < least_ahead:
                    best, least_ahead = place, ahead
        if best < 0:
            break
        least = walk.following[best]
        position = max(least, scores.first)
        while position < scores.end and _is_scored(walk, best, position):
            position += 1
        walk.following[best] = position
        if position == least:
            walk.following[best] += 1
            walk.pulls[best] += 1.0
            walk.position = position
            return best
    return -1


@kernel
def _is_scored(walk: Walk, place: int, position: int) -> bool:
    actions, is_scored = walk.actions, True
    for at in places_of(actions, place):
        arm = actions.arms[at]
        if actions.revealer[arm] == place and math.isnan(
            score_at(walk.front.scores, arm, position)
        ):
            is_scored = False
    return is_scored


@kernel
def _is_worth_asking(walk: Walk, place: int, position: int) -> bool:
    actions, wanted, is_wanted = walk.actions, walk.front.wanted, False
    for at in places_of(actions, place):
        arm = actions.arms[at]
        is_wanted = is_wanted or (actions.revealer[arm] == place and wanted[arm] > 0)
    is_kept = walk.front.scores.first <= position < walk.front.scores.end
    return bool(is_wanted and is_kept and not _is_scored(walk, place, position))


class Walker:
    """Hands out cells, each once unless it is withdrawn."""

    def __init__(self, monitor: ItemMonitor) -> None:
        self.monitor = monitor
        self._following = ints(len(monitor.pulls))
        self._lost = ints(len(monitor.pulls)) - 1
        self.walk = Walk(
            front=monitor.front,
            actions=monitor.actions,
            pulls=monitor.pulls,
            following=self._following,
            lost=self._lost,
        )
        # For each place, the positions before `following` that are neither out nor told.
        self._owed: dict[int, set[int]] = {}

    def restart(self) -> None:
        self._following[:] = 0
        self._lost[:] = -1
        self._owed = {}

    def next_cell(self) -> tuple[int, int]:
        """The place and position of the next pull; the place is −1 if none is worth asking for."""
        if self._owed and not self.monitor.is_over:
            for place, positions in self._owed.items():
                for position in sorted(positions):
                    if _is_worth_asking(self.walk, place, position):
                        self.mark_asked(place, position)
                        return place, position
        place = choose(self.walk)
        return place, self.walk.position if place >= 0 else -1

    def mark_asked(self, place: int, position: int) -> None:
        self.monitor.pulls[place] += 1.0
        if position >= (following := int(self._following[place])):
            first = max(following, self.monitor.front.scores.first)
            skipped = range(first, min(position, self.monitor.front.scores.end))
            if owed := {at for at in skipped if not _is_scored(self.walk, place, at)}:
                self._owed.setdefault(place, set()).update(owed)
            self._following[place] = min(position + 1, self.monitor.front.scores.end)
        elif place in self._owed:
            self._owed[place].discard(position)
            if not self._owed[place]:
                del self._owed[place]

    def mark_told(self, place: int, position: int) -> None:
        """A pull that is told has been asked for, whether or not that was said."""
        if position >= self._following[place] or position in self._owed.get(place, ()):
            self.mark_asked(place, position)

    def withdraw(self, place: int, position: int) -> None:
        self.mark_told(place, position)
        self.monitor.pulls[place] -= 1.0
        self._owed.setdefault(place, set()).add(position)

    def give_up(self, place: int, position: int) -> None:
        """Note that a cell which was asked for will never be scored."""
        if not self.monitor.front.scores.first <= self._lost[place] <= position:
            self._lost[place] = position
