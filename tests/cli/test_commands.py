"""The commands, as a user types them."""

import csv
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from problems import SHARED

import purex
from purex import registry
from purex.cli.main import main

ROOT = Path(__file__).parent.parent.parent
DATA = SHARED / "data"
real = pytest.mark.skipif(not DATA.exists(), reason="no real data here")
HOSTILE = ["<script>alert(1)</script>", "=1+1", "\x1b[2Jred", "007", 'a,"b"']
COUNTS = "variant,visitors,conversions\ncontrol,2000,100\ngreen,2000,220\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


class Shell:
    def __init__(self, capsys):
        self._capsys = capsys

    def text(self, line):
        status, printed = main(shlex.split(line)), self._capsys.readouterr()
        assert status == 0, printed.err
        return printed.out

    def json(self, line):
        return json.loads(self.text(f"{line} --json"), parse_constant=pytest.fail)

    def error(self, line):
        status, printed = main(shlex.split(line)), self._capsys.readouterr()
        assert (status, printed.out, printed.err.count("purex: error")) == (2, "", 1)
        return printed.err


@pytest.fixture
def shell(capsys):
    return Shell(capsys)


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")


def test_help_imports_nothing_heavy():
    code = "import sys; from purex.cli.main import main; main(['--help']); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "analyze" in printed and not {"numba", "cvxpy", "numpy"} & set(printed)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("analyse x", "Did you mean 'analyze'"),
        ("run", "Give a problem file"),
        ("run missing.toml", "does not exist"),
        ("run examples/best-arm.toml --detla 0.1", "Did you mean '--delta'"),
        ("run examples/best-arm.toml --delta 2", "between 0 and 1"),
        ("run examples/best-arm.toml --budget 1.5", "whole number"),
        ("run examples/best-arm.toml --seed -1", "seed"),
        ("run examples/best-arm.toml --plugin none.py", "does not exist"),
        ("run examples/best-arm.toml --report examples/best-arm.toml", "overwritten"),
        ("run examples/best-arm.toml --report no/such.html", "cannot be written"),
        ("status examples/best-arm.toml", "not a purex store"),
        ("tell trial.db 1", "Give a ticket"),
    ],
)
def test_bad_input_exits_2(shell, line, message):
    assert message in shell.error(line)


@pytest.mark.parametrize("name", sorted(file.name for file in ROOT.glob("examples/*.toml")))
def test_each_example_runs_in_about_the_samples_forecast(shell, name):
    result = shell.json(f"run examples/{name} --seed 0")
    bound = shell.json(f"bound examples/{name}")
    assert result["decided"] and result["correct"] and result["guarantee"] == "proven"
    assert bound["samples"] < bound["forecast"]["samples"]
    assert 0.2 < result["samples"] / bound["forecast"]["samples"] < 4
    assert "Projector: " in shell.text(f"bound examples/{name}")


def test_a_tie_ends_undecided_and_as_strict_json(shell):
    write("tie.toml", 'structure = "best-arm"\nmeans = [1, 1]')
    assert shell.json("bound tie.toml")["characteristic_time"] is None
    assert "infinite" in shell.text("bound tie.toml")
    assert shell.json("run tie.toml --budget 1")["means"][1] is None
    assert shell.text("run tie.toml --budget 1e3 --seed 0").startswith("Undecided")
    assert shell.json("run tie.toml --epsilon 0.5 --seed 0")["decided"]


