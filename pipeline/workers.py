"""Runs jobs in local processes or on a Dask cluster. It knows nothing of the jobs."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, wait
from contextlib import ExitStack
from itertools import islice
from typing import Any, Self

from pipeline.errors import PassingError, PestlineError
from pipeline.params import WorkersParams
from pipeline.processes import LocalPool, usable_cores
from pipeline.progress import log

_SECONDS_BETWEEN_LOOKS = 10
_SECONDS_FOR_A_WORKER = 300


class WorkerDiedError(PassingError):
    """One job killed its worker even when it ran alone."""


class Workers:
    """A job is picklable and carries its input, so that workers need no shared disk."""

    def __init__(self, params: WorkersParams) -> None:
        self._params = params
        self._open = ExitStack()
        self._executor: Executor | None = None
        self._cluster: Any = None
        self._deaths: tuple[type[Exception], ...] = (BrokenExecutor,)
        self.count = params.processes or usable_cores()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def map[Job, Result](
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

    def alone[Job, Result](self, work: Callable[[Job], Result], job: Job) -> Result:
        try:
            return self._result(self._submit(work, job))
        except self._deaths:
            self._stop()
            raise WorkerDiedError(
                "A worker died twice on the same work, perhaps for lack of memory: "
                "lower `workers.processes` in params.yaml and run again."
            ) from None

    def _result[Result](self, future: Future[Result]) -> Result:
        """Dask would keep a job for ever, for a worker that may never come."""
        while self._cluster and not wait([future], _SECONDS_BETWEEN_LOOKS).done:
            self._await_a_worker(self._cluster)
        return future.result()

    def _await_a_worker(self, client: Any) -> None:
        try:
            client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except OSError as error:
            raise self._unusable(error) from None

    def _unusable(self, error: Exception) -> PassingError:
        return PassingError(
            f"The Dask cluster at {self._params.dask_scheduler} cannot be used ({error}): "
            "start it and its workers, or clear `workers.dask_scheduler` in params.yaml."
        )

    def _submit[Job, Result](self, work: Callable[[Job], Result], job: Job) -> Future[Result]:
        if self._executor is None:  # Started late, so that a quiet night starts nothing.
            address = self._params.dask_scheduler
            self._executor = (
                self._connect(address)
                if address
                else self._open.enter_context(LocalPool(self.count))
            )
        try:
            return self._executor.submit(work, job)
        except BrokenExecutor as error:
            failed: Future[Result] = Future()
            failed.set_exception(error)
            return failed

    def _connect(self, address: str) -> Executor:
        try:
            from distributed import Client, KilledWorker
        except ImportError:
            raise PestlineError(
                "`workers.dask_scheduler` needs Dask: install pestline with its `dask` extra."
            ) from None
        try:
            client = self._open.enter_context(Client(address, set_as_default=False))
        except (OSError, ValueError) as error:
            raise self._unusable(error) from None
        self._await_a_worker(client)
        self._cluster = client
        self._deaths = (KilledWorker,)
        self.count = sum(client.nthreads().values())
        return client.get_executor(pure=False)

    def _stop(self) -> None:
        self._open.close()
        self._executor = self._cluster = None
