"""Every check, in the order in which they run. docs/checks.md describes them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from purex.testing.checks import cover, error_rate, hooks, projection, promises, smoothness
from purex.testing.subject import Subject


@dataclass(frozen=True)
class Check:
    run: Callable[[Subject], str]  # says what it tried, or raises a finding
    soundness: bool = True  # a failure can give wrong answers, so it cannot be waived
    basic: bool = False  # later checks make no sense if it fails
    slow: bool = False

    @property
    def name(self) -> str:
        return self.run.__name__

    @property
    def claim(self) -> str:
        return self.run.__doc__.partition("\n")[0] if self.run.__doc__ else self.name


def relaxation_passes_checks(subject: Subject) -> str:
    """The relaxation's own shortcuts agree with its constraints."""
    inner = [check.run for check in CHECKS.values() if check.run in _OF_RELAXATIONS]
    return cover.check_relaxation(subject, inner)


_OF_RELAXATIONS = (
    hooks.pieces_are_convex,
    promises.rows_match_pieces,
    projection.projection_is_feasible,
    projection.projection_is_optimal,
    promises.cutoff_is_respected,
    promises.valid_outside_domain,
    promises.separable_pieces_are_boxes,
    promises.comparisons_are_few,
    promises.pieces_within_is_complete,
)

CHECKS = {
    check.name: check
    for check in (
        Check(hooks.answers_are_hashable, basic=True),
        Check(hooks.pieces_are_convex, basic=True),
        Check(hooks.models_exist, basic=True),
        Check(promises.rows_match_pieces, basic=True),
        Check(hooks.hooks_are_pure, basic=True),
        Check(hooks.structure_pickles, soundness=False),
        Check(cover.answer_is_correct),
        Check(cover.answer_is_locally_constant),
        Check(cover.pieces_cover_alternative),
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
        Check(promises.pieces_within_is_complete),
        Check(cover.relaxation_covers_alternative),
        Check(relaxation_passes_checks),
        Check(smoothness.gradients_are_bounded, soundness=False),
        Check(smoothness.curvature_is_bounded, soundness=False),
        Check(error_rate.error_rate_is_within_delta, slow=True),
    )
}
