"""Which optional hooks a structure defines, and which of them apply to the question it asks."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from purex.families.distributions import is_mixed
from purex.structure.links import link_of

if TYPE_CHECKING:
    from purex.structure import Structure

# These shortcuts compute divergences, so they may have been written for arms that are all alike.
_SHORTCUTS_WITH_FORMULAS = ("project", "closed_form", "pieces_within")
# Whatever uses these takes the means to be free, or linear in the features.
_SHORTCUTS_WITHOUT_LINK = ("project", "pieces_within", "contest")
# A method whose argument has one of these names does not take a model, as `candidates` must.
_NOT_MODELS = {"answer", "piece", "arm", "item", "index", "names", "n", "k"}


def defines(structure: Structure, hook: str) -> bool:
    """Whether the structure overrides an optional hook."""
    kind = type(structure)
    return hook in vars(structure) or getattr(kind, hook) is not getattr(_base_of(kind), hook)


def defines_method(structure: Structure | type[Structure], hook: str) -> bool:
    """Whether a structure, or its class, overrides a hook with a method that takes its arguments.

    Names such as `actions` are common words. A structure may use one for something else, such as an
    array of features, a property or an enumeration. That is then no hook, and is never run.
    """
    kind = structure if isinstance(structure, type) else type(structure)
    default = getattr(_base_of(kind), hook)
    found = next(vars(owner)[hook] for owner in kind.__mro__ if hook in vars(owner))
    if inspect.isdatadescriptor(found) or isinstance(found, functools.cached_property):
        return False
    if structure is not kind and hook in vars(structure):
        return _can_stand_for(vars(structure)[hook], default)
    if found is default:
        return False
    if inspect.isfunction(found):
        return _function_can_stand_for(found, default)
    return _can_stand_for(getattr(structure, hook), default)


def _base_of(kind: type) -> type:
    """`Structure`, which imports this module."""
    return next(owner for owner in reversed(kind.__mro__) if owner.__module__ == "purex.structure")


@functools.lru_cache(256)
def _function_can_stand_for(function: Callable[..., Any], default: Callable[..., Any]) -> bool:
    """The usual case, which is remembered because signatures are slow to read."""
    return _can_stand_for(functools.partial(function, None), default)


def _can_stand_for(method: Any, default: Callable[..., Any]) -> bool:
    """Whether a bound method takes the arguments that a hook's default does."""
    if not callable(method) or isinstance(method, type):
        return False
    wanted = list(inspect.signature(default).parameters)[1:]
    try:
        taken = inspect.signature(method).bind(*wanted).arguments
    except (TypeError, ValueError):
        return False
    return wanted != ["mu"] or _NOT_MODELS.isdisjoint(taken)


def shortcut_applies(structure: Structure, shortcut: str, *also_rests_on: str) -> bool:
    """Whether a shortcut is defined no further up the class tree than the question it shortens.

    A subclass that changes the pieces must not inherit a closed form written for its parent's.
    """
    if not defines(structure, shortcut):
        return False
    if shortcut in _SHORTCUTS_WITH_FORMULAS and not _suits_the_families(structure, shortcut):
        return False
    if shortcut in _SHORTCUTS_WITHOUT_LINK and link_of(structure):
        return False
    if shortcut == "contest" and is_mixed(structure.family):
        return False  # The formulas for best arm pool two arms at their weighted average.
    question = {"pieces", "constraints", "domain", *also_rests_on}
    for owner in (structure, *type(structure).__mro__):
        if shortcut in vars(owner):
            return True
        if question & vars(owner).keys():
            return False
    return False


def _suits_the_families(structure: Structure, shortcut: str) -> bool:
    """Whether the arms are alike, or `mixes_families` is promised where the shortcut is defined.

    A subclass with a formula of its own must not inherit its parent's promise.
    """
    if not is_mixed(structure.family):
        return True
    for owner in (structure, *type(structure).__mro__):
        if "mixes_families" in vars(owner):
            return structure.mixes_families is True
        if shortcut in vars(owner):
            break
    return False
