"""Who made a checkpoint, and with what code.

A checkpoint is the memory of kernels, which do not check their indices, and a store may come from
anyone. So one is loaded only if it was signed with this user's own key. The signature is also its
checksum, and covers a digest of all the code that gave the state its meaning.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import importlib.util
import os
import platform
import secrets
import sys
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path

import platformdirs

import purex
from purex.storage.checkpoints import UnusableError

_KEY_BYTES = 32
_KEY_NAME = "checkpoint.key"
# Another version of one of these may round differently, or lay out its objects differently.
_LIBRARIES = ("numpy", "scipy", "numba", "llvmlite", "cvxpy", "clarabel", "highspy")


def digest_of_code(packages: Collection[str]) -> bytes:
    """A digest of the source of these packages, and of what runs it."""
    runner = sys.version, sys.flags.optimize, platform.machine(), _installations()
    sources = [(name, _digest_of_source(name)) for name in sorted(packages)]
    return hashlib.sha256(repr((runner, sources)).encode()).digest()


def own_key(*, create: bool) -> bytes:
    """This user's key. Caches get emptied, so it is kept in one only as a last resort."""
    cache = os.environ.get("PUREX_CACHE_DIR") or _in_home(platformdirs.user_cache_dir)
    folders = [folder for folder in (_in_home(platformdirs.user_state_dir), cache) if folder]
    for folder in folders:
        with contextlib.suppress(OSError):
            if len(key := Path(folder, _KEY_NAME).read_bytes()) == _KEY_BYTES:
                return key
    for folder in folders if create else ():
        with contextlib.suppress(OSError):
            return _new_key(Path(folder))
    raise UnusableError("there is no key")


def _in_home(find_folder: Callable[[str], str]) -> str | None:
    """One of the user's folders; None without a home, when platformdirs raises or gives "~"."""
    with contextlib.suppress(RuntimeError):
        if os.path.isabs(folder := find_folder("purex")):
            return folder
    return None


def _new_key(folder: Path) -> bytes:
    """Make a key that only this user can read. Of two that are made at once, the later stays."""
    key = secrets.token_bytes(_KEY_BYTES)
    folder.mkdir(parents=True, exist_ok=True)
    handle, draft = tempfile.mkstemp(dir=folder)
    try:
        with open(handle, "wb") as file:
            file.write(key)
        os.replace(draft, folder / _KEY_NAME)
    finally:
        Path(draft).unlink(missing_ok=True)
    return key


@functools.cache
def _installations() -> list[tuple[int, int] | None]:
    """What changes when a library is installed again. Reading its version would take longer."""
    specs = map(importlib.util.find_spec, _LIBRARIES)
    files = (os.stat(spec.origin) if spec and spec.origin else None for spec in specs)
    return [file and (file.st_mtime_ns, file.st_size) for file in files]


def _digest_of_source(package: str) -> str:
    # A plugin may be edited and loaded again while a process lives, which purex is not.
    return _digest_of_purex() if package == "purex" else _digest_of_files(package)


@functools.cache
def _digest_of_purex() -> str:
    return _digest_of_files("purex")


def _digest_of_files(package: str) -> str:
    """A digest of a package's or a module's source, if that is surely the code that is running."""
    module = sys.modules.get(package)
    files = [
        os.path.join(folder, name)
        for root in getattr(module, "__path__", ())
        for folder, _, names in os.walk(root)
        for name in names
        if name.endswith(".py")
    ]
    digest = hashlib.sha256()
    for path in sorted(files) or [getattr(module, "__file__", None) or ""]:
        try:
            with open(path, "rb", buffering=0) as file:
                digest.update(hashlib.sha256(file.read()).digest())
                status = os.fstat(file.fileno())
        except OSError:
            raise UnusableError(f"the source of {package} cannot be read") from None
        # On Windows, the other time is that of the file's creation.
        changed_at = status.st_mtime_ns if os.name == "nt" else status.st_ctime_ns
        if changed_at > purex._imported_at:  # type: ignore[attr-defined]
            raise UnusableError(f"{path} has changed since purex was imported")
    return digest.hexdigest()
