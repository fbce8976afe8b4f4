"""Reasons to doubt a reading that the names allow, found in the values and the other columns."""

from __future__ import annotations

import re
import shlex
import statistics

import numpy as np

from purex.arrays import Floats
from purex.files.tables.cells import keyword, listed
from purex.files.tables.notation import is_number
from purex.files.tables.numbers import last_place
from purex.files.tables.request import Roles
from purex.files.tables.survey import SPREADS, Headings, Survey
from purex.files.tables.table import Options, TableError
from purex.files.tables.vocabulary import (
    AMOUNTS,
    ARM_WORDS,
    ID_ENDING,
    LARGE_RATES,
    LIKE_ARMS,
    LIKE_MEASURES,
    MISHAPS,
    is_label_name,
)

# Rows whose labels say nothing are taken for items if there are at least this many.
_MIN_UNLABELLED_ITEMS = 20
# Columns whose typical sizes differ by this factor may be of different things.
_UNLIKE_SIZES = 8
# A table with more columns of numbers than this is not one of metrics.
_MOST_METRICS = 40
# Scores on one scale take at least this many values in each column, and a code for arms fewer.
_FEWEST_GRADES = 4
# Ids are shared if each is on at least this many arms, on average.
_ARMS_OF_SHARED_ID = 1.5
# Rounding moves a number by half of its last place, and the arithmetic by a little more.
_ROUNDING = 0.501
# Nobody reports rates under this many percent from fewer than so many successes in all.
_TINY_PERCENT = 0.1
_FEW_SUCCESSES = 100


class Doubt(TableError):
    """The table can be read in several ways, or in none that its names and values suggest."""

    def __init__(self, survey: Survey, cause: str, column: int | None = None) -> None:
        super().__init__(str(survey.table.error(survey.table.header_line, cause, column)))


def _ask(survey: Survey, cause: str, column: int, *choices: Roles) -> TableError:
    """An error that offers to add each of these choices to the roles that were given."""
    table = survey.table
    answers: list[Options] = [{"columns": survey.as_options(roles)} for roles in choices]
    return table.error(table.header_line, f"{table.called(column)} {cause}", None, answers)


def incomplete(survey: Survey) -> Doubt:
    """The error for a table that fills no form. It is about the one with most roles found."""
    table = survey.table
    layout, roles = max(
        survey.request.forms() or [("ratings", ("arm",))],
        key=lambda form: (sum(bool(survey.named(role)) for role in form[1]), -len(form[1])),
    )
    lacking = [role for role in roles if not survey.named(role)]
    cause = (
        f"no column is recognised as {' or '.join(map(repr, lacking)) or 'a rating'} among "
        f"{listed(table.header)}. The {layout} layout needs {', '.join(roles)}."
    )
    if "sd" in lacking and survey.named("mean"):
        cause += " A mean needs its own spread, so put in a column called sd, se or variance."
        for role, i in [(r, i) for r in SPREADS for tier in survey.tiers(r) for i in tier][:1]:
            cause += f" If {table.called(i)} is that, give it the role {role!r} with --columns."
    return Doubt(survey, cause)


def checked(survey: Survey, layout: str, roles: Roles) -> Roles:
    """The roles, with any that the unused columns add. Raise if those show another reading."""
    used = {column for columns in roles.values() for column in columns}
    unused = [i for i in survey.free if i not in used]
    for column in survey.matching("timeunit|currency|currencycode") * (not survey.given["by"]):
        if column in unused and len(units := survey.profile(column).distinct) > 1:
            cause = f"shows several units: {listed(units)}. Convert the rewards to one, unless it "
            raise _ask(survey, cause + "says nothing of them.", column, {"ignore": [column]})
    if "rate" in roles and "rate" not in survey.given:
        return _with_scale(survey, roles, unused)
    if "failures" in roles and "failures" not in survey.given:
        _question_outcomes(survey, roles, unused)
    if layout == "log" and "id" not in survey.given:
        return _with_units(survey, roles, unused)
    return roles


