"""From an author's cvxpy constraints to matrices, with errors that say what to change."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from purex.arrays import Floats, Ints, brief
from purex.errors import PurexError, StructureError
from purex.projection.constraints.cones import CurvedCone, SecondOrderCone, cones_of
from purex.projection.constraints.identity import renumber_clashes

# Most pieces of a structure have the same cones, and so can share the maps that rotate them.
_MOST_CACHED_ROTATIONS = 256

_SPLIT_A_PIECE = "Split it into several convex pieces"
_SPLIT_A_DOMAIN = (
    "A domain must be one convex set: keep its convex part, and say the rest in is_model"
)


@dataclass(frozen=True)
class ConeForm:
    """The set {λ: bound − on_lam·λ − on_extra·v lies in the cones, for some v}.

    The rows are equalities, then inequalities, and then the curved cones. A *block* is one linear
    row or one curved cone. The entries of v are the *auxiliary variables*.
    """

    on_lam: Any  # The two matrices are sparse, unless `dense` made the form.
    on_extra: Any
    bound: Floats
    n_equalities: int
    n_linear: int  # This counts the equalities and the inequalities together.
    cones: tuple[CurvedCone, ...]

    @property
    def polyhedral(self) -> bool:
        """Whether every row is linear."""
        return not self.cones

    @functools.cached_property
    def block_starts(self) -> Ints:
        """The first row of each block."""
        return np.array([*range(self.n_linear), *(c.first for c in self.cones)], dtype=np.int64)

    @functools.cached_property
    def block_of_row(self) -> Ints:
        """The index of the block that each row is in."""
        sizes = np.diff(self.block_starts, append=len(self.bound))
        return np.repeat(np.arange(len(sizes)), sizes)

    def with_inequalities(self, on_lam: Any, bound: Floats) -> ConeForm:
        """The form with the rows on_lam·λ ≤ bound after its own inequalities."""
        added = len(bound)
        own = np.arange(len(self.bound))
        order = np.insert(own, self.n_linear, len(own) + np.arange(added))
        no_extra = sparse.csr_array((added, self.on_extra.shape[1]))
        return ConeForm(
            on_lam=sparse.vstack([self.on_lam, on_lam], format="csr")[order],
            on_extra=sparse.vstack([self.on_extra, no_extra], format="csr")[order],
            bound=np.append(self.bound, bound)[order],
            n_equalities=self.n_equalities,
            n_linear=self.n_linear + added,
            cones=tuple(replace(cone, first=cone.first + added) for cone in self.cones),
        )

    def dense(self) -> ConeForm:
        """The same form with dense matrices."""
        return replace(self, on_lam=self.on_lam.toarray(), on_extra=self.on_extra.toarray())


def collect(hook: Callable[[], Any], where: str) -> list[Any]:
    """Call a hook that returns constraints, and refuse any that are not closed and convex."""
    constraints = _call(hook, where)
    if renumber_clashes(constraints):
        # The expressions may have noted which variables they hold, so they are built again.
        constraints = _call(hook, where)
        renumber_clashes(constraints)
    split = _SPLIT_A_DOMAIN if where.endswith(".domain") else _SPLIT_A_PIECE
    for constraint in constraints:
        attributes = [variable.attributes for variable in constraint.variables()]
        if isinstance(constraint, cp.FiniteSet):
            cause = f"it allows only a finite set of values. {split}."
        elif any(each["integer"] or each["boolean"] for each in attributes):
            cause = f"it has an integer or boolean variable. {split}, one for each of its values."
        elif not constraint.is_dcp():
            cause = (
                f"by cvxpy's rules, {brief(str(constraint))} is not. {split}. If the set is convex "
                "after all, rewrite it with convex atoms."
            )
        else:
            continue
        raise StructureError(f"{where} is not convex: {cause}")
    return constraints


def _call(hook: Callable[[], Any], where: str) -> list[Any]:
    """What a hook returns, as a list of constraints. Raises StructureError if it is not that."""
    try:
        returned = hook()
        given = [returned] if isinstance(returned, cp.Constraint) else returned
        constraints = None if given is None else list(given)
    except PurexError:
        raise
    except Exception as error:
        hook_name = "" if where.endswith(".domain") else ": constraints()"
        cause = f"{type(error).__name__}: {' '.join(str(error).split()).rstrip('.')}"
        raise StructureError(f"{where}{hook_name} raised {cause}.{_advice(error)}") from error
    if constraints is None:
        raise StructureError(f"{where} returned None. Return a list of cvxpy constraints.")
    for constraint in constraints:
        if not isinstance(constraint, cp.Constraint):
            raise StructureError(
                f"{where} returned {brief(constraint)}, which is not a cvxpy constraint. "
                "Each constraint must involve lam."
            )
    return constraints


def _advice(error: Exception) -> str:
    """What to change, for the mistakes that are usual in writing constraints."""
    text = str(error)
    if "Strict inequalities" in text:
        return (
            " Write >= or <=, not > or <: a piece is a closed set. Python's max and min compare in "
            "that way too, so use cp.max and cp.min."
        )
    if "truth value" in text:
        return " Write a <= x <= b as two constraints, and use cp.max and cp.abs on lam."
    if "NumPy function" in text or ("Expression." in text and "unexpected keyword" in text):
        return (
            " lam is a cvxpy expression, which NumPy's functions cannot take. Use cp.max, cp.sum, "
            "cp.abs and the like."
        )
    if "not iterable" in text:
        return " It must return a list of cvxpy constraints."
    return ""


def canonicalise(constraints: list[Any], lam: Any, where: str) -> ConeForm:
    """The conic form of constraints on the variable `lam`."""
    renumber_clashes([lam, *constraints])
    problem = cp.Problem(cp.Minimize(cp.sum(lam)), constraints)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They advise on vectorising, for repeated solves.
            data = problem.get_problem_data("CLARABEL", ignore_dpp=True)[0]
    except Exception as error:
        raise StructureError(f"cvxpy could not compile {where}: {error}") from error
    dims = data["dims"]
    matrix = sparse.csr_array(data["A"])
    bound = np.array(data["b"], dtype=np.float64)
    cones = cones_of(dims)

    # An inequality with an infinite bound always holds or never does, like 0 ≤ 1 or 0 ≤ −1.
    settled = np.isinf(bound)
    settled[: dims.zero] = settled[dims.zero + dims.nonneg :] = False
    bound[settled] = np.sign(bound[settled])
    if not (np.isfinite(bound).all() and np.isfinite(matrix.data).all()):
        raise StructureError(f"{where} holds a NaN or an infinite coefficient.")
    matrix.data[np.repeat(settled, np.diff(matrix.indptr))] = 0.0
    if cones:
        rotate = to_rotated(cones, len(bound))
        matrix = rotate @ matrix
        bound = rotate @ bound
    matrix.eliminate_zeros()

    is_lam = np.asarray(data["c"]) != 0  # The objective marks the columns of lam.
    return ConeForm(
        on_lam=matrix[:, is_lam],
        on_extra=matrix[:, ~is_lam],
        bound=bound,
        n_equalities=dims.zero,
        n_linear=dims.zero + dims.nonneg,
        cones=cones,
    )


def to_rotated(cones: tuple[CurvedCone, ...], n_rows: int, dense: bool = False) -> Any:
    """The map on the rows from the solver's second-order cones to those of `SecondOrderCone`."""
    return _rotation(cones, n_rows, 1.0, dense)


def from_rotated(cones: tuple[CurvedCone, ...], n_rows: int, dense: bool = False) -> Any:
    """The inverse of `to_rotated`."""
    return _rotation(cones, n_rows, 0.5, dense)


@functools.lru_cache(maxsize=_MOST_CACHED_ROTATIONS)
def _rotation(cones: tuple[CurvedCone, ...], n_rows: int, factor: float, dense: bool) -> Any:
    """The map that gives each second-order cone the sum and the difference of its first two rows.

    Both are multiplied by the factor.
    """
    first = np.array([c.first for c in cones if isinstance(c, SecondOrderCone)], dtype=np.int64)
    diagonal = np.ones(n_rows)
    diagonal[first] = factor
    diagonal[first + 1] = -factor
    rows = np.concatenate([np.arange(n_rows), first, first + 1])
    columns = np.concatenate([np.arange(n_rows), first + 1, first])
    values = np.append(diagonal, np.full(2 * len(first), factor))
    matrix = sparse.csr_array((values, (rows, columns)), shape=(n_rows, n_rows))
    return matrix.toarray() if dense else matrix
