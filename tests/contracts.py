"""Structures for the checks: sound ones, and ones that are each broken in one way."""

import dataclasses
import itertools
import random
import threading

import cvxpy as cp
import numpy as np
from problems import ListedBestArm, OnePiece, PlainBestArm
from with_actions import Cascade, Listed, PooledCascade

import purex
from purex.compiled import ClosedForm, Comparisons, kernel, move, swap

FAMILIES = {
    "gaussian": purex.Gaussian([1, 4, 0.25, 1, 2]),
    "unknown": purex.Gaussian("unknown"),
    "bernoulli": purex.Bernoulli(),
    "bounded": purex.Bounded(-1, 3),
    "poisson": purex.Poisson(),
    "exponential": purex.Exponential(),
}
_FEATURES = [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.9, 0.1, 0], [0.5, 0.5, 0.3]]
_POSITIONS = [0, 1, 2, 4, 7]
_BUILT_IN = {
    "best-arm": {},
    "best-arm/epsilon": {"epsilon": 0.1, "minimize": True},
    "top-m": {"m": 2},
    "top-m/epsilon": {"m": 3, "epsilon": 0.05},
    "ranking": {"minimize": True},
    "threshold": {"threshold": 0.4},
    "threshold/epsilon": {"threshold": 0.4, "epsilon": 0.1, "minimize": True},
    "beats-control": {},
    "beats-control/margin": {"control": 2, "margin": 0.05, "epsilon": 0.1, "minimize": True},
    "linear-best-arm": {"features": _FEATURES},
    "linear-best-arm/items": {"features": _FEATURES, "items": [[1, 1, 0], [0, 2, 1], [1, 0, 3]]},
    "linear-top-m": {"features": _FEATURES, "m": 2, "epsilon": 0.1, "minimize": True},
    "linear-threshold": {"features": _FEATURES, "threshold": 0.9},
    "linear-threshold/epsilon": {"features": _FEATURES, "threshold": 0.9, "epsilon": 0.1},
    "lipschitz-best-arm": {"positions": _POSITIONS, "lipschitz_constant": 0.05},
    "lipschitz-best-arm/inflate": {
        "positions": _POSITIONS,
        "lipschitz_constant": 0.05,
        "inflate": True,
    },
    "monotone-threshold": {"threshold": 0.4},
    "dueling-top-m": {"n_items": 4, "m": 2},
    "logistic-best-arm": {"features": _FEATURES},
    "logistic-best-arm/epsilon": {"features": _FEATURES, "epsilon": 0.1, "minimize": True},
    "bradley-terry": {"n_items": 4},
    "bradley-terry/epsilon": {"n_items": 4, "m": 2, "epsilon": 0.1},
    "condorcet": {"n_items": 4},
    "condorcet/epsilon": {"n_items": 4, "epsilon": 0.05},
    "pareto-set": {"n_items": 3, "n_objectives": 2},
    "pareto-set/epsilon": {
        "n_items": 3,
        "n_objectives": 2,
        "epsilon": [0.1, 0.05],
        "minimize": [True, False],
    },
    "safe-best-arm": {"n_items": 3, "cap": 0.4},
    "guarded-best-arm": {"n_items": 3, "margin": 0.1, "control": 1},
    "cheapest-good-arm": {"prices": [3, 1, 2, 1, 5], "epsilon": 0.1},
}


def sound(variants=_BUILT_IN, only=None):
    """Each variant of a registered structure, in each family that a run accepts, by name."""
    made = {}
    for variant, arguments in variants.items():
        for label, family in FAMILIES.items():
            if only not in (None, f"{variant} {label}"):
                continue
            if label == "gaussian" and arguments.get("n_items") == 3:
                family = purex.Gaussian([1, 4, 0.25, 1, 2, 0.5])
            n_arms = None if "n_items" in arguments else 5
            try:
                structure = purex.make(variant.split("/")[0], n_arms, family, **arguments)
            except purex.InputError:
                continue
            if label != "unknown" or _takes_unknown_variances(structure):
                made[f"{variant} {label}"] = structure
    return made


def _takes_unknown_variances(structure):
    try:
        purex.simulate(
            structure, np.linspace(0.3, 0.34, structure.n_arms), runs=1, budget=50, seed=0
        )
    except purex.InputError:
        return False
    return True


