"""A store opens from its checkpoint exactly as from its events, and only when it may."""

import contextlib
import dataclasses
import itertools
import math
import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
import zlib
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import cvxpy as cp
import numpy as np
import pytest
import stored_plays
from problems import PlainBestArm
from stored_plays import CASES, continued, is_restored, observed, play, start, without_checkpoint

import purex
from purex import registry
from purex.arrays import Floats, Ints
from purex.live import checkpointing
from purex.native.callbacks import Callback, bind_python
from purex.native.structs import Struct
from purex.stopping.paired import scores
from purex.storage import database
from purex.storage.checkpoints import UnusableError, graphs, origin, table
from purex.storage.checkpoints.graphs import Codec
from purex.storage.checkpoints.pages import EventPages

PLUGIN = """
import purex

class Above(purex.Structure):
    def answer(self, mu):
        return bool(mu[0] > 0.5)
    def pieces(self, answer):
        return [0]
    def constraints(self, answer, piece, lam):
        return [(lam[0] - 0.5) * (1 if answer else -1) <= 0]

@purex.hookimpl
def purex_structures():
    return {"above": Above}
"""


@pytest.fixture(autouse=True)
def only_on_closing(monkeypatch):
    """A test must not depend on how long it takes."""
    monkeypatch.setattr(checkpointing, "_LEAST_PAUSE", 1e9)


@pytest.fixture
def path(tmp_path):
    """A store with a checkpoint, whose events fill several pages."""
    with start("mixture", tmp_path / "trial.db") as experiment:
        play("mixture", experiment, range(25))
    return tmp_path / "trial.db"


def sql(path, statement, *values):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement, values).fetchall()


def opened(path, **given):
    """Whether a store opens from a checkpoint, and what is then seen."""
    with purex.Experiment.open(path, **given) as experiment:
        return is_restored(experiment), observed(experiment)


