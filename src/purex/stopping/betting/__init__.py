"""Elimination by betting in planned blocks. docs/guarantee.md, section 6, has the proof."""

from __future__ import annotations

import functools
from dataclasses import dataclass

from purex.native.callbacks import bind
from purex.projection.catalogue import Catalogue
from purex.projection.projector import Projector
from purex.stopping.base import CompiledStoppingRule, Evidence, StoppingRule
from purex.stopping.betting.backstop import LARGE_TILT, SHARE, BackstopAlone, passing_value
from purex.stopping.betting.blocks import end_block_if_due
from purex.stopping.betting.expected import ExpectedBetting
from purex.stopping.betting.keeper import BookKeeper
from purex.stopping.betting.teller import Teller, evaluate, new_teller
from purex.stopping.betting.terms import beats_mixture, required_terms
from purex.structure import Structure


@dataclass(frozen=True, kw_only=True)
class CompiledBetting(CompiledStoppingRule):
    """The compiled rule, with the parts that the planner reads."""

    keeper: BookKeeper
    teller: Teller


class Betting(StoppingRule):
    """A proven rule for pulls planned in blocks. It usually needs fewer samples than mixture."""

    name = "betting"
    guarantee = "proven"
    subtracts_misfit = False
    needs_blocks = True
    default_sampling = "fws-blocks"

    def serves_best(self, structure: Structure, projector: str) -> bool:
        return beats_mixture(Catalogue(structure, projector))

    def for_forecasts(self) -> StoppingRule:
        return ExpectedBetting()

    def pair_rules(self, structure: Structure) -> list[tuple[type[StoppingRule], float]]:
        # These are imported here so that a run loads only the constructions that it uses.
        from purex.stopping.mixture.spread import MixtureWithSpread, can_follow_spread
        from purex.stopping.mixture.tilts import MEDIAN_TILT_SIZE

        if not can_follow_spread(structure):
            return [(BackstopAlone, SHARE)]
        # The backstop's prior is everywhere at least this fraction of the usual one.
        return [(BackstopAlone, SHARE), (MixtureWithSpread, SHARE * MEDIAN_TILT_SIZE / LARGE_TILT)]

    def compile(self, projector: Projector, evidence: Evidence) -> CompiledStoppingRule:
        keeper = BookKeeper(projector, evidence, required_terms(projector))
        teller = new_teller(keeper, projector, evidence)
        teller.informs_plans = True
        bound = functools.partial(passing_value, teller.backstop, projector)
        return CompiledBetting(
            evaluate=bind(evaluate, teller),
            screenable=False,
            passing_value=bound if projector.on_demand else None,
            observe=bind(end_block_if_due, keeper.history),
            sees_failures=True,
            tests_every_round=False,
            restart=keeper.restart,
            evaluate_for=lambda *second_test: bind(evaluate, new_teller(keeper, *second_test)),
            projectors=(keeper.projector,),
            rejected_answers=keeper.rejected_answers,
            keeper=keeper,
            teller=teller,
        )
