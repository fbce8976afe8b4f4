"""The files that lm-evaluation-harness writes with --log_samples.

A run leaves results_TIME.json, which names the model, and samples_TASK_TIME.jsonl for each task.
That has a line for each document and filter.
"""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from purex.files.eval_logs.runs import Run, damaged, id_of, telling_settings
from purex.files.text import detect_encoding, open_text, read_text

TOOL = "lm-evaluation-harness"

_TIME = r"(?P<time>\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d(?:\.\d+)?)"
SAMPLES_NAME = re.compile(rf"samples_(?P<task>.+)_{_TIME}\.jsonl", re.IGNORECASE)
RESULTS_NAME = re.compile(rf".+_{_TIME}\.json")

# Older releases do not list a line's metrics. They are then its other keys.
_NOT_METRIC = re.compile(r"doc|doc_id|target|arguments|(filtered_)?resps|filter|.+_hash")
# A line holds a number under these names, but it is a log-likelihood or a placeholder.
_NOT_SCORES = ("perplexity", "bypass")
_MEANS = (None, "mean", "nanmean")


def is_samples(first_line: str) -> bool:
    """Whether a file that begins with this line holds samples."""
    if '"doc_id"' not in first_line or '"filtered_resps"' not in first_line:
        return False
    try:
        return {"doc_id", "filtered_resps"}.issubset(json.loads(first_line).keys())
    except (ValueError, AttributeError, RecursionError):
        return False


def is_results(head: str) -> bool:
    """Whether a file that begins like this sums up a run."""
    return bool(re.match(r'\s*\{\s*"results"\s*:\s*\{', head)) and '"alias"' in head


def samples_beside(results: Path) -> list[Path]:
    """The files of samples that belong to a file of results."""
    name = RESULTS_NAME.fullmatch(results.name)
    return sorted(results.parent.glob(f"samples_*_{name['time']}.jsonl")) if name else []


def read_run(path: Path) -> Run:
    """The run in a file of samples."""
    name = SAMPLES_NAME.fullmatch(path.name)
    if name is None:
        # Someone has renamed it, and presumably after its model.
        run, results = Run(path, TOOL, path.stem, ""), {}
    else:
        results = _results_of(path, name["time"])
        model = results.get("model_name") or path.absolute().parent.name.replace("__", "/")
        run = Run(path, TOOL, str(model), name["task"], name["time"])
    filters = _read_samples(run)
    try:
        _describe(run, results, filters)
    except (AttributeError, TypeError):
        raise damaged(path, TOOL, "the results beside it are not as it writes them") from None
    return run


def _results_of(samples: Path, time: str) -> dict[str, Any]:
    for path in sorted(samples.parent.glob(f"[!.]*_{time}.json")):
        text = read_text(path)
        try:
            results = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise damaged(path, TOOL, str(error)) from None
        if isinstance(results, dict):
            return results
    return {}


def _read_samples(run: Run) -> dict[str, str]:
    """Fill in the scores. Returns the plain name of each metric, which lacks its filter's."""
    plain_names = {}
    seen = set()
    with open_text(run.path, detect_encoding(run.path), newline=None) as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                sample = json.loads(line)
                doc, filter_name = id_of(sample["doc_id"]), str(sample.get("filter", "none"))
                names = sample.get("metrics") or [
                    key for key in sample if not _NOT_METRIC.fullmatch(key)
                ]
                values = {name: sample.get(name) for name in names}
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
                raise damaged(run.path, TOOL, f"line {number:,} is not a sample") from None
            if (doc, filter_name) in seen:
                how = f"line {number:,} has the document {doc} again, and names no other filter"
                raise damaged(run.path, TOOL, how)
            seen.add((doc, filter_name))
            if "doc_hash" in sample:
                run.digests[doc] = str(sample["doc_hash"])
            for name, value in values.items():
                metric = str(name) if filter_name == "none" else f"{name},{filter_name}"
                plain_names[metric] = name
                if name in _NOT_SCORES or isinstance(value, list | dict):
                    run.unusable[metric] = "it is worked out over the whole task, not as a mean"
                else:
                    # The harness writes some of NumPy's numbers and booleans as text.
                    run.add(metric, (doc, 1), value)
    run.n_samples = len({doc for doc, _ in seen})
    if not seen:
        raise damaged(run.path, TOOL, "it has no samples")
    return plain_names


def _describe(run: Run, results: dict[str, Any], plain_names: dict[str, str]) -> None:
    """Add what the file of results says about the model's settings and the metrics."""
    config = results.get("config") or {}
    task = (results.get("configs") or {}).get(run.task) or {}
    run.settings = telling_settings(
        _as_mapping(config.get("model_args")),
        _as_mapping(config.get("gen_kwargs")),
        {key: results.get(key) for key in ("system_instruction", "chat_template")},
        {key: task.get(key) or None for key in ("num_fewshot", "description", "doc_to_text")},
    )
    expected = ((results.get("n-samples") or {}).get(run.task) or {}).get("effective", 0)
    run.n_samples = max(run.n_samples, expected)
    is_higher_better = (results.get("higher_is_better") or {}).get(run.task) or {}
    listed = task.get("metric_list") or ()
    aggregations = {str(entry.get("metric")): entry.get("aggregation") for entry in listed}
    for metric, name in plain_names.items():
        if is_higher_better.get(name) is False:
            run.lower_is_better.add(metric)
        if aggregations.get(name) not in _MEANS:
            note = f"purex compares the means of {name}, which {TOOL} sums up in another way."
            run.notes.append((metric, note))


def _as_mapping(arguments: Any) -> Any:
    """Older releases keep arguments as they were typed: "a=1,b=2"."""
    if isinstance(arguments, str):
        return dict(pair.split("=", 1) for pair in arguments.split(",") if "=" in pair)
    return arguments
