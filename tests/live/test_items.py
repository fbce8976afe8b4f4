"""An experiment with shared items."""

import collections
import dataclasses
import itertools
import math
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import purex
from purex.engine.engine import Engine
from purex.live.items.shuffle import Shuffle

QUESTION = purex.BestArm(3, purex.Bernoulli())
_rng = np.random.default_rng(0)
TABLE = (_rng.random((300, 1)) + 0.3 * _rng.random((300, 3)) < [0.5, 0.7, 0.6]).astype(float)
BEST = int(TABLE.mean(axis=0).argmax())


def new(store=None, items=300, **settings):
    return purex.Experiment(QUESTION, 0.05, seed=1, store=store, items=items, **settings)


def finish(experiment, table=TABLE, batch=4):
    """Score whatever is asked for, and return the cells."""
    cells = []
    while tickets := experiment.tickets("open") or experiment.ask(batch):
        experiment.settle({ticket: table[ticket.item_index, ticket.arm] for ticket in tickets})
        cells += [(ticket.arm, ticket.item_index) for ticket in tickets]
    assert len(set(cells)) == len(cells)
    return cells


def test_the_shuffle_never_changes_and_is_uniform():
    assert [Shuffle(805, 7).index_at(place) for place in range(4)] == [171, 167, 149, 643]
    assert Shuffle(10**15, 7).index_at(3) > 10**9
    orders = collections.Counter(
        tuple(map(Shuffle(5, seed, first=[3]).index_at, range(5))) for seed in range(4800)
    )
    assert set(orders) == {(3, *rest) for rest in itertools.permutations([0, 1, 2, 4])}
    assert all(abs(count - 200) < 4 * math.sqrt(200) for count in orders.values())


def test_every_arm_walks_one_order_and_scores_less_than_the_table():
    experiment = new(items=[f"q{i}" for i in range(300)])
    cells = finish(experiment)
    walks = sorted(([item for arm, item in cells if arm == k] for k in range(3)), key=len)
    assert all(walk == walks[-1][: len(walk)] for walk in walks)
    assert all(ticket.item == f"q{ticket.item_index}" for ticket in experiment.tickets())
    result = experiment.result()
    assert (result.decided, result.answer, result.samples) == (True, BEST, len(cells))
    assert len(cells) < TABLE.size / 2


def test_the_differences_from_a_control_hold_the_tables_own():
    experiment = new()
    finish(experiment)
    for arm, _, low, high in experiment.result(control="0").differences:
        assert -1 < low <= (TABLE[:, arm] - TABLE[:, 0]).mean() <= high < 1


def test_a_table_whose_columns_tie_ends_as_tied():
    table = np.array([[1, 0, 0], [0, 1, 0], [1, 1, 0]] * 4)
    experiment = new(items=12)
    finish(experiment, table)
    result = experiment.result()
    assert (result.decided, result.tied, experiment.ask(5)) == (False, True, [])


def test_late_and_failed_tickets_score_each_cell_once_across_reopenings(tmp_path):
    new(tmp_path / "t.db").close()
    rng, is_decided = np.random.default_rng(2), False
    while not is_decided:
        with purex.Experiment.open(tmp_path / "t.db") as experiment:
            experiment.ask(60)
            for ticket in reversed(experiment.tickets("open")):
                if (chance := rng.random()) < 0.15:
                    experiment.fail(ticket)
                elif chance < 0.8:
                    experiment.tell(ticket, TABLE[ticket.item, ticket.arm])
            result, tickets = experiment.result(), experiment.tickets()
        is_decided = result.decided
    live = [(t.arm, t.item) for t in tickets if t.state != "failed"]
    assert len(set(live)) == len(live)
    assert {(t.arm, t.item) for t in tickets if t.state == "failed"} & set(live)
    assert (result.answer, result.samples) == (BEST, sum(t.state == "told" for t in tickets))


def test_a_cell_that_always_fails_ends_the_run_with_a_note():
    experiment = new(items=20)
    while tickets := experiment.ask(3):
        for ticket in tickets:
            experiment.fail(ticket) if ticket.arm == 1 else experiment.tell(ticket, 1)
    result = experiment.result()
    assert not (result.decided or result.tied)
    assert any("failed 10 times for arm 1" in note for note in result.notes)


