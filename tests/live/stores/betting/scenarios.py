"""Experiments that bet: on tickets, on shared items, and on periods.

Run as a script, this writes each store that is missing, and adds what it holds to `expected.json`.
The files here are those of the first release that bets: add to them, and never make them again.
"""

import json
import zlib
from pathlib import Path

import purex

HERE = Path(__file__).parent
RATES = {"red": 0.3, "green": 0.35, "blue": 0.6, "video": 0.75}
ITEMS = [f"question {number}" for number in range(120)]


def reward(name, key):
    """A reward that looks random, and is the same on every machine."""
    return float(zlib.crc32(f"{key} {name} {key}".encode()) * 7919 % 1009 / 1009 < RATES[name])


def new(path, **settings):
    question = purex.BestArm(3, purex.Bernoulli())
    return purex.Experiment(question, 0.05, seed=3, store=path, arms=[*RATES][:3], **settings)


def play_tickets(experiment, leave_open=0):
    """One round, with tickets that are told out of order, and two that fail."""
    experiment.ask(4)
    for ticket in experiment.tickets("open")[::-1][leave_open:]:
        if ticket.id in (2, 9):
            experiment.fail(ticket)
        else:
            experiment.tell(ticket, reward(ticket.name, ticket.item or ticket.id))


def tell_day(experiment, shares, day, label=None):
    n = {name: round(40 * share) for name, share in shares.items()}
    won = {name: sum(reward(name, (day, i)) for i in range(n[name])) for name in n}
    experiment.tell_period(n, {name: won[name] / max(n[name], 1) for name in n}, period=label)


def play_day(experiment, label=None):
    shares = dict(zip(experiment.arms, experiment.split(label), strict=True))
    tell_day(experiment, shares, len(experiment.periods()), label)


def finish(experiment):
    """Go on to the verdict."""
    for period in experiment.periods():
        if period.counts is None:
            tell_day(experiment, period.shares, period.number, period.label)
    while not experiment.result().decided:
        (play_day if experiment.periods() else play_tickets)(experiment)


def begin_tickets(path, **settings):
    experiment = new(path, **settings)
    if settings:
        cells = [("red", 7), ("blue", 7), ("green", 50)]
        experiment.add_scores({(name, i): reward(name, ITEMS[i]) for name, i in cells})
    for _ in range(6):
        play_tickets(experiment, leave_open=1)
    return experiment


def begin_periods(path):
    experiment = new(path)
    play_day(experiment)
    experiment.add_arm("video")
    play_day(experiment, "2024-03-02")
    experiment.drop_arm("green")
    experiment.split("2024-03-03")
    play_day(experiment, "2024-03-04")
    return experiment


BEGINNINGS = {
    "tickets": begin_tickets,
    "items": lambda path: begin_tickets(path, items=ITEMS),
    "periods": begin_periods,
}
NAMES = [f"{kind}-{end}" for kind in BEGINNINGS for end in ("undecided", "decided")]


def observed(experiment):
    """What any release must find in the store, as plain data."""
    result = experiment.result()
    found = {name: getattr(result, name) for name in ("decided", "samples", "failed", "stopping")}
    found |= {
        "arms": list(experiment.arms),
        "counts": result.counts.tolist(),
        "tickets": [f"{t.name} {t.item} {t.state} {t.reward}" for t in experiment.tickets()],
        "periods": [f"{p.label} {p.shares} {p.counts}" for p in experiment.periods()],
    }
    if result.decided:
        found["verdict"] = [result.answer, result.statistic, result.samples_used]
    return found


def record():
    file = HERE / "expected.json"
    expected = json.loads(file.read_text()) if file.exists() else {}
    for name in NAMES:
        if not (path := HERE / f"{name}.db").exists():
            kind, end = name.split("-")
            with BEGINNINGS[kind](path) as experiment:
                if end == "decided":
                    finish(experiment)
                expected[name] = observed(experiment)
    file.write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    record()
