"""The five layouts, and files as people save them."""

import statistics

import numpy as np
import pytest

from purex import limits
from purex.errors import InputError
from purex.files.tables import read_data

LOG = "arm,reward\nold,1.5\nCafé,1234.25\nold,-0.5\nCafé,2\n"
COUNTS = "arm,trials,successes\n"
DUELS = "left,right,winner\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        path = tmp_path / "data.csv"
        path.write_bytes(text.encode(encoding))
        datasets = read_data(path, **options)
        return datasets if "by" in options else datasets[None]

    return read


def rows(data):
    pairs = zip(data.row_arms, data.row_rewards, strict=True)
    return [(data.arms[arm], reward) for arm, reward in pairs]


@pytest.mark.parametrize(
    "text",
    [
        LOG,
        LOG.replace("\n", "\r\n"),
        LOG.replace("\n", "\r"),
        LOG.replace(",", "\t"),
        LOG.replace(",", " , "),
        LOG.replace(",", ";"),
        LOG.replace(",", ";").replace(".", ","),
        "sep=;\n" + LOG.replace(",", ";"),
        "Results, week 3\n\n# exported today\n" + LOG,
        LOG.replace("\n", "\n\n,\n"),
        LOG.replace("\n", ",,\n"),
        LOG.replace("arm,reward", " VARIANT ,Score (points)"),
        LOG.replace("old,-0.5", "arm,reward\nold,−0.5"),
        LOG.replace("1234.25", '"$1,234.25"').replace("-0.5", "(0.5)"),
        LOG.replace("1234.25", "１２３４．２５"),
        LOG.replace("Café,2", "Cafe\u0301,2"),
        'arm,reward\n"old" , "1,5"\nCafé,"1.234,25"\nold,"-0,5"\nCafé,2',
        "arm;reward\nold;1,5\nCafé;1\u00a0234,25\nold;-5E-1\nCafé;2\n",
        'note,reward,arm\n"a\nb",1.5,old\n,1234.25,Café\n,-0.5,old\n,2,Café\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_dialects_give_the_clean_result(read, text, encoding):
    assert rows(read(text, encoding)) == [
        ("old", 1.5),
        ("Café", 1234.25),
        ("old", -0.5),
        ("Café", 2),
    ]


def test_log_statistics(read):
    data = read(LOG, "cp1252")
    assert (data.layout, data.arms, data.counts.tolist()) == ("log", ("old", "Café"), [2, 2])
    assert data.means.tolist() == [0.5, 618.125]
    assert data.squares.tolist() == [2, statistics.variance([1234.25, 2])]
    assert (data.low, data.high, data.binary, data.integral) == (-0.5, 1234.25, False, False)
    assert (data.row_arms.dtype, data.row_rewards.dtype) == (np.int32, np.float64)


def test_squares_survive_a_large_offset(read):
    rewards = (1e9 + np.random.default_rng(0).normal(size=500)).tolist()
    data = read("arm,reward\n" + "".join(f"a,{x!r}\nb,0.1\n" for x in rewards))
    assert data.squares[0] == pytest.approx(499 * statistics.variance(rewards), rel=1e-9)
    assert (data.means[1], data.squares[1]) == (0.1, 0)


def test_yes_no_and_percentages(read):
    data = read("group,converted\na,TRUE\na,no\nb, Yes\nb,1\n")
    assert data.binary and data.means.tolist() == [0.5, 1]
    assert read("arm;score\na;5,7 %\nb;100%\n").means.tolist() == [0.057, 1]


def test_numbered_arms_come_in_order(read):
    data = read("arm,reward\n10,1\n2,0\n")
    assert data.arms == ("2", "10") and rows(data) == [("10", 1), ("2", 0)]


@pytest.mark.parametrize(
    ("text", "options", "means"),
    [
        ("arm,reward\na,1.234\nb,950\n", {}, [1.234, 950]),
        ("arm\treward\na\t1.234\nb\t2.345\n", {}, [1.234, 2.345]),
        ("arm;reward\na;1.234\nb;0,5\n", {}, [1234, 0.5]),
        ("arm;reward\na;1.234\nb;0.5\n", {}, [1.234, 0.5]),
        ("arm;reward\na;1,234\nb;2\n", {"decimal": ","}, [1.234, 2]),
        ("arm;reward\na;1,234\nb;2\n", {"decimal": "."}, [1234, 2]),
        (COUNTS + 'a,"10,000",50\nb,"2,000","1,000"\n', {}, [0.005, 0.5]),
        ("arm;trials;successes\na;10.000;50\nb;2.500;5\n", {}, [0.005, 0.002]),
    ],
)
def test_the_file_settles_its_decimal_mark(read, text, options, means):
    assert read(text, **options).means.tolist() == means


def test_a_log_its_counts_and_its_summary_agree(read):
    rewards = {"a": [0, 0, 1, 0], "b": [1, 1, 0]}
    log = read("arm,reward\n" + "".join(f"{k},{x}\n" for k, xs in rewards.items() for x in xs))
    counts = read("Variant,Visitors,Conversions\na,4,1\nb,3,2\nTotal,7,3\n")
    summary = read(
        "arm,n,mean,sd\n"
        + "".join(
            f"{k},{len(x)},{statistics.mean(x)},{statistics.stdev(x)}\n" for k, x in rewards.items()
        )
    )
    for data in (counts, summary):
        assert data.arms == log.arms and data.row_arms is None
        for field in ("counts", "means", "squares"):
            np.testing.assert_allclose(getattr(data, field), getattr(log, field))
    assert counts.binary and not summary.binary
    assert counts.notes == ("Rows of totals, first on line 4, are left out.",)


def test_batches_are_pooled(read):
    data = read("day,arm,trials,successes\n1,a,10,1\n1,b,10,5\n2,a,10,3\n2,b,10,4\n")
    assert (data.counts.tolist(), data.sums.tolist()) == ([20, 20], [4, 9])
    data = read("lot,arm,n,mean,sd\nx,a,3,2,1\ny,a,1,10,\nx,b,0,,\n", columns={"batch": "lot"})
    assert data.counts.tolist() == [4, 0] and np.isnan(data.means[1])
    assert data.squares[0] == pytest.approx(3 * statistics.variance([1, 2, 3, 10]))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a,b\n1,\nNA,0.5\n3,4\n", {}),
        ("Scores\nitem,a,b\n1,1\n2,-,0.5\n3,3,4\n", {}),
        (",a,b\n0,1,\n1,,0.5\n2,3,4\n", {}),
        ("city;a;;b\nx;1;;\ny;;;0,5\nz;3;;4\n", {}),
        ("k,a,b\n1,1,\n2,,0.5\n3,3,4\n", {"columns": {"id": "k"}}),
        ("a,age,b\n1,9,\n,9,0.5\n3,9,4\n", {"columns": {"arms": ["a", "b"]}}),
    ],
)
def test_wide_tables_with_gaps(read, text, options):
    data = read(text, **options)
    assert data.layout == "wide" and rows(data) == [("a", 1), ("b", 0.5), ("a", 3), ("b", 4)]


