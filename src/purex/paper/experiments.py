"""The six instances, as they were really run, and where we knowingly differ."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from purex.arrays import Floats, Matrix
from purex.bound import lower_bound
from purex.families import Bernoulli
from purex.sampling.baselines.lingame_c import ConvexLinGame
from purex.sampling.baselines.mirror_ascent import MirrorAscent
from purex.sampling.baselines.xy_adaptive import PhaseEnd
from purex.structure import Structure
from purex.structures.best_arm import BestArm
from purex.structures.linear_best_arm import LinearBestArm
from purex.structures.linear_threshold import LinearThreshold
from purex.structures.lipschitz_best_arm import LipschitzBestArm

# The paper's tables have a row for each of these values of δ, and the Lipschitz ones for two.
_DELTAS = (0.1, 0.01, 0.001, 0.0001)
_LIPSCHITZ_DELTAS = _DELTAS[:2]

# The linear instances have θ of this length.
_DIMENSION = 6

# These are the paper's labels for the rules that it runs on unstructured problems.
_UNSTRUCTURED_RULES = {
    "FWS": "fws",
    "T-D": "track-and-stop",
    "D-C": "game",
    "M-C": "mirror-ascent",
    "O-C": "optimistic-track-and-stop",
    "RR": "uniform",
}

_NOTE_ON_MIRROR_ASCENT = "M-C is told the true T*, as in the paper."


@dataclass(frozen=True)
class Method:
    """What the paper runs under one label: the structure that it assumes, and its rules."""

    structure: Structure
    sampling: Any
    stopping: Any = "heuristic"


class TableInfo(NamedTuple):
    """A table's number in the paper, and our notes on it."""

    number: int
    notes: list[str]


@dataclass(frozen=True, kw_only=True, eq=False)
class Instance:
    """One problem of the paper, with the methods that are run on it."""

    name: str
    title: str
    #: The structure of the lower bound. A method may assume another.
    structure: Structure
    truth: Floats
    #: The methods, by the paper's labels.
    methods: dict[str, Method]
    #: The number of runs behind each published mean.
    runs: int
    deltas: tuple[float, ...]
    samples_table: TableInfo
    allocations_table: TableInfo
    #: The number of its box plot of stopping times.
    box_plot: str
    #: The numbers of its figures of forced rounds and of active pieces, if it has them.
    round_figures: tuple[str, str] | None = None


def _methods(structure: Structure, rules: dict[str, Any]) -> dict[str, Method]:
    """The methods that differ only in their sampling rule."""
    return {label: Method(structure, rule) for label, rule in rules.items()}


def _soare_features(angle: float) -> Matrix:
    """The arms of Soare et al.: the unit vectors, and one more at a small angle to the first."""
    near_first = np.zeros(_DIMENSION)
    near_first[:2] = np.cos(angle), np.sin(angle)
    return np.vstack([np.eye(_DIMENSION), near_first])


def bernoulli() -> Instance:
    """The best of five Bernoulli arms."""
    structure = BestArm(5, Bernoulli())
    note_on_start = (
        "The published runs pull each arm until it has shown a 0 and a 1. Ours pull each once, "
        "and take means of 0 and 1 as they come."
    )
    return Instance(
        name="bernoulli",
        title="Bernoulli best arm",
        structure=structure,
        truth=np.array([0.3, 0.21, 0.2, 0.19, 0.18]),
        methods=_methods(structure, _UNSTRUCTURED_RULES),
        runs=3000,
        deltas=_DELTAS,
        samples_table=TableInfo(2, [note_on_start, _NOTE_ON_MIRROR_ASCENT]),
        allocations_table=TableInfo(
            3, ["The first entry of ω* is misprinted: it should read 33.59."]
        ),
        box_plot="3a",
        round_figures=("1", "2"),
    )


def gaussian() -> Instance:
    """The best of four Gaussian arms."""
    structure = BestArm(4)
    return Instance(
        name="gaussian",
        title="Gaussian best arm",
        structure=structure,
        truth=np.array([1, 0.85, 0.8, 0.7]),
        methods=_methods(structure, _UNSTRUCTURED_RULES),
        runs=1000,
        deltas=_DELTAS,
        samples_table=TableInfo(4, [_NOTE_ON_MIRROR_ASCENT]),
        allocations_table=TableInfo(5, []),
        box_plot="3b",
    )


def linear() -> Instance:
    """The best of seven linear arms, of which two point nearly the same way."""
    structure = LinearBestArm(_soare_features(0.1))
    rules = {"FWS": "fws", "LT": "lazy-track-and-stop", "CG-C": "lingame-c", "Lk-C": "lingame"}
    notes_on_samples = [
        "This is also Table 1. The published runs use θ = 2e₁, and so do ours; the text says e₁.",
        "FWS is better than published. The authors' code never inverts the design matrix, so its "
        "gradients are wrong; ours are those of Algorithm 1.",
        "The published lower bounds come from the same fault, and are 8% too low.",
        "We estimate θ by least squares, as the text does. The published runs add a ridge of 1.",
        "XY-A stops by its own rule, which has no proof, and only at the end of a phase.",
    ]
    notes_on_allocations = [
        "The published FWS and ω* come from the faulty design matrix: that ω* needs 22% more "
        "samples than the optimum.",
    ]
    return Instance(
        name="linear",
        title="Linear best arm",
        structure=structure,
        truth=2 * np.eye(_DIMENSION)[0],
        methods=_methods(structure, rules)
        | {
            "XY-A": Method(structure, "xy-adaptive", PhaseEnd()),
            "RR": Method(structure, "uniform"),
        },
        runs=1000,
        deltas=_DELTAS,
        samples_table=TableInfo(6, notes_on_samples),
        allocations_table=TableInfo(7, notes_on_allocations),
        box_plot="6a",
        round_figures=("4", "5"),
    )


