"""The contract of a sampling rule."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from purex.arrays import Floats, brief
from purex.errors import InputError, blaming
from purex.evidence.monitor import Monitor
from purex.native.callbacks import Callback, bind_python
from purex.sampling.round_view import Round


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
    #: Internal: whether the rule can choose among actions that are not the arms.
    takes_actions = False

    def choose(self, now: Round) -> int:
        """The next arm, once each has been pulled. Every run calls a fresh copy of the rule."""
        raise InputError(f"{type(self).__name__} must define choose(self, now).")

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        """Make the rule ready. Built-in rules override this with kernels.

        `truth` is the true model in a simulation, and otherwise None.
        """
        return _compile_python_rule(self, monitor)

    def __repr__(self) -> str:
        settings = ", ".join(f"{key}={value!r}" for key, value in vars(self).items())
        return f"{type(self).__name__}({settings})"


def _compile_python_rule(rule: SamplingRule, monitor: Monitor) -> CompiledSamplingRule:
    """Each run gets its own deep copy of the rule, so whatever it keeps on itself starts afresh."""
    name, now, n_arms = type(rule).__name__, Round(monitor), monitor.structure.n_arms
    try:
        pristine = player = copy.deepcopy(rule)
    except Exception as error:
        raise InputError(f"{name} is copied for each run, and cannot be: {error}.") from error

    def start(seed: int) -> None:
        nonlocal player
        player, now.rng = copy.deepcopy(pristine), np.random.default_rng(seed)

    def choose(_: int) -> int:
        with blaming(f"{name}.choose", InputError):
            arm: Any = player.choose(now)
        if isinstance(arm, bool) or not isinstance(arm, int | np.integer) or not 0 <= arm < n_arms:
            raise InputError(
                f"{name}.choose must return an arm from 0 to {n_arms - 1}; got {brief(arm)}."
            )
        return int(arm)

    return CompiledSamplingRule(start=bind_python(start), choose=bind_python(choose))