def _rounds_to(headings: Headings, rate: int, exact: Floats) -> bool:
    """Whether a column's rates are these numbers, as far as its digits go."""
    rates, cells = headings.numbers(rate, min), headings.table.sample.columns[rate]
    steps = np.array([*map(last_place, cells, rates)])
    fits = (np.abs(rates - exact) <= steps * _ROUNDING)[~np.isnan(rates + exact)]
    return bool(len(fits) and fits.all())


def may_be_percent(headings: Headings, rate: int, trials: Floats | int) -> bool:
    """Whether rates up to 1, such as 0.52, may be percentages of whole numbers of successes."""
    rates = headings.numbers(rate, min)
    if "%" in "".join(headings.profile(rate).distinct) or not 0 < np.fmax.reduce(rates) <= 1:
        return False
    successes = np.rint(rates * trials / 100)
    is_tiny = np.nanmax(rates) < _TINY_PERCENT and np.nansum(successes) < _FEW_SUCCESSES
    if is_tiny or LARGE_RATES.fullmatch(keyword(headings.table.header[rate])):
        return False
    return _rounds_to(headings, rate, 100 * successes / np.maximum(trials, 1))


def _with_scale(survey: Survey, roles: Roles, unused: list[int]) -> Roles:
    """The roles, with the counts for the rates if a column has them. 0.52 may be 52% or 0.52%."""
    (rate,) = roles["rate"]
    trials = survey.trials(roles)
    for column in (i for i in survey.fitting("successes", "counts") if i in unused):
        shares = survey.numbers(column) / trials
        if _rounds_to(survey, rate, shares) or _rounds_to(survey, rate, 100 * shares):
            return {role: roles[role] for role in roles if role != "rate"} | {"successes": [column]}
    if may_be_percent(survey, rate, trials):
        cause = "could hold rates from 0 to 1, or percentages under 1%."
        raise _ask(survey, cause, rate, {"rate": [rate]}, {"percent": [rate]})
    return roles


def _question_outcomes(survey: Survey, roles: Roles, unused: list[int]) -> None:
    """Raise if another column may count trials that were neither successes nor failures."""
    counted = [i for role in ("successes", "draws", "failures") for i in roles.get(role, ())]
    total = sum(map(survey.numbers, counted))
    others = [i for i in survey.fitting("failures", "counts") if i in unused]
    others = [i for i in others if np.nansum(survey.numbers(i))]
    if others and not any((survey.numbers(i) == total).all() for i in others):
        sizes = [i for i in others if i not in survey.matching(MISHAPS)]
        choices = [{"trials": [i]} for i in sizes if (survey.numbers(i) >= total).all()]
        choices += [{"failures": roles["failures"] + more} for more in (others, [])]
        cause = "may count trials that were neither successes nor failures."
        raise _ask(survey, cause, others[0], *choices)


def _with_units(survey: Survey, roles: Roles, unused: list[int]) -> Roles:
    """The roles of a log, with ids for groups of rows that keep to one arm, such as a school's.

    Such rows are not independent, so to count each of them could fake evidence.
    """
    arm, ids, table = roles["arm"], roles.get("id", []), survey.table
    n_units = survey.variety(arm + ids) if ids else survey.size
    # Items that the arms share are the units, in whatever runs they were scored.
    are_shared = bool(ids) and _ARMS_OF_SHARED_ID * survey.variety(ids) <= n_units
    others = survey.matching(f"{LIKE_MEASURES.pattern}|{AMOUNTS.pattern}|notes?|comments?")
    for column in (i for i in unused if i not in others):
        profile, is_id = survey.profile(column), ID_ENDING.search(table.header[column])
        n_groups = survey.variety([*arm, column])
        if profile.has_fractions or not survey.variety(arm) < n_groups < n_units:
            continue
        # The first rows may all be of one arm, and then only a name can tell.
        has_arms = len(survey.profile(arm[0]).distinct) > 1
        is_nested = n_groups == survey.variety([column]) and not are_shared
        if is_nested and is_id and has_arms and not ids:
            return roles | {"id": [column]}
        if is_nested and (is_id or (has_arms and 2 * n_groups <= n_units)):
            cause = "seems to group the rows of each arm. If a group's rewards are related, it is "
            raise _ask(survey, cause + "one unit.", column, {"id": [column]}, {"ignore": [column]})
        if is_id:
            table.notes["ids"] = (
                f"Values of {table.called(column)} recur. If the rows that share one are related, "
                f"add --columns {shlex.quote('id=' + table.option(column))}."
            )
    return roles


