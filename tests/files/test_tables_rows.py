"""Writing rows, and reading them back one by one."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from purex.errors import InputError
from purex.files.tables import Numbers, format_rows, is_missing, read_data, read_rows, write_rows

CONVERTED = ["=1+1", "+x", "-x", "@SUM(A1)", "007", "1e5", "1.10", "3/4", "TRUE", "MARCH1", "'=x"]
KEPT = ["0", "12", "'tis", "a,b", 'say "hi"', "a;=b", "two\r\nlines", "Größe", "gpt-4", "# 1"]


def test_only_what_a_spreadsheet_would_change_is_guarded():
    text = format_rows(["=h"], [[name] for name in [*CONVERTED, "\t=x", *KEPT, -1.5]])
    cells = [row[0] for row in csv.reader(io.StringIO(text, newline=""))]
    assert cells == ["'=h", *(f"'{name}" for name in CONVERTED), "'=x", *KEPT, "-1.5"]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_names_and_numbers_come_back(tmp_path, name):
    names = CONVERTED + KEPT
    rewards = np.random.default_rng(1).normal(size=len(names))
    write_rows(tmp_path / name, ["arm", "reward"], zip(names, rewards, strict=True))
    data = read_data(tmp_path / name)[None]
    assert list(data.arms) == names and data.row_rewards.tolist() == rewards.tolist()


def test_any_name_comes_back(tmp_path):
    name = st.text("'\"=-,;|\t\r\n 01.eé#", min_size=1).map(str.strip).filter(bool)

    @settings(derandomize=True, deadline=None, max_examples=200, database=None)
    @given(st.lists(name, min_size=1, max_size=4), st.sampled_from(["t.csv", "t.tsv"]))
    def check(names, file):
        write_rows(tmp_path / file, ["id", "arm", "reward"], [(1, name, None) for name in names])
        table = read_rows(tmp_path / file, expect=["id", "reward"])
        assert [table.text(cells[1]) for _, cells in table.rows()] == names

    check()


def test_a_filled_in_ticket_sheet(tmp_path):
    (tmp_path / "t").write_text("Monday\nID;Arm;Reward\n1;a;0,5\n\n2;b\n3;a;yes\n4;b;x\n")
    table = read_rows(tmp_path / "t", expect=["id", "reward"])
    ticket, reward = table.column("id"), table.column("reward")
    numbers = Numbers(table, [reward], [ticket])
    *rows, (last_line, last) = table.rows()
    told = {
        numbers.count(cells[ticket], line, ticket): numbers.value(cells[reward], line, reward)
        for line, cells in rows
        if not is_missing(cells[reward])
    }
    assert told == {1: 0.5, 3: 1} and table.find("failed") is None
    with pytest.raises(InputError, match="line 7, column 'Reward': 'x' is not a number"):
        numbers.value(last[reward], last_line, reward)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def rows():
        yield [1]
        raise KeyError

    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(KeyError):
        write_rows(tmp_path / "t.csv", ["a"], rows())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    with pytest.raises(InputError, match="cannot be written"):
        write_rows(tmp_path / "absent" / "t.csv", ["a"], [])
