"""The errors purex raises. Each is also the built-in exception a caller would expect."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class PurexError(Exception):
    """Base of every error that purex raises on purpose."""


class InputError(PurexError, ValueError):
    """An argument, a reward or a file is not acceptable."""


class StructureError(PurexError, ValueError):
    """A structure's hooks break the contract."""


class SolverError(PurexError, ArithmeticError):
    """A computation could not be certified, so no result is given."""


class PluginError(PurexError, ImportError):
    """A plugin or an optional dependency is missing, broken or ambiguous."""


class StoreError(PurexError, OSError):
    """An experiment's store cannot be used just now: it is locked, read-only or out of space."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence naming the nearest known word, or listing the first few."""
    choices = sorted(known)
    folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.casefold(), folded, n=1)
    if nearest:
        return f"Did you mean {folded[nearest[0]]!r}?"
    return f"Choose from: {', '.join(choices[:20])}{', ...' if len(choices) > 20 else ''}."
