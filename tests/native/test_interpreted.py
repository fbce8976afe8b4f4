"""With NUMBA_DISABLE_JIT=1, kernels run as plain Python and give the same results."""

import json
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def run(*arguments, interpreted, typed=""):
    """What Python prints. A warning from numpy's arithmetic is an error."""
    process = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", *map(str, arguments)],
        env=os.environ | {"PUREX_COMPILE": "never" if interpreted else "always"},
        input=typed,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_runs_pull_the_same_arms_and_stop_at_the_same_time():
    compiled = run(HERE / "both_modes.py", interpreted=False).splitlines()
    interpreted = run(HERE / "both_modes.py", interpreted=True).splitlines()
    assert compiled == interpreted
    assert compiled and all("answer" in json.loads(line)[1] for line in compiled)


def test_arithmetic_structs_and_hooks_behave_alike():
    compiled = json.loads(run(HERE / "corners.py", interpreted=False))
    assert json.loads(run(HERE / "corners.py", interpreted=True)) == compiled
    assert compiled == {
        "division": "(inf, nan, inf, inf, 0)",
        "math": "(-inf, nan, inf, inf, -inf, inf)",
        "wrapping": f"({-(2**63)}, {-(2**63)})",
        "bools": "(1, True)",
        "nested": "2.5",
        "callback": "(8, ['int', 'float', 'warn'])",
        "exception": "KeyError(3)",
        "freed": "True",
    }


FAULTY = """
import numpy as np
from purex.native.kernels import kernel

@kernel
def last(values):
    place = len(values)
    return values[place]
"""


def test_an_index_out_of_range_is_reported(tmp_path):
    faulty = tmp_path / "faulty.py"
    faulty.write_text(FAULTY + "try: last(np.zeros(3))\nexcept IndexError as error: print(error)")
    assert "index 3 is out of bounds" in run(faulty, interpreted=True)


def test_the_debugger_stops_inside_a_kernel(tmp_path):
    faulty = tmp_path / "faulty.py"
    faulty.write_text(FAULTY + "last(np.zeros(3))")
    typed = "break 8\ncontinue\nprint('place is', place)\nquit\n"
    assert "place is 3" in run("-m", "pdb", faulty, interpreted=True, typed=typed)
