"""An experiment by period: splits out, counts in, and arms that come and go."""

import datetime
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import purex
from purex.estimation.periods import Period
from purex.evidence.periods import monitor_of_periods
from purex.storage.store import Store

NAMES = ["red", "green", "blue"]
RATES = {"red": 0.2, "green": 0.21, "blue": 0.26, "video": 0.4}
QUESTION = purex.BestArm(3, purex.Bernoulli())
N, MEAN = [1000, 1010, 990], [0.1, 0.1, 0.1]


def new(store=None, structure=QUESTION, **settings):
    return purex.Experiment(structure, 0.05, store=store, arms=NAMES, **settings)


def traffic(rng, names, shares, size=600, factor=1.0):
    n = rng.multinomial(size, shares)
    return n, rng.binomial(n, [factor * RATES[name] for name in names]) / np.maximum(n, 1)


def play(experiment, rng, days, size=600):
    for _ in range(days):
        shares = experiment.split()
        experiment.tell_period(*traffic(rng, experiment.arms, shares, size))


def summary(experiment):
    result = experiment.result()
    return experiment.arms, result.decided, result.samples, result.statistic, experiment.periods()


def test_the_evidence_is_that_of_a_monitor_given_the_same_periods():
    experiment, rng, periods = new(), np.random.default_rng(0), []
    while not experiment.decided:
        shares = experiment.split()
        n, mean = traffic(rng, NAMES, shares, factor=1.6 if len(periods) % 7 > 4 else 1.0)
        experiment.tell_period(n, mean)
        periods.append(Period(n.astype(float), mean, n * mean * (1 - mean), shares))
    result = experiment.result()
    assert (result.answer, result.samples, result.warnings) == (2, 600 * len(periods), ())
    assert result.statistic == pytest.approx(
        monitor_of_periods(QUESTION, periods, 0.05).read().statistic
    )
    assert not monitor_of_periods(QUESTION, periods[:-1], 0.05).read().passed
    # The verdict stands, whatever comes after it.
    experiment.tell_period([9000, 9000, 9000], [0.9, 0.1, 0.1])
    assert (experiment.result().answer, experiment.result().samples_used) == (2, result.samples)


def test_a_split_keeps_to_its_floor_and_to_the_controls_share():
    experiment = new()
    experiment.tell_period([800, 800, 800], [0.05, 0.2, 0.21])
    assert experiment.split()[0] < 0.2
    assert experiment.split(floor=0.3).min() == pytest.approx(0.3)
    assert experiment.split(control_share=0.5)[0] == 0.5
    assert experiment.split(control_share=0.1, control="blue")[2] == 0.1
    assert experiment.split(shares={"blue": 75, "red": 25}).tolist() == [0.25, 0, 0.75]


def test_a_retry_counts_once_and_equal_periods_count_each():
    experiment = new()
    experiment.split()
    day = [100, 100, 100], MEAN
    assert experiment.tell_period(*day)
    assert not experiment.tell_period(*day)
    experiment.split(shares=[1 / 3] * 3)
    assert experiment.tell_period(*day)
    assert experiment.result().samples == 600
    assert any("exactly those of period 1" in text for text in experiment.result().warnings)


def test_a_label_identifies_a_period_however_its_date_is_written():
    experiment = new()
    assert experiment.tell_period(N, MEAN, period=datetime.date(2024, 3, 1))
    for label in ("2024-03-01", "2024/3/1 00:00:00", "1 Mar 2024", "3/1/2024", "20240301"):
        experiment.split()
        assert not experiment.tell_period(N, MEAN, period=label)
    assert experiment.tell_period(N, MEAN, period="2024-03-02")
    with pytest.raises(purex.InputError, match=r"'green' already has n = 1,010.*Nothing was"):
        experiment.tell_period(N, [0.1, 0.2, 0.1], period="2024-03-02")
    assert experiment.result().samples == 6000


