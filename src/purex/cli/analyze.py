"""Give the verdict on data that is already collected, however its arms were chosen."""

from __future__ import annotations

import argparse
import gc
import itertools
from collections.abc import Mapping
from typing import Any

from purex.analysis.analyst import Analyst
from purex.cli.inputs import add_problem_options, add_table_options, read_inputs
from purex.cli.options import add_shared
from purex.cli.output import Output, progress, warn
from purex.cli.verdicts import check_target, present, write_report
from purex.errors import InputError
from purex.files.tables import Dataset
from purex.report.groups import Verdicts
from purex.report.json import JsonList
from purex.report.page import group_page
from purex.report.showing import finding_of
from purex.report.spool import Spool
from purex.report.verdict import Finding, fields
from purex.report.wording import paragraph

# Building a test's problem leaves some 30 kB of garbage in a few objects that refer to each other.
# The collector counts objects, not bytes, and a command lets it wait long.
_TESTS_BETWEEN_COLLECTIONS = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", metavar="DATA", help="a table (CSV, xlsx, JSON, Parquet), or an evaluation's logs"
    )
    parser.add_argument("more_data", metavar="LOG", nargs="*", help="more logs of the evaluation")
    parser.add_argument("--problem", help="a problem file (default: which arm is best?)")
    parser.add_argument("--by", metavar="COLUMN", help="analyse each value as a separate test")
    parser.add_argument(
        "--about",
        choices=("population", "items"),
        help="with shared items: a verdict on where they came from (the default), or on just these",
    )
    add_shared(parser, "control", "delta", "stopping", "projector", "report")
    add_problem_options(parser)
    add_table_options(parser)


def execute(options: argparse.Namespace) -> Output:
    check_target(options.report, options)
    description, source, tests = read_inputs(options, options.by)
    settings = options.delta, options.stopping, options.projector, options.control, options.about
    analyst = Analyst(description, source, *settings)
    if options.by is not None:
        return _analyze_each(analyst, tests, options)
    return present(finding_of(analyst.result(tests[None])[1]), options)


def _analyze_each(
    analyst: Analyst, tests: Mapping[Any, Dataset], options: argparse.Namespace
) -> Output:
    """The verdict on every test.

    The output waits on disk until the last test is done. So memory does not grow with the number
    of tests, and nothing has been printed if one of them ends the command with an error.
    """
    verdicts = Verdicts(options.by)
    json_rows = JsonList()
    refusals = Spool[str]()
    with progress(len(tests), "tests") as bar:
        for done, (test, data) in enumerate(tests.items(), 1):
            try:
                structure, result = analyst.result(data)
            except InputError as error:
                refusal = f"{options.by} {test}: {error}"
                # A test with a lone arm is no reason to withhold the others. Any other fault is.
                if len(data.arms) > 1:
                    raise InputError(refusal) from None
                refusals.append(refusal)
                json_rows.append(
                    {"group": test, "answer": None, "decided": False, "error": str(error)}
                )
            else:
                finding = Finding(structure, result, result.arms, result.item_names)
                verdicts.add(test, finding)
                if options.json:
                    json_rows.append({"group": test, **fields(finding)})
            if done % _TESTS_BETWEEN_COLLECTIONS == 0:
                gc.collect(0)
            bar.update()
    if not verdicts:
        raise InputError(next(iter(refusals)))
    for refusal in refusals:
        warn(f"No verdict for {refusal}")
    if options.report is not None:
        write_report(options.report, group_page(verdicts))
    reading = ["", paragraph(verdicts.first.result.source)]
    return Output(itertools.chain(verdicts.text_lines(), reading), json_rows)
