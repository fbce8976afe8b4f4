"""Repeat an experiment on the problem's means, and compare sampling rules and values of delta."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from purex.cli.options import DEFAULT_BUDGET, add_shared
from purex.cli.output import Output
from purex.cli.workers import add_worker_options, run_counter, workers
from purex.errors import InputError

if TYPE_CHECKING:
    from purex.report.comparison import Comparison

# The table can be exported to a file whose name ends in one of these.
_TABLE_SUFFIXES = (".csv", ".tsv", ".md", ".tex")


def _words(text: str) -> list[str]:
    """The items of an option that takes a list with commas."""
    return [word.strip() for word in text.split(",") if word.strip()]


def _numbers(text: str) -> list[float]:
    """As `_words`, for numbers."""
    try:
        return [float(word) for word in _words(text)]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not numbers separated by commas") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("problem", metavar="PROBLEM", help="a problem file with means or theta")
    parser.add_argument(
        "--runs", type=float, default=100, metavar="N", help="of each rule (default: 100)"
    )
    parser.add_argument(
        "--sampling",
        type=_words,
        default=[None],
        metavar="RULES",
        help="sampling rules, separated by commas (default: the one that serves best)",
    )
    parser.add_argument(
        "--delta",
        type=_numbers,
        default=[0.01],
        metavar="DELTAS",
        help="error probabilities, separated by commas (default: 0.01)",
    )
    add_shared(parser, "stopping", "seed", "projector", "max-cost")
    add_shared(
        parser, "budget", default=DEFAULT_BUDGET, help="end a run undecided here (default: 1e7)"
    )
    add_worker_options(parser, default_jobs=1)
    parser.add_argument(
        "--out", metavar="FOLDER", help="keep finished runs here, and go on from those it holds"
    )
    parser.add_argument(
        "--export",
        action="append",
        default=[],
        metavar="FILE",
        help=f"also write the table, as {', '.join(_TABLE_SUFFIXES)}; may be repeated",
    )
    parser.add_argument("--plot", metavar="FILE", help="draw the comparison, as .png, .pdf or .svg")
    parser.add_argument(
        "--panels",
        type=_words,
        metavar="NAMES",
        help="what to draw: some of times,allocation,growth,evidence,forced,pieces",
    )


def execute(options: argparse.Namespace) -> Output:
    # The workers start first, so that they load purex while this process does.
    with workers(options) as executor, run_counter() as progress:
        from purex.files.problem import read_problem
        from purex.report.comparison import compare
        from purex.report.targets import check_replaceable

        problem = read_problem(options.problem)
        _check_outputs(options)
        comparison = compare(
            problem.structure,
            problem.require_truth(),
            options.sampling,
            options.delta,
            options.runs,
            options.seed,
            options.budget,
            executor,
            stopping=options.stopping,
            projector=options.projector,
            costs=problem.costs,
            max_cost=options.max_cost,
            out=options.out,
            progress=progress,
        )
    for file in options.export:
        _export(comparison, Path(file), problem.arms)
    if options.plot is not None:
        check_replaceable(options.plot)
        comparison.plot(options.plot, options.panels, arms=problem.arms)
    return Output("" if options.json else str(comparison), comparison.rows())


def _check_outputs(options: argparse.Namespace) -> None:
    """A sweep can be long, so find out now if its results could not be written."""
    for file in options.export:
        if Path(file).suffix.lower() not in _TABLE_SUFFIXES:
            raise InputError(f"--export {file}: the name must end in {', '.join(_TABLE_SUFFIXES)}.")
    if options.plot is not None:
        from purex.report import plots
        from purex.report.comparison import panels

        plots.check_can_plot(options.plot)
        panels.check_panels(panels.PANELS if options.panels is None else options.panels)
    elif options.panels is not None:
        raise InputError("--panels goes with --plot FILE.")
    for file in [*options.export, *filter(None, [options.plot])]:
        _check_writable(file, options.out)


def _check_writable(file: str, out: str | None) -> None:
    """Refuse a file that cannot be written. The folder `out` need not exist, as it will be made."""
    from purex.report.targets import check_replaceable

    folder = Path(file).resolve().parent
    will_be_made = out is not None and folder == Path(out).resolve()
    is_writable = folder.is_dir() and os.access(folder, os.W_OK)
    if Path(file).is_dir() or not (will_be_made or is_writable):
        raise InputError(f"{file} cannot be written: it needs a folder that exists, and a name.")
    check_replaceable(file)


def _export(comparison: Comparison, path: Path, arms: tuple[str, ...]) -> None:
    """Write the table, in the format that the name ends in."""
    from purex.files.tables.write import write_rows
    from purex.report.targets import check_replaceable, save_output

    suffix = path.suffix.lower()
    if suffix in (".md", ".tex"):
        text = comparison.to_markdown() if suffix == ".md" else comparison.to_latex()
        save_output(path, [text.encode()])
    else:
        check_replaceable(path)
        write_rows(path, *comparison._header_and_cells(arms))
