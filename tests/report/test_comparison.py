import csv
import io

import numpy as np
import pytest
from problems import GAUSSIAN

import purex
from purex.report.comparison.panels import PANELS
from purex.simulation.jobs import Runner
from purex.simulation.traces import trace_evidence, trace_steps

HOSTILE = "=a_b|$x^{$ & <i>\x1b"


@pytest.fixture(scope="module")
def comparison():
    rules = {"fws": "fws", HOSTILE: "fws-guarded", "_even": "uniform"}
    return purex.compare(*GAUSSIAN, rules, [0.001, 0.1], 30, 0, 9000, stopping="heuristic")


def test_each_cell_is_what_simulate_gives(comparison):
    assert comparison.deltas == [0.001, 0.1] and len(comparison) == 6
    for label, rule in (("fws", "fws"), (HOSTILE, "fws-guarded")):
        for delta in comparison.deltas:
            rules = {"sampling": rule, "stopping": "heuristic"}
            alone = purex.simulate(*GAUSSIAN, delta, 30, 0, 9000, **rules)
            assert np.array_equal(comparison[label, delta].counts, alone.counts)


def test_one_trajectory_serves_every_delta_where_it_may(monkeypatch):
    served, play = [], Runner.play
    monkeypatch.setattr(Runner, "play", lambda s, *a: served.append(s.job.deltas) or play(s, *a))
    purex.compare(*GAUSSIAN, ["fws", "fws-guarded"], np.array([0.01, 0.1]), 1)
    assert served == [(0.1, 0.01), (0.1,), (0.01,)]


def test_undecided_runs_and_the_lack_of_a_guarantee_are_shown(comparison):
    assert comparison["_even", 0.001].undecided > 0
    for text in (str(comparison), comparison.to_markdown(), comparison.to_latex()):
        assert "at least" in text and "count at the budget, 9,000" in text
        assert "heuristic; the error rate may exceed" in text
    assert f"{purex.lower_bound(*GAUSSIAN, 0.001).samples:,.0f}" in str(comparison)


def test_labels_stay_text(comparison):
    assert "\x1b" not in str(comparison)
    assert r"=a\_b\|\$x^{\$ \& \<i\>" in comparison.to_markdown()
    assert r"=a\_b\textbar{}\$x\textasciicircum{}\{\$ \& " in comparison.to_latex()
    rows = list(csv.DictReader(io.StringIO(comparison.to_csv(list("abcd")))))
    assert rows[2]["sampling"].startswith("'=a")
    assert float(rows[0]["stderr"]) == comparison["fws", 0.001].stderr
    assert sum(float(rows[0][f"share of {arm}"]) for arm in "abcd") == pytest.approx(1)


def test_pandas(comparison):
    pytest.importorskip("pandas")
    assert comparison.to_pandas().median_samples[1] == np.median(comparison["fws", 0.1].samples)


def test_asking_for_what_is_not_there(comparison):
    with pytest.raises(KeyError, match="Did you mean 'fws'"):
        comparison["fsw", 0.1]
    with pytest.raises(purex.InputError, match=r"one of \[0.001, 0.1\]"):
        comparison["fws"]
    with pytest.raises(purex.InputError, match="given twice"):
        purex.compare(*GAUSSIAN, ["fws", purex.FWS(r_scale=2)])
    with pytest.raises(purex.InputError, match="at least one"):
        purex.compare(*GAUSSIAN, delta=[])


def test_the_evidence_crosses_its_threshold_when_the_run_stops(comparison):
    trace = trace_evidence(comparison._job_at("fws", 0.1), run=3)
    assert trace.samples[-1] == comparison["fws", 0.1].samples[3]
    assert np.flatnonzero(trace.statistic > trace.threshold).tolist() == [len(trace.samples) - 1]


def test_forced_rounds_follow_algorithm_1(comparison):
    steps = trace_steps(comparison._job_at("fws", 0.1), 10)
    t = np.arange(5, steps.rounds[-1] + 1)
    assert steps.forced[-1] == (np.sqrt(t // 4) % 1 == 0).sum()
    assert steps.shares.sum() == pytest.approx(1) and len(steps.shares) == 4


def test_plots_show_the_figures(comparison, tmp_path):
    pytest.importorskip("matplotlib")
    figure = comparison.plot(tmp_path / "all.svg", PANELS, arms=[HOSTILE, "甲", "c", "d"])
    assert len(figure.axes) == 6 and (tmp_path / "all.svg").stat().st_size > 10_000
    lines = {line.get_label(): line.get_ydata() for line in figure.axes[0].lines}
    assert lines["mean"][0] == comparison["fws", 0.001].mean_samples
    assert lines["lower bound"][0] == pytest.approx(purex.lower_bound(*GAUSSIAN, 0.001).samples)
    assert " _even" in figure.axes[1].get_legend_handles_labels()[1]


def test_a_tie_with_one_short_run_can_be_shown(tmp_path):
    pytest.importorskip("matplotlib")
    tie = purex.compare(purex.BestArm(3), [0, 1, 1], "fws", [0.1, 0.9], runs=1, budget=2)
    assert "inf" in str(tie) and tie["fws", 0.1].undecided == 1
    assert len(tie.plot(tmp_path / "tie.png", PANELS).axes) == 6
