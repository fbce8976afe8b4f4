"""Keeping an experiment's state in step with its store, among threads and processes."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Sequence

from purex.live.items.state import new_state
from purex.live.replay import catch_up, encode_verdict
from purex.live.state import ExperimentState
from purex.live.tester import Verdict
from purex.storage.events import EventFields
from purex.storage.store import Store


class StateKeeper:
    """The private half of `Experiment`. Every method but `_attach` is called under `_lock`."""

    def _attach(self, state: ExperimentState, store: Store | None) -> None:
        """Set the attributes, for `__init__` and `open` alike."""
        self._config = state.config
        self._state = state
        self._store = store
        self._lock = threading.RLock()
        # This is set before the state or the store changes, and cleared once the two agree again.
        # If an exception comes in between, the next call rebuilds the state from the store.
        self._state_in_doubt = False

    def _current_state(self) -> ExperimentState:
        """The state, with whatever other processes have written to the store."""
        if self._store is not None:
            if self._state_in_doubt:
                self._state = new_state(self._config)
                self._store.rewind()
            self._state_in_doubt = True
            catch_up(self._state, self._store)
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
