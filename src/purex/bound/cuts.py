"""The gradients of an answer's pieces at one allocation. Each is a cut for the linear program."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import sparse

from purex.arrays import Floats
from purex.evidence.active_pieces import ActivePieces, new_active_pieces
from purex.native.callbacks import Callback
from purex.native.kernels import kernel
from purex.native.pacing import expect_a_large_job
from purex.projection.calls import project
from purex.projection.design_matrix import is_ill_conditioned
from purex.projection.inputs import drop_root
from purex.projection.projector import Projector
from purex.projection.workspace import Projection, has_features, has_link, list_arms

# The gradients are gathered in blocks of at most this many pieces, and about this many entries.
_BLOCK_PIECES = 100_000
_BLOCK_ENTRIES = 1_000_000
# One iteration's cuts have at most this many entries, and this many more for each arm.
_MOST_NEW_ENTRIES = 20_000
_MOST_NEW_ENTRIES_PER_ARM = 8
# With features, a gradient takes a product for each of them. More than this in all need compiling.
_MOST_PRODUCTS_TO_INTERPRET = 200_000


@kernel
def _gather(p: Projection, callback: Callback, first: int, count: int, found: ActivePieces) -> int:
    """Append the value and gradient of each nonempty piece from `first`, while there is room.

    Returns the index of the first piece that was not reached.
    """
    for piece in range(first, count):
        at = found.start[found.count]
        if found.count == len(found.pieces) or at + len(p.arms) > len(found.arms):
            return piece
        if project(p, callback, piece) < math.inf:
            list_arms(p)
            for i in range(p.size):
                found.arms[at + i] = p.arms[i]
                found.entries[at + i] = p.gradient[i]
            found.values[found.count] = p.value
            found.count += 1
            found.start[found.count] = at + p.size
    return count


@kernel
def _evaluate(p: Projection, callback: Callback, values: Floats) -> None:
    for piece in range(len(values)):
        values[piece] = project(p, callback, piece)


class Cuts:
    """The gradients of all the pieces at one allocation, as the rows of a sparse matrix.

    Use it in a `with` block, which leaves the projector fit to serve a run.
    """

    def __init__(self, projector: Projector, mu: Floats) -> None:
        self._projector = projector
        self._mu = mu
        self._n_arms = projector.structure.n_arms
        self._found = new_active_pieces(_BLOCK_PIECES, _BLOCK_ENTRIES + self._n_arms)
        self._gradients: Any = None
        p = projector.p
        self._by_root = has_features(p) and not has_link(p) and is_ill_conditioned(p.model)

    def __enter__(self) -> Cuts:
        return self

    def __exit__(self, *_: object) -> None:
        drop_root(self._projector.p)

    def values(self, weights: Floats) -> Floats:
        """The value of each piece, with no gradients. The projector keeps these weights."""
        projector = self._projector
        values = np.zeros(self._set_weights(weights))
        projector.run(_evaluate, projector.p, projector.in_domain, values)
        return values

    def measure(self, weights: Floats) -> float:
        """Take the gradients at these weights, and return the least value of a piece."""
        projector = self._projector
        found = self._found
        count = self._set_weights(weights)
        least = math.inf
        piece = 0
        blocks = []
        while piece < count:
            found.count = 0
            piece = projector.run(_gather, projector.p, projector.in_domain, piece, count, found)
            start = found.start[: found.count + 1]
            rows = (found.entries[: start[-1]], found.arms[: start[-1]], start)
            blocks.append(sparse.csr_array(rows, shape=(found.count, self._n_arms), copy=True))
            least = min(least, float(found.values[: found.count].min(initial=math.inf)))
        self._gradients = (
            sparse.vstack(blocks, format="csr") if len(blocks) > 1 else next(iter(blocks), None)
        )
        return least

    def below(self, weights: Floats, limit: float) -> Any:
        """The cuts that are under the limit at `weights`, or else the lowest one.

        The lowest come first, and there are no more than the program can bear.
        """
        values = self._gradients @ weights
        order = np.argsort(values, kind="stable")[: max(1, int((values < limit).sum()))]
        entries_so_far = np.cumsum(np.diff(self._gradients.indptr)[order])
        most_entries = _MOST_NEW_ENTRIES + _MOST_NEW_ENTRIES_PER_ARM * self._n_arms
        return self._gradients[order[entries_so_far <= most_entries]]

    def _set_weights(self, weights: Floats) -> int:
        """Give the projector these weights, and return how many pieces it must measure."""
        projector = self._projector
        projector.set_inputs(weights, self._mu, by_root=self._by_root)
        count = projector.load(projector.answer)
        if count * projector.p.model.features.size > _MOST_PRODUCTS_TO_INTERPRET:
            expect_a_large_job()
        return projector.generate(projector.in_domain) if projector.on_demand else count
