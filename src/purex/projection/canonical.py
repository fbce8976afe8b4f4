"""From an author's cvxpy constraints to matrices, with errors that say what to change."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from purex.arrays import Floats, brief
from purex.errors import PurexError, StructureError


@dataclass(frozen=True)
class ConeForm:
    """The set {λ: bound − on_lam·λ − on_extra·v lies in the cones, for some v}."""

    on_lam: Any  # sparse matrices
    on_extra: Any
    bound: Floats
    dims: Any  # cvxpy's cone sizes: equalities come first, then inequalities

    @property
    def polyhedral(self) -> bool:
        return bool(self.dims.zero + self.dims.nonneg == len(self.bound))


def collect(hook: Callable[[], Any], where: str) -> list[Any]:
    """Call a hook that returns constraints, and refuse any that are not closed and convex."""
    try:
        returned = hook()
        given = [returned] if isinstance(returned, cp.Constraint) else returned
        constraints = None if given is None else list(given)
    except PurexError:
        raise
    except Exception as error:
        advice = "It must return a list of cvxpy constraints."
        if "Strict inequalities" in str(error):
            advice = "Write >= or <=, not > or <: a piece is a closed set."
        elif "truth value" in str(error):
            advice = "Write a <= x <= b as two constraints, and use cp.max and cp.abs on lam."
        raise StructureError(f"{where} raised {type(error).__name__}: {error} {advice}") from error
    if constraints is None:
        raise StructureError(f"{where} returned None. Return a list of cvxpy constraints.")
    for constraint in constraints:
        if not isinstance(constraint, cp.Constraint):
            raise StructureError(
                f"{where} returned {brief(constraint)}, which is not a cvxpy constraint. "
                "Each constraint must involve lam."
            )
        integer = any(
            v.attributes["integer"] or v.attributes["boolean"] for v in constraint.variables()
        )
        if integer or not constraint.is_dcp():
            raise StructureError(
                f"{where} is not convex by cvxpy's rules: {brief(str(constraint))}. "
                "Split it into several convex pieces, or rewrite it with convex atoms."
            )
    return constraints


def canonicalise(constraints: list[Any], lam: Any, where: str) -> ConeForm:
    """The conic form of constraints on the variable `lam`."""
    problem = cp.Problem(cp.Minimize(cp.sum(lam)), constraints)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # advice on vectorising, meant for repeated solves
            data = problem.get_problem_data("CLARABEL", ignore_dpp=True)[0]
    except Exception as error:
        raise StructureError(f"cvxpy could not compile {where}: {error}") from error
    matrix, bound = sparse.csc_array(data["A"]), np.asarray(data["b"], dtype=np.float64)
    if np.isnan(bound).any() or not np.isfinite(matrix.data).all():
        raise StructureError(f"{where} holds a NaN or an infinite coefficient.")
    is_lam = np.asarray(data["c"]) != 0  # the objective marks the columns of lam
    return ConeForm(matrix[:, is_lam], matrix[:, ~is_lam], bound, data["dims"])
