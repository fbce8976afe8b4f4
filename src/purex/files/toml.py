"""TOML as people type it: read, or refused with the line and the likely cause."""

from __future__ import annotations

import re
import tomllib
from typing import Any

from purex.errors import InputError
from purex.files.text import read_text
from purex.paths import FilePath, shown
from purex.printing import shortened

# A message quotes at most this many characters of a line.
_MAX_QUOTED_CHARACTERS = 60
# A line that TOML refuses gets the advice of the first of these patterns that it matches.

_LIKELY_CAUSES = {
    r"[“”‘’„«»]": 'Use straight quotation marks: "like this".',
    r"[−–]\s*\d": "Use a plain hyphen as the minus sign.",
    r"[\u00a0\u202f\u200b]": "It holds a non-breaking or invisible space.",
    r"=\s*(True|False|TRUE|FALSE|[Yy]es|[Nn]o)\s*(#|$)": "Write true or false, in lower case.",
    r"\d\s*%": "Write a percentage as a fraction: 0.05 for 5%.",
    r"=\s*-?\d+,\d|\d\s*;": "Write decimals with a point, and separate a list with commas.",
    r"(?<![\w.])\.\d|\d\.(?!\d)": "A number needs a digit on each side of its point, as in 0.5.",
    r"^\s*[\w-]+\s*:": "Write key = value.",
    r"=\s*\[?\s*[^\W\d]": 'Text needs quotation marks, as in family = "bernoulli".',
}
_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\\n])*"|'[^'\n]*'|#.*""")
# A list with decimal commas, such as [0,3, 0,21], is valid TOML for twice as many numbers.
_DECIMAL_COMMAS = re.compile(r"\[\s*-?\d+(?:,\d+)?(?:,\s+-?\d+(?:,\d+)?)+,?\s*\]")


def read_toml(path: FilePath) -> dict[str, Any]:
    """The keys and values of a TOML file in any encoding."""
    text = read_text(path)
    try:
        values = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(_explain(path, text, str(error))) from None
    bare = _STRING_OR_COMMENT.sub("", text)
    for found in _DECIMAL_COMMAS.finditer(bare):
        if pair := re.search(r"\d+,\d+", found[0]):
            line = bare.count("\n", 0, found.start() + pair.start()) + 1
            raise InputError(
                f"{shown(path)}, line {line}: {pair[0]} could be one number or two. Write "
                "decimals with a point, or put a space after every comma."
            )
    return values


def _explain(path: FilePath, text: str, complaint: str) -> str:
    """The message for a file that is not TOML, given the parser's own complaint."""
    place = re.search(r" \(at line (\d+), column \d+\)", complaint)
    if place is None:
        return f"{shown(path)} is not TOML: {complaint}."
    line = text.split("\n")[int(place[1]) - 1].strip()
    complaint = complaint[: place.start()].lower()
    if "overwrite" in complaint:
        cause = "This key is given twice."
    else:
        causes = (cause for pattern, cause in _LIKELY_CAUSES.items() if re.search(pattern, line))
        cause = next(causes, "A problem file has lines of key = value.")
    excerpt = shortened(line, _MAX_QUOTED_CHARACTERS)
    return f"{shown(path)}, line {place[1]}, is not TOML ({complaint}): {excerpt!r}. {cause}"
