"""A table of text, for a terminal, Markdown or LaTeX."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from purex.printing import printable
from purex.report.columns import aligned_lines

# This is how LaTeX spells each character that it would misread, or lacks without a package.
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # At the start of a row, the line break before it would take these as its arguments.
    **{character: f"{{{character}}}" for character in "[*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "δ": r"$\delta$",
    "ω": r"$\omega$",
    "–": "--",
}

# These are the signs in our own tables that an encoding may lack, each with its ASCII spelling.
_PLAIN_SIGNS = {"±": "+/-", "–": "-"}


@dataclass(frozen=True)
class TextTable:
    """A table whose cells are already text."""

    header: Sequence[str]
    #: They are gone through more than once, so they must not be an iterator.
    rows: Iterable[Sequence[str]]
    #: How many columns, from the first, hold words and are aligned left. The others hold numbers.
    left: int = 1

    def text(self) -> str:
        """Aligned columns for a terminal."""
        return "\n".join(self.text_lines())

    def text_lines(self) -> Iterator[str]:
        """The lines of `text`, one at a time."""
        return aligned_lines(self.header, self.rows, self.left)

    def markdown(self) -> str:
        """A Markdown table."""
        rule = ["---" if place < self.left else "--:" for place in range(len(self.header))]
        header = map(escape_markdown, self.header)
        rows = [map(escape_markdown, row) for row in self.rows]
        return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))

    def latex(self) -> str:
        """A tabular that needs no package."""
        header = _latex_row(self.header)
        rows = map(_latex_row, self.rows)
        alignment = "l" * self.left + "r" * (len(self.header) - self.left)
        lines = [r"\hline", header, r"\hline", *rows, r"\hline"]
        return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", *lines, "\\end{tabular}\n"])


def for_stdout(text: str) -> str:
    """The text, with whatever standard output cannot encode spelt in ASCII."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    for sign, plain in _PLAIN_SIGNS.items():
        if not sign.encode(encoding, "ignore"):
            text = text.replace(sign, plain)
    return text.encode(encoding, "backslashreplace").decode(encoding)


def escape_markdown(text: str) -> str:
    """The text, with nothing left in it that Markdown would read as markup."""
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", printable(text))


def _latex_row(cells: Sequence[str]) -> str:
    return " & ".join(map(_escape_latex, cells)) + r" \\"


def _escape_latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in printable(text))
