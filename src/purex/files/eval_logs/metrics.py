"""Which of its metrics is each task's score."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping, Sequence

from purex.errors import InputError
from purex.files.eval_logs.runs import Run
from purex.printing import printable

# In `--columns reward=acc+exact_match`, each task takes the first of these metrics that it has.
_OR_ELSE = "+"
# An error offers at most this many options.
_MOST_OPTIONS = 12


def choose_metrics(runs: Mapping[str, Sequence[Run]], asked: str | None) -> dict[str, str]:
    """The metric of each task that has one which was asked for, given each task's runs."""
    offered = {task: _usable(own) for task, own in runs.items()}
    if asked is None:
        distinct = {name for own in offered.values() for name in own}
        if len(distinct) == 1:
            return {task: own[0] for task, own in offered.items() if own}
        if not distinct:
            raise InputError(f"The logs have no score that every model shares.{_why(runs, None)}")
        raise InputError(f"The logs have several metrics. {_options(offered)}")

    is_one_name = any(asked in own for own in offered.values())
    chosen: dict[str, str] = {}
    for word in [asked] if is_one_name else asked.split(_OR_ELSE):
        word = word.strip().removesuffix(",none")
        found = {task: _matching(word, own) for task, own in offered.items()}
        if not any(found.values()):
            why = _why(runs, word) or " It is not a metric that every model has."
            raise InputError(f"{printable(word)!r} cannot be the score.{why} {_options(offered)}")
        for task, names in found.items():
            if len(names) > 1 and task not in chosen:
                raise InputError(f"{printable(word)} has several filters. {_options(found)}")
            if names:
                chosen.setdefault(task, names[0])
    return {task: chosen[task] for task in runs if task in chosen}


def _usable(runs: Sequence[Run]) -> list[str]:
    """The metrics that all of a task's runs have as numbers, in the order of the first."""
    return [
        name
        for name in runs[0].scores
        if all(run.scores.get(name) and name not in run.unusable for run in runs)
    ]


def _matching(word: str, names: Iterable[str]) -> list[str]:
    """The name that a word is; or else those that it is without their filters."""
    names = list(names)
    return [word] if word in names else [name for name in names if name.startswith(f"{word},")]


def _why(runs: Mapping[str, Sequence[Run]], word: str | None) -> str:
    """A sentence on why a metric, or with None any metric, cannot be used; or nothing."""
    for task, own in runs.items():
        for run in own:
            for name in run.unusable if word is None else _matching(word, run.unusable):
                where = task or run.path.name
                return printable(f" In {where}, {name} will not do: {run.unusable[name]}.")
    return ""


def _options(offered: Mapping[str, Sequence[str]]) -> str:
    """A sentence with the options that would choose among the metrics, one to a line."""
    offered = {task: own for task, own in offered.items() if own}
    tasks_of: dict[str, list[str]] = {}
    for task, own in offered.items():
        for name in own:
            tasks_of.setdefault(name, []).append(task)
    if not tasks_of:
        return ""
    if all(len(tasks) < len(offered) for tasks in tasks_of.values()):
        firsts = dict.fromkeys(own[0] for own in offered.values())
        tasks_of = {_OR_ELSE.join(firsts): list(offered)} | tasks_of
    lines = ["Choose with one of:"]
    for name, tasks in sorted(tasks_of.items(), key=lambda pair: -len(pair[1]))[:_MOST_OPTIONS]:
        line = f"  --columns {shlex.quote(f'reward={name}')}"
        if len(tasks) < len(offered):
            which = tasks[0] if len(tasks) == 1 else f"{len(tasks)} of the {len(offered)} tasks"
            line += f"   (only {which})"
        lines.append(printable(line))
    return "\n".join(lines)
