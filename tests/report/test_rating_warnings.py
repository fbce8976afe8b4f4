"""Ratings come with a warning if the duels contradict them, or do not connect."""

import html
import itertools
import json
import math

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom

import purex
from purex.cli.main import main
from purex.engine.diagnostics import deviance, misfit
from purex.estimation.duels import duel_features
from purex.families.divergence import compile_family

MISFIT, APART = "does not fit the", "The comparisons do not connect: the items fall into 2 groups"
NO_RATINGS_FIT = {("a", "b"): (900, 100), ("b", "c"): (900, 100), ("a", "c"): (550, 450)}
RATINGS_FIT = {("a", "b"): (750, 250), ("b", "c"): (750, 250), ("a", "c"): (900, 100)}
TWO_GROUPS = {("a", "b"): (60, 40), ("c", "d"): (70, 30)}


def result_of(structure, counts, means):
    experiment = purex.Experiment(structure)
    for arm in np.flatnonzero(counts):
        experiment.add_summary(int(arm), n=int(counts[arm]), mean=float(means[arm]))
    return experiment.result()


def family_of(n_items):
    features = duel_features(n_items)
    return compile_family(purex.Bernoulli(), len(features), features)


@pytest.mark.parametrize("structure", [None, "bradley-terry"])
@pytest.mark.parametrize(
    ("games", "expected"), [(NO_RATINGS_FIT, MISFIT), (TWO_GROUPS, APART), (RATINGS_FIT, None)]
)
def test_the_text_the_page_and_the_json_warn_once(tmp_path, capsys, structure, games, expected):
    rows = [f"{x},{y},{w}" for (x, y), (won, lost) in games.items() for w in x * won + y * lost]
    np.random.default_rng(0).shuffle(rows)
    table, problem, page = (tmp_path / name for name in ("duels.csv", "problem.toml", "page.html"))
    table.write_text("\n".join(["left,right,winner", *rows]))
    problem.write_text(f'structure = "{structure}"')
    command = ["analyze", str(table), *(["--problem", str(problem)] if structure else [])]
    main([*command, "--report", str(page)])
    text = " ".join(capsys.readouterr().out.split())
    main([*command, "--json"])
    data = json.loads(capsys.readouterr().out)

    assert len(data["warnings"]) == text.count("Warning:") == (expected is not None)
    assert len(data["elo"]["warnings"]) == len(data["warnings"])
    for warning in data["warnings"]:
        assert expected in warning
        assert warning in text
        assert html.unescape(page.read_text()).count(warning) == 1
    is_withdrawn = structure is not None and expected == MISFIT
    assert bool(data["failed_assumptions"]) == is_withdrawn == ("Guarantee (proven)" not in text)


def test_a_result_checks_its_ratings_only_when_they_are_read(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(deviance, "closest_fit", None)
        result = result_of(purex.DuelingTopM(3, 1), [1000] * 3, [0.9, 0.6, 0.9])
        assert not result_of(purex.BradleyTerry(3), [1000] * 3, [0.75, 0.9, 0.75]).warnings
    assert (result.decided, result.warnings, result.failed_assumptions) == (True, (), ())
    assert "The verdict does not rest on them." in result.ratings.warnings[0]
    assert misfit.RATINGS_MISFIT in result._repr_html_()


def test_a_misfit_that_no_pair_shows_is_found_in_total():
    # Eleven items stand in a ring, and each wins 70% against the next five.
    first, second = np.triu_indices(11, 1)
    counts, means = np.full(55, 40), np.where(second - first <= 5, 0.7, 0.3)
    result = result_of(purex.BradleyTerry(11), counts, means)
    assert result.failed_assumptions == (misfit.MISFIT,)
    # By symmetry the ratings are equal, so the deviance is 2·55·40·d(0.7, 0.5) = 362.0.
    assert "55 arms that have rewards is at least 361.9" in result.warnings[0]
    assert "at least 361.9" in result_of(purex.Condorcet(11), counts, means).ratings.warnings[0]


def test_the_bound_on_the_loss_is_that_of_a_martingale():
    family, n, p = family_of(3), np.array([4.0, 0.0, 7.0]), np.array([0.2, 0.5, 0.6])
    total = 0.0
    for wins in itertools.product(range(5), [0], range(8)):
        x = wins / np.maximum(n, 1)
        excess = deviance.loss_at(family, n, x, p) - deviance.most_loss(family, n, x, 1.0)
        total += binom.pmf(wins, n, p).prod() * math.exp(excess)
    assert total == pytest.approx(1.0)


@pytest.mark.parametrize(("n_items", "spread", "draws"), [(3, 0.3, 0), (8, 3.0, 0), (5, 0.5, 0.3)])
def test_false_alarms_are_rarer_than_the_level(monkeypatch, n_items, spread, draws):
    # The level is raised until alarms could be seen. The pairs that fit worst get the most duels.
    level, runs, rng, family = 0.1, 100, np.random.default_rng(0), family_of(n_items)
    monkeypatch.setattr(misfit, "_LEVEL", level)
    names = [str(arm) for arm in range(len(family.features))]
    in_total = in_any_way = 0
    for _ in range(runs):
        p = expit(family.features @ rng.normal(0, spread, n_items))
        tie = draws * 2 * np.minimum(p, 1 - p)
        chances = np.column_stack([p - tie / 2, tie, 1 - p - tie / 2])
        counts, wins, x, looks = np.zeros(len(p)), np.zeros(len(p)), p, []
        for look in range(8):
            off = np.abs(x - p) * np.sqrt(counts)
            more = np.where(off >= np.median(off), 2 ** (look + 1), 1)
            counts += more
            wins += rng.multinomial(more, chances) @ [1, 0.5, 0]
            x = wins / counts
            least = deviance.closest_fit(family, counts, x).least_loss
            assert least <= deviance.loss_at(family, counts, x, p)
            warnings = misfit.rating_misfit_warnings(family, counts, x, level, names)
            looks.append((least > deviance.most_loss(family, counts, x, level), bool(warnings)))
        in_total += any(look[0] for look in looks)
        in_any_way += any(look[1] for look in looks)
    assert in_total <= in_any_way <= level * runs


@pytest.mark.parametrize("rate", [0.75, 1.0])
def test_a_long_ladder_fits(rate):
    # Any win rates on a chain fit some ratings, though a prior would pull these together.
    first, second = np.triu_indices(100, 1)
    family, counts = family_of(100), np.where(second - first == 1, 20.0, 0.0)
    means = np.full(len(counts), rate)
    assert deviance.closest_fit(family, counts, means).least_loss < 1
    assert not misfit.rating_misfit_warnings(family, counts, means, 0.05, [""] * len(counts))


def test_an_item_with_no_duel_is_pointed_out_only_once_there_are_many():
    structure, means = purex.DuelingTopM(3, 1), [0.5, 0, 0]
    assert not result_of(structure, [2, 0, 0], means).ratings.warnings
    assert APART in result_of(structure, [20, 0, 0], means).ratings.warnings[0]
