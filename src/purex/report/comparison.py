"""Several sampling rules and values of δ on one problem."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np

from purex import registry
from purex.arrays import as_delta, brief
from purex.bound import LowerBound, lower_bound
from purex.errors import InputError, PluginError, SolverError, suggestion
from purex.files.tables.write import format_rows
from purex.files.text import printable
from purex.report.text_tables import Sheet, count, for_stdout, markdown
from purex.sampling.base import SamplingRule
from purex.simulation.checkpoint import Checkpoint
from purex.simulation.fingerprint import describe
from purex.simulation.jobs import Job
from purex.simulation.simulate import Simulation, plan, simulations_of
from purex.simulation.sweep import Progress, sweep
from purex.structure import Structure

_FIELDS = (
    *("sampling", "stopping", "delta", "runs", "mean_samples", "stderr", "median_samples"),
    *("max_samples", "errors", "undecided", "guarantee", "budget", "seed"),
)
_MOST_ARMS_TO_BOUND = 1000  # past this, T* can take longer than the runs


class Comparison:
    """What `compare` returns: a `Simulation` for each rule and δ, as `comparison[rule, delta]`."""

    def __init__(self, simulations: Sequence[Simulation], jobs: Mapping[str, Job]) -> None:
        self._simulations, self._jobs = list(simulations), jobs
        self._job = next(iter(jobs.values()))
        #: The rules' labels, and the values of δ, in the order given.
        self.sampling = list(dict.fromkeys(each.sampling for each in simulations))
        self.deltas = list(dict.fromkeys(each.delta for each in simulations))
        self.seed = self._job.seed

    def __iter__(self) -> Iterator[Simulation]:
        return iter(self._simulations)

    def __len__(self) -> int:
        return len(self._simulations)

    def __getitem__(self, key: str | tuple[str, float]) -> Simulation:
        """The δ may be left out if there is only one."""
        rule, delta = key if isinstance(key, tuple) else (key, None)
        if rule not in self.sampling:
            raise _MissingError(f"No rule {brief(rule)}. {suggestion(str(rule), self.sampling)}")
        found = [each for each in self if each.sampling == rule and delta in (None, each.delta)]
        if len(found) != 1:
            raise _MissingError(f"Write comparison[{rule!r}, delta], with one of {self.deltas}.")
        return found[0]

    def rows(self) -> list[dict[str, Any]]:
        """A summary of each simulation."""
        return [
            {name: getattr(each, name) for name in _FIELDS}
            | {"allocation": each.allocation.tolist()}
            for each in self
        ]

    def to_csv(self, arms: Sequence[str] | None = None) -> str:
        """The rows with every digit, and a column for each arm's share."""
        return format_rows(*self._flat(arms))

    def to_markdown(self) -> str:
        remarks = "\n".join(map(markdown, self._remarks().splitlines()))
        return f"{self._sheet().markdown()}\n{remarks}\n"

    def to_latex(self) -> str:
        remarks = "".join(f"% {line}\n" for line in self._remarks().splitlines())
        return self._sheet().latex() + remarks.replace("δ", "delta")

    def to_pandas(self) -> Any:
        try:
            import pandas
        except ImportError:
            raise PluginError("to_pandas needs pandas: pip install pandas") from None
        return pandas.DataFrame(self.rows())

    def plot(
        self,
        path: str | os.PathLike[str] | None = None,
        panels: Sequence[str] | None = None,
        *,
        delta: float | None = None,
        arms: Sequence[str] | None = None,
    ) -> Any:
        """A matplotlib figure, also saved if there is a path. `delta` defaults to the smallest."""
        from purex.report.panels import draw

        return draw(self, path, panels, min(self.deltas) if delta is None else delta, arms)

    def __repr__(self) -> str:
        # Windows writes files and pipes in a code page that has no Greek.
        sheet = self._sheet()
        header = [name.replace("δ", "delta") for name in sheet.header]
        rows = [[for_stdout(cell) for cell in row] for row in sheet.rows]
        remarks = for_stdout(self._remarks().replace("δ", "delta"))
        return f"{Sheet(header, rows).text()}\n\n{remarks}"

    @functools.cached_property
    def _bound(self) -> LowerBound | None:
        job = self._job
        if job.structure.n_arms > _MOST_ARMS_TO_BOUND:
            return None
        try:
            return lower_bound(job.structure, job.truth, projector=job.projector)
        except SolverError:
            return None

    def _fewest(self, delta: float) -> float:
        """The lower bound on the mean number of samples; NaN if it is not known."""
        return np.nan if self._bound is None else fewest(self._bound.characteristic_time, delta)

    def _job_at(self, rule: str, delta: float) -> Job:
        return dataclasses.replace(self._jobs[rule], deltas=(delta,))

    def _names(self, arms: Sequence[str] | None) -> list[str]:
        n_arms = self._job.structure.n_arms
        if arms is not None and len(arms) != n_arms:
            raise InputError(f"There are {len(arms)} names for {n_arms} arms.")
        return [str(name) for name in (range(n_arms) if arms is None else arms)]

    def _flat(self, arms: Sequence[str] | None) -> tuple[list[str], list[list[object]]]:
        header = [*_FIELDS, *(f"share of {name}" for name in self._names(arms))]
        rows = [[*(row[name] for name in _FIELDS), *row["allocation"]] for row in self.rows()]
        return header, [[cell if cell == cell else None for cell in row] for row in rows]

    def _sheet(self) -> Sheet:
        header = ["sampling", "δ", "mean samples", "median", "max", "errors", "undecided"]
        rows = [
            [
                each.sampling,
                f"{each.delta:g}",
                f"{'at least ' if each.undecided else ''}{mean_and_error(each)}",
                *map(count, (each.median_samples, each.max_samples, each.errors, each.undecided)),
                count(self._fewest(each.delta)),
            ]
            for each in self
        ]
        return Sheet([*header, "lower bound"], rows)

    def _remarks(self) -> str:
        first = self._simulations[0]
        lines = [
            f"{first.runs:,} run{'s' * (first.runs > 1)} each, seed {first.seed}; "
            "± is one standard error.",
            f"Stopping rule: {printable(first.stopping)} ({first.guarantee}"
            + (")." if first.guarantee == "proven" else "; the error rate may exceed δ)."),
        ]
        if any(each.undecided for each in self):
            lines.append(f"Undecided runs count at the budget, {first.budget:,} samples.")
        return "\n".join(lines)