class MissingRival(PlainBestArm):
    def pieces(self, answer):
        return [rival for rival in super().pieces(answer) if (answer, rival) != (3, 1)]


class SliverAtTheBoundary(PlainBestArm):
    def constraints(self, answer, rival, lam):
        return [lam[rival] >= lam[answer] + 1e-5]


class SliverBetweenPieces(PlainBestArm):
    def pieces(self, answer):
        return [(rival, side) for rival in super().pieces(answer) for side in (-1, 1)]

    def constraints(self, answer, piece, lam):
        rival, side = piece
        return [lam[rival] >= lam[answer], side * (lam[0] - 0.37) >= 1e-4]


class Reversed(PlainBestArm):
    def constraints(self, answer, rival, lam):
        return [lam[rival] <= lam[answer]]


class Overreaching(PlainBestArm):
    def constraints(self, answer, rival, lam):
        return [lam[rival] >= lam[answer] - 0.01]


class AnswersAnotherQuestion(PlainBestArm):
    def answer(self, mu):
        return int(np.argmax(np.abs(mu)))


class FarThreshold(purex.Threshold):
    """Forgets that an arm left out may be above the threshold, which is far from zero."""

    def pieces(self, answer):
        return list(answer) or [0]


class PaperTopM(purex.TopM):
    """Appendix C.2, Example 3: one piece for each outsider."""

    def pieces(self, answer):
        return [arm for arm in range(self.n_arms) if arm not in answer]

    def constraints(self, answer, outsider, lam):
        return [lam[outsider] >= cp.min(lam[list(answer)])]


class PaperLinearThreshold(purex.LinearThreshold):
    """Equation (28), with its sign factor."""

    def project(self, answer, arm, weights, mu):
        features, excess = self.features, self.features[arm] @ mu - self.threshold
        if (excess > 0) != (arm in answer):
            return mu
        toward = np.linalg.solve(features.T @ (weights[:, None] * features), features[arm])
        return mu + abs(excess) * toward / (features[arm] @ toward)


class PaperMonotone(purex.MonotoneThreshold):
    """Equations (32) and (33), whose ranges each take one arm too many."""

    def project(self, answer, piece, weights, mu):
        below, lam = 0 if answer is None else answer + 1, mu.copy()
        if piece == "earlier":
            run = slice(max(below - 2, 0), None)
            lam[run] = np.maximum(mu[run], self.threshold)
        else:
            lam[: below + 2] = np.minimum(mu[: below + 2], self.threshold)
        return lam


def pooled(answer, rival, pull, mu):
    lam, pair = mu.copy(), [answer, rival]
    if mu[rival] < mu[answer]:
        lam[pair] = np.average(mu[pair], weights=pull[pair])
    return lam


class Pooled(PlainBestArm):
    """Right if the variances are equal."""

    def project(self, answer, rival, weights, mu):
        return pooled(answer, rival, weights, mu)


class OnePercentOff(PlainBestArm):
    def project(self, answer, rival, weights, mu):
        lam, pair = pooled(answer, rival, weights, mu), [answer, rival]
        lam[pair] += np.sqrt(0.01 * weights @ (lam - mu) ** 2 / weights[pair].sum())
        return lam


class AlwaysPools(PlainBestArm):
    def project(self, answer, rival, weights, mu):
        mu = mu.copy()
        mu[[answer, rival]] = np.average(mu[[answer, rival]], weights=weights[[answer, rival]])
        return mu


class AssumesShares(PlainBestArm):
    def project(self, answer, rival, weights, mu):
        return pooled(answer, rival, weights + 1e-3, mu)


class ForgetsDomain(Pooled):
    def domain(self, lam):
        return [cp.abs(cp.diff(lam)) <= 0.1]

    def project(self, answer, rival, weights, mu):
        return pooled(answer, rival, weights, mu)


class WorksInPlace(PlainBestArm):
    def project(self, answer, rival, weights, mu):
        mu[:] = pooled(answer, rival, weights, mu)
        return mu


class ShufflesPieces(PlainBestArm):
    def pieces(self, answer):
        return random.sample(super().pieces(answer), self.n_arms - 1)


