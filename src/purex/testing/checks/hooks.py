"""That the hooks can be called at all, and behave as functions."""

from __future__ import annotations

import copy
import itertools
import math
import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle
import cvxpy as cp
import numpy as np

from purex.arrays import Floats, brief
from purex.errors import StructureError
from purex.projection.constraints.canonical import canonicalise
from purex.projection.projector import Projector
from purex.testing.findings import Violation
from purex.testing.subject import Question, Subject


def answers_are_hashable(subject: Subject) -> str:
    """Every estimate has an answer, and answers and pieces are hashable labels."""
    space, rng = subject.space, np.random.default_rng(subject.seed)

    def holds(mu: Floats) -> bool:
        try:
            answer = space.answer(mu)
        except StructureError:
            raise
        except Exception as error:
            raise Violation(
                f"answer raised {type(error).__name__}: {error}",
                "answer also gets estimates, which may tie or lie outside the domain.",
                mu=mu,
            ) from error
        _require_label("answer", answer, mu=mu)
        for piece in subject.geometry.labels(answer, mu):
            _require_label("pieces", piece, answer=answer)
        return True

    # The strategies themselves call these hooks, so they are first tried without.
    holds(space.origin)
    for noise in rng.standard_normal((20, len(space.origin))):
        holds(space.shift(space.origin, noise))
    return subject.search(holds, 40, "an estimate", subject.estimates)


def _require_label(hook: str, label: Any, **example: Any) -> None:
    try:
        twin = copy.deepcopy(label)
        usable = hash(label) == hash(twin) and bool(label == twin)
    except (TypeError, ValueError):
        usable = False
    if not usable:
        raise Violation(
            f"{hook} gave {brief(label)}, which cannot be hashed and compared by value.",
            "a list, a set or an array. Use an int, a string or a sorted tuple.",
            **example,
        )


def pieces_are_convex(subject: Subject) -> str:
    """Assumption 1: each answer has finitely many pieces, each closed and convex."""
    geometry, structure = subject.geometry, subject.structure
    strict = Projector(structure, "constraints") if structure.family.estimates_variance else None
    if strict is not None:
        strict.require_comparisons()

    def holds(mu: Floats) -> bool:
        answer = subject.space.answer(mu)
        for piece in geometry.labels(answer, mu)[:32]:
            try:
                geometry.kind_of(answer, piece)
            except StructureError as error:
                raise Violation(str(error), "", answer=answer, piece=piece) from error
        if strict is not None:
            strict.load(answer)
            strict.kinds()
        return True

    return subject.search(holds, 30, "an estimate", subject.estimates)


def models_exist(subject: Subject) -> str:
    """Some means satisfy both the domain and is_model."""
    space = subject.space
    return f"{len(space.pool)} models, with {len(set(map(space.answer, space.pool)))} answers"


def hooks_are_pure(subject: Subject) -> str:
    """Each hook is deterministic, and leaves its arguments alone."""
    structure, lam = subject.structure, cp.Variable(subject.structure.dimension)

    def matrices(constraints: list[Any]) -> Any:
        form = canonicalise(list(constraints), lam, "the constraints")
        return [form.on_lam.toarray().tolist(), form.bound.tolist()]

    def within(answer: Any, weights: Floats, mu: Floats) -> Any:
        return list(itertools.islice(structure.pieces_within(answer, weights, mu, math.inf), 50))

    def holds(question: Question) -> bool:
        answer, piece, weights, mu = vars(question).values()
        _repeat("answer", structure.answer, mu=mu)
        _repeat("is_model", structure.is_model, mu=mu)
        _repeat("is_correct", structure.is_correct, answer=answer, mu=mu)
        if subject.geometry.on_demand:
            _repeat("pieces_within", within, answer=answer, weights=weights, mu=mu)
        else:
            _repeat("pieces", lambda answer: list(structure.pieces(answer)), answer=answer)
        if "project" in subject.shortcuts:
            _repeat("project", structure.project, **vars(question))
        if "closed_form" in subject.shortcuts:
            first, p = subject.by_kernel(question), subject.compiled.p
            intact = np.array_equal(p.weights, weights) and np.array_equal(
                p.mu, structure.arm_means(mu)
            )
            if not intact or subject.by_kernel(question).value != first.value:
                raise Violation(
                    "The closed form changed its inputs.",
                    "it writes to p.mu, p.weights, p.rows or p.data. Use move or swap.",
                    **vars(question),
                )
        if (answer, piece) not in compiled and len(compiled) < 8:
            _repeat(
                "constraints",
                lambda answer, piece: matrices(chosen.constraints((answer, piece), piece, lam)),
                answer=answer,
                piece=piece,
            )
            compiled.add((answer, piece))
        return True

    chosen, compiled = subject.geometry.projector().structure, set[Any]()
    _repeat("domain", lambda: matrices(chosen.domain(lam)) if chosen.domain(lam) else [])
    return subject.ask(holds, 30, pieces=2)


def _repeat(name: str, hook: Callable[..., Any], **arguments: Any) -> None:
    replies = []
    for _ in range(3):
        given = copy.deepcopy(arguments)
        reply = hook(*given.values())
        replies.append(reply.tobytes() if isinstance(reply, np.ndarray) else reply)
        for key, value in arguments.items():
            if isinstance(value, np.ndarray) and not np.array_equal(value, given[key]):
                raise Violation(
                    f"{name} changed its argument {key}.",
                    f"it works in place. Start from {key}.copy().",
                    **arguments,
                )
    if not replies[0] == replies[1] == replies[2]:
        raise Violation(
            f"{name} gave different results for the same arguments.",
            "it draws random numbers, or keeps state. Break ties by index.",
            **arguments,
        )


def structure_pickles(subject: Subject) -> str:
    """The structure survives pickling, which parallel simulation needs."""
    try:
        twin = pickle.loads(cloudpickle.dumps(subject.structure))
    except Exception as error:
        raise Violation(
            f"Pickling raised {type(error).__name__}: {error}",
            "it holds a generator, a lock or an open file.",
        ) from error
    for mu in subject.space.pool:
        if twin.answer(mu.copy()) != subject.space.answer(mu):
            raise Violation("The copy gives another answer.", "some state is not saved.", mu=mu)
    return f"{len(subject.space.pool)} examples"
