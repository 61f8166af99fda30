"""The `pestline` command. Every worker imports this module again, so it loads next to nothing."""

import atexit
import gc
import logging
import os
import sys
from pathlib import Path

from pipeline.errors import explained
from pipeline.progress import log


def main() -> None:
    set_up_process()
    from pestline.commands import app

    try:
        app()
    except Exception as error:
        if (failure := explained(error)) is None:
            raise
        print(f"Error: {failure}", file=sys.stderr)
        sys.exit(failure.exit_code)


def set_up_process() -> None:
    # Collecting garbage while large libraries load, and again at exit, is a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False


def own_path() -> str:
    """A `PATH` that leads to this very pestline, whether or not its environment is active."""
    return os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
