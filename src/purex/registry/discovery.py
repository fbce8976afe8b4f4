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
#: The package of the built-in entries. Where a plugin offers one of their names, they keep it.
OWN_PACKAGE = "purex-bandits"
# A plugin file's module is named with this many hexadecimal digits of a digest of its path.
_DIGITS_IN_MODULE_NAME = 12


@dataclass(frozen=True)
class Entry:
    """One name that a plugin, or purex itself, has registered."""

    #: One of `KINDS`.
    kind: str
    name: str
    #: The distribution that offers it, or the name of the plugin file.
    package: str
    #: A class or other factory, or the text "module:Class".
    target: Any

    def load(self) -> Any:
        """The class or other factory, imported if need be."""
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
    """The entries of purex itself, of every installed plugin, and of the files loaded since."""

    def __init__(self) -> None:
        #: One sentence for each plugin that failed, and each name that is offered twice.
        self.problems: list[str] = []
        #: The module of each plugin file that has been loaded.
        self.files: dict[Path, ModuleType] = {}
        self._offers: dict[tuple[str, str], list[Entry]] = {}
        self._register(builtin, OWN_PACKAGE)
        for point in importlib.metadata.entry_points(group=hookspecs.PROJECT):
            package = point.dist.name if point.dist else point.name
            try:
                self._register(_blaming_plugin(point.load, package), package)
            except PluginError as error:
                self.problems.append(str(error))

    def entries(self) -> list[Entry]:
        """Every entry. Those that share a name are in the order in which they were registered."""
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
            module = _blaming_plugin(lambda: _import_file(file), file.name)
            self._register(module, file.name)
            self.files[file] = module
        return self.files[file]

    def _register(self, module: Any, package: str) -> None:
        """Add all that a module offers, or nothing if one of its hooks fails."""
        offered = _blaming_plugin(lambda: _offers_of(module, package), package)
        for entry in offered:
            offers = self._offers.setdefault((entry.kind, entry.name), [])
            # The same class may arrive twice, as when one plugin passes on another's hook.
            if any(entry.target is earlier.target for earlier in offers):
                continue
            if offers:
                self.problems.append(
                    f"The {entry.kind} {entry.name!r} is offered by both {offers[0].package} and "
                    f"{package}; write '{package}:{entry.name}' for the second."
                )
            offers.append(entry)


def _blaming_plugin(action: Callable[[], Any], package: str) -> Any:
    """Run a plugin's code. Any failure in it, even `sys.exit`, becomes a PluginError."""
    try:
        return action()
    except (Exception, SystemExit) as error:
        raise PluginError(
            f"The plugin {package} failed to load: {type(error).__name__}: {error}"
        ) from error


def _offers_of(module: Any, package: str) -> list[Entry]:
    """The entries that the hooks of one module return."""
    # Each plugin has its own manager, because pluggy loses every result when one hook raises.
    manager = pluggy.PluginManager(hookspecs.PROJECT)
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
    """Run a Python file as a module whose name no other file shares."""
    import cloudpickle

    name = f"purex_plugin_{hashlib.sha256(os.fsencode(file)).hexdigest()[:_DIGITS_IN_MODULE_NAME]}"
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise ValueError("a plugin file must end in .py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Python's loader is not used, because its bytecode cache misses an edit within the same second.
    exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    # The module's code then travels with each job, so workers need not have the file.
    cloudpickle.register_pickle_by_value(module)
    return module
