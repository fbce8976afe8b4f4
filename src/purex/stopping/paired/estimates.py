"""Estimates of the means, for choosing which answer to pursue. They are no evidence."""

from __future__ import annotations

import numpy as np

from purex.arrays import Floats
from purex.stopping.paired.scores import Scores, walk_of

# With gaps, the arms' means and the items' ease are estimated from each other this many times.
_ROUNDS = 10


def estimates(scores: Scores, neutral: Floats, are_alike: bool) -> list[Floats]:
    """The arms' means; and perhaps the same, allowing for how hard each arm's items were.

    An arm with no scores has its `neutral` mean. Only arms that `are_alike` show an item's ease.
    """
    walked = scores.walked
    means = np.where(walked.counts > 0, walked.means, neutral)
    if not are_alike or scores.first > 0 or walked.counts.min() == walked.counts.max():
        return [means]
    if scores.has_gaps:
        arms = np.repeat(np.arange(len(means)), np.diff(scores.starts))
        item = np.unique(scores.positions, return_inverse=True)[1]
        fair = means
        for _ in range(_ROUNDS):
            ease = np.bincount(item, scores.values - fair[arms]) / np.bincount(item)
            fair = means - np.bincount(arms, ease[item], len(means)) / np.maximum(walked.counts, 1)
    else:
        sums = np.cumsum(walk_of(scores, int(scores.depth.argmax())))
        depth = np.where(scores.depth > 0, scores.depth, len(sums))
        fair = means + sums[-1] / len(sums) - sums[depth - 1] / depth
    return [means, np.clip(fair, walked.family.lows, walked.family.highs)]
