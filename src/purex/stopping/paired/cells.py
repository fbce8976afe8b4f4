"""A race among the answers, for a structure that promises cells. It pays for no union.

Each answer has one wealth, against the models that have that answer. The race goes one position at
a time. At each, it ranks the live answers on the earlier positions alone, and the likeliest few bet
against all the others. It then waits for the scores that those bets need.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, Ints, IntTable, Matrix, ints
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.stopping.paired.accounts import (
    BOUND,
    LOWEST,
    SIZE,
    Accounts,
    add_exactly,
    boldness_after,
    highest_mean,
    is_certainly_broken,
    play,
    precision_of,
    terms_of,
)
from purex.stopping.paired.horizon import items_to_pass
from purex.stopping.paired.scores import score_at
from purex.stopping.paired.stakes import N_STAKES, bet

#: `run` waits for a score; or else one answer is left, or no position is.
WAITING = -1
FINISHED = -2
_MOST_CONTENDERS = 8
# Beside the leader and the runner-up, an answer contends if its odds against the leader are this.
_LEAST_ODDS = 0.01
# The ranking takes a difference to have this part of the variance that independent arms give.
_PAIRED_VARIANCE = 0.7
# A wealth seldom gains more than so many nats an item.
_FASTEST_GROWTH = 0.5
# These are the columns of `Race.sums`.
_SUM, _LOST, _SQUARES, _MAGNITUDE, _COUNT = range(5)


class Race(Struct):
    accounts: Accounts  # The race bets on their inequalities, and not with their wealths.
    level: float
    # Entry (slot_of[i], j) is the inequality of answer i's piece j, which holds the cell of j.
    slot_of: Ints
    rows: IntTable

    position: int  # Every position before this one has been played.
    sums: Matrix  # For each arm, of its scores before `summed_to`.
    summed_to: Ints
    log_wealth: Floats
    peak: Floats
    parts: Matrix
    live: Ints  # The first `n_live` are the answers that have not been rejected.
    n_live: int
    leader: int

    is_planned: bool  # The rest is set for `position`.
    contenders: Ints
    odds: Floats
    n_contenders: int
    wanted: Ints  # For each arm, whether a bet needs it.
    horizons: Floats  # And roughly for how many more positions. That serves only the planner.
    awaited: int  # Each wanted arm before this one has its score.


def new_race(accounts: Accounts, n_answers: int) -> Race:
    n_arms = len(accounts.cursors)
    return Race(
        accounts=accounts,
        slot_of=ints(n_answers) - 1,
        rows=ints(0, n_answers),
        sums=np.zeros((n_arms, _COUNT + 1)),
        summed_to=ints(n_arms),
        log_wealth=np.zeros(n_answers),
        peak=np.zeros(n_answers),
        parts=np.zeros((n_answers, N_STAKES)),
        live=ints(n_answers),
        contenders=ints(_MOST_CONTENDERS),
        odds=np.zeros(_MOST_CONTENDERS),
        wanted=ints(n_arms),
        horizons=np.zeros(n_arms),
    )


def restart_race(race: Race) -> None:
    for array in (race.sums, race.summed_to, race.log_wealth, race.peak):
        array[:] = 0
    race.parts[:] = race.accounts.first_parts
    race.live[:] = np.arange(len(race.live))
    race.n_live = len(race.live)
    race.position = race.leader = 0
    race.is_planned = False


def add_rows(race: Race, answer: int, rows: Ints) -> None:
    """Give the race an answer's inequality against each other answer."""
    slot = int(race.slot_of.max()) + 1
    if slot == len(race.rows):
        race.rows = np.pad(race.rows, ((0, slot + 1), (0, 0)))
    race.rows[slot] = rows
    race.slot_of[answer] = slot


@kernel
def run(race: Race) -> int:
    """Play each position whose scores are in. Returns an answer whose rows it needs, or a state."""
    scores = race.accounts.scores
    while race.n_live > 1:
        if not race.is_planned:
            missing = _plan(race)
            if missing != WAITING:
                return missing
            race.is_planned, race.awaited = True, 0
        while race.awaited < len(race.wanted):
            is_behind = scores.depth[race.awaited] < min(race.position + 1, scores.end)
            if race.wanted[race.awaited] and is_behind:
                return WAITING
            race.awaited += 1
        if race.position < scores.end:
            _play_position(race)
            race.position += 1
        elif not _sum_wanted_arms(race, scores.end):
            if race.position == race.accounts.n_items:
                _settle_exactly(race)
            race.is_planned = False
            return FINISHED
        race.is_planned = False
    return FINISHED


