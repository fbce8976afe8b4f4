"""Experiments in memory."""

import math
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from problems import BERNOULLI, GAUSSIAN, LINEAR, PlainBestArm

import purex
from purex.engine.engine import Engine
from purex.sampling.fws_blocks import BlockFWS
from purex.simulation.replication import Replicator


def coins(means, seed=0):
    rng = np.random.default_rng(seed)
    return lambda arm: float(rng.random() < means[arm])


class Script:
    """The same rewards of each arm, in the same order, however they are taken."""

    def __init__(self, structure, truth):
        self.family, self.means = structure.family, structure.arm_means(np.array(truth, float))
        self.rngs = [np.random.default_rng([5, arm]) for arm in range(structure.n_arms)]
        self.arms = []

    def pull(self, arm):
        self.arms.append(arm)
        return self.family.sample(self.rngs[arm], np.array([arm]), self.means[[arm]])[0]

    def draw(self, rng, arms):
        return np.reshape([self.pull(arm) for arm in arms.ravel()], arms.shape)


LIPSCHITZ = purex.LipschitzBestArm([0, 1, 2, 3], 0.3), [0.2, 0.5, 0.8, 0.55]
UNKNOWN = purex.TopM(4, 2, purex.Gaussian("unknown")), [0.0, 1.0, 0.3, 0.8]


@pytest.mark.parametrize(
    ("problem", "rules"),
    [
        (BERNOULLI, {}),
        (GAUSSIAN, {"sampling": "fws", "stopping": "heuristic"}),
        (LINEAR, {}),
        (LIPSCHITZ, {}),
        (UNKNOWN, {}),
    ],
)
def test_ask_tell_run_and_the_compiled_loop_agree(problem, rules):
    structure, budget = problem[0], 4000
    by_run, by_hand = Script(*problem), Script(*problem)
    result = purex.run(structure, by_run.pull, 0.1, budget, seed=3, **rules)
    experiment = purex.Experiment(structure, 0.1, budget, seed=3, **rules)
    while tickets := experiment.ask():
        experiment.tell(tickets[0].id, by_hand.pull(tickets[0].arm))
        if tickets[0].id in (7, 40):
            # Looking must change nothing.
            experiment.result()
    replicator = Replicator(Engine(structure, 0.1, **rules), Script(*problem).draw)
    [outcome] = replicator.run(3, [0.1], budget)
    assert by_hand.arms == by_run.arms
    assert outcome.counts.tolist() == result.counts.tolist()
    assert outcome.decided == result.decided == (result.statistic > result.threshold)


@pytest.mark.parametrize(
    ("family", "reward"),
    [(purex.Gaussian(), bad) for bad in (math.nan, None, math.inf, "1")]
    + [(purex.Bernoulli(), 2), (purex.Bernoulli(), 0.5), (purex.Poisson(), -1)],
)
def test_a_bad_reward_is_named_and_not_recorded(family, reward):
    experiment = purex.Experiment(purex.BestArm(2, family), arms=["red", "blue"])
    first, second = experiment.ask(2)
    with pytest.raises(ValueError, match=f"{reward!r} for arm blue"):
        experiment.settle({first.id: 1, second.id: reward})
    assert experiment.result().samples == 0
    experiment.tell(second.id, 1)
    experiment.fail(first)
    result = experiment.result()
    assert (result.counts.tolist(), result.failed, result.open_tickets) == ([0, 1], 1, ())


def test_errors_spell_out_control_characters_in_arm_names():
    name = "red\x1b[2J"
    experiment = purex.Experiment(purex.BestArm(2, purex.Bernoulli()), arms=[name, "blue"])
    told, _ = experiment.ask(2)
    experiment.tell(told, 1)
    for refused in (
        lambda: experiment.tell(told, 2),
        lambda: experiment.tell(told, 0),
        lambda: experiment.add(name, 2),
        lambda: experiment.add("no such arm", 1),
        lambda: experiment.add_summary(name, 10, 2.0),
    ):
        with pytest.raises(purex.InputError) as caught:
            refused()
        assert str(caught.value).isprintable()
        assert "red\\x1b[2J" in str(caught.value)


def test_the_sampling_rule_is_compiled_once_and_only_to_ask(tmp_path, monkeypatch):
    compiled = []
    compile_rule = BlockFWS.compile

    def counting(rule, monitor, truth):
        compiled.append(rule)
        return compile_rule(rule, monitor, truth)

    monkeypatch.setattr(BlockFWS, "compile", counting)
    with purex.Experiment(purex.BestArm(2), store=tmp_path / "trial.db") as experiment:
        assert len(compiled) == 1
        first, _ = experiment.ask(2)
    with purex.Experiment.open(tmp_path / "trial.db") as experiment:
        experiment.tell(first, 0.5)
        assert experiment.result().samples == 1
    assert len(compiled) == 1


def test_an_unsuitable_rule_is_refused_before_a_store_is_made(tmp_path):
    with pytest.raises(purex.InputError):
        purex.Experiment(purex.BestArm(2), store=tmp_path / "trial.db", sampling="oracle")
    assert not list(tmp_path.iterdir())


