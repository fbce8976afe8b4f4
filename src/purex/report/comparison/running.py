"""Simulating several sampling rules and values of δ on one problem."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np

from purex import registry
from purex.arrays import as_delta
from purex.errors import InputError
from purex.report.comparison.result import Comparison
from purex.sampling.base import SamplingRule
from purex.simulation.checkpoint import Checkpoint
from purex.simulation.fingerprint import describe, digest
from purex.simulation.jobs import Job
from purex.simulation.simulate import plan, simulations_of
from purex.simulation.sweep import sweep
from purex.structure import Structure, check_structure_type


def compare(
    structure: Structure,
    mu: Any,
    sampling: Any = (None, "uniform"),
    delta: float | Iterable[float] = 0.01,
    runs: int = 100,
    seed: int | None = None,
    budget: int = 10**7,
    executor: Executor | None = None,
    *,
    stopping: Any = None,
    projector: str = "auto",
    costs: Any = None,
    max_cost: float | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> Comparison:
    """Simulate each sampling rule at each δ.

    Each simulation is the one that `simulate` gives for that rule, δ and seed.

    Parameters
    ----------
    structure : Structure
        The question.
    mu : array_like
        The true model: the arm means, or θ if the structure has features.
    sampling : sequence or dict, optional
        The sampling rules, as names or objects; or a dictionary from labels to them. The default
        compares "fws-guarded" with "uniform"; or "fws-blocks", if `stopping` is "betting".
    delta : float or iterable of float, default 0.01
        Each largest acceptable probability of a wrong answer.
    runs : int, default 100
        The number of runs of each rule at each δ.
    seed : int, optional
        Makes the result repeatable. Without one, a seed is drawn, or taken from `out`.
    budget : int, default 10**7
        A run ends undecided after this many pulls.
    executor : concurrent.futures.Executor, optional
        Where the runs are played. It does not affect the result. The default is this process.
    stopping : str or StoppingRule, optional
        The stopping rule of every run. The default is "mixture", which takes any sampling rule.
        With `sampling=None` too, purex runs only the pair of rules that serves best.
    projector : {"auto", "constraints", "cvxpy"}, default "auto"
        "constraints" ignores closed forms, and "cvxpy" solves every piece with cvxpy.
    costs : array_like, optional
        What one pull of each action costs. The table and the plots then compare costs.
    max_cost : float, optional
        A run ends undecided at the first pull that would take its cost past this.
    out : str or path, optional
        A folder in which finished runs are kept. Those that it already holds are not repeated.
    progress : callable, optional
        Called as ``progress(done, wanted)`` with the numbers of runs, as they finish.

    Returns
    -------
    Comparison
        A `Simulation` for each rule and δ, with tables and plots of them.

    Examples
    --------
    >>> import purex
    >>> rules = {"FWS": "fws", "round robin": "uniform"}
    >>> means = [1.0, 0.5, -2.0, -2.0]
    >>> comparison = purex.compare(purex.BestArm(4), means, rules, [0.1, 0.01], runs=20, seed=0)
    >>> len(comparison)
    4
    >>> comparison["FWS", 0.01].mean_samples < comparison["round robin", 0.01].mean_samples
    True
    """
    rules = _labelled(sampling, stopping)
    deltas = _distinct_deltas(delta)
    if not rules or not deltas:
        raise InputError("A comparison needs at least one sampling rule and one delta.")
    with contextlib.ExitStack() as stack:
        checkpoint = None
        if out is not None:
            checkpoint = stack.enter_context(contextlib.closing(Checkpoint(out)))
            seed = checkpoint.seed() if seed is None else seed
        if stopping is None and (sampling is None or _is_list_of_none(sampling)):
            stopping = _best_stopping(structure, projector, checkpoint)
            rules = _labelled(sampling, stopping)
        settings = (runs, seed, budget, projector, costs, max_cost)
        planned = plan(structure, mu, list(rules.values()), stopping, deltas, *settings)
        # A rule has one job for all values of δ, or one for each if its choices depend on δ.
        labelled = [
            (label, job) for label in rules for job in planned if job.sampling is rules[label]
        ]
        jobs = {job_name(label, job): job for label, job in labelled}
        identity = {} if checkpoint is None else _identity(planned[0], deltas)
        logbooks = sweep(jobs, identity, executor, checkpoint, progress)
    simulations = {
        (label, each.delta): each
        for label, job in labelled
        for each in simulations_of(job, logbooks[job_name(label, job)], label)
    }
    in_order = [simulations[label, each] for label in rules for each in deltas]
    return Comparison(in_order, dict(labelled))


def _is_list_of_none(sampling: Any) -> bool:
    return isinstance(sampling, list | tuple) and len(sampling) == 1 and sampling[0] is None


def _best_stopping(structure: Structure, projector: str, checkpoint: Checkpoint | None) -> Any:
    """The stopping rule that serves best, unless a checkpoint was begun with the general one."""
    check_structure_type(structure)
    best = registry.rules_for(structure, projector=projector)[1]
    if checkpoint is not None and checkpoint.names_another("stopping rule", digest(best)):
        return None
    return best


def job_name(label: str, job: Job) -> str:
    """The name under which a checkpoint keeps the job's runs."""
    return f"{label} at {', '.join(map(repr, job.deltas))}"


def _identity(job: Job, deltas: Sequence[float]) -> dict[str, Any]:
    """What a checkpoint must match to be continued: all that the jobs have in common."""
    shared = {key: value for key, value in describe(job).items() if key != "sampling rule"}
    return {"kind": "comparison", **shared, "delta": sorted(deltas, reverse=True)}


def _distinct_deltas(delta: Any) -> list[float]:
    """One δ or several, checked, in the order given."""
    several = np.iterable(delta) and not isinstance(delta, str)
    return list(dict.fromkeys(map(as_delta, delta if several else [delta])))


def _labelled(sampling: Any, stopping: Any) -> dict[str, SamplingRule]:
    """The rules by label. One that is given without a label goes by its name."""
    if isinstance(sampling, Mapping):
        return {str(label): registry.rules(rule, stopping)[0] for label, rule in sampling.items()}
    several = isinstance(sampling, Iterable) and not isinstance(sampling, str)
    rules: dict[str, SamplingRule] = {}
    for given in sampling if several else [sampling]:
        rule = registry.rules(given, stopping)[0]
        label = rule.name or type(rule).__name__
        if label in rules:
            raise InputError(
                f"The rule {label!r} is given twice. To compare its settings in Python, pass a "
                "dictionary from labels to rules."
            )
        rules[label] = rule
    return rules
