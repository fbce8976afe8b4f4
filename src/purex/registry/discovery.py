"""Finding plugins. One that is broken, or clashes, is reported and does not stop the others."""

from __future__ import annotations

import hashlib
import importlib.metadata
import importlib.util
import os
import pkgutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from purex.errors import InputError, PluginError, suggestion
from purex.registry import builtin, hookspecs

#: Each kind of thing that can be registered, and its hook.
KINDS = {
    "structure": "purex_structures",
    "family": "purex_families",
    "sampling rule": "purex_sampling_rules",
    "stopping rule": "purex_stopping_rules",
}
OWN_PACKAGE = "purex-bandits"


@dataclass(frozen=True)
class Entry:
    kind: str
    name: str
    package: str
    target: Any  # a class or other factory, or "module:Class"

    def load(self) -> Any:
        try:
            named = isinstance(self.target, str)
            factory = pkgutil.resolve_name(self.target) if named else self.target
            if not callable(factory):
                raise TypeError(f"it must be registered as a class; got {factory!r}.")
            return factory
        except Exception as error:
            raise PluginError(
                f"The {self.kind} {self.name!r} of {self.package} failed to load: {error}"
            ) from error


class Registry:
    def __init__(self) -> None:
        #: One sentence for each plugin that failed, and each name that is offered twice.
        self.problems: list[str] = []
        self.files: dict[Path, ModuleType] = {}
        self._offers: dict[tuple[str, str], list[Entry]] = {}
        self._register(builtin, OWN_PACKAGE)
        for point in importlib.metadata.entry_points(group="purex"):
            package = point.dist.name if point.dist else point.name
            try:
                self._register(_guarded(point.load, package), package)
            except PluginError as error:
                self.problems.append(str(error))

    def entries(self) -> list[Entry]:
        return [entry for offers in self._offers.values() for entry in offers]

    def find(self, kind: str, name: str) -> Entry:
        """The entry with this name. Where plugins clash, "package:name" chooses."""
        package, _, plain = name.rpartition(":")
        offers = [e for e in self._offers.get((kind, plain), []) if package in ("", e.package)]
        if not offers:
            known = [entry.name for entry in self.entries() if entry.kind == kind]
            message = f"Unknown {kind} {name!r}. {suggestion(name, known)}"
            raise InputError(" ".join([message, *self.problems]))
        if len(offers) > 1 and offers[0].package != OWN_PACKAGE:
            choices = " or ".join(repr(f"{entry.package}:{plain}") for entry in offers)
            raise PluginError(f"Several plugins offer the {kind} {name!r}. Write {choices}.")
        return offers[0]

    def load_file(self, path: str | os.PathLike[str]) -> ModuleType:
        """Run a Python file and register it. Loading it again does nothing."""
        file = Path(path).resolve()
        if file not in self.files:
            if not file.is_file():
                raise PluginError(f"The plugin file {os.fspath(path)} does not exist.")
            module = _guarded(lambda: _import_file(file), file.name)
            self._register(module, file.name)
            self.files[file] = module
        return self.files[file]

    def _register(self, module: Any, package: str) -> None:
        offered = _guarded(lambda: _offers_of(module, package), package)
        for entry in offered:
            offers = self._offers.setdefault((entry.kind, entry.name), [])
            if any(entry.target is earlier.target for earlier in offers):
                continue
            if offers:
                self.problems.append(
                    f"The {entry.kind} {entry.name!r} is offered by both {offers[0].package} and "
                    f"{package}; write '{package}:{entry.name}' for the second."
                )
            offers.append(entry)


def _guarded(action: Callable[[], Any], package: str) -> Any:
    try:
        return action()
    except (Exception, SystemExit) as error:
        raise PluginError(
            f"The plugin {package} failed to load: {type(error).__name__}: {error}"
        ) from error


def _offers_of(module: Any, package: str) -> list[Entry]:
    # A manager of its own, because pluggy loses every plugin's result when one hook raises.
    manager = pluggy.PluginManager("purex")
    manager.add_hookspecs(hookspecs)
    manager.register(module)
    manager.check_pending()
    if not manager.get_hookcallers(module):
        raise ValueError("it has no function marked with @purex.hookimpl")
    entries = []
    for kind, hook in KINDS.items():
        for offer in getattr(manager.hook, hook)():
            if not isinstance(offer, Mapping):
                raise TypeError(f"{hook} must return a dictionary from names to classes")
            for name, target in offer.items():
                if not isinstance(name, str) or ":" in name:
                    raise TypeError(f"{hook} offers {name!r}; a name is text with no colon")
                entries.append(Entry(kind, name, package, target))
    return entries


def _import_file(file: Path) -> ModuleType:
    import cloudpickle

    name = f"purex_plugin_{hashlib.sha256(os.fsencode(file)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise ValueError("a plugin file must end in .py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Not the loader: its bytecode cache misses an edit made within the same second.
    exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    cloudpickle.register_pickle_by_value(module)  # so that workers need not have the file
    return module
