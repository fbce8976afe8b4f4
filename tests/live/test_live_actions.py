"""Experiments whose pulls reveal several arms, hide some, or have costs."""

import dataclasses
import math
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pytest
from with_actions import Cascade, Listed, PooledCascade, PooledSubsets

import purex
from purex.engine.engine import Engine
from purex.engine.result import result_of
from purex.live import run as run_module

SETS = [(0, 1), (1, 2), (3, 2, 0), (3,)]
COSTS = [1.0, 0.3, 2.5, 0.7]
NAMES = ["a", "b", "c", "d"]
CLICKS = [0.15, 0.6, 0.3, 0.1, 0.2, 0.05, 0.25]
GENERAL = {"sampling": "fws-guarded"}
NOISE = np.random.default_rng(0).random((6000, 7))

# Each is a structure and its costs. The last two have too many actions to be listed.
PROBLEMS = {
    "costs": (purex.BestArm(4, purex.Bernoulli()), COSTS),
    "sets": (Listed(SETS, purex.Bernoulli()), COSTS),
    "cascade": (Cascade(4, 2), None),
    "pooled cascade": (PooledCascade(7, 4), None),
    "pooled sets": (PooledSubsets(12, 4), None),
}
every_problem = pytest.mark.parametrize(("structure", "costs"), PROBLEMS.values(), ids=PROBLEMS)
both_rules = pytest.mark.parametrize("rules", [{}, GENERAL], ids=["default", "general"])


class Dependent(Listed):
    independent = False


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trial.db"


def outcome(structure, number, action):
    """What the pull with this number gives. Arm 1 is the best."""
    arms = structure.actions()[action]
    rewards = np.array([NOISE[number, arm % 7] < CLICKS[min(arm, 6)] for arm in arms], dtype=float)
    if not isinstance(structure, Listed):
        return rewards[0]
    seen = structure.are_seen(action, rewards)
    return tuple(r if is_seen else None for r, is_seen in zip(rewards.tolist(), seen, strict=True))


def puller(structure, pulled):
    def pull(action):
        pulled.append(action)
        return outcome(structure, len(pulled), action)

    return pull


def play_late(experiment, rounds):
    """Ask for batches. Tell all but two open tickets, backwards, and fail every seventh."""
    for _ in range(rounds):
        experiment.ask(5)
        for ticket in reversed(experiment.tickets("open")[:-2]):
            if ticket.id % 7:
                experiment.tell(ticket, outcome(experiment.structure, ticket.id, ticket.action))
            else:
                experiment.fail(ticket)


def assert_same(first, second):
    assert first.tickets() == second.tickets()
    # A result's basis holds its structure, and structures are equal only to themselves.
    results = (dataclasses.asdict(each.result()) | {"basis": 0} for each in (first, second))
    np.testing.assert_equal(*results)


def test_a_ticket_names_its_action_and_a_plain_one_is_as_it_was():
    experiment = purex.Experiment(Listed(SETS), arms=NAMES, **GENERAL)
    ticket = next(t for t in experiment.ask(4) if t.action == 2)
    assert (ticket.arms, ticket.name) == ((3, 2, 0), "d + c + a")
    assert isinstance(ticket, purex.Ticket)
    assert "action=2, arms=(3, 2, 0), name='d + c + a'" in repr(ticket)
    doses = purex.make("safe-best-arm", n_items=2, cap=0.3)
    tickets = purex.Experiment(doses, arms=["low", "high"], **GENERAL).ask(2)
    assert [(t.name, t.arms) for t in tickets] == [("low", (0, 1)), ("high", (2, 3))]
    _, plain = purex.Experiment(purex.BestArm(2), costs=[1, 2], **GENERAL).ask(2)
    assert (plain, plain.action, plain.arms) == (purex.Ticket(2, 1, "1"), 1, (1,))
    assert dataclasses.astuple(plain) == (2, 1, "1", "open", None)


@both_rules
@every_problem
def test_a_run_pulls_what_the_engine_does_and_adds_it_up(structure, costs, rules, monkeypatch):
    monkeypatch.setattr(run_module, "_MOST_SETTLED_TICKETS", 10)
    pulled = []
    result = purex.run(structure, puller(structure, pulled), 0.1, 400, costs=costs, **rules)
    engine = Engine(structure, 0.1, costs=costs, **rules)
    engine.restart(0)
    by_arm = [[] for _ in range(structure.n_arms)]
    for number, action in enumerate(pulled, 1):
        assert engine.ask() == action
        rewards = np.array(outcome(structure, number, action), dtype=float, ndmin=1)
        engine.observe(action, *rewards)
        for arm, reward in zip(structure.actions()[action], rewards, strict=True):
            by_arm[arm] += [] if math.isnan(reward) else [reward]
    assert result.samples == len(pulled) > 20
    assert result.pulls.tolist() == np.bincount(pulled, minlength=len(structure.actions())).tolist()
    assert result.counts.tolist() == list(map(len, by_arm))
    assert result.means == pytest.approx(list(map(np.mean, by_arm)))
    assert result.cost == pytest.approx(sum(costs[a] if costs else 1 for a in pulled))
    assert result.answer == 1
    simulated = result_of(engine.monitor, "")
    assert (simulated.samples, simulated.cost) == pytest.approx((result.samples, result.cost))
    assert simulated.pulls is None or simulated.pulls.tolist() == result.pulls.tolist()


