"""The result of one test, by the comparison that its design calls for."""

from __future__ import annotations

import copy
import dataclasses
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from purex import registry
from purex.analysis.design import Design, design_of
from purex.analysis.rows import rows_in
from purex.arrays import Matrix
from purex.engine.control import compare_with_control
from purex.engine.diagnostics import Context
from purex.engine.diagnostics.drift import new_timeline, record_rows
from purex.engine.result import Result, result_of
from purex.errors import InputError
from purex.estimation.periods import Period
from purex.estimation.repeats import count_rows, new_repeats
from purex.estimation.totals import Totals
from purex.evidence.item_monitor import monitor_of_scores
from purex.evidence.monitor import Monitor
from purex.evidence.periods import monitor_of_periods
from purex.families import Bernoulli, Bounded
from purex.files.matching import history_in, impossible_spreads, match, totals_in
from purex.files.problem import Problem, build_problem
from purex.files.tables import Dataset, find_names
from purex.files.tables.cells import keyword, quoted
from purex.files.tables.vocabulary import LOWER_IS_BETTER
from purex.stopping.mixture.spread import MixtureWithSpread, can_follow_spread
from purex.structure import OBJECTIVES, Structure, layout_of

# No more problems than this are kept for later tests.
_MOST_PROBLEMS = 64
_UNSEEN_IN_SUMMARIES = (
    "A summary cannot show whether an arm's spread comes from a handful of rare rewards, which "
    "would be no evidence. If it may, analyse the rewards themselves, or use --family bounded."
)


