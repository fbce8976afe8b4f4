"""Writing a file whole or not at all, and never over a database."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

from purex.errors import InputError
from purex.files.text import FilePath, printable_lines, shown
from purex.storage.database import is_companion, is_database


@contextlib.contextmanager
def writing_errors(path: FilePath) -> Iterator[None]:
    """Turn the system's errors into one that names the file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{shown(path)} cannot be written: {error.strerror or error}.") from None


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
    refuse_database(path)
    with writing_errors(path):
        if os.path.exists(path) and not os.path.isfile(path):
            _send(path, data)
        else:
            _replace(Path(os.path.realpath(path)), data)


def keep_copy(path: FilePath) -> Path:
    """Copy a file to the first free name of NAME.1.bak, NAME.2.bak and so on."""
    names = (Path(f"{os.fspath(path)}.{number}.bak") for number in itertools.count(1))
    copy = next(name for name in names if not os.path.lexists(name))
    with writing_errors(copy):
        shutil.copy2(path, copy)
    return copy


def _send(device: FilePath, data: bytes) -> None:
    """A pipe or a device must not be replaced, and a terminal must not get control characters."""
    with open(device, "wb") as file:
        if file.isatty():
            data = printable_lines(data.decode("utf-8-sig", "backslashreplace")).encode()
        file.write(data)


def _replace(target: Path, data: bytes) -> None:
    if target.exists() and not os.access(target.parent, os.W_OK):
        target.write_bytes(data)  # The folder has no room for a draft.
        return
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with open(draft, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
