"""What a result's own methods do: its text, its page, its table in a notebook and its frame."""

from __future__ import annotations

import importlib
import math
import os
from typing import Any

import numpy as np

from purex.arrays import brief
from purex.engine.outlook import remaining_samples
from purex.engine.result import Result
from purex.errors import InputError, PluginError
from purex.report.page import fragment, verdict_page
from purex.report.recognition import sealed
from purex.report.targets import check_place, save_output
from purex.report.text_tables import for_stdout
from purex.report.verdict import as_text
from purex.report.verdict.finding import Finding
from purex.structure import Structure, layout_of, name_items


class _Withheld(Structure):
    """Stands in for the question of a result without a basis."""


def finding_of(result: Result) -> Finding:
    """All that a command would know of a result, from the result alone."""
    basis = result.basis
    structure = _Withheld(len(result.means)) if basis is None else basis.structure
    arms = _names(result)
    items = result.item_names
    if items is None and layout_of(structure) is not None:
        items = tuple(name_items(structure, arms))
    more = None
    if basis is not None and basis.takes_totals:
        more = remaining_samples(structure, result, basis.rule_for_forecasts(), basis.costs)
    return Finding(structure, result, arms, items, more)


def text_of(result: Result) -> str:
    return for_stdout(as_text(finding_of(result)))


def html_of(result: Result) -> str:
    return fragment(finding_of(result))


def write_page(result: Result, path: str | os.PathLike[str]) -> None:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be the name of a file; got {brief(path)}.")
    check_place(os.fspath(path), {})
    save_output(path, sealed(verdict_page(finding_of(result))))


def frame_of(result: Result) -> Any:
    arms = np.arange(len(result.means))
    columns: dict[str, Any] = {"arm": list(_names(result)), "count": result.counts}
    columns |= {"mean": result.means, "low": result.intervals[:, 0], "high": result.intervals[:, 1]}
    if (race := result._race) is not None:
        columns["leader"] = np.isin(arms, race.leaders) & (result.counts.any() and not result.tied)
    if result.contenders is not None:
        columns["contender"] = np.isin(arms, result.contenders)
    if result.ranges is not None:
        columns |= {"least": result.ranges[:, 0], "greatest": result.ranges[:, 1]}
    for name, contrasts in (("difference", result.differences), ("lift", result.lifts)):
        if contrasts is not None:
            values = np.full((3, len(arms)), math.nan)
            for arm, *ends in contrasts:
                values[:, arm] = ends
            columns |= dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))
    for library in ("pandas", "polars"):
        try:
            module = importlib.import_module(library)
        except ImportError:
            continue
        return module.DataFrame({name: column.copy() for name, column in columns.items()})
    raise PluginError("to_frame needs pandas or Polars: pip install pandas")


def _names(result: Result) -> tuple[str, ...]:
    return result.arms or tuple(str(arm) for arm in range(len(result.means)))
