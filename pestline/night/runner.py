"""The process in which a night's stages run.

It is apart from the run's own, so that a crash or a lack of memory can be reported. It serves one
stage after another, since starting Python and its libraries takes longer than most stages do.
"""

import signal
import traceback
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from importlib import import_module
from typing import Any, Self

import psutil

from pestline.process import set_up_process
from pipeline.errors import PassingError, PestlineError, explained
from pipeline.processes import one_process

_MOST_BYTES = 10**9  # Then it is replaced, so that no stage is short of what another left behind.


class CrashError(PassingError):
    """The work ended with no word of its own on why."""


class Runner:
    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    @classmethod
    def for_a_night(cls) -> Self:
        """It loads the first stage while the caller loads its own libraries."""
        runner = cls()
        for module in ("pipeline.ingest.stage", "pestline.night.stages"):
            runner.preload(module)
        return runner

    def preload(self, module: str) -> None:
        """Returns at once."""
        self._started().submit(_preload, module)

    def call(self, work: Callable[..., None], *arguments: Any) -> None:
        try:
            held = self._started().submit(_call, work, *arguments).result()
        except BrokenExecutor, CrashError:
            self._stop()
            raise CrashError("it was stopped or crashed (see the log above).") from None
        if held > _MOST_BYTES:
            self._stop()

    def _started(self) -> ProcessPoolExecutor:
        if self._pool is None:
            self._pool = one_process(set_up_process)
        return self._pool

    def _stop(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        self._pool = None


def _preload(module: str) -> None:
    import_module(module)


def _call(work: Callable[..., None], *arguments: Any) -> int:
    """Returns the memory that this process still holds."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Ctrl-C stops work, but no wait.
    try:
        work(*arguments)
    except Exception as error:  # noqa: BLE001 - not every error survives being sent to the parent
        if failure := explained(error):
            kind = PassingError if isinstance(failure, PassingError) else PestlineError
            raise kind(str(failure)) from None
        traceback.print_exc()
        raise CrashError from None
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    memory = psutil.Process().memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))  # Libraries' pages can be dropped.
