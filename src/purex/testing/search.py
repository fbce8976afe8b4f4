"""Running one property under hypothesis."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import hypothesis
from hypothesis.strategies import SearchStrategy

from purex.testing.findings import NoExample, Violation

# The first few shrinks do nearly all the good, so shrinking ends after this many for each example.
_SHRINKS_PER_EXAMPLE = 2


class _Enough(BaseException):
    """Leaves hypothesis without being taken for a failure."""


def search(
    strategy: SearchStrategy[tuple[Any, ...]],
    holds: Callable[..., bool],
    examples: int,
    seed: int,
    wanted: str,
) -> int:
    """Try a property on drawn arguments; return how many it applied to.

    `holds` returns whether it applied, and raises if it is broken. `wanted` says what a valid
    example is, for when there is none.
    """
    valid = 0
    shrinks = 0
    failures: list[Exception] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(strategy)
    def trial(arguments: tuple[Any, ...]) -> None:
        nonlocal valid, shrinks
        shrinks += bool(failures)
        if shrinks > _SHRINKS_PER_EXAMPLE * examples:
            raise _Enough
        try:
            valid += bool(holds(*arguments))
        except Exception as error:
            # The shrinker tries only simpler examples, so the last failure is the simplest.
            has_violation = any(isinstance(failure, Violation) for failure in failures)
            if isinstance(error, Violation) or not has_violation:
                failures.append(error)
            raise

    try:
        with contextlib.suppress(_Enough, hypothesis.errors.Unsatisfiable):
            trial()
    except Exception:
        if not failures:
            raise
    if failures:
        raise failures[-1]
    if valid == 0:
        raise NoExample(f"No valid example was found: the check needs {wanted}.")
    return valid
