"""Public data sets as they are, against pandas."""

from pathlib import Path

import numpy as np
import pytest

from purex import errors
from purex.files.tables import read_data

DATA = Path(__file__).parents[2].parent / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the public data sets are absent")
pd = pytest.importorskip("pandas")


def test_wide_scores():
    data = read_data(DATA / "alpacaeval_scores.csv")[None]
    frame = pd.read_csv(DATA / "alpacaeval_scores.csv", index_col="item")
    assert (data.layout, data.arms) == ("wide", tuple(frame.columns))
    assert data.arms[data.means.argmax()] == "NullModel"
    np.testing.assert_allclose(data.means, frame.mean())
    np.testing.assert_allclose(data.squares, frame.var() * 804)


def test_counts_by_test():
    tests = read_data(DATA / "upworthy_counts.csv", by="test_id")
    frame = pd.read_csv(DATA / "upworthy_counts.csv", dtype={"test_id": str})
    assert len(tests) == 3478
    assert np.concatenate([data.counts for data in tests.values()]).tolist() == [*frame.impressions]
    assert np.concatenate([data.sums for data in tests.values()]).tolist() == [*frame.clicks]


def test_separate_tests_are_not_pooled():
    with pytest.raises(errors.InputError, match=r"line 4: .* also on line 2.* --by"):
        read_data(DATA / "upworthy_counts.csv")


def test_log():
    data = read_data(DATA / "obd_men_log.csv")[None]
    frame = pd.read_csv(DATA / "obd_men_log.csv")
    assert data.binary and data.sums.sum() == 46
    assert data.arms == tuple(map(str, range(34)))
    assert data.row_arms.tolist() == [*frame.arm]
    assert data.row_rewards.tolist() == [*frame.reward]


def test_duels():
    data = read_data(DATA / "llmfao_duels.csv")[None]
    frame = pd.read_csv(DATA / "llmfao_duels.csv")
    assert (len(data.items), len(data.arms), np.count_nonzero(data.counts)) == (59, 1711, 927)
    score = frame.winner.map({"left": 1, "tie": 0.5, "right": 0})
    expected = pd.concat([score, 1 - score]).groupby([*frame.left, *frame.right]).sum()
    first, second = np.triu_indices(59, 1)
    wins = np.bincount(first, data.sums, 59) + np.bincount(second, data.counts - data.sums, 59)
    np.testing.assert_allclose(wins, expected[list(data.items)])
