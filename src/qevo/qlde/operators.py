"""The operators of DE and QL-DE, with the paper's equation numbers.

Mutation writes the donor vector of individual i to `population.trials[i]`, and
crossover turns it into the trial vector in place.
"""

import math
from enum import IntEnum
from typing import NamedTuple

from qevo._core.arrays import copy_array
from qevo._core.jit import jitable_inline, jitable_methods
from qevo._core.portable_math import exp
from qevo._core.rng import RandomStream, is_reserved_draw_below
from qevo._core.typing import Floats
from qevo._search.bounds import clip
from qevo.qlde.custom_operators import CustomReward, NumbaMutation, PythonMutation
from qevo.qlde.population import Population

# The paper has no boundary handling. We replace an infeasible coordinate by a weighted
# mean of the violated bound and the parent's coordinate.
BOUND_WEIGHTS = {"halfway": 0.5, "clip": 1.0, "parent": 0.0}


@jitable_methods
class Mutation(NamedTuple):
    F: float  # the scale factor
    from_current: bool  # the base is individual i (Eq. 5), or a random member (Eq. 1)

    def make_donor(
        self, population: Population, i: int, reward: float, rng: RandomStream
    ) -> None:
        """Eqs. 1 and 5: donor = base + F (reward + X_r1 − X_r2)."""
        count, size = population.members.shape
        r1 = _sample_distinct_index(count, (i, i, i), rng)
        r2 = _sample_distinct_index(count, (i, r1, r1), rng)
        base = i
        if not self.from_current:
            base = _sample_distinct_index(count, (i, r1, r2), rng)
        Q = population.members
        X = population.differences
        donors = population.trials
        for j in range(size):
            donors[i, j] = Q[base, j] + self.F * (reward + (X[r1, j] - X[r2, j]))


@jitable_inline
def _sample_distinct_index(count: int, excluded: tuple, rng: RandomStream) -> int:
    while True:
        index = rng.integers(count)
        if index != excluded[0] and index != excluded[1] and index != excluded[2]:
            return index


@jitable_methods
class Crossover(NamedTuple):
    CR: float  # the crossover rate
    is_exponential: bool
    bound_weight: float  # one of BOUND_WEIGHTS
    exchange: bool | None  # None instead of False, so that numba prunes the branch

    def cross(self, population: Population, i: int, rng: RandomStream) -> None:
        """Eqs. 2 and 6: take the donor's coordinate if rand ≤ CR or j = j_rand.

        Exponential crossover instead takes the cyclic segment from j_rand to `end`.
        """
        CR, is_exponential, weight, exchange = self
        lower, upper = population.bounds
        size = len(lower)
        j_rand = rng.integers(size)
        end = j_rand + 1
        while is_exponential and end < j_rand + size and rng.random() < CR:
            end += 1
        draws = rng.reserve_draws(size)
        for j in range(size):
            donor = population.trials[i, j]
            bound = clip(donor, lower[j], upper[j])
            repaired = weight * bound + (1 - weight) * population.members[i, j]
            donor = donor if bound == donor else repaired
            if is_exponential:
                is_crossed = ((j_rand <= j) & (j < end)) | (j + size < end)
            else:
                is_crossed = is_reserved_draw_below(draws, j, CR) | (j == j_rand)
            inherited = _inherit_coordinate(population.members, i, j, exchange, rng)
            population.trials[i, j] = donor if is_crossed else inherited


@jitable_inline
def _inherit_coordinate(
    members: Floats, i: int, j: int, exchange: bool | None, rng: RandomStream
) -> float:
    """Return the parent's (Eq. 6), or a random member's (the text above Eq. 6)."""
    if exchange is None:
        return members[i, j]
    return members[rng.integers(len(members)), j]


class RewardKind(IntEnum):
    NONE = 0
    BOUNDED = 1
    PRINTED = 2
    SURVIVOR = 3


REWARDS = [kind.name.lower() for kind in RewardKind]


@jitable_methods
class Reward(NamedTuple):
    kind: int  # a RewardKind

    def compute(self, parent: float, child: float) -> float:
        """Section 3.1 (i): ±exp(−w), for the decrease w from parent to child."""
        if self.kind == RewardKind.SURVIVOR:  # the child is the survivor of Eq. 7
            child = min(child, parent)
        w = parent - child
        if self.kind == RewardKind.NONE or math.isnan(w):
            return 0.0
        magnitude = exp(-w if self.kind == RewardKind.PRINTED else -abs(w))
        return magnitude if w > 0 else -magnitude


class Operators(NamedTuple):
    """Step 1 of Algorithm 1."""

    mutation: Mutation | NumbaMutation | PythonMutation
    crossover: Crossover
    reward: Reward | CustomReward
    uses_probe: bool  # the reward is from an extra evaluation, not the previous trial


@jitable_inline
def select(population: Population, i: int) -> None:
    """Eqs. 3 and 7: a trial vector replaces its parent if it is no worse."""
    if population.trial_values[i] <= population.values[i]:
        copy_array(population.trials[i], population.members[i])
        population.values[i] = population.trial_values[i]
