"""From logs to records of a model, an item and a score."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from purex.errors import InputError
from purex.files.eval_logs.finding import Logs, find_logs
from purex.files.eval_logs.metrics import choose_metrics
from purex.files.eval_logs.runs import Run, arms_of, digest
from purex.paths import FilePath, shown
from purex.printing import printable

Record = dict[str, Any]
#: The run of each arm, for each task.
_Tasks = dict[str, dict[str, Run]]

# A note lists at most this many names.
_MOST_NAMED = 5
# An item that goes by its question has so many digits of that question's digest.
_DIGEST_DIGITS = 12


def read_logs(
    paths: FilePath | Sequence[FilePath],
    columns: Mapping[str, Any] | None = None,
    by: str | None = None,
) -> tuple[Callable[[], Iterator[Record]], list[str]] | None:
    """Read the logs of lm-evaluation-harness or Inspect.

    Parameters
    ----------
    paths
        A log or a folder of them, or several such.
    columns
        As for a table. "reward" names the metric, and "arm" may be "task", to compare the tasks.
    by
        "task", if each task is to be a test of its own.

    Returns
    -------
    tuple or None
        A function that yields the records, and notes for the user. A record has "model", "item",
        "task" if that was asked for, and the score: under the name that was given, or "score".
        It is None if a single path is not a log and holds none.
    """
    logs = _logs_in(paths)
    if not logs:
        return None
    columns = columns or {}
    asked = columns.get("reward")
    if asked is not None and not isinstance(asked, str):
        raise InputError("Logs give one score for each sample, so name one reward.")
    notes: list[str] = []
    tasks = _tasks_of([read(path) for path, read in logs.items()], notes)
    are_tasks_arms = _is_task(columns.get("arm"))
    if not (are_tasks_arms or _is_task(by)):
        tasks = _shared_tasks(tasks, notes)
    metrics = choose_metrics({task: list(runs.values()) for task, runs in tasks.items()}, asked)
    if without := [task for task in tasks if task not in metrics]:
        notes.append(f"Tasks left out, as they have no such score: {_listed(without)}.")
    tasks = {task: tasks[task] for task in metrics}
    notes = [_summary(tasks, metrics), *notes, *_remarks(tasks, metrics)]

    items = _items_of(tasks, metrics, are_tasks_arms, notes)
    has_task = are_tasks_arms or _is_task(by)

    def records() -> Iterator[Record]:
        # A benchmark lists its questions by subject, which would look like drift. The order of
        # their digests has nothing to do with that, and is the same every time.
        for item in sorted(items, key=digest):
            for arm, task, score in items[item]:
                record = {"model": arm, "item": item, asked or "score": score}
                yield record | {"task": task} if has_task else record

    return records, [printable(note) for note in dict.fromkeys(notes)]


def _is_task(column: Any) -> bool:
    return isinstance(column, str) and column.strip().lower() == "task"


def _logs_in(paths: FilePath | Sequence[FilePath]) -> Logs:
    if isinstance(paths, str | os.PathLike):
        return find_logs(Path(paths))
    logs: Logs = {}
    for path in paths:
        if not (found := find_logs(Path(path))):
            problem = "is not such a log" if os.path.exists(path) else "does not exist"
            raise InputError(
                "Only the logs of lm-evaluation-harness and Inspect are read several at a time, "
                f"and {shown(path)} {problem}."
            )
        logs |= found
    # A log may have been named twice, in two ways.
    return dict({log.resolve(): (log, read) for log, read in logs.items()}.values())


def _tasks_of(runs: list[Run], notes: list[str]) -> _Tasks:
    if len({run.tool for run in runs}) > 1:
        raise InputError(
            "There are logs of both lm-evaluation-harness and Inspect, whose questions cannot be "
            "matched. Give the folder of one kind."
        )
    scored = [run for run in runs if run.unusable or any(run.scores.values())]
    if not scored:
        raise InputError(f"{shown(runs[0].path)} has no scored samples.")
    if empty := [run for run in runs if not (run.unusable or any(run.scores.values()))]:
        names = _listed(f"{run.path.name} ({run.model})" for run in empty)
        notes.append(f"Logs left out, as they have no scored samples: {names}.")
    chosen, replaced = arms_of(scored)
    if replaced:
        names = _listed(run.path.name for run in replaced)
        notes.append(f"Logs left out, for a later run of the same model and task: {names}.")
    tasks: _Tasks = {}
    for (arm, task), run in chosen.items():
        tasks.setdefault(task, {})[arm] = run
    return dict(sorted(tasks.items()))


def _shared_tasks(tasks: _Tasks, notes: list[str]) -> _Tasks:
    """The tasks that every arm ran. Means over different tasks cannot be compared."""
    arms = sorted({arm for runs in tasks.values() for arm in runs})
    shared = {task: runs for task, runs in tasks.items() if len(runs) == len(arms)}
    if not shared:
        task, runs = max(tasks.items(), key=lambda pair: len(pair[1]))
        lacking = _listed(arm for arm in arms if arm not in runs)
        raise InputError(
            printable(f"No task was run by every model: {task} has no log for {lacking}. ")
            + "Give only the logs to compare, or analyze each task with --by task."
        )
    if others := [task for task in tasks if task not in shared]:
        notes.append(f"Tasks left out, as not every model ran them: {_listed(others)}.")
    return shared


def _summary(tasks: _Tasks, metrics: dict[str, str]) -> str:
    runs = [run for own in tasks.values() for run in own.values()]
    logs = "one log" if len(runs) == 1 else f"{len(runs):,} logs"
    on = f" on {_listed(tasks)}" if any(tasks) else ""
    return f"Read {logs} of {runs[0].tool}{on}, scored by {_listed(metrics.values())}."


def _remarks(tasks: _Tasks, metrics: dict[str, str]) -> Iterator[str]:
    """What the user should know about the scores that were taken."""
    unscored: Counter[str] = Counter()
    directions = {}
    for task, runs in tasks.items():
        metric = metrics[task]
        for arm, run in runs.items():
            unscored[arm] += run.n_samples - len(run.scores[metric])
            yield from (note for about, note in run.notes if about in (None, metric))
        directions[any(metric in run.lower_is_better for run in runs.values())] = metric
    if len(directions) > 1:
        raise InputError(
            printable(f"Less is better for {directions[True]}, and more for {directions[False]}, ")
            + "so they cannot be one score. Name one with --columns reward=NAME."
        )
    if True in directions:
        yield f"The logs say that less is better for {directions[True]}, which needs --minimize."
    if unscored.total():
        counts = _listed(f"{n:,} of {arm}" for arm, n in unscored.most_common() if n)
        yield (
            f"Samples with an error or no score are left out, and not taken as 0: {counts}. The "
            "verdict assumes that this has nothing to do with the scores that they would have had."
        )


def _items_of(
    tasks: _Tasks, metrics: dict[str, str], are_tasks_arms: bool, notes: list[str]
) -> dict[str, list[tuple[str, str, float]]]:
    """For each item, the arm, the task and the score of each of its samples."""
    every = [(arm, task, run) for task, runs in tasks.items() for arm, run in runs.items()]
    if are_tasks_arms and len({arm for arm, _, _ in every}) > 1:
        raise InputError("Tasks are compared as arms for one model. Give only that model's logs.")
    groups = (
        [every]
        if are_tasks_arms
        else [[(arm, task, run) for arm, run in runs.items()] for task, runs in tasks.items()]
    )
    items: dict[str, list[tuple[str, str, float]]] = {}
    for group in groups:
        by_question = _ids_disagree([run for _, _, run in group])
        if by_question:
            notes.append("Some ids name other questions in other logs, so items go by their text.")
        for arm, task, run in group:
            prefix = f"{task}/" if task and not are_tasks_arms else ""
            for (sample, _), score in run.scores[metrics[task]].items():
                name = run.digests.get(sample, sample)[:_DIGEST_DIGITS] if by_question else sample
                items.setdefault(prefix + name, []).append((arm, task, score))
    return items


def _ids_disagree(runs: list[Run]) -> bool:
    first: dict[str, str] = {}
    return any(
        first.setdefault(sample, own) != own for run in runs for sample, own in run.digests.items()
    )


def _listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    n_more = len(distinct) - _MOST_NAMED
    return ", ".join(distinct[:_MOST_NAMED]) + (f" and {n_more:,} more" if n_more > 0 else "")