@both_rules
@every_problem
def test_reopening_and_sharing_a_store_change_nothing(structure, costs, rules, path):
    settings = {"delta": 1e-3, "seed": 0, "costs": costs, "max_cost": 60.2, **rules}
    straight = purex.Experiment(structure, **settings)
    with purex.Experiment(structure, store=path, **settings) as watcher:
        for turn in range(8):
            play_late(straight, 3)
            with purex.Experiment.open(path, structure=structure) as reopened:
                play_late(watcher if turn % 3 == 1 else reopened, 3)
        assert_same(watcher, straight)
        assert watcher.ask() == straight.ask()


@pytest.mark.parametrize("page", [1, 4])
def test_a_pull_s_events_may_be_read_apart(path, monkeypatch, page):
    structure = Cascade(4, 2)
    settings = {"costs": np.linspace(0.2, 3, 12), "max_cost": 20, **GENERAL}
    straight = purex.Experiment(structure, **settings)
    with purex.Experiment(structure, store=path, **settings) as stored:
        for experiment in (straight, stored):
            play_late(experiment, 8)
    monkeypatch.setattr("purex.storage.store._EVENTS_PER_READ", page)
    with purex.Experiment.open(path, structure=structure) as reopened:
        for experiment in (straight, reopened):
            experiment.settle(failed=experiment.tickets("open"))
            play_late(experiment, 2)
        assert_same(reopened, straight)


@pytest.mark.parametrize(
    ("rewards", "cause"),
    [
        ([1, 0], "3 rewards, in order from arm d to arm a; got 2"),
        ([1, 0, 1, 0], "got 4"),
        (1, "in a list; got 1"),
        (None, "in a list; got None"),
        ("101", "in a list"),
        ({0: 1, 1: 1, 2: 1}, "in a list"),
        (np.ones((3, 1)), "for arm d is not a number"),
        ([1, None, 0], "for arm c is missing"),
        (np.array([1, math.nan, 0]), "nan for arm c"),
        ((1, 0, 2), "2 for arm a"),
    ],
)
def test_a_bad_outcome_is_named_and_nothing_is_recorded(rewards, cause):
    experiment = purex.Experiment(Listed(SETS, purex.Bernoulli()), arms=NAMES, **GENERAL)
    tickets = experiment.ask(4)
    bad = next(t for t in tickets if t.action == 2)
    good = {t: [0] * len(t.arms) for t in tickets if t != bad}
    with pytest.raises(purex.InputError) as caught:
        experiment.settle(good | {bad: rewards})
    assert str(caught.value).startswith(f"Ticket {bad.id} (action 2, d + c + a): ")
    assert cause in str(caught.value)
    assert experiment.tickets("open") == tickets


def test_an_outcome_counts_once_in_any_form_and_cannot_change():
    experiment = purex.Experiment(Cascade(3, 2), **GENERAL)
    clicked, unseen = experiment.ask(2)
    with pytest.raises(purex.InputError, match="nan"):
        experiment.tell(clicked, [1, math.nan])
    forms = [1, None], (True, None), np.array([1.0, None]), np.ma.array([1, 0], mask=[0, 1])
    assert [experiment.settle({clicked: form}) for form in forms] == [1, 0, 0, 0]
    with pytest.raises(purex.InputError, match=r"already has the rewards \(1.0, None\)"):
        experiment.tell(clicked, [1, 0])
    experiment.tell(unseen, [None, None])
    assert [t.reward for t in experiment.tickets("told")] == [(1.0, None), (None, None)]
    result = experiment.result()
    assert (result.samples, result.counts.sum(), result.cost) == (2, 1, 2)


def test_each_arm_s_reward_is_checked_by_its_own_family(path):
    structure = purex.BestArm(2, [purex.Bernoulli(), purex.Poisson()])
    with purex.Experiment(structure, store=path, **GENERAL) as experiment:
        experiment.add_summary(1, 10, 4.0)
        first, second = experiment.ask(2)
    with purex.Experiment.open(path) as experiment:
        assert experiment._store.header["extensions"] == {"families": True}
        with pytest.raises(purex.InputError, match="Bernoulli"):
            experiment.tell(first, 3)
        experiment.settle({first: 1, second: 1})


