"""The checks pass what is sound and catch what is broken. benchmarks/checks.py sweeps seeds."""

import textwrap
from types import SimpleNamespace

import numpy as np
import pytest
from contracts import BROKEN, UNUSUAL, HighSum, MissingRival, Overreaching, Pooled, sound
from problems import ListedBestArm, PlainBestArm

import purex
from purex.testing import CheckFailed, check_structure, parametrize_with_checks, run_checks
from purex.testing.checks.projection import cost
from purex.testing.geometry import Geometry

SOUND = [
    "best-arm unknown",
    "top-m/epsilon bernoulli",
    "ranking exponential",
    "threshold/epsilon poisson",
    "linear-best-arm/items gaussian",
    "linear-top-m gaussian",
    "linear-threshold gaussian",
    "lipschitz-best-arm bounded",
    "monotone-threshold bernoulli",
    "dueling-top-m bernoulli",
    "logistic-best-arm bernoulli",
    "bradley-terry/epsilon bounded",
    "condorcet bernoulli",
    "pareto-set/epsilon gaussian",
    "pareto-set bernoulli",
    "safe-best-arm bernoulli",
    "cheapest-good-arm poisson",
]


@pytest.mark.parametrize("name", SOUND)
def test_built_in_structures_pass(name):
    results = check_structure(sound(only=name)[name], effort=0.1)
    assert {result.status for result in results} <= {"passed", "not applicable", "expected failure"}


def test_a_very_rare_chance_is_not_taken_for_an_unbounded_gradient():
    name = "logistic-best-arm bernoulli"
    options = {"checks": ["gradients_are_bounded"], "effort": 0.1, "around": [[0.1, 0, -27]]}
    assert [each.status for each in run_checks(sound(only=name)[name], **options)] == ["passed"]


@pytest.mark.parametrize("name", UNUSUAL)
def test_correct_structures_of_other_kinds_pass(name):
    results = list(run_checks(UNUSUAL[name], effort=0.1))
    assert [result for result in results if result.failed] == []
    warned = {result.check for result in results if result.status == "warning"}
    assert warned <= {"gradients_are_bounded", "curvature_is_bounded"}


@parametrize_with_checks([PlainBestArm(3)], effort=0.1)
def test_a_plain_structure_passes_as_pytest_cases(structure, check):
    check(structure)


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_structure_is_caught(name):
    structure, check = BROKEN[name]
    with pytest.raises(CheckFailed, match=r"Likely cause|Split it") as caught:
        check_structure(structure, checks=[check], effort=0.3)
    assert caught.value.check == check
    assert isinstance(caught.value, AssertionError)


def test_answers_are_checked_only_where_the_stopping_rule_reads_them():
    class OtherPieces(ListedBestArm):
        def pieces(self, answer):
            return super().pieces(answer)[::-1]

    def result_for(structure):
        return next(run_checks(structure, checks=["answers_keep_their_promises"], effort=0.1))

    with_attribute = PlainBestArm(3)
    with_attribute.answers = ["yes", "no"]
    for structure in (PlainBestArm(3), OtherPieces(3), with_attribute):
        assert result_for(structure).status == "not applicable"
    assert result_for(ListedBestArm(3)).message.endswith("3 answers, which label the pieces")
    assert result_for(purex.BestArm(3, epsilon=0.1)).message.endswith("3 answers")


def test_arms_with_equal_features_keep_the_promise_of_comparisons():
    structure = purex.LinearTopM([[1, 0], [1, 0], [0, 1], [0.5, 0.7]], 2)
    (result,) = check_structure(structure, checks=["comparisons_are_few"], effort=0.1)
    assert result.status == "passed"


def test_a_counterexample_can_be_pasted_and_is_simple():
    structure = MissingRival(5)
    with pytest.raises(CheckFailed, match="Assumption 1") as caught:
        check_structure(structure)
    pasted = str(caught.value).partition("Counterexample:\n")[2].partition("Likely cause")[0]
    values = {"np": np}
    exec(textwrap.dedent(pasted), values)
    answer, mu = values["answer"], values["mu"]
    assert answer == 3 and np.flatnonzero(mu > mu[answer]).tolist() == [1]


