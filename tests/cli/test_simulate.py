import json

import pytest

import purex
from purex.cli.main import main


@pytest.fixture(autouse=True)
def problem(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.toml").write_text('structure = "best-arm"\nmeans = [0.2, 1, 0.4]\n')


def test_json_rows(capsys):
    command = "simulate p.toml --sampling fws,uniform --delta 0.1,0.01 --runs 9 --seed 2 --json"
    assert main(command.split()) == 0
    rows = json.loads(capsys.readouterr().out)
    cells = [(row["sampling"], row["delta"]) for row in rows]
    assert cells == [("fws", 0.1), ("fws", 0.01), ("uniform", 0.1), ("uniform", 0.01)]
    found = purex.simulate(purex.BestArm(3), [0.2, 1, 0.4], 0.1, 9, 2, sampling="fws")
    names = "stopping runs mean_samples stderr median_samples max_samples errors undecided"
    assert all(rows[0][name] == getattr(found, name) for name in names.split())
    assert rows[0]["allocation"] == found.allocation.tolist()


def test_exports_and_plots(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    files = "--out o --export o/t.csv --export t.md --export t.tex --plot o/p.png"
    assert main(f"simulate p.toml --runs 3 {files}".split()) == 0
    assert "betting (proven)" in capsys.readouterr().out
    for file in ("o/t.csv", "t.md", "t.tex"):
        assert "fws-blocks" in (tmp_path / file).read_text(encoding="utf-8")
    assert (tmp_path / "o/p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--delta 0.1,x", "not numbers"),
        ("--sampling fws,gane", "Did you mean 'game'"),
        ("--sampling lingame", "needs a linear model"),
        ("--runs 2.5", "whole number"),
        ("--jobs -1", "at least 0"),
        ("--export t.xlsx", "must end in .csv"),
        ("--export nowhere/t.csv", "cannot be written"),
        ("--plot p.gif", "must end in .png"),
        ("--panels times", "goes with --plot"),
    ],
)
def test_bad_options_exit_2_before_any_work(options, message, capsys, tmp_path):
    assert main(f"simulate p.toml {options}".split()) == 2
    assert message in capsys.readouterr().err
    assert [file.name for file in tmp_path.iterdir()] == ["p.toml"]


def test_run_and_simulate_use_the_costs_of_a_problem_file(tmp_path, capsys):
    with open(tmp_path / "p.toml", "a") as file:
        file.write("costs = [0.5, 7, 1]\n")

    def output(command):
        main([*command.split(), "--sampling", "fws", "--seed", "1"])
        return capsys.readouterr().out

    whole = json.loads(output("run p.toml --json"))
    assert whole["decided"]
    assert whole["cost"] == sum(n * c for n, c in zip(whole["pulls"], [0.5, 7, 1], strict=True))
    cut = json.loads(output("run p.toml --json --max-cost 50"))
    assert not cut["decided"] and 43 < cut["cost"] <= 50
    assert "would take the cost past 50." in output("run p.toml --max-cost 50")
    (row,) = json.loads(output("simulate p.toml --runs 3 --json --max-cost 50"))
    assert (row["undecided"], row["max_cost"]) == (3, 50) and 43 < row["mean_cost"] <= 50
