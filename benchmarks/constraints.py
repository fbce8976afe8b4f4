"""The cost of a round, and of compiling a piece, for structures that give only cvxpy constraints.

A round's time includes compiling the pieces. Its yardstick re-solves each piece once a round, as a
parametrised (DPP) cvxpy problem that is already compiled. The yardstick for compiling is cvxpy's
reduction of the same piece, without the choice of a solver that follows it.
"""

import gc
import time

import cvxpy as cp
import numpy as np
from common import L1, PAPER, PROBLEMS, PlainBestArm, timed

import purex
from purex.projection.constraints.canonical import reduce_by_cvxpy
from purex.projection.projector import Projector

ELLIPSOID_MEANS = np.array([0.7, 0.6, 0.9, 0.5, 0.55])


class Lipschitz(PlainBestArm):
    def domain(self, lam):
        a, b = np.triu_indices(self.n_arms, 1)
        positions = L1[0].positions[:, 0]
        return [cp.abs(lam[a] - lam[b]) <= 0.9 * np.abs(positions[a] - positions[b])]


class InEllipsoid(PlainBestArm):
    def domain(self, lam):
        return [cp.sum_squares(cp.multiply([1, 2, 1, 3, 2], lam - 0.6)) <= 0.3]


class AboveAll(PlainBestArm):
    def constraints(self, answer, rival, lam):
        return [lam[rival] >= cp.max(lam)]


class Monotone(PlainBestArm):
    def domain(self, lam):
        return [cp.diff(lam[: self.n_arms // 2]) >= 0]


class BallEach(PlainBestArm):
    def constraints(self, answer, rival, lam):
        return [lam[rival] >= lam[answer], cp.norm(lam) <= 1]


def ms_a_piece(structure, compile_pieces):
    gc.collect()  # A full collection would take longer than all that is timed here.
    start = time.process_time()
    n_pieces = compile_pieces(structure, 0)
    return 1e3 * (time.process_time() - start) / n_pieces


def by_purex(structure, answer):
    projector = Projector(structure)
    projector.load(answer)
    return sum(projector.kinds().values())


def by_cvxpy(structure, answer):
    lam, pieces = cp.Variable(structure.n_arms), structure.pieces(answer)
    for piece in pieces:
        reduce_by_cvxpy(structure.constraints(answer, piece, lam), lam, "a piece")
    return len(pieces)


def resolving_round(structure, means, rounds=30):
    n, answer, rng = structure.n_arms, structure.answer(means), np.random.default_rng(0)
    lam, root, centre = cp.Variable(n), cp.Parameter(n), cp.Parameter(n)
    objective = cp.Minimize(cp.sum_squares(cp.multiply(root, lam) - centre))
    problems = [
        cp.Problem(objective, structure.constraints(answer, piece, lam) + structure.domain(lam))
        for piece in structure.pieces(answer)
    ]
    for done in range(rounds + 1):
        if done == 1:
            start = time.process_time()
        root.value = np.sqrt(rng.dirichlet(np.ones(n)))
        centre.value = root.value * (means + 0.01 * rng.standard_normal(n))
        for problem in problems:
            problem.solve(solver="CLARABEL", enforce_dpp=True)
    return 1e6 * (time.process_time() - start) / rounds


print("| Constraints only | µs a round | Against |\n|---|---|---|")
for name in ("Bernoulli", "Gaussian"):
    builtin, means = PROBLEMS[name]
    ours = timed((PlainBestArm(builtin.n_arms, builtin.family), means), 1000, **PAPER)[0]
    ratio = ours / timed(PROBLEMS[name], 1000, **PAPER)[0]
    print(f"| Best arm, {name} | {ours:.2f} | {ratio:.2f}× the built-in's time |")
for name, problem, runs in [
    ("Lipschitz, L1", (Lipschitz(20), L1[1]), 20),
    ("Best arm in an ellipsoid", (InEllipsoid(5), ELLIPSOID_MEANS), 20),
]:
    ours = timed(problem, runs, **PAPER)[0]
    print(f"| {name} | {ours:.1f} | {resolving_round(*problem) / ours:,.0f}× faster than cvxpy |")

# A run's first rounds are its dearest, so rewards are best compared at a like length of run.
print("\n| Ellipsoid | Rules | µs a round | Against Gaussians of like variance | Of variance 1 |")
print("|---|---|---|---|---|")
for rules, options in (("the paper's", PAPER), ("default", {})):

    def round_of(family, options=options):
        return timed((InEllipsoid(5, family), ELLIPSOID_MEANS), 20, **options)[0]

    unit = round_of(purex.Gaussian())
    for family, variances in [
        (purex.Bernoulli(), ELLIPSOID_MEANS * (1 - ELLIPSOID_MEANS)),
        (purex.Poisson(), ELLIPSOID_MEANS),
    ]:
        ours, like = round_of(family), round_of(purex.Gaussian(variances))
        print(f"| {family!r} | {rules} | {ours:.1f} | {ours / like:.2f}× | {ours / unit:.2f}× |")

print("\n| Compiling | ms a piece | On a later call | cvxpy's reduction | Against that |")
print("|---|---|---|---|---|")
for name, structure in [
    ("One comparison", PlainBestArm(41)),
    ("A comparison, in a linear domain", Monotone(42)),
    ("One arm above the maximum", AboveAll(20)),
    ("A comparison and a ball", BallEach(20)),
]:
    by_purex(type(structure)(5), 0)  # This loads the kernels.
    first, later, theirs = (ms_a_piece(structure, f) for f in (by_purex, by_purex, by_cvxpy))
    print(f"| {name} | {first:.2f} | {later:.2f} | {theirs:.2f} | {first / theirs:.2f}× |")
