"""Error messages made fit to be stored: file and folder names often identify the patient."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ImagePoseLib.cli.command import error_line
from ImagePoseLib.cli.options import paths_among
from ImagePoseLib.errors import InputError

# Quoted text with a slash or a file's suffix, as Python's own errors and a misplaced cell give.
_QUOTED_NAME = re.compile(r"""(?<!\w)(['"])(?:(?!\1).)*?(?:[/\\]|\w\.[A-Za-z])(?:(?!\1).)*\1""")


def without_names(error: BaseException, values: Mapping[str, Any]) -> str:
    """The error's one line, with <option> in place of each path in `values` and no other file's name."""
    message = error_line(error)
    cause: BaseException | None = error
    while cause is not None:  # an outer message may quote an inner one
        if isinstance(cause, InputError):
            message = message.replace(error_line(cause), " ".join(cause.without_names.splitlines()))
        cause = cause.__cause__
    options = {
        str(form): name
        for name, value in values.items()
        for path in paths_among([value])
        for form in (path, Path(path).resolve())
    }
    for path in sorted(options, key=len, reverse=True):
        # What follows a folder, up to the end of the clause, is the name of a file in it.
        message = re.sub(rf"{re.escape(path)}([/\\][^:'\"]*)?", f"<{options[path]}>", message)
    return _QUOTED_NAME.sub("<name>", message)
