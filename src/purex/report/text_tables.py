"""A table of text, for a terminal, Markdown or LaTeX."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from purex.files.text import printable
from purex.report.columns import aligned_lines

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[*"},  # `\\` would take them as arguments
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

_PLAIN_SIGNS = {"±": "+/-", "–": "-"}


@dataclass(frozen=True)
class Sheet:
    header: Sequence[str]
    rows: Iterable[Sequence[str]]
    left: int = 1  # how many columns hold words, not numbers

    def text(self) -> str:
        return "\n".join(self.text_lines())

    def text_lines(self) -> Iterator[str]:
        """The lines of `text`, one at a time."""
        return aligned_lines(self.header, self.rows, self.left)

    def markdown(self) -> str:
        rule = ["---" if place < self.left else "--:" for place in range(len(self.header))]
        header, *rows = ([markdown(cell) for cell in row] for row in (self.header, *self.rows))
        return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))

    def latex(self) -> str:
        """A tabular that needs no package."""
        header, *rows = (" & ".join(map(latex, row)) + r" \\" for row in (self.header, *self.rows))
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


def markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", printable(text))


def latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in printable(text))


def count(value: float) -> str:
    """A number of samples; a dash if it is unknown."""
    if value != value:
        return "–"
    return f"{value:,.1f}" if abs(value) < 10 and value != round(value, 0) else f"{value:,.0f}"
