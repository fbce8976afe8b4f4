"""A plugin may mix numba's own decorators with purex's kernels."""

import math
import os
import subprocess
import sys

import pytest

import purex
from purex.native.callbacks import bind
from purex.projection.projector import Projector

PLUGIN = """
import numba
import numpy as np
import purex
from numba.extending import overload
from purex.compiled import ClosedForm, kernel, surpass
from purex.projection.projector import Projector

def same(x):
    return x

# With this in it, the kernel has no snapshot, so it calls the very function that numba caches.
overload(same)(lambda x: lambda x: x)

@numba.njit(cache=True)
def helper(p, rival):
    surpass(p, rival, p.rows[0, :1], 0.0, 1.0)

@DECORATOR
def project(p, piece):
    helper(p, same(p.rows[piece, 1]))

class Two(purex.Structure):
    def answer(self, mu):
        return int(np.argmax(mu))

    def pieces(self, answer):
        return [1 - answer]

    def constraints(self, answer, rival, lam):
        return [lam[rival] >= lam[answer]]

    def closed_form(self):
        return ClosedForm(project=project, rows=lambda answer: [[answer, 1 - answer]])

projector = Projector(Two(2, purex.Bernoulli()))
projector.load(0)
projector.set_inputs([1, 1], [0.6, 0.4])
print(projector.solve(0).value, len(helper.stats.cache_hits))
"""


def cache_hits_of_helper(plugin, decorator, mode):
    """Run the plugin in a new process, and check its projection against the formula."""
    plugin.write_text(PLUGIN.replace("DECORATOR", decorator))
    # numba's cache is for one time of the file.
    os.utime(plugin, (1, 1))
    process = subprocess.run(
        [sys.executable, plugin],
        env=os.environ | {"PUREX_COMPILE": mode},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    value, hits = process.stdout.split()
    assert float(value) == pytest.approx(2 * (0.6 * math.log(1.2) + 0.4 * math.log(0.8)))
    return int(hits)


def test_an_njit_helper_is_interpreted_with_its_kernel(tmp_path):
    cache_hits_of_helper(tmp_path / "plugin.py", "kernel", "never")


def test_an_njit_closed_form_can_be_loaded_from_the_cache_of_numba(tmp_path):
    hits = [cache_hits_of_helper(tmp_path / "plugin.py", "numba.njit", "auto") for _ in range(2)]
    assert hits == [0, 1]


def test_a_plain_function_is_refused():
    def project(p, piece):
        pass

    with pytest.raises(purex.StructureError, match="project must be a kernel"):
        bind(project, Projector(purex.BestArm(2)).p)