class AnswersWithAList(purex.TopM):
    def answer(self, mu):
        return list(super().answer(mu))


class AnswersWithAMean(PlainBestArm):
    def answer(self, mu):
        return int(np.argmax(mu)), float(np.max(mu))

    def pieces(self, answer):
        return super().pieces(answer[0])

    def constraints(self, answer, rival, lam):
        return super().constraints(answer[0], rival, lam)


class HoldsALock(PlainBestArm):
    def __init__(self, n_arms):
        super().__init__(n_arms)
        self.lock = threading.Lock()


class ForgetsMinimize(purex.BestArm):
    def is_correct(self, answer, mu):
        return mu[answer] == mu.max()


class ForgetsEpsilon(purex.BestArm):
    def is_correct(self, answer, mu):
        return mu[answer] == mu.max()


class DuelsOnlyAtTheCut(purex.DuelingTopM):
    """Pieces that are each too small, which only a transitive model can show."""

    def pieces(self, answer):
        return super().pieces(answer)[1:]


class HighSum(OnePiece):
    """Bernoulli (0.3, 0.3) against this piece breaks Assumption 2."""

    def __init__(self):
        super().__init__(2, lambda lam: [lam[0] + lam[1] >= 1.5], purex.Bernoulli())

    def answer(self, mu):
        return bool(mu.sum() > 1.5)

    def constraints(self, answer, piece, lam):
        return [lam[0] + lam[1] <= 1.5] if answer else super().constraints(answer, piece, lam)


@kernel
def _swap(p, piece):
    swap(p, p.rows[piece, 0], p.rows[piece, 1], 0.0)


@kernel
def _swap_as_a_box(p, piece):
    _swap(p, piece)
    p.separable = True


@kernel
def _swap_past_the_cutoff(p, piece):
    _swap(p, piece)
    if p.value > p.cutoff:
        p.value *= 2


@kernel
def _pin_in_order(p, piece):
    """Moves both the arms at the crossing: right only while the means increase."""
    arm, side, level = p.rows[piece, 0], p.rows[piece, 1], p.constants[0]
    for k in range(len(p.mu)):
        beyond = side * (k - arm) >= 0
        if (beyond and side * (p.mu[k] - level) < 0) or (
            not beyond and side * (p.mu[k] - p.mu[arm]) > 1e-6 and side * (p.mu[k] - level) < 0
        ):
            move(p, k, level)


class Compiled(PlainBestArm):
    def __init__(self, project=_swap, arrange=list, comparisons=None):
        super().__init__(5)
        self.kernel, self.arrange, self.comparisons = project, arrange, comparisons

    def closed_form(self):
        return ClosedForm(
            project=self.kernel,
            rows=lambda answer: self.arrange([(answer, j) for j in self.pieces(answer)]),
            comparisons=self.comparisons,
        )


class RankingWithFewComparisons(purex.Ranking):
    def closed_form(self):
        promise = Comparisons(count=self.n_arms - 1, arms=2)
        return ClosedForm(project=_swap, rows=self.pieces, comparisons=promise)


class LinearTopWithFewComparisons(purex.LinearTopM):
    """Counts the outsiders, and not their pairs with the members."""

    def closed_form(self):
        promise = Comparisons(count=self.n_arms - self.m, arms=2)
        return dataclasses.replace(super().closed_form(), comparisons=promise)


class LinearThresholdWithFewComparisons(purex.LinearThreshold):
    """Counts the features, and not the arms."""

    def closed_form(self):
        promise = Comparisons(count=self.dimension, arms=1)
        return dataclasses.replace(super().closed_form(), comparisons=promise)


class LinearCorners(purex.LinearThreshold):
    """Each piece has a second inequality, so it is not one comparison."""

    def constraints(self, answer, piece, lam):
        return [*super().constraints(answer, piece, lam), cp.sum(lam) <= 100]

    def closed_form(self):
        return super().closed_form()


class ForgetsAnAnswer(purex.MonotoneThreshold):
    """Leaves out the answer that no arm is below the threshold."""

    def answers(self):
        return range(self.n_arms)


class PodiumUpsideDown(purex.BestArm):
    def declared_podium(self):
        return -1, 1, 0.0


class PodiumWithoutTolerance(purex.BestArm):
    def declared_podium(self):
        return 1, 1, 0.0


