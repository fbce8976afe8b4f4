"""Arms whose rewards are of different kinds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from purex.arrays import Floats, Ints, brief
from purex.errors import InputError
from purex.families.base import Family
from purex.families.builtin import Bounded, Gaussian
from purex.families.distributions import distribution_of
from purex.families.distributions.mixed import MIXED

#: What a structure takes as `family`.
Families = Family | Sequence[Family] | None

# A sentence about a family names at most this many of its arms, and this many families get one.
_MOST_NAMED = 6


class Mixed(Family):
    """A family for each arm. `as_family` makes one from a list.

    `low` and `high` span the ranges of all the arms. Each member is asked about an arm by that
    arm's index among all the arms, so a member may have a scale for each of them.
    """

    divergence_name = MIXED

    def __init__(self, families: Sequence[Family]) -> None:
        self._members, self._member_of = _distinct(families)
        self.families = tuple(self._members[int(member)] for member in self._member_of)
        self.low = min(member.low for member in self._members)
        self.high = max(member.high for member in self._members)
        self.integral = all(member.integral for member in self._members)

    def of_arm(self, arm: int) -> Family:
        return self.families[arm]

    def scales(self, n_arms: int) -> Floats:
        self._check_count(n_arms)
        scales = np.empty(n_arms)
        for member, arms in members_of(self, n_arms):
            own = np.asarray(member.scales(n_arms))
            if own.shape != (n_arms,):
                raise InputError(f"{member!r} must give one positive scale for each arm.")
            scales[arms] = own[arms]
        return scales

    def sample(self, rng: np.random.Generator, arms: Ints, means: Floats) -> Floats:
        rewards = np.empty(means.shape)
        member_of = self._member_of[arms]
        for member in np.unique(member_of):
            own = member_of == member
            rewards[own] = self._members[member].sample(rng, arms[own], means[own])
        return rewards

    def assumption(self) -> str:
        arms_with: dict[str, list[int]] = {}
        for member, arms in members_of(self, len(self.families)):
            arms_with.setdefault(member.assumption(), []).extend(arms.tolist())
        sentences = [f"{_in_words(sorted(arms))}: {said}" for said, arms in arms_with.items()]
        if len(sentences) > _MOST_NAMED:
            sentences[_MOST_NAMED:] = ["Each other arm's rewards follow its own family."]
        return " ".join(sentences)

    def check_reward(self, reward: Any, arm: object) -> float:
        if not isinstance(arm, int | np.integer):
            raise InputError(
                "The arms have different families, so a reward is checked by its arm's index, or "
                f"by family.of_arm(index); got the arm {brief(arm)}."
            )
        return self.families[arm].check_reward(reward, arm)

    def check_means(self, means: Floats) -> None:
        self._check_count(len(means))
        for arm, mean in enumerate(means.tolist()):
            self.families[arm]._check_mean(mean, arm)
        # A user's family may refuse more than its range does.
        for member, arms in members_of(self, len(means)):
            member.check_means(means[arms])

    def _check_count(self, n_arms: int) -> None:
        if n_arms != len(self.families):
            raise InputError(f"There are {len(self.families)} families for {n_arms} arms.")

    def __repr__(self) -> str:
        return brief(list(self.families))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mixed) and self.families == other.families

    def __hash__(self) -> int:
        return hash(Mixed)


def as_family(given: Any, n_arms: int) -> Family:
    """One family for all the arms, from None, a family, or a list with a family for each arm."""
    if given is None:
        return Gaussian()
    if isinstance(given, Family):
        return given
    if not isinstance(given, list | tuple):
        raise InputError(
            "family must be an object such as purex.Bernoulli(), or a list with one for each arm; "
            f"got {brief(given)}."
        )
    if len(given) != n_arms:
        raise InputError(f"There are {len(given)} families for {n_arms} arms.")
    for arm, family in enumerate(given):
        if not isinstance(family, Family) or isinstance(family, Mixed):
            raise InputError(
                f"The family of arm {arm} must be an object such as purex.Bernoulli(); got "
                f"{brief(family)}."
            )
    mixed = Mixed(given)
    members = [member for member, _ in members_of(mixed, n_arms)]
    if len(members) == 1:
        return members[0]
    unknown = [member.estimates_variance for member in members]
    if all(type(member) is Gaussian for member in members) and len(set(unknown)) == 1:
        mixed.scales(n_arms)  # This refuses a member with the wrong number of variances.
        variances = [np.broadcast_to(f.true_variances, n_arms)[k] for k, f in enumerate(given)]
        return Gaussian("unknown", true_variances=variances) if unknown[0] else Gaussian(variances)
    if any(unknown):
        raise InputError(
            "Unknown variances have a test of their own, which needs them to be unknown for every "
            "arm. In a list of families, state a variance that is at least the true one, or use "
            "Bounded(low, high)."
        )
    distribution_of(mixed)  # This refuses a member that names no distribution.
    return mixed


def members_of(family: Family, n_arms: int) -> list[tuple[Family, Ints]]:
    """Each distinct family among the arms, with the arms that have it."""
    if not isinstance(family, Mixed):
        return [(family, np.arange(n_arms))]
    by_member = np.argsort(family._member_of, kind="stable")
    ends = np.cumsum(np.bincount(family._member_of))
    return list(zip(family._members, np.split(by_member, ends[:-1]), strict=True))


def capped(family: Family, arms: Any, rewards: Floats) -> Floats:
    """The rewards, each of the arm beside it, with any finite one above its arm's cap lowered."""
    members = family.families if isinstance(family, Mixed) else [family]
    caps = np.array([each.cap if isinstance(each, Bounded) else None for each in members], float)
    limits = caps[arms] if isinstance(family, Mixed) else caps[0]
    return np.where(np.isfinite(rewards), np.fmin(rewards, limits), rewards)


def _distinct(families: Sequence[Family]) -> tuple[tuple[Family, ...], Ints]:
    """The distinct families, in order of appearance, and the place of each arm's among them."""
    members: list[Family] = []
    # Families are compared only if they print alike, so that many of them take linear time.
    places_by_text: dict[str, list[int]] = {}
    place_by_id: dict[int, int] = {}
    for family in families:
        if id(family) not in place_by_id:
            alike = places_by_text.setdefault(repr(family), [])
            place = next((place for place in alike if members[place] == family), len(members))
            if place == len(members):
                members.append(family)
                alike.append(place)
            place_by_id[id(family)] = place
    return tuple(members), np.array([place_by_id[id(f)] for f in families], dtype=np.int64)


def _in_words(arms: list[int]) -> str:
    if len(arms) == 1:
        return f"Arm {arms[0]}"
    more = f" and {len(arms) - _MOST_NAMED:,} more" if len(arms) > _MOST_NAMED else ""
    return f"Arms {', '.join(map(str, arms[:_MOST_NAMED]))}{more}"
