import numpy as np
import pytest
from plain_rules import kim_nelson

import purex

VARIANCES = [1, 0.5, 2, 1.3]
TIED = purex.BestArm(2, epsilon=0.2), [0, 0]


def play(structure, table, batch=1, **options):
    """Arm k's rewards are row k in turn. In batches, tickets come back reversed, and some fail."""
    experiment = purex.Experiment(structure, 0.1, sampling="kim-nelson", **options)
    rows, rng = [iter(row) for row in table], np.random.default_rng(0)
    while tickets := experiment.ask(batch):
        fails = [batch > 1 and rng.random() < 0.2 for _ in tickets]
        rewards = [None if f else next(rows[t.arm]) for t, f in zip(tickets, fails, strict=True)]
        for ticket, reward in reversed(list(zip(tickets, rewards, strict=True))):
            experiment.fail(ticket) if reward is None else experiment.tell(ticket, reward)
    return experiment.result()


def drawn(seed):
    return np.random.default_rng(seed).normal(0, np.sqrt(VARIANCES), (3000, 4)).T


@pytest.mark.parametrize(("variances", "sign"), [(VARIANCES, 1), (VARIANCES, -1), (None, 1)])
def test_it_is_the_plain_procedure_even_with_late_and_failed_tickets(variances, sign):
    family = purex.Gaussian(variances or "unknown")
    structure = purex.BestArm(4, family, epsilon=0.6, minimize=sign < 0)
    for seed in range(6):
        winner, counts = kim_nelson(sign * drawn(seed), 0.6, 0.1, variances)
        result = play(structure, drawn(seed))
        assert (result.decided, result.answer, result.counts.tolist()) == (True, winner, counts)
        late = play(structure, drawn(seed), batch=30)
        assert (late.decided, late.answer) == (True, winner)


def test_the_last_arm_left_wins_even_if_it_is_far_from_the_highest_mean():
    table = np.array([[5.0] * 200, [50.0] + [-2.0] * 199, [50.0] + [-2.5] * 199])
    result = play(purex.BestArm(3, epsilon=0.5), table)
    assert result.decided and result.answer == 1 == kim_nelson(table, 0.5, 0.1, [1] * 3)[0]
    assert result.means[0] > result.means[1] + 0.5


def test_an_arm_far_ahead_of_the_stage_does_not_overwrite_its_rewards():
    table = drawn(0)[:2]
    structure = purex.BestArm(2, purex.Gaussian(VARIANCES[:2]), epsilon=0.6)
    experiment = purex.Experiment(structure, 0.1, sampling="kim-nelson")
    rows = [iter(row) for row in table]
    for ticket in experiment.ask(600):
        experiment.fail(ticket) if ticket.arm else experiment.tell(ticket, next(rows[0]))
    while tickets := experiment.ask(1):
        experiment.tell(tickets[0], next(rows[tickets[0].arm]))
    winner, counts = kim_nelson(table, 0.6, 0.1, VARIANCES[:2])
    result = experiment.result()
    assert (result.answer, result.counts.tolist()) == (winner, [300, counts[1]])


def test_errors_are_within_delta_when_the_best_leads_by_epsilon():
    structure = purex.BestArm(3, epsilon=0.5)
    found = purex.simulate(structure, [0, 0.5001, 0], 0.1, 1500, 0, sampling="kim-nelson")
    assert 0.04 < found.errors / found.runs < 0.1


def test_the_result_says_what_is_not_proven():
    result = play(purex.BestArm(4, purex.Gaussian(VARIANCES), epsilon=0.6), drawn(0))
    assert (result.stopping, result.guarantee) == ("kim-nelson", "heuristic")
    assert "leads every other by at least epsilon" in " ".join(str(result).split())
    assert result.smallest_delta == pytest.approx(0.1)


def test_an_unfinished_race_supports_no_delta():
    result = play(TIED[0], drawn(0), budget=10)
    assert not result.decided and result.smallest_delta == 1


@pytest.mark.parametrize(
    ("structure", "options", "message"),
    [
        (purex.BestArm(2), {}, "with an epsilon"),
        (purex.TopM(3, 2, epsilon=0.1), {}, "a best-arm question"),
        (purex.BestArm(2, purex.Bernoulli(), epsilon=0.1), {}, "Gaussian rewards"),
        (purex.LinearBestArm(np.eye(2), epsilon=0.1), {}, "no features"),
        (TIED[0], {"costs": [1, 2]}, "no costs"),
        (TIED[0], {"stopping": "mixture"}, "needs the stopping rule 'kim-nelson'"),
        (TIED[0], {"sampling": "fws", "stopping": "kim-nelson"}, "needs the sampling rule"),
    ],
)
def test_it_says_what_it_needs(structure, options, message):
    with pytest.raises(purex.InputError, match=message):
        purex.Experiment(structure, **{"sampling": "kim-nelson", **options})
