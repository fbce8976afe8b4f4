"""The engine on shared items."""

import json
import math
import pickle

import numpy as np
import pytest
from with_actions import Cascade

import purex
from purex.cli.main import main
from purex.engine.engine import Engine
from purex.engine.round import observe_failure
from purex.evidence import item_monitor
from purex.evidence.item_monitor import monitor_of_scores
from purex.simulation.item_replay import replay_table

BOUNDED = purex.Bounded()


def table_of(means, n_items=300, seed=0):
    rng = np.random.default_rng(seed)
    shared = rng.uniform(-0.2, 0.2, (n_items, 1))
    return np.clip(means + shared + rng.uniform(-0.1, 0.1, (n_items, len(means))), 0, 1)


def play(engine, table, workers=1, failing=0.0, seed=0):
    """Play to the end, with outcomes in a random order. Returns the cells that were scored."""
    rng, arms = np.random.default_rng(seed), engine.monitor.structure.actions()
    out, scored = [], []
    while not engine.monitor.is_over:
        while len(out) < workers and (action := engine.ask()) >= 0:
            out.append((action, engine.position))
        action, position = out.pop(rng.integers(len(out)))
        if rng.random() < failing:
            engine.withdraw(action, position=position)
        else:
            engine.observe(action, *table[position, list(arms[action])], position=position)
            scored.append((action, position))
    assert len(set(scored)) == len(scored) == engine.samples
    return scored


