"""No command writes over anything but purex's own earlier output, or alters a name."""

import contextlib
import io
import os
import re
import shlex
import sys
from pathlib import Path

import pytest

import purex
from purex.cli.main import main

SWEEP = "simulate p.toml --runs 2 --seed 1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("p.toml").write_text('structure = "best-arm"\nmeans = [0.2, 1, 0.4]\n')
    make_store("a.db")


def make_store(path, arms=("x", "y", "z")):
    """Eight tickets, of which the first and the last are open."""
    with purex.Experiment(purex.BestArm(3), seed=0, store=path, arms=arms) as experiment:
        for ticket in reversed(experiment.ask(8)[1:-1]):
            experiment.tell(ticket, (ticket.arm == 1) + ticket.id / 70)


def run(line):
    return main(shlex.split(line))


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refused(line):
    before = files()
    return run(line) == 2 and files() == before


def edit(path, old, new):
    text = Path(path).read_text("utf-8")
    assert old in text
    Path(path).write_text(text.replace(old, new, 1), "utf-8")


WRITERS = [
    ("export a.db {}", ".csv"),
    ("export a.db --rows arms -o {}", ".csv"),
    ("ask a.db -o {}", ".csv"),
    ("status a.db --report {}", ".html"),
    ("run p.toml --report {}", ".html"),
    (SWEEP + " --export {}", ".csv"),
    (SWEEP + " --export {}", ".md"),
    (SWEEP + " --plot {}", ".svg"),
]


@pytest.mark.parametrize(("command", "suffix"), WRITERS)
def test_stores_and_peoples_files_are_left_alone(command, suffix):
    make_store(f"store{suffix}")
    Path(f"log{suffix}").write_text("arm,reward\nx,0.5\n")
    Path(f"summary{suffix}").write_text("arm,n,mean,sd\nx,2,0.5,0.1\ny,2,0.7,0.1\nz,2,0.1,0.1\n")
    Path(f"sheet{suffix}").write_text("ticket,arm,reward\n1,x,0.5\n")
    for name in ("store", "log", "summary", "sheet"):
        assert refused(command.format(name + suffix))


@pytest.mark.parametrize("ending", ["-wal", "-shm", "-journal"])
def test_the_files_beside_a_store_are_left_alone(ending):
    commands = ["export a.db", "status a.db --report", "ask a.db -o", "start p.toml"]
    assert all(refused(f"{command} a.db{ending}") for command in commands)
    with purex.Experiment(purex.BestArm(3), store="b.db") as other:
        other.tell(other.ask()[0], 0.25)
        assert [run(f"{command} b.db{ending}") for command in commands] == [2] * 4
    assert purex.Experiment.open("b.db").tickets()[0].reward == 0.25


@pytest.mark.skipif(os.name != "posix", reason="makes a symbolic link")
def test_a_link_to_a_checkpoint_is_refused():
    assert run(f"{SWEEP} --out o") == 0
    os.symlink("o/runs.db", "t.png")
    assert refused("export a.db t.png") and refused(f"{SWEEP} --plot t.png")
    with pytest.raises(purex.InputError, match="database"):
        purex.compare(purex.BestArm(2), [0, 1], runs=1).plot("t.png")


@pytest.mark.parametrize("name", ["t.csv", "t.tsv"])
def test_an_export_replaces_an_earlier_one(name):
    assert run(f"ask a.db --open -o {name}") == 0
    for step, rows in enumerate(["tickets", "arms", "settled", "arms", "tickets"]):
        assert run(f"export a.db {name} --rows {rows}") == 0
        assert run("ask a.db") == run(f"tell a.db {8 + step} 0.3") == 0
    assert len(Path(name).read_text().splitlines()) == 13 and not list(Path().glob("*.bak"))


@pytest.mark.parametrize(
    ("rows", "old", "new"),
    [
        ("tickets", ",,open", ",0.5,open"),
        ("tickets", ",,open", ",,failed"),
        ("tickets", "y,1.0", "y,7.0"),
        ("tickets", "told\n", "told,suspect\n"),
        ("arms", ",1.0", ",7.0"),
    ],
)
def test_an_edited_export_is_left_alone(rows, old, new):
    run(f"export a.db t.csv --rows {rows}")
    edit("t.csv", old, new)
    assert refused(f"export a.db t.csv --rows {rows}")


def test_an_export_that_was_filled_in_may_go_once_it_is_told():
    run("export a.db t.csv")
    edit("t.csv", ",,open", ",2,open")
    assert run("tell a.db t.csv") == run("export a.db t.csv") == 0
    assert "1,x,2.0,told" in Path("t.csv").read_text()


