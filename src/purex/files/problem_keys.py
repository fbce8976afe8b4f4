"""The names and arguments that a problem file may use."""

from __future__ import annotations

from typing import Any

from purex import registry
from purex.arrays import brief
from purex.errors import InputError, suggestion

# People put these in a problem file, but they are options of the commands.
_COMMAND_OPTIONS = ("delta", "seed", "budget", "max_cost", "sampling", "stopping", "runs", "plugin")
#: Each of these arguments belongs to one built-in family, which a message can then name.
FAMILY_OF_KEY = {
    "variances": "gaussian",
    "true_variances": "gaussian",
    "low": "bounded",
    "high": "bounded",
    "cap": "bounded",
}


def registered(kind: str, name: Any) -> str:
    """The name, or the registered one that it differs from only in case and spacing."""
    if not isinstance(name, str):
        raise InputError(f"{kind} must be a name in quotation marks; got {brief(name)}.")
    known = {entry.name for entry in registry.installed().entries() if entry.kind == kind}
    usual = "-".join(name.lower().replace("_", " ").split())
    return usual if name not in known and usual in known else name


def argument_names(kind: str, name: str) -> set[str] | None:
    """The arguments of what is registered under this name; None if it takes any."""
    parameters = registry.parameters_of(registry.installed().find(kind, name).load())
    return None if parameters is None else set(parameters)


def unknown_key(key: str, structure: str, known: set[str]) -> str:
    """The message for a key that neither the structure nor the family takes."""
    if key in _COMMAND_OPTIONS:
        flag = key.replace("_", "-")
        return f"{key!r} is not part of a problem. Give it to the command, as --{flag}."
    if key in FAMILY_OF_KEY:
        return f'{key!r} goes only with family = "{FAMILY_OF_KEY[key]}".'
    return f"Unknown key {key!r} for {structure}. {suggestion(key, known)}"
