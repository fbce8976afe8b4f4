"""The shared items of an experiment, as a caller gives them and as a store keeps them."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from purex.arrays import as_count, brief
from purex.errors import InputError
from purex.storage.item_lists import digest_of, survives_json

#: Given as `items` to `Experiment.open`, this has tickets name by index what the store lacks.
BY_INDEX: Any = object()

_ABOUT = ("items", "population")
# An event holds the index of an item in a double.
MOST_ITEMS = 2**53


@dataclass(frozen=True, eq=False)
class SharedItems:
    """The arguments `items` and `about`, checked."""

    #: None if they are endless.
    count: int | None
    about: str
    #: The items themselves; None if they go by their indices.
    elements: Sequence[Any] | None = None
    #: Whether the items are a sequence that the store could not hold, and were not given again.
    are_missing: bool = False

    def as_given(self) -> Any:
        """The sequence; a range, for a count; or infinity."""
        self.require_elements()
        if self.elements is not None:
            return self.elements
        return math.inf if self.count is None else range(self.count)

    def at(self, index: int) -> Any:
        """The item with this index."""
        return index if self.elements is None else self.elements[index]

    def require_elements(self) -> None:
        """Refuse to hand out an index where the caller expects an item."""
        if self.are_missing:
            raise InputError(
                "The store could not hold this experiment's items, and tickets name them. Give "
                "them again, as in Experiment.open(path, items=...)."
            )

    def settings(self) -> dict[str, Any]:
        """What a store keeps."""
        settings: dict[str, Any] = {"count": self.count, "about": self.about}
        if self.elements is not None:
            settings["digest"] = digest_of(self.elements)
            if all(map(survives_json, self.elements)):
                settings["list"] = list(self.elements)
        return settings


def shared_items(items: Any, about: Any) -> SharedItems | None:
    """The items of a new experiment, if the arguments are acceptable."""
    if about is not None and not (isinstance(about, str) and about in _ABOUT):
        raise InputError(f"about must be 'items' or 'population'; got {brief(about)}.")
    if items is None:
        if about is not None:
            raise InputError("about says what a verdict on shared items means, so it needs items.")
        return None
    if isinstance(items, float) and items == math.inf:
        if about == "items":
            raise InputError(
                "Endless items have no mean but their population's. Use about='population'."
            )
        return SharedItems(None, "population")
    if isinstance(items, range) and items.start == 0 and items.step == 1:
        items = items.stop
    if isinstance(items, numbers.Number):
        return SharedItems(as_count("items", items, 1, MOST_ITEMS), about or "items")
    elements = _as_elements(items)
    return SharedItems(len(elements), about or "items", elements)


def _as_elements(items: Any) -> Sequence[Any]:
    """A copy of a sequence of items, so that the caller's may change."""
    if hasattr(items, "columns"):
        raise InputError(
            "items is a data frame, whose elements could be its rows or its columns. Give a list "
            "of its rows, or items=len(frame) and look each row up by its index."
        )
    is_sequence = hasattr(items, "__len__") and hasattr(items, "__getitem__")
    is_lone_array = getattr(items, "ndim", None) == 0
    if not is_sequence or is_lone_array or isinstance(items, str | bytes | Mapping | Set):
        raise InputError(
            f"items must be a number, a sequence such as a list, or math.inf; got {brief(items)}."
        )
    if not len(items):
        raise InputError("items is empty.")
    # Python's own numbers and strings can be kept in a store, where NumPy's cannot.
    return tuple(items.tolist() if isinstance(items, np.ndarray) and items.ndim == 1 else items)


def stored_items(settings: dict[str, Any] | None, given: Any, store: str) -> SharedItems | None:
    """The items in a store. Any that are given must be the same, in the same order."""
    is_given = given is not None and given is not BY_INDEX
    if settings is None:
        if is_given:
            raise InputError(f"{store} was made without shared items. Open it without items=.")
        return None
    count, about = settings["count"], settings["about"]
    if not is_given:
        if "list" in settings:
            return SharedItems(count, about, tuple(settings["list"]))
        return SharedItems(count, about, are_missing="digest" in settings and given is None)
    again = shared_items(given, None)
    assert again is not None
    if again.count != count:
        sizes = ("endless" if n is None else f"{n:,}" for n in (count, again.count))
        raise InputError("{} was made with {} items, not {}.".format(store, *sizes))
    if (None if again.elements is None else digest_of(again.elements)) != settings.get("digest"):
        was = "other items, or the same in another order" if "digest" in settings else "a count"
        raise InputError(
            f"{store} was made with {was}, so its scores may not be of these. Open it with items= "
            "as it was."
        )
    return SharedItems(count, about, again.elements)
