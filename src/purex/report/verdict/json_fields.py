"""A verdict as the fields of its JSON."""

from __future__ import annotations

from typing import Any

from purex.engine.result import Contrast
from purex.report.json import fields_of
from purex.report.verdict import item_tables
from purex.report.verdict.finding import Finding

# These fields of a result are for purex's own use, or are given under another name.
_NOT_IN_JSON = ("basis", "item_names")


def fields(finding: Finding) -> dict[str, Any]:
    """The JSON form."""
    result, more = finding.result, finding.more
    data = {name: value for name, value in fields_of(result).items() if name not in _NOT_IN_JSON}
    notes = finding.all_notes
    data |= {"arms": finding.arms, "description": finding.answer_in_words, "notes": notes}
    data |= {"more_samples": None if more is None else more.sum(), "more_counts": more}
    data |= {"contenders": result.contenders, "smallest_epsilon": result.smallest_epsilon}
    data |= {"progress": result.progress, "warnings": finding.warnings}
    if result.n_periods and result.basis is not None:
        data["more_periods"] = result.basis.more_periods
    if result.control is None:
        del data["control"], data["differences"], data["lifts"]
    else:
        data["differences"] = [_named(finding, each) for each in result.differences or ()]
        data["lifts"] = [_named(finding, each) for each in result.lifts or ()]
    if finding.items is not None:
        data["items"] = finding.items
    if finding.has_duels:
        data["win_rates"] = item_tables.win_rates(finding)
        data["ratings"] = result.ratings
        data["elo"] = None if result.ratings is None else result.ratings.elo()
    return data


def _named(finding: Finding, contrast: Contrast) -> dict[str, Any]:
    """As in a ticket, `arm` is an index and `name` is its name."""
    return {"arm": contrast.arm, "name": finding.arms[contrast.arm]} | contrast._asdict()
