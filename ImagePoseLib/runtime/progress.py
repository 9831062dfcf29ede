"""Progress reports. A callback takes (fraction done, what is running) and cancels by raising `Cancelled`."""

from collections.abc import Callable

Progress = Callable[[float, str], object]


def stage(progress: Progress | None, start: float = 0.0, end: float = 1.0) -> Progress:
    """A callback whose 0..1 fills `start`..`end` of `progress`, and which is silent if that is None."""

    def report(fraction: float, message: str) -> None:
        if progress is not None:
            progress(start + fraction * (end - start), message)

    return report
