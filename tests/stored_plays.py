"""Experiments of every kind, played the same way from a checkpoint and from a replay."""

import contextlib
import dataclasses
import math
import pickle
import shutil
import sqlite3
import sys
from pathlib import Path
from typing import NamedTuple

import cvxpy as cp
import numpy as np
from problems import PlainBestArm
from with_actions import Cascade, PooledCascade, PooledSubsets

import purex
from purex.engine.replay import moments_of
from purex.structure import defines_method

MEANS = [0.35, 0.45, 0.5, 0.48]
FEATURES, THETA = [[1, 0], [0.6, 0.5], [0, 1], [-0.3, 0.4]], [0.45, 0.5]
COIN = purex.Bernoulli()
MIXTURE = {"sampling": "fws-guarded", "stopping": "mixture"}


class InBall(PlainBestArm):
    def domain(self, lam):
        return [cp.sum_squares(lam - 0.5) <= 0.3]


class OnDemand(PlainBestArm):
    def pieces_within(self, answer, weights, mu, limit):
        return self.pieces(answer)


class Case(NamedTuple):
    """`structure` makes a new one each time, as another process would."""

    structure: object
    truth: list
    options: dict
    by_period: bool = False


def case(structure, truth=MEANS, by_period=False, **options):
    return Case(structure, truth, options, by_period)


def best_arm(family=COIN):
    return lambda: purex.BestArm(4, family)


CASES = {
    "betting": case(best_arm()),
    "betting, decided": case(best_arm(), [0.1, 0.3, 0.75, 0.2]),
    "betting, ranking": case(lambda: purex.Ranking(4, COIN), stopping="betting"),
    "mixture": case(best_arm(), **MIXTURE),
    "mixture, decided": case(best_arm(), [0.1, 0.3, 0.85, 0.2], **MIXTURE),
    "fws": case(best_arm(purex.Gaussian()), sampling="fws", stopping="heuristic"),
    "thompson": case(best_arm(), sampling="top-two-thompson"),
    "game": case(best_arm(), sampling="game"),
    "elimination": case(best_arm(), sampling="successive-elimination"),
    "unknown variances": case(best_arm(purex.Gaussian("unknown", true_variances=0.2))),
    "families": case(best_arm([COIN, purex.Poisson(), purex.Gaussian(), COIN])),
    "costs": case(best_arm(), costs=[1, 2, 0.3, 5], max_cost=700),
    "features": case(lambda: purex.LinearBestArm(FEATURES), THETA),
    "link": case(lambda: purex.make("logistic-best-arm", features=FEATURES), THETA),
    "domain": case(lambda: purex.LipschitzBestArm(range(4), 0.12, COIN)),
    "curved domain": case(lambda: InBall(4, purex.Gaussian(0.2)), **MIXTURE),
    "constraints": case(lambda: PlainBestArm(4, COIN)),
    "on demand": case(lambda: OnDemand(4, COIN), **MIXTURE),
    "candidates": case(lambda: purex.make("cheapest-good-arm", prices=[1, 2, 4, 3], epsilon=0.04)),
    "actions": case(lambda: purex.make("pareto-set", n_items=2, n_objectives=2)),
    "hidden rewards": case(lambda: Cascade(4, 2)),
    "pool": case(lambda: PooledSubsets(4, 2)),
    "pool, hidden rewards": case(lambda: PooledCascade(4, 2), **MIXTURE),
    "items": case(best_arm(), items=[f"prompt {i}" for i in range(300)]),
    "items, decided": case(best_arm(), [0.1, 0.3, 0.8, 0.2], items=math.inf),
    "periods": case(best_arm(), by_period=True),
}


def start(name, path):
    own = CASES[name]
    return purex.Experiment(own.structure(), 0.05, seed=3, store=path, **own.options)


def reopen(name, path):
    return purex.Experiment.open(path, structure=CASES[name].structure())


def play(name, experiment, turns):
    """Each turn leaves tickets open, tells older ones out of order, and now and then fails one."""
    structure = experiment.structure
    means = structure.arm_means(np.array(CASES[name].truth))
    for turn in turns:
        rng = np.random.default_rng(turn)
        if CASES[name].by_period:
            _play_period(experiment, turn, rng)
            continue
        late = experiment.tickets("open")
        due = [*experiment.ask(17)[3:], *reversed(late)]
        failed = [due.pop()] if due and turn % 3 == 2 else []
        experiment.settle({t: _reward(structure, t, means, rng) for t in due}, failed)
        if turn % 4 == 1:
            experiment.result()


def _reward(structure, ticket, means, rng):
    arms = np.array(ticket.arms)
    rewards = structure.family.sample(rng, arms, means[arms])
    if not defines_method(structure, "actions"):
        return rewards[0]
    seen = structure.are_seen(ticket.action, rewards) if isinstance(structure, Cascade) else None
    return rewards if seen is None else np.where(seen, rewards, None)


def _play_period(experiment, turn, rng):
    """A period is told after the next has begun."""
    if turn == 4:
        experiment.add_arm("new")
    if turn == 11:
        experiment.drop_arm(experiment.arms[0])
    experiment.split(f"day {turn}")
    for period in experiment.periods()[:-1]:
        if period.counts is None:
            n = {arm: 1 + round(90 * share) for arm, share in period.shares.items()}
            rates = {arm: rng.binomial(size, 0.4) / size for arm, size in n.items()}
            experiment.tell_period(n, rates, period=period.label)


def observed(experiment):
    """All that a user can see, to the last bit."""
    result = experiment.result()
    fields = [getattr(result, field.name) for field in dataclasses.fields(result) if field.repr]
    derived = result.contenders, result.smallest_epsilon, moments_of(result), str(result)
    with np.printoptions(floatmode="unique", threshold=sys.maxsize):
        return list(map(repr, (*fields, *derived, experiment.tickets(), experiment.periods())))


def without_checkpoint(path):
    """A copy of a store that can only be replayed."""
    copy = shutil.copy(path, f"{path}.replayed")
    with contextlib.closing(sqlite3.connect(copy)) as database:
        database.execute("DROP TABLE checkpoints")
    return copy


def is_restored(experiment):
    """Whether the state came from a checkpoint. Ask this before the first call."""
    return experiment._checkpointer._steps_saved > 0


def continued(name, path, turns):
    """Whether a store opens from a checkpoint, and what is seen before and after more turns."""
    with reopen(name, path) as experiment:
        was_restored, state = is_restored(experiment), experiment._state
        before = observed(experiment)
        play(name, experiment, turns)
        return was_restored and experiment._state is state, before, observed(experiment)


def continue_all(folder):
    """This is for a process of its own, in which no address of the first means anything."""
    found = {name: continued(name, Path(folder, name), range(12, 16)) for name in CASES}
    Path(folder, "found").write_bytes(pickle.dumps(found))