def test_an_open_period_keeps_later_ones_out_of_the_verdict():
    experiment = new()
    first = experiment.split("mon")
    for day in ("tue", "wed", "thu"):
        experiment.split(day)
        experiment.tell_period(N, [0.1, 0.1, 0.6], period=day)
    result = experiment.result()
    assert (result.decided, result.samples, result.samples_used) == (False, 9000, 0)
    assert "'mon'" in result.notes[-1]
    assert experiment.split("mon", floor=0.1).tolist() == first.tolist()
    experiment.tell_period([0, 0, 0], [np.nan] * 3, period="mon")
    assert experiment.result().decided


@pytest.mark.parametrize("looks", [1, 2])
@pytest.mark.parametrize("lag", [0, 3])
def test_late_counts_without_labels_are_never_given_another_days_split(lag, looks):
    experiment, rng, days = new(), np.random.default_rng(1), []
    for day in range(12):
        shares = np.roll([0.5, 0.3, 0.2], day // 2) + np.array([0.002, -0.002, 0]) * (day % 2)
        for _ in range(looks):
            experiment.split(shares=shares)
        days.append((shares, traffic(rng, NAMES, shares)))
        if day >= lag:
            experiment.tell_period(*days[day - lag][1])
    found = [period.shares for period in experiment.periods()]
    assert len(found) == 12 - lag
    for shares, (true, _) in zip(found, days, strict=False):
        assert shares is None or list(shares.values()) == pytest.approx(true)
    assert (lag, looks) != (0, 1) or None not in found
    assert not experiment.result().warnings


def test_counts_that_do_not_match_the_split_bring_a_warning():
    experiment = new()
    experiment.split()
    experiment.tell_period([1400, 1000, 1000], MEAN)
    assert any("do not match" in text for text in experiment.result().warnings)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([10, -1, 10], MEAN), "count of arm green"),
        (([10, 1.5, 10], MEAN), "whole number"),
        ((N, [0.1, 0.1, 1.2]), "1.2 of arm blue"),
        ((N, [0.1, np.nan, 0.1]), "arm green"),
        ((N, MEAN, [0.1, -1, 0.1]), "sd of arm green"),
        ((N[:2], MEAN[:2]), "each of the 3 arms"),
        ((1000, 0.1), "each of the 3 arms"),
        (({"red": 5, "gren": 5}, {"red": 0, "gren": 0}), "no arm 'gren'"),
        (({"red": 5, "green": 5}, {"red": 0, "green": 0}), "no counts for 'blue'"),
    ],
)
def test_bad_counts_record_nothing(tmp_path, arguments, cause):
    with new(tmp_path / "t.db") as experiment:
        with pytest.raises(purex.InputError, match=cause):
            experiment.tell_period(*arguments)
        assert experiment.periods() == []
        assert len(experiment.ask(2)) == 2


def test_several_outcomes_come_as_a_row_for_each_item():
    question = purex.make("pareto-set", n_items=3, n_objectives=2, family="bernoulli")
    experiment = new(structure=question)
    assert len(experiment.split()) == 3
    experiment.tell_period(N, [[0.1, 0.2], [0.3, 0.4], [0.5, 0.6]])
    result = experiment.result()
    assert (result.samples, result.counts.tolist()) == (3000, np.repeat(N, 2).tolist())
    assert result.means == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.5, 0.6])
    with pytest.raises(purex.InputError, match="same count"):
        experiment.tell_period([1, 2, 3, 3, 3, 3], [0] * 6)


def test_kinds_of_evidence_do_not_mix():
    by_period, by_ticket, from_totals = new(), new(), new()
    by_period.split()
    by_ticket.ask()
    from_totals.add_summary(0, 10, 0.5)
    for call in (by_period.ask, lambda: by_period.add(0, 1), lambda: by_period.tell(1, 1)):
        with pytest.raises(purex.InputError, match="goes by period"):
            call()
    for experiment, cause in [
        (by_ticket, "issued tickets"),
        (from_totals, "earlier totals"),
        (new(budget=5), "budget"),
        (new(stopping="mixture"), "'mixture'"),
        (new(structure=purex.BestArm(3, purex.Gaussian("unknown"))), "variances are unknown"),
    ]:
        for call in (experiment.split, lambda e=experiment: e.drop_arm("red")):
            with pytest.raises(purex.InputError, match=cause):
                call()


