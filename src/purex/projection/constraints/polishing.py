"""Turning a solver's approximate dual vector into one that `certificate.py` can accept.

An interior-point solver leaves every block a little weight, and its auxiliary variables cancel only
to its tolerance. Nothing here bears on soundness, because the result is verified afterwards.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from purex.arrays import Floats
from purex.projection.constraints.certificate import CANCELLED, force_into_duals
from purex.projection.constraints.cones import Flags
from purex.projection.constraints.forms import ConeForm

# A block is idle if its dual is under its slack, and under this fraction of the largest dual.
_IDLE = 1e-6
# An entry under this fraction of the largest is what rounding left of a zero.
_DUST = 1e-14
# The corrections aim well under the certificate's limit, since the change back to the rows as they
# were given adds its own rounding. Each gains many digits, so a few are enough.
_AIM = 0.02 * CANCELLED
_MOST_CORRECTIONS = 8
# A correction ignores singular values under this fraction of the largest. The sparse solver cannot
# do that, so it adds the second number to the diagonal of its normal equations.
_LEAST_SINGULAR_VALUE = 1e-12
_RIDGE = 1e-14


def without_idle_blocks(form: ConeForm, dual: Floats, slack: Floats) -> Floats:
    """The dual vector, less the blocks that do not hold the solution back."""
    sizes = _block_lengths(form, dual)
    idle = sizes < np.minimum(_IDLE * sizes.max(), _block_lengths(form, slack))
    return np.where(idle[form.block_of_row], 0.0, dual)


def cancelled(form: ConeForm, dual: Floats, slack: Floats, unused: Flags) -> Floats:
    """A nearby dual vector in which the auxiliary variables and `unused` coordinates cancel.

    Each correction is the least that would do, measured against each block's own size. The slack
    is normal to the dual cone, so along the slack a block moves only as far as it is inside.
    """
    is_sparse = sparse.issparse(form.on_lam)
    stack: Any = sparse.hstack if is_sparse else np.hstack
    matrix = stack([form.on_extra, form.on_lam[:, unused]])
    magnitudes = abs(matrix)
    block = form.block_of_row
    # Row i of `normals` is the unit normal of block i's dual cone. An equality has none.
    lengths = _block_lengths(form, slack)
    normal = slack / np.where(lengths > 0, lengths, 1.0)[block]
    normal[: form.n_linear] = 1.0
    normal[: form.n_equalities] = 0.0
    if is_sparse:
        normals = sparse.csr_array((normal, (block, np.arange(len(block)))))
    else:
        normals = normal * (block == np.arange(len(lengths))[:, None])

    dual = dual.copy()
    for _ in range(_MOST_CORRECTIONS):
        dual[np.abs(dual) < _DUST * np.abs(dual).max()] = 0.0
        force_into_duals(form, dual)
        residual = dual @ matrix
        if (np.abs(residual) <= _AIM * (np.abs(dual) @ magnitudes)).all():
            break
        # Each block may move this far across its normal, and this far along it.
        across = _block_lengths(form, dual)
        along = np.clip(normals @ dual, 0.0, across)
        across[: form.n_equalities] = across.max()

        def stretch(vectors: Any, across: Floats = across, along: Floats = along) -> Any:
            """Scale each column, within each block, by how far the block may move."""
            shortened = normals.T @ ((across - along)[:, None] * (normals @ vectors))
            return across[block][:, None] * vectors - shortened

        dual -= stretch(_least_solution(stretch(matrix), residual)[:, None]).ravel()
    return dual


def _block_lengths(form: ConeForm, vector: Floats) -> Floats:
    """The Euclidean length of each block's part of a vector."""
    return np.asarray(np.sqrt(np.add.reduceat(vector**2, form.block_starts)))


def _least_solution(matrix: Any, target: Floats) -> Floats:
    """The shortest x with x·matrix = target, or near it if there is none."""
    lengths = np.sqrt((matrix * matrix).sum(axis=0))
    lengths[lengths == 0] = 1.0
    matrix = matrix / lengths
    if not sparse.issparse(matrix):
        solution = np.linalg.lstsq(matrix.T, target / lengths, rcond=_LEAST_SINGULAR_VALUE)[0]
        return np.asarray(solution)
    gram = matrix.T @ matrix + _RIDGE * sparse.eye_array(len(target))
    return np.asarray(matrix @ spsolve(sparse.csc_array(gram), target / lengths))
