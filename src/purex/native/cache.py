"""Compiled code on disk.

Each file holds one kernel for one signature, and is named after a digest of all that the code
depends on. So stale code is never looked up, and processes share no index over which to race. A
file appears whole or not at all, and begins with a checksum. Whatever cannot be read is compiled.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba import types
from numba.core import serialize, sigutils
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.runtime import rtsys

from purex.native import symbols
from purex.native.lowering import StructType

_CHECKSUM_BYTES = hashlib.sha256().digest_size

# This many hexadecimal digits of a digest name a folder or a file.
_DIGITS_IN_NAME = 32

# These settings of numba change the code that it generates.
_SETTINGS = (
    "BOUNDSCHECK",
    "DEBUGINFO_DEFAULT",
    "DISABLE_INTEL_SVML",
    "LOOP_VECTORIZE",
    "OPT",
    "SLP_VECTORIZE",
)

# This package generates code too, so its source is part of every key.
_SOURCES = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
_VERSIONS = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
_TOOLCHAIN = hashlib.sha256(repr(_VERSIONS).encode() + b"".join(_SOURCES)).hexdigest()


def folder() -> Path:
    """Where this version of the compiler keeps its files. It may not exist yet."""
    try:
        root = os.environ.get("PUREX_CACHE_DIR") or platformdirs.user_cache_dir("purex")
    except RuntimeError:
        # The user has no home folder. Nothing can be read or written under this path.
        root = os.devnull
    return Path(root, _TOOLCHAIN[:_DIGITS_IN_NAME])


class _Serializer(CompileResultCacheImpl):  # type: ignore[misc]
    """numba's conversion of compiled code to plain data and back, without its choice of folder."""

    def __init__(self) -> None:
        pass


class DiskCache(NullCache):  # type: ignore[misc]
    """The compiled forms of one kernel. numba calls `load_overload` and `save_overload`."""

    def __init__(self, digest: str, on_miss: Callable[[], None]) -> None:
        self._digest = digest
        self._on_miss = on_miss

    def holds(self, signature: Any, context: Any) -> bool:
        """Whether there is a file for this signature. It may yet prove damaged."""
        return os.path.exists(self._path(signature, context))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled code, or None if it has to be compiled."""
        compiled = None
        # A cache only saves time, so no failure to use it may stop a run.
        with contextlib.suppress(Exception):
            compiled = self._load(signature, context)
        if compiled is None:
            self._on_miss()
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Keep the compiled code, if another process could use it."""
        with contextlib.suppress(Exception):
            if _is_portable(compiled):
                callees = symbols.callees_of(compiled.library)
                payload = serialize.dumps((callees, _Serializer().reduce(compiled)))
                _write(self._path(signature, compiled.target_context), payload)

    def _load(self, signature: Any, context: Any) -> Any:
        payload = _read(self._path(signature, context))
        if payload is None:
            return None
        _prepare_to_load(context)
        callees, reduced = pickle.loads(payload)
        return _Serializer().rebuild(context, reduced) if symbols.provide(callees) else None

    def _path(self, signature: Any, context: Any) -> Path:
        arguments, returned = sigutils.normalize_signature(signature)
        machine = context.codegen().magic_tuple()
        settings = [getattr(numba.config, name, None) for name in _SETTINGS]
        key = repr((self._digest, tuple(arguments), returned, machine, settings))
        name = hashlib.sha256(key.encode()).hexdigest()[:_DIGITS_IN_NAME]
        return folder() / f"{name}.kernel"


def _prepare_to_load(context: Any) -> None:
    """Start numba's runtime, which is all that loaded code needs."""
    try:
        rtsys.initialize(context)
    except (AttributeError, TypeError):
        # numba's own loader does this. It imports the whole compiler, which takes half a second.
        context.refresh()


def _is_portable(compiled: Any) -> bool:
    """Whether compiled code means the same in another process."""
    signature = compiled.signature
    holds_addresses = compiled.library.has_dynamic_globals or compiled.lifted
    return (
        bool(_SOURCES)
        and not holds_addresses
        and all(map(_is_known_by_name, (*signature.args, signature.return_type)))
    )


def _is_known_by_name(kind: Any) -> bool:
    """Whether a type's name says all about it. That of a user's class or function does not."""
    if isinstance(kind, types.Array):
        return _is_known_by_name(kind.dtype)
    if isinstance(kind, types.BaseAnonymousTuple):
        return all(map(_is_known_by_name, kind))
    plain = (StructType, types.Number, types.Boolean, types.NoneType, types.UnicodeType)
    return isinstance(kind, (*plain, types.StringLiteral))


def _checksum(path: Path, payload: bytes) -> bytes:
    # The path is included so that a sound file in the wrong place is refused too.
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + payload).digest()


def _read(path: Path) -> bytes | None:
    """What was written to a file, or None if the file is missing or damaged."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    payload = content[_CHECKSUM_BYTES:]
    return payload if content[:_CHECKSUM_BYTES] == _checksum(path, payload) else None


def _write(path: Path, payload: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex}.draft")
    try:
        draft.write_bytes(_checksum(path, payload) + payload)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