@pytest.mark.parametrize("rows", ["tickets", "arms"])
def test_another_experiments_export_is_copied_first(rows):
    make_store("b.db", ["p", "q", "r"])
    run(f"export b.db t.csv --rows {rows}")
    before = Path("t.csv").read_bytes()
    assert run("export a.db t.csv") == 0 and "1,x," in Path("t.csv").read_text()
    assert Path("t.csv.1.bak").read_bytes() == before


def test_a_report_replaces_an_earlier_one_unless_it_was_edited():
    assert run("status a.db --report r.html") == run("run p.toml --report r.html") == 0
    edit("r.html", "<h2>", "<p>My remarks</p><h2>")
    assert refused("status a.db --report r.html")
    unsealed = '<!doctype html>\r\n<p class="soft">Made by purex, with.</p>\r\n</body></html>\r\n'
    Path("r.html").write_bytes(unsealed.encode())
    assert run("status a.db --report r.html") == 0


@pytest.mark.parametrize("suffix", ["csv", "tsv", "md", "tex"])
def test_a_table_of_simulations_is_replaced_unless_it_was_added_to(suffix):
    edit("p.toml", "means", 'arms = ["a,b", "c;d", "é"]\nmeans')
    assert run(f"{SWEEP} --budget 9 --export t.{suffix}") == 0
    assert run(f"{SWEEP} --export t.{suffix}") == 0
    with open(f"t.{suffix}", "a") as file:
        file.write("My remarks\n")
    assert refused(f"{SWEEP} --export t.{suffix}")


@pytest.mark.parametrize("suffix", ["png", "pdf", "svg"])
def test_a_plot_replaces_only_a_plot_of_purexs(suffix):
    command = f"{SWEEP} --panels times --plot t.{suffix}"
    assert run(command) == run(command) == 0
    pytest.importorskip("matplotlib.figure").Figure().savefig(f"t.{suffix}")
    assert refused(command)


def test_the_papers_folder_is_written_again_but_not_over_notes():
    command = "paper --only gaussian --runs 2 --jobs 1 --out o"
    assert run(command) == run(command) == 0
    Path("o/tables.md").write_text("# My tables\n")
    assert refused(command)


NOISY = ["\x1b[1m\x1b[31mred\x1b[0m\x07", "\x07\x1b]0;title\x07\x1f", "\x9b2J\u200b"]


@pytest.mark.parametrize("arms", [NOISY, ["a\0b", "c\rd", "e\x1a"]])
def test_tell_reads_the_names_that_ask_wrote(arms, capsys):
    make_store("b.db", arms)
    assert run("ask b.db -n 9 -o day.csv") == 0
    filled = re.sub(rb',("")?\n', b",0.5\n", Path("day.csv").read_bytes())
    Path("day.csv").write_bytes(filled)
    assert run("tell b.db day.csv") == run("ask b.db -n 3") == run("status b.db") == 0
    assert run("export b.db t.csv") == run("export b.db t.csv") == 0
    printed = "".join(capsys.readouterr())
    assert "Recorded 9 outcomes" in printed and not set(printed) & set("\x1b\x07\x9b\0\r")


@pytest.mark.skipif(os.name != "posix", reason="opens a pseudo-terminal")
def test_an_export_to_a_terminal_has_no_control_characters():
    make_store("b.db", NOISY)
    screen, terminal = os.openpty()
    assert run(f"export b.db {os.ttyname(terminal)}") == 0
    with open(terminal, "w", encoding="utf-8") as stream, contextlib.redirect_stdout(stream):
        assert run("export b.db") == 0
        seen = b""
        while seen.count(b"\n") < 18:
            seen += os.read(screen, 4096)
    os.close(screen)
    assert rb"\x1b[31mred" in seen and not set(seen) & set(b"\x1b\x07\x9b")


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_narrow_encoding_neither_alters_an_export_nor_stops_a_print(encoding, monkeypatch):
    make_store("b.db", ["大阪", "two\nlines", "\x1b[0m"])
    run("export b.db t.csv")
    stream = io.TextIOWrapper(io.BytesIO(), encoding, newline="\r\n", write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    assert run("export b.db") == 0
    assert stream.buffer.getvalue().decode() == Path("t.csv").read_bytes().decode("utf-8-sig")
    comparison = purex.compare(purex.BestArm(2), [0, 1], {"均等": "uniform"}, runs=1)
    print(comparison, *comparison)
    assert stream.buffer.getvalue().count(rb"\u5747") == 2
