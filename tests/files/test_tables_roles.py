"""Layouts that the values decide, and the advice for tables that could mean several things."""

import datetime
import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import purex
from purex.cli.main import main
from purex.errors import InputError
from purex.files.tables import read_data

NOISE = np.random.default_rng(0).random((60, 3)).round(4).tolist()


def table(header, row, size=60):
    return "\n".join([header, *(row(i, *NOISE[i]) for i in range(size))]) + "\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text, **options):
        Path("data.csv").write_text(text, encoding="utf-8")
        return read_data("data.csv", **options)[None]

    return read


@pytest.mark.parametrize(
    ("text", "layout", "means"),
    [
        ("rownames,weight,feed\n1,2,hay\n2,4,hay\n3,7,oat\n", "log", {"hay": 3, "oat": 7}),
        (",count,spray\n1,2,A\n2,4,A\n3,7,B\n", "log", {"A": 3, "B": 7}),
        ("tool,run,time\nx,1,2\nx,2,3\ny,1,7\n", "log", {"x": 2.5, "y": 7}),
        ("treat,purchase\n0,0\n1,1\n0,1\n1,1\n", "log", {"0": 0.5, "1": 1}),
        ("model,score\na,C\na,I\nb,C\nb,P\n", "log", {"a": 0.5, "b": 0.75}),
        ("variant,converted\na,0\nnull,1\n(not set),\nnone,1\n", "log", {"a": 0, "none": 1}),
        ("variant,visitors,bounces\na,40,10\nb,40,20\n", "counts", {"a": 0.25, "b": 0.5}),
        ("variant,users,conversion rate\na,200,5%\nb,200,6%\n", "counts", {"a": 0.05, "b": 0.06}),
        ("ad,views,CTR (%)\na,1000,0.5\nb,1000,0.8\n", "counts", {"a": 0.005, "b": 0.008}),
        ("model,n,accuracy\na,10,0.5\nb,10,0.8\n", "counts", {"a": 0.5, "b": 0.8}),
        ("variant,successes,failures\na,1,9\nb,2,8\n", "counts", {"a": 0.1, "b": 0.2}),
        ("variant,conversions,failures\na,1,9\nb,2,8\n", "counts", {"a": 0.1, "b": 0.2}),
        (",count,mean,std\na,9,1.0,1\nb,9,2.0,1\n", "summaries", {"a": 1, "b": 2}),
        (",win,stderr,n_total,avg_len\na,7,1,9,500\nb,8,1,9,400\n", "summaries", {"a": 7, "b": 8}),
        ("arm,n,mean,sd\nplain,20,0,0\nTotal,20,1,0\n", "summaries", {"plain": 0, "Total": 1}),
        ("shop,1 star,2 stars,3 stars\nx,10,0,10\ny,0,5,15\n", "ratings", {"x": 2, "y": 2.75}),
        ("id,text,a,b\n1,Why?,0,1\n2,How?,1,1\n", "wide", {"a": 0.5, "b": 1}),
        ("question,partial,full\nq1,,0\nq2,1,1\n", "wide", {"partial": 1, "full": 0.5}),
        ("a,b,winner_a,winner_b,winner_tie\ny,x,1,0,0\nx,y,0,0,1\n", "duels", {"x vs y": 0.25}),
        (
            "home_team,away_team,home_score,away_score\nx,y,3,1\ny,x,2,2\n",
            "duels",
            {"x vs y": 0.75},
        ),
    ],
)
def test_tables_that_can_mean_only_one_thing(read, text, layout, means):
    data = read(text)
    assert data.layout == layout and layout in data.reading
    assert dict(zip(data.arms, data.means, strict=True)) == pytest.approx(means)


def test_spreads_agree(read):
    for column, value in (("sd", 2), ("stderr", 0.5), ("variance", 4)):
        assert read(f"model,n,mean,{column}\na,16,3,{value}\n").squares.tolist() == [60]
    assert read("model,mean,sd\na,3,2\n", n=16).squares.tolist() == [60]


def test_ratings_are_their_rewards(read):
    data = read("variant,1,2,3\nx,10,0,10\ny,0,5,15\n")
    assert data.scale == (1, 3) and data.squares[1] == pytest.approx(
        20 * np.var([2] * 5 + [3] * 15)
    )


