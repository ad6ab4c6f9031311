"""The configuration that every method shares, and the interface of its optimizer."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np

from qevo._core.objective import bind_arguments, bind_vectorized
from qevo._core.rng import RandomStream
from qevo._core.typing import Floats, Function
from qevo._core.validation import (
    MAX_COUNT,
    InputError,
    check_callable,
    check_flag,
    number,
    whole,
)
from qevo._search.bounds import Bounds, parse_point
from qevo._search.evaluator import Evaluator
from qevo.problems.cec2008 import Problem

# A field `Annotated[T, check, *limits]` is set to `check(name, value, *limits)`.
Count = Annotated[int, whole]
Flag = Annotated[bool, check_flag]
UnitInterval = Annotated[float, number, 0, 1]


class Optimizer(NamedTuple):
    """An algorithm with the state of one run."""

    optimize: Callable[[Evaluator, Floats], None]  # takes x0, which may be empty
    get_result_fields: Callable[[], dict] = dict
    population_values: Floats | None = None  # if it evolves a single population


@dataclass
class Config:
    """The validated arguments of `minimize`. Runs share it, and never modify it."""

    fun: Function
    bounds: Bounds
    method: str | Function
    budget: Count
    args: Any = ()
    x0: Any = None
    callback: Function | None = None
    max_generations: Count = MAX_COUNT
    patience: Count = MAX_COUNT
    target: Annotated[float, number] = -math.inf
    target_fraction: UnitInterval = 0.0
    checkpoints: Any = None
    journal: str | Path | None = None
    vectorized: Flag = False

    def __post_init__(self) -> None:
        for field in fields(self):
            if metadata := getattr(field.type, "__metadata__", None):
                check, *limits = metadata
                value = check(field.name, getattr(self, field.name), *limits)
                setattr(self, field.name, value)

        lower, upper = self.bounds
        self.dimension = len(lower)
        check_callable("fun", self.fun)
        if isinstance(self.fun, Problem) and self.fun.size != self.dimension:
            raise InputError(
                f"bounds must have {self.fun.size} pairs for {self.fun!r}, "
                f"not {self.dimension}"
            )
        is_sequence = isinstance(self.args, tuple | list | np.ndarray)
        args = tuple(self.args if is_sequence else [self.args])
        self.evaluate_rows: Any = None  # maps a batch of points to their values
        if self.vectorized:
            self.evaluate_rows = bind_vectorized(self.fun, args)
            self.fun = lambda x: self.evaluate_rows(x[None])[0]
        else:
            self.fun = bind_arguments(self.fun, args)
        if self.callback is not None:
            check_callable("callback", self.callback)

        if self.x0 is None:
            self.x0 = np.zeros(0)
        else:
            self.x0 = parse_point("x0", self.x0, self.bounds)
            if not np.all((lower <= self.x0) & (self.x0 <= upper)):
                raise InputError(f"x0 must not be outside the bounds, but is {self.x0}")

        if self.checkpoints is None:  # each percent of the budget, rounded up
            counts = [-(-self.budget * k // 100) for k in range(1, 100)]
        else:
            counts = [
                whole("checkpoints", count, most=self.budget)
                for count in np.ravel(self.checkpoints).tolist()
            ]
        self.checkpoints = np.unique([*counts, self.budget])

    def create_optimizer(self, rng: RandomStream) -> Optimizer:
        """Allocate the state of one run."""
        raise NotImplementedError