def fill(experiment, n=100):
    experiment.settle({ticket: ticket.id // 7 % 2 for ticket in experiment.ask(n)})


def test_every_kind_of_experiment_goes_on_in_another_process_as_after_a_replay(tmp_path):
    replayed = {}
    for name in CASES:
        with start(name, tmp_path / name) as experiment:
            play(name, experiment, range(12))
            assert experiment.decided == name.endswith("decided"), name
        replayed[name] = continued(name, without_checkpoint(tmp_path / name), range(12, 16))
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    script = "import sys, stored_plays; stored_plays.continue_all(sys.argv[1])"
    subprocess.run([sys.executable, "-c", script, tmp_path], env=environment, check=True)
    for name, (was_restored, *seen) in pickle.loads((tmp_path / "found").read_bytes()).items():
        assert was_restored and not replayed[name][0], name
        assert seen == list(replayed[name][1:]), name
        # That process saved a checkpoint in its turn, of a state that had been restored.
        assert continued(name, tmp_path / name, [])[:2] == (True, seen[1]), name


@pytest.mark.parametrize("name", ["betting", "mixture", "items", "periods"])
def test_experiments_that_share_a_store_go_on_from_each_others_checkpoints(tmp_path, name):
    path, alone = tmp_path / "shared.db", start(name, None)
    with start(name, path) as staying:
        for turns in (range(first, first + 9) for first in range(0, 27, 9)):
            with stored_plays.reopen(name, path) as visitor:
                assert is_restored(visitor) == (turns[0] > 0)
                play(name, visitor, turns[:7])
            # These events come after the checkpoint.
            play(name, staying, turns[7:])
            play(name, alone, turns)
        assert continued(name, path, [])[:2] == (True, observed(alone))


def test_a_process_that_only_tells_passes_the_sampler_on_unopened(path, monkeypatch):
    with purex.Experiment.open(path) as experiment:
        tickets = experiment.ask(200)
    with monkeypatch.context() as patch:
        patch.setattr(graphs.Unloaded, "load", lambda _: pytest.fail("The sampler was loaded."))
        before = sql(path, "SELECT content FROM checkpoints")
        with purex.Experiment.open(path) as experiment:
            experiment.settle({ticket: ticket.id % 2 for ticket in tickets})
        assert sql(path, "SELECT content FROM checkpoints") != before
    replayed = continued("mixture", without_checkpoint(path), range(5))
    assert continued("mixture", path, range(5)) == (True, *replayed[1:])


def test_a_sampler_that_cannot_be_loaded_is_replayed(path, monkeypatch):
    replayed = continued("mixture", without_checkpoint(path), range(5))
    monkeypatch.setattr(graphs.Unloaded, "load", lambda self: self.codec.loads(b"junk"))
    assert continued("mixture", path, range(5)) == replayed


def test_an_experiment_that_is_never_closed_saves_one_in_time(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpointing, "_LEAST_PAUSE", 0.0)
    with start("betting", tmp_path / "trial.db") as experiment:
        fill(experiment)
        seen = observed(experiment)
        assert opened(tmp_path / "trial.db") == (True, seen)


def test_earlier_data_after_a_checkpoint_is_tested_all_at_once(tmp_path):
    path, rewards = tmp_path / "trial.db", np.random.default_rng(0).normal(size=400)
    with purex.Experiment(purex.BestArm(2, purex.Gaussian("unknown")), store=path) as experiment:
        for reward in rewards[:200]:
            experiment.add(0, reward)
        experiment.result()
    with purex.Experiment.open(path) as experiment:
        assert is_restored(experiment)
        experiment.add(1, rewards[200:])
    replayed = opened(without_checkpoint(path))
    assert opened(path) == replayed
    assert opened(path) == (True, replayed[1])


def test_a_state_that_was_interrupted_is_not_saved(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with start("betting", tmp_path / "trial.db") as experiment:
        fill(experiment)
        monkeypatch.setattr(experiment._state.tester.monitor, "read", interrupt)
        with pytest.raises(KeyboardInterrupt):
            experiment.result()
        monkeypatch.undo()
    assert not opened(tmp_path / "trial.db")[0]


EDITS = [
    "UPDATE events SET value = 1 - value WHERE position = 20",
    "UPDATE events SET arm = (arm + 1) % 4 WHERE position = (SELECT max(position) FROM events)",
    "UPDATE events SET value = 'yes' WHERE position = 300",
    "DELETE FROM events WHERE position = 400",
    "INSERT INTO events VALUES (0, 1, 0, 1, 0, 0, 0)",
    "UPDATE events SET position = position + 5 WHERE position = (SELECT max(position) FROM events)",
    "UPDATE documents SET json = replace(json, '0.05', '0.50')",
]


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_with_sql_is_noticed(path, edit):
    sql(path, edit)
    with pytest.raises(purex.InputError, match="damaged"):
        purex.Experiment.open(path)


def test_an_edit_that_is_still_in_the_log_is_noticed(path):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("CREATE TABLE notes (text)")
        assert opened(path)[0]
        other.execute(EDITS[0])
        with pytest.raises(purex.InputError, match="damaged"):
            purex.Experiment.open(path)


def test_a_bit_that_flips_while_the_store_is_open_is_not_sealed_in(path):
    plain = Path(without_checkpoint(path))
    content = bytearray(plain.read_bytes())
    leaf = next(at for at in range(3 * 4096, len(content), 4096) if content[at] == 13)
    # This is the type of the kind of the leaf's first event, which turns from 1 to 0.
    content[leaf + int.from_bytes(content[leaf + 8 : leaf + 10]) + 4] ^= 1
    with purex.Experiment.open(plain) as experiment:
        experiment.result()
        plain.write_bytes(content)
    with pytest.raises(purex.InputError, match="damaged"):
        purex.Experiment.open(plain)


def test_a_tree_of_three_levels_is_read_as_sqlite_reads_it(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "a.db", isolation_level=None)) as other:
        other.execute("PRAGMA page_size = 512")
        other.execute("CREATE TABLE events (position INTEGER PRIMARY KEY, filler)")
        other.execute(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 20000) "
            "INSERT INTO events SELECT i, printf('%.*c', 20 + i % 9, 'x') FROM n"
        )
    content = (tmp_path / "a.db").read_bytes()
    pages = EventPages(lambda offset, size: content[offset : offset + size], 2, [])
    leaves = [content[at : at + 512] for at in range(512, len(content), 512) if content[at] == 13]
    assert (len(pages.ends), pages.ends[-1]) == (len(leaves), 20000)
    checksum = pages.checksum(300, len(leaves), pages.checksum(0, 300))
    assert checksum == zlib.crc32(b"".join(leaves))


@pytest.mark.parametrize("position", [20, 840, 900])
def test_an_edit_while_the_store_is_open_is_not_sealed_in(path, position):
    with purex.Experiment.open(path) as experiment:
        fill(experiment, 300)
        sql(path, "UPDATE events SET value = value + 1 WHERE position = ?", position)
    with pytest.raises(purex.InputError, match="damaged"):
        purex.Experiment.open(path)


@pytest.mark.parametrize(
    ("name", "document"), [("periods", "entry 2"), ("items, decided", "verdict")]
)
def test_an_edit_of_a_document_is_noticed(tmp_path, name, document):
    with start(name, tmp_path / "trial.db") as experiment:
        play(name, experiment, range(12))
    assert opened(tmp_path / "trial.db")[0]
    sql(tmp_path / "trial.db", "UPDATE documents SET json = json || ' ' WHERE name = ?", document)
    with pytest.raises(purex.InputError, match="damaged"):
        purex.Experiment.open(tmp_path / "trial.db")


def test_a_flipped_bit_opens_whole_or_is_refused(path, tmp_path):
    def tickets_in(path):
        with purex.Experiment.open(path) as experiment:
            return experiment.tickets()

    whole, content, rng = tickets_in(path), path.read_bytes(), np.random.default_rng(0)
    # Most flips are aimed at the pages' headers, which say where the rows are.
    headers = [page + at for page in range(4096, len(content), 4096) for at in (4, 6, 9, 11)]
    n_refused = 0
    for at in [*headers, *rng.integers(len(content), size=20).tolist()]:
        flipped = bytearray(content)
        flipped[at] ^= 1
        (copy := tmp_path / f"flipped {at}.db").write_bytes(flipped)
        try:
            assert tickets_in(copy) == whole, at
        except purex.InputError:
            n_refused += 1
    assert n_refused > 20


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE checkpoints SET content = substr(content, 1, length(content) - 1)",
        "UPDATE checkpoints SET content = 7",
        "ALTER TABLE checkpoints RENAME COLUMN content TO other",
        "DELETE FROM checkpoints",
    ],
)
def test_a_checkpoint_that_is_spoilt_is_passed_over_and_made_again(path, edit):
    sql(path, edit)
    replayed = opened(without_checkpoint(path))
    assert opened(path) == replayed
    assert opened(path) == (True, replayed[1])


