"""Where many jobs run: this machine's cores, or a Dask cluster."""

import argparse
import operator
import os
import signal
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.threads import thread_count

_CONNECT_SECONDS = 10


def add_executor_options(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, metavar="N", help="Jobs at a time. Default: one a core, to 8.")
    where.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="Run on the Dask cluster with this scheduler, such as tcp://host:8786. Its workers need "
        "ImagePose, and they receive or read the images.",
    )


def open_executor(workers: int | None, scheduler: str | None) -> AbstractContextManager[Executor]:
    """An executor whose jobs are abandoned, not awaited, if the block is left by an exception."""
    if workers is not None and not 1 <= workers <= 1024:
        raise InputError(f"--workers must be from 1 to 1024, not {workers}.")
    return _cluster(scheduler) if scheduler else _processes(workers or thread_count())


@contextmanager
def _processes(workers: int) -> Iterator[Executor]:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

    others = set(multiprocessing.active_children())
    threads = max(1, thread_count() // workers)
    context = multiprocessing.get_context("spawn")  # forking a process that has threads can deadlock
    with (
        ProcessPoolExecutor(workers, context, _start_worker, (threads,)) as pool,
        ThreadPoolExecutor(1) as submitter,
    ):
        try:
            yield _Interruptible(pool, submitter)
        except BaseException:
            submitter.shutdown()
            for process in set(multiprocessing.active_children()) - others:
                process.terminate()
            raise


class _Interruptible(Executor):
    """Keeps a process pool from hanging when an interruption ends its workers."""

    def __init__(self, pool: Executor, submitter: Executor) -> None:
        self._pool, self._submitter = pool, submitter

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        # On another thread, since an interruption here would leave a worker half started.
        future = self._submitter.submit(self._pool.submit, function, *arguments, **keywords).result()
        # Python 3.11's pool fails if a worker dies while a cancelled job waits.
        future.cancel = lambda: False  # type: ignore[method-assign]
        return future


def _start_worker(threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops its workers, without their tracebacks
    os.environ["IMAGEPOSE_THREADS"] = os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = str(threads)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as on a Dask worker; our own threads fill the cores


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask: pip install 'dask[distributed]'.") from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}.") from error
    with client:
        yield _ClusterExecutor(client)


class _ClusterExecutor(Executor):
    """Sends each function once. A study submits one, which carries both volumes, hundreds of times."""

    def __init__(self, client: Any) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)
        self._sent: dict[Callable[..., Any], Any] = {}

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        if function not in self._sent:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._sent[function] = self._client.submit(lambda: function, pure=False)
        return self._executor.submit(operator.call, self._sent[function], *arguments, **keywords)
