"""Repeated runs: sequentially, in threads or in processes, with the same results."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from typing import Any

import numba
lazy import joblib
lazy from joblib.parallel import LokyBackend, ThreadingBackend, get_active_backend

from qevo._core.log import log_notice
from qevo._core.progress import report_progress
from qevo._core.tasks import (
    POLL_INTERVAL,
    attach_partial_result,
    create_statuses,
    get_task_status,
    is_inside_task,
    raise_if_cancelled,
    run_task,
)
from qevo._core.typing import Function
from qevo._core.validation import InputError, whole
lazy from qevo._core import processes

SHUTDOWN_TIMEOUT = 3.0  # seconds for cancelled processes to return partial results


def map_runs[T, R](
    run: Callable[[T], R],
    tasks: Iterable[T],
    compiled: bool,
    workers: int | None = None,
    merge_partial: Callable[[list[R], list[R]], object] = lambda finished, _: finished,
    restartable: bool = True,
) -> list[R]:
    """Return `run(task)` for each task, in order.

    By default `compiled` runs use every core as threads, and Python runs are sequential.
    `workers` (-1 for every core) or `joblib.parallel_config` sends Python runs to other
    processes. Runs that would give other results there start again sequentially, or
    raise InputError if they are not `restartable`.

    An exception, including KeyboardInterrupt, cancels all runs. Its `.result` is then
    `merge_partial(results of finished runs, .result of each unfinished run)`.
    """
    batch = _Batch(run, list(tasks))
    backend, worker_count = _select_backend(compiled, workers)
    is_nested = is_inside_task()
    # Compiled code needs another thread to cancel it: this one, or the outer batch's.
    is_supervised = is_nested and threading.current_thread() != threading.main_thread()
    with (
        attach_partial_result(lambda _: merge_partial(*batch.get_results())),
        nullcontext() if is_nested else report_progress(batch.statuses.progress.mean),
    ):
        if worker_count == 1 and (is_supervised or not compiled):
            batch.run_sequentially()
        elif worker_count == 1 or isinstance(backend, ThreadingBackend):
            batch.run_in_threads(worker_count if _are_threads_safe() else 1)
        else:
            try:
                batch.run_in_processes(backend, worker_count)
            except processes.NotParallelizableError as error:
                problem = f"workers={worker_count} cannot run your functions: {error}"
                if not restartable:
                    raise InputError(f"{problem}; pass workers=1") from None
                log_notice(f"{problem}; the runs are sequential")
                batch.outcomes.clear()
                batch.run_sequentially()
    return batch.get_results()[0]


@contextmanager
def open_map(function: Function, workers: int | Function) -> Iterator[Function | None]:
    """Yield `ParallelMap.map_rows`, or None if this process is the only worker."""
    if callable(workers):
        yield processes.ParallelMap(function, workers).map_rows
        return
    backend, worker_count = _select_backend(False, workers)
    if worker_count == 1:
        yield None
        return
    with processes.open_process_pool(backend, worker_count) as (executor, _):
        yield processes.ParallelMap(function, executor, worker_count).map_rows


def run_interruptibly(function: Function, *arguments: object) -> None:
    """Call `function(*arguments, status)` in this process, such that SIGINT ends it."""
    map_runs(lambda _: function(*arguments, get_task_status()), [0], True, workers=1)
    raise_if_cancelled(get_task_status())


def split_into_chunks(run_count: int) -> list[range]:
    """Split the runs into a few chunks for each core."""
    count = min(run_count, 4 * joblib.effective_n_jobs(-1))
    return [
        range(k * run_count // count, (k + 1) * run_count // count)
        for k in range(count)
    ]


def _select_backend(compiled: bool, workers: int | None) -> tuple[object, int]:
    """Return the joblib backend, and how many of its workers to use."""
    if workers is not None:
        workers = whole("workers", workers, least=-1, most=4096)
    if workers == 0:
        raise InputError("workers must be at least 1, or -1 for every core, not 0")
    if workers == 1 or is_inside_task():
        return None, 1
    backend, default_count = get_active_backend()
    worker_count = workers or default_count
    if worker_count is None:
        worker_count = -1 if compiled or not isinstance(backend, LokyBackend) else 1
    # Inside a joblib worker, threads are joblib's choice and not the user's.
    in_joblib_worker = isinstance(backend, ThreadingBackend) and backend.nesting_level
    if worker_count == 1 or (in_joblib_worker and not compiled):
        return backend, 1
    if compiled:
        backend, _ = get_active_backend(prefer="threads")
    return backend, backend.effective_n_jobs(worker_count)


def _are_threads_safe() -> bool:
    """numba's "workqueue" aborts Python if two threads enter `parallel=True` code."""
    try:
        return numba.threading_layer() != "workqueue"
    except ValueError:  # no such code has been compiled
        return True


class _Batch[T, R]:
    """The tasks of one `map_runs` call, and the outcome of each by its index."""

    def __init__(self, run: Callable[[T], R], tasks: list[T]) -> None:
        self.run = run
        self.tasks = tasks
        self.statuses = create_statuses(len(tasks))
        self.outcomes: dict[int, Any] = {}  # a result or an exception

    def get_results(self) -> tuple[list[R], list[R]]:
        """Return the results of the finished tasks, and of the unfinished ones."""
        finished, unfinished = [], []
        for _, outcome in sorted(self.outcomes.items()):
            if not isinstance(outcome, BaseException):
                finished.append(outcome)
            elif hasattr(outcome, "result"):
                unfinished.append(outcome.result)
        return finished, unfinished

    def run_at_index(self, index: int) -> None:
        # A nested batch is cancelled with the task that it runs in.
        status = get_task_status() if is_inside_task() else self.statuses[index]
        try:
            self.outcomes[index] = run_task(self.run, self.tasks[index], status)
        except BaseException as error:
            self.outcomes[index] = error
            raise
        self.statuses[index].progress = 1

    def run_sequentially(self) -> None:
        for index in range(len(self.tasks)):
            self.run_at_index(index)

    def run_in_threads(self, thread_count: int) -> None:
        executor = ThreadPoolExecutor(thread_count)
        try:
            indices = range(len(self.tasks))
            self.wait_for_all(
                {executor.submit(self.run_at_index, k): k for k in indices}
            )
        finally:
            self.statuses.cancelled = True
            executor.shutdown(cancel_futures=True)

    def run_in_processes(self, backend: object, worker_count: int) -> None:
        payload = processes.serialize_function(self.run)
        with processes.open_process_pool(backend, worker_count) as (
            executor,
            cancellation,
        ):
            futures = {
                executor.submit(
                    processes.run_cancellable, payload, task, cancellation
                ): k
                for k, task in enumerate(self.tasks)
            }
            try:
                self.wait_for_all(futures)
            finally:
                cancellation.set()
                for future in wait(futures, SHUTDOWN_TIMEOUT).done:
                    self.outcomes[futures[future]] = (
                        future.exception() or future.result()
                    )

    def wait_for_all(self, futures: dict[Future, int]) -> None:
        """Raise the first exception of any task."""
        pending = set(futures)
        while pending:  # without a timeout, Windows would not deliver SIGINT
            done, pending = wait(pending, POLL_INTERVAL, FIRST_EXCEPTION)
            for future in done:
                future.result()
                self.statuses[futures[future]].progress = 1