class MislabelsRivals(ListedBestArm):
    """The pieces cover the alternative, but each has the label of another rival."""

    def constraints(self, answer, label, lam):
        labels = self.pieces(answer)
        return super().constraints(answer, labels[labels.index(label) - 1], lam)

    def answers(self):
        return super().answers()


class ListsWithASliver(SliverAtTheBoundary):
    def answers(self):
        return range(self.n_arms)


class LabelsOnlySome(MissingRival):
    def answers(self):
        return range(self.n_arms)


class DeniesItsTolerance(purex.BestArm):
    def is_tolerant(self):
        return False

    def answers(self):
        return super().answers()


class TrustsOrder(purex.MonotoneThreshold):
    def closed_form(self):
        def rows(answer):
            below = 0 if answer is None else answer + 1
            return [
                {"earlier": (below - 1, 1), "later": (below, -1)}[j] for j in self.pieces(answer)
            ]

        return ClosedForm(
            project=_pin_in_order, rows=rows, constants=[self.threshold], valid_outside_domain=True
        )


class Relaxed(purex.LinearBestArm):
    def __init__(self, relaxed):
        super().__init__(_FEATURES)
        self.relaxed = relaxed

    def relaxation(self):
        return self.relaxed


class PrunesByGap(PlainBestArm):
    """Takes the rivals with the smallest gaps for the hardest, whatever their weights."""

    def pieces_within(self, answer, weights, mu, limit):
        pull = 1 / (1 / weights[answer] + 1 / np.median(weights))
        gaps = np.maximum(mu[answer] - mu, 0)
        return (j for j in self.pieces(answer) if pull * gaps[j] ** 2 / 2 < limit)


class Clusters(purex.Structure):
    """Which arms share a mean with arm 0, given that the means take just two values."""

    def answer(self, mu):
        ordered = np.sort(mu)
        high = mu > ordered[np.argmax(np.diff(ordered))]
        return tuple(np.flatnonzero(high == high[0]).tolist())

    def is_model(self, mu):
        return np.count_nonzero(np.diff(np.sort(mu)) > 1e-5) == 1

    def pieces(self, answer):
        others = range(1, self.n_arms)
        groups = (
            (0, *rest)
            for size in range(len(others))
            for rest in itertools.combinations(others, size)
        )
        return [group for group in groups if group != answer]

    def constraints(self, answer, group, lam):
        rest = [arm for arm in range(self.n_arms) if arm not in group]
        return [lam[a] == lam[b] for arms in (group, rest) for a, b in itertools.pairwise(arms)]


class ForgetsLoners(Clusters):
    def pieces(self, answer):
        return [group for group in super().pieces(answer) if group != (0, 1, 2, 4)]


class ProductGrid(PlainBestArm):
    """The best cell of a table whose rates are a row's factor times a column's."""

    def __init__(self, height, width):
        super().__init__(height * width, purex.Bernoulli())
        self.shape = height, width

    def is_model(self, mu):
        table = mu.reshape(self.shape)
        return np.allclose(table * table.sum(), np.outer(table.sum(1), table.sum(0)), 1e-9, 0)

    def pieces(self, answer):
        row, column = divmod(answer, self.shape[1])
        cells = np.arange(self.n_arms).reshape(self.shape)
        return sorted({*cells[row].tolist(), *cells[:, column].tolist()} - {answer})


class SampledGrid(ProductGrid):
    def sample_model(self, rng):
        return np.outer(*(rng.uniform(0.1, 0.9, size) for size in self.shape)).ravel()


class GridForgetsACell(SampledGrid):
    def pieces(self, answer):
        return [cell for cell in super().pieces(answer) if (answer, cell) != (7, 3)]


class SamplesAnyTable(ProductGrid):
    def sample_model(self, rng):
        return rng.uniform(0.1, 0.9, self.n_arms)


class SamplesOneTable(SampledGrid):
    def sample_model(self, rng):
        return super().sample_model(np.random.default_rng(1))


