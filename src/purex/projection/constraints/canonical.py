"""From an author's cvxpy constraints to matrices, with errors that say what to change."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from purex.arrays import brief
from purex.errors import PurexError, StructureError
from purex.projection.constraints.cones import cones_of
from purex.projection.constraints.digests import digest_of
from purex.projection.constraints.forms import ConeForm, to_rotated
from purex.projection.constraints.identity import renumber_clashes
from purex.projection.constraints.memory import Memory
from purex.projection.constraints.reading import read_linear

_FORMS = Memory(ConeForm.arrays)

_SPLIT_A_PIECE = "Split it into several convex pieces"
_SPLIT_A_DOMAIN = (
    "A domain must be one convex set: keep its convex part, and say the rest in is_model"
)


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
    """The conic form of constraints on the variable `lam`. Its arrays are read-only."""
    return _FORMS.recall(
        digest_of(lam, constraints),
        lambda: read_linear(constraints, lam) or reduce_by_cvxpy(constraints, lam, where),
    )


def reduce_by_cvxpy(constraints: list[Any], lam: Any, where: str) -> ConeForm:
    """The conic form of any convex constraints, as cvxpy would give it to Clarabel."""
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
        # scipy would otherwise sort these in place, when they are read-only.
        on_lam=matrix[:, is_lam].sorted_indices(),
        on_extra=matrix[:, ~is_lam].sorted_indices(),
        bound=bound,
        n_equalities=dims.zero,
        n_linear=dims.zero + dims.nonneg,
        cones=cones,
    )
