"""The table of actions, the start of a run, and what the engine counts."""

import math

import numpy as np
import pytest
from with_actions import Cascade, Listed, PooledCascade, PooledSubsets

import purex
from purex.actions import actions_of, arms_of, offer, place_of, place_to_observe
from purex.engine.engine import Engine


def arms_at(actions, place):
    return actions.arms[actions.start[place] : actions.start[place + 1]].tolist()


def test_the_start_pulls_only_cheap_actions_that_reveal_every_arm():
    structure = Listed([[0, 1, 2, 3], [0], [2, 3], [1], [0, 1], [1, 2]])
    engine = Engine(structure, 0.1, "fws", costs=[50, 1, 1, 1, 1.5, 9])
    assert [engine.ask(), engine.ask()] == [2, 4]
    assert engine.monitor.actions.cover.tolist() == [2, 4]


def test_an_unseen_reward_is_not_recorded_and_its_arm_is_sought_again():
    structure = Cascade(3, 2)
    engine = Engine(structure, 0.1, "fws", costs=np.full(6, 0.1))
    for first in range(3):
        action = engine.ask()
        assert structure.sets[action][0] == first
        engine.observe(action, math.nan if first == 1 else 1.0, math.nan)
    assert engine.monitor.tally.counts.tolist() == [1, 0, 1]
    for _ in range(7):
        action = engine.ask()
        assert structure.sets[action][0] == 1
        engine.observe(action, math.nan, math.nan)
    assert (engine.samples, engine.cost) == (10, 1.0)
    engine.restart(0)
    assert (engine.samples, engine.cost) == (0, 0.0)


def test_a_full_pool_drops_the_action_unused_for_longest_and_keeps_its_cover():
    structure = PooledSubsets(12, 4)
    actions = actions_of(structure, room=3)
    cover = actions.ids[: actions.count].tolist()
    assert sorted(arm for action in cover for arm in arms_of(structure, action)) == [*range(12)]
    for action in (0, 100, 20, 0, 700, 5):
        place = place_of(actions, structure, action)
        assert actions.ids[place] == action
    assert arms_at(actions, place_to_observe(actions, structure, 400)) == arms_of(structure, 400)
    assert actions.ids[: actions.count].tolist() == [*cover, 0, 700, 5]
    for place, action in enumerate(actions.ids):
        assert arms_at(actions, place) == arms_of(structure, action)
    assert arms_at(actions, offer(actions, structure, np.arange(12.0))) == [8, 9, 10, 11]


def test_a_pool_refuses_costs_and_a_short_list_does_not():
    assert not actions_of(PooledCascade(5, 3), np.ones(60)).is_pool
    with pytest.raises(purex.InputError, match="knows nothing of costs"):
        actions_of(PooledCascade(10, 3), np.ones(720))


@pytest.mark.parametrize(
    ("hook", "reply", "message"),
    [
        ("best_action", 720, "index from 0 to 719"),
        ("best_action", 0, "no action reveals arm 3"),
        ("chances_seen", [1, 1], "3 probabilities"),
        ("chances_seen", [1, 2, math.nan], "3 probabilities"),
    ],
)
def test_a_hook_that_replies_wrongly_is_named(hook, reply, message):
    structure = PooledCascade(10, 3)
    setattr(structure, hook, lambda *_: reply)
    with pytest.raises(purex.StructureError, match=f"{hook}.*{message}"):
        actions_of(structure)


def test_a_run_over_a_pool_does_not_depend_on_the_one_before():
    structure = PooledCascade(10, 3)
    means = np.linspace(0.05, 0.6, 10)
    engine = Engine(structure, 0.1, "fws-guarded")

    def play(seed):
        rng, chosen = np.random.default_rng(seed), []
        engine.restart(0)
        for _ in range(150):
            chosen.append(action := engine.ask())
            rewards = (rng.random(3) < means[arms_of(structure, action)]).astype(float)
            engine.observe(action, *np.where(structure.are_seen(action, rewards), rewards, np.nan))
        return chosen

    first = play(0)
    assert len(set(first)) > 15
    assert play(1) != first
    assert play(0) == first
