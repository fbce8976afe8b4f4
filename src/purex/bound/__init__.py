"""The characteristic time T*, with a certificate, and the lower bound that follows from it."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from purex.actions import Actions, actions_of
from purex.arrays import Floats, Ints, as_delta
from purex.bound.information import fewest_samples, least_spent
from purex.bound.menu import Menu
from purex.bound.right_answers import Coverage, pursued_answers, right_answers
from purex.bound.search import AIMED_GAP, PROMISED_GAP, Optimum, cheapest
from purex.families import Bernoulli, Exponential, Family, Gaussian, Poisson
from purex.families.mixed import Mixed
from purex.projection.projector import Projector
from purex.structure import Structure

__all__ = [
    "Hardness",
    "LowerBound",
    "Optimum",
    "fewest_samples",
    "lower_bound",
    "optimum_of",
]


@dataclass(frozen=True, kw_only=True, eq=False)
class LowerBound:
    """How hard a problem is. `lower_bound` returns one.

    Attributes
    ----------
    answer
        The right answer for the given means. Of several, it is the cheapest to certify.
    characteristic_time
        T*, in units of cost. It is infinite if the truth touches a piece, as on a tie.
    allocation
        The optimal share of the pulls, not of the cost, for each action. Unless the structure
        defines `actions`, those are the arms.
    actions
        None, unless the actions come from `best_action`. `allocation` then has entries only for
        those that it uses, and these are their indices.
    gap
        The true T* lies between characteristic_time·(1 − gap) and characteristic_time, if
        `covers_all_answers`. Otherwise that holds for the answers that were tried.
    samples
        No δ-correct method takes fewer pulls on average. With one right answer and no costs, it is
        T*·kl(δ, 1 − δ). With several it is less. It is zero if no more can be proved.
    cost
        No δ-correct method spends less on average. Without costs, it equals `samples`.
    delta
        The error probability δ that `samples` and `cost` are for.
    n_answers
        How many right answers were tried.
    covers_all_answers
        False if others may be right too. T* may then be lower, so `samples` and `cost` are zero.
    is_worst_case
        Whether the bounds hold only for the hardest rewards that have these means, as when rewards
        are only known to be bounded, or may be dependent. Other rewards may need fewer pulls.
    notes
        Sentences that say what the bounds rest on, where that is not plain.
    projectors
        How many of the answer's pieces went to each kind of projector.

    Examples
    --------
    >>> import purex
    >>> bound = purex.lower_bound(purex.BestArm(3), [0, 1, 0])
    >>> bound.answer, bound.allocation.round(2).tolist()
    (1, [0.29, 0.41, 0.29])
    >>> bound.projectors
    {'compiled closed form': 2}
    """

    answer: Any
    characteristic_time: float
    allocation: Floats
    gap: float
    samples: float
    delta: float
    projectors: dict[str, int]
    cost: float = 0.0
    actions: Ints | None = None
    n_answers: int = 1
    covers_all_answers: bool = True
    is_worst_case: bool = False
    notes: tuple[str, ...] = ()


def lower_bound(
    structure: Structure,
    mu: Any,
    delta: float = 0.01,
    *,
    costs: Any = None,
    projector: str = "auto",
) -> LowerBound:
    """T*, the optimal allocation, and the fewest samples and least cost that a method can average.

    Parameters
    ----------
    structure
        The question, and what is assumed of the arms.
    mu
        The true mean of each arm, or θ if the structure has features.
    delta
        The probability of a wrong answer that a method is allowed.
    costs
        The cost of one pull of each action. By default each is one.
    projector
        How to find each piece's closest point. "auto" uses the structure's closed form if it has
        one, "constraints" gives each piece to the simplest solver that fits it, and "cvxpy" gives
        every piece to the conic solver.

    Returns
    -------
    LowerBound
        T* to within a relative gap of 10⁻⁶, and what follows from it.

    Raises
    ------
    InputError
        If the means are outside the family's range or the structure's domain.
    SolverError
        If T* cannot be placed that closely.

    Examples
    --------
    >>> import purex
    >>> bound = purex.lower_bound(purex.BestArm(2), [0, 1], delta=0.05)
    >>> round(bound.characteristic_time, 3), round(bound.samples, 1)
    (8.0, 21.2)

    An arm that costs nine times as much gets a third as many pulls.

    >>> priced = purex.lower_bound(purex.BestArm(2), [0, 1], delta=0.05, costs=[1, 9])
    >>> round(priced.characteristic_time, 3), priced.allocation.round(3).tolist()
    (32.0, [0.75, 0.25])
    """
    delta = as_delta(delta)
    return Hardness(structure, mu, costs=costs, projector=projector).at(delta)


class Hardness:
    """All of a lower bound that does not depend on δ. The arguments are those of `lower_bound`."""

    def __init__(
        self, structure: Structure, mu: Any, *, costs: Any = None, projector: str = "auto"
    ) -> None:
        self._projector = Projector(structure, projector)
        self._truth = self._projector.true_model(mu)
        self._actions = actions_of(structure, costs)
        self._answers, self._coverage = right_answers(self._projector, self._truth)
        self.optimum, self._times = self._search(self._actions)
        self._kinds = self._projector.kinds()

    def at(self, delta: float) -> LowerBound:
        """The bound at one δ."""
        optimum, actions = self.optimum, self._actions
        is_covered = self._coverage in (Coverage.WHOLE, Coverage.PRESUMED)
        samples = cost = least_spent(self._times, delta) if is_covered else 0.0
        if is_covered and (actions.cost != 1).any():
            samples = least_spent(self._times_in_pulls, delta)
        used, allocation = _used(optimum) if actions.is_pool else (None, _whole(optimum, actions))
        return LowerBound(
            answer=optimum.answer,
            characteristic_time=optimum.time,
            allocation=allocation,
            actions=used,
            gap=optimum.gap,
            samples=samples,
            cost=cost,
            delta=delta,
            n_answers=len(self._answers),
            covers_all_answers=is_covered,
            is_worst_case=actions.are_dependent or not self.law_is_known,
            notes=(*self._notes_on_answers(), *self._notes_on_rewards()),
            projectors=self._kinds,
        )

    @property
    def law_is_known(self) -> bool:
        """Whether each arm's drawn rewards have just the law whose divergence T* is made of."""
        return _has_exact_divergence(self._projector.structure.family)

    @functools.cached_property
    def _times_in_pulls(self) -> list[float]:
        """The fewest pulls need another allocation than the least cost does."""
        return self._search(actions_of(self._projector.structure))[1]

    def _search(self, actions: Actions) -> tuple[Optimum, list[float]]:
        structure = self._projector.structure
        menu = Menu(structure, actions, structure.arm_means(self._truth))
        return cheapest(self._projector, self._truth, menu, self._answers)

    def _notes_on_answers(self) -> list[str]:
        name, n = type(self._projector.structure).__name__, len(self._answers)
        no_bound = "Another may be cheaper to certify, so no lower bound follows."
        if self._coverage is Coverage.TOO_MANY:
            return [f"More than {n} answers are right, and T* is the least over {n}. {no_bound}"]
        if self._coverage is Coverage.UNLISTED:
            return [
                f"Several answers are right, and {name} does not list them in candidates(). T* is "
                f"the least over the {n} that a search found. {no_bound}"
            ]
        if self._coverage is Coverage.PRESUMED:
            return [
                f"The bound holds if no other answer is right. A search found none, but {name} "
                "defines is_correct() and does not list the right answers in candidates()."
            ]
        if n == 1:
            return []
        return [
            f"{n} answers are right, and T* is that of the cheapest. A method may give any of "
            "them, so the bound is below T* times log(1/delta), which is its limit for small delta."
        ]

    def _notes_on_rewards(self) -> list[str]:
        notes = []
        if self._actions.are_dependent:
            notes.append(
                "The bound is for rewards that are in fact independent. A method that learns how "
                "the rewards of one pull depend on each other may need fewer pulls."
            )
        if not self.law_is_known:
            notes.append(
                "The bound is for the most spread-out rewards that the family allows, such as "
                "bounded ones that lie at the two ends of their range. Others may need fewer pulls."
            )
        return notes


