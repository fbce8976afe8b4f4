"""Experiments on the disk."""

import contextlib
import dataclasses
import json
import multiprocessing
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from problems import BERNOULLI, PlainBestArm

import purex
from purex import registry
from purex.files.problem import read_problem
from purex.structure import defines_method

ROOT = Path(__file__).parent.parent.parent
forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
PLUGIN = """
import numpy as np
import purex

class Nearest(purex.Structure):
    def __init__(self, n_arms, level, family=None):
        super().__init__(n_arms, family)
        self.twice = 2 * level
    def answer(self, mu):
        return frozenset(np.flatnonzero(2 * mu > self.twice).tolist())
    def pieces(self, answer):
        return range(self.n_arms)
    def constraints(self, answer, arm, lam):
        return [(2 * lam[arm] - self.twice) * (1 if arm in answer else -1) <= 0]

@purex.hookimpl
def purex_structures():
    return {"over-level": Nearest}
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trial #1?.db"


@pytest.fixture
def fresh_registry():
    registry.installed.cache_clear()
    yield
    registry.installed.cache_clear()


def reward_of(ticket):
    return float(ticket.id * 7919 % 100 < 100 * BERNOULLI[1][ticket.arm])


def play(experiment, rounds):
    for _ in range(rounds):
        [ticket] = experiment.ask()
        experiment.tell(ticket.id, reward_of(ticket))


def finish(experiment):
    first, *rest = experiment.tickets("open")
    experiment.settle({ticket: reward_of(ticket) for ticket in reversed(rest)}, [first])
    play(experiment, 95)
    return [[ticket.arm for ticket in experiment.tickets()], experiment.result().statistic]


@pytest.mark.parametrize("sampling", ["fws-guarded", "top-two"])
def test_reopening_in_a_new_process_continues_exactly(path, sampling):
    straight, stored = (
        purex.Experiment(BERNOULLI[0], seed=1, store=store, sampling=sampling)
        for store in (None, path)
    )
    for experiment in (straight, stored):
        experiment.add_summary(3, 10, 0.2)
        play(experiment, 100)
        experiment.ask(5)
    stored.close()
    code = "import purex, sys, test_store as t; print(t.finish(purex.Experiment.open(sys.argv[1])))"
    here = [str(Path(__file__).parent), str(ROOT / "tests"), *sys.path]
    printed = subprocess.check_output(
        [sys.executable, "-c", code, path], env={**os.environ, "PYTHONPATH": os.pathsep.join(here)}
    )
    assert json.loads(printed) == finish(straight)
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("file", sorted(ROOT.glob("examples/*.toml")), ids=lambda file: file.stem)
def test_every_structure_reopens_with_its_verdict(path, file):
    problem, rng = read_problem(file), np.random.default_rng(0)
    structure, means = problem.structure, problem.structure.arm_means(problem.truth)
    has_actions = defines_method(structure, "actions")
    with purex.Experiment(structure, 0.1, 50_000, store=path, costs=problem.costs) as experiment:
        while tickets := experiment.ask(200):
            arms = np.array([ticket.arms for ticket in tickets]).ravel()
            rewards = structure.family.sample(rng, arms, means[arms])
            outcomes = rewards.reshape(len(tickets), -1) if has_actions else rewards
            experiment.settle(zip(tickets, outcomes, strict=True))
        before = experiment.result()
    assert before.decided and structure.is_correct(before.answer, problem.truth)
    after = purex.Experiment.open(path).result()
    assert (type(after.answer), after.answer) == (type(before.answer), before.answer)
    # A result's basis holds its structure, and structures are equal only to themselves.
    np.testing.assert_equal(*(dataclasses.asdict(each) | {"basis": 0} for each in (after, before)))


def test_a_structure_and_rule_made_in_python_reopen(path):
    family = purex.Gaussian(np.array([1.0, 2.0, 3.0]))
    structure = purex.LinearBestArm(np.eye(3), np.ones((2, 3)).cumsum(0), family, epsilon=0.1)
    purex.Experiment(structure, store=path, sampling=purex.FWS(r_scale=3)).close()
    opened = purex.Experiment.open(path)
    assert (opened.structure.family, opened.structure.epsilon) == (family, 0.1)
    assert opened.structure.items.tolist() == structure.items.tolist()
    assert opened._config.sampling.r_scale == 3


@dataclasses.dataclass(frozen=True)
class Winner:
    arm: int


class Boxed(PlainBestArm):
    def answer(self, mu):
        return Winner(super().answer(mu))

    def pieces(self, answer):
        return super().pieces(answer.arm)

    def constraints(self, answer, rival, lam):
        return super().constraints(answer.arm, rival, lam)


@pytest.mark.parametrize(
    "family",
    [
        purex.Gaussian([1, 2]),
        purex.Gaussian("unknown"),
        purex.Gaussian("unknown", true_variances=2),
        purex.Bounded(-1, 4),
        purex.Bounded(cap=500),
        purex.Bernoulli(),
        purex.Poisson(),
        purex.Exponential(),
        [purex.Bernoulli(), purex.Bounded(1, cap=9)],
    ],
    ids=repr,
)
def test_every_family_reopens_by_its_name(path, family):
    structure = purex.BestArm(2, family)
    purex.Experiment(structure, store=path).close()
    with purex.Experiment.open(path) as experiment:
        assert repr(experiment.structure) == repr(structure)
        # The first release knew no cap, and would refuse the argument.
        assert '"cap": null' not in json.dumps(experiment._store.header)


def test_unregistered_objects_are_asked_for(path):
    rule = purex.FWS(r=lambda t: 1 / t)
    purex.run(Boxed(3), lambda arm: [0, 2, -0.0][arm], store=path, sampling=rule, batch_size=30)
    with pytest.raises(purex.PluginError, match=r"Boxed.*structure=\.\.\."):
        purex.Experiment.open(path)
    with pytest.raises(purex.PluginError, match=r"sampling=\.\.\."):
        purex.Experiment.open(path, structure=Boxed(3))
    for other in (Boxed(4), Boxed(3, purex.Gaussian(2)), PlainBestArm(3)):
        with pytest.raises(purex.InputError, match="another structure"):
            purex.Experiment.open(path, structure=other, sampling=rule)
    opened = purex.Experiment.open(path, structure=Boxed(3), sampling=rule)
    assert opened.result().answer == Winner(1)


class EitherBoxed(Boxed):
    """Any arm within 1 of the best is right."""

    order = 1

    def candidates(self, mu):
        return [Winner(int(arm)) for arm in np.flatnonzero(mu >= mu.max() - 1)[:: self.order]]

    def constraints(self, answer, rival, lam):
        return [lam[rival] >= lam[answer.arm] + 1]


def test_of_several_right_answers_the_one_that_was_certified_reopens(path, monkeypatch):
    found = purex.run(EitherBoxed(3), lambda arm: [2, 2, -3][arm], store=path, batch_size=30)
    for order in (1, -1):
        monkeypatch.setattr(EitherBoxed, "order", order)
        with purex.Experiment.open(path, structure=EitherBoxed(3)) as opened:
            assert opened.result().answer == found.answer
    monkeypatch.setattr(Winner, "__repr__", object.__repr__)
    with pytest.raises(purex.InputError, match="no candidate of EitherBoxed prints like that"):
        purex.Experiment.open(path, structure=EitherBoxed(3))


def test_a_structure_changed_after_it_was_made_is_not_rebuilt_wrongly(path):
    structure = purex.BestArm(3)
    structure.minimize = True
    purex.Experiment(structure, store=path).close()
    with pytest.raises(purex.PluginError):
        purex.Experiment.open(path)


def test_a_plugin_must_be_loaded(path, tmp_path, fresh_registry):
    (plugin := tmp_path / "level.py").write_text(PLUGIN)
    structure = registry.installed().load_file(plugin).Nearest(3, level=1)
    purex.run(structure, lambda arm: [-2, 4, 4][arm], store=path)
    registry.installed.cache_clear()
    before = path.read_bytes()
    with pytest.raises(purex.PluginError, match=r"'over-level' from level\.py"):
        purex.Experiment.open(path)
    assert path.read_bytes() == before
    purex.load_plugin(plugin)
    assert purex.Experiment.open(path).result().answer == frozenset({1, 2})


def sql(statement):
    def spoil(path):
        with contextlib.closing(sqlite3.connect(path)) as connection:
            connection.executescript(statement)

    return spoil


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (sql("PRAGMA user_version = 3"), "newer purex"),
        (sql("PRAGMA user_version = 2"), "header of another format"),
        (sql("PRAGMA application_id = 0"), "not a purex store"),
        (sql("UPDATE events SET value = 1 - value WHERE position = 4"), "damaged"),
        (sql("UPDATE events SET arm = 'x' WHERE position = 4"), "damaged"),
        (sql("DELETE FROM events WHERE position = 4"), "damaged"),
        (sql("UPDATE documents SET json = replace(json, '0.01', '0.5')"), "damaged"),
        (sql("DROP TABLE events"), "damaged"),
        (lambda path: os.truncate(path, 6000), "damaged"),
        (lambda path: path.write_text("arm,reward\n" * 500), "not a purex store"),
    ],
)
def test_a_spoilt_file_is_refused_and_left_alone(path, spoil, message):
    with purex.Experiment(BERNOULLI[0], store=path) as experiment:
        play(experiment, 5)
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(purex.InputError, match=message):
        purex.Experiment.open(path)
    with pytest.raises(purex.InputError, match="already exists"):
        purex.Experiment(BERNOULLI[0], store=path)
    assert (path.read_bytes(), os.listdir(path.parent)) == (before, [path.name])


def test_no_file_is_made_by_a_call_that_fails(path):
    with pytest.raises(purex.InputError, match="does not exist"):
        purex.Experiment.open(path)
    with pytest.raises(purex.InputError):
        structure = purex.BestArm(2, purex.Gaussian("unknown"))
        purex.Experiment(structure, store=path, stopping="heuristic")
    assert not path.exists()


def test_a_write_that_fails_changes_nothing(path):
    experiment, twin = (purex.Experiment(BERNOULLI[0], store=store) for store in (path, None))
    experiment._store.connection.query("PRAGMA max_page_count = 1")
    with pytest.raises(purex.StoreError, match="full"):
        experiment.ask(5000)
    assert experiment.ask(12) == twin.ask(12)
    path.unlink()
    with pytest.raises(purex.StoreError, match="deleted"):
        experiment.tell(1, 1)


def test_format_1_still_opens(path):
    shutil.copy(Path(__file__).parent / "stores" / "format-1.db", path)
    experiment = purex.Experiment.open(path)
    result = experiment.result()
    assert experiment.arms == ("plain", "question", "pun", "number", "quote")
    assert (result.decided, result.answer, result.delta) == (True, (1, 3), 0.05)
    assert (result.failed, result.open_tickets, result.samples) == (1, (200,), 698)
    experiment.tell(200, 1)
    assert purex.Experiment.open(path).result().samples == 699


def work(path, rounds, acknowledged):
    experiment = purex.Experiment.open(path)
    for _ in range(rounds):
        [ticket] = experiment.ask()
        experiment.tell(ticket.id, ticket.id / 1e6)
        os.write(acknowledged, ticket.id.to_bytes(4))


def watch(path):
    while purex.Experiment.open(path).result().samples < 200:
        pass


def ids_in(data):
    return np.frombuffer(data, ">u4").tolist()


@pytest.fixture
def warm(path):
    """An open experiment, in a process that has loaded all the compiled code."""
    purex.run(purex.BestArm(3), lambda arm: 0.0, budget=20)
    return purex.Experiment(purex.BestArm(3), store=path)


@forks
def test_processes_share_a_store(path, warm):
    (heard, say), process = os.pipe(), multiprocessing.get_context("fork").Process
    workers = [process(target=work, args=(path, 50, say), daemon=True) for _ in range(4)]
    workers.append(process(target=watch, args=(path,), daemon=True))
    for worker in workers:
        worker.start()
    warm.close()  # must not take the log away from under the children
    for worker in workers:
        worker.join(120)
    assert [worker.exitcode for worker in workers] == [0] * 5
    assert sorted(ids_in(os.read(heard, 4096))) == list(range(1, 201))
    told = purex.Experiment.open(path).tickets("told")
    assert [ticket.reward for ticket in told] == [i / 1e6 for i in range(1, 201)]


@forks
def test_a_writer_killed_at_random_loses_nothing(path, warm):
    rng, acknowledged = np.random.default_rng(0), []
    for kill in range(200):
        heard, say = os.pipe()
        if not (child := os.fork()):
            try:
                work(path, 10**6, say)
            finally:
                os._exit(1)
        os.close(say)
        with open(heard, "rb") as pipe:
            if kill % 4:  # the others may strike as the store is opened, or recovered
                acknowledged += ids_in(pipe.read(4))
            time.sleep(rng.uniform(0, 0.01))
            os.kill(child, signal.SIGKILL)
            assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
            acknowledged += ids_in(pipe.read())
    told = {ticket.id: ticket.reward for ticket in warm.tickets("told")}
    assert len(set(acknowledged)) == len(acknowledged) >= 150
    assert all(told.get(i) == i / 1e6 for i in acknowledged)
    assert len(acknowledged) <= len(told) == warm.result().samples <= len(acknowledged) + 200
