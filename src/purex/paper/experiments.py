"""The six instances, as they were really run, and where we knowingly differ."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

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

_FOUR = (0.1, 0.01, 0.001, 0.0001)
_UNSTRUCTURED = {
    "FWS": "fws",
    "T-D": "track-and-stop",
    "D-C": "game",
    "M-C": "mirror-ascent",
    "O-C": "optimistic-track-and-stop",
    "RR": "uniform",
}
_TOLD = "M-C is told the true T*, as in the paper."


@dataclass(frozen=True)
class Column:
    structure: Structure
    sampling: Any
    stopping: Any = "heuristic"


@dataclass(frozen=True, eq=False)
class Instance:
    name: str
    title: str
    structure: Structure  # that of the lower bound
    truth: Floats
    columns: dict[str, Column]
    runs: int
    deltas: tuple[float, ...]
    #: The numbers of its tables of samples and of allocations, and the notes on each.
    tables: tuple[int, int]
    notes: tuple[list[str], list[str]]
    #: The numbers of its box plot, and of its two figures on the rounds of FWS, if it has them.
    figures: tuple[str, ...]


def _columns(structure: Structure, rules: dict[str, Any]) -> dict[str, Column]:
    return {label: Column(structure, rule) for label, rule in rules.items()}


def _soare(angle: float) -> Matrix:
    return np.vstack([np.eye(6), [np.cos(angle), np.sin(angle), 0, 0, 0, 0]])


def bernoulli() -> Instance:
    structure = BestArm(5, Bernoulli())
    start = (
        "The published runs pull each arm until it has shown a 0 and a 1. Ours pull each once, "
        "and take means of 0 and 1 as they come."
    )
    return Instance(
        name="bernoulli",
        title="Bernoulli best arm",
        structure=structure,
        truth=np.array([0.3, 0.21, 0.2, 0.19, 0.18]),
        columns=_columns(structure, _UNSTRUCTURED),
        runs=3000,
        deltas=_FOUR,
        tables=(2, 3),
        notes=([start, _TOLD], ["The first entry of ω* is misprinted: it should read 33.59."]),
        figures=("3a", "1", "2"),
    )


def gaussian() -> Instance:
    structure = BestArm(4)
    return Instance(
        name="gaussian",
        title="Gaussian best arm",
        structure=structure,
        truth=np.array([1, 0.85, 0.8, 0.7]),
        columns=_columns(structure, _UNSTRUCTURED),
        runs=1000,
        deltas=_FOUR,
        tables=(4, 5),
        notes=([_TOLD], []),
        figures=("3b",),
    )


def linear() -> Instance:
    structure = LinearBestArm(_soare(0.1))
    rules = {"FWS": "fws", "LT": "lazy-track-and-stop", "CG-C": "lingame-c", "Lk-C": "lingame"}
    samples = [
        "This is also Table 1. The published runs use θ = 2e₁, and so do ours; the text says e₁.",
        "FWS is better than published. The authors' code never inverts the design matrix, so its "
        "gradients are wrong; ours are those of Algorithm 1.",
        "The published lower bounds come from the same fault, and are 8% too low.",
        "We estimate θ by least squares, as the text does. The published runs add a ridge of 1.",
        "XY-A stops by its own rule, which has no proof, and only at the end of a phase.",
    ]
    shares = [
        "The published FWS and ω* come from the faulty design matrix: that ω* needs 22% more "
        "samples than the optimum.",
    ]
    return Instance(
        name="linear",
        title="Linear best arm",
        structure=structure,
        truth=2 * np.eye(6)[0],
        columns=_columns(structure, rules)
        | {
            "XY-A": Column(structure, "xy-adaptive", PhaseEnd()),
            "RR": Column(structure, "uniform"),
        },
        runs=1000,
        deltas=_FOUR,
        tables=(6, 7),
        notes=(samples, shares),
        figures=("6a", "4", "5"),
    )


def threshold() -> Instance:
    structure = LinearThreshold(_soare(0.01), 0.9)
    rules = {"FWS": "fws", "CG-C": ConvexLinGame(n_answers=64), "Lk-C": "lingame", "RR": "uniform"}
    samples = [
        "The published CG-C and Lk-C sample for the six coordinates of θ, ours for the seven arms. "
        "CG-C allows for 64 answers in both.",
        "The published FWS has the faulty design matrix of Table 6, to little effect here. It "
        "forces exploration when t is a square; ours when ⌊t/K⌋ is, as Algorithm 1 says.",
    ]
    shares = [
        "Arms 1 and 7 are nearly the same, so compare only their sum. The published ω* needs 3% "
        "more samples than the optimum."
    ]
    return Instance(
        name="threshold",
        title="Linear threshold",
        structure=structure,
        truth=np.eye(6)[0],
        columns=_columns(structure, rules),
        runs=1000,
        deltas=_FOUR,
        tables=(8, 9),
        notes=(samples, shares),
        figures=("6b",),
    )


_LIPSCHITZ = [
    "FWS and M-C raise the Lipschitz constant to the estimate's steepest slope, as the paper does. "
    "'FWS, fitted' is purex's default, which fits the estimate to the stated constant instead, and "
    "'guarded' is fws-guarded with that default.",
    "T-D ignores the structure, and M-C is told the unstructured T*, as in the published runs.",
]
_TAIL = "A few very long runs hold many of the samples of FWS and T-D, so their shares are noisy."


def _lipschitz(positions: Floats, constant: float, truth: Floats) -> dict[str, Any]:
    fitted, plain = LipschitzBestArm(positions, constant), BestArm(len(truth))
    inflated = LipschitzBestArm(positions, constant, inflate=True)
    time = round(lower_bound(plain, truth).characteristic_time)
    columns = {
        "FWS": Column(inflated, "fws"),
        "M-C": Column(inflated, MirrorAscent(characteristic_time=time)),
        "T-D": Column(plain, "track-and-stop"),
        "FWS, fitted": Column(fitted, "fws"),
        "guarded": Column(fitted, "fws-guarded"),
    }
    return {"structure": fitted, "truth": truth, "columns": columns, "runs": 100}


def l1() -> Instance:
    positions = 1.25 + 0.25 * np.arange(20)
    gain = "The structure lowers T* by only 1%, so the gain over T-D is not an asymptotic one."
    misprint = "The paper prints −0.58 for the means of arms 5 and 10; they are −0.375 and −0.379."
    return Instance(
        name="l1",
        title="Lipschitz L1",
        **_lipschitz(positions, 0.9, np.round(9 * np.cos(positions) / (positions**2 + 10), 12)),
        deltas=_FOUR[:2],
        tables=(10, 11),
        notes=([*_LIPSCHITZ, gain], [misprint, _TAIL]),
        figures=("11a", "9", "10"),
    )


def l2() -> Instance:
    truth = np.array([1.06, *[0.99] * 4, 1, *[0.99] * 4])
    samples = [
        "We have no copy of this table's figures. The text says that FWS beats M-C and needs "
        "about a third of T-D's samples.",
        "Under FWS and T-D a rare run lasts a million rounds or more, so a mean of 100 runs is "
        "unstable, and so is that ratio. Compare the medians.",
    ]
    return Instance(
        name="l2",
        title="Lipschitz L2",
        **_lipschitz(np.array([0.0, *range(96, 105)]), 0.01, truth),
        deltas=_FOUR[:2],
        tables=(13, 12),
        notes=([*samples, "The columns are those of Table 10."], [_TAIL]),
        figures=("11b",),
    )


INSTANCES = {make.__name__: make for make in (bernoulli, gaussian, linear, threshold, l1, l2)}
