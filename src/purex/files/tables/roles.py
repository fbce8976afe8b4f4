"""The one place that decides a table's layout, and which columns play each role.

Usual names decide first, then values that fit only one reading. Anything else is an error.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence

from purex.files.tables import doubts
from purex.files.tables.cells import keyword, listed, quoted
from purex.files.tables.doubts import Doubt
from purex.files.tables.names import is_total
from purex.files.tables.notation import is_number
from purex.files.tables.request import JOIN, OPTIONAL_ROLES, TALLY, Roles
from purex.files.tables.survey import SPREADS, Survey
from purex.files.tables.vocabulary import LIKE_ARMS, NOT_WIDE, is_label_name

# A rating's heading is a small number, perhaps with a word: "5", "5 stars" or "rating_5".
_RATING = re.compile(r"(?:(?:n|stars?|rating|rated|score)[ _]?)?(-?\d\d?)(?:[ _-]?(?:stars?|★))?")
# No role is tried on more than this many columns.
_MOST_CANDIDATES = 4

_Reading = tuple[str, Roles]


def assign_roles(survey: Survey) -> _Reading:
    """The table's layout and the columns of each role."""
    if [*map(keyword, survey.table.header[:3])] == ["ticket", "action", "arm1"]:
        raise survey.table.error(
            survey.table.header_line,
            "this is a table of tickets, of which some may be open or have failed. Write the "
            "rewards that count with 'purex export --rows settled'.",
        )
    layout, roles = (
        _pulls(survey)
        or _tally(survey)
        or _by_names(survey)
        or _ratings(survey)
        or _by_values(survey, ("summaries", "counts", "log"), ("reward", "mean", "successes"))
        or ("wide", _wide(survey))
    )
    used = [column for columns in roles.values() for column in columns]
    if "id" in OPTIONAL_ROLES[layout] and (ids := survey.ids(roles.get("arms", used))):
        roles["id"] = ids
    if "batch" in OPTIONAL_ROLES[layout] and (batch := survey.batch(used, layout)):
        roles["batch"] = batch
    return layout, doubts.checked(survey, layout, roles)


def rating_of(heading: str) -> int | None:
    """The rating that a column of counts is of, if its heading gives one."""
    return int(match[1]) if (match := _RATING.fullmatch(heading.lower())) else None


def readings(survey: Survey, layout: str, needed: Sequence[str], unsure: str = "") -> list[Roles]:
    """Each way to fill some roles: by name, or by values if it has none or is the role `unsure`."""
    guessed = {role for role in needed if not survey.named(role)}

    def choices(role: str) -> list[list[int]]:
        if role in survey.given:
            return [survey.given[role]]
        columns = survey.fitting(role, layout) if role in {unsure, *guessed} else survey.named(role)
        return [[i] for i in columns[:_MOST_CANDIDATES]]

    def is_possible(roles: Roles) -> bool:
        column = {role: own[0] for role, own in roles.items()}
        if len({*column.values()}) < len(column):
            return False
        if spreads := {*SPREADS} & {*roles} - {*survey.given}:
            return column[spreads.pop()] in survey.spreads_of(column["mean"])
        if guessed and {"trials", "successes"} <= {*roles}:
            won, trials = (survey.numbers(column[role]) for role in ("successes", "trials"))
            return not (won > trials).any()
        # A log with one row for each arm could never be decided.
        return "reward" not in guessed or survey.profile(column["arm"]).recurs

    everything = itertools.product(*map(choices, needed))
    return [*filter(is_possible, (dict(zip(needed, own, strict=True)) for own in everything))]


def tallies(survey: Survey) -> list[Roles]:
    """The readings as a frequency table, whose rows say how often an arm had each outcome."""
    needed = TALLY[1]
    if not (survey.request.allows(*TALLY) and survey.named("frequency")):
        return []

    def is_tally(roles: Roles) -> bool:
        arm, outcome, frequency = (roles[role][0] for role in needed)
        if (survey.numbers(frequency) % 1 > 0).any() or survey.profile(frequency).is_index:
            return False
        keys = [arm, *survey.batch([], "counts")]
        if shares_outcomes(survey, roles):
            # Each combination of the other columns comes with each outcome, unless it is unseen.
            factors = _factors(survey, roles)
            cells = math.prod(len(survey.profile(i).distinct) for i in (outcome, *factors))
            may_be = survey.variety(keys) * cells <= 2 * survey.size
            keys += factors
        else:
            # Rewards that hardly ever repeat are no sign, unless they are whole or the name is R's.
            is_whole = survey.profile(outcome).is_whole and outcome not in survey.named("successes")
            may_be = frequency in survey.matching("freq|frequency|count" if is_whole else "freq")
        return may_be and survey.variety(keys) < survey.variety([*keys, outcome]) == survey.size

    found = readings(survey, "log", needed)
    return found if "frequency" in survey.given else [*filter(is_tally, found)]


