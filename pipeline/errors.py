"""Failures that are shown to users as one sentence, without a traceback."""

import errno
import sqlite3


class PestlineError(Exception):
    """The message names the cause and the remedy. Trying again will not help."""

    exit_code = 1


class PassingError(PestlineError):
    """A fault that may be gone in a few minutes, so a scheduler should try again."""

    exit_code = 75  # EX_TEMPFAIL


def explained(error: BaseException) -> PestlineError | None:
    """The sentence for a failure that users can mend. None for a fault in pestline itself."""
    if isinstance(error, PestlineError):
        return error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return _disk_full(error)
    if isinstance(error, sqlite3.OperationalError) and "disk" in str(error):  # As in DVC's caches.
        return _disk_full(error)
    if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EROFS):
        return PestlineError(f"{error.filename} cannot be used ({error.strerror}): grant access.")
    if isinstance(error, MemoryError):
        return PestlineError("Memory ran out: lower `workers.processes`, or free some memory.")
    return None


def _disk_full(error: Exception) -> PestlineError:
    return PestlineError(f"The disk is full or failing ({error}): free some space and run again.")
