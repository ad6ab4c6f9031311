"""Builds the arguments of `algorithm_1` from a Config."""

import numpy as np
import pandas as pd

from qevo._core.adapters import adapt_function, is_numba_function
from qevo._core.arrays import create_record
from qevo._core.callback import create_callback
from qevo._core.rng import RandomStream, create_stream, share_with_python
from qevo._core.tasks import get_task_status
from qevo._core.typing import Function, Integers
from qevo.earl import bitstring, custom_rules, learners
from qevo.earl.algorithm import Environment, Rule
from qevo.earl.config import Config
from qevo.earl.fitness import TabulatedObjectives, create_objectives
from qevo.earl.history import CHOICES, History, Termination
from qevo.earl.states import create_state_table


class RunContext:
    """The mutable state for `run_count` consecutive runs in one thread."""

    def __init__(self, config: Config, run_count: int) -> None:
        self.config = config
        objective_count = len(config.objectives)
        self.rng = create_stream()
        if not config.is_compiled:
            self.rng = share_with_python(self.rng)
        self.large_states: dict[float, int] = {}  # by key; see `wrap_python_state`
        self.states = create_state_table(config.state_capacity)
        cursor = create_record(run=0, iteration=0, checkpoint=0, level=0)
        snapshot = np.zeros(CHOICES + objective_count)
        self.history = History(
            np.array([*config.checkpoints, -1]),
            np.array([*config.levels, np.nan]),
            cursor,
            snapshot,
            np.tile(snapshot, (run_count, len(config.checkpoints) + 1, 1)),
            np.full((run_count, len(config.levels)), np.inf),
        )
        self.termination = Termination(
            config.stop_value,
            config.budget,
            run_count,
            cursor,
            self.states.header,
            get_task_status(),
            config.is_compiled,
            create_callback(lambda: 0.0),
        )
        row_count = config.state_capacity if config.learner is None else 0
        self.q = np.zeros((row_count, objective_count))
        self.learner = self.create_learner = None
        if learners.is_jitclass(config.learner):
            self.create_learner = learners.compile_learner_factory(config.learner)
        else:
            self.learner = self._build_learner(config, objective_count)
        self.environment = self._build_environment(config)

    def _build_environment(self, config: Config) -> Environment:
        n, objective_count = config.n, len(config.objectives)
        f = create_objectives(config.objectives, n)
        cache_size = 0 if isinstance(f, TabulatedObjectives) else objective_count
        # A function of the bits gets int64. If there is none, int8 saves cache misses.
        reads_bits = cache_size or callable(config.state) or callable(config.mutation)
        dtype = np.int64 if reads_bits else np.int8
        x = bitstring.create_bit_string(n, cache_size, dtype)
        return Environment(
            x,
            bitstring.create_bit_string(n, cache_size, dtype),
            f,
            objective_count,
            self.states if self.learner else None,
            config.start == "random",
            _build_mutation(config.mutation, x.bits, self.rng),
            _adapt_state(config.state, x.bits, self.large_states),
            _adapt_rule(config.accept, custom_rules.wrap_accept, self.rng, 4),
            _adapt_rule(config.reward, custom_rules.wrap_reward, 0, 2),
        )

    def decode_state(self, row: int) -> float:
        """Return the state of this row of Q, as the user's functions know it."""
        key = self.states.keys.item(row)
        return int(key) if key.is_integer() else self.large_states.get(key, key)

    def get_q_table(self) -> pd.DataFrame:
        """Return the last run's Q, which has no rows with a user's learner."""
        q = self.q[: self.states.header.row_count]
        keys = self.states.keys[: len(q)]
        if self.large_states:
            keys = np.array(list(map(self.decode_state, range(len(q)))), object)
        index = pd.Index(keys, name="state")
        return pd.DataFrame(q, index, self.config.names).sort_index()

    def _build_learner(self, config: Config, objective_count: int) -> learners.Learner:
        if config.learner is not None:
            return learners.adapt_python_learner(
                config.learner, objective_count, self.decode_state, self.rng
            )
        learner = learners.QLearner(self.q, *config.q_parameters)
        weights = np.zeros(objective_count)
        if rule := _adapt_rule(config.selection, custom_rules.wrap_selection, weights):
            return learners.WeightedLearner(learner, rule, weights, self.history.cursor)
        return learner


def _build_mutation(
    mutation: str | Function, bits: Integers, rng: RandomStream
) -> bitstring.Mutation:
    n = len(bits)
    if mutation == "one-bit":
        return bitstring.OneBitMutation(n)
    if not callable(mutation):
        return bitstring.create_standard_mutation(n)
    wrap = custom_rules.wrap_python_mutation
    if is_numba_function(mutation):
        wrap = custom_rules.wrap_numba_mutation
    integers, floats = np.zeros_like(bits), np.zeros(n)
    rule = adapt_function(mutation, wrap, (0.0,), (bits, integers.data, floats, rng))
    return bitstring.CustomMutation(rule, integers, floats)


def _adapt_state(state: Function | None, bits: Integers, large_states: dict) -> Rule:
    if is_numba_function(state):
        read_only = np.broadcast_to(bits, len(bits))
        return _adapt_rule(state, custom_rules.wrap_numba_state, read_only)
    return _adapt_rule(state, custom_rules.wrap_python_state, (bits, large_states))


def _adapt_rule(
    function: Function | None, wrap: Function, context: object, input_count: int = 1
) -> Rule:
    if function is None:
        return None
    return adapt_function(function, wrap, (0.0,) * input_count, context)
