"""What the commands that give a verdict share."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import Any

from purex.cli.output import Output
from purex.errors import InputError
from purex.files.text import shown
from purex.report.page import verdict_page
from purex.report.verdict import Finding, as_text, fields


def check_target(target: str | None, options: argparse.Namespace) -> None:
    """Refuse, before any work, a file that cannot be written or that the command reads."""
    if target is None:
        return
    if os.path.isdir(target) or not Path(target).resolve().parent.is_dir():
        raise InputError(f"{shown(target)} cannot be written: name a file in a folder that exists.")
    for role in ("store", "data", "problem"):
        source = getattr(options, role, None)
        if (
            source
            and all(map(os.path.exists, (source, target)))
            and os.path.samefile(source, target)
        ):
            raise InputError(f"{shown(target)} is the {role}, and would be overwritten.")


def write_report(path: str, page: str) -> None:
    try:
        Path(path).write_text(page, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise InputError(f"{shown(path)} cannot be written: {error.strerror or error}.") from None


def present(finding: Finding, options: argparse.Namespace, **extra: Any) -> Output:
    if options.report is not None:
        write_report(options.report, verdict_page(finding))
    return Output(as_text(finding), fields(finding) | extra)
