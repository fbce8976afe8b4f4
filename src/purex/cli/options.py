"""The options that several commands share."""

from __future__ import annotations

import argparse
from typing import Any

#: A simulated run gives up after this many samples, since on a tie it would never end.
DEFAULT_BUDGET = 10**7

# These are the settings of `add_argument` for each option.
_SHARED: dict[str, dict[str, Any]] = {
    "delta": {
        "type": float,
        "default": 0.01,
        "help": "the largest acceptable probability of a wrong answer (default: 0.01)",
    },
    "seed": {"type": int, "help": "makes the result repeatable"},
    "budget": {
        "type": float,
        "metavar": "N",
        "help": "give up, undecided, after this many samples",
    },
    "max-cost": {
        "type": float,
        "metavar": "COST",
        "help": "give up, undecided, rather than spend more than this",
    },
    "sampling": {"metavar": "RULE", "help": "the sampling rule (default: the best suited)"},
    "stopping": {"metavar": "RULE", "help": "the stopping rule (default: the best suited)"},
    "projector": {
        "choices": ("auto", "constraints", "cvxpy"),
        "default": "auto",
        "help": "'constraints' ignores closed forms; 'cvxpy' solves every piece with cvxpy",
    },
    "control": {
        "metavar": "NAME",
        "help": "also give each arm's difference from this arm, and its relative lift",
    },
    "report": {"metavar": "FILE", "help": "also write the verdict as an HTML page"},
}


def add_shared(parser: argparse.ArgumentParser, *names: str, **changes: Any) -> None:
    """Add these options. `changes` replaces settings such as `default`."""
    for name in names:
        parser.add_argument(f"--{name}", **{**_SHARED[name], **changes})