class _MissingError(InputError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


def fewest(characteristic_time: float, delta: float) -> float:
    """T*·kl(δ, 1 − δ)."""
    information = (1 - 2 * delta) * (np.log1p(-delta) - np.log(delta))
    return float(characteristic_time * information) if delta < 0.5 else 0.0


def mean_and_error(simulation: Simulation) -> str:
    return f"{count(simulation.mean_samples)} ± {count(simulation.stderr)}"


def compare(
    structure: Structure,
    mu: Any,
    sampling: Any = (registry.DEFAULT_SAMPLING, "uniform"),
    delta: float | Iterable[float] = 0.01,
    runs: int = 100,
    seed: int | None = None,
    budget: int = 10**7,
    executor: Executor | None = None,
    *,
    stopping: Any = None,
    projector: str = "auto",
    out: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Simulate each sampling rule at each δ.

    `sampling` is a list of names and objects, or a dictionary from labels to them. Finished runs
    are kept in the folder `out`, and not repeated. `progress(done, wanted)` is told of the runs.
    """
    rules = _labelled(sampling)
    given: Any = delta if np.iterable(delta) and not isinstance(delta, str) else [delta]
    deltas = list(dict.fromkeys(map(as_delta, given)))
    if not rules or not deltas:
        raise InputError("A comparison needs at least one sampling rule and one delta.")
    with contextlib.nullcontext() if out is None else contextlib.closing(Checkpoint(out)) as kept:
        seed = kept.seed() if seed is None and kept is not None else seed
        settings = deltas, runs, seed, budget, projector
        planned = plan(structure, mu, list(rules.values()), stopping, *settings)
        identity = {} if kept is None else _identity(planned[0], deltas)
        labelled = [
            (label, job) for label in rules for job in planned if job.sampling is rules[label]
        ]
        jobs = {job_name(label, job): job for label, job in labelled}
        logbooks = sweep(jobs, identity, executor, kept, progress)
    found = {
        (label, each.delta): each
        for label, job in labelled
        for each in simulations_of(job, logbooks[job_name(label, job)], label)
    }
    return Comparison([found[label, at] for label in rules for at in deltas], dict(labelled))


def job_name(label: str, job: Job) -> str:
    return f"{label} at {', '.join(map(repr, job.deltas))}"


def _identity(job: Job, deltas: Sequence[float]) -> dict[str, Any]:
    shared = {key: value for key, value in describe(job).items() if key != "sampling rule"}
    return {"kind": "comparison", **shared, "delta": sorted(deltas, reverse=True)}


def _labelled(sampling: Any) -> dict[str, SamplingRule]:
    if isinstance(sampling, Mapping):
        return {str(label): registry.sampling_rule(rule) for label, rule in sampling.items()}
    several = isinstance(sampling, Iterable) and not isinstance(sampling, str)
    rules: dict[str, SamplingRule] = {}
    for rule in map(registry.sampling_rule, sampling if several else [sampling]):
        label = rule.name or type(rule).__name__
        if label in rules:
            raise InputError(
                f"The rule {label!r} is given twice. To compare its settings in Python, pass a "
                "dictionary from labels to rules."
            )
        rules[label] = rule
    return rules
