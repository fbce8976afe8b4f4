"""A monitor that takes its rewards a period at a time, and is not misled by drift."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from purex import limits
from purex.actions import actions_of
from purex.arrays import Ints, Matrix
from purex.errors import InputError
from purex.estimation.periods import Period
from purex.estimation.totals import Totals
from purex.evidence.monitor import Monitor
from purex.evidence.owner import Reading
from purex.projection.projector import Projector
from purex.stopping.betting.periods import PeriodBetting
from purex.stopping.betting.periods.accounts import Changes, PeriodAccounts
from purex.stopping.betting.periods.averages import Average
from purex.stopping.betting.periods.shortfall import first_misfit
from purex.stopping.betting.periods.table import PeriodTable
from purex.stopping.betting.terms import obstacle_to_betting
from purex.structure import Structure

# So many periods that do not match their splits get a warning each.
_MOST_WARNINGS = 3
_NO_CHANGES = Changes()


def obstacle_to_periods(structure: Structure, projector: str = "auto") -> str:
    """Why a structure cannot be run by periods; or an empty text."""
    if structure.family.estimates_variance:
        return "its variances are unknown. State them, or use Bounded(low, high)"
    if reason := obstacle_to_betting(structure):
        return f"they are tested by betting, and {reason}"
    if structure.n_arms > limits.MAX_PERIOD_ARMS:
        return f"it has more than {limits.MAX_PERIOD_ARMS:,} arms"
    if actions_of(structure).is_pool:
        return "its actions are too many to list, so they cannot each have a share"
    made = Projector(structure, projector)
    if made.on_demand:
        return "its pieces are too many to list, so they cannot each have a wealth"
    if made.widen is not None:
        return "its domain widens to fit the rewards, and a bet needs a fixed one"
    return ""


class PeriodMonitor(Monitor):
    """The evidence of some periods. Its tally has their counts, and means estimated within them.

    That tally chooses the leading answer, and is no evidence: it must not be given to a rule that
    takes totals.
    """

    def __init__(
        self,
        structure: Structure,
        delta: float,
        *,
        projector: str = "auto",
        costs: Any = None,
        changes: Changes = _NO_CHANGES,
    ) -> None:
        if reason := obstacle_to_periods(structure, projector):
            raise InputError(
                f"{type(structure).__name__} cannot be run by periods: {reason}. Tickets serve it, "
                "if the means do not drift."
            )
        actions = actions_of(structure, costs)
        self.table = PeriodTable(structure, actions)
        self.accounts = PeriodAccounts(Projector(structure, projector), self.table, changes)
        self.periods: list[Period] = []
        self._costs = costs
        self._mismatches: list[str] = []
        self._last_reading: tuple[int, float, Reading] | None = None
        rule = PeriodBetting(self.accounts)
        super().__init__(
            structure, rule, delta, projector=projector, actions=actions, for_reading=True
        )

    def add_period(self, period: Period) -> None:
        """Take in the next period. Periods must come in the order in which they began."""
        self.add_periods([period])

    def add_periods(self, periods: Iterable[Period]) -> None:
        """Take in several periods, in order."""
        try:
            for period in periods:
                self._check(period)
                self.table.add(period)
                self.periods.append(period)
                if not self.table.by_split[-1] and (warning := self.mismatch(period)):
                    self._mismatches.append(warning)
        finally:
            self._renew_tally()

    def clear_periods(self) -> None:
        """Forget every period, so as to play another run."""
        self.table.clear()
        self.accounts.clear()
        self.periods, self._mismatches, self._last_reading = [], [], None
        self._renew_tally()

    def require_totals(self) -> None:
        raise InputError("An experiment by periods takes no totals or earlier data, only periods.")

    def read(self) -> Reading:
        last = self._last_reading
        if last is None or last[:2] != (len(self.table), self.delta):
            last = self._last_reading = len(self.table), self.delta, self.conclude()
        return last[2]

    def intervals(self) -> Matrix:
        """A row (low, high) for each arm's mean, averaged over its periods by their sizes."""
        table = self.table
        level = math.log(2 * self.accounts.n_ever * table.width / self.delta)
        rows = np.array(
            [
                Average(table, np.array([arm])).interval(np.ones(1), level)
                for arm in range(self.structure.n_arms)
            ]
        )
        # The tally weights the periods a little differently, and its mean should lie within.
        means = np.where(self.tally.counts > 0, self.tally.means, np.nan)
        return np.column_stack([np.fmin(rows[:, 0], means), np.fmax(rows[:, 1], means)])

    def needed(self, answer: Hashable) -> float:
        """The log wealth that each piece of an answer must pass."""
        return self.accounts.overhead(answer) - math.log(self.delta)

    def rejected_answers(self) -> tuple[Hashable, ...]:
        """With cells, the answers against which the leader's pieces have passed."""
        accounts, leader = self.accounts, self.read().answer
        assert accounts.has_cells
        accounts.count(leader)
        labels, needed = list(accounts.faces.projector.labels()), self.needed(leader)
        return tuple(
            label for at, label in enumerate(labels) if accounts.of(leader, at).peak > needed
        )

    def assumptions(self) -> tuple[str, ...]:
        """What the guarantee assumes of time and of the assignment, in sentences."""
        table, accounts = self.table, self.accounts
        same = "so long as the answer stays the same"
        if not accounts.follows_answer:
            same += " and each wrong answer stays wrong for the same reason"
        n_by_split = sum(table.by_split)
        at_random = "Each visitor is assigned independently and at random, by the period's split."
        by_counts = "a period's counts have nothing to do with its rewards."
        if n_by_split == len(table) > 0:
            sentences = [f"The means may drift, within a period too, {same}.", at_random]
        elif n_by_split == 0:
            sentences = [
                f"The means may change from one period to the next, {same}.",
                "Within a period the means are constant, and pulls are independent; and "
                + by_counts,
            ]
        else:
            sentences = [
                f"The means may drift, {same}.",
                f"In {len(table) - n_by_split:,} of the {len(table):,} periods the split is "
                f"unknown or the counts do not match it. Within those the means are constant, and "
                f"{by_counts} In the others: {at_random[0].lower()}{at_random[1:]}",
            ]
        if accounts.changes != _NO_CHANGES:
            sentences.append(
                "The arms have changed. delta is for the present set of arms, however that was "
                "chosen; each earlier set had a delta of its own."
            )
        return tuple(sentences)

    def warnings(self) -> tuple[str, ...]:
        """A sentence for each of the first periods whose counts do not match their splits."""
        more = len(self._mismatches) - _MOST_WARNINGS
        rest = [f"The counts of {more:,} more of the periods do not match."] if more > 0 else []
        return (*self._mismatches[:_MOST_WARNINGS], *rest)

    def mismatch(self, period: Period) -> str:
        """A warning if the counts could hardly have come from the split; or an empty text."""
        if self.table.matches(period):
            return ""
        assert period.split is not None
        pulls = self.table.pulls(period.counts)
        which = f"period {period.label}" if period.label else "a period"
        worst = int(np.abs(pulls - pulls.sum() * period.split).argmax())
        found = (
            f"a share of {period.split[worst]:.1%} got {pulls[worst] / pulls.sum():.1%} of the "
            f"{pulls.sum():,.0f} visitors"
        )
        if (self.table.by_arm(pulls) != period.counts).any():
            found = "the outcomes of one pull have different counts"
        return (
            f"The counts of {which} do not match its split: {found}. Check the assignment and the "
            "logging: if visitors are lost because of what they do, the verdict may be wrong."
        )

    def lasting_mismatch(self, names: Sequence[str]) -> str:
        """A warning if the counts, taken together, do not come from the splits; or no text."""
        known = [period for period in self.periods if period.split is not None]
        if not (known and self.table.shows_pulls):
            return ""
        pulls = np.array([self.table.pulls(period.counts) for period in known])
        splits = np.array([period.split for period in known])
        if (misfit := first_misfit(pulls, splits)) is None:
            return ""
        end, action = misfit
        name = names[self.table.arm_of[self.table.action_of == action][0]]
        due = pulls[:end].sum(axis=1) @ splits[:end, action]
        until = f"Up to period {known[end - 1].label or end}"
        return (
            f"{until}, arm {name} had {pulls[:end, action].sum():,.0f} visitors in all, where the "
            f"splits would give it about {due:,.0f}. That is too far off for chance. If visitors "
            "are lost because of what they do, the means are biased. Mend the assignment or the "
            "logging, and start a new experiment."
        )

    def with_arm_added(self, structure: Structure, is_late: bool = False) -> PeriodMonitor:
        """The same periods, for a structure with one more arm or item, which comes last.

        A change `is_late` if rewards may have been seen that this monitor has not yet taken.
        """
        changes, width = self.accounts.changes, self.table.width
        changes = changes._replace(added=changes.added + 1, added_after=len(self.table))
        if self._costs is not None:
            raise InputError("An arm cannot be added where there are costs, since it has none.")
        periods = [period.with_arm_added(width) for period in self.periods]
        columns = np.arange(self.structure.n_arms)
        return self._rebuilt(structure, columns, periods, self._charged(changes, is_late), None)

    def without_arm(self, index: int, structure: Structure, is_late: bool = False) -> PeriodMonitor:
        """The same periods, for a structure without this arm or item."""
        changes, width = self.accounts.changes, self.table.width
        changes = changes._replace(dropped=changes.dropped + 1)
        columns = np.flatnonzero(np.arange(self.structure.n_arms) // width != index)
        periods = [period.without_arm(index, width) for period in self.periods]
        costs = None if self._costs is None else np.delete(self._costs, index)
        return self._rebuilt(structure, columns, periods, self._charged(changes, is_late), costs)

    def with_addition_put_off(self) -> PeriodMonitor:
        """The same periods, given that all of them began before the last addition."""
        if self.accounts.keeps_all_periods:
            return self
        changes = self.accounts.changes._replace(added_after=len(self.table))
        columns = np.arange(self.structure.n_arms)
        return self._rebuilt(self.structure, columns, list(self.periods), changes, self._costs)

    def _charged(self, changes: Changes, is_late: bool) -> Changes:
        """A choice that was made before any reward could be seen costs nothing."""
        return changes if is_late or self.table.counts.any() else self.accounts.changes

    def _rebuilt(
        self,
        structure: Structure,
        columns: Ints,
        periods: list[Period],
        changes: Changes,
        costs: Any,
    ) -> PeriodMonitor:
        new = PeriodMonitor(
            structure, self.delta, projector=self._method, costs=costs, changes=changes
        )
        new.table.take_over(self.table, columns)
        new.periods, new._mismatches = periods, list(self._mismatches)
        new._renew_tally()
        return new

    def _check(self, period: Period) -> None:
        if len(self.table) >= limits.MAX_PERIODS:
            raise InputError(f"There may be at most {limits.MAX_PERIODS:,} periods.")
        if any(np.shape(each) != (self.structure.n_arms,) for each in period[:3]):
            raise InputError(f"A period needs an entry for each of {self.structure.n_arms} arms.")
        if period.split is not None and np.shape(period.split) != (self.table.n_actions,):
            raise InputError(f"A split needs {self.table.n_actions} shares.")

    def _renew_tally(self) -> None:
        table = self.table
        counts, means = table.counts.sum(axis=0), table.estimate(len(table))
        # Each period has used up one degree of freedom on its own mean.
        freedom = counts - (table.counts > 0).sum(axis=0)
        squares = table.squares.sum(axis=0) * np.maximum(counts - 1, 0) / np.maximum(freedom, 1)
        self._hold(Totals(counts, means, table.possible_squares(counts, means, squares)), None)
        self._count_as_pulled(counts)
        if table.shows_pulls and not self.actions.reveal_own_arm:
            ledger = self.schedule.observation.ledger
            ledger.pulls = round(self.pulls.sum())
            ledger.rounded = float(self.pulls @ self.actions.cost)


def monitor_of_periods(
    structure: Structure, periods: Iterable[Period], delta: float, projector: str = "auto"
) -> PeriodMonitor:
    """A monitor that has taken these periods, in order."""
    monitor = PeriodMonitor(structure, delta, projector=projector)
    monitor.add_periods(periods)
    return monitor
