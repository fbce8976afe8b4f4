"""The contract between a question and the engine."""

from __future__ import annotations

import inspect
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from purex import limits
from purex.arrays import Floats, Matrix, as_array, as_count, brief
from purex.errors import InputError, StructureError
from purex.families import Family, Gaussian

if TYPE_CHECKING:
    import numpy as np

    from purex.projection.closed_form import ClosedForm


class _SignatureOfInit:
    """Keeps `Structure.__new__` from hiding a class's arguments from `inspect`."""

    def __get__(self, instance: object, owner: Any) -> inspect.Signature:
        signature = inspect.signature(owner.__init__)
        return signature.replace(parameters=list(signature.parameters.values())[1:])


class Structure:
    """A question about unknown means (Wang, Tzeng and Proutiere 2021, Assumption 1).

    Define `answer`, `pieces` and `constraints`; all else is optional. Throughout, `mu` and `lam`
    are the arm means, or θ when `features` is given. The pieces of an answer, each cut with the
    domain, must cover every model in which that answer is wrong.
    """

    #: Checks of `purex.testing` that are known to fail, each with the reason.
    expected_failed_checks: Mapping[str, str] = {}
    #: The mean to assume for an arm with no data. None means the average of all the rewards.
    neutral_mean: float | None = None

    __signature__ = _SignatureOfInit()
    _arguments: tuple[tuple[Any, ...], dict[str, Any]]
    _made_from: tuple[str, dict[str, Any]] | None = None  # the name and arguments given to `make`

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        self = super().__new__(cls)
        self._arguments = arguments, keywords  # so that a store can say how to build it again
        return self

    def __init__(self, n_arms: int, family: Family | None = None, features: Any = None) -> None:
        self.n_arms = as_count("n_arms", n_arms, 1, limits.MAX_ARMS)
        self.family = Gaussian() if family is None else family
        if not isinstance(self.family, Family):
            raise InputError(
                f"family must be an object such as purex.Bernoulli(); got {brief(family)}."
            )
        self.family.scales(self.n_arms)
        self.features: Matrix | None = None
        if features is not None:
            self.features = as_array("features", features, 2)
            rows, columns = self.features.shape
            if rows != self.n_arms:
                raise InputError(f"features has {rows} rows for {self.n_arms} arms.")
            as_count("The number of features", columns, 1, limits.MAX_FEATURES)
            if not self.features.any():
                raise InputError("features are all zero, so no arm says anything about θ.")
            if self.family.divergence_name != "gaussian" or self.family.estimates_variance:
                raise InputError(
                    f"Linear models need Gaussian rewards of known variance; got {self.family!r}."
                )

    # Required.

    def answer(self, mu: Floats) -> Hashable:
        """The right answer if the truth is `mu`; on a tie, any of the candidates."""
        raise self._missing("answer(self, mu)")

    def pieces(self, answer: Any) -> Iterable[Hashable]:
        """One label for each convex set of models in which `answer` is wrong."""
        raise self._missing("pieces(self, answer)")

    def constraints(self, answer: Any, piece: Any, lam: Any) -> list[Any]:
        """The closed piece, as cvxpy constraints on `lam`."""
        raise self._missing("constraints(self, answer, piece, lam)")

    # Optional: what is known, and what counts as right.

    def domain(self, lam: Any) -> list[Any]:
        """cvxpy constraints that every model obeys."""
        return []

    def is_model(self, mu: Floats) -> bool:
        """False for means that are ruled out in a way that `domain` cannot say convexly."""
        return True

    def sample_model(self, rng: np.random.Generator) -> Floats:
        """A random model, for `purex check`. Define it where `is_model` is hard to hit by chance.

        Draw only from `rng`, and spread the draws over all the answers that a model can have.
        """
        raise self._missing("sample_model(self, rng)")

    def is_correct(self, answer: Any, mu: Floats) -> bool:
        """Whether `answer` is acceptable if the truth is `mu`."""
        return bool(answer == self.answer(mu))

    def is_tolerant(self) -> bool:
        """Whether a model off every boundary can have several right answers. Affects only speed."""
        return defines(self, "is_correct")

    def describe(self, answer: Any, names: Sequence[str]) -> str:
        """The answer in words, given the arms' names."""
        return repr(answer)

    # Optional: speed and samples.

    def project(self, answer: Any, piece: Any, weights: Floats, mu: Floats) -> Floats | None:
        """The model of the piece closest to `mu` in Σ weights[k]·d(mu_k, lam_k); None if empty.

        This default solves the constraints with cvxpy. Override it with a closed form, which may
        assume that `mu` is in the domain.
        """
        from purex.projection.constraints.reference import project_with_cvxpy

        return project_with_cvxpy(self, answer, piece, weights, mu)

    def closed_form(self) -> ClosedForm | None:
        """A compiled projection; see `purex.compiled`."""
        return None

    def pieces_within(
        self, answer: Any, weights: Floats, mu: Floats, limit: float
    ) -> Iterable[Hashable]:
        """Every piece whose value is below `limit`, in any order; a few others do no harm.

        Define this, as a generator, when there are too many pieces to list. The engine then never
        calls `pieces`: it reads a few of these, lowers the limit and asks again.
        """
        raise self._missing("pieces_within(self, answer, weights, mu, limit)")

    def relaxation(self) -> Structure | None:
        """The same question about the raw arm means, with less assumed.

        Evidence that couples many arms has a higher threshold, so the default stopping rule tests
        the relaxation too. Its pieces must cover every model where its answer is wrong. None
        means that the engine should just drop the domain, if there is one.
        """
        return None

    def contest(self) -> tuple[int, Matrix | None] | None:
        """(sign, items), if the answer is just the index of the largest of sign·scores.

        The scores are `items @ mu` with features; without, the arm means, and `items` is None.
        Declare it only with no tolerance and no domain. Baselines with a formula for best arm ask
        for it; stopping never does.
        """
        return None

    @property
    def dimension(self) -> int:
        """The length of `mu` and `lam`."""
        return self.n_arms if self.features is None else self.features.shape[1]

    def arm_means(self, mu: Floats) -> Floats:
        """The mean of each arm under the model `mu`."""
        return mu if self.features is None else self.features @ mu

    def __repr__(self) -> str:
        return f"{type(self).__name__}(n_arms={self.n_arms}, family={self.family!r})"

    def _missing(self, method: str) -> StructureError:
        return StructureError(f"{type(self).__name__} must define {method}.")


def defines(structure: Structure, hook: str) -> bool:
    """Whether the structure overrides an optional hook."""
    return hook in vars(structure) or getattr(type(structure), hook) is not getattr(Structure, hook)


def shortcut_applies(structure: Structure, shortcut: str) -> bool:
    """Whether a shortcut is defined no further up the class tree than the question it shortens.

    A subclass that changes the pieces must not inherit a closed form written for its parent's.
    """
    if not defines(structure, shortcut):
        return False
    question = {"pieces", "constraints", "domain"}
    for owner in (structure, *type(structure).__mro__):
        if shortcut in vars(owner):
            return True
        if question & vars(owner).keys():
            return False
    return False


def check_structure_type(structure: object) -> None:
    """Refuse anything but an initialised structure."""
    if not isinstance(structure, Structure):
        raise InputError(
            "structure must be a purex.Structure, such as purex.make('best-arm', n_arms=3); "
            f"got {brief(structure)}."
        )
    if not hasattr(structure, "family"):
        raise StructureError(
            f"{type(structure).__name__}.__init__ must call super().__init__(n_arms, family)."
        )
