"""The errors purex raises. Each is also the built-in exception a caller would expect."""

from __future__ import annotations

import contextlib
import difflib
from collections.abc import Iterable, Iterator

# A message lists at most this many of the words that were possible.
_MAX_CHOICES_LISTED = 20


class PurexError(Exception):
    """Base of every error that purex raises on purpose.

    Parameters
    ----------
    *args
        The message, as for any exception.

    Examples
    --------
    >>> import purex
    >>> try:
    ...     purex.BestArm(1)
    ... except purex.PurexError as error:
    ...     print(error)
    BestArm needs at least 2 arms.
    """


class InputError(PurexError, ValueError):
    """An argument, a reward or a file is not acceptable.

    Parameters
    ----------
    *args
        The message, which names the value and says what is allowed.

    Examples
    --------
    >>> import purex
    >>> purex.Experiment(purex.BestArm(3), delta=5)
    Traceback (most recent call last):
    purex.errors.InputError: delta must lie strictly between 0 and 1; got 5.
    """


class StructureError(PurexError, ValueError):
    """A structure's hooks break the contract.

    Parameters
    ----------
    *args
        The message, which names the structure and the method at fault.

    Examples
    --------
    >>> import purex
    >>> class Unfinished(purex.Structure):
    ...     pass
    >>> Unfinished(2).answer([0.0, 1.0])
    Traceback (most recent call last):
    purex.errors.StructureError: Unfinished must define answer(self, mu).
    """


class SolverError(PurexError, ArithmeticError):
    """A computation could not be certified, so no result is given.

    It is also raised if a simulation loses its workers.

    Parameters
    ----------
    *args
        The message, which says what could not be computed.

    Examples
    --------
    >>> import purex
    >>> try:
    ...     bound = purex.lower_bound(purex.BestArm(2), [0.0, 1.0])
    ... except purex.SolverError:
    ...     print("There is no certified bound.")
    ... else:
    ...     print(round(bound.characteristic_time, 2))
    8.0
    """


class PluginError(PurexError, ImportError):
    """A plugin or an optional dependency is missing, broken or ambiguous.

    Parameters
    ----------
    *args
        The message, which names what is missing or at fault.

    Examples
    --------
    >>> import purex
    >>> purex.load_plugin("missing.py")
    Traceback (most recent call last):
    purex.errors.PluginError: The plugin file missing.py does not exist.
    """


class StoreError(PurexError, OSError):
    """An experiment's store cannot be used just now: it is locked, read-only or out of space.

    A store whose content is damaged raises an `InputError` instead.

    Parameters
    ----------
    *args
        The message, which names the store and the cause.

    Examples
    --------
    >>> import purex
    >>> experiment = purex.Experiment(purex.BestArm(3), store="trial.db")
    >>> experiment.close()
    >>> experiment.ask()
    Traceback (most recent call last):
    purex.errors.StoreError: trial.db has been closed.
    """


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence naming the nearest known word, or listing the first few."""
    choices = sorted(known)
    folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.casefold(), folded, n=1)
    if nearest:
        return f"Did you mean {folded[nearest[0]]!r}?"
    more = ", ..." if len(choices) > _MAX_CHOICES_LISTED else ""
    return f"Choose from: {', '.join(choices[:_MAX_CHOICES_LISTED])}{more}."


def _blamed(
    kind: type[PurexError],
    original: type[Exception],
    message: str,
    arguments: tuple[object, ...],
    attributes: dict[str, object],
) -> Exception:
    """An error that is both a `kind` and an `original`.

    It has the arguments and attributes of the original error, and prints as `message`.
    """
    members = {
        "__module__": __name__,
        "__str__": lambda self: message,
        # The class has no name to be found by, so a worker sends the recipe for it.
        "__reduce__": lambda self: (_blamed, (kind, original, message, arguments, attributes)),
    }
    # Some pairs of built-in exceptions cannot share a subclass. PurexError then replaces `kind`.
    for bases in ((kind, original), (PurexError, original)):
        try:
            both: type[Exception] = type(kind.__name__, bases, members)
            blamed = both.__new__(both)
        except TypeError:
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
