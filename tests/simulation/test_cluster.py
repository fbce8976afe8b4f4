"""Workers that cannot be had: a Dask scheduler that lacks purex or stops, and Windows' limit."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import pytest

import purex
from purex.simulation import cluster, executors

SCHEDULER = """
import asyncio, sys
from distributed import Scheduler

if sys.argv[1] == "bare":
    sys.modules["purex"] = None

async def serve():
    async with Scheduler(host="127.0.0.1", port=0, dashboard_address="127.0.0.1:0") as scheduler:
        print(scheduler.address, flush=True)
        await scheduler.finished()

asyncio.run(serve())
"""


@contextlib.contextmanager
def scheduler(kind):
    pytest.importorskip("distributed")
    command = [sys.executable, "-c", SCHEDULER, kind]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield process, process.stdout.readline().decode().strip()
        finally:
            process.kill()


def test_a_scheduler_without_purex():
    with scheduler("bare") as (_, address):
        with pytest.raises(purex.PluginError, match="lacks purex"), cluster.dask_workers(address):
            pass
        client = pytest.importorskip("distributed").Client(address, set_as_default=False)
        with client, pytest.raises(purex.PluginError, match="cannot load purex"):
            purex.simulate(purex.BestArm(2), [0, 1], executor=client.get_executor(pure=False))


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGSTOP"])
def test_a_scheduler_that_stops(name, monkeypatch, caplog):
    with scheduler("whole") as (process, address), cluster.dask_workers(address) as (executor, _):
        monkeypatch.setattr(cluster, "_SILENCE_SECONDS", 1)
        waiting = executor.submit(time.sleep, 0)
        process.send_signal(getattr(signal, name))
        with pytest.raises(purex.SolverError, match="has stopped"):
            waiting.result(timeout=90)
    assert not caplog.records


def test_windows_gets_no_more_workers_than_it_allows(monkeypatch):
    def pool(count, *_):
        raise LookupError(count)

    monkeypatch.setattr(executors, "_Pool", pool)
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(LookupError, match=r"^61$"), executors.local_workers(128):
        pass
