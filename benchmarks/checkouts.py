"""Simulations in another checkout of purex, such as an earlier release, to compare times with.

Each checkout runs in a process of its own, which waits between calls so that two can take turns.
"""

import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent.parent


class Checkout:
    """The purex in a folder that holds `src/purex`. It must run with this Python's packages."""

    def __init__(self, folder):
        source = Path(folder).resolve() / "src"
        if not (source / "purex").is_dir():
            sys.exit(f"{folder} is not a checkout of purex: it has no src/purex.")
        self._process = subprocess.Popen(
            [sys.executable, __file__],
            env=os.environ | {"PYTHONPATH": str(source), "PUREX_COMPILE": "always"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def seconds_and_samples(self, problem, **options):
        """The processor time and all the samples of `simulate`, set-up included.

        `problem` is Python text for (structure, means), since a structure of one version means
        nothing to another. It may use the names of tests/problems.py, such as `purex` and `np`.
        """
        pickle.dump((problem, options), self._process.stdin)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)


def _serve():
    import purex

    sys.path.append(str(HERE / "tests"))
    import problems

    while sys.stdin.buffer.peek(1):
        problem, options = pickle.load(sys.stdin.buffer)
        structure_and_means = eval(problem, vars(problems))
        start = time.process_time()
        runs = purex.simulate(*structure_and_means, **{"seed": 1, **options})
        pickle.dump((time.process_time() - start, int(runs.samples.sum())), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
