"""Writing a file whole or not at all, and never over a database."""

from __future__ import annotations

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterable
from pathlib import Path

from purex.errors import InputError
from purex.paths import FilePath, shown, writing_errors
from purex.printing import printable_lines
from purex.storage.database import is_companion, is_database


def refuse_database(path: FilePath) -> None:
    """Raise if writing here would harm a store, a checkpoint or another database."""
    target = Path(os.path.realpath(path))
    with writing_errors(path):
        if is_companion(target):
            what = "part of the store or database beside it"
        elif is_database(target):
            what = "a store or another database"
        else:
            return
    raise InputError(f"{shown(path)} is {what}, and would be overwritten. Choose another name.")


def save_bytes(path: FilePath, data: bytes) -> None:
    """Write the file. If that fails, what was there before is still there."""
    save_parts(path, [data])


def save_parts(path: FilePath, parts: Iterable[bytes]) -> None:
    """The same, from parts that need not all be in memory at once."""
    refuse_database(path)
    with writing_errors(path):
        if os.path.exists(path) and not os.path.isfile(path):
            _write_to_device(path, b"".join(parts))
        else:
            _replace(Path(os.path.realpath(path)), parts)


def _write_to_device(device: FilePath, data: bytes) -> None:
    """Write to a pipe or a device, which must not be replaced by a file."""
    with open(device, "wb") as file:
        # A terminal would act on any control characters in the data.
        if file.isatty():
            data = printable_lines(data.decode("utf-8-sig", "backslashreplace")).encode()
        file.write(data)


def _replace(target: Path, parts: Iterable[bytes]) -> None:
    """Write a draft beside the target, and rename it over the target once it is on the disk."""
    if target.exists() and not os.access(target.parent, os.W_OK):
        # No draft can be made in this folder, so the file is written in place.
        target.write_bytes(b"".join(parts))
        return
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with open(draft, "xb") as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
