"""Ask for pulls, tell their rewards, read the verdict."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from purex import limits
from purex.arrays import as_count, brief
from purex.engine.result import Result
from purex.errors import InputError
from purex.live.config import check_rules, new_config, stored_config
from purex.live.control import with_control
from purex.live.head_start import WithHeadStart
from purex.live.items.shared import shared_items
from purex.live.items.state import new_state
from purex.live.outcomes import events_of, ticket_id, unrecorded
from purex.live.periods.methods import ByPeriod
from purex.live.progress import Progress, Shown, progress_in
from purex.live.pulling import async_calls, await_until_done, plain_calls, pull_until_done
from purex.live.tester import Verdict
from purex.live.workers import Pull
from purex.paths import FilePath
from purex.storage.events import FAILED, HELD, TOLD
from purex.storage.store import Store
from purex.storage.tickets import Ticket
from purex.structure import Structure


class Experiment(WithHeadStart, ByPeriod):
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
        For the order of shared items, and for sampling rules that draw at random.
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
    items
        What every arm is scored on: a number of items, a sequence of them, or `math.inf` for seeds
        without end. Each ticket then names an `item`, and no arm is scored twice on one. The order
        of the items is drawn from `seed`.
    about
        With `items`, what the verdict is about: "items" (the default), the mean over these very
        items; or "population", where they were drawn from. Endless items have only the second.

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
        items: Any = None,
        about: str | None = None,
    ) -> None:
        shared = shared_items(items, about)
        config = new_config(
            structure,
            delta,
            budget,
            seed,
            sampling,
            stopping,
            projector,
            arms,
            costs,
            max_cost,
            shared,
        )
        state = new_state(config)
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
        items: Any = None,
    ) -> Self:
        """Continue the experiment in a store.

        Parameters
        ----------
        path
            The file that was given as `store` when the experiment began.
        structure, sampling, stopping
            The objects that the experiment began with. Each is needed only if the store cannot
            build it again, as when its class is not registered.
        items
            The shared items that the experiment began with. They are needed only if JSON could not
            hold them. Other items, or another order, are refused.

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
        store = Store.open(path, check_pages=False)
        try:
            config = stored_config(store, structure, sampling, stopping, items)
            self._attach(new_state(config), store)
            state = self._load()
            if config.with_earlier_data is not None:
                check_rules(state.config, sampling, stopping, store.name)
        except BaseException:
            store.close()
            raise
        return self

    @property
    def structure(self) -> Structure:
        """The question that the experiment is to answer."""
        return self._state.config.structure

    @property
    def arms(self) -> tuple[str, ...]:
        """The arms' names, as of the last call. `add_arm` and `drop_arm` change them."""
        return self._state.config.arms

    @property
    def budget(self) -> int | None:
        """The most tickets to issue, not counting failed ones; None if there is no limit."""
        return self._config.budget

    @property
    def max_cost(self) -> float | None:
        """The most to spend on open and told tickets; None if there is no limit."""
        return self._config.max_cost

    @property
    def items(self) -> Any:
        """The shared items: a tuple, a range for a number of them, or `math.inf`; or None."""
        shared = self._config.shared
        return None if shared is None else shared.as_given()

    @property
    def decided(self) -> bool:
        """Whether a verdict has been reached. It is much cheaper than `result`."""
        with self._lock:
            return self._tested_state().verdict is not None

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
            `max_cost`, and none once there is a verdict. With shared items there are also fewer
            when every score that could help is told, or is on an open ticket.
        """
        n = as_count("n", n, 0, limits.MAX_BATCH)
        self._require_items()
        with self._lock:
            self._tested_state()
            self._catch_up_sampler()
            with self._changing() as state:
                state.refuse_if_by_period("tickets")
                left = state.tickets_left()
                count = n if left is None else min(n, left)
                first_id = state.tickets.issued + 1
                was_holding = state.held is not None
                self._state_in_doubt = True
                actions = state.issue(count).tolist() if count else []
                tickets = [state.ticket(i, action) for i, action in enumerate(actions, first_id)]
                if self._store is not None:
                    events = state.events_of_asking(tickets)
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

        Under the stopping rule "betting", it must be unrelated to other tickets' rewards too. With
        shared items, a later ticket asks for the same item again, up to ten times in all.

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
                state.refuse_if_by_period("the rewards of tickets")
                settled = unrecorded(outcomes, state.tickets, self._config.catalog)
                if self._store is not None:
                    self._write(events_of(settled, self._config.catalog))
                for ticket, (action, reward) in settled.items():
                    state.settle(ticket, action, reward)
            self._advance_tester()
        return len(settled)

    def result(self, *, control: int | str | None = None) -> Result:
        """Read the evidence. Looking costs nothing in validity.

        Parameters
        ----------
        control
            An arm, by index or by name, to give the others' `differences` and `lifts` against. With
            periods, the default is the structure's own control, if it has one.

        Returns
        -------
        Result
            The verdict, or how far the evidence has come.
        """
        with self._lock, self._reading():
            state = self._tested_state()
            if state.verdict is None:
                reading = state.tester.monitor.read()
                if not reading.passed:
                    return with_control(state, state.result(reading), control)
                # A reading tests everything, so it can pass before the tester's next test is due.
                self._record_verdict(Verdict(reading, state.tester.samples_taken))
                state = self._tested_state()
            assert state.verdict is not None
            return with_control(state, state.result(state.verdict.reading), control)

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
        self._require_items()
        with self._lock:
            current = self._current_state()
            ids = current.tickets.open_tickets().tolist() if state == "open" else current.ticket_ids
            return [t for t in map(current.look_up, ids) if state in (None, t.state)]

    def run(
        self,
        pull: Pull,
        *,
        batch_size: int | None = None,
        executor: Any = None,
        concurrency: int | None = None,
        retries: int = 0,
        timeout: float | None = None,
        progress: Shown | None = None,
    ) -> Result:
        """Pull the open tickets, and then new ones, until a verdict or the end of the budget.

        Parameters
        ----------
        pull
            A function from the index of an arm to one reward of that arm; or, if the structure
            defines actions, from the index of an action to its rewards, as `tell` takes them. With
            shared items, the item is its second argument.
        batch_size, executor, concurrency, retries, timeout, progress
            As for `purex.run`.

        Returns
        -------
        Result
            The verdict; or, if the budget or `max_cost` ran out, how far the evidence had come.
        """
        calls = plain_calls(pull, batch_size, executor, concurrency, retries, timeout, progress)
        return pull_until_done(self, calls)

    async def arun(
        self,
        pull: Pull,
        *,
        concurrency: int = 16,
        retries: int = 0,
        timeout: float | None = None,
        progress: Shown | None = None,
    ) -> Result:
        """As `run`, for an async function.

        Parameters
        ----------
        pull, concurrency, retries, timeout, progress
            As for `purex.arun`.

        Returns
        -------
        Result
            The verdict; or, if the budget or `max_cost` ran out, how far the evidence had come.
        """
        calls = async_calls(pull, concurrency, retries, timeout, progress)
        return await await_until_done(self, calls)

    def _glance(self) -> Progress:
        """How it is going. Unlike `result`, this never ends the experiment."""
        with self._lock, self._reading():
            return progress_in(self._tested_state())

    def close(self) -> None:
        """Let go of the store. Nothing is lost if this is never called."""
        with self._lock:
            self._close(save=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None = None, *details: object) -> None:
        if kind is not None and not issubclass(kind, Exception):
            # Whoever pressed Ctrl-C is not kept waiting for a checkpoint.
            with self._lock:
                self._close(save=False)
        self.close()

    def __repr__(self) -> str:
        store = "" if self._store is None else f", store={self._store.name!r}"
        return f"Experiment({self.structure!r}, delta={self._config.delta!r}{store})"

    def __reduce__(self) -> Any:
        raise TypeError(
            "An Experiment cannot be pickled or copied. Give it a store, and open that."
        )

    def _require_items(self) -> None:
        if self._config.shared is not None:
            self._config.shared.require_elements()
