"""Whether two versions of purex pull the same arms and stop at the same time.

    python benchmarks/recordings.py before.json      # on one version, records every case
    python benchmarks/recordings.py before.json      # on another, compares with that file

It uses only public names, so it runs on any version. Each built-in structure runs in each family
under every rule that takes it: simulated, and live with late outcomes and failed tickets. Exits 1
on a difference. A second argument keeps only the cases whose name holds it.
"""

import itertools
import json
import sys
import zlib
from pathlib import Path

import cvxpy as cp
import numpy as np
from common import PlainBestArm

import purex

SAMPLING = """fws fws-guarded uniform oracle best-challenger top-two track-and-stop track-and-stop-c
    lazy-track-and-stop optimistic-track-and-stop game mirror-ascent lingame lingame-c
    xy-adaptive lucb successive-elimination top-two-thompson eb-tci lingape peps""".split()  # noqa: SIM905
FAMILIES = {
    "gaussian": purex.Gaussian([0.2, 0.3, 0.1, 0.25]),
    "unknown": purex.Gaussian("unknown", true_variances=0.2),
    "bernoulli": purex.Bernoulli(),
    "bounded": purex.Bounded(-0.5, 1.5),
    "poisson": purex.Poisson(),
    "exponential": purex.Exponential(),
}
MEANS, THETA = [0.15, 0.45, 0.85, 0.6], [0.3, 0.9]
FEATURES = [[1, 0], [0.6, 0.5], [0, 1], [-0.3, 0.4]]


class InBall(PlainBestArm):
    def domain(self, lam):
        return [cp.sum_squares(lam - 0.5) <= 0.3]


class OnDemand(PlainBestArm):
    def pieces_within(self, answer, weights, mu, limit):
        return self.pieces(answer)


STRUCTURES = {
    "best-arm": lambda f: (purex.BestArm(4, f), MEANS),
    "best-arm/epsilon": lambda f: (purex.BestArm(4, f, epsilon=0.1, minimize=True), MEANS),
    "top-m": lambda f: (purex.TopM(4, 3, f), MEANS),
    "ranking": lambda f: (purex.Ranking(4, f), MEANS),
    "threshold": lambda f: (purex.Threshold(4, 0.3, f), MEANS),
    "monotone": lambda f: (purex.MonotoneThreshold(4, 0.3, f), sorted(MEANS)),
    "lipschitz": lambda f: (purex.LipschitzBestArm(range(4), 0.42, f), MEANS),
    "inflated": lambda f: (purex.LipschitzBestArm(range(4), 0.42, f, inflate=True), MEANS),
    "linear-best-arm": lambda f: (purex.LinearBestArm(FEATURES, None, f), THETA),
    "linear-top-m": lambda f: (purex.LinearTopM(FEATURES, 2, f), THETA),
    "linear-threshold": lambda f: (purex.LinearThreshold(FEATURES, 0.45, f), THETA),
    "dueling-top-m": lambda f: (purex.DuelingTopM(3, 1, f), [0.25, 0.6, 0.8]),
    "constraints alone": lambda f: (PlainBestArm(4, f), MEANS),
    "on demand": lambda f: (OnDemand(4, f), MEANS),
    "in a ball": lambda f: (InBall(4, f), MEANS),
}


def cases():
    rules = [(rule, "mixture", "auto") for rule in SAMPLING]
    rules += [("fws", stopping, "auto") for stopping in ("heuristic", "kaufmann-koolen")]
    rules += [("fws-guarded", "mixture", "constraints")]
    for structure, family, rule in itertools.product(STRUCTURES, FAMILIES, rules):
        is_slow = structure == "in a ball" and (family != "gaussian" or rule[0] != "fws-guarded")
        if not is_slow:
            yield structure, family, *rule


def simulated(structure, mu, rules):
    return purex.simulate(structure, mu, 0.1, 3, seed=7, budget=3000, **rules).counts.tolist()


def live(structure, mu, rules):
    """A checksum of the arms in order, and the result. Results are read along the way."""
    rng = np.random.default_rng(3)
    means = structure.arm_means(np.array(mu))
    experiment = purex.Experiment(structure, 0.1, budget=400, seed=5, **rules)
    arms, waiting = [], []
    for turn in itertools.count():
        asked = experiment.ask(7)
        arms += [ticket.arm for ticket in asked]
        if not asked and not waiting:
            break
        # The first ticket of each batch comes a turn late, and every fifth of those fails.
        due, waiting = asked[1:] + waiting, asked[:1]
        if due and turn % 5 == 4:
            experiment.fail(due.pop())
        pulled = np.array([ticket.arm for ticket in due], dtype=np.int64)
        rewards = structure.family.sample(rng, pulled, means[pulled])
        experiment.settle(zip(due, rewards, strict=True))
        if turn % 20 == 0:
            experiment.result()
    result = experiment.result()
    evidence = [float(f"{number:.6g}") for number in (result.statistic, result.threshold)]
    return [zlib.crc32(bytes(arms)), result.samples_used, repr(result.answer), *evidence]


def record(name, family, sampling, stopping, projector):
    rules = {"sampling": sampling, "stopping": stopping, "projector": projector}
    found = []
    for play in (simulated, live):
        try:
            found.append(play(*STRUCTURES[name](FAMILIES[family]), rules))
        except (purex.InputError, purex.StructureError):
            found.append("refused")
    return found


def main(path, only=""):
    named = {", ".join(case): case for case in cases()}
    found = {name: record(*case) for name, case in named.items() if only in name}
    played = sum(each != "refused" for pair in found.values() for each in pair)
    if not Path(path).exists():
        Path(path).write_text(json.dumps(found))
        print(f"Recorded {played:,} simulations and experiments.")
        return False
    before = json.loads(Path(path).read_text())
    # A rule that the other version never played is new, and has nothing to differ from.
    known = {named[name][2] for name in found if set(map(str, before.get(name, []))) - {"refused"}}
    different = [name for name in found if named[name][2] in known and found[name] != before[name]]
    for name in different[:20]:
        print(f"{name}\n  before {before[name]}\n  now    {found[name]}")
    print(f"{played:,} simulations and experiments; {len(different)} cases differ.")
    return bool(different)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
