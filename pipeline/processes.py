"""Child processes on this machine. They end with their parent, and leave Ctrl-C to it."""

import gc
import multiprocessing
import os
import pickle
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

# There is a worker for each core, so threads inside one would only compete.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}


class LocalPool(Executor):
    """loky's pool, which notices a worker's death, with large results passed in files.

    A worker that is killed halfway through writing to the pool's pipe would leave the pool waiting
    for the rest for ever. A file's name is short enough to be written whole or not at all.
    """

    def __init__(self, count: int) -> None:
        import loky

        _keep_buffers()
        self._folder = tempfile.mkdtemp(prefix="pestline-")
        self._pool = loky.ProcessPoolExecutor(
            count,
            initializer=_start,
            initargs=(partial(_outlive, os.getpid(), self._folder),),
            env=_ONE_THREAD,
        )

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **_: Any) -> Future[Any]:
        result: Future[Any] = Future()
        saved = self._pool.submit(_save, self._folder, work, *arguments)
        saved.add_done_callback(partial(_load, into=result))
        return result

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Ends the workers at once, since nobody will read what they are working on."""
        self._pool.shutdown(wait, kill_workers=True)
        shutil.rmtree(self._folder, ignore_errors=True)


def one_process(prepare: Callable[[], None] | None = None) -> ProcessPoolExecutor:
    """For work with small results, in a process that is kept however much memory it takes."""
    _keep_buffers()
    context = multiprocessing.get_context("spawn")  # Forking a threaded process can deadlock.
    return ProcessPoolExecutor(1, context, _start, (_join_parent, prepare))


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _save(folder: str, work: Callable[..., Any], *arguments: Any) -> str:
    result = work(*arguments)
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        pickle.dump(result, file, pickle.HIGHEST_PROTOCOL)
    return file.name


def _load(saved: Future[str], into: Future[Any]) -> None:
    try:
        path = Path(saved.result())
        with path.open("rb") as file:
            path.unlink()
            into.set_result(pickle.load(file))
    except BaseException as error:  # noqa: BLE001 - raised again for whoever asks for the result
        into.set_exception(error)


def _keep_buffers() -> None:
    """glibc would hand each photo's buffers back to the system, then pay for every page anew."""
    os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(32 * 2**20))
    os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(128 * 2**20))


def _start(wait_for_parent: Callable[[], None], prepare: Callable[[], None] | None = None) -> None:
    def exit_with_parent() -> None:
        wait_for_parent()
        os._exit(1)

    gc.set_threshold(100_000)  # Collecting garbage while large libraries load is wasted work.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    if prepare:
        prepare()


def _join_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()


def _outlive(parent: int, folder: str) -> None:
    """loky's workers cannot join their parent. One that was killed has left its folder behind."""
    while os.getppid() == parent:
        time.sleep(0.1)
    shutil.rmtree(folder, ignore_errors=True)
