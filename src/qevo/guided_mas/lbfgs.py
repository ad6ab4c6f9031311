"""The L-BFGS operator, with finite-difference gradients.

The symbols are those of Nocedal and Wright's Numerical Optimization, Section 7.2.
Steps are fractions of each variable's range, and gradients are divided by the largest
component of the first one, so the operator is invariant to the problem's units.
"""

import math
from typing import NamedTuple

import numpy as np

from qevo._core.arrays import copy_array, create_record
from qevo._core.jit import JitFunction, jitable
from qevo._core.portable_math import add_scaled, dot
from qevo._core.typing import Floats, Integers, Record
from qevo._search.evaluator import gather_values
from qevo.guided_mas.context import (
    MACHINE_EPSILON,
    Context,
    evaluate_coordinates,
    evaluate_rows,
    repeat_point,
)

# A gradient costs far more than the recursion, so the history is long.
PAIRS_PER_VARIABLE = 4
MAX_HISTORY_SIZE = 100_000  # floats in `s`, which shortens it for many variables
CENTRAL_STEP_FACTOR = 100  # relative to a forward difference


class LBFGSState(NamedTuple):
    scalars: Record
    s: Floats  # a ring buffer of steps
    y: Floats  # and of the gradient's change over each
    rho: Floats  # 1 / (s · y) for each
    last_x: Floats
    last_gradient: Floats


