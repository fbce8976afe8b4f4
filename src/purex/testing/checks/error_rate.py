"""The guarantee itself, by simulation."""

from __future__ import annotations

import numpy as np
from scipy import stats

from purex.arrays import Floats
from purex.engine.engine import Engine
from purex.simulation.replication import Replicator
from purex.testing.findings import NoExample, Violation
from purex.testing.space import last_true
from purex.testing.subject import Subject

# A large δ makes errors common enough to count in a few short runs.
_DELTA = 0.1
_RUNS = 60
_BUDGET = 2000
_MODELS = 12
# This is the chance of a false alarm for each model, were its error rate exactly δ.
_FALSE_ALARM = 1e-5
# A hard model lies this fraction of a segment past a change of answer, which is located to within
# the second fraction.
_PAST_THE_EDGE = 0.005
_EDGE_PRECISION = 1e-4


def error_rate_is_within_delta(subject: Subject) -> str:
    """Whole runs under the default rules are wrong no more often than δ."""
    space = subject.space
    structure = subject.structure
    rng = np.random.default_rng(subject.seed)
    decided = 0
    errors = 0
    engine = Engine(structure, _DELTA)
    means = np.zeros(structure.n_arms)
    player = Replicator(engine, lambda rng, arms: structure.family.sample(rng, arms, means[arms]))
    truths = [
        *space.around,
        *(_hard(subject, rng, turn) for turn in range(round(_MODELS * subject.effort))),
    ]
    for mu in truths:
        means[:] = structure.arm_means(mu)
        outcomes = [player.run(rng.integers(2**32), [_DELTA], _BUDGET)[0] for _ in range(_RUNS)]
        wrong = sum(each.decided and not space.is_correct(each.answer, mu) for each in outcomes)
        decided += sum(each.decided for each in outcomes)
        errors += wrong
        if stats.binom.sf(wrong - 1, _RUNS, _DELTA) < _FALSE_ALARM:
            raise Violation(
                f"{wrong} of {_RUNS} runs at δ = {_DELTA} declared a wrong answer.",
                "a gap in the pieces, or a family whose rewards vary more than it states.",
                mu=mu,
            )
    if decided == 0:
        raise NoExample(f"No valid example was found: no run stopped within {_BUDGET} samples.")
    return f"{len(truths) * _RUNS} runs at δ = {_DELTA}: {decided} decided, {errors} wrong"


def _hard(subject: Subject, rng: np.random.Generator, turn: int) -> Floats:
    """A model near a change of answer, where errors are likeliest; every third is any model."""
    space = subject.space
    models = subject.pool.models
    pair: list[int] = rng.choice(len(models), 2, replace=len(models) < 2).tolist()
    start, end = (models[index] for index in pair)
    if turn % 3 == 0 or subject.pool.flat:
        return start
    answer = space.answer(start)
    step = end - start
    edge = last_true(
        lambda t: space.is_correct(answer, start + t * step), 0.0, 1.0, _EDGE_PRECISION
    )
    return space.into_models(start + min(1.0, edge + _PAST_THE_EDGE) * step, start)
