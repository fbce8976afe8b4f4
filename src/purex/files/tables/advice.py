"""The other ways in which a table might be read, as options that can be pasted."""

from __future__ import annotations

import itertools
import shlex
from collections.abc import Iterator, Sequence

from purex.files.tables.names import is_total
from purex.files.tables.survey import Survey
from purex.files.tables.table import Options
from purex.files.tables.vocabulary import LIKE_ARMS

# No role is proposed for more than this many columns.
_MOST_CANDIDATES = 4
# The number that is proposed for `--n`, for the user to correct.
_EXAMPLE_N = 10


def proposals(survey: Survey) -> Iterator[Options]:
    """Options for each reading that the names and values leave open, the likeliest first."""
    request, option = survey.request, survey.table.option

    def options(layout: str, **roles: Sequence[int]) -> Options:
        named = {
            role: [*map(option, own)] for role, own in roles.items() if role not in survey.given
        }
        columns = {role: own if own[1:] else own[0] for role, own in named.items() if own}
        return ({} if request.layout else {"layout": layout}) | {"columns": columns}

    def readings(layout: str, roles: Sequence[str]) -> Iterator[Options]:
        candidates = [survey.named(role) or survey.fitting(role, layout) for role in roles]
        if layout == "log" and "reward" not in survey.given:
            varied = [i for i in survey.measures() if survey.profile(i).distinct[1:]]
            candidates[1] = varied or survey.measures()
        for columns in itertools.product(*(own[:_MOST_CANDIDATES] for own in candidates)):
            # A log with one row for each arm could never be decided.
            is_log = layout != "log" or survey.profile(columns[0]).recurs or survey.named("reward")
            if len(set(columns)) == len(columns) and is_log:
                yield options(layout, **{role: [i] for role, i in zip(roles, columns, strict=True)})

    measures = sorted(i for i in survey.measures() if not is_total(survey.table.header[i]))
    others = [i for i in survey.free if i not in measures and survey.profile(i).size]
    if request.allows("pulls"):
        for arm in survey.named("arm") or survey.fitting("arm", "log"):
            yield options("pulls", arm=[arm], outcomes=[i for i in measures if i != arm])
    # Counts under unfamiliar names are proposed only for a few columns, and not for numbered rows.
    is_small = len(measures) <= _MOST_CANDIDATES and not any(
        survey.profile(i).is_index for i in others
    )
    has_one_row_each = not any(survey.profile(i).recurs for i in survey.named("arm")[:1])
    for layout, roles in sorted(
        request.forms(), key=lambda form: form[0] == ("log" if has_one_row_each else "")
    ):
        unnamed = {role for role in roles[1:] if not survey.named(role)}
        if unnamed <= {"reward", "mean", "trials", "successes", "right", "winner"} and (
            unnamed != {"trials", "successes"} or is_small
        ):
            yield from readings(layout, roles)
        elif layout == "summaries" and unnamed <= {"n", "mean"}:
            for found in readings(layout, [role for role in roles if role != "n"]):
                yield found | {"n": _EXAMPLE_N}
    if not request.allows("wide"):
        return
    wide = []
    if measures[1:] and has_one_row_each:
        unique = [i for i in others if not survey.profile(i).recurs]
        ids = survey.ids(measures) or unique[:1]
        wide.append(options("wide", id=ids, arms=measures))
        if unsure := [i for i in others if survey.profile(i).is_numeric and i not in ids]:
            wide.append(options("wide", id=ids, arms=sorted(measures + unsure)))
        for arm in [i for i in unique if survey.profile(i).is_text][:1]:
            word = survey.free[arm]
            is_likely = survey.named("arm") or LIKE_ARMS.fullmatch(word) or not word
            by_row = options("wide", arm=[arm], ignore=[i for i in others if i != arm])
            wide.insert(0 if is_likely else len(wide), by_row)
    yield from wide or [options("wide", arms=list(survey.free))] * has_one_row_each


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
