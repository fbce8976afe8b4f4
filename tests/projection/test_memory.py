"""A set is compiled once in a process, and what is remembered is never out of date."""

from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pytest
from problems import OnePiece, PlainBestArm
from scipy import sparse

import purex
from purex.projection.constraints import canonical, elimination
from purex.projection.constraints.digests import digest_of
from purex.projection.constraints.memory import Memory
from purex.projection.projector import Projector


def value_of(structure, mu=(1.0, 1.0)):
    projector = Projector(structure)
    projector.load("outside")
    projector.set_inputs([1, 1], mu)
    return projector.solve(0).value


@pytest.fixture
def forgetting(monkeypatch):
    """A function that empties both memories."""

    def forget():
        for module, name in ((canonical, "_FORMS"), (elimination, "_ROWS")):
            monkeypatch.setattr(module, name, Memory(getattr(module, name)._arrays_of))

    forget()
    return forget


class InBall(PlainBestArm):
    def domain(self, lam):
        return [cp.sum_squares(lam - 0.5) <= 0.4]


def test_an_equal_structure_is_not_compiled_again(forgetting, monkeypatch):
    def samples(_=None):
        simulation = purex.simulate(InBall(3), [0.9, 0.5, 0.2], runs=2, seed=0)
        return simulation.samples.tolist()

    first = samples()
    with monkeypatch.context() as patch:
        for name in ("read_linear", "reduce_by_cvxpy"):
            patch.setattr(canonical, name, None)
        assert samples() == first
    forgetting()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(samples, range(3))) == [first] * 3


@pytest.mark.parametrize("size", [cp.sum, lambda x: 2**0.5 * cp.norm(x)], ids=["linear", "curved"])
def test_a_changed_number_is_seen(size):
    array = np.zeros(())
    parameter, called = cp.Parameter(), cp.CallbackParam(lambda: float(array))
    kept = {}

    def with_kept_expression(x):
        return [size(x) <= kept.setdefault("limit", cp.sqrt(cp.square(parameter)))]

    limits = (array, parameter, called)
    structures = [OnePiece(2, lambda x, limit=limit: [size(x) <= limit]) for limit in limits]
    for limit in (1.0, 0.5, 1.0):
        array[()] = parameter.value = limit
        for structure in [*structures, OnePiece(2, with_kept_expression)]:
            assert value_of(structure) == pytest.approx((2 - limit) ** 2 / 4, rel=1e-6)


def test_one_parameter_may_serve_every_piece():
    """The second piece sets the parameter before the first is found to need Clarabel."""

    class Gaps(PlainBestArm):
        gap = cp.Parameter()

        def constraints(self, answer, rival, lam):
            self.gap.value = 0.1 if rival == 2 else 0.6
            return [lam[1] >= lam[0] + self.gap, lam[2] >= lam[1] + self.gap]

    projector = Projector(Gaps(3, purex.Bernoulli()))
    projector.load(0)
    projector.kinds()
    projector.set_inputs([1, 1, 1], [0.6, 0.5, 0.4])
    assert projector.solve(0).value == np.inf


def test_sets_that_differ_have_different_digests():
    def variants():
        x, v, w = cp.Variable(4), cp.Variable(4), cp.Variable(4)
        square = cp.reshape(x, (2, 2), order="F")
        expressions = [
            *(x[key] for key in (0, 1, slice(2), slice(2, 4), [0, 1], [1, 0])),
            *(cp.norm(x, p) for p in (1, 2, 3, "inf")),
            *(cp.power(x, p) for p in (2, 4, 1.5)),
            *(cp.huber(x, threshold) for threshold in (1, 2)),
            *(cp.sum_largest(x, k) for k in (1, 2)),
            *(-cp.geo_mean(x, weights) for weights in ([1, 1, 1, 2], [2, 1, 1, 1])),
            *(cp.norm(square, 2, axis=axis) for axis in (0, 1)),
            *(cp.reshape(x, (2, 2), order=order)[0] for order in "CF"),
            *(sparse.eye_array(4, k=k) @ x for k in (1, -1)),
            *(x + shift for shift in (0.1, np.nextafter(0.1, 1), v, cp.Variable(4, nonneg=True))),
            *(x + cp.Variable(4, bounds=[0, high]) for high in (1, 2)),
            *(x + v - other for other in (v, w, x)),
            v + x - x,
            v + v - x,
        ]
        constraints = [each <= 1 for each in expressions] + [x[0] >= 1, x[0] == 1]
        return [digest_of(x, [each]) for each in constraints]

    digests = variants()
    assert None not in digests and len(set(digests)) == len(digests)
    assert variants() == digests


def test_a_users_own_atom_has_no_digest():
    class Own(cp.abs):
        pass

    assert digest_of([Own(cp.Variable()) <= 1]) is None


def test_memory_is_bounded_and_read_only():
    memory, made = Memory(lambda array: [array], most_bytes=30_000), []

    def recall(key, size=1000):
        return memory.recall(key, lambda: made.append(key) or np.zeros(size))

    for key in (b"a", b"b", b"c", b"a", b"d", b"a", b"b", None, None):
        assert not recall(key).flags.writeable
    assert made == [b"a", b"b", b"c", b"d", b"b", None, None]
    recall(b"huge", 10_000)  # It cannot be kept, so it must not push the others out.
    recall(b"a")
    assert made[-1] == b"huge"
