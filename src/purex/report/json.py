"""Results as strict JSON."""

from __future__ import annotations

import dataclasses
import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from purex.report.spool import Spool


class JsonList:
    """A list that may be too long for memory. Each item is encoded at once, and kept on disk."""

    def __init__(self) -> None:
        self.encoded_items = Spool[str]()

    def append(self, item: Any) -> None:
        self.encoded_items.append(_encoded(item))


def json_parts(value: Any) -> Iterator[str]:
    """The value as one line of JSON, in parts to be written one after another."""
    if not isinstance(value, JsonList):
        yield _encoded(value)
        return
    yield "["
    for place, item in enumerate(value.encoded_items):
        yield f", {item}" if place else item
    yield "]"


def fields_of(instance: Any) -> dict[str, Any]:
    """The fields of a dataclass by name. Unlike `dataclasses.asdict`, this copies nothing."""
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}


def _encoded(value: Any) -> str:
    return json.dumps(plain(value), allow_nan=False)


def plain(value: Any) -> Any:
    """The value in JSON's types. NaN and infinity become None, and an unknown type its repr."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        try:
            return plain(sorted(value))
        except TypeError:
            return plain(sorted(value, key=repr))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return plain(fields_of(value))
    return repr(value)
