"""Workbooks, written by a second library."""

import pytest

from purex.errors import InputError
from purex.files.tables import read_data

openpyxl = pytest.importorskip("openpyxl")

LOG = [["arm", "reward"], [7, 1.234], ["new", True], [7, "0,5"]]


@pytest.fixture
def save(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def test_the_one_table_is_found_under_a_title(save):
    rows = [["Results"], [], *([None, *row] for row in LOG)]
    data = read_data(save(Notes=[["Read me"]], Data=rows, Empty=[]))[None]
    assert data.arms == ("7", "new") and data.row_rewards.tolist() == [1.234, 1, 0.5]


def test_several_tables_need_a_choice(save):
    path = save(May=LOG, June=LOG[:2])
    with pytest.raises(InputError, match="several sheets: 'May', 'June'"):
        read_data(path)
    assert read_data(path, sheet="june")[None].arms == read_data(path, sheet=2)[None].arms == ("7",)
    with pytest.raises(InputError, match="no sheet 'Junee'"):
        read_data(path, sheet="Junee")


@pytest.mark.parametrize(("cell", "message"), [("#DIV/0!", "#DIV/0!"), ("=1+1", "no saved result")])
def test_a_faulty_cell_is_not_a_gap(save, cell, message):
    with pytest.raises(InputError, match=f"sheet 'S', row 4, column 'b': .*{message}"):
        read_data(save(S=[[], ["a", "b"], [1, 2], [None, cell]]))


def test_a_stray_far_cell_is_refused(save):
    path = save(S=LOG)
    book = openpyxl.load_workbook(path)
    book["S"]["XFD1000000"] = 1
    book.save(path)
    with pytest.raises(InputError, match="spans 1,000,000 rows and 16,384 columns"):
        read_data(path)


def test_damaged_and_old_workbooks(save):
    path = save(S=LOG)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match="damaged"):
        read_data(path)
    path.write_bytes(b"\xd0\xcf\x11\xe0" + bytes(100))
    with pytest.raises(InputError, match="old xls workbook"):
        read_data(path)