def test_later_checks_wait_for_the_basic_ones():
    results = list(run_checks(BROKEN["paper's top-m"][0]))
    assert [result.status for result in results[:2]] == ["passed", "failed"]
    assert {result.status for result in results[2:]} == {"not run"}


def test_a_hook_that_raises_is_located():
    class Slips(PlainBestArm):
        def project(self, answer, piece, weights, mu):
            return mu[99]

    with pytest.raises(CheckFailed, match=r"(?s)IndexError.*Raised in project.*weights = "):
        check_structure(Slips(3), checks=["projection_is_optimal"])


def test_a_check_with_no_example_does_not_pass():
    class Constant(PlainBestArm):
        def answer(self, mu):
            return 0

    class Empty(PlainBestArm):
        def domain(self, lam):
            return [lam[0] >= lam[1] + 1, lam[1] >= lam[0]]

    class Nothing(PlainBestArm):
        def is_model(self, mu):
            return False

    for structure in (Constant(3), Empty(3), Nothing(3)):
        with pytest.raises(CheckFailed, match="No valid example"):
            check_structure(structure, checks=["pieces_cover_alternative"], effort=0.1)


def test_a_model_can_be_given_where_none_is_found():
    class Needle(PlainBestArm):
        def is_model(self, mu):
            return abs(mu[0] - 0.123456) < 1e-9

    check = ["pieces_cover_alternative"]
    assert next(run_checks(Needle(3), checks=check)).status == "no example"
    assert next(run_checks(Needle(3), checks=check, around=[[0.123456, 0, 1]])).status == "passed"


def test_assumption_2_says_what_is_at_stake_and_can_be_waived():
    options = {"checks": ["gradients_are_bounded"], "around": [[0.3, 0.3]]}
    with pytest.warns(UserWarning, match="not correctness"):
        (result,) = check_structure(HighSum(), **options)
    assert result.status == "warning" and not result.failed
    waiver = {"gradients_are_bounded": "the piece touches the end of the range"}
    (result,) = check_structure(HighSum(), expected_failed_checks=waiver, **options)
    assert (result.status, result.message) == ("expected failure", *waiver.values())


def test_unbounded_curvature_is_caught():
    import cvxpy as cp

    class Hyperbola(PlainBestArm):
        def pieces(self, answer):
            return ["above"]

        def constraints(self, answer, piece, lam):
            return [lam[1] >= cp.inv_pos(lam[0])]

    with pytest.warns(UserWarning, match="curvature grows"):
        check_structure(Hyperbola(2), checks=["curvature_is_bounded"], around=[[-1, -1]])


def test_the_constants_of_assumption_2_match_their_formulas():
    # For a gap of 2: L = 2²/2. Two arms of weight γ have the gradient 2(w/(w + γ))², so a step of
    # γ on one lowers its own from 1/2 to 2/9.
    checks = ["gradients_are_bounded", "curvature_is_bounded"]
    steepest, curved = check_structure(PlainBestArm(3), checks=checks, around=[[0, 2, 0]])
    assert float(steepest.message.split("≈")[1].split()[0]) == pytest.approx(2, rel=0.01)
    assert float(curved.message.split("≈")[1].split()[0]) == pytest.approx(5 / 36, rel=0.01)


@pytest.mark.parametrize(
    "check", ["gradient_matches_differences", "value_is_concave", "projection_matches_cvxpy"]
)
def test_a_point_that_is_not_the_minimiser_breaks_proposition_1(check):
    class Lopsided(PlainBestArm):
        def project(self, answer, piece, weights, mu):
            return Pooled.project(self, answer, piece, 1 / weights, mu)

    with pytest.raises(CheckFailed, match="Proposition 1"):
        check_structure(Lopsided(3), checks=[check])


