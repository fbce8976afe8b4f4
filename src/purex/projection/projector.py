"""The choice between a closed form, compiled constraints and plain cvxpy."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from purex import limits
from purex.arrays import Floats, IntTable, brief, ints
from purex.errors import InputError, SolverError, StructureError, blaming, suggestion
from purex.native.callbacks import Callback, bind, bind_python, run_kernel
from purex.projection.calls import (
    BrokenPromiseError,
    EmptyDomainError,
    NotANumberError,
    Switch,
    dispatch,
    project_once,
)
from purex.projection.closed_form import ClosedForm, Comparisons
from purex.projection.inputs import (
    as_model,
    centre_of,
    closest_point,
    gradient_of,
    pose,
    set_closest_point,
    workspace_for,
)
from purex.structure import Structure, check_structure_type, defines, shortcut_applies

if TYPE_CHECKING:
    from purex.projection.constraints.compiler import Compiler
    from purex.projection.constraints.reference import ConicProjection

METHODS = ("auto", "constraints", "cvxpy")
KERNEL = "kernel"  # the compiled closed form alone, with no fitting to the domain
_MOST_KEPT = 2_000_000  # pieces of past answers
_NEAR, _BATCH = 1.05, 4  # how near the hardest, and how many, to generate at a time
_AT_THE_END = 1e-9  # A mean this close to the end of its range is taken to be there.
Value = TypeVar("Value")


@dataclass
class _Table:
    """What is known of one answer's pieces."""

    count: int
    rows: IntTable | None = None
    labels: list[Hashable] | None = None
    targets: IntTable | None = None
    solvers: dict[int, tuple[str, Callback]] = field(default_factory=dict)
    confirming: dict[int, Callback] = field(default_factory=dict)  # For pieces said to be empty.


@dataclass(frozen=True)
class Projected:
    """A piece's closest point (None if it is empty), its value, and the gradient in the weights."""

    point: Floats | None
    value: float
    gradient: Floats


