"""Keeping cvxpy's variables apart when they were made in different processes.

cvxpy knows a variable or a constraint by a number, and counts from 1 in each process. So one that a
structure brings into a worker can have the number of one made there. cvxpy would take the two for
the same, and solve another problem than the one that was written.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterator
from typing import Any

import cvxpy as cp
from cvxpy.lin_ops import lin_utils

# This holds the object that has each number in this process.
_owners: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
_lock = threading.Lock()


def renumber_clashes(roots: list[Any]) -> bool:
    """Give a new number to each object whose number another one has. True if there were any."""
    numbered = list(_numbered_objects(roots))
    clashed = False
    with _lock:
        # cvxpy makes more variables as it compiles, and those must not clash either.
        highest = max((each.id for each in numbered), default=0)
        lin_utils.ID_COUNTER.count = max(lin_utils.ID_COUNTER.count, highest + 1)
        for each in numbered:
            if _owners.setdefault(each.id, each) is not each:
                each.id = lin_utils.get_id()
                _owners[each.id] = each
                clashed = True
    return clashed


def _numbered_objects(roots: list[Any]) -> Iterator[Any]:
    """Walk the expression trees. cvxpy's own `variables` would merge any two of one number."""
    pending = list(roots)
    visited: set[int] = set()
    while pending:
        node = pending.pop()
        if id(node) not in visited:
            visited.add(id(node))
            pending.extend(getattr(node, "args", ()))
            if isinstance(node, cp.Variable | cp.Parameter | cp.Constraint):
                yield node
