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
    tables = [
        columns(
            [kind, "package", "arguments"],
            [
                [r["name"], r["package"], ", ".join(r["arguments"])]
                for r in rows
                if r["kind"] == kind
            ],
            left=3,
        )
        for kind in KINDS
    ]
    return Output("\n\n".join(tables), rows)


def _row(entry: Entry) -> dict[str, Any]:
    arguments, summary = [], ""
    try:
        factory = entry.load()
        arguments = [a for a in registry.parameters_of(factory) or () if a != "family"]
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
