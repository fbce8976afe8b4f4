"""A structure may use the name of an optional hook for something else."""

import enum
import functools

import numpy as np
import pytest
from problems import PlainBestArm

import purex
from purex.structure import defines_method
from purex.testing import run_checks

MEANS = [0.0, 2.0, 0.5]
CHECKS = ["samples_are_models", "actions_are_valid", "candidates_are_right"]
NAMES = (
    "actions",
    "answers",
    "are_seen",
    "arm_layout",
    "best_action",
    "candidates",
    "chances_seen",
    "declared_podium",
    "independent",
    "item_names",
    "mixes_families",
    "objective_names",
    "pieces_are_few",
    "sample_model",
)


def never(*_):
    raise AssertionError("This is no hook, so it must not be run.")


class Unhooked(purex.Structure):
    answer, pieces, constraints = (
        PlainBestArm.answer,
        PlainBestArm.pieces,
        PlainBestArm.constraints,
    )


OTHER_MEANINGS = {
    "list": lambda: [(2,), (0,), (1,)],
    "array": lambda: np.eye(3),
    "none": lambda: None,
    "class": lambda: list,
    "enumeration": lambda: enum.Enum("Dose", "low high"),
    "property": lambda: property(never),
    "cached property": lambda: functools.cached_property(never),
    "other arguments": lambda: lambda self, first, second, third: never(),
}


def outcome(structure):
    rng = np.random.default_rng(0)
    result = purex.run(structure, lambda arm: rng.normal(MEANS[arm]), seed=0, stopping="mixture")
    runs = purex.simulate(structure, MEANS, runs=2, seed=0)
    return (
        (result.answer, result.counts.tolist(), str(result)),
        (runs.samples.tolist(), runs.errors),
        purex.lower_bound(structure, MEANS).characteristic_time,
        purex.forecast(structure, MEANS).samples,
        [each.status for each in run_checks(structure, checks=CHECKS, effort=0.1)],
    )


@pytest.fixture(scope="module")
def expected():
    return outcome(Unhooked(3))


@pytest.mark.parametrize("meaning", OTHER_MEANINGS)
def test_names_with_another_meaning_change_nothing(meaning, expected):
    # A property in place of an attribute such as `independent` has to be run.
    names = [n for n in NAMES if "property" not in meaning or callable(getattr(Unhooked, n))]
    older = type("Unhooked", (Unhooked,), {name: OTHER_MEANINGS[meaning]() for name in names})
    assert outcome(older(3)) == expected


def test_attributes_of_the_instance_change_nothing(expected):
    structure = Unhooked(3)
    vars(structure).update(dict.fromkeys(NAMES, (2, 1, 0)))
    assert outcome(structure) == expected


def test_every_kind_of_method_is_a_hook():
    class Hooked(Unhooked):
        actions = staticmethod(lambda: [(0, 1, 2)])
        answers = classmethod(lambda _: range(3))
        candidates = functools.cache(lambda self, theta: [0])

        def chances_seen(self, *arguments):
            return [1, 1, 1]

    for hook in ("actions", "answers", "chances_seen"):
        assert defines_method(Hooked, hook)
        assert defines_method(Hooked(3), hook)
    assert defines_method(Hooked(3), "candidates")
    structure = Unhooked(3)
    assert not defines_method(structure, "actions")
    structure.actions = Hooked.actions
    assert defines_method(structure, "actions")


def test_the_candidates_of_an_answer_are_no_hook(expected):
    older = type("Unhooked", (Unhooked,), {"candidates": lambda self, answer: never()})
    assert outcome(older(3)) == expected


def test_a_method_called_podium_is_no_hook(expected):
    older = type("Unhooked", (Unhooked,), {"podium": lambda self: (1, 2, 3)})
    assert outcome(older(3)) == expected


def test_a_list_without_the_answer_holds_no_right_answers():
    class AnyHigh(purex.Structure):
        """Whether some mean is above 1. Its `candidates` are the arms that may be."""

        def candidates(self, mu):
            return np.flatnonzero(mu > 1).tolist() or [0]

        def answer(self, mu):
            return "yes" if mu.max() > 1 else "no"

        def pieces(self, answer):
            return range(3) if answer == "no" else ["all low"] * (answer == "yes")

        def constraints(self, answer, piece, lam):
            return [lam[piece] >= 1] if answer == "no" else [lam <= 1]

    structure, rng = AnyHigh(3), np.random.default_rng(0)
    assert not structure.is_correct(1, np.array(MEANS))
    assert purex.lower_bound(structure, MEANS).answer == "yes"
    assert purex.run(structure, lambda arm: rng.normal(MEANS[arm]), seed=0).answer == "yes"


def test_a_shortlist_does_not_overrule_is_correct():
    class Eligible(Unhooked):
        """The best of the first two arms. Its `candidates` are all the arms, in order."""

        def candidates(self, mu):
            return np.argsort(-mu).tolist()

        def answer(self, mu):
            return int(mu[:2].argmax())

        def is_correct(self, answer, mu):
            return answer == self.answer(mu)

        def pieces(self, answer):
            return [rival for rival in range(2) if rival != answer]

    means = [0.0, 1.0, 9.0]
    bound = purex.lower_bound(Eligible(3), means)
    assert (bound.answer, bound.characteristic_time) == (1, pytest.approx(8))
    rng = np.random.default_rng(0)
    with pytest.raises(purex.StructureError, match="is_correct rejects it"):
        purex.run(Eligible(3), lambda arm: rng.normal(means[arm]), seed=0)


def test_duels_may_keep_their_own_item_names():
    structure = purex.DuelingTopM(3, 1)
    structure.item_names = ["x", "y", "z"]
    assert structure.describe((1,), ["a vs b", "a vs c", "b vs c"]) == "the top 1: b"
