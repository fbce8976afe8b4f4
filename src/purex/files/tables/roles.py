"""The one place that decides a table's layout, and which columns play each role.

Usual names decide first, then values that fit only one reading. Anything else is an error.
"""

from __future__ import annotations

import re
import statistics
from collections.abc import Iterable

from purex.files.tables.cells import keyword, listed, quoted
from purex.files.tables.names import is_total
from purex.files.tables.notation import is_number
from purex.files.tables.request import JOIN, OPTIONAL_ROLES
from purex.files.tables.survey import Survey
from purex.files.tables.table import TableError
from purex.files.tables.vocabulary import LIKE_ARMS, LIKE_MEASURES, NOT_WIDE, is_label_name

#: The columns of each role. "labels" are those that describe the rows of a wide table.
Roles = dict[str, list[int]]

# A rating's heading is a small number, perhaps with a word: "5", "5 stars" or "rating_5".
_RATING = re.compile(r"(?:(?:n|stars?|rating|rated|score)[ _]?)?(-?\d\d?)(?:[ _-]?(?:stars?|★))?")
# Headings are plainly of arms if they differ only by a letter or a number, or are words like these.
_ARM_WORDS = re.compile(r"control|baseline|placebo|old|new|before|after|small|large|fast|slow")
# Rows whose labels say nothing are taken for items if there are at least this many.
_MIN_UNLABELLED_ITEMS = 20
# Columns whose typical sizes differ by this factor may be of different things.
_UNLIKE_SIZES = 8
# A table with more columns of numbers than this is not one of metrics.
_MOST_METRICS = 40


def assign_roles(survey: Survey) -> tuple[str, Roles]:
    """The table's layout and the columns of each role."""
    if [*map(keyword, survey.table.header[:3])] == ["ticket", "action", "arm1"]:
        raise survey.table.error(
            survey.table.header_line,
            "this is a table of tickets, of which some may be open or have failed. Write the "
            "rewards that count with 'purex export --rows settled'.",
        )
    layout, roles = _pulls(survey) or _by_names(survey) or _ratings(survey) or _by_values(survey)
    used = [column for columns in roles.values() for column in columns]
    if "id" in OPTIONAL_ROLES[layout] and (ids := survey.ids(roles.get("arms", used))):
        roles["id"] = ids
    if "batch" in OPTIONAL_ROLES[layout] and (batch := survey.batch(used, layout)):
        roles["batch"] = batch
    return layout, roles


def rating_of(heading: str) -> int | None:
    """The rating that a column of counts is of, if its heading gives one."""
    return int(match[1]) if (match := _RATING.fullmatch(heading.lower())) else None


class Doubt(TableError):
    """The table can be read in several ways, or in none that its names and values suggest."""


def _doubt(survey: Survey, cause: str, column: int | None = None) -> Doubt:
    return Doubt(str(survey.table.error(survey.table.header_line, cause, column)))


def _complete_forms(survey: Survey) -> list[tuple[str, Roles]]:
    """The forms that have a column of a usual name for every role."""
    forms = survey.request.forms()
    found = [(layout, {role: survey.named(role) for role in roles}) for layout, roles in forms]
    return [(layout, roles) for layout, roles in found if all(roles.values())]


def _by_names(survey: Survey) -> tuple[str, Roles] | None:
    header = survey.table.header
    for layout, roles in _complete_forms(survey):
        if layout == "log" and (column := _sums_up(survey, roles)) is not None:
            if totals := _sure_form(survey, ("summaries", "counts"), by_names=True):
                return totals
            cause = f"{quoted(header[column])} suggests that a row sums up many rewards."
            raise _doubt(survey, cause)
        for role, columns in roles.items():
            if len(columns) > 1:
                names = listed(header[column] for column in columns)
                raise _doubt(survey, f"each of {names} could be the {role!r} column.")
        return layout, roles
    return None


def _sums_up(survey: Survey, log: Roles) -> int | None:
    """A column such as "users" or "stderr", which may tell of many rewards or describe just one."""
    if survey.request.layout or "reward" in survey.given:
        return None
    reward = log["reward"][0]
    suspects = survey.named("trials") * (survey.free[reward] != "reward")
    keys = [survey.table.sample.columns[i] for i in log["arm"][:1] + survey.batch([], "log")]
    if len({*zip(*keys, strict=True)}) == len(keys[0]):
        # An arm has one row, or one for each date.
        suspects += survey.named("se") + survey.named("sd")
        if (
            reward in survey.named("successes")
            and max(survey.profile(reward).values, default=0) > 1
        ):
            suspects += survey.fitting("trials", "counts")
    return next((column for column in suspects if column not in log["reward"]), None)


