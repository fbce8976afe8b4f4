"""The cost of a round for structures that give only cvxpy constraints.

The times include compiling the pieces. The yardstick re-solves each piece once a round, as a
parametrised (DPP) cvxpy problem that is already compiled.
"""

import time

import cvxpy as cp
import numpy as np
from common import L1, PAPER, PROBLEMS, PlainBestArm, timed


class Lipschitz(PlainBestArm):
    def domain(self, lam):
        a, b = np.triu_indices(self.n_arms, 1)
        positions = L1[0].positions[:, 0]
        return [cp.abs(lam[a] - lam[b]) <= 0.9 * np.abs(positions[a] - positions[b])]


class InEllipsoid(PlainBestArm):
    def domain(self, lam):
        return [cp.sum_squares(cp.multiply([1, 2, 1, 3, 2], lam - 0.6)) <= 0.3]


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
    ("Best arm in an ellipsoid", (InEllipsoid(5), np.array([0.7, 0.6, 0.9, 0.5, 0.55])), 20),
]:
    ours = timed(problem, runs, **PAPER)[0]
    print(f"| {name} | {ours:.1f} | {resolving_round(*problem) / ours:,.0f}× faster than cvxpy |")
