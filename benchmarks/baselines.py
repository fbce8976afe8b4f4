"""Every sampling rule on twelve problems, beside the default pair, at δ = 0.01.

    python benchmarks/baselines.py [FIGURE.png]

It prints the tables of docs/performance.md, and can draw the README's figure. Each baseline stops
by `mixture`, which is proven under any sampling. An entry is its mean cost over the default's.
"""

import math
import sys
import time

import numpy as np
from common import PROBLEMS

import purex
from purex.registry.builtin import purex_sampling_rules

DELTA = 0.01
# A run is cut off at this many times the default's mean.
BUDGET = 30
# Each is a structure, its means, the number of runs, and perhaps the costs.
CASES = {
    "Bern": (*PROBLEMS["Bernoulli"], 300),
    "Gauss": (*PROBLEMS["Gaussian"], 300),
    "Easy": (purex.BestArm(5), [0, 2, 0, 0, 0], 1000),
    "Many": (purex.BestArm(50), [*np.linspace(-1, 0.6, 49), 1], 60),
    "Ties": (purex.BestArm(10, epsilon=0.4), [0] * 10, 200),
    "Var": (
        purex.BestArm(4, purex.Gaussian("unknown", true_variances=[1, 4, 0.25, 1])),
        [0.5, 1, 0.4, 0],
        200,
    ),
    "Top": (purex.TopM(6, 2), [0.2, 1, 0.5, 0.9, 0.6, 0], 200),
    "Thr": (purex.Threshold(6, 0.5, purex.Bernoulli()), [0.1, 0.4, 0.45, 0.6, 0.7, 0.9], 200),
    "Lin": (*PROBLEMS["Linear best arm"], 200),
    "Lip": (purex.LipschitzBestArm(range(8), 0.4), [0, 0.3, 0.6, 0.3, 0.2, 0.6, 1, 0.6], 100),
    "Cost": (purex.BestArm(4), [0.6, 1, 0.5, 0.2], 300, [1, 10, 3, 1]),
    "Par": (purex.ParetoSet(4, 2), [1, 0, 0, 1, 0.6, 0.6, 0.2, 0.3], 100),
}
# On these, `mixture` with `fws-guarded` needs fewer samples than `betting` does.
SHORT = {
    "Top 5 of 20": (purex.TopM(20, 5), [1.5] * 5 + [*np.linspace(-1, 0.7, 15)], 100),
    "50 arms, ε = 0.3": (purex.BestArm(50, epsilon=0.3), np.linspace(-1.5, 1, 50), 100),
    "Top 3 of 10": (purex.TopM(10, 3), [1] * 3 + [*np.linspace(-0.5, 0.5, 7)], 400),
    "5 arms, gaps of 4σ": (purex.BestArm(5), [0, 4, 0, 0, 0], 1000),
}
EVEN_WITH_BETTING = "uniform, betting"
# The first of these is the default itself, and the second is only for a logistic link.
LEFT_OUT = ("fws-blocks", "fws-batches")
RULES = {name: (name, "mixture") for name in purex_sampling_rules() if name not in LEFT_OUT}
RULES |= {"kim-nelson": ("kim-nelson", None), EVEN_WITH_BETTING: ("uniform", "betting")}

PANELS = {
    "Bern": "Best of 5 conversion rates",
    "Many": "Best of 50 Gaussian arms",
    "Lin": "Best of 7 arms with features",
}
LABELS = {
    "default": "purex's default †",
    "fws-guarded": "Frank-Wolfe sampling",
    "lucb": "LUCB",
    "top-two-thompson": "Top-two Thompson",
    "track-and-stop": "Track-and-Stop",
    "successive-elimination": "Successive elimination",
    "lingape": "LinGapE",
    "lingame": "LinGame",
    "xy-adaptive": "XY-Adaptive",
    EVEN_WITH_BETTING: "Even split †",
    "uniform": "Even split",
}