def test_json_is_alone_on_standard_output():
    write(
        "noisy.py",
        "import os, purex\nprint('hello'); os.write(1, b'there')\n"
        "@purex.hookimpl\ndef purex_structures(): return {'mine': purex.BestArm}",
    )
    command = [sys.executable, "-m", "purex", "list", "--json", "--plugin", "noisy.py"]
    rows = json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))
    assert [row["package"] for row in rows if row["name"] == "mine"] == ["noisy.py"]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_ends_even_code_that_swallows_it():
    write(
        "deaf.py",
        "import time\nwhile True:\n"
        "    try: print('in', flush=True); time.sleep(60)\n    except BaseException: pass",
    )
    command = [sys.executable, "-m", "purex", "list", "--plugin", "deaf.py"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert (process.wait(30), process.stderr.read().strip()) == (
                130,
                b"purex: interrupted.",
            )
        finally:
            process.kill()


@real
def test_run_on_real_scores(shell):
    printed = shell.text(f"run --data {DATA}/alpacaeval_scores.csv --family bounded --seed 0")
    assert printed.startswith("Decided: NullModel is highest.")
    assert re.search(r"\nNullModel +chosen +[\d,]{3,} ", printed)


@real
def test_analyze_real_files(shell):
    scores = shell.json(f"analyze {DATA}/alpacaeval_scores.csv --family bounded")
    assert scores["arms"][scores["answer"]] == "NullModel"
    clicks = shell.json(f"analyze {DATA}/obd_men_log.csv")
    assert (clicks["decided"], clicks["samples"], clicks["warnings"]) == (False, 10_000, [])
    duels = shell.json(f"analyze {DATA}/llmfao_duels.csv")
    assert (duels["decided"], duels["items"][np.argmax(duels["win_rates"])]) == (False, "GPT 4")
    rows = shell.json(f"analyze {DATA}/upworthy_counts.csv --by test_id --stopping heuristic")
    tests = {row["group"]: (row["answer"], row["decided"]) for row in rows}
    assert (len(tests), sum(decided for _, decided in tests.values())) == (3478, 41)
    assert tests["530e906bff24f84145000005"] == (1, True)
    assert tests["540950a1f7094bee53000068"] == (2, False)


def test_counts_logs_and_summaries_agree(shell):
    rows = {"control": [1] * 10 + [0] * 190, "green": [1] * 40 + [0] * 160}
    write("log.csv", "arm,reward\n" + "".join(f"{a},{r}\n" for a in rows for r in rows[a]))
    write("counts.csv", "arm,trials,successes\ncontrol,200,10\ngreen,200,40\n")
    write("summary.csv", "arm,n,mean,sd\ncontrol,200,0.05,0.22\ngreen,200,0.2,0.4\n")
    files = ("log.csv", "counts.csv", "summary.csv --family bernoulli")
    first, *rest = (shell.json(f"analyze {file}") for file in files)
    assert [r["statistic"] for r in rest] == pytest.approx([first["statistic"]] * 2)
    assert "drift" in first["warnings"][0]  # the log is sorted by reward
    assert "--family" in shell.error("analyze summary.csv")
    assert "estimated" in shell.text("analyze summary.csv --family gaussian")
    assert "outside the range" in shell.error("analyze counts.csv --family exponential")
    assert shell.json("analyze counts.csv --minimize")["answer"] == 0
    assert shell.json("run --data counts.csv --seed 0")["answer"] == 1


def test_daily_counts_show_a_drift(shell):
    days = "mon,b,200,20\nmon,a,1800,180\ntue,b,1800,54\ntue,a,200,6\n"
    write("days.csv", f"day,arm,trials,successes\n{days}")
    write("p.toml", 'structure = "best-arm"\nfamily = "bernoulli"\narms = ["a", "b"]')
    shell.text("start p.toml t.db --data days.csv")
    analysis = "analyze days.csv --problem p.toml"
    assert shell.json(analysis)["means"] == pytest.approx([0.065, 0.065])
    for result in (shell.json(f"{analysis} --stopping mixture"), shell.json("status t.db")):
        assert result["means"] == pytest.approx([0.093, 0.037])
        assert "arm b averaged 0.1 in its first 200 rewards and 0.03" in result["warnings"][0]


def test_data_is_matched_to_a_problem_by_name(shell):
    write("log.csv", "dose,toxic\n" + "80 mg,1\n5 mg,0\n20 mg,0\n40 mg,1\n" * 40)
    read = "analyze log.csv --columns arm=dose,reward=toxic --problem"
    result = shell.json(f"{read} examples/monotone-threshold.toml")
    assert (result["counts"], result["answer"]) == ([40, 0, 40, 40, 40], 2)
    write("unnamed.toml", 'structure = "monotone-threshold"\nthreshold = 0.3')
    assert "order of the arms" in shell.error(f"{read} unnamed.toml")
    assert "no arm" in shell.error(f"{read} examples/top-m.toml")


def test_a_test_with_one_arm_does_not_stop_the_others(shell):
    write("many.csv", "t,arm,trials,successes\nx,a,900,9\nx,b,900,90\ny,a,9,1\nz,a,9,1\nz,b,9,2\n")
    rows = shell.json("analyze many.csv --by t --report many.html")
    assert [(row["group"], row["decided"]) for row in rows] == [
        ("x", True),
        ("y", False),
        ("z", False),
    ]
    assert "2 arms" in rows[1]["error"] and "1 of 2 tests" in Path("many.html").read_text("utf-8")


def test_the_forecast_is_about_right(shell):
    write("few.csv", "arm,trials,successes\na,100,5\nb,100,11\nc,100,1\n")
    more = np.array(shell.json("analyze few.csv")["more_counts"])
    for share, decided in ((0.8, False), (1.2, True)):
        totals = zip("abc", (100 + share * more).round(-2), (0.05, 0.11, 0.01), strict=True)
        rows = "".join(f"{arm},{n:.0f},{n * rate:.0f}\n" for arm, n, rate in totals)
        write("later.csv", f"arm,trials,successes\n{rows}")
        assert shell.json("analyze later.csv")["decided"] == decided


def test_a_live_experiment(shell):
    shell.text("start examples/ranking.toml t.db --budget 6")
    assert "already exists" in shell.error("start examples/ranking.toml t.db")
    assert "no rewards" in shell.text("status t.db --report t.html")
    assert shell.json("ask t.db -n 4")[1] == {"id": 2, "arm": 1, "name": "south"}
    assert "for arm south" in shell.error("tell t.db 2 nan")
    assert "for arm south" in shell.error("tell t.db 2 1,5")
    assert shell.json("tell t.db 2 -1e-3")["recorded"] == 1
    assert shell.json("tell t.db 2 -0.001")["repeated"] == 1
    assert "Ticket 1 is holding the verdict back" in shell.text("status t.db")
    shell.text("tell t.db 1 --failed")
    assert len(shell.json("ask t.db -n 9")) == 3
    assert [ticket["id"] for ticket in shell.json("ask t.db --open")] == [3, 4, 5, 6, 7]
    assert shell.text("export t.db --rows settled").split()[1:] == ["2,south,-0.001,told"]
    assert "overwritten" in shell.error("export t.db t.db")
    shell.text("export t.db all.csv")
    assert "may hold rewards" in shell.error("ask t.db --open -o all.csv")
    assert shell.json("tell t.db all.csv")["repeated"] == 2


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("3;pun;2", "2.0 for arm pun"),
        ("3;pun;maybe", "maybe"),
        ("3;quote;1", "is for the arm 'pun'"),
        ("9;pun;1", "no ticket 9"),
        ("1;plain;0", "already has the reward 1"),
        ("3;pun;failed\n4;number;passed", "could be a reward of 0"),
    ],
)
def test_a_file_is_told_whole_or_not_at_all(shell, row, message):
    shell.text("start examples/top-m.toml t.db")
    shell.text("ask t.db -n 5")
    write("day.csv", f"Ticket;Arm;Reward\n1;plain;yes\n2;Question;\n{row}\n")
    assert message in (said := shell.error("tell t.db day.csv")) and "line 4" in said
    assert shell.json("status t.db")["samples"] == 0
    write("day.csv", "Ticket;Arm;Reward\n1;plain;yes\n2;Question;\n3;pun;FAILED\n4;number;fail\n")
    shell.text("tell t.db --file day.csv")
    status = shell.json("status t.db")
    assert (status["means"], status["open_tickets"]) == ([1, None, None, 0, None], [2, 5])


