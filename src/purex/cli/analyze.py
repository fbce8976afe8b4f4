"""Give the verdict on data that is already collected, however its arms were chosen."""

from __future__ import annotations

import argparse
import dataclasses
from typing import Any

from purex import registry
from purex.cli.inputs import add_problem_options, add_table_options, read_inputs
from purex.cli.options import add_shared
from purex.cli.output import Output, progress, warn
from purex.cli.verdicts import check_target, present, write_report
from purex.engine.drift import drift_warnings, new_timeline, note_rows
from purex.engine.outlook import more_samples
from purex.engine.result import fill, result_of
from purex.engine.totals import spread_warnings
from purex.errors import InputError
from purex.evidence.monitor import Monitor
from purex.files.matching import history_in, match, totals_in
from purex.files.tables import Dataset
from purex.report import verdict
from purex.report.page import group_page
from purex.report.verdict import Finding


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
        return _many(analyst, tests, options)
    finding = analyst.finding(tests[None])
    more = more_samples(finding.structure, finding.result, options.stopping)
    return present(dataclasses.replace(finding, more=more), options)


class _Analyst:
    """Tests of one file differ only in their arms, so those of one size share a monitor."""

    def __init__(self, description: dict[str, Any], source: str, options: argparse.Namespace):
        self._description, self._source, self._options = description, source, options
        self._monitors: dict[int, Monitor] = {}

    def finding(self, data: Dataset) -> Finding:
        problem, data = match(self._description, self._source, data)
        structure, options, totals = problem.structure, self._options, totals_in(data)
        n_arms, family = structure.n_arms, structure.family
        if n_arms not in self._monitors:
            rule = registry.stopping_rule(options.stopping)
            self._monitors[n_arms] = Monitor(
                structure, rule, options.delta, projector=options.projector
            )
        warnings = spread_warnings(totals, family, problem.arms)
        if (history := history_in(data)) is not None:
            timeline = new_timeline(n_arms)
            note_rows(timeline, history)
            for warning in drift_warnings(timeline, family, problem.arms):
                warnings += (f"{warning} (This takes the rows to be in order of time.)",)
        result = result_of(fill(self._monitors[n_arms], totals), sampling="")
        result = dataclasses.replace(result, warnings=warnings)
        return Finding(structure, result, problem.arms, problem.items, notes=data.notes)


def _many(analyst: _Analyst, tests: dict[Any, Dataset], options: argparse.Namespace) -> Output:
    findings: dict[str, Finding] = {}
    rows: list[dict[str, Any]] = []
    refusals: list[str] = []
    with progress(len(tests), "tests") as bar:
        for group, data in tests.items():
            try:
                findings[group] = analyst.finding(data)
                rows.append({"group": group, **verdict.fields(findings[group])})
            except InputError as error:
                refusals.append(f"{options.by} {group}: {error}")
                if len(data.arms) > 1:  # a lone arm is no reason to withhold the other tests
                    raise InputError(refusals[-1]) from None
                rows.append({"group": group, "answer": None, "decided": False, "error": str(error)})
            bar.update()
    if not findings:
        raise InputError(refusals[0])
    for refusal in refusals:
        warn(f"No verdict for {refusal}")
    if options.report is not None:
        write_report(options.report, group_page(findings, options.by))
    return Output(verdict.groups_as_text(findings, options.by), rows)