def question_wide(survey: Survey, labels: list[int], columns: list[int]) -> None:
    """Raise unless there is reason to think that the columns are arms, scored in one way."""
    header = survey.table.header
    has_named_label = any(not header[i] or is_label_name(header[i]) for i in labels)
    if columns and not has_named_label and all(is_number(header[column]) for column in columns):
        raise Doubt(survey, "this looks like data, not a header. Add a row of column names.")
    if len(columns) < 2:
        raise Doubt(survey, f"the layout of {listed(header)} is not recognised.")
    words = [{*re.findall(r"[^\W\d_]+", header[column].lower())} for column in columns]
    stems = {re.sub(r"\d+|(^|[\W_])[a-z]$", "", header[column].lower()) for column in columns}
    if len(stems) == 1 or len(columns) > _MOST_METRICS or survey.request.names & set(header):
        return
    # One such word within a longer heading says little, as in "saw_new_page".
    named = [own for own in words if any(map(ARM_WORDS.fullmatch, own))]
    if named[1:] or any(len(own) == 1 for own in named):
        return
    people = survey.tiers("id")[0] + survey.matching("id|rownames|")
    has_items = any(i not in people for i in labels)
    # Text in a column of no usual name may be the items' ids, or the names of the arms.
    texts = [survey.profile(i) for i in labels]
    numbered = all(len({re.sub(r"\d+", "", text) for text in p.distinct}) == 1 for p in texts)
    if not numbered and not any(is_label_name(header[i]) for i in labels):
        if {*labels} & {*survey.matching(LIKE_ARMS)} or texts[0].size < _MIN_UNLABELLED_ITEMS:
            cause = "its rows could be the arms, or the items that the columns were scored on."
            raise Doubt(survey, cause, labels[0])
        has_items = False
    # Headings such as "bert_latency" and "t5_latency" are one measure of several things.
    shared = set.intersection(*words) - {"rate"}
    is_one_measure = any(LIKE_MEASURES.fullmatch(w) or LIKE_ARMS.fullmatch(w) for w in shared)
    if not is_one_measure and (doubt := unlike(survey, columns, has_items)):
        raise doubt


def unlike(survey: Survey, columns: list[int], has_items: bool = False) -> Doubt | None:
    """A sign that columns are not scored in one way. Beside labels of items it must be strong."""
    profiles = [survey.profile(column) for column in columns]
    sizes = [statistics.median([abs(x) for x in p.values if x] or [1]) for p in profiles]
    # One arm may well take ten times as long as another.
    are_times = has_items or all(profile.has_fractions for profile in profiles)
    if max(sizes) > _UNLIKE_SIZES * max(min(sizes), 1) and (min(sizes) <= 1 or not are_times):
        return Doubt(survey, "the columns differ so much in size that they may not be arms.")
    if has_items:
        return None
    if {*columns} & {*survey.matching(LIKE_MEASURES), *survey.matching(LIKE_ARMS)}:
        return Doubt(survey, "some columns are named like measures or groups, and not like arms.")
    codes = [i for i in columns if survey.profile(i).is_code]
    kinds = sorted(len(profile.distinct) for profile in profiles)
    is_pair = len(columns) == 2 and kinds[0] < _FEWEST_GRADES
    is_product = all(re.search(r"\d|-", survey.table.header[column]) for column in columns)
    may_be_log = (is_pair and not is_product) or kinds[-1] > _MIN_UNLABELLED_ITEMS
    if codes and may_be_log and not any(profile.has_gaps for profile in profiles):
        cause = "its few values could be scores, or could stand for the arms."
        return Doubt(survey, cause, codes[0])
    return None
