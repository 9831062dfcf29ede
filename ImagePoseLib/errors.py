"""The two exceptions that callers are meant to catch."""


class InputError(ValueError):
    """The input cannot be used. The message is one line that names the cause and, if known, the cure.

    A message that names a file or folder also gives `without_names`: the same, fit to be stored.
    File names often identify the patient.
    """

    def __init__(self, message: str = "", *, without_names: str | None = None) -> None:
        super().__init__(message)
        self.without_names = message if without_names is None else without_names


class Cancelled(Exception):
    """Raise this from a `progress` callback to stop the call."""
