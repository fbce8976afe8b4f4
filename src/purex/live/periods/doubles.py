"""Periods with the very same counts, and how likely that is to be chance.

The chances are rough. They only choose between silence, a warning and a refusal, and no counts are
ever passed over because of them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from purex.live.periods.counts import Summaries, first_difference

# So many periods in a row are compared, which is enough to tell a repeated run from chance.
_LONGEST_RUN = 10


def are_equal(one: Summaries, other: Summaries) -> bool:
    return first_difference(one, other) is None


def chance_of_double(told: Sequence[Summaries], earlier: int, later: int) -> float:
    """The chance that two given periods agree as these do, and as those just before them do."""
    chance = 1.0
    for back in range(min(earlier + 1, later - earlier, _LONGEST_RUN)):
        counts = told[later - back]
        if not are_equal(told[earlier - back], counts):
            break
        chance *= math.prod(_chance_of_mean(*summary) for summary in counts.values())
        if not _has_set_sizes(counts, told[max(later - _LONGEST_RUN, 0) : later]):
            sizes = sorted({n for n, _, _ in counts.values()})
            chance *= math.prod(_chance_of_tie(n / 2) for n in sizes[1:])
    return chance


def _chance_of_tie(variance: float) -> float:
    """Of two independent whole numbers that each have this variance."""
    return 1 / math.sqrt(1 + 4 * math.pi * variance)


def _chance_of_mean(n: int, mean: float, squares: float) -> float:
    total = abs(n * mean)
    if not math.isclose(total, round(total)):
        # The mean may have been rounded.
        return 1 / math.sqrt(n)
    # A count that comes with no sd varies about as much as a Poisson one, unless all are 1.
    return _chance_of_tie(min(squares, total) if squares or mean == 1 else total)


def _has_set_sizes(counts: Summaries, others: Sequence[Summaries]) -> bool:
    """Whether the numbers of visitors seem to be chosen, so that they agree as a rule."""
    sizes = _sizes(counts)
    recur = any(_sizes(other) == sizes and not are_equal(other, counts) for other in others)
    return recur or all(n % 10 == 0 for n in sizes.values())


def _sizes(counts: Summaries) -> dict[str, int]:
    return {name: n for name, (n, _, _) in counts.items()}