def test_an_outcome_counts_once_and_cannot_change():
    experiment = purex.Experiment(BERNOULLI[0])
    told, failed, twice = experiment.ask(3)
    for _ in range(2):
        experiment.tell(told.id, 1)
        experiment.fail(failed.id)
    for refused in (
        lambda: experiment.tell(told.id, 0),
        lambda: experiment.fail(told.id),
        lambda: experiment.tell(failed.id, 0),
        lambda: experiment.settle([(twice, 0), (twice, 1)]),
        lambda: experiment.settle({twice: 0}, [twice]),
        *(lambda bad=bad: experiment.tell(bad, 1) for bad in (0, 4, -1, 1.5, "3", True)),
    ):
        with pytest.raises(purex.InputError):
            refused()
    assert [t.state for t in experiment.tickets()] == ["told", "failed", "open"]
    assert experiment.result().samples == 1


def test_a_batch_counts_open_tickets_and_the_budget_spares_failed_ones():
    experiment = purex.Experiment(BERNOULLI[0], budget=12)
    tickets = experiment.ask(3) + experiment.ask(7)
    assert np.bincount([t.arm for t in tickets]).tolist() == [2] * 5
    assert len(experiment.ask(5)) == 2
    assert experiment.ask() == []
    experiment.fail(tickets[3].id)
    assert len(experiment.ask(5)) == 1


