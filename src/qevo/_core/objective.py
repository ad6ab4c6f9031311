"""Objectives for compiled code: built-in, numba or plain Python."""

from contextlib import suppress

import numba
import numpy as np
from numpy.typing import DTypeLike

from qevo._core.adapters import Adapter, adapt_function, is_numba_function, to_float
from qevo._core.arrays import copy_array
from qevo._core.jit import JitFunction
from qevo._core.typing import Floats, Function
from qevo._core.validation import CallableError


class BuiltInObjective:
    """An objective of qevo's, whose value is `code(x, data)`."""

    code: JitFunction
    data: Floats


def adapt_objective(function: Function, size: int, dtype: DTypeLike) -> Adapter:
    """Adapt an objective of `size` variables. It may write into the point it gets."""
    example = np.zeros(size, dtype)
    wrap = _wrap_numba if is_numba_function(function) else _wrap_python
    adapter = adapt_function(function, wrap, example, context=np.zeros(size))
    if isinstance(function, BuiltInObjective) and is_compiled(function):
        data = function.data.copy()  # the code may use part of it as a buffer
        code = function.code.specialize(example, data)
        return adapter._replace(is_python=False, code=code, context=data)
    return adapter


def _wrap_python(function: Function) -> Function:
    def call_objective(x: np.ndarray, _: Floats) -> float:
        value = function(x.copy())
        return value if isinstance(value, float) else to_float(value, "an objective")

    return call_objective


def _wrap_numba(function: Function) -> Function:
    def call_objective(x: np.ndarray, buffer: Floats) -> float:
        point = buffer.view(x.dtype)  # faster than allocating a copy
        copy_array(x, point)
        return to_float(function(point), "an objective")

    return call_objective


def bind_arguments(function: Function, args: tuple) -> Function:
    """Return `x -> function(x, *args)`, compiled if numba can treat `args` as constants.

    numba embeds their current values, so the result must not outlive the user's call.
    """
    if not args:
        return function

    def call_with_args(x: Floats) -> float:
        return function(x, *args)

    if is_numba_function(function):
        with suppress(numba.NumbaError):
            return numba.njit((numba.float64[::1],))(call_with_args)
    return call_with_args


def bind_vectorized(function: Function, args: tuple) -> Function:
    """Return `points -> values`, for a `function` that takes one point in each column."""

    def evaluate_rows(points: Floats) -> Floats:
        values = np.ravel(function(points.T, *args))
        if len(values) != len(points):
            raise CallableError(
                f"with vectorized=True, fun must return shape ({len(points)},) for x "
                f"of shape {points.T.shape}, not {values!r:.80}"
            )
        if type(values) is np.ndarray and values.dtype == float:
            return values
        return np.array([to_float(value, "an objective") for value in values])

    return evaluate_rows


def is_compiled(function: object) -> bool:
    """Return whether several threads can call the objective at once, without Python."""
    if isinstance(function, BuiltInObjective):  # unless a subclass overrides the call
        return type(function).__call__.__module__.startswith("qevo.")
    return is_numba_function(function)
