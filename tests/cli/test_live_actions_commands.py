"""A live experiment with actions or costs, from the shell."""

import csv
import json
import shlex
from pathlib import Path

import pytest

from purex import registry
from purex.cli.main import main

PLUGIN = """
import purex

class Menus(purex.BestArm):
    independent = True
    def actions(self):
        return [(0, 1), (2, 1, 3), (3,)]

class HidingMenus(Menus):
    def chances_seen(self, action, means):
        return [0.9] * len(self.actions()[action])

@purex.hookimpl
def purex_structures():
    return {"menus": Menus, "hiding-menus": HidingMenus}
"""
ARMS = ["=tea", "<b>", "007", "soup, hot"]


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    """Runs a command, and gives what it printed: on standard error, if it is to fail."""
    monkeypatch.chdir(tmp_path)
    Path("menus.py").write_text(PLUGIN)
    registry.installed.cache_clear()

    def run(line, status=0):
        assert main([*shlex.split(line), "--plugin", "menus.py"]) == status, capsys.readouterr()
        printed = capsys.readouterr()
        return printed.err if status else printed.out + printed.err

    yield run
    registry.installed.cache_clear()


def start(shell, structure="menus", options="", store="t.db"):
    Path("p.toml").write_text(
        f'structure = "{structure}"\narms = {json.dumps(ARMS)}\ncosts = [1, 2.5, 0.25]\n'
    )
    return shell(f"start p.toml {store} --sampling uniform {options}")


def read(name):
    with open(name, newline="") as file:
        return list(csv.DictReader(file))


def write(name, rows):
    with open(name, "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def sheet_by_action(shell):
    """Writes sheet.csv, and gives one of its rows for each action."""
    shell("ask t.db -n 12 -o sheet.csv")
    rows = {row["action"]: row for row in read("sheet.csv")}
    return [rows[action] for action in "012"]


def fill(row, *cells):
    return row | {f"reward {place}": cell for place, cell in enumerate(cells, 1)}


def rewards(shell, store="t.db"):
    tickets = json.loads(shell(f"export {store} --json"))
    return {t["action"]: t["reward"] for t in tickets if t["state"] != "open"}


def test_a_sheet_has_each_arm_beside_its_reward_and_is_told_as_it_fills(shell):
    assert "4 arms in 3 actions" in start(shell)
    pair, triple, single = sheet_by_action(shell)
    assert list(triple.values())[1:] == ["1", "'007", "", "<b>", "", "soup, hot", ""]
    assert list(triple)[:4] == ["ticket", "action", "arm 1", "reward 1"]
    write("sheet.csv", [fill(pair, 0.5, -1), triple, fill(single, "lost")])
    assert "Recorded 2 outcomes; 1 row had no reward" in shell("tell t.db sheet.csv")
    write("sheet.csv", [fill(pair, 0.5, -1), fill(triple, 1, 2, 3), fill(single, "lost")])
    assert "Recorded 1 outcome; 2 had been" in shell("tell t.db sheet.csv")
    assert rewards(shell) == {0: [0.5, -1], 1: [1, 2, 3], 2: None}


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"reward 2": ""}, "(action 0, =tea + <b>): The reward for arm <b> is missing"),
        ({"reward 2": "x"}, "column 'reward 2': 'x' is not a number"),
        ({"reward 2": "NaN"}, "has a NaN"),
        ({"reward 3": "1"}, "has no arm 3"),
        ({"reward 2": "lost"}, "marked as failed, but has a reward"),
        ({"action": "1"}, "is for action 0, not '1'"),
        ({"arm 1": "<b>", "arm 2": "=tea"}, "is for the arm '=tea', not '<b>'"),
    ],
)
def test_a_bad_row_is_named_and_no_row_is_recorded(shell, cells, cause):
    start(shell)
    pair, _, single = sheet_by_action(shell)
    write("sheet.csv", [fill(single, 1), fill(pair, 1, 2) | cells])
    error = shell("tell t.db sheet.csv", 2)
    assert "line 3" in error and cause in error
    assert rewards(shell) == {}


