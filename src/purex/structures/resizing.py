"""The same question with one arm more or fewer, built again from the structure's own arguments."""

from __future__ import annotations

import inspect
import numbers
from typing import Any

import numpy as np

from purex.arrays import as_count
from purex.errors import InputError
from purex.families import Family, Gaussian
from purex.families.mixed import Mixed
from purex.structure import DUELS, OBJECTIVES, Structure, count_items, layout_of

_ADVICE = "Start a new experiment with the arms that you want."
_NAMED = {inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY}


def with_arm_added(structure: Structure) -> Structure:
    """The structure with one more arm, or item, which comes last."""
    return _rebuilt(structure, None)


def without_arm(structure: Structure, index: int) -> Structure:
    """The structure without this arm, or item. The later ones move up."""
    return _rebuilt(structure, index)


def _rebuilt(structure: Structure, dropped: int | None) -> Structure:
    name = type(structure).__name__
    has_items = layout_of(structure) == OBJECTIVES
    count = count_items(structure) if has_items else structure.n_arms
    width = structure.n_arms // count
    size = "n_items" if has_items else "n_arms"
    if dropped is not None:
        as_count("The index of the arm to drop", dropped, 0, count - 1)

    def refuse(reason: str) -> InputError:
        return InputError(f"The arms of {name} cannot be changed: {reason}. {_ADVICE}")

    if structure.features is not None or layout_of(structure) == DUELS:
        raise refuse("they are tied together by features or duels")
    positional, keywords = structure._arguments
    signature = inspect.signature(type(structure))
    given = signature.bind(*positional, **keywords).arguments
    kinds = {parameter.kind for parameter in signature.parameters.values()}
    if size not in given or not kinds <= _NAMED:
        raise refuse(f"it is not built from {size} and other named arguments")
    arguments = {key: p.default for key, p in signature.parameters.items()} | given

    is_built_in = type(structure).__module__.startswith("purex.structures.")
    for key, value in arguments.items():
        is_whole = _is_whole(value)
        if key in (size, "family", "n_objectives") or (key == "control" and is_whole):
            continue
        if not (value is None or isinstance(value, numbers.Real | str | np.bool_)):
            # With objectives, a built-in structure's lists are about those.
            if not (is_built_in and has_items and np.size(value) == width):
                raise refuse(f"its argument {key} may have an entry for each arm")
        elif (
            is_whole and dropped is not None and not is_built_in and value in range(dropped, count)
        ):
            raise refuse(f"its argument {key} may be the index of an arm, which would move")

    changed: dict[str, Any] = {size: count + 1 if dropped is None else count - 1}
    if _is_whole(arguments.get("control")) and dropped is not None:
        if arguments["control"] == dropped:
            raise InputError("The control cannot be dropped, since the question is about it.")
        changed["control"] = arguments["control"] - (dropped < arguments["control"])
    if "family" in arguments:
        family = _family_after(structure, width, dropped)
        if family is None:
            raise refuse("they differ in family or variance, so a new arm's is not known")
        changed["family"] = family
    try:
        rebuilt = type(structure)(**(given | changed))
    except InputError as error:
        raise InputError(f"{name} cannot have {changed[size]} of them: {error}") from None
    if rebuilt.n_arms != changed[size] * width:
        raise refuse(f"{size} does not set their number")
    if structure._made_from is not None:
        rebuilt._made_from = structure._made_from[0], given | changed
    return rebuilt


def _is_whole(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def _family_after(structure: Structure, width: int, dropped: int | None) -> Any:
    """One family, or one for each arm that there will be; None if that is not known."""
    family, n_arms = structure.family, structure.n_arms
    own = [_family_of(family, arm, n_arms) for arm in range(n_arms)]
    if not isinstance(family, Mixed) and all(each is family for each in own):
        scales = family.scales(n_arms)
        return family if (scales == scales[0]).all() else None
    if dropped is not None:
        return own[: dropped * width] + own[(dropped + 1) * width :]
    is_regular = all(repr(each) == repr(own[arm % width]) for arm, each in enumerate(own))
    return own + own[:width] if is_regular else None


def _family_of(family: Family, arm: int, n_arms: int) -> Family:
    """An arm's family, with only its own variance."""
    own = family.of_arm(arm)
    if type(own) is Gaussian and np.ndim(own.true_variances) and not own.estimates_variance:
        return Gaussian(float(np.broadcast_to(own.true_variances, n_arms)[arm]))
    return own
