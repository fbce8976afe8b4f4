"""`purex.analyze`, and the comparison that a table's ids, dates and gaps call for."""

import json

import numpy as np
import pandas as pd
import pytest

import purex
from purex.cli.main import main

COUNTS = pd.DataFrame({"variant": list("abc"), "n": [5000] * 3, "conversions": [250, 500, 400]})
# The new arm is worse on each day, but had its traffic on the good ones.
RAMP = pd.DataFrame(
    {
        "date": np.repeat(["2026-03-09", "2026-03-10", "2026-03-11"], 2),
        "variant": ["new", "old"] * 3,
        "visitors": [1000, 9000, 5000, 5000, 9000, 1000],
        "conversions": [20, 450, 750, 1000, 1500, 210],
    }
)


def said(result):
    return " ".join([*result.notes, *result.warnings])


def close_scores(size=400):
    """Items vary far more than the arms differ."""
    rng = np.random.default_rng(0)
    ease = rng.uniform(0.05, 0.9, size)
    return pd.DataFrame({"item": range(size), "a": ease, "b": ease + rng.uniform(0, 0.06, size)})


def test_a_frame_gives_what_the_command_does(tmp_path, capsys):
    COUNTS.to_csv(tmp_path / "t.csv", index=False)
    result = purex.analyze(COUNTS, delta=0.05, control="a")
    command = ["analyze", str(tmp_path / "t.csv"), "--delta", "0.05", "--control", "a"]
    assert main(command) == 0 and capsys.readouterr().out.strip() == str(result).strip()
    assert result.source in " ".join(str(result).split())
    assert main([*command, "--json"]) == 0
    lift = json.loads(capsys.readouterr().out)["lifts"][0]
    assert lift["name"] == "b" and 0 < lift["low"] < lift["estimate"] == pytest.approx(1)


def test_a_question_in_each_form(tmp_path):
    (tmp_path / "p.toml").write_text('structure = "top-m"\nm = 2\nfamily = "bernoulli"\n')
    results = [
        purex.analyze(COUNTS, "top-m", m=2),
        purex.analyze(COUNTS, tmp_path / "p.toml"),
        purex.analyze(COUNTS, purex.TopM(3, 2, purex.Bernoulli())),
    ]
    assert {(r.decided, r.answer, r.arms, r.statistic) for r in results} == {
        (True, (1, 2), ("a", "b", "c"), results[0].statistic)
    }
    ordered = purex.analyze(COUNTS, purex.BestArm(4, purex.Bernoulli()), arms=list("dcba"))
    assert ordered.counts.tolist() == [0, 5000, 5000, 5000] and not ordered.decided
    each = purex.analyze(RAMP, by="date")
    assert [r.arms[r.answer] for r in each.values()] == ["old"] * 3


def test_pulls_with_a_ready_structure():
    pulls = {"model": ["x", "y"] * 2, "quality": [1, 0, 1, 0], "speed": [0, 1, 0, 1]}
    result = purex.analyze(pulls, purex.ParetoSet(2, 2, purex.Bernoulli()))
    assert result.item_names == ("x", "y") and result.means.tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dleta": 0.1}, "Did you mean 'delta'"),
        ({"control": "z"}, "no arm 'z'"),
        ({"about": "items"}, "needs them to be paired"),
        ({"structure": purex.BestArm(2, purex.Bernoulli())}, "has 3 arms and BestArm has 2"),
        ({"structure": purex.BestArm(3, purex.Bernoulli()), "epsilon": 1}, "give it to BestArm"),
    ],
)
def test_bad_options(arguments, message):
    with pytest.raises(purex.InputError, match=message):
        purex.analyze(COUNTS, **arguments)


def test_dates_are_compared_within_in_any_order_of_rows():
    log = RAMP.loc[RAMP.index.repeat(RAMP.visitors)]
    log = log.assign(converted=log.groupby(level=0).cumcount() < log.conversions)
    log = log[["date", "variant", "converted"]].sample(frac=1, random_state=0)
    results = [purex.analyze(data) for data in (RAMP, RAMP.iloc[[4, 1, 2, 5, 0, 3]], log)]
    for result in results:
        assert result.decided and result.arms[result.answer] == "old" and result.n_periods == 3
        assert result.statistic == pytest.approx(results[0].statistic)
        assert not result.failed_assumptions
    pooled = purex.analyze(RAMP, stopping="mixture")
    assert pooled.arms[pooled.answer] == "new" and "The split changes" in said(pooled)


def test_shared_items_are_paired_in_a_wide_table_and_in_a_log():
    wide = close_scores()
    log = wide.melt("item", var_name="model", value_name="score").sample(frac=1, random_state=0)
    for data in (wide, log):
        result = purex.analyze(data, family="bounded")
        assert result.decided and result.arms[result.answer] == "b"
        assert result.about == "population" and "paired" in said(result)
    (gain,) = purex.analyze(log, family="bounded", control="a").differences
    assert 0 < gain.low < gain.estimate == pytest.approx((wide.b - wide.a).mean())
    assert gain.estimate < gain.high < 0.1
    assert not purex.analyze(wide, family="bounded", stopping="mixture").decided
    assert not purex.analyze(wide[:20], family="bounded").decided
    assert purex.analyze(wide[:20], family="bounded", about="items").decided


def test_arms_are_compared_on_the_items_that_they_share():
    is_easy = np.arange(600) % 2 == 0
    luck = np.random.default_rng(0).random(600)
    partial = np.where(is_easy, luck < 0.7, np.nan)
    data = {"question": np.arange(600), "partial": partial, "full": is_easy & (luck < 0.95)}
    result = purex.analyze(pd.DataFrame(data))
    assert result.decided and result.arms[result.answer] == "full"
    assert f"full {np.mean(luck[is_easy] < 0.95):.3g}, partial" in said(result)
    assert "easier" in said(purex.analyze(pd.DataFrame(data), stopping="mixture"))