def test_control_and_treatment_columns_are_arms(read):
    assert read("control,treatment\n1,2\n").arms == ("control", "treatment")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (DUELS + "y,x,left\nx,y,TIE\nz,y,right\n", {}),
        ("model_a,model_b,winner\ny,x,model_a\nx,y,tie (bothbad)\nz,y,B\n", {}),
        ("first,second,winner\ny,x,Y\nx,y,draw\nz,y,y\n", {}),
        ("left,right,p\ny,x,1\nx,y,0.5\nz,y,0\n", {"columns": {"score": "p"}}),
    ],
)
def test_duels(read, text, options):
    data = read(text, **options)
    assert (data.items, data.arms) == (("x", "y", "z"), ("x vs y", "x vs z", "y vs z"))
    assert rows(data) == [("x vs y", 0), ("x vs y", 0.5), ("y vs z", 1)]
    assert not data.binary
    assert rows(data.arranged(["z", "w", "y", "x"])) == [
        ("y vs x", 1),
        ("y vs x", 0.5),
        ("z vs y", 0),
    ]


def test_winners_and_losers(read):
    assert rows(read("winner,loser\ny,x\nx,y\n")) == [("x vs y", 0), ("x vs y", 1)]


def test_other_rows_tell_an_item_called_a_from_side_a(read):
    assert read("a,b,winner\nB,A,A\nC,A,C\n").row_rewards.tolist() == [1, 0]
    assert read("a,b,winner\nB,A,A\nC,D,A\n").row_rewards.tolist() == [0, 1]


def test_by_and_named_columns(read):
    text = "site,drug,pain\nn,p,1\ns,q,2\nn,r,3\n"
    tests = read(text, by="Site", columns={"arm": "drug", "reward": "PAIN"})
    assert {key: rows(data) for key, data in tests.items()} == {
        "n": [("p", 1), ("r", 3)],
        "s": [("q", 2)],
    }


def test_arranged(read):
    data = read(LOG).arranged(["new", "café", "old"])
    assert data.counts.tolist() == [0, 2, 2] and data.sums.tolist() == [0, 1236.25, 1]
    assert data.row_arms.tolist() == [2, 1, 2, 1]
    with pytest.raises(InputError, match=r"no arm 'old'\. Did you mean 'older'"):
        data.arranged(["new", "café", "older"])


