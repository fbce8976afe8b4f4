"""Drop an arm from an experiment that goes by period. The answer is then among the others."""

from __future__ import annotations

import argparse

from purex.cli.add_arm import arms_now
from purex.cli.output import Output
from purex.live.experiment import Experiment
from purex.live.items.shared import BY_INDEX


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE")
    parser.add_argument("name", metavar="NAME", help="the arm's name")


def execute(options: argparse.Namespace) -> Output:
    with Experiment.open(options.store, items=BY_INDEX) as experiment:
        experiment.drop_arm(options.name)
    return arms_now(experiment)
