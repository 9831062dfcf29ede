"""Time, stalls and memory, as both panels' benchmarks measure them."""

import time
import tracemalloc

import slicer

from Testing.Application.driving import StallMeter, settle


def timed(function):
    """Seconds and the longest stall."""
    settle()
    with StallMeter() as meter:
        start = time.perf_counter()
        function()
        seconds = time.perf_counter() - start
        settle()
    return seconds, meter.longest


def best(function, repeats=3):
    """The shortest time and the longest stall."""
    with slicer.util.RenderBlocker():
        seconds, stalls = zip(*(timed(function) for _ in range(repeats)), strict=True)
    return min(seconds), max(stalls)


def peak_megabytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6