def test_a_checkpoint_that_is_ahead_of_the_events_is_passed_over(path):
    sql(path, "DELETE FROM events WHERE position > (SELECT max(position) - 1 FROM events)")
    assert opened(path) == opened(without_checkpoint(path))


def test_a_store_that_was_vacuumed_or_copied_keeps_its_results(path, tmp_path):
    _, seen = opened(path)
    assert opened(shutil.copy(path, tmp_path / "copy.db")) == (True, seen)
    sql(path, "VACUUM")
    assert opened(path)[1] == seen
    assert opened(path) == (True, seen)


def test_a_checkpoint_of_another_store_is_passed_over(path, tmp_path):
    with start("mixture", other := tmp_path / "other.db") as experiment:
        fill(experiment, 50)
    sql(
        path,
        "UPDATE checkpoints SET content = ?",
        *sql(other, "SELECT content FROM checkpoints")[0],
    )
    assert opened(path) == opened(without_checkpoint(path))


def another_release(patch, folder):
    patch.setattr(origin, "_digest_of_purex", lambda: "another")


def another_user(patch, folder):
    patch.setattr(origin.platformdirs, "user_state_dir", lambda _: folder)
    patch.setattr(origin, "_KEY_NAME", "another.key")


@pytest.mark.parametrize("become", [another_release, another_user])
def test_another_release_or_user_makes_its_own(path, tmp_path, monkeypatch, become):
    _, seen = opened(path)
    with monkeypatch.context() as patch:
        become(patch, tmp_path)
        assert [opened(path), opened(path)] == [(False, seen), (True, seen)]
    assert opened(path) == (True, seen)


def test_a_plugin_that_has_changed_is_replayed(tmp_path, monkeypatch):
    def load(source):
        (tmp_path / "above.py").write_text(source)
        monkeypatch.setattr(purex, "_imported_at", time.time_ns() + 10**9)
        registry.installed.cache_clear()
        purex.load_plugin(tmp_path / "above.py")

    path = tmp_path / "trial.db"
    try:
        load(PLUGIN)
        with purex.Experiment(purex.make("above", 1, purex.Bernoulli()), store=path) as experiment:
            fill(experiment)
        assert opened(path)[0]
        load(PLUGIN.replace("0.5", "0.375"))
        assert opened(path) == opened(without_checkpoint(path))
        assert opened(path)[0]
        # A file that changed after the import may not be what is running.
        monkeypatch.setattr(purex, "_imported_at", 0)
        assert not opened(path)[0]
    finally:
        registry.installed.cache_clear()


