"""Text files as people save them, and users' text made safe to print."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
import stat
import unicodedata
from collections.abc import Iterator
from typing import BinaryIO, TextIO

from purex import limits
from purex.errors import InputError

FilePath = str | os.PathLike[str]

_BLOCK = 1 << 20
# The little-endian mark of UTF-32 begins with that of UTF-16, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_SINGLE_BYTE = ("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257")
_DOUBLE_BYTE = ("cp932", "gb18030", "cp949", "cp950")
_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_DIRECTION_MARKS = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def printable(text: str) -> str:
    """The text on one line, with whatever a terminal would act on spelt out, as in ``\\x1b``."""
    if text.isprintable():
        return text
    return "".join(
        character.encode("unicode_escape").decode("ascii")
        if unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")
        or character in _DIRECTION_MARKS
        else character
        for character in text
    )


def printable_lines(text: str) -> str:
    """As `printable`, but the text keeps its lines."""
    return "\n".join(map(printable, text.split("\n")))


def read_text(path: FilePath) -> str:
    """A whole text file, whatever its encoding, with every line ending in ``\\n``.

    Raises
    ------
    InputError
        If the file is missing, unreadable, not text, or larger than the limit.
    """
    with open_text(path, detect_encoding(path), newline=None) as file:
        return file.read().removesuffix("\x1a")


def shown(path: FilePath) -> str:
    """A path as it appears in messages."""
    return printable(os.fspath(path))


@contextlib.contextmanager
def open_bytes(path: FilePath) -> Iterator[BinaryIO]:
    """Open a regular file that is within the size limit."""
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            raise InputError(f"{shown(path)} is a folder, not a file.")
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{shown(path)} is a pipe or a device. Save the data to a file first.")
        if status.st_size > limits.MAX_FILE_BYTES:
            raise InputError(
                f"{shown(path)} has {status.st_size:,} bytes; "
                f"the limit is {limits.MAX_FILE_BYTES:,}."
            )
        with open(path, "rb") as file:
            yield file
    except FileNotFoundError:
        raise InputError(f"{shown(path)} does not exist.") from None
    except OSError as error:
        raise InputError(f"{shown(path)} cannot be read: {error.strerror or error}.") from None


@contextlib.contextmanager
def open_text(path: FilePath, encoding: str, newline: str | None) -> Iterator[TextIO]:
    """Open a file in the encoding that `detect_encoding` found."""
    try:
        with open(path, encoding=encoding, newline=newline) as file:
            yield file
    except UnicodeError:
        raise InputError(
            f"{shown(path)} is not {encoding} text throughout. Save it again as UTF-8."
        ) from None
    except OSError as error:
        raise InputError(f"{shown(path)} cannot be read: {error.strerror or error}.") from None


def detect_encoding(path: FilePath) -> str:
    """The encoding of a text file: by its byte-order mark, else UTF-8, else a Windows code page."""
    with open_bytes(path) as file:
        head = file.read(4096)
        for mark, encoding in _MARKS:
            if head.startswith(mark):
                return encoding
        if unmarked := _unmarked_utf16(head):
            return unmarked
        if _is_binary(head):
            raise InputError(f"{shown(path)} is not a text file.")
        if b"\0" in head:
            line = len(head[: head.index(0) + 1].splitlines())
            raise InputError(
                f"{shown(path)} is not a text file, or is damaged: line {line} has a zero byte."
            )
        file.seek(0)
        if _is_utf8(file):
            return "utf-8"
    return _code_page(path)


def _is_binary(head: bytes) -> bool:
    """Many control characters mean a binary file, unless they are in the names of a table."""
    if len(_CONTROL_BYTES.findall(head)) <= max(4, len(head) // 50):
        return False
    first_line, newline, _ = head.partition(b"\n")
    has_header = newline and re.search(rb"[,;\t|]", first_line)
    return not has_header or b"\0" in head or bool(_CONTROL_BYTES.search(first_line))


def _unmarked_utf16(head: bytes) -> str | None:
    """Digits and punctuation put a zero in every other byte of UTF-16."""
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(1, len(head) / 8) and min(even, odd) <= max(even, odd) / 10:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _is_utf8(file: BinaryIO) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        while block := file.read(_BLOCK):
            decoder.decode(block)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def _decodes(data: bytes, encoding: str) -> bool:
    try:
        data.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True


def _code_page(path: FilePath) -> str:
    sample = bytearray()
    first_line: dict[bool, int] = {}
    with open_text(path, "latin-1", newline=None) as file:
        for number, line in enumerate(file, 1):
            if not line.isascii():
                data = line.encode("latin-1")
                first_line.setdefault(_decodes(data, "utf-8"), number)
                if len(sample) < 1 << 16:
                    sample += data
    encoding = _likeliest(bytes(sample))
    if encoding is None:
        raise InputError(
            f"{shown(path)}, line {first_line[False]}: the text is in no known encoding. "
            "Save the file again as UTF-8."
        )
    if True in first_line and encoding not in _DOUBLE_BYTE:
        # Reading on would give one name two spellings, and so split an arm in two.
        raise InputError(
            f"{shown(path)} mixes encodings: line {first_line[True]} is UTF-8 and line "
            f"{first_line[False]} is not. Save the whole file as UTF-8."
        )
    return encoding


def _likeliest(sample: bytes) -> str | None:
    # Statistics cannot tell Latin code pages apart on a few names, so accents that stand alone or
    # in pairs are taken as Western European. Other scripts come in longer runs.
    western = _decodes(sample, "cp1252")
    if western and not re.search(rb"[\x80-\xff]{3}|[\xa3\xb3\xb9\xbf][a-z]", sample):
        return "cp1252"

    import charset_normalizer

    pages = [*_SINGLE_BYTE, *_DOUBLE_BYTE]
    best = charset_normalizer.from_bytes(sample, cp_isolation=pages).best()
    if best is not None:
        return next((page for page in pages if page in best.could_be_from_charset), best.encoding)
    return "cp1252" if western else None