def test_rewards_are_typed_in_order_with_a_dash_for_one_unseen(shell):
    start(shell, "hiding-menus")
    _, triple, single = (row["ticket"] for row in sheet_by_action(shell))
    assert "1       007 + <b> + soup, hot" in shell("ask t.db --open")
    assert "3 rewards" in shell(f"tell t.db {triple} 1 2", 2)
    assert "nan for arm <b>" in shell(f"tell t.db {triple} 1 nan 2", 2)
    shell(f"tell t.db {triple} -1e-3 - 2")
    shell(f"tell t.db {single} unseen")
    assert rewards(shell) == {1: [-0.001, None, 2], 2: [None]}


def test_an_export_can_be_told_again_and_is_replaced_only_if_nothing_is_lost(shell):
    start(shell, "hiding-menus", store="copy.db")
    shell("ask copy.db -n 12")
    start(shell, "hiding-menus")
    pair, triple, single = sheet_by_action(shell)
    shell("export t.db sheet.csv")
    write("filled.csv", [fill(pair, "", 4), fill(triple, "unseen"), fill(single, "failed")])
    assert "may hold rewards" in shell("export t.db filled.csv", 2)
    shell("tell t.db filled.csv")
    for rows in ("tickets", "tickets", "arms", "settled", "tickets"):
        shell(f"export t.db sheet.csv --rows {rows}")
    shell("tell copy.db sheet.csv")
    assert rewards(shell, "copy.db") == rewards(shell) == {0: [None, 4], 1: [None] * 3, 2: None}

    exported = read("sheet.csv")
    write("sheet.csv", [fill(exported[0], 9), *exported[1:]])
    assert "may hold rewards" in shell("export t.db sheet.csv", 2)
    assert not list(Path().glob("*.bak"))


def test_settled_rewards_are_exported_by_arm_for_analysis(shell):
    start(shell)
    for ticket in json.loads(shell("ask t.db -n 12 --json")):
        shell(f"tell t.db {ticket['id']} {' '.join(map(str, ticket['arms']))}")
    for rows in ("arms", "settled", "settled"):
        shell(f"export t.db log.csv --rows {rows}")
    analysis = json.loads(shell("analyze log.csv --problem p.toml --json"))
    status = json.loads(shell("status t.db --json"))
    assert analysis["counts"] == status["counts"]
    assert analysis["means"] == status["means"] == [0, 1, 2, 3]
    assert not list(Path().glob("*.bak"))


def test_status_gives_the_cost_spent_and_left(shell):
    start(shell, options="--max-cost 10.125")
    listed = shell("ask t.db -n 100")
    assert "that is left of the cost limit of 10.125" in listed
    first, *others = json.loads(shell("ask t.db --open --json"))
    shell(f"tell t.db {first['id']} {' 0' * len(first['arms'])}")
    spent, *promised = ([1, 2.5, 0.25][ticket["action"]] for ticket in (first, *others))
    left = 10.125 - spent - sum(promised)

    status = json.loads(shell("status t.db --json"))
    assert (status["cost"], status["max_cost"], status["cost_left"]) == (spent, 10.125, left)
    assert status["pulls"] == [int(action == first["action"]) for action in range(3)]
    text = shell("status t.db --report page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    for said in (f"The pulls have cost {spent:g}.", f"limit of 10.125, {left:g} is left"):
        assert said in text and said in page
    assert "<h2>Actions</h2>" in page and "<b>" not in page


def test_a_ticket_of_an_arm_takes_one_reward(shell):
    Path("p.toml").write_text('structure = "best-arm"\nn_arms = 2\ncosts = [1, 3]\n')
    shell("start p.toml t.db --sampling uniform")
    shell("ask t.db -n 2 -o sheet.csv")
    assert list(read("sheet.csv")[0]) == ["ticket", "arm", "reward"]
    assert "takes one reward; got 2" in shell("tell t.db 2 1 1", 2)
    shell("tell t.db 2 1")
    assert "The pulls have cost 3." in shell("status t.db")
