"""Live experiments under betting, whose blocks are stretches of tickets.

With three arms, the blocks end after 3, 6, 12, 21, 30, 39 tickets, and so on in nines.
"""

import itertools
import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import purex
from purex.cli.main import main
from purex.native.callbacks import call_from_python
from purex.stopping.betting.book import ALL_PIECES, turn_to

MEANS = [0.3, 0.7, 0.5]
# The first keeps a wealth for each answer, and the second for each comparison.
STRUCTURES = {
    "cells": purex.BestArm(3, purex.Bounded(0, 1)),
    "comparisons": purex.TopM(3, 2, purex.Gaussian(0.1)),
}
NOISE = np.random.default_rng(0).uniform(-0.3, 0.3, 5000)

for_each_structure = pytest.mark.parametrize("structure", STRUCTURES.values(), ids=STRUCTURES)


def start(structure, delta=1e-4, **options):
    return purex.Experiment(structure, delta, seed=0, stopping="betting", **options)


def reward_of(ticket):
    return MEANS[ticket.arm] + NOISE[ticket.id]


def settle(experiment, tickets):
    """Tell the tickets one by one, but fail every seventh."""
    for ticket in tickets:
        if ticket.id % 7 == 0:
            experiment.fail(ticket)
        else:
            experiment.tell(ticket, reward_of(ticket))


def summary(experiment):
    """The verdict, its evidence, and the arm of each ticket."""
    result = experiment.result()
    arms = [ticket.arm for ticket in experiment.tickets()]
    return result.decided, result.answer, result.statistic, result.samples_used, arms


@for_each_structure
@pytest.mark.parametrize("sampling", ["fws-blocks", "uniform"])
def test_the_order_of_telling_changes_nothing(structure, sampling):
    def run(arrange):
        experiment = start(structure, sampling=sampling)
        while tickets := experiment.ask(20):
            settle(experiment, arrange(tickets))
        return summary(experiment)

    rng = np.random.default_rng(1)
    in_order = run(list)
    assert in_order[:2] == (True, structure.answer(MEANS))
    assert run(reversed) == in_order
    assert run(lambda tickets: [tickets[i] for i in rng.permutation(len(tickets))]) == in_order


def test_an_open_ticket_holds_back_its_block_and_all_later_ones():
    experiment = start(STRUCTURES["cells"])
    tickets = experiment.ask(600)
    settle(experiment, tickets[:20])
    before = experiment.result().statistic
    settle(experiment, tickets[21:])
    result = experiment.result()
    assert (result.decided, result.blocking_ticket, result.statistic) == (False, 21, before)
    experiment.fail(21)
    assert experiment.result().decided


@for_each_structure
def test_a_failed_ticket_can_end_a_block_and_give_the_verdict(structure):
    experiment = start(structure, sampling="uniform")
    settle(experiment, experiment.ask(94))
    # From here to ticket 600, every block has nine tickets. The last one of each fails.
    while tickets := experiment.ask(9):
        *others, last = tickets
        experiment.settle({ticket: reward_of(ticket) for ticket in others})
        assert not experiment.result().decided
        experiment.fail(last)
    result = experiment.result()
    assert (result.decided, result.answer) == (True, structure.answer(MEANS))
    assert result.samples_used + result.failed == last.id < 600


@for_each_structure
def test_blocks_in_which_an_arm_or_every_ticket_fails_are_no_evidence(structure):
    experiment = start(structure, sampling="uniform")
    settle(experiment, experiment.ask(94))
    before = experiment.result().statistic
    experiment.settle(failed=experiment.ask(18))
    assert experiment.result().statistic == before > 0
    keeper = experiment._state.tester.monitor.rule.keeper
    answer = experiment.result().answer

    def wealths():
        turn = keeper.open(answer)
        turn_to(turn)
        call_from_python(keeper.book.play, ALL_PIECES)
        return turn.pieces.accounts.log_wealth.tolist()

    wealths_before = wealths()
    # Arm 0 alone cannot be compared with any other, however extreme its rewards are.
    for ticket in experiment.ask(90):
        if ticket.arm == 0:
            experiment.tell(ticket, 0.0)
        else:
            experiment.fail(ticket)
    # The backstop may still find the totals enough, so this looks at the wealths themselves.
    assert wealths() == wealths_before


@for_each_structure
@pytest.mark.parametrize("sampling", ["fws-blocks", "uniform"])
def test_a_run_recovers_from_failures_in_its_first_blocks(structure, sampling):
    experiment = start(structure, sampling=sampling, budget=3000)
    experiment.settle(failed=experiment.ask(7))
    while tickets := experiment.ask(5):
        settle(experiment, tickets)
    assert summary(experiment)[:2] == (True, structure.answer(MEANS))


@for_each_structure
@pytest.mark.parametrize("sampling", ["fws-blocks", "uniform"])
def test_the_fate_of_a_ticket_changes_no_pull_of_its_block(structure, sampling):
    def pulls(failing):
        experiment = start(structure, sampling=sampling)
        for _ in range(103):
            (ticket,) = experiment.ask()
            if ticket.id in failing:
                experiment.fail(ticket)
            else:
                experiment.tell(ticket, reward_of(ticket))
        return [ticket.arm for ticket in experiment.tickets()]

    # One block has the tickets from 95 to 103.
    assert pulls(failing={95, 96, 99}) == pulls(failing=())


@for_each_structure
def test_reopening_a_store_after_every_batch_changes_nothing(structure, tmp_path):
    def run(store, reopens):
        experiment = start(structure, store=store)
        late = []
        while (tickets := experiment.ask(11)) or late:
            # Two tickets of each batch are told only after the next batch has been asked for.
            settle(experiment, [*reversed(tickets[2:]), *late])
            late = tickets[:2]
            if reopens:
                experiment.close()
                experiment = purex.Experiment.open(store)
        with experiment:
            return summary(experiment)

    never_closed = run(None, reopens=False)
    assert never_closed[0] and len(never_closed[-1]) > 40
    assert run(tmp_path / "trial.db", reopens=True) == never_closed


