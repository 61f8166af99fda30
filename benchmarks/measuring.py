"""Times a command as a user calls it, start-up included."""

import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # The peak of all its processes together, sampled twice a second.

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.1f} GB"


def measure(folder: Path, *command: str | Path) -> Cost:
    peak, ended = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not ended.wait(0.5):
            with suppress(psutil.Error):
                family = (process, *process.children(recursive=True))
                peak = max(peak, sum(member.memory_info().rss for member in family))

    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = psutil.Popen(command, cwd=folder, stdout=output, stderr=subprocess.STDOUT)
        threading.Thread(target=watch, daemon=True).start()
        failed = process.wait()
        seconds = time.perf_counter() - start
        ended.set()
        if failed:
            output.seek(0)
            raise RuntimeError(f"{command} failed:\n{output.read()}")
    return Cost(seconds, peak / 10**9)


def new_workspace(root: Path, *options: str | Path) -> Path:
    measure(root.parent, "pestline", "init", root, *options)
    return root
