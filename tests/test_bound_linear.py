"""T* of large linear models, against a convex program that knows nothing of projections."""

import cvxpy as cp
import numpy as np
import pytest

import purex
from purex.bound import optimum_of, search
from purex.projection.projector import Projector

N_ARMS, DIMENSION = 70, 5


def features_of(shape, rng):
    features = rng.normal(size=(N_ARMS, DIMENSION))
    if shape == "positive":
        return rng.uniform(size=features.shape)
    if shape == "clusters":
        return features[rng.integers(8, size=N_ARMS)] + 0.02 * features
    if shape == "rank-deficient":
        return features[:, :3] @ rng.normal(size=(3, DIMENSION))
    if shape == "duplicates":
        return np.repeat(features[: N_ARMS // 5], 5, axis=0)
    return features


def question(kind, features, theta, **options):
    """The structure, and the normal of each piece over its distance from θ."""
    means = features @ theta
    if kind == "threshold":
        return purex.LinearThreshold(features, 0.3, **options), features / (means - 0.3)[:, None]
    m = 1 if kind == "best" else 5
    order = np.argsort(-means)
    pairs = np.array([features[a] - features[b] for a in order[:m] for b in order[m:]])
    made = purex.LinearTopM(features, m, **options) if m > 1 else None
    return made or purex.LinearBestArm(features, **options), pairs / (pairs @ theta)[:, None]


def time_at(features, normals, shares, costs):
    """The cost at which these shares of the pulls give every piece the value one."""
    root = np.linalg.pinv(np.sqrt(shares)[:, None] * features, rcond=1e-12)
    return 2 * ((normals @ root) ** 2).sum(axis=1).max() * (shares @ costs)


def least_time(features, normals, costs):
    """The least cost with V ⪰ 2·nnᵀ for each of the hardest normals n. It is at most T*."""
    normals = np.unique(normals, axis=0)
    unit = np.linalg.norm(normals @ np.linalg.pinv(features), axis=1)
    hardest = normals[np.argsort(-unit)[:80]] / unit.max()
    pulls = cp.Variable(len(features), nonneg=True)
    basis, sizes, axes = np.linalg.svd(features, full_matrices=False)
    rank = (sizes > 1e-10 * sizes[0]).sum()
    basis, hardest = basis[:, :rank], hardest @ axes[:rank].T / sizes[:rank]
    design = cp.Variable((rank, rank), symmetric=True)
    covers = [design >> np.outer(normal, normal) for normal in hardest]
    covers.append(design == basis.T @ cp.diag(pulls) @ basis)
    return 2 * unit.max() ** 2 * cp.Problem(cp.Minimize(costs @ pulls), covers).solve(cp.CLARABEL)


@pytest.fixture
def no_cuts(monkeypatch):
    monkeypatch.delattr(search, "_narrow_by_cuts")


SHAPES = ["normal", "positive", "clusters", "rank-deficient", "duplicates"]


@pytest.mark.usefixtures("no_cuts")
@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("kind", ["best", "threshold", "top"])
@pytest.mark.parametrize("shape", SHAPES)
def test_matches_a_semidefinite_program(shape, kind, seed=0):
    rng = np.random.default_rng([seed, SHAPES.index(shape), len(kind)])
    features, theta = features_of(shape, rng), rng.normal(size=DIMENSION)
    if shape == "duplicates" and kind == "best":  # A copy of the best arm would be a tie.
        features[(features @ theta).argmax()] *= 1.1
    costs, variances = np.exp(rng.normal(size=(2, N_ARMS)))
    structure, normals = question(kind, features, theta, family=purex.Gaussian(variances))
    bound = purex.lower_bound(structure, theta, costs=costs)
    features = features / np.sqrt(variances)[:, None]
    assert bound.gap <= 1e-6
    reached = time_at(features, normals, bound.allocation, costs)
    assert bound.characteristic_time == pytest.approx(reached, rel=1e-7)
    assert bound.characteristic_time == pytest.approx(
        least_time(features, normals, costs), rel=1e-5
    )


@pytest.mark.usefixtures("no_cuts")
def test_equal_gaps_give_the_time_of_kiefer_and_wolfowitz():
    features = np.random.default_rng(0).normal(size=(200, 8))
    bound = purex.lower_bound(purex.LinearThreshold(features, 0.5), np.zeros(8))
    assert bound.characteristic_time == pytest.approx(2 * 8 / 0.5**2, rel=1e-7)


@pytest.mark.usefixtures("no_cuts")
@pytest.mark.parametrize("distance", [1e-6, 1e-7, 1e-8])
@pytest.mark.parametrize("seed", range(3))
def test_the_bracket_holds_at_a_near_tie(seed, distance):
    """Nearly every pull goes to one arm, so the design is all but singular."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(300, 10))
    features /= np.linalg.norm(features, axis=1)[:, None]
    features[0], theta = np.eye(10)[0], np.append(distance, rng.normal(size=9))
    turn = np.linalg.qr(rng.normal(size=(10, 10)))[0]
    features, theta = features @ turn, theta @ turn
    bound = purex.lower_bound(purex.LinearThreshold(features, 0.0), theta)
    normals = features / (features @ theta)[:, None]
    reached = time_at(features, normals, bound.allocation, np.ones(300))
    assert bound.characteristic_time >= reached * (1 - 1e-7)
    assert bound.characteristic_time == pytest.approx(reached, rel=1e-6)
    assert bound.characteristic_time == pytest.approx(2 / distance**2, rel=1e-3)


@pytest.mark.usefixtures("no_cuts")
def test_units_do_not_matter():
    rng = np.random.default_rng(0)
    features, theta = features_of("rank-deficient", rng), rng.normal(size=DIMENSION)
    plain = purex.lower_bound(purex.LinearBestArm(features), theta).characteristic_time
    units = np.logspace(-9, 9, DIMENSION)
    odd = purex.LinearBestArm(features * units * 1e-6, family=purex.Gaussian(1e-12))
    bound = purex.lower_bound(odd, theta / units, costs=np.full(N_ARMS, 1e9))
    assert bound.characteristic_time == pytest.approx(1e9 * plain, rel=1e-6)


@pytest.mark.parametrize("projector", ["auto", "constraints"])
@pytest.mark.parametrize(("n_arms", "rank"), [(12, 4), (12, 3), (40, 4)])
def test_nearly_collinear_features_have_the_time_of_any_other_basis(n_arms, rank, projector):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        features, theta = rng.normal(size=(n_arms, rank)), rng.normal(size=rank)
        left, right = (np.linalg.qr(rng.normal(size=(n, rank)))[0] for n in (rank, 4))
        basis = left * np.geomspace(1, 1e-6, rank) @ right.T
        plain = purex.lower_bound(purex.LinearBestArm(features), theta).characteristic_time
        odd = purex.LinearBestArm(features @ basis)
        bound = purex.lower_bound(odd, np.linalg.pinv(basis) @ theta, projector=projector)
        assert bound.characteristic_time == pytest.approx(plain, rel=1e-7 + bound.gap)


def test_a_search_leaves_no_stale_root_for_a_run():
    projector = Projector(purex.LinearBestArm([[1, 1], [1, 1.00001], [2, 2.00003]]))
    optimum_of(projector, np.array([1.0, 2.0]))
    assert not len(projector.p.inverse_root)


class Corners(purex.Structure):
    """Whether θ is outside a quadrant and a ball, neither of which is a half-space."""

    def answer(self, theta):
        return True

    def pieces(self, answer):
        return ["quadrant", "ball"]

    def constraints(self, answer, piece, theta):
        return [theta[:3] >= 1] if piece == "quadrant" else [cp.norm(theta + 1) <= 0.5]


@pytest.mark.parametrize("name", ["curved", "items", "tolerant"])
def test_matches_the_search_by_cuts_alone(name, monkeypatch):
    rng = np.random.default_rng(1)
    features, theta = features_of("normal", rng), 0.1 * rng.normal(size=DIMENSION)
    structure = {
        "curved": Corners(N_ARMS, features=features),
        "items": purex.LinearBestArm(features, items=rng.normal(size=(200, DIMENSION))),
        "tolerant": purex.LinearBestArm(features, epsilon=0.1),
    }[name]
    bound = purex.lower_bound(structure, theta)
    monkeypatch.setattr(search, "_FEW_ARMS", N_ARMS)
    by_cuts = purex.lower_bound(structure, theta)
    assert bound.characteristic_time == pytest.approx(by_cuts.characteristic_time, rel=2e-6)
    assert (bound.answer, bound.n_answers) == (by_cuts.answer, by_cuts.n_answers)