class Interrupted(purex.TopM):
    """The planner asks for the answer at the start of each block, which can be made to raise."""

    is_armed = False

    def answer(self, mu):
        if self.is_armed:
            self.is_armed = False
            raise KeyboardInterrupt
        return super().answer(mu)


def last_blocks(monitor):
    """The counts of the arms at the ends of the last five blocks."""
    history = monitor.rule.keeper.history
    return history.counts[: history.n_blocks][-5:].tolist()


@pytest.mark.parametrize("issued", [99, 103])
def test_blocks_stay_aligned_after_an_interrupt_while_arms_are_chosen(issued):
    def pulls(changed):
        """The arms of 157 tickets. The rewards of those in `changed` are far from the usual."""
        structure = Interrupted(3, 2, purex.Gaussian(1.0))
        experiment = start(structure, delta=1e-30)

        def tell(ticket):
            shift = 2.0 * (1 - ticket.arm) if ticket.id in changed else 0.0
            experiment.tell(ticket, reward_of(ticket) + shift)

        *earlier, waiting, last = experiment.ask(issued)
        settle(experiment, earlier)
        tell(last)
        structure.is_armed = True
        with pytest.raises(KeyboardInterrupt):
            experiment.ask(8)
        assert len(experiment.tickets()) == issued
        (first,) = experiment.ask()
        tell(first)
        tell(waiting)
        for _ in range(issued + 1, 157):
            tell(*experiment.ask())
        arms = [ticket.arm for ticket in experiment.tickets()]
        # One more ticket makes the planner take in the block that has just ended.
        experiment.ask()
        planner = experiment._state.sampler._engine.monitor
        assert (planner.schedule.tickets_asked, planner.schedule.tickets_settled) == (158, 157)
        assert last_blocks(planner) == last_blocks(experiment._state.tester.monitor)
        return arms

    usual = pulls(changed=())
    boundaries = sorted({issued, 103, 112, 121, 130, 139})
    for begin, end in itertools.pairwise(boundaries):
        other = pulls(changed=range(begin + 1, end + 1))
        assert other[:end] == usual[:end]
        # The planner is still at work, so the change does show in the blocks that follow.
        assert other[end:] != usual[end:]


@for_each_structure
def test_reading_the_result_changes_nothing(structure):
    def run(reads):
        experiment = start(structure)
        while tickets := experiment.ask(4):
            for ticket in reversed(tickets):
                settle(experiment, [ticket])
                if reads:
                    experiment.result()
        return summary(experiment)

    unread = run(reads=False)
    assert unread[0]
    assert run(reads=True) == unread


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command beside a problem file, and returns the JSON that it prints."""
    monkeypatch.chdir(tmp_path)
    Path("p.toml").write_text(f'structure = "best-arm"\nfamily = "bernoulli"\nmeans = {MEANS}')

    def run(line):
        status = main([*shlex.split(line), "--json"])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return json.loads(printed.out)

    return run


def test_the_commands_of_a_store_agree_with_the_library(command):
    command("start p.toml t.db --stopping betting --delta 0.01 --seed 0")
    twin = start(purex.BestArm(3, purex.Bernoulli()), delta=0.01)
    while tickets := twin.ask(50):
        assert [row["arm"] for row in command("ask t.db -n 50")] == [t.arm for t in tickets]
        first, *others = tickets
        rewards = {ticket.id: int(reward_of(ticket) > 0.5) for ticket in others}
        rows = "".join(f"{ticket},{reward}\n" for ticket, reward in rewards.items())
        Path("day.csv").write_text(f"ticket,reward\n{rows}")
        assert command("tell t.db day.csv")["recorded"] == 49
        assert not command("status t.db")["decided"]
        command(f"tell t.db {first.id} --failed")
        twin.settle(rewards, [first])
    status = command("status t.db")
    assert (status["decided"], status["answer"]) == (True, 1)
    assert (status["sampling"], status["stopping"]) == ("fws-blocks", "betting")
    assert status["statistic"] == twin.result().statistic
    assert command("ask t.db") == []


@pytest.mark.parametrize("option", ["--stopping betting", "--sampling fws-blocks"])
def test_the_command_run_takes_either_rule(command, option):
    result = command(f"run p.toml {option} --seed 0")
    assert (result["decided"], result["answer"]) == (True, 1)
    assert (result["sampling"], result["stopping"]) == ("fws-blocks", "betting")
    # An undecided run has no forecast of the samples to come, and must not fail for want of one.
    assert not command(f"run p.toml {option} --seed 0 --budget 12")["decided"]


def test_the_command_simulate_agrees_with_the_library(command):
    (printed,) = command("simulate p.toml --stopping betting --runs 20 --seed 0")
    structure = purex.BestArm(3, purex.Bernoulli())
    expected = purex.simulate(structure, MEANS, runs=20, seed=0, stopping="betting")
    assert (printed["sampling"], printed["stopping"]) == ("fws-blocks", "betting")
    assert printed["mean_samples"] == expected.mean_samples


@pytest.mark.parametrize("line", ["analyze data.csv", "start p.toml t.db --data data.csv"])
def test_the_commands_refuse_earlier_data(command, capsys, line):
    Path("data.csv").write_text("arm,reward\n" + "0,0\n1,1\n2,0\n" * 20)
    assert main([*shlex.split(line), "--stopping", "betting"]) == 2
    assert "cannot take totals or earlier data" in capsys.readouterr().err
    assert not Path("t.db").exists()