@inline
def _row(race: Race, answer: int, against: int) -> int:
    return int(race.rows[race.slot_of[answer], against])


@kernel
def _lead_of(race: Race, account: int) -> float:
    """By how many standard errors the earlier positions break an inequality."""
    accounts = race.accounts
    gap, variance = -accounts.state[account, BOUND], 0.0
    for at in terms_of(accounts, account):
        arm, weight = accounts.arms[at], accounts.weights[at]
        sums = race.sums[arm]
        n, total = sums[_COUNT], sums[_SUM] + sums[_LOST]
        mean = total / n if n > 0.0 else (accounts.laws.lows[arm] + accounts.laws.highs[arm]) / 2.0
        squares = max(sums[_SQUARES] - total * mean, 0.0) + accounts.laws.spreads[arm] ** 2
        gap += weight * mean
        variance += weight * weight * squares / (n + 1.0) ** 2
    variance *= _PAIRED_VARIANCE / boldness_after(
        accounts, min(race.position, accounts.n_items - 1.0)
    )
    return float(gap / math.sqrt(variance) if variance > 0.0 else gap)


@kernel
def _plan(race: Race) -> int:
    """Choose the contenders, and so the wanted arms. If rows are missing, it is run again."""
    live = race.live[: race.n_live]
    leader = race.leader
    for _ in range(len(live)):
        if race.slot_of[leader] < 0:
            return leader
        rival, least = leader, 0.0 if race.peak[leader] <= race.level else math.inf
        for answer in live:
            if answer != leader:
                lead = _lead_of(race, _row(race, leader, answer))
                if lead < least:
                    rival, least = answer, lead
        if rival == leader:
            break
        leader = rival
    if race.slot_of[leader] < 0:
        return leader
    _rank_rivals(race, leader)
    for answer in race.contenders[: race.n_contenders]:
        if race.slot_of[answer] < 0:
            return int(answer)
    race.leader = leader
    for arm in range(len(race.wanted)):
        race.wanted[arm] = 0
    for contender in race.contenders[: race.n_contenders]:
        for answer in live:
            if answer != contender:
                for at in terms_of(race.accounts, _row(race, contender, answer)):
                    race.wanted[race.accounts.arms[at]] = 1
    return WAITING


@inline
def _rank_rivals(race: Race, leader: int) -> None:
    race.contenders[0], race.odds[0], race.n_contenders = leader, 1.0, 1
    for arm in range(len(race.horizons)):
        race.horizons[arm] = 0.0
    for answer in race.live[: race.n_live]:
        if answer == leader:
            continue
        lead = max(_lead_of(race, _row(race, leader, answer)), 0.0)
        nats_an_item = min((lead * lead + 0.5) / (2.0 * race.position + 2.0), _FASTEST_GROWTH)
        horizon = (race.level - race.log_wealth[answer]) / nats_an_item
        for at in terms_of(race.accounts, _row(race, leader, answer)):
            arm = race.accounts.arms[at]
            race.horizons[arm] = max(race.horizons[arm], horizon)
        chance = max(0.5 * math.erfc(lead / math.sqrt(2.0)), 1e-300)
        odds = chance / (1.0 - chance)
        place = race.n_contenders
        while place > 1 and odds > race.odds[place - 1]:
            place -= 1
        if place < _MOST_CONTENDERS:
            race.n_contenders = min(race.n_contenders + 1, _MOST_CONTENDERS)
            for i in range(race.n_contenders - 1, place, -1):
                race.odds[i], race.contenders[i] = race.odds[i - 1], race.contenders[i - 1]
            race.odds[place], race.contenders[place] = odds, answer
    while race.n_contenders > 2 and race.odds[race.n_contenders - 1] <= _LEAST_ODDS:
        race.n_contenders -= 1


