"""The logs of Inspect: one JSON document, or a .eval file, which is a zip archive of several."""

from __future__ import annotations

import json
import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from purex import limits
from purex.errors import InputError
from purex.files.eval_logs.runs import Run, damaged, digest, id_of, telling_settings
from purex.files.text import open_bytes, read_text
from purex.paths import shown

TOOL = "Inspect"

# These are Inspect's grades: correct, partly correct, incorrect, and no answer.
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
#: Inspect names a log by its time, its task and an id.
LOG_NAME = re.compile(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d[^_]*_.+_[A-Za-z0-9]{22}\.json")


def is_log(head: str) -> bool:
    """Whether a text file that begins like this is a log."""
    has_spec = re.search(r'"eval"\s*:\s*\{', head) and re.search(r'"(run|task)_id"\s*:', head)
    return head.lstrip().startswith("{") and bool(has_spec)


def read_run(path: Path) -> Run:
    """The run in a log of either kind."""
    try:
        if path.suffix.lower() == ".eval":
            header, samples = _read_archive(path)
        else:
            header = json.loads(read_text(path))
            samples = header.get("samples") or []
        return _run_of(path, header, samples)
    except InputError:
        raise
    except KeyError as error:
        raise damaged(path, TOOL, f"it lacks {error.args[0]!r}") from None
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise damaged(path, TOOL, str(error)) from None


def _read_archive(path: Path) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    # Inspect compresses with Zstandard, which Python's own zipfile reads only from 3.14.
    if sys.version_info >= (3, 14):
        import zipfile

        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError, zipfile

    def read(name: str) -> Any:
        if archive.getinfo(name).file_size > limits.MAX_FILE_BYTES:
            raise InputError(
                f"{shown(path)} has a part of over {limits.MAX_FILE_BYTES:,} bytes, the limit."
            )
        return json.loads(archive.read(name))

    try:
        with open_bytes(path) as file, zipfile.ZipFile(file) as archive:
            names = dict.fromkeys(archive.namelist())
            # A run that was cut short has only the header that it began with.
            header = read("header.json" if "header.json" in names else "_journal/start.json")
            whole = [name for name in names if re.fullmatch(r"samples/.+\.json", name)]
            # The summaries are far smaller, but they shorten inputs and show no invalidation.
            if "summaries.json" in names and not (header.get("invalidated") or _shuffles(header)):
                return header, read("summaries.json")
            kept = ("id", "epoch", "input", "scores", "invalidation")
            return header, [{key: each.get(key) for key in kept} for each in map(read, whole)]
    except (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, RuntimeError) as error:
        raise damaged(path, TOOL, str(error)) from None


def _shuffles(header: dict[str, Any]) -> bool:
    """Samples that are numbered after a shuffle have other ids in every run."""
    return bool((header["eval"].get("dataset") or {}).get("shuffled"))


def _run_of(path: Path, header: dict[str, Any], samples: list[dict[str, Any]]) -> Run:
    spec = header["eval"]
    run = Run(path, TOOL, str(spec["model"]), str(spec["task"]), str(spec.get("created", "")))
    plan = header.get("plan") or {}
    run.settings = telling_settings(
        spec.get("model_args"),
        spec.get("model_generate_config"),
        plan.get("config"),
        spec.get("task_args"),
        {"solver": spec.get("solver"), "solver_args": spec.get("solver_args")},
    )
    # A sample that was run again appears again, and its last entry counts.
    latest = {(id_of(sample["id"]), int(sample.get("epoch") or 1)): sample for sample in samples}
    run.n_samples = max(len(latest), int((header.get("results") or {}).get("total_samples") or 0))
    for key, sample in latest.items():
        if _shuffles(header):
            run.digests[key[0]] = digest(_without_ids(sample.get("input")))
        if sample.get("invalidation"):
            continue
        for metric, value in _values(sample.get("scores") or {}):
            run.add(metric, key, _GRADES.get(str(value), value))

    if (status := header.get("status", "started")) != "success":
        run.notes.append((None, f"The run of {run.model} on {run.task} is unfinished ({status})."))
    reducers = (spec.get("config") or {}).get("epochs_reducer") or ["mean"]
    if "mean" not in reducers and any(epoch > 1 for _, epoch in latest):
        note = f"purex takes the mean of a sample's epochs, where Inspect takes {reducers[0]}."
        run.notes.append((None, note))
    return run


def _without_ids(question: Any) -> Any:
    """A sample's input. Each of its messages has an id that is new in every run."""
    if isinstance(question, list):
        return [[message.get("role"), message.get("content")] for message in question]
    return question


def _values(scores: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each scorer's value, or each of its values if it gives several."""
    for scorer, score in scores.items():
        if isinstance(value := score["value"], dict):
            yield from ((f"{scorer}.{key}", part) for key, part in value.items())
        else:
            yield scorer, value
