"""Algorithm 1: Q-learning selects the objective for each iteration of a local search.

The numbers in the comments are the paper's line numbers. Objective 0 is the target,
which the paper calls f₁. Each `_rule` is a user's function, or None for the default.
"""

import math
from typing import NamedTuple

import numpy as np

from qevo._core.adapters import Adapter
from qevo._core.jit import JitFunction, jitable, jitable_inline
from qevo._core.rng import RandomStream
from qevo._core.typing import Function
from qevo.earl.bitstring import BitString, Mutation, initialize_strings
from qevo.earl.fitness import Objectives, evaluate_objective
from qevo.earl.history import History, Termination
from qevo.earl.learners import Learner, check_action
from qevo.earl.states import StateTable, encode_state

TARGET = 0
type Rule = Adapter | None


class Environment(NamedTuple):
    """The local search that the learner controls."""

    x: BitString
    y: BitString
    f: Objectives
    objective_count: int
    states: StateTable | None
    random_start: bool
    mutation: Mutation
    state_rule: Rule
    accept_rule: Rule
    reward_rule: Rule


@jitable
def algorithm_1(
    environment: Environment,
    learner: Learner,
    termination: Termination,
    history: History,
    rng: RandomStream,
) -> None:
    """Perform one run. The learner's Q starts as all zeros (line 2)."""
    x, y, f, states = environment.x, environment.y, environment.f, environment.states
    initialize_strings(x, y, environment.random_start, rng)  # 1
    value = evaluate_objective(f, TARGET, x)  # f₁(X)
    state = encode_state(states, get_state(environment.state_rule, value))  # 8
    history.start_run(value)
    while termination.should_continue(value):  # 7: until the optimum or the budget
        y.reset_to(x)
        environment.mutation.mutate(x, y, rng)  # 9: Y ← Mutate(X)
        action = learner.choose(state, rng)  # 11-18
        objective_index = check_action(action, environment.objective_count)
        f_x = evaluate_objective(f, objective_index, x)  # f(X)
        f_y = evaluate_objective(f, objective_index, y)  # f(Y)
        old_value = value
        if is_accepted(environment.accept_rule, f_x, f_y, value, f, y):  # 19
            x.copy_from(y)  # 20: X ← Y
            value = evaluate_objective(f, TARGET, x)
        reward = compute_reward(environment.reward_rule, old_value, value)  # 22
        state_key = get_state(environment.state_rule, value)  # 23
        next_state = encode_state(states, state_key)
        learner.update(state, objective_index, reward, next_state)  # 24: Q(s, f)
        state = next_state  # 8
        history.record_iteration(objective_index, value)


@jitable_inline
def get_state(rule: Rule, value: float) -> float:
    """Lines 8 and 23: the state is the target's value."""
    if rule is not None:
        return rule.evaluate((value,))
    return value


@jitable_inline
def is_accepted(
    rule: Rule, f_x: float, f_y: float, value: float, f: Objectives, y: BitString
) -> bool:
    """Line 19: Y replaces X if f(Y) ≥ f(X). A `rule` also gets f₁(X) and f₁(Y)."""
    if rule is not None:
        return rule.evaluate((f_x, f_y, value, evaluate_objective(f, TARGET, y))) != 0
    return f_y >= f_x


@jitable_inline
def compute_reward(rule: Rule, old_value: float, value: float) -> float:
    """Line 22: the change in f₁. An infinite one counts as ±1, to keep Q finite."""
    if rule is not None:
        return rule.evaluate((old_value, value))
    change = value - old_value
    if math.isfinite(change):
        return change
    return 0.0 if value == old_value else math.copysign(1.0, change)


@JitFunction
def run_seeds(
    environment: Environment,
    learner: Learner | None,
    create_learner: Function | None,
    termination: Termination,
    history: History,
    rng: RandomStream,
    seeds: np.ndarray,
) -> None:
    """Run once for each seed, after resetting `learner` or calling `create_learner`."""
    for seed in seeds:
        rng.set_seed(seed)
        if learner is not None:
            learner.reset(environment.states.clear())  # type: ignore[union-attr]
            algorithm_1(environment, learner, termination, history, rng)
        if create_learner is not None:
            new_learner = create_learner(environment.objective_count)
            algorithm_1(environment, new_learner, termination, history, rng)
        if termination.status.cancelled:
            break
        history.end_run()
