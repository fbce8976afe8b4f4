"""From a store's events to an experiment's state, and the verdict as a store keeps it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from purex import limits
from purex.errors import InputError
from purex.estimation.tally import record_rows
from purex.estimation.totals import check_rewards, totals_of
from purex.evidence.candidates import first_candidates, has_candidates
from purex.evidence.owner import Reading
from purex.live.items.in_hand import InHand, check_in_hand
from purex.live.items.state import ItemState
from purex.live.periods.book import Entry
from purex.live.state import ExperimentState
from purex.live.tester import Verdict
from purex.storage.descriptions import decode_answer, encode_answer
from purex.storage.events import ASKED, DECIDED, EARLIER, ENTERED, FAILED, HELD, KNOWN, SEEN, TOLD
from purex.storage.store import Store
from purex.storage.ticket_log import ActionTicketLog


def catch_up(state: ExperimentState, store: Store) -> None:
    """Take in the events that the store has gained since it was last read."""
    for events in _whole_tables(store.read_new_events()):
        entered = events[events["kind"] == ENTERED][["number", "value"]].tolist()
        entries = [store.entry(number, checksum) for number, checksum in entered]
        try:
            _apply(state, events[events["kind"] != ENTERED] if entries else events)
            _enter(state, entries)
        except InputError as error:
            raise store.damaged(str(error).rstrip(".")) from None
        if (events["kind"] == DECIDED).any():
            state.verdict = _decode_verdict(state, store.document("verdict"))


def _whole_tables(pages: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The pages of events, with those joined that have the scores in hand between them."""
    begun: list[np.ndarray] = []
    for page in pages:
        begun.append(page)
        if page["kind"][-1] != KNOWN:
            yield np.concatenate(begun) if len(begun) > 1 else page
            begun = []
    if begun:
        yield np.concatenate(begun)


def _enter(state: ExperimentState, entries: list[Entry]) -> None:
    """Give stored entries to the book of periods."""
    if entries:
        tester = state.by_period or state.new_period_tester("go by period")
        for entry in entries:
            tester.book.apply(entry)
        state.go_by_period(tester)


def _apply(state: ExperimentState, events: np.ndarray) -> None:
    """Check an array of stored events, and give them to the tickets and the sampler."""
    if not len(events):
        return
    tickets = state.tickets
    kinds = events["kind"]
    asked, earlier, seen = (events[kinds == kind] for kind in (ASKED, EARLIER, SEEN))
    settled = events[(kinds == TOLD) | (kinds == FAILED)]
    have_failed = settled["kind"] == FAILED
    _check_numbers(state, events)

    if isinstance(state, ItemState) and len(known := events[kinds == KNOWN]):
        in_hand = InHand.of_events(known)
        check_in_hand(state.config, in_hand)
        state.engine.add_in_hand(in_hand)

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
    are_of_arms = (kinds == EARLIER) | (kinds == SEEN) | (kinds == KNOWN)
    counts = np.where(are_of_arms, len(names), config.catalog.n_actions)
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
    if isinstance(state, ItemState) or state.by_period is not None:
        return _found_again(state.tester.advance(testing=True), stored)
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


def _found_again(verdict: Verdict | None, stored: Any) -> Hashable:
    """The answer of a verdict that was worked out anew, if it is the one that was stored."""
    if verdict is None or encode_answer(verdict.reading.answer) != stored:
        raise InputError(
            f"The stored verdict is {stored}, and the stored rewards give no answer that prints "
            "like that. An answer needs a repr that is the same in every process."
        )
    return verdict.reading.answer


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
