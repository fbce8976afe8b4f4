"""How a result is shown: as text, in a notebook, as a frame and as a page."""

import dataclasses
import html
import json
import math
import os
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest

import purex
from purex.cli.main import main
from purex.engine.replay import moments_of
from purex.engine.result import Contrast
from purex.report.page.svg import Axis
from purex.report.showing import finding_of
from purex.report.verdict import fields

MARKUP = '<img src=x onerror="alert(1)"> & $x$'


def from_totals(structure, n, means, arms=None, sd=None):
    experiment = purex.Experiment(structure, 0.05, arms=arms)
    for arm, mean in enumerate(means):
        if count := int(np.broadcast_to(n, len(means))[arm]):
            experiment.add_summary(arm, n=count, mean=mean, sd=sd)
    return experiment.result()


def abcd(arms="ABCD", **options):
    structure = purex.BestArm(4, purex.Bernoulli(), **options)
    return from_totals(structure, 10_000, [0.040, 0.052, 0.030, 0.055], list(arms))


def page_of(result, tmp_path):
    result.report(tmp_path / "page.html")
    return (tmp_path / "page.html").read_text(encoding="utf-8")


def tags_in(text):
    found = set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: found.add(tag)
    parser.feed(text)
    return found


def test_the_text_opens_with_what_to_do():
    result = abcd()
    lines = str(result).splitlines()
    assert lines[:3] == [
        "Undecided. The leading answer, which may be wrong: D is highest.",
        "Still in the race: D, B. Choosing D now loses at most 0.95 percentage points.",
        "Ruled out: A, C.",
    ]
    assert 0.0094 < result.smallest_epsilon <= 0.0095
    assert re.fullmatch(r"\[#+\.+\] The evidence is \d+% of what a verdict needs, .*", lines[4])
    assert "more samples will decide" in lines[5]
    rows = [re.split(r"  +", line) for line in lines if re.match("[A-D]  ", line)]
    assert [row[:4] for row in rows] == [
        ["D", "leader", "10,000", "5.5%"],
        ["B", "in the race", "10,000", "5.2%"],
        ["A", "ruled out", "10,000", "4.0%"],
        ["C", "ruled out", "10,000", "3.0%"],
    ]


def test_a_result_prints_as_the_command_does(tmp_path, capsys):
    store = tmp_path / "a.db"
    rng = np.random.default_rng(0)
    with purex.Experiment(purex.BestArm(2), arms=["x", "y"], store=store) as experiment:
        for ticket in experiment.ask(40):
            experiment.tell(ticket, rng.normal(0.2 * ticket.arm))
        result = experiment.result()
    main(["status", str(store)])
    assert capsys.readouterr().out == f"{result}\n"
    main(["status", str(store), "--json"])
    data = json.loads(capsys.readouterr().out)
    assert (data["contenders"], data["smallest_epsilon"]) == ([0, 1], result.smallest_epsilon)


def test_a_tolerance_is_not_called_a_win():
    structure = purex.BestArm(2, purex.Bernoulli(), epsilon=0.002)
    result = from_totals(structure, 10**6, [0.05, 0.05003], ["control", "green"])
    assert "no arm beats green by more than 0.002" in str(result).lower()
    assert "These may still be as good, or better by up to that margin: control." in str(result)


def test_the_lowest_comes_first_when_minimizing():
    assert re.findall("^([A-D])  ", str(abcd(minimize=True)), re.MULTILINE) == list("CABD")


def test_a_table_gets_a_hint_of_minimize(tmp_path, capsys):
    (tmp_path / "t.csv").write_text("arm,trials,successes\nfast,900,90\nslow,900,300\n")
    main(["analyze", str(tmp_path / "t.csv")])
    text = capsys.readouterr().out
    assert text.startswith("Decided: slow is highest.")
    assert "--minimize" in text
    main(["analyze", str(tmp_path / "t.csv"), "--minimize"])
    assert "--minimize" not in capsys.readouterr().out


