"""How precisely a warning must give its numbers."""

from __future__ import annotations

_FEWEST_DIGITS = 3
# This many significant digits tell any two floats apart.
_MOST_DIGITS = 17


def digits_to_tell_apart(*numbers: float) -> int:
    """The fewest significant digits at which no two of the numbers look the same."""
    for digits in range(_FEWEST_DIGITS, _MOST_DIGITS):
        if len({f"{number:.{digits}g}" for number in numbers}) == len(numbers):
            return digits
    return _MOST_DIGITS
