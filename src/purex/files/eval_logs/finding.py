"""Finding the logs among files and folders. They are told by their content."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from purex import limits
from purex.errors import InputError
from purex.files.eval_logs import harness, inspect_ai
from purex.files.eval_logs.runs import Run
from purex.files.text import detect_encoding, open_text
from purex.paths import shown

#: Each log, with the function that reads it.
Logs = dict[Path, Callable[[Path], Run]]

# So many characters show what a JSON document is, and so many hold the first line of samples.
_HEAD = 1 << 16
_LONGEST_LINE = 1 << 26


def find_logs(path: Path) -> Logs:
    """The logs that a file or a folder is or holds; none if it is something else."""
    logs: Logs = {}
    summaries = []
    for file in _files_in(path) if path.is_dir() else [path]:
        suffix = file.suffix.lower()
        if suffix not in (".eval", ".json", ".jsonl") or not file.is_file():
            continue
        if suffix == ".eval" or inspect_ai.LOG_NAME.fullmatch(file.name):
            logs[file] = inspect_ai.read_run
        elif harness.SAMPLES_NAME.fullmatch(file.name) or harness.is_samples(_start_of(file, True)):
            logs[file] = harness.read_run
        elif suffix == ".json" and inspect_ai.is_log(head := _start_of(file, False)):
            logs[file] = inspect_ai.read_run
        elif suffix == ".json" and harness.is_results(head):
            summaries.append(file)
            logs |= dict.fromkeys(harness.samples_beside(file), harness.read_run)
    # A model whose run kept no samples would otherwise be missing from the verdict unseen.
    folders = {log.parent for log in logs}
    if bare := next((file for file in summaries if file.parent not in folders), None):
        raise InputError(
            f"{shown(bare)} has only the totals of a run of {harness.TOOL}, and no samples are "
            "beside it. Run lm_eval with --log_samples, or move that file away."
        )
    return logs


def _files_in(folder: Path) -> Iterator[Path]:
    """The files in a folder and those below it, but not the hidden ones."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{shown(error.filename)} cannot be read: {error.strerror}.")

    count = 0
    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        count += len(folders) + len(files)
        if count > limits.MAX_FOLDER_ENTRIES:
            raise InputError(
                f"{shown(folder)} holds more than {limits.MAX_FOLDER_ENTRIES:,} files and folders, "
                "which is the limit. Give the folder of the logs."
            )
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith("."))


def _start_of(path: Path, one_line: bool) -> str:
    """A file's first line that is not blank, or its first characters; nothing if it is not text."""
    try:
        with open_text(path, detect_encoding(path), newline=None) as file:
            if not one_line:
                return file.read(_HEAD)
            lines = iter(lambda: file.readline(_LONGEST_LINE), "")
            return next((line for line in lines if line.strip()), "")
    except InputError:
        # A log that is too large must not be passed over as if it were something else.
        if path.stat().st_size > limits.MAX_FILE_BYTES or not os.access(path, os.R_OK):
            raise
        return ""
