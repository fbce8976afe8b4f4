"""What `compare` returns."""

from __future__ import annotations

import dataclasses
import functools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from purex.arrays import Floats, brief
from purex.bound import Hardness, LowerBound
from purex.errors import InputError, PluginError, SolverError, suggestion
from purex.files.tables.write import format_rows
from purex.report import plots
from purex.report.comparison.panels import PanelData, check_panels, default_panels, draw_panels
from purex.report.comparison.table import remarks_on, table_of
from purex.report.text_tables import TextTable, escape_markdown, for_stdout
from purex.simulation.jobs import Job
from purex.simulation.simulate import Simulation

# These attributes of a simulation make up its row, in this order.
_FIELDS = (
    *("sampling", "stopping", "delta", "runs", "mean_samples", "stderr", "median_samples"),
    *("max_samples", "errors", "undecided", "guarantee", "budget", "seed"),
)
# With costs or a limit on them, these come before the seed.
_COST_FIELDS = ("mean_cost", "cost_stderr", "max_cost")

# With more arms than this, T* can take longer to compute than the runs, and is left out.
_MOST_ARMS_TO_BOUND = 1000


class Comparison:
    """What `compare` returns: a `Simulation` for each sampling rule and δ.

    ``comparison[rule, delta]`` is one of them, and the δ may be left out if there is only one.
    Iterating gives them all, rule by rule. Printing gives a table, with the lower bound.

    Parameters
    ----------
    simulations, jobs
        The finished runs, and what each was asked to do. `compare` supplies both.

    Attributes
    ----------
    sampling : list of str
        The labels of the rules, in the order given.
    deltas : list of float
        The values of δ, in the order given.
    seed : int
        The seed that repeats these runs, even if none was given.

    Examples
    --------
    >>> import purex
    >>> comparison = purex.compare(purex.BestArm(2), [0.0, 2.0], runs=5, seed=0)
    >>> comparison.sampling, comparison.deltas
    (['fws-guarded', 'uniform'], [0.01])
    >>> comparison["uniform", 0.01].errors
    0
    """

    def __init__(self, simulations: Sequence[Simulation], jobs: Mapping[str, Job]) -> None:
        self._simulations = list(simulations)
        self._jobs = jobs
        # The jobs differ only in rule and δ, so any one of them gives the problem and the seed.
        self._job = next(iter(jobs.values()))
        self.sampling = list(dict.fromkeys(each.sampling for each in simulations))
        self.deltas = list(dict.fromkeys(each.delta for each in simulations))
        self.seed = self._job.seed
        self._fields: tuple[str, ...] = _FIELDS
        if self._job.is_priced:
            self._fields = (*_FIELDS[:-1], *_COST_FIELDS, _FIELDS[-1])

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
        """A summary of each simulation.

        Returns
        -------
        list of dict
            For each rule and δ: `sampling`, `stopping`, `delta`, `runs`, `mean_samples`, `stderr`,
            `median_samples`, `max_samples`, `errors`, `undecided`, `guarantee`, `budget`, `seed`,
            and `allocation`, the list of each arm's share of the rewards. With `costs` or
            `max_cost` there are also `mean_cost`, `cost_stderr` and `max_cost`.

        Examples
        --------
        >>> import purex
        >>> comparison = purex.compare(purex.BestArm(2), [0.0, 2.0], runs=5, seed=0)
        >>> [(row["sampling"], row["runs"]) for row in comparison.rows()]
        [('fws-guarded', 5), ('uniform', 5)]
        """
        return [
            {name: getattr(each, name) for name in self._fields}
            | {"allocation": each.allocation.tolist()}
            for each in self
        ]

    def to_csv(self, arms: Sequence[str] | None = None) -> str:
        """The rows as CSV, with every digit, and a column for each arm's share.

        Parameters
        ----------
        arms : sequence of str, optional
            The arms' names, for the headings of their shares. By default they are numbered.

        Returns
        -------
        str
            The text of the file.

        Examples
        --------
        >>> import purex
        >>> comparison = purex.compare(purex.BestArm(2), [0.0, 2.0], runs=5, seed=0)
        >>> header = comparison.to_csv(["old", "new"]).splitlines()[0]
        >>> header.split(",")[-2:]
        ['share of old', 'share of new']
        """
        return format_rows(*self._header_and_cells(arms))

    def to_markdown(self) -> str:
        """The printed table, as Markdown.

        Returns
        -------
        str
            The table, and under it the number of runs, the seed and the stopping rule.

        Examples
        --------
        >>> import purex
        >>> comparison = purex.compare(purex.BestArm(2), [0.0, 2.0], runs=5, seed=0)
        >>> print(comparison.to_markdown().splitlines()[0])
        | sampling | δ | mean samples | median | max | errors | undecided | lower bound |
        """
        remarks = "\n".join(map(escape_markdown, self._remarks()))
        return f"{self._table().markdown()}\n{remarks}\n"

    def to_latex(self) -> str:
        r"""The printed table, as LaTeX.

        Returns
        -------
        str
            A tabular that needs no package. The number of runs, the seed and the stopping rule
            follow as comments.

        Examples
        --------
        >>> import purex
        >>> comparison = purex.compare(purex.BestArm(2), [0.0, 2.0], runs=5, seed=0)
        >>> print(comparison.to_latex().splitlines()[0])
        \begin{tabular}{lrrrrrrr}
        """
        remarks = "".join(f"% {line}\n" for line in self._remarks())
        return self._table().latex() + _without_greek(remarks)

    def to_pandas(self) -> Any:
        """The rows as a data frame.

        Returns
        -------
        pandas.DataFrame
            A row for each rule and δ, with the columns of `rows`.

        Raises
        ------
        PluginError
            If pandas is not installed.

        Examples
        --------
        >>> import purex
        >>> comparison = purex.compare(purex.BestArm(2), [0.0, 2.0], runs=5, seed=0)
        >>> comparison.to_pandas()["sampling"].tolist()
        ['fws-guarded', 'uniform']
        """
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
        """Draw the comparison.

        Parameters
        ----------
        path : str or path, optional
            A .png, .pdf or .svg file in which to save the figure.
        panels : sequence of str, optional
            Some of "times", "allocation", "growth", "evidence", "forced" and "pieces". "evidence"
            traces a run of the first rule, and the last two trace FWS on the same problem. The
            default is the first four, without "growth" if there is only one δ.
        delta : float, optional
            The δ of every panel but "growth". The default is the smallest.
        arms : sequence of str, optional
            The arms' names. By default they are numbered.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, with one axes for each panel.

        Raises
        ------
        PluginError
            If matplotlib is not installed.

        Examples
        --------
        >>> import purex
        >>> comparison = purex.compare(purex.BestArm(2), [0.0, 2.0], runs=5, seed=0)
        >>> figure = comparison.plot(panels=["times", "allocation"], arms=["old", "new"])
        >>> [axes.get_ylabel() for axes in figure.axes]
        ['samples', '% of samples']
        """
        if panels is None:
            panels = default_panels(len(self.deltas))
        elif isinstance(panels, str):
            panels = [panels]
        check_panels(panels)
        plots.check_can_plot(path)
        if delta is None:
            delta = min(self.deltas)
        data = PanelData(
            delta=delta,
            at_delta=[self[rule, delta] for rule in self.sampling],
            curves=[[self[rule, each] for each in self.deltas] for rule in self.sampling],
            lower_bounds={each: self._least_cost(each) for each in self.deltas},
            optimum=self._optimum(),
            arm_names=self._names(arms) if "allocation" in panels else (),
            traced_job=self._job_at(self.sampling[0], delta),
        )
        figure = draw_panels(panels, data)
        if path is not None:
            plots.save(figure, path)
        return figure

    def __repr__(self) -> str:
        # Windows writes files and pipes in a code page that has no Greek.
        table = self._table()
        header = [_without_greek(name) for name in table.header]
        rows = [[for_stdout(cell) for cell in row] for row in table.rows]
        remarks = for_stdout(_without_greek("\n".join(self._remarks())))
        return f"{TextTable(header, rows).text()}\n\n{remarks}"

    @functools.cached_property
    def _hardness(self) -> Hardness | None:
        """T* and the optimal allocation, or None if they are too slow or too hard to compute."""
        job = self._job
        if job.structure.n_arms > _MOST_ARMS_TO_BOUND:
            return None
        try:
            return Hardness(job.structure, job.truth, costs=job.costs, projector=job.projector)
        except SolverError:
            return None

    def _bound(self, delta: float) -> LowerBound | None:
        try:
            return None if self._hardness is None else self._hardness.at(delta)
        except SolverError:
            return None

    def _least_cost(self, delta: float) -> float:
        """The lower bound on the mean cost, or samples; NaN if none is known for these rewards."""
        hardness, bound = self._hardness, self._bound(delta)
        holds = hardness and hardness.law_is_known and bound and bound.covers_all_answers
        return bound.cost if bound and holds else math.nan

    def _optimum(self) -> Floats | None:
        """Each arm's optimal share of the rewards. Where T* is zero or infinite, none is better."""
        if self._hardness is None or not 0 < self._hardness.optimum.time < math.inf:
            return None
        rewards = self._hardness.optimum.rewards_per_pull
        return np.asarray(rewards / rewards.sum())

    def _job_at(self, rule: str, delta: float) -> Job:
        """The job that plays this rule's runs again, at one δ."""
        return dataclasses.replace(self._jobs[rule], deltas=(delta,))

    def _names(self, arms: Sequence[str] | None) -> list[str]:
        """The names given for the arms, or else their numbers."""
        n_arms = self._job.structure.n_arms
        if arms is not None and len(arms) != n_arms:
            raise InputError(f"There are {len(arms)} names for {n_arms} arms.")
        return [str(name) for name in (range(n_arms) if arms is None else arms)]

    def _header_and_cells(self, arms: Sequence[str] | None) -> tuple[list[str], list[list[object]]]:
        """The rows for a CSV or TSV file, in which NaN is an empty cell."""
        header = [*self._fields, *(f"share of {name}" for name in self._names(arms))]
        rows = [[*(row[name] for name in self._fields), *row["allocation"]] for row in self.rows()]
        return header, [[None if _is_nan(cell) else cell for cell in row] for row in rows]

    def _table(self) -> TextTable:
        least = {delta: self._least_cost(delta) for delta in self.deltas}
        return table_of(self._simulations, least, has_costs=self._job.costs is not None)

    def _remarks(self) -> list[str]:
        return remarks_on(self._simulations, self._bound(self.deltas[0]))


class _MissingError(InputError, KeyError):
    """A failed look-up. Unlike a plain `KeyError`, it prints its message without quotes."""

    def __str__(self) -> str:
        return str(self.args[0])


def _without_greek(text: str) -> str:
    return text.replace("δ", "delta")


def _is_nan(cell: object) -> bool:
    return isinstance(cell, float) and math.isnan(cell)
