"""Add an arm to an experiment that goes by period. It gets a share from the next split on."""

from __future__ import annotations

import argparse

from purex.cli.output import Output
from purex.live.experiment import Experiment
from purex.live.items.shared import BY_INDEX
from purex.report.wording import paragraph


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE")
    parser.add_argument("name", metavar="NAME", help="the new arm's name")


def execute(options: argparse.Namespace) -> Output:
    with Experiment.open(options.store, items=BY_INDEX) as experiment:
        experiment.add_arm(options.name)
    return arms_now(experiment)


def arms_now(experiment: Experiment) -> Output:
    """The arms after a change."""
    names = experiment._state.config.items or experiment.arms
    text = f"The arms are now {', '.join(names)}. Ask for a new split before the next period."
    return Output(paragraph(text), {"arms": experiment.arms})