def test_columns_that_were_listed_on_their_own_are_not_paired():
    rng = np.random.default_rng(3)
    scores = {"a": rng.random(300).tolist(), "b": (0.02 + 0.98 * rng.random(300)).tolist()}
    for data in ({k: sorted(x) for k, x in scores.items()}, scores | {"a": scores["a"][:200]}):
        result = purex.analyze(data, family="bounded")
        assert not result.decided and result.about is None and "not taken for" in said(result)


def test_an_id_that_recurs_is_one_unit():
    users = pd.DataFrame({"user_id": range(40), "variant": list("ab") * 20})
    users["converted"] = users.user_id < np.where(users.variant == "a", 16, 26)
    log = users.loc[users.index.repeat(50)]
    result = purex.analyze(log)
    assert not result.decided and result.counts.tolist() == [20, 20] and "recur" in said(result)
    assert purex.analyze(log, stopping="mixture").failed_assumptions
    assert purex.analyze(log, family="poisson").failed_assumptions
    assert purex.analyze(log, columns={"ignore": "user_id"}).decided


def test_a_few_users_in_both_arms_are_only_pointed_out():
    log = {"user": [*range(199), 0], "variant": list("ab") * 100, "converted": [0, 1] * 100}
    result = purex.analyze(log)
    assert result.decided and "same ids are in both arms (1 of 199)" in said(result)


@pytest.mark.parametrize(("chance", "warns"), [(0.75, True), (0.5, False)])
def test_a_side_that_wins_is_pointed_out(chance, warns):
    wins = np.random.default_rng(0).random(400) < chance
    duels = {"left": list("yx") * 200, "right": list("xy") * 200}
    result = purex.analyze(duels | {"winner": np.where(wins, "left", "right").tolist()})
    assert (f"left side wins {wins.mean():.0%}" in said(result)) == warns


def test_ranges_and_the_hint_to_minimize():
    log = {"model": list("ab") * 3, "latency_ms": [5, 9, 6, -1, 7, 8]}
    result = purex.analyze(log, family="gaussian")
    assert result.ranges.tolist() == [[5, 7], [-1, 9]] and "--minimize" in said(result)
    assert "--minimize" not in said(purex.analyze(log, family="gaussian", minimize=True))


def test_ratings_are_bounded_by_their_scale():
    result = purex.analyze({"shop": ["x", "y"], "1": [90, 10], "2": [50, 50], "3": [10, 90]})
    assert (
        result.decided and result.answer == 1 and "between 1 and 3" in " ".join(result.assumptions)
    )


@pytest.mark.parametrize("arrangement", ["as listed", "shuffled", "by day"])
def test_successes_first_with_a_running_id_are_not_paired(arrangement):
    days = 2 if arrangement == "by day" else 1
    wins = [np.tile(np.arange(1000) < n, days) for n in (515, 485)]
    log = pd.DataFrame({"arm": np.repeat(["a", "b"], 1000 * days), "reward": np.ravel(wins) * 1})
    log["id"] = log.groupby("arm").cumcount()
    if arrangement == "by day":
        log["date"] = np.where(log.id < 1000, "2026-03-09", "2026-03-10")
    result = purex.analyze(log.sample(frac=1, random_state=0) if arrangement == "shuffled" else log)
    assert not result.decided and result.about is None and "sorted" in said(result)


def test_pairing_warns_if_the_arms_had_other_dates():
    log = close_scores().melt("item", var_name="arm", value_name="reward")
    for is_late, warns in ((log.arm == "b", True), (log.item % 2 == 0, False)):
        dated = log.assign(date=np.where(is_late, "2026-03-14", "2026-03-09"))
        result = purex.analyze(dated, family="bounded")
        assert result.about == "population"
        assert any("better periods" in warning for warning in result.warnings) == warns


def test_differences_that_are_all_alike_are_no_evidence():
    a = np.random.default_rng(0).normal(100, 20, 30)
    table = pd.DataFrame({"id": range(30), "a": a, "b": a + 1})
    result = purex.analyze(table, family="gaussian", control="a")
    assert not result.decided and "same amount" in said(result)
    assert result.contenders == (0, 1) and result.differences[0].low < -a.std()


def test_an_arm_with_no_rewards_leads_by_no_more_than_the_range():
    result = purex.analyze(COUNTS, purex.BestArm(4, purex.Bernoulli()), arms=list("abcd"))
    assert 0.8 < result.smallest_epsilon <= 1
    counts = pd.DataFrame({"variant": ["a"], "n": [3], "conversions": [0]})
    result = purex.analyze(counts, purex.BestArm(2, purex.Bernoulli()), arms=list("ab"))
    assert result.smallest_epsilon <= 1


def test_the_control_is_that_of_the_question_in_every_test():
    table = {"test": [1, 1, 2, 2], "variant": ["new", "old", "old", "new"], "n": [5000] * 4}
    table["conversions"] = [500, 250, 250, 500]
    for result in purex.analyze(table, "beats-control", control="old", by="test").values():
        assert result.decided and [result.arms[arm] for arm in result.answer] == ["new"]


def test_a_withheld_result_describes_no_answer(tmp_path, capsys):
    table = RAMP.rename(columns={"visitors": "n", "conversions": "mean"}).assign(sd=2)
    table.to_csv(tmp_path / "t.csv", index=False)
    assert main(["analyze", str(tmp_path / "t.csv"), "--family", "gaussian", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["description"] == "no answer can be given"
