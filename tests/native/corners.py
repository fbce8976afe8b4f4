"""Prints, as JSON, what kernels do where Python's own rules differ from the compiled ones."""

import gc
import json
import math
import weakref
from math import log

import numpy as np

from purex.arrays import Ints
from purex.native.callbacks import bind, bind_python, call_from_python, run_kernel
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct

ZERO = 0.0


class Leaf(Struct):
    value: float
    count: int
    flag: bool
    bits: Ints


class Tree(Struct):
    left: Leaf
    right: Leaf
    chosen: Leaf


@inline
def inverse(x):
    return 1.0 / float(x)


@kernel
def division(leaf, zero):
    return 1.0 / leaf.value, ZERO / ZERO, inverse(zero), 1 / len(leaf.bits), 1 // leaf.count


@kernel
def outside_domains(zero):
    huge = zero + 1e200
    return math.log(zero), math.sqrt(-huge), math.exp(huge), math.lgamma(zero), log(zero), huge**2


@kernel
def wrapping(leaf):
    for place in range(64):
        leaf.bits[0] = 1 << place
    return leaf.bits[0], leaf.count + 1


@kernel
def bools(leaf):
    leaf.flag = leaf.value == 0.0
    return leaf.flag, leaf.value < 1.0


@kernel
def choose_right(tree, number):
    tree.chosen = tree.left  # It is unset.
    tree.chosen = tree.right
    tree.chosen.value += 0.5 * number


def nested():
    tree = Tree(right=Leaf(value=1.0))
    call_from_python(bind(choose_right, tree), 3)
    return tree.right.value


def callback():
    """Python that a kernel calls sees Python's numbers, even after it enters a kernel itself."""
    leaf = Leaf()
    seen = []

    def look(number):
        bools(leaf)
        seen.extend([type(number).__name__, type(leaf.value).__name__, np.geterr()["divide"]])
        return number + 1

    return run_kernel(call_from_python, bind_python(look), 7), seen


def exception():
    try:
        return run_kernel(call_from_python, bind_python({}.__getitem__), 3)
    except KeyError as error:
        return error


def freed():
    """Dropping a hook frees its state and its Python function."""
    tree = Tree(right=Leaf())

    def python(number):
        return number

    call_from_python(bind(choose_right, tree), 0)
    call_from_python(bind_python(python), 0)
    references = [weakref.ref(tree), weakref.ref(python)]
    del tree, python
    gc.collect()
    return all(reference() is None for reference in references)


if __name__ == "__main__":
    results = {
        "division": division(Leaf(), 0),
        "math": outside_domains(0.0),
        "wrapping": wrapping(Leaf(count=2**63 - 1, bits=np.zeros(1, np.int64))),
        "bools": bools(Leaf()),
        "nested": nested(),
        "callback": callback(),
        "exception": exception(),
        "freed": freed(),
    }
    print(json.dumps({name: repr(result) for name, result in results.items()}))
