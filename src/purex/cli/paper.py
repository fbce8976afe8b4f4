"""Run the experiments of "Fast Pure Exploration via Frank-Wolfe", beside the published figures."""

from __future__ import annotations

import argparse
import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from purex.cli.output import Output, warn
from purex.cli.workers import add_worker_options, run_counter, workers
from purex.errors import InputError, PluginError, suggestion

if TYPE_CHECKING:
    from purex.paper.experiments import Instance
    from purex.paper.replay import Replay
    from purex.paper.tables import PaperTable

# With --quick, this share of the paper's runs is played.
_QUICK_SHARE = 0.15

# The command writes these files in its folder.
_TABLES = ("tables.md", "tables.tex")
_FIGURES = ("stopping-times.png", "allocations.png", "rounds.png", "l1-means.png")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--quick", action="store_true", help="play 15%% of the paper's runs")
    size.add_argument("--runs", type=int, metavar="N", help="play N runs of each rule")
    parser.add_argument(
        "--only", metavar="NAMES", help="some of bernoulli,gaussian,linear,threshold,l1,l2"
    )
    parser.add_argument("--seed", type=int, default=0, help="(default: 0)")
    parser.add_argument(
        "--out",
        default="purex-paper",
        metavar="FOLDER",
        help="for the tables, the figures, and the runs, which are not repeated "
        "(default: purex-paper)",
    )
    add_worker_options(parser, default_jobs=0)


def execute(options: argparse.Namespace) -> Output:
    # The workers start first, so that they load purex while this process does.
    with workers(options) as executor, run_counter() as progress:
        from purex.paper.replay import replay
        from purex.paper.tables import as_text, tables_of
        from purex.simulation.checkpoint import Checkpoint

        instances = _instances(options.only)
        _check_folder(Path(options.out))
        share = _QUICK_SHARE if options.quick else 1
        runs = {
            instance: round(share * instance.runs) if options.runs is None else options.runs
            for instance in instances
        }
        with contextlib.closing(Checkpoint(options.out)) as checkpoint:
            replays = replay(runs, options.seed, executor, checkpoint, progress)
    tables = tables_of(replays)
    files = [str(file) for file in _write(replays, tables, Path(options.out))]
    data = [
        {"table": table.number, "title": table.title, "rows": table.rows, "notes": table.notes}
        for table in tables
    ]
    text = f"{as_text(tables)}\n\nWritten:\n" + "\n".join(f"  {file}" for file in files)
    return Output(text, {"seed": options.seed, "tables": data, "files": files})


def _instances(only: str | None) -> list[Instance]:
    """The instances that --only names, in the paper's order."""
    from purex.paper.experiments import INSTANCES

    names = list(INSTANCES) if only is None else only.split(",")
    for name in names:
        if name not in INSTANCES:
            raise InputError(f"Unknown experiment {name!r}. {suggestion(name, INSTANCES)}")
    return [make() for name, make in INSTANCES.items() if name in names]


def _check_folder(folder: Path) -> None:
    """Refuse a folder in which one of the names to be written is taken by somebody's own file."""
    from purex.report.targets import check_replaceable

    for name in (*_TABLES, *_FIGURES):
        check_replaceable(folder / name)


def _write(replays: list[Replay], tables: list[PaperTable], folder: Path) -> list[Path]:
    """Write the tables, and the figures if matplotlib is there. Return the files."""
    from purex.files.saving import save_bytes
    from purex.paper.figures import draw_figures
    from purex.paper.tables import as_latex, as_markdown
    from purex.report.plots import check_can_plot

    _check_folder(folder)
    files = [folder / name for name in _TABLES]
    for file, text in zip(files, (as_markdown(tables), as_latex(tables)), strict=True):
        save_bytes(file, text.encode())
    try:
        check_can_plot(None)
    except PluginError as error:
        warn(f"No figures were drawn. {error}")
        return files
    return [*files, *draw_figures(replays, folder)]