def test_an_interrupted_engine_is_built_again(monkeypatch):
    experiment = new(max_cost=10_000)
    experiment.settle({t: TABLE[t.item, t.arm] for t in experiment.ask(9)})
    ask, calls = Engine.ask, itertools.count()
    with monkeypatch.context() as patch:
        patch.setattr(Engine, "ask", lambda self: ask(self) if next(calls) < 2 else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            experiment.ask(5)
    finish(experiment)
    assert len({(t.arm, t.item) for t in experiment.tickets()}) == len(experiment.tickets())
    result = experiment.result()
    assert (result.answer, experiment._state.ledger.left()) == (BEST, 10_000 - result.cost)


def test_costs_and_limits_hold_with_several_scores_a_call(tmp_path):
    question = purex.make("safe-best-arm", n_items=2, cap=0.5, family="bernoulli")
    settings = {"items": 50, "costs": [1, 2.5], "max_cost": 20, "store": tmp_path / "t.db"}
    with purex.Experiment(question, **settings) as experiment:
        tickets = experiment.ask(100)
        assert 17.5 < sum([1, 2.5][ticket.action] for ticket in tickets) <= 20
        experiment.settle({ticket: [1, 0] for ticket in tickets[1:]}, failed=tickets[:1])
    with purex.Experiment.open(tmp_path / "t.db") as experiment:
        assert experiment.tickets()[1].item == tickets[1].item
        experiment.settle({ticket: [1, 0] for ticket in experiment.ask(100)})
        result = experiment.result()
    assert 17.5 < result.cost <= 20
    assert result.counts.sum() == 2 * result.samples


def test_endless_items_count_up():
    experiment = new(items=math.inf)
    assert [ticket.item for ticket in experiment.ask(30) if ticket.arm == 0][:3] == [0, 1, 2]
    assert experiment.result().about == "population"


@dataclasses.dataclass
class Question:
    text: str
    vector: np.ndarray


def test_a_store_knows_its_items_again(tmp_path):
    def questions():
        return [Question(f"q{i}", np.arange(2000.0)) for i in range(5)]

    with new(tmp_path / "t.db", items=questions()) as experiment:
        [ticket] = experiment.ask()
    with purex.Experiment.open(tmp_path / "t.db", items=questions()) as experiment:
        assert experiment.tickets()[0].item.text == ticket.item.text
    with purex.Experiment.open(tmp_path / "t.db") as experiment:
        experiment.tell(ticket.id, 1)
        with pytest.raises(purex.InputError, match="items="):
            experiment.ask()
    changed = questions()
    changed[2].vector[1000] = 0
    for items in (changed, questions()[::-1], questions()[1:], 5):
        with pytest.raises(purex.InputError, match="was made with"):
            purex.Experiment.open(tmp_path / "t.db", items=items)

    plain = [{"text": "=1+1"}, "東京", [1.5, None]]
    new(tmp_path / "plain.db", items=plain).close()
    with purex.Experiment.open(tmp_path / "plain.db") as experiment:
        assert list(experiment.items) == plain
    with pytest.raises(purex.InputError, match="could not recognise item 0"):
        new(tmp_path / "opaque.db", items=[object()])
    assert not (tmp_path / "opaque.db").exists()


@pytest.mark.parametrize(
    "settings",
    [
        *({"items": items} for items in (0, 2.5, True, "abc", [], {1, 2}, iter([1]))),
        {"items": None, "about": "items"},
        {"items": math.inf, "about": "items"},
        {"about": "all"},
        {"stopping": "mixture"},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(purex.InputError, match="items"):
        new(**settings)


def test_scores_in_hand_are_never_asked_for(tmp_path):
    partial = np.where(np.random.default_rng(3).random((300, 1)) < 0.15, TABLE, np.nan)
    in_hand = {(arm, item) for item, arm in np.argwhere(~np.isnan(partial)).tolist()}
    with new(tmp_path / "t.db") as experiment:
        experiment.add_scores(partial)
        with pytest.raises(purex.InputError, match="all at once"):
            experiment.add_scores(partial)
    with purex.Experiment.open(tmp_path / "t.db") as experiment:
        cells = finish(experiment)
        result = experiment.result()
    assert not in_hand & set(cells)
    assert len(cells) < len(finish(new()))
    assert (result.answer, result.samples) == (BEST, len(cells) + len(in_hand))
    assert result.cost == len(cells)


def test_the_first_rows_of_a_sorted_list_are_not_taken_for_a_random_sample():
    table = np.array([[1, 0, 0]] * 80 + [[0, 1, 0]] * 220, dtype=float)
    experiment = new()
    experiment.add_scores({(arm, item): table[item, arm] for arm in range(3) for item in range(80)})
    assert all(item >= 80 for _, item in finish(experiment, table))
    assert (experiment.result().decided, experiment.result().answer) == (True, 1)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (TABLE[:100], "300 by 3"),
        (TABLE * 2, r"Item \d+"),
        ({(0, 300): 1}, "at most 299"),
        ({("x", 0): 1}, "no arm"),
        ({(0, 0): 1, ("0", 0): 1}, "two scores"),
    ],
)
def test_bad_scores_in_hand_are_refused(table, cause):
    with pytest.raises(purex.InputError, match=cause):
        new().add_scores(table)


def test_items_do_not_mix_with_totals_or_periods():
    for call in (lambda e: e.add(0, 1), lambda e: e.split(), lambda e: e.add_arm("x")):
        with pytest.raises(purex.InputError, match="item"):
            call(new())


WORKER = """
import sys, purex
experiment = purex.Experiment.open(sys.argv[1])
while tickets := experiment.ask(2):
    for ticket in tickets:
        experiment.tell(ticket, ticket.item % 2)
        print(ticket.id, flush=True)
"""


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
def test_racing_processes_share_no_cell_and_lose_no_score_when_killed(tmp_path):
    new(tmp_path / "t.db", items=100_000).close()
    command = [sys.executable, "-c", WORKER, tmp_path / "t.db"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as one,
        subprocess.Popen(command, stdout=subprocess.PIPE) as other,
    ):
        try:
            heard = [worker.stdout.readline() for worker in (one, other) for _ in range(20)]
        finally:
            for worker in (one, other):
                worker.send_signal(signal.SIGKILL)
        heard += [*one.stdout, *other.stdout]
    with purex.Experiment.open(tmp_path / "t.db") as experiment:
        experiment.ask(5)
        tickets = experiment.tickets()
    assert {int(line) for line in heard} <= {t.id for t in tickets if t.state == "told"}
    assert len({(ticket.arm, ticket.item) for ticket in tickets}) == len(tickets)


UNKNOWN = purex.BestArm(2, purex.Gaussian("unknown"))


def order_of(count, seed):
    """The items in the order that an experiment with this seed walks them."""
    shuffle = Shuffle(count, purex.Experiment(QUESTION, seed=seed)._config.seed)
    return [shuffle.index_at(place) for place in range(count)]


def test_a_rare_large_difference_is_waited_for():
    a = np.random.default_rng(0).normal(100, 20, 400)
    table = np.column_stack([a, a + 1 - 60 * (np.arange(400) < 12)])
    for seed in range(4):
        result = purex.run(UNKNOWN, lambda arm, item: table[item, arm], items=400, seed=seed)
        assert (result.decided, result.answer) == (True, 0)


def test_a_withheld_arm_stays_in_contention_and_its_early_losses_do_not_count():
    table = np.column_stack([np.zeros(4000), np.random.default_rng(0).normal(1, 0.1, 4000)])
    table[order_of(4000, 0)[100::10], 0] = 50
    settings = {"pull": lambda arm, item: table[item, arm], "items": 4000, "seed": 0}
    early = purex.run(UNKNOWN, budget=60, **settings)
    assert (early.withheld_arms, early.contenders) == ((0,), (0, 1))
    assert early.smallest_epsilon == math.inf
    assert purex.run(UNKNOWN, **settings).answer == 0


@pytest.mark.parametrize("family", [purex.Bernoulli(), purex.Gaussian(0.25)])
@pytest.mark.parametrize("wins", [40, 41])
def test_complete_columns_override_the_bets(family, wins):
    """Arm 0 has all its wins on the first items of the shuffle."""
    table = np.zeros((100, 2))
    order = order_of(100, 0)
    table[order[:40], 0] = table[order[-wins:], 1] = 1
    experiment = purex.Experiment(purex.BestArm(2, family), items=100, seed=0)
    experiment.add_scores(table, at_random=False)
    result = experiment.result()
    assert (result.decided, result.tied) == (wins == 41, wins == 40)
    assert result.tied or (result.answer, result.contenders) == (1, (1,))


@pytest.mark.parametrize(("place", "is_decided"), [(3, False), (250, True)])
def test_nothing_is_bought_beyond_a_lost_cell_that_is_needed(place, is_decided):
    experiment, lost = new(), (0, order_of(300, 1)[place])
    while tickets := experiment.ask(1):
        cell = tickets[0].arm, tickets[0].item
        experiment.fail(*tickets) if cell == lost else experiment.tell(*tickets, TABLE[cell[::-1]])
    result = experiment.result()
    assert result.decided == is_decided and result.samples <= 3 * (place + 1)
    assert is_decided or "no later item" in " ".join(result.notes)


def test_a_frames_index_places_its_rows_or_is_refused():
    names, frame = [f"q{i}" for i in range(300)], pd.DataFrame(TABLE, columns=list("abc"))
    frame.loc[20:] = np.nan
    experiment = new(items=names, arms=list("abc"))
    for labels in (range(1, 301), [0] * 300, ["other", *names[1:]]):
        with pytest.raises(purex.InputError, match="reset_index"):
            experiment.add_scores(frame.set_axis(labels))
    experiment.add_scores(frame.iloc[::-1])
    assert set(experiment._state.engine.in_hand.indices) == set(range(20))


@pytest.mark.parametrize("item", [20240101, 10**30])
def test_a_far_score_of_endless_items_is_refused_before_it_is_stored(tmp_path, item):
    with new(tmp_path / "t.db", math.inf) as experiment, pytest.raises(purex.InputError):
        experiment.add_scores({(0, item): 1})
    with purex.Experiment.open(tmp_path / "t.db") as experiment:
        assert len(experiment.ask(1)) == 1


def test_scores_that_could_not_be_found_in_the_shuffle_are_refused_at_once():
    experiment = purex.Experiment(purex.BestArm(2, purex.Bernoulli()), items=10**7)
    scores = {(0, index): 1 for index in range(50)}
    with pytest.raises(purex.InputError, match="at most 2,000,000 items"):
        experiment.add_scores(scores, at_random=False)
    experiment.add_scores(scores, at_random=True)
    assert experiment.result().samples == 50
