"""Which calls to have under way, and what to do when one ends, fails or is overdue.

The policy does no waiting itself. So threads, executors and asyncio share it: each takes a `step`,
sleeps until a call ends or `patience` runs out, and takes another.

Delays and failures may depend on the rewards. So a ticket is never failed or given a stand-in: it
stays open until a call for it succeeds, and the verdict rests only on the tickets before it.
"""

from __future__ import annotations

import contextlib
import math
from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from purex.arrays import brief
from purex.errors import InputError
from purex.printing import printable
from purex.storage.tickets import Ticket

if TYPE_CHECKING:
    from purex.live.experiment import Experiment
    from purex.live.progress import Watcher

# Rewards behind a slow call cannot bring a verdict, and one that hangs must not let the others
# spend without end. So tickets run ahead of the oldest open one by at most so many for each call in
# flight, or by this share of all those before it if that is more.
_AHEAD_PER_CALL = 10
_AHEAD_SHARE = 0.1
# The first retry is at once. The second waits this many seconds, which then double up to the most.
_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 30.0
# After a verdict or an interrupt, the calls under way get this many seconds, and so many times as
# long as the slowest call so far.
_GRACE_SECONDS = 3.0
_GRACE_FACTOR = 2.0
# No sleep is longer, so that progress is shown, and Windows hears Ctrl-C.
_LONGEST_SLEEP = 1.0
# None is shorter, so that rounding cannot keep the time from reaching what is awaited.
_SHORTEST_SLEEP = 1e-4


@dataclass(frozen=True)
class Policy:
    """What the user asked for, checked."""

    #: The most calls under way at once.
    concurrency: int
    #: If this is given, a batch is asked for only once the last is told, in the order asked.
    batch_size: int | None
    retries: int
    timeout: float | None


@dataclass(frozen=True)
class Workers:
    """Where calls are made."""

    #: Starts a ticket's call, and returns a future of `concurrent.futures` or of asyncio.
    start: Callable[[Ticket], Any]
    clock: Callable[[], float]
    #: The size of a pool, in which calls may queue and an overdue one keeps its worker; or None.
    pool_size: int | None = None


@dataclass(slots=True, eq=False)
class _Call:
    ticket: Ticket
    future: Any = None
    #: When the attempt began; or with no future, when the next may begin.
    since: float = 0.0
    failures: int = 0
    #: The futures of attempts that timed out and could not be stopped. One may yet succeed.
    late: list[Any] = field(default_factory=list)


