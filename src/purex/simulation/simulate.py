"""Many runs on known means."""

from __future__ import annotations

import math
import secrets
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from purex import limits, registry
from purex.actions import actions_of, as_max_cost, count_listed_actions, uses_pool
from purex.arrays import Floats, Ints, IntTable, as_count, as_delta
from purex.errors import InputError
from purex.projection.inputs import as_model
from purex.simulation.dispatch import dispatch
from purex.simulation.jobs import CORRECT, UNDECIDED, Job, Logbook
from purex.structure import Structure, check_structure_type

# A seed that purex chooses has this many bits, so that it is short enough to type again.
_SEED_BITS = 32
# The engine counts samples in doubles, which hold every whole number up to this.
_MAX_BUDGET = 2**53


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Simulation:
    """Independent runs of one rule at one δ.

    `simulate` returns one, and a `Comparison` holds one for each rule and δ.

    Attributes
    ----------
    samples : ndarray of int, of shape (runs,)
        The pulls that each run took. An undecided run counts where it was cut off, so the mean is
        then too low.
    cost : ndarray of float, of shape (runs,)
        What each run spent. Without `costs`, each pull costs one.
    decided : ndarray of bool, of shape (runs,)
        Whether each run accepted an answer within the budget and `max_cost`.
    correct : ndarray of bool, of shape (runs,)
        Whether it accepted a right one. An undecided run is neither correct nor an error.
    counts : ndarray of int, of shape (runs, n_arms)
        The rewards of each arm in each run.
    pulls : ndarray of int, of shape (runs, n_actions), or None
        The pulls of each action in each run. It is None if the actions are too many to list.
    sampling, stopping : str
        The names of the rules.
    guarantee : str
        Whether the stopping rule's bound on errors is "proven" or "heuristic".
    delta : float
        The largest acceptable probability of a wrong answer.
    budget : int
        The most samples that a run could take.
    max_cost : float or None
        The most that a run could spend.
    seed : int
        The seed that repeats these runs, even if none was given.
    runs, errors, undecided : int
        How many runs there are, how many accepted a wrong answer, and how many were cut off.
    mean_samples, stderr, median_samples : float
        The mean of `samples`, its standard error, and their median.
    max_samples : int
        The largest of `samples`.
    mean_cost, cost_stderr : float
        The mean of `cost`, and its standard error.
    allocation : ndarray of float, of shape (n_arms,)
        Each arm's share of the rewards of all the runs.

    Examples
    --------
    >>> import purex
    >>> simulation = purex.simulate(purex.BestArm(3), [0.0, 0.5, 2.0], runs=5, seed=1)
    >>> simulation.runs, simulation.errors, simulation.undecided
    (5, 0, 0)
    >>> simulation.counts.shape
    (5, 3)
    """

    samples: Ints
    cost: Floats
    decided: NDArray[np.bool_]
    correct: NDArray[np.bool_]
    counts: IntTable
    pulls: IntTable | None
    sampling: str
    stopping: str
    guarantee: str
    delta: float
    budget: int
    max_cost: float | None
    seed: int

    @property
    def runs(self) -> int:
        """How many runs there are."""
        return len(self.samples)

    @property
    def errors(self) -> int:
        """How many runs accepted a wrong answer."""
        return int((self.decided & ~self.correct).sum())

    @property
    def undecided(self) -> int:
        """How many runs were cut off by the budget or by `max_cost`."""
        return int((~self.decided).sum())

    @property
    def mean_samples(self) -> float:
        """The mean number of samples in a run."""
        return float(self.samples.mean())

    @property
    def stderr(self) -> float:
        """The standard error of `mean_samples`; NaN for a single run."""
        return _standard_error(self.samples)

    @property
    def mean_cost(self) -> float:
        """The mean cost of a run."""
        return float(self.cost.mean())

    @property
    def cost_stderr(self) -> float:
        """The standard error of `mean_cost`; NaN for a single run."""
        return _standard_error(self.cost)

    @property
    def median_samples(self) -> float:
        """The median number of samples in a run."""
        return float(np.median(self.samples))

    @property
    def max_samples(self) -> int:
        """The number of samples in the longest run."""
        return int(self.samples.max())

    @property
    def allocation(self) -> Floats:
        """Each arm's share of the rewards of all the runs."""
        return np.asarray(self.counts.sum(axis=0) / max(self.counts.sum(), 1))

    def __repr__(self) -> str:
        # It is all printable ASCII, so it suits any terminal and any encoding.
        rules = f"{self.sampling}, {self.stopping}".encode("unicode_escape").decode("ascii")
        cost = ""
        if not np.array_equal(self.cost, self.samples):
            cost = f"cost {self.mean_cost:.6g} +/- {self.cost_stderr:.2g}, "
        return (
            f"Simulation({rules}, delta={self.delta:g}: {self.runs} runs, "
            f"{self.mean_samples:.1f} +/- {self.stderr:.1f} samples, {cost}{self.errors} errors, "
            f"{self.undecided} undecided)"
        )


