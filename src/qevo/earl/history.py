"""The statistics that runs record, and the condition that terminates a run."""

from typing import NamedTuple

from qevo._core.arrays import copy_array
from qevo._core.callback import Callback
from qevo._core.jit import jitable_methods
from qevo._core.tasks import TaskStatus
from qevo._core.typing import Floats, Integers, Record
from qevo._core.validation import InputError
from qevo.earl.states import MAX_STATE_COUNT

# The layout of a snapshot: the target's current and best value, then the number of
# selections of each objective.
VALUE, BEST, CHOICES = range(3)

_TOO_MANY_STATES = (
    f"a run visited over {MAX_STATE_COUNT:,} states; "
    "round the target or pass a coarser `state`"
)


@jitable_methods
class Termination(NamedTuple):
    optimum: float
    budget: int
    run_count: int
    cursor: Record  # of the History
    state_header: Record  # of the StateTable
    status: TaskStatus
    is_compiled: bool  # if not, the run may be in the thread that must handle SIGINT
    check_signals: Callback

    def should_continue(self, value: float) -> bool:
        """Line 7, given the target's value at X. Also reports progress."""
        if self.state_header.row_count > MAX_STATE_COUNT:
            raise InputError(_TOO_MANY_STATES)
        iteration = self.cursor.iteration
        if iteration & (4095 if self.is_compiled else 15) == 0:
            run_progress = iteration / self.budget
            self.status.progress = (self.cursor.run + run_progress) / self.run_count
            if not self.is_compiled:  # its Python objective may never be selected
                self.check_signals.call()
        is_finished = value >= self.optimum or iteration + 1 == self.budget
        return not (is_finished or self.status.cancelled)


@jitable_methods
class History(NamedTuple):
    checkpoints: Integers  # ends with the sentinel -1, for the end of a run
    levels: Floats  # ends with the sentinel NaN
    cursor: Record  # the run, the iteration, and the next checkpoint and level
    current: Floats  # the snapshot of the latest iteration
    snapshots: Floats  # by run and checkpoint
    hitting_times: Floats  # by run and level

    def start_run(self, value: float) -> None:
        cursor = self.cursor
        cursor.iteration = cursor.checkpoint = cursor.level = 0
        self.current.fill(0)
        self.current[BEST] = value
        self.record_value(value)

    def record_iteration(self, objective_index: int, value: float) -> None:
        if self.cursor.iteration == self.checkpoints[self.cursor.checkpoint]:
            self.record_snapshot()  # of the previous iteration
        self.cursor.iteration += 1
        self.current[CHOICES + objective_index] += 1
        self.record_value(value)

    def record_value(self, value: float) -> None:
        cursor = self.cursor
        while value >= self.levels[cursor.level]:
            self.hitting_times[cursor.run, cursor.level] = cursor.iteration
            cursor.level += 1
        self.current[VALUE] = value
        self.current[BEST] = max(self.current[BEST], value)

    def record_snapshot(self) -> None:
        cursor = self.cursor
        copy_array(self.current, self.snapshots[cursor.run, cursor.checkpoint])
        cursor.checkpoint += 1

    def end_run(self) -> None:
        """Fill the remaining checkpoints with the final values."""
        while self.cursor.checkpoint < len(self.checkpoints):
            self.record_snapshot()
        self.cursor.run += 1
