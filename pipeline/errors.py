"""Failures that are shown to users as one sentence, without a traceback."""


class PestlineError(Exception):
    """The message names the cause and the remedy. Trying again will not help."""

    exit_code = 1


class PassingError(PestlineError):
    """A fault that may be gone in a few minutes, so a scheduler should try again."""

    exit_code = 75  # EX_TEMPFAIL
