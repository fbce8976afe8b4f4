"""What an experiment knows, built from its events alone."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from purex import registry
from purex.arrays import Ints, ints
from purex.engine.diagnostics import Context
from purex.engine.result import Result, result_of
from purex.errors import InputError
from purex.estimation.repeats import count_rows
from purex.estimation.totals import Totals, stretches_with_repeats
from purex.evidence.owner import Reading
from purex.evidence.periods import obstacle_to_periods
from purex.live.config import ExperimentConfig
from purex.live.ledger import Ledger
from purex.live.periods.book import PeriodBook
from purex.live.periods.tester import PeriodTester
from purex.live.sampler import LiveSampler
from purex.live.tester import InOrderTester, Verdict
from purex.storage.events import ASKED, FAILED, TOLD, EventFields
from purex.storage.ticket_log import ActionTicketLog
from purex.storage.tickets import Reward, Ticket

# Periods are judged by this stopping rule alone.
_BETTING = "betting"
# Testing a period is about as much work as this many events of tickets.
_STEPS_PER_PERIOD = 32


class ExperimentState:
    """The tickets and the verdict of an experiment, with the sampler and the tester that read them.

    It holds nothing that is not in the events. So if there is a store, a state that is in doubt can
    be thrown away, and another built by `replay.catch_up`.
    """

    def __init__(self, config: ExperimentConfig) -> None:
        self.tickets = config.catalog.new_log()
        self.ledger = Ledger(config.costs, config.max_cost)
        #: The next action, if it has been chosen but cannot be afforded. It keeps its turn, so that
        #: `max_cost` only ever cuts a run short, and never changes what is pulled.
        self.held: int | None = None
        self.verdict: Verdict | None = None
        #: The tester, if the experiment goes by period.
        self.by_period: PeriodTester | None = None
        #: Whether a replay would give this very state, to the last bit, so that it may be saved.
        self.is_as_replayed = True
        self._sampler_interrupted = False
        self._configure(config)

    def _configure(self, config: ExperimentConfig) -> None:
        self.config = config
        in_order = config.stopping.needs_blocks or config.stopping.eliminates
        self.sampler = LiveSampler(config.new_engine, config.seed, in_order)
        vars(self).pop("tester", None)

    def add_earlier(self, rows: Sequence[Sequence[float]]) -> None:
        """Take in earlier rewards. They come before any ticket, so the rules may still change."""
        if rows and self.config.with_earlier_data is not None:
            self._configure(self.config.for_earlier_data())
        if rows and "tester" in vars(self) and self.tester.samples_taken:
            # A replay tests the earlier data only once it is all there.
            self.is_as_replayed = False
        self.tickets.add_earlier(rows)

    def new_period_tester(self, purpose: str) -> PeriodTester:
        """A tester with no periods yet, if the experiment can still go by period.

        `purpose` completes the message "This experiment cannot ...".
        """
        if reason := self._obstacle_to_periods():
            raise InputError(f"This experiment cannot {purpose}: {reason}")
        sampling, stopping = registry.rules(None, _BETTING)
        config = dataclasses.replace(self.config, sampling=sampling, stopping=stopping)
        return PeriodTester(PeriodBook(config))

    def _obstacle_to_periods(self) -> str:
        config = self.config
        if config.shared is not None:
            return "it compares the arms on shared items. Start one without items."
        if self.has_begun:
            return (
                "it has issued tickets, whose evidence is of another kind. Go on with ask and "
                "tell, or start a new experiment and begin it with a split."
            )
        if self.tickets.n_earlier:
            return (
                "it has earlier totals, which are sound only if the means never move. Start a new "
                "experiment, and tell the earlier data period by period."
            )
        if config.budget is not None or config.max_cost is not None:
            return "a budget or a cost limit counts tickets. Start one with neither."
        if config.stopping.name != _BETTING and not config.chose_rules:
            return (
                f"it was started with the stopping rule {config.stopping.name!r}, and periods are "
                "judged by 'betting'. Start one with no rule named."
            )
        reason = obstacle_to_periods(config.structure, config.projector)
        return reason and f"{type(config.structure).__name__} needs tickets, since {reason}."

    def go_by_period(self, tester: PeriodTester) -> None:
        """Be judged by this tester from now on, with the arms that its book now has."""
        self.config = tester.book.lineup.config
        self.by_period = vars(self)["tester"] = tester

    def refuse_if_by_period(self, what: str) -> None:
        if self.by_period is not None:
            raise InputError(
                f"This experiment goes by period, so it has no use for {what}. Ask for a split, "
                "and tell each period's counts."
            )

    @property
    def has_begun(self) -> bool:
        """Whether a pull has been chosen, after which it is too late for earlier data."""
        return self.tickets.issued > 0 or self.held is not None

    @functools.cached_property
    def tester(self) -> InOrderTester:
        """The tester. It is built on first use, since listing the tickets needs no monitor."""
        return InOrderTester(self.config.new_monitor(), self.tickets)

    @property
    def steps_taken(self) -> int:
        """A measure of the work that the sampler and the tester have done."""
        if self.by_period is not None:
            return _STEPS_PER_PERIOD * self.by_period.steps_taken
        tested = self.tester.tickets_taken if "tester" in vars(self) else 0
        return self.sampler.steps_taken + tested

    def tidy(self) -> None:
        """Leave the sampler as little to do, and to keep, as is cheap to arrange."""
        if self.verdict is not None:
            self.sampler.retire()
        elif self.sampler.started:
            self.issue(0)

    def ticket(self, number: int, action: int, state: str = "open", reward: Any = None) -> Ticket:
        """A ticket as its holder sees it."""
        return self.config.catalog.ticket(number, action, state, reward)

    @property
    def ticket_ids(self) -> range:
        """The ids of the tickets that are kept."""
        return range(self.tickets.dropped + 1, self.tickets.issued + 1)

    def look_up(self, number: int) -> Ticket:
        """A ticket that has been issued, as it stands now."""
        return self.ticket(number, *self.tickets.look_up(number))

    def events_of_asking(self, tickets: Sequence[Ticket]) -> list[EventFields]:
        """New tickets as a store keeps them."""
        return [(ASKED, ticket.arm, ticket.id, 0.0, 0.0) for ticket in tickets]

    def tickets_left(self) -> int | None:
        """How many more tickets the verdict and the budget allow; None if there is no limit."""
        if self.verdict is not None:
            return 0
        budget = self.config.budget
        return None if budget is None else budget - self.tickets.issued + self.tickets.failed

    def issue(self, count: int) -> Ints:
        """Bring the sampler up to date, and add this many tickets, or as many as can be afforded.

        Returns their actions.
        """
        if not self.has_begun and not (count and self.ledger.affords_any()):
            # Earlier data may still be added, so it is too soon to start the sampler.
            return ints(0)
        self.sampler.load()
        if self._sampler_interrupted:
            self._start_over()
        elif not self.sampler.started:
            self.sampler.start(self.tickets.earlier())
        self._sampler_interrupted = True
        has_limit = self.ledger.max_cost is not None and count > 0
        actions = self._choose_affordable(count) if has_limit else self.sampler.choose(count)
        self.tickets.issue(actions)
        self._sampler_interrupted = False
        return actions

    def _choose_affordable(self, count: int) -> Ints:
        """Up to this many actions, each charged. The first that cannot be afforded is held."""
        ledger = self.ledger
        chosen: list[int] = []
        while len(chosen) < count and ledger.affords_any():
            if self.held is not None:
                if not ledger.affords(self.held):
                    break
                part, self.held = [self.held], None
            elif n_sure := min(count - len(chosen), ledger.surely_affordable()):
                part = self.sampler.choose(n_sure).tolist()
            else:
                [self.held] = self.sampler.choose(1).tolist()
                continue
            ledger.charge(part)
            chosen += part
        return np.array(chosen, dtype=np.int64)

    def settle(self, ticket: int, action: int, reward: Reward | None) -> None:
        """Record the outcome of an open ticket, or with None that it failed."""
        self.tickets.settle(ticket, reward)
        if reward is None:
            self.ledger.refund([action])
            self.sampler.enqueue(FAILED, action, 0.0, ticket)
        else:
            self.sampler.enqueue(TOLD, action, reward, ticket)

    def _start_over(self) -> None:
        """Rebuild the sampler and the ledger from totals, since old tickets may be dropped."""
        tester, tickets = self.tester, self.tickets
        actions, rewards = tickets.since(tester.tickets_taken)
        told, still_open = actions[np.isfinite(rewards)], actions[np.isnan(rewards)]
        arrived = tester.arrived()
        pulls = self._pulls(arrived)
        self.ledger.start_over(tickets.issued - tickets.failed, _plus(pulls, still_open, 1))

        repeats = tester.repeats()
        arms, values = tickets.seen(tester.tickets_taken)
        if self.config.structure.family.estimates_variance and len(arms):
            count_rows(repeats, stretches_with_repeats(arms, values))
        totals, awaited = arrived, still_open
        if self.sampler.in_order:
            totals, pulls, awaited = tester.taken(), _plus(pulls, told, -1), actions
        held = np.array([] if self.held is None else [self.held], dtype=np.int64)
        awaited = np.concatenate([awaited, held])
        self.sampler.start_over(totals, repeats, pulls, awaited, tickets.issued + len(held))

    def _pulls(self, arrived: Totals) -> Ints | None:
        """The told tickets of each action, given the totals of all the rewards."""
        if isinstance(self.tickets, ActionTicketLog):
            return None if self.tickets.pulls is None else self.tickets.pulls.copy()
        arms, counts = self.tickets.earlier().T[:2]
        earlier = np.bincount(arms.astype(np.int64), counts, len(arrived.counts))
        return (arrived.counts - earlier).round().astype(np.int64)

    def result(self, reading: Reading) -> Result:
        """The result, once the tester has taken in all that it can.

        The counts, means and variances are of every reward that has arrived. The statistic and the
        intervals must be valid, so they leave out the rewards that wait behind an open ticket.
        """
        if self.by_period is not None:
            return self.by_period.result(reading, self.verdict)
        tester = self.tester
        arrived = tester.arrived()
        samples = tester.samples_arrived()
        samples_used = self.verdict.samples if self.verdict else tester.samples_taken
        open_tickets = self.tickets.open_tickets(tester.tickets_taken)
        pulls = self._pulls(arrived)
        n_told = self.tickets.issued - self.tickets.failed - len(open_tickets)
        is_held_back = not self.verdict and samples > samples_used
        context = Context(self.config.arms, tester.timeline, arrived)
        return dataclasses.replace(
            result_of(tester.monitor, self.config.sampling_name, reading, context),
            samples=samples,
            pulls=pulls,
            cost=self.ledger.cost_of(n_told, pulls),
            counts=arrived.counts.round().astype(np.int64),
            means=np.where(arrived.counts > 0, arrived.means, np.nan),
            variances=arrived.variances(),
            samples_used=samples_used,
            open_tickets=tuple(open_tickets.tolist()),
            blocking_ticket=int(open_tickets[0]) if is_held_back else None,
            failed=self.tickets.failed,
        )


class IssuedTickets(Sequence[Ticket]):
    """The tickets of a state, in order. Each is made only when it is read."""

    def __init__(self, state: ExperimentState) -> None:
        self._state = state
        self._ids = state.ticket_ids

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, index: Any) -> Any:
        ids, look_up = self._ids[index], self._state.look_up
        return list(map(look_up, ids)) if isinstance(ids, range) else look_up(ids)


def _plus(pulls: Ints | None, actions: Ints, sign: int) -> Ints | None:
    """The pulls of each action, with these tickets added or taken away."""
    return None if pulls is None else pulls + sign * np.bincount(actions, minlength=len(pulls))
