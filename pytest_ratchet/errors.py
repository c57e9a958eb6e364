"""The root of every error that this package raises on purpose."""


class RatchetError(Exception):
    """Something a user can mend. The message names the cause, and the remedy if there is one."""
