"""That the hooks about pulls are valid, and agree with each other."""

from __future__ import annotations

import numpy as np
from scipy import stats

from purex.actions import actions_of, arms_of, count_actions, hides_rewards
from purex.actions.hooks import best_action_of, chances_of, seen_of
from purex.arrays import Floats, brief
from purex.errors import StructureError
from purex.structure import Structure, defines_method
from purex.testing.checks.hooks import require_pure
from purex.testing.findings import NotApplicable, Violation
from purex.testing.subject import Subject

# Where there are more actions than this, this many are drawn at random.
_MOST_ACTIONS = 1000
# The best action is also compared with this many on each side of it, which tend to resemble it.
_NEIGHBOURS = 20
# An action is better than the best if it gains more by this fraction.
_ROUNDING = 1e-9
# The chances of this many actions, at an effort of one, are each compared with this many pulls.
_SIMULATED_ACTIONS = 20
_PULLS = 2000
# This is the chance of a false alarm for each reward of each of them.
_FALSE_ALARM = 1e-9
# Rewards are changed in this many pulls, at an effort of one.
_CHANGED_PULLS = 400


def actions_are_valid(subject: Subject) -> str:
    """Each action reveals distinct arms, always the same ones, and some action reveals each arm."""
    structure = subject.structure
    _require_hooks_together(structure)
    count = count_actions(structure)
    tried = _some_actions(structure, np.random.default_rng(subject.seed))

    def listing() -> tuple[int, list[list[int]]]:
        actions = structure.actions()
        return len(actions), [arms_of(structure, action, actions) for action in tried]

    try:
        require_pure("actions", listing)
        actions_of(structure)
    except StructureError as error:
        cause = "actions, or a hook that goes with it, does not keep to its docstring."
        raise Violation(str(error), cause) from error
    if not isinstance(structure.independent, bool):
        raise Violation(
            f"independent is {brief(structure.independent)}, which promises nothing.",
            "it is a method, or a value that only converts to True. Make it True or False.",
        )
    return f"{count:,} actions" if len(tried) == count else f"{len(tried):,} of {count:,} actions"


def _require_hooks_together(structure: Structure) -> None:
    """The engine would silently ignore a hook whose partner is missing."""
    hooks = ("actions", "best_action", "chances_seen", "are_seen")
    defined = [hook for hook in hooks if defines_method(structure, hook)]
    if not defined:
        raise NotApplicable("there is no actions")
    partners = {"chances_seen": "are_seen", "are_seen": "chances_seen"}
    for hook in defined:
        for needed in ("actions", partners.get(hook, hook)):
            if needed not in defined:
                raise Violation(
                    f"{hook} is defined, but {needed} is not.",
                    f"{needed} is missing or misspelt, or takes the wrong arguments.",
                )


def best_action_is_best(subject: Subject) -> str:
    """No action gains more than the one that best_action gives."""
    structure = subject.structure
    if not (defines_method(structure, "actions") and defines_method(structure, "best_action")):
        raise NotApplicable("there is no best_action")
    listing = structure.actions()
    count = len(listing)
    hides = hides_rewards(structure)
    rng = np.random.default_rng(subject.seed)
    rivals = {
        action: arms_of(structure, action, listing) for action in _some_actions(structure, rng)
    }

    def gain_of(action: int, gains: Floats, means: Floats) -> float:
        arms = rivals.get(action) or arms_of(structure, action, listing)
        chances = chances_of(structure, action, len(arms), means) if hides else 1.0
        return float((gains[arms] * chances).sum())

    def holds(gains: Floats, means: Floats) -> None:
        require_pure("best_action", structure.best_action, gains=gains, means=means)
        best = best_action_of(structure, gains, means, count)
        others = [*rivals, *range(max(best - _NEIGHBOURS, 0), min(best + _NEIGHBOURS, count))]
        # Among very many actions, the likeliest to do better are the best for similar gains.
        for noise in rng.standard_normal((_NEIGHBOURS, len(gains))):
            others.append(best_action_of(structure, gains * np.exp(noise / 2), means, count))
        better = max(set(others), key=lambda action: gain_of(action, gains, means))
        found, most = gain_of(best, gains, means), gain_of(better, gains, means)
        if most > found * (1 + _ROUNDING):
            raise Violation(
                f"best_action gave action {best}, which gains {found:.8g}, but action {better} "
                f"gains {most:.8g}. T* would be overstated.",
                "it is greedy, ignores chances_seen, or numbers the actions in another way.",
                gains=gains,
                means=means,
            )

    examples = subject.scaled(30)
    for turn in range(examples):
        # A piece's gradient is often zero on most arms.
        is_wanted = rng.random(structure.n_arms) < (1.0, 0.5, 0.25)[turn % 3]
        means = _some_means(subject, rng)
        if turn % 4 == 3:
            means = _with_ends(structure, means, rng)
        holds(is_wanted * rng.exponential(size=structure.n_arms), means)
    return f"{examples} examples, against {len(rivals):,} of {count:,} actions"


