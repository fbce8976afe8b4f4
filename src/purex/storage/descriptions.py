"""Structures, rules and answers as plain data for a store, and back again.

The description of an object has two parts. Its *recipe* is its registered name and its arguments;
there is one only if building from it gives the same object. Its *traits* are its class's name and
a digest of each public attribute. Without a recipe, whoever opens the store supplies the object,
and the traits tell whether it is the right one.

Throughout, `kind` is "structure", "family", "sampling rule" or "stopping rule".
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
from purex.families import Bounded, Family, Gaussian
from purex.families.mixed import Mixed, members_of
from purex.structure import Structure

Description = dict[str, Any]

# A trait keeps this many hexadecimal digits of a digest. They are in stores, so this never changes.
_DIGEST_DIGITS = 16
# These are numpy's codes for arrays of booleans, signed and unsigned integers, and floats.
_NUMERIC_DTYPES = "biuf"
# This is numpy's code for arrays of text.
_TEXT_DTYPE = "U"


def describe(kind: str, thing: Any) -> Description:
    """The description of a structure or a rule."""
    recipe: Description | None
    try:
        recipe = _recipe_of(kind, thing)
        if _first_differing_trait(traits_of(_build(kind, recipe)), traits_of(thing)):
            recipe = None
    except Exception:
        # A constructor may raise anything when its arguments have become plain data.
        recipe = None
    return {"recipe": recipe, "traits": traits_of(thing)}


def restore(kind: str, description: Description, given: Any, store: str) -> Any:
    """The object described; or `given`, if it is the same. `store` is the name for messages."""
    recipe = description["recipe"]
    traits = description["traits"]
    if given is not None:
        if differs := _first_differing_trait(traits, traits_of(given)):
            raise InputError(f"{store} was made with another {kind}: its {differs} differs.")
        return given
    if recipe is None:
        keyword = kind.removesuffix(" rule")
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


def is_same(first: Any, second: Any) -> bool:
    """Whether a store would take one structure or rule for the other."""
    return _first_differing_trait(traits_of(first), traits_of(second)) is None


def _recipe_from_name(kind: str, name: str, arguments: Mapping[str, Any]) -> Description:
    """The recipe for what is registered as `name`, with these arguments."""
    arguments = dict(arguments)
    recipe: Description = {"name": name, "package": registry.installed().find(kind, name).package}
    if (family := arguments.pop("family", None)) is not None:
        recipe["family"] = _recipe_of_family(family)
    return {**recipe, "arguments": {key: _as_plain_data(value) for key, value in arguments.items()}}


def _recipe_of_family(family: Any) -> Description | list[Description]:
    """The recipe of a family; or a list of recipes, for a family that differs among the arms."""
    families = family.families if isinstance(family, Mixed) else family
    if not isinstance(families, list | tuple):
        return _recipe_of("family", family)
    distinct = {id(each): each for each in families}
    recipes = {key: _recipe_of("family", each) for key, each in distinct.items()}
    return [recipes[id(each)] for each in families]


def _recipe_of(kind: str, thing: Any) -> Description:
    """The recipe of an object. It raises if the object has none."""
    if isinstance(thing, Structure) and thing._made_from is not None:
        # It came from `make`, perhaps through a registered function and not a class.
        return _recipe_from_name(kind, *thing._made_from)
    signature = inspect.signature(type(thing))
    if isinstance(thing, Structure):
        positional, keywords = thing._arguments
        arguments = signature.bind(*positional, **keywords).arguments
        for name, parameter in signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                arguments.update(arguments.pop(name, {}))
    else:
        # Families and rules keep each argument in an attribute of the same name.
        arguments = {
            key: getattr(thing, key) for key in signature.parameters if hasattr(thing, key)
        }
        if isinstance(thing, Gaussian) and not thing.estimates_variance:
            arguments.pop("true_variances", None)
        if isinstance(thing, Bounded):
            # A cap is the highest reward too. A release from before caps knows no such argument.
            arguments.pop("cap" if thing.cap is None else "high", None)
    return _recipe_from_name(kind, _registered_name(kind, type(thing)), arguments)


def _registered_name(kind: str, cls: type) -> str:
    """The name that finds this class. It begins with the package if the plain name is taken."""
    installed = registry.installed()
    entries = [entry for entry in installed.entries() if entry.kind == kind]
    for entry in entries:
        # Comparing the names first avoids importing every registered class.
        named = isinstance(entry.target, str) and entry.target.endswith(f":{cls.__name__}")
        if entry.target is cls or (named and entry.load() is cls):
            first = next(other for other in entries if other.name == entry.name)
            return entry.name if first is entry else f"{entry.package}:{entry.name}"
    raise LookupError(cls)


def _build(kind: str, recipe: Description) -> Any:
    """The object that a recipe describes."""
    name = recipe["name"]
    arguments = recipe["arguments"]
    if kind == "family":
        return registry.make_family(name, **arguments)
    if kind == "structure":
        family = recipe.get("family")
        if isinstance(family, list):
            family = [_build("family", each) for each in family]
        elif family is not None:
            family = _build("family", family)
        return registry.make(name, family=family, **arguments)
    rule = registry.installed().find(kind, name).load()(**arguments)
    rule.name = name
    return rule


def _as_plain_data(value: Any) -> Any:
    """The value in JSON's types; TypeError if it has no such form."""
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind in _NUMERIC_DTYPES + _TEXT_DTYPE:
            return value.tolist()
        return _as_plain_data(value.tolist())
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, set | frozenset):
        return [_as_plain_data(item) for item in sorted(value)]
    if isinstance(value, list | tuple | range):
        return [_as_plain_data(item) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: _as_plain_data(item) for key, item in value.items()}
    raise TypeError(f"{type(value).__name__} is not plain data")


def traits_of(thing: Any) -> dict[str, str]:
    """The class's name, and a digest of each public attribute that is plain data."""
    traits: dict[str, str] = {}
    if isinstance(thing, Mixed):
        members = members_of(thing, len(thing.families))
        traits["list"] = _digest([[traits_of(member), arms] for member, arms in members]) or ""
    for key, value in vars(thing).items():
        if isinstance(value, Family):
            traits |= {f"family's {name}": trait for name, trait in traits_of(value).items()}
        elif not key.startswith("_") and key != "name" and (digest := _digest(value)):
            traits[key] = digest
    return {"class": type(thing).__name__, **traits}


def _digest(value: Any) -> str | None:
    """A digest that is the same for equal numbers of any type; None if the value is not data."""
    try:
        numbers = np.asarray(value)
        is_numeric = numbers.dtype.kind in _NUMERIC_DTYPES
    except (TypeError, ValueError):
        is_numeric = False
    try:
        if is_numeric:
            content = repr(numbers.shape).encode() + numbers.astype("<f8").tobytes()
        else:
            content = json.dumps(_as_plain_data(value), sort_keys=True).encode()
    except TypeError:
        return None
    return hashlib.sha256(content).hexdigest()[:_DIGEST_DIGITS]


def _first_differing_trait(first: dict[str, str], second: dict[str, str]) -> str | None:
    """A trait that both have, with different values. A release may add or drop an attribute."""
    return next((key for key in first if key in second and second[key] != first[key]), None)


def encode_answer(answer: Any) -> Any:
    """An answer in JSON's types.

    Tuples become lists, frozensets {"set": [...]}, and any other object {"repr": ...}.
    """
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
        # Some part is {"repr": ...}, from which the object cannot be rebuilt.
        return recompute()
