"""Ask for pulls, tell their rewards, read the verdict."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from purex import limits
from purex.arrays import as_count, brief
from purex.engine.result import Result
from purex.errors import InputError
from purex.live.config import check_rules, new_config, require_totals, stored_config
from purex.live.earlier import Rows, rows_of_rewards, rows_of_summary
from purex.live.keeping import StateKeeper
from purex.live.outcomes import events_of, ticket_id, unrecorded
from purex.live.pulling import Pull, pull_until_done
from purex.live.state import ExperimentState
from purex.live.tester import Verdict
from purex.paths import FilePath
from purex.storage.events import ASKED, EARLIER, FAILED, HELD, TOLD
from purex.storage.store import Store
from purex.storage.tickets import Ticket
from purex.structure import Structure


class Experiment(StateKeeper):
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
    costs
        A positive cost for each action; or for each arm, if the structure defines no actions.
        Sampling then aims at the least cost. By default each pull costs one.
    max_cost
        The most to spend. It is charged for open and told tickets, and like `budget` not for failed
        ones or earlier data. Tickets end at the first pull that would go past it.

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
        costs: Any = None,
        max_cost: float | None = None,
    ) -> None:
        config = new_config(
            structure, delta, budget, seed, sampling, stopping, projector, arms, costs, max_cost
        )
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

    @property
    def max_cost(self) -> float | None:
        """The most to spend on open and told tickets; None if there is no limit."""
        return self._config.max_cost

    def ask(self, n: int = 1) -> list[Ticket]:
        """Choose more pulls, counting open tickets as if their rewards will come.

        Parameters
        ----------
        n
            How many pulls to choose.

        Returns
        -------
        list of Ticket
            A ticket for each pull. There are fewer than `n` at the end of the budget or of
            `max_cost`, and none once there is a verdict.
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
                was_holding = state.held is not None
                self._state_in_doubt = True
                actions = state.issue(count).tolist() if count else []
                new_ticket = self._config.catalog.ticket
                tickets = [new_ticket(i, action) for i, action in enumerate(actions, first_id)]
                if self._store is not None:
                    events = [(ASKED, ticket.arm, ticket.id, 0.0, 0.0) for ticket in tickets]
                    if state.held is not None and (tickets or not was_holding):
                        events.append((HELD, state.held, 0, 0.0, 0.0))
                    self._store.append(events)
            return tickets

    def tell(self, ticket: int | Ticket, reward: Any) -> None:
        """Record a ticket's reward. Telling the same reward again changes nothing.

        Parameters
        ----------
        ticket
            A ticket from `ask`, or its id.
        reward
            What the pull gave. If the structure defines actions, it is a sequence with a reward for
            each of the ticket's `arms`, in that order, and None for one that was not seen.

        Raises
        ------
        InputError
            If the pull cannot give this outcome, or the ticket already has another.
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
        rewards: Mapping[Any, Any] | Iterable[tuple[Any, Any]] = (),
        failed: Iterable[int | Ticket] = (),
    ) -> int:
        """Tell and fail many tickets: all or none.

        Parameters
        ----------
        rewards
            A mapping from tickets, or their ids, to rewards as `tell` takes them; or such pairs.
        failed
            The tickets, or their ids, whose rewards will never come.

        Returns
        -------
        int
            How many of the tickets were still open.
        """
        pairs = rewards.items() if hasattr(rewards, "items") else rewards
        outcomes = [(ticket_id(ticket), TOLD, reward) for ticket, reward in pairs]
        outcomes += [(ticket_id(ticket), FAILED, None) for ticket in failed]
        with self._lock:
            with self._changing() as state:
                settled = unrecorded(outcomes, state.tickets, self._config.catalog)
                if self._store is not None:
                    self._write(events_of(settled, self._config.catalog))
                for ticket, (action, reward) in settled.items():
                    state.settle(ticket, action, reward)
            self._advance_tester()
        return len(settled)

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
        self._add_rows(rows_of_rewards(self._config, arms, rewards))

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
        self._add_rows(rows_of_summary(self._config, arm, n, mean, sd))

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
                self._record_verdict(Verdict(reading, state.tester.samples_taken))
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
            new_ticket = self._config.catalog.ticket
            found = []
            for ticket in ids:
                action, its_state, reward = log.look_up(ticket)
                if state in (None, its_state):
                    found.append(new_ticket(ticket, action, its_state, reward))
            return found

    def run(self, pull: Pull, *, batch_size: int = 1, executor: Any = None) -> Result:
        """Pull the open tickets, and then new ones, until a verdict or the end of the budget.

        Parameters
        ----------
        pull
            A function from the index of an arm to one reward of that arm; or, if the structure
            defines actions, from the index of an action to its rewards, as `tell` takes them.
        batch_size
            How many pulls are chosen at a time. A batch is always finished.
        executor
            A `concurrent.futures` executor or a Dask client, to pull each batch in parallel.

        Returns
        -------
        Result
            The verdict; or, if the budget or `max_cost` ran out, how far the evidence had come.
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

    def _add_rows(self, rows: Rows) -> None:
        """Add earlier data as rows of (arm, count, mean, squares), which must have been checked."""
        with self._lock, self._changing() as state:
            if state.has_begun:
                raise InputError("Earlier data must be added before the first ticket is asked for.")
            require_totals(state.config.for_earlier_data().stopping)
            if state.config.with_earlier_data is None:  # The rule stays, and it may keep state.
                state.tester.monitor.require_totals()
            self._write(
                [
                    (EARLIER, int(arm), int(count), mean, squares)
                    for arm, count, mean, squares in rows
                ]
            )
            state.add_earlier(rows)
