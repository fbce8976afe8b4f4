"""Going on with the store of a run that was cut short, when its program is run again."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Any, TypeVar

from purex.errors import InputError
from purex.live.experiment import Experiment
from purex.paths import FilePath, shown
from purex.storage import database
from purex.storage.descriptions import Description

E = TypeVar("E", bound=Experiment)

# `Experiment.open` compares the objects, and the release may change.
_NOT_COMPARED = ("made_by", "chose_rules", "structure", "sampling", "stopping", "extensions")


def has_content(store: Any) -> bool:
    """Whether this is the path of a file that is not empty."""
    is_path = isinstance(store, str | os.PathLike)
    return is_path and os.path.isfile(store) and database.size_of(Path(store)) > 0


def resumed(
    wanted: E, store: FilePath, *, items: Any, has_seed: bool, even_if_over: bool, quietly: bool
) -> E:
    """The experiment in a store, if it began as `wanted` would.

    No store can tell whether the function that gives rewards has changed. One that is over is most
    often met after such a change, and its verdict would pass for a new one, so it is refused
    unless `even_if_over`.
    """
    config = wanted._config
    exists = f"{shown(store)} already exists"
    rules = {"sampling": config.sampling, "stopping": config.stopping}
    if config.with_earlier_data is not None:
        rules = {}
    try:
        found = type(wanted).open(store, structure=config.structure, items=items, **rules)
    except InputError as error:
        raise InputError(f"{exists}, and this run cannot continue it: {error}") from None
    try:
        assert found._store is not None
        if differs := _difference(found._store.header, config.header(), has_seed):
            raise InputError(
                f"{exists}, and was made with other settings: {differs} differs. Give the same "
                "arguments to continue it, or choose another name."
            )
        if not even_if_over and _is_over(found):
            raise InputError(
                f"{exists}, and its run is over. Give resume=True to have its result, or choose "
                "another name to score afresh."
            )
        if not quietly:
            told = found.result().samples
            print(f"purex: continuing {shown(store)}, with {told:,} calls made.", file=sys.stderr)
    except BaseException:
        found.close()
        raise
    return found


def _is_over(experiment: Experiment) -> bool:
    if experiment.result().decided:
        return True
    # A ticket that is issued here stays open, and so is the first to be pulled.
    return not (experiment.tickets("open") or experiment.ask(1))


def _difference(stored: Description, wanted: Description, has_seed: bool) -> str | None:
    """The name of a setting in which two headers differ."""
    first, second = (_settings(header, has_seed) for header in (stored, wanted))
    name = next((key for key in first | second if first.get(key) != second.get(key)), None)
    return "the choice of rules" if name == "with_earlier_data" else name


def _settings(header: Description, has_seed: bool) -> dict[str, Any]:
    settings = {key: value for key, value in header.items() if key not in _NOT_COMPARED}
    settings["arms"] = [settings["arms"], settings.pop("items")]
    if not has_seed:
        del settings["seed"]
    plain: dict[str, Any] = json.loads(json.dumps(settings | header.get("extensions", {})))
    return plain
