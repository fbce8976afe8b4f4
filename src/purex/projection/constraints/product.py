"""Polyhedra whose rows fall into parts, with no two parts about arms of the same distribution.

Such a set is the product of its parts, so its projection is theirs side by side. Each part then
gets the simplest solver for its own arms, and never sees the units of the others.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from purex.arrays import Floats, Ints, ints
from purex.native.callbacks import Callback, bind, call
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.projection.constraints.rows import Rows
from purex.projection.workspace import Projection, clear


class Product(Struct):
    """Two sets that have no arm in common, with room for the reply of the first."""

    p: Projection
    first: Callback
    second: Callback
    arms: Ints
    point: Floats
    gradient: Floats


def parts_of(rows: Rows, kinds: Ints) -> list[Rows]:
    """The rows in as many parts as they allow, given which arms share a distribution.

    Arms that are only bounded, whatever their distributions, make one part, which is a box.
    """
    n_terms = np.diff(rows.start)
    if len(rows) < 2 or not n_terms.all():
        return [rows]
    # A row links the distribution of its first arm to those of all its arms.
    leading = kinds[rows.column[rows.start[:-1]]]
    links = np.repeat(leading, n_terms), kinds[rows.column]
    graph = sparse.coo_array((np.ones(len(rows.column)), links), shape=(kinds.max() + 1,) * 2)
    part_of_row = connected_components(graph, directed=False)[1][leading]
    part_of_row[~np.isin(part_of_row, part_of_row[n_terms > 1])] = -1
    return [rows.where(part_of_row == part) for part in np.unique(part_of_row)]


def product_of(
    p: Projection, parts: list[Rows], project_on: Callable[[Rows], Callback]
) -> Callback:
    """The callback that projects on all the parts together, given how to project on one."""
    if len(parts) == 1:
        return project_on(parts[0])
    first, second = parts[: len(parts) // 2], parts[len(parts) // 2 :]
    n_arms = sum(len(np.unique(part.column)) for part in first)
    product = Product(
        p=p,
        first=product_of(p, first, project_on),
        second=product_of(p, second, project_on),
        arms=ints(n_arms),
        point=np.zeros(n_arms),
        gradient=np.zeros(n_arms),
    )
    return bind(_project_product, product)


@kernel
def _project_product(product: Product, piece: int) -> None:
    """Project on each set, and join the replies. A sum of lower bounds is one on the sum."""
    p = product.p
    call(product.first, piece)
    value = p.value
    size = p.size
    if value == math.inf:
        return
    if size > len(product.arms):
        raise IndexError("the projection on a part moved an arm that is not in it")
    for i in range(size):
        product.arms[i] = p.arms[i]
        product.point[i] = p.point[i]
        product.gradient[i] = p.gradient[i]
    clear(p)
    call(product.second, piece)
    if p.size + size > len(p.arms):
        raise IndexError("the projection on a part moved an arm that is not in it")
    for i in range(size):
        p.arms[p.size + i] = product.arms[i]
        p.point[p.size + i] = product.point[i]
        p.gradient[p.size + i] = product.gradient[i]
    p.size += size
    p.value += value
    p.separable = False