def test_arms_come_and_go(tmp_path):
    rng = np.random.default_rng(2)
    with new(tmp_path / "t.db") as experiment:
        play(experiment, rng, 1, size=300)
        late = traffic(rng, NAMES, experiment.split(), size=300)
        for _ in range(2):
            experiment.drop_arm("green")
        # Counts of the arms as they were may still come.
        assert experiment.tell_period(*late)
        for _ in range(2):
            experiment.add_arm("video")
        assert experiment.arms == ("red", "blue", "video")
        for call, name, cause in [
            (experiment.add_arm, "green", "new name"),
            (experiment.add_arm, "red", "red"),
            (experiment.drop_arm, "pink", "no arm"),
        ]:
            with pytest.raises(purex.InputError, match=cause):
                call(name)
        while not experiment.decided:
            play(experiment, rng, 1)
        assert experiment.arms[experiment.result().answer] == "video"
        with pytest.raises(purex.InputError, match="verdict"):
            experiment.add_arm("pink")
        before = summary(experiment)
    with purex.Experiment.open(tmp_path / "t.db") as experiment:
        assert summary(experiment) == before


def test_counts_by_position_are_refused_if_they_could_be_of_either_set_of_arms():
    experiment = new()
    experiment.split()
    experiment.drop_arm("green")
    experiment.add_arm("video")
    with pytest.raises(purex.InputError, match="mappings from names"):
        experiment.tell_period(N, MEAN)
    experiment.tell_period(dict(zip(NAMES, N, strict=True)), dict(zip(NAMES, MEAN, strict=True)))
    assert experiment.result().counts.tolist() == [1000, 990, 0]


def test_reopening_at_every_step_changes_nothing(tmp_path):
    path, in_memory = tmp_path / "t.db", new()
    new(path).close()
    first, second = np.random.default_rng(3), np.random.default_rng(3)
    for _ in range(4):
        play(in_memory, first, 1, size=200)
        with purex.Experiment.open(path) as experiment:
            play(experiment, second, 1, size=200)
            assert summary(experiment) == summary(in_memory)


def test_several_holders_of_a_store_count_each_period_once(tmp_path):
    holders = [new(tmp_path / "t.db"), *(purex.Experiment.open(tmp_path / "t.db") for _ in "ab")]

    def tell_all(experiment):
        return sum(experiment.tell_period(N, MEAN, period=day) for day in range(8))

    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(tell_all, holders)) == 8
    holders[1].add_arm("video")
    assert len(holders[0].split()) == len(holders[0].arms) == 4
    for experiment in holders:
        assert experiment.result().samples == 24_000
        experiment.close()


def test_a_write_that_fails_leaves_the_choice_of_evidence_open(tmp_path, monkeypatch):
    with new(tmp_path / "t.db") as experiment:
        with monkeypatch.context() as patch:
            patch.setattr(Store, "append", lambda *_: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                experiment.tell_period(N, MEAN)
        assert len(experiment.ask(2)) == 2
    with purex.Experiment.open(tmp_path / "t.db") as experiment:
        assert "extensions" not in experiment._store.header


WRITER = """
import itertools, sys, purex
experiment = purex.Experiment.open(sys.argv[1])
for day in itertools.count():
    experiment.split(day, shares=[1 / 3] * 3)
    experiment.tell_period([10, 10, 10], [0.1, 0.1, 0.1], period=day)
    print(day, flush=True)
"""


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
def test_no_acknowledged_period_is_lost_when_racing_processes_are_killed(tmp_path):
    path = tmp_path / "t.db"
    new(path).close()
    command = [sys.executable, "-c", WRITER, path]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as one,
        subprocess.Popen(command, stdout=subprocess.PIPE) as other,
    ):
        try:
            heard = [[writer.stdout.readline() for _ in range(6)] for writer in (one, other)]
        finally:
            for writer in (one, other):
                writer.send_signal(signal.SIGKILL)
        last = max(int(line) for line in (*heard[0], *heard[1], *one.stdout, *other.stdout))
    with purex.Experiment.open(path) as experiment:
        told = [period.label for period in experiment.periods() if period.counts]
        assert told == list(map(str, range(len(told))))
        assert len(told) > last
        assert experiment.result().samples == 30 * len(told)
