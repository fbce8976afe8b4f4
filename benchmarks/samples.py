"""Mean samples at δ = 0.01: what the guarantee, the guard and a structure each cost or save."""

import time

import numpy as np
from common import L1, L2, PAPER, PROBLEMS, ListedBestArm, PlainBestArm

import purex


class Beta(purex.Bounded):
    def sample(self, rng, arms, means):
        return rng.beta(20 * means, 20 * (1 - means))


class Buying(purex.Bounded):
    def sample(self, rng, arms, means):
        return (rng.random(means.shape) < means / 30) * rng.uniform(10, 50, means.shape)


class Prizes(purex.Bounded):
    def sample(self, rng, arms, means):
        prizes = np.array([5, 100])[arms]
        return prizes * (rng.random(means.shape) < means / prizes)


def other_problems():
    """Each is a name, a structure, its means, δ and the number of runs."""
    coin, far = purex.Bernoulli(), np.random.default_rng(0).uniform(0, 0.7, 999)
    yield "Top 2 of 6", purex.TopM(6, 2), [0.2, 1, 0.5, 0.8, 0.6, 0], 0.01, 1000
    yield "Ranking of 4", purex.Ranking(4, coin), [0.2, 0.5, 0.3, 0.7], 0.01, 1000
    means = [0.1, 0.4, 0.45, 0.6, 0.7, 0.9]
    yield "Threshold, 6 arms", purex.Threshold(6, 0.5, coin), means, 0.01, 1000
    yield "Rare rates", purex.BestArm(3, coin), [0.02, 0.03, 0.02], 0.01, 300
    yield "100 arms", purex.BestArm(100), [*far[:99], 1], 0.01, 50
    yield "1,000 arms", purex.BestArm(1000), [*far, 1], 0.01, 5
    yield "5 arms, gaps of 2σ", purex.BestArm(5), [0, 2, 0, 0, 0], 0.01, 1000
    yield "5 arms, gaps of 4σ", purex.BestArm(5), [0, 4, 0, 0, 0], 0.01, 1000
    yield "2 arms, a gap of 3σ", purex.BestArm(2), [0, 3], 0.01, 1000
    yield "5 arms, gaps of 1σ, ε = 0.2", purex.BestArm(5, epsilon=0.2), [1, 0, 0, 0, 0], 0.01, 1000
    yield "2 tied arms, ε = 0.2", purex.BestArm(2, epsilon=0.2), [0] * 2, 0.05, 1000
    yield "10 tied arms, ε = 0.2", purex.BestArm(10, epsilon=0.2), [0] * 10, 0.05, 500
    at_ends = purex.BestArm(5, purex.Bounded())
    yield "Bounded, at the two ends", at_ends, PROBLEMS["Bernoulli"][1], 0.01, 500
    yield "Bounded, Beta", purex.BestArm(2, Beta()), [0.7, 0.75], 0.05, 300
    yield "Bounded, buying", purex.BestArm(2, Buying(0, 500)), [3, 3.9], 0.05, 150
    yield "Bounded, prizes", purex.BestArm(2, Prizes(0, 100)), [1, 2], 0.05, 300


def simulate(problem, **options):
    runs = options.pop("runs", 300 if problem[0].n_arms >= 10 else 3000)
    return purex.simulate(*problem, runs=runs, seed=0, **options)


def timed(problem, **options):
    """The simulation, and the processor time of one of its runs once all is compiled."""
    simulate(problem, **{**options, "runs": 1, "budget": 3000})
    began = time.process_time()
    runs = simulate(problem, **options)
    return runs, (time.process_time() - began) / runs.runs


def cell(runs):
    return f"{runs.mean_samples:,.0f} ± {runs.stderr:,.0f}"


print(
    "| Problem | Defaults | `mixture` | Kaufmann-Koolen | Heuristic | Heuristic, `fws` "
    "| Its median | Errors | Time, defaults ÷ `mixture` |"
)
print("|---|---|---|---|---|---|---|---|---|")
defaults = {}
for name, problem in PROBLEMS.items():
    defaults[name], seconds = timed(problem)
    mixture, mixture_seconds = timed(problem, stopping="mixture")
    paper = simulate(problem, **PAPER)
    others = [
        mixture,
        simulate(problem, stopping="kaufmann-koolen", runs=100),
        simulate(problem, stopping="heuristic"),
    ]
    cells = " | ".join(map(cell, [defaults[name], *others, paper]))
    errors = f"{defaults[name].errors}, {paper.errors} of {paper.runs:,}"
    ends = f"{paper.median_samples:,.0f} | {errors} | {seconds / mixture_seconds:.2f}"
    print(f"| {name} | {cells} | {ends} |", flush=True)

print(
    "\n| Problem | δ | Defaults | `mixture` | Ratio | Ratio of times |\n|---|---|---|---|---|---|"
)
for name, structure, means, delta, n_runs in other_problems():
    (default, seconds), (mixture, mixture_seconds) = (
        timed((structure, means), delta=delta, runs=n_runs, stopping=rule)
        for rule in (None, "mixture")
    )
    ratios = f"{default.mean_samples / mixture.mean_samples:.2f} | {seconds / mixture_seconds:.2f}"
    print(f"| {name} | {delta} | {cell(default)} | {cell(mixture)} | {ratios} |", flush=True)

print("\n| Defaults | Samples | Ratio |\n|---|---|---|")
for name in ("Bernoulli", "Gaussian"):
    builtin, means = PROBLEMS[name]
    for kind, label in ((PlainBestArm, "only"), (ListedBestArm, "and `answers`")):
        plain = simulate((kind(builtin.n_arms, builtin.family), means), runs=1000)
        ratio = plain.mean_samples / defaults[name].mean_samples
        print(f"| {name}, constraints {label} | {cell(plain)} | {ratio:.2f}× the built-in |")
unknown = simulate(
    (purex.BestArm(4, purex.Gaussian("unknown")), PROBLEMS["Gaussian"][1]), runs=1000
)
ratio = unknown.mean_samples / defaults["Gaussian"].mean_samples
print(f"| Gaussian, unknown variances | {cell(unknown)} | {ratio:.2f}× known |")
for name, (structure, means) in (("L1", L1), ("L2", L2)):
    plain = simulate((purex.BestArm(structure.n_arms), means))
    ratio = defaults[name].mean_samples / plain.mean_samples
    print(f"| {name} as `best-arm` | {cell(plain)} | Lipschitz takes {ratio:.2f}× this |")
means = np.linspace(-0.45, 0.5, 20) + 0.025
known, plain = (
    simulate((make(20, 0.0), means), runs=100)
    for make in (purex.MonotoneThreshold, purex.Threshold)
)
ratio = known.mean_samples / plain.mean_samples
print(f"| 20 increasing means as `threshold` | {cell(plain)} | monotone takes {ratio:.2f}× this |")

print("\n| L2 as `best-arm`, heuristic, 1,000 runs | Mean | Longest |\n|---|---|---|")
for sampling in ("fws", "fws-guarded"):
    runs = simulate((purex.BestArm(10), L2[1]), sampling=sampling, stopping="heuristic", runs=1000)
    print(f"| `{sampling}` | {cell(runs)} | {runs.max_samples:,} |")
