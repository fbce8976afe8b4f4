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
from purex.testing.findings import NotApplicable, Violation
from purex.testing.subject import Question, Subject

# The hooks are first called on this many plain estimates, before any strategy relies on them.
_PLAIN_ESTIMATES = 20
# This many pieces of each drawn answer are compiled, to see that they are convex.
_COMPILED_PIECES = 32
_SAMPLES = 200
# Each hook is called this many times on the same arguments.
_REPEATS = 3
# Repeats are compared on this many draws of sample_model, on this many pieces that come on demand,
# and on the constraints of this many pieces, which are slow to compile.
_REPEATED_SAMPLES = 5
_REPEATED_ON_DEMAND = 50
_REPEATED_CONSTRAINTS = 8


def answers_are_hashable(subject: Subject) -> str:
    """Every estimate has an answer, and answers and pieces are hashable labels."""
    space = subject.space
    rng = np.random.default_rng(subject.seed)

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
        require_label("answer", answer, mu=mu)
        for piece in subject.geometry.labels(answer, mu):
            require_label("pieces", piece, answer=answer)
        return True

    # The strategies themselves call these hooks, so they are first tried without.
    holds(space.origin)
    for noise in rng.standard_normal((_PLAIN_ESTIMATES, len(space.origin))):
        holds(space.shift(space.origin, noise))
    return subject.search(holds, subject.estimates, examples=40, wanted="an estimate")


def require_label(hook: str, label: Any, **example: Any) -> None:
    """Require what a hook gave to be usable as the key of a dictionary."""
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
    geometry = subject.geometry
    structure = subject.structure
    strict = Projector(structure, "constraints") if structure.family.estimates_variance else None
    if strict is not None:
        strict.require_comparisons()

    def holds(mu: Floats) -> bool:
        answer = subject.space.answer(mu)
        for piece in geometry.labels(answer, mu)[:_COMPILED_PIECES]:
            try:
                geometry.kind_of(answer, piece)
            except StructureError as error:
                raise Violation(str(error), "", answer=answer, piece=piece) from error
        if strict is not None:
            strict.load(answer)
            strict.kinds()
        return True

    return subject.search(holds, subject.estimates, examples=30, wanted="an estimate")


def models_exist(subject: Subject) -> str:
    """Some means satisfy both the domain and is_model."""
    pool = subject.pool
    return f"{len(pool.models)} models, with {_count_answers(len(pool.answers))}"


def samples_are_models(subject: Subject) -> str:
    """sample_model draws models, and takes its randomness only from its argument."""
    sampler = subject.pool.sampler
    if sampler is None:
        raise NotApplicable("there is no sample_model")
    count = subject.scaled(_SAMPLES)
    seeds = range(subject.seed * count, (subject.seed + 1) * count)
    draws = [sampler.draw(seed) for seed in seeds]
    for seed, mu in zip(seeds[:_REPEATED_SAMPLES], draws, strict=False):
        again = sampler.draw(seed)
        if not np.array_equal(mu, again):
            raise Violation(
                f"sample_model(np.random.default_rng({seed})) gave two different models.",
                "it uses np.random or a generator of its own. Draw only from rng.",
                first=mu,
                second=again,
            )
    answers = {subject.space.answer(mu) for mu in draws}
    return f"{count} draws, with {_count_answers(len(answers))}"


def _count_answers(count: int) -> str:
    return "only one answer" if count == 1 else f"{count} answers"


def hooks_are_pure(subject: Subject) -> str:
    """Each hook is deterministic, and leaves its arguments alone."""
    structure = subject.structure
    geometry = subject.geometry
    lam = cp.Variable(structure.dimension)
    compiled: set[tuple[Any, Any]] = set()

    def matrices(constraints: list[Any]) -> Any:
        form = canonicalise(list(constraints), lam, "the constraints")
        return [form.on_lam.toarray().tolist(), form.bound.tolist()]

    def within(answer: Any, weights: Floats, mu: Floats) -> Any:
        pieces = structure.pieces_within(answer, weights, mu, math.inf)
        return list(itertools.islice(pieces, _REPEATED_ON_DEMAND))

    def holds(question: Question) -> bool:
        answer, piece, weights, mu = vars(question).values()
        require_pure("answer", structure.answer, mu=mu)
        require_pure("is_model", structure.is_model, mu=mu)
        require_pure("is_correct", structure.is_correct, answer=answer, mu=mu)
        if geometry.on_demand:
            require_pure("pieces_within", within, answer=answer, weights=weights, mu=mu)
        else:
            require_pure("pieces", lambda answer: list(structure.pieces(answer)), answer=answer)
        if "project" in subject.shortcuts:
            require_pure("project", structure.project, **vars(question))
        if "closed_form" in subject.shortcuts:
            first = subject.by_kernel(question)
            p = subject.compiled.p
            means = structure.arm_means(mu)
            intact = np.array_equal(p.weights, weights) and np.array_equal(p.mu, means)
            if not intact or subject.by_kernel(question).value != first.value:
                raise Violation(
                    "The closed form changed its inputs.",
                    "it writes to p.mu, p.weights, p.rows or p.data. Use move or swap.",
                    **vars(question),
                )
        if (answer, piece) not in compiled and len(compiled) < _REPEATED_CONSTRAINTS:
            require_pure(
                "constraints",
                lambda answer, piece: matrices(geometry.constraints(answer, piece, lam)),
                answer=answer,
                piece=piece,
            )
            compiled.add((answer, piece))
        return True

    require_pure("domain", lambda: matrices(geometry.domain(lam)) if geometry.domain(lam) else [])
    return subject.ask(holds, examples=30, pieces=2)


def require_pure(name: str, hook: Callable[..., Any], **arguments: Any) -> None:
    """Require a hook to give the same reply each time, and to leave its arguments alone."""
    replies = []
    for _ in range(_REPEATS):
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
    if not all(reply == replies[0] for reply in replies[1:]):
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
    for mu in subject.pool.models:
        if twin.answer(mu.copy()) != subject.space.answer(mu):
            raise Violation("The copy gives another answer.", "some state is not saved.", mu=mu)
    return f"{len(subject.pool.models)} examples"
