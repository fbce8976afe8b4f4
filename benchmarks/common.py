"""The problems of the tests, and the measures that several benchmarks take."""

import sys
import time
from pathlib import Path

import purex

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from problems import (
    BERNOULLI,
    GAUSSIAN,
    L1,
    L2,
    LINEAR,
    LINEAR_THRESHOLD,
    ListedBestArm,
    PlainBestArm,
)

__all__ = ["L1", "L2", "PAPER", "PROBLEMS", "ListedBestArm", "PlainBestArm", "inflated", "timed"]

PAPER = {"sampling": "fws", "stopping": "heuristic"}
PROBLEMS = {
    "Bernoulli": BERNOULLI,
    "Gaussian": GAUSSIAN,
    "Linear best arm": LINEAR,
    "Linear threshold": LINEAR_THRESHOLD,
    "L1": L1,
    "L2": L2,
}


def inflated(problem):
    structure, means = problem
    constant = structure.lipschitz_constant
    return purex.LipschitzBestArm(structure.positions, constant, inflate=True), means


def timed(problem, runs, **options):
    """Processor microseconds per round over whole runs (once numba has compiled), and the runs."""
    warm_up = options | {"budget": problem[0].n_arms + 200}
    purex.simulate(*problem, runs=1, seed=0, **warm_up)
    start = time.process_time()
    simulation = purex.simulate(*problem, runs=runs, seed=1, **options)
    return 1e6 * (time.process_time() - start) / simulation.samples.sum(), simulation
