"""What the commands that give a verdict share."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from typing import Any

from purex.cli.output import Output
from purex.report.page import verdict_page
from purex.report.recognition import sealed
from purex.report.targets import check_place, check_replaceable, save_output
from purex.report.verdict import Finding, as_text, fields


def check_target(target: str | None, options: argparse.Namespace) -> None:
    """Refuse, before any work, a file that cannot be written or whose content would be lost."""
    if target is None:
        return
    check_place(
        target, {role: getattr(options, role, None) for role in ("store", "data", "problem")}
    )
    check_replaceable(target)


def write_report(path: str, page: Iterable[str]) -> None:
    """Write the lines of a page, sealed so that a later command can tell that it is unedited."""
    save_output(path, sealed(page))


def present(finding: Finding, options: argparse.Namespace, **extra: Any) -> Output:
    """Write the report if one is asked for, and give the output. `extra` is added to the JSON."""
    if options.report is not None:
        write_report(options.report, verdict_page(finding))
    return Output(as_text(finding), fields(finding) | extra)
