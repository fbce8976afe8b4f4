"""Structures, rules and answers as plain data for a store, and back again.

An object is described by its registered name and arguments only if building it again from those
gives the same object. Otherwise the store keeps its traits, and whoever opens it supplies it.
"""

from __future__ import annotations

import hashlib
import inspect
import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from purex import registry
from purex.errors import InputError, PluginError, PurexError
from purex.families import Family, Gaussian
from purex.structure import Structure

Description = dict[str, Any]


def describe(kind: str, thing: Any) -> Description:
    """A structure or a rule."""
    recipe: Description | None
    try:
        recipe = _recipe(kind, thing)
        if _difference(_traits(_build(kind, recipe)), _traits(thing)):
            recipe = None
    except Exception:  # a constructor may raise anything at arguments that became plain data
        recipe = None
    return {"recipe": recipe, "traits": _traits(thing)}


def restore(kind: str, description: Description, given: Any, store: str) -> Any:
    """The object described; or `given`, if it is the same."""
    recipe, traits, keyword = description["recipe"], description["traits"], kind.split()[0]
    if given is not None:
        if differs := _difference(traits, _traits(given)):
            raise InputError(f"{store} was made with another {kind}: its {differs} differs.")
        return given
    if recipe is None:
        raise PluginError(
            f"{store} was made with a {kind} of the class {traits['class']}, which cannot be "
            f"built from a name. Open it in Python with Experiment.open(path, {keyword}=...)."
        )
    try:
        return _build(kind, recipe)
    except PurexError as error:
        package = f" from {recipe['package']}" if recipe.get("package") else ""
        raise PluginError(
            f"{store} needs the {kind} {recipe['name']!r}{package}. Install its plugin, or load "
            f"the file with --plugin or purex.load_plugin. ({error})"
        ) from None


def _recipe_for(kind: str, name: str, arguments: Mapping[str, Any]) -> Description:
    """The recipe for what is registered as `name`, with these arguments."""
    arguments = dict(arguments)
    recipe: Description = {"name": name, "package": registry.installed().find(kind, name).package}
    if (family := arguments.pop("family", None)) is not None:
        recipe["family"] = _recipe("family", family)
    return {**recipe, "arguments": {key: _data(value) for key, value in arguments.items()}}


def _recipe(kind: str, thing: Any) -> Description:
    if isinstance(thing, Structure) and thing._made_from is not None:
        return _recipe_for(kind, *thing._made_from)
    signature = inspect.signature(type(thing))
    if isinstance(thing, Structure):
        arguments = signature.bind(*thing._arguments[0], **thing._arguments[1]).arguments
        for name, parameter in signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                arguments.update(arguments.pop(name, {}))
    else:
        arguments = {
            key: getattr(thing, key) for key in signature.parameters if hasattr(thing, key)
        }
        if isinstance(thing, Gaussian) and not thing.estimates_variance:
            arguments.pop("true_variances", None)
    return _recipe_for(kind, _registered_name(kind, type(thing)), arguments)


def _registered_name(kind: str, cls: type) -> str:
    installed = registry.installed()
    entries = [entry for entry in installed.entries() if entry.kind == kind]
    for entry in entries:
        named = isinstance(entry.target, str) and entry.target.endswith(f":{cls.__name__}")
        if entry.target is cls or (named and entry.load() is cls):
            first = next(other for other in entries if other.name == entry.name)
            return entry.name if first is entry else f"{entry.package}:{entry.name}"
    raise LookupError(cls)


def _build(kind: str, recipe: Description) -> Any:
    name, arguments = recipe["name"], recipe["arguments"]
    if kind == "family":
        return registry.make_family(name, **arguments)
    if kind == "structure":
        family = _build("family", recipe["family"]) if "family" in recipe else None
        return registry.make(name, family=family, **arguments)
    rule = registry.installed().find(kind, name).load()(**arguments)
    rule.name = name
    return rule


def _data(value: Any) -> Any:
    """The value in JSON's types; TypeError if it has no such form."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.dtype.kind in "biufU" else _data(value.tolist())
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple | range | set | frozenset):
        return [_data(v) for v in (sorted(value) if isinstance(value, set | frozenset) else value)]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _data(item) for key, item in value.items()}
    raise TypeError(f"{type(value).__name__} is not plain data")


def _traits(thing: Any) -> dict[str, str]:
    """The class's name, and a digest of each public attribute that is plain data."""
    traits: dict[str, str] = {}
    for key, value in vars(thing).items():
        if isinstance(value, Family):
            traits |= {f"family's {name}": trait for name, trait in _traits(value).items()}
        elif not key.startswith("_") and key != "name" and (digest := _digest(value)):
            traits[key] = digest
    return {"class": type(thing).__name__, **traits}


def _digest(value: Any) -> str | None:
    try:
        numbers = np.asarray(value)
        numeric = numbers.dtype.kind in "biuf"
    except (TypeError, ValueError):
        numeric = False
    try:
        content = (
            repr(numbers.shape).encode() + numbers.astype("<f8").tobytes()
            if numeric
            else json.dumps(_data(value), sort_keys=True).encode()
        )
    except TypeError:
        return None
    return hashlib.sha256(content).hexdigest()[:16]


def _difference(first: dict[str, str], second: dict[str, str]) -> str | None:
    return next((key for key in first if second.get(key, first[key]) != first[key]), None)


def encode_answer(answer: Any) -> Any:
    """Tuples become lists, and frozensets {"set": [...]}; any other object {"repr": ...}."""
    if isinstance(answer, np.generic):
        answer = answer.item()
    if answer is None or type(answer) in (bool, int, float, str):
        return answer
    if type(answer) is tuple:
        return [encode_answer(part) for part in answer]
    if type(answer) is frozenset:
        return {"set": [encode_answer(part) for part in answer]}
    return {"repr": repr(answer)}


def decode_answer(data: Any, recompute: Callable[[], Any]) -> Any:
    """The answer; from `recompute` if some of it was an object that data cannot hold."""

    def decoded(part: Any) -> Any:
        if isinstance(part, list):
            return tuple(map(decoded, part))
        return frozenset(map(decoded, part["set"])) if isinstance(part, dict) else part

    try:
        return decoded(data)
    except KeyError:
        return recompute()
