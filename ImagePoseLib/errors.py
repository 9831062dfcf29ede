"""The two exceptions that callers are meant to catch."""


class InputError(ValueError):
    """The input cannot be used. The message is one line that names the cause and, if known, the cure."""


class Cancelled(Exception):
    """Raise this from a `progress` callback to stop the call."""
