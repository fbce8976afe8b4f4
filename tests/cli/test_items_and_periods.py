"""Shared items and periods, from the shell."""

import csv
import json
import shlex
from pathlib import Path

import pytest

import purex
from purex.cli.main import main

PROBLEM = 'structure = "best-arm"\nfamily = "bernoulli"\narms = ["A", "=B"]\n'
COUNTS = """date,variant,visitors,conversions
2024-03-02,A,1000,101
2024-03-02,=B,990,130
2024-03-01,A,"1,020",98
2024-03-01,=B,1005,121
"""


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    """Runs a command, and gives what it printed: on standard error, if it is to fail."""
    monkeypatch.chdir(tmp_path)
    Path("p.toml").write_text(PROBLEM)

    def run(line, status=0):
        assert main(shlex.split(line)) == status, capsys.readouterr()
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in line else " ".join((out + err).split())

    return run


def tell(shell, text, flags="--json", status=0, store="t.db"):
    Path("counts.csv").write_text(text)
    return shell(f"tell {store} counts.csv {flags}", status)


def periods(store="t.db"):
    with purex.Experiment.open(store) as experiment:
        return experiment.periods()


def rows_of(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def write(path, rows):
    with open(path, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def test_a_growing_file_of_days_counts_each_once_and_in_order(shell):
    shell("start p.toml t.db")
    assert [row["share"] for row in shell("ask t.db --split --json")] == [0.5, 0.5]
    assert tell(shell, COUNTS)["recorded"] == 2
    told = tell(shell, COUNTS + "2024-03-03,A,900,90\n2024-03-03,=B,910,\n")
    assert [told[key] for key in ("recorded", "repeated", "blank", "open")] == [0, 2, 1, 1]
    told = tell(shell, COUNTS + "2024-03-03,A,900,91\n2024-03-03,=B,910,120\n")
    assert [told[key] for key in ("recorded", "repeated", "blank", "open")] == [1, 2, 0, 0]
    assert [period.counts["A"][0] for period in periods()] == [1020, 1000, 900]

    status = shell("status t.db --control A --json")
    [difference], [lift] = status["differences"], status["lifts"]
    assert difference["name"] == lift["name"] == "=B"
    assert difference["low"] < 371 / 2905 - 290 / 2920 < difference["high"]
    assert "goes by period" in shell("ask t.db", 2)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("2024-03-04,A,10,1\n2024-03-04,=B,10,11", "line 9.*11 successes in only 10"),
        ("2024-03-04,A,10,1\n2024-03-04,=B,-10,1", "line 9.*not a count"),
        ("2024-03-04,A,10,1\n2024-03-04,C,10,1", "line 9.*no arm 'C'"),
        ("2024-03-04,A,10,1\n2024-03-04,A,10,1", "line 9.*also on line 8"),
        ("2024-03-04,A,100,1", "line 8.*no counts for '=B'"),
        ("2024-03-09,A,10,1\n2024-03-09,=B,10,2", "line 9.*already has n = 10"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_recorded(shell, rows, cause):
    shell("start p.toml t.db")
    tell(shell, "date,arm,n,successes\n2024-03-09,A,10,1\n2024-03-09,=B,10,1\n")
    message = tell(shell, f"{COUNTS}2024-03-03,A,5,1\n2024-03-03,=B,5,1\n{rows}\n", "", 2)
    with pytest.raises(ValueError, match=f"{cause}.*Nothing was recorded"):
        raise ValueError(message)
    assert len(periods()) == 1


def test_a_file_with_no_dates_is_neither_counted_twice_nor_lost(shell):
    shell("start p.toml t.db")
    day = "arm,visitors,conversions\nA,500,50\n=B,500,60\nTotal,1000,110\n"
    assert [tell(shell, day)["recorded"] for _ in range(2)] == [1, 0]
    shell("ask t.db --split")
    assert "very counts of period 1" in tell(shell, day, "", 2)
    assert tell(shell, day, "--period tuesday --json")["recorded"] == 1


def test_the_newest_days_can_stay_open_while_their_conversions_grow(shell):
    shell("start p.toml t.db")
    assert tell(shell, COUNTS, "--keep-open 1 --json")["open"] == 1
    assert tell(shell, COUNTS.replace("130", "135"))["recorded"] == 1
    assert periods()[1].counts["=B"][1] == 135 / 990


def test_conversions_are_not_taken_for_the_revenue_beside_them(shell):
    shell("start p.toml t.db --family bounded --high 200")
    text = "arm,users,conversions,revenue\nA,100,5,250\n=B,100,6,400\n"
    assert "a mean or a total" in tell(shell, text, "", 2)
    tell(shell, text, "--columns total=revenue")
    assert periods()[0].counts["=B"][:2] == (100, 4.0)


def test_a_rate_that_may_be_a_percentage_is_refused(shell):
    shell("start p.toml t.db")
    text = "arm,users,rate\nA,20000,0.52\n=B,20000,0.61\n"
    for unsure in (text, text.replace("rate", "rate (%)").replace("20000", "100")):
        assert "may be percentages" in tell(shell, unsure, "", 2)
    tell(shell, text.replace("2\n", "2%\n").replace("1\n", "1%\n"))
    tell(shell, text, "--columns mean=rate --period next")
    assert [period.counts["A"][1] for period in periods()] == pytest.approx([0.0052, 0.52])


def test_running_totals_are_refused(shell):
    shell("start p.toml t.db")
    rows = "".join(f"{d},{arm},{100 * d},{9 * d}\n" for d in (1, 2, 3) for arm in ("A", "=B"))
    assert "running totals" in tell(shell, f"day,arm,users,clicks\n{rows}", "", 2)
    assert shell("tell t.db counts.csv --columns period=day --json")["recorded"] == 3


def test_several_outcomes_and_sums_of_money(shell):
    Path("p.toml").write_text(
        'structure = "pareto-set"\nn_items = 2\nn_objectives = 2\narms = ["A", "B"]\n'
        'objectives = ["signups", "revenue"]\n'
        'family = ["bernoulli", {name = "bounded", low = 0, high = 200}]\n'
    )
    shell("start p.toml t.db")
    rows = "\n1,A,100,10,$250.00\n1,B,200,30,$900.00\n"
    assert "a mean or a total" in tell(shell, f"day,arm,users,signups,revenue{rows}", "", 2)
    tell(shell, f"day,arm,users,signups,total revenue{rows}")
    means = {arm: mean for arm, (_, mean, _) in periods()[0].counts.items()}
    assert means == {"A: signups": 0.1, "A: revenue": 2.5, "B: signups": 0.15, "B: revenue": 4.5}
    shell("export t.db out.csv")
    assert shell("tell t.db out.csv --json")["repeated"] == 1


def test_sheets_and_exports_of_periods_are_read_back_through_a_change_of_arms(shell):
    shell("start p.toml t.db")
    shell("add-arm t.db 007")
    shell("ask t.db --split --period 2024-03-01 --control-share 50% -o sheet.csv")
    header, *rows = rows_of("sheet.csv")
    assert [row[1:3] for row in rows] == [["A", "0.5"], ["'=B", "0.25"], ["'007", "0.25"]]
    write("sheet.csv", [header, *([*row[:3], 400 * float(row[2]), 10] for row in rows)])
    assert shell("drop-arm t.db =B --json")["arms"] == ["A", "007"]
    assert shell("tell t.db sheet.csv --json")["warnings"] == []
    assert "'=B' was dropped" in shell("status t.db")
    for _ in range(2):
        shell("export t.db out.csv")
    assert shell("tell t.db out.csv --json")["repeated"] == 1
    shell("export t.db sheet.csv", 2)


def test_counts_are_refused_once_there_are_tickets(shell):
    shell("start p.toml t.db")
    shell("ask t.db")
    assert "issued tickets" in tell(shell, COUNTS, "", 2)
    assert "issued tickets" in shell("add-arm t.db C", 2)


def test_ticket_sheets_name_their_items_as_text(shell):
    items = ["=1+1", "007", 'say "hi",\nthen go', "東京"]
    Path("items.json").write_text(json.dumps(items))
    shell("start p.toml t.db --items items.json")
    tickets = shell("ask t.db -n 20 -o sheet.csv --json")
    assert all(ticket["item"] == items[ticket["item_index"]] for ticket in tickets)
    header, *rows = rows_of("sheet.csv")
    assert header == ["ticket", "arm", "item", "reward"]
    assert {row[2] for row in rows} == {"'=1+1", "'007", *items[2:]}

    write("wrong.csv", [header, [*rows[0][:2], "another", 1]])
    assert "is for the item" in shell("tell t.db wrong.csv", 2)
    write("sheet.csv", [header, *([*row[:3], 1] for row in rows)])
    assert "tie" in shell("tell t.db sheet.csv").lower()
    assert shell("status t.db --json")["tied"]
    assert "tied" in shell("ask t.db")
    for _ in range(2):
        shell("export t.db out.csv")
    assert [row[2] for row in rows_of("out.csv")[1:]] == [row[2] for row in rows]


@pytest.mark.parametrize(
    ("table", "items"),
    [
        ("item,A,=B\nq0,1,\nq1,,\nq2,0,1\n", "scores.csv"),
        ("model,item,score\nA,2,0\n=B,2,1\nA,0,1\n", "3"),
    ],
)
def test_a_partly_filled_table_seeds_a_run(shell, table, items):
    Path("scores.csv").write_text(table)
    assert "chosen by their scores" in shell(f"start p.toml t.db --items {items} --data scores.csv")
    asked = {(t["arm"], t["item_index"]) for t in shell("ask t.db -n 9 --json")}
    assert asked == {(1, 0), (0, 1), (1, 1)}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--about items", "only with --items"),
        ("--items 0", "at least 1"),
        ("--items nowhere.txt", "does not exist"),
        ("--items 2 --data scores.csv", "numbered from 0"),
        ("--items 9 --stopping mixture", "betting"),
    ],
)
def test_a_start_that_is_refused_leaves_no_store(shell, flags, cause):
    Path("scores.csv").write_text("item,A,=B\n1,1,0\n2,0,1\n")
    assert cause in shell(f"start p.toml t.db {flags}", 2)
    assert not Path("t.db").exists()


def test_an_id_that_recurs_in_earlier_data_counts_once(shell):
    Path("log.csv").write_text("user_id,arm,reward\n" + "ann,A,1\nann,A,0\nbob,=B,0\n" * 20)
    started = shell("start p.toml t.db --data log.csv --json")
    assert started["samples"] == shell("status t.db --json")["samples"] == 2
    assert any("counts once" in note for note in started["notes"])


def days_of(labels):
    rows = (f"{day},{arm},100,{9 - i}\n" for i, day in enumerate(labels) for arm in ("A", "=B"))
    return "date,arm,visitors,conversions\n" + "".join(rows)


@pytest.mark.parametrize("form", ["{}/03/2026", "3/{}/26", "{}.03.2026", "Mar {}"])
def test_the_days_kept_open_are_the_newest(shell, form):
    shell("start p.toml t.db")
    tell(shell, days_of(map(form.format, (13, 10, 14, 12, 11))), "--keep-open 2")
    found = [(period.label, period.counts is None) for period in periods()]
    assert found == [(form.format(day), day > 12) for day in range(10, 15)]


@pytest.mark.parametrize(
    "labels", [("Dec 31", "Jan 01"), ("01/04", "31/03"), ("2/3/2026", "1/4/2026"), ("fri", "mon")]
)
def test_the_newest_days_are_never_guessed(shell, labels):
    for store, order in (("t.db", labels), ("u.db", labels[::-1])):
        shell(f"start p.toml {store}")
        assert "newest are not known" in tell(shell, days_of(order), "--keep-open 1", 2, store)
        assert "order of their labels" in tell(shell, days_of(order), "", 0, store)
    assert [each.label for each in periods()] == [each.label for each in periods("u.db")]


def test_a_start_suggests_a_split_where_one_would_work(shell):
    assert "purex ask t.db --split" in shell("start p.toml t.db")
    assert "--split" not in shell("start p.toml u.db --stopping mixture")