def play(case, sampling=None, stopping=None, **options):
    """The simulation, or None if the rule refuses the problem."""
    structure, means, runs, *costs = (CASES | SHORT)[case]
    options |= {"sampling": sampling, "stopping": stopping, "costs": costs[0] if costs else None}
    try:
        return purex.simulate(structure, means, DELTA, runs, 0, **options)
    except purex.InputError:
        return None


def cell(runs, default):
    """The ratio. It is bold if it is under 0.95 by two standard errors, and ≥ if a run was cut."""
    if runs is None:
        return ""
    ratio = runs.mean_cost / default.mean_cost
    error = ratio * math.hypot(*(each.cost_stderr / each.mean_cost for each in (runs, default)))
    text = f"{'≥' if runs.undecided else ''}{ratio:.2f}"
    return f"**{text}**" if ratio + 2 * error < 0.95 else text


def draw(found, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3.5), layout="constrained")
    for axes, case in zip(figure.subplots(1, len(PANELS)), PANELS, strict=True):
        # A rule is left out if it refuses the problem, or if most of its runs were cut off.
        shown = {rule: runs for rule in LABELS if (runs := found[rule][case])}
        means = {rule: r.mean_cost for rule, r in shown.items() if 2 * r.undecided < r.runs}
        rules = sorted(means, key=means.get, reverse=True)
        colours = {"default": "#0072B2", "uniform": "#E69F00", EVEN_WITH_BETTING: "#E69F00"}
        bars = axes.barh(
            [LABELS[rule] for rule in rules],
            [means[rule] for rule in rules],
            color=[colours.get(rule, "0.7") for rule in rules],
        )
        texts = [f"{'≥ ' * bool(shown[rule].undecided)}{means[rule]:,.0f}" for rule in rules]
        axes.bar_label(bars, texts, padding=3)
        saving = 1 - means["default"] / means[EVEN_WITH_BETTING]
        axes.set_title(
            f"{PANELS[case]}\n{saving:.0%} fewer samples than an even split †", fontsize=11, x=0.15
        )
        axes.set(xticks=[], xlim=(0, 1.4 * max(means.values())))
        axes.spines[["top", "right", "bottom"]].set_visible(False)
        axes.tick_params(length=0)
    figure.supxlabel(
        f"Mean samples to an answer, with a proven error rate of at most {DELTA:.0%}. "
        "† Stopped by purex's rule 'betting'; the others by its rule 'mixture'.",
        fontsize=10,
    )
    figure.savefig(path, dpi=110)


def print_short_runs():
    print("\n| Problem | `betting` | `mixture` | The default is |\n|---|---|---|---|")
    for case, (structure, means, _) in SHORT.items():
        both = (play(case, stopping=rule) for rule in ("betting", "mixture"))
        cells = " | ".join(f"{runs.mean_samples:,.1f} ± {runs.stderr:,.1f}" for runs in both)
        default = purex.simulate(structure, means, runs=1, seed=0).stopping
        print(f"| {case} | {cells} | `{default}` |")


def main(figure=None):
    defaults = {case: play(case) for case in CASES}
    found = {"default": defaults}
    print(f"| Rule | {' | '.join(CASES)} |\n|{'---|' * (len(CASES) + 1)}")
    print(f"| Default's mean | {' | '.join(f'{d.mean_cost:,.0f}' for d in defaults.values())} |")
    errors = (f"{d.cost_stderr / d.mean_cost:.1%}" for d in defaults.values())
    print(f"| Its standard error | {' | '.join(errors)} |")
    for name, rules in RULES.items():
        row = found[name] = {
            case: play(case, *rules, budget=round(BUDGET * defaults[case].mean_samples))
            for case in CASES
        }
        cells = " | ".join(cell(row[case], defaults[case]) for case in CASES)
        print(f"| `{name.replace(', ', '`, `')}` | {cells} |", flush=True)
    for name, row in found.items():
        played = [runs for runs in row.values() if runs]
        if wrong := sum(runs.errors for runs in played):
            print(f"{name}: {wrong} wrong of {sum(runs.runs for runs in played):,}")
    print_short_runs()
    print(f"{time.process_time():.0f} s of processor time")
    if figure:
        draw(found, figure)


if __name__ == "__main__":
    main(*sys.argv[1:])
