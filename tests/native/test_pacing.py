"""Small jobs are not compiled, and large ones are, with a line that shows how far that has come."""

import io
import os
import re
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import purex
from purex.families.distributions import bernoulli
from purex.native import assistant, cache, pacing, progress
from purex.projection.projector import Projector

EXAMPLES = Path(__file__).parents[2] / "examples"


def python(folder, code, **variables):
    settings = {"PUREX_CACHE_DIR": str(folder), "PUREX_COMPILE": "", **variables}
    return subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | settings,
        capture_output=True,
        text=True,
        cwd=folder,
    )


FIRST_COMMANDS = f"""
from pathlib import Path
from purex.cli.main import main

problem = {str(EXAMPLES / "best-arm.toml")!r}
Path("counts.csv").write_text("variant,visitors,conversions\\nA,5000,250\\nB,5000,400\\n")
assert main(["analyze", "counts.csv"]) == 0
assert main(["start", problem, "trial.db"]) == 0
assert main(["ask", "trial.db"]) == 0
assert main(["tell", "trial.db", "1", "0"]) == 0
main(["run", problem, "--budget", "100"])
"""


def test_the_first_commands_compile_nothing(tmp_path):
    finished = python(tmp_path, FIRST_COMMANDS)
    assert finished.returncode == 0, finished.stderr
    assert "compiling" not in finished.stderr
    assert not list(tmp_path.glob("*/*.kernel"))


# These stand for purex's own kernels. The callee has too many branches to be copied.
OWN_KERNELS = """
import sys
import numpy as np
from purex.native import pacing, symbols
from purex.native.kernels import kernel

own = {"__name__": "purex.made_up", "kernel": kernel}
branches = "".join(f"    while x[{i}] > 1.0: x[{i}] *= 0.5\\n" for i in range(20))
exec(f"@kernel\\ndef callee(x):\\n{branches}    return x[0]", own)
exec("@kernel\\ndef caller(x): return callee(x) + 1.0", own)
caller, callee = own["caller"], own["callee"]
"""
HOW_IT_RAN = """
print(caller(np.full(20, 3.0)), len(caller.overloads), len(caller.stats.cache_hits))
"""


def test_a_job_is_compiled_once_it_is_large_and_the_cache_then_serves_small_ones(tmp_path):
    small = OWN_KERNELS + HOW_IT_RAN
    large = OWN_KERNELS + "pacing.expect_a_large_job()" + HOW_IT_RAN
    assert python(tmp_path, small).stdout.split() == ["1.75", "0", "0"]
    assert python(tmp_path, large, PUREX_COMPILE="never").stdout.split() == ["1.75", "0", "0"]
    compiling = python(tmp_path, large)
    assert compiling.stdout.split() == ["1.75", "1", "0"]
    assert "compiling for this machine" in compiling.stderr
    assert python(tmp_path, small).stdout.split() == ["1.75", "1", "1"]


def test_a_cached_caller_survives_the_loss_of_its_callee(tmp_path):
    code = OWN_KERNELS + HOW_IT_RAN
    code += "print(symbols.is_called_by_symbol(*(c.library for c in callee.overloads.values())))"
    assert python(tmp_path, code, PUREX_COMPILE="always").stdout.split()[2:] == ["0", "True"]
    (callee,) = (file for file in tmp_path.glob("*/*") if b"caller" not in file.read_bytes())
    callee.unlink()
    assert python(tmp_path, code).stdout.split() == ["1.75", "1", "1", "True"]


def test_a_kernel_that_is_handed_millions_of_numbers_is_compiled(tmp_path):
    code = OWN_KERNELS + HOW_IT_RAN.replace("20", "2_000_000")
    assert python(tmp_path, code).stdout.split() == ["1.75", "1", "0"]


def test_an_answer_with_very_many_pieces_is_a_large_job(monkeypatch):
    few, many = (Projector(purex.TopM(n, n // 2)) for n in (100, 600))
    monkeypatch.setattr(pacing, "MODE", "auto")
    monkeypatch.setattr(pacing.allowance, "is_spent", False)
    few.load(few.structure.answer(np.arange(100.0)))
    assert not pacing.allowance.is_spent
    many.load(many.structure.answer(np.arange(600.0)))
    assert pacing.allowance.is_spent


@pytest.fixture
def on_a_new_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PUREX_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(pacing, "MODE", "auto")


def is_spent_after(*seconds):
    allowance = pacing.Allowance()
    for each in seconds:
        allowance.charge(each)
    return allowance.is_spent


def test_a_process_interprets_for_five_seconds(on_a_new_machine):
    assert not is_spent_after(*np.full(49, 0.1))
    assert is_spent_after(*np.full(51, 0.1))


def test_middling_jobs_add_up_to_compiling_and_tiny_ones_never_do(on_a_new_machine):
    assert not any(is_spent_after(0.9) for _ in range(100))
    assert [is_spent_after(3.5) for _ in range(11)] == [False] * 9 + [True, False]


def test_a_cache_that_cannot_be_written_is_no_obstacle(on_a_new_machine, monkeypatch):
    monkeypatch.setenv("PUREX_CACHE_DIR", f"{__file__}/not-a-folder")
    assert not is_spent_after(2.0) and is_spent_after(6.0)


def test_an_unknown_mode_is_refused(monkeypatch):
    monkeypatch.setenv("PUREX_COMPILE", "yes")
    with pytest.raises(ValueError, match="PUREX_COMPILE must be auto, always or never; got 'yes'"):
        pacing._read_mode()


@pytest.mark.parametrize("is_terminal", [True, False])
def test_the_progress_line_counts_functions(monkeypatch, is_terminal):
    stderr = io.StringIO()
    stderr.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stderr)
    monkeypatch.setattr(progress, "count_kernels", iter([(0, 2), (1, 2)]).__next__)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0.0)
    line = progress.ProgressLine()
    with line.kept():
        line.update()
        line.update()
    written = stderr.getvalue()
    assert re.findall(r"(\d) of 2 functions", written) == ["0", "1"]
    assert written.count("compiling for this machine") == 1
    # A terminal's line is wiped at the end, and a log gets no carriage return.
    assert written.endswith(" \r") if is_terminal else "\r" not in written


def test_a_user_with_no_home_folder_has_no_cache(on_a_new_machine, monkeypatch):
    def no_home(name):
        raise RuntimeError("Could not determine home directory.")

    monkeypatch.delenv("PUREX_CACHE_DIR")
    monkeypatch.setattr(cache.platformdirs, "user_cache_dir", no_home)
    assert is_spent_after(6.0) and not cache.folder().exists()


def test_what_the_assistant_compiles_is_what_its_parent_looks_for(on_a_new_machine):
    formula, takes = bernoulli._variance, (numba.float64,) * 4
    assert not formula._is_cached(takes)
    assert assistant._start([(formula, takes)]).wait() == 0
    assert formula._is_cached(takes)


def test_an_assistant_that_cannot_start_is_done_without(tmp_path, monkeypatch):
    monkeypatch.setattr(assistant, "_would_help", lambda: True)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    done = []
    with assistant.assisted([(bernoulli._variance, ())] * 4):
        done.append("compiling")
    assert done == ["compiling"]


@pytest.mark.parametrize(("length", "n_started"), [(0, 0), (3, 0), (4, 1)])
def test_no_assistant_is_started_for_a_short_list(monkeypatch, length, n_started):
    started = []
    monkeypatch.setattr(assistant, "_would_help", lambda: True)
    monkeypatch.setattr(assistant, "_start", started.append)
    with assistant.assisted([None] * length):
        assert len(started) == n_started