def _standard_error(values: Ints | Floats) -> float:
    return float(values.std(ddof=1)) / math.sqrt(len(values)) if len(values) > 1 else math.nan


def simulate(
    structure: Structure,
    mu: Any,
    delta: float = 0.01,
    runs: int = 100,
    seed: int | None = None,
    budget: int = 10**7,
    executor: Executor | None = None,
    *,
    sampling: Any = None,
    stopping: Any = None,
    projector: str = "auto",
    costs: Any = None,
    max_cost: float | None = None,
) -> Simulation:
    """Run the experiment `runs` times on rewards drawn at the true model `mu`.

    Run i depends only on `seed` and i, so any executor gives the same result as none.

    Parameters
    ----------
    structure : Structure
        The question, with the family from which rewards are drawn.
    mu : array_like
        The true means of the arms; for a structure with features, θ.
    delta : float, default 0.01
        The largest acceptable probability of a wrong answer.
    runs : int, default 100
        How many independent experiments to run.
    seed : int, optional
        A whole number, zero or more. By default one is drawn, and the result reports it.
    budget : int, default 10**7
        The most pulls in a run. A run that spends them is undecided.
    executor : concurrent.futures.Executor, optional
        Workers to share the runs among. By default they are played in this thread.
    sampling : str or SamplingRule, optional
        The rule that chooses the arms.
    stopping : str or StoppingRule, optional
        The rule that accepts an answer. With neither rule given, purex picks the pair that serves
        best. With one, the other is the one that goes with it.
    projector : {"auto", "constraints", "cvxpy"}, default "auto"
        How the closest model of a piece is found. "auto" uses a closed form if there is one.
    costs : array_like, optional
        What one pull of each action costs. The sampling rule then minimises the expected cost.
    max_cost : float, optional
        The most that a run may spend. It ends undecided at the first pull that it cannot afford.

    Returns
    -------
    Simulation
        The samples and the outcome of each run.

    Examples
    --------
    >>> import purex
    >>> structure = purex.BestArm(3)
    >>> first = purex.simulate(structure, [0.0, 0.5, 2.0], runs=5, seed=1)
    >>> first.correct.tolist()
    [True, True, True, True, True]
    >>> again = purex.simulate(structure, [0.0, 0.5, 2.0], runs=5, seed=first.seed)
    >>> again.mean_samples == first.mean_samples
    True
    >>> priced = purex.simulate(structure, [0.0, 0.5, 2.0], seed=1, costs=[1, 1, 5], max_cost=60)
    >>> bool(priced.cost.max() <= 60)
    True
    """
    check_structure_type(structure)
    sampling, stopping = registry.rules_for(structure, sampling, stopping, projector)
    (job,) = plan(
        structure, mu, [sampling], stopping, [delta], runs, seed, budget, projector, costs, max_cost
    )
    logbook = Logbook(job)
    dispatch([job], [logbook.missing()], executor, lambda _, batch: logbook.record(batch))
    return simulations_of(job, logbook)[0]


