"""Wrapper factories for a user's parts of Algorithm 1; see `_core/adapters.py`."""

import math

import numpy as np

from qevo._core.adapters import copy_returned_array, to_float
from qevo._core.rng import RandomStream
from qevo._core.typing import Floats, Function, Integers
from qevo._core.validation import MAX_EXACT_INTEGER, CallableError

type Inputs = tuple[float, ...]

INVALID_LENGTH = "mutation must return a string of n bits"
INVALID_WEIGHTS = (
    "selection must return a finite, non-negative weight for each objective, not all 0"
)


def wrap_numba_state(state: Function) -> Function:
    def call_state(inputs: Inputs, x: Integers) -> float:
        key = to_float(state(x, inputs[0]), "state")
        if key != np.floor(key) or abs(key) > MAX_EXACT_INTEGER:
            raise CallableError(
                "a numba state must return an integer of magnitude at most 2^53"
            )
        return key

    return call_state


def wrap_python_state(state: Function) -> Function:
    """An integer beyond 2^53 gets a surrogate key: 0.5, 1.5, ..."""
    surrogates: dict[int, float] = {}

    def call_state(inputs: Inputs, context: tuple) -> float:
        x, large_states = context
        value = inputs[0]
        key = state(x.copy(), int(value) if value.is_integer() else value)
        if not isinstance(key, int | np.integer):
            key = to_float(key, "state")
        if key % 1 != 0:
            raise CallableError(f"state must return an integer, got {key!r}")
        key = int(key)
        if abs(key) <= MAX_EXACT_INTEGER:
            return key
        surrogate = surrogates.setdefault(key, len(surrogates) + 0.5)
        large_states[surrogate] = key
        return surrogate

    return call_state


def wrap_reward(reward: Function) -> Function:
    def call_reward(inputs: Inputs, _: object) -> float:
        result = to_float(reward(inputs[0], inputs[1]), "reward")
        if not math.isfinite(result):
            raise CallableError("reward must return a finite number")
        return result

    return call_reward


def wrap_accept(accept: Function) -> Function:
    def call_accept(inputs: Inputs, rng: RandomStream) -> float:
        old, new, old_target, new_target = inputs
        result = accept(old, new, old_target, new_target, rng)
        if isinstance(result, bool):  # faster than `to_float`
            return 1.0 if result else 0.0
        value = to_float(result, "accept")
        if value not in (0, 1):
            raise CallableError("accept must return True or False")
        return value

    return call_accept


def wrap_numba_mutation(mutation: Function) -> Function:
    def call_mutation(_: Inputs, context: tuple) -> float:
        x, _integers, floats, rng = context
        copy_returned_array(mutation(x.copy(), rng), floats, INVALID_LENGTH)
        return 0.0

    return call_mutation


def wrap_python_mutation(mutation: Function) -> Function:
    """Copy an int64 array through a memoryview, three times as fast as a conversion."""

    def call_mutation(_: Inputs, context: tuple) -> float:
        x, integers, floats, rng = context
        offspring = mutation(x.copy(), rng)
        try:
            integers[:] = offspring
        except TypeError, ValueError:  # it has another type or shape
            copy_returned_array(offspring, floats, INVALID_LENGTH)
            return 0.0
        return 1.0

    return call_mutation


def wrap_selection(selection: Function) -> Function:
    def call_selection(inputs: Inputs, buffer: Floats) -> float:
        weights = selection(buffer.copy(), int(inputs[0]))
        copy_returned_array(weights, buffer, INVALID_WEIGHTS)
        return 0.0

    return call_selection
