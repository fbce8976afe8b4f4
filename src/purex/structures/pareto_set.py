"""The items that no other beats on every objective."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from purex import limits
from purex.arrays import Floats, Matrix, as_flag, as_number
from purex.compiled import ClosedForm, Projection, kernel, surpass
from purex.errors import InputError
from purex.families.distributions import distribution_of
from purex.families.mixed import Families
from purex.projection.inputs import set_inputs, workspace_for
from purex.structures._base import listed
from purex.structures._items import Items
from purex.structures._pareto_search import Piece, pieces_under

Front = tuple[int, ...]

# The pieces are listed if no answer has more than this many. Otherwise they come on demand.
_MOST_LISTED = 1_000
# With no tolerance, an outsider is set against all the other items if that gives it at most this
# many pieces. Its pieces are then the same under every answer, which lowers the threshold.
_MOST_SHARED = 100
# With more items than this, there are over 100,000 answers.
_MOST_ITEMS_FOR_ANSWERS = 16


@kernel
def _project(p: Projection, piece: int) -> None:
    """Make an item pass some arms. The objectives share no arm, so each is projected alone.

    A row is the item, then where each objective's arms end in the row, then those arms. The two
    rows of the data hold each objective's sign and epsilon.
    """
    row = p.rows[piece]
    d = p.data.shape[1]
    start = 1 + d
    for objective in range(d):
        end = row[1 + objective]
        arm = row[0] * d + objective
        surpass(p, arm, row[start:end], p.data[1, objective], p.data[0, objective])
        start = end


class ParetoSet(Items):
    """The items that no other beats on every objective.

    A pull of an item gives a reward for each objective, and objective c of item i is arm i·d + c.
    An answer is a tuple of the items' indices, in increasing order.

    Parameters
    ----------
    n_items : int
        The number of items, at least 2.
    n_objectives : int
        The number of objectives, d, at least 2.
    family : Family or list of Family, optional
        The distribution of the rewards: one for all, one for each objective, or one for each arm.
        By default `Gaussian()`, of variance 1.
    epsilon : float or list of float, default 0
        A tolerance, or one for each objective. A set is right if no item beats a member by more
        than this on every objective, and if for each item left out, some member is at most this
        much worse on every objective.
    minimize : bool or list of bool, default False
        Whether smaller is better, for all the objectives or for each.
    independent : bool, default False
        Whether the rewards of one pull are independent. That saves samples, and voids the
        guarantee if it is false.

    Examples
    --------
    >>> import purex
    >>> quality_and_delay = purex.ParetoSet(3, 2, minimize=[False, True])
    >>> quality_and_delay.answer([0.9, 5.0, 0.7, 1.0, 0.6, 2.0])
    (0, 1)
    """

    mixes_families = True

    def __init__(
        self,
        n_items: int,
        n_objectives: int,
        family: Families = None,
        *,
        epsilon: float | Sequence[float] = 0.0,
        minimize: bool | Sequence[bool] = False,
        independent: bool = False,
    ) -> None:
        super().__init__(n_items, n_objectives, family, independent)
        if self.n_items < 2:
            raise InputError("ParetoSet needs at least 2 items.")
        if self.n_items > limits.MAX_PARETO_ITEMS:
            raise InputError(
                f"ParetoSet takes at most {limits.MAX_PARETO_ITEMS:,} items; got {self.n_items:,}."
            )
        self.epsilon = tuple(
            as_number("epsilon", each, least=0) for each in self._for_each("epsilon", epsilon)
        )
        self.minimize = tuple(
            as_flag("minimize", each) for each in self._for_each("minimize", minimize)
        )
        for objective, tolerance in enumerate(self.epsilon):
            self._require_comparable(objective)
            if tolerance:
                self._check_tolerance(objective)
        n, d = self.n_items, self.n_objectives
        self._shares_pieces = not any(self.epsilon) and d ** (n - 1) <= _MOST_SHARED
        self.pieces_are_few = all(
            size * (n - 1) + (n - size) * d**size <= _MOST_LISTED for size in range(1, n + 1)
        )

    def answer(self, mu: Floats) -> Front:
        scores = self._scores(mu)
        is_beaten = (scores[:, None] > scores).all(axis=2).any(axis=0)
        return tuple(np.flatnonzero(~is_beaten).tolist())

    def answers(self) -> list[Front] | None:
        if self.n_items > _MOST_ITEMS_FOR_ANSWERS:
            return None
        items, sizes = range(self.n_items), range(1, self.n_items + 1)
        return [front for size in sizes for front in itertools.combinations(items, size)]

    def pieces(self, answer: Front) -> Iterator[Piece]:
        # Either an item beats a member on every objective,
        for item, member in itertools.product(self._challengers(answer), answer):
            if item != member:
                yield item, self._arms_of(member)
        # or an outsider beats each of its rivals on some objective.
        for item in self._outsiders(answer):
            for arms in itertools.product(*map(self._arms_of, self._rivals(answer, item))):
                yield item, arms

    def pieces_within(
        self, answer: Front, weights: Floats, mu: Floats, limit: float
    ) -> Iterator[Piece]:
        p = workspace_for(self)
        set_inputs(self, weights, mu, p)
        rivals = {item: self._rivals(answer, item) for item in self._outsiders(answer)}
        challengers, epsilons = self._challengers(answer), np.array(self.epsilon)
        return pieces_under(p, answer, challengers, rivals, self._signs(), epsilons, limit)

    def constraints(self, answer: Front, piece: Piece, lam: Any) -> list[Any]:
        item, arms = piece
        objectives = np.array(arms) % self.n_objectives
        lead = lam[item * self.n_objectives + objectives] - lam[list(arms)]
        return [np.diag(self._signs()[objectives]) @ lead >= np.array(self.epsilon)[objectives]]

    def is_correct(self, answer: Front, mu: Floats) -> bool:
        scores = self._scores(mu)
        # Entry (i, j, c) is whether item i beats member j on objective c by more than epsilon.
        beats: Any = scores[:, None] > scores[list(answer)] + self.epsilon
        is_left_out_wrongly = beats[self._outsiders(answer)].any(axis=2).all(axis=1)
        return not (beats.all(axis=2).any() or is_left_out_wrongly.any())

    def is_tolerant(self) -> bool:
        return any(self.epsilon)

    def describe(self, answer: Front, names: Sequence[str]) -> str:
        shown = self.epsilon if len(set(self.epsilon)) > 1 else self.epsilon[:1]
        within = f" (to within {', '.join(f'{each:g}' for each in shown)})" if any(shown) else ""
        return f"the Pareto set: {listed(answer, self.item_names(names))}{within}"

    def closed_form(self) -> ClosedForm:
        # Shared pieces refute every wrong answer with one for each item: that some item beats it,
        # or else that it matches every other on some objective.
        return ClosedForm(
            project=_project,
            row=self._row,
            data=[self._signs(), self.epsilon],
            shared_pieces=self.n_items if self._shares_pieces else None,
        )

    def _row(self, answer: Front, piece: Piece) -> list[int]:
        item, arms = piece
        d = self.n_objectives
        if not (0 <= item < self.n_items and 0 <= min(arms) <= max(arms) < self.n_arms):
            raise InputError(f"{piece!r} is not a piece of the answer {answer!r}.")
        by_objective: list[list[int]] = [[] for _ in range(d)]
        for arm in arms:
            by_objective[arm % d].append(arm)
        ends = [1 + d + count for count in itertools.accumulate(map(len, by_objective))]
        n_rivals = self.n_items - 1 if self._shares_pieces else len(answer)
        padding = [0] * (max(n_rivals, d) - len(arms))
        return [item, *ends, *itertools.chain.from_iterable(by_objective), *padding]

    def _challengers(self, answer: Front) -> Sequence[int]:
        """The items that need a piece for beating a member.

        With no tolerance, outsiders need one only so that pieces are shared. One that beats a
        member is either wrongly left out, or is matched by another member, which beats the first.
        """
        return range(self.n_items) if any(self.epsilon) or self._shares_pieces else answer

    def _rivals(self, answer: Front, outsider: int) -> Sequence[int]:
        """The items that an outsider must beat, each on some objective, to be wrongly left out.

        With no tolerance they may be all the others: if any outsider beats each member somewhere,
        then so does one that no item beats everywhere.
        """
        if self._shares_pieces:
            return [item for item in range(self.n_items) if item != outsider]
        return answer

    def _outsiders(self, answer: Front) -> list[int]:
        return sorted(set(range(self.n_items)).difference(answer))

    def _signs(self) -> Floats:
        return np.where(self.minimize, -1.0, 1.0)

    def _scores(self, mu: Floats) -> Matrix:
        """A row for each item, signed so that larger is better."""
        return self._table(mu) * self._signs()

    def _for_each(self, name: str, value: Any) -> list[Any]:
        """An argument that is one value or a list, as a list with an entry for each objective."""
        if isinstance(value, str) or not np.iterable(value):
            return [value] * self.n_objectives
        if len(values := list(value)) != self.n_objectives:
            raise InputError(
                f"{name} must be one value, or one for each of the {self.n_objectives} "
                f"objectives; got {len(values)}."
            )
        return values

    def _check_tolerance(self, objective: int) -> None:
        for family in self._families_of(objective):
            if distribution_of(family).in_rates:
                raise InputError(
                    f"epsilon must be 0 for objective {objective}, whose rewards are exponential: "
                    "the projection is not convex, so no safe statistic exists."
                )
            if not distribution_of(family).is_quadratic:
                self.expected_failed_checks = {
                    "gradients_are_bounded": "epsilon can push a mean to the end of its range"
                }
