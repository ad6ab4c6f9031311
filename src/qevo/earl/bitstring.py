"""The current string X, its offspring Y, and mutation (lines 1, 5, 9 and 20).

Y stores the indices at which it differs from X, so the cost of an iteration depends on
the number of flipped bits and not on n.
"""

import math
from typing import NamedTuple

import mpmath
import numpy as np

from qevo._core.adapters import Adapter
from qevo._core.arrays import copy_array, create_record
from qevo._core.jit import jitable_inline, jitable_methods
from qevo._core.rng import RandomStream
from qevo._core.typing import Floats, Integers, Record
from qevo._core.validation import InputError

MAX_FLIP_COUNT = 20  # the probability of more is below 2^-53, the resolution of a draw

type Mutation = OneBitMutation | StandardMutation | CustomMutation


@jitable_methods
class BitString(NamedTuple):
    bits: Integers
    cached_values: Floats  # by objective; NaN until evaluated
    flipped_indices: np.ndarray  # the first `counts.flips` are valid
    counts: Record

    def copy_from(self, y: BitString) -> None:
        """Become equal to the offspring `y`."""
        for k in range(y.counts.flips):
            self.bits[y.flipped_indices[k]] ^= 1
        copy_array(y.cached_values, self.cached_values)
        self.counts.ones = y.counts.ones

    def reset_to(self, x: BitString) -> None:
        """Become an unevaluated copy of the parent `x`."""
        for k in range(self.counts.flips):
            j = self.flipped_indices[k]
            self.bits[j] = x.bits[j]
        for index in range(len(self.cached_values)):
            self.cached_values[index] = math.nan
        self.counts.ones = x.counts.ones
        self.counts.flips = 0

    def flip(self, j: int) -> None:
        self.bits[j] ^= 1
        self.counts.ones += 2 * self.bits[j] - 1
        self.flipped_indices[self.counts.flips] = j
        self.counts.flips += 1


def create_bit_string(n: int, cache_size: int, dtype: type) -> BitString:
    counts = create_record(ones=0, flips=0)
    return BitString(
        np.zeros(n, dtype), np.zeros(cache_size), np.zeros(n, np.uint32), counts
    )


@jitable_inline
def initialize_strings(
    x: BitString, y: BitString, is_random: bool, rng: RandomStream
) -> None:
    """Line 1: set X to all zeros, or to uniformly random bits."""
    x.counts.ones = 0
    y.reset_to(x)
    for j in range(len(x.bits)):
        x.bits[j] = y.bits[j] = 0
        if is_random and rng.integers(2):
            y.flip(j)
    x.copy_from(y)


@jitable_methods
class OneBitMutation(NamedTuple):
    """Line 5: flip one uniformly random bit, as RLS does."""

    n: int

    def mutate(self, x: BitString, y: BitString, rng: RandomStream) -> None:
        y.flip(rng.integers(self.n))


@jitable_methods
class StandardMutation(NamedTuple):
    """Flip each bit with probability 1/n, as the (1+1) EA does."""

    cdf: Floats  # of the number of flips, which is binomial

    def mutate(self, x: BitString, y: BitString, rng: RandomStream) -> None:
        quantile = rng.random()
        while quantile >= self.cdf[y.counts.flips]:
            j = rng.integers(len(x.bits))
            if y.bits[j] == x.bits[j]:
                y.flip(j)


def create_standard_mutation(n: int) -> StandardMutation:
    p = mpmath.mpf(1) / n
    pmf = [
        float(math.comb(n, k) * p**k * (1 - p) ** (n - k))
        for k in range(min(n, MAX_FLIP_COUNT))
    ]
    return StandardMutation(np.append(np.cumsum(pmf), 1.0))


@jitable_methods
class CustomMutation(NamedTuple):
    """A user's mutation, whose `rule` writes the offspring into one of two buffers."""

    rule: Adapter  # returns 1 if it wrote the first, and 0 if the second
    integer_bits: Integers
    float_bits: Floats

    def mutate(self, x: BitString, y: BitString, rng: RandomStream) -> None:
        if self.rule.evaluate((0.0,)):
            _flip_differences(y, self.integer_bits)
        else:
            _flip_differences(y, self.float_bits)


@jitable_inline
def _flip_differences(y: BitString, offspring: np.ndarray) -> None:
    start, stop = len(offspring), 0
    for j in range(len(offspring)):  # this loop is vectorized, unlike the next
        if offspring[j] != y.bits[j]:
            start, stop = min(start, j), max(stop, j + 1)
    for j in range(start, stop):
        if offspring[j] != y.bits[j]:
            if offspring[j] != 1 - y.bits[j]:
                raise InputError("mutation must return only 0s and 1s")
            y.flip(j)
