"""One writer at a time.

A process holds a file lock, which ends when it does. A DAG run is many processes, so between its
tasks it reserves the workspace, until its last task or for half an hour.
"""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline.errors import PassingError, PestlineError
from pipeline.workspace.dvc_state import mend_lock
from pipeline.workspace.paths import Workspace

_RESERVATION_SECONDS = 30 * 60
_A_PROCESS = "another run"


@contextmanager
def hold(
    workspace: Workspace, owner: str | None = None, wait: float = 0, finishing: Path | None = None
) -> Iterator[None]:
    """With an `owner`, the workspace stays that owner's afterwards, until `end_reservation`.

    `wait` counts only time in which no process works, since a retraining may take hours.
    `finishing` is the marker of the work that is to be finished, which keeps all others out.
    """
    lock, reservation = file_lock(workspace, "run"), _reservation(workspace)
    deadline = time.monotonic() + wait
    while (holder := _acquire(lock, reservation, owner)) is not None:
        if holder == _A_PROCESS:
            deadline = time.monotonic() + wait
        if time.monotonic() >= deadline:
            raise PassingError(f"The workspace is in use by {holder}: try again when it has ended.")
        time.sleep(1)
    try:
        if fault := unfinished(workspace, besides=finishing):
            raise PestlineError(fault)
        mend_lock(workspace)
        if owner:
            workspace.write(reservation, owner.encode())
        else:
            reservation.unlink(missing_ok=True)
        with file_lock(workspace, "busy"):
            yield
    finally:
        if reservation.exists():
            reservation.touch()
        lock.release()


def unfinished(workspace: Workspace, besides: Path | None = None) -> str | None:
    remedies = {
        workspace.restoring: "This workspace is not restored yet: run `pestline restore` again.",
        workspace.erasure: "An erasure was stopped halfway: finish it with `pestline erase`.",
    }
    return next(
        (text for mark, text in remedies.items() if mark != besides and mark.exists()), None
    )


def is_in_use(workspace: Workspace) -> bool:
    """It tries a lock of its own, for which a run waits, so that asking never turns one away."""
    try:
        with file_lock(workspace, "busy").acquire(timeout=0):
            return _is_fresh(_reservation(workspace))
    except Timeout:
        return True


def end_reservation(workspace: Workspace) -> None:
    _reservation(workspace).unlink(missing_ok=True)


@contextmanager
def hold_for_stage(workspace: Workspace, within_run: bool) -> Iterator[None]:
    """A stage outlives a `dvc` that is killed, so it has a lock of its own."""
    lock = file_lock(workspace, "stage")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise PassingError(
            "A stage of an earlier run is still working in this workspace: "
            "try again when it has ended."
        ) from None
    try:
        if within_run:
            yield
        else:
            with hold(workspace):
                yield
    finally:
        lock.release()


def sweep_staging(workspace: Workspace) -> None:
    """Remove what killed runs left. Recent folders may be a reviewer's, who holds no lock."""
    for folder in workspace.staging.glob("*"):
        if folder.exists() and time.time() - folder.stat().st_mtime > 24 * 3600:
            shutil.rmtree(folder, ignore_errors=True)


def _acquire(lock: FileLock, reservation: Path, owner: str | None) -> str | None:
    """Takes the lock, or says who is in the way."""
    try:
        lock.acquire(timeout=0)
    except Timeout:
        return _A_PROCESS
    if _is_fresh(reservation):
        holder = reservation.read_text()
        if holder != owner:
            lock.release()
            return f"the Airflow run {holder}"
    return None


def _is_fresh(reservation: Path) -> bool:
    with suppress(FileNotFoundError):
        return time.time() - reservation.stat().st_mtime < _RESERVATION_SECONDS
    return False


def file_lock(workspace: Workspace, name: str, reentrant: bool = False) -> FileLock:
    workspace.locks.mkdir(parents=True, exist_ok=True)
    return FileLock(workspace.locks / name, is_singleton=reentrant)


def _reservation(workspace: Workspace) -> Path:
    return workspace.locks / "reservation"