class WeightedRates(purex.Structure):
    """Whether a weighted sum of rates passes a level. Correct, but it breaks Assumption 2."""

    def __init__(self):
        super().__init__(3, purex.Bernoulli())
        self.prices = np.array([1.0, 3.0, 0.5])

    def answer(self, mu):
        return bool(self.prices @ mu > 2)

    def pieces(self, answer):
        return ["other side"]

    def constraints(self, answer, piece, lam):
        return [self.prices @ lam <= 2 if answer else self.prices @ lam >= 2]


class RankingForgetsOneSwap(purex.Ranking):
    """One piece is missing, from one answer of 5,040."""

    def pieces(self, answer):
        pieces = super().pieces(answer)
        return pieces[1:] if answer == (5, 2, 6, 0, 3, 1, 4) else pieces


class ForgetsNextRival(PlainBestArm):
    def pieces(self, answer):
        return [rival for rival in super().pieces(answer) if rival != answer + 1]


class SkipsTies(PlainBestArm):
    """Takes a rival that is level with the leader for the leader itself."""

    def pieces_within(self, answer, weights, mu, limit):
        return (rival for rival in range(self.n_arms) if mu[rival] != mu[answer])


class NoPointAtATie(PlainBestArm):
    def project(self, answer, rival, weights, mu):
        return None if mu[rival] == mu[answer] else pooled(answer, rival, weights, mu)


class RoundsItsPoint(PlainBestArm):
    def project(self, answer, rival, weights, mu):
        return pooled(answer, rival, weights, mu).round(8)


class SearchesAFixedRange(PlainBestArm):
    def project(self, answer, rival, weights, mu):
        return np.clip(pooled(answer, rival, weights, mu), -1e5, 1e5)


class DropsFarRivals(PlainBestArm):
    def pieces_within(self, answer, weights, mu, limit):
        return (rival for rival in self.pieces(answer) if mu[answer] - mu[rival] < 1e4)


class PoolsInIndexOrder(PlainBestArm):
    """Pairs the weights, in the order of the arms, with the leader and the rival."""

    def project(self, answer, rival, weights, mu):
        pull = weights.copy()
        pull[[answer, rival]] = weights[sorted([answer, rival])]
        return pooled(answer, rival, pull, mu)


class NearlyBest(PlainBestArm):
    """Any arm within 0.5 of the best. It is sound, and those that follow are not."""

    def candidates(self, mu):
        return [arm for arm in np.argsort(-mu, kind="stable").tolist() if self.is_correct(arm, mu)]

    def is_correct(self, answer, mu):
        return mu[answer] >= mu.max() - 0.5

    def constraints(self, answer, rival, lam):
        return [lam[rival] >= lam[answer] + 0.5]


class OffersAWrongAnswer(NearlyBest):
    def candidates(self, mu):
        return np.flatnonzero(mu >= mu.max() - 0.7).tolist()


class OffersOnlyTwo(NearlyBest):
    def candidates(self, mu):
        return super().candidates(mu)[:2]


class OffersOnlyOthers(NearlyBest):
    def candidates(self, mu):
        return super().candidates(mu)[-1:]


class OffersADraw(NearlyBest):
    """Has a candidate that `answer` never gives: that arms 0 and 1 are close."""

    def candidates(self, mu):
        return super().candidates(mu) + ["draw"] * self.is_correct("draw", mu)

    def is_correct(self, answer, mu):
        return bool(abs(mu[0] - mu[1]) <= 1) if answer == "draw" else super().is_correct(answer, mu)

    def pieces(self, answer):
        return [0, 1] if answer == "draw" else super().pieces(answer)

    def constraints(self, answer, piece, lam):
        if answer == "draw":
            return [lam[piece] >= lam[1 - piece] + 1]
        return super().constraints(answer, piece, lam)


class DrawsOneWay(OffersADraw):
    def pieces(self, answer):
        return [0] if answer == "draw" else super().pieces(answer)


class ListsNoDraw(OffersADraw):
    def answers(self):
        return range(self.n_arms)


class ShufflesActions(Listed):
    def actions(self):
        return random.sample(self.sets, len(self.sets))


class HidesWithoutChances(Listed):
    def are_seen(self, action, rewards):
        return np.cumsum(rewards) - rewards == 0


class DependentCascade(Cascade):
    independent = False


class GreedyCascade(PooledCascade):
    def best_action(self, gains, means):
        return self.sets.index(tuple(np.argsort(-gains, kind="stable")[:2].tolist()))


