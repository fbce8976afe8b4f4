"""GrowthBook's sequential test, for periods.py to run in a Python that has gbstats.

It reads a JSON list of runs. Each has `alpha`, `control` and, for each day, the visitors and the
conversions of each arm so far. It writes the day and the arm of each run's verdict, or null.
"""

import json
import sys

from gbstats.frequentist.tests import SequentialConfig, SequentialTwoSidedTTest
from gbstats.models.statistics import ProportionStatistic


def beats(arm, rival, alpha):
    if not 0 < rival.mean < arm.mean < 1:
        return False
    config = SequentialConfig(alpha=alpha, difference_type="absolute")
    return SequentialTwoSidedTTest(rival, arm, config).confidence_interval[0] > 0


def verdict(run):
    """With a control, some arm that beats it; otherwise the arm that beats every other."""
    for day, (counts, sums) in enumerate(zip(run["counts"], run["sums"], strict=True), 1):
        arms = [ProportionStatistic(n=n, sum=s) for n, s in zip(counts, sums, strict=True)]
        order = sorted(range(len(arms)), key=lambda k: -arms[k].mean)
        if run["control"] is not None:
            for k in order:
                if beats(arms[k], arms[run["control"]], run["alpha"]):
                    return day, k
        elif all(beats(arms[order[0]], arms[k], run["alpha"]) for k in order[1:]):
            return day, order[0]
    return None


if __name__ == "__main__":
    json.dump([verdict(run) for run in json.load(sys.stdin)], sys.stdout)
