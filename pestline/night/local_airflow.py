"""`pestline airflow`: an Airflow for one workspace, on loopback.

`airflow standalone` will not do, as its log servers listen on every interface.
"""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import psutil

from pestline.night.settings import check_settings
from pestline.process import own_path
from pipeline.errors import PestlineError
from pipeline.progress import log
from pipeline.workspace.lock import end_reservation
from pipeline.workspace.paths import TEMPLATE, Workspace

_DAGS = TEMPLATE / "pestline_dags.py"
_HOST = "127.0.0.1"
_COMPONENTS = {
    "api-server": [],
    "dag-processor": [],
    "scheduler": ["--skip-serve-logs"],
    "triggerer": ["--skip-serve-logs"],
}
_SECONDS_TO_STOP = 20


def copy_dags(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    copy = folder / _DAGS.name
    copy.write_bytes(_DAGS.read_bytes())
    return copy


def serve(workspace: Workspace, port: int) -> None:
    """Until Ctrl-C or SIGTERM."""
    if find_spec("airflow") is None:
        raise PestlineError("Airflow is not installed: install pestline with its `airflow` extra.")
    check_settings(workspace)
    if is_listening(port):
        raise PestlineError(f"Port {port} is in use: choose another with --port.")
    home = workspace.airflow_home
    home.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds the password.
    copy_dags(home / "dags")
    env = _environment(workspace, port)
    password = _password(Path(env["AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE"]))

    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    log.info("Starting Airflow. Its logs are in %s.", home)
    with suppress(KeyboardInterrupt), ExitStack() as running:
        running.callback(end_reservation, workspace)  # A night that this stops will not end it.
        with _airflow(home, env, "db", "migrate") as migration:
            if migration.wait():
                raise _stopped(home, "db")
        components = {
            name: running.enter_context(_airflow(home, env, name, *options))
            for name, options in _COMPONENTS.items()
        }
        is_up = False
        while all(process.poll() is None for process in components.values()):
            if not is_up and (is_up := is_listening(port)):
                log.info("Airflow is at http://%s:%d. Ctrl-C stops it.", _HOST, port)
                log.info("Log in as admin, with the password %s", password)
            time.sleep(0.5)
        raise _stopped(home, next(n for n, p in components.items() if p.poll() is not None))


def _environment(workspace: Workspace, port: int) -> dict[str, str]:
    home = workspace.airflow_home
    settings = {
        "API__BASE_URL": f"http://{_HOST}:{port}",
        "API__HOST": _HOST,
        "API__PORT": str(port),
        "API__WORKERS": "1",
        "CORE__AUTH_MANAGER": (
            "airflow.api_fastapi.auth.managers.simple.simple_auth_manager.SimpleAuthManager"
        ),
        "CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
        "CORE__DAGS_FOLDER": str(home / "dags"),
        "CORE__EXECUTION_API_SERVER_URL": f"http://{_HOST}:{port}/execution/",
        "CORE__EXECUTOR": "LocalExecutor",
        "CORE__LOAD_EXAMPLES": "false",
        "CORE__PARALLELISM": "2",  # A task of each DAG.
        "CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": "false",
        "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
        "CORE__SIMPLE_AUTH_MANAGER_USERS": "admin:admin",
        # Set outright, so that another Airflow's settings in the environment are never used.
        "DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{home / 'airflow.db'}",
    }
    return {
        **os.environ,
        **{f"AIRFLOW__{name}": value for name, value in settings.items()},
        "AIRFLOW_HOME": str(home),
        "PATH": own_path(),
        "PESTLINE_COMMAND": str(Path(sys.executable).with_name("pestline")),
        "PESTLINE_WORKSPACE": str(workspace.root),
    }


def _password(path: Path) -> str:
    if not path.exists():
        path.write_text(json.dumps({"admin": secrets.token_urlsafe(12)}))
    return str(json.loads(path.read_text())["admin"])


@contextmanager
def _airflow(home: Path, env: dict[str, str], *words: str) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a command of Airflow's, and ends it with all that it has started."""
    with (home / f"{words[0]}.log").open("wb") as output:
        process = subprocess.Popen(
            ["airflow", *words],
            cwd=home,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        if process.poll() is None:
            # Tasks run in sessions of their own, which a signal to the group would miss.
            family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
            for stop in (signal.SIGTERM, signal.SIGKILL):
                for member in family:
                    with suppress(psutil.NoSuchProcess):
                        member.send_signal(stop)
                _, family = psutil.wait_procs(family, timeout=_SECONDS_TO_STOP)


def _stopped(home: Path, name: str) -> PestlineError:
    return PestlineError(f"Airflow's {name} stopped: {home / name}.log says why.")


def is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex((_HOST, port)) == 0
