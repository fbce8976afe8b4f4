"""Every check, in the order in which they run. docs/checks.md describes them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from purex.testing.checks import (
    actions,
    answers,
    candidates,
    cover,
    error_rate,
    hooks,
    neighbours,
    podium,
    projection,
    promises,
    relaxation,
    smoothness,
    ties,
    units,
)
from purex.testing.subject import Subject


@dataclass(frozen=True)
class Check:
    """One property, and what its failure means."""

    #: Says what it tried, or raises a finding.
    run: Callable[[Subject], str]
    #: Whether a failure can give wrong answers, so that it cannot be waived.
    soundness: bool = True
    #: Whether a correct structure can lack the property, so that this is only a warning.
    advisory: bool = False
    #: Whether later checks make no sense if it fails.
    basic: bool = False
    #: Whether it runs only when asked for.
    slow: bool = False

    @property
    def name(self) -> str:
        return self.run.__name__

    @property
    def claim(self) -> str:
        return self.run.__doc__.partition("\n")[0] if self.run.__doc__ else self.name


CHECKS = {
    check.name: check
    for check in (
        Check(hooks.answers_are_hashable, basic=True),
        Check(hooks.pieces_are_convex, basic=True),
        Check(hooks.models_exist, basic=True),
        Check(hooks.samples_are_models, basic=True),
        Check(promises.rows_match_pieces, basic=True),
        Check(hooks.hooks_are_pure, basic=True),
        Check(actions.actions_are_valid, basic=True),
        Check(hooks.structure_pickles, soundness=False),
        Check(cover.answer_is_correct),
        Check(candidates.candidates_are_right),
        Check(cover.answer_is_locally_constant),
        Check(cover.pieces_cover_alternative),
        Check(neighbours.pieces_cover_neighbours),
        Check(candidates.pieces_cover_for_candidates),
        Check(cover.pieces_exclude_right_models, soundness=False),
        Check(projection.projection_is_feasible),
        Check(projection.projection_is_optimal),
        Check(projection.projection_matches_cvxpy),
        Check(projection.gradient_matches_differences),
        Check(projection.value_is_concave),
        Check(projection.value_is_homogeneous),
        Check(promises.cutoff_is_respected),
        Check(promises.valid_outside_domain),
        Check(promises.separable_pieces_are_boxes),
        Check(promises.comparisons_are_few),
        Check(promises.shared_pieces_are_few),
        Check(promises.pieces_within_is_complete),
        Check(answers.answers_keep_their_promises),
        Check(podium.podium_matches_answers),
        Check(actions.best_action_is_best),
        Check(actions.chances_match_what_is_seen),
        Check(actions.seeing_ignores_the_reward),
        Check(ties.ties_are_never_decided),
        Check(units.units_do_not_matter),
        Check(units.shortcuts_ignore_units),
        Check(units.arm_order_does_not_matter),
        Check(relaxation.relaxation_covers_alternative),
        Check(relaxation.relaxation_passes_checks),
        Check(smoothness.gradients_are_bounded, soundness=False, advisory=True),
        Check(smoothness.curvature_is_bounded, soundness=False, advisory=True),
        Check(error_rate.error_rate_is_within_delta, slow=True),
    )
}