class Dispatcher:
    """Keeps calls under way for an experiment's tickets, and tells it their rewards."""

    def __init__(
        self, experiment: Experiment, workers: Workers, policy: Policy, watcher: Watcher
    ) -> None:
        self._experiment = experiment
        self._workers = workers
        self._policy = policy
        self._watcher = watcher
        #: How many calls were made again.
        self.retried = 0
        #: The seconds after which the next step is due, even if no call has ended.
        self.patience = 0.0

        # Each ticket that is not yet told is in one of the three collections after this one.
        self._untold: OrderedDict[int, None] = OrderedDict()
        self._waiting: deque[Ticket] = deque()
        self._calls: list[_Call] = []
        self._rewards: dict[int, Any] = {}
        self._last_id = 0
        self._overdue: list[Any] = []

        # The time stands still during a step, so that no call is overdue because purex was busy.
        self._now = 0.0
        self._last_step_ended = workers.clock()
        self._slowest = 0.0
        # Once this is set no call is started, and those under way are awaited until then.
        self._closing_time: float | None = None
        self._error: BaseException | None = None
        # If the calls are still awaited after an exception at this time, the user is told so.
        self._notice_time = math.inf

    def take(self, tickets: list[Ticket]) -> None:
        """Have calls made for these open tickets."""
        self._waiting.extend(tickets)
        for ticket in tickets:
            self._untold[ticket.id] = None
            self._last_id = ticket.id

    def step(self) -> bool:
        """Tell what has come and start what is due. False once there is nothing to wait for."""
        self._now += self._workers.clock() - self._last_step_ended
        try:
            if self._closing_time is None:
                self._advance()
            if self._closing_time is not None:
                self._salvage()
                if not self._calls or self._now >= self._closing_time:
                    return False
                if self._now >= self._notice_time:
                    self._notice_time = math.inf
                    self._watcher.warn(
                        f"stopping after {printable(repr(self._error))}, but waiting for the calls "
                        f"under way ({len(self._calls)}), to keep their rewards. Interrupt to give "
                        "them up; timeout= limits the wait."
                    )
            self.patience = self._time_to_next_event()
            return bool(self._untold)
        finally:
            self._last_step_ended = self._workers.clock()

    def stop(self, error: BaseException) -> None:
        """Start no more calls, and keep the error for `finish`. If that is so already, raise it."""
        if self._closing_time is not None:
            raise error from self._error
        self._error = error
        # Only an interrupt is in a hurry.
        self._wind_down(math.inf if isinstance(error, Exception) else self._grace())
        if isinstance(error, Exception):
            self._notice_time = self._now + _GRACE_SECONDS
        elif self._calls:
            self._watcher.say("waiting for the calls under way. Interrupt again to give them up.")

    def finish(self) -> None:
        """Raise the error that stopped the calls, if there was one."""
        if self._error is not None:
            raise self._error

    def close(self) -> None:
        """Tell the rewards that have come, and give up the calls that are still under way."""
        try:
            self._salvage()
        finally:
            for call in self._calls:
                if call.future is not None:
                    call.future.cancel()

    def _advance(self) -> None:
        failures = self._collect()
        if self._policy.batch_size is not None:
            # A batch is told in the order asked, so that the run can be repeated.
            while self._untold and (first := next(iter(self._untold))) in self._rewards:
                self._tell([first])
        else:
            # These share one write to the store. If one is refused, `_salvage` tells the others.
            if self._rewards:
                self._tell(list(self._rewards))
            if self._experiment.decided:
                self._wind_down(self._grace())
                return
        for call, error in failures:
            self._retry_or_raise(call, error)
        self._start_calls()
        self._watcher.tick(len(self._calls), self.retried)

    def _collect(self) -> list[tuple[_Call, BaseException]]:
        """Keep the rewards of the calls that have ended, and return the failures."""
        timeout = self._policy.timeout or math.inf
        failures = []
        for call in self._calls:
            future = call.future
            if late := [each for each in call.late if each.done() and _error_of(each) is None]:
                # The earliest attempt counts, as it would have with no timeout.
                self._rewards[call.ticket.id] = late[0].result()
                if future is not None:
                    self._abandon(call)
            elif future is None:
                continue
            elif future.done():
                self._slowest = max(self._slowest, self._now - call.since)
                if (error := _error_of(future)) is None:
                    self._rewards[call.ticket.id] = future.result()
                else:
                    failures.append((call, error))
                call.future = None
            elif self._now >= call.since + timeout:
                failures.append((call, TimeoutError(f"A call took more than {timeout:g} s.")))
                self._abandon(call)
        self._calls = [call for call in self._calls if call.ticket.id not in self._rewards]
        return failures

    def _abandon(self, call: _Call) -> None:
        """Stop waiting for the present attempt, and stop the attempt too if that can be done."""
        future, call.future = call.future, None
        if not future.cancel():
            call.late.append(future)
            if self._workers.pool_size is not None:
                self._overdue.append(future)

    def _tell(self, tickets: list[int]) -> None:
        # The rewards are kept until they are told, in case an interrupt comes in between.
        self._experiment.settle({ticket: self._rewards[ticket] for ticket in tickets})
        for ticket in tickets:
            self._untold.pop(ticket, None)
            del self._rewards[ticket]

    def _retry_or_raise(self, call: _Call, error: BaseException) -> None:
        if call.failures >= self._policy.retries or not isinstance(error, Exception):
            if isinstance(error, Exception):
                with contextlib.suppress(AttributeError):
                    error.add_note(_about_failure(call))
            raise error
        # The call keeps its place while it pauses, which eases the load on a server that is busy.
        pause = _FIRST_PAUSE * 2.0 ** min(call.failures - 1, 16) if call.failures else 0.0
        call.since = self._now + min(pause, _LONGEST_PAUSE)
        call.failures += 1

    def _start_calls(self) -> None:
        self._overdue = [future for future in self._overdue if not future.done()]
        # If every worker hangs, one call still queues, and times out in its turn.
        room = max(self._policy.concurrency - len(self._overdue), 1)
        paused = [call for call in self._calls if call.future is None]
        free = max(room - (len(self._calls) - len(paused)), 0)
        for call in [call for call in paused if call.since <= self._now][:free]:
            self.retried += 1
            call.future, call.since = self._workers.start(call.ticket), self._now
        if wanted := self._tickets_wanted(room):
            self.take(self._experiment.ask(wanted))
        while self._waiting and len(self._calls) < room:
            ticket = self._waiting.popleft()
            self._calls.append(_Call(ticket, self._workers.start(ticket), self._now))

    def _tickets_wanted(self, room: int) -> int:
        if self._policy.batch_size is not None:
            return 0 if self._untold else self._policy.batch_size
        wanted = room - len(self._calls) - len(self._waiting)
        if self._untold:
            oldest = next(iter(self._untold))
            ahead = max(_AHEAD_PER_CALL * self._policy.concurrency, int(_AHEAD_SHARE * oldest))
            wanted = min(wanted, oldest + ahead - self._last_id)
        return max(wanted, 0)

    def _time_to_next_event(self) -> float:
        timeout = self._policy.timeout or math.inf
        times = [call.since + (0.0 if call.future is None else timeout) for call in self._calls]
        times += [self._now + _LONGEST_SLEEP, self._closing_time or math.inf]
        return max(min(time for time in times if time > self._now) - self._now, _SHORTEST_SLEEP)

    def _grace(self) -> float:
        return self._policy.timeout or _GRACE_SECONDS + _GRACE_FACTOR * self._slowest

    def _wind_down(self, seconds: float) -> None:
        """Start no more calls, and withdraw those that only queue for a worker."""
        self._closing_time = self._now + seconds
        started = [call for call in self._calls if call.future is not None]
        # Some pools would cancel a running call too. They run the oldest first, so those are kept.
        n_running = self._workers.pool_size or len(started)
        queued = [call for call in started[n_running:] if not call.future.cancel()]
        self._calls = started[:n_running] + queued

    def _salvage(self) -> None:
        """Tell what can be told. A call that fails now only leaves its ticket open."""
        self._collect()
        self._calls = [call for call in self._calls if call.future is not None]
        for ticket in sorted(self._rewards):
            try:
                self._tell([ticket])
            except InputError:
                del self._rewards[ticket]
            except Exception as error:
                reward = self._rewards.pop(ticket)
                note = f"Recording the reward {brief(reward)} of ticket {ticket} failed: {error}"
                self._watcher.warn(printable(note))
                if self._error is None:
                    self._error = error


def _error_of(future: Any) -> BaseException | None:
    """What a finished future raises, if anything. Only a cancelled one raises when asked."""
    if not future.cancelled():
        error: BaseException | None = future.exception()
        return error
    return RuntimeError("A call was cancelled, and not by purex.")


def _about_failure(call: _Call) -> str:
    ticket = call.ticket
    item = "" if ticket.item_index is None else f" on item {ticket.item_index}"
    attempts = f", which failed {call.failures + 1} times" if call.failures else ""
    return f"The call was for ticket {ticket.id}: {printable(ticket.name)}{item}{attempts}."
