"""The same table as JSON, JSON Lines, Parquet and data frames."""

import json

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from purex import limits
from purex.errors import InputError
from purex.files.tables import read_data

COLUMNS = {"model": ["old", "Café", "old", "Café"], "score": [1.5, 1.234, -0.5, 2]}
RECORDS = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]
ROWS = list(zip(*COLUMNS.values(), strict=True))
FRAME = pd.DataFrame(COLUMNS)
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


def rows(source, **options):
    data = read_data(source, **options)[None]
    return [(data.arms[arm], x) for arm, x in zip(data.row_arms, data.row_rewards, strict=True)]


def saved(tmp_path, text, encoding="utf-8"):
    (tmp_path / "data").write_bytes(text.encode(encoding))
    return tmp_path / "data"


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        "\r\n" + LINES.replace("\n", "\r\n\r\n"),
        LINES.replace('"score": ', '"metrics": {"score": ').replace("}", "}}"),
        json.dumps(RECORDS, indent=2),
        json.dumps({"version": 2, "rows": RECORDS}),
        json.dumps(COLUMNS),
        json.dumps([list(COLUMNS), *ROWS]),
        *(FRAME.to_json(orient=way) for way in ("columns", "index", "split", "table")),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_json_in_its_usual_shapes(tmp_path, text, encoding):
    assert rows(saved(tmp_path, text, encoding)) == ROWS


def test_a_benchmarks_json_gives_every_time(tmp_path):
    results = [
        {
            "command": name,
            "mean": sum(times) / 3,
            "stddev": 1,
            "exit_codes": [0] * 3,
            "times": times,
        }
        for name, times in (("grep", [2.5, 3, 4]), ("rg", [1, 0.5, 2]))
    ]
    found = rows(saved(tmp_path, json.dumps({"results": results})))
    assert found == [(result["command"], x) for result in results for x in result["times"]]


def test_a_list_beside_a_score_is_not_the_rewards(tmp_path):
    assert rows(saved(tmp_path, LINES.replace("}", ', "tokens": [7, 8]}'))) == ROWS


@pytest.mark.parametrize(
    "frame",
    [FRAME, FRAME.set_index("model"), pl.DataFrame(COLUMNS, strict=False), pa.table(COLUMNS)],
)
def test_frames(frame):
    assert rows(frame) == ROWS


def test_frames_with_gaps_numbered_columns_and_groups():
    wide = pd.DataFrame({1: [0.5, None], 2: pd.array([None, 1], "Int64")}, index=["q1", "q2"])
    assert rows(wide) == [("1", 0.5), ("2", 1)]
    summary = read_data(FRAME.groupby("model").agg(["count", "mean", "std"]))[None]
    assert summary.arms == ("Café", "old") and summary.squares[1] == pytest.approx(2)
    assert rows(pl.DataFrame(COLUMNS, strict=False).lazy()) == rows(RECORDS) == rows(COLUMNS)


def test_parquet(tmp_path, monkeypatch):
    path = tmp_path / "data"
    pd.concat([FRAME] * 10_000).to_parquet(path, row_group_size=999, index=False)
    assert rows(path) == ROWS * 10_000
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 100_000)
    with pytest.raises(InputError, match="over 50,000 cells"):
        rows(path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="damaged"):
        rows(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LINES + '{"model": "old", "sc', "line 5: this is not valid JSON"),
        (LINES + "[1]\n", "line 5: a row must be an object"),
        (LINES + '\n{"model": "old"}\n', "line 6, column 'score': the value is missing"),
        (
            LINES + '{"model": "old", "score": NaN}\n',
            "line 5, column 'score': the value is missing",
        ),
        (json.dumps(RECORDS, indent=1)[:-9], "line 16: this is not valid JSON"),
        (json.dumps({"a": RECORDS, "b": RECORDS}), "several tables: 'a', 'b'"),
        ("[]", "is empty"),
        ("[" * 100_000, "too deep"),
    ],
    ids=range(8),
)
def test_bad_json(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        rows(saved(tmp_path, text))


@pytest.mark.parametrize(
    ("data", "message"),
    [(7, "a path or a data frame"), (FRAME[:0], "empty"), (FRAME[["score"] * 2], "same name")],
)
def test_bad_frames(data, message):
    with pytest.raises(InputError, match=message):
        rows(data)


@pytest.mark.parametrize(
    ("field", "lost", "won"), [("score", "I", "C"), ("score", "0", "1"), ("ok", "fail", "pass")]
)
def test_a_list_does_not_repeat_a_score_in_words(field, lost, won):
    scores = [("a", lost), ("a", won), ("b", won)]
    records = [{"model": arm, field: score, "tokens": [5, 6, 7]} for arm, score in scores]
    assert read_data(records, columns={"reward": field})[None].counts.tolist() == [2, 1]
