"""Simulations over actions and costs."""

import math
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from with_actions import Cascade, Listed, PooledCascade

import purex
from purex.engine.engine import Engine
from purex.report.comparison.panels import PANELS
from purex.report.recognition import is_own_output
from purex.simulation.jobs import Runner
from purex.simulation.replication import Replicator

RULES = {"sampling": "fws-guarded", "stopping": "mixture"}
SETS = [[0, 1], [1, 2], [2], [0, 2]]
MEANS = [0.0, 1.0, 0.2]


def test_the_cost_of_a_run_is_that_of_its_pulls():
    costs = [0.3, 1.1, 0.2, 5.0]
    found = purex.simulate(Listed(SETS), MEANS, runs=5, seed=0, costs=costs, **RULES)
    reveals = np.array([[arm in arms for arm in range(3)] for arms in SETS])
    assert found.correct.all()
    assert found.samples.tolist() == found.pulls.sum(axis=1).tolist()
    assert found.counts.tolist() == (found.pulls @ reveals).tolist()
    assert found.cost.tolist() == [math.fsum(np.repeat(costs, pulls)) for pulls in found.pulls]
    assert found.allocation.sum() == pytest.approx(1)
    assert f"cost {found.mean_cost:.6g}" in repr(found)


def test_the_budget_counts_pulls():
    found = purex.simulate(Listed(SETS), MEANS, runs=2, seed=0, budget=7, **RULES)
    assert found.samples.tolist() == found.cost.tolist() == [7, 7]


@pytest.mark.parametrize(
    ("cost", "max_cost", "pulls"),
    [(0.1, 1.0, 10), (0.1, 0.3, 3), (None, math.nextafter(5, 0), 4), (2.0, 1.0, 0)],
)
def test_a_run_ends_at_the_first_pull_that_it_cannot_afford(cost, max_cost, pulls):
    costs = None if cost is None else [cost] * 3
    found = purex.simulate(
        purex.BestArm(3), MEANS, runs=2, seed=0, costs=costs, max_cost=max_cost, **RULES
    )
    assert found.samples.tolist() == [pulls] * 2 and found.undecided == 2
    assert found.cost.max() <= max_cost


def test_a_limit_cuts_only_the_runs_that_pass_it_at_each_delta():
    asked = {"runs": 20, "seed": 0, "costs": [1, 7, 0.5], "delta": [0.1, 0.001], "sampling": "fws"}
    free = purex.compare(purex.BestArm(3), MEANS, **asked)
    limit = float(np.median(free["fws", 0.1].cost))
    for cut, whole in zip(
        purex.compare(purex.BestArm(3), MEANS, max_cost=limit, **asked), free, strict=True
    ):
        assert cut.decided.tolist() == (whole.cost <= limit).tolist()
        assert (limit - 7 < cut.cost[~cut.decided]).all() and cut.cost.max() <= limit


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"costs": [1, 2]}, "2 costs for 3 actions"),
        ({"costs": [1, 0, 1]}, "action 1 costs 0"),
        ({"max_cost": 0}, "max_cost must be positive"),
        ({"max_cost": math.nan}, "max_cost"),
    ],
)
def test_bad_costs_are_refused(given, message):
    with pytest.raises(purex.InputError, match=message):
        purex.simulate(purex.BestArm(3), MEANS, **given)


def test_a_cascade_shows_each_arm_as_often_as_its_chances_say():
    structure, means = Cascade(3, 2), np.array([0.5, 0.5, 0.2])
    found = purex.simulate(
        structure, means, 1e-9, runs=1, seed=0, budget=3000, sampling="uniform", stopping="mixture"
    )
    expected = np.zeros(3)
    for (first, second), pulls in zip(structure.sets, found.pulls[0], strict=True):
        expected[[first, second]] += pulls * np.array([1, 1 - means[first]])
    assert found.counts[0] == pytest.approx(expected, abs=4 * math.sqrt(1000 / 4))


def test_workers_and_earlier_runs_change_nothing_over_a_pool():
    asked = (PooledCascade(10, 3), [0.05] * 9 + [0.6], 0.1, 4, 0)
    alone = purex.simulate(*asked, **RULES)
    with ThreadPoolExecutor(2) as executor:
        shared = purex.simulate(*asked, executor=executor, **RULES)
    assert alone.correct.all() and alone.pulls is None
    assert alone.counts.tolist() == shared.counts.tolist()


