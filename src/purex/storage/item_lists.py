"""What a store keeps of a list of shared items: the items if JSON can hold them, and a digest."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import math
import re
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np

from purex.errors import InputError

# A repr with an address in it is different in each process.
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
# An item is followed into its parts to this depth. Anything deeper is likely to contain itself.
_MOST_LEVELS = 40


def survives_json(item: Any, levels: int = _MOST_LEVELS) -> bool:
    """Whether JSON gives this item back with the same types. A tuple would come back as a list."""
    kind = type(item)
    if kind is list:
        return levels > 0 and all(survives_json(part, levels - 1) for part in item)
    if kind is dict:
        has_plain_keys = all(type(key) is str for key in item)
        return has_plain_keys and survives_json(list(item.values()), levels)
    return item is None or kind in (str, int, bool) or (kind is float and math.isfinite(item))


def digest_of(items: Sequence[Any]) -> str:
    """A digest of the items and their order, which is the same in every process and release."""
    digest = hashlib.sha256()
    for index, item in enumerate(items):
        try:
            content = _content(item, _MOST_LEVELS)
        except TypeError as error:
            raise InputError(
                f"A store could not recognise item {index} again, because {error}. Give "
                f"items={len(items)}, and look each item up by its index."
            ) from None
        digest.update(json.dumps(content).encode() + b"\n")
    return digest.hexdigest()


def _content(item: Any, levels: int) -> Any:
    """What an item holds, in JSON's types. TypeError if nothing about it is lasting."""
    if not levels:
        raise TypeError("it is nested too deeply, or contains itself")

    def contents(parts: Any) -> list[Any]:
        return [_content(part, levels - 1) for part in parts]

    if isinstance(item, np.number | np.bool_):
        item = item.item()
    if item is None or isinstance(item, str | int | float):
        return item
    if isinstance(item, bytes | bytearray):
        return {"bytes": hashlib.sha256(item).hexdigest()}
    if isinstance(item, list | tuple):
        return contents(item)
    if isinstance(item, Mapping | Set):
        parts = item.items() if isinstance(item, Mapping) else item
        return {"unordered": sorted(map(json.dumps, contents(parts)))}
    if hasattr(item, "__array__") or hasattr(item, "__array_interface__"):
        # The repr of a large array leaves out its middle.
        array = np.asarray(item)
        is_numeric = array.dtype.kind in "biuf"
        entries = [array.astype("<f8").tobytes()] if is_numeric else array.ravel().tolist()
        return {"array": [array.shape, contents(entries)]}
    if dataclasses.is_dataclass(item) and not isinstance(item, type):
        return contents(getattr(item, field.name) for field in dataclasses.fields(item))
    # A repr of the item's own may leave out much, so its attributes count wherever it has any.
    attributes = getattr(item, "__dict__", {})
    public = {key: value for key, value in attributes.items() if not key.startswith("_")}
    if public and not callable(item):
        return _content(public, levels - 1)
    if _ADDRESS.search(text := repr(item)):
        raise TypeError(f"a {type(item).__name__} prints differently in every process")
    return {"repr": text}
