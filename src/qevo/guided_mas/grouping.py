"""Which variables interact, from the order of the objective's values.

The test is that of `interaction.py`. A group is grown from the variable with the largest
effect, so that the groups that matter most are known first.
"""

from enum import IntEnum

import numpy as np

from qevo._core.jit import JitFunction
from qevo._core.typing import Integers
from qevo.guided_mas.context import Context, evaluate_coordinates
from qevo.guided_mas.interaction import InteractionTest, bound_round_off_error

DENSE_THRESHOLD = 8  # a variable with this many neighbors is not part of a chain
MAX_CHAIN_LENGTH = 30
BOUND_MARGIN = 0.03  # as a fraction of the range
MIN_EFFECT = 1000  # of a variable that can be tested, in round-off errors

_evaluate_coordinates = JitFunction(evaluate_coordinates)


class Status(IntEnum):
    UNASSIGNED = 0
    SEPARABLE = 1
    GROUPED = 2


class Grouping:
    """It finds one group per call, so that optimization can continue in between."""

    def __init__(self, size: int, known_groups: list[Integers] | None) -> None:
        self.variables = np.arange(size)
        self.groups = known_groups or []
        self.statuses = np.full(size, Status.UNASSIGNED)
        if known_groups is not None:
            self.statuses[:] = Status.GROUPED
        self.is_separable = known_groups == []  # additively, in every variable
        self.queue: list[int] = []  # variables to test, by increasing effect
        self.chain_neighbors: dict[int, list[int]] = {}

    def is_complete(self) -> bool:
        return Status.UNASSIGNED not in self.statuses

    def screen_variables(self, context: Context) -> None:
        """Queue the unassigned variables that may interact, for two evaluations each.

        A variable whose effect is the same at two distant points is separable. One whose
        effect is lost in round-off error waits for a later call, at a smaller value.
        """
        variables = np.flatnonzero(self.statuses == Status.UNASSIGNED)
        evaluator, x, y = context.evaluator, context.x, context.sample_perturbation()
        near_x = _evaluate_coordinates(evaluator, x, variables, y[variables])
        near_y = _evaluate_coordinates(evaluator, y, variables, x[variables])
        values = context.evaluate_points([x, y])
        effects = near_x - values[0]
        error = bound_round_off_error(values, len(x))
        is_separable = abs(effects - (values[1] - near_y)) <= error
        is_separable &= abs(effects) > MIN_EFFECT * error
        self.statuses[variables[is_separable]] = Status.SEPARABLE
        self.is_separable = int(is_separable.sum()) == len(x)
        error = bound_round_off_error(values[:1], len(x))
        is_queued = ~is_separable & (abs(effects) > MIN_EFFECT * error)
        order = np.argsort(near_x[is_queued], stable=True)
        self.queue = variables[is_queued][order].tolist()

    def find_next_group(self, context: Context) -> None:
        """Assign the last variable of the queue, and those that interact with it."""
        first = self.queue.pop()
        # Near a bound a variable has no minimum to shift, so it cannot be tested yet.
        x, (lower, upper) = context.x, context.bounds
        is_testable = np.minimum(x - lower, upper - x) > BOUND_MARGIN * (upper - lower)
        if not is_testable[first]:
            return
        neighbors = self._find_neighbors(context, first, self.variables)
        if len(neighbors) < DENSE_THRESHOLD:
            self.chain_neighbors[first] = neighbors
            group = assigned = np.sort(self._follow_chain(context, first))
            if len(group) < len(self.variables):  # the ends start segments of their own
                assigned = group[[j in self.chain_neighbors for j in group]]
        else:
            # If two groups share `first`, these are of both. Another member has one.
            member = min(
                neighbors, key=lambda j: (not is_testable[j], self.statuses[j])
            )
            neighbors = self._find_neighbors(context, member, np.array(neighbors))
            group = np.sort([first, member, *neighbors])
            # Groups with a large overlap are one group that round-off error has split.
            for old in self.groups:
                if 3 * len(np.intersect1d(old, group)) > min(len(old), len(group)):
                    group = np.union1d(old, group)
            assigned = group
        self.statuses[assigned] = Status.GROUPED if len(group) > 1 else Status.SEPARABLE
        self.queue = [j for j in self.queue if self.statuses[j] == Status.UNASSIGNED]
        if len(group) > 1:  # it replaces its subsets
            members = set(group.tolist())
            self.groups = [old for old in self.groups if not members.issuperset(old)]
            self.groups.append(group)

    def _follow_chain(self, context: Context, first: int) -> list[int]:
        """Return the variables that a breadth-first search from `first` reaches first."""
        chain, neighbors = [first], self.chain_neighbors
        for j in chain:
            if len(chain) >= min(MAX_CHAIN_LENGTH, len(self.variables)):
                break
            if j not in neighbors:
                neighbors[j] = self._find_neighbors(context, j, self.variables)
            chain += [k for k in neighbors[j] if k not in chain]
        return chain

    def _find_neighbors(
        self, context: Context, j: int, candidates: Integers
    ) -> list[int]:
        """Return the `candidates` that interact with variable `j`, nearest index first."""
        candidates = candidates[candidates != j]
        candidates = candidates[np.argsort(abs(candidates - j), stable=True)]
        test = InteractionTest(context, j)
        # Test each kind separately, or the round-off error of a known group with a large
        # weight would hide the interactions of one with a small weight.
        neighbors = []
        for status in Status:
            subset = candidates[self.statuses[candidates] == status]
            neighbors += test.select_variables(subset)
        if not neighbors:  # `j` may be a member that its group's tests have missed
            for group in self.groups:
                members = np.intersect1d(group, candidates)
                neighbors = neighbors or test.select_variables(members)
        return neighbors