class ForgetsTheFirstClick(Cascade):
    def chances_seen(self, action, means):
        return [1.0, *super().chances_seen(action, means)[:-1]]


class HidesTheClick(Cascade):
    def are_seen(self, action, rewards):
        return np.cumsum(rewards) == 0


class ReadsUpward(Cascade):
    def are_seen(self, action, rewards):
        return super().are_seen(action, rewards[::-1])[::-1]


def pareto_on_demand(kind=purex.ParetoSet):
    structure = kind(3, 2, purex.Bernoulli())
    structure.pieces_are_few = False
    return structure


class RowsOfTheWrongItem(purex.ParetoSet):
    def _row(self, answer, piece):
        item, arms = piece
        return super()._row(answer, ((item + 1) % self.n_items, arms))


class SharesTooFew(purex.ParetoSet):
    def closed_form(self):
        return dataclasses.replace(super().closed_form(), shared_pieces=self.n_items - 1)


class SharesOnlyLabels(purex.BestArm):
    """Every wrong answer has a piece labelled by the best arm, but each is another set."""

    def closed_form(self):
        return dataclasses.replace(super().closed_form(), comparisons=None, shared_pieces=1)


_COVER = "pieces_cover_alternative"
_ANSWERS = "answers_keep_their_promises"
_FEW = "comparisons_are_few"
_OPTIMAL = "projection_is_optimal"

#: Correct structures that are unlike the built-in ones.
UNUSUAL = {
    "clusters gaussian": Clusters(5),
    "clusters bernoulli": Clusters(4, purex.Bernoulli()),
    "rank-one bernoulli": SampledGrid(3, 4),
    "weighted-rates bernoulli": WeightedRates(),
    "draws gaussian": OffersADraw(3),
    "cascade bernoulli": PooledCascade(3, 2),
    "pareto-on-demand bernoulli": pareto_on_demand(),
}