class Counting(purex.SamplingRule):
    turns = itertools.count()

    def choose(self, now):
        return next(self.turns) % 2


class Numbering(PlainBestArm):
    """Its labels mean something only to the object that gave them out."""

    def __init__(self):
        super().__init__(2)
        self._rivals = []

    def pieces(self, answer):
        self._rivals.append(1 - answer)
        return [len(self._rivals) - 1]

    def constraints(self, answer, piece, lam):
        return [lam[answer] <= lam[self._rivals[piece]]]


class InHull(PlainBestArm):
    """Its pieces use the variable of its domain, which a copy of that variable would not be."""

    def __init__(self):
        super().__init__(2)
        self._weight = cp.Variable()

    def domain(self, lam):
        return [lam[0] == self._weight, cp.abs(self._weight) <= 2]

    def constraints(self, answer, piece, lam):
        return [(self._weight - lam[1]) * (1 if answer == 0 else -1) <= 0]


class Side:
    """An answer that is equal only to itself."""

    def __init__(self, arm):
        self.arm = arm

    def __repr__(self):
        return f"Side({self.arm})"


class Sided(PlainBestArm):
    def __init__(self):
        super().__init__(2)
        self._sides = Side(0), Side(1)

    def answer(self, mu):
        return self._sides[int(np.argmax(mu))]

    def pieces(self, answer):
        return [1 - self._sides.index(answer)]

    def constraints(self, answer, piece, lam):
        return [lam[1 - piece] <= lam[piece]]


class WithMargin(PlainBestArm):
    """`margin` is a function that gives a number, or a cvxpy Parameter."""

    def __init__(self, margin):
        super().__init__(2)
        self._margin = margin

    def constraints(self, answer, piece, lam):
        margin = self._margin() if callable(self._margin) else self._margin
        return [lam[answer] <= lam[1 - answer] + margin]


def margin_of_import():
    import os

    return float(os.environ.get("MARGIN", 0))


def margin_of_file():
    with open(__file__) as file:
        return 0.0 * len(file.read())


def with_margin(margin):
    return lambda: {"structure": WithMargin(margin)}


@pytest.mark.parametrize(
    ("make", "obstacle"),
    [
        (lambda: {"structure": purex.BestArm(2), "sampling": Counting()}, "rule of the user's"),
        (lambda: {"structure": InHull()}, "may not name cvxpy"),
        (lambda: {"structure": Numbering()}, "state of its own"),
        (lambda: {"structure": Sided()}, "not be the same thing"),
        (with_margin(cp.Parameter(value=0.0)), "Parameter, which may change"),
        (with_margin(lambda: 0.0 * stored_plays.MEANS[0]), "uses stored_plays"),
        (with_margin(lambda: 0.0 * Path(__file__).stat().st_size), "uses pathlib"),
        (with_margin(margin_of_import), "uses os"),
        (with_margin(margin_of_file), "uses open"),
    ],
)
def test_what_cannot_be_saved_is_replayed(tmp_path, monkeypatch, make, obstacle):
    monkeypatch.setattr(origin, "_digest_of_source", str)  # This module may be in no package.
    with purex.Experiment(store=tmp_path / "trial.db", **make()) as experiment:
        fill(experiment)
        seen, checkpointer = observed(experiment), experiment._checkpointer
    assert obstacle in checkpointer.obstacle
    assert opened(tmp_path / "trial.db", **make()) == (False, seen)


MARGIN = 0.0


def test_a_structure_whose_global_has_changed_is_replayed(tmp_path, monkeypatch):
    monkeypatch.setattr(origin, "_digest_of_source", str)
    path, make = tmp_path / "trial.db", with_margin(lambda: math.sqrt(np.square(MARGIN)))
    with purex.Experiment(store=path, **make()) as experiment:
        fill(experiment)
    assert opened(path, **make())[0]
    monkeypatch.setitem(globals(), "MARGIN", 0.01)
    assert opened(path, **make()) == opened(without_checkpoint(path), **make())


@dataclasses.dataclass(frozen=True)
class Label:
    arm: int


def test_a_variable_of_a_script_does_not_stand_for_what_it_last_held(monkeypatch):
    monkeypatch.setitem(globals(), "leader", label := Label(0))
    content = codec().dumps([label])
    monkeypatch.setitem(globals(), "leader", Label(1))
    assert codec().loads(content) == [Label(0)]


