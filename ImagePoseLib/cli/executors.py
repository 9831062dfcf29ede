"""Where many jobs run: this machine's cores, or a Dask cluster."""

import argparse
import logging
import operator
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from queue import LifoQueue
from typing import Any

from ImagePoseLib.errors import InputError
from ImagePoseLib.runtime.threads import thread_count

_CONNECT_SECONDS = 10
_MOST_WORKERS = 1024
_WORKER_DIED = "The worker stopped abruptly; it may have run out of memory."
_SCHEDULER_LOST = "The connection to the Dask scheduler was lost. Run again with --resume."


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
    """An executor whose jobs are abandoned, not awaited, if the block is left by an exception.

    That is the only way to stop them: a job counts as running from when it is submitted. One whose
    worker dies or whose cluster is lost ends with an `InputError` that says so.
    """
    if workers is not None and not 1 <= workers <= _MOST_WORKERS:
        raise InputError(f"--workers must be from 1 to {_MOST_WORKERS}, not {workers}.")
    return _cluster(scheduler) if scheduler else _Processes(workers or thread_count())


def _outcome_of(inner: Future[Any]) -> Future[Any]:
    """A running future that ends as `inner` does, with the machinery's failures put in the user's words."""
    outer: Future[Any] = Future()
    outer.set_running_or_notify_cancel()

    def finish(_: object) -> None:
        try:
            outer.set_result(inner.result())
        except CancelledError:  # Dask cancels every job when it loses the scheduler
            outer.set_exception(InputError(_SCHEDULER_LOST))
        except BaseException as error:
            died = isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"
            outer.set_exception(InputError(_WORKER_DIED) if died else error)

    inner.add_done_callback(finish)
    return outer


class _Processes(Executor):
    """Worker processes, each in a pool of its own and fed one job at a time by a thread.

    So a worker that dies takes only its own job with it, Windows's limit of 61 workers in a pool does
    not apply, and Ctrl-C, which strikes the main thread, never finds a worker half started.
    """

    def __init__(self, workers: int) -> None:
        import multiprocessing

        self._others = set(multiprocessing.active_children())
        self._threads_each = max(1, thread_count() // workers)
        self._feeders = ThreadPoolExecutor(workers)
        self._idle: LifoQueue[Executor] = LifoQueue()
        self._starting, self._abandoned = threading.Lock(), False

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        return _outcome_of(self._feeders.submit(self._run, function, arguments, keywords))

    def _run(self, function: Callable[..., Any], arguments: Any, keywords: Any) -> Any:
        with self._starting:
            if self._abandoned:
                raise CancelledError
            pool = self._new_pool() if self._idle.empty() else self._idle.get()
            if sys.platform != "win32":  # a worker inherits this, so Ctrl-C cannot reach it as it starts
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            future = pool.submit(function, *arguments, **keywords)
        if isinstance(future.exception(), BrokenExecutor):
            pool.shutdown()
        else:
            self._idle.put(pool)
        return future.result()

    def _new_pool(self) -> Executor:
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        context = multiprocessing.get_context("spawn")  # forking a process that has threads can deadlock
        return ProcessPoolExecutor(1, context, _start_worker, (self._threads_each,))

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        import multiprocessing

        if kind is not None:
            with self._starting:
                self._abandoned = True
            for process in set(multiprocessing.active_children()) - self._others:
                process.terminate()
        self._feeders.shutdown()
        while not self._idle.empty():
            self._idle.get().shutdown()


def _start_worker(threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops its workers, without their tracebacks
    os.environ["IMAGEPOSE_THREADS"] = os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = str(threads)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as on a Dask worker; our own threads fill the cores
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A parent that is killed cannot stop its workers, which would go on writing results."""
    import multiprocessing

    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)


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
    logging.disable(logging.ERROR)  # Dask logs tracebacks for a lost connection, which the jobs report
    try:
        with client:
            yield _ClusterExecutor(client)
    finally:
        logging.disable(logging.NOTSET)


class _ClusterExecutor(Executor):
    """Sends each function once. A study submits one, which carries both volumes, hundreds of times."""

    def __init__(self, client: Any) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)
        self._sent: dict[Callable[..., Any], Any] = {}

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        try:
            if function not in self._sent:
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "Sending large graph")
                    self._sent[function] = self._client.submit(lambda: function, pure=False)
            future = self._executor.submit(operator.call, self._sent[function], *arguments, **keywords)
        except Exception:
            if self._client.status == "running":
                raise
            (future := Future()).cancel()
        return _outcome_of(future)
