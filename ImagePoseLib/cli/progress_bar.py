"""A progress bar on the terminal."""

from collections.abc import Iterator
from contextlib import contextmanager

from ImagePoseLib.progress import Progress

_LAYOUT = "{percentage:3.0f}% |{bar:25}| {elapsed}<{remaining}  {desc}"


@contextmanager
def progress_bar(quiet: bool = False) -> Iterator[Progress]:
    """A `progress` callback that draws on standard error, if that is a terminal."""
    from tqdm import tqdm

    with tqdm(total=1.0, bar_format=_LAYOUT, leave=False, miniters=0, disable=quiet or None) as bar:

        def report(fraction: float, message: str) -> None:
            bar.set_description_str(message, refresh=False)
            bar.update(min(fraction, 0.999) - bar.n)

        yield report
