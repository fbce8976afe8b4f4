"""Interpreted kernels give the same results as compiled ones, to the last bit."""

import json
import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from purex.native import interpreted, pacing
from purex.native.callbacks import bind_python, call, run_kernel
from purex.native.kernels import kernel

HERE = Path(__file__).parent


def run(*arguments, mode, typed="", **variables):
    """What Python prints. A warning from numpy's arithmetic is an error."""
    process = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", *map(str, arguments)],
        env=os.environ | {"PUREX_COMPILE": mode, **variables},
        input=typed,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_runs_are_the_same_compiled_interpreted_and_switched_half_way():
    compiled = run(HERE / "both_modes.py", mode="always").splitlines()
    assert sum("answer" in json.loads(line)[1] for line in compiled) > 20
    assert run(HERE / "both_modes.py", mode="never").splitlines() == compiled
    assert run(HERE / "both_modes.py", "switching", mode="auto").splitlines() == compiled


@kernel
def rounded_differently_by_python(x, found):
    for i in range(len(x)):
        found[i, 0] = x[i] ** 2
        found[i, 1] = x[i] ** 3
        found[i, 2] = math.lgamma(x[i])
        found[i, 3] = math.gamma(x[i])
        found[i, 4] = math.hypot(x[i], 0.7)


def test_powers_and_special_functions_round_alike():
    x = np.random.default_rng(0).uniform(0, 30, 5000)
    compiled, plain = np.zeros((2, len(x), 5))
    rounded_differently_by_python(x, compiled)
    interpreted.run(rounded_differently_by_python.py_func, (x, plain), {})
    assert np.array_equal(compiled, plain)


def press_ctrl_c():
    signal.raise_signal(signal.SIGINT)


def interrupted_twice(steps, callback):
    press_ctrl_c()
    steps[0] += 1
    if callback.function:
        call(callback, 0)
    steps[0] += 1


@pytest.mark.parametrize(("calls_back", "steps_taken"), [(False, 2), (True, 1)])
def test_ctrl_c_stops_an_interpreted_kernel_only_where_it_would_stop_a_compiled_one(
    calls_back, steps_taken, monkeypatch
):
    monkeypatch.setattr(pacing.allowance, "is_spent", False)
    monkeypatch.setattr(pacing, "MODE", "never")
    callback, steps = bind_python(lambda number: 0), np.zeros(1)
    callback.function *= calls_back
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run_kernel(interpreted.run, interrupted_twice, (steps, callback), {})
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert steps[0] == steps_taken


def test_arithmetic_structs_and_hooks_behave_alike():
    compiled = json.loads(run(HERE / "corners.py", mode="always"))
    assert json.loads(run(HERE / "corners.py", mode="never")) == compiled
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
    assert "index 3 is out of bounds" in run(faulty, mode="", NUMBA_DISABLE_JIT="1")


def test_the_debugger_stops_inside_a_kernel(tmp_path):
    faulty = tmp_path / "faulty.py"
    faulty.write_text(FAULTY + "last(np.zeros(3))")
    typed = "break 8\ncontinue\nprint('place is', place)\nquit\n"
    assert "place is 3" in run("-m", "pdb", faulty, mode="never", typed=typed)