def _sure_form(
    survey: Survey, layouts: Iterable[str], by_names: bool = False
) -> tuple[str, Roles] | None:
    """A form whose roles without a usual name have just one column that fits them."""
    forms = [form for layout in layouts for form in survey.request.forms() if form[0] == layout]
    for layout, needed in forms:
        # Any two columns of numbers could be anything, so totals must name most of theirs.
        guessed = {role for role in needed if not survey.named(role)}
        may_guess = {
            "arm",
            "reward",
            "mean",
            *["successes"] * ("trials" in needed and not by_names),
        }
        if not guessed <= may_guess or ("successes" in guessed and survey.named("rate")):
            continue
        roles = {role: survey.named(role) for role in needed}
        for role in sorted(guessed):
            used = [column for columns in roles.values() for column in columns]
            roles[role] = [i for i in survey.fitting(role, layout) if i not in used]
        if any(len(columns) != 1 for columns in roles.values()):
            continue
        column = roles["arm"][0]
        arm = survey.profile(column)
        is_named = "arm" not in guessed or LIKE_ARMS.fullmatch(survey.free[column])
        if not (arm.is_text or "arm" in survey.given or (is_named and not survey.has_control)):
            continue
        if layout == "log" and not (arm.recurs and _sums_up(survey, roles) is None):
            continue
        if "successes" in guessed:
            if len({*survey.measures()} - {*roles["trials"], column}) > 1:
                continue
            trials, successes = (survey.profile(roles[r][0]) for r in ("trials", "successes"))
            is_split = survey.request.by or survey.batch([column], layout)
            if max(successes.values) > max(trials.values, default=0) or (
                arm.recurs and not is_split
            ):
                continue
        return layout, roles
    return None


def _by_values(survey: Survey) -> tuple[str, Roles]:
    request = survey.request
    if found := _sure_form(survey, ("summaries", "counts", "log")):
        return found
    is_asked_for = request.layout == "wide" or not {"id", "arms"}.isdisjoint(request.columns)
    words = set(survey.free.values())
    if survey.has_control:
        words -= {"treatment", "variant", "variation", "candidate", "alternative"}
    may_be_wide = not any(map(NOT_WIDE.fullmatch, words)) and "arm" not in survey.given
    if request.allows("wide") and (request.layout or "arms" in survey.given or may_be_wide):
        return "wide", _wide(survey, is_asked_for)
    # The message is about the form with most roles found, or on a tie the first of the shortest.
    layout, roles = max(
        request.forms() or [("ratings", ("arm",))],
        key=lambda form: (sum(bool(survey.named(role)) for role in form[1]), -len(form[1])),
    )
    lacking = " or ".join(repr(role) for role in roles if not survey.named(role))
    raise _doubt(
        survey,
        f"no column is recognised as {lacking or 'a rating'} among {listed(survey.table.header)}. "
        f"The {layout} layout needs {', '.join(roles)}.",
    )


def _ratings(survey: Survey) -> tuple[str, Roles] | None:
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


def _wide(survey: Survey, is_asked_for: bool) -> Roles:
    """The columns that hold scores, and those that label the rows. If in doubt, raise."""
    table, given, header = survey.table, survey.given, survey.table.header
    others = [i for i in survey.free if header[i] or survey.profile(i).size]
    roles = {"arm": given["arm"]} if "arm" in given else {}
    if "arms" in given:
        return roles | {"arms": given["arms"], "labels": given.get("id", []) + others}
    labels = list(given.get("id", []))
    # Only a column that starts with text is looked at closely, as there may be very many.
    texts = [
        i
        for i in others
        if (
            not is_number(table.sample.columns[i][0])
            and survey.profile(i).size
            and not survey.profile(i).values
        )
        or (i == others[0] and survey.profile(i).is_text)
    ]
    for column in texts:
        if survey.profile(column).recurs and not (is_asked_for or is_label_name(header[column])):
            raise _doubt(survey, "its names recur, as arms do in a log.", column)
    for column in others:
        name = header[column]
        if name in survey.request.names:
            continue
        if is_label_name(name) or (not name and column == others[0]):
            # An arm may be called "test" or "time", and must not vanish for it.
            profile = survey.profile(column)
            follows_arms = any(other < column and other not in labels for other in others)
            if profile.is_numeric and (follows_arms or not profile.is_whole):
                raise _doubt(
                    survey, "it is named like a label of the rows but seems to hold scores.", column
                )
            labels.append(column)
        elif is_total(name):
            raise _doubt(survey, "it seems to sum up the other columns.", column)
        elif column in texts:
            labels.append(column)
        elif column == others[0] and not (labels or roles) and survey.profile(column).is_index:
            raise _doubt(survey, "it counts upwards, as row numbers do.", column)
    columns = [column for column in others if column not in labels]
    if not is_asked_for:
        _question_wide(survey, labels, columns)
    if not columns:
        raise _doubt(survey, "no column is left for an arm.")
    return roles | {"arms": columns, "labels": labels}


