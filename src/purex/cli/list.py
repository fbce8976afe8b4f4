"""Show what is registered, and by which package."""

from __future__ import annotations

import argparse
import inspect
from typing import Any

from purex import registry
from purex.cli.output import Output, warn
from purex.errors import PluginError
from purex.registry.discovery import KINDS, Entry
from purex.report.columns import columns


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """There are only the options of every command."""


def execute(options: argparse.Namespace) -> Output:
    entries = registry.installed().entries()
    rows = [_row(entry) for kind in KINDS for entry in entries if entry.kind == kind]
    return Output("\n\n".join(_table(kind, rows) for kind in KINDS), rows)


def _table(kind: str, rows: list[dict[str, Any]]) -> str:
    """The table of the rows of one kind."""
    cells = [
        [row["name"], row["package"], ", ".join(row["arguments"])]
        for row in rows
        if row["kind"] == kind
    ]
    return columns([kind, "package", "arguments"], cells, left=3)


def _row(entry: Entry) -> dict[str, Any]:
    """What is shown of an entry. One that cannot be loaded is still listed, with a warning."""
    arguments = []
    summary = ""
    try:
        factory = entry.load()
        arguments = [name for name in registry.parameters_of(factory) or () if name != "family"]
        summary = inspect.cleandoc(factory.__doc__ or "").partition("\n")[0]
    except (PluginError, TypeError, ValueError) as error:
        warn(f"{entry.name}: {error}")
    return {
        "kind": entry.kind,
        "name": entry.name,
        "package": entry.package,
        "arguments": arguments,
        "summary": summary,
    }
