"""The ways in which a check ends without a plain pass."""

from __future__ import annotations

from typing import Any

import numpy as np


class Violation(Exception):
    """A broken property, its likely cause, and the values that show it."""

    def __init__(self, what: str, cause: str, **example: Any) -> None:
        super().__init__(what)
        self.what = what
        self.cause = cause
        self.example = example

    def __str__(self) -> str:
        cause = self.cause and f"Likely cause: {self.cause}"
        return "\n".join(filter(None, [self.what, counterexample(self.example), cause]))


class NoExample(Exception):
    """Nothing, or too little, was found to try the property on."""


class NotApplicable(Exception):
    """The structure does not have the hook, or make the promise, that the check is about."""


class Caveat(Exception):
    """The property held, but the author should know of a limit to what was tried."""


def counterexample(values: dict[str, Any]) -> str:
    """Assignments to paste into Python."""
    lines = [f"    {name} = {_literal(value)}" for name, value in values.items()]
    return "\n".join(["Counterexample:", *lines]) if lines else ""


def _literal(value: Any) -> str:
    return f"np.array({value.tolist()!r})" if isinstance(value, np.ndarray) else repr(value)