@pytest.mark.parametrize("family", [purex.Bernoulli(), purex.Gaussian(), purex.Gaussian("unknown")])
@pytest.mark.parametrize("others", [0, 30])
def test_earlier_data_gives_one_result_in_any_form(family, others):
    rewards = (np.random.default_rng(1).random(100) < 0.7).astype(float)
    batch, rows, summary = experiments = [
        purex.Experiment(purex.BestArm(3, family), arms=["a", "b", "c"]) for _ in range(3)
    ]
    batch.add(1, rewards)
    for reward in rewards:
        rows.add("b", reward)
    summary.add_summary("b", 100, rewards.mean(), rewards.std(ddof=1))
    for experiment in experiments:
        experiment.add([0, 2] * others, [0, 0, 1, 1] * (others // 2))
    first, *rest = (experiment.result() for experiment in experiments)
    assert first.counts.tolist() == [others, 100, others]
    assert (first.statistic > 0) == (others > 0)
    for result in rest:
        assert (result.statistic, result.threshold) == pytest.approx(
            (first.statistic, first.threshold)
        )
    assert batch.ask(20) == rows.ask(20) == summary.ask(20)
    with pytest.raises(purex.InputError, match="before the first ticket"):
        batch.add(0, 1)


def test_earlier_rows_sorted_by_reward_give_no_verdict():
    experiment = purex.Experiment(purex.BestArm(2, purex.Bernoulli()))
    for arms, rewards in [([0, 1], [0, 1])] * 50 + [([0, 1], [1, 0])] * 50:
        experiment.add(arms, rewards)
    assert not experiment.result().decided


def test_an_open_ticket_holds_the_verdict_back_which_then_stands():
    experiment = purex.Experiment(purex.BestArm(2, purex.Bernoulli()))
    tickets = experiment.ask(400)
    experiment.settle({t: t.arm for t in tickets[:100] if t.id != 3})
    held = experiment.result()
    assert (held.decided, held.blocking_ticket, held.samples, held.samples_used) == (
        False,
        3,
        99,
        2,
    )
    experiment.fail(3)
    verdict = experiment.result()
    assert (verdict.decided, verdict.answer) == (True, 1)
    experiment.settle({t: 1 - t.arm for t in tickets[100:]})
    later = experiment.result()
    assert later.means[0] > later.means[1]
    assert (later.decided, later.answer, later.statistic) == (True, 1, verdict.statistic)
    assert experiment.ask(5) == []


def test_late_successes_do_not_favour_the_worse_arm():
    structure, means, wrong = purex.BestArm(2, purex.Bernoulli()), np.array([0.25, 0.30]), 0
    for seed in range(60):
        rng, experiment, late = np.random.default_rng(seed), purex.Experiment(structure, 0.05), []
        while tickets := experiment.ask(100):
            rewards = {t: float(rng.random() < means[t.arm]) for t in tickets}
            late.append({t: 1.0 for t in tickets if t.arm == 1 and rewards[t]})
            experiment.settle({t: reward for t, reward in rewards.items() if t not in late[-1]})
            if len(late) > 5:
                experiment.settle(late.pop(0))
        wrong += experiment.result().answer == 0
    assert wrong <= 3


def test_batches_of_a_hundred_cost_little():
    structure, means = BERNOULLI
    single = purex.simulate(structure, means, runs=1000, seed=0).samples
    batched = []
    for seed in range(80):
        experiment, rng = purex.Experiment(structure), np.random.default_rng(seed)
        while tickets := experiment.ask(100):
            rewards = rng.random(100) < np.take(means, [t.arm for t in tickets])
            experiment.settle(zip(tickets, rewards.astype(float).tolist(), strict=True))
        batched.append(experiment.result().samples)
    assert np.mean(batched) < 1.15 * np.mean(single)


@pytest.mark.parametrize("later", [3000, 30_000])
def test_drift_is_warned_of(later):
    rng, experiment = (
        np.random.default_rng(0),
        purex.Experiment(purex.BestArm(2, purex.Bernoulli())),
    )
    for size, share, rate in ((3000, 0.1, 0.10), (later, 0.9, 0.03)):
        experiment.add((rng.random(size) < share).astype(int), rng.random(size) < rate)
    result = experiment.result()
    assert "does not change over time" in result.assumptions[0]
    assert "drift" in result.warnings[0]


def test_drift_is_seen_in_tickets_and_rarely_without_cause():
    structure, rng = purex.BestArm(2, purex.Bernoulli()), np.random.default_rng(0)
    rates = iter([0.10] * 2000 + [0.03] * 2000)
    assert purex.run(structure, lambda _: rng.random() < next(rates), budget=4000).warnings
    calm = [
        purex.run(BERNOULLI[0], coins(BERNOULLI[1], seed), budget=1000, batch_size=20).warnings
        for seed in range(60)
    ]
    assert sum(map(bool, calm)) <= 1


@pytest.mark.parametrize(("sd", "warns"), [(1, False), (3, True)])
def test_rewards_wilder_than_the_family_are_warned_of(sd, warns):
    experiment = purex.Experiment(purex.BestArm(2))
    experiment.add([0, 1] * 100, np.random.default_rng(0).normal(0, sd, 200))
    assert any("the family allows 1" in w for w in experiment.result().warnings) == warns


@pytest.mark.parametrize("workers", [0, 3])
@pytest.mark.parametrize("fault", [OSError("the rig is down"), math.nan])
def test_a_fault_in_pull_loses_nothing(workers, fault):
    given, calls = [], iter(range(10**6))

    def pull(arm):
        if next(calls) == 25:
            if isinstance(fault, Exception):
                raise fault
            return fault
        given.append(arm)
        return arm / 2

    with ThreadPoolExecutor(3) as pool:
        settings = {"batch_size": 10, "executor": pool if workers else None}
        with pytest.raises((OSError, purex.InputError)) as caught:
            purex.run(purex.BestArm(3), pull, **settings)
        experiment = caught.value.experiment
        assert experiment.result().samples == len(given) >= 25
        result = experiment.run(pull, **settings)
    assert (result.decided, result.answer, result.samples) == (True, 2, len(given))
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize("call", range(1, 7))
def test_an_interrupt_inside_the_engine_loses_nothing(call):
    class Interrupted(PlainBestArm):
        calls = 0

        def answer(self, mu):
            self.calls += bool(given)
            if self.calls == call:
                raise KeyboardInterrupt
            return super().answer(mu)

    given = []

    def pull(arm):
        given.append(arm)
        return [0.0, 0.5, 1.0][arm] * (1 if len(given) > 6 else -1)

    with pytest.raises(KeyboardInterrupt) as caught:
        purex.run(Interrupted(3), pull)
    result = caught.value.experiment.run(pull)
    assert (result.decided, result.answer) == (True, 2)
    assert result.counts.tolist() == np.bincount(given).tolist()


def test_threads_share_an_experiment():
    experiment = purex.Experiment(purex.BestArm(3))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: experiment.tell(experiment.ask()[0], 0.0), range(400)))
    assert experiment.result().samples == len(experiment.tickets("told")) == 400


def test_memory_does_not_grow_with_a_run():
    def peak(budget):
        tracemalloc.start()
        result = purex.run(purex.BestArm(2), lambda arm: 0.0, budget=budget, batch_size=500)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (result.samples, result.decided) == (budget, False)
        return size

    peak(1000)
    # Keeping the tickets would take 16 bytes each. Peaks vary by 200 kB with the collector.
    assert peak(112_000) - peak(12_000) < 5 * 100_000


@pytest.mark.parametrize(
    "arguments",
    [
        {"delta": 0},
        {"budget": 0},
        {"seed": -1},
        {"sampling": "fsw"},
        {"arms": ["a", "a", "b"]},
        {"arms": ["a"]},
        {"batch_size": 0},
        {"executor": 4},
        {"store": 4},
    ],
)
def test_bad_settings_are_refused_before_any_pull(arguments):
    with pytest.raises(purex.InputError):
        purex.run(purex.BestArm(3), pytest.fail, **arguments)


def test_a_number_that_is_also_another_arms_name_brings_a_warning():
    experiment = purex.Experiment(purex.BestArm(3), arms=[1, 2, 3])
    with pytest.warns(UserWarning, match="taken as an index.*give it as text"):
        experiment.add([1, 2], [0.5, 0.7])
    experiment.add(["1", "2"], [0.5, 0.7])
    assert experiment.result().counts.tolist() == [1, 2, 1]