def _question_wide(survey: Survey, labels: list[int], columns: list[int]) -> None:
    """Raise unless there is reason to think that the columns are arms, scored in one way."""
    header = survey.table.header
    has_named_label = any(not header[i] or is_label_name(header[i]) for i in labels)
    if columns and not has_named_label and all(is_number(header[column]) for column in columns):
        raise _doubt(survey, "this looks like data, not a header. Add a row of column names.")
    if len(columns) < 2:
        raise _doubt(survey, f"the layout of {listed(header)} is not recognised.")
    words = [survey.free[column] for column in columns]
    stems = {re.sub(r"\d+|(^|[\W_])[a-z]$", "", header[column].lower()) for column in columns}
    if len(stems) == 1 or len(columns) > _MOST_METRICS or survey.request.names & set(header):
        return
    if any(map(_ARM_WORDS.fullmatch, words)):
        return
    profiles = [survey.profile(column) for column in columns]
    sizes = [statistics.median([abs(x) for x in p.values if x] or [1]) for p in profiles]
    # Text in a column of no usual name may be the items' ids, or the names of the arms.
    texts = [survey.profile(i) for i in labels if not is_label_name(header[i])]
    numbered = all(len({re.sub(r"\d+", "", text) for text in p.distinct}) == 1 for p in texts)
    people = survey.tiers("id")[0]
    has_items = any(
        header[i] and i not in people and survey.free[i] not in ("id", "rownames") for i in labels
    )
    if not numbered and not any(is_label_name(header[i]) for i in labels):
        is_of_arms = any(LIKE_ARMS.fullmatch(survey.free[i]) for i in labels)
        if is_of_arms or texts[0].size < _MIN_UNLABELLED_ITEMS:
            raise _doubt(
                survey,
                "its rows could be the arms, or the items that the columns were scored on.",
                labels[0],
            )
        has_items = False
    if max(sizes) > _UNLIKE_SIZES * max(min(sizes), 1) and (not has_items or min(sizes) <= 1):
        raise _doubt(survey, "the columns differ so much in size that they may not be arms.")
    if (
        any(LIKE_MEASURES.fullmatch(word) or LIKE_ARMS.fullmatch(word) for word in words)
        and not has_items
    ):
        raise _doubt(survey, "some columns are named like measures or groups, and not like arms.")
    codes = [i for i, profile in zip(columns, profiles, strict=True) if profile.is_code]
    if codes and not has_items and not any(profile.has_gaps for profile in profiles):
        is_product = all(re.search(r"\d|-", header[column]) for column in columns)
        has_many = max(len(profile.distinct) for profile in profiles) > _MIN_UNLABELLED_ITEMS
        if (len(columns) == 2 and not is_product) or has_many:
            raise _doubt(
                survey, "its few values could be scores, or could stand for the arms.", codes[0]
            )


def _pulls(survey: Survey) -> tuple[str, Roles] | None:
    """The roles in a table of pulls, if the problem's pulls have several outcomes."""
    request, table, known = survey.request, survey.table, survey.request.outcomes
    if known is None or not request.allows("pulls"):
        return None
    called = {
        word: [i for i in survey.free if survey.free[i] == word]
        for word in ("action", "item", "arm")
    }
    usual = survey.named("arm") if known.are_objectives or "arm" in survey.given else []
    pulled = usual or called["action"] or called["item"] * known.are_objectives
    if not (request.layout or "outcomes" in survey.given or request.names_outcomes(table.header)):
        # An outcome may well be called "score", but a table of pulls has no column of arms.
        is_other = any(layout != "log" or called["arm"] for layout, _ in _complete_forms(survey))
        cells = (*table.header, *(column[0] for column in table.sample.columns.values()))
        if not pulled or is_other or any(JOIN in cell for cell in cells):
            return None
    if len(pulled) != 1:
        raise _doubt(
            survey,
            f"which of {listed(table.header)} says what was pulled?",
        )
    others = [i for i in survey.free if table.header[i] and i not in pulled]
    columns = survey.given.get("outcomes", [])
    if not known.are_objectives and request.names & set(table.header):
        # Each outcome's column says which arm it is of, so what was pulled is only a label.
        arms = [
            i
            for i in others
            if table.header[i] in request.names or not is_label_name(table.header[i])
        ]
        return "wide", {"arms": columns or arms, "labels": pulled}
    if not columns and (known.are_required or request.names_outcomes(table.header)):
        columns = [table.column(name) for name in known.names]
    if not columns:
        labels = [i for i in others if is_label_name(table.header[i])]
        for column in (i for i in labels if survey.profile(i).values):
            raise _doubt(
                survey,
                "it may be an outcome, or only describe the row. List the outcomes in order, "
                "each with --columns outcomes=NAME.",
                column,
            )
        columns = [i for i in others if i not in labels]
    return "pulls", {"arm": pulled, "outcomes": columns}
