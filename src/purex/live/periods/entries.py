"""What a period's counts add to the book: which period they are of, and which split it ran under.

A label identifies a period. Without one, the splits do: counts are a retry if they equal the last
counts and no split has been given since. To pass over any others would choose periods by rewards.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from purex.arrays import brief
from purex.errors import InputError
from purex.live.periods.book import Entry, Offer, Period, PeriodBook, Shares
from purex.live.periods.counts import (
    CountsError,
    Summaries,
    Told,
    first_difference,
    fits,
    is_named,
    summaries_of,
    visitors_of,
)
from purex.live.periods.doubles import are_equal, chance_of_double
from purex.live.periods.lineup import Lineup
from purex.sampling.split import checked_split
from purex.storage.period_labels import period_key

# Counts cannot have come from a split if another makes them more likely by this log ratio.
_PLAINLY_BETTER = 7.0
# Counts with no label are refused if they repeat a period's, and chance does so less often.
_TOO_RARE = 1e-4
# An arm may be left out of a period only if it was due fewer visitors than this.
_FEW_VISITORS = 10
# Two shares are the same if they differ by less than this; or by that, if one has been rounded.
_SAME_SHARE = 1e-9
_ROUNDED_SHARE = 0.01


def checked_shares(given: Any, lineup: Lineup) -> Shares:
    """A split that the caller chose: a share for each variant, by position or by name."""
    names = list(lineup.variants)
    if is_named(given):
        by_index = {lineup.index(name): share for name, share in given.items()}
        given = [by_index.get(index, 0.0) for index in range(len(names))]
    return dict(zip(names, checked_split(given, len(names)).tolist(), strict=True))


def are_same(one: Shares, other: Shares, within: float = _SAME_SHARE) -> bool:
    return all(abs(one.get(name, 0) - other.get(name, 0)) < within for name in one | other)


def entry_for(book: PeriodBook, told: Told, refuses_doubles: bool = False) -> Entry | None:
    """The entry that records these counts; None if the book has them already.

    Counts with no label that equal an earlier period's, and are no retry, are refused if that
    cannot be chance, and always with `refuses_doubles`. Otherwise they are a new period.
    """
    period = book.labelled(told.label)
    if told.n is None:
        return None if period else {"kind": "split", "label": told.label, "shares": None}
    if told.label is None:
        period = next(iter(book.open_periods()), None)
    lineups = [*book.lineups, _lineup_meant(book, told, period)]
    counts = summaries_of(told, lineups)
    if period is not None and period.counts is not None:
        _refuse_change(period, counts, told.label)
        return None
    if told.label is None:
        last = book.periods[book.last_told - 1].counts if book.last_told else None
        if last is not None and not book.has_fresh_split and are_equal(last, counts):
            is_noted = book.last_told in book.retried
            return None if is_noted else {"kind": "retry", "number": book.last_told}
        _refuse_double(book, counts, refuses_doubles)
    elif _is_exported(book, told.label, counts):
        return None
    shares, used = _split_of(book, told, period, counts, lineups[-1])
    _require_every_arm(book, counts, shares, period)
    return {
        "kind": "counts",
        "number": len(book.periods) + 1 if period is None else period.number,
        "label": told.label if period is None else period.label,
        "counts": counts,
        "shares": shares,
        "splits_used": used,
    }


def _lineup_meant(book: PeriodBook, told: Told, period: Period | None) -> Lineup:
    """The arms that counts are of if they come by position, since the arms may have changed."""
    if is_named(told.n) and is_named(told.mean):
        return book.lineup
    awaited = book.offers[book.offers_used :] if period is None else [period]
    own = [book.lineups[changes] for changes in dict.fromkeys(each.changes for each in awaited)]
    fitting = [lineup for lineup in own if fits(lineup, told)]
    if fits(book.lineup, told) and any(lineup is not book.lineup for lineup in fitting):
        raise InputError(
            "The arms have changed since this period's split, and are as many as they were, so "
            "counts by position could mean either. Give n and mean as mappings from names."
        )
    older = (lineup for lineup in reversed(book.lineups) if fits(lineup, told))
    # A retry may be of arms that no open period has.
    may_be_retry = not book.has_fresh_split or (period is not None and period.counts is not None)
    return next(iter(fitting), next(older, book.lineup) if may_be_retry else book.lineup)


def _refuse_change(period: Period, counts: Summaries, label: str | None) -> None:
    assert period.counts is not None
    if (arm := first_difference(period.counts, counts)) is None:
        return
    n, mean, _ = period.counts.get(arm, (0, 0.0, 0.0))
    same_but_for_sd = counts.get(arm, (0, 0.0))[:2] == (n, mean)
    raise CountsError(
        f"For {period.name}, {arm!r} already has n = {n:,} and the mean {mean:g}"
        f"{', with another sd' if same_but_for_sd else ''}. A period cannot be changed, so tell "
        f"it only once its outcomes are final.{respelling_of(period, label)}",
        arm,
    )


def respelling_of(period: Period, label: str | None) -> str:
    """A sentence to add to an error, if this label only may mean the period's date."""
    if period_key(label or "") == period_key(period.label or ""):
        return ""
    return f" If {label!r} is another day, write all the dates in one way."


