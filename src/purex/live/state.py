"""What an experiment knows, built from its events alone."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Hashable, Sequence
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


class ExperimentState:
    """The tickets and the verdict of an experiment, with the sampler and the tester that read them.

    It holds nothing that is not in the events. So if there is a store, a state that is in doubt can
    be thrown away, and another built by `catch_up`.
    """

    def __init__(self, config: ExperimentConfig) -> None:
        self.tickets = TicketLog()
        self.verdict: Verdict | None = None
        self._sampler_interrupted = False
        self._configure(config)

    def _configure(self, config: ExperimentConfig) -> None:
        self.config = config
        self.sampler = LiveSampler(config.new_engine, config.seed, config.stopping.needs_blocks)
        vars(self).pop("tester", None)

    def add_earlier(self, rows: Sequence[Sequence[float]]) -> None:
        """Take in earlier rewards. They come before any ticket, so the rules may still change."""
        if rows and self.config.with_earlier_data is not None:
            self._configure(self.config.for_earlier_data())
        self.tickets.add_earlier(rows)

    @functools.cached_property
    def tester(self) -> InOrderTester:
        """The tester. It is built on first use, since listing the tickets needs no monitor."""
        return InOrderTester(self.config.new_monitor(), self.tickets)

    def tickets_left(self) -> int | None:
        """How many more tickets may be issued; None if there is no limit."""
        if self.verdict is not None:
            return 0
        budget = self.config.budget
        return None if budget is None else budget - self.tickets.issued + self.tickets.failed

    def issue(self, count: int) -> Ints:
        """Bring the sampler up to date, and add this many tickets. Returns their arms."""
        if not count and not self.tickets.issued:
            # Earlier data may still be added, so it is too soon to start the sampler.
            return ints(0)
        if self._sampler_interrupted:
            self._start_sampler_over()
        elif not self.sampler.started:
            self.sampler.start(self.tickets.earlier())
        self._sampler_interrupted = True
        arms = self.sampler.choose(count)
        self.tickets.issue(arms)
        self._sampler_interrupted = False
        return arms

    def _start_sampler_over(self) -> None:
        """Rebuild the sampler from the tester's totals, since old tickets may have been dropped."""
        arms, rewards = self.tickets.since(self.tester.tickets_taken)
        told = np.isfinite(rewards)
        repeats = self.tester.repeats()
        if self.config.structure.family.estimates_variance and told.any():
            count_rows(repeats, stretches_with_repeats(arms[told], rewards[told]))
        if self.sampler.in_order:
            totals, awaited = self.tester.taken(), arms
        else:
            totals, awaited = self.tester.arrived(), arms[np.isnan(rewards)]
        self.sampler.start_over(totals, repeats, awaited, self.tickets.issued)

    def result(self, reading: Reading) -> Result:
        """The result, once the tester has taken in all that it can.

        The counts, means and variances are of every reward that has arrived. The statistic and the
        intervals must be valid, so they leave out the rewards that wait behind an open ticket.
        """
        tester = self.tester
        arrived = tester.arrived()
        samples = round(arrived.counts.sum())
        samples_used = self.verdict.samples if self.verdict else round(tester.taken().counts.sum())
        open_tickets = self.tickets.open_tickets(tester.tickets_taken)
        is_held_back = not self.verdict and samples > samples_used
        sampling = self.config.sampling.name or type(self.config.sampling).__name__
        context = Context(self.config.arms, tester.timeline, arrived)
        return dataclasses.replace(
            result_of(tester.monitor, sampling, reading, context),
            samples=samples,
            counts=arrived.counts.round().astype(np.int64),
            means=np.where(arrived.counts > 0, arrived.means, np.nan),
            variances=arrived.variances(),
            samples_used=samples_used,
            open_tickets=tuple(open_tickets.tolist()),
            blocking_ticket=int(open_tickets[0]) if is_held_back else None,
            failed=self.tickets.failed,
        )

    def catch_up(self, store: Store) -> None:
        """Take in the events that the store has gained since it was last read."""
        for events in store.read_new_events():
            try:
                self._apply(events)
            except InputError as error:
                raise store.damaged(str(error).rstrip(".")) from None
            if (events["kind"] == DECIDED).any():
                self.verdict = self._decode_verdict(store.document("verdict"))

    def _apply(self, events: np.ndarray) -> None:
        """Check an array of stored events, and give them to the tickets and the sampler."""
        config = self.config
        tickets = self.tickets
        kinds = events["kind"]
        asked, earlier, told = (events[kinds == kind] for kind in (ASKED, EARLIER, TOLD))
        settled = events[(kinds == TOLD) | (kinds == FAILED)]
        if events["arm"].min() < 0 or events["arm"].max() >= len(config.arms):
            raise InputError("an event names an arm that does not exist")
        check_rewards(config.structure.family, config.printable_arms, told["arm"], told["value"])

        # A ticket is asked for before it is settled, so the log can take the events kind by kind.
        self.add_earlier(earlier[["arm", "number", "value", "squares"]].tolist())
        tickets.issue(asked["arm"])
        ids = settled["number"]
        were_issued = ((ids >= 1) & (ids <= tickets.issued)).all()
        if not (were_issued and np.isnan(tickets.rewards[ids - 1]).all()):
            raise InputError("an event settles a ticket that is not open")
        tickets.settle_all(ids, settled["value"], settled["kind"] == FAILED)

        # The sampler gets them as they happened, since each choice depended on the earlier rewards.
        self.sampler.enqueue_all(events)

    def _decode_verdict(self, data: dict[str, Any]) -> Verdict:
        """The verdict that `encode_verdict` wrote."""
        samples = data["samples"]
        reading = Reading(
            answer=decode_answer(data["answer"], lambda: self._answer_after(samples)),
            passed=True,
            statistic=float(data["statistic"]),
            threshold=float(data["threshold"]),
            smallest_delta=float(data["smallest_delta"]),
        )
        return Verdict(reading, samples)

    def _answer_after(self, samples: int) -> Hashable:
        """The answer on the first `samples` rewards. It stands in for one that JSON cannot hold."""
        earlier = self.tickets.earlier()
        earlier_counts = earlier[:, 1]
        were_used = np.cumsum(earlier_counts) <= samples
        from_tickets = samples - int(earlier_counts[were_used].sum())
        arms, rewards = self.tickets.since(0)
        told = np.flatnonzero(np.isfinite(rewards))[:from_tickets]
        totals = totals_of(len(self.config.arms), arms[told], rewards[told])

        monitor = self.config.new_monitor()
        record_rows(monitor.tally, totals.rows())
        record_rows(monitor.tally, earlier[were_used])
        return monitor.conclude().answer


def encode_verdict(verdict: Verdict) -> dict[str, Any]:
    """A verdict as plain data. Its numbers are text, because a statistic may be infinite."""
    reading = verdict.reading
    return {
        "answer": encode_answer(reading.answer),
        "statistic": repr(float(reading.statistic)),
        "threshold": repr(float(reading.threshold)),
        "smallest_delta": repr(float(reading.smallest_delta)),
        "samples": verdict.samples,
    }
