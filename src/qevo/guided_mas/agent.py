"""An agent optimizes one subcomponent of the context vector, with four operators."""

import math
from enum import IntEnum

import numpy as np

from qevo._core.typing import Integers
from qevo.guided_mas import coordinate_search, lbfgs, ma_es
from qevo.guided_mas.context import Context

OPERATOR_NAMES = ("parabola", "jump", "quasi-Newton", "evolution")
MAX_MA_ES_SIZE = 120  # variables; the time per sample is quadratic in their number
POPULATION_GROWTH = 3  # from one restart to the next
MAX_POPULATION = 2000
RESTART_SIGMA = 0.2
RELATIVE_SPREAD_TOLERANCE = 1e-3  # of a restart's gap to the context vector's value


class Operator(IntEnum):
    """The first four are indices into OPERATOR_NAMES, and the bandit's actions."""

    LINE_SEARCH = 0
    RESAMPLING = 1
    LBFGS = 2
    MA_ES = 3
    RESTART = 4


class Agent:
    """A restart is a second MA-ES, with a larger population, over the entire range."""

    def __init__(self, variables: Integers) -> None:
        self.variables = variables
        self.size = size = len(variables)
        self.can_use_ma_es = size <= MAX_MA_ES_SIZE
        self.turn_budget = min(20 + 7 * size, 500)  # evaluations, approximately
        self.restart_population = ma_es.get_default_population(size)
        self.penalty = 0.0  # on its rewards
        self.is_independent = False  # whether no other agent has most of its variables
        self.evaluation_count = 0
        self.lbfgs_state = lbfgs.create_lbfgs_state(size)
        self.reset()

    def reset(self) -> None:
        self.lbfgs_state.scalars["gradient_scale"] = 0  # which clears its history
        self.local_es: ma_es.MAESState | None = None
        self.has_restarted = self.is_solved = False

    def apply_operator(self, operator: int, context: Context) -> None:
        """Run `operator` for one turn."""
        variables, budget = self.variables, self.turn_budget
        if operator == Operator.LBFGS:
            iteration_count = max(3, budget // (self.size + 2))
            lbfgs.run_lbfgs(context, variables, self.lbfgs_state, iteration_count)
        elif operator == Operator.MA_ES:
            ma_es.run_ma_es(context, variables, self._prepare_local_es(context), budget)
            self.last_x = context.x[variables]
        elif operator == Operator.RESTART:
            ma_es.run_ma_es(context, variables, self.restart_es, budget)
        else:  # both coordinate operators take three evaluations per variable
            sweeps = np.tile(variables, max(1, budget // (3 * self.size)))
            if operator == Operator.LINE_SEARCH:
                coordinate_search.run_line_search(context, sweeps)
            else:
                coordinate_search.run_resampling(context, sweeps)

    def _prepare_local_es(self, context: Context) -> ma_es.MAESState:
        """Create it, or recenter it if another turn has changed the agent's variables."""
        x = context.x[self.variables]
        if self.local_es is None:
            widths = np.maximum(context.bounds.upper - context.bounds.lower, 1e-300)
            sigma = float(np.median((context.step_sizes / widths)[self.variables])) / 2
            population = ma_es.get_default_population(self.size)
            self.local_es = ma_es.create_ma_es_state(x, sigma, population)
        elif not np.array_equal(x, self.last_x):
            self.local_es.mean[:] = x
        return self.local_es

    def get_spread_or_discard_es(self, tolerance: float) -> float:
        """Return the spread of its values, or discard it and return 0 if it terminated."""
        if self.local_es is None or self.local_es.has_terminated(tolerance):
            self.local_es = None
            return 0.0
        return self.local_es.scalars.spread

    def can_restart(self) -> bool:
        return self.can_use_ma_es and not self.is_solved

    def measure_restart_priority(self, context: Context) -> float:
        """Return the effect of perturbing its variables, relative to a restart's cost."""
        point = context.x.copy()
        point[self.variables] = context.sample_perturbation()[self.variables]
        effect = context.evaluate_points([point]).item() - context.get_value()
        return abs(effect) / self.restart_population

    def start_restart(self, context: Context) -> None:
        bounds = context.bounds
        population = min(POPULATION_GROWTH * self.restart_population, MAX_POPULATION)
        mean = np.array(
            [
                bounds.lower[j]
                + (0.3 + 0.4 * context.rng.random()) * bounds.get_width(j)
                for j in self.variables
            ]
        )
        self.restart_es = ma_es.create_ma_es_state(mean, RESTART_SIGMA, population)
        self.restart_population = population
        self.restart_improvement = 0.0
        self.has_restarted = True

    def update_restart(
        self, context: Context, improvement: float, tolerance: float
    ) -> bool:
        """Record a turn's `improvement`, and return whether the restart has finished.

        It finishes once its spread is small relative to its gap to the earlier value,
        or it has found the same minimum. If it improved, it becomes the local MA-ES.
        """
        self.restart_improvement += improvement
        has_improved = self.restart_improvement > 0
        gap = max(self.restart_improvement, float(self.restart_es.scalars.gap))
        self.restart_gap = gap  # between the optimum that it found and the earlier one
        min_spread = RELATIVE_SPREAD_TOLERANCE * gap if gap < math.inf else 0.0
        if has_improved and self.size == len(context.x):  # no other group needs turns
            min_spread *= RELATIVE_SPREAD_TOLERANCE
        if not self.restart_es.has_terminated(max(tolerance, min_spread)):
            return False
        self.is_solved = RELATIVE_SPREAD_TOLERANCE * gap <= tolerance
        if has_improved:
            self.local_es = self.restart_es
            self.last_x = context.x[self.variables]
        return True
