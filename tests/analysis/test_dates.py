"""Tables whose dates cannot be put in order, or cannot be compared within."""

import numpy as np
import pandas as pd
import pytest

import purex


@pytest.mark.parametrize("label", ["{:%b %d}", "{:%d/%m}", "batch {:%a %j}"])
def test_the_order_of_rows_has_no_say_where_labels_are_not_dates(label):
    days = [label.format(day) for day in pd.date_range("2026-03-20", periods=20)]
    table = pd.DataFrame({"date": days * 2, "variant": np.repeat(["a", "b"], 20), "n": 1000})
    table["conversions"] = np.random.default_rng(0).binomial(1000, 0.05, 40)
    by_reward = table.sort_values(["variant", "conversions"], ascending=[True, False])
    assert purex.analyze(by_reward).statistic == purex.analyze(table).statistic


@pytest.mark.parametrize("shares", [[0.1, 0.9], np.linspace(0.42, 0.58, 30)])
def test_a_ramp_that_cannot_be_compared_within_dates_gets_no_verdict(shares):
    rows = [
        (day, arm, round(1000 * own), 10 * day - (arm == "new"), 2)
        for day, share in enumerate(shares)
        for arm, own in (("old", 1 - share), ("new", share))
    ]
    table = pd.DataFrame(rows, columns=["day", "variant", "n", "mean", "sd"])
    options = {"family": "gaussian", "columns": {"batch": "day"}}
    result = purex.analyze(table, control="old", **options)
    assert not (result.decided or result.lifts) and "--variances" in result.warnings[-1]
    assert result.failed_assumptions
    for text in (str(result), result._repr_html_()):
        assert "Ruled out" not in text and "leading answer" not in text
    result = purex.analyze(table, variances=4, **options)
    assert result.decided and result.arms[result.answer] == "old"
