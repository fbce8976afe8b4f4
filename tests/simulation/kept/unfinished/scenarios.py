"""Sweeps that release 0.1.0 left unfinished.

Run as a script under a release, this writes a checkpoint for each sweep, and `expected.json` with
the runs that this release goes on to. The files here are those of 0.1.0: add to them, and never
make them again with a later release. The source of `Lowest` and of its kernel is part of a
fingerprint, so it must stay as it is, letter for letter.
"""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import numpy as np

import purex
from purex.compiled import ClosedForm, kernel, swap
from purex.simulation.fingerprint import digest

HERE = Path(__file__).parent
MARGIN = 0.0


@kernel
def undercut(p, piece):
    swap(p, p.rows[piece, 1], p.rows[piece, 0], MARGIN)


class Lowest(purex.Structure):
    def answer(self, mu):
        return int(np.argmin(mu))

    def pieces(self, answer):
        return [rival for rival in range(self.n_arms) if rival != answer]

    def constraints(self, answer, rival, lam):
        return [lam[rival] <= lam[answer]]

    def closed_form(self):
        return ClosedForm(project=undercut, rows=lambda a: [(a, k) for k in self.pieces(a)])


SETTINGS = {"sampling": ["fws-guarded", "uniform"], "delta": [0.1, 0.01], "seed": 5, "budget": 900}
SWEEPS = {
    "built-in": {"structure": purex.TopM(4, 2, purex.Bernoulli()), "mu": [0.8, 0.2, 0.7, 0.35]},
    "own-kernel": {"structure": Lowest(3), "mu": [0.9, 0.0, 0.6]},
}
FEATURES = [[1.0, 0.0], [0.0, 1.0], [0.8, 0.5]]
ARGUMENTS = {
    "BestArm": (3, purex.Poisson()),
    "TopM": (3, 2, purex.Gaussian("unknown")),
    "Ranking": (3, purex.Exponential()),
    "Threshold": (3, 0.5, purex.Bounded(0, 2)),
    "LinearBestArm": (FEATURES,),
    "LinearTopM": (FEATURES, 2),
    "LinearThreshold": (FEATURES, 0.5, purex.Gaussian([1.0, 2.0, 3.0])),
    "LipschitzBestArm": ([0, 1, 2], 0.5),
    "MonotoneThreshold": (3, 0.5),
    "DuelingTopM": (3, 1),
}


def fingerprints():
    """Those of each built-in structure and of a user's subclass of it.

    A subclass is known by all its attributes, so this pins the private ones too.
    """
    found = {}
    for name, arguments in ARGUMENTS.items():
        built_in = getattr(purex, name)
        subclass = type("Mine", (built_in,), {"__module__": "mine"})
        found[name] = [digest(built_in(*arguments)), digest(subclass(*arguments))]
    return found


def begin(sweep, folder):
    """Leave three runs of every job, and the other three of the first job alone."""
    purex.compare(**sweep, **SETTINGS, runs=3, out=folder)
    reports = []

    def interrupt(done, wanted):
        reports.append(done)
        if done >= reports[0] + 3:
            raise KeyboardInterrupt

    with contextlib.suppress(KeyboardInterrupt):
        purex.compare(**sweep, **SETTINGS, runs=6, out=folder, progress=interrupt)


def carry_on(sweep, folder):
    """Finish the sweep. Returns how many runs were already there, and every run, as plain data."""
    reports = []
    found = purex.compare(
        **sweep, **SETTINGS, runs=6, out=folder, progress=lambda *report: reports.append(report)
    )
    runs = {
        f"{rule} at {delta}": str(
            [getattr(found[rule, delta], key).tolist() for key in ("counts", "decided", "correct")]
        )
        for rule in SETTINGS["sampling"]
        for delta in SETTINGS["delta"]
    }
    return {"kept": reports[0][0], "wanted": reports[0][1], "runs": runs}


def record():
    expected = {"fingerprints": fingerprints()}
    for name, sweep in SWEEPS.items():
        begin(sweep, HERE / name)
        with tempfile.TemporaryDirectory() as folder:
            expected[name] = carry_on(sweep, shutil.copytree(HERE / name, Path(folder, name)))
    (HERE / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    record()
