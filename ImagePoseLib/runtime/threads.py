"""Threads around numpy and scipy calls that release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import Empty, SimpleQueue
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8  # beyond this the GIL, not the cores, sets the pace
_POLL_SECONDS = 0.2


def thread_count() -> int:
    """IMAGEPOSE_THREADS if set, else the number of cores."""
    return int(os.environ.get("IMAGEPOSE_THREADS", min(os.cpu_count() or 1, _MOST_THREADS)))


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on threads, in order. Little runs ahead, so memory stays flat and a cancel is prompt."""
    workers = thread_count()
    if workers <= 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(workers) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def completed(futures: Collection[Future[Result]]) -> Iterator[Future[Result]]:
    """`as_completed` that Ctrl-C can stop on Windows, where a wait without a time limit ignores it."""
    finished: SimpleQueue[Future[Result]] = SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    left = len(futures)
    while left:
        try:
            future = finished.get(timeout=_POLL_SECONDS)
        except Empty:
            continue
        left -= 1
        yield future