def plan(
    structure: Structure,
    mu: Any,
    samplings: Sequence[Any],
    stopping: Any,
    deltas: Sequence[float],
    runs: int,
    seed: int | None,
    budget: int,
    projector: str = "auto",
    costs: Any = None,
    max_cost: float | None = None,
) -> list[Job]:
    """Check the arguments, and make a job for each trajectory that they need."""
    check_structure_type(structure)
    truth = as_model(structure, mu)
    runs = as_count("runs", runs)
    all_deltas = tuple(sorted({as_delta(delta) for delta in deltas}, reverse=True))
    seed = secrets.randbits(_SEED_BITS) if seed is None else as_count("seed", seed, 0)
    if budget is None:
        raise InputError("A simulation needs a budget, because a run on a tie never ends.")
    budget = as_count("budget", budget, 1, _MAX_BUDGET)
    if costs is not None:
        costs = actions_of(structure, costs).cost
    max_cost = as_max_cost(max_cost)
    n_listed = count_listed_actions(structure)
    if runs * (structure.n_arms + n_listed) * len(all_deltas) * len(samplings) > limits.MAX_COUNTS:
        kept = "arms and actions" if n_listed else "arms"
        raise InputError(
            f"{runs:,} runs of {structure.n_arms + n_listed:,} {kept} are too many to keep: runs × "
            f"{kept} × rules × values of delta may be at most {limits.MAX_COUNTS:,}."
        )
    # All the jobs have one stopping rule. Unless it is named, it goes with the first sampling rule.
    first, stopping = registry.rules(samplings[0], stopping)
    jobs = []
    settings = (runs, seed, budget, projector, costs, max_cost)
    for rule in [first, *map(registry.sampling_rule, samplings[1:])]:
        # A rule that aims at the stopping threshold pulls other arms at another δ, so it needs a
        # job for each. So do bets, which end at the threshold. Other trajectories serve every δ.
        depends_on_delta = rule.follows_threshold or stopping.needs_blocks
        groups = [(delta,) for delta in all_deltas] if depends_on_delta else [all_deltas]
        for group in groups:
            jobs.append(Job(structure, truth, rule, stopping, group, *settings))
    return jobs


def simulations_of(job: Job, logbook: Logbook, label: str = "") -> list[Simulation]:
    """A `Simulation` for each δ of a finished job. `label` replaces the sampling rule's name."""
    return [
        Simulation(
            **_spending_of(job, logbook, column),
            decided=logbook.verdicts[:, column] != UNDECIDED,
            correct=logbook.verdicts[:, column] == CORRECT,
            counts=logbook.counts[:, column],
            sampling=label or job.sampling.name or type(job.sampling).__name__,
            stopping=job.stopping.name or type(job.stopping).__name__,
            guarantee=job.stopping.guarantee,
            delta=delta,
            budget=job.budget,
            max_cost=job.max_cost,
            seed=job.seed,
        )
        for column, delta in enumerate(job.deltas)
    ]


def _spending_of(job: Job, logbook: Logbook, column: int) -> dict[str, Any]:
    """The fields of a `Simulation` that say what its runs pulled and paid."""
    counts = logbook.counts[:, column]
    if logbook.spending is None:
        samples = counts.sum(axis=1)
        return {"samples": samples, "cost": samples.astype(np.float64), "pulls": counts}
    spending = logbook.spending[:, column]
    pulls = spending["pulls"] if spending["pulls"].size else counts
    return {
        "samples": spending["samples"].copy(),
        "cost": spending["cost"].copy(),
        "pulls": None if uses_pool(job.structure) else pulls,
    }
