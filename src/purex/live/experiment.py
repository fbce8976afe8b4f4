"""Ask for arms, tell their rewards, read the verdict."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from purex import limits
from purex.arrays import as_count, brief
from purex.engine.result import Result
from purex.errors import InputError, suggestion
from purex.estimation.totals import checked_summary, stretches, stretches_with_repeats
from purex.files.text import FilePath
from purex.live.config import ExperimentConfig, new_plan, stored_plan
from purex.live.pulling import pull_until_done
from purex.live.state import State, encoded
from purex.live.tester import Verdict
from purex.storage.events import ASKED, EARLIER, FAILED, TOLD
from purex.storage.events import EventFields as Event
from purex.storage.store import Store
from purex.storage.tickets import Ticket
from purex.structure import Structure


class Experiment:
    """An adaptive experiment whose loop is the caller's.

    Each call takes effect whole or not at all. With a `store`, it is on the disk when it returns,
    and several processes may share the experiment.

    Parameters
    ----------
    delta
        The largest acceptable probability of a wrong answer.
    budget
        The most tickets to issue. Failed tickets and earlier data are not charged to it.
    store
        The path of a new file to keep the experiment in; see `open`.
    sampling, stopping
        Each a registered name or a rule object.
    arms
        A name for each arm; for duels, for each item.
    """

    def __init__(
        self,
        structure: Structure,
        delta: float = 0.01,
        budget: int | None = None,
        seed: Any = None,
        store: FilePath | None = None,
        *,
        sampling: Any = None,
        stopping: Any = None,
        arms: Sequence[str] | None = None,
        projector: str = "auto",
    ) -> None:
        plan = new_plan(structure, delta, budget, seed, sampling, stopping, projector, arms)
        plan.engine()  # rules that refuse the structure do so before a file is made
        self._attach(plan, None if store is None else Store.create(store, plan.header()))

    @classmethod
    def open(
        cls,
        path: FilePath,
        *,
        structure: Structure | None = None,
        sampling: Any = None,
        stopping: Any = None,
    ) -> Self:
        """Continue the experiment in a store. Pass the structure or rule if it is unregistered."""
        self, store = cls.__new__(cls), Store.open(path)
        try:
            self._attach(stored_plan(store, structure, sampling, stopping), store)
            self._current()
        except BaseException:
            store.close()
            raise
        return self

    def _attach(self, plan: ExperimentConfig, store: Store | None) -> None:
        self._plan, self._store, self._lock = plan, store, threading.RLock()
        self._state, self._stale = State(plan), False

    @property
    def structure(self) -> Structure:
        return self._plan.structure

    @property
    def arms(self) -> tuple[str, ...]:
        """The arms' names."""
        return self._plan.arms

    @property
    def budget(self) -> int | None:
        return self._plan.budget

    def ask(self, n: int = 1) -> list[Ticket]:
        """Plan `n` more pulls, counting open tickets as if they will come.

        There are fewer at the end of the budget, and none once there is a verdict.
        """
        n = as_count("n", n, 0, limits.MAX_BATCH)
        with self._lock:
            state = self._judged()
            if self._store is not None and state.verdict is None:
                self._stale = True
                state.issue(0)  # a long replay must not keep other processes waiting
                self._stale = False
            with self._change() as state:
                room, first = state.room(), state.ledger.issued + 1
                count, names = n if room is None else min(n, room), self._plan.arms
                self._stale = True
                arms = state.issue(count).tolist() if count else []
                tickets = [Ticket(i, arm, names[arm]) for i, arm in enumerate(arms, first)]
                if self._store is not None:
                    self._store.append([(ASKED, t.arm, t.id, 0.0, 0.0) for t in tickets])
            return tickets

    def tell(self, ticket: int | Ticket, reward: float) -> None:
        """Record a ticket's reward. Telling the same reward again changes nothing."""
        self.settle([(ticket, reward)])

    def fail(self, ticket: int | Ticket) -> None:
        """Record that a ticket's reward will never come, for a reason unrelated to its value."""
        self.settle(failed=[ticket])

    def settle(
        self,
        rewards: Mapping[Any, float] | Iterable[tuple[Any, float]] = (),
        failed: Iterable[int | Ticket] = (),
    ) -> int:
        """Tell and fail many tickets: all or none. Returns how many were still open."""
        pairs = rewards.items() if hasattr(rewards, "items") else rewards
        outcomes = [(_ticket_id(ticket), TOLD, reward) for ticket, reward in pairs]
        outcomes += [(_ticket_id(ticket), FAILED, None) for ticket in failed]
        with self._lock:
            with self._change() as state:
                events = self._news_among(outcomes)
                self._write(events)
                for kind, arm, ticket, reward, _ in events:
                    state.ledger.settle(ticket, reward if kind == TOLD else None)
                    state.planner.hear(kind, arm, reward)
            self._judge()
        return len(events)

    def add(self, arms: Any, rewards: Any) -> None:
        """Start from earlier rewards, oldest first. `arms` is one arm, or one for each reward."""
        rewards = list(rewards) if np.ndim(rewards) else [rewards]
        arms = list(arms) if np.ndim(arms) else [arms] * len(rewards)
        if len(arms) != len(rewards):
            raise InputError(f"There are {len(arms)} arms for {len(rewards)} rewards.")
        indices = {arm: self._arm_index(arm) for arm in dict.fromkeys(arms)}
        check, names = self.structure.family.check_reward, self.arms
        arms = [indices[arm] for arm in arms]
        rewards = [check(reward, names[arm]) for arm, reward in zip(arms, rewards, strict=True)]
        if rewards and self.structure.family.estimates_variance:
            rows = stretches_with_repeats(np.array(arms), np.array(rewards))
        else:
            rows = stretches(len(names), np.array(arms), np.array(rewards))
        self._add_rows(rows.tolist())

    def add_summary(self, arm: int | str, n: int, mean: float, sd: float | None = None) -> None:
        """Start from `n` earlier rewards of an arm. `sd` is needed if variances are unknown."""
        index = self._arm_index(arm)
        summary = checked_summary(self.structure.family, self.arms[index], n, mean, sd)
        self._add_rows([(index, *summary)] if summary[0] else [])

    def result(self) -> Result:
        """The verdict, or how far the evidence has come. Looking costs nothing in validity."""
        with self._lock:
            state = self._judged()
            if state.verdict is None:
                reading = state.read()
                if not reading.passed:
                    return state.result(reading)
                self._latch(Verdict(reading, round(state.judge.settled().counts.sum())))
                state = self._judged()
            assert state.verdict is not None
            return state.result(state.verdict.reading)

    def tickets(self, state: str | None = None) -> list[Ticket]:
        """Every ticket, or those that are "open", "told" or "failed"."""
        if state not in (None, "open", "told", "failed"):
            raise InputError(f"state must be 'open', 'told' or 'failed'; got {brief(state)}.")
        with self._lock:
            ledger, names = self._current().ledger, self.arms
            every = range(ledger.dropped + 1, ledger.issued + 1)
            ids = ledger.open_tickets().tolist() if state == "open" else every
            found = ((i, *ledger.look_up(i)) for i in ids)
            return [
                Ticket(i, arm, names[arm], s, r) for i, arm, s, r in found if state in (None, s)
            ]

    def run(
        self, pull: Callable[[int], float], *, batch_size: int = 1, executor: Any = None
    ) -> Result:
        """Pull the open tickets, and then new ones, until a verdict or the end of the budget."""
        return pull_until_done(self, pull, batch_size, executor)

    def close(self) -> None:
        """Let go of the store. Nothing is lost if this is never called."""
        if self._store is not None:
            with self._lock:
                self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        store = "" if self._store is None else f", store={self._store.name!r}"
        return f"Experiment({self.structure!r}, delta={self._plan.delta!r}{store})"

    def __reduce__(self) -> Any:
        raise TypeError(
            "An Experiment cannot be pickled or copied. Give it a store, and open that."
        )

    def _current(self) -> State:
        """The state, with whatever other processes have written."""
        if self._store is not None:
            if self._stale:
                self._state = State(self._plan)
                self._store.rewind()
            self._stale = True
            self._state.catch_up(self._store)
            self._stale = False
        return self._state

    def _change(self) -> contextlib.AbstractContextManager[State]:
        store = self._store
        return contextlib.nullcontext(self._state) if store is None else self._transaction(store)

    @contextlib.contextmanager
    def _transaction(self, store: Store) -> Iterator[State]:
        """Whatever changes the state sets `_stale` first, and only a commit clears it."""
        with store.writing():
            state = self._current()
            yield state
        self._stale = False

    def _write(self, events: Sequence[Event]) -> None:
        """Call this before changing the state."""
        if self._store is not None:
            self._stale = True
            self._store.append(events)

    def _judged(self) -> State:
        self._current()
        self._judge()
        return self._state

    def _judge(self) -> None:
        if (verdict := self._state.judge.advance(self._state.verdict is None)) is not None:
            self._latch(verdict)
            self._state.judge.advance(False)

    def _latch(self, verdict: Verdict) -> None:
        if self._store is None or not self._store.writable:
            self._state.verdict = verdict
            return
        try:
            with self._change() as state:
                if state.verdict is None:
                    self._store.append_verdict(encoded(verdict))
                    state.verdict = verdict
        except BaseException:
            self._stale = True  # the judge has gone past the verdict, and must find it again
            raise

    def _news_among(self, outcomes: list[tuple[int, int, Any]]) -> list[Event]:
        """The outcomes that are not yet recorded, if all are acceptable."""
        ledger, check = self._state.ledger, self.structure.family.check_reward
        news: dict[int, Event] = {}
        for ticket, kind, given in outcomes:
            arm, state, known = ledger.look_up(ticket)
            if ticket in news:
                state, known = "told", news[ticket][3] if news[ticket][0] == TOLD else None
            reward = _checked(check, given, self.arms[arm], ticket) if kind == TOLD else None
            if state == "open":
                news[ticket] = (kind, arm, ticket, reward or 0.0, 0.0)
            elif known != reward:
                was = "has failed" if known is None else f"has the reward {known!r}"
                raise InputError(
                    f"Ticket {ticket} (arm {self.arms[arm]}) already {was}. An outcome cannot "
                    "be changed."
                )
        return list(news.values())

    def _arm_index(self, arm: Any) -> int:
        if not isinstance(arm, str):
            return as_count("An arm", arm, 0, len(self.arms) - 1)
        if arm not in self.arms:
            raise InputError(f"There is no arm {str(arm)!r}. {suggestion(arm, self.arms)}")
        return self.arms.index(arm)

    def _add_rows(self, rows: Sequence[Sequence[float]]) -> None:
        with self._lock, self._change() as state:
            if state.ledger.issued:
                raise InputError("Earlier data must be added before the first ticket is asked for.")
            state.judge.monitor.require_totals()
            self._write([(EARLIER, int(a), int(n), m, s) for a, n, m, s in rows])
            state.ledger.add_earlier(rows)


def _checked(check: Callable[[Any, str], float], reward: Any, arm: str, ticket: int) -> float:
    try:
        return check(reward, arm)
    except InputError as error:
        raise InputError(f"Ticket {ticket}: {error} Nothing was recorded.") from None


def _ticket_id(ticket: Any) -> int:
    if type(ticket) is int:
        return ticket
    return ticket.id if isinstance(ticket, Ticket) else as_count("A ticket's id", ticket, 0)
