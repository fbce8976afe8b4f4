"""A verdict does not depend on the unit, the origin or the order of the arms. A tie has none."""

import functools
import itertools
from collections import namedtuple

import cvxpy as cp
import numpy as np
import pytest
from problems import PlainBestArm

import purex

#: Rewards are origin + unit·x, and arm k of the problem as stated is at place[k].
Setting = namedtuple("Setting", "unit origin place")
STATED = Setting(1.0, 0.0, (0, 1, 2, 3))
SETTINGS = [
    Setting(1e-6, 0.0, (0, 1, 2, 3)),
    Setting(1e-3, -2.0, (3, 2, 1, 0)),
    Setting(700.0, 0.0, (2, 0, 3, 1)),
    Setting(1.0, 1e6, (1, 3, 0, 2)),
    Setting(1e9, 3e9, (3, 2, 1, 0)),
]
FAMILIES = {
    "gaussian": lambda s: purex.Gaussian(s.unit**2 / 4),
    "bounded": lambda s: purex.Bounded(s.origin, s.origin + s.unit),
    "unknown": lambda s: purex.Gaussian("unknown"),
    "exponential": lambda s: purex.Exponential(),
}
FEATURES = np.array([[1, 0, 0], [1, 1, 0], [1, 1, 1], [1, 0, 1.0]])


class InBall(PlainBestArm):
    def __init__(self, family, size, setting):
        super().__init__(4, family)
        self.size, self.setting = size, setting

    def domain(self, lam):
        unit, origin, _ = self.setting
        return [self.size(lam - origin - unit / 2, unit)]


def placed(s, values):
    """The values of the arms as stated, in the order of the setting."""
    return np.asarray(values)[np.argsort(s.place)]


def level(s, x):
    return s.origin + s.unit * x


def features(s):
    """Each feature has a unit of its own."""
    return placed(s, FEATURES) * [1, s.unit, 1 / s.unit]


def _named(name, **arguments):
    def make(s, family):
        given = {key: v(s) if callable(v) else v for key, v in arguments.items()}
        return purex.make(name, 4, family, **given)

    return make


Case = namedtuple(
    "Case", "make clear tie families order", defaults=[("gaussian", "bounded"), "any"]
)
_CLEAR, _TIED = [0.25, 0.5, 0.75, 0.375], [0.25, 0.625, 0.625, 0.375]
_LINEAR, _LINEAR_TIE = [0.25, 0.375, 0.75, 0.625], [0.25, 0.625, 0.625, 0.25]
_ALL = tuple(FAMILIES)
CASES = {
    "best-arm": Case(_named("best-arm"), _CLEAR, _TIED, _ALL),
    "best-arm, epsilon": Case(
        _named("best-arm", epsilon=lambda s: 0.1 * s.unit), _CLEAR, None, _ALL[:3]
    ),
    "top-m": Case(_named("top-m", m=2), _CLEAR, [0.25, 0.5, 0.75, 0.5], _ALL),
    "ranking": Case(_named("ranking"), _CLEAR, _TIED, _ALL),
    "threshold": Case(
        _named("threshold", threshold=lambda s: level(s, 0.625)), _CLEAR, _TIED, _ALL
    ),
    "monotone-threshold": Case(
        _named("monotone-threshold", threshold=lambda s: level(s, 0.625)),
        [0.375, 0.25, 0.5, 0.75],
        [0.375, 0.25, 0.625, 0.75],
        ("gaussian", "bounded", "exponential"),
        "fixed",
    ),
    "lipschitz-best-arm": Case(
        _named(
            "lipschitz-best-arm",
            positions=lambda s: placed(s, [0, 1, 2, 3.0]),
            lipschitz_constant=lambda s: 0.375 * s.unit,
        ),
        _CLEAR,
        _TIED,
    ),
    "lipschitz-best-arm, inflated": Case(
        _named(
            "lipschitz-best-arm",
            positions=lambda s: placed(s, [0, 1, 2, 3.0]),
            lipschitz_constant=lambda s: 0.3 * s.unit,
            inflate=True,
        ),
        _CLEAR,
        [0.375, 0.625, 0.625, 0.375],
    ),
    "linear-best-arm": Case(
        _named("linear-best-arm", features=features), _LINEAR, _LINEAR_TIE, ("gaussian",)
    ),
    "linear-best-arm, a feature twice": Case(
        _named("linear-best-arm", features=lambda s: features(s)[:, [0, 1, 2, 1]] * [1, 1, 1, 1e5]),
        _LINEAR,
        _LINEAR_TIE,
        ("gaussian",),
    ),
    "linear-top-m": Case(
        _named("linear-top-m", features=features, m=3), _LINEAR, _LINEAR_TIE, ("gaussian",)
    ),
    "linear-threshold": Case(
        _named("linear-threshold", features=features, threshold=lambda s: level(s, 0.5)),
        _LINEAR,
        [0.25, 0.5, 0.875, 0.625],
        ("gaussian",),
    ),
    "dueling-top-m": Case(
        lambda s, family: purex.DuelingTopM(3, 1, family),
        [0.25, 0.625, 0.75],
        [0.5, 0.625, 0.75],
        ("bounded",),
        "fixed",
    ),
    "capped-best-arm": Case(
        _named("capped-best-arm", cap=lambda s: level(s, 0.6875)),
        _CLEAR,
        _TIED,
        ("gaussian", "bounded", "exponential"),
    ),
    "unimodal-best-arm": Case(_named("unimodal-best-arm"), _CLEAR, _TIED, _ALL, "fixed"),
    "spectral-best-arm": Case(
        _named(
            "spectral-best-arm",
            edges=lambda s: list(itertools.pairwise(s.place)),
            smoothness=lambda s: 0.25 * s.unit**2,
        ),
        _CLEAR,
        _TIED,
    ),
    "best-set": Case(
        _named("best-set", sets=lambda s: [s.place[:2], s.place[1:3], s.place[2:]]),
        _CLEAR,
        [0.25, 0.625, 0.75, 0.625],
    ),
    "best-path": Case(
        lambda s, family: purex.make(
            "best-path", family=family, edges=placed(s, [[0, 1], [1, 3], [0, 2], [2, 3]]).tolist()
        ),
        _CLEAR,
        [0.25, 0.625, 0.5, 0.375],
        ("gaussian",),
    ),
    "in a ball of squares": Case(
        lambda s, family: InBall(family, lambda x, u: cp.sum_squares(x) <= 0.13 * u**2, s),
        _CLEAR,
        _TIED,
    ),
    "in a 1-norm ball": Case(
        lambda s, family: InBall(family, lambda x, u: cp.norm1(x) <= 0.625 * u, s), _CLEAR, _TIED
    ),
}
PROJECTORS = ["auto", "constraints", "cvxpy"]
EVERY = [
    (name, family, projector)
    for name, case in CASES.items()
    for family in case.families
    for projector in PROJECTORS
    if family != "unknown" or projector == "auto"
]


