"""The contract of a sampling rule."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from purex.actions import count_actions, place_of
from purex.arrays import Floats, brief
from purex.errors import InputError, blaming
from purex.evidence.monitor import Monitor
from purex.native.callbacks import Callback, bind_python
from purex.sampling.round_view import Round
from purex.structure import defines_method


@dataclass(frozen=True)
class CompiledSamplingRule:
    """A rule made ready for one engine. Its state is in the structs bound to these callbacks."""

    #: Takes a seed. It is called once in each run, after the cover has been asked for.
    start: Callback
    #: Returns the place of the next action.
    choose: Callback


class SamplingRule:
    """Chooses arms. Define `choose`. A run never changes the object, so it can serve many.

    Each run works on its own deep copy of the rule, so state that is kept on `self` starts afresh.

    Attributes
    ----------
    name : str
        The name that results report. Registering the rule sets it.
    follows_threshold : bool
        Whether the choices depend on the stopping threshold, and so on δ. If they do not, a
        comparison lets one trajectory serve every δ.

    Examples
    --------
    >>> import purex
    >>> class LeastPulled(purex.SamplingRule):
    ...     def choose(self, now):
    ...         return now.pulls.argmin()
    >>> purex.simulate(purex.BestArm(2), [0, 1], runs=3, seed=0, sampling=LeastPulled()).errors
    0
    """

    name = ""
    follows_threshold = False
    #: Internal: whether no pull depends on a reward of its own block (stopping/betting/blocks.py).
    plans_blocks = False
    #: Internal: the stopping rule to use if none is named. None means the usual default.
    default_stopping: str | None = None

    @property
    def takes_actions(self) -> bool:
        """Internal: whether the rule serves actions and costs, as any written in Python may."""
        return type(self).compile is SamplingRule.compile

    def choose(self, now: Round) -> int:
        """The next action to pull. It is first called once the pulls have covered every arm.

        Parameters
        ----------
        now
            The run so far.

        Returns
        -------
        int
            The index of an arm; or of an action, if the structure defines `actions`.

        Examples
        --------
        >>> import purex
        >>> class Last(purex.SamplingRule):
        ...     def choose(self, now):
        ...         return now.structure.n_arms - 1
        >>> experiment = purex.Experiment(purex.BestArm(3), sampling=Last())
        >>> [ticket.arm for ticket in experiment.ask(5)]
        [0, 1, 2, 2, 2]
        """
        raise InputError(f"{type(self).__name__} must define choose(self, now).")

    def compile(self, monitor: Monitor, truth: Floats | None) -> CompiledSamplingRule:
        """Make the rule ready for a monitor. It is internal: built-in rules override it.

        `truth` is the true model in a simulation, and otherwise None.
        """
        return _compile_python_rule(self, monitor)

    def __repr__(self) -> str:
        settings = ", ".join(f"{key}={value!r}" for key, value in vars(self).items())
        return f"{type(self).__name__}({settings})"


def _compile_python_rule(rule: SamplingRule, monitor: Monitor) -> CompiledSamplingRule:
    """Callbacks that call `choose` on a copy of the rule, which is made afresh for each run."""
    name = type(rule).__name__
    structure = monitor.structure
    n_actions = count_actions(structure)
    kind = "an action" if defines_method(structure, "actions") else "an arm"
    now = Round(monitor)
    try:
        pristine = copy.deepcopy(rule)
    except Exception as error:
        raise InputError(f"{name} is copied for each run, and cannot be: {error}.") from error
    running = pristine

    def start(seed: int) -> None:
        nonlocal running
        running = copy.deepcopy(pristine)
        now._restart(seed)

    def choose(_: int) -> int:
        with blaming(f"{name}.choose", InputError):
            action: Any = running.choose(now)
        is_integer = isinstance(action, int | np.integer) and not isinstance(action, bool)
        if not (is_integer and 0 <= action < n_actions):
            raise InputError(
                f"{name}.choose must return {kind} from 0 to {n_actions - 1}; got {brief(action)}."
            )
        return place_of(monitor.actions, structure, int(action))

    return CompiledSamplingRule(start=bind_python(start), choose=bind_python(choose))
