"""The choice between a closed form, compiled constraints and plain cvxpy.

cvxpy is slow to import and a closed form does not need it, so `constraints/` is imported on use.
"""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from purex.arrays import Floats, brief
from purex.errors import InputError, SolverError, StructureError, blaming
from purex.native.callbacks import Callback, bind, bind_python, run_kernel
from purex.native.pacing import expect_a_large_job
from purex.projection.calls import (
    BrokenPromiseError,
    EmptyDomainError,
    NotANumberError,
    Switch,
    dispatch,
    project_once,
)
from purex.projection.catalogue import KERNEL, METHODS, Catalogue
from purex.projection.closed_form import Comparisons
from purex.projection.inputs import (
    as_model,
    centre_of,
    closest_point,
    gradient_of,
    set_closest_point,
    set_inputs,
    workspace_for,
)
from purex.projection.linked import Linked, new_linked, quadratic_workspace, through_link
from purex.projection.pieces import (
    PieceTable,
    new_pieces_within,
)
from purex.projection.shortcuts import (
    has_python_projection,
)
from purex.projection.tolerances import stays_in_place, stays_inside_range
from purex.projection.workspace import has_features, has_link
from purex.structure import Structure, defines

if TYPE_CHECKING:
    from purex.projection.constraints.compiler import Compiler
    from purex.projection.constraints.reference import ConicProjection

__all__ = ["KERNEL", "METHODS", "Projected", "Projector", "run_projecting"]

# Pieces on demand are listed up to this multiple of the least value, to have the near ties too.
_NEAR_THE_HARDEST = 1.05
# Exact ties can be exponentially many. So once this many pieces are listed, only harder ones are
# sought, which must be harder by more than rounding.
_MOST_NEAR_TIES = 256
_HARDER = 1 - 1e-10
# With more pieces than this, each pass over them takes seconds to interpret.
_MOST_PIECES_TO_INTERPRET = 50_000

Value = TypeVar("Value")


@dataclass(frozen=True)
class Projected:
    """A piece's closest point (None if it is empty), its value, and the gradient in the weights."""

    point: Floats | None
    value: float
    gradient: Floats


