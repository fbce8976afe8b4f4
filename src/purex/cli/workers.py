"""The options that say where runs are played, and the bar that follows them."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import Executor

from purex.cli.output import progress, warn
from purex.errors import InputError
from purex.native.machine import cores
from purex.simulation.cluster import dask_workers
from purex.simulation.executors import local_workers


def add_worker_options(parser: argparse.ArgumentParser, default_jobs: int) -> None:
    """Add --jobs and --scheduler, of which only one may be given."""
    # If --jobs itself had the default, argparse could not tell whether it had been given.
    parser.set_defaults(default_jobs=default_jobs)
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--jobs",
        type=int,
        metavar="J",
        help=f"processes on this machine; 0 means one for each core (default: {default_jobs})",
    )
    where.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on this Dask scheduler's workers"
    )


@contextlib.contextmanager
def workers(options: argparse.Namespace) -> Iterator[Executor | None]:
    """The executor that the options ask for, or None to play the runs in this process."""
    if options.scheduler is not None:
        with dask_workers(options.scheduler) as (executor, threads):
            if not threads:
                warn("The scheduler has no workers yet. Waiting for one.")
            yield executor
        return
    jobs = options.default_jobs if options.jobs is None else options.jobs
    if jobs < 0:
        raise InputError(f"--jobs must be at least 0; got {jobs}.")
    # More processes than cores would only take memory. Two are always allowed, to try them out.
    with local_workers(min(jobs or cores(), max(cores(), 2))) as pool:
        yield pool


@contextlib.contextmanager
def run_counter() -> Iterator[Callable[[int, int], None]]:
    """A function of the runs done and the runs wanted, which moves a progress bar."""
    with progress(None, "runs") as bar:

        def advance(done: int, wanted: int) -> None:
            if bar.total is None:
                # Runs that a checkpoint already holds must not count toward the bar's speed.
                bar.total = wanted
                bar.initial = bar.n = bar.last_print_n = done
                if done:
                    warn(f"{done:,} of {wanted:,} runs are already finished.", "note")
            bar.update(done - bar.n)

        yield advance