def no_home(_):
    raise RuntimeError("could not determine the home directory")


@pytest.mark.parametrize("find_folder", [no_home, lambda _: "~/purex"])
def test_without_a_home_the_key_is_in_the_cache_or_nowhere(path, monkeypatch, find_folder):
    monkeypatch.chdir(path.parent)
    with monkeypatch.context() as patch:
        patch.setattr(origin, "platformdirs", folders := SimpleNamespace())
        folders.user_state_dir = folders.user_cache_dir = find_folder
        patch.setenv("PUREX_CACHE_DIR", str(path.parent / "cache"))
        assert origin.own_key(create=True) == Path("cache", "checkpoint.key").read_bytes()
        patch.delenv("PUREX_CACHE_DIR")
        patch.setattr(Codec, "dumps", lambda *_: pytest.fail("It was packed for nothing."))
        assert not opened(path)[0]
    assert not Path("~").exists()


def test_a_long_store_of_items_is_not_read_by_the_interpreter(tmp_path, monkeypatch):
    with start("items", tmp_path / "trial.db") as experiment:
        fill(experiment, 200)
    monkeypatch.setattr(scores, "_MOST_SCORES_INTERPRETED", 100)
    monkeypatch.setattr(scores, "expect_a_large_job", expect := Mock())
    with stored_plays.reopen("items", tmp_path / "trial.db") as experiment:
        assert is_restored(experiment)
        experiment.result()
    assert expect.called


def test_a_store_that_may_not_be_written_opens_and_is_left_alone(path, monkeypatch):
    _, seen = opened(path)
    plain = Path(without_checkpoint(path))
    contents = [each.read_bytes() for each in (path, plain)]
    monkeypatch.setattr(database, "may_write", lambda _: False)
    assert [opened(path), opened(plain)] == [(True, seen), (False, seen)]
    assert [each.read_bytes() for each in (path, plain)] == contents


def test_a_reader_does_not_wait_for_a_writer_to_leave_a_checkpoint(path, monkeypatch):
    monkeypatch.setattr(table, "_LOCK_WAIT_SECONDS", 0.0)
    plain = without_checkpoint(path)
    with contextlib.closing(sqlite3.connect(plain, isolation_level=None)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert opened(plain) == (False, opened(path)[1])
    assert [opened(plain)[0], opened(plain)[0]] == [False, True]


def test_a_checkpoint_leaves_the_format_as_it_was(path):
    assert sql(path, "SELECT count(*) FROM checkpoints") == [(1,)]
    assert sql(path, "PRAGMA user_version") == [(1,)]


class Node(Struct):
    values: Floats
    table: Ints
    number: int
    callback: Callback


def codec():
    return Codec({}, {"purex", __name__.partition(".")[0]})


def test_shared_memory_and_addresses_come_back_shared():
    values, callback = np.arange(6.0), bind_python(abs_of)
    first = Node(values=values[2:], table=np.array([7, callback.function, callback.state]))
    second = Node(callback=callback, number=-3)
    # This is how a kernel points a field at another struct's array.
    second._ints[:2] = first._ints[:2]
    whole, first, second = codec().loads(codec().dumps((values, first, second)))
    whole[3] = -1.0
    assert first.values.tolist() == second.values.tolist() == [2.0, -1.0, 4.0, 5.0]
    assert values[3] == 3.0 and second.number == -3
    assert first.table.tolist() == [7, second.callback.function, second.callback.state]
    assert second.callback.state != callback.state


def abs_of(number):
    return abs(number)


def test_what_would_come_back_changed_is_refused():
    node, values, memory = Node(), np.zeros(3), bytearray(16)
    for value in (
        (node, Node(number=node.address)),
        (node, np.array([node.address])),
        (values, {id(values)}),
        (np.frombuffer(memory), np.frombuffer(memory)),
        threading.Lock(),
        object(),
        os.getcwd,
    ):
        with pytest.raises(UnusableError):
            codec().dumps(value)


@pytest.mark.parametrize(
    "name", ["os\ngetcwd", "builtins\nprint", "purex.paths\nPath", "purex.paths\nos.getcwd"]
)
def test_only_our_own_code_can_be_named(name):
    content = graphs.zstd.compress(f"c{name}\n)R.].".encode())
    with pytest.raises(UnusableError, match="may not name"):
        codec().loads(content)
