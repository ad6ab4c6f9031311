"""The 15 functions of the CEC 2013 LSGO suite, from the formulas of its report.

The report is by Li, Tang, Omidvar, Yang and Qin (2013). A function is a weighted sum of
components. A call recomputes only the components whose variables have changed, which
makes a run about ten times as fast as on the official code. `lsgo.py` checks the values
against that code.
"""

import math
from enum import IntEnum
from itertools import accumulate

import numba
import numpy as np

from qevo._core.portable_math import sin_pi_squared


class Base(IntEnum):
    SPHERE = 0
    ROSENBROCK = 1
    ELLIPTIC = 2
    SCHWEFEL = 3
    RASTRIGIN = 4
    ACKLEY = 5


FUNCTIONS_BY_BASE = {
    Base.ELLIPTIC: (1, 4, 8),
    Base.RASTRIGIN: (2, 5, 9),
    Base.ACKLEY: (3, 6, 10),
    Base.SCHWEFEL: (7, 11, 13, 14, 15),
    Base.ROSENBROCK: (12,),
}
BASES = {k: base for base, numbers in FUNCTIONS_BY_BASE.items() for k in numbers}
LIMITS = {Base.RASTRIGIN: 5.0, Base.ACKLEY: 32.0}  # of the bounds; otherwise 100
GROUP_COUNTS = dict.fromkeys(range(4, 8), 7) | dict.fromkeys((8, 9, 10, 11, 13, 14), 20)
OVERLAPS = {13: 5, 14: 5}
COMPONENT_DTYPE = np.dtype(
    [(name, int) for name in ("base", "start", "end", "rotation_start")]
    + [("weight", float), ("value", float)]
)


def create_function(
    number, shift, permutation=None, sizes=(), weights=(), rotations=()
):
    """Return function `number` and its bounds. `rotations` has a matrix for each size.

    In f14 each group has its own part of `shift`, so shared variables conflict.
    """
    base, overlap = BASES[number], OVERLAPS.get(number, 0)
    dimension = len(shift) - overlap * (len(sizes) - 1) * (number == 14)
    permutation = np.arange(dimension) if permutation is None else permutation
    rows, variables, matrices = [], [], [np.zeros(0)]
    for k, (size, end) in enumerate(zip(sizes, accumulate(sizes), strict=True)):
        rows.append((base, end - size, end, sum(map(len, matrices)), weights[k], 0))
        variables.extend(permutation[end - size - k * overlap :][:size])
        matrices.append(rotations[size].T.ravel())
    if (start := len(variables)) < dimension:
        rows.append((Base.SPHERE if number == 7 else base, start, dimension, -1, 1, 0))
        variables.extend(permutation[start:])
    components = np.array(rows, COMPONENT_DTYPE)
    variables, matrices = np.array(variables, np.uint64), np.concatenate(matrices)
    # The rows are the shift, the last input, its transform and its sin² term, and the
    # coefficient of each variable.
    table = np.full((5, len(variables)), np.nan)
    table[0] = shift if number == 14 else shift[variables]
    for kind, start, end, *_ in rows:
        last_coefficient = 1e3 if kind == Base.ELLIPTIC else 10**0.5
        is_scaled = kind == Base.ELLIPTIC or kind >= Base.RASTRIGIN
        table[4, start:end] = last_coefficient ** np.linspace(0, is_scaled, end - start)

    def evaluate(x):
        return sum_components(x, components, variables, matrices, table)

    limit = LIMITS.get(base, 100.0)
    return evaluate, [(-limit, limit)] * dimension


def sample_function(number, rng):
    """Return an instance with its own shift, permutation, weights and rotations."""
    sizes = {
        7: [25] * 4 + [50] * 2 + [100],
        20: [25] * 10 + [50] * 5 + [100] * 5,
    }.get(GROUP_COUNTS.get(number), [])
    dimension = 905 if number in OVERLAPS else 1000
    limit = LIMITS.get(BASES[number], 100.0)
    return create_function(
        number,
        rng.uniform(-0.8 * limit, 0.8 * limit, 1000 if number == 14 else dimension),
        rng.permutation(dimension) if sizes else None,
        rng.permutation(sizes),
        10 ** (3 * rng.normal(size=len(sizes))),
        {size: np.linalg.qr(rng.normal(size=(size, size)))[0] for size in set(sizes)},
    )


@numba.njit(error_model="numpy", cache=True)
def sum_components(x, components, variables, matrices, table):
    total = 0.0
    for component in components:
        start, end = component.start, component.end
        size = end - start
        indices = variables[start:end]
        shift, inputs = table[0, start:end], table[1, start:end]
        z, ripples = table[2, start:end], table[3, start:end]
        coefficients = table[4, start:end]
        is_rotated, has_changed = component.rotation_start >= 0, False
        for k in range(size):
            if x[indices[k]] != inputs[k]:
                inputs[k], has_changed = x[indices[k]], True
                if not is_rotated:
                    z[k] = inputs[k] - shift[k]
                    z[k] = coefficients[k] * transform(component.base, z[k], k, size)
                    ripples[k] = sin_pi_squared(z[k])
        if has_changed and is_rotated:
            z[:] = 0
            for k in range(size):
                offset = inputs[k] - shift[k]
                column = matrices[component.rotation_start + k * size :]
                for i in range(size):
                    z[i] += offset * column[i]
            for k in range(size):
                z[k] = coefficients[k] * transform(component.base, z[k], k, size)
            for k in range(size):
                ripples[k] = sin_pi_squared(z[k])
        if has_changed:
            component.value = compute_base_function(component.base, z, ripples)
        total += component.weight * component.value
    return total


@numba.njit(error_model="numpy", inline="always")
def transform(base, z, index, size):
    """Apply the report's T_osz, and then T_asy with β = 0.2, if `base` has them."""
    if base < Base.ELLIPTIC or z == 0:
        return z
    logarithm = math.log(abs(z))
    c1, c2 = (10.0, 7.9) if z > 0 else (5.5, 3.1)
    turns = logarithm / (2 * math.pi)  # sin(2πt) = 1 − 2 sin²(π(t − 1/4))
    squares = sin_pi_squared(c1 * turns - 0.25) + sin_pi_squared(c2 * turns - 0.25)
    logarithm += 0.049 * (2 - 2 * squares)
    if base > Base.ELLIPTIC and z > 0:
        logarithm *= 1 + 0.2 * index / (size - 1) * math.exp(logarithm / 2)
    return math.copysign(math.exp(logarithm), z)


@numba.njit(error_model="numpy", fastmath={"reassoc"})
def compute_base_function(base, z, ripples):
    """`ripples` is sin²(πz), which is (1 − cos 2πz) / 2."""
    total = ripple_sum = 0.0
    if base == Base.ROSENBROCK:
        for k in range(len(z) - 1):
            total += 100 * (z[k] * z[k] - z[k + 1]) ** 2 + (z[k] - 1) ** 2
        return total
    if base == Base.SCHWEFEL:
        partial_sum = 0.0
        for value in z:
            partial_sum += value
            total += partial_sum * partial_sum
        return total
    for k in range(len(z)):
        total += z[k] * z[k]
        ripple_sum += ripples[k]
    if base == Base.ACKLEY:
        distance_term = math.expm1(-0.2 * math.sqrt(total / len(z)))
        return -20 * distance_term - math.e * math.expm1(-2 * ripple_sum / len(z))
    return total + 20 * ripple_sum if base == Base.RASTRIGIN else total
