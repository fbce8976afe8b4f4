"""Repeat an experiment on the problem's means, and compare sampling rules and values of delta."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from purex.cli.options import add_shared
from purex.cli.output import Output
from purex.cli.workers import add_worker_options, run_counter, workers
from purex.errors import InputError

if TYPE_CHECKING:
    from purex.report.comparison import Comparison

_TABLES = (".csv", ".tsv", ".md", ".tex")


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def _numbers(text: str) -> list[float]:
    try:
        return [float(word) for word in _words(text)]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not numbers separated by commas") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("problem", metavar="PROBLEM", help="a problem file with means or theta")
    add("--runs", type=float, default=100, metavar="N", help="of each rule (default: 100)")
    add(
        "--sampling",
        type=_words,
        default=[None],
        metavar="RULES",
        help="sampling rules, separated by commas (default: fws-guarded)",
    )
    add(
        "--delta",
        type=_numbers,
        default=[0.01],
        metavar="DELTAS",
        help="error probabilities, separated by commas (default: 0.01)",
    )
    add_shared(parser, "stopping", "seed", "projector")
    add_shared(parser, "budget", default=1e7, help="end a run undecided here (default: 1e7)")
    add_worker_options(parser, "1")
    add("--out", metavar="FOLDER", help="keep finished runs here, and go on from those it holds")
    add(
        "--export",
        action="append",
        default=[],
        metavar="FILE",
        help=f"also write the table, as {', '.join(_TABLES)}; may be repeated",
    )
    add("--plot", metavar="FILE", help="draw the comparison, as .png, .pdf or .svg")
    add(
        "--panels",
        type=_words,
        metavar="NAMES",
        help="what to draw: some of times,allocation,growth,evidence,forced,pieces",
    )


def execute(options: argparse.Namespace) -> Output:
    with workers(options, 1) as executor, run_counter() as progress:  # they load meanwhile
        from purex.cli.targets import check_replaceable
        from purex.files.problem import read_problem
        from purex.report.comparison import compare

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
    from purex.cli.targets import check_replaceable

    for file in options.export:
        if Path(file).suffix.lower() not in _TABLES:
            raise InputError(f"--export {file}: the name must end in {', '.join(_TABLES)}.")
    if options.plot is not None:
        from purex.report import panels, plots

        plots.check_can_plot(options.plot)
        panels.check_panels(panels.PANELS if options.panels is None else options.panels)
    elif options.panels is not None:
        raise InputError("--panels goes with --plot FILE.")
    for file in [*options.export, *filter(None, [options.plot])]:
        folder = Path(file).resolve().parent
        is_out = options.out is not None and folder == Path(options.out).resolve()
        if Path(file).is_dir() or not (is_out or (folder.is_dir() and os.access(folder, os.W_OK))):
            raise InputError(
                f"{file} cannot be written: it needs a folder that exists, and a name."
            )
        check_replaceable(file)


def _export(comparison: Comparison, path: Path, arms: tuple[str, ...]) -> None:
    from purex.cli.targets import check_replaceable, save_output
    from purex.files.tables.write import write_rows

    suffix = path.suffix.lower()
    if suffix in (".md", ".tex"):
        text = comparison.to_markdown() if suffix == ".md" else comparison.to_latex()
        save_output(path, [text.encode()])
    else:
        check_replaceable(path)
        write_rows(path, *comparison._header_and_cells(arms))
