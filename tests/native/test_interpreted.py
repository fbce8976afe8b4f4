"""Interpreted kernels give the same results as compiled ones, to the last bit."""

import ast
import importlib
import json
import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import purex
from purex.native import interpreted, pacing
from purex.native.callbacks import bind_python, call, call_from_python, run_kernel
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
        found[i, 5] = math.pow(x[i], i % 40 - 20)
        found[i, 6] = x[i] ** 0.3


def test_powers_and_special_functions_round_alike():
    x = np.random.default_rng(0).uniform(0, 30, 5000)
    compiled, plain = np.zeros((2, len(x), 7))
    rounded_differently_by_python(x, compiled)
    interpreted.run(rounded_differently_by_python.py_func, (x, plain), {})
    assert np.array_equal(compiled, plain)


def powers_in_kernels():
    """Each `**` of purex's kernels, with the text of its place and the names that it can see."""
    root = Path(purex.__file__).parent
    for path in root.rglob("*.py"):
        source = path.read_text(encoding="utf-8")
        if "**" not in source or not ("@kernel" in source or "@inline" in source):
            continue
        module = importlib.import_module(".".join(path.relative_to(root.parent).parts)[:-3])
        for function in ast.parse(source).body:
            if {"kernel", "inline"} & set(
                map(ast.unparse, getattr(function, "decorator_list", []))
            ):
                floats = [
                    each.arg
                    for each in function.args.args
                    if each.annotation is not None and ast.unparse(each.annotation) == "float"
                ]
                names = vars(module) | dict.fromkeys(floats, math.pi)
                for node in ast.walk(function):
                    if isinstance(getattr(node, "op", None), ast.Pow):
                        yield node, f"{path.name}:{node.lineno}", names


def test_kernels_hold_only_powers_that_round_alike():
    """numba multiplies for any whole exponent, and LLVM replaces a few constant ones."""

    def known(node, names):
        try:
            return eval(ast.unparse(node), names)
        except NameError:
            return None

    found = list(powers_in_kernels())
    assert len(found) > 30
    for node, place, names in found:
        is_binary = isinstance(node, ast.BinOp)
        left, right = (node.left, node.right) if is_binary else (node.target, node.value)
        base, exponent = known(left, names), known(right, names)
        is_literal = isinstance(right, ast.Constant) and type(exponent) is int
        is_general = type(exponent) is float and exponent not in (-1.0, -0.5, 0.5, 2.0)
        is_exact = exponent is None and type(base) is float and math.log2(base).is_integer()
        assert is_literal or is_general or is_exact, f"{place}: use math.pow or math.sqrt"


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


def hand_over(callback):
    call_from_python(callback, 0)


def test_python_called_by_compiled_code_does_not_notice_the_interpreter_above(monkeypatch):
    monkeypatch.setattr(pacing.allowance, "is_spent", True)
    seen = []

    def look(number):
        seen.append(np.geterr())
        press_ctrl_c()
        seen.append("not interrupted")

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run_kernel(interpreted.run, hand_over, (bind_python(look),), {})
    finally:
        signal.signal(signal.SIGINT, before)
    assert seen == [np.geterr()]


def test_ctrl_c_ends_the_compiling_that_an_interpreted_kernel_began(monkeypatch):
    monkeypatch.setattr(pacing.allowance, "is_spent", True)

    @kernel
    def step(steps):
        steps[0] += 1

    def interrupted(steps):
        press_ctrl_c()
        step(steps)
        step(steps)

    steps = np.zeros(1)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            interpreted.run(interrupted, (steps,), {})
    finally:
        signal.signal(signal.SIGINT, before)
    assert steps[0] == 2 and not step.overloads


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
