"""Keeping an experiment's state in step with its store, among threads and processes."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Sequence

from purex.live.checkpointing import Checkpointer
from purex.live.items.state import new_state
from purex.live.replay import catch_up, encode_verdict
from purex.live.state import ExperimentState
from purex.live.tester import Verdict
from purex.storage.checkpoints import UnusableError
from purex.storage.events import EventFields
from purex.storage.store import Store


class StateKeeper:
    """The private half of `Experiment`. Once it is set up, its methods are called under `_lock`."""

    def _attach(self, state: ExperimentState, store: Store | None) -> None:
        """Set the attributes, for `__init__` and `open` alike."""
        self._config = state.config
        self._state = state
        self._store = store
        self._lock = threading.RLock()
        # This is set before the state or the store changes, and cleared once the two agree again.
        # If an exception comes in between, the next call rebuilds the state from the store.
        self._state_in_doubt = False
        self._checkpointer = None if store is None else Checkpointer(state.config, store)

    def _load(self) -> ExperimentState:
        """Build the state of a store whose pages are unchecked, from its checkpoint if it can."""
        assert self._store is not None and self._checkpointer is not None
        if (restored := self._checkpointer.restore()) is None:
            self._store.check_pages()
        else:
            self._state = restored
            if not self._current_state().is_as_replayed:
                self._discard_restored()
        return self._current_state()

    def _discard_restored(self) -> None:
        """Have the next call replay all the events."""
        self._state_in_doubt = True
        if self._checkpointer is not None:
            self._checkpointer.forget()

    def _save_if_due(self, *, closing: bool = False) -> None:
        """Renew the store's checkpoint, if that is worth while. Call this outside a transaction."""
        checkpointer, state = self._checkpointer, self._state
        if checkpointer is None or self._state_in_doubt:
            return
        if checkpointer.is_due(state, closing=closing):
            self._state_in_doubt = True
            try:
                state.tidy()
            except Exception:
                # The call that needs the sampler will meet this again, and is the one to report it.
                self._checkpointer = None
                return
            self._state_in_doubt = False
            checkpointer.save(state)

    def _close(self, *, save: bool) -> None:
        """Let go of the store, if there is one."""
        if self._store is not None:
            try:
                if save:
                    self._save_if_due(closing=True)
            finally:
                self._checkpointer = None
                self._store.close()

    def _catch_up_sampler(self) -> None:
        """Call this before the store is locked, since a long replay must not delay others."""
        if self._store is not None and self._state.verdict is None:
            self._state_in_doubt = True
            try:
                self._state.issue(0)
            except UnusableError:
                self._discard_restored()
                self._current_state()
                self._advance_tester()
                self._catch_up_sampler()
            self._state_in_doubt = False

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        """A block that works on the evidence. An exception may leave a step of that half done."""
        try:
            yield
        except BaseException:
            self._state.is_as_replayed = False
            raise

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
        self._save_if_due()
        if self._state_in_doubt:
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
        try:
            verdict = self._state.tester.advance(testing=self._state.verdict is None)
            if verdict is not None:
                self._record_verdict(verdict)
                # The tickets after the verdict still count toward the means and the intervals.
                self._state.tester.advance(testing=False)
        except BaseException:
            # This does what `_reading` does, without the cost of a generator in every round.
            self._state.is_as_replayed = False
            raise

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
