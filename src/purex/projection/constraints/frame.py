"""Coordinates in which a convex set's numbers are near one, whatever the unit of the rewards.

A solver's tolerances are absolute, so it needs such coordinates. Nothing here bears on soundness:
a poor frame gives a poor dual vector, and `certificate.py` then proves less.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from purex.arrays import Floats
from purex.projection.constraints.cones import Entries, ExponentialCone
from purex.projection.constraints.forms import ConeForm

# The scales of the rows and of the auxiliary variables depend on each other. They are found in
# turn, until no scale changes by more than this factor, or for this many turns.
_SETTLED = 4.0
_MOST_TURNS = 20
# Dense products are much the quicker up to this many entries.
_MOST_DENSE_ENTRIES = 200_000
# A frame serves until a step is this many times longer or shorter than the one it was made for.
_STEP_RATIO = 100.0
# Numbers between this and its inverse leave the solver enough digits.
_NEAR_ONE = 1e3
# Added to the diagonal in the fit of the scales, this leaves alone any that nothing determines.
_RIDGE = 1e-9


@dataclass(frozen=True)
class Frame:
    """A set written in λ − lam and (v − extra)/extra_scale, with its rows mapped by `rows`."""

    form: ConeForm
    rows: Any
    lam: Floats
    extra: Floats
    extra_scale: Floats
    #: The change in each coordinate of λ that the frame was made for.
    step: Floats
    #: Whether such a step changes each block by much more than the solver's tolerance.
    sharp: bool

    def bound_at(self, centre: Floats) -> Floats:
        """The bound when λ is measured from `centre`."""
        return np.asarray(self.form.bound - self.form.on_lam @ (centre - self.lam))

    def suits(self, centre: Floats, step: Floats) -> bool:
        """Whether the numbers are still near one for steps of this size from `centre`."""
        ratios = step / self.step
        similar = ratios.max() < _STEP_RATIO and ratios.min() * _STEP_RATIO > 1
        return bool(similar and np.abs(self.bound_at(centre)).max(initial=0.0) < _NEAR_ONE)


def is_small(form: ConeForm) -> bool:
    """Whether the form is better handled with dense matrices."""
    n_columns = form.on_lam.shape[1] + form.on_extra.shape[1]
    return bool(max(n_columns, len(form.bound)) * len(form.bound) < _MOST_DENSE_ENTRIES)


def new_frame(
    form: ConeForm, lam: Floats, step: Floats, extra: Floats | None, extra_scale: Floats | None
) -> Frame:
    """A frame for steps of this size from `lam`.

    `extra` holds the auxiliary variables of a solution there. With it, the frame magnifies that
    solution's neighbourhood. Without it, the frame spans the whole size of each block.
    """
    magnifies = extra is not None
    extra = np.zeros(form.on_extra.shape[1]) if extra is None else extra
    extra_scale = np.ones(len(extra)) if extra_scale is None else extra_scale
    slack = form.bound - form.on_lam @ lam - form.on_extra @ extra
    on_lam = form.on_lam
    on_extra = form.on_extra
    shear = None
    if magnifies:
        change = abs(on_lam) @ step
        entries = [e for c in form.cones for e in c.shear(slack[c.rows], change[c.rows])]
        shear = _row_map(form, entries)
        on_lam = shear @ on_lam
        on_extra = shear @ on_extra
        slack = shear @ slack

    # A row's size is its slack, or how far a step in λ and in the auxiliary variables moves it.
    by_lam = abs(on_lam) @ step
    row, column = on_extra.nonzero()
    size = np.abs(on_extra[row, column]) if len(row) else np.zeros(0)
    varies = (by_lam + np.bincount(row, size, len(slack))) > 0
    wanted, voting = _wanted_changes(form, slack, by_lam, magnifies)
    for _ in range(_MOST_TURNS):
        by_extra = np.bincount(row, size * extra_scale[column], len(slack))
        divisors, entries = _divisors(form, np.maximum(abs(slack), by_lam + by_extra), varies)
        if not len(extra):
            break
        factors = _extra_factors(
            form,
            wanted * (varies & voting) / divisors,
            (row, column, size * extra_scale[column] * voting[row] / divisors[row]),
        )
        if np.abs(np.log(factors)).max() < math.log(_SETTLED):
            break
        extra_scale = extra_scale * factors

    scaling = _row_map(form, entries) / divisors
    on_lam = scaling @ on_lam
    by_block = np.maximum.reduceat(by_lam / divisors, form.block_starts)
    return Frame(
        form=replace(
            form, on_lam=on_lam, on_extra=(scaling @ on_extra) * extra_scale, bound=scaling @ slack
        ),
        rows=scaling if shear is None else scaling @ shear,
        lam=lam.copy(),
        extra=extra,
        extra_scale=extra_scale,
        step=step,
        sharp=magnifies or bool((by_block[by_block > 0] * _NEAR_ONE > 1).all()),
    )


_NO_ENTRIES = np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.int64), np.zeros(0)


def _row_map(form: ConeForm, entries: Entries) -> Any:
    """The identity plus these entries, as dense as the form is."""
    n_rows = len(form.bound)
    rows, columns, values = zip(*entries, strict=True) if entries else _NO_ENTRIES
    if sparse.issparse(form.on_lam):
        added = sparse.csr_array((values, (rows, columns)), shape=(n_rows, n_rows))
        return sparse.eye_array(n_rows, format="csr") + added
    matrix = np.eye(n_rows)
    matrix[rows, columns] = values
    return matrix


def _wanted_changes(
    form: ConeForm, slack: Floats, by_lam: Floats, magnifies: bool
) -> tuple[Floats, Any]:
    """How far the auxiliary variables may have to move each row, and which rows have a say."""
    voting = np.ones(len(slack), dtype=bool)
    if magnifies:
        # From a solution they need only follow λ, and mend any linear row that is broken.
        broken = np.zeros(len(slack))
        broken[: form.n_linear] = -slack[: form.n_linear]
        broken[: form.n_equalities] = np.abs(slack[: form.n_equalities])
        return np.maximum(by_lam, broken), voting
    for cone in form.cones:
        if isinstance(cone, ExponentialCone):  # Its last row may have any size beside the others.
            voting[cone.first + 2] = False
    return np.maximum(by_lam, np.abs(slack)), voting


def _divisors(form: ConeForm, sizes: Floats, varies: Any) -> tuple[Floats, Entries]:
    """What to divide each row by, and the map that must follow."""
    divisors = np.where(sizes > 0, sizes, 1.0)
    entries: Entries = []
    for cone in form.cones:
        divisors[cone.rows], own = cone.scales(sizes[cone.rows], varies[cone.rows])
        entries += own
    return divisors, entries


def _extra_factors(form: ConeForm, wanted: Floats, entries: tuple[Any, Any, Floats]) -> Floats:
    """Factors on the auxiliary variables that make each move its blocks as far as is wanted.

    `entries` says how far they move each row now, as arrays of rows, columns and sizes. The fit is
    by least squares on the logarithms, with a free factor for each block (Curtis and Reid 1972).
    """
    n_extra = form.on_extra.shape[1]
    n_blocks = len(form.block_starts)
    row, column, size = entries
    pairs, pair_of_entry = np.unique(form.block_of_row[row] * n_extra + column, return_inverse=True)
    moved = np.bincount(pair_of_entry, size, len(pairs))
    block, column = np.divmod(pairs[moved > 0], n_extra)
    log_moved = np.log(moved[moved > 0])
    wanted = np.maximum.reduceat(wanted, form.block_starts)
    log_wanted = np.log(np.where(wanted > 0, wanted, 1.0))

    # These are the normal equations, with the variables' unknowns before the blocks'.
    n_unknowns = n_extra + n_blocks
    ends = np.append(column, n_extra + block)
    diagonal = np.bincount(ends, minlength=n_unknowns) + _RIDGE
    diagonal[n_extra:] += wanted > 0
    target = -np.bincount(ends, np.tile(log_moved, 2), n_unknowns).astype(np.float64)
    target[n_extra:] -= log_wanted
    if sparse.issparse(form.on_lam):
        links = sparse.csc_array(
            (np.ones(len(ends)), (ends, np.roll(ends, len(block)))), (n_unknowns,) * 2
        )
        logs = spsolve(links + sparse.diags_array(diagonal, format="csc"), target)
    else:
        system = np.diag(diagonal)
        system[ends, np.roll(ends, len(block))] = 1.0
        logs = np.linalg.solve(system, target)
    return np.asarray(np.exp(logs[:n_extra]))