def threshold() -> Instance:
    """Which of seven linear arms have a mean above 0.9."""
    structure = LinearThreshold(_soare_features(0.01), 0.9)
    rules = {"FWS": "fws", "CG-C": ConvexLinGame(n_answers=64), "Lk-C": "lingame", "RR": "uniform"}
    notes_on_samples = [
        "The published CG-C and Lk-C sample for the six coordinates of θ, ours for the seven arms. "
        "CG-C allows for 64 answers in both.",
        "The published FWS has the faulty design matrix of Table 6, to little effect here. It "
        "forces exploration when t is a square; ours when ⌊t/K⌋ is, as Algorithm 1 says.",
    ]
    notes_on_allocations = [
        "Arms 1 and 7 are nearly the same, so compare only their sum. The published ω* needs 3% "
        "more samples than the optimum."
    ]
    return Instance(
        name="threshold",
        title="Linear threshold",
        structure=structure,
        truth=np.eye(_DIMENSION)[0],
        methods=_methods(structure, rules),
        runs=1000,
        deltas=_DELTAS,
        samples_table=TableInfo(8, notes_on_samples),
        allocations_table=TableInfo(9, notes_on_allocations),
        box_plot="6b",
    )


_NOTES_ON_LIPSCHITZ_METHODS = [
    "FWS and M-C raise the Lipschitz constant to the estimate's steepest slope, as the paper does. "
    "'FWS, fitted' is purex's default, which fits the estimate to the stated constant instead, and "
    "'guarded' is fws-guarded with that default.",
    "T-D ignores the structure, and M-C is told the unstructured T*, as in the published runs.",
]
_NOTE_ON_LONG_RUNS = (
    "A few very long runs hold many of the samples of FWS and T-D, so their shares are noisy."
)


def _lipschitz_methods(positions: Floats, constant: float, truth: Floats) -> dict[str, Method]:
    """The paper's three methods, and then two with purex's own way of fitting the estimate."""
    fitted = LipschitzBestArm(positions, constant)
    inflated = LipschitzBestArm(positions, constant, inflate=True)
    unstructured = BestArm(len(truth))
    unstructured_time = round(lower_bound(unstructured, truth).characteristic_time)
    return {
        "FWS": Method(inflated, "fws"),
        "M-C": Method(inflated, MirrorAscent(characteristic_time=unstructured_time)),
        "T-D": Method(unstructured, "track-and-stop"),
        "FWS, fitted": Method(fitted, "fws"),
        "guarded": Method(fitted, "fws-guarded"),
    }


def l1() -> Instance:
    """Twenty evenly spaced arms on a damped cosine."""
    positions = 1.25 + 0.25 * np.arange(20)
    constant = 0.9
    # Rounding gives the same means on every platform, whatever the last digit of its cosines.
    truth = np.round(9 * np.cos(positions) / (positions**2 + 10), 12)
    gain = "The structure lowers T* by only 1%, so the gain over T-D is not an asymptotic one."
    misprint = "The paper prints −0.58 for the means of arms 5 and 10; they are −0.375 and −0.379."
    return Instance(
        name="l1",
        title="Lipschitz L1",
        structure=LipschitzBestArm(positions, constant),
        truth=truth,
        methods=_lipschitz_methods(positions, constant, truth),
        runs=100,
        deltas=_LIPSCHITZ_DELTAS,
        samples_table=TableInfo(10, [*_NOTES_ON_LIPSCHITZ_METHODS, gain]),
        allocations_table=TableInfo(11, [misprint, _NOTE_ON_LONG_RUNS]),
        box_plot="11a",
        round_figures=("9", "10"),
    )


def l2() -> Instance:
    """One best arm, far from a cluster of nine that are nearly equal."""
    positions = np.array([0.0, *range(96, 105)])
    constant = 0.01
    truth = np.array([1.06, *[0.99] * 4, 1, *[0.99] * 4])
    notes_on_samples = [
        "We have no copy of this table's figures. The text says that FWS beats M-C and needs "
        "about a third of T-D's samples.",
        "Under FWS and T-D a rare run lasts a million rounds or more, so a mean of 100 runs is "
        "unstable, and so is that ratio. Compare the medians.",
        "The columns are those of Table 10.",
    ]
    return Instance(
        name="l2",
        title="Lipschitz L2",
        structure=LipschitzBestArm(positions, constant),
        truth=truth,
        methods=_lipschitz_methods(positions, constant, truth),
        runs=100,
        deltas=_LIPSCHITZ_DELTAS,
        samples_table=TableInfo(13, notes_on_samples),
        allocations_table=TableInfo(12, [_NOTE_ON_LONG_RUNS]),
        box_plot="11b",
    )


#: The function that builds each instance, by the name that --only takes.
INSTANCES = {make.__name__: make for make in (bernoulli, gaussian, linear, threshold, l1, l2)}
