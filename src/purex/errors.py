"""The errors purex raises. Each is also the built-in exception a caller would expect."""

from __future__ import annotations

import contextlib
import difflib
from collections.abc import Iterable, Iterator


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


def _blamed(
    kind: type[PurexError],
    original: type[Exception],
    message: str,
    arguments: tuple[object, ...],
    attributes: dict[str, object],
) -> Exception:
    members = {
        "__module__": __name__,
        "__str__": lambda self: message,
        # The class has no name to be found by, so a worker sends the recipe for it.
        "__reduce__": lambda self: (_blamed, (kind, original, message, arguments, attributes)),
    }
    for bases in ((kind, original), (PurexError, original)):
        try:
            both: type[Exception] = type(kind.__name__, bases, members)
            blamed = both.__new__(both)
        except TypeError:  # Python cannot join these classes.
            continue
        blamed.args = arguments
        vars(blamed).update(attributes)
        return blamed
    return kind(message)


@contextlib.contextmanager
def blaming(where: str, kind: type[PurexError] = StructureError) -> Iterator[None]:
    """Surrounds a call of a plugin's own code, so that any error in it says where it came from.

    The error is of the given kind and of the original's type too, so code that catches either does.
    """
    try:
        yield
    except (PurexError, MemoryError):
        raise
    except Exception as error:
        message = f"{where} raised {type(error).__name__}: {error}"
        raise _blamed(kind, type(error), message, error.args, vars(error)) from error