#: Each broken structure, and a check that it must fail.
BROKEN = {
    "missing rival": (MissingRival(5), _COVER),
    "sliver at the boundary": (SliverAtTheBoundary(5), _COVER),
    "sliver between pieces": (SliverBetweenPieces(3), _COVER),
    "reversed inequality": (Reversed(5, purex.Bernoulli()), _COVER),
    "answer disagrees": (AnswersAnotherQuestion(5), _COVER),
    "gap far from zero": (FarThreshold(3, 1e4), _COVER),
    "is_correct forgets epsilon": (ForgetsEpsilon(4, epsilon=0.01), _COVER),
    "duel missing": (DuelsOnlyAtTheCut(7, 2), _COVER),
    "piece too large": (Overreaching(5), "pieces_exclude_right_models"),
    "is_correct forgets minimize": (ForgetsMinimize(4, minimize=True), "answer_is_correct"),
    "paper's top-m": (PaperTopM(5, 2), "pieces_are_convex"),
    "paper's (28)": (PaperLinearThreshold(_FEATURES, 0.9), "projection_is_feasible"),
    "paper's (32)": (PaperMonotone(5, 1.0), _OPTIMAL),
    "pooled mean ignores variances": (Pooled(5, FAMILIES["gaussian"]), _OPTIMAL),
    "1% from optimal": (OnePercentOff(5), _OPTIMAL),
    "pools means in the piece": (AlwaysPools(5), _OPTIMAL),
    "absolute tolerance": (AssumesShares(5), _OPTIMAL),
    "override forgets the domain": (ForgetsDomain(5), "projection_is_feasible"),
    "works in place": (WorksInPlace(5), "hooks_are_pure"),
    "random pieces": (ShufflesPieces(5), "hooks_are_pure"),
    "unhashable answer": (AnswersWithAList(5, 2), "answers_are_hashable"),
    "continuum of answers": (AnswersWithAMean(2), "answer_is_locally_constant"),
    "does not pickle": (HoldsALock(3), "structure_pickles"),
    "rows out of order": (Compiled(arrange=lambda rows: rows[::-1]), "rows_match_pieces"),
    "row missing": (Compiled(arrange=lambda rows: rows[1:]), "rows_match_pieces"),
    "overshoots the cutoff": (Compiled(_swap_past_the_cutoff), "cutoff_is_respected"),
    "not separable": (Compiled(_swap_as_a_box), "separable_pieces_are_boxes"),
    "not levels": (Compiled(comparisons=Comparisons(4, 1)), _FEW),
    "too few comparisons": (RankingWithFewComparisons(4), _FEW),
    "too few linear pairs": (LinearTopWithFewComparisons(np.eye(4) + 0.1, 2), _FEW),
    "too few linear levels": (LinearThresholdWithFewComparisons(_FEATURES, 0.9), _FEW),
    "not half-spaces": (LinearCorners(_FEATURES, 0.9), _FEW),
    "podium upside down": (PodiumUpsideDown(4), "podium_matches_answers"),
    "podium too strict": (PodiumWithoutTolerance(4, epsilon=0.5), "podium_matches_answers"),
    "answer not listed": (ForgetsAnAnswer(4, 0.4), _ANSWERS),
    "labels of other answers": (MislabelsRivals(4), _ANSWERS),
    "sliver of an answer": (ListsWithASliver(4), _ANSWERS),
    "only some labelled by answers": (LabelsOnlySome(5), _ANSWERS),
    "tolerance denied": (DeniesItsTolerance(4, epsilon=0.1), _ANSWERS),
    "invalid outside the domain": (TrustsOrder(5, 0.0), "valid_outside_domain"),
    "prunes too much": (PrunesByGap(5), "pieces_within_is_complete"),
    "relaxes another question": (
        Relaxed(purex.BestArm(5, minimize=True)),
        "relaxation_covers_alternative",
    ),
    "relaxation's override": (Relaxed(OnePercentOff(5)), "relaxation_passes_checks"),
    "cluster missing": (ForgetsLoners(5), _COVER),
    "cell missing": (GridForgetsACell(3, 4), _COVER),
    "draws are not models": (SamplesAnyTable(2, 3), "samples_are_models"),
    "neighbour missing": (ForgetsNextRival(4), "pieces_cover_neighbours"),
    "search skips ties": (SkipsTies(4), "ties_are_never_decided"),
    "no point at a tie": (NoPointAtATie(4, purex.Bernoulli()), "ties_are_never_decided"),
    "assumes unit variances": (Pooled(3, purex.Gaussian([1e-6, 1, 1])), "units_do_not_matter"),
    "rounds its point": (RoundsItsPoint(4), "shortcuts_ignore_units"),
    "fixed search range": (SearchesAFixedRange(4), "shortcuts_ignore_units"),
    "drops far rivals": (DropsFarRivals(4), "shortcuts_ignore_units"),
    "assumes an order": (PoolsInIndexOrder(4), "arm_order_does_not_matter"),
    "too few shared pieces": (SharesTooFew(3, 2), "shared_pieces_are_few"),
    "labels of different sets": (SharesOnlyLabels(3), "shared_pieces_are_few"),
    "wrong candidate": (OffersAWrongAnswer(4), "candidates_are_right"),
    "candidate left out": (OffersOnlyTwo(4), "candidates_are_right"),
    "answer is no candidate": (OffersOnlyOthers(4), "candidates_are_right"),
    "candidate's piece missing": (DrawsOneWay(3), "pieces_cover_for_candidates"),
    "candidate not listed": (ListsNoDraw(3), _ANSWERS),
    "arm never revealed": (Listed([[0, 2], [2]]), "actions_are_valid"),
    "arm revealed twice": (Listed([[0, 1, 1], [2]]), "actions_are_valid"),
    "random actions": (ShufflesActions([[0], [1], [2], [0, 1], [1, 2]]), "actions_are_valid"),
    "no chances": (HidesWithoutChances([[0, 1], [1, 0]]), "actions_are_valid"),
    "hides dependent rewards": (DependentCascade(3, 2), "actions_are_valid"),
    "greedy list": (GreedyCascade(5, 2), "best_action_is_best"),
    "chances off by one": (ForgetsTheFirstClick(3, 2), "chances_match_what_is_seen"),
    "hidden by its own value": (HidesTheClick(3, 2), "seeing_ignores_the_reward"),
    "hidden by a later reward": (ReadsUpward(3, 2), "seeing_ignores_the_reward"),
    "wrong row on demand": (pareto_on_demand(RowsOfTheWrongItem), "projection_is_feasible"),
}
