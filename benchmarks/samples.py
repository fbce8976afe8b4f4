"""Mean samples at δ = 0.01: what the guarantee, the guard and a structure each cost or save."""

import numpy as np
from common import L1, L2, PAPER, PROBLEMS, PlainBestArm

import purex


def simulate(problem, **options):
    runs = options.pop("runs", 300 if problem[0].n_arms >= 10 else 3000)
    return purex.simulate(*problem, runs=runs, seed=0, **options)


def cell(runs):
    return f"{runs.mean_samples:,.0f} ± {runs.stderr:,.0f}"


print(
    "| Problem | Defaults | Betting | Kaufmann-Koolen | Heuristic | Heuristic, `fws` "
    "| Its median | Errors |"
)
print("|---|---|---|---|---|---|---|---|")
defaults = {}
for name, problem in PROBLEMS.items():
    defaults[name], paper = simulate(problem), simulate(problem, **PAPER)
    others = [
        simulate(problem, stopping="betting"),
        simulate(problem, stopping="kaufmann-koolen", runs=100),
        simulate(problem, stopping="heuristic"),
    ]
    cells = " | ".join(map(cell, [defaults[name], *others, paper]))
    errors = f"{defaults[name].errors}, {paper.errors} of {paper.runs:,}"
    print(f"| {name} | {cells} | {paper.median_samples:,.0f} | {errors} |", flush=True)

print("\n| Defaults | Samples | Ratio |\n|---|---|---|")
for name in ("Bernoulli", "Gaussian"):
    builtin, means = PROBLEMS[name]
    plain = simulate((PlainBestArm(builtin.n_arms, builtin.family), means))
    ratio = plain.mean_samples / defaults[name].mean_samples
    print(f"| {name}, constraints only | {cell(plain)} | {ratio:.2f}× the built-in |")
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