class Projector(Catalogue):
    """Projects on the pieces of one structure, one answer at a time.

    `load` chooses the answer. A kernel then passes one of the callbacks below, with the index of a
    piece, to `calls.project`. From Python, call `set_inputs` and then `solve`.

    Attributes
    ----------
    p
        The workspace. Every callback reads its inputs there, and leaves its reply there.
    in_domain
        The callback that projects on a piece, for means that are in the domain.
    anywhere
        The callback that projects on a piece, wherever the means are.
    fit, domain_kind
        The callback that projects on the domain, and the domain's shape. They are None and "" if
        there is nothing to fit.
    widen
        The callback that enlarges the domain until it holds the means, if the closed form has one.
    switch
        What sends each piece to the solver of its constraints.
    """

    def __init__(self, structure: Structure, method: str = "auto") -> None:
        super().__init__(structure, method)
        self.p = workspace_for(structure)
        # Closed forms and solvers work here. Under a link it is each Newton step's linear model.
        self._solved = quadratic_workspace(self.p) if has_link(self.p) else self.p
        self.switch = Switch()
        self._comparisons_only = False
        self._made_compiler: Compiler | None = None
        # This callback compiles a piece's constraints. It is None if they are never solved.
        self._uncompiled: Callback | None = None
        self._first_constants = np.zeros(0)  # These are the closed form's, before any widening.

        self.widen: Callback | None = None
        self.fit: Callback | None = None
        self.domain_kind = ""
        if self.closed_form is not None and self.closed_form.widen is not None:
            self.widen = bind(self.closed_form.widen, self.p)
        elif method != KERNEL and self._has_domain():
            self.domain_kind, on_domain = self._compiler.domain()
            self.fit = self._linked(on_domain)

        # A structure's own projection may assume that the means are in the domain.
        self._own_kind, own = self._bind_own_projection()
        self.anywhere = own if own is not None and self.fit is None else self._bind_constraints()
        self.in_domain = self.anywhere if own is None else own
        if has_link(self.p):  # The centre of a Newton step may be outside the domain.
            self._on_quadratic = self.anywhere
            self.in_domain = self.anywhere = self._linked(self.anywhere)

    def new_linked(self) -> Linked:
        """Under a link, the means to find the least loss of other data over the loaded pieces."""
        return new_linked(self.p, self._solved, self._on_quadratic)

    def _linked(self, callback: Callback) -> Callback:
        """A solver's callback, made to project the inputs in `p`."""
        return through_link(self.p, self._solved, callback) if has_link(self.p) else callback

    @property
    def comparisons(self) -> Comparisons | None:
        """The structure's promise, if it applies. With features, any piece moves every arm."""
        if self.closed_form is None or has_features(self.p):
            return None
        return self.closed_form.comparisons

    def load(self, answer: Hashable) -> int:
        """Make the callbacks serve this answer, and return its number of pieces."""
        count = super().load(answer)
        if count > _MOST_PIECES_TO_INTERPRET:
            expect_a_large_job()
        if self._table.rows is not None:
            self._solved.rows = self._table.rows
        if self._table.targets is not None:
            self.switch.targets = self._table.targets
        return count

    def finished_table(self) -> PieceTable | None:
        """The loaded answer's table, if every piece has its solver and no more can be listed.

        While it is kept, a kernel can turn to that answer by giving `switch` its targets.
        """
        table = self._table
        is_solved = table.targets is not None and len(table.solvers) == table.count
        return table if is_solved and not self.on_demand else None

    def generate(self, callback: Callback) -> int:
        """Extend the pieces listed so far until they hold the hardest for the inputs in `p`.

        This is for structures that give their pieces on demand. Returns the new number of pieces.
        """
        table = self._table
        labels = self.labels()
        least = math.inf
        n_measured = 0
        while True:
            for piece in range(n_measured, table.count):
                least = min(least, self.run(project_once, self.p, callback, piece))
            n_measured = table.count
            if least == 0:
                return table.count
            limit = least * (_NEAR_THE_HARDEST if table.count < _MOST_NEAR_TIES else _HARDER)
            fresh = new_pieces_within(self.structure, self.answer, self.p, limit, set(labels))
            if not fresh:
                return table.count
            self.extend(fresh)

    def list_within(self, limit: float, most: int) -> bool:
        """List every piece on demand whose value for the inputs in `p` may be under the limit.

        If that would add more than `most` pieces, it adds none and returns False.
        """
        known = set(self.labels())
        fresh = new_pieces_within(self.structure, self.answer, self.p, limit, known, most + 1)
        if len(fresh) > most:
            return False
        self.extend(fresh)
        return True

    def kinds(self) -> dict[str, int]:
        """How many of the loaded answer's pieces go to each kind of projector."""
        if self._own_kind:
            return {self._own_kind: self._table.count}
        return dict(Counter(self._solver(piece)[0] for piece in range(self._table.count)))

    def require_comparisons(self) -> None:
        """From now on, solve the constraints, and refuse any piece but a plain comparison."""
        self._comparisons_only = True
        self.closed_form = None
        self.method = "constraints"
        self._own_kind = ""
        self.in_domain = self.anywhere = self._bind_constraints()
        self._tables.clear()

    def forget(self) -> None:
        """Drop whatever one run could pass to the next."""
        if self._made_compiler is not None:
            self._made_compiler.forget()
        if self.on_demand:
            self._tables.clear()
        if self.widen is not None:
            self.p.constants[:] = self._first_constants

    def run(self, function: Callable[..., Value], *arguments: Any) -> Value:
        """Enter a kernel that projects, and name the piece if a projection is not a number."""
        return run_projecting([self], function, *arguments)

    def set_inputs(self, weights: Any, mu: Any, *, by_root: bool = False) -> None:
        """Set the weights and the means, or θ, for `solve`. `by_root` is as in `inputs.py`."""
        set_inputs(self.structure, weights, mu, self.p, by_root=by_root)
        if self.widen is not None:
            self.run(project_once, self.p, self.widen, 0)

    def solve(self, piece: int) -> Projected:
        """Project the inputs on the piece with this index."""
        value = self.run(project_once, self.p, self.in_domain, piece)
        return Projected(closest_point(self.p), value, gradient_of(self.p))

    def true_model(self, mu: Any) -> Floats:
        """Means, or θ, that may be taken as the truth. Raises InputError outside the domain."""
        structure = self.structure
        model = as_model(structure, mu)
        with blaming(f"{self._name}.is_model"):
            is_inside = bool(structure.is_model(model.copy()))
        if is_inside and self._has_domain():
            set_inputs(structure, np.ones(structure.n_arms), model, self.p)
            self.run(project_once, self.p, self.fit or self._linked(self._compiler.domain()[1]), 0)
            is_inside = stays_in_place(self.p, model)
        if not is_inside:
            raise InputError(
                f"The means {brief(model.tolist())} are outside the domain of {self._name}, so "
                "no guarantee would hold. Correct the means, or loosen what the structure assumes."
            )
        return model

    def fill_unseen(self, theta: Floats) -> Floats:
        """A fitted θ, with the directions that no arm sees set so that it is in the domain."""
        filled = self._conic_domain.closest(np.ones(self.structure.n_arms), theta)
        return theta if filled is None else filled

    @property
    def _compiler(self) -> Compiler:
        if self._made_compiler is None:
            from purex.projection.constraints.compiler import Compiler

            self._made_compiler = Compiler(self.structure, self._solved)
        return self._made_compiler

    @functools.cached_property
    def _conic_domain(self) -> ConicProjection:
        from purex.projection.constraints.reference import ConicProjection

        return ConicProjection(self.structure)

    def _has_domain(self) -> bool:
        """Whether the structure has a domain that rules anything out."""
        return defines(self.structure, "domain") and self._compiler.restricts

    def _bind_own_projection(self) -> tuple[str, Callback | None]:
        """The kind and the callback of the structure's own projection, if one is to be used."""
        form = self.closed_form
        if form is not None:
            callback = bind(form.project, self._solved)
            self._first_constants = np.array(form.constants, dtype=np.float64, ndmin=1)
            self._solved.constants = self._first_constants.copy()
            self._solved.data = np.array(form.data, dtype=np.float64, ndmin=2, order="C")
            return "compiled closed form", callback
        if self.method == "auto" and has_python_projection(self.structure):
            return "closed form in Python", bind_python(self._project_in_python)
        return "", None

    def _bind_constraints(self) -> Callback:
        """The callback that solves each piece's constraints, and compiles them on first use."""
        self._uncompiled = bind_python(self._compile_and_project)
        return bind(dispatch, self.switch)

    def _make_targets(self, table: PieceTable) -> None:
        if self._uncompiled is not None:
            table.make_targets(self._uncompiled)

    def _solver(self, piece: int) -> tuple[str, Callback]:
        """The kind and the callback of a piece's constraints, which are compiled only once."""
        solvers = self._table.solvers
        if piece not in solvers:
            label = self.labels()[piece]
            if self.method == "cvxpy":
                kind = "cvxpy"
                callback, _ = self._compiler.piece_by_solver(self.answer, label)
            else:
                kind, callback = self._compiler.piece(self.answer, label)
            if self._comparisons_only and kind not in ("comparison", "level", "empty"):
                raise InputError(
                    f"{self.name_piece(piece)} is a {kind}. Unknown variances need every piece to "
                    "compare two arms, or an arm with a level. State the variances instead."
                )
            solvers[piece] = kind, callback
            self.switch.targets[piece] = callback.function, callback.state
        return solvers[piece]

    def _compile_and_project(self, piece: int) -> None:
        self.run(project_once, self._solved, self._solver(piece)[1], piece)

    def _project_in_python(self, piece: int) -> None:
        """Reply with the closest point that the structure's `project` returns."""
        p = self.p
        label = self.labels()[piece]
        where = self.name_piece(piece)
        with blaming(f"{where}: project()"):
            point = self.structure.project(
                self.answer, label, p.weights.copy(), centre_of(p).copy()
            )
        if point is None and defines(self.structure, "constraints"):
            self._confirm_empty(piece)
        else:
            set_closest_point(p, point, where)

    def _confirm_empty(self, piece: int) -> None:
        """`project` says that a piece is empty. Only the constraints can prove that."""
        confirming = self._table.confirming
        if piece not in confirming:
            confirming[piece] = self._compiler.piece(self.answer, self.labels()[piece])[1]
        if self.run(project_once, self.p, confirming[piece], piece) == math.inf:
            return
        # A piece that touches only the end of the range is as good as empty, and its value stands.
        if stays_inside_range(self.p):
            raise SolverError(
                f"{self.name_piece(piece)}: project() returned None, which means an empty piece, "
                "but some model obeys its constraints."
            )


def run_projecting(
    projectors: list[Projector], function: Callable[..., Value], *arguments: Any
) -> Value:
    """Enter a kernel that uses any of these projectors, and say what failed if one of them does.

    A kernel raises only a bare exception. The reply that it left behind shows which piece failed.
    """
    try:
        return run_kernel(function, *arguments)
    except NotANumberError:
        replies = [(each, p) for each in projectors for p in (each.p, each._solved)]
        failed, value = next((each, p.value) for each, p in replies if not p.value >= 0)
        # A later failure must not be blamed on this projector.
        failed.p.value = failed._solved.value = math.inf
        raise SolverError(
            f"{failed.name_piece(failed.p.piece)}: the projection has the value {value}."
        ) from None
    except EmptyDomainError:
        name = type(projectors[0].structure).__name__
        raise StructureError(f"{name}.domain is empty: no model obeys its constraints.") from None
    except BrokenPromiseError:
        failed = next(
            each for each in projectors if each.comparisons and each.p.size > each.comparisons.arms
        )
        raise StructureError(
            f"{failed.name_piece(failed.p.piece)}: the closed form moved {failed.p.size} arms, "
            "more than its Comparisons promise. The threshold would be too low, so remove them."
        ) from None
