"""Give the verdict of a live experiment, or say what it still needs."""

from __future__ import annotations

import argparse

from purex.cli.options import add_shared
from purex.cli.output import Output
from purex.cli.verdicts import check_target, present
from purex.engine.outlook import remaining_samples
from purex.live.experiment import Experiment
from purex.live.items.shared import BY_INDEX
from purex.report.verdict import Finding
from purex.report.wording import amount


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE")
    add_shared(parser, "control", "report")


def execute(options: argparse.Namespace) -> Output:
    check_target(options.report, options)
    with Experiment.open(options.store, items=BY_INDEX) as experiment:
        result = experiment.result(control=options.control)
        plan = experiment._state.config
        room = experiment._state.tickets_left()
        cost_left = None if plan.max_cost is None else experiment._state.ledger.left()
    notes = []
    if not result.decided and room is not None:
        notes.append(f"The budget allows {room:,} more tickets, of {plan.budget:,}.")
    if not result.decided and plan.max_cost is not None and cost_left is not None:
        beyond = ", after paying for the open tickets" if result.open_tickets else ""
        limit = amount(plan.max_cost)
        notes.append(f"Of the cost limit of {limit}, {amount(cost_left)} is left{beyond}.")
    more = None
    # A result on periods or on shared items brings a forecast of its own.
    if plan.shared is None and experiment._state.by_period is None:
        more = remaining_samples(plan.structure, result, plan.stopping, plan.costs)
    has_costs = plan.costs is not None or plan.max_cost is not None
    finding = Finding(plan.structure, result, plan.arms, plan.items, more, tuple(notes), has_costs)
    return present(
        finding, options, budget=plan.budget, max_cost=plan.max_cost, cost_left=cost_left
    )
