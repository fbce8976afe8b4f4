"""A structure, a sampling rule and a stopping rule, assembled."""

from __future__ import annotations

from typing import Any

from purex import registry
from purex.arrays import Floats
from purex.engine.round import Loop, ask, withdraw
from purex.evidence.monitor import Monitor
from purex.evidence.schedule import observe
from purex.structure import Structure


class Engine:
    """Chooses arms and takes in rewards. It checks nothing: callers validate rewards."""

    def __init__(
        self,
        structure: Structure,
        delta: float,
        sampling: Any = None,
        stopping: Any = None,
        *,
        projector: str = "auto",
        truth: Floats | None = None,
    ) -> None:
        self.sampling = registry.sampling_rule(sampling)
        self.stopping = registry.stopping_rule(stopping)
        follows = self.sampling.follows_threshold
        self.monitor = Monitor(
            structure, self.stopping, delta, projector=projector, follows=follows
        )
        self.truth = None if truth is None else self.monitor.projector.true_model(truth)
        self.sampler = self.sampling.compile(self.monitor, self.truth)
        self.loop = Loop(
            watch=self.monitor.watch, start=self.sampler.start, choose=self.sampler.choose
        )

    def restart(self, seed: int) -> None:
        """Begin a new run. `seed`, below 2⁶³, is for sampling rules that draw at random."""
        self.monitor.restart()
        self.loop.seed, self.loop.started, self.loop.unpulled = seed, False, 0
        self.loop.turn = 0

    def ask(self) -> int:
        return self.monitor.run(ask, self.loop)

    def withdraw(self, arm: int) -> None:
        withdraw(self.loop, arm)

    def observe(self, arm: int, reward: float) -> bool:
        """True if the stopping rule now accepts an answer: `monitor.accepted()`."""
        return self.monitor.run(observe, self.monitor.watch, arm, reward)
