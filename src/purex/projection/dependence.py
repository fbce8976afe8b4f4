"""How many of the arms that a projection moves can share one pull (docs/guarantee.md, section 7).

The rewards of one pull may depend on each other in any way. If at most m arms of a set are in any
one action, Hölder's inequality lets evidence about that set count each reward as 1/m of one. This
m is the set's *overlap*. It is 1, which costs nothing, whenever the rewards are independent.
"""

from __future__ import annotations

import numpy as np

from purex.actions import Actions
from purex.arrays import Ints, ints
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.projection.workspace import Projection, has_features


class Dependence(Struct):
    """The actions that reveal arm k are actions[start[k]:start[k + 1]], if they are listed."""

    widest: int  # No set of arms has a larger overlap.
    is_listed: bool
    start: Ints
    actions: Ints
    shared: Ints  # Scratch for a count for each action. It is all zeros between calls.


def new_dependence(actions: Actions, n_arms: int) -> Dependence:
    if not actions.are_dependent:
        return Dependence(widest=1)
    if actions.is_pool:  # Any arms may share an action that has not been generated yet.
        return Dependence(widest=actions.width)
    sizes = np.diff(actions.start)
    action_of_entry = np.repeat(np.arange(len(sizes), dtype=np.int64), sizes)
    return Dependence(
        widest=int(sizes.max()),
        is_listed=True,
        start=np.cumsum([0, *np.bincount(actions.arms, minlength=n_arms)], dtype=np.int64),
        actions=action_of_entry[np.argsort(actions.arms, kind="stable")],
        shared=ints(len(sizes)),
    )


@inline
def overlap_of_reply(dependence: Dependence, p: Projection) -> int:
    """The overlap of the arms that the reply in `p` moves. With features it moves them all."""
    if dependence.widest == 1 or has_features(p):
        return dependence.widest
    return overlap_of(dependence, p.arms[: p.size])


@kernel
def overlap_of(dependence: Dependence, arms: Ints) -> int:
    """The most of these distinct arms that one pull can reveal dependently; at least 1."""
    if len(arms) <= 1 or not dependence.is_listed:
        return max(min(len(arms), dependence.widest), 1)
    most = 1
    for arm in arms:
        for at in range(dependence.start[arm], dependence.start[arm + 1]):
            dependence.shared[dependence.actions[at]] += 1
            most = max(most, dependence.shared[dependence.actions[at]])
    for arm in arms:
        for at in range(dependence.start[arm], dependence.start[arm + 1]):
            dependence.shared[dependence.actions[at]] = 0
    return most
