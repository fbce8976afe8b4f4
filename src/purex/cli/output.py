"""What a command returns, and what it may say on standard error meanwhile."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

# Work that ends sooner than this gets no progress bar.
_SECONDS_BEFORE_BAR = 0.5


@dataclass(frozen=True)
class Output:
    """All that a command has to print. It is printed only once the command has succeeded."""

    #: What a person reads. A long text may come as its lines, one or a few at a time.
    text: str | Iterator[str]
    #: What --json prints. Dataclasses and arrays are converted.
    data: Any
    #: The exit status.
    status: int = 0
    #: The text is data for another program: it goes out unaltered, as UTF-8 in any locale.
    verbatim: bool = False


def warn(message: str, label: str = "warning") -> None:
    """One message on standard error."""
    from purex.printing import printable_lines

    print(f"purex: {label}:", printable_lines(message), file=sys.stderr)


def progress(total: int | None, unit: str) -> Any:
    """A tqdm bar on standard error. It shows only in a terminal, once the work proves slow."""
    from tqdm import tqdm

    return tqdm(
        total=total,
        unit=f" {unit}",
        file=sys.stderr,
        disable=None,
        delay=_SECONDS_BEFORE_BAR,
        leave=False,
    )
