"""Running a task in another process, with the result that it would have in this one.

A task travels by value, with the user's modules as they are in memory, to workers that
are started for one call. A task that changes its own state, or NumPy's or Python's global
generator, would affect the next one in a sequential run, so it is reported.
"""

import math
import os
import random
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections import deque
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol

import cloudpickle
import numpy as np
from joblib.externals.loky import ProcessPoolExecutor

from qevo._core.log import log_notice
from qevo._core.sources import is_user_module
from qevo._core.tasks import POLL_INTERVAL, RunCancelledError, get_task_status, run_task
from qevo._core.tracebacks import hide_library_frames
from qevo._core.typing import Function
from qevo._core.validation import InputError

CHUNK_SECONDS = 0.3  # of evaluations in one task, which has a fixed cost of about 4 ms
CHUNK_SECONDS_PER_BYTE = 1e-7  # likewise for the cost of sending the pickled function

_registry_lock = threading.Lock()  # cloudpickle's registry of modules is global


class NotParallelizableError(InputError):
    """The runs would give other results in worker processes than in this one."""


class Event(Protocol):
    def set(self) -> None: ...
    def is_set(self) -> bool: ...


@contextmanager
def open_process_pool(
    backend: Any, worker_count: int
) -> Iterator[tuple[Executor, Event]]:
    """Yield an executor for the joblib backend, and an event that its workers see."""
    if hasattr(backend, "client"):
        import distributed  # an optional dependency

        yield (
            backend.client.get_executor(pure=False),
            distributed.Event(client=backend.client),
        )
        return
    executor = ProcessPoolExecutor(
        worker_count, initializer=_initialize_worker, initargs=(os.getpid(),)
    )
    with tempfile.TemporaryDirectory() as directory:
        flag = Path(directory, "cancelled")
        try:
            yield executor, SimpleNamespace(set=flag.touch, is_set=flag.exists)
        finally:
            # loky's shutdown fails on a task that it has not dequeued. It dequeues in
            # order, up to 2 * worker_count + 1 tasks ahead of the workers.
            with suppress(BrokenExecutor):
                wait([executor.submit(int)], POLL_INTERVAL)
            executor.shutdown(kill_workers=True)


def _initialize_worker(parent_id: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent cancels the task instead

    def exit_with_parent() -> None:
        while os.getppid() == parent_id:
            time.sleep(POLL_INTERVAL)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()


def serialize_function(function: Function) -> bytes:
    """Pickle `function`, with the user's modules by value and not by name."""
    with _registry_lock, ExitStack() as stack:
        registered = cloudpickle.list_registry_pickle_by_value()
        for name, module in list(sys.modules.items()):
            if (
                is_user_module(module)
                and name == module.__name__
                and name not in registered
            ):
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return cloudpickle.dumps(function)
        except Exception as error:  # a `__reduce__` can raise anything
            raise NotParallelizableError(f"they cannot be pickled: {error}") from error


def run_serialized(payload: bytes, task: object) -> object:
    """In a worker: return the result of one task, unless it changed any state."""
    run = cloudpickle.loads(payload)
    initial_pickle, initial_rng_state = serialize_function(run), _pickle_global_rngs()
    result = run(task)
    final_pickle = serialize_function(run)
    # A pickle lists the submodules that are loaded, so a lazy import changes it too.
    if _pickle_global_rngs() != initial_rng_state or (
        final_pickle != initial_pickle
        and final_pickle != serialize_function(cloudpickle.loads(payload))
    ):
        raise NotParallelizableError("they keep state from one call to the next")
    return result


def run_cancellable(payload: bytes, task: object, cancellation: Event) -> object:
    """Like `run_serialized`, but return a RunCancelledError after `cancellation`."""
    status = get_task_status()
    status.cancelled = cancellation.is_set()
    finished = threading.Event()

    def poll_cancellation() -> None:
        while not (finished.wait(POLL_INTERVAL) or status.cancelled):
            status.cancelled = cancellation.is_set()

    threading.Thread(target=poll_cancellation, daemon=True).start()
    try:
        return hide_library_frames(run_task)(
            partial(run_serialized, payload), task, status
        )
    except RunCancelledError as error:  # raised, it would end a Dask worker
        return error
    finally:
        finished.set()


def _pickle_global_rngs() -> bytes:
    # Dask's other threads draw from Python's generator.
    in_main_thread = threading.current_thread() is threading.main_thread()
    python_state = random.getstate() if in_main_thread else None
    return cloudpickle.dumps((python_state, np.random.get_state()))  # noqa: NPY002


class _SerializedFunction:
    """Calls `function` itself in this process, and `run_serialized` once unpickled."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.payload = serialize_function(function)

    def __call__(self, task: object) -> object:
        return self.function(task)

    def __reduce__(self) -> tuple:
        return partial, (run_serialized, self.payload)


@dataclass
class ParallelMap:
    """Maps `function` through an executor, or through a user's map-like callable."""

    function: Function
    workers: Executor | Function
    worker_count: int = 1  # of the executor
    seconds_per_row: float = 1e3  # elapsed; so the first chunks have one row each
    is_parallelizable: bool = True

    def map_rows(self, rows: np.ndarray) -> Iterator:
        """Yield the values, and raise any exception, as sequential calls would.

        If `function` cannot be pickled or changes its state, end early with a notice. No
        yielded value has changed any state, so the caller can continue sequentially.
        """
        try:
            for value in self._submit_rows(rows) if self.is_parallelizable else ():
                if isinstance(value, BaseException):
                    raise value
                yield value
        except NotParallelizableError as error:
            log_notice(f"workers cannot run your functions: {error}; the run is serial")
            self.is_parallelizable = False

    def _submit_rows(self, rows: np.ndarray) -> Iterator:
        # Each batch pickles `function` again, since a callback may have changed it.
        call = partial(_call_or_return_error, self.function)
        if callable(self.workers):
            values = self.workers(_SerializedFunction(call), rows)
            yield from (value for _, value in zip(rows, values, strict=True))
            return
        start = time.perf_counter()
        run = _SerializedFunction(lambda chunk: list(map(call, chunk)))
        chunk_seconds = CHUNK_SECONDS + CHUNK_SECONDS_PER_BYTE * len(run.payload)
        round_count = math.ceil(len(rows) * self.seconds_per_row / chunk_seconds)
        chunks = np.array_split(rows, min(round_count * self.worker_count, len(rows)))
        futures: Iterator = (self.workers.submit(run, chunk) for chunk in chunks)
        # Submit no more than loky can dequeue; see `open_process_pool`.
        window = deque(islice(futures, 2 * self.worker_count))
        while window:
            future = window.popleft()
            try:
                values = future.result()
            except KeyboardInterrupt:  # keep the rows of this chunk, if it ends soon
                if wait([future], 3 * chunk_seconds).done:
                    yield from future.result()
                raise
            window.extend(islice(futures, 1))
            self.seconds_per_row = (time.perf_counter() - start) / len(rows)
            yield from values


def _call_or_return_error(function: Function, row: object) -> object:
    """A raised exception would discard the values of the earlier rows."""
    try:
        return hide_library_frames(function)(row)
    except BaseException as error:
        error.add_note(f"In a worker:\n{traceback.format_exc()}")  # pickling drops it
        return error
