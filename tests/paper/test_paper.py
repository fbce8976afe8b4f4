import json

import numpy as np
import pytest

from purex.bound import fewest_samples
from purex.cli.main import main
from purex.paper.experiments import INSTANCES
from purex.paper.published import BOUND, TABLES
from purex.paper.replay import replay
from purex.paper.tables import summary, tables_of


@pytest.mark.parametrize(
    ("name", "runs"),
    [("bernoulli", 100), ("gaussian", 200), ("linear", 50), ("threshold", 100), ("l1", 10)],
)
def test_means_and_allocations_match_the_paper(name, runs):
    instance = INSTANCES[name]()
    (found,) = replay({instance: runs}, seed=0)
    samples = TABLES[instance.samples_table.number]
    shares = TABLES[instance.allocations_table.number]
    for label in samples.keys() - {BOUND}:
        for delta in instance.deltas:
            z = found.distance(label, delta)
            faulty = (name, label) == ("linear", "FWS")  # the published code needs more samples
            assert z < 3.5 and (faulty or z > -3.5), (label, delta)
        if label in ("D-C", "M-C", "O-C", "CG-C", "Lk-C", "LT", "T-D"):
            ours = found.simulations[label, 0.01]
            error = (ours.counts - np.outer(ours.samples, ours.allocation)).std(axis=0)
            error *= 100 / ours.mean_samples / runs**0.5
            assert (abs(100 * ours.allocation - shares[label]) < 4 * error + 1).all(), label
    if name != "linear":
        bounds = [
            fewest_samples(found.bound.characteristic_time, delta) for delta in instance.deltas
        ]
        assert bounds == pytest.approx(samples[BOUND], rel=0.005)


def test_the_summary_names_what_disagrees(monkeypatch):
    monkeypatch.setitem(TABLES[4], "RR", [100, 4659, 6219, 1e6])
    said = summary(tables_of(replay({INSTANCES["gaussian"](): 20}, seed=0)))
    assert "lower for RR in Table 4 at δ = 0.0001" in said
    assert "higher for RR in Table 4 at δ = 0.1." in said


def test_the_command_writes_every_table_and_figure(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    assert main(["paper", "--runs", "2", "--jobs", "1", "--out", str(tmp_path), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [table["table"] for table in found["tables"]] == list(range(2, 14))
    assert found["tables"][0]["rows"][1]["published"] == 2125
    assert len(list(tmp_path.glob("*.png"))) == 4
    assert "### Table 13" in (tmp_path / "tables.md").read_text(encoding="utf-8")
    assert main(["paper", "--only", "gausian", "--jobs", "1", "--out", str(tmp_path)]) == 2
    assert "Did you mean 'gaussian'" in capsys.readouterr().err
