"""Users' text made safe to print."""

from __future__ import annotations

import unicodedata

# Unicode's categories of control characters, lone surrogates, and line and paragraph separators.
_UNPRINTABLE_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
# These marks change the order in which a terminal shows the text around them.
_DIRECTION_MARKS = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"


def printable(text: str) -> str:
    """The text on one line, with whatever a terminal would act on spelt out, as in ``\\x1b``."""
    if text.isprintable():
        return text
    return "".join(map(_spelt_out_if_unsafe, text))


def printable_lines(text: str) -> str:
    """As `printable`, but the text keeps its lines."""
    return "\n".join(map(printable, text.split("\n")))


def shortened(text: str, length: int) -> str:
    """The text if it has at most `length` characters, or else its start and "..." in that many."""
    return text if len(text) <= length else text[: length - len("...")] + "..."


def _spelt_out_if_unsafe(character: str) -> str:
    if unicodedata.category(character) in _UNPRINTABLE_CATEGORIES or character in _DIRECTION_MARKS:
        return character.encode("unicode_escape").decode("ascii")
    return character
