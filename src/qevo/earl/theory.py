"""The ideal agent on OneMax, which selects ZeroMax with probability δ.

Its number of ones is a birth-death chain. This module computes that chain's expected
times and distribution, and samples its runtimes.
"""

import math
from fractions import Fraction
from functools import partial

import mpmath
import numpy as np
import pandas as pd

from qevo._core.jit import JitFunction, jitable, jitable_inline
from qevo._core.parallel import map_runs, run_interruptibly
from qevo._core.rng import spawn_seeds
from qevo._core.tasks import TaskStatus, get_task_status, raise_if_cancelled
from qevo._core.typing import Floats, Seed
from qevo._core.validation import InputError, check_memory, number, whole

MAX_FRACTION_BIT_COUNT = 2048
RUNS_PER_CHUNK = 500

type Real = float | Fraction | mpmath.mpf


def check_delta(delta: Real) -> Real:
    if number("delta", delta, 0, 1) == 1:
        raise InputError("delta must be below 1, got 1: OneMax would never be selected")
    return delta


@jitable_inline
def _compute_transition_probabilities(n: int, delta: Real, ones: int) -> tuple:
    """Return the probabilities that an iteration gains a one, and that it loses one."""
    return (1 - delta) * (n - ones) / n, delta * ones / n


@jitable_inline
def _compute_step_time(
    n: int, delta: Real, i: int, previous: Real, unit: float
) -> float:
    """Eq. 2, or Eq. 1 at i = 0: Z(i) from Z(i − 1). One iteration counts as `unit`."""
    up, down = _compute_transition_probabilities(n, delta, i)
    return (unit + down * previous) / up


def step_times(n: int, delta: Real) -> list[Real]:
    """Return Z(0) to Z(n − 1): the expected iterations from i ones to i + 1.

    They are Fractions if δ is one, and otherwise mpmath numbers, which cannot overflow.
    """
    z: Real = 0
    if isinstance(check_delta(delta), Fraction):
        n = whole("n", n, most=MAX_FRACTION_BIT_COUNT)
        return [z := _compute_step_time(n, delta, i, z, 1) for i in range(n)]
    n = whole("n", n, most=10**6)
    times, exponent = [], 0
    for i in range(n):  # Z(i) is z · 2^exponent; floats are much faster than mpmath
        z, shift = math.frexp(
            _compute_step_time(n, float(delta), i, z, math.ldexp(1, -exponent))
        )
        exponent += shift
        times.append(mpmath.ldexp(z, exponent))
    return times


def ideal_runtime(n: int, delta: Real, start: int = 0) -> Real:
    """Eq. 3: return the ideal agent's expected iterations from `start` ones.

    The result is a Fraction if δ is one, and otherwise an mpmath number.
    """
    n = whole("n", n, most=10**8)
    start = whole("start", start, 0, n)
    if isinstance(check_delta(delta), Fraction):
        return sum(step_times(n, delta)[start:], Fraction(0))
    return mpmath.ldexp(*_sum_step_times(n, float(delta), start))


@JitFunction
def _sum_step_times(n: int, delta: float, start: int) -> tuple[float, int]:
    """Return Eq. 3 as a mantissa and a binary exponent, which cannot overflow."""
    z, total, unit, exponent = 0.0, 0.0, 1.0, 0
    for i in range(n):
        z = _compute_step_time(n, delta, i, z, unit)
        if i >= start:
            total += z
        if z > 2.0**500:
            z *= 2.0**-500
            total *= 2.0**-500
            unit *= 2.0**-500
            exponent += 500
    return total, exponent


def greedy_runtime(n: int) -> float:
    """Return the expected iterations at ε = 0 from a zero Q-table: (2n + 1)·H_n − n."""
    n = whole("n", n)
    return float((2 * n + 1) * mpmath.harmonic(n) - n)


