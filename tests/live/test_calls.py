"""Calls in flight. Async tests run on a simulated clock; threads wait for events, not for time."""

import asyncio
import itertools
import re
import signal
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from simulated_time import run_in_simulated_time

import purex
from purex.live import dispatch, progress

QUESTION = purex.BestArm(3, purex.Bernoulli())
TABLE = np.random.default_rng(0).random((400, 3)) < [0.35, 0.7, 0.5]
ITEMS = {"items": len(TABLE), "seed": 0}
# No test waits this long unless it is failing.
STUCK = 120


class Server:
    """Scores the table with uneven latencies. `faults` maps a call's number to what befalls it."""

    def __init__(self, faults=()):
        self.rng, self.faults = np.random.default_rng(1), dict(faults)
        self.started, self.paid, self.running, self.most, self.busy = [], [], 0, 0, 0.0

    async def score(self, arm, item=None):
        item = int(self.rng.integers(len(TABLE))) if item is None else item
        fault = self.faults.get(len(self.started))
        self.started.append((arm, item))
        self.running += 1
        self.most = max(self.most, self.running)
        try:
            seconds = fault if isinstance(fault, float) else self.rng.uniform(0.05, 2)
            await asyncio.sleep(seconds)
        finally:
            self.running -= 1
        if isinstance(fault, BaseException):
            raise fault
        self.busy += seconds
        self.paid.append((arm, item))
        return TABLE[item, arm]


def arun(server, **settings):
    return run_in_simulated_time(purex.arun(QUESTION, server.score, **settings))


def told(experiment):
    tickets = experiment.tickets("told")
    assert all(ticket.reward == TABLE[ticket.item, ticket.arm] for ticket in tickets)
    return sorted((ticket.arm, ticket.item) for ticket in tickets)


def look_up(arm, item):
    return TABLE[item, arm]


@pytest.mark.parametrize("settings", [{}, ITEMS])
def test_workers_are_kept_busy_and_every_call_counts(settings):
    server = Server()
    result, seconds = arun(server, concurrency=8, **settings)
    assert (result.decided, result.answer, server.most) == (True, 1, 8)
    assert result.samples == len(server.started) == len(server.paid)
    assert server.busy > 0.85 * 8 * seconds
    if settings:
        assert len(set(server.paid)) == len(server.paid)


def test_the_budget_is_kept():
    server = Server()
    result, _ = arun(server, budget=21)
    assert (result.decided, result.samples, len(server.started)) == (False, 21, 21)


def test_a_call_that_hangs_does_not_let_the_others_spend_without_end():
    server = Server({0: 10_000.0})
    result, _ = arun(server, concurrency=4)
    first_to_end = server.paid.index(server.started[0])
    assert result.decided
    assert first_to_end <= 4 * dispatch._AHEAD_PER_CALL


def test_late_losses_do_not_make_a_winner():
    """Arm 0 is the worse, but reports its wins at once and its losses late."""
    rng = np.random.default_rng(0)

    async def pull(arm):
        win = rng.random() < [0.4, 0.6][arm]
        await asyncio.sleep(0.01 if win == (arm == 0) else 5)
        return win

    for _ in range(5):
        question = purex.BestArm(2, purex.Bernoulli())
        result, _ = run_in_simulated_time(purex.arun(question, pull, concurrency=64))
        assert (result.decided, result.answer) == (True, 1)