def shares_outcomes(survey: Survey, roles: Roles) -> bool:
    """Whether the rewards take few values, as they do in most frequency tables."""
    outcomes = survey.profile(roles["reward"][0])
    return 2 * len(outcomes.distinct) <= survey.size or {*outcomes.values} == {0, 1}


def _factors(survey: Survey, roles: Roles) -> list[int]:
    """The other columns by which the rows of a frequency table are split."""
    used = [*itertools.chain(*roles.values()), *survey.batch([], "counts")]
    profiles = {i: survey.profile(i) for i in survey.free if i not in used}
    return [i for i, p in profiles.items() if 1 < len(p.distinct) <= survey.size / 2]


def _tally(survey: Survey) -> _Reading | None:
    if not (found := tallies(survey)):
        return None
    is_plain = shares_outcomes(survey, found[0]) and not _factors(survey, found[0])
    if found[1:] or not (is_plain or "frequency" in survey.given):
        raise Doubt(survey, "it may say how often each row occurred.", found[0]["frequency"][0])
    return "counts", found[0]


def _complete_forms(survey: Survey) -> list[tuple[str, tuple[str, ...]]]:
    """The forms that have a column of a usual name for every role."""
    return [form for form in survey.request.forms() if all(map(survey.named, form[1]))]


def _by_names(survey: Survey) -> _Reading | None:
    header = survey.table.header
    for layout, needed in _complete_forms(survey):
        roles = {role: survey.named(role) for role in needed}
        if layout == "log" and (column := _sums_up(survey, roles)) is not None:
            if totals := _by_values(survey, ("summaries", "counts"), ("mean",)):
                return totals
            cause = f"{quoted(header[column])} suggests that a row sums up many rewards."
            raise Doubt(survey, cause)
        for role, columns in roles.items():
            if len(columns) > 1 and role not in survey.given:
                names = listed(header[column] for column in columns)
                raise Doubt(survey, f"each of {names} could be the {role!r} column.")
        return layout, roles
    return None


def _sums_up(survey: Survey, log: Roles) -> int | None:
    """A column such as "users" or "stderr", which may tell of many rewards or describe just one."""
    if survey.request.layout or "reward" in survey.given:
        return None
    reward = log["reward"][0]
    suspects = survey.named("trials") * (survey.free[reward] != "reward")
    if survey.variety(log["arm"][:1] + survey.batch([], "log")) == survey.size:
        # An arm has one row, or one for each date.
        suspects += survey.named("se") + survey.named("sd") + survey.named("draws")
        if reward in survey.named("successes") and (survey.numbers(reward) > 1).any():
            suspects += survey.fitting("trials", "counts")
    return next((column for column in suspects if column not in log["reward"]), None)


def _by_values(survey: Survey, layouts: Sequence[str], unnamed: Sequence[str]) -> _Reading | None:
    """A form that can be filled in just one way, with names for all but the arms and `unnamed`.

    Any two columns of numbers could be anything, so totals must name most of theirs.
    """
    forms = [form for layout in layouts for form in survey.request.forms() if form[0] == layout]
    for layout, needed in forms:
        guessed = {role for role in needed if not survey.named(role)}
        if not guessed <= {"arm", *unnamed}:
            continue
        if len(found := readings(survey, layout, needed)) != 1:
            continue
        roles, column = found[0], found[0]["arm"][0]
        arm = survey.profile(column)
        is_named = "arm" not in guessed or survey.matching(LIKE_ARMS) == [column]
        if not (arm.is_text or "arm" in survey.given or (is_named and not survey.has_control)):
            continue
        if layout == "log" and not (arm.recurs and _sums_up(survey, roles) is None):
            continue
        if "successes" in guessed:
            others = {*survey.measures} - {*roles.get("trials", ()), column}
            is_split = survey.request.by or survey.batch([column], layout)
            if len(others) > 1 or survey.named("rate") or (arm.recurs and not is_split):
                continue
        return layout, roles
    return None


def _ratings(survey: Survey) -> _Reading | None:
    """A column of counts for each rating on a scale, beside a column of arms."""
    header, request = survey.table.header, survey.request
    columns = survey.given.get("ratings") or [
        i for i in survey.free if rating_of(header[i]) is not None
    ]
    if len(columns) < 2 or not request.allows("ratings"):
        return None
    arms = survey.named("arm") or survey.fitting("arm", "ratings")
    if len(arms) != 1 or arms[0] in columns:
        return None
    if not (request.layout or "ratings" in survey.given):
        scale = sorted(rating_of(header[column]) or 0 for column in columns)
        is_scale = 3 <= len(scale) <= 11 and scale == [*range(min(scale[0], 1), scale[-1] + 1)]
        profiles = [survey.profile(column) for column in columns]
        if not (is_scale and all(profile.is_whole for profile in profiles)):
            return None
        is_item = arms[0] in survey.free and survey.is_label(arms[0]) and not survey.named("arm")
        if is_item or max(max(profile.values) for profile in profiles) <= scale[-1]:
            return None
    return "ratings", {"arm": arms, "ratings": columns}


