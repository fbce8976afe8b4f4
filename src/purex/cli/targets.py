"""Which files a command may write: new ones, empty ones, and purex's own earlier output."""

from __future__ import annotations

import os
from pathlib import Path

from purex.errors import InputError
from purex.files.saving import refuse_database, save_bytes
from purex.files.text import FilePath, open_bytes, shown
from purex.report.recognition import is_own_output

_LARGEST_OUTPUT = 1 << 29  # A file of more bytes is not purex's, and is not read to find out.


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
    return InputError(
        f"{shown(path)} would be overwritten, and it is not this command's own earlier output, "
        "or has been edited. Choose another name, or delete it first."
    )


def check_replaceable(path: FilePath) -> None:
    """Refuse a file whose content could not be made again."""
    content = present_content(path)
    if content and not is_own_output(content):
        raise not_ours(path)


def save_output(path: FilePath, data: bytes) -> None:
    """Check once more, since the work may have taken long, and then write."""
    check_replaceable(path)
    save_bytes(path, data)


def check_place(target: str, sources: dict[str, str | None]) -> None:
    """Refuse a name that is in no folder, or is one of the `sources`, which are given by role."""
    if os.path.isdir(target) or not Path(os.path.realpath(target)).parent.is_dir():
        raise InputError(f"{shown(target)} cannot be written: name a file in a folder that exists.")
    for role, source in sources.items():
        both_exist = source and os.path.exists(source) and os.path.exists(target)
        if source and both_exist and os.path.samefile(source, target):
            raise InputError(f"{shown(target)} is the {role}, and would be overwritten.")