def test_an_open_ticket_holds_back_the_pulls_after_it():
    experiment = purex.Experiment(Listed([(0, 1)], purex.Bernoulli()), **GENERAL)
    tickets = experiment.ask(200)
    experiment.settle({t: [0, 1] for t in tickets if t.id != 3})
    held = experiment.result()
    assert (held.decided, held.blocking_ticket) == (False, 3)
    assert (held.samples, held.samples_used, held.counts.tolist()) == (199, 2, [199, 199])
    experiment.fail(3)
    result = experiment.result()
    assert (result.decided, result.answer, result.pulls.tolist()) == (True, 1, [199])
    assert result.samples_used < 40


def test_earlier_data_goes_by_arm_and_is_not_charged(path):
    structure = Listed(SETS, purex.Bernoulli())
    with purex.Experiment(structure, store=path, arms=NAMES, costs=COSTS, max_cost=9) as experiment:
        experiment.add(["a", "d", "d"], [1, 0, 1])
        experiment.add_summary("b", 20, 0.5)
        pulled = []
        experiment.run(puller(structure, pulled))
    with purex.Experiment.open(path, structure=structure) as experiment:
        result = experiment.result()
    revealed = np.bincount([arm for action in pulled for arm in SETS[action]], minlength=4)
    assert (result.counts - revealed).tolist() == [1, 20, 0, 2]
    assert (result.samples, result.pulls.sum()) == (23 + len(pulled), len(pulled))
    assert 9 - max(COSTS) < result.cost <= 9


def test_an_action_with_much_earlier_data_is_left_alone():
    experiment = purex.Experiment(Listed([(0, 1), (2, 3)]), **GENERAL)
    for arm, (n, mean) in enumerate([(1000, 0.2), (1000, 0.0), (3, 0.0), (3, 0.0)]):
        experiment.add_summary(arm, n, mean)
    assert [ticket.action for ticket in experiment.ask(20)] == [1] * 20


@both_rules
@pytest.mark.parametrize("batch_size", [1, 7])
@pytest.mark.parametrize("name", ["costs", "sets"])
def test_max_cost_only_cuts_a_run_short(name, batch_size, rules):
    structure, costs = PROBLEMS[name]
    settings = {"costs": costs, "batch_size": batch_size, **rules}
    whole = []
    purex.run(structure, puller(structure, whole), 1e-9, 70, **settings)
    spent = np.cumsum([Decimal(str(costs[action])) for action in whole])
    for limit in (Decimal("0.1"), spent[1], spent[30], spent[30] - Decimal("1e-9"), spent[47]):
        pulled = []
        result = purex.run(
            structure, puller(structure, pulled), 1e-9, max_cost=float(limit), **settings
        )
        assert pulled == whole[: (spent <= limit).sum()]
        assert result.cost == (float(spent[len(pulled) - 1]) if pulled else 0) <= float(limit)


@pytest.mark.parametrize(
    ("cost", "limit", "n"), [(0.1, 0.3, 3), (1 / 11, 1, 11), (0.1, 1000, 10_000), (None, 4.5, 4)]
)
def test_rounding_neither_loses_a_pull_nor_gains_one(cost, limit, n):
    costs = cost and [cost, cost]
    experiment = purex.Experiment(purex.BestArm(2), costs=costs, max_cost=limit, **GENERAL)
    tickets = experiment.ask(2) + experiment.ask(2 * n)
    experiment.settle(dict.fromkeys(tickets, 0.0))
    assert len(tickets) == n
    assert experiment.result().cost == (limit if cost else n)


def test_open_tickets_are_charged_and_a_failed_one_pays_for_the_pull_that_waits(path):
    settings = {"costs": [3, 4, 1], "max_cost": 5, **GENERAL}
    with purex.Experiment(purex.BestArm(3), store=path, **settings) as first:
        [ticket] = first.ask(5)
        assert (ticket.arm, first.result().cost, first.ask()) == (0, 0, [])
        with purex.Experiment.open(path) as second:
            assert second.ask() == []
            second.fail(ticket)
            assert [t.arm for t in second.ask(1)] == [1]
        assert first.ask(5) == []


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"costs": [1, 1, 1]}, "3 costs for 4 actions"),
        ({"costs": [1, 0, 1, 1]}, "action 1 costs 0"),
        ({"costs": [1, math.nan, 1, 1]}, "finite"),
        ({"max_cost": 0}, "max_cost must be positive"),
        ({"max_cost": "5"}, "max_cost must be a number"),
    ],
)
def test_bad_costs_are_refused_before_a_store_is_made(path, settings, cause):
    with pytest.raises(purex.InputError, match=cause):
        purex.run(Listed(SETS), pytest.fail, store=path, **settings)
    assert not path.exists()


