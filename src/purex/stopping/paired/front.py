"""What a run on shared items is testing now, and the step that each pull takes it through."""

from __future__ import annotations

import math

from purex.actions.table import Actions, Observation, places_of
from purex.arrays import Floats, Ints
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.stopping.paired.cells import WAITING, Race, run
from purex.stopping.paired.pieces import Pieces, advance
from purex.stopping.paired.scores import Scores, keep

#: These say what Python must do after a pull: nothing; take stock; make room and try again.
GO_ON = 0
TAKE_STOCK = 1
NEEDS_ROOM = 2


class Front(Struct):
    scores: Scores
    is_over: bool
    has_race: bool  # The answers race. Otherwise the pieces of one leading answer are tested.
    race: Race
    pieces: Pieces
    wanted: Ints  # The race's or the pieces'. It is positive for each arm that the test needs.
    horizons: Floats  # Likewise: roughly how many more scores of each arm it will need.
    pulls_to_review: int  # The leading answer is chosen again when this falls to zero.


@kernel
def take(front: Front, actions: Actions, observation: Observation, position: int) -> int:
    """Keep the scores of a pull, and play whatever they complete."""
    has_run_out = False
    for i, at in enumerate(places_of(actions, observation.action)):
        arm = actions.arms[at]
        # Where actions overlap, one of them speaks for each arm. Otherwise the quicker would.
        if actions.revealer[arm] == observation.action and not math.isnan(observation.rewards[i]):
            keep(front.scores, arm, position, observation.rewards[i])
            if not (front.is_over or front.has_race) and advance(front.pieces, arm):
                has_run_out = True
    if front.is_over:
        return GO_ON
    if front.has_race:
        return GO_ON if run(front.race) == WAITING else TAKE_STOCK
    front.pulls_to_review -= 1
    is_due = has_run_out or front.pieces.n_open == 0 or front.pulls_to_review <= 0
    return TAKE_STOCK if is_due else GO_ON
