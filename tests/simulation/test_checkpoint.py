import contextlib
import inspect
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest
from problems import OnePiece

import purex
from purex import registry
from purex.files.problem import read_problem
from purex.simulation.fingerprint import digest
from purex.simulation.jobs import Runner

HERE = Path(__file__).parent
SWEEP = {
    "structure": purex.BestArm(3),
    "mu": [0.2, 1.0, 0.4],
    "sampling": ["fws", "uniform"],
    "delta": [0.1, 0.01],
    "runs": 6,
    "seed": 11,
    "budget": 250,
    "stopping": "heuristic",
}


@pytest.fixture
def played(monkeypatch):
    runs, play = [], Runner.play

    def counted(self, *arguments):
        batch = play(self, *arguments)
        runs.extend((self.job.sampling.name, run) for run in batch.runs)
        return batch

    monkeypatch.setattr(Runner, "play", counted)
    return runs


def test_format_1_opens(tmp_path, played):
    shutil.copytree(HERE / "kept" / "format-1", tmp_path / "out")
    found = purex.compare(**SWEEP, out=tmp_path / "out")
    assert played == []
    assert found["uniform", 0.01].samples.tolist() == [171, 224, 171, 250, 250, 250]
    assert found["uniform", 0.01].decided.tolist() == [True, True, True, False, False, False]


def test_only_new_runs_and_rules_are_played(tmp_path, played):
    first = purex.compare(**SWEEP | {"seed": None}, out=tmp_path)
    played.clear()
    more = SWEEP | {"seed": None, "runs": 7, "sampling": ["game", "fws"]}
    extended = purex.compare(**more, out=tmp_path)
    assert played == [*(("game", run) for run in range(7)), ("fws", 6)]
    assert extended.rows() == purex.compare(**more | {"seed": first.seed}).rows()
    fewer = SWEEP | {"seed": first.seed, "runs": 3}
    assert purex.compare(**fewer, out=tmp_path).rows() == purex.compare(**fewer).rows()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 12}, r"the seed differs \(11 there, 12 here\)"),
        ({"mu": [0.2, 1.0, 0.41]}, "the true model differs"),
        ({"structure": purex.BestArm(3, minimize=True)}, "the structure differs"),
        ({"structure": purex.BestArm(3, purex.Gaussian(2))}, "the structure differs"),
        ({"delta": 0.1}, "the delta differs"),
        ({"budget": 251}, "the budget differs"),
        ({"stopping": None}, "the stopping rule differs"),
        ({"sampling": purex.FWS(r_scale=2)}, "the sampling rule differs for 'fws"),
    ],
)
def test_another_sweep_is_refused_and_nothing_is_lost(tmp_path, change, message):
    purex.compare(**SWEEP, out=tmp_path)
    before = (tmp_path / "runs.db").read_bytes()
    with pytest.raises(purex.InputError, match=message):
        purex.compare(**SWEEP | change, out=tmp_path)
    assert (tmp_path / "runs.db").read_bytes() == before


def test_a_sweep_that_could_not_start_does_not_claim_the_folder(tmp_path):
    with pytest.raises(purex.InputError, match="no features"):
        purex.compare(**SWEEP | {"sampling": "lingame", "seed": 1}, out=tmp_path)
    assert purex.compare(**SWEEP, out=tmp_path).seed == 11


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 3", "format 3.*Upgrade purex"),
        ("PRAGMA application_id = 0", "another program's"),
        ("UPDATE batches SET data = substr(data, 1, 20)", "is damaged"),
        ("UPDATE batches SET first = -3", "is damaged"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(tmp_path, statement, message):
    purex.compare(**SWEEP, out=tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / "runs.db")) as db, db:
        db.execute(statement)
    with pytest.raises(purex.InputError, match=message):
        purex.compare(**SWEEP, out=tmp_path)


def test_a_folder_that_is_not_ours(tmp_path):
    (tmp_path / "runs.db").write_text("notes on the runs\n" * 20)
    with pytest.raises(purex.InputError, match="is not purex's"):
        purex.compare(**SWEEP, out=tmp_path)
    with pytest.raises(purex.InputError, match="cannot be kept"):
        purex.compare(**SWEEP, out=tmp_path / "runs.db")


def test_a_plugin_is_known_by_its_code_and_not_its_place(tmp_path):
    source = (HERE / "lowest_plugin.py").read_text()

    def known_as(name, text):
        (tmp_path / name).write_text(text)
        return digest(registry.Registry().load_file(tmp_path / name).Lowest(3))

    original = known_as("a.py", source)
    assert known_as("moved.py", source) == original
    assert known_as("new_rule.py", source.replace("integers(", "choice(")) == original
    assert known_as("constant.py", source.replace("SIGN = -1", "SIGN = 1")) != original
    assert known_as("method.py", source.replace("<=", ">=")) != original
    assert known_as("kernel.py", source.replace("0.0", "0.1")) != original


def test_closures_count():
    def above(level):
        return digest(OnePiece(2, lambda lam: [lam >= level]))

    assert above(np.ones(2)) == above(np.ones(2)) != above(np.zeros(2))


def test_every_built_in_keeps_its_arguments_for_the_fingerprint():
    made = [
        read_problem(file).structure for file in (HERE.parent.parent / "examples").glob("*.toml")
    ]
    makers = {
        "family": registry.make_family,
        "sampling rule": registry.sampling_rule,
        "stopping rule": registry.stopping_rule,
    }
    own = [entry for entry in registry.installed().entries() if entry.package == "purex-bandits"]
    made += [makers[entry.kind](entry.name) for entry in own if entry.kind in makers]
    for each in made:
        assert [n for n in inspect.signature(type(each)).parameters if not hasattr(each, n)] == []


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE batches SET first = first + 1",
        "UPDATE batches SET job = replace(job, '0.01', '0.03')",
        "UPDATE batches SET job = (SELECT max(name) FROM jobs)",
    ],
)
def test_runs_that_have_moved_are_refused(tmp_path, statement):
    purex.compare(**SWEEP, out=tmp_path)
    with contextlib.closing(sqlite3.connect(tmp_path / "runs.db")) as db, db:
        db.execute(statement)
    with pytest.raises(purex.InputError, match="is damaged"):
        purex.compare(**SWEEP, out=tmp_path)


def test_a_flipped_or_cut_file_gives_the_same_runs_or_is_refused(tmp_path):
    whole = purex.compare(**SWEEP, out=tmp_path).rows()
    sound = (tmp_path / "runs.db").read_bytes()
    spoilt = [sound[:size] for size in range(1000, len(sound), 3000)]
    for place in [*range(100, 108), *range(len(sound) - 200, len(sound))]:
        spoilt.append(sound[:place] + bytes([sound[place] ^ 1]) + sound[place + 1 :])
    for data in spoilt:
        (tmp_path / "runs.db").write_bytes(data)
        with contextlib.suppress(purex.InputError):
            assert purex.compare(**SWEEP, out=tmp_path).rows() == whole


def test_rows_without_a_checksum_may_follow_but_not_contradict(tmp_path):
    whole = purex.compare(**SWEEP, out=tmp_path).rows()
    again = "INSERT INTO batches SELECT job, first + {}, data FROM batches"
    with contextlib.closing(sqlite3.connect(tmp_path / "runs.db", isolation_level=None)) as db:
        db.execute(again.format(0))
        assert purex.compare(**SWEEP, out=tmp_path).rows() == whole
        db.execute(again.format(1))
    with pytest.raises(purex.InputError, match="two different results"):
        purex.compare(**SWEEP, out=tmp_path)