@JitFunction
def _propagate_distribution(
    n: int, delta: float, means: Floats, solved: Floats, status: TaskStatus
) -> None:
    pmf = np.zeros(n + 1)  # of the number of ones
    pmf[0] = 1
    for t in range(1, len(means)):
        if status.cancelled:
            return
        inflow = 0.0
        for i in range(min(t, n)):
            up, down = _compute_transition_probabilities(n, delta, i)
            mass = pmf[i] if pmf[i] > 1e-250 else 0.0  # subnormal numbers are slow
            pmf[i] = inflow + mass * (1 - up - down)
            pmf[max(i - 1, 0)] += mass * down
            means[t] += mass * (up - down)
            inflow = mass * up
        pmf[min(t, n)] += inflow
        means[t] += means[t - 1]
        solved[t] = pmf[n]
        status.progress = t / len(means)


def ideal_progress(n: int, delta: float, iterations: int) -> pd.DataFrame:
    """Return the expected `ones` and the probability of being `solved`, by iteration."""
    n, iterations = whole("n", n), whole("iterations", iterations, 0)
    check_memory(f"{iterations:,} iterations on {n:,} bits", 4 * iterations + n)
    means, solved = np.zeros((2, iterations + 1))
    run_interruptibly(
        _propagate_distribution, n, float(check_delta(delta)), means, solved
    )
    return pd.DataFrame({"ones": means, "solved": solved}).rename_axis("iteration")


@jitable
def _sample_negative_binomial(
    rng: np.random.Generator, successes: float, odds: float
) -> float:
    """Return the number of failures, as a gamma-Poisson mixture.

    `odds` is the probability of failure divided by that of success.
    """
    mean = rng.standard_gamma(successes) * odds
    if mean < 1e10:
        return float(rng.poisson(mean))
    # Poisson samplers lose accuracy at larger means; use the normal approximation.
    return np.rint(mean + math.sqrt(mean) * rng.standard_normal())


@JitFunction
def _fill_runtimes(
    rng: np.random.Generator, n: int, delta: float, runtimes: Floats, status: TaskStatus
) -> None:
    """Sample the number of transitions out of each level, from n − 1 down to 0.

    Level n − 1 is left upwards once. Given the upward transitions from a level, its
    downward ones are negative binomial, and so are its self-loops given both. Each
    downward transition adds an upward one to the level below.
    """
    for run in range(len(runtimes)):
        up_count = 1.0
        for level in range(n - 1, -1, -1):
            if status.cancelled:
                return
            up, down = _compute_transition_probabilities(n, delta, level)
            down_count = _sample_negative_binomial(rng, up_count, down / up)
            exit_count, loop_odds = up_count + down_count, max(1 / (up + down) - 1, 0.0)
            runtimes[run] += exit_count + _sample_negative_binomial(
                rng, exit_count, loop_odds
            )
            up_count = down_count + 1
        status.progress = (run + 1) / len(runtimes)


def _sample_runtime_chunk(n: int, delta: float, task: tuple) -> Floats:
    run_count, seed = task
    runtimes, status = np.zeros(run_count), get_task_status()
    _fill_runtimes(np.random.default_rng(seed), n, delta, runtimes, status)
    raise_if_cancelled(status)
    return runtimes


def sample_ideal_runtimes(
    n: int, delta: float, runs: int = 10_000, rng: Seed = 0
) -> Floats:
    """Sample the iterations of `runs` runs from all zeros, in O(n) time for each."""
    n, runs = whole("n", n), whole("runs", runs)
    check_memory(f"{runs:,} runs", 2 * runs)
    delta = float(check_delta(delta))
    if (mean := ideal_runtime(n, delta)) > 1e300:
        raise InputError(
            f"the mean runtime at n={n}, delta={delta} is {mpmath.nstr(mean, 3)}; "
            "samples are floats, so it must be at most 1e300"
        )
    sizes = [min(RUNS_PER_CHUNK, left) for left in range(runs, 0, -RUNS_PER_CHUNK)]
    chunks = map_runs(
        partial(_sample_runtime_chunk, n, delta),
        zip(sizes, spawn_seeds(rng, len(sizes)).tolist(), strict=True),
        compiled=True,
        merge_partial=lambda finished, _: np.concatenate([[], *finished]),
    )
    return np.concatenate(chunks)