def _refuse_double(book: PeriodBook, counts: Summaries, always: bool) -> None:
    periods = [period for period in book.periods if period.counts is not None]
    told = [*(period.counts or {} for period in periods), counts]
    for place, period in enumerate(periods):
        if are_equal(told[place], counts) and (
            always or chance_of_double(told, place, len(periods)) * len(periods) < _TOO_RARE
        ):
            raise CountsError(
                f"These are the very counts of {period.name}. If they are another period's, give "
                "it a label."
            )


def _is_exported(book: PeriodBook, label: str, counts: Summaries) -> bool:
    """Whether these are the counts of a period with no label, which an export calls by number."""
    return any(
        period.label is None and label == str(period.number) and are_equal(period.counts, counts)
        for period in book.periods
        if period.counts is not None
    )


def _split_of(
    book: PeriodBook, told: Told, period: Period | None, counts: Summaries, lineup: Lineup
) -> tuple[Shares | None, int]:
    """The split that the period ran under, if that is known, and the offers that are then used."""
    own = None if period is None else period.shares
    if told.shares is not None:
        had_traffic = (each for each in reversed(book.lineups) if _has_all(each, told.shares))
        shares = checked_shares(told.shares, next(had_traffic, lineup))
        if period is not None and own is not None and not are_same(own, shares, _ROUNDED_SHARE):
            raise CountsError(
                f"The split of {period.name} was fixed at its start, as {brief(own)}. Tell it "
                "without shares."
            )
        waiting = range(book.offers_used, len(book.offers))
        same = (i + 1 for i in waiting if are_same(book.offers[i].shares, shares, _ROUNDED_SHARE))
        return shares, book.offers_used if own else next(same, len(book.offers))
    if own is not None or not book.offers:
        return own, book.offers_used
    visitors: dict[str, int] = {}
    for each in book.lineups:
        visitors |= visitors_of(counts, each)
    return _match(book.offers, book.offers_used, visitors)


def _has_all(lineup: Lineup, shares: Any) -> bool:
    return is_named(shares) and set(shares.keys()) <= lineup.variants.keys()


def _match(
    offers: Sequence[Offer], used: int, visitors: Mapping[str, int]
) -> tuple[Shares | None, int]:
    """The oldest split that awaits counts and that these can have come from; or the last one used.

    Splits may be asked for twice, and counts may come days late. So if the counts fit several
    splits that differ, the period's split is unknown, which is safer than a wrong one.
    """
    first = max(used - 1, 0)
    fit = {i: _log_likelihood(offers[i].shares, visitors) for i in range(first, len(offers))}
    plausible = [i for i, value in fit.items() if value >= max(fit.values()) - _PLAINLY_BETTER]
    oldest, *others = [i for i in plausible if i >= used] or plausible
    shares = offers[oldest].shares
    is_known = all(are_same(shares, offers[other].shares) for other in others)
    return shares if is_known else None, oldest + 1


def _log_likelihood(shares: Shares, visitors: Mapping[str, int]) -> float:
    return sum(n * math.log(max(shares.get(name, 0.0), 1e-300)) for name, n in visitors.items())


def _require_every_arm(
    book: PeriodBook, counts: Summaries, shares: Shares | None, period: Period | None
) -> None:
    """Refuse counts that leave an arm out, as a file that was cut short would."""
    total = sum(visitors_of(counts, book.lineup).values())
    for name, arms in book.lineup.variants.items():
        if (arm := book.lineup.config.arms[arms[0]]) in counts:
            continue
        # Without a split, nothing says that an added arm was running yet.
        is_due = name in book.lineups[0].variants
        if is_due if shares is None else shares.get(name, 0.0) * total >= _FEW_VISITORS:
            raise CountsError(
                f"There are no counts for {name!r}{'' if period is None else ' in ' + period.name}"
                ". If it had no visitors, give it a count of 0.",
                arm,
            )
