"""From a store's events to an experiment's state, and the verdict as a store keeps it."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from purex import limits
from purex.errors import InputError
from purex.estimation.tally import record_rows
from purex.estimation.totals import check_rewards, totals_of
from purex.evidence.candidates import first_candidates, has_candidates
from purex.evidence.owner import Reading
from purex.live.state import ExperimentState
from purex.live.tester import Verdict
from purex.storage.descriptions import decode_answer, encode_answer
from purex.storage.events import ASKED, DECIDED, EARLIER, FAILED, HELD, SEEN, TOLD
from purex.storage.store import Store
from purex.storage.ticket_log import ActionTicketLog


def catch_up(state: ExperimentState, store: Store) -> None:
    """Take in the events that the store has gained since it was last read."""
    for events in store.read_new_events():
        try:
            _apply(state, events)
        except InputError as error:
            raise store.damaged(str(error).rstrip(".")) from None
        if (events["kind"] == DECIDED).any():
            state.verdict = _decode_verdict(state, store.document("verdict"))


def _apply(state: ExperimentState, events: np.ndarray) -> None:
    """Check an array of stored events, and give them to the tickets and the sampler."""
    tickets = state.tickets
    kinds = events["kind"]
    asked, earlier, seen = (events[kinds == kind] for kind in (ASKED, EARLIER, SEEN))
    settled = events[(kinds == TOLD) | (kinds == FAILED)]
    have_failed = settled["kind"] == FAILED
    _check_numbers(state, events)

    # A ticket is asked for before it is settled, so the log can take the events kind by kind.
    state.add_earlier(earlier[["arm", "number", "value", "squares"]].tolist())
    tickets.issue(asked["arm"])
    ids = np.concatenate([seen["number"], settled["number"]])
    were_issued = ((ids >= 1) & (ids <= tickets.issued)).all()
    if not (were_issued and np.isnan(tickets.rewards[ids - 1]).all()):
        raise InputError("an event settles a ticket that is not open")
    if isinstance(tickets, ActionTicketLog):
        places = seen["squares"].astype(np.int64)
        tickets.reveal_all(seen["number"], places, seen["arm"], seen["value"])
        events = events[kinds != SEEN]
    tickets.settle_all(settled["number"], settled["value"], have_failed)
    if state.ledger.max_cost is not None:
        state.ledger.charge(asked["arm"].tolist())
        state.ledger.refund(settled["arm"][have_failed].tolist())
        events = _as_chosen(state, events)

    # The sampler gets them as they happened, since each choice depended on the earlier rewards.
    state.sampler.enqueue_all(events, tickets)


def _check_numbers(state: ExperimentState, events: np.ndarray) -> None:
    """Refuse stored events with an arm, an action or a reward that cannot be."""
    config, kinds = state.config, events["kind"]
    names = config.catalog.printable_names
    counts = np.where((kinds == EARLIER) | (kinds == SEEN), len(names), config.catalog.n_actions)
    if events["arm"].min() < 0 or (events["arm"] >= counts).any():
        raise InputError("an event names an arm that does not exist")
    told = events[kinds == (SEEN if isinstance(state.tickets, ActionTicketLog) else TOLD)]
    check_rewards(config.structure.family, names, told["arm"], told["value"])


def _as_chosen(state: ExperimentState, events: np.ndarray) -> np.ndarray:
    """The events, with each pull asked for at the time when it was chosen. It sets `held`."""
    choices = np.flatnonzero((events["kind"] == ASKED) | (events["kind"] == HELD))
    if not len(choices):
        return events
    are_held = events["kind"][choices] == HELD
    were_held = np.concatenate([[state.held is not None], are_held[:-1]])
    state.held = int(events["arm"][choices[-1]]) if are_held[-1] else None
    events = events.copy()
    events["kind"][choices] = ASKED
    return np.delete(events, choices[were_held])


def _decode_verdict(state: ExperimentState, data: dict[str, Any]) -> Verdict:
    """The verdict that `encode_verdict` wrote."""
    samples = data["samples"]
    reading = Reading(
        answer=decode_answer(data["answer"], lambda: _answer_after(state, samples, data["answer"])),
        passed=True,
        statistic=float(data["statistic"]),
        threshold=float(data["threshold"]),
        smallest_delta=float(data["smallest_delta"]),
    )
    return Verdict(reading, samples)


def _answer_after(state: ExperimentState, samples: int, stored: Any) -> Hashable:
    """The answer on the first samples. It stands in for `stored`, which JSON could not hold."""
    earlier = state.tickets.earlier()
    earlier_counts = earlier[:, 1]
    were_used = np.cumsum(earlier_counts) <= samples
    from_tickets = samples - int(earlier_counts[were_used].sum())
    totals = totals_of(len(state.config.arms), *state.tickets.seen(0, from_tickets))

    monitor = state.config.new_monitor()
    record_rows(monitor.tally, totals.rows())
    record_rows(monitor.tally, earlier[were_used])
    leading = monitor.conclude().answer
    structure = monitor.structure
    if not has_candidates(structure):
        return leading
    # Several answers may be right on these rewards, and only the stored one was certified.
    model = monitor.estimator.fitted_model
    for answer in (leading, *first_candidates(structure, model, limits.MAX_CANDIDATES)):
        if encode_answer(answer) == stored:
            return answer
    raise InputError(
        f"The stored verdict is {stored}, and no candidate of {type(structure).__name__} prints "
        "like that. An answer needs a repr that is the same in every process."
    )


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
