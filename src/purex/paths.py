"""Paths that users give: naming one in a message, and keeping a copy of what is there."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from purex.errors import InputError
from purex.printing import printable

FilePath = str | os.PathLike[str]


def shown(path: FilePath) -> str:
    """A path as it appears in messages."""
    return printable(os.fspath(path))


@contextlib.contextmanager
def writing_errors(path: FilePath) -> Iterator[None]:
    """Turn the system's errors into one that names the file."""
    try:
        yield
    except BrokenPipeError:
        # The reader of a pipe has stopped reading, which is no fault of the file.
        raise
    except OSError as error:
        raise InputError(f"{shown(path)} cannot be written: {error.strerror or error}.") from None


def keep_copy(path: FilePath) -> Path:
    """Copy a file to the first free name of NAME.1.bak, NAME.2.bak and so on."""
    names = (Path(f"{os.fspath(path)}.{number}.bak") for number in itertools.count(1))
    copy = next(name for name in names if not os.path.lexists(name))
    with writing_errors(copy):
        shutil.copy2(path, copy)
    return copy
