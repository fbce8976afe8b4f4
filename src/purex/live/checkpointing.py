"""When an experiment's state is saved in its store, and when one that was saved can be used."""

from __future__ import annotations

import contextlib
import hashlib
import json
import sys
import time
from typing import Any

from purex.errors import StoreError
from purex.families.mixed import members_of
from purex.live.config import ExperimentConfig
from purex.live.state import ExperimentState
from purex.storage.checkpoints import UnusableError
from purex.storage.checkpoints.graphs import Codec
from purex.storage.checkpoints.origin import digest_of_code, own_key
from purex.storage.checkpoints.table import CheckpointTable
from purex.storage.descriptions import traits_of
from purex.storage.store import Store

# Work is counted in steps, of which a ticket takes about five. A checkpoint is renewed once it
# would save this many, or this share of them all if that is more: a long store's is slow to write.
_FEWEST_STEPS = 128
_LEAST_SHARE = 1 / 4096
# While an experiment stays open, it also waits this many seconds between checkpoints, and so many
# times as long as the last one took.
_LEAST_PAUSE = 1.0
_PAUSE_FACTOR = 50.0


class Checkpointer:
    """Saves and restores the state of one experiment. It gives up at the first that it cannot save.

    Attributes
    ----------
    obstacle
        Why it has given up; empty if it has not.
    """

    def __init__(self, config: ExperimentConfig, store: Store) -> None:
        self._config = config
        self._store = store
        self._table = CheckpointTable(store)
        self._packages = {"purex"} | _packages_of(config)
        self._codec = Codec(_given(config), self._packages)
        self._steps_saved = 0
        self._next_time = time.monotonic() + _LEAST_PAUSE
        self.obstacle = ""
        try:
            self._experiment = self._describe()
        except Exception as error:
            self.obstacle = repr(error)

    def restore(self) -> ExperimentState | None:
        """The saved state, if there is one to trust. The store then reads on from its end."""
        if not self.obstacle and self._table.exists():
            # A checkpoint only saves time, so no failure to use one may stop an experiment.
            with contextlib.suppress(Exception):
                content = self._table.read(own_key(create=False), self._identity())
                state: ExperimentState = self._codec.loads(content)
                self._steps_saved = self._steps(state)
                return state
        self._store.rewind()
        return None

    def forget(self) -> None:
        """Note that the restored state was of no use, so that another is soon saved."""
        self._steps_saved = 0

    def is_due(self, state: ExperimentState, *, closing: bool) -> bool:
        """Whether the state has come far enough from the last checkpoint to be worth another."""
        if not (closing or time.monotonic() >= self._next_time):
            return False
        if self.obstacle or not (self._store.writable and state.is_as_replayed):
            return False
        steps = self._steps(state)
        return steps - self._steps_saved >= max(_FEWEST_STEPS, _LEAST_SHARE * steps)

    def save(self, state: ExperimentState) -> None:
        """Save a state that has just the events which the store has read."""
        start = time.monotonic()
        try:
            if self._describe() != self._experiment:
                raise UnusableError("the structure keeps a state of its own")
            # Packing the state is slow, so it comes after all that can fail quickly.
            key, identity = own_key(create=True), self._identity()
            self._table.write(key, identity, self._codec.dumps(state))
        except StoreError:
            # The store is busy or the disk is full, and either may pass.
            pass
        except Exception as error:
            self.obstacle = repr(error)
        self._steps_saved = self._steps(state)
        end = time.monotonic()
        self._next_time = end + max(_LEAST_PAUSE, _PAUSE_FACTOR * (end - start))

    def _steps(self, state: ExperimentState) -> int:
        return self._store.mark.position + state.steps_taken

    def _describe(self) -> bytes:
        return _identity_of(self._config, self._store.header, self._packages)

    def _identity(self) -> bytes:
        return hashlib.sha256(digest_of_code(self._packages) + self._experiment).digest()


def _given(config: ExperimentConfig) -> dict[str, Any]:
    """What opening a store makes in any case, or is handed, and no event changes."""
    return {
        "config": config,
        "structure": config.structure,
        "family": config.structure.family,
        "sampling": config.sampling,
        "stopping": config.stopping,
        "shared": config.shared,
        "catalog": config.catalog,
    }


def _packages_of(config: ExperimentConfig) -> set[str]:
    """The packages that define the structure and its families."""
    structure = config.structure
    families = [family for family, _ in members_of(structure.family, structure.n_arms)]
    classes = {kind for each in (structure, *families) for kind in type(each).__mro__}
    return {_package_of(kind) for kind in classes} - (sys.stdlib_module_names - {"__main__"})


def _package_of(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _identity_of(config: ExperimentConfig, header: dict[str, Any], packages: set[str]) -> bytes:
    """All that the state depends on, besides the events and the source."""
    if any(_package_of(type(rule)) != "purex" for rule in (config.sampling, config.stopping)):
        raise UnusableError("a rule of the user's may keep its state anywhere")
    parts = {key: getattr(config, key) for key in ("structure", "sampling", "stopping")}
    # The first period adds an extension to the header, and changes nothing before it.
    extensions = {k: v for k, v in header.get("extensions", {}).items() if k != "periods"}
    identity: list[Any] = [header | {"extensions": extensions}]
    for key, part in parts.items():
        traits = traits_of(part)
        identity.append({name: traits.get(name) for name in header[key]["traits"]})
    if packages != {"purex"} or any(header[key]["recipe"] is None for key in parts):
        # Traits leave out functions and private attributes. These are slow to import.
        from purex.live.self_contained import require_self_contained
        from purex.simulation.fingerprint import digest

        require_self_contained(config.structure, packages)
        identity += map(digest, parts.values())
    return json.dumps(identity, sort_keys=True).encode()
