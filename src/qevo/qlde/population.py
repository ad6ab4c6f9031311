"""A population: the paper's P_G, whose individuals are also its Q vectors."""

from typing import NamedTuple

import numpy as np

from qevo._core.arrays import copy_array
from qevo._core.jit import JitFunction, jitable
from qevo._core.rng import RandomStream
from qevo._core.typing import Floats, Integers
from qevo._search.bounds import Bounds
from qevo._search.evaluator import Evaluator, gather_values, scatter_values


class Population(NamedTuple):
    """Each array has a row for each individual."""

    bounds: Bounds
    members: Floats
    differences: Floats  # the X of Eq. 5: `members` itself, unless frozen
    values: Floats
    rewards: Floats
    trials: Floats
    trial_values: Floats


@jitable
def create_population(
    bounds: Bounds, members: Floats, differences: Floats
) -> Population:
    count = len(members)
    return Population(
        bounds,
        members,
        differences,
        values=np.full(count, np.inf),
        rewards=np.full(count, 0.0),
        trials=np.empty(members.shape),
        trial_values=np.empty(count),
    )


@JitFunction
def initialize_population(
    evaluator: Evaluator, population: Population, x0: Floats, rng: RandomStream
) -> None:
    """Step 2 of Algorithms 1 and 2: random individuals. `x0` overwrites the first."""
    for i in range(len(population.members)):
        member = population.members[i]
        population.bounds.sample_point(member, rng)
        if i == 0:
            copy_array(x0, member)
        copy_array(member, population.differences[i])
    evaluator.evaluate_batch(population.members, population.values)
    evaluator.end_initialization()


@jitable
def extract_subpopulation(
    population: Population, variables: Integers, frozen: bool
) -> Population:
    """Return a copy that has only the columns in `variables`."""
    lower, upper = population.bounds
    bounds = Bounds(gather_values(lower, variables), gather_values(upper, variables))
    members = differences = _gather_columns(population.members, variables)
    if frozen:
        differences = _gather_columns(population.differences, variables)
    return create_population(bounds, members, differences)


@jitable
def merge_subpopulation(
    subpopulation: Population, variables: Integers, population: Population
) -> None:
    for i in range(len(population.members)):
        scatter_values(subpopulation.members[i], variables, population.members[i])
        population.values[i] = subpopulation.values[i]


@jitable
def _gather_columns(rows: Floats, variables: Integers) -> Floats:
    columns = np.empty((len(rows), len(variables)))
    for i in range(len(rows)):
        for k in range(len(variables)):
            columns[i, k] = rows[i, variables[k]]
    return columns
