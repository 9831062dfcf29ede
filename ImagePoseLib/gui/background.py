"""Work on a thread while the window stays live."""

import threading
import time
from collections.abc import Callable, Generator
from typing import Any

import qt

from ImagePoseLib.errors import Cancelled
from ImagePoseLib.runtime.progress import Progress

_WAIT = 0.01  # seconds that the worker is left alone between turns of the event loop
_LONGEST_TURN = 0.03  # seconds spent on a generator's steps before the window gets a turn


class BackgroundJob:
    """Runs `work(progress)` on a thread, where it must not touch MRML, then `finish(value)` on the main one.

    `finish` may be a generator; the window gets its turns between the steps. `ended(error)` is always
    called last, with None after a success or a cancel.
    """

    def __init__(
        self,
        work: Callable[[Progress], Any],
        finish: Callable[[Any], Any],
        showProgress: Progress,
        ended: Callable[[Exception | None], None],
    ) -> None:
        self._finish, self._showProgress, self._ended = finish, showProgress, ended
        self._latest = (0.0, "")
        self._value: Any = None
        self._error: Exception | None = None
        self._cancelled = False
        self._stepping = False
        self.finishing = False  # whether `finish` has begun
        self._steps = self._waitAndFinish()
        self._thread = threading.Thread(target=self._work, args=(work,), daemon=True)
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self._step)
        self._thread.start()
        self._timer.start(0)

    def cancel(self) -> None:
        """Nothing more of `finish` runs after this. The worker stops at its next progress report."""
        self._cancelled = True

    def abandon(self) -> None:
        """Cancel and wait, without calling back; for when the application closes."""
        self.cancel()
        self._timer.stop()
        self._thread.join()

    def _work(self, work: Callable[[Progress], Any]) -> None:
        try:
            self._value = work(self._report)
        except Exception as error:
            self._error = error

    def _report(self, fraction: float, message: str) -> None:
        if self._cancelled:
            raise Cancelled
        self._latest = (fraction, message)

    def _waitAndFinish(self) -> Generator[None, None, None]:
        while self._thread.is_alive():
            if not self._cancelled:
                self._showProgress(*self._latest)
            yield
            # Slicer's idle event loop holds the GIL, so the worker runs only while Python waits.
            self._thread.join(_WAIT)
        if self._cancelled:
            return
        if self._error is not None:
            raise self._error
        self.finishing = True
        steps = self._finish(self._value)
        if isinstance(steps, Generator):
            turnBegan = time.perf_counter()
            for _ in steps:
                if time.perf_counter() - turnBegan > _LONGEST_TURN:
                    yield
                    turnBegan = time.perf_counter()
                if self._cancelled:
                    steps.close()

    def _step(self) -> None:
        if self._stepping:  # a step can run the event loop, as a change of layout does
            return
        self._stepping = True
        try:
            next(self._steps)
        except (StopIteration, Cancelled):
            self._end(None)
        except Exception as error:
            self._end(error)
        finally:
            self._stepping = False

    def _end(self, error: Exception | None) -> None:
        self._timer.stop()
        self._timer.disconnect("timeout()", self._step)
        self._value = self._error = None
        self._ended(error)
