"""Give the verdict on data that is already collected, however its arms were chosen."""

from __future__ import annotations

import argparse
import dataclasses
import gc
from collections.abc import Mapping
from typing import Any

import numpy as np

from purex import registry
from purex.arrays import Floats
from purex.cli.inputs import add_problem_options, add_table_options, read_inputs
from purex.cli.options import add_shared
from purex.cli.output import Output, progress, warn
from purex.cli.rows import rows_in
from purex.cli.verdicts import check_target, present, write_report
from purex.engine.diagnostics import Context
from purex.engine.diagnostics.drift import new_timeline, record_rows
from purex.engine.outlook import remaining_samples
from purex.engine.result import result_of
from purex.errors import InputError
from purex.estimation.repeats import count_rows, new_repeats
from purex.evidence.monitor import Monitor
from purex.files.matching import history_in, impossible_spreads, match, totals_in
from purex.files.tables import Dataset
from purex.report.groups import Verdicts
from purex.report.json import JsonList
from purex.report.page import group_page
from purex.report.spool import Spool
from purex.report.verdict import Finding, fields
from purex.stopping.mixture.spread import MixtureWithSpread, can_follow_spread

# Building a test's problem leaves some 30 kB of garbage in a few objects that refer to each other.
# The collector counts objects, not bytes, and a command lets it wait long.
_TESTS_BETWEEN_COLLECTIONS = 100

_UNSEEN_IN_SUMMARIES = (
    "A summary cannot show whether an arm's spread comes from a handful of rare rewards, which "
    "would be no evidence. If it may, analyse the rewards themselves, or use --family bounded."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a CSV, TSV or xlsx file")
    parser.add_argument("--problem", help="a problem file (default: which arm is best?)")
    parser.add_argument("--by", metavar="COLUMN", help="analyse each value as a separate test")
    add_shared(parser, "delta", "stopping", "projector", "report")
    add_problem_options(parser)
    add_table_options(parser)


def execute(options: argparse.Namespace) -> Output:
    check_target(options.report, options)
    description, source, tests = read_inputs(options, options.by)
    analyst = _Analyst(description, source, options)
    if options.by is not None:
        return _analyze_each(analyst, tests, options)
    finding = analyst.finding(tests[None])
    stopping = options.stopping
    if analyst.variances is not None:
        stopping = MixtureWithSpread(analyst.variances)
    more = remaining_samples(finding.structure, finding.result, stopping)
    return present(dataclasses.replace(finding, more=more), options)


class _Analyst:
    """Asks one question of any number of tests.

    Tests of one file differ only in their arms, so those of one size share a monitor.
    """

    def __init__(self, description: dict[str, Any], source: str, options: argparse.Namespace):
        self._description = description
        self._source = source
        self._options = options
        self._monitors: dict[tuple[int, int], Monitor] = {}
        #: The variances that the last test paid for, if it followed the spread of its rewards.
        self.variances: Floats | None = None

    def finding(self, data: Dataset) -> Finding:
        """The verdict on one test, with no forecast."""
        problem, data = match(self._description, self._source, data)
        options = self._options
        structure = problem.structure
        n_arms = structure.n_arms
        family = structure.family
        totals = totals_in(data)
        follows_spread = options.stopping is None and can_follow_spread(structure)
        size = n_arms, len(problem.items or ())
        if size not in self._monitors:
            rule = (
                MixtureWithSpread() if follows_spread else registry.stopping_rule(options.stopping)
            )
            self._monitors[size] = Monitor(
                structure, rule, options.delta, projector=options.projector, for_reading=True
            )

        # A drift can be looked for only if the table's order may be that of time.
        timeline = None
        if (history := history_in(data)) is not None:
            timeline = new_timeline(n_arms)
            record_rows(timeline, history)

        # An estimated variance is not to be trusted if most of an arm's rewards are one value.
        repeats = None
        notes = data.notes
        if family.estimates_variance:
            repeats = new_repeats(n_arms)
            count_rows(repeats, rows_in(data, family))
            if data.layout == "summaries":
                notes += (_UNSEEN_IN_SUMMARIES,)

        tested = totals
        if follows_spread:
            if data.most_squares is not None:
                tested = totals._replace(squares=data.most_squares)
                notes += impossible_spreads(totals, structure, problem.arms)
            self.variances = tested.squares / np.maximum(tested.counts, 1)

        monitor = self._monitors[size]
        monitor.load(tested, repeats)
        context = Context(problem.arms, timeline, order_is_assumed=True)
        result = result_of(monitor, sampling="", context=context)
        result = dataclasses.replace(result, variances=totals.variances())
        return Finding(structure, result, problem.arms, problem.items, notes=notes)


def _analyze_each(
    analyst: _Analyst, tests: Mapping[Any, Dataset], options: argparse.Namespace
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
                finding = analyst.finding(data)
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
    return Output(verdicts.text_lines(), json_rows)
