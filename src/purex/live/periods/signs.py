"""What a result says about the periods themselves: signs of a mistake, and what is outstanding."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from purex.live.periods.book import Period, PeriodBook
from purex.live.periods.counts import Summaries
from purex.live.periods.doubles import are_equal, chance_of_double

# Two periods in a row hardly ever agree by chance if they have this many visitors, and counts that
# recur less often than this.
_MANY_VISITORS = 200
_SELDOM = 0.01
# Any two periods with the same counts get a warning, if chance gives such a pair less often.
_RARE = 0.05
# Traffic may grow for a while, so running totals are suspected only after so many periods.
_FEWEST_RUNNING_TOTALS = 6


def warnings_on(book: PeriodBook) -> Iterator[str]:
    """Signs that some visitors were counted more than once, or not at all."""
    told = [period for period in book.periods if period.counts is not None]
    steps = list(itertools.pairwise(told))
    if double := next(_doubles(told), None):
        yield (
            f"The counts of {double[1].name} are exactly those of {double[0].name}. If one period "
            "was told twice, the evidence is overstated. A label on each period prevents that."
        )
    if small := [number for number in book.retried if not _is_large(book.periods[number - 1])]:
        yield (
            f"{_retries(book, small)} Counts so small can recur by chance, and to leave such "
            "periods out biases the result. A label on each period prevents that."
        )
    if len(told) >= _FEWEST_RUNNING_TOTALS and all(_has_grown(*step) for step in steps):
        yield (
            "Every arm's numbers have grown in every period, as running totals do. If they are "
            "running totals, the evidence is overstated: each period needs its own counts."
        )


def _doubles(told: list[Period]) -> Iterator[tuple[Period, Period]]:
    """The pairs of periods whose counts agree suspiciously, and that no labels tell apart."""
    counts = [period.counts or {} for period in told]
    n_pairs = len(told) * (len(told) - 1) / 2
    latest: dict[frozenset[tuple[str, int, str]], int] = {}
    for later, period in enumerate(told):
        key = _key(counts[later])
        earlier, latest[key] = latest.get(key), later
        if earlier is None or not are_equal(counts[earlier], counts[later]):
            continue
        if None in (told[earlier].label, period.label) and (
            (earlier == later - 1 and _is_large(period))
            or chance_of_double(counts, earlier, later) * n_pairs < _RARE
        ):
            yield told[earlier], period


def _key(counts: Summaries) -> frozenset[tuple[str, int, str]]:
    return frozenset((name, n, f"{mean:.6g}") for name, (n, mean, _) in counts.items() if n)


def _is_large(period: Period) -> bool:
    """Whether it has many visitors, and not so few conversions that the next may well agree."""
    counts = period.counts or {}
    is_busy = sum(n for n, _, _ in counts.values()) >= _MANY_VISITORS
    return is_busy and chance_of_double([counts, counts], 0, 1) < _SELDOM


def _retries(book: PeriodBook, numbers: list[int]) -> str:
    more = f", as did those of {len(numbers) - 1:,} more" if len(numbers) > 1 else ""
    return (
        f"The counts of {book.periods[numbers[0] - 1].name} came again with no label{more}. That "
        "was taken for a retry, and they count once."
    )


def _has_grown(before: Period, after: Period) -> bool:
    assert before.counts is not None and after.counts is not None
    pairs = [(was, after.counts[arm]) for arm, was in before.counts.items() if arm in after.counts]
    return all(now[0] > was[0] and now[0] * now[1] >= was[0] * was[1] for was, now in pairs)


def notes_on(book: PeriodBook, is_decided: bool) -> Iterator[str]:
    """The changes of the arms, the retries, and the periods that are open."""
    if large := [number for number in book.retried if _is_large(book.periods[number - 1])]:
        yield _retries(book, large)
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
