"""The status of the task that a thread is running: cancellation and progress.

numba code does not handle SIGINT, so it runs in worker threads and polls
`status.cancelled`, which the waiting thread sets.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from qevo._core.typing import Record

POLL_INTERVAL = 0.2  # seconds

# A record with the fields `cancelled` and `progress`, from 0 to 1.
type TaskStatus = Record
_STATUS_DTYPE = np.dtype([("cancelled", bool), ("progress", float)], align=True)
_current_status: ContextVar[TaskStatus] = ContextVar("status", default=None)


class RunCancelledError(BaseException):
    """Ends a cancelled run, even through a user's `except Exception`."""


def create_statuses(count: int) -> np.recarray:
    return np.zeros(count, _STATUS_DTYPE).view(np.recarray)


def is_inside_task() -> bool:
    return _current_status.get() is not None


def get_task_status() -> TaskStatus:
    return _current_status.get() if is_inside_task() else create_statuses(1)[0]


def raise_if_cancelled(status: TaskStatus) -> None:
    if status.cancelled:
        raise RunCancelledError


def run_task[T, R](run: Callable[[T], R], task: T, status: TaskStatus) -> R:
    """Return `run(task)`, during which `get_task_status()` gives `status`."""
    raise_if_cancelled(status)
    with _current_status.set(status):
        return run(task)


@contextmanager
def attach_partial_result(
    get_result: Callable[[BaseException], object],
) -> Iterator[None]:
    """Set `error.result = get_result(error)` on any exception that leaves the block."""
    try:
        yield
    except BaseException as error:
        vars(error)["result"] = get_result(error)
        raise