def test_a_note_on_the_direction_comes_before_the_table():
    text = str(dataclasses.replace(abcd(), notes=("These are bounces: add --minimize.",)))
    assert text.count("--minimize") == 1
    assert text.index("--minimize") < text.index("status")


@pytest.mark.parametrize(
    "structure", [purex.BestArm(70, purex.Bernoulli()), purex.Threshold(70, 0.2, purex.Bernoulli())]
)
def test_the_winner_is_in_a_table_that_is_cut(structure):
    result = from_totals(structure, [1000] * 69 + [900], [0.05] * 69 + [0.33])
    assert re.search(r"^69 .* 900 +33\.0%", str(result), re.MULTILINE)


def test_ranges_show_a_sentinel():
    result = from_totals(purex.BestArm(2), 50, [7.0, 6.0], ["a", "b"])
    result = dataclasses.replace(result, ranges=np.array([[5.0, 10.0], [-1.0, 10.0]]))
    assert re.search(r"^b .* -1 +10\b", str(result), re.MULTILINE)


def test_a_control_is_in_the_text_the_json_and_the_frame(tmp_path):
    differences = (Contrast(1, 0.012, -0.001, 0.025), Contrast(3, 0.015, 0.002, 0.028))
    lifts = (Contrast(1, 0.3, -0.02, math.inf), Contrast(3, 0.375, 0.04, 0.8))
    result = dataclasses.replace(abcd(), control=0, differences=differences, lifts=lifts)
    assert "Higher than A: D." in str(result)
    assert re.search(r"^D +\+1\.5 +\+0\.2 +\+2\.8 +\+37\.5% +\+4\.0% +\+80\.0%", str(result), re.M)
    data = fields(finding_of(result))
    expected = {"arm": 3, "name": "D", "estimate": 0.015, "low": 0.002, "high": 0.028}
    assert data["differences"][1] == expected
    assert result.to_frame()["lift_low"].tolist()[3] == 0.04
    assert "Against A" in page_of(result, tmp_path)


def test_shared_items_say_what_the_verdict_is_about():
    result = from_totals(purex.BestArm(3, purex.Bernoulli()), 128, [0.25, 0.5, 0.5], list("abc"))
    tied = str(dataclasses.replace(result, about="items", n_items=128, tied=True))
    assert tied.startswith("Tied: every item is scored")
    assert "These are level: b, c." in tied
    dropped_early = dataclasses.replace(
        result, n_items=128, tied=True, counts=np.array([10, 128, 128]), means=np.full(3, 0.5)
    )
    assert "These are level: b, c." in str(dropped_early)
    assert "the means over these 128 items" in tied
    of_population = dataclasses.replace(result, about="population", n_items=128)
    assert "the population that these 128 items came from" in str(of_population)


def test_the_frame_has_a_row_for_each_arm(monkeypatch):
    frame = abcd().to_frame()
    assert frame["arm"].tolist() == list("ABCD")
    assert frame["contender"].tolist() == [False, True, False, True]
    assert frame["mean"].tolist() == [0.040, 0.052, 0.030, 0.055]
    monkeypatch.setitem(sys.modules, "pandas", None)
    monkeypatch.setitem(sys.modules, "polars", None)
    with pytest.raises(purex.PurexError, match="pip install pandas"):
        abcd().to_frame()


def test_names_stay_text(tmp_path):
    result = abcd(["a", "b", "c", MARKUP])
    for text in (result._repr_html_(), page_of(result, tmp_path)):
        assert html.escape(MARKUP) in text
        assert "table" in tags_in(text)
        assert not {"img", "script"} & tags_in(text)


def test_a_report_replaces_only_an_earlier_report(tmp_path):
    result = abcd()
    assert page_of(result, tmp_path) == page_of(result, tmp_path)
    (tmp_path / "mine.html").write_text("mine")
    with pytest.raises(purex.InputError, match="would be overwritten"):
        result.report(tmp_path / "mine.html")
    assert (tmp_path / "mine.html").read_text() == "mine"


