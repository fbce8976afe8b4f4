"""A/B tests by periods, at delta = 0.05: errors under drift, visitors, and GrowthBook beside us."""

import argparse
import csv
import itertools
import json
import pathlib
import subprocess
import time

import numpy as np

import purex
from purex.engine.control import compare_with_control
from purex.estimation.periods import Period
from purex.estimation.totals import Totals
from purex.evidence.monitor import Monitor
from purex.evidence.periods import PeriodMonitor
from purex.sampling.split import next_split
from purex.stopping.mixture import Mixture

DELTA = 0.05
MOST_DAYS = 300
DRIFTS = {
    "none": lambda day: 1.0,
    "weekends": lambda day: 1.6 if day % 7 >= 5 else 1.0,
    "trend": lambda day: 1.0 + min(day, 50) / 50,
}
PROBLEMS = [
    ((0.05, 0.055), 3000),
    ((0.2, 0.2, 0.23), 1000),
    ((0.2, 0.2, 0.2, 0.23), 1000),
    ((0.05, 0.04, 0.045, 0.052, 0.06), 3000),
    ((0.1,) * 7 + (0.12,), 3000),
]
# The control is best, so pooling a ramp with a rising trend favours a wrong arm.
NEAR_TIES = [(0.20001, 0.2), (0.20001, 0.2, 0.2, 0.2)]
TIE_DAYS, TIE_VISITORS = 28, 3000
PARTS = ("ties", "visitors", "upworthy", "cost")


def planned(monitor, day):
    return next_split(monitor)


def even(n_arms, day):
    return np.full(n_arms, 1 / n_arms)


def ramped(n_arms, day):
    """The control starts with nearly all the traffic, and has an equal share after two weeks."""
    share = min(0.05 + day / 14, 1.0) / n_arms
    return np.array([1 - share * (n_arms - 1)] + [share] * (n_arms - 1))


def fixed_in_advance(schedule):
    return lambda monitor, day: schedule(monitor.structure.n_arms, day)


def monitor_for(n_arms):
    return PeriodMonitor(purex.BestArm(n_arms, purex.Bernoulli()), DELTA)


def period_of(counts, sums, split=None):
    counts = np.asarray(counts, dtype=float)
    return Period(counts, sums / np.maximum(counts, 1), np.zeros(len(counts)), split)


def days_of(monitor, means, visitors, drift, split, n_days, seed):
    """Play a run, and yield each day's true means once the monitor has that day."""
    rng = np.random.default_rng(seed)
    monitor.clear_periods()
    for day in range(n_days):
        shares, truth = split(monitor, day), np.array(means) * DRIFTS[drift](day)
        counts = rng.multinomial(visitors, shares)
        monitor.add_period(period_of(counts, rng.binomial(counts, truth), shares))
        yield truth


def ours(monitor, means, visitors, drift, split, seed):
    for day, _ in enumerate(days_of(monitor, means, visitors, drift, split, MOST_DAYS, seed), 1):
        if monitor.read().passed:
            return day, monitor.read().answer
    return None