MEANS = [0.3, 0.7, 0.45, 0.66]
QUESTIONS = {
    "best": purex.BestArm(4, BOUNDED),
    "lowest": purex.BestArm(4, BOUNDED, minimize=True),
    "within": purex.BestArm(4, BOUNDED, epsilon=0.05),
    "top": purex.make("top-m", n_arms=4, family=BOUNDED, m=2),
    "ranking": purex.make("ranking", n_arms=4, family=BOUNDED),
    "threshold": purex.make("threshold", n_arms=4, family=BOUNDED, threshold=0.55),
    "cheapest": purex.make(
        "cheapest-good-arm", n_arms=4, family=BOUNDED, prices=[1, 4, 2, 3], epsilon=0.1
    ),
    "pareto": purex.make("pareto-set", n_items=2, n_objectives=2, family=BOUNDED),
    "safe": purex.make("safe-best-arm", n_items=2, cap=0.9, family=[BOUNDED, purex.Bounded(0, 2)]),
    "known variance": purex.BestArm(4, purex.Gaussian(0.02), minimize=True),
    "unknown variance": purex.BestArm(4, purex.Gaussian("unknown")),
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_each_question_is_answered_from_part_of_the_table(name):
    structure, table = QUESTIONS[name], table_of(MEANS)
    engine = Engine(structure, 0.01, items=len(table))
    assert len(play(engine, table, workers=7, failing=0.2)) < 0.6 * table.size
    assert structure.is_correct(engine.monitor.accepted(), table.mean(axis=0))
    assert engine.ask() == Engine.NOTHING
    low, high = engine.monitor.intervals(0.01).T
    assert (low <= table.mean(axis=0)).all()
    assert (table.mean(axis=0) <= high).all()
    assert (high - low).min() < 0.4


@pytest.mark.parametrize("name", ["best", "top", "threshold"])
def test_a_true_tie_is_never_decided_and_one_item_is(name):
    rng = np.random.default_rng(0)
    column = np.append(np.tile([0.1, 1.0, 0.4, 0.7], 50), 0.55)
    structure = QUESTIONS[name]
    table = np.column_stack([column, rng.permutation(column), column / 9, column / 8])
    if name == "top":
        table[:, 3] = 1.0
    engine = Engine(structure, 1e-6, items=len(table))
    for seed in range(5):
        order = np.random.default_rng(seed).permutation(len(table))
        replay_table(engine, table, order)
        reading = engine.monitor.read()
        assert (reading.passed, reading.exhausted, reading.tied) == (False, True, True)
        apart = table.copy()
        apart[0, :2] += -1e-9, 1e-9 * (1 if table[0, 1] < 1 else 0)
        apart[np.argmin(table[:, 1]), 1] += 1e-9
        replay_table(engine, apart, order)
        assert engine.monitor.accepted() == structure.answer(apart.mean(axis=0))


@pytest.mark.parametrize("name", ["best", "top"])
def test_a_verdict_on_the_population_can_outlast_the_table(name):
    table = table_of([0.5, 0.501, 0.502, 0.503], 40)
    engine = Engine(QUESTIONS[name], 0.01, items=40, about="population")
    play(engine, table)
    reading = engine.monitor.read()
    assert (reading.passed, reading.exhausted, reading.tied) == (False, True, False)


@pytest.mark.parametrize("name", ["best", "within", "top", "ranking", "cheapest", "safe"])
def test_every_small_table_is_played_to_its_exact_end(name):
    structure, rng = QUESTIONS[name], np.random.default_rng(0)
    engine = Engine(structure, 1e-9, items=8)
    for seed in range(25):
        table = (rng.random((8, 4)) < rng.random(4)).astype(float)
        engine.restart(0)
        play(engine, table, workers=1 + seed % 9, failing=0.1, seed=seed)
        reading = engine.monitor.read()
        assert reading.passed != reading.tied
        assert structure.is_correct(reading.answer, table.mean(axis=0))


def test_the_race_does_not_depend_on_the_order_of_arrival():
    table, readings = table_of(MEANS), set()
    for workers in (1, 5, 200):
        engine = Engine(QUESTIONS["best"], 0.01, items=len(table))
        play(engine, table, workers, failing=0.1)
        readings.add(engine.monitor.read())
    assert len(readings) == 1


@pytest.mark.parametrize("name", ["best", "within"])
def test_a_replay_is_the_same_run_and_looking_changes_nothing(name):
    table = table_of([0.6, 0.62, 0.61, 0.5])
    stepped, replayed = (Engine(QUESTIONS[name], 0.05, items=len(table)) for _ in range(2))
    while (arm := stepped.ask()) >= 0:
        stepped.observe(arm, table[stepped.position, arm], position=stepped.position)
        stepped.monitor.read()
        assert (stepped.monitor.remaining() + stepped.monitor.tally.counts <= len(table)).all()
    for _ in range(2):
        replay_table(replayed, table, np.arange(len(table)))
        assert replayed.monitor.read() == stepped.monitor.read()
        assert replayed.monitor.pulls.tolist() == stepped.monitor.pulls.tolist()


@pytest.mark.parametrize(("epsilon", "runs"), [(0.0, 400), (0.001, 100)])
def test_errors_are_rare_when_the_best_leads_by_one_item(epsilon, runs):
    rng, delta = np.random.default_rng(0), 0.2
    table = np.column_stack([rng.permutation(100) < count for count in (51, 50, 50)]).astype(float)
    engine, errors = Engine(purex.BestArm(3, BOUNDED, epsilon=epsilon), delta, items=100), 0
    for _ in range(runs):
        replay_table(engine, table, rng.permutation(100))
        reading = engine.monitor.read()
        errors += not (reading.passed and reading.answer == 0)
    assert errors <= runs * delta + 2 * math.sqrt(runs * delta * (1 - delta))


def test_scores_in_hand_are_not_asked_for():
    table = table_of(MEANS)
    positions, arms = np.nonzero(np.random.default_rng(0).random(table.shape) < 0.4)
    engine = Engine(QUESTIONS["best"], 0.01, items=len(table))
    engine.add_scores(arms, positions, table[positions, arms])
    assert not set(play(engine, table, workers=4)) & set(zip(arms, positions, strict=True))
    assert engine.cost == engine.samples
    assert engine.monitor.accepted() == 1
    with pytest.raises(purex.InputError, match="does not allow"):
        engine.add_scores([0], [0], [1.5])


def test_cells_that_a_replayed_store_skipped_are_asked_for():
    engine = Engine(purex.BestArm(2, BOUNDED), 0.01, items=3)
    engine.mark_asked(0, position=2)
    engine.observe(1, 0.5, position=1)
    asked = {(engine.ask(), engine.position) for _ in range(4)}
    assert asked == {(0, 0), (0, 1), (1, 0), (1, 2)}
    assert engine.ask() == Engine.NOTHING


class Together(purex.BestArm):
    def actions(self):
        return [(0, 1), (2, 3), (0,), (1,), (2,), (3,)]


@pytest.mark.parametrize(("price", "used"), [(1.5, {0, 1}), (5.0, {2, 3, 4, 5})])
def test_the_cheapest_calls_are_used(price, used):
    costs = [price, price, 1, 1, 1, 1]
    engine = Engine(Together(4, BOUNDED), 0.01, items=300, costs=costs)
    scored = play(engine, table_of(MEANS), workers=3)
    assert {action for action, _ in scored} == used
    assert engine.cost == sum(costs[action] for action, _ in scored)
    assert engine.monitor.accepted() == 1


@pytest.mark.parametrize("name", ["best", "top", "unknown variance"])
def test_endless_items_are_dropped_as_the_run_goes_on(name, monkeypatch):
    monkeypatch.setattr(item_monitor, "_CELLS_IN_WINDOW", 0)
    monkeypatch.setattr(item_monitor, "_SHORTEST_WINDOW", 64)
    table = table_of([0.5, 0.515, 0.485, 0.3], 20_000)
    engine = Engine(QUESTIONS[name], 0.01, items=math.inf)
    play(engine, table, workers=5, failing=0.05)
    assert QUESTIONS[name].is_correct(engine.monitor.accepted(), table.mean(axis=0))
    assert engine.monitor.front.scores.first >= 128
    assert engine.monitor.front.scores.n_pages <= 5


def test_common_random_numbers_save_samples():
    rng = np.random.default_rng(0)
    table = 10 * rng.normal(size=(500, 1)) + rng.normal([0, 0.1, 0.2, 0.3], 0.1, (500, 4))
    engine = Engine(QUESTIONS["unknown variance"], 0.01, items=math.inf)
    assert len(play(engine, table)) < 300
    assert engine.monitor.accepted() == 3


def test_scores_too_alike_to_be_normal_give_no_verdict():
    table = np.column_stack([np.zeros(200), np.random.default_rng(0).normal(1, 0.3, 200)])
    table[[5, 90], 0] = 1.0
    structure = purex.BestArm(2, purex.Gaussian("unknown"))
    engine = Engine(structure, 0.01, items=200, about="population")
    play(engine, table)
    assert not engine.monitor.read().passed


def test_a_table_with_gaps_is_compared_on_shared_items():
    rng = np.random.default_rng(0)
    ease = np.append(rng.uniform(0, 0.3, 300), rng.uniform(0.6, 0.8, 900))
    # The worse arm has the higher mean, since it alone has the easy items.
    chunks = [([0] * 1200, range(1200), ease), ([1] * 300, range(300), ease[:300] + 0.1)]
    monitor = monitor_of_scores(purex.BestArm(2, BOUNDED), 0.01, chunks, 1200)
    reading = monitor.read()
    assert (reading.passed, reading.answer) == (True, 1)
    leads = pickle.loads(pickle.dumps(monitor.leads()))
    assert 0.1 <= leads.most(1, 0, 0.01) < 0.15
    assert -0.1 <= leads.most(0, 1, 0.01) < -0.05
    with pytest.raises(purex.InputError, match="two scores for one item"):
        monitor_of_scores(purex.BestArm(2, BOUNDED), 0.01, chunks * 2, 1200)


def test_a_whole_table_gives_the_exact_answer_about_its_items():
    table = np.array([[0.1, 0.3], [0.2, 0.0], [1.0, 1.0]])
    items, arms = np.nonzero(np.ones((3, 2)))
    for change, expected in [(0.0, (False, True)), (1e-9, (True, False))]:
        scores = (table + [0, -change] * (table > 0))[items, arms]
        monitor = monitor_of_scores(
            purex.BestArm(2, BOUNDED), 0.01, [(arms, items, scores)], 3, "items"
        )
        assert (monitor.read().passed, monitor.read().tied) == expected


class Leaky(purex.BestArm):
    def pieces(self, answer):
        return [(answer + 1) % 4]


def test_pieces_that_miss_a_rival_are_found_out():
    engine = Engine(Leaky(4, BOUNDED), 0.01, items=300)
    with pytest.raises(purex.StructureError, match="none of its pieces"):
        play(engine, table_of(MEANS))


@pytest.mark.parametrize(
    ("structure", "options", "reason"),
    [
        (purex.BestArm(2, purex.Poisson()), {"items": 9}, "bounded or Gaussian"),
        (purex.make("linear-best-arm", features=np.eye(2)), {"items": 9}, "linear in features"),
        (Cascade(3, 2), {"items": 9}, "unseen"),
        (purex.BestArm(2, [BOUNDED, purex.Gaussian()]), {"items": 9}, "a bounded arm"),
        (purex.BestArm(2), {"items": 9, "stopping": "mixture"}, "need the stopping rule"),
        (purex.BestArm(2), {"items": math.inf, "about": "items"}, "no mean of their own"),
        (purex.BestArm(2), {"about": "items"}, "Give items too"),
        (purex.BestArm(2), {"items": 9, "about": "all"}, "about must be"),
        (purex.BestArm(2), {"items": 0}, "items"),
    ],
)
def test_what_cannot_be_served_is_refused(structure, options, reason):
    with pytest.raises(purex.InputError, match=reason):
        Engine(structure, 0.01, **options)


def test_the_command_replays_a_table(tmp_path, capsys):
    path = tmp_path / "scores.csv"
    rows = [f"q{i}," + ",".join(map(str, row)) for i, row in enumerate(table_of(MEANS))]
    path.write_text("\n".join(["item,a,b,c,d", *rows, "gap,0.1,,0.2,0.3"]))
    command = ["run", "--data", str(path), "--paired", "--family", "bounded", "--seed", "0"]
    main([*command, "--json"])
    found = json.loads(capsys.readouterr().out)
    assert (found["decided"], found["answer"], found["correct"]) == (True, 1, True)
    assert found["share_of_table"] == found["samples"] / 1200 < 0.5
    main([*command, "--json", "--max-cost", "10", "--about", "population"])
    found = json.loads(capsys.readouterr().out)
    assert (found["decided"], found["samples"]) == (False, 10)


class Overlapping(purex.BestArm):
    def actions(self):
        return [(0, 1), (1, 2), (0, 2)]


def test_without_items_a_failed_pull_of_the_cover_does_not_jump_a_block():
    def asked(fails_early):
        engine = Engine(Overlapping(3), 0.01, "uniform", "betting")
        engine.restart(0)
        dead, *others = (engine.ask() for _ in range(6))
        for action in others:
            if action != dead:
                engine.observe(action, 0.0, 0.0)
        if fails_early:
            for _ in range(1 + others.count(dead)):
                engine.withdraw(dead)
                engine.monitor.run(observe_failure, engine.monitor.schedule)
        return [engine.ask() for _ in range(6)]

    assert asked(True) == asked(False)