def test_earlier_data_seeds_a_store(shell):
    write("counts.csv", COUNTS)
    write("p.toml", 'structure = "best-arm"\nfamily = "bernoulli"')
    shell.text("start p.toml t.db --data counts.csv")
    shell.text("export t.db arms.csv --rows arms")
    status, analysis = shell.json("status t.db"), shell.json("analyze arms.csv --problem p.toml")
    assert (status["decided"], status["description"]) == (True, "green is highest")
    assert status["statistic"] == pytest.approx(analysis["statistic"])
    assert shell.json("ask t.db") == []


def test_a_structure_from_a_plugin_function_is_stored_by_name(shell, monkeypatch):
    monkeypatch.setattr(registry, "installed", lambda fresh=registry.Registry(): fresh)  # noqa: B008
    write(
        "pair.py",
        "import purex\n@purex.hookimpl\ndef purex_structures():\n"
        "    return {'pair': lambda gap: purex.BestArm(2, epsilon=gap)}",
    )
    write("p.toml", 'structure = "pair"\ngap = 0.25')
    shell.text("start p.toml t.db --plugin pair.py")
    assert purex.Experiment.open("t.db").structure.epsilon == 0.25


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *dict(attributes)}

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text_everywhere(shell):
    write("p.toml", f'structure = "ranking"\narms = {json.dumps(HOSTILE)}')
    shell.text("start p.toml t.db")
    shell.text("ask t.db -n 5 -o day.csv")
    with open("day.csv", newline="") as file:
        header, *rows = csv.reader(file)
    assert [rows[1][1], rows[3][1]] == ["'=1+1", "'007"]
    with open("day.csv", "w", newline="") as file:
        csv.writer(file).writerows([header, *([*row[:2], row[0]] for row in rows)])
    printed = shell.text("tell t.db day.csv") + shell.text("status t.db --report t.html")
    assert "\x1b" not in printed and r"\x1b[2Jred" in printed
    assert shell.json("status t.db")["arms"] == HOSTILE
    page = Page(Path("t.html").read_text("utf-8"))
    assert HOSTILE[0] in page.texts and "svg" in page.tags
    assert not page.tags & {"script", "src", "href"}