class Projector:
    """Projects on the pieces of one structure, one answer at a time.

    `hook` assumes that the point is in the domain; `exact` solves the constraints wherever it is.
    """

    def __init__(self, structure: Structure, method: str = "auto") -> None:
        check_structure_type(structure)
        if method not in (*METHODS, KERNEL):
            raise InputError(f"Unknown projector {method!r}. {suggestion(str(method), METHODS)}")
        self.structure, self.method, self.p = structure, method, workspace_for(structure)
        compiled = shortcut_applies(structure, "closed_form") and not _overrides_kernel(structure)
        self.on_demand = shortcut_applies(structure, "pieces_within")
        compiled = method == KERNEL or (method == "auto" and compiled and not self.on_demand)
        self.closed_form = _closed_form_of(structure) if compiled else None
        self.answer: Any = None
        self._tables: dict[Hashable, _Table] = {}
        self._table, self._kept = _Table(0), 0
        self._switch, self._comparisons_only = Switch(), False
        self._made_compiler: Compiler | None = None
        self._unseen: ConicProjection | None = None
        self.widen: Callback | None = None
        self.fit: Callback | None = None
        self.domain_kind = ""

        form = self.closed_form
        plain = (
            method == "auto"
            and shortcut_applies(structure, "project")
            and not _is_kernel(structure)
        )
        if form is not None and form.widen is not None:
            self.widen = bind(form.widen, self.p)
        elif method != KERNEL and defines(structure, "domain") and self._compiler.restricts:
            self.domain_kind, self.fit = self._compiler.domain()
        self._solves = self.fit is not None or not (form or plain)
        if self._solves:
            self.exact = bind(dispatch, self._switch)
            self._uncompiled = bind_python(self._compile_and_project)
        if form is not None:
            self.source, self.hook = "compiled closed form", bind(form.project, self.p)
            self._constants = np.array(form.constants, dtype=np.float64, ndmin=1)
            self.p.constants = self._constants.copy()
            self.p.data = np.array(form.data, dtype=np.float64, ndmin=2, order="C")
        elif plain:
            self.source, self.hook = "closed form in Python", bind_python(self._call_override)
        else:
            self.source, self.hook = "", self.exact
        if not self._solves:
            self.exact = self.hook

    @property
    def comparisons(self) -> Comparisons | None:
        """The structure's promise, if it applies. With features, any piece moves every arm."""
        applies = self.closed_form is not None and self.structure.features is None
        return self.closed_form.comparisons if self.closed_form and applies else None

    def answer_at(self, model: Floats) -> Any:
        """The structure's answer for these means, or this θ."""
        with blaming(f"{self._name}.answer"):
            answer = self.structure.answer(model)
        try:
            hash(answer)
        except TypeError:
            raise StructureError(
                f"{self._name}.answer returned {brief(answer)}, which is not hashable. "
                "Return an int, or a sorted tuple of ints."
            ) from None
        if answer != answer:
            raise StructureError(
                f"{self._name}.answer returned {brief(answer)}, which does not equal itself. "
                "Return None to say that there is no such arm."
            )
        return answer

    def load(self, answer: Hashable) -> int:
        """Make the hooks serve this answer; return its number of pieces."""
        table = self._tables.get(answer)
        if table is None:
            if self._kept > _MOST_KEPT:
                self._tables, self._kept = {}, 0
            table = self._tables[answer] = self._new_table(answer)
            self._kept += 50 + table.count * (1 if table.targets is None else 200)
        self.answer, self._table = answer, table
        if table.rows is not None:
            self.p.rows = table.rows
        if table.targets is not None:
            self._switch.targets = table.targets
        return table.count

    def labels(self) -> list[Hashable]:
        """The loaded answer's pieces, by index."""
        if self._table.labels is None:
            self._table.labels = self._list(self.answer)
        return self._table.labels

    def generate(self, hook: Callback) -> int:
        """Extend the pieces listed so far until they hold the hardest for the question in `p`.

        For structures that give their pieces on demand. Returns the new number of pieces.
        """
        table, labels, p = self._table, self.labels(), self.p
        least, measured = math.inf, 0
        while True:
            for piece in range(measured, table.count):
                least = min(least, self.run(project_once, p, hook, piece))
            measured, known = table.count, set(labels)
            if least == 0:
                return table.count
            with self._listing("pieces_within", self.answer):
                near = self.structure.pieces_within(
                    self.answer, p.weights.copy(), centre_of(p).copy(), _NEAR * least
                )
                self._require_list("pieces_within", self.answer, near)
                fresh = list(itertools.islice((x for x in near if x not in known), _BATCH))
            if not fresh:
                return table.count
            labels.extend(dict.fromkeys(fresh))
            limits.check_pieces(self._name, len(labels))
            table.count = len(labels)
            self._make_targets(table)
            self.load(self.answer)

    def kinds(self) -> dict[str, int]:
        """How many of the loaded answer's pieces go to each kind of projector."""
        if self.source:
            return {self.source: self._table.count}
        return dict(Counter(self._solver(piece)[0] for piece in range(self._table.count)))

    def require_comparisons(self) -> None:
        """From now on, solve the constraints, and refuse any piece but a plain comparison."""
        self._comparisons_only = self._solves = True
        self.closed_form, self.method, self.source = None, "constraints", ""
        self.hook = self.exact = bind(dispatch, self._switch)
        self._uncompiled = bind_python(self._compile_and_project)
        self._tables = {}

    def forget(self) -> None:
        """Drop whatever one run could pass to the next."""
        if self._made_compiler is not None:
            self._made_compiler.forget()
        if self.on_demand:
            self._tables, self._kept = {}, 0
        if self.widen is not None:
            self.p.constants[:] = self._constants

    def run(self, function: Callable[..., Value], *arguments: Any) -> Value:
        """Enter a kernel that projects, and name the piece if a projection is not a number."""
        return run_projecting([self], function, *arguments)

    def pose(self, weights: Any, mu: Any) -> None:
        """Set the question for `solve`."""
        pose(self.structure, weights, mu, self.p)
        if self.widen is not None:
            self.run(project_once, self.p, self.widen, 0)

    def solve(self, piece: int) -> Projected:
        """Project the posed question on the piece with this index."""
        value = self.run(project_once, self.p, self.hook, piece)
        return Projected(closest_point(self.p), value, gradient_of(self.p))

    def true_model(self, mu: Any) -> Floats:
        """Means, or θ, that may be taken as the truth."""
        structure, model = self.structure, as_model(self.structure, mu)
        with blaming(f"{self._name}.is_model"):
            outside = not structure.is_model(model.copy())
        if not outside and defines(structure, "domain") and self._compiler.restricts:
            pose(structure, np.ones(structure.n_arms), model, self.p)
            self.run(project_once, self.p, self.fit or self._compiler.domain()[1], 0)
            fitted = closest_point(self.p)
            # Allow for typed decimals, but not so much that a large offset hides a real breach.
            size, noise = np.abs(model).max() or 1.0, self.p.model.scale.min() ** -0.5
            slack = 1e-7 * min(size, max(np.ptp(model), noise)) + 1e-13 * size
            outside = fitted is None or bool(np.abs(fitted - model).max() > slack)
        if outside:
            raise InputError(
                f"The means {brief(model.tolist())} are outside the domain of {self._name}, so "
                "no guarantee would hold. Correct the means, or loosen what the structure assumes."
            )
        return model

    def fill_unseen(self, theta: Floats) -> Floats:
        """A fitted θ, with the directions that no arm sees set so that it is in the domain."""
        from purex.projection.constraints.reference import ConicProjection

        if self._unseen is None:
            self._unseen = ConicProjection(self.structure)
        filled = self._unseen.closest(np.ones(self.structure.n_arms), theta)
        return theta if filled is None else filled

    def name_piece(self, piece: int) -> str:
        return f"{self._name}, piece {self.labels()[piece]!r} of answer {self.answer!r}"

    @property
    def _name(self) -> str:
        return type(self.structure).__name__

    @property
    def _compiler(self) -> Compiler:
        if self._made_compiler is None:
            from purex.projection.constraints.compiler import Compiler

            self._made_compiler = Compiler(self.structure, self.p)
        return self._made_compiler

    def _list(self, answer: Any) -> list[Hashable]:
        with self._listing("pieces", answer):
            pieces = self.structure.pieces(answer)
            self._require_list("pieces", answer, pieces)
            labels = list(itertools.islice(pieces, limits.MAX_PIECES + 1))
        limits.check_pieces(self._name, len(labels))
        return labels

    def _listing(self, hook: str, answer: Any) -> AbstractContextManager[None]:
        return blaming(f"{self._name}.{hook}, for the answer {brief(answer)},")

    def _require_list(self, hook: str, answer: Any, pieces: Any) -> None:
        if not hasattr(pieces, "__iter__"):
            raise StructureError(
                f"{self._name}.{hook} must return a list; got {brief(pieces)} for the answer "
                f"{brief(answer)}."
            )

    def _new_table(self, answer: Any) -> _Table:
        if self.closed_form is None:
            labels = [] if self.on_demand else self._list(answer)
            table = _Table(len(labels), labels=labels)
        else:
            with self._listing("closed_form().rows", answer):
                rows = np.array(self.closed_form.rows(answer), dtype=np.int64, order="C")
            table = _Table(len(rows), rows=rows[:, None] if rows.ndim == 1 else rows)
        self._make_targets(table)
        return table

    def _make_targets(self, table: _Table) -> None:
        if self._solves:
            table.targets = ints(table.count, 2)
            table.targets[:] = self._uncompiled.function, self._uncompiled.state
            for piece, (_, hook) in table.solvers.items():
                table.targets[piece] = hook.function, hook.state

    def _solver(self, piece: int) -> tuple[str, Callback]:
        table = self._table
        if piece not in table.solvers:
            label = self.labels()[piece]
            if self.method == "cvxpy":
                table.solvers[piece] = (
                    "cvxpy",
                    self._compiler.piece_by_solver(self.answer, label)[0],
                )
            else:
                table.solvers[piece] = self._compiler.piece(self.answer, label)
            kind, hook = table.solvers[piece]
            if self._comparisons_only and kind not in ("comparison", "level", "empty"):
                del table.solvers[piece]
                raise InputError(
                    f"{self.name_piece(piece)} is a {kind}. Unknown variances need every piece to "
                    "compare two arms, or an arm with a level. State the variances instead."
                )
            self._switch.targets[piece] = hook.function, hook.state
        return table.solvers[piece]

    def _compile_and_project(self, piece: int) -> None:
        self.run(project_once, self.p, self._solver(piece)[1], piece)

    def _call_override(self, piece: int) -> None:
        p, label = self.p, self.labels()[piece]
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
        p, solvers = self.p, self._table.confirming
        if piece not in solvers:
            solvers[piece] = self._compiler.piece(self.answer, self.labels()[piece])[1]
        if self.run(project_once, p, solvers[piece], piece) == math.inf:
            return
        # A piece that touches only the end of the range is as good as empty, and its value stands.
        moved = p.point[: p.size]
        if (
            np.minimum(moved - p.model.low, p.model.high - moved).min(initial=math.inf)
            > _AT_THE_END
        ):
            raise SolverError(
                f"{self.name_piece(piece)}: project() returned None, which means an empty piece, "
                "but some model obeys its constraints."
            )


