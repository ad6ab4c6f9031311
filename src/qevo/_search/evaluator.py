"""An algorithm's interface to its run.

The evaluator counts evaluations, tracks the best point and applies the stopping rules.
"""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from qevo._core.adapters import Adapter
from qevo._core.arrays import copy_array
from qevo._core.callback import Callback
from qevo._core.jit import jitable, jitable_inline, jitable_methods
from qevo._core.typing import Floats, Function, Integers, Record


class StopReason(IntEnum):
    NONE = 0
    BUDGET = 1
    CALLBACK = 2
    MAX_GENERATIONS = 3  # rule I
    PATIENCE = 4  # rule II
    TARGET = 5  # rule III


@jitable_methods
class Evaluator(NamedTuple):
    objective: Adapter
    state: Record  # the counters and the stopping rules; see `qlde.run.Run`
    best_point: Floats
    poll: Callback  # handles checkpoints, the budget, progress and cancellation
    callback: Callback  # the user's; a nonzero value stops the run

    def is_running(self) -> bool:
        return not self.state["stop_reason"]

    def evaluate(self, x: Floats) -> float:
        """Return the objective value at `x`, or inf for NaN or after the run stops."""
        objective, state, best_point, poll, _ = self
        if state["stop_reason"]:
            return math.inf
        if state["prefetched_count"]:  # the rest of a batch, in reverse order
            state["prefetched_count"] -= 1
            value = objective.buffer[state["prefetched_count"]]
        else:
            value = objective.evaluate(x)
        count = state["evaluation_count"] = state["evaluation_count"] + 1
        is_number = value == value
        if not value >= state["best_value"] and (is_number or count == 1):
            copy_array(x, best_point)
            state["best_value"] = value
            state["stagnant_generations"] = -1  # 0 after `end_generation`
            if value <= state["target"]:
                state["stop_reason"] = StopReason.TARGET
        if count == state["next_poll"]:
            poll.call()
        return value if is_number else math.inf

    def evaluate_batch(self, points: Floats, values: Floats) -> int:
        """Set `values[i]` for each row until the run stops, and return their number.

        The outcome is that of `evaluate` on each row in turn, but a vectorized or
        parallel objective receives the rows together.
        """
        staged_end = 0
        for i in range(len(points)):
            if not self.is_running():
                return i
            if i == staged_end:
                while staged_end < len(points) and self.stage_point(points[staged_end]):
                    staged_end += 1
            value = self.evaluate(points[i])
            values[i] = value
        return len(points)

    def stage_point(self, x: Floats) -> bool:
        """Append `x` to the objective's next batch, or return False if that is full."""
        count = self.state["staged_count"]
        if count == self.state["batch_capacity"]:
            return False
        copy_array(x, self.objective.buffer[count * len(x) :])
        self.state["staged_count"] += 1
        return True

    def end_initialization(self) -> None:
        """Apply `target_fraction` to the best value of the initial points."""
        state = self.state
        state["stagnant_generations"] = 0
        if state["target_fraction"] > 0 and 0 < state["best_value"] < math.inf:
            target = state["target_fraction"] * state["best_value"]
            state["target"] = max(state["target"], target)

    def end_generation(self) -> None:
        state = self.state
        state["generation_count"] += 1
        state["stagnant_generations"] += 1
        is_stop_requested = state["has_callback"] and self.callback.call() != 0
        if state["stop_reason"]:
            return
        if is_stop_requested:
            state["stop_reason"] = StopReason.CALLBACK
        elif state["generation_count"] >= state["max_generations"]:
            state["stop_reason"] = StopReason.MAX_GENERATIONS
        elif state["stagnant_generations"] >= state["patience"]:
            state["stop_reason"] = StopReason.PATIENCE

    def get_evaluation_count(self) -> int:
        """Exclude the rows inherited from a journal, so that every run starts at 0."""
        return self.state["evaluation_count"] - self.state["inherited_count"]

    def get_best_value(self) -> float:
        return self.state["best_value"]

    def get_best_point(self) -> Floats:
        return self.best_point.copy()


# It uses only methods that both evaluators have.
_evaluate_batch: Function = jitable_inline(Evaluator.evaluate_batch)


@jitable_methods
class SubproblemEvaluator(NamedTuple):
    """Restricts `parent` to `variables`, for `subproblem_generations` generations."""

    parent: Evaluator
    variables: Integers
    context_vector: Floats  # supplies the values of all other variables

    def is_running(self) -> bool:
        parent = self.parent
        return parent.state["subproblem_generations"] > 0 and parent.is_running()

    def evaluate(self, x: Floats) -> float:
        scatter_values(x, self.variables, self.context_vector)
        return self.parent.evaluate(self.context_vector)

    def evaluate_batch(self, points: Floats, values: Floats) -> int:
        return _evaluate_batch(self, points, values)

    def stage_point(self, x: Floats) -> bool:
        scatter_values(x, self.variables, self.context_vector)
        return self.parent.stage_point(self.context_vector)

    def end_generation(self) -> None:
        self.parent.state["subproblem_generations"] -= 1

    def get_best_value(self) -> float:
        return self.parent.get_best_value()

    def get_best_point(self) -> Floats:
        return gather_values(self.parent.best_point, self.variables)


# numba compiles these two loops much faster than the equivalent array indexing.


@jitable
def gather_values(point: Floats, variables: Integers) -> Floats:
    """Return `point[variables]`."""
    values = np.empty(len(variables))
    for k in range(len(variables)):
        values[k] = point[variables[k]]
    return values


@jitable
def scatter_values(values: Floats, variables: Integers, point: Floats) -> None:
    """Set `point[variables] = values`."""
    for k in range(len(variables)):
        point[np.uint64(variables[k])] = values[k]  # unsigned: no negative-index check