def test_weights_that_must_sum_to_one_are_caught():
    with pytest.raises(CheckFailed, match="sum to one"):
        check_structure(BROKEN["absolute tolerance"][0], checks=["value_is_homogeneous"])


def test_soundness_cannot_be_waived():
    waiver = {"pieces_cover_alternative": "it is only a sliver"}
    with pytest.raises(purex.InputError, match="confident wrong answers"):
        check_structure(MissingRival(5), expected_failed_checks=waiver)
    structure = MissingRival(5)
    structure.expected_failed_checks = waiver
    with pytest.raises(purex.InputError, match="confident wrong answers"):
        check_structure(structure)


def test_a_structure_can_declare_its_own_expected_failure():
    structure = Overreaching(3)
    structure.expected_failed_checks = {"pieces_exclude_right_models": "a safety margin"}
    (result,) = check_structure(structure, checks=["pieces_exclude_right_models"])
    assert result.status == "expected failure"


def test_the_simulation_tells_sound_from_broken():
    class Blind(PlainBestArm):
        def pieces(self, answer):
            return [2] if answer < 2 else [0, 1]

    check = ["error_rate_is_within_delta"]
    (result,) = check_structure(PlainBestArm(3), checks=check, effort=0.3)
    assert "decided" in result.message
    with pytest.raises(CheckFailed, match="declared a wrong answer"):
        check_structure(Blind(3), checks=check, around=[[5, 5.01, 0]])


def test_unknown_variances_need_comparisons():
    class Sums(PlainBestArm):
        def constraints(self, answer, rival, lam):
            return [2 * lam[rival] >= lam[answer]]

    with pytest.raises(CheckFailed, match="Unknown variances"):
        check_structure(Sums(3, purex.Gaussian("unknown")))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"checks": ["piece_covers_alternative"]}, "Did you mean 'pieces_cover_alternative'"),
        ({"checks": []}, "nothing would be checked"),
        ({"expected_failed_checks": {"gradient_is_bounded": "x"}}, "Did you mean"),
        ({"expected_failed_checks": {"gradients_are_bounded": ""}}, "Give the reason"),
        ({"expected_failed_checks": ["gradients_are_bounded"]}, "must map"),
        ({"effort": 0}, "effort"),
        ({"seed": -1}, "seed"),
        ({"around": [[1, 2]]}, "3 entries"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(purex.InputError, match=message):
        run_checks(PlainBestArm(3), **options)


def test_what_is_too_large_is_refused():
    for structure in (purex.BestArm(1000), purex.TopM(150, 50)):
        with pytest.raises(purex.InputError, match="smaller instance"):
            check_structure(structure)


def test_faults_that_the_checks_once_found_stay_mended():
    duels, tied = purex.DuelingTopM(7, 2), np.full(21, 0.5)
    tied[[8, 9, 10, 11]] = 0.52, 0.52, 0.48, 0.52
    assert duels.is_model(tied) and duels.is_correct(duels.answer(tied), tied)

    smooth = purex.LipschitzBestArm([0, 1, 2, 4, 7], 0.05, purex.Bernoulli())
    weights, mu = np.array([1, 1, 1, 1, 7.0287]), np.array([0.36586, 1, 0.48883, 0.4835, 0])
    solved = Geometry(smooth).project(1, 4, weights, mu).point
    assert solved == pytest.approx(smooth.project(1, 4, weights, mu), abs=1e-6)


def test_the_cost_of_a_point_survives_chances_that_round_to_one():
    structure = purex.BradleyTerry(2, family=purex.Bounded(-1, 3))
    subject, weights = SimpleNamespace(structure=structure), np.ones(1)
    # Here the chance of a win is a half, and there that of a loss is e⁻⁵⁰.
    far = cost(subject, weights, np.zeros(2), np.array([50.0, 0.0]))
    assert far == pytest.approx(25 - np.log(2))
    assert cost(subject, weights, np.array([45.0, 0.0]), np.array([50.0, 0.0])) < 1e-18
