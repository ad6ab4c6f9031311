"""Two operators that change one variable at a time: line search and resampling.

Every step size is a fraction of the variable's range or of its last step, and neither
operator is biased towards any position within the bounds.
"""

import math

from qevo._core.jit import JitFunction
from qevo._core.portable_math import exp
from qevo._core.typing import Integers
from qevo.guided_mas.context import (
    MACHINE_EPSILON,
    Context,
    evaluate_rows,
    repeat_point,
)

GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


@JitFunction
def run_line_search(context: Context, variables: Integers) -> None:
    """Evaluate a step to either side, then the vertex of the interpolating parabola.

    A tie is accepted at the vertex, and when leaving a bound. On a plateau with a slope
    on one side, that moves the variable away from the slope.
    """
    evaluator, bounds, rng, x, state, step_sizes, _ = context
    points = repeat_point(x, 2)
    rng.shuffle(variables)
    for j in variables:
        center, f_center, step = x[j], state.value, step_sizes[j]
        left = points[0, j] = bounds.clip_value(j, center - step)
        right = points[1, j] = bounds.clip_value(j, center + step)
        values = evaluate_rows(evaluator, points)
        f_left = values[0] if left < center else math.inf
        f_right = values[1] if right > center else math.inf
        best, f_best = (left, f_left) if f_left < f_right else (right, f_right)
        if f_best < f_center or (f_best == f_center and center in (left, right)):
            next_step = 2 * step
        else:
            best, f_best = center, f_center
            next_step = (2.0 if f_left == f_right == f_center else 0.25) * step

        # `t` and `offset` are fractions of the interval from left to right.
        t = (center - left) / (right - left)
        left_term = (1 - t) * (f_left - f_center)
        right_term = t * (f_right - f_center)
        curvature = left_term + right_term
        if 0 < t < 1 and 0 < curvature < math.inf:
            offset = ((1 - t) * left_term - t * right_term) / (2 * curvature)
            offset = min(max(offset, -10.0), 10.0)
            vertex = bounds.clip_value(j, center + offset * (right - left))
            points[0, j] = vertex
            f_vertex = evaluate_rows(evaluator, points[:1])[0]
            if f_vertex < f_best or f_vertex == f_best == f_center:
                best, f_best = vertex, f_vertex
                next_step = max(2 * abs(vertex - center), step / 4)
        x[j] = points[0, j] = points[1, j] = best
        state.value = f_best
        next_step = max(next_step, MACHINE_EPSILON * abs(best), 1e-300)
        step_sizes[j] = min(next_step, bounds.get_width(j) / 2)


@JitFunction
def run_resampling(context: Context, variables: Integers) -> None:
    """Evaluate a uniform random value, and two at a log-uniform distance.

    The distances follow a low-discrepancy sequence. It leaves no wide gap, and so finds
    a narrow basin much sooner than independent draws would.
    """
    evaluator, bounds, rng, x, state, step_sizes, phases = context
    points = repeat_point(x, 3)
    for j in variables:
        if not evaluator.is_running():
            break
        phases[j] = (phases[j] + GOLDEN_RATIO) % 1
        distance = bounds.get_width(j) * exp(-1 - 4 * phases[j])
        points[0, j] = bounds.sample_value(j, rng)
        points[1, j] = bounds.clip_value(j, x[j] - distance)
        points[2, j] = bounds.clip_value(j, x[j] + distance)
        for i, value in enumerate(evaluate_rows(evaluator, points)):
            if value < state.value:
                step_sizes[j] = max(step_sizes[j], abs(points[i, j] - x[j]) / 8)
                x[j], state.value = points[i, j], value
        points[0, j] = points[1, j] = points[2, j] = x[j]