def test_the_daily_recipe(shell):
    """The commands are those of the page; filling in each day's file is the reader's part."""
    recipe = (ROOT / "docs" / "ab-test.md").read_text("utf-8")
    write("page.toml", re.search(r'title="page.toml"\n(.*?)```', recipe, re.S)[1])
    start, ask, tell, status, *_ = re.findall(r"^\$ purex (.*page\.db.*)$", recipe, re.M)
    header = re.search(r'title="counts.csv"\n(.*)', recipe)[1]
    rates, rng, rows = [0.04, 0.06, 0.035], np.random.default_rng(0), []
    shell.text(start)
    for day in np.datetime64("2026-03-02") + np.arange(30):
        split = shell.json(ask.replace("2026-03-02", str(day)))
        visitors = rng.multinomial(3000, [arm["share"] for arm in split])
        counts = zip(split, visitors, rng.binomial(visitors, rates), strict=True)
        rows += [f"{day},{arm['name']},{n},{won}" for arm, n, won in counts]
        write("counts.csv", "\n".join([header, *rows]))
        if "Decided" in shell.text(tell):
            break
    assert shell.text(status).startswith("Decided: No arm beats green by more than")
    analysis = shell.json(re.search(r"`purex (analyze counts.csv .*?)`", recipe)[1])
    assert (
        analysis["n_periods"] == len(rows) / 3 and analysis["delta"] == shell.json(status)["delta"]
    )


def test_daily_sheets_of_tickets(shell):
    arms = 'arms = ["control", "green", "video"]'
    write("page.toml", f'structure = "best-arm"\nfamily = "bernoulli"\n{arms}\nepsilon = 0.002')
    ask, tell = "ask page.db -n 2000 -o day1.csv", "tell page.db day1.csv"
    rates, rng = {"control": 0.04, "green": 0.06, "video": 0.035}, np.random.default_rng(0)
    shell.text("start page.toml page.db --delta 0.05 --seed 0")
    for _ in range(30):
        shell.text(ask)
        header, *rows = Path("day1.csv").read_text().split()
        filled = [f"{row}{rng.random() < rates[row.split(',')[1]]}" for row in rows]
        write("day1.csv", "\n".join([header, *filled]))
        if "Decided" in shell.text(tell):
            break
        os.remove("day1.csv")
    assert shell.text("status page.db").startswith("Decided: No arm beats green by more than")
