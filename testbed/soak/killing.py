"""Runs a command to its end, after SIGKILLs at random moments."""

import os
import random
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress
from typing import Any

from pestline.night.steps import STEPS
from pipeline.workspace.runs import Run
from testbed.site import Site

_START_SECONDS = 1  # Before that, a command only loads Python.


class Killer:
    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self.seconds: dict[str, float] = {}  # By step, the last; by command, the longest.
        self.kills: Counter[str] = Counter()  # By command.

    def night(self, site: Site, trains: bool, kills: int) -> None:
        words = ["run"] if trains else ["run", "--until", "validate"]
        steps = STEPS[STEPS.index("train") :] if trains else STEPS[1 : STEPS.index("train")]
        for step in sorted(self._rng.sample(steps, kills), key=STEPS.index):
            site.workspace.run_record.unlink(missing_ok=True)
            process = site.start(*words)
            while process.poll() is None and step not in (Run.load(site.workspace) or Run()).steps:
                time.sleep(0.02)
            self._kill(process, "run", self._rng.random() * self.seconds.get(step, 1))
        site.pestline(*words)
        for name, taken in (Run.load(site.workspace) or Run()).steps.items():
            self.seconds[name] = taken.seconds if taken.ran else self.seconds.get(name, 1)

    def command(self, site: Site, *words: str, kills: int) -> None:
        name = words[0]
        for _ in range(kills):
            delay = self._rng.uniform(_START_SECONDS, self.seconds.get(name, 4))
            self._kill(site.start(*words), name, delay)
        start = time.monotonic()
        site.pestline(*words)
        self.seconds[name] = max(self.seconds.get(name, 0), time.monotonic() - start)

    def _kill(self, process: subprocess.Popen[Any], name: str, delay: float) -> None:
        """With all that it started."""
        with suppress(subprocess.TimeoutExpired):
            process.wait(delay)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        self.kills[name] += process.wait() == -signal.SIGKILL
