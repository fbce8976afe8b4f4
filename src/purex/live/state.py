"""What an experiment knows, built from its events alone."""

from __future__ import annotations

import dataclasses
import functools
from typing import Any

import numpy as np

from purex.arrays import Ints, ints
from purex.engine.diagnostics import Context
from purex.engine.result import Result, result_of
from purex.errors import InputError
from purex.estimation.repeats import count_rows
from purex.estimation.tally import record_rows
from purex.estimation.totals import check_rewards, stretches_with_repeats, totals_of
from purex.evidence.owner import Reading
from purex.live.config import ExperimentConfig
from purex.live.sampler import LiveSampler
from purex.live.tester import InOrderTester, Verdict
from purex.storage.descriptions import decode_answer, encode_answer
from purex.storage.events import ASKED, DECIDED, EARLIER, FAILED, TOLD
from purex.storage.store import Store
from purex.storage.tickets import TicketLog


class State:
    def __init__(self, plan: ExperimentConfig) -> None:
        self.plan, self.ledger = plan, TicketLog()
        self.planner = LiveSampler(plan.engine, plan.seed)
        self.verdict: Verdict | None = None
        self._choosing = False

    @functools.cached_property
    def judge(self) -> InOrderTester:
        return InOrderTester(self.plan.monitor(), self.ledger)

    def room(self) -> int | None:
        """How many more tickets may be issued; None if there is no limit."""
        if self.verdict is not None:
            return 0
        budget = self.plan.budget
        return None if budget is None else budget - self.ledger.issued + self.ledger.failed

    def issue(self, count: int) -> Ints:
        """Bring the planner up to date, and add this many tickets. Returns their arms."""
        ledger = self.ledger
        if not count and not ledger.issued:  # earlier data may still be added
            return ints(0)
        if self._choosing:
            arms, rewards = ledger.since(self.judge.tickets)
            repeats, told = self.judge.repeats(), np.isfinite(rewards)
            if self.plan.structure.family.estimates_variance and told.any():
                count_rows(repeats, stretches_with_repeats(arms[told], rewards[told]))
            self.planner.start_over(self.judge.arrived(), repeats, arms[np.isnan(rewards)])
        elif not self.planner.started:
            self.planner.start(ledger.earlier())
        self._choosing = True
        arms = self.planner.choose(count)
        ledger.issue(arms)
        self._choosing = False
        return arms

    def read(self) -> Reading:
        return self.judge.monitor.read()

    def result(self, reading: Reading) -> Result:
        """The result, once the judge has taken in all it can."""
        plan, judge = self.plan, self.judge
        settled, arrived = judge.settled(), judge.arrived()
        waiting = self.ledger.open_tickets(judge.tickets)
        used = self.verdict.samples if self.verdict else round(settled.counts.sum())
        samples = round(arrived.counts.sum())
        holds_back = not self.verdict and samples > used
        sampling = plan.sampling.name or type(plan.sampling).__name__
        context = Context(plan.arms, judge.timeline, arrived)
        return dataclasses.replace(
            result_of(judge.monitor, sampling, reading, context),
            samples=samples,
            counts=arrived.counts.round().astype(np.int64),
            means=np.where(arrived.counts > 0, arrived.means, np.nan),
            variances=arrived.variances(),
            samples_used=used,
            open_tickets=tuple(waiting.tolist()),
            blocking_ticket=int(waiting[0]) if holds_back else None,
            failed=self.ledger.failed,
        )

    def catch_up(self, store: Store) -> None:
        """Take in what the store has gained."""
        for events in store.read_new_events():
            try:
                self._take(events)
            except InputError as error:
                raise store.damaged(str(error).rstrip(".")) from None
            if (events["kind"] == DECIDED).any():
                self.verdict = self._decoded(store.document("verdict"))

    def _take(self, events: np.ndarray) -> None:
        plan, ledger, kinds = self.plan, self.ledger, events["kind"]
        asked, earlier, told = (events[kinds == kind] for kind in (ASKED, EARLIER, TOLD))
        settled = events[(kinds == TOLD) | (kinds == FAILED)]
        if events["arm"].min() < 0 or events["arm"].max() >= len(plan.arms):
            raise InputError("an event names an arm that does not exist")
        check_rewards(plan.structure.family, plan.arms, told["arm"], told["value"])
        ledger.add_earlier(earlier[["arm", "number", "value", "squares"]].tolist())
        ledger.issue(asked["arm"])
        tickets = settled["number"]
        known = ((tickets >= 1) & (tickets <= ledger.issued)).all()
        if not (known and np.isnan(ledger.rewards[tickets - 1]).all()):
            raise InputError("an event settles a ticket that is not open")
        ledger.settle_all(tickets, settled["value"], settled["kind"] == FAILED)
        self.planner.hear_all(np.column_stack([kinds, events["arm"], events["value"]]))

    def _decoded(self, data: dict[str, Any]) -> Verdict:
        def recompute() -> Any:
            n_arms, rows = len(self.plan.arms), self.ledger.earlier()
            rows = rows[np.cumsum(rows[:, 1]) <= data["samples"]]
            arms, rewards = self.ledger.since(0)
            told = np.flatnonzero(np.isfinite(rewards))[: data["samples"] - int(rows[:, 1].sum())]
            monitor = self.plan.monitor()
            record_rows(monitor.tally, totals_of(n_arms, arms[told], rewards[told]).rows())
            record_rows(monitor.tally, rows)
            return monitor.conclude().answer

        answer = decode_answer(data["answer"], recompute)
        numbers = data["statistic"], data["threshold"], data["smallest_delta"]
        return Verdict(Reading(answer, True, *map(float, numbers)), data["samples"])


def encoded(verdict: Verdict) -> dict[str, Any]:
    """A verdict as plain data. Its numbers are text, because a statistic may be infinite."""
    reading = verdict.reading
    return {
        "answer": encode_answer(reading.answer),
        "statistic": repr(float(reading.statistic)),
        "threshold": repr(float(reading.threshold)),
        "smallest_delta": repr(float(reading.smallest_delta)),
        "samples": verdict.samples,
    }