@both_rules
@pytest.mark.parametrize("call", [2, 3, 5, 8])
def test_an_interrupt_inside_the_engine_loses_nothing_and_overspends_nothing(call, rules):
    class Interrupted(Cascade):
        calls = -math.inf

        def chances_seen(self, action, means):
            self.calls += action == 0
            if self.calls == call:
                self.calls += 1
                raise KeyboardInterrupt
            return super().chances_seen(action, means)

    structure, pulled, costs = Interrupted(3, 2), [], [1, 2, 0.5, 1, 3, 1]
    experiment = purex.Experiment(structure, 1e-12, costs=costs, max_cost=150, **rules)
    structure.calls = 0
    with pytest.raises(KeyboardInterrupt):
        experiment.run(puller(structure, pulled), batch_size=3)
    result = experiment.run(puller(structure, pulled), batch_size=3)
    assert result.pulls.tolist() == np.bincount(pulled, minlength=6).tolist()
    assert 147 < result.cost == sum(costs[action] for action in pulled) <= 150


def test_threads_share_the_cost_limit():
    experiment = purex.Experiment(Listed(SETS), costs=COSTS, max_cost=100, **GENERAL)

    def work(_):
        for ticket in experiment.ask():
            experiment.tell(ticket, np.zeros(len(ticket.arms)))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(400)))
    result = experiment.result()
    assert 100 - max(COSTS) < result.cost <= 100
    assert result.cost == pytest.approx(sum(COSTS[t.action] for t in experiment.tickets()))


def test_an_index_that_no_double_holds_survives_the_store(path):
    class Repeating:
        def __len__(self):
            return 2**62

        def __getitem__(self, action):
            return (action % 3, (action + 1) % 3)

    class Vast(purex.BestArm):
        def actions(self):
            return Repeating()

        def best_action(self, gains, means):
            first = 3 * 2**60
            return first + int(np.argmax(gains + np.roll(gains, -1)))

    straight = purex.Experiment(Vast(3), **GENERAL)
    purex.Experiment(Vast(3), store=path, **GENERAL).close()
    for _ in range(3):
        with purex.Experiment.open(path, structure=Vast(3)) as stored:
            for experiment in (straight, stored):
                experiment.settle({t: t.arms for t in experiment.ask(4)})
            assert_same(stored, straight)
    result = straight.result()
    assert (result.means.tolist(), result.pulls, result.cost) == ([0, 1, 2], None, 12)


def test_memory_does_not_grow_with_a_run(monkeypatch):
    monkeypatch.setattr(run_module, "_MOST_SETTLED_TICKETS", 100)

    def peak(budget):
        structure = Listed([range(10)])
        tracemalloc.start()
        result = purex.run(structure, lambda _: [0] * 10, budget=budget, batch_size=100, **GENERAL)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert result.counts.tolist() == [budget] * 10
        return size

    peak(100)
    # Keeping the tickets would take at least 184 bytes each.
    assert peak(3500) - peak(500) < 100 * 3000


def test_the_result_says_what_is_assumed_of_one_pull():
    def assumed(structure):
        return " ".join(purex.Experiment(structure, **GENERAL).result().assumptions)

    assert "one pull are independent" in assumed(Listed(SETS))
    assert "one pull may depend on each other" in assumed(Dependent(SETS))
    assert "Whether a reward is seen" in assumed(Cascade(3, 2))
    assert "pull" not in assumed(purex.BestArm(2))


def test_drift_is_laid_to_its_arm_and_copies_of_one_reward_are_no_drift():
    def warnings(seed, shift):
        noise = np.random.default_rng(seed).normal(size=(300, 1)) + np.zeros(8)
        noise[150:, 5] += shift
        experiment = purex.Experiment(Dependent([range(8)]), sampling="uniform")
        experiment.settle(zip(experiment.ask(300), noise, strict=True))
        return experiment.result().warnings

    assert "drift over time: arm 5" in warnings(0, 1.5)[0]
    # Taken as independent, the copies would raise an alarm in a third of these.
    assert sum(bool(warnings(seed, 0)) for seed in range(20)) <= 1


def test_a_lone_reward_is_refused_if_the_action_may_have_been_taken_for_an_arm():
    class Reordered(purex.BestArm):
        def actions(self):
            return [(2,), (0,), (1,)]

    with pytest.raises(purex.InputError, match="rename it"):
        purex.run(Reordered(3), lambda arm: 0.5, budget=6)
    result = purex.run(Reordered(3), lambda action: [float(action)], budget=6)
    assert result.means.tolist() == [1.0, 2.0, 0.0]
