"""The key "family" of a problem file: one family, or one for each arm or each objective."""

from __future__ import annotations

from typing import Any

from purex import registry
from purex.arrays import as_array
from purex.errors import InputError, suggestion
from purex.families import Family
from purex.files.problem_keys import FAMILY_OF_KEY, argument_names, registered

# These arguments may have a number for each arm, and so a row for each item.
_PER_ARM = ("variances", "true_variances")

#: The number of items and the number of objectives.
Grid = tuple[int, int]


def read_family(
    given: Any, arguments: dict[str, Any], structure_keys: set[str], grid: Grid | None
) -> tuple[Family | list[Family] | None, set[str]]:
    """The family, or one for each arm; and the keys that they know.

    `given` is the value of the key "family": a name, a table with a name and arguments, a list of
    those, or None. Beside a name, the family's arguments are among `arguments`, and are moved out
    of it. `structure_keys` are the arguments that the structure takes.
    """
    if given is None and ("variances" not in arguments or "variances" in structure_keys):
        return None, {"variances"}
    entries = given if isinstance(given, list) else ["gaussian" if given is None else given]
    if not entries:
        raise InputError("family is an empty list.")
    settings = [_settings(entry, arguments, structure_keys) for entry in entries]
    keys = {key for _, _, known in settings for key in known}
    for key in keys & arguments.keys():
        del arguments[key]
    for key in arguments.keys() - structure_keys if structure_keys else ():
        if (advice := suggestion(key, keys)).startswith("Did") and key not in FAMILY_OF_KEY:
            raise InputError(f"Unknown key {key!r}. {advice}")
    if not isinstance(given, list):
        name, own, _ = settings[0]
        return _make_family(name, _by_arm(own, grid)), keys

    by_objective = grid is not None and len(entries) == grid[1]
    n_arms = grid[0] * grid[1] if grid else len(entries)
    if grid and not by_objective and len(entries) != n_arms:
        raise InputError(
            f"family lists {len(entries)} families. It needs one for each of the {grid[1]} "
            f"objectives, or for each of the {n_arms} arms."
        )
    families: list[Any] = [None] * n_arms
    for place, (entry, (name, own, _)) in enumerate(zip(entries, settings, strict=True)):
        arms = range(place, n_arms, len(entries))
        # A table's lists are about its own arms. A key beside the names is about all the arms.
        if isinstance(entry, dict):
            own = _picked(own, len(arms), range(len(arms)))
        else:
            own = _picked(_by_arm(own, grid), n_arms, arms)
        listed = [key for key in _PER_ARM if isinstance(own.get(key), list)]
        for i, arm in enumerate(arms):
            if listed or i == 0:
                family = _make_family(name, own | {key: own[key][i] for key in listed})
            families[arm] = family
    return families, keys


def _settings(
    entry: Any, arguments: dict[str, Any], structure_keys: set[str]
) -> tuple[str, dict[str, Any], set[str]]:
    """One family's name and arguments, and the keys that it would take from `arguments`."""
    if isinstance(entry, dict):
        own = {key: value for key, value in entry.items() if key != "name"}
        return registered("family", entry.get("name")), own, set()
    name = registered("family", entry)
    keys = argument_names("family", name)
    keys = arguments.keys() - structure_keys if keys is None else keys
    if name == "bounded":  # A structure's cap is its own. The family's then goes in a table.
        keys = keys - (structure_keys & {"cap"})
    for key in keys & structure_keys & arguments.keys():
        raise InputError(
            f"Both the structure and the family take {key!r}. Give the family's as "
            f'family = {{name = "{name}", {key} = ...}}.'
        )
    return name, {key: value for key, value in arguments.items() if key in keys}, keys


def _by_arm(arguments: dict[str, Any], grid: Grid | None) -> dict[str, Any]:
    """The arguments, with any variances given by item or by objective listed by arm."""
    arguments = dict(arguments)
    for key in _PER_ARM:
        if grid is None or not isinstance(arguments.get(key), list):
            continue
        values = as_array(key, arguments[key], 1, 2)
        if values.ndim == 2 and values.shape != grid:
            raise InputError(
                f"{key} has {len(values)} rows of {values.shape[1]}, for {grid[0]} items with "
                f"{grid[1]} objectives."
            )
        repeats = grid[0] if values.shape == grid[1:] else 1
        arguments[key] = values.ravel().tolist() * repeats
    return arguments


def _picked(arguments: dict[str, Any], count: int, places: range) -> dict[str, Any]:
    """The arguments, with each list of variances, which must have `count`, cut to these places."""
    arguments = dict(arguments)
    for key in _PER_ARM:
        if isinstance(values := arguments.get(key), list):
            if len(values) != count:
                raise InputError(f"There are {len(values)} {key} for {count} arms.")
            arguments[key] = [values[place] for place in places]
    return arguments


def _make_family(name: str, arguments: dict[str, Any]) -> Family:
    """The registered family. Whatever it raises at its arguments becomes an InputError."""
    try:
        return registry.make_family(name, **arguments)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} refused its arguments: {error}") from error
