"""The context vector: the one solution that all agents share and improve."""

from typing import NamedTuple

import numpy as np

from qevo._core.arrays import copy_array
from qevo._core.jit import JitFunction, jitable
from qevo._core.rng import RandomStream
from qevo._core.typing import Floats, Integers, Record
from qevo._search.bounds import Bounds
from qevo._search.evaluator import Evaluator

MACHINE_EPSILON = 2.0**-52
MAX_BATCH_SIZE = 64  # rows of finite differences, to limit their memory


class Context(NamedTuple):
    """The context vector `x`, and what an operator needs to improve it."""

    evaluator: Evaluator
    bounds: Bounds
    rng: RandomStream
    x: Floats
    state: Record  # its field `value` is the objective at x
    step_sizes: Floats  # of the line search, for each variable
    phases: Floats  # in [0, 1), which set each variable's resampling distance

    def get_value(self) -> float:
        return float(self.state["value"])

    def initialize(self, x0: Floats, sample_count: int) -> None:
        """Set x to the best of `sample_count` random points. `x0` overwrites the first."""
        lower, upper = self.bounds
        fractions = self._sample_fractions(sample_count + 2)
        points = np.minimum(lower + fractions[2:] * (upper - lower), upper)
        points[0, : len(x0)] = x0
        values = self.evaluate_points(points)
        self.x[:], self.state["value"] = points[values.argmin()], values.min()
        self.step_sizes[:] = (0.1 + 0.3 * fractions[0]) * (upper - lower)
        self.phases[:] = fractions[1]

    def sample_perturbation(self) -> Floats:
        """Return x with each variable moved by 0.1 to 0.3 of its range.

        Where the objective is not finite, the steps are reversed and halved.
        """
        x, (lower, upper) = self.x, self.bounds
        steps = (0.1 + 0.2 * self._sample_fractions(1)[0]) * (upper - lower)
        for _attempt in range(10):
            is_inside = (lower < x + steps) & (x + steps < upper)
            point = np.where(is_inside, x + steps, x - steps)
            if np.isfinite(self.evaluate_points([point])):
                break
            steps /= -2
        return point

    def evaluate_points(self, points: Floats | list[Floats]) -> Floats:
        return _evaluate_rows(self.evaluator, np.array(points))

    def _sample_fractions(self, row_count: int) -> Floats:
        generator = np.random.default_rng(self.rng.next_bits())
        return generator.random((row_count, len(self.x)))


@jitable
def evaluate_rows(evaluator: Evaluator, points: Floats) -> Floats:
    """Return the value of each row, or inf once the run has stopped."""
    values = np.full(len(points), np.inf)
    evaluator.evaluate_batch(points, values)
    return values


@JitFunction
def _evaluate_rows(evaluator: Evaluator, points: Floats) -> Floats:
    """The entry point for Python. Calling `evaluate_rows` shares its compiled code."""
    return evaluate_rows(evaluator, points)


@jitable
def repeat_point(x: Floats, row_count: int) -> Floats:
    points = np.empty((row_count, len(x)))
    for i in range(row_count):
        copy_array(x, points[i])
    return points


@jitable
def evaluate_coordinates(
    evaluator: Evaluator, x: Floats, variables: Integers, coordinates: Floats
) -> Floats:
    """Return, for each k, the objective at `x` with x[variables[k]] = coordinates[k]."""
    values = np.empty(len(variables))
    points = repeat_point(x, min(len(variables), MAX_BATCH_SIZE))
    for start in range(0, len(variables), MAX_BATCH_SIZE):
        batch = variables[start : start + MAX_BATCH_SIZE]
        for i in range(len(batch)):
            points[i, batch[i]] = coordinates[start + i]
        copy_array(evaluate_rows(evaluator, points[: len(batch)]), values[start:])
        for i in range(len(batch)):
            points[i, batch[i]] = x[batch[i]]
    return values
