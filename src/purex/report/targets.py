"""Which files purex may write: new ones, empty ones, and purex's own earlier output."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from purex import limits
from purex.errors import InputError
from purex.files.saving import refuse_database, save_parts
from purex.files.text import open_bytes
from purex.paths import FilePath, shown
from purex.report.recognition import is_own_output, is_untouched_page

# A file of more bytes than this is not read into memory to find out whose it is.
_LARGEST_OUTPUT = 1 << 29


def present_content(path: FilePath) -> bytes:
    """What writing here would replace. A database is refused outright."""
    refuse_database(path)
    if not os.path.isfile(path):
        return b""
    if os.path.getsize(path) > _LARGEST_OUTPUT:
        raise not_ours(path)
    with open_bytes(path) as file:
        return file.read()


def not_ours(path: FilePath) -> InputError:
    """The error for a file that a command must not write over."""
    return InputError(
        f"{shown(path)} would be overwritten, and it is not this command's own earlier output, "
        "or has been edited. Choose another name, or delete it first."
    )


def check_replaceable(path: FilePath) -> None:
    """Refuse a file whose content could not be made again."""
    refuse_database(path)
    # The report on very many tests is too large to be read whole.
    if os.path.isfile(path) and os.path.getsize(path) <= limits.MAX_FILE_BYTES:
        with open_bytes(path) as file:
            if is_untouched_page(file):
                return
    content = present_content(path)
    if content and not is_own_output(content):
        raise not_ours(path)


def save_output(path: FilePath, parts: Iterable[bytes]) -> None:
    """Write a file from its parts, whole or not at all, without holding them all in memory."""
    # The file was checked before the work began, but that may have been long ago.
    check_replaceable(path)
    save_parts(path, parts)


def check_place(target: str, sources: dict[str, str | None]) -> None:
    """Refuse a name that is in no folder, or is one of the `sources`, which are given by role."""
    if os.path.isdir(target) or not Path(os.path.realpath(target)).parent.is_dir():
        raise InputError(f"{shown(target)} cannot be written: name a file in a folder that exists.")
    for role, source in sources.items():
        if source and _is_same_file(source, target):
            raise InputError(f"{shown(target)} is the {role}, and would be overwritten.")


def _is_same_file(first: str, second: str) -> bool:
    return os.path.exists(first) and os.path.exists(second) and os.path.samefile(first, second)