@pytest.mark.parametrize(
    ("fault", "kind"),
    [(OSError("down"), OSError), (1e6, TimeoutError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_call_comes_out_and_is_not_scored(fault, kind):
    server = Server({30: fault})

    async def main():
        with pytest.raises(kind) as caught:
            await purex.arun(QUESTION, server.score, timeout=3, **ITEMS)
        experiment = caught.value.experiment
        assert told(experiment) == sorted(server.paid)
        [left] = experiment.tickets("open")
        assert ((left.arm, left.item), server.running) == (server.started[30], 0)
        return await experiment.arun(server.score)

    result, _ = run_in_simulated_time(main())
    assert (result.decided, result.answer, result.failed) == (True, 1, 0)
    assert result.samples == len(set(server.paid)) == len(server.paid)


def test_a_bad_reward_does_not_cost_those_that_came_with_it():
    numbers = itertools.count()

    async def pull(arm):
        return 7 if next(numbers) == 2 else 1

    with pytest.raises(purex.InputError, match="7") as caught:
        asyncio.run(purex.arun(QUESTION, pull, concurrency=8, retries=1))
    result = caught.value.experiment.result()
    assert (result.samples, result.open_tickets, next(numbers)) == (7, (3,), 8)


def test_retries_make_the_same_call_again():
    server = Server({3: OSError(), 20: 1e6, 50: OSError()})
    result, _ = arun(server, retries=2, timeout=3, **ITEMS)
    again = Counter(server.started) - Counter(set(server.started))
    assert again == Counter(server.started[i] for i in server.faults)
    assert (result.answer, result.samples) == (1, len(server.paid))
    assert "3 made again" in result.assumptions[-1]


def test_retries_pause_and_run_out():
    times = []

    async def pull(arm):
        times.append(asyncio.get_running_loop().time())
        raise OSError("down")

    with pytest.raises(OSError, match="failed 5 times") as caught:
        run_in_simulated_time(purex.arun(QUESTION, pull, concurrency=1, retries=4))
    assert np.diff(times) == pytest.approx([0, 0.5, 1, 2], abs=0.01)
    assert caught.value.experiment.result().samples == 0


def test_a_call_that_hangs_after_the_verdict_is_given_up():
    n_calls = arun(Server(), concurrency=4)[0].samples
    server = Server({n_calls - 1: 1e6})
    result, seconds = arun(server, concurrency=4)
    assert (result.decided, len(result.open_tickets), server.running) == (True, 1, 0)
    assert seconds < 1e3


@pytest.mark.parametrize("twice", [False, True])
def test_cancelling_keeps_what_is_paid_for_and_the_program_goes_on(tmp_path, twice):
    server, store = Server(), tmp_path / "run.db"

    async def main():
        task = asyncio.create_task(purex.arun(QUESTION, server.score, store=store, **ITEMS))
        await asyncio.sleep(3)
        n_started = len(server.started)
        task.cancel()
        if twice:
            await asyncio.sleep(0.01)
            task.cancel()
        await asyncio.wait([task])
        await asyncio.sleep(0.01)
        assert (task.cancelled(), server.running, len(server.started)) == (True, 0, n_started)

    run_in_simulated_time(main())
    assert (len(server.paid) < len(server.started)) == twice
    with purex.Experiment.open(store) as experiment:
        assert told(experiment) == sorted(server.paid)
    result, _ = arun(server, store=store, **ITEMS)
    assert (result.answer, result.samples) == (1, len(set(server.paid)))
    assert len(set(server.paid)) == len(server.paid)


@pytest.mark.parametrize("own_threads", [False, True])
def test_threads_do_not_wait_for_the_slowest_of_a_batch(own_threads):
    numbers, all_started, many_done = itertools.count(), threading.Barrier(4), threading.Event()

    def score(arm, item):
        number = next(numbers)
        if number < 4:
            all_started.wait(STUCK)
        if number == 0:
            assert many_done.wait(STUCK)
        if number == 12:
            many_done.set()
        return TABLE[item, arm]

    with ThreadPoolExecutor(4) as pool:
        where = {"concurrency": 4} if own_threads else {"executor": pool}
        result = purex.run(QUESTION, score, **ITEMS, **where)
    assert (result.decided, result.answer, result.samples) == (True, 1, next(numbers))


@pytest.mark.parametrize("retries", [0, 1])
def test_batches_repeat_whatever_makes_the_calls(retries):
    def tickets(**where):
        experiment = purex.Experiment(QUESTION, **ITEMS)
        experiment.run(look_up, batch_size=10, retries=retries, **where)
        return experiment.tickets()

    with ThreadPoolExecutor(3) as pool:
        assert tickets() == tickets(executor=pool) == tickets(concurrency=4)


def test_a_timeout_comes_out_even_if_every_worker_hangs():
    released = threading.Event()
    with ThreadPoolExecutor(2) as pool:
        with pytest.raises(TimeoutError) as caught:
            purex.run(
                QUESTION, lambda _: released.wait(STUCK), executor=pool, timeout=0.01, retries=1
            )
        released.set()
    assert caught.value.experiment.result().samples == 0


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send itself Ctrl-C")
def test_ctrl_c_waits_for_the_calls_under_way(monkeypatch, request):
    # Tests that are started in the background inherit an ignored SIGINT.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    numbers, paid, heard = itertools.count(), [], threading.Event()
    monkeypatch.setattr(dispatch, "_GRACE_SECONDS", STUCK)
    monkeypatch.setattr(progress.Watcher, "say", lambda *_: heard.set())
    all_started = threading.Barrier(4)

    def score(arm, item):
        next(numbers)
        # The fourth call to start presses Ctrl-C, once purex has nothing to do but wait.
        if all_started.wait(STUCK) == 0:
            assert waiting.wait(STUCK)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        assert heard.wait(STUCK)
        paid.append((arm, item))
        return TABLE[item, arm]

    waiting = threading.Event()
    with pytest.raises(KeyboardInterrupt) as caught:
        purex.run(QUESTION, score, concurrency=4, progress=lambda _: waiting.set(), **ITEMS)
    assert told(caught.value.experiment) == sorted(paid)
    assert len(paid) == next(numbers) == 4


def test_a_killed_program_goes_on_when_it_is_run_again(tmp_path):
    program = """
import os, sys, purex
def score(arm, item):
    if len(open("paid").readlines()) == int(sys.argv[1]):
        os._exit(9)
    with open("paid", "a") as paid:
        print(arm, item, file=paid)
    return item % 10 < [3, 8, 5][arm]
print(purex.run(purex.BestArm(3, purex.Bernoulli()), score, items=500, store="run.db").samples)
"""
    (tmp_path / "paid").touch()
    runs = [
        subprocess.run([sys.executable, "-c", program, last], cwd=tmp_path, capture_output=True)
        for last in ("20", "-1")
    ]
    paid = (tmp_path / "paid").read_text().splitlines()
    assert [run.returncode for run in runs] == [9, 0]
    assert b"continuing run.db, with 20 calls" in runs[1].stderr
    assert int(runs[1].stdout) == len(paid) == len(set(paid))


@pytest.mark.parametrize(
    "change",
    [
        {"structure": purex.BestArm(3, purex.Bernoulli(), minimize=True)},
        {"structure": purex.TopM(3, 2, purex.Bernoulli())},
        {"delta": 0.05},
        {"budget": 50},
        {"seed": 1},
        {"arms": ["a", "b", "c"]},
        {"costs": [1, 2, 3]},
        {"items": 399},
        {"items": None},
        {"about": "population"},
        {"resume": False},
    ],
)
def test_the_store_of_another_run_is_refused(tmp_path, change):
    settings = {"structure": QUESTION, "store": tmp_path / "run.db", **ITEMS}
    with purex.Experiment(**settings) as experiment:
        tickets = experiment.ask(3)
    with pytest.raises(purex.InputError, match="already exists"):
        purex.run(pull=pytest.fail, **settings | change)
    with purex.Experiment.open(settings["store"]) as experiment:
        assert experiment.tickets() == tickets


@pytest.mark.parametrize("rules", [{}, {"sampling": "fws"}])
def test_a_store_goes_on_only_under_its_own_rules(tmp_path, rules):
    store = tmp_path / "run.db"
    purex.Experiment(QUESTION, store=store, **rules).close()
    with pytest.raises(purex.InputError, match="already exists"):
        purex.run(QUESTION, pytest.fail, store=store, sampling="uniform")
    assert purex.run(QUESTION, lambda arm: arm == 1, store=store, **rules).answer == 1


@pytest.mark.parametrize("budget", [None, 10])
def test_a_run_that_is_over_does_not_pass_for_a_new_one(tmp_path, budget):
    settings = {"store": tmp_path / "run.db", "budget": budget, **ITEMS}
    first = purex.run(QUESTION, look_up, **settings)
    with pytest.raises(purex.InputError, match="resume=True"):
        purex.run(QUESTION, pytest.fail, **settings)
    again = purex.run(QUESTION, pytest.fail, resume=True, **settings)
    assert (again.decided, again.samples) == (first.decided, first.samples)


@pytest.mark.parametrize("settings", [{}, ITEMS])
def test_watching_changes_nothing(monkeypatch, settings):
    monkeypatch.setattr(progress, "_LEAST_PAUSE", 0.0)
    monkeypatch.setattr(progress, "_PAUSE_FACTOR", 2.0)
    watched, unwatched, seen = Server(), Server(), []
    result, _ = arun(watched, progress=seen.append, **settings)
    arun(unwatched, **settings)
    assert watched.started == unwatched.started
    assert (seen[0].calls, seen[0].in_flight, seen[0].contenders) == (0, 16, (0, 1, 2))
    assert (seen[-1].calls, seen[-1].contenders) == (result.samples, (1,))
    assert str(seen[-1]) == f"{result.samples} calls, decided"


def test_the_line_shows_what_is_spent_and_what_is_left(monkeypatch, capsys):
    experiment = purex.Experiment(QUESTION, costs=[1, 2, 3], budget=61, **ITEMS)
    for _ in range(60):
        [ticket] = experiment.ask()
        experiment.tell(ticket, look_up(ticket.arm, ticket.item))
    monkeypatch.setattr(progress, "_LEAST_PAUSE", 0.0)
    result = experiment.run(look_up, progress=True)
    line = capsys.readouterr().err
    assert re.search(rf"61 calls, cost {result.cost:g}, [23] in contention, about \d+ more", line)


@pytest.mark.parametrize(
    "settings",
    [
        {"concurrency": 0},
        {"concurrency": 5000},
        {"retries": -1},
        {"timeout": 0},
        {"progress": "yes"},
        {"resume": "yes"},
        {"about": "items"},
        {"pull": Server().score},
    ],
)
def test_bad_settings_are_refused_before_a_store_is_made(tmp_path, settings):
    with pytest.raises(purex.InputError):
        purex.run(QUESTION, **{"pull": pytest.fail, "store": tmp_path / "run.db"} | settings)
    assert not list(tmp_path.iterdir())


def test_arun_says_when_its_function_is_not_async():
    with pytest.raises(purex.InputError, match="needs an async function"):
        asyncio.run(purex.arun(QUESTION, lambda arm: 1))


def test_a_wait_after_an_exception_is_explained(capsys):
    with pytest.raises(OSError, match="down"):
        arun(Server({0: 100.0, 1: OSError("down")}), concurrency=2)
    assert capsys.readouterr().err.count("OSError('down'), but waiting for the calls") == 1


def test_a_store_that_fails_after_the_verdict_is_heard_of(monkeypatch, capsys):
    settle = purex.Experiment.settle

    def failing(self, rewards):
        if self.decided:
            raise purex.StoreError("disk full")
        return settle(self, rewards)

    monkeypatch.setattr(purex.Experiment, "settle", failing)
    with pytest.raises(purex.StoreError) as caught:
        arun(Server(), concurrency=8)
    assert caught.value.experiment.decided and "disk full" in capsys.readouterr().err


def test_a_thread_that_timed_out_may_still_give_the_reward():
    numbers, retried, over = itertools.count(), threading.Event(), threading.Event()

    def pull(arm):
        if next(numbers) == 0:
            return retried.wait(STUCK)
        retried.set()
        over.wait(STUCK)
        return 0

    try:
        result = purex.run(QUESTION, pull, budget=1, timeout=0.05, retries=6)
    finally:
        over.set()
    assert np.nansum(result.means) == result.samples == 1