def test_a_blank_day_is_passed_over_for_every_arm(read):
    data = read("day,arm,n,clicks\n1,a,9,5\n1,b,9,1\n2,a,,\n2,b,50,50\n3,a,8,1\n3,b,8,2\n")
    assert data.periods == ("1", "3") and data.sums.tolist() == [6, 3] and "blank" in data.notes[0]


@pytest.mark.parametrize(
    "days",
    [
        ["2025-12-30 23:59", "2026-01-02T08:00:00Z", "2026-01-13"],
        ["12/30/2025", "1/2/2026", "1/13/2026"],
        ["30.12.2025", "02.01.2026", "13.01.2026"],
        ["Dec 30, 2025", "Jan 2, 2026", "13 Feb 2026"],
        ["1767139140", "1767340800000", "1768262400"],
    ],
)
def test_periods_come_in_order_of_time(read, days):
    rows = [f'"{days[day]}",{arm},{day}\n' for day in (1, 2, 0, 1) for arm in "ab"]
    counts, means, _ = read("timestamp,arm,reward\n" + "".join(rows)).period_totals()
    assert counts[:, 0].tolist() == [1, 2, 1] and means[:, 1].tolist() == [0, 1, 2]


@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M:%S", "%m/%d/%Y %I:%M %p", "seconds"])
def test_each_moment_of_a_long_log_has_its_day(read, form):
    start = datetime.datetime(2026, 3, 13, 22, 30, tzinfo=datetime.UTC)
    moments = [start + datetime.timedelta(seconds=4 * i) for i in range(2500)]
    rows = (
        f"{x.timestamp() if form == 'seconds' else x.strftime(form)},{'ab'[i % 2]},1\n"
        for i, x in enumerate(moments)
    )
    data = read("timestamp,arm,reward\n" + "".join(rows))
    assert data.row_periods.tolist() == [moment.day - 13 for moment in moments]


def test_lines_are_counted_through_many_blocks(read):
    rows = ['a,1,"two\nlines"\n' if i % 300 == 0 else "b,0,\n" for i in range(1000)]
    with pytest.raises(InputError, match="line 1007, column 'reward'"):
        read("arm,reward,note\n" + "".join(rows) + '\na,x,\nb,1,"open\n')


def test_ids_and_their_repeats(read):
    data = read("task,doc_id,model,score\ns,0,a,1\nt,0,a,0\ns,0,b,1\ns,0,a,0\n")
    assert data.units == ("s / 0", "t / 0")
    np.testing.assert_equal(data.score_table(), [[0.5, 1], [0, np.nan]])
    assert read("user,arm,reward\nu,a,1\n,a,0\n,a,1\nv,b,1\n").row_units.tolist() == [0, 1, 2, 3]