def create_lbfgs_state(size: int) -> LBFGSState:
    scalars = create_record(
        pair_count=0,
        gradient_scale=0.0,  # 0 until the first gradient, and after a failed step
        is_central=False,  # a failed step switches the kind of finite differences
        inverse_curvature=0.0,  # that of the steepest direction, approximately
        gamma=0.0,  # the initial inverse Hessian is gamma · I
    )
    # One row always holds the newest pair, which may be rejected.
    row_count = min(PAIRS_PER_VARIABLE * size, MAX_HISTORY_SIZE // size) + 10
    s, y = np.zeros((2, row_count, size))
    return LBFGSState(scalars, s, y, np.zeros(row_count), *np.zeros((2, size)))


@JitFunction
def run_lbfgs(
    context: Context, variables: Integers, lbfgs: LBFGSState, iteration_count: int
) -> None:
    scalars, s, y, rho, last_x, last_gradient = lbfgs
    for _ in range(iteration_count):
        x = gather_values(context.x, variables)
        gradient = _estimate_gradient(context, variables, scalars)
        if scalars.gradient_scale == 0:  # clear the history
            scalars.pair_count = 0
            copy_array(x, last_x)
            scalars.gradient_scale = max(max(gradient), -min(gradient))
            if scalars.gradient_scale == 0:
                continue
        row = scalars.pair_count % len(s)
        for k, j in enumerate(variables):
            gradient[k] /= scalars.gradient_scale
            step = x[k] - last_x[k]
            s[row, k] = step / context.bounds.get_width(j) if step != 0 else 0.0
            y[row, k] = gradient[k] - last_gradient[k]
            last_x[k], last_gradient[k] = x[k], gradient[k]
        rho[row] = 1 / dot(s[row], y[row])
        # The larger of Barzilai and Borwein's two estimates. The usual, smaller one
        # makes ill-conditioned functions take several times the iterations.
        gamma = rho[row] * dot(s[row], s[row])
        if 0 < gamma < math.inf:  # the curvature condition
            scalars.pair_count += 1
            scalars.gamma = gamma
            scalars.inverse_curvature = 1 / (rho[row] * dot(y[row], y[row]))
        _apply_inverse_hessian(lbfgs, gradient)
        slope = scalars.gradient_scale * dot(gradient, last_gradient)
        length = _minimize_along_direction(context, variables, x, gradient, slope)
        if length > 1 and scalars.pair_count:
            # Self-scaling: larger gradients are equivalent to a larger inverse Hessian.
            tau = math.sqrt(min(length, 16.0))
            scalars.gradient_scale /= tau
            add_scaled(last_gradient, tau - 1, last_gradient)
        elif length == 0:
            if scalars.is_central:
                scalars.gradient_scale = 0.0
            scalars.is_central = not scalars.is_central


@jitable
def _estimate_gradient(
    context: Context, variables: Integers, scalars: Record
) -> Floats:
    """Return finite differences, with 0 for a variable at an active bound."""
    evaluator, bounds, _, x, state, _, _ = context
    relative_step = 2.0**-24
    if scalars.gradient_scale and scalars.pair_count:
        # Balance the round-off error against the truncation error.
        noise = MACHINE_EPSILON * abs(state.value) / scalars.gradient_scale
        relative_step = 2 * math.sqrt(noise * scalars.inverse_curvature)
    if scalars.is_central:
        relative_step *= CENTRAL_STEP_FACTOR
    relative_step = min(relative_step, 2.0**-10)
    ends, starts = np.empty(len(variables)), gather_values(x, variables)
    for k, j in enumerate(variables):
        step = max(relative_step * bounds.get_width(j), 2 * MACHINE_EPSILON * abs(x[j]))
        if not x[j] + step <= bounds.upper[j]:
            step = -step
        ends[k] = bounds.clip_value(j, x[j] + step)
        if scalars.is_central:
            starts[k] = bounds.clip_value(j, x[j] - step)
    gradient = evaluate_coordinates(evaluator, x, variables, ends)
    start_values = np.full(len(variables), state.value)
    if scalars.is_central:
        start_values = evaluate_coordinates(evaluator, x, variables, starts)
    for k, j in enumerate(variables):
        step = (ends[k] - starts[k]) / bounds.get_width(j)
        slope = (gradient[k] - start_values[k]) / step
        downhill_bound = bounds.lower[j] if slope > 0 else bounds.upper[j]
        is_usable = math.isfinite(slope) and x[j] != downhill_bound
        gradient[k] = slope if is_usable else 0.0
    return gradient


@jitable
def _apply_inverse_hessian(lbfgs: LBFGSState, q: Floats) -> None:
    """Multiply `q` in place, by the two-loop recursion."""
    scalars, s, y, rho, _, _ = lbfgs
    count = scalars.pair_count
    oldest = max(count - len(s) + 1, 0)
    alpha = np.empty(len(s))
    for pair in range(count - 1, oldest - 1, -1):
        i = pair % len(s)
        alpha[i] = rho[i] * dot(s[i], q)
        add_scaled(q, -alpha[i], y[i])
    for k in range(len(q)):
        q[k] *= scalars.gamma if count else 0.01
    for pair in range(oldest, count):
        i = pair % len(s)
        beta = rho[i] * dot(y[i], q)
        add_scaled(q, alpha[i] - beta, s[i])


@jitable
def _minimize_along_direction(
    context: Context,
    variables: Integers,
    start: Floats,
    direction: Floats,
    slope: float,
) -> float:
    """Search along −`direction` from `start`, and return the step length, or 0 if none.

    The objective falls at the rate `slope` there. Each further trial is the minimum of
    the parabola with that slope through the last one, within 0.1 to 4 times its length.
    """
    evaluator, bounds, _, x, state, _, _ = context
    start_value = state.value
    length, best_length = 1.0, 0.0
    trial = repeat_point(x, 1)
    for _attempt in range(12):
        for k, j in enumerate(variables):
            step = length * direction[k] * bounds.get_width(j)
            trial[0, j] = bounds.clip_value(j, start[k] - step)
        value = evaluate_rows(evaluator, trial)[0]
        if value < state.value:
            copy_array(trial[0], x)
            state.value, best_length = value, length
        elif state.value < start_value:
            break
        curvature = 1 + (value - start_value) / (slope * length)
        factor = max(0.5 / max(curvature, 0.125), 0.1)
        if abs(factor - 1) < 0.05:
            break
        length *= factor
    return best_length
