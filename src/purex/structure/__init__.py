"""The contract between a question and the engine."""

from __future__ import annotations

import inspect
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from purex import limits
from purex.arrays import Floats, Matrix, as_array, as_count, brief
from purex.errors import InputError, StructureError
from purex.families.distributions import distribution_of
from purex.families.link import logistic_means
from purex.families.mixed import Families, as_family
from purex.structure.layouts import DUELS, JOINS, OBJECTIVES, count_items, layout_of, name_items
from purex.structure.links import LOGISTIC, family_for_link, link_of
from purex.structure.overrides import defines, defines_method, shortcut_applies

if TYPE_CHECKING:
    import numpy as np

    from purex.projection.closed_form import ClosedForm

__all__ = [
    "DUELS",
    "JOINS",
    "LOGISTIC",
    "OBJECTIVES",
    "Structure",
    "check_structure_type",
    "count_items",
    "defines",
    "defines_method",
    "layout_of",
    "link_of",
    "name_items",
    "shortcut_applies",
]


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

    The methods that a subclass defines are its *hooks*. They must be deterministic, and leave their
    arguments alone.

    Parameters
    ----------
    n_arms
        The number of arms.
    family
        The kind of reward, or a list with one for each arm. The default is Gaussian with variance
        1. Where `arm_layout` is "objectives", the list may have one for each objective.
    features
        A row for each arm, if the arm means are `features @ θ`. The family must then be Gaussian,
        with known variances, unless there is a link.
    link
        With "logistic", `features @ θ` are the arms' log odds, and the family is `Bernoulli` or one
        `Bounded`. A `closed_form` is written just as for a linear model. `project` and
        `pieces_within` are not used.

    Attributes
    ----------
    expected_failed_checks
        Checks of `purex.testing` that are known to fail, each with the reason.
    neutral_mean
        The mean to assume for an arm with no data. None means the average of all the rewards.
    independent
        True promises that the rewards of one pull are independent. By default they may depend on
        each other in any way, which can cost samples. It matters only with `actions`.
    mixes_families
        True promises that this class's `project`, `closed_form` and `pieces_within` are right even
        if the arms differ in family. Without it, such a problem is solved from its constraints.
    pieces_are_few
        True has the engine list the pieces with `pieces`, although `pieces_within` is defined. An
        instance may set it by its size.
    arm_layout
        How the arms derive from `self.n_items` items, which users may then name. With "duels", the
        arms are the pairs a < b, in lexicographic order. With "objectives", objective c of item i
        is arm i·d + c; set `n_items` before calling this constructor. By default it is None.
    objective_names
        With "objectives": their default names, if their number is fixed.

    Examples
    --------
    >>> import purex
    >>> class WorstArm(purex.Structure):
    ...     def answer(self, mu):
    ...         return int(mu.argmin())
    ...     def pieces(self, answer):
    ...         return [rival for rival in range(self.n_arms) if rival != answer]
    ...     def constraints(self, answer, piece, lam):
    ...         return [lam[piece] <= lam[answer]]
    >>> bound = purex.lower_bound(WorstArm(2), [1.0, 0.0])
    >>> bound.answer, round(bound.characteristic_time, 2)
    (1, 8.0)
    """

    expected_failed_checks: Mapping[str, str] = {}
    neutral_mean: float | None = None
    independent: bool = False
    mixes_families: bool = False
    pieces_are_few: bool = False
    arm_layout: str | None = None
    objective_names: Sequence[str] = ()

    __signature__ = _SignatureOfInit()
    # A store says how to build the structure again by keeping the arguments given to its class, or
    # the name and the arguments given to `purex.make`.
    _arguments: tuple[tuple[Any, ...], dict[str, Any]]
    _made_from: tuple[str, dict[str, Any]] | None = None

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        self = super().__new__(cls)
        self._arguments = (arguments, keywords)
        return self

    def __init__(
        self, n_arms: int, family: Families = None, features: Any = None, *, link: str | None = None
    ) -> None:
        self.n_arms = as_count("n_arms", n_arms, 1, limits.MAX_ARMS)
        if isinstance(family, list | tuple) and layout_of(self) == OBJECTIVES:
            n_items = getattr(self, "n_items", 1)
            family = list(family) * n_items if len(family) * n_items == self.n_arms else family
        if link is not None:
            family = family_for_link(link, family, features, self.n_arms)
        self.family = as_family(family, self.n_arms)
        # A family with a scale for each arm refuses here if it has the wrong number of them.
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
            is_gaussian = distribution_of(self.family).is_quadratic
            if link is None and (not is_gaussian or self.family.estimates_variance):
                raise InputError(
                    f"Linear models need Gaussian rewards of known variance; got {self.family!r}. "
                    "Bernoulli or bounded rewards need a logistic link, as in 'logistic-best-arm'."
                )

    # Every structure defines these three hooks.

    def answer(self, mu: Floats) -> Hashable:
        """The right answer if the truth is `mu`.

        Parameters
        ----------
        mu
            The arm means, or θ with features. It may be an estimate, and so not a model.

        Returns
        -------
        Hashable
            The answer; on a tie, any of the candidates.
        """
        raise self._missing("answer(self, mu)")

    def pieces(self, answer: Any) -> Iterable[Hashable]:
        """The convex sets of models in which `answer` is wrong.

        Parameters
        ----------
        answer
            A value that the method `answer` can return.

        Returns
        -------
        iterable of Hashable
            One label for each set. Together the sets must cover every such model.
        """
        raise self._missing("pieces(self, answer)")

    def constraints(self, answer: Any, piece: Any, lam: Any) -> list[Any]:
        """The closed piece, as cvxpy constraints on `lam`.

        Parameters
        ----------
        answer
            A value that the method `answer` can return.
        piece
            One of the labels in `pieces(answer)`.
        lam
            A cvxpy expression of length `dimension`.

        Returns
        -------
        list
            Convex constraints, which may use auxiliary variables. They need not repeat the domain.
        """
        raise self._missing("constraints(self, answer, piece, lam)")

    # These optional hooks say what is known, and what counts as right.

    def domain(self, lam: Any) -> list[Any]:
        """What is known of every model, as cvxpy constraints on `lam`.

        Parameters
        ----------
        lam
            A cvxpy expression of length `dimension`.

        Returns
        -------
        list
            Convex constraints, with which each piece is cut. By default there are none.
        """
        return []

    def is_model(self, mu: Floats) -> bool:
        """Whether `mu` could be the truth, as far as `domain` cannot say so convexly.

        Parameters
        ----------
        mu
            The arm means, or θ with features.

        Returns
        -------
        bool
            False if `mu` is ruled out. The pieces then need not cover it.
        """
        return True

    def sample_model(self, rng: np.random.Generator) -> Floats:
        """A random model, for `purex check`. Define it where `is_model` is hard to hit by chance.

        Parameters
        ----------
        rng
            The only source of randomness.

        Returns
        -------
        numpy.ndarray
            A model. The draws should spread over all the answers that a model can have.
        """
        raise self._missing("sample_model(self, rng)")

    def is_correct(self, answer: Any, mu: Floats) -> bool:
        """Whether `answer` is acceptable if the truth is `mu`. Define it to allow a tolerance.

        Parameters
        ----------
        answer
            A value that the method `answer` can return.
        mu
            The arm means, or θ with features.

        Returns
        -------
        bool
            By default, whether it equals `self.answer(mu)`, or is with it among the `candidates`.
        """
        own = self.answer(mu)
        if answer == own or not defines_method(self, "candidates"):
            return bool(answer == own)
        # A list that lacks the structure's own answer is not one of the right answers.
        return all(any(each == other for other in self.candidates(mu)) for each in (own, answer))

    def candidates(self, mu: Floats) -> Iterable[Hashable]:
        """Every answer that is right if the truth is `mu`. Define it if there can be several.

        A run stops as soon as any of them is certified, and samples for the cheapest. The pieces of
        each must cover the models in which it is not among the candidates.

        Parameters
        ----------
        mu
            The arm means, or θ with features. It may be an estimate, and so not a model.

        Returns
        -------
        iterable of Hashable
            The right answers, the most promising first. By default there is only `answer(mu)`.

        Examples
        --------
        >>> import purex
        >>> list(purex.BestArm(3).candidates([0.2, 0.6, 0.58]))
        [1]
        """
        return [self.answer(mu)]

    def is_tolerant(self) -> bool:
        """Whether a model off every boundary can have several right answers.

        It affects only speed, unless the same class or a subclass defines `answers`.

        Returns
        -------
        bool
            By default, whether `is_correct` or `candidates` is defined.
        """
        return defines(self, "is_correct") or defines_method(self, "candidates")

    def describe(self, answer: Any, names: Sequence[str]) -> str:
        """The answer in words.

        Parameters
        ----------
        answer
            A value that the method `answer` can return.
        names
            The arms' names.

        Returns
        -------
        str
            Text for reports. By default it is the answer's repr.
        """
        return repr(answer)

    # These optional hooks say what a pull reveals.

    def actions(self) -> Sequence[Sequence[int]]:
        """For each action, the arms that one pull of it reveals.

        An action is known by its index here. A pull gives a reward for each of its arms, in this
        order. Some action must reveal each arm.

        Returns
        -------
        sequence of sequences of int
            By default each arm alone. With `best_action`, it may be any object that has a length
            and works out an action's arms when it is indexed.

        Examples
        --------
        >>> import purex
        >>> purex.BestArm(3).actions()
        [(0,), (1,), (2,)]
        """
        return [(arm,) for arm in range(self.n_arms)]

    def best_action(self, gains: Floats, means: Floats) -> int:
        """The action that gains most. Define this when there are too many actions to list.

        Parameters
        ----------
        gains
            For each arm, what one reward of it is worth. None is negative.
        means
            The arms' means, for structures whose `chances_seen` depend on them.

        Returns
        -------
        int
            The index of the action with the largest Σ chance·gain over its arms.
        """
        raise self._missing("best_action(self, gains, means)")

    def chances_seen(self, action: int, means: Floats) -> Sequence[float]:
        """The chance that a pull shows each of its rewards. Define this if some may go unseen.

        Whether a reward is seen may depend on the rewards before it in the pull, and never on the
        reward itself. So the structure must also promise to be `independent`.

        Parameters
        ----------
        action
            An index into `actions()`.
        means
            The arms' means. They may be estimates.

        Returns
        -------
        sequence of float
            A probability for each of the action's arms. By default each is 1.
        """
        return [1.0] * len(self.actions()[action])

    def are_seen(self, action: int, rewards: Floats) -> Sequence[bool]:
        """Which rewards a simulated pull shows. Define this along with `chances_seen`.

        Parameters
        ----------
        action
            An index into `actions()`.
        rewards
            A drawn reward for each of the action's arms.

        Returns
        -------
        sequence of bool
            For each reward, whether it is seen. By default all are.
        """
        return [True] * len(rewards)

    # These optional hooks save time or samples.

    def project(self, answer: Any, piece: Any, weights: Floats, mu: Floats) -> Floats | None:
        """The model of the piece closest to `mu` in Σ weights[k]·d(mu_k, lam_k).

        This default solves the constraints with cvxpy. Override it with a closed form, which may
        assume that `mu` is in the domain.

        Parameters
        ----------
        answer
            The answer being tested, which need not be that of `mu`.
        piece
            One of the labels in `pieces(answer)`.
        weights
            A weight for each arm. Some may be zero, and they need not sum to one.
        mu
            The arm means, or θ with features.

        Returns
        -------
        numpy.ndarray or None
            The closest point of the piece cut with the domain; None if that is empty.
        """
        # The projection package imports this module, so it is imported only when it is needed.
        from purex.projection.constraints.reference import project_with_cvxpy

        return project_with_cvxpy(self, answer, piece, weights, mu)

    def closed_form(self) -> ClosedForm | None:
        """A compiled projection, to be used in place of `project`.

        Returns
        -------
        ClosedForm or None
            A kernel and its tables, as `purex.compiled` describes; by default None.
        """
        return None

    def pieces_within(
        self, answer: Any, weights: Floats, mu: Floats, limit: float
    ) -> Iterable[Hashable]:
        """Every piece whose value is below `limit`.

        Define this, as a generator, when there are too many pieces to list. The engine then never
        calls `pieces`: it reads a few of these, lowers the limit and asks again.

        Parameters
        ----------
        answer
            The answer being tested, which need not be that of `mu`.
        weights
            A weight for each arm. Some may be zero, and they need not sum to one.
        mu
            The arm means, or θ with features.
        limit
            A bound on the value, which is Σ weights[k]·d(mu_k, lam_k) at the piece's closest point.
            It is infinite at first.

        Returns
        -------
        iterable of Hashable
            The labels, in any order. A few others do no harm, but leaving one out is unsafe.
        """
        raise self._missing("pieces_within(self, answer, weights, mu, limit)")

    def answers(self) -> Iterable[Hashable] | None:
        """Every answer that the structure can give, if they are few enough to list.

        With this list, the stopping rule "betting" needs fewer samples. It needs the fewest if each
        answer's pieces are labelled by all the other answers, and the structure is not tolerant.
        That promises that the piece labelled j holds every model whose answer is j. `purex check`
        tests the promise; if it is false, label the pieces otherwise.

        Returns
        -------
        iterable of Hashable, or None
            At most 100,000 answers, in any order. Leaving one out is an error. None says at once
            that they are too many.

        Examples
        --------
        >>> import purex
        >>> list(purex.BestArm(3).answers())
        [0, 1, 2]
        """
        raise self._missing("answers(self)")

    def relaxation(self) -> Structure | None:
        """The same question about the raw arm means, with less assumed.

        Evidence that couples many arms has a higher threshold, so the default stopping rule tests
        the relaxation too. Its pieces must cover every model where its answer is wrong.

        Returns
        -------
        Structure or None
            A structure with the same arms and family, and no features. None means that the engine
            should just drop the domain, if there is one.
        """
        return None

    def contest(self) -> tuple[int, Matrix | None] | None:
        """Declare that the answer is just the index of the largest of sign·scores.

        Declare it only with no tolerance and no domain. Baselines with a formula for best arm ask
        for it; stopping never does.

        Returns
        -------
        tuple or None
            (sign, items), or by default None. With features, the scores are `items @ mu`. Without,
            they are the arm means, and `items` is None.
        """
        return None

    def declared_podium(self) -> tuple[int, int, float] | None:
        """Declare that the answer is the m arms with the largest sign·mean, to within epsilon.

        A result then has `contenders` and `smallest_epsilon`. An answer must be an arm's index or a
        tuple of m of them, and be right just when no arm outside it beats one within it by more
        than epsilon. Stopping never asks for this.

        Returns
        -------
        tuple or None
            (sign, m, epsilon), where the sign is −1 if smaller is better; by default None.

        Examples
        --------
        >>> import purex
        >>> purex.TopM(5, 2, minimize=True).declared_podium()
        (-1, 2, 0.0)
        """
        return None

    @property
    def dimension(self) -> int:
        """The length of `mu` and `lam`."""
        return self.n_arms if self.features is None else self.features.shape[1]

    def arm_means(self, mu: Floats) -> Floats:
        """The mean of each arm under a model. Call this; do not override it.

        Parameters
        ----------
        mu
            The arm means, or θ with features.

        Returns
        -------
        numpy.ndarray
            `features @ mu`, through the link if there is one; or, without features, `mu` itself.
        """
        if self.features is not None and link_of(self):
            distribution = distribution_of(self.family)
            return logistic_means(self.features @ mu, distribution.low, distribution.high)
        return mu if self.features is None else self.features @ mu

    def item_names(self, names: Sequence[str]) -> list[str]:
        """The names of the items of `arm_layout`, for `describe`. Call this; do not override it.

        Parameters
        ----------
        names
            The arms' names, such as "red vs blue" for duels, or "red: latency" for objectives.

        Returns
        -------
        list of str
            A name for each item: "item 0" and so on, if the arms' names do not give them. With no
            layout, the items are the arms.

        Examples
        --------
        >>> import purex
        >>> class Pairs(purex.Structure):
        ...     arm_layout, n_items = "objectives", 2
        >>> Pairs(4).item_names(["red: gain", "red: risk", "blue: gain", "blue: risk"])
        ['red', 'blue']
        """
        return name_items(self, names)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(n_arms={self.n_arms}, family={self.family!r})"

    def _missing(self, method: str) -> StructureError:
        """The error for a hook that is needed but not defined."""
        return StructureError(f"{type(self).__name__} must define {method}.")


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
