"""Reading text files as people save them, in whatever encoding."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
import stat
from collections.abc import Iterator
from typing import BinaryIO, TextIO

from purex import limits
from purex.errors import InputError
from purex.paths import FilePath, shown

# The first bytes of a file, this many, show whether it is text and whether it is UTF-16.
_HEAD_BYTES = 4096
# A file is checked for UTF-8 in blocks of this size, so that it is never held in memory.
_BLOCK_BYTES = 1 << 20
# A code page is guessed from about this many bytes of the lines that are not ASCII.
_SAMPLE_BYTES = 1 << 16
# Some DOS programs end a text file with this character, which is Ctrl-Z.
_DOS_END_OF_FILE = "\x1a"
# The little-endian mark of UTF-32 begins with that of UTF-16, so it comes first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
# These are Windows' code pages, in order of preference. The second list is for East Asian scripts.
_SINGLE_BYTE = ("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257")
_DOUBLE_BYTE = ("cp932", "gb18030", "cp949", "cp950")
# These are the control characters, but for white space, Ctrl-Z and the escape of terminal colours.
_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
# Text may have a few stray control characters: this many, or one in so many bytes if that is more.
_STRAY_CONTROLS = 4
_BYTES_PER_STRAY_CONTROL = 50
# UTF-16 is recognised by a zero in more than one byte of so many, with the zeros on one side (even
# or odd) at least so many times those on the other.
_BYTES_PER_UTF16_ZERO = 8
_UTF16_ZERO_IMBALANCE = 10
# Western European text has neither three accented letters in a row, nor a letter after one of
# £ ³ ¹ ¿, whose bytes are the Polish letters Ł ł ą ż in the Central European code page.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{3}|[\xa3\xb3\xb9\xbf][a-z]")


def read_text(path: FilePath) -> str:
    """A whole text file, whatever its encoding, with every line ending in ``\\n``.

    Raises
    ------
    InputError
        If the file is missing, unreadable, not text, or larger than the limit.
    """
    with open_text(path, detect_encoding(path), newline=None) as file:
        return file.read().removesuffix(_DOS_END_OF_FILE)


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
        head = file.read(_HEAD_BYTES)
        for mark, encoding in _BYTE_ORDER_MARKS:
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
    allowed = max(_STRAY_CONTROLS, len(head) // _BYTES_PER_STRAY_CONTROL)
    if len(_CONTROL_BYTES.findall(head)) <= allowed:
        return False
    first_line, newline, _ = head.partition(b"\n")
    has_header = newline and re.search(rb"[,;\t|]", first_line)
    return not has_header or b"\0" in head or bool(_CONTROL_BYTES.search(first_line))


def _unmarked_utf16(head: bytes) -> str | None:
    """The kind of UTF-16 that a file without a byte-order mark is in, if any.

    Digits and punctuation put a zero in every other byte of UTF-16.
    """
    even_zeros = head[0::2].count(0)
    odd_zeros = head[1::2].count(0)
    fewer, more = sorted((even_zeros, odd_zeros))
    if more > max(1, len(head) / _BYTES_PER_UTF16_ZERO) and fewer <= more / _UTF16_ZERO_IMBALANCE:
        return "utf-16-le" if odd_zeros > even_zeros else "utf-16-be"
    return None


def _is_utf8(file: BinaryIO) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        while block := file.read(_BLOCK_BYTES):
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
    """The encoding of a file that is not UTF-8, judged from its lines that are not ASCII."""
    sample = bytearray()
    first_utf8_line = None
    first_other_line = None
    # Latin-1 gives each byte a character of its own, so it splits the lines and loses nothing.
    with open_text(path, "latin-1", newline=None) as file:
        for number, line in enumerate(file, 1):
            if line.isascii():
                continue
            data = line.encode("latin-1")
            if _decodes(data, "utf-8"):
                first_utf8_line = first_utf8_line or number
            else:
                first_other_line = first_other_line or number
            if len(sample) < _SAMPLE_BYTES:
                sample += data
    encoding = _likeliest_code_page(bytes(sample))
    if encoding is None:
        raise InputError(
            f"{shown(path)}, line {first_other_line}: the text is in no known encoding. "
            "Save the file again as UTF-8."
        )
    # Reading a mixture would give one name two spellings, and so split an arm in two. A line of a
    # double-byte code page can be valid UTF-8 by chance, so it is no sign of a mixture.
    if first_utf8_line is not None and encoding not in _DOUBLE_BYTE:
        raise InputError(
            f"{shown(path)} mixes encodings: line {first_utf8_line} is UTF-8 and line "
            f"{first_other_line} is not. Save the whole file as UTF-8."
        )
    return encoding


def _likeliest_code_page(sample: bytes) -> str | None:
    """The code page that makes the best sense of these bytes; None if none does."""
    # Statistics cannot tell Latin code pages apart on a few names, so accents that stand alone or
    # in pairs are taken as Western European. Other scripts come in longer runs.
    western = _decodes(sample, "cp1252")
    if western and not _NOT_WESTERN.search(sample):
        return "cp1252"

    # Few files get this far, so the others do not wait for this import.
    import charset_normalizer

    pages = [*_SINGLE_BYTE, *_DOUBLE_BYTE]
    best = charset_normalizer.from_bytes(sample, cp_isolation=pages).best()
    if best is not None:
        return next((page for page in pages if page in best.could_be_from_charset), best.encoding)
    return "cp1252" if western else None
