"""The guarantee itself, by simulation."""

from __future__ import annotations

import numpy as np
from scipy import stats

from purex.arrays import Floats
from purex.engine.engine import Engine
from purex.simulation.replication import Replicator
from purex.testing.findings import NoExample, Violation
from purex.testing.space import Space, last_true
from purex.testing.subject import Subject

_DELTA, _RUNS, _BUDGET, _MODELS = 0.1, 60, 2000, 12
_FALSE_ALARM = 1e-5  # for each model, were its error rate exactly δ


def error_rate_is_within_delta(subject: Subject) -> str:
    """Whole runs under the default rules are wrong no more often than δ."""
    space, structure = subject.space, subject.structure
    rng, decided, errors = np.random.default_rng(subject.seed), 0, 0
    engine = Engine(structure, _DELTA)
    means = np.zeros(structure.n_arms)
    player = Replicator(engine, lambda rng, arms: structure.family.sample(rng, arms, means[arms]))
    truths = [
        *space.around,
        *(_hard(space, rng, i) for i in range(round(_MODELS * subject.effort))),
    ]
    for mu in truths:
        means[:] = structure.arm_means(mu)
        outcomes = [player.run(rng.integers(2**32), [_DELTA], _BUDGET)[0] for _ in range(_RUNS)]
        wrong = sum(each.decided and not space.is_correct(each.answer, mu) for each in outcomes)
        decided, errors = decided + sum(each.decided for each in outcomes), errors + wrong
        if stats.binom.sf(wrong - 1, _RUNS, _DELTA) < _FALSE_ALARM:
            raise Violation(
                f"{wrong} of {_RUNS} runs at δ = {_DELTA} declared a wrong answer.",
                "a gap in the pieces, or a family whose rewards vary more than it states.",
                mu=mu,
            )
    if decided == 0:
        raise NoExample(f"No valid example was found: no run stopped within {_BUDGET} samples.")
    return f"{len(truths) * _RUNS} runs at δ = {_DELTA}: {decided} decided, {errors} wrong"


def _hard(space: Space, rng: np.random.Generator, turn: int) -> Floats:
    """A model near a change of answer, where errors are likeliest; every third is any model."""
    start, end = (space.pool[int(i)] for i in rng.choice(len(space.pool), 2, replace=False))
    answer, step = space.answer(start), end - start
    if turn % 3 == 0:
        return start
    edge = last_true(lambda t: space.is_correct(answer, start + t * step), 0.0, 1.0, 1e-4)
    return space.into_models(start + min(1.0, edge + 0.005) * step, start)
