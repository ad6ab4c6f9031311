"""The settings of each method, with ranges and defaults; see `docs/methods.md`.

Only the algorithm that a call uses is compiled.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from qevo._core.jit import JitFunction
from qevo._core.rng import RandomStream
from qevo._core.typing import Floats, Function
from qevo._core.validation import InputError, check_memory, number, option, whole
from qevo._search.evaluator import Evaluator
from qevo.guided_mas import GuidedMAS
from qevo.guided_mas.options import Policy
from qevo.qlde import multi_agent, operators
from qevo.qlde import tabular_q_learning as tabular
from qevo.qlde.config import Config, Flag, Optimizer, UnitInterval
from qevo.qlde.custom_operators import adapt_mutation, adapt_reward
from qevo.qlde.differential_evolution import de, ql_de
from qevo.qlde.population import Population, create_population, initialize_population

PAPER_AGENT_COUNT = 37

# The agents call these two from compiled code, so they are not entry points themselves.
_ql_de = JitFunction(ql_de)
_q_learning = JitFunction(tabular.q_learning)


def _check_choice(name: str, value: str, *choices: str) -> str:
    return choices[option(name, value, choices)]


def _create_optimize_function(
    algorithm: JitFunction, population: Population, rng: RandomStream, *inputs: object
) -> Function:
    """Return a function that initializes `population` and then runs `algorithm`."""

    def optimize(evaluator: Evaluator, x0: Floats) -> None:
        # Compile first, so that compilation does not distort the time estimate.
        algorithm.specialize(evaluator, *inputs, rng)
        initialize_population(evaluator, population, x0, rng)
        algorithm(evaluator, *inputs, rng)

    return optimize


@dataclass
class PopulationConfig(Config):
    """Every built-in method starts from `population` random points."""

    population: Annotated[int, whole, 4, 2**24] = 50

    def __post_init__(self) -> None:
        super().__post_init__()
        check_memory(
            f"population={self.population:,} with {self.dimension:,} variables",
            (6 * self.population + 100) * (self.dimension + 2),
        )

    def allocate_population(self, frozen: bool = False) -> Population:
        members = np.zeros((self.population, self.dimension))
        differences = members.copy() if frozen else members
        return create_population(self.bounds, members, differences)


Base = Annotated[str, _check_choice, "rand", "current"]


@dataclass
class QLDEConfig(PopulationConfig):
    F: Annotated[float, number, 0, 2] = 0.5
    CR: UnitInterval = 0.9
    base: Base = "current"
    frozen: Flag = False
    mutation: Function | None = None
    crossover: Annotated[str, _check_choice, "binomial", "exponential"] = "binomial"
    exchange: Flag = False
    boundary: Annotated[str, _check_choice, "halfway", "clip", "parent"] = "halfway"
    reward: str | Function = "bounded"
    reward_from: Annotated[str, _check_choice, "previous", "probe"] = "previous"

    def create_optimizer(self, rng: RandomStream) -> Optimizer:
        population = self.allocate_population(self.frozen)
        algorithm = de if self.method == "de" and self.reward == "none" else _ql_de
        inputs = population, self.create_operators(population, rng)
        return Optimizer(
            _create_optimize_function(algorithm, population, rng, *inputs),
            lambda: {
                "population": population.members.copy(),
                "population_energies": population.values.copy(),
                "rewards": population.rewards.copy(),
            },
            population.values,
        )

    def create_operators(
        self, population: Population, rng: RandomStream
    ) -> operators.Operators:
        if not (self.mutation is None or callable(self.mutation)):
            raise InputError(
                f"mutation must be a function, not {self.mutation!r}; "
                "the scale factor is F"
            )
        return operators.Operators(
            adapt_mutation(self.mutation, population, rng)
            if callable(self.mutation)
            else operators.Mutation(self.F, self.base == "current"),
            operators.Crossover(
                self.CR,
                is_exponential=self.crossover == "exponential",
                bound_weight=operators.BOUND_WEIGHTS[self.boundary],
                exchange=self.exchange,
            ),
            adapt_reward(self.reward)
            if callable(self.reward)
            else operators.Reward(option("reward", self.reward, operators.REWARDS)),
            uses_probe=self.reward_from == "probe" and self.reward != "none",
        )


@dataclass
class DEConfig(QLDEConfig):
    base: Base = "rand"
    reward: str | Function = "none"


@dataclass
class QLearningConfig(PopulationConfig):
    grid: Annotated[int, whole, 2] = 9
    refine: Flag = True
    alpha: UnitInterval = 0.5
    gamma: UnitInterval = 0.5
    epsilon: UnitInterval = 0.1

    def create_optimizer(self, rng: RandomStream) -> Optimizer:
        step_count = tabular.STEPS_PER_VARIABLE * self.dimension
        inputs = self.create_tables(), np.arange(self.dimension), step_count
        return Optimizer(
            _create_optimize_function(
                _q_learning, self.allocate_population(), rng, *inputs
            )
        )

    def create_tables(self) -> tabular.QTables:
        shape = self.dimension * (2 * self.grid - 1), tabular.ACTION_COUNT
        check_memory(f"the Q-tables of grid={self.grid:,}", math.prod(shape))
        grids = np.zeros(self.dimension, tabular.GRID_DTYPE)
        return tabular.QTables(
            self.bounds,
            np.zeros(shape),
            grids,
            self.grid - 1,
            self.refine,
            self.alpha,
            self.gamma,
            self.epsilon,
        )


@dataclass
class MultiAgentConfig(PopulationConfig):
    agents: int | None = None
    overlap: UnitInterval = 0.1
    turn_generations: Annotated[int, whole, 1, 10**6] = 5
    hold: Annotated[float, number, 0] = math.inf
    reassign: Flag = True
    first_order: Any = None

    def schedule_agents(
        self, agents: multi_agent.Agents, population: Population, rng: RandomStream
    ) -> Optimizer:
        indices = np.arange(self.dimension)
        shuffle_first = self.first_order is None
        order = np.array(indices if shuffle_first else self.first_order, ndmin=1)
        if not np.array_equal(np.sort(order), indices):
            raise InputError(
                f"first_order must be a permutation of 0 to {indices[-1]}, not {order}"
            )
        agent_count = min(PAPER_AGENT_COUNT, self.dimension)
        if self.agents is not None:
            agent_count = whole("agents", self.agents, most=self.dimension)
        schedule = multi_agent.AgentSchedule(
            multi_agent.create_schedule_state(agent_count, shuffle_first),
            order.astype(np.int64),
            self.overlap,
            self.hold,
            self.reassign,
        )
        optimize = _create_optimize_function(
            multi_agent.multi_agent, population, rng, schedule, agents
        )
        return Optimizer(optimize, schedule.get_result_fields)


@dataclass
class QLDEMASConfig(MultiAgentConfig, QLDEConfig):
    def create_optimizer(self, rng: RandomStream) -> Optimizer:
        population = self.allocate_population(self.frozen)
        agents = multi_agent.QLDEAgents(
            population,
            self.create_operators(population, rng),
            self.frozen,
            self.turn_generations,
        )
        optimizer = self.schedule_agents(agents, population, rng)
        return optimizer._replace(population_values=population.values)


@dataclass
class QLearningMASConfig(MultiAgentConfig, QLearningConfig):
    def create_optimizer(self, rng: RandomStream) -> Optimizer:
        step_count = self.population * (self.turn_generations + 1)  # as in QL-DE's turn
        agents = multi_agent.QLearningAgents(self.create_tables(), step_count)
        return self.schedule_agents(agents, self.allocate_population(), rng)


@dataclass
class GuidedMASConfig(PopulationConfig):
    policy: Policy = "learned"
    groups: list[list[int]] | None = None
    agents: int | None = None

    def create_optimizer(self, rng: RandomStream) -> Optimizer:
        guided = GuidedMAS(
            self.bounds, rng, self.population, self.policy, self.groups, self.agents
        )
        return Optimizer(guided.optimize, guided.get_result_fields)


METHODS: dict[str, type[Config]] = {
    "de": DEConfig,
    "q-learning": QLearningConfig,
    "ql-de": QLDEConfig,
    "q-learning-mas": QLearningMASConfig,
    "ql-de-mas": QLDEMASConfig,
    "guided-mas": GuidedMASConfig,
}