# Each table has its options, and the means that the first advice must lead to.
DOUBTFUL = [
    (table("exposed2,bought", lambda i, *x: f"{i % 2},{int(i % 4 == 1)}"), "", [0, 0.5]),
    ("page,shown,bought\nx,1000,50\ny,1000,60\n", "", [0.05, 0.06]),
    ("llm,mmlu,gsm8k,hard\nalpha,0.7,0.5,0.1\nbeta,0.6,0.4,0.3\n", "", None),
    ("model,mmlu,gsm8k\nalpha,0.7,0.5\nbeta,0.6,0.4\n", "", [0.6, 0.5]),
    (table("len,supp,dose", lambda i, x, *_: f"{x},{'VO'[i % 2]},{i % 3}"), "", None),
    (table('size,"it\'s, odd",a=b', lambda i, x, y, _: f"{'SM'[i % 2]},{x},{y}"), "", None),
    (table("arm,score,value", lambda i, *x: f"{'ab'[i % 2]},{i % 2},{x[0]}"), "", [0, 1]),
    ("command,mean,stddev,user,system\nx,0.5,0.1,0.4,0.1\ny,0.2,0.1,0.1,0.05\n", "", [0.5, 0.2]),
    ("test,arm,n,clicks\n1,a,5,1\n1,b,5,2\n2,a,5,3\n2,b,5,1\n", "", None),
    ("day,arm,n,clicks\n1,a,5,1\n1,b,5,1\n2,a,15,3\n2,b,15,4\n", "", [0.2, 0.25]),
    ("arm,n,rate\na,1000,5.2\nb,1000,6.1\n", "", [0.052, 0.061]),
    ("variant,shown,clicks\na,1000,50\nb,1000,60\n", "", [0.05, 0.06]),
    ("variant,samples,threads,score\na,25,1,10.5\nb,25,1,11.5\n", "", None),
    ("arm,users,revenue\na,10,200\nb,10,300\n", "", None),
    ("arm,reward\na,1\na,NA\nb,0\n", "", [1, 0]),
    ("arm;reward\na;1,234\nb;2\n", "--family gaussian", [1234, 2]),
    ("arm,reward\na,1\na,3\nb,2\n", "", [2, 2]),
    ("arm,reward\na,0.1\nb,0.2\n", "", [0.1, 0.2]),
    ("left,right,winner\nx,y,1\ny,x,1\n", "", [0.5]),
    ("k,a,b\n1,1,0\n2,0,0\n3,1,0\n", "", [2 / 3, 0]),
    ("old,test,new\n1,0,1\n0,0,1\n", "", None),
    ("item,a,b,average\n1,1,0,0.5\n2,1,0,0.5\n", "", [1, 0]),
    (table("item,length,x,other", lambda i, x, y, z: f"{i},{900 * x:.0f},{y},{z}"), "", None),
    ("arm,value,ms\na,low,1\na,high,3\nb,low,5\n", "--family gaussian", [2, 5]),
    ("variant,visitors,rate\na,20000,0.52\nb,20000,0.61\n", "", [0.52, 0.61]),
    ("arm,value,Freq\na,0,90\na,5,10\nb,1,80\nb,6,20\n", "--family gaussian", [0.5, 2]),
    (table("saw_new_page,bought", lambda i, *x: f"{i % 2},{int(i % 4 == 1)}"), "", [0, 0.5]),
    ("arm,count,mean\na,100,0.52\nb,100,0.61\n", "", [0.52, 0.61]),
    ("model,passed,failed,timeouts\na,30,10,60\nb,20,20,60\n", "", [0.3, 0.2]),
    ("model,games,wins,losses\na,100,30,10\nb,50,20,20\n", "", [0.3, 0.4]),
    (table("group,mouse,score", lambda i, *x: f"g{i % 2},m{i % 6},{i % 2}"), "", [0, 1]),
    (
        table("arm,sex,outcome,Freq", lambda i, *x: f"a{i % 2},{'mf'[i // 4]},{i // 2 % 2},9", 8),
        "",
        [0.5, 0.5],
    ),
]


@pytest.mark.parametrize(("text", "options", "means"), DOUBTFUL, ids=range(len(DOUBTFUL)))
def test_every_piece_of_advice_works(tmp_path, capsys, text, options, means):
    (tmp_path / "data.csv").write_text(text, encoding="utf-8")
    command = ["analyze", str(tmp_path / "data.csv"), "--json", *shlex.split(options)]
    assert main(command) == 2
    lines = capsys.readouterr().err.splitlines()
    advice = [line for line in lines if line.startswith("    --")]
    assert advice[-1] == lines[-1]
    for words in advice:
        status, printed = main([*command, *shlex.split(words)]), capsys.readouterr()
        assert status == 0, (words, printed.err)
        if means and words is advice[0]:
            assert json.loads(printed.out)["means"] == pytest.approx(means)


def test_advice_in_python_is_python():
    data = {"page": ["x", "y"], "shown": [1000, 1000], "bought": [50, 60]}
    with pytest.raises(InputError) as raised:
        purex.analyze(data)
    advice = [line for line in str(raised.value).splitlines() if line.startswith("    ")]
    results = [
        eval(f"analyze(data, {words})", {"analyze": purex.analyze, "data": data})
        for words in advice
    ]
    assert results[0].means.tolist() == [0.05, 0.06]


def test_a_count_that_may_be_in_thousands(read):
    text = "variant,visitors,rate\na,950,4.5%\nb,9.000,5.5%\n"
    with pytest.raises(InputError, match="could be 9 or 9000"):
        read(text)
    assert read(text, decimal=".").counts.tolist() == [950, 9]
    assert read(text.replace("9.000", '"9,000"')).counts.tolist() == [950, 9000]
    data = read("variant,visitors,rate\na,9.000,4.5%\nb,8.000,5.5%\n")
    assert any("read as 9. If it is 9000" in note for note in data.notes)