def test_known_names_are_not_questioned(read):
    data = read("arm,reward\nGo,1\nGO,0\nmean,1\n", names=["Go", "GO", "mean"])
    assert data.arms == ("Go", "GO", "mean")
    with pytest.raises(InputError, match="Both 'Go' and 'GO'"):
        data.arranged(["go", "mean"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("arm,reward\n", "no rows"),
        ("T\n\n" + LOG + "old,\n", "line 8, column 'reward': the value is missing"),
        *(
            (LOG + f"old,{bad}\n", "line 6.* not a number")
            for bad in ["nan", "inf", "1_0", "1.2.3"]
        ),
        (LOG + "old,1e999\n", "line 6.* too large"),
        (LOG + ",1\n", "line 6.* name is missing"),
        (LOG + "old,0,5\n", "line 6: the row has 3 cells"),
        ("arm,reward,note\na,1,\nb,0,5,\n", "line 3: the row has 4 cells"),
        (LOG + '"old,1\nold,2\n', "line 6: a quotation mark"),
        ('arm,reward,note\na,1,"\nb,0,"\n', "line 2: quotation marks join lines 2 to 3"),
        ('arm,reward\n"a\nb",1\nc,x\n', "line 4"),
        (LOG + "OLD,1\n", "line 6.*'OLD' is nearly 'old' on line 2"),
        (LOG + "old.,1\n", "line 6.* nearly 'old'"),
        (LOG + "Total,7\n", "line 6.* sum up"),
        (LOG + "old,\x1b[2J\n", r"'\\x1b\[2J' is not a number"),
        ("old,3\n" + LOG, "line 1: this looks like data"),
        ("arm;reward\na;1,234\nb;2\n", r"line 2.* could be 1234 or 1\.234"),
        ("arm\treward\na\t1.234\nb\t950\n", "line 2.* could be"),
        ("arm;reward\na;0,5\nb;1.5\n", r"line 3.* is a comma \(line 2 has '0,5'\)"),
        ("arm,reward\na,5%\nb,7\n", "line 3.* different units"),
        ("arm,reward\na,$5\nb,7€\n", "line 3.* different units"),
        ("arm,rewrd\n0,1\n1,0\n", "no column is recognised as 'reward'"),
        ("arm,score,value\na,1,2\n", "each of 'score', 'value' could be the 'reward'"),
        ("arm,users,revenue\na,10,200\n", "'users' suggests that a row sums up"),
        ("arm,n,mean\na,10,2\n", "recognised as 'sd'"),
        (COUNTS + "a,5,6\n", "line 2: there are 6 successes in only 5"),
        (COUNTS + "a,100,5%\n", "line 2.* not a count"),
        (COUNTS + "a,-1,0\n", "line 2.* not a count"),
        (COUNTS + "a,12.500,1\n", "line 2.* could be"),
        (COUNTS + "a,5,1\na,5,2\n", "line 3.* also on line 2"),
        (COUNTS + "a,5,1\nb,5,2\ntotal,10,4\n", "line 4.* not their sum"),
        ("day,arm,n,clicks\n1,a,5,1\n2,a,9,3\n", "running totals"),
        ("arm,n,mean,sd\na,5,1,-1\n", "line 2.* negative"),
        ("arm,n,mean,sd\na,5,1,\n", "line 2.* missing"),
        ("0.5,0.2\n0.1,0.3\n", "line 1: this looks like data"),
        ("a,1\nb,0\nc,1\n", "line 1: this looks like data"),
        ("drug,age,pain\np,30,1\np,40,2\n", "'drug': its names recur"),
        ("k,a,b\n1,1,0\n2,0,0\n3,1,1\n", "'k': it counts upwards"),
        ("old,test,new\n1,0,1\n", "'test': it is named like a label"),
        ("item,a,b,average\n1,1,0,0.5\n", "'average': it seems to sum up"),
        ("item,a,b\n1,1,0\nMean,1,0\n", "line 3.* sum up"),
        ("item,a,a\n1,1,0\n", "two columns are called 'a'"),
        (DUELS + "x,x,left\n", "line 2.* itself"),
        (DUELS + "x,y,z\n", "line 2.*'z' is not 'x', 'y'"),
        (DUELS + "x,y,1\n", "role 'score'"),
        ("a,b,winner\nB,A,A\n", "line 2.* could be an item's name"),
    ],
)
def test_doubtful_files_give_the_line_and_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layout": "logs"}, "Did you mean 'log'"),
        ({"layout": "counts"}, "recognised as 'trials' or 'successes'"),
        ({"columns": {"rewrd": "x"}}, "Did you mean 'reward'"),
        ({"columns": {"reward": "rewards"}}, "no column 'rewards'. Did you mean 'reward'"),
        ({"columns": {"reward": "arm", "arm": "arm"}}, "two roles"),
        ({"columns": {"reward": "a", "left": "b"}}, "No layout has"),
        ({"by": "test"}, "no column 'test'"),
        ({"decimal": ";"}, "decimal must be"),
        ({"decimal": ","}, "line 2.*--decimal says so"),
        ({"sheet": "one"}, "not a workbook"),
    ],
)
def test_bad_options(read, options, message):
    with pytest.raises(InputError, match=message):
        read(LOG, **options)


def test_the_limit_on_arms(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ARMS", 4)
    with pytest.raises(InputError, match=r"line 6.* more than 4 different names"):
        read("arm,reward\n" + "".join(f"{arm},1\n" for arm in range(9)))
    with pytest.raises(InputError, match="4 items make 6 pairs"):
        read(DUELS + "a,b,tie\nc,d,tie\n")