def chances_match_what_is_seen(subject: Subject) -> str:
    """Simulated pulls show each reward as often as chances_seen says."""
    structure = _require_hiding(subject)
    rng = np.random.default_rng(subject.seed)
    examples = subject.scaled(_SIMULATED_ACTIONS)
    for action in rng.integers(count_actions(structure), size=examples).tolist():
        means = _some_means(subject, rng)
        pulls = _draw(structure, action, means, _PULLS, rng)
        require_pure(
            "chances_seen",
            lambda action, means: list(structure.chances_seen(action, means)),
            action=action,
            means=means,
        )
        chances = np.array(chances_of(structure, action, pulls.shape[1], means))
        seen = np.sum([seen_of(structure, action, rewards) for rewards in pulls], axis=0)
        law = stats.binom(_PULLS, chances)
        tails = np.minimum(law.cdf(seen), law.sf(seen - 1))
        if tails[place := int(tails.argmin())] < _FALSE_ALARM:
            raise Violation(
                f"chances_seen gives reward {place} the chance {chances[place]:.4g}, but are_seen "
                f"showed it in {seen[place]} of {_PULLS} pulls. T* would be wrong.",
                "the two hooks describe different pulls, or one is off by one place.",
                action=action,
                means=means,
            )
    return f"{examples} actions, with {_PULLS} pulls each"


def seeing_ignores_the_reward(subject: Subject) -> str:
    """Whether a reward is seen depends only on the rewards before it in the pull."""
    structure = _require_hiding(subject)
    rng = np.random.default_rng(subject.seed)
    examples = subject.scaled(_CHANGED_PULLS)
    for action in rng.integers(count_actions(structure), size=examples).tolist():
        rewards, fresh = (
            _draw(structure, action, _some_means(subject, rng), 1, rng)[0] for _ in range(2)
        )
        require_pure(
            "are_seen",
            lambda action, rewards: list(structure.are_seen(action, rewards)),
            action=action,
            rewards=rewards,
        )
        seen = seen_of(structure, action, rewards)
        for kept in range(len(rewards)):
            changed = np.concatenate([rewards[:kept], fresh[kept:]])
            if seen_of(structure, action, changed)[kept] != seen[kept]:
                raise Violation(
                    f"Reward {kept} is seen in just one of these pulls, which agree on all the "
                    "rewards before it.",
                    "it is hidden by its own value, or by a later one. The rewards that are seen "
                    "may then not have their arm's mean.",
                    action=action,
                    rewards=rewards,
                    changed=changed,
                )
    return f"{examples} pulls"


def _require_hiding(subject: Subject) -> Structure:
    if not hides_rewards(subject.structure):
        raise NotApplicable("there is no chances_seen")
    return subject.structure


def _some_actions(structure: Structure, rng: np.random.Generator) -> list[int]:
    """All the actions if they are few. Otherwise the first, the last, and others at random."""
    count = count_actions(structure)
    if count <= _MOST_ACTIONS:
        return list(range(count))
    return sorted({0, count - 1, *rng.integers(count, size=_MOST_ACTIONS).tolist()})


def _some_means(subject: Subject, rng: np.random.Generator) -> Floats:
    """The arms' means under one of the models."""
    models = subject.pool.models
    return subject.structure.arm_means(models[rng.integers(len(models))])


def _with_ends(structure: Structure, means: Floats, rng: np.random.Generator) -> Floats:
    """The means with some at an end of their range, as early estimates are."""
    moved = means.copy()
    for arm in range(structure.n_arms):
        family = structure.family.of_arm(arm)
        end = (family.low, family.high, np.inf)[rng.integers(3)]
        if family.integral and np.isfinite(end):
            moved[arm] = end
    return moved


def _draw(
    structure: Structure, action: int, means: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """A row of independent rewards for each of `count` pulls."""
    arms = np.tile(arms_of(structure, action), (count, 1))
    try:
        return np.asarray(structure.family.sample(rng, arms, means[arms]), dtype=np.float64)
    except NotImplementedError:
        raise NotApplicable("the family does not define sample") from None