def test_a_run_has_plots_over_time(tmp_path):
    rng = np.random.default_rng(0)
    result = purex.run(purex.BestArm(3), lambda k: rng.normal(0.2 * k), budget=400)
    page = page_of(result, tmp_path)
    assert (page.count("<polyline"), page.count("<polygon")) == (1, 3)
    assert "nan" not in re.sub(r">[^<]*", ">", page[page.index("<body") :])


def test_periods_have_a_forecast_and_their_evidence_over_time(tmp_path):
    experiment = purex.Experiment(purex.BestArm(2, purex.Bernoulli()))
    progress = []
    for day in range(4):
        experiment.split(day)
        experiment.tell_period([500, 500], [0.2, 0.23], period=day)
        progress.append(experiment.result().progress)
    result = experiment.result()
    assert [moment.progress for moment in moments_of(result)[0]] == pytest.approx(progress)
    assert progress[-1] > 0
    assert re.search(r"roughly \d+ more periods", str(result))
    assert "<polyline" in page_of(result, tmp_path)


@pytest.mark.parametrize("structure", ["best-arm", "top-m"])
def test_shared_items_have_their_evidence_over_time(structure, tmp_path):
    table = np.random.default_rng(0).random((400, 3)) < [0.3, 0.5, 0.7]
    question = purex.make(structure, 3, "bernoulli", **({"m": 2} if structure == "top-m" else {}))
    experiment, seen = purex.Experiment(question, items=400, seed=0), {}
    while not experiment.decided:
        [ticket] = experiment.ask(1)
        experiment.tell(ticket, float(table[ticket.item, ticket.arm]))
        result = experiment.result()
        seen[tuple(result.counts)] = result.progress
    replayed = {tuple(moment.counts): moment.progress for moment in moments_of(result)[0]}
    in_both = replayed.keys() & seen.keys()
    assert sum(0 < seen[counts] < 1 for counts in in_both) > 10
    assert all(replayed[counts] == pytest.approx(seen[counts]) for counts in in_both)
    assert "<polyline" in page_of(result, tmp_path)


def test_the_page_of_the_run_command_has_its_evidence_and_changes_nothing(tmp_path, capsys):
    problem, page = tmp_path / "p.toml", tmp_path / "p.html"
    problem.write_text('structure = "best-arm"\nmeans = [0.0, 0.3, 0.1]\n')
    main(["run", str(problem), "--seed", "1", "--json"])
    without = capsys.readouterr().out
    main(["run", str(problem), "--seed", "1", "--json", "--report", str(page)])
    assert capsys.readouterr().out == without
    assert re.search('<polyline[^>]* points="([^"]*)', page.read_text())[1].count(",") > 10


def test_a_verdict_is_not_contradicted_by_the_line_on_the_control():
    for mean in np.arange(0.1, 0.3, 0.005):
        experiment = purex.Experiment(purex.BestArm(2), 0.05, arms=["old", "new"])
        experiment.add_summary("old", n=1000, mean=0.0)
        experiment.add_summary("new", n=1000, mean=mean)
        if (result := experiment.result(control="old")).decided:
            break
    assert result.differences[0].low < 0
    assert "Each interval of a difference from old still holds zero." in str(result)


def test_a_delta_is_rounded_so_that_it_stays_true(tmp_path, capsys):
    rows = "".join(f"{test},a,1000,100\n{test},b,1000,{140 + test}\n" for test in range(6))
    (tmp_path / "t.csv").write_text(f"test,arm,trials,successes\n{rows}")
    main(["analyze", str(tmp_path / "t.csv"), "--by", "test"])
    text = capsys.readouterr().out
    assert "delta of 0.0016." in " ".join(text.split())
    shown = [float(line.split()[-1]) for line in text.splitlines()[1:7]]
    exact = [each.smallest_delta for each in purex.analyze(tmp_path / "t.csv", by="test").values()]
    assert all(low <= high < 1.1 * low for low, high in zip(exact, shown, strict=True))


