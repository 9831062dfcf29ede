import concurrent.futures
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import ClassVar

import pytest

from ImagePoseLib import InputError
from ImagePoseLib.cli import executors
from Testing.commands import LOOPBACK, environment

distributed = pytest.importorskip("distributed")


class Heavy:
    """Counts how often it is packed for sending."""

    packings: ClassVar = []

    def __reduce__(self):
        self.packings.append(1)
        return bytearray, (b"abc",)


def test_a_function_that_carries_data_is_sent_to_the_cluster_once():
    heavy = Heavy()

    def job(number):
        return number + (heavy is not None)

    with (
        distributed.LocalCluster(n_workers=1, processes=False, **LOOPBACK) as cluster,
        executors.open_executor(None, cluster.scheduler_address) as executor,
    ):
        assert executor.submit(job, 0).result() == 1
        after_one = len(Heavy.packings)
        assert list(executor.map(job, range(20))) == list(range(1, 21))
    assert len(Heavy.packings) == after_one > 0


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler"), executors.open_executor(None, address):
            pytest.fail("There is no cluster.")


def test_no_pool_is_larger_than_windows_allows_and_a_dead_worker_takes_only_its_own_job(monkeypatch):
    monkeypatch.setattr(concurrent.futures, "ProcessPoolExecutor", at_most_61_workers)
    with executors.open_executor(100, None) as executor:
        died, other = executor.submit(os._exit, 1), executor.submit(abs, -2)
        assert other.result() == 2
        with pytest.raises(InputError, match="stopped abruptly"):
            died.result()
        assert executor.submit(abs, -3).result() == 3


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_worker_is_born_deaf_to_ctrl_c_and_so_prints_no_traceback():
    with executors.open_executor(1, None) as executor:
        assert signal.SIGINT in executor.submit(signal.pthread_sigmask, signal.SIG_BLOCK, []).result()


def at_most_61_workers(workers, *arguments):
    assert workers <= 61
    return ProcessPoolExecutor(workers, *arguments)


STOPPED_WITH_CANCELLED_JOBS = """
import time
from ImagePoseLib.cli.executors import open_executor

try:
    with open_executor(1, None) as executor:
        executor.submit(int).result()
        # One job keeps the worker busy, and the next ones fill the pipe to it.
        futures = [executor.submit(time.sleep, 600)]
        while sum(future.running() for future in futures) < 3:
            futures.append(executor.submit(len, bytes(1_000_000)))
            time.sleep(0.01)
        executor.submit(int).cancel()
        raise KeyboardInterrupt
except KeyboardInterrupt:
    print("stopped")
"""

STOPPED_AS_WORKERS_START = """
import _thread, multiprocessing.util, signal, time
from ImagePoseLib.cli.executors import open_executor

def spawn_and_interrupt(path, arguments, files, spawn=multiprocessing.util.spawnv_passfds):
    pid = spawn(path, arguments, files)
    if "--multiprocessing-fork" in arguments and multiprocessing.active_children():
        _thread.interrupt_main()
    return pid

signal.signal(signal.SIGINT, signal.default_int_handler)
multiprocessing.util.spawnv_passfds = spawn_and_interrupt
try:
    with open_executor(2, None) as executor:
        for _ in range(5):
            executor.submit(len, bytes(1_000_000))
        while True:
            time.sleep(0.01)
except KeyboardInterrupt:
    print("stopped")
"""


@pytest.mark.parametrize(
    "program", [STOPPED_WITH_CANCELLED_JOBS, STOPPED_AS_WORKERS_START], ids=["jobs", "start"]
)
def test_an_interrupted_program_ends_cleanly(program):
    if program == STOPPED_AS_WORKERS_START and sys.platform == "win32":
        pytest.skip("Windows starts workers another way")
    line = [sys.executable, "-c", program]
    ended = subprocess.run(line, env=environment(), capture_output=True, text=True, timeout=30, check=True)
    assert (ended.stdout, ended.stderr) == ("stopped\n", "")