def test_a_learning_rate_is_no_share_of_successes(read):
    data = read("model,n,learning_rate,accuracy\na,500,0.3,0.5\nb,500,0.1,0.9\n")
    assert data.means.tolist() == [0.5, 0.9]
    with pytest.raises(InputError):
        read("model,n,learning_rate,f1\na,500,0.3,0.5\nb,500,0.1,0.9\n")


def test_units_within_arms_count_once_or_are_asked_about(read):
    def log(name, size, header="group,{},score"):
        return table(header.format(name), lambda i, x, *_: f"{'ab'[i % 2]},m{i % size},{x}")

    assert read(log("cage_id", 6)).one_for_each_unit().counts.tolist() == [3, 3]
    with pytest.raises(InputError, match=r"(?s)--columns id=mouse.*--columns ignore=mouse"):
        read(log("mouse", 6))
    pupils = table("student,school,group,score", lambda i, x, *_: f"{i},{i % 6},g{i % 2},{x}")
    with pytest.raises(InputError, match="--columns id=school"):
        read(pupils)
    # Values that all the arms share, or one value for each arm, are no such units.
    assert read(log("mouse", 5)).row_units is read(log("cage_id", 2)).row_units is None
    assert "id=country_id" in " ".join(read(log("country_id", 5)).notes)


@pytest.mark.parametrize(
    ("header", "rows", "successes"),
    [
        ("visitors,rate", "20000,0.52 20000,0.61", None),
        ("views,ctr", "198731,0.08 201144,0.09", None),
        ("visitors,rate", '"20.000","0,52" "20.000","0,61"', None),
        # No whole number is 0.52% of 1,000.
        ("visitors,rate", "1000,0.52 1000,0.61", [520, 610]),
        ("visitors,rate", "20000,0.05 20000,0.06", [1000, 1200]),
        ("visitors,rate", "20000,0.52% 20000,0.61%", [104, 122]),
        ("n,accuracy", "20000,0.52 20000,0.61", [10400, 12200]),
        ("visitors,leads,rate", "19873,103,0.52 20110,123,0.61", [103, 123]),
        ("visitors,leads,rate", "19873,10340,0.52 20110,12300,0.61", [10340, 12300]),
    ],
)
def test_a_rate_is_not_taken_for_a_hundred_times_itself(read, header, rows, successes):
    text = "variant,{}\na,{}\nb,{}\n".format(header, *rows.split())
    if successes:
        assert read(text).sums.tolist() == successes
        return
    with pytest.raises(InputError, match=r"(?s)--columns rate=.*--columns percent="):
        read(text)


@pytest.mark.parametrize(
    ("header", "variance"),
    [
        ("mean,other,latency_std", None),
        ("quality,other,latency_std", None),
        ("mean_score,latency,latency_sd", None),
        ("mean,stderr,latency_std", 16 * 3**2),
        ("mean,latency_std,score_std", 5**2),
        ("latency_ms,other,std_latency", 5**2),
    ],
)
def test_a_mean_goes_only_with_its_own_spread(read, header, variance):
    text = f"model,n,{header}\na,16,7.5,3,5\n"
    if variance:
        data = read(text)
        assert (data.means[0], data.squares[0]) == (7.5, 15 * variance)
        return
    with pytest.raises(InputError):
        read(text)


def test_advice_on_other_roles_offers_both_scales_of_a_rate(read):
    with pytest.raises(InputError, match=r"(?s)trials=shown,rate=ctr.*trials=shown,percent=ctr"):
        read("variant,shown,ctr\na,20000,0.52\nb,20000,0.61\n")


def test_a_chosen_mean_finds_its_spread(read):
    text = "model,n,mean,std,latency,latency_std\na,16,7.5,3,20,5\n"
    assert read(text, columns={"mean": "latency"}).squares.tolist() == [15 * 5**2]


def test_a_draw_is_half_a_win():
    table = {"bot": ["a", "b"], "wins": [30, 300], "losses": [10, 200], "draws": [960, 500]}
    result = purex.analyze(table)
    assert result.counts.tolist() == [1000, 1000] and result.means == pytest.approx([0.51, 0.55])
    assert "between 0 and 1" in " ".join(result.assumptions)