@dataclass
class Analyst:
    """Asks one question of any number of tests. The settings are those of `analyze`."""

    description: dict[str, Any]
    source: str
    delta: float
    stopping: Any
    projector: str
    control: str | int | None
    about: str | None
    # Tests of one file differ only in their arms, so those of one size share a monitor.
    _monitors: dict[tuple[int, int, bool, str], Monitor] = field(default_factory=dict)
    _problems: dict[tuple[str, str], Problem] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.about not in (None, "items", "population"):
            raise InputError(f"about must be 'items' or 'population', not {self.about!r}.")

    def result(self, data: Dataset) -> tuple[Structure, Result]:
        """The question as it was asked of one test, and its result."""
        problem, data = self._match(data)
        structure = problem.structure
        design = design_of(data, structure, self.stopping is not None, self.about)
        if design.is_averaged and isinstance(structure.family, Bernoulli):
            # A mean of yes and no is neither.
            structure = copy.copy(structure)
            structure.family = Bounded()
            problem = dataclasses.replace(problem, structure=structure)

        context = Context(problem.arms, signs=tuple(design.signs))
        if design.is_paired:
            monitor = self._paired(structure, design.data)
            result = result_of(monitor, "", context=context)
        elif design.is_by_period:
            monitor = self._by_period(structure, design.data)
            design.notes += _impossible_spreads_by_period(problem, design.data)
            result = result_of(monitor, "", context=context)
        else:
            monitor, result = self._pooled(problem, design, context)
            if design.is_withheld:
                # With no basis, nothing is said of the race, or of how long it may take.
                result = dataclasses.replace(
                    result, decided=False, statistic=0.0, smallest_delta=1.0, basis=None
                )

        if (control := self._control(problem)) is not None and not design.is_withheld:
            found = compare_with_control(monitor, control)
            result = dataclasses.replace(
                result, control=control, differences=found.differences, lifts=found.lifts
            )
            design.notes.append(found.meaning)
        if LOWER_IS_BETTER.fullmatch(keyword(data.measure)) and _seeks_highest(structure):
            design.notes.append(
                f"This looks for the highest {quoted(data.measure)}. If lower is better, add "
                "--minimize."
            )
        return structure, dataclasses.replace(
            result,
            source=data.reading,
            notes=(*result.notes, *design.data.notes, *design.notes),
            item_names=problem.items,
            ranges=_ranges(data),
        )

    def _match(self, data: Dataset) -> tuple[Problem, Dataset]:
        """The problem and its data. A question that names no control takes the option's."""
        description = self.description
        problem, matched = match(description, self.source, data, self._build)
        own = getattr(problem.structure, "control", None)
        is_open = "control" not in description and isinstance(description.get("structure"), str)
        if is_open and isinstance(own, int) and (control := self._control(problem)) != own:
            return match(description | {"control": control}, self.source, data, self._build)
        return problem, matched

    def _build(self, description: dict[str, Any], source: str) -> Problem:
        """As `build_problem`, but once for all the tests that have the same arms."""
        key = repr(description.get("arms")), repr(description.get("control"))
        if key not in self._problems:
            if len(self._problems) == _MOST_PROBLEMS:
                self._problems.clear()
            self._problems[key] = build_problem(description, source)
        return self._problems[key]

    def _paired(self, structure: Structure, data: Dataset) -> Monitor:
        assert data.row_units is not None
        # A row with no score at all is no item.
        items, numbers = np.unique(data.row_units, return_inverse=True)
        cells = [(data.row_arms, numbers, data.row_rewards)]
        about = self.about or "population"
        return monitor_of_scores(structure, self.delta, cells, len(items), about=about)

    def _by_period(self, structure: Structure, data: Dataset) -> Monitor:
        assert data.periods is not None
        counts, means, squares = data.period_totals()
        if data.layout == "summaries" and data.most_squares is not None:
            # Each period is given its share of what rounding may have hidden.
            hidden = data.most_squares - data.squares
            squares = squares + hidden * counts / np.maximum(data.counts, 1)
        periods = [
            Period(counts[row], means[row], squares[row], label=label)
            for row, label in enumerate(data.periods)
            if counts[row].any()
        ]
        return monitor_of_periods(structure, periods, self.delta, self.projector)

    def _pooled(self, problem: Problem, design: Design, context: Context) -> tuple[Monitor, Result]:
        structure, data = problem.structure, design.data
        n_arms, family = structure.n_arms, structure.family
        totals = totals_in(data)
        follows_spread = self.stopping is None and can_follow_spread(structure)
        control = repr(getattr(structure, "control", None))
        key = n_arms, len(problem.items or ()), design.is_averaged, control
        if key not in self._monitors:
            rule = MixtureWithSpread() if follows_spread else registry.stopping_rule(self.stopping)
            self._monitors[key] = Monitor(
                structure, rule, self.delta, projector=self.projector, for_reading=True
            )

        # A drift can be looked for only if the table's order may be that of time.
        timeline = None
        if (history := history_in(data)) is not None:
            timeline = new_timeline(n_arms)
            record_rows(timeline, history)

        # An estimated variance is not to be trusted if most of an arm's rewards are one value.
        repeats = None
        if family.estimates_variance:
            repeats = new_repeats(n_arms)
            count_rows(repeats, rows_in(data, family))
            if data.layout in ("summaries", "ratings"):
                design.notes.append(_UNSEEN_IN_SUMMARIES)

        tested = totals
        if follows_spread and data.most_squares is not None:
            tested = totals._replace(squares=data.most_squares)
            design.notes += impossible_spreads(totals, structure, problem.arms)

        monitor = self._monitors[key]
        monitor.load(tested, repeats)
        context = dataclasses.replace(context, timeline=timeline, order_is_assumed=True)
        result = result_of(monitor, "", context=context)
        return monitor, dataclasses.replace(result, variances=totals.variances())

    def _control(self, problem: Problem) -> int | None:
        """The index of the arm, or item, to compare the others with."""
        if self.control is None:
            control: int | None = getattr(problem.structure, "control", None)
            return control
        has_objectives = layout_of(problem.structure) == OBJECTIVES
        names = problem.items if problem.items and has_objectives else problem.arms
        try:
            return find_names([str(self.control)], names)[0]
        except InputError as error:
            raise InputError(f"--control must name an arm. {error}") from None


def _impossible_spreads_by_period(problem: Problem, data: Dataset) -> tuple[str, ...]:
    """The note on the first period whose summaries the range rules out, if there is one."""
    if data.layout != "summaries":
        return ()
    rows = (Totals(*row) for row in zip(*data.period_totals(), strict=True))
    notes = (impossible_spreads(row, problem.structure, problem.arms) for row in rows)
    return next(filter(None, notes), ())


def _seeks_highest(structure: Structure) -> bool:
    """Whether the structure could minimise, and does not."""
    return getattr(structure, "minimize", None) is False


def _ranges(data: Dataset) -> Matrix | None:
    """Each arm's least and greatest reward, which shows up a −1 that stands for a failure."""
    if data.row_arms is None or data.row_rewards is None or data.binary or data.items is not None:
        return None
    least, greatest = np.full((2, len(data.arms)), np.nan)
    np.fmin.at(least, data.row_arms, data.row_rewards)
    np.fmax.at(greatest, data.row_arms, data.row_rewards)
    return np.column_stack([least, greatest])
