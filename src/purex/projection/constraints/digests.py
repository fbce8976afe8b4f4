"""Digests of what constraints say, whichever objects say it.

cvxpy's numbers and names are left out, and a parameter counts by its present value. Every other
attribute of a node goes in. If one is of a type that is not known here, there is no digest.
"""

from __future__ import annotations

import hashlib
from fractions import Fraction
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.atom import Atom
from scipy import sparse

# These attributes name a node, hold a solver's results, or repeat the node's arguments.
_IGNORED = frozenset({"id", "constr_id", "_label", "dual_variables", "_expr", "_arg_groups"})
# The repr of each of these types is exact.
_PLAIN = frozenset({type(None), type(...), bool, int, float, complex, str, Fraction})


class _UnknownError(Exception):
    """Something may hold more than can be seen of it."""


def digest_of(*things: Any) -> bytes | None:
    """A digest of constraints, expressions, arrays and numbers, or of lists of them.

    A variable is known by where it first appears. None means that a part cannot be read.
    """
    writer = _Writer()
    try:
        writer.write(things)
    except (_UnknownError, RecursionError):
        return None
    writer.hash.update(repr(writer.words).encode())
    return writer.hash.digest()


class _Writer:
    """Writes the contents of arrays to `hash`, and all else to `words`, with their lengths."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self.words: list[Any] = []
        self._places: dict[int, int] = {}

    def write(self, thing: Any) -> None:
        kind = type(thing)
        if kind in _PLAIN:
            self.words.append(thing)
        elif kind is tuple or kind is list:
            self.words.append((kind.__name__, len(thing)))
            for each in thing:
                self.write(each)
        elif kind is np.ndarray or isinstance(thing, np.generic):
            if thing.dtype.kind not in "biufc":
                raise _UnknownError
            self.words.append((thing.dtype.str, thing.shape))
            self.hash.update(thing.tobytes())
        elif kind is slice:
            self._write_as("slice", thing.start, thing.stop, thing.step)
        elif kind is dict:
            self._write_as("dict", *thing.items())
        elif kind.__module__.startswith("cvxpy."):  # A user's own subclass could read anything.
            self._write_node(thing)
        elif sparse.issparse(thing):
            entries = thing.tocoo()
            self._write_as("sparse", entries.shape, entries.data, *entries.coords)
        else:
            raise _UnknownError

    def _write_as(self, name: str, *parts: Any) -> None:
        self.words.append((name, len(parts)))
        for part in parts:
            self.write(part)

    def _write_node(self, node: Any) -> None:
        if (place := self._places.get(id(node))) is not None:
            self.words.append(("node", place))
            return
        self._places[id(node)] = len(self._places)
        kind = type(node)
        if kind is cp.Constant:
            self._write_as("constant", node.value)
        elif kind is cp.Variable or kind is cp.Parameter:
            given = {
                name: setting
                for name, setting in node.attributes.items()
                if setting is not None and setting is not False
            }
            if "sparsity" in given:
                raise _UnknownError
            value = node.value if kind is cp.Parameter else None
            self._write_as(kind.__name__, node.shape, given, value)
        elif isinstance(node, Atom | cp.Constraint):
            self.words.append(kind)
            for name, value in list(vars(node).items()):
                if name not in _IGNORED and not name.endswith("__cache__"):
                    self.words.append(name)
                    self.write(value)
            self.words.append(("end",))
        else:
            raise _UnknownError
