"""Runs jobs in local processes or on a Dask cluster. It knows nothing of the jobs."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, wait
from contextlib import ExitStack
from itertools import islice
from typing import Any, Self, TypeVar

from pipeline.errors import PassingError, PestlineError
from pipeline.params import WorkersParams
from pipeline.progress import log

Job = TypeVar("Job")
Result = TypeVar("Result")


class WorkerDiedError(PassingError):
    """One job killed its worker even when it ran alone."""


class Workers:
    """A job is picklable and carries its input, so that workers need no shared disk."""

    def __init__(self, params: WorkersParams) -> None:
        self._params = params
        self._open = ExitStack()
        self._executor: Executor | None = None
        self._deaths: tuple[type[Exception], ...] = (BrokenExecutor,)
        self.count = params.processes or _usable_cores()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def map(
        self,
        work: Callable[[Job], Result],
        jobs: Iterable[Job],
        rescue: Callable[[Job], Result] | None = None,
    ) -> Iterator[Result]:
        """Results in the order of `jobs`, of which only a few are in memory at a time.

        A job whose worker dies runs again, alone. If that worker dies too, `rescue` gets the job.
        """
        waiting = iter(jobs)
        running: deque[tuple[Job, Future[Result]]] = deque()
        while True:
            for job in islice(waiting, max(0, self.count + 2 - len(running))):
                running.append((job, self._submit(work, job)))
            if not running:
                return
            job, future = running.popleft()
            try:
                result = self._result(future)
            except self._deaths:
                log.warning("A worker died; starting its work again.")
                self._stop()
                try:
                    result = self.alone(work, job)
                except WorkerDiedError:
                    if rescue is None:
                        raise
                    result = rescue(job)
                running = deque((job, self._submit(work, job)) for job, _ in running)
            yield result

    def alone(self, work: Callable[[Job], Result], job: Job) -> Result:
        try:
            return self._result(self._submit(work, job))
        except self._deaths:
            self._stop()
            raise WorkerDiedError(
                "A worker died twice on the same work, perhaps for lack of memory: "
                "lower `workers.processes` in params.yaml and run again."
            ) from None

    def _result(self, future: Future[Result]) -> Result:
        """A pool can miss a death that comes in the middle of a submit or of a result's sending."""
        while not wait([future], timeout=1).done:
            if isinstance(self._executor, ProcessPoolExecutor) and _has_dead(self._executor):
                raise BrokenExecutor
        return future.result()

    def _submit(self, work: Callable[[Job], Result], job: Job) -> Future[Result]:
        if self._executor is None:  # Started late, so that a quiet night starts nothing.
            address = self._params.dask_scheduler
            self._executor = self._connect(address) if address else self._spawn()
        try:
            return self._executor.submit(work, job)
        except BrokenExecutor as error:
            failed: Future[Result] = Future()
            failed.set_exception(error)
            return failed

    def _spawn(self) -> Executor:
        pool = process_pool(self.count, _prepare_worker)
        self._open.callback(_shut_down, pool)
        return pool

    def _connect(self, address: str) -> Executor:
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise PestlineError(
                "`workers.dask_scheduler` needs Dask: install pestline with its `dask` extra."
            ) from None
        try:
            client = self._open.enter_context(Client(address, set_as_default=False))
            client.wait_for_workers(1, timeout=300)
        except (OSError, ValueError) as error:
            raise PassingError(
                f"The Dask cluster at {address} cannot be used ({error}): "
                "start it, or clear `workers.dask_scheduler` in params.yaml."
            ) from None
        self._deaths = (KilledWorker,)
        self.count = sum(client.nthreads().values())
        return client.get_executor(pure=False)

    def _stop(self) -> None:
        self._open.close()
        self._executor = None


def _has_dead(pool: Any) -> bool:
    return any(process.exitcode is not None for process in list(pool._processes.values()))


def _shut_down(pool: Any) -> None:
    """A broken pool may wait for a live worker or for half a result, and has no public way out."""
    if pool._broken or _has_dead(pool):
        for process in list(pool._processes.values()):
            process.kill()
        pool._result_queue._writer.close()
    pool.shutdown(cancel_futures=True)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _prepare_worker() -> None:
    # There is a worker for each core, so threads inside one would only compete.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")


def process_pool(count: int, prepare: Callable[[], None]) -> ProcessPoolExecutor:
    """Its processes end with this one, and leave Ctrl-C to it."""
    # glibc would hand each photo's buffers back to the system, and then pay for every page anew.
    os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(32 * 2**20))
    os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(128 * 2**20))
    context = multiprocessing.get_context("spawn")  # Forking a threaded process can deadlock.
    return ProcessPoolExecutor(count, context, _start_process, (prepare,))


def _start_process(prepare: Callable[[], None]) -> None:
    gc.set_threshold(100_000)  # Collecting garbage while large libraries load is wasted work.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    prepare()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
