"""The other ways in which a table might be read, as options that can be pasted."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

from purex.files.tables.doubts import may_be_percent, unlike
from purex.files.tables.names import is_total
from purex.files.tables.request import Roles
from purex.files.tables.roles import readings, shares_outcomes, tallies
from purex.files.tables.survey import SPREADS, Survey
from purex.files.tables.table import Options
from purex.files.tables.vocabulary import LIKE_ARMS

# Counts under unfamiliar names are proposed only among this many columns of numbers.
_FEW_MEASURES = 4
# The number that is proposed for `--n`, for the user to correct.
_EXAMPLE_N = 10


def proposals(survey: Survey) -> Iterator[Options]:
    """Options for each reading that the names and values leave open, the likeliest first."""
    request = survey.request

    def options(layout: str, roles: Roles) -> Options:
        columns = {"columns": survey.as_options(roles)}
        return columns if request.layout else {"layout": layout, **columns}

    if found := tallies(survey):
        for roles in found:
            yield options("counts", roles)
            if not shares_outcomes(survey, roles):
                yield options("log", {role: roles[role] for role in ("arm", "reward")})
        return
    measures = sorted(i for i in survey.measures if not is_total(survey.table.header[i]))
    if request.allows("pulls"):
        for arm in survey.named("arm") or survey.fitting("arm", "log"):
            yield options("pulls", {"arm": [arm], "outcomes": [i for i in measures if i != arm]})
    is_numbered = any(survey.profile(i).is_index for i in survey.free if i not in measures)
    may_be_counts = len(measures) <= _FEW_MEASURES and not is_numbered
    has_one_row_each = not any(survey.profile(i).recurs for i in survey.named("arm")[:1])
    for layout, needed in sorted(
        request.forms(), key=lambda form: form[0] == ("log" if has_one_row_each else "")
    ):
        unnamed = {role for role in needed[1:] if not survey.named(role)}
        if unnamed <= {"reward", "mean", "trials", "successes", "right", "winner"}:
            if may_be_counts or unnamed != {"trials", "successes"}:
                for roles in readings(survey, layout, needed, unsure="reward"):
                    yield options(layout, roles)
                    rate = roles.pop("rate", [])
                    if rate and may_be_percent(survey, rate[0], survey.trials(roles)):
                        yield options(layout, roles | {"percent": rate})
        elif layout == "summaries" and unnamed <= {"n", "mean"}:
            for roles in readings(survey, layout, [role for role in needed if role != "n"]):
                yield options(layout, roles) | {"n": _EXAMPLE_N}
        elif unnamed == {"rate"} and (means := survey.named("mean")[:1]):
            # A mean of yes and no needs no spread.
            for roles in readings(survey, layout, needed[:-1]):
                if not (survey.numbers(means[0], min) > 1).any():
                    yield options(layout, roles | {"rate": means})
    if request.allows("wide") and has_one_row_each and not any(map(survey.named, SPREADS)):
        yield from (options("wide", roles) for roles in _wide_readings(survey, measures))


def _wide_readings(survey: Survey, measures: list[int]) -> list[Roles]:
    """The readings with a column for each arm, and with a row for each."""
    totals = survey.named("trials") + survey.named("successes")
    scores = [i for i in measures if i not in totals]
    others = [i for i in survey.free if i not in scores and survey.profile(i).size]
    texts = [i for i in others if survey.profile(i).is_text]
    if len(scores) < 2 and (totals or texts):
        return []
    if len(scores) < 2:
        return [{"arms": list(survey.free)}]
    may_be_log = any(survey.profile(i).recurs for i in texts)
    are_alike = not unlike(survey, scores, has_items=not may_be_log)
    if (may_be_log or survey.named("arm")) and (totals or not are_alike):
        return []
    unique = [i for i in others if not survey.profile(i).recurs]
    ids = survey.ids(scores) or unique[:1]
    found = [{"id": ids, "arms": scores}]
    if unsure := [i for i in others if survey.profile(i).is_numeric and i not in ids]:
        found.append({"id": ids, "arms": sorted(scores + unsure)})
    for arm in [i for i in unique if i in texts][:1] * are_alike:
        is_likely = survey.named("arm") or arm in survey.matching(f"{LIKE_ARMS.pattern}|")
        by_row = {"arm": [arm], "ignore": [i for i in others if i != arm]}
        found.insert(0 if is_likely else len(found), by_row)
    return found


def for_shell(options: Options) -> str:
    """Options as the words of a command."""
    words = []
    for name, value in options.items():
        if name != "columns":
            words += [f"--{name}", str(value)]
            continue
        pairs = [
            f"{role}={heading}"
            for role, own in value.items()
            for heading in ([own] if isinstance(own, str) else own)
        ]
        if pairs and not any("," in pair for pair in pairs):
            pairs = [",".join(pairs)]
        words += [word for pair in pairs for word in ("--columns", pair)]
    return shlex.join(words)


def for_python(options: Options) -> str:
    """Options as keyword arguments."""
    return ", ".join(f"{name}={value!r}" for name, value in options.items() if value != {})


def with_choices(cause: str, choices: Sequence[tuple[str, str]]) -> str:
    """A message that ends with each choice's meaning and, on a line of their own, its options."""
    lines = [f"  {meaning}:\n    {words}" for meaning, words in choices]
    return "\n".join([f"{cause} Add {'one of these' if lines[1:] else 'this'}:", *lines])