@kernel
def _sum_wanted_arms(race: Race, end: int) -> bool:
    """Bring their sums up to a position. True if any was behind."""
    scores = race.accounts.scores
    was_behind = False
    for arm in range(len(race.wanted)):
        if race.wanted[arm] and race.summed_to[arm] < end:
            was_behind = True
            sums = race.sums[arm]
            for position in range(max(race.summed_to[arm], scores.first), end):
                score = score_at(scores, arm, position)
                add_exactly(sums, score)
                sums[_SQUARES] += score * score
                sums[_MAGNITUDE] += abs(score)
                sums[_COUNT] += 1.0
            race.summed_to[arm] = end
    return was_behind


@inline
def _past_of(race: Race, account: int) -> tuple[float, float]:
    """The sum of an inequality's excesses before the position, and of the sizes of their terms."""
    accounts = race.accounts
    total = -accounts.state[account, BOUND] * race.position
    magnitude = abs(total)
    for at in terms_of(accounts, account):
        sums, weight = race.sums[accounts.arms[at]], accounts.weights[at]
        total += weight * (sums[_SUM] + sums[_LOST])
        magnitude += abs(weight) * sums[_MAGNITUDE]
    return total, magnitude


@kernel
def _play_position(race: Race) -> None:
    _sum_wanted_arms(race, race.position)
    for answer in race.live[: race.n_live]:
        _bet_against(race, answer)
    _sum_wanted_arms(race, race.position + 1)
    _drop_rejected(race)


@inline
def _bet_against(race: Race, answer: int) -> None:
    """Bet on the contenders' inequalities against one cell, each weighted by its odds."""
    accounts, played = race.accounts, float(race.position)
    surprise = room = backing = all_odds = 0.0
    for i in range(race.n_contenders):
        all_odds += race.odds[i]
        if race.contenders[i] == answer:
            continue
        account = _row(race, race.contenders[i], answer)
        state, precision = accounts.state[account], precision_of(accounts, account)
        total, magnitude = _past_of(race, account)
        if is_certainly_broken(accounts, account, played, total, magnitude):
            race.peak[answer] = math.inf
            return
        mean = highest_mean(accounts, played, total, precision * magnitude)
        excess = -state[BOUND] - precision * state[SIZE]
        for at in terms_of(accounts, account):
            excess += accounts.weights[at] * score_at(
                accounts.scores, accounts.arms[at], race.position
            )
        surprise += race.odds[i] * (excess - mean)
        room += race.odds[i] * (mean - state[LOWEST])
        backing += race.odds[i]
    # The first position has nothing to rank by. Stakes are low against a cell that is likely true.
    if room > 0.0 and played > 0.0:
        boldness = boldness_after(accounts, played) * backing / all_odds
        outcome = max(surprise / room, -1.0)
        race.log_wealth[answer] += bet(race.parts[answer], accounts.odds, boldness, outcome)
        race.peak[answer] = max(race.peak[answer], race.log_wealth[answer])


@inline
def _drop_rejected(race: Race) -> None:
    """If every cell is rejected, the true one is among them, and the leader is as good as any."""
    n_kept = 0
    for answer in race.live[: race.n_live]:
        if race.peak[answer] <= race.level:
            race.live[n_kept] = answer
            n_kept += 1
    if n_kept == 0:
        race.live[0] = race.leader
    race.n_live = max(n_kept, 1)
    if race.n_live == 1:
        race.leader = race.live[0]


@kernel
def _settle_exactly(race: Race) -> None:
    """At the end of the table, reject each answer that the leader beats by more than rounding."""
    accounts = race.accounts
    for answer in race.live[: race.n_live]:
        if answer != race.leader:
            account = _row(race, race.leader, answer)
            total, magnitude = _past_of(race, account)
            if is_certainly_broken(accounts, account, race.position, total, magnitude):
                race.peak[answer] = math.inf
    _drop_rejected(race)


@kernel
def forecast(race: Race, n_items: float, needs: Floats) -> None:
    """Raise each arm's entry to the scores that it is expected to need, if the leader stays so."""
    accounts = race.accounts
    for answer in race.live[: race.n_live]:
        if answer != race.leader:
            account = _row(race, race.leader, answer)
            play(accounts, account)
            more = items_to_pass(accounts, account, race.level - race.log_wealth[answer])
            for at in terms_of(accounts, account):
                arm = accounts.arms[at]
                left = min(race.position + max(more, 1.0), n_items) - accounts.scores.depth[arm]
                needs[arm] = max(needs[arm], left)
