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
from purex.families import Family
from purex.live.config import check_rules, new_config, require_totals, stored_config
from purex.live.pulling import pull_until_done
from purex.live.state import ExperimentState, encode_verdict
from purex.live.tester import Verdict
from purex.paths import FilePath
from purex.printing import printable
from purex.storage.events import ASKED, EARLIER, FAILED, TOLD, EventFields
from purex.storage.store import Store
from purex.storage.tickets import Ticket
from purex.structure import Structure


class Experiment:
    """An adaptive experiment whose loop is the caller's.

    Each call takes effect whole or not at all. With a `store`, it is on the disk when it returns,
    and several processes may share the experiment. Threads may share one in any case.

    Parameters
    ----------
    structure
        The question to answer, with the number of arms and the family of their rewards.
    delta
        The largest acceptable probability of a wrong answer.
    budget
        The most tickets to issue. Failed tickets and earlier data are not charged to it.
    seed
        For sampling rules that draw at random. The default rule does not.
    store
        The path of a new file to keep the experiment in; see `open`.
    sampling, stopping
        Each a registered name or a rule object. With neither, purex picks the pair that serves
        best, and the result names it.
    arms
        A name for each arm; for duels, for each item.
    projector
        "auto"; "constraints", to ignore closed forms; or "cvxpy", to solve every piece with cvxpy.

    Examples
    --------
    >>> import purex
    >>> experiment = purex.Experiment(purex.BestArm(2, purex.Bernoulli()), arms=["old", "new"])
    >>> while tickets := experiment.ask(10):
    ...     for ticket in tickets:
    ...         experiment.tell(ticket, 1 if ticket.name == "new" else 0)
    >>> result = experiment.result()
    >>> result.decided, experiment.arms[result.answer]
    (True, 'new')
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
        config = new_config(structure, delta, budget, seed, sampling, stopping, projector, arms)
        state = ExperimentState(config)
        # A rule that does not suit the structure must refuse it before a file is made.
        state.sampler.prepare()
        self._attach(state, None if store is None else Store.create(store, config.header()))

    @classmethod
    def open(
        cls,
        path: FilePath,
        *,
        structure: Structure | None = None,
        sampling: Any = None,
        stopping: Any = None,
    ) -> Self:
        """Continue the experiment in a store.

        Parameters
        ----------
        path
            The file that was given as `store` when the experiment began.
        structure, sampling, stopping
            The objects that the experiment began with. Each is needed only if the store cannot
            build it again, as when its class is not registered.

        Returns
        -------
        Experiment
            The experiment, with every ticket and reward in the store.

        Examples
        --------
        >>> import purex
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     with purex.Experiment(purex.BestArm(2), store=f"{folder}/trial.db") as experiment:
        ...         tickets = experiment.ask(3)
        ...     with purex.Experiment.open(f"{folder}/trial.db") as experiment:
        ...         experiment.tickets("open") == tickets
        True
        """
        self = cls.__new__(cls)
        store = Store.open(path)
        try:
            config = stored_config(store, structure, sampling, stopping)
            self._attach(ExperimentState(config), store)
            state = self._current_state()
            if config.with_earlier_data is not None:
                check_rules(state.config, sampling, stopping, store.name)
        except BaseException:
            store.close()
            raise
        return self

    def _attach(self, state: ExperimentState, store: Store | None) -> None:
        """Set the attributes, for `__init__` and `open` alike."""
        self._config = state.config
        self._state = state
        self._store = store
        self._lock = threading.RLock()
        # This is set before the state or the store changes, and cleared once the two agree again.
        # If an exception comes in between, the next call rebuilds the state from the store.
        self._state_in_doubt = False

    @property
    def structure(self) -> Structure:
        """The question that the experiment is to answer."""
        return self._config.structure

    @property
    def arms(self) -> tuple[str, ...]:
        """The arms' names."""
        return self._config.arms

    @property
    def budget(self) -> int | None:
        """The most tickets to issue, not counting failed ones; None if there is no limit."""
        return self._config.budget

    def ask(self, n: int = 1) -> list[Ticket]:
        """Choose more pulls, counting open tickets as if their rewards will come.

        Parameters
        ----------
        n
            How many pulls to choose.

        Returns
        -------
        list of Ticket
            A ticket for each pull. There are fewer than `n` at the end of the budget, and none once
            there is a verdict.
        """
        n = as_count("n", n, 0, limits.MAX_BATCH)
        with self._lock:
            state = self._tested_state()
            if self._store is not None and state.verdict is None:
                # The sampler catches up before the store is locked, because a long replay must not
                # keep other processes waiting.
                self._state_in_doubt = True
                state.issue(0)
                self._state_in_doubt = False
            with self._changing() as state:
                left = state.tickets_left()
                count = n if left is None else min(n, left)
                first_id = state.tickets.issued + 1
                self._state_in_doubt = True
                arms = state.issue(count).tolist() if count else []
                names = self._config.arms
                tickets = [Ticket(i, arm, names[arm]) for i, arm in enumerate(arms, first_id)]
                if self._store is not None:
                    self._store.append([(ASKED, t.arm, t.id, 0.0, 0.0) for t in tickets])
            return tickets

    def tell(self, ticket: int | Ticket, reward: float) -> None:
        """Record a ticket's reward. Telling the same reward again changes nothing.

        Parameters
        ----------
        ticket
            A ticket from `ask`, or its id.
        reward
            What the pull gave.

        Raises
        ------
        InputError
            If the family cannot give this reward, or the ticket already has another outcome.
        """
        self.settle([(ticket, reward)])

    def fail(self, ticket: int | Ticket) -> None:
        """Record that a ticket's reward will never come, for a reason unrelated to its value.

        Under the stopping rule "betting", it must be unrelated to other tickets' rewards too.

        Parameters
        ----------
        ticket
            A ticket from `ask`, or its id.

        Raises
        ------
        InputError
            If the ticket already has a reward.
        """
        self.settle(failed=[ticket])

    def settle(
        self,
        rewards: Mapping[Any, float] | Iterable[tuple[Any, float]] = (),
        failed: Iterable[int | Ticket] = (),
    ) -> int:
        """Tell and fail many tickets: all or none.

        Parameters
        ----------
        rewards
            A mapping from tickets, or their ids, to rewards; or such pairs.
        failed
            The tickets, or their ids, whose rewards will never come.

        Returns
        -------
        int
            How many of the tickets were still open.
        """
        pairs = rewards.items() if hasattr(rewards, "items") else rewards
        outcomes = [(_ticket_id(ticket), TOLD, reward) for ticket, reward in pairs]
        outcomes += [(_ticket_id(ticket), FAILED, None) for ticket in failed]
        with self._lock:
            with self._changing() as state:
                events = self._unrecorded(outcomes)
                self._write(events)
                for kind, arm, ticket, reward, _ in events:
                    state.tickets.settle(ticket, reward if kind == TOLD else None)
                    state.sampler.enqueue(kind, arm, reward, ticket)
            self._advance_tester()
        return len(events)

    def add(self, arms: Any, rewards: Any) -> None:
        """Start from earlier rewards. They must be added before the first ticket is asked for.

        Nobody can bet on rewards that are already known. So unless rules were named, an experiment
        with earlier data uses "fws-guarded" and "mixture".

        Parameters
        ----------
        arms
            One arm, or one for each reward, by index or by name.
        rewards
            One reward or many, oldest first. They must be all that were collected, and not a part
            chosen by their values.
        """
        rewards = list(rewards) if np.ndim(rewards) else [rewards]
        arms = list(arms) if np.ndim(arms) else [arms] * len(rewards)
        if len(arms) != len(rewards):
            raise InputError(f"There are {len(arms)} arms for {len(rewards)} rewards.")
        indices = {arm: self._arm_index(arm) for arm in dict.fromkeys(arms)}
        arms = [indices[arm] for arm in arms]
        family = self.structure.family
        names = self._config.printable_arms
        rewards = [
            family.check_reward(reward, names[arm])
            for arm, reward in zip(arms, rewards, strict=True)
        ]
        if rewards and family.estimates_variance:
            rows = stretches_with_repeats(np.array(arms), np.array(rewards))
        else:
            rows = stretches(len(names), np.array(arms), np.array(rewards))
        self._add_rows(rows.tolist())

    def add_summary(self, arm: int | str, n: int, mean: float, sd: float | None = None) -> None:
        """Start from a summary of an arm's earlier rewards, before the first ticket is asked for.

        Parameters
        ----------
        arm
            The arm, by index or by name.
        n
            The number of rewards.
        mean
            Their mean. For rewards of 0 or 1, it is the successes over the trials.
        sd
            Their sample standard deviation. It is needed if the variances are unknown.
        """
        index = self._arm_index(arm)
        name = self._config.printable_arms[index]
        count, mean, squares = checked_summary(self.structure.family, name, n, mean, sd)
        self._add_rows([(index, count, mean, squares)] if count else [])

    def result(self) -> Result:
        """Read the evidence. Looking costs nothing in validity.

        Returns
        -------
        Result
            The verdict, or how far the evidence has come.
        """
        with self._lock:
            state = self._tested_state()
            if state.verdict is None:
                reading = state.tester.monitor.read()
                if not reading.passed:
                    return state.result(reading)
                # A reading tests everything, so it can pass before the tester's next test is due.
                samples = round(state.tester.taken().counts.sum())
                self._record_verdict(Verdict(reading, samples))
                state = self._tested_state()
            assert state.verdict is not None
            return state.result(state.verdict.reading)

    def tickets(self, state: str | None = None) -> list[Ticket]:
        """List the tickets that have been issued.

        Parameters
        ----------
        state
            "open", "told" or "failed", to list only those.

        Returns
        -------
        list of Ticket
            The tickets in the order of their ids, each with its present state and reward.
        """
        if state not in (None, "open", "told", "failed"):
            raise InputError(f"state must be 'open', 'told' or 'failed'; got {brief(state)}.")
        with self._lock:
            log = self._current_state().tickets
            every_id = range(log.dropped + 1, log.issued + 1)
            ids = log.open_tickets().tolist() if state == "open" else every_id
            names = self.arms
            found = []
            for ticket in ids:
                arm, its_state, reward = log.look_up(ticket)
                if state in (None, its_state):
                    found.append(Ticket(ticket, arm, names[arm], its_state, reward))
            return found

    def run(
        self, pull: Callable[[int], float], *, batch_size: int = 1, executor: Any = None
    ) -> Result:
        """Pull the open tickets, and then new ones, until a verdict or the end of the budget.

        Parameters
        ----------
        pull
            A function from the index of an arm to one reward of that arm.
        batch_size
            How many arms are chosen at a time. A batch is always finished.
        executor
            A `concurrent.futures` executor or a Dask client, to pull each batch in parallel.

        Returns
        -------
        Result
            The verdict; or, if the budget ran out first, how far the evidence had come.
        """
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
        return f"Experiment({self.structure!r}, delta={self._config.delta!r}{store})"

    def __reduce__(self) -> Any:
        raise TypeError(
            "An Experiment cannot be pickled or copied. Give it a store, and open that."
        )

    def _current_state(self) -> ExperimentState:
        """The state, with whatever other processes have written to the store."""
        if self._store is not None:
            if self._state_in_doubt:
                self._state = ExperimentState(self._config)
                self._store.rewind()
            self._state_in_doubt = True
            self._state.catch_up(self._store)
            self._state_in_doubt = False
        return self._state

    def _tested_state(self) -> ExperimentState:
        """The current state, once the tester has taken in all that it can."""
        self._current_state()
        self._advance_tester()
        return self._state

    def _changing(self) -> contextlib.AbstractContextManager[ExperimentState]:
        """A block in which to change the current state. With a store, it is a transaction."""
        store = self._store
        return contextlib.nullcontext(self._state) if store is None else self._transaction(store)

    @contextlib.contextmanager
    def _transaction(self, store: Store) -> Iterator[ExperimentState]:
        """Lock the store. The block puts the state in doubt, and only a commit clears that."""
        with store.writing():
            yield self._current_state()
        self._state_in_doubt = False

    def _write(self, events: Sequence[EventFields]) -> None:
        """Add events to the store, if there is one. Call this before applying them to the state."""
        if self._store is not None:
            self._state_in_doubt = True
            self._store.append(events)

    def _advance_tester(self) -> None:
        """Test the newly settled tickets, and record the verdict if they give one."""
        verdict = self._state.tester.advance(testing=self._state.verdict is None)
        if verdict is not None:
            self._record_verdict(verdict)
            # The tickets after the verdict still count toward the means and the intervals.
            self._state.tester.advance(testing=False)

    def _record_verdict(self, verdict: Verdict) -> None:
        """Make a verdict final, unless another process has recorded one first."""
        if self._store is None or not self._store.writable:
            self._state.verdict = verdict
            return
        try:
            with self._changing() as state:
                if state.verdict is None:
                    self._store.append_verdict(encode_verdict(verdict))
                    state.verdict = verdict
        except BaseException:
            # The tester has gone past the verdict, so a new one must find it again.
            self._state_in_doubt = True
            raise

    def _unrecorded(self, outcomes: list[tuple[int, int, Any]]) -> list[EventFields]:
        """An event for each (ticket, kind, reward) not yet recorded, if all are acceptable."""
        log = self._state.tickets
        family = self.structure.family
        names = self._config.printable_arms
        events: list[EventFields] = []
        # A ticket may come twice in one call. Here as below, the reward of a failure is None.
        settled_now: dict[int, float | None] = {}
        for ticket, kind, given in outcomes:
            arm, state, recorded = log.look_up(ticket)
            recorded = settled_now.get(ticket, recorded)
            reward = _checked_reward(family, given, names[arm], ticket) if kind == TOLD else None
            if state == "open" and ticket not in settled_now:
                settled_now[ticket] = reward
                events.append((kind, arm, ticket, reward or 0.0, 0.0))
            elif recorded != reward:
                was = "has failed" if recorded is None else f"has the reward {recorded!r}"
                raise InputError(
                    f"Ticket {ticket} (arm {names[arm]}) already {was}. An outcome cannot "
                    "be changed."
                )
        return events

    def _arm_index(self, arm: Any) -> int:
        """The index of an arm that is given by index or by name."""
        if not isinstance(arm, str):
            return as_count("An arm", arm, 0, len(self.arms) - 1)
        if arm not in self.arms:
            advice = printable(suggestion(arm, self.arms))
            raise InputError(f"There is no arm {str(arm)!r}. {advice}")
        return self.arms.index(arm)

    def _add_rows(self, rows: Sequence[Sequence[float]]) -> None:
        """Add earlier data as rows of (arm, count, mean, squares), which must have been checked."""
        with self._lock, self._changing() as state:
            if state.tickets.issued:
                raise InputError("Earlier data must be added before the first ticket is asked for.")
            require_totals(state.config.for_earlier_data().stopping)
            self._write(
                [
                    (EARLIER, int(arm), int(count), mean, squares)
                    for arm, count, mean, squares in rows
                ]
            )
            state.add_earlier(rows)


def _checked_reward(family: Family, reward: Any, arm: str, ticket: int) -> float:
    """The reward as a float, or the family's error with the ticket named too."""
    try:
        return family.check_reward(reward, arm)
    except InputError as error:
        raise InputError(f"Ticket {ticket}: {error} Nothing was recorded.") from None


def _ticket_id(ticket: Any) -> int:
    """The id of a ticket that is given as itself or by its id."""
    # A plain int is the usual case and needs no checking. `isinstance` would let a bool through.
    if type(ticket) is int:
        return ticket
    return ticket.id if isinstance(ticket, Ticket) else as_count("A ticket's id", ticket, 0)
