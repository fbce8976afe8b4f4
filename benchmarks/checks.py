"""How reliable the checks are: no false alarm on sound structures, no miss on broken ones.

python benchmarks/checks.py [--seeds 20] [--first-seed 0] [--only PATTERN] [--rotate]

Needs the plugins installed. Exits 1 on any false alarm or miss.
"""

import argparse
import re
import sys
import time
from collections import Counter
from pathlib import Path

import purex
from purex.testing import run_checks

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from contracts import BROKEN, UNUSUAL, sound

PLUGINS = {
    "unimodal-best-arm": {},
    "capped-best-arm": {"cap": 0.4},
    "spectral-best-arm": {"edges": [[0, 1], [1, 2], [2, 3], [3, 4], [0, 2]], "smoothness": 0.1},
    "best-set": {"sets": [[0, 1], [2, 3], [0, 3, 4], [1, 2, 4]]},
    "best-path": {"edges": [[0, 1], [0, 2], [1, 2], [1, 3], [2, 3]]},
    "semi-bandit-best-set": {"sets": [[0, 1], [2, 3], [0, 3, 4], [1, 2, 4]]},
    "cascading-top-m": {"m": 2},
    "any-good-arm": {"threshold": 0.4},
    "all-good-arms": {"epsilon": 0.1},
}


def mistake(structure, expected, seed):
    """A false alarm on a sound structure, or a miss by the check expected to fail; else None."""
    if expected is not None:
        (result,) = run_checks(structure, seed=seed, checks=[expected])
        return None if result.status == "failed" else f"{expected}: {result.status}"
    failures = (result for result in run_checks(structure, seed=seed) if result.failed)
    return next((f"{failure.check}: {failure.message}" for failure in failures), None)


def in_turn(cases, seed):
    """Each sound structure in just one of its families, and every broken one."""
    groups = {}
    for name in cases:
        group = name.rpartition(" ")[0] if name.startswith("sound") else name
        groups.setdefault(group, []).append(name)
    return {name: cases[name] for name in (each[seed % len(each)] for each in groups.values())}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", default="", help="just the cases whose name matches this")
    parser.add_argument("--rotate", action="store_true", help="one family a structure, by seed")
    options = parser.parse_args()
    correct = sound() | sound(PLUGINS) | UNUSUAL
    cases = {f"sound: {name}": (each, None) for name, each in correct.items()}
    cases |= {f"broken: {name}": case for name, case in BROKEN.items()}
    # This loads the compiled code, which would otherwise count toward the first time.
    list(run_checks(purex.BestArm(2), effort=0.1))
    cases = {name: case for name, case in cases.items() if re.search(options.only, name)}
    right = Counter()
    tried = Counter()
    slowest = Counter()
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        chosen = in_turn(cases, seed) if options.rotate else cases
        for name, (structure, expected) in chosen.items():
            start = time.process_time()
            wrong = mistake(structure, expected, seed)
            seconds = time.process_time() - start
            tried[name] += 1
            right[name] += wrong is None
            slowest[name] = max(slowest[name], seconds)
            outcome = "ok" if wrong is None else f"WRONG: {wrong}"
            print(f"seed {seed}, {name}, {seconds:.1f} s: {outcome}", file=sys.stderr)
    for name in cases:
        print(f"{name:<46}{right[name]}/{tried[name]}  at most {slowest[name]:4.1f} s")
    return int(right.total() < tried.total())


if __name__ == "__main__":
    sys.exit(main())
