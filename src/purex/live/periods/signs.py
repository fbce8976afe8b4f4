"""What a result says about the periods themselves: signs of a mistake, and what is outstanding."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from purex.live.periods.book import Period, PeriodBook
from purex.live.periods.counts import first_difference

# Periods with this many visitors hardly ever have the same counts by chance.
_MANY_VISITORS = 200
# Traffic may grow for a while, so running totals are suspected only after so many periods.
_FEWEST_RUNNING_TOTALS = 6


def warnings_on(book: PeriodBook) -> Iterator[str]:
    """Signs that the same visitors were counted more than once."""
    told = [period for period in book.periods if period.counts is not None]
    steps = list(itertools.pairwise(told))
    if double := next((step for step in steps if _look_doubled(*step)), None):
        yield (
            f"The counts of {double[1].name} are exactly those of {double[0].name}. If one period "
            "was told twice, the evidence is overstated. A label on each period prevents that."
        )
    if len(told) >= _FEWEST_RUNNING_TOTALS and all(_has_grown(*step) for step in steps):
        yield (
            "Every arm's numbers have grown in every period, as running totals do. If they are "
            "running totals, the evidence is overstated: each period needs its own counts."
        )


def _look_doubled(before: Period, after: Period) -> bool:
    assert before.counts is not None and after.counts is not None
    is_large = sum(n for n, _, _ in after.counts.values()) >= _MANY_VISITORS
    lacks_label = before.label is None or after.label is None
    return is_large and lacks_label and first_difference(before.counts, after.counts) is None


def _has_grown(before: Period, after: Period) -> bool:
    assert before.counts is not None and after.counts is not None
    pairs = [(was, after.counts[arm]) for arm, was in before.counts.items() if arm in after.counts]
    return all(now[0] > was[0] and now[0] * now[1] >= was[0] * was[1] for was, now in pairs)


def notes_on(book: PeriodBook, is_decided: bool) -> Iterator[str]:
    """The changes of the arms, and the periods that are open."""
    for change in book.changes:
        when = f"after period {change.after_periods}" if change.after_periods else "at the start"
        if change.is_added:
            yield f"{change.name!r} was added {when}."
        else:
            yield f"{change.name!r} was dropped {when}, and the answer says nothing about it."
    if not is_decided and (still_open := book.open_periods()):
        n_waiting = len(book.periods) - book.n_ready - len(still_open)
        more = f", and {len(still_open) - 1:,} more" if len(still_open) > 1 else ""
        held = f" It keeps {n_waiting:,} told after it out of the verdict." if n_waiting else ""
        yield f"Still open: {still_open[0].name}{more}.{held}"
