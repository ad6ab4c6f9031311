"""The MA-ES operator: the matrix adaptation evolution strategy, for rotated groups.

MA-ES (Beyer and Sendhoff, 2017) learns what CMA-ES learns, with no eigendecomposition.
As in active CMA-ES, the worse half of a generation has negative weights. Steps are
fractions of each variable's range.
"""

import math
from typing import NamedTuple

import numpy as np

from qevo._core.arrays import copy_array, create_record
from qevo._core.jit import JitFunction, jitable
from qevo._core.portable_math import add_scaled, dot, exp, log
from qevo._core.typing import Floats, Integers, Record
from qevo._search.evaluator import gather_values
from qevo.guided_mas.context import Context, evaluate_rows, repeat_point


class MAESState(NamedTuple):
    """The search distribution: mean + sigma · d, where d = z · M for a random row z."""

    scalars: Record
    mean: Floats
    M: Floats  # the transformation matrix
    ps: Floats  # the evolution path: a moving average of the selected z
    weights: Floats  # by rank: the better half sums to 1, and the worse half to −1

    def has_terminated(self, tolerance: float) -> bool:
        """Return whether the values have converged, or their median has stagnated."""
        size = len(self.mean)
        stall_limit = 30 + size + 30 * size / len(self.weights)  # generations
        scalars = self.scalars
        return scalars.stall_count > stall_limit or not scalars.spread > tolerance


def get_default_population(size: int) -> int:
    return 4 + int(3 * log(size))


def create_ma_es_state(mean: Floats, sigma: float, population: int) -> MAESState:
    """The learning rates are those of Akimoto and Hansen (2020)."""
    size = len(mean)
    raw = np.array([log((population + 1) / 2 / (1 + k)) for k in range(population)])
    positive, negative = raw.clip(min=0), raw.clip(max=0)
    positive /= math.fsum(positive)
    mueff = 1 / math.fsum(positive * positive)
    root = math.sqrt(size + 1)
    c1 = 1 / ((size + 3) * root * math.sqrt(root) + mueff / 2)
    scalars = create_record(
        sigma=sigma,  # the step size
        mueff=mueff,  # the variance-effective number of parents
        cs=(mueff + 2) / (size + mueff + 5),  # the learning rate of ps
        c1=c1,  # the learning rate of the rank-one update of M
        cmu=min((mueff + 1 / mueff - 1.5) * c1, 0.5),  # and of the rank-mu update
        damps=max(1.0, 2 * math.sqrt(mueff / (size + 1)) - 1),  # the damping of sigma
        spread=0.0,  # the last generation's median value minus its best
        gap=0.0,  # that median minus the context vector's value
        min_gap=math.inf,  # likewise for the lowest median so far
        stall_count=0,  # generations since that lowest median
    )
    weights = positive - negative / math.fsum(negative)
    return MAESState(scalars, mean, np.eye(size), np.zeros(size), weights)


@JitFunction
def run_ma_es(
    context: Context, variables: Integers, es: MAESState, evaluation_count: int
) -> None:
    """Run complete generations, for about `evaluation_count` evaluations."""
    evaluator, _, rng, x, state, _, _ = context
    scalars, mean, M, ps, weights = es
    population, size = len(weights), len(variables)
    z = np.empty((population, size))
    violations = np.empty(population)
    points = repeat_point(x, population)
    for _generation in range(1 + evaluation_count // population):
        previous_value = state.value
        d = np.zeros((population, size))
        for i in range(population):
            for k in range(size):  # approximately normal, with mean 0 and variance 1
                z[i, k] = 2 * (rng.random() + rng.random() + rng.random()) - 3
            _add_product(d[i], z[i], M)
            violations[i] = _write_sample_point(context, variables, es, d[i], points[i])
        values = evaluate_rows(evaluator, points)
        ranking = _argsort(values)
        if values[ranking[0]] < state.value:
            copy_array(points[ranking[0]], x)
            state.value = values[ranking[0]]
        if not evaluator.is_running():
            return

        median = values[ranking[population // 2]]
        scalars.spread = median - values[ranking[0]]
        scalars.gap = median - state.value
        scalars.min_gap += previous_value - state.value
        scalars.stall_count += 1
        if scalars.gap < scalars.min_gap:
            scalars.min_gap, scalars.stall_count = scalars.gap, 0

        # Without a penalty, clipping would let the distribution drift out of bounds.
        if scalars.spread < math.inf:
            add_scaled(values, 10 * scalars.spread * math.sqrt(size), violations)
        mean_step = _update_path_and_matrix(es, z, d, _argsort(values))
        _write_sample_point(context, variables, es, mean_step, points[0])
        copy_array(gather_values(points[0], variables), mean)

        # Cumulative step-size adaptation, limited to steps of 0.3 of the range.
        excess_length = math.sqrt(dot(ps, ps) / size) - 1
        rate = scalars.cs / (scalars.damps + scalars.cs)
        max_sigma = 0.3 / math.sqrt(dot(d[0], d[0]) / size)
        scalars.sigma = min(scalars.sigma * exp(rate * excess_length), max_sigma)


@jitable
def _update_path_and_matrix(
    es: MAESState, z: Floats, d: Floats, ranking: Integers
) -> Floats:
    """Update ps and M, and return the weighted mean of the better half of `d`."""
    scalars, _, M, ps, weights = es
    cs, size = scalars.cs, len(ps)
    normalization = math.sqrt(scalars.mueff * cs * (2 - cs))
    mean_step, path_step = np.zeros(size), np.zeros(size)
    add_scaled(ps, -cs, ps)
    for rank, i in enumerate(ranking[: len(ranking) // 2]):
        add_scaled(ps, normalization * weights[rank], z[i])
        add_scaled(mean_step, weights[rank], d[i])
    _add_product(path_step, ps, M)
    for k in range(size):
        row = M[k]
        add_scaled(row, -scalars.c1 / 2, row)
        add_scaled(row, scalars.c1 / 2 * ps[k], path_step)
        for rank, i in enumerate(ranking):
            add_scaled(row, scalars.cmu / 2 * weights[rank] * z[i, k], d[i])
    return mean_step


@jitable
def _write_sample_point(
    context: Context, variables: Integers, es: MAESState, d: Floats, point: Floats
) -> float:
    """Write mean + sigma · d, clipped to the bounds, into `point`.

    Return the squared length that clipping removed, relative to that of the step.
    """
    bounds, sigma = context.bounds, es.scalars.sigma
    violation = 0.0
    for k in range(len(variables)):
        j = variables[k]
        unclipped = es.mean[k] + sigma * d[k] * bounds.get_width(j)
        point[j] = bounds.clip_value(j, unclipped)
        if point[j] != unclipped:
            excess = (unclipped - point[j]) / bounds.get_width(j) / sigma
            violation += excess * excess
    return violation / dot(d, d)


@jitable
def _add_product(target: Floats, row: Floats, matrix: Floats) -> None:
    """target += row · matrix."""
    for k in range(len(row)):
        add_scaled(target, row[k], matrix[k])


@jitable
def _argsort(values: Floats) -> Integers:
    """An insertion sort, which numba compiles much faster than `np.argsort`."""
    ranking = np.empty(len(values), np.int64)
    for i, value in enumerate(values):
        rank = i
        while rank > 0 and values[ranking[rank - 1]] > value:
            ranking[rank] = ranking[rank - 1]
            rank -= 1
        ranking[rank] = i
    return ranking
