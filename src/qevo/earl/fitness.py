"""Lines 3 and 4: the objectives of a run, in the fastest of three representations.

The order of the statements in each `get_value` lets numba remove the reference counting
of the arrays. A single class made adapted objectives at least 15% slower.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from qevo._core.adapters import Adapter
from qevo._core.jit import INLINE_OPTIONS
from qevo._core.objective import adapt_objective, is_compiled
from qevo._core.typing import Floats, Function, Integers
from qevo.earl.bitstring import BitString
from qevo.earl.objectives import PatternFunction, UnitationFunction, evaluate_pattern

type Objectives = TabulatedObjectives | BuiltInObjectives | AdaptedObjectives


class TabulatedObjectives(NamedTuple):
    table: Floats  # by objective and number of ones; NaN if not a UnitationFunction

    def get_value(self, index: int, x: BitString) -> float:
        return self.table[index, x.counts.ones]


class BuiltInObjectives(NamedTuple):
    table: Floats
    patterns: Integers  # by objective

    def get_value(self, index: int, x: BitString) -> float:
        value, pattern = self.table[index, x.counts.ones], self.patterns[index]
        if math.isnan(x.cached_values[index]):
            if math.isnan(value):
                value = evaluate_pattern(pattern, x.bits)
            x.cached_values[index] = value
        return x.cached_values[index]


class AdaptedObjectives(NamedTuple):
    table: Floats
    adapter_indices: Integers  # by objective
    adapters: tuple[Adapter, ...]

    def get_value(self, index: int, x: BitString) -> float:
        adapter = self.adapters[self.adapter_indices[index]]
        bits, cache = x.bits, x.cached_values
        value = self.table[index, x.counts.ones]
        if math.isnan(value):
            value = cache[index]
        if math.isnan(value):
            value = adapter.evaluate(bits)
            value = cache[index] = -math.inf if math.isnan(value) else value
        return value


def evaluate_objective(f: Objectives, index: int, x: BitString) -> float:
    """Return objective `index` at `x`. It is computed at most once for each string."""
    return f.get_value(index, x)


@overload(evaluate_objective, strict=False, jit_options=INLINE_OPTIONS)
def _overload_evaluate_objective(f: types.Type, index: object, x: object) -> object:
    return f.instance_class.get_value


def create_objectives(functions: Sequence[Function], n: int) -> Objectives:
    table = np.full((len(functions), n + 1), np.nan)
    others: dict[int, Any] = {}
    for index, function in enumerate(functions):
        if isinstance(function, UnitationFunction) and is_compiled(function):
            table[index] = function.tabulate_values(n)
        else:
            others[index] = function
    if not others:
        return TabulatedObjectives(table)
    indices = np.zeros(len(functions), np.int64)
    if all(isinstance(f, PatternFunction) and is_compiled(f) for f in others.values()):
        indices[list(others)] = [f.pattern for f in others.values()]
        return BuiltInObjectives(table, indices)
    indices[list(others)] = range(len(others))
    adapters = tuple(adapt_objective(f, n, np.int64) for f in others.values())
    return AdaptedObjectives(table, indices, adapters)
