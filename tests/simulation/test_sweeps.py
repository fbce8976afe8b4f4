"""The command, in processes of its own: with workers, killed, and resumed."""

import contextlib
import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest

PLUGIN = Path(__file__).with_name("lowest_plugin.py")
RUNS = 2000
posix = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    problem = tmp_path_factory.mktemp("sweep") / "lowest.toml"
    problem.write_text('structure = "lowest"\nmeans = [1.0, 0.0, 0.8]\n')
    options = f"--sampling fws,dice --delta 0.1,0.01 --runs {RUNS} --seed 7 --json".split()
    return [sys.executable, "-m", "purex", "simulate", problem, "--plugin", PLUGIN, *options]


@pytest.fixture(scope="module")
def alone(command):
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def start(command, *more):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # Tests started in the background inherit an ignored SIGINT, and would pass that on.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.Popen([*command, *more], **pipes, start_new_session=True)
    finally:
        signal.signal(signal.SIGINT, previous)


def batches(folder):
    if not (folder / "runs.db").exists():
        return []
    with contextlib.closing(sqlite3.connect(folder / "runs.db")) as db:
        try:
            return db.execute("SELECT job, first FROM batches").fetchall()
        except sqlite3.OperationalError:
            return []


def wait_for_more(process, folder, known=0):
    while len(batches(folder)) <= known:
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)


@posix
def test_a_sweep_that_is_killed_and_interrupted_resumes_exactly(command, alone, tmp_path):
    endless = ("--out", tmp_path, "--jobs", "2", "--runs", "1000000")  # cannot finish first
    killed = start(command, *endless)
    while 0 not in {first for _, first in batches(tmp_path)}:
        wait_for_more(killed, tmp_path, len(batches(tmp_path)))
    killed.kill()
    killed.communicate(timeout=30)  # the pipes close only when the workers have gone too

    interrupted = start(command, *endless)
    wait_for_more(interrupted, tmp_path, len(batches(tmp_path)))
    os.killpg(interrupted.pid, signal.SIGINT)  # as a terminal does
    try:
        _, said = interrupted.communicate(timeout=30)
    finally:
        interrupted.kill()
    assert interrupted.returncode == 130 and "Traceback" not in said

    result, said = start(command, "--out", tmp_path).communicate()
    assert json.loads(result) == alone
    assert "already finished" in said
    assert len(set(batches(tmp_path))) == len(batches(tmp_path))


@posix
def test_dask_with_a_worker_killed_gives_the_single_process_result(command, alone, tmp_path):
    distributed = pytest.importorskip("distributed")
    loopback = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", silence_logs=50, **loopback
    )
    with cluster:
        process = start(command, "--out", tmp_path, "--scheduler", cluster.scheduler_address)
        workers = cluster.scheduler.workers
        while not (busy := [w.name for w in list(workers.values()) if w.processing]):
            assert process.poll() is None, process.communicate()
            time.sleep(0.02)
        os.kill(cluster.workers[busy[0]].pid, signal.SIGKILL)
        result, said = process.communicate(timeout=300)
    assert process.returncode == 0, said
    assert json.loads(result) == alone