def _wide(survey: Survey) -> Roles:
    """The columns that hold scores, and those that label the rows. If in doubt, raise."""
    request, given, header = survey.request, survey.given, survey.table.header
    arms = survey.matching("treatment|variant|variation|candidate|alternative") * survey.has_control
    is_other = "arm" in given or not {*survey.matching(NOT_WIDE)} <= {*arms}
    if not request.allows("wide") or (is_other and not (request.layout or "arms" in given)):
        raise doubts.incomplete(survey)
    is_asked_for = request.layout == "wide" or "id" in given
    others = [i for i in survey.free if header[i] or survey.profile(i).size]
    roles = {"arm": given["arm"]} if "arm" in given else {}
    labels = list(given.get("id", []))
    if "arms" in given:
        return roles | {"arms": given["arms"], "labels": labels + others}
    first = {i: cells[0] for i, cells in survey.table.sample.columns.items()}
    # Only a column that starts with text is looked at closely, as there may be very many.
    profiles = {i: survey.profile(i) for i in others if i == others[0] or not is_number(first[i])}
    texts = [i for i, p in profiles.items() if p.is_text and (i == others[0] or not p.values)]
    for column in texts:
        if profiles[column].recurs and not (is_asked_for or is_label_name(header[column])):
            raise Doubt(survey, "its names recur, as arms do in a log.", column)
    for column in (i for i in others if header[i] not in request.names):
        name, is_first = header[column], column == others[0]
        if is_total(name):
            raise Doubt(survey, "it seems to sum up the other columns.", column)
        if is_label_name(name) or (not name and is_first):
            profile = survey.profile(column)
            # An arm may be called "test" or "time", and must not vanish for it.
            follows_arms = any(other < column and other not in labels for other in others)
            if profile.is_numeric and (follows_arms or not profile.is_whole):
                cause = "it is named like a label of the rows but seems to hold scores."
                raise Doubt(survey, cause, column)
        elif is_first and not (labels or roles) and profiles[column].is_index:
            raise Doubt(survey, "it counts upwards, as row numbers do.", column)
        elif not (column in texts or (column in profiles and profiles[column].is_date)):
            continue
        labels.append(column)
    columns = [column for column in others if column not in labels]
    if not is_asked_for:
        doubts.question_wide(survey, labels, columns)
    if not columns:
        raise Doubt(survey, "no column is left for an arm.")
    return roles | {"arms": columns, "labels": labels}


def _pulls(survey: Survey) -> _Reading | None:
    """The roles in a table of pulls, if the problem's pulls have several outcomes."""
    request, table, known = survey.request, survey.table, survey.request.outcomes
    if known is None or not request.allows("pulls"):
        return None
    usual = survey.named("arm") if known.are_objectives or "arm" in survey.given else []
    pulled = usual or survey.matching("action") or survey.matching("item") * known.are_objectives
    if not (request.layout or "outcomes" in survey.given or request.names_outcomes(table.header)):
        # An outcome may well be called "score", but a table of pulls has no column of arms.
        forms = _complete_forms(survey)
        is_other = any(layout != "log" or survey.matching("arm") for layout, _ in forms)
        cells = (*table.header, *(column[0] for column in table.sample.columns.values()))
        if not pulled or is_other or any(JOIN in cell for cell in cells):
            return None
    if len(pulled) != 1:
        raise Doubt(survey, f"which of {listed(table.header)} says what was pulled?")
    others = [i for i in survey.free if table.header[i] and i not in pulled]
    labels = [i for i in others if is_label_name(table.header[i])]
    columns = survey.given.get("outcomes", [])
    if not known.are_objectives and request.names & set(table.header):
        # Each outcome's column says which arm it is of, so what was pulled is only a label.
        arms = [i for i in others if table.header[i] in request.names or i not in labels]
        return "wide", {"arms": columns or arms, "labels": pulled}
    if not columns and (known.are_required or request.names_outcomes(table.header)):
        columns = [table.column(name) for name in known.names]
    if not columns:
        for column in (i for i in labels if survey.profile(i).values):
            raise Doubt(
                survey,
                "it may be an outcome, or only describe the row. List the outcomes in order, "
                "each with --columns outcomes=NAME.",
                column,
            )
        columns = [i for i in others if i not in labels]
    return "pulls", {"arm": pulled, "outcomes": columns}
