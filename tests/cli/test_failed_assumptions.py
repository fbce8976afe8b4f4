"""What the commands say when the rewards contradict an assumption."""

import json
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from cli import peak_memory

from purex.cli.main import main

UNKNOWN = 'structure = "best-arm"\nvariances = "unknown"\narms = ["flat", "jackpot"]\n'
BURSTS = [0, 0, 0, 40] * 30, [0, 0, 0, 90] * 30


@pytest.fixture
def purex(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, and gives what it printed, on one line."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        status, printed = main(shlex.split(line)), capsys.readouterr()
        assert status == 0, printed.err
        return " ".join(printed.out.split())

    return run


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")


def log_of(first, second, prefix=""):
    pairs = zip(first, second, strict=True)
    return "".join(f"{prefix}flat,{a}\n{prefix}jackpot,{b}\n" for a, b in pairs)


def sparse_tables():
    flat = np.random.default_rng(0).normal(3, 1, 300).round(4).tolist()
    jackpot = [0] * 100 + [1] + [0] * 120 + [1] + [0] * 78
    wide = "".join(f"{a},{b}\n" for a, b in zip(flat, jackpot, strict=True))
    return {
        "log": "arm,reward\n" + log_of(flat, jackpot),
        "wide": "flat,jackpot\n" + wide,
        "counts": "arm,trials,successes\nflat,300,140\njackpot,300,2\n",
        "summaries": "arm,n,mean,sd\nflat,300,3,1\njackpot,300,0,0\n",
    }


@pytest.mark.parametrize("layout", sparse_tables())
def test_every_layout_is_withheld_in_analyze_and_in_a_store(purex, layout):
    write("data.csv", sparse_tables()[layout])
    write("p.toml", UNKNOWN)
    purex("start p.toml t.db --data data.csv")
    for command in ("analyze data.csv --family gaussian", "status t.db"):
        result = json.loads(purex(f"{command} --json"))
        assert (result["decided"], result["withheld_arms"]) == (False, [1])
        assert result["intervals"][1] == [None, None] and result["threshold"] > 0
        text = purex(command)
        assert text.startswith("Undecided, and ") and "withheld" in text and "Bounded" in text
        assert "proven" not in text


def test_a_summary_is_said_to_hide_rare_rewards(purex):
    write("data.csv", "arm,n,mean,sd\nflat,300,3,1\njackpot,300,5,2\n")
    text = purex("analyze data.csv --family gaussian")
    assert text.startswith("Decided: jackpot") and "A summary cannot show" in text


def test_overdispersion_is_in_every_headline(purex):
    write("data.csv", "arm,reward\n" + log_of(*BURSTS))
    write("p.toml", 'structure = "best-arm"\nfamily = "poisson"\narms = ["flat", "jackpot"]')
    purex("start p.toml t.db --data data.csv")
    for command in ("analyze data.csv --family poisson", "status t.db"):
        text = purex(f"{command} --report page.html")
        page = Path("page.html").read_text("utf-8")
        headline = "Decided, but with no guarantee, because the rewards vary more"
        assert text.startswith(headline) and f"<h1>{headline}" in page
        assert "proven" not in text + page
        result = json.loads(purex(f"{command} --json"))
        assert (result["decided"], result["guarantee"], result["answer"]) == (True, "proven", 1)
        assert len(result["failed_assumptions"]) == 1
    assert purex("run --data data.csv --family poisson --seed 0").startswith(headline)


def test_tell_says_so_too(purex):
    write("p.toml", UNKNOWN)
    purex("start p.toml t.db")
    purex("ask t.db -n 6")
    write("told.csv", "ticket,reward\n" + "".join(f"{ticket},4\n" for ticket in range(1, 7)))
    assert "Undecided, and the rewards are too alike" in purex("tell t.db told.csv")


def test_a_table_of_tests_marks_those_with_no_guarantee(purex):
    sound = log_of([1, 2, 0, 1] * 30, [5, 3, 7, 4] * 30, "calm,")
    write("data.csv", "site,arm,reward\n" + sound + log_of(*BURSTS, "bursty,"))
    text = purex("analyze data.csv --family poisson --by site --report page.html")
    assert "calm decided jackpot" in text and "bursty decided, no guarantee jackpot" in text
    for shown in (text, Path("page.html").read_text("utf-8")):
        assert "2 of 2 tests decided, 1 of them with no guarantee" in shown
        assert "proven" not in shown


def test_a_model_that_does_not_fit_is_in_the_headline(purex):
    rng = np.random.default_rng(0)
    rows = (f"{arm},{rng.normal([0, 6, 1][arm])}\n" for arm in [0, 1, 2] * 200)
    write("data.csv", "arm,reward\n" + "".join(rows))
    write("p.toml", 'structure = "linear-best-arm"\nfeatures = [[1, 0], [1, 1], [1, 2]]')
    for command in ("analyze data.csv --problem p.toml", "run p.toml --data data.csv --seed 0"):
        headline = purex(command).split("Warning")[0]
        assert "the model does not fit the rewards" in headline


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
def test_many_tests_take_little_memory(tmp_path):
    def kilobytes(n_tests):
        return peak_memory.kilobytes(tmp_path, peak_memory.counts(n_tests))

    kilobytes(1)  # compiling takes memory too
    assert kilobytes(2200) - kilobytes(200) < 5 * 2000
