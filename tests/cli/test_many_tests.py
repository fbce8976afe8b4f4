"""`purex analyze --by`, whose input and output wait on disk."""

import json
import sys
from pathlib import Path

import pytest
from cli import peak_memory

from purex.cli.main import main
from purex.files.tables import spooling


@pytest.fixture
def analyze(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(lines, *flags):
        Path("many.csv").write_text("".join(lines), encoding="utf-8")
        status = main(["analyze", "many.csv", "--by", "test", *flags])
        return status, *capsys.readouterr()

    return run


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
@pytest.mark.parametrize(
    ("layout", "flags"),
    [(peak_memory.counts, ["--json", "--report", "many.html"]), (peak_memory.log, [])],
)
def test_memory_does_not_grow_with_the_tests(tmp_path, layout, flags):
    def kilobytes(n_tests):
        return peak_memory.kilobytes(tmp_path, layout(n_tests), *flags)

    kilobytes(2)  # Compiling takes memory too.
    # SQLite's caches, of a few megabytes, are still filling at this size.
    assert kilobytes(5000) - kilobytes(1000) < 4000


def test_long_output_is_whole_and_in_order(analyze):
    status, out, _ = analyze(peak_memory.log(600), "--json", "--report", "many.html")
    rows = json.loads(out)
    assert status == 0 and out == json.dumps(rows) + "\n"
    assert [row["group"] for row in rows] == [f"t{test}" for test in range(600)]
    assert rows[1]["means"] == [0.2, 0.0] and rows[2]["means"] == [0.0, 0.2]
    assert Path("many.html").read_text(encoding="utf-8").count("<tr>") == 601

    status, out, _ = analyze(peak_memory.log(600), "--report", "many.html")
    table = out.split("\n\n")[0].splitlines()
    assert status == 0 and len(table) == 601 and len(set(map(len, table))) == 1


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_an_error_in_the_last_test_leaves_no_output(analyze, flags):
    lines = [*peak_memory.log(200), "last,a,1\nlast,b,7\n"]
    status, out, err = analyze(lines, "--family", "bernoulli", "--report", "many.html", *flags)
    assert (status, out) == (2, "") and "test last" in err
    assert [file.name for file in Path().iterdir()] == ["many.csv"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,a,5,1\n2,a,5,1\n2,a,5,1\n1,a,5,1\n", "line 4: the arm 'a' is also on line 3"),
        ("1,a,5,1\n1,A,5,1\n2,a,x,1\n", "line 3, column 'arm': 'A' is nearly 'a'"),
        ("1,a,5,1\n2,a,x,1\n1,A,5,1\n", "line 3, column 'trials'"),
        ("1,a,5,1\n1,,x,1\n", "line 3, column 'arm': the name is missing"),
        ("1,a,5,1\n1,Total,9,1\n2,a,5,6\n", "line 4: there are 6 successes"),
        ("1,a,5,1\n1,Total,9,1\n2,a,5,1\n2,Total,9,1\n", "line 3: 'Total' seems to sum up"),
    ],
)
def test_the_error_is_the_first_in_the_file(analyze, rows, message):
    assert message in analyze(["test,arm,trials,successes\n", rows])[2]


@pytest.mark.parametrize(
    ("name", "nearly"),
    [("red", "RED"), ("a b", "a  b"), ("red", "red."), ("10", "10.00"), ("red", "\x1b[31mred")],
)
def test_names_that_are_nearly_the_same_are_refused(analyze, name, nearly):
    _, _, err = analyze([f"test,arm,reward\n{name},a,1\nother,a,1\n{nearly},a,1\n"])
    assert "line 4" in err and f"is nearly {name!r} on line 2" in err


def test_spellings_of_one_name_are_one_test(analyze):
    names = ["é1", "é10", "e\u03011", " é10", "é1"]
    lines = [f"{name},{arm},1\n" for name in names for arm in "ab"]
    rows = json.loads(analyze(["test,arm,reward\n", *lines], "--json")[1])
    assert [(row["group"], row["samples"]) for row in rows] == [("é1", 6), ("é10", 4)]


def test_the_limit_on_tests(analyze, monkeypatch):
    monkeypatch.setattr(spooling, "MAX_TESTS", 3)
    assert analyze(peak_memory.log(3))[0] == 0
    assert "line 5, column 'test': there are more than 3" in analyze(peak_memory.log(4))[2]