def ask_growthbook(python, runs):
    script = pathlib.Path(__file__).with_name("growthbook.py")
    done = subprocess.run(
        [python, "-I", script],
        input=json.dumps(runs),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return json.loads(done.stdout)


def theirs(python, means, visitors, drift, schedule, n_days, runs, sides=1):
    """Its test is two-sided, so with `sides` of 2 it may err toward each arm as often as ours."""
    rng, given = np.random.default_rng(0), []
    splits = [schedule(len(means), day) for day in range(n_days)]
    truths = np.outer([DRIFTS[drift](day) for day in range(n_days)], means)
    for _ in range(runs):
        counts = rng.multinomial(visitors, splits)
        sums = rng.binomial(counts, truths)
        totals = {"counts": counts.cumsum(0).tolist(), "sums": sums.cumsum(0).tolist()}
        given.append({"alpha": sides * DELTA / (len(means) - 1), "control": None, **totals})
    return ask_growthbook(python, given)


def errors_in(verdicts, means):
    return np.mean([each is not None and each[1] != np.argmax(means) for each in verdicts])


def in_words(verdicts, means, visitors):
    used = visitors * np.array([MOST_DAYS if each is None else each[0] for each in verdicts])
    error = used.std() / len(used) ** 0.5
    return f"{used.mean():,.0f} ± {error:,.0f} ({errors_in(verdicts, means):.3f})"


def intervals_miss(monitor, truths):
    """Whether some interval misses its average: of a difference or a lift; and of a mean."""
    table, truths = monitor.table, np.array(truths)
    found, misses = compare_with_control(monitor, 0), False
    for gap, lift in zip(found.differences, found.lifts, strict=True):
        shares = table.weights[:, gap.arm] / table.weights[:, [0, gap.arm]].sum(axis=1)
        weights = table.counts[:, [0, gap.arm]].sum(axis=1) * shares * (1 - shares)
        base, own = weights @ truths[:, [0, gap.arm]] / weights.sum()
        misses |= not (
            gap.low <= own - base <= gap.high and lift.low <= own / base - 1 <= lift.high
        )
    lows, highs = monitor.intervals().T
    means = np.average(truths, axis=0, weights=table.sizes)
    return misses, not ((lows <= means) & (means <= highs)).all()


def ties(options):
    print(f"Near ties, read daily for {TIE_DAYS} days of {TIE_VISITORS:,}: the rates of error")
    print("arms | drift | split | verdicts | differences or lifts | means | GrowthBook")
    cases = [("none", None), ("weekends", None), ("trend", None)]
    cases += [("weekends", ramped), ("trend", ramped)]
    for means, (drift, schedule) in itertools.product(NEAR_TIES, cases):
        monitor, wrong = monitor_for(len(means)), np.zeros((options.runs, 3), dtype=bool)
        split = fixed_in_advance(schedule) if schedule else planned
        for seed in range(options.runs):
            truths = []
            for truth in days_of(monitor, means, TIE_VISITORS, drift, split, TIE_DAYS, seed):
                truths.append(truth)
                reading = monitor.read()
                is_wrong = reading.passed and reading.answer != np.argmax(means)
                wrong[seed] |= is_wrong, *intervals_miss(monitor, truths)
        row = [len(means), drift, "ramped" if schedule else "planned"]
        row += [f"{rate:.3f}" for rate in wrong.mean(axis=0)]
        if options.gbstats:
            setting = means, TIE_VISITORS, drift, schedule or even, TIE_DAYS, options.runs
            row.append(f"{errors_in(theirs(options.gbstats, *setting), means):.3f}")
        print(*row, sep=" | ", flush=True)


def visitors(options):
    print("Visitors to a verdict (and the rate of error)")
    print("means | a day | drift | purex | its median days, forecast | GrowthBook | at twice alpha")
    for (means, per_day), drift in itertools.product(PROBLEMS, ("none", "weekends")):
        monitor = monitor_for(len(means))
        verdicts = [ours(monitor, means, per_day, drift, planned, s) for s in range(options.runs)]
        days = f"{np.median([each[0] if each else MOST_DAYS for each in verdicts]):g}"
        if drift == "none" and len(set(means)) == 2:
            lift = means[-1] / means[0] - 1
            expected = purex.duration(means[0], lift, per_day, n_arms=len(means), delta=DELTA)
            days += f", {expected.days}"
        row = [means, per_day, drift, in_words(verdicts, means, per_day), days]
        for sides in (1, 2) if options.gbstats else ():
            found = theirs(
                options.gbstats, means, per_day, drift, even, MOST_DAYS, options.runs, sides
            )
            row.append(in_words(found, means, per_day))
        print(*row, sep=" | ", flush=True)


def upworthy(options):
    if not options.upworthy:
        return
    tests = {}
    with open(options.upworthy, newline="") as file:
        for row in csv.DictReader(file):
            entry = int(row["arm"]), int(row["impressions"]), int(row["clicks"])
            tests.setdefault(row["test_id"], []).append(entry)
    tables = [np.array(sorted(rows))[:, 1:].T for rows in tests.values() if len(rows) > 1]
    monitors, found = {}, np.zeros(4, dtype=int)
    for counts, sums in tables:
        if (n_arms := len(counts)) not in monitors:
            by_period = monitor_for(n_arms)
            monitors[n_arms] = by_period, Monitor(by_period.structure, Mixture(), DELTA)
        by_period, by_totals = monitors[n_arms]
        by_period.clear_periods()
        by_period.add_period(period_of(counts, sums))
        by_totals.load(Totals(*by_period.totals()))
        for place, monitor in enumerate((by_period, by_totals)):
            found[place] += any(gap.low > 0 for gap in compare_with_control(monitor, 0).differences)
            found[2 + place] += monitor.read().passed
    print(f"Of {len(tables):,} Upworthy tests, as one period (and from totals, by mixture):")
    print(
        f"an arm beats arm 0 in {found[0]} ({found[1]}); one beats all in {found[2]} ({found[3]})"
    )
    for control in (0, None) if options.gbstats else ():
        given = [
            {"alpha": DELTA / (len(n) - 1), "control": control, "counts": [n], "sums": [s]}
            for n, s in (table.tolist() for table in tables)
        ]
        count = sum(each is not None for each in ask_growthbook(options.gbstats, given))
        print(f"GrowthBook: an arm beats {'all' if control is None else 'arm 0'} in {count}")


def cost(options):
    monitor, times = monitor_for(4), {}
    # The first pass only loads the kernels. With an exact tie, no piece drops out of the plans.
    for size in (10, 10**3, 10**9):
        start = time.process_time()
        for seed in range(10):
            for _ in days_of(monitor, (0.2,) * 4, size, "none", planned, 20, seed):
                monitor.read()
        times[size] = (time.process_time() - start) / 200
    print(
        f"A period of 4 arms, with its split and its reading: {1000 * times[10**3]:.1f} ms at 10³ "
        f"visitors, and {times[10**9] / times[10**3]:.2f} times that at 10⁹"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--gbstats", metavar="PYTHON", help="a Python that has gbstats installed")
    parser.add_argument("--upworthy", metavar="CSV", help="test_id, arm, impressions, clicks")
    options = parser.parse_args()
    for part in options.only:
        globals()[part](options)
        print()


if __name__ == "__main__":
    main()
