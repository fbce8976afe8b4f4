"""The checks find rare models, and do not vouch for a structure that they have barely seen."""

import numpy as np
import pytest
from contracts import (
    Clusters,
    ProductGrid,
    RankingForgetsOneSwap,
    SampledGrid,
    SamplesAnyTable,
    SamplesOneTable,
)
from problems import PlainBestArm

import purex
from purex.testing import CheckFailed, check_structure, run_checks

TABLE = np.outer([0.3, 0.8, 0.5], [0.4, 0.2, 0.9, 0.6]).ravel()


def result_of(check, structure, **options):
    (result,) = run_checks(structure, checks=[check], effort=0.1, **options)
    return result


def cover(structure, **options):
    return result_of("pieces_cover_alternative", structure, **options)


def test_one_answer_is_not_enough():
    result = cover(SamplesOneTable(3, 4))
    assert result.failed
    assert "only one answer" in result.message and "Spread the draws" in result.message


@pytest.mark.parametrize("around", [[], [TABLE], [TABLE, TABLE[::-1]]])
def test_a_few_answers_of_many_are_not_enough(around):
    result = cover(ProductGrid(3, 4), around=around)
    assert result.failed and "Define sample_model(rng)" in result.message


def test_a_sampler_that_misses_answers_gets_a_warning():
    class FirstRowsLead(SampledGrid):
        def sample_model(self, rng):
            rows = [*rng.uniform(0.5, 0.9, 2), *rng.uniform(0.1, 0.4, 2)]
            return np.outer(rows, rng.uniform(0.1, 0.9, 4)).ravel()

    result = cover(FirstRowsLead(4, 4))
    assert result.status == "warning" and "only 8 answers" in result.message


def test_a_sampler_shows_every_answer():
    assert cover(SampledGrid(3, 4)).message.endswith("12 answers")


def test_clusters_need_neither_a_sampler_nor_given_means():
    assert cover(Clusters(5)).message.endswith("15 answers")


def test_a_peak_is_moved_along_many_arms():
    class Peak(PlainBestArm):
        def is_model(self, mu):
            return (np.diff(np.sign(np.diff(mu))[np.diff(mu) != 0]) <= 0).all()

    assert cover(Peak(24)).status == "passed"


def test_a_draw_that_is_no_model_blocks_the_later_checks():
    results = {result.check: result for result in run_checks(SamplesAnyTable(2, 3), effort=0.1)}
    assert "is_model refuses" in results["samples_are_models"].message
    assert results["pieces_cover_alternative"].status == "not run"


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda rng: [[0.1, 0.2, 0.3]], "flat array of 3"),
        (lambda rng: None, "returned None"),
        (lambda rng: [0.1, 0.2, np.nan], "finite"),
        (lambda rng: [0.1, 0.2, 1.5], "outside the range"),
        (lambda rng: [0.3, 0.2, 0.5], "outside the domain"),
        (lambda rng: np.random.default_rng().uniform(0.4, 0.5, 3), "Draw only from rng"),
    ],
)
def test_a_bad_draw_is_explained(draw, message):
    structure = purex.LipschitzBestArm([0, 1, 2], 0.2, purex.Bernoulli())
    structure.sample_model = draw
    with pytest.raises(CheckFailed, match=message):
        check_structure(structure, checks=["samples_are_models"], effort=0.1)


def test_the_advice_names_the_hook_when_no_model_is_found():
    class Nothing(PlainBestArm):
        def is_model(self, mu):
            return False

    assert "Define sample_model(rng)" in result_of("models_exist", Nothing(3)).message


def test_the_probe_finds_a_gap_next_to_the_given_means():
    structure = RankingForgetsOneSwap(7)
    # The order is 2, 5, 6, 0, 3, 1, 4: one swap from the answer that lacks a piece.
    means = [4, 2, 7, 3, 1, 6, 5]
    assert cover(structure, around=[means]).status == "passed"
    result = result_of("pieces_cover_neighbours", structure, around=[means])
    assert result.failed and "no piece of the answer (5, 2, 6, 0, 3, 1, 4)" in result.message
    assert result_of("pieces_cover_neighbours", purex.Ranking(7), around=[means]).status == "passed"
