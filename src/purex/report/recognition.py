"""Telling purex's own reports, plots and tables of simulations from other files.

These can be made again, so a command may write over them. Text with anything added is not one.
"""

from __future__ import annotations

import itertools
import math
import re
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import IO

from purex.report.spool import Spool

#: The width and height of one panel of a plot, in inches, and the resolution of a PNG file.
PANEL_INCHES = (5.6, 3.9)
DOTS_PER_INCH = 110
_POINTS_PER_INCH = 72

# A PNG file is rounded down to whole dots, so its size may be this far from that of its panels.
_SIZE_TOLERANCE_INCHES = 1.5 / DOTS_PER_INCH

# A PNG file's width and height follow its signature and the head of its first chunk.
_PNG_SIZE = struct.Struct(">16xII")

# An SVG or a PDF file gives its width and height in points.
_VECTOR_SIZE = re.compile(
    rb'<svg [^>]*viewBox="0 0 (\d+\.?\d*) (\d+\.?\d*)"|/MediaBox \[ 0 0 (\d+\.?\d*) (\d+\.?\d*) \]'
)

# The seal is the comment in which a page carries the CRC-32 of all its other lines.
_SEAL = re.compile(r"<!-- purex ([0-9a-f]{8}) -->\n")

# A page is read in blocks of this size. Its first two lines are far shorter.
_BLOCK_BYTES = 1 << 16

_MARKDOWN_TABLE = r"(?:\| .* \|\n)+"
_LATEX_TABLE = r"\\begin\{tabular\}\{[lr]+\}\n(?:\\hline\n|.* \\\\\n)+\\end\{tabular\}\n"


def _remarks(lead: str) -> str:
    """The pattern of the lines under the table of a comparison."""
    return (
        rf"{lead}[\d,]+ runs? each, seed \d+; ± is one standard error\.\n"
        rf"{lead}Stopping rule: .*\)\.\n"
        rf"(?:{lead}Undecided runs count at the budget, [\d,]+ samples"
        r"(?:, or at a cost of [\d,.e+-]+)?\.\n)?"
        rf"(?:{lead}Lower bound: .*\.\n)*"
    )


# Text that has no seal is known by matching one of these patterns from end to end.
_UNSEALED_OUTPUTS = (
    # Release 0.1 wrote its reports without a seal.
    r'(?s)<!doctype html>\n.*<p class="soft">Made by purex, [^<]*</p>\n</body></html>\n',
    # A comparison is written as Markdown, as LaTeX, or as CSV or TSV.
    rf"{_MARKDOWN_TABLE}\n{_remarks('')}",
    _LATEX_TABLE + _remarks("% "),
    r'"?sampling"?(?P<mark>[,\t])"?stopping"?(?P=mark)"?delta"?(?P=mark).*(?P=mark)"?seed"?'
    r'(?:(?P=mark)(?:"share of (?:[^"]|"")*"|share of (?:(?!(?P=mark)).)*))+\n'
    r'(?:(?:"(?:[^"]|"")*+"|[^"\n])*(?P=mark)"?\d[\d.e-]*"?\n)+',
    # The paper's tables are written as Markdown and as LaTeX.
    rf".*published mean.*\n\n± is one standard error\..*\n"
    rf"(?:\n### Table \d+\. .*\n\n{_MARKDOWN_TABLE}(?:\n(?:- .*\n)+)?)+",
    rf"(?:\n?% Table \d+\. .*\n{_LATEX_TABLE})+",
)


def sealed(lines: Iterable[str]) -> Iterator[bytes]:
    """The lines of an HTML page, with their checksum on line 2 to show any later edit."""
    # The checksum comes before most of what it covers, so the page has to wait for it.
    page = Spool[bytes]()
    checksum = 0
    for line in lines:
        encoded = f"{line}\n".encode("utf-8", "backslashreplace")
        checksum = zlib.crc32(encoded, checksum)
        page.append(encoded)
    rest = iter(page)
    return itertools.chain([next(rest), f"<!-- purex {checksum:08x} -->\n".encode()], rest)


def is_untouched_page(file: IO[bytes]) -> bool:
    """Whether a file is a sealed page, byte for byte as it was written.

    Unlike `is_own_output`, this does not need the whole file in memory.
    """
    checksum = zlib.crc32(file.readline(_BLOCK_BYTES))
    seal = _SEAL.fullmatch(file.readline(_BLOCK_BYTES).decode("ascii", "replace"))
    if seal is None:
        return False
    while block := file.read(_BLOCK_BYTES):
        checksum = zlib.crc32(block, checksum)
    return checksum == int(seal[1], 16)


def is_own_output(data: bytes) -> bool:
    """Whether these are the bytes of a report, a plot or a table that purex wrote."""
    if _is_plot(data):
        return True
    try:
        text = data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        return False
    if seal := _SEAL.search(text):
        page = text[: seal.start()] + text[seal.end() :]
        return zlib.crc32(page.encode()) == int(seal[1], 16)
    return any(re.fullmatch(pattern, text) for pattern in _UNSEALED_OUTPUTS)


def _is_plot(data: bytes) -> bool:
    """purex's plots are the files of matplotlib's that measure a whole number of its panels."""
    if b"Matplotlib" not in data:
        return False
    if data.startswith(b"\x89PNG") and len(data) >= _PNG_SIZE.size:
        inches = [dots / DOTS_PER_INCH for dots in _PNG_SIZE.unpack_from(data)]
    elif data.startswith((b"<?xml", b"%PDF")) and (size := _VECTOR_SIZE.search(data)):
        inches = [float(points) / _POINTS_PER_INCH for points in size.groups() if points]
    else:
        return False
    return all(
        abs(math.remainder(length, panel)) < _SIZE_TOLERANCE_INCHES
        for length, panel in zip(inches, PANEL_INCHES, strict=True)
    )
