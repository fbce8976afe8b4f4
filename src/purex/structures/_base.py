"""What the built-in structures share."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from purex.arrays import Floats, IntTable, as_flag, as_number
from purex.compiled import Projection, half_space, kernel, swap
from purex.errors import InputError
from purex.families.distributions import distribution_of, is_mixed
from purex.families.mixed import Families
from purex.projection.projector import KERNEL, Projector
from purex.structure import Structure, shortcut_applies


class Builtin(Structure):
    """A structure whose `project` runs its compiled closed form."""

    def project(self, answer: Any, piece: Any, weights: Floats, mu: Floats) -> Floats | None:
        if not shortcut_applies(self, "closed_form"):
            return super().project(answer, piece, weights, mu)
        projector = Projector(self, KERNEL)
        projector.load(answer)
        if projector.on_demand:
            projector.extend([piece])
        if piece not in projector.labels():
            raise InputError(f"{piece!r} is not a piece of the answer {answer!r}.")
        projector.set_inputs(weights, mu)
        return projector.solve(projector.labels().index(piece)).point

    # This mark tells the engine that `project` is not a second formula of the structure's own.
    project.runs_closed_form = True  # type: ignore[attr-defined]


class Tolerant(Builtin):
    """A question with a direction, whose answers may be wrong by up to `epsilon`."""

    def __init__(
        self,
        n_arms: int,
        family: Families,
        features: Any,
        epsilon: float,
        minimize: bool,
        *,
        link: str | None = None,
    ) -> None:
        super().__init__(n_arms, family, features, link=link)
        self.epsilon = as_number("epsilon", epsilon, least=0)
        self.minimize = as_flag("minimize", minimize)

    @property
    def sign(self) -> int:
        """1 if larger means are better, and −1 if smaller ones are."""
        return -1 if self.minimize else 1

    def is_tolerant(self) -> bool:
        return self.epsilon > 0

    def scores(self, mu: Any) -> Any:
        """What is compared, signed so that larger is better. Also takes a cvxpy variable."""
        return -mu if self.minimize else mu

    def require_pairs(self) -> None:
        """Check that the arms can be compared in pairs, with this family and tolerance."""
        if self.n_arms < 2:
            raise InputError(f"{type(self).__name__} needs at least 2 arms.")
        if is_mixed(self.family) and distribution_of(self.family).in_rates:
            raise InputError(
                "Exponential rewards cannot be compared with those of another family: the "
                "projection is not convex. Use Bounded(0, limit) for times that have a limit."
            )
        if self.epsilon and distribution_of(self.family).in_rates:
            raise InputError(
                "epsilon cannot be used to compare exponential rewards: the projection is not "
                "convex, so no safe statistic exists."
            )
        if self.epsilon and not distribution_of(self.family).is_quadratic:
            self.expected_failed_checks = {
                "gradients_are_bounded": "epsilon can push a mean to the end of its range"
            }

    def _tolerance_in_words(self) -> str:
        """What `describe` adds to an answer that may be wrong by `epsilon`."""
        return f" (to within {self.epsilon:g})" if self.epsilon else ""


def top(scores: Floats, m: int) -> tuple[int, ...]:
    """The indices of the m largest scores, as a sorted tuple. Ties go to the lower index."""
    return tuple(sorted(np.argsort(-scores, kind="stable")[:m].tolist()))


def cross_pairs(members: Sequence[int], n: int) -> IntTable:
    """A row (member, outsider) for each member and each other index below `n`."""
    is_outsider = np.ones(n, dtype=bool)
    is_outsider[list(members)] = False
    outsiders = np.flatnonzero(is_outsider)
    pairs = np.empty((len(members), len(outsiders), 2), dtype=np.int64)
    pairs[:, :, 0] = np.array(members)[:, None]
    pairs[:, :, 1] = outsiders
    return pairs.reshape(-1, 2)


def with_sides_changed(members: Iterable[int], free: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """The members, and then each set made by moving free arms in or out, the fewest first."""
    chosen = set(members)
    for n_changed in range(len(free) + 1):
        for changed in itertools.combinations(free, n_changed):
            yield tuple(sorted(chosen.symmetric_difference(changed)))


def listed(arms: Iterable[int], names: Sequence[str]) -> str:
    """The names of these arms, with commas between them."""
    return ", ".join(names[arm] for arm in arms) or "none"


@kernel
def project_overtaking(p: Projection, piece: int) -> None:
    """Project on the models in which a rival beats a leader by epsilon.

    A row is (leader, rival). The constants are the sign and epsilon.
    """
    leader = p.rows[piece, 0]
    rival = p.rows[piece, 1]
    sign = p.constants[0]
    epsilon = p.constants[1]
    # The piece is λ[lower] ≥ λ[upper] + epsilon. If smaller is better, the two change places.
    upper = leader if sign > 0.0 else rival
    lower = rival if sign > 0.0 else leader
    swap(p, upper, lower, epsilon)


@kernel
def project_linear_overtaking(p: Projection, piece: int) -> None:
    """Project on the half-space sign·(z_rival − z_leader)·θ ≥ epsilon.

    A row is (leader, rival). The constants are the sign and epsilon, and row k of the data is the
    feature vector z_k.
    """
    leader = p.rows[piece, 0]
    rival = p.rows[piece, 1]
    sign = p.constants[0]
    epsilon = p.constants[1]
    items = p.data
    for i in range(len(p.normal)):
        p.normal[i] = sign * (items[rival, i] - items[leader, i])
    half_space(p, epsilon)