def _has_exact_divergence(family: Family) -> bool:
    members = family.families if isinstance(family, Mixed) else [family]
    return all(isinstance(own, Gaussian | Bernoulli | Poisson | Exponential) for own in members)


def _whole(optimum: Optimum, actions: Actions) -> Floats:
    """The share of the pulls of every listed action."""
    shares = np.zeros(actions.count)
    shares[optimum.actions] = optimum.shares
    return shares


def _used(optimum: Optimum) -> tuple[Ints, Floats]:
    """The actions that have a share, in order, and those shares."""
    order = np.argsort(optimum.actions)
    order = order[optimum.shares[order] > 0]
    return optimum.actions[order], optimum.shares[order]


def optimum_of(
    projector: Projector,
    mu: Floats,
    tolerance: float = PROMISED_GAP,
    aim: float = AIMED_GAP,
    *,
    actions: Actions | None = None,
) -> Optimum:
    """The cheapest way to certify an answer that a run would pursue if the truth is `mu`.

    Without `actions` they are the structure's own, at no costs. The search goes on toward a gap of
    `aim` while that is cheap. It raises SolverError if it cannot reach `tolerance`.
    """
    structure = projector.structure
    actions = actions_of(structure) if actions is None else actions
    menu = Menu(structure, actions, structure.arm_means(mu))
    return cheapest(projector, mu, menu, pursued_answers(structure, mu), tolerance, aim)[0]
