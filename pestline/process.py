"""What each of pestline's processes starts with."""

import atexit
import gc
import logging
import os
import sys
from pathlib import Path

from pipeline.progress import log


def set_up_process() -> None:
    # Collecting garbage while large libraries load, and again at exit, is a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False


def _skip_last_collection() -> None:
    gc.freeze()
    if "triton" in sys.modules:  # It would then list all its objects as leaks.
        sys.stderr.flush()
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def own_path() -> str:
    """A `PATH` that leads to this very pestline, whether or not its environment is active."""
    return os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
