import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from problems import BERNOULLI, GAUSSIAN

import purex


def same(one, other):
    return all(
        np.array_equal(getattr(one, name), getattr(other, name))
        for name in ("samples", "decided", "correct", "counts")
    )


def test_a_run_depends_only_on_the_seed_and_its_index():
    few, many = (purex.simulate(*GAUSSIAN, runs=runs, seed=3) for runs in (5, 20))
    assert np.array_equal(few.counts, many.counts[:5])
    assert len(set(many.samples)) > 15
    assert not same(few, purex.simulate(*GAUSSIAN, runs=5, seed=4))
    unseeded = purex.simulate(*GAUSSIAN, runs=5)
    assert same(unseeded, purex.simulate(*GAUSSIAN, runs=5, seed=unseeded.seed))


def test_an_undecided_run_is_neither_correct_nor_an_error():
    found = purex.simulate(*BERNOULLI, runs=60, seed=0, budget=2000, stopping="heuristic")
    assert 10 < found.undecided < 50
    assert (found.samples[~found.decided] == 2000).all()
    assert not found.correct[~found.decided].any()
    assert found.errors + found.undecided + found.correct.sum() == 60


def test_wrong_answers_are_counted():
    found = purex.simulate(purex.BestArm(2), [0, 0.02], 0.9, 200, 0, stopping="heuristic")
    assert 40 < found.errors < 110
    assert found.guarantee == "heuristic"


def test_threads_and_processes_give_the_single_process_result():
    sign = lambda mu: -mu  # noqa: E731

    class Worst(purex.Structure):
        def answer(self, mu):
            return int(np.argmax(sign(mu)))

        def pieces(self, answer):
            return [rival for rival in range(self.n_arms) if rival != answer]

        def constraints(self, answer, rival, lam):
            return [lam[rival] <= lam[answer]]

    problem = Worst(3), [0.5, 0.0, 0.4]
    alone = purex.simulate(*problem, runs=40, seed=1)
    spawn = multiprocessing.get_context("spawn")
    for executor in (ThreadPoolExecutor(3), ProcessPoolExecutor(2, spawn)):
        with executor:
            assert same(alone, purex.simulate(*problem, runs=40, seed=1, executor=executor))


def test_what_cannot_be_sent_to_workers_is_named():
    structure = purex.BestArm(2)
    structure.lock = threading.Lock()
    with ThreadPoolExecutor(1) as pool, pytest.raises(purex.InputError, match="cannot be sent"):
        purex.simulate(structure, [0, 1], executor=pool)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"runs": 0}, "runs must be at least 1"),
        ({"runs": 10**9}, "too many to keep"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"budget": None}, "needs a budget"),
        ({"delta": 1}, "strictly between"),
        ({"executor": 2}, "must be a concurrent"),
        ({"sampling": "fsw"}, "Did you mean 'fws'"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(purex.InputError, match=message):
        purex.simulate(*GAUSSIAN, **arguments)
