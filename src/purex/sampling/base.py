"""The contract of a sampling rule."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from purex.arrays import Floats

if TYPE_CHECKING:
    from purex.evidence.monitor import Monitor
    from purex.native.hooks import Hook


@dataclass(frozen=True)
class Sampler:
    """A rule made ready for one engine. All its state is in the structs bound to these hooks."""

    start: Hook  # takes a seed; called in each run once every arm has been asked for
    choose: Hook  # returns the next arm


class SamplingRule:
    """Chooses arms. A rule holds only its settings, so one object can serve many runs."""

    name = ""
    #: Whether the choices depend on the stopping threshold, and so on δ.
    follows_threshold = False

    def compile(self, monitor: Monitor, truth: Floats | None) -> Sampler:
        """Make the rule ready. `truth` is the true model in a simulation, and otherwise None."""
        raise NotImplementedError

    def __repr__(self) -> str:
        settings = ", ".join(f"{key}={value!r}" for key, value in vars(self).items())
        return f"{type(self).__name__}({settings})"