def settings_for(name, family):
    for setting in SETTINGS:
        if CASES[name].order == "fixed":
            setting = setting._replace(place=STATED.place)
        # Waiting times are measured from zero.
        yield setting._replace(origin=0.0) if family == "exponential" else setting


def result_from_totals(name, family, projector, s, counts, means):
    structure = CASES[name].make(s, FAMILIES[family](s))
    experiment = purex.Experiment(structure, projector=projector)
    for arm, mean in enumerate(means):
        experiment.add_summary(s.place[arm], counts[arm], level(s, mean), sd=0.4 * s.unit)
    return experiment.result()


def is_the_stated_answer(name, family, s, answer):
    case = CASES[name]
    structure = case.make(s, FAMILIES[family](s))
    truth = level(s, np.array(case.clear))
    truth = truth if case.order == "fixed" else placed(s, truth)
    if structure.features is not None:
        sizes = np.abs(structure.features).max(axis=0)
        truth = np.linalg.lstsq(structure.features / sizes, truth)[0] / sizes
    return answer == structure.answer(truth)


@pytest.mark.parametrize(("name", "family", "projector"), EVERY)
def test_the_evidence_is_the_same_in_every_setting(name, family, projector):
    counts = [3000, 5000, 4000, 2000]
    result = functools.partial(result_from_totals, name, family, projector)
    stated = result(STATED, counts, CASES[name].clear)
    assert stated.decided
    for setting in settings_for(name, family):
        other = result(setting, counts, CASES[name].clear)
        assert other.decided and is_the_stated_answer(name, family, setting, other.answer)
        assert other.statistic == pytest.approx(stated.statistic, rel=1e-5), setting
        assert other.threshold == pytest.approx(stated.threshold, rel=1e-4), setting


@pytest.mark.parametrize(("name", "family", "projector"), [e for e in EVERY if CASES[e[0]].tie])
def test_an_exact_tie_is_never_decided(name, family, projector):
    rng = np.random.default_rng(0)
    for setting in [STATED, *settings_for(name, family)]:
        counts = (8 * 10 ** rng.integers(1, 12) * rng.integers(1, 4, 4)).tolist()
        result = result_from_totals(name, family, projector, setting, counts, CASES[name].tie)
        assert not result.decided, setting


def _coin_run(name, family, s, means, seed, budget):
    """Rewards take two values, so that estimates tie often. Each arm has its own stream."""
    streams = np.random.default_rng(seed).spawn(4)

    def pull(place):
        arm = s.place.index(place)
        return level(s, float(streams[arm].random() < means[arm]))

    return purex.run(CASES[name].make(s, FAMILIES[family](s)), pull, budget=budget, seed=0)


@pytest.mark.parametrize("name", CASES)
def test_whole_runs_on_discrete_rewards(name):
    case = CASES[name]
    family = case.families[0]
    # These means are inside every domain, which is a little narrower than the stated means.
    means = 0.5 + 0.9 * (np.array(case.clear) - 0.5)
    for seed, setting in enumerate(list(settings_for(name, family))[::2]):
        stated = _coin_run(name, family, STATED, means, seed, 20_000)
        other = _coin_run(name, family, setting, means, seed, 20_000)
        assert other.decided and is_the_stated_answer(name, family, setting, other.answer)
        # Rounding may break a tie between two arms the other way, and the runs then part.
        assert 0.5 < other.samples / stated.samples < 2


@pytest.mark.parametrize("family", [purex.Bernoulli(), purex.Poisson(), purex.Bounded(0, 7)])
@pytest.mark.parametrize("projector", ["auto", "constraints"])
def test_means_exactly_epsilon_apart_give_no_evidence_for_the_lower(family, projector):
    from purex.projection.projector import Projector

    for tenths in range(1, 4):
        engine = Projector(purex.BestArm(2, family, epsilon=tenths / 10), projector)
        engine.load(1)
        for hundredths in range(70):
            engine.set_inputs([100, 100], [(hundredths + 10 * tenths) / 100, hundredths / 100])
            assert engine.solve(0).value < 1e-12


@pytest.mark.parametrize("variances", [1e-8, "unknown"])
def test_a_difference_of_one_rounding_error_is_no_evidence(variances):
    experiment = purex.Experiment(purex.BestArm(2, purex.Gaussian(variances)))
    experiment.add_summary(0, 10**9, 1e9, sd=1e-4)
    experiment.add_summary(1, 10**9, np.nextafter(1e9, 2e9), sd=1e-4)
    assert not experiment.result().decided