def run_projecting(
    projectors: list[Projector], function: Callable[..., Value], *arguments: Any
) -> Value:
    """Enter a kernel that uses any of these projectors."""
    try:
        return run_kernel(function, *arguments)
    except NotANumberError:
        failed = next(each for each in projectors if not each.p.value >= 0)
        value, failed.p.value = failed.p.value, math.inf
        raise SolverError(
            f"{failed.name_piece(failed.p.piece)}: the projection has the value {value}."
        ) from None
    except EmptyDomainError:
        name = type(projectors[0].structure).__name__
        raise StructureError(f"{name}.domain is empty: no model obeys its constraints.") from None
    except BrokenPromiseError:
        failed = next(e for e in projectors if e.comparisons and e.p.size > e.comparisons.arms)
        raise StructureError(
            f"{failed.name_piece(failed.p.piece)}: the closed form moved {failed.p.size} arms, "
            "more than its Comparisons promise. The threshold would be too low, so remove them."
        ) from None


def _closed_form_of(structure: Structure) -> ClosedForm | None:
    where = f"{type(structure).__name__}.closed_form"
    with blaming(where):
        form = structure.closed_form()
    if form is not None and not isinstance(form, ClosedForm):
        raise StructureError(
            f"{where} must return a purex.compiled.ClosedForm, or None; got {brief(form)}."
        )
    return form


def _is_kernel(structure: Structure) -> bool:
    """Whether `project` merely runs the compiled closed form."""
    return hasattr(structure.project, "runs_closed_form")


def _overrides_kernel(structure: Structure) -> bool:
    """Whether a subclass replaced an inherited compiled projection with its own in Python."""
    for owner in (structure, *type(structure).__mro__):
        if "closed_form" in vars(owner):
            return False
        if "project" in vars(owner):
            return not _is_kernel(structure)
    return False