@pytest.mark.parametrize(
    ("header", "outcomes"),
    [
        ("arm,outcome,Freq", [0, 1]),
        ("arm,reward,count", [0, 1]),
        ("variant,converted,users", [0, 1]),
        ("Var1,Var2,Freq", [0, 1]),
        ("model,ok,0", [0, 1]),
        ("shop,stars,n", [-1, 2.5, 5]),
    ],
)
def test_a_frequency_table_is_its_log(read, header, outcomes):
    sizes = iter([90, 80, 13, 20, 7, 41])
    rows = [(arm, x, next(sizes)) for x in outcomes for arm in "ab"]
    tally = read(header + "".join(f"\n{arm},{x},{size}" for arm, x, size in rows))
    log = read("arm,reward" + "".join(f"\n{arm},{x}" * size for arm, x, size in rows))
    for field in ("counts", "means", "squares", "binary", "integral", "low", "high"):
        assert getattr(tally, field) == pytest.approx(getattr(log, field))


def test_frequencies_by_date_and_beyond_a_range(read):
    rows = "1,a,0,9 1,a,1,1 1,b,0,5 1,b,1,5 2,a,0,3 2,a,1,1 2,b,0,8 2,b,1,0"
    counts, means, _ = read("day,arm,outcome,count\n" + rows.replace(" ", "\n")).period_totals()
    assert counts.tolist() == [[10, 10], [4, 8]]
    np.testing.assert_allclose(means, [[0.1, 0.5], [0.25, 0]])
    tally = {"arm": list("aabb"), "reward": [0, 5, 0, 5], "count": [90, 3, 90, 9]}
    for options in ({"family": "bounded"}, {"family": "bounded", "cap": 2}):
        with pytest.raises(InputError):
            purex.analyze(tally, **options)


def test_a_log_with_a_column_called_frequency_is_a_log(read):
    text = table("arm,reward,frequency", lambda i, x, *_: f"{'ab'[i % 2]},{x:.0f},{i % 7}")
    assert read(text).counts.tolist() == [30, 30]


@pytest.mark.parametrize(
    "text",
    [
        "command,mean,stddev,min,max\nx,0.5,0.1,0.4,0.7\ny,0.2,0.1,0.1,0.3\n",
        "variant,shown,clicks\na,1000,50\nb,1000,60\n",
        "arm,users,revenue\na,10,200\nb,10,300\n",
        "arm,count,mean,cost\na,100,5.2,3\nb,100,6.1,4\n",
    ],
)
def test_totals_are_not_offered_as_wide_tables(read, text):
    with pytest.raises(InputError) as raised:
        read(text)
    assert "wide" not in str(raised.value) and "successes=cost" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "arms"),
    [
        ("control_group,test_group\n0,1\n1,1\n0,1\n0,0\n1,0\n", "control_group test_group"),
        ("claude,gemini\n0,1\n1,1\n0,1\n0,0\n", "claude gemini"),
        ("city,red,green\nOslo,0.2,0.4\nLima,0.5,0.7\n", "red green"),
        ("nginx_latency,caddy_latency\n12,14\n11,19\n", "nginx_latency caddy_latency"),
        ("heapsort,bubblesort\n1.5,140.2\n1.7,150.9\n", "heapsort bubblesort"),
        (table("tea,coffee", lambda i, x, y, _: f"{1 + 4 * x:.0f},{1 + 4 * y:.0f}"), "tea coffee"),
    ],
    ids=range(6),
)
def test_small_wide_tables_need_no_options(read, text, arms):
    assert read(text).arms == tuple(arms.split())


def test_rewards_in_several_units_are_refused(read):
    text = "name,score,time_unit\nquick,900,us\nslow,2,ms\n"
    with pytest.raises(InputError, match=r"(?s)several units.*--columns ignore=time_unit"):
        read(text)
    assert read(text, columns={"ignore": "time_unit"}).means.tolist() == [900, 2]
    assert read(text.replace("us", "ms")).means.tolist() == [900, 2]


def test_a_models_size_is_no_number_of_trials(read):
    assert read("model,size,accuracy\na,7000,0.61\nb,13000,0.66\n").counts.tolist() == [1, 1]
    assert read("model,size,correct\na,70,7\nb,130,26\n").counts.tolist() == [70, 130]


def test_a_cross_table_holds_failures_and_successes(read):
    assert read("variant,False,True\na,90,10\nb,80,20\n").means.tolist() == [0.1, 0.2]


def test_fewer_failures_may_be_better():
    result = purex.analyze({"model": ["a", "b"], "total": [900, 900], "failed": [5, 90]})
    assert any("--minimize" in note for note in result.notes)
