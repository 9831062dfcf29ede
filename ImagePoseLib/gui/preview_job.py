"""Background work that the user did not ask for, and so has no progress bar: previews and read-outs."""

import logging
from collections.abc import Callable
from typing import Any

from ImagePoseLib.errors import InputError
from ImagePoseLib.gui.background import BackgroundJob
from ImagePoseLib.runtime.progress import Progress


class PreviewJob:
    """Runs one piece of work at a time, and only the latest that is wanted."""

    def __init__(self, ended: Callable[[], None]) -> None:
        self._ended = ended
        self._job: BackgroundJob | None = None
        self._key: Any = None

    @property
    def running(self) -> bool:
        return self._job is not None

    def isDue(self, key: Any) -> bool:
        """Whether the work that `key` names is to be started now. Older work is told to stop first."""
        if key == self._key:
            return False
        self.cancel()
        if not self.running:  # else the panel updates when it has stopped, and asks again
            self._key = key
        return not self.running

    def start(
        self,
        work: Callable[[Progress], Any],
        finish: Callable[[Any], Any],
        refused: Callable[[str], object] = logging.info,
    ) -> None:
        def ended(error: Exception | None) -> None:
            self._job = None
            if isinstance(error, InputError):
                refused(str(error))
            elif error is not None:
                logging.error("A preview failed", exc_info=error)
            self._ended()

        self._job = BackgroundJob(work, finish, lambda *_progress: None, ended)

    def cancel(self) -> None:
        self._key = None
        if self._job is not None:
            self._job.cancel()

    def abandon(self) -> None:
        if self._job is not None:
            self._job.abandon()
