"""Test a problem's structure against the contract, on generated examples. Exits 1 on a failure."""

from __future__ import annotations

import argparse
import textwrap
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from purex.cli.options import add_shared
from purex.cli.output import Output, progress

if TYPE_CHECKING:
    from purex.testing import CheckResult

# Checks with these statuses are only counted.
_UNLISTED = ("not applicable", "not run")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("problem", metavar="PROBLEM", help="a problem file; its means are optional")
    parser.add_argument("--slow", action="store_true", help="also simulate the error rate")
    parser.add_argument(
        "--effort",
        type=float,
        default=1.0,
        metavar="X",
        help="try this many times the usual number of examples",
    )
    parser.add_argument(
        "--only", action="append", metavar="CHECK", help="run just this check; may be repeated"
    )
    add_shared(parser, "seed", default=0, help="chooses the examples (default: 0)")


def execute(options: argparse.Namespace) -> Output:
    from purex.files.problem import read_problem
    from purex.testing import run_checks

    _keep_folder_clean()
    problem = read_problem(options.problem)
    pending = run_checks(
        problem.structure,
        seed=options.seed,
        effort=options.effort,
        around=[] if problem.truth is None else [problem.truth],
        checks=options.only,
        slow=options.slow,
    )
    results = []
    with progress(None, "checks") as bar:
        for result in pending:
            results.append(result)
            bar.update()
    passed = not any(result.failed for result in results)
    return Output(_text(results), {"passed": passed, "checks": results}, status=0 if passed else 1)


def _keep_folder_clean() -> None:
    """hypothesis would otherwise leave a folder of its own wherever the command is run."""
    import platformdirs
    from hypothesis.configuration import set_hypothesis_home_dir

    set_hypothesis_home_dir(Path(platformdirs.user_cache_dir("purex"), "hypothesis"))


def _text(results: list[CheckResult]) -> str:
    from purex.printing import printable

    lines = [_row(result) for result in results if result.status not in _UNLISTED]
    for result in filter(_needs_attention, results):
        lines += ["", result.check, *textwrap.indent(result.message, "  ").split("\n")]
    counts = Counter(result.status for result in results)
    if counts["warning"] > 1:
        counts["warnings"] = counts.pop("warning")
    lines += ["", ", ".join(f"{count} {status}" for status, count in counts.items()) + "."]
    return "\n".join(printable(line.rstrip()) for line in lines)


def _row(result: CheckResult) -> str:
    if _needs_attention(result):
        return f"{result.status.upper():<18}{result.check}"
    return f"{result.status:<18}{result.check:<32}{result.message}"


def _needs_attention(result: CheckResult) -> bool:
    """Whether the result is explained in full, below the table."""
    return result.failed or result.status == "warning"
