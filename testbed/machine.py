"""Keeps trials to this machine, and waits for the servers that they start."""

import os
import socket
import time
from collections.abc import Callable
from typing import Any

from pestline.process import own_path


def isolate_environment() -> None:
    """Nothing can reach a real AWS account or the EC2 metadata address, or use git's settings."""
    for name in list(os.environ):
        if name.startswith(
            ("AIRFLOW", "AWS_", "GIT_AUTHOR", "GIT_COMMITTER", "PESTLINE_WORKSPACE")
        ):
            del os.environ[name]
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ACCESS_KEY_ID="test",
        AWS_SECRET_ACCESS_KEY="test-secret",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_ENDPOINT_URL="http://127.0.0.1:9",
        GIT_CONFIG_GLOBAL=os.devnull,
        GIT_CONFIG_NOSYSTEM="1",
        PATH=own_path(),
    )


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_for(
    condition: Callable[[], Any], what: str, seconds: float = 120, every: float = 0.1
) -> Any:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(every)
    return result
