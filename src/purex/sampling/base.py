"""The contract of a sampling rule."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from purex.arrays import Floats
from purex.errors import InputError

if TYPE_CHECKING:
    from purex.evidence.monitor import Monitor
    from purex.native.callbacks import Callback
    from purex.sampling.plain import Round


@dataclass(frozen=True)
class CompiledSamplingRule:
    """A rule made ready for one engine. All its state is in the structs bound to these hooks."""

    start: Callback  # takes a seed; called in each run once every arm has been asked for
    choose: Callback  # returns the next arm


class SamplingRule:
    """Chooses arms. Define `choose`. A run never changes the object, so it can serve many."""

    name = ""
    #: Whether the choices depend on the stopping threshold, and so on δ.
    follows_threshold = False

    def choose(self, now: Round) -> int:
        """The next arm, once each has been pulled. Every run calls a fresh copy of the rule."""
        raise InputError(f"{type(self).__name__} must define choose(self, now).")

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        """Make the rule ready. Built-in rules override this with kernels.

        `truth` is the true model in a simulation, and otherwise None.
        """
        from purex.sampling.plain import compile_plain

        return compile_plain(self, monitor)

    def __repr__(self) -> str:
        settings = ", ".join(f"{key}={value!r}" for key, value in vars(self).items())
        return f"{type(self).__name__}({settings})"
