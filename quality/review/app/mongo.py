"""The workspace's own MongoDB: started by its first user, and stopped by its last."""

import fcntl
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import IO

import psutil

from pipeline.errors import PestlineError
from pipeline.workspace.lock import file_lock
from pipeline.workspace.paths import Workspace

LOOPBACK = "127.0.0.1"
URI_VARIABLE = "FIFTYONE_DATABASE_URI"
_SECONDS_TO_START = 120


def may_hold_edits(workspace: Workspace) -> bool:
    """False once the last review has closed in good order, since it then collected them."""
    return bool(os.environ.get(URI_VARIABLE) or _recorded_pid(workspace))


@contextmanager
def database(workspace: Workspace) -> Iterator[str]:
    """The address of a running MongoDB: the one that the user gave FiftyOne, or else our own."""
    turn = file_lock(workspace, "mongod")
    with users_lock(workspace) as users:
        try:
            with turn:
                fcntl.flock(users, fcntl.LOCK_SH)
                uri = os.environ.get(URI_VARIABLE) or _uri(_running(workspace) or _start(workspace))
            yield uri
        finally:
            with turn, suppress(BlockingIOError):
                fcntl.flock(users, fcntl.LOCK_UN)
                fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                stop_server(workspace)


def users_lock(workspace: Workspace) -> IO[str]:
    """Each user holds a shared lock on it, which the system releases however that user ends."""
    workspace.locks.mkdir(parents=True, exist_ok=True)
    return (workspace.locks / "mongod-users").open("w")


def stop_server(workspace: Workspace) -> None:
    if server := _running(workspace):
        _stop(server)


def find_mongod() -> str:
    """On PATH, beside this Python, or the one that FiftyOne downloads when it can."""
    fiftyone = find_spec("fiftyone")
    packages = (fiftyone and fiftyone.submodule_search_locations) or []
    folders = [*os.get_exec_path(), Path(sys.executable).parent]
    folders += [Path(package, "db", "bin") for package in packages]
    if found := shutil.which("mongod", path=os.pathsep.join(map(str, folders))):
        return found
    raise PestlineError(
        "FiftyOne needs MongoDB, and there is no `mongod` on PATH: install it, as with "
        f"`conda install -c conda-forge mongodb`, or name a running one in {URI_VARIABLE}."
    )


def _start(workspace: Workspace) -> psutil.Process:
    folder = workspace.review_database
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    command = [find_mongod(), "--dbpath", str(folder), "--port", str(port)]
    command += ["--bind_ip", LOOPBACK, "--nounixsocket", "--wiredTigerCacheSizeGB", "0.25"]
    command += ["--setParameter", "diagnosticDataCollectionEnabled=false"]
    folder.mkdir(parents=True, exist_ok=True)
    log_path = folder.with_suffix(".log")
    with log_path.open("wb") as log:
        # In a session of its own, Ctrl-C does not reach it before the last edits are collected.
        server = psutil.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
    deadline = time.monotonic() + _SECONDS_TO_START
    try:
        while server.poll() is None and time.monotonic() < deadline:
            with suppress(ConnectionRefusedError), socket.create_connection((LOOPBACK, port)):
                return server
            time.sleep(0.05)
        raise PestlineError(
            f"MongoDB did not start, and {log_path} says why. If its files are damaged, "
            f"delete {folder}: the decisions are safe in {workspace.relative(workspace.curation)}/."
        )
    except BaseException:
        _stop(server)
        raise


def _stop(server: psutil.Process) -> None:
    """It may be another process's child, and so stay a zombie for as long as that likes."""
    with suppress(psutil.NoSuchProcess):
        server.terminate()
        # Its first thread is a zombie before the others have let go of the port and the files.
        while server.status() != psutil.STATUS_ZOMBIE or server.num_threads() > 1:
            time.sleep(0.05)


def _running(workspace: Workspace) -> psutil.Process | None:
    """After a crash, or in a copied workspace, the recorded id is some other process's."""
    with suppress(psutil.Error):
        if pid := _recorded_pid(workspace):
            server = psutil.Process(pid)
            if str(workspace.review_database) in server.cmdline():
                return server
    return None


def _recorded_pid(workspace: Workspace) -> int | None:
    """MongoDB empties this file when it stops in good order."""
    path = workspace.review_database / "mongod.lock"
    text = path.read_text().strip() if path.exists() else ""
    return int(text) if text.isdigit() else None


def _uri(server: psutil.Process) -> str:
    arguments = server.cmdline()
    return f"mongodb://{LOOPBACK}:{arguments[arguments.index('--port') + 1]}"
