"""The random stream of every run: SplitMix64 (Steele, Lea and Flood, 2014).

Its state is a counter, so the draws of a whole crossover can be vectorized. It uses
integer arithmetic only, and so gives the same numbers on every processor.
"""

from functools import partial
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from qevo._core.arrays import create_record
from qevo._core.jit import JitFunction, jitable_inline, jitable_methods
from qevo._core.typing import Record, Seed
from qevo._core.validation import whole

INCREMENT = 0x9E3779B97F4A7C15
UINT64_MASK = 2**64 - 1  # machine integers wrap around, but Python's do not


def create_generator(rng: Seed) -> np.random.Generator:
    seed_types = (np.random.Generator, np.random.BitGenerator, np.random.SeedSequence)
    if rng is None or isinstance(rng, seed_types):
        return np.random.default_rng(rng)
    return np.random.default_rng(whole("rng", rng, least=0, most=2**128))


def spawn_seeds(rng: Seed, run_count: int) -> NDArray[np.uint64]:
    """Return a seed for each run. The k-th does not depend on `run_count`."""
    return create_generator(rng).integers(0, 2**64, size=run_count, dtype=np.uint64)


@jitable_inline
def mix_bits(z: int) -> int:
    """Return the 64 random bits for the counter value `z`."""
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9 & UINT64_MASK
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB & UINT64_MASK
    return z ^ (z >> 31)


@jitable_methods
class RandomStream(NamedTuple):
    """Random numbers that are the same in compiled code and in Python."""

    state: Record

    def next_bits(self) -> int:
        counter = (int(self.state["counter"]) + INCREMENT) & UINT64_MASK
        self.state["counter"] = counter
        return mix_bits(counter)

    def random(self) -> float:
        """Return a number in [0, 1)."""
        return (self.next_bits() >> 11) * 2.0**-53

    def integers(self, count: int) -> int:
        """Return an integer in [0, count), for count ≤ 2^24; the bias is count / 2^40."""
        return ((self.next_bits() >> 24) * count >> 40) & 0xFFFFFF

    def shuffle(self, items: np.ndarray) -> None:
        for i in range(len(items) - 1, 0, -1):
            j = self.integers(i + 1)
            items[i], items[j] = items[j], items[i]

    def set_seed(self, seed: int) -> None:
        self.state["counter"] = seed

    def reserve_draws(self, count: int) -> int:
        """Skip `count` draws, and return the counter before them."""
        counter = int(self.state["counter"])
        self.state["counter"] = advance_counter(counter, count)
        return counter


@jitable_inline
def is_draw_below(counter: int, probability: float) -> bool:
    """Test the draw at `counter`, in signed integers, which AVX2 compares directly."""
    limit = -1 - int(-probability * 2.0**63)  # negated, since 2^63 would overflow
    return int(np.int64(mix_bits(counter) >> 1)) <= limit


@jitable_inline
def advance_counter(counter: int, draw_count: int) -> int:
    return (counter + INCREMENT * int(np.uint64(draw_count))) & UINT64_MASK


def create_stream(seed: int = 0) -> RandomStream:
    return RandomStream(create_record(counter=np.uint64(seed)))


class _PythonStream(RandomStream):
    """A subclass, unlike a NamedTuple itself, accepts instance attributes."""


@JitFunction
def _draw_bits(states: np.ndarray) -> int:
    return RandomStream(states[0]).next_bits()


@JitFunction
def _draw_uniform(states: np.ndarray) -> float:
    return RandomStream(states[0]).random()


def share_with_python(rng: RandomStream) -> RandomStream:
    """Return the same stream with compiled draws, for a user's plain function."""
    shared = _PythonStream(*rng)
    if not numba.config.DISABLE_JIT:
        states = rng.state.base  # an array is faster to pass than the record in it
        for name, draw in {"next_bits": _draw_bits, "random": _draw_uniform}.items():
            dispatcher: Any = draw.specialize(states)
            entry_point = dispatcher.get_overload(dispatcher.signatures[0])
            setattr(shared, name, partial(entry_point, states))
    return shared
