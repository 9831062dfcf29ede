"""Threads around numpy and scipy calls that release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8  # beyond this the GIL, not the cores, sets the pace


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
