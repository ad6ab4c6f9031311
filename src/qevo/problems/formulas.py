"""The formulas of the test functions, in terms of z = x − optimum.

Each avoids cancellation near the minimum, which is exactly 0. `data` starts with the
optimum.

A sum has 16 lanes, and term j is added to lane j mod 16. The loop can then use SIMD
instructions, and every processor adds the terms in the same order.
"""

import math

import numpy as np

from qevo._core.jit import JitFunction, jitable_inline
from qevo._core.portable_math import expm1, sin_pi_squared
from qevo._core.typing import Floats

LANES = 16
GROUP_STRIDE = 10
GROUP_SIZE = 12


def create_problem_data(size: int) -> Floats:
    """Return space for the optimum, Griewank's frequencies, and two buffers."""
    data = np.zeros(4 * size + 2 * LANES)
    data[size : 2 * size] = 1 / (2 * np.pi * np.sqrt(np.arange(size) + 1))
    return data


@jitable_inline
def _get_buffer(data: Floats, size: int, index: int = 0) -> Floats:
    """Return buffer 0 or 1 for partial sums: entry j + 16 is entry j plus term j."""
    buffer = data[2 * size + index * (size + LANES) :]
    for k in range(LANES):
        buffer[k] = 0.0
    return buffer


@jitable_inline
def _sum_lanes(buffer: Floats, term_count: int) -> float:
    """Return the pairwise sum of the last 16 partial sums."""
    lanes = buffer[term_count:]

    def sum_four_lanes(k: int) -> float:
        return (lanes[k] + lanes[k + 8]) + (lanes[k + 4] + lanes[k + 12])

    return (sum_four_lanes(0) + sum_four_lanes(2)) + (
        sum_four_lanes(1) + sum_four_lanes(3)
    )


@JitFunction
def sphere(x: Floats, data: Floats) -> float:
    size = len(x)
    sums = _get_buffer(data, size)
    for j in range(size):
        z = x[j] - data[j]
        sums[j + LANES] = sums[j] + z * z
    return _sum_lanes(sums, size)


@JitFunction
def schwefel(x: Floats, data: Floats) -> float:
    size = len(x)
    maxima = _get_buffer(data, size)
    for j in range(size):
        maxima[j + LANES] = max(maxima[j], abs(x[j] - data[j]))
    return max(maxima[size : size + LANES])


@JitFunction
def rosenbrock(x: Floats, data: Floats) -> float:
    size = len(x)
    sums = _get_buffer(data, size)
    for j in range(size - 1):
        z = x[j] - data[j]
        residual = z * (z + 2.0) - (x[j + 1] - data[j + 1])  # (z + 1)² − (next z + 1)
        sums[j + LANES] = sums[j] + (100.0 * residual * residual + z * z)
    return _sum_lanes(sums, size - 1)


@JitFunction
def rastrigin(x: Floats, data: Floats) -> float:
    size = len(x)
    sums = _get_buffer(data, size)
    for j in range(size):
        z = x[j] - data[j]
        # 20 sin²(πz) = 10 − 10 cos(2πz)
        sums[j + LANES] = sums[j] + (z * z + 20.0 * sin_pi_squared(z))
    return _sum_lanes(sums, size)


@JitFunction
def griewank(x: Floats, data: Floats) -> float:
    size = len(x)
    frequencies = data[size:]
    # 1 − Π cos(z / √i) in 16 lanes, by 1 − (1 − a)(1 − b) = a + b (1 − a).
    lanes = _get_buffer(data, size)
    squares = _get_buffer(data, size, 1)
    for j in range(size):
        z = x[j] - data[j]
        squares[j + LANES] = squares[j] + z * z
        term = 2.0 * sin_pi_squared(z * frequencies[j])
        lanes[j + LANES] = lanes[j] + term * (1.0 - lanes[j])
    for half in (8, 4, 2, 1):
        for k in range(half):
            first = size + (k - size) % LANES
            second = size + (k + half - size) % LANES
            lanes[first] += lanes[second] * (1.0 - lanes[first])
    return lanes[size + -size % LANES] + _sum_lanes(squares, size) / 4000


@JitFunction
def ackley(x: Floats, data: Floats) -> float:
    size = len(x)
    sums = _get_buffer(data, size)
    squares = _get_buffer(data, size, 1)
    for j in range(size):
        z = x[j] - data[j]
        squares[j + LANES] = squares[j] + z * z
        sums[j + LANES] = sums[j] + sin_pi_squared(z)
    cosine_term = expm1(-2 * _sum_lanes(sums, size) / size)
    distance_term = expm1(-0.2 * math.sqrt(_sum_lanes(squares, size) / size))
    return 0.0 - 20 * distance_term - math.e * cosine_term


@JitFunction
def overlapping_groups(x: Floats, data: Floats) -> float:
    size = len(x)
    total = 0.0
    for start in range(0, size, GROUP_STRIDE):
        partial_sum = 0.0
        for j in range(start, start + min(GROUP_SIZE, size)):
            k = j if j < size else j - size
            partial_sum += x[k] - data[k]
            total += partial_sum * partial_sum
    return total


@JitFunction
def rotated_groups(x: Floats, data: Floats) -> float:
    """`data` holds the optimum, a buffer, the amplitude of sin², and then the groups.

    A group is stored as its size, its weight, its variables and the rows of its matrix.
    """
    size = len(x)
    amplitude = data[2 * size]
    total = 0.0
    offset = 2 * size + 1
    while offset < len(data):
        count, weight = int(data[offset]), data[offset + 1]
        variables = data[offset + 2 :][:count]
        offset += 2 + count
        z = data[size : size + count]
        z[:] = 0.0
        for j in variables:
            shift = x[int(j)] - data[int(j)]
            row = data[offset:]
            for k in range(count):
                z[k] += shift * row[k]
            offset += count
        for value in z:
            total += weight * (value * value + amplitude * sin_pi_squared(value))
    return total
