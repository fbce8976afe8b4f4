"""Where no rule is named, an experiment bets, unless it is given earlier data."""

import json

import pytest

import purex
from purex.cli.main import main

STRUCTURE = purex.BestArm(3, purex.Bernoulli())
BETTING = ("fws-blocks", "betting")
GENERAL = ("fws-guarded", "mixture")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trial.db"


def rules_of(experiment):
    result = experiment.result()
    return result.sampling, result.stopping


def add_earlier(experiment):
    experiment.add([0, 1, 2, 1], [0, 1, 0, 1])
    experiment.add_summary(2, 10, 0.4)


def play(experiment):
    """The arms and the evidence of sixty more pulls."""
    for _ in range(12):
        tickets = experiment.ask(5)
        experiment.settle({t: float(t.id * 7 % 10 < (3, 6, 4)[t.arm]) for t in tickets})
    return [ticket.arm for ticket in experiment.tickets()], experiment.result().statistic


def under(rules):
    """How an experiment goes that names these rules; with earlier data, if they take it."""
    experiment = purex.Experiment(STRUCTURE, sampling=rules[0], stopping=rules[1])
    if rules == GENERAL:
        add_earlier(experiment)
    return play(experiment)


@pytest.mark.parametrize("has_store", [False, True])
def test_earlier_data_changes_the_rules_even_after_a_look(path, has_store):
    with purex.Experiment(STRUCTURE, store=path if has_store else None) as experiment:
        assert experiment.ask(0) == []
        experiment.add([], [])
        experiment.add_summary(0, 0, 0.0)
        with pytest.raises(purex.InputError):
            experiment.add([0, 1], [0, 7])
        assert rules_of(experiment) == BETTING
        add_earlier(experiment)
        assert rules_of(experiment) == GENERAL
        assert play(experiment) == under(GENERAL) != under(BETTING)


def test_the_change_is_seen_after_reopening_and_by_one_who_has_the_store_open(path):
    with purex.Experiment(STRUCTURE, store=path) as first:
        assert rules_of(first) == BETTING
        with purex.Experiment.open(path) as second:
            add_earlier(second)
        assert play(first) == under(GENERAL)
    with purex.Experiment.open(path) as third:
        assert rules_of(third) == GENERAL
        assert third.result().statistic == under(GENERAL)[1]


def test_another_s_first_ticket_fixes_the_rules(path):
    with purex.Experiment(STRUCTURE, store=path) as first, purex.Experiment.open(path) as second:
        second.ask()
        with pytest.raises(purex.InputError, match="before the first ticket"):
            add_earlier(first)
        assert rules_of(first) == BETTING


def test_earlier_data_that_cannot_be_written_changes_no_rule(path):
    with purex.Experiment(STRUCTURE, store=path) as experiment:
        query = experiment._store.connection.query
        query("PRAGMA max_page_count = 1")
        with pytest.raises(purex.StoreError, match="full"):
            experiment.add([0, 1, 2] * 1000, [0, 1] * 1500)
        query("PRAGMA max_page_count = 1000")
        assert rules_of(experiment) == BETTING
        assert play(experiment) == under(BETTING)


@pytest.mark.parametrize("named", [{"stopping": "betting"}, {"sampling": "fws-blocks"}])
def test_a_rule_that_was_named_is_never_replaced(named):
    experiment = purex.Experiment(STRUCTURE, **named)
    with pytest.raises(purex.InputError, match="Use 'mixture', or name no rule"):
        add_earlier(experiment)
    assert rules_of(experiment) == BETTING


def test_rules_given_to_open_must_be_those_in_force(path):
    purex.Experiment(STRUCTURE, store=path).close()
    with pytest.raises(purex.InputError, match=r"chose the stopping rule 'betting'.*without stopp"):
        purex.Experiment.open(path, stopping="mixture")
    with purex.Experiment.open(path, stopping="betting") as experiment:
        add_earlier(experiment)
    purex.Experiment.open(path, sampling=purex.GuardedFWS(), stopping="mixture").close()
    with pytest.raises(purex.InputError, match="chose the sampling rule 'fws-guarded'"):
        purex.Experiment.open(path, sampling="fws-blocks")


def test_the_command_start_follows_the_same_rule(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.toml").write_text('structure="best-arm"\nfamily="bernoulli"\narms=["a","b"]')
    (tmp_path / "old.csv").write_text("arm,reward\na,1\nb,0\na,0\nb,0\n")
    for store, options, rules in (("1.db", [], BETTING), ("2.db", ["--data", "old.csv"], GENERAL)):
        assert main(["start", "p.toml", store, *options]) == 0
        assert main(["status", store, "--json"]) == 0
        status = json.loads(capsys.readouterr().out.splitlines()[-1])
        assert (status["sampling"], status["stopping"]) == rules
    assert main(["start", "p.toml", "3.db", "--data", "old.csv", "--stopping", "betting"]) == 2
    assert not (tmp_path / "3.db").exists()


@pytest.mark.parametrize(
    ("structure", "rules"),
    [
        (purex.BestArm(11, epsilon=0.3), GENERAL),
        (purex.TopM(50, 5, epsilon=0.3), GENERAL),
        (purex.BestArm(10, epsilon=0.3), BETTING),
        (purex.BestArm(50), BETTING),
        (purex.BestArm(50, purex.Bounded(), epsilon=0.1), BETTING),
        (purex.BeatsControl(50), GENERAL),
        (purex.BeatsControl(5), BETTING),
    ],
)
def test_many_short_comparisons_are_left_to_the_mixture(structure, rules):
    assert rules_of(purex.Experiment(structure)) == rules


def test_such_a_race_may_still_go_by_period():
    assert len(purex.Experiment(purex.BestArm(50, epsilon=0.3)).split()) == 50
