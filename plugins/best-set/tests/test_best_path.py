"""Paths found on demand, held to the same paths listed in full."""

import itertools
import tomllib
from pathlib import Path

import numpy as np
import pytest
from purex_best_set import BestPath, BestSet

import purex
from purex.testing import parametrize_with_checks


def small_graph(seed):
    """A structure with shuffled edges, the same question with every path listed, and means."""
    rng = np.random.default_rng(seed)
    extra = [pair for pair in itertools.combinations(range(5), 2) if rng.random() < 0.5]
    edges = rng.permutation([*itertools.pairwise(range(5)), *extra, (0, 2)]).tolist()
    paths = [
        chosen
        for size in range(1, 5)
        for chosen in itertools.combinations(range(len(edges)), size)
        if is_path(sorted(edges[edge] for edge in chosen))
    ]
    family = purex.Gaussian(rng.uniform(0.2, 1, len(edges)))
    return BestPath(edges, family), BestSet(len(edges), paths, family), rng.normal(0, 1, len(edges))


def is_path(steps):
    return [0, *(head for _, head in steps)] == [*(tail for tail, _ in steps), 4]


LADDER = [("s", "a"), ("s", "b"), ("a", "b"), ("a", "c"), ("b", "c"), ("b", "t"), ("c", "t")]


@parametrize_with_checks([BestPath(LADDER, minimize=True)], effort=0.3)
def test_contract(structure, check):
    check(structure)


@pytest.mark.parametrize("seed", range(6))
def test_the_characteristic_time_matches_enumeration(seed):
    searched, listed, means = small_graph(seed)
    found, expected = purex.lower_bound(searched, means), purex.lower_bound(listed, means)
    assert found.answer == listed.sets[expected.answer]
    assert found.characteristic_time == pytest.approx(expected.characteristic_time, rel=2e-6)


def brute_statistic(listed, counts, means):
    totals = np.array([means[list(path)].sum() for path in listed.sets])
    best, spread = set(listed.sets[totals.argmax()]), listed.family.variances / counts
    return min(
        (totals.max() - total) ** 2 / (2 * spread[list(best ^ set(path))].sum())
        for path, total in zip(listed.sets, totals, strict=True)
        if set(path) != best
    )


@pytest.mark.parametrize("stopping", ["mixture", "heuristic"])
@pytest.mark.parametrize("seed", range(3))
def test_the_statistic_matches_enumeration(seed, stopping):
    searched, listed, means = small_graph(seed)
    experiment, rng = purex.Experiment(searched, 1e-30, stopping=stopping), np.random.default_rng(0)
    for _ in range(12):
        for ticket in experiment.ask(searched.n_arms):
            experiment.tell(ticket.id, rng.normal(means[ticket.arm]))
        result = experiment.result()
        expected = brute_statistic(listed, np.array(result.counts), np.array(result.means))
        assert result.statistic == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_whole_runs_match_enumeration(seed):
    searched, listed, means = small_graph(seed)

    def samples(structure, sampling):
        options = {"runs": 8, "seed": 1, "budget": 20_000, "stopping": "heuristic"}
        runs = purex.simulate(structure, means, sampling=sampling, **options)
        assert runs.decided.all()
        return runs.samples

    assert samples(searched, "uniform").tolist() == samples(listed, "uniform").tolist()
    # Rounding can break a tie between two pieces either way, after which the arms differ.
    assert samples(searched, "fws").mean() == pytest.approx(samples(listed, "fws").mean(), rel=0.1)


def test_thousands_of_paths_are_never_listed(monkeypatch):
    problem = tomllib.loads((Path(__file__).parent.parent / "route.toml").read_text())
    structure = purex.make("best-path", edges=problem["edges"], minimize=True)
    means = np.array(problem["means"])
    paths = list(structure.pieces(()))
    assert len(paths) == 2440
    assert structure.answer(means) == min(paths, key=lambda path: means[list(path)].sum())
    monkeypatch.setattr(BestPath, "pieces", None)
    runs = purex.simulate(structure, means, runs=1, seed=0)
    assert runs.decided.all() and runs.correct.all()


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([[0, 1], [1, 2], [2, 1], [2, 3]], "cycle"),
        ([[0, 2], [1, 2]], "no edge enters"),
        ([[0, 1], [0, 2]], "no edge leaves"),
        ([[0, 1], [1, 2]], "only one path"),
        ([[0, 1, 2]], "list of pairs"),
        ([], "exactly one node"),
    ],
)
def test_a_bad_graph_is_refused(edges, message):
    with pytest.raises(purex.InputError, match=message):
        BestPath(edges)