def test_joint_draws_tie_the_rewards_of_a_pull():
    engine = Engine(Listed([[0, 1]]), 0.01, **RULES)

    def opposites(rng, arms):
        return rng.normal(size=(len(arms), 1)) * np.where(arms == 0, 1, -1)

    Replicator(engine, opposites, jointly=True).run(0, [1e-30], 200)
    tally = engine.monitor.tally
    assert tally.means[0] == -tally.means[1] != 0
    assert tally.squares / 200 == pytest.approx(1, abs=0.4)


def priced_sweep(out, **changes):
    asked = {"costs": [1, 7, 0.5], "max_cost": 400, "runs": 4, "seed": 3, **changes}
    return purex.compare(purex.BestArm(3), MEANS, "uniform", [0.1, 0.01], out=out, **asked)


def version_in(folder):
    with closing(sqlite3.connect(folder / "runs.db")) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def test_only_sweeps_that_need_format_2_write_it(tmp_path):
    priced_sweep(tmp_path / "plain", costs=None, max_cost=None)
    asked = (Listed(SETS), MEANS, "fws", 0.1)
    purex.compare(*asked, runs=2, seed=0, out=tmp_path / "actions")
    resumed = purex.compare(*asked, runs=4, out=tmp_path / "actions")["fws"]
    fresh = purex.compare(*asked, runs=4, seed=0)["fws"]
    assert resumed.pulls.tolist() == fresh.pulls.tolist()
    assert (version_in(tmp_path / "plain"), version_in(tmp_path / "actions")) == (1, 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"costs": [1, 7, 0.6]}, "list of costs differs"),
        ({"costs": None}, "list of costs differs"),
        ({"max_cost": None}, r"max_cost differs \(400.0 there, None here\)"),
    ],
)
def test_a_checkpoint_refuses_other_costs(tmp_path, change, message):
    priced_sweep(tmp_path)
    with pytest.raises(purex.InputError, match=message):
        priced_sweep(tmp_path, **change)


def test_the_table_of_a_priced_sweep_compares_costs_with_their_bound():
    found = priced_sweep(None, max_cost=150)
    bound = purex.lower_bound(purex.BestArm(3), MEANS, 0.1, costs=[1, 7, 0.5])
    header, _, first, *_ = found.to_markdown().splitlines()
    assert header.endswith("| mean cost | lower bound on cost |")
    assert first.endswith(f"| {bound.cost:.4g} |")
    assert found.rows()[0]["mean_cost"] == found["uniform", 0.1].cost.mean()
    assert "or at a cost of 150." in str(found)
    for text in (found.to_markdown(), found.to_latex(), found.to_csv()):
        assert is_own_output(text.encode())


def test_a_table_gives_no_bound_that_the_drawn_rewards_could_beat():
    found = purex.compare(purex.BestArm(2, purex.Bounded(0, 1)), [0.1, 0.9], "fws", runs=2, seed=0)
    assert math.isnan(found._least_cost(0.01))
    assert "Lower bound: " in found.to_markdown() and is_own_output(found.to_markdown().encode())


def test_every_panel_is_drawn_over_actions_and_costs():
    costs = [0.3, 1.1, 0.2, 5.0]
    found = purex.compare(Listed(SETS), MEANS, "fws", [0.1, 0.01], 3, 0, costs=costs)
    times, _, growth, *_ = found.plot(panels=PANELS).axes
    assert (times.get_ylabel(), growth.get_ylabel()) == ("cost", "mean cost")
    assert found["fws", 0.01].mean_cost in [line.get_ydata()[0] for line in times.lines]


def test_format_2_opens(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parent / "kept" / "format-2", tmp_path / "out")
    monkeypatch.setattr(Runner, "play", None)
    structure = purex.make("semi-bandit-best-set", sets=[[0, 1], [1, 2], [2]])
    asked = {"costs": [1, 2.5, 0.5], "max_cost": 150, "out": tmp_path / "out"}
    found = purex.compare(structure, [1.0, 0.5, 0.0], "uniform", [0.1, 0.01], 4, **asked)
    assert found["uniform", 0.1].pulls.tolist() == [
        [23, 23, 22],
        [26, 25, 25],
        [23, 23, 23],
        [25, 25, 24],
    ]
    assert found["uniform", 0.1].cost.tolist() == [91.5, 101.0, 92.0, 99.5]
    assert found["uniform", 0.1].decided.tolist() == [True, True, True, True]
