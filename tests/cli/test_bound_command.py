"""`purex bound` claims only what it can prove."""

import json

import pytest

from purex.cli.main import main


@pytest.fixture
def bound_of(tmp_path, capsys):
    """Gives the JSON and the text for the problem with these lines. The text is on one line."""

    def run(*lines):
        path = tmp_path / "problem.toml"
        path.write_text("\n".join(lines), encoding="utf-8")
        assert main(["bound", str(path), "--json"]) == 0
        data = json.loads(capsys.readouterr().out)
        assert main(["bound", str(path)]) == 0
        return data, " ".join(capsys.readouterr().out.split())

    return run


def test_costs_have_a_bound_and_a_column_of_their_own(bound_of):
    bound, printed = bound_of('structure = "best-arm"', "means = [0, 1]", "costs = [1, 9]")
    assert bound["characteristic_time"] == pytest.approx(32)
    assert bound["cost"] == pytest.approx(4 * bound["samples"])
    assert "least cost that any method" in printed and "optimal share of pulls" in printed


def test_dependent_actions_are_named_and_the_bound_is_for_the_worst_case(bound_of):
    _, printed = bound_of(
        'structure = "pareto-set"', "means = [[0, 0], [1, 1]]", 'arms = ["a", "b"]'
    )
    assert "fewest pulls that any method can average, at worst" in printed
    assert " a 0 0.5000 b 1 0.5000 " in printed and "in fact independent" in printed


def test_no_bound_is_printed_if_too_many_answers_are_right(bound_of):
    means = f"means = {[0.01] * 9 + [5] * 191}"
    _, printed = bound_of('structure = "threshold"', "threshold = 0", "epsilon = 1", means)
    assert "any method" not in printed and "no lower bound follows" in printed
