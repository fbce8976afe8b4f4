"""What an experiment has found."""

from __future__ import annotations

import dataclasses
import functools
import math
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from purex.arrays import Floats, Ints, Matrix
from purex.engine.assumptions import assumptions_of
from purex.engine.basis import Basis, basis_of
from purex.engine.diagnostics import Context, diagnose
from purex.engine.diagnostics.sameness import alike_differences_warning
from purex.engine.history import progress_of
from purex.engine.intervals import intervals_of
from purex.engine.spending import spending_of
from purex.engine.standings.by_periods import PeriodLeads
from purex.engine.standings.race import Race, race_of
from purex.estimation.tally import withholds
from purex.estimation.totals import Totals
from purex.evidence.item_monitor import ItemMonitor
from purex.evidence.monitor import Monitor
from purex.evidence.owner import Reading
from purex.evidence.periods import PeriodMonitor

if TYPE_CHECKING:
    from purex.engine.standings.ratings import Ratings


class Contrast(NamedTuple):
    """How an arm compares with the control, and an interval that holds at all times."""

    arm: int
    estimate: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    """The verdict, or the state of the evidence if there is none yet.

    A program should trust `answer` only if `decided` is true and `failed_assumptions` is empty.

    Attributes
    ----------
    answer
        The accepted answer if `decided`. Otherwise it is only the leading one, with no guarantee.
    decided
        Whether the stopping rule has accepted the answer.
    samples
        The number of pulls whose outcomes have come. Each earlier reward counts as one.
    counts
        The number of rewards of each arm. They sum to `samples` if each pull gives one reward.
    pulls
        The pulls of each action whose outcomes have come; in a live experiment, without earlier
        data. It is None if they are not known, or if there are over 100,000 actions.
    cost
        What those pulls cost. Without costs, each costs one.
    means
        Each arm's sample mean; NaN for an arm with no rewards.
    intervals
        A row (low, high) for each arm. All hold at all times with probability 1 − `delta`.
    delta
        The largest acceptable probability of a wrong answer.
    guarantee, assumptions
        "proven" or "heuristic", and what that rests on, in sentences.
    statistic, threshold
        The evidence against the piece furthest from passing, and what that must exceed.
    smallest_delta
        The least delta at which `answer` could be declared on these rewards; at most 1.
    sampling, stopping
        The rules' names.
    variances
        Each arm's sample variance; NaN for an arm with fewer than two rewards.
    samples_used
        How many of the samples the statistic rests on. The others wait behind `blocking_ticket`, or
        came after the verdict.
    open_tickets
        The ids of the tickets that have been neither told nor failed.
    blocking_ticket
        The open ticket that keeps later rewards out of the verdict, or None.
    failed
        The number of failed tickets.
    warnings
        Signs in the rewards that an assumption is false, in sentences.
    failed_assumptions
        A few words for each assumption that the rewards contradict. If there are any, `guarantee`
        does not cover this result; `warnings` has the details.
    withheld_arms
        The arms whose rewards are too alike to be evidence yet, where variances are unknown.
    arms, item_names
        The arms' names; and the items', if the structure has an `arm_layout` and they were named.
    about, n_items, tied
        With shared items: whether the verdict is about these "items" or their "population"; how
        many there are, if they have an end; and whether all are scored and the answers tie.
    control, differences, lifts
        With a control: its index, and for each other arm a tuple (arm, estimate, low, high) of its
        mean less the control's, and of that as a fraction of the control's.
    n_periods
        The number of periods within which the arms were compared; 0 if there are none.
    source, notes
        How the data were read, in one line; and remarks, in sentences.
    ranges
        A row (least, greatest) of each arm's rewards, or None if they were not kept.
    basis
        It is internal: the snapshot from which the properties and the reports are worked out.

    Examples
    --------
    >>> import purex
    >>> experiment = purex.Experiment(purex.BestArm(2, purex.Bernoulli()))
    >>> experiment.add_summary(0, n=1000, mean=0.25)
    >>> experiment.add_summary(1, n=1000, mean=0.5)
    >>> result = experiment.result()
    >>> result.decided, result.answer, result.samples, result.guarantee
    (True, 1, 2000, 'proven')
    >>> result.failed_assumptions
    ()
    """

    answer: Any
    decided: bool
    samples: int
    counts: Ints
    means: Floats
    intervals: Matrix
    delta: float
    guarantee: str
    assumptions: tuple[str, ...]
    statistic: float
    threshold: float
    smallest_delta: float
    sampling: str
    stopping: str
    variances: Floats
    samples_used: int
    open_tickets: tuple[int, ...] = ()
    blocking_ticket: int | None = None
    failed: int = 0
    warnings: tuple[str, ...] = ()
    failed_assumptions: tuple[str, ...] = ()
    withheld_arms: tuple[int, ...] = ()
    pulls: Ints | None = None
    cost: float = math.nan
    arms: tuple[str, ...] = ()
    item_names: tuple[str, ...] | None = None
    about: str | None = None
    n_items: int | None = None
    tied: bool = False
    control: int | None = None
    differences: tuple[Contrast, ...] | None = None
    lifts: tuple[Contrast, ...] | None = None
    n_periods: int = 0
    source: str = ""
    notes: tuple[str, ...] = ()
    ranges: Matrix | None = None
    # Internal: the snapshot from which the dear parts are worked out.
    basis: Basis | None = field(default=None, repr=False)

    @property
    def contenders(self) -> tuple[int, ...] | None:
        """The indices of the arms that are not yet ruled out.

        With probability 1 − `delta`, the best arm (or each of the top m) is among them at all
        times. It is None unless the structure defines `declared_podium`.
        """
        return None if self._race is None else self._race.contenders

    @property
    def smallest_epsilon(self) -> float | None:
        """The most that is lost by acting on `answer` now.

        With probability 1 − `delta`, at all times, no arm outside the answer beats one within it by
        more than this. It is infinite while the rewards set no limit. It is None unless the
        structure defines `declared_podium`, and for exponential rewards while a rival is left.
        """
        return None if self._race is None else self._race.smallest_epsilon

    @functools.cached_property
    def ratings(self) -> Ratings | None:
        """For duels, each item's Bradley-Terry rating with its interval; otherwise None.

        The ratings assume that model, whether or not the verdict does. They need at most 200 items.
        Their own `warnings` say if the duels contradict the model, or do not connect.
        """
        from purex.engine.standings.ratings import ratings_of

        if self.basis is None or not self.basis.takes_totals:
            return None
        names = self.arms or [str(arm) for arm in range(len(self.means))]
        return ratings_of(self.basis.structure, self.basis.totals, self.delta, names)

    @functools.cached_property
    def _race(self) -> Race | None:
        return race_of(self)

    def __getstate__(self) -> dict[str, Any]:
        """What was worked out on demand is left out of a pickle, and worked out again."""
        return {
            name: value for name, value in vars(self).items() if name not in ("_race", "ratings")
        }

    @property
    def progress(self) -> float:
        """The evidence as a share of what a verdict needs, from 0 to 1. It can fall."""
        return 1.0 if self.decided else progress_of(self.statistic, self.threshold)

    # The reports are built on results, so they are imported only when they are needed.

    def to_frame(self) -> Any:
        """The arms as a data frame of pandas, or of Polars if only that is installed.

        Returns
        -------
        DataFrame
            A row for each arm, in their own order, with the columns `arm`, `count`, `mean`, `low`
            and `high`. Where they have a meaning it also has `leader` and `contender`; `least` and
            `greatest`; and `difference` and `lift`, each with its `_low` and `_high`.

        Examples
        --------
        >>> import purex
        >>> result = purex.run(purex.BestArm(2), lambda arm: 5.0 * arm, arms=["old", "new"])
        >>> list(result.to_frame()["contender"])
        [False, True]
        """
        from purex.report import showing

        return showing.frame_of(self)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the result as one HTML page, with plots, as the option `--report` does.

        Parameters
        ----------
        path
            The file. It may replace an earlier report that has not been edited, and nothing else.

        Examples
        --------
        >>> import purex
        >>> purex.run(purex.BestArm(2), lambda arm: 5.0 * arm).report("result.html")
        """
        from purex.report import showing

        showing.write_page(self, path)

    def __str__(self) -> str:
        from purex.report import showing

        return showing.text_of(self)

    def _repr_html_(self) -> str:
        from purex.report import showing

        return showing.html_of(self)


def result_of(
    monitor: Monitor, sampling: str, reading: Reading | None = None, context: Context | None = None
) -> Result:
    """Read a monitor in full, and look for signs that an assumption is false.

    `sampling` is the sampling rule's name. A `reading`, such as that of an earlier verdict, is
    reported in place of the monitor's present one.
    """
    structure = monitor.structure
    tally = monitor.tally
    stopping = monitor.stopping
    reading = reading or monitor.read()
    context = context or Context(names=[str(arm) for arm in range(structure.n_arms)])
    signs = diagnose(monitor, reading, context)
    withheld: tuple[int, ...] = ()
    if tally.estimates_variance:
        reading = _on_the_scale_of_the_test(reading, monitor.tests[0].evidence.level)
        if not reading.passed:
            withheld = tuple(arm for arm in range(structure.n_arms) if withholds(tally, arm))
    samples, pulls, cost = spending_of(monitor)
    result = Result(
        answer=reading.answer,
        decided=reading.passed,
        samples=samples,
        pulls=pulls,
        cost=cost,
        counts=tally.counts.round().astype(np.int64),
        means=np.where(tally.counts > 0, tally.means, np.nan),
        intervals=intervals_of(monitor, monitor.delta),
        delta=monitor.delta,
        guarantee=stopping.guarantee,
        assumptions=assumptions_of(monitor),
        statistic=reading.statistic,
        threshold=reading.threshold,
        smallest_delta=reading.smallest_delta,
        sampling=sampling,
        stopping=stopping.name or type(stopping).__name__,
        variances=Totals(tally.counts, tally.means, tally.squares).variances(),
        samples_used=samples,
        warnings=tuple(sign.warning for sign in signs),
        failed_assumptions=tuple(dict.fromkeys(sign.failure for sign in signs if sign.failure)),
        withheld_arms=withheld,
        arms=tuple(context.names),
        basis=basis_of(monitor, context.timeline),
    )
    if isinstance(monitor, ItemMonitor):
        return _on_items(result, monitor, reading)
    return _by_periods(result, monitor) if isinstance(monitor, PeriodMonitor) else result


def _on_items(result: Result, monitor: ItemMonitor, reading: Reading) -> Result:
    """The result with all that differs when the arms are compared on shared items."""
    assert result.basis is not None
    items = monitor.items
    # Once no score is left that could help, there is nothing to forecast.
    more = None if reading.exhausted else monitor.remaining()
    basis = dataclasses.replace(
        result.basis, more=more, is_exhausted=reading.exhausted, leads=monitor.leads()
    )
    if not (reading.passed or result.withheld_arms) and (alike := monitor.arms_too_alike()):
        warnings = (*result.warnings, alike_differences_warning(alike, result.arms))
        result = dataclasses.replace(result, withheld_arms=tuple(alike), warnings=warnings)
    return dataclasses.replace(
        result,
        about=items.about,
        n_items=None if items.is_endless else int(items.count),
        tied=reading.tied,
        basis=basis,
    )


def _by_periods(result: Result, monitor: PeriodMonitor) -> Result:
    """The result with all that differs when the arms are compared within periods."""
    # The forecasts are built on results, so this one is imported only when it is needed.
    from purex.engine.outlook import remaining_periods

    assert result.basis is not None
    basis = dataclasses.replace(
        result.basis,
        periods=tuple(monitor.periods),
        changes=monitor.accounts.changes,
        more_periods=remaining_periods(monitor),
        leads=PeriodLeads(monitor),
    )
    return dataclasses.replace(
        result,
        warnings=tuple(dict.fromkeys((*result.warnings, *monitor.warnings()))),
        n_periods=len(monitor.periods),
        basis=basis,
    )


def _on_the_scale_of_the_test(reading: Reading, level: float) -> Reading:
    """A reading under unknown variances, with a threshold that is finite and at least the level.

    The test depends only on the difference of the two numbers, so both may be raised together.
    """
    if reading.threshold == math.inf:
        # The piece has no evidence against it.
        return dataclasses.replace(reading, statistic=0.0, threshold=level)
    if reading.threshold < level:
        statistic = max(reading.statistic + level - reading.threshold, 0.0)
        return dataclasses.replace(reading, statistic=statistic, threshold=level)
    return reading