def test_many_tests_say_when_their_small_print_differs(tmp_path, capsys):
    rows = [f"{test},{arm},{day},500,50" for test, day in ("a1", "b1", "b2") for arm in "xy"]
    (tmp_path / "t.csv").write_text("\n".join(["test,arm,day,trials,successes", *rows]))
    main(["analyze", str(tmp_path / "t.csv"), "--by", "test"])
    assert "Those of 1 more differ" in " ".join(capsys.readouterr().out.split())


def test_a_pareto_set_has_its_scatter(tmp_path):
    result = from_totals(purex.ParetoSet(3, 2), 200, [0.0, 0.0, 1.0, 2.0, 2.0, 1.0])
    page = page_of(result, tmp_path)
    assert (page.count('<g class="lead">'), page.count('<g class="out">')) == (2, 1)


def test_duels_have_a_table_of_items_and_a_leader_that_met_its_top(tmp_path):
    # Item 1 wins each of its pairings narrowly. Item 4 wins nearly every duel, and never met it.
    n_items = 15
    wins = np.full((n_items, n_items), 0.45)
    wins[1], wins[:, 1], wins[4], wins[:, 4] = 0.55, 0.45, 0.95, 0.05
    wins[4, 5], wins[0, 2], wins[2, 3] = 0.45, 0.55, 0.55
    counts = np.full((n_items, n_items), 20)
    counts[1, 4] = 0
    pairs = np.triu_indices(n_items, 1)
    result = from_totals(purex.DuelingTopM(n_items, 1), counts[pairs], wins[pairs])
    assert result.answer == (4,)
    assert page_of(result, tmp_path).count("<tr>") == 1 + n_items
    assert "no leader yet" in str(dataclasses.replace(result, answer=(1,)))


@pytest.mark.parametrize(
    "values", [[0.031, 0.055], [-3e-9, 4e-9], [1e12, 1e12 + 5e3], [5.0, 5.0], [0.0], [math.inf]]
)
def test_an_axis_holds_its_values_between_distinct_ticks(values):
    axis = Axis(values)
    places, labels, _ = zip(*axis.ticks(), strict=True)
    assert 3 <= len(set(labels)) == len(labels) <= 9
    assert (places[0], places[-1]) == pytest.approx((0, 100))


BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)

# The page runs no script, so another one frames it at a phone's width and measures it.
MEASURE = """<!doctype html><iframe style="width: 375px; border: 0" srcdoc="{page}" onload="
const page = this.contentDocument, root = page.documentElement;
const boxes = (query) => [...page.querySelectorAll(query)].map(e => e.getBoundingClientRect());
const labels = boxes('svg text').filter(box => box.width);
document.body.textContent = JSON.stringify({{
  overflow: root.scrollWidth - root.clientWidth,
  shortestBar: Math.min(...boxes('line.bar').map(box => box.width)),
  smallestLabel: Math.min(...labels.map(box => box.height)),
  labelsOutside: labels.filter(box => box.left < 0 || box.right > root.clientWidth).length,
  images: page.images.length, headline: page.querySelector('h1').textContent}})"></iframe>"""


@pytest.mark.skipif(BROWSER is None, reason="there is no Chromium")
def test_the_page_fits_a_phone_in_a_browser(tmp_path):
    names = [f"{'organisation/a-very-long-model-name-' * 3}{k}" for k in range(51)] + [MARKUP]
    result = from_totals(purex.BestArm(52, purex.Bernoulli()), 800, np.arange(52) / 80, names)
    outer = tmp_path / "outer.html"
    outer.write_text(MEASURE.format(page=html.escape(page_of(result, tmp_path))), encoding="utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " no-sandbox"
    command = [BROWSER, *(f"--{flag}" for flag in flags.split())]
    command += [f"--user-data-dir={tmp_path / 'profile'}", outer.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search(r"<body>(\{.*\})", dom)[1]))
    assert MARKUP in seen["headline"]
    assert (seen["overflow"], seen["labelsOutside"], seen["images"]) == (0, 0, 0)
    assert seen["shortestBar"] > 20
    assert seen["smallestLabel"] >= 12
