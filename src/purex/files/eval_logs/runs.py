"""One model's scores on one task, and the arm that they belong to."""

from __future__ import annotations

import hashlib
import itertools
import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from purex.arrays import brief
from purex.errors import InputError
from purex.paths import shown

# Settings with these names say where and how fast a model ran, or are secrets. They neither tell
# arms apart nor are printed.
_INCIDENTAL = re.compile(
    r"key|token$|secret|password|auth|header|url|device|batch|parallel|memory|concurren|connection"
    r"|retries|timeout|cache|seed",
    re.IGNORECASE,
)
# In an arm's name, a longer value than this is replaced by so many digits of its digest.
_LONGEST_VALUE = 30
_DIGEST_DIGITS = 6
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


@dataclass
class Run:
    """What one log says."""

    path: Path
    tool: str
    model: str
    task: str
    #: Sorts the runs of one tool in order of time.
    time: str = ""
    #: What else may tell two runs of the model apart.
    settings: dict[str, Any] = field(default_factory=dict)
    #: For each metric, the score of each (id, epoch) that has one.
    scores: dict[str, dict[tuple[str, int], float]] = field(default_factory=dict)
    #: For each metric that cannot be averaged over samples, the reason.
    unusable: dict[str, str] = field(default_factory=dict)
    #: The metrics of which less is better.
    lower_is_better: set[str] = field(default_factory=set)
    #: For each id, a digest of its question, where ids may not be the same in every run.
    digests: dict[str, str] = field(default_factory=dict)
    n_samples: int = 0
    #: Sentences for the user, each with the metric that it is about, or None.
    notes: list[tuple[str | None, str]] = field(default_factory=list)

    def add(self, metric: str, sample: tuple[str, int], value: Any) -> None:
        """Record a sample's score. None or NaN is a gap, and other text spoils the metric."""
        scores = self.scores.setdefault(metric, {})
        try:
            score = math.nan if value is None else float(_WORDS.get(str(value).lower(), value))
        except (ValueError, TypeError, OverflowError):
            score = math.inf
        if math.isinf(score):
            self.unusable[metric] = f"the sample {sample[0]} has {brief(value)}, which is no score"
        elif not math.isnan(score):
            scores[sample] = score


def id_of(value: Any) -> str:
    """A sample's id as text. A program that rewrote the log may have made 3 into 3.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def digest(value: Any) -> str:
    """A digest of plain data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def damaged(path: Path, tool: str, how: str) -> InputError:
    """The error for a log that cannot be read."""
    return InputError(f"{shown(path)} is a log of {tool}, but is damaged or unfinished: {how}.")


def telling_settings(*groups: Any) -> dict[str, Any]:
    """Those of some mappings' entries that may change a model's scores."""
    return {
        key: value
        for group in groups
        if isinstance(group, Mapping)
        for key, value in group.items()
        if value not in (None, {}) and not _INCIDENTAL.search(key)
    }


def arms_of(runs: list[Run]) -> tuple[dict[tuple[str, str], Run], list[Run]]:
    """The run of each (arm, task), and the runs that a later one replaces.

    An arm is a model. But one that ran a task in several ways is an arm for each: with other
    settings, or else into another folder.
    """
    chosen: dict[tuple[str, str], Run] = {}
    replaced = []
    for model, own in _grouped(runs, lambda run: run.model).items():
        keys = _differing_settings(own)
        labels = {id(run): [_label(key, run.settings.get(key)) for key in keys] for run in own}
        alike = _grouped(own, lambda run, labels=labels: (run.task, *labels[id(run)])).values()
        if any(len({run.path.parent for run in group}) > 1 for group in alike):
            for run, folder in zip(own, _distinct_folders(own), strict=True):
                labels[id(run)].append(folder)
        for run in sorted(own, key=lambda run: run.time):
            label = ", ".join(labels[id(run)])
            place = (f"{model} ({label})" if label else model, run.task)
            if place in chosen:
                replaced.append(chosen[place])
            chosen[place] = run
    return dict(sorted(chosen.items())), replaced


def _grouped(runs: Iterable[Run], key: Callable[..., Any]) -> dict[Any, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return groups


def _differing_settings(runs: list[Run]) -> list[str]:
    """The settings in which two of these runs of the same task differ."""
    return sorted(
        {
            key
            for first, *others in _grouped(runs, lambda run: run.task).values()
            for other in others
            for key in first.settings | other.settings
            if first.settings.get(key) != other.settings.get(key)
        }
    )


def _label(key: str, value: Any) -> str:
    text = "default" if value is None else str(value)
    is_plain = len(text) <= _LONGEST_VALUE and text.isprintable() and not isinstance(value, dict)
    return f"{key}={text if is_plain else '#' + digest(value)[:_DIGEST_DIGITS]}"


def _distinct_folders(runs: list[Run]) -> list[str]:
    """Each run's folder, without the parts at either end that all share."""
    folders = [run.path.absolute().parent.parts for run in runs]
    start = _count_shared(folders)
    end = _count_shared([parts[start:][::-1] for parts in folders])
    return ["/".join(parts[start : len(parts) - end]) or "." for parts in folders]


def _count_shared(folders: list[tuple[str, ...]]) -> int:
    """How many parts are the same at the start of all."""
    places = zip(*folders, strict=False)
    return len(list(itertools.takewhile(lambda parts: len(set(parts)) == 1, places)))
