"""QL-DE-MAS (Algorithm 2): each agent optimizes one subcomponent of the variables.

The context vector is the best point so far. The agents run sequentially, so a shared
variable has one writer at a time, and each agent sees the updates of the previous one.
"""

import math
from typing import NamedTuple

import numpy as np

from qevo._core.arrays import create_record
from qevo._core.jit import jitable, jitable_inline, jitable_methods
from qevo._core.rng import RandomStream
from qevo._core.typing import Floats, Integers, Record
from qevo._search.evaluator import Evaluator, SubproblemEvaluator
from qevo.qlde.differential_evolution import ql_de
from qevo.qlde.operators import Operators
from qevo.qlde.population import Population, extract_subpopulation, merge_subpopulation
from qevo.qlde.tabular_q_learning import QTables, q_learning

type Agents = QLDEAgents | QLearningAgents


def create_schedule_state(agent_count: int) -> Record:
    return create_record(
        agent_count=agent_count,  # those that have not retired
        cycle_count=0,
        start_value=0.0,  # the best value at the start of this cycle
        start_evaluations=0,  # the evaluation count at that time
        progress=math.inf,  # the improvement per evaluation in the previous cycle
    )


class AgentSchedule(NamedTuple):
    state: Record  # from `create_schedule_state`
    order: Integers  # the permutation of the variables that is split among the agents
    overlap: float  # the fraction by which a subcomponent extends into the next one
    hold: float  # an agent retires if progress is this many times the previous cycle's
    reassign: bool  # whether to shuffle `order` in each later cycle
    shuffle_first: bool

    def get_result_fields(self) -> dict:
        count = int(self.state["agent_count"])
        assignment = assign_variables(self.order, count, self.overlap)
        return {"agents": count, "assignment": assignment}


def multi_agent(
    evaluator: Evaluator, schedule: AgentSchedule, agents: Agents, rng: RandomStream
) -> None:
    """Algorithm 2, Steps 4 and 5. `agents` run QL-DE, or the baseline."""
    while evaluator.is_running():  # Step 5
        shuffle_variables(evaluator, schedule, rng)  # Step 4.1
        count = schedule.state["agent_count"]
        for agent in range(count):
            variables = get_subcomponent(agent, count, schedule.order, schedule.overlap)
            context_vector = evaluator.get_best_point()  # Step 4.3, after each turn
            # Step 4.2
            agents.optimize_subcomponent(evaluator, variables, context_vector, rng)
            if not evaluator.is_running():
                break
        evaluator.end_generation()
        retire_if_progress_holds(evaluator, schedule)


@jitable_inline
def shuffle_variables(
    evaluator: Evaluator, schedule: AgentSchedule, rng: RandomStream
) -> None:
    """Step 4.1: permute the variables, and record the start of the cycle."""
    state = schedule.state
    if schedule.reassign if state["cycle_count"] else schedule.shuffle_first:
        rng.shuffle(schedule.order)
    state["cycle_count"] += 1
    state["start_value"] = evaluator.get_best_value()
    state["start_evaluations"] = evaluator.get_evaluation_count()


@jitable
def get_subcomponent(
    agent: int, agent_count: int, order: Integers, overlap: float
) -> Integers:
    """Return the agent's block of `order`, extended cyclically into the next block."""
    start = agent * len(order) // agent_count
    block_size = (agent + 1) * len(order) // agent_count - start
    size = min(block_size + math.ceil(overlap * block_size - 1e-9), len(order))
    variables = np.empty(size, np.int64)
    for k in range(size):
        variables[k] = order[(start + k) % len(order)]
    return variables


def assign_variables(order: Integers, agents: int, overlap: float) -> list[Integers]:
    """Return the subcomponent of each of `agents` agents."""
    return [get_subcomponent(agent, agents, order, overlap) for agent in range(agents)]


@jitable_inline
def retire_if_progress_holds(evaluator: Evaluator, schedule: AgentSchedule) -> None:
    """Section 4.2 says that agents retire, but not when. This rule is ours."""
    state, hold = schedule.state, schedule.hold
    gain = state["start_value"] - evaluator.get_best_value()
    progress = gain / (evaluator.get_evaluation_count() - state["start_evaluations"])
    holds = hold < math.inf and progress > 0 and progress >= hold * state["progress"]
    if holds and state["agent_count"] > 1 and evaluator.is_running():
        state["agent_count"] -= 1
    state["progress"] = progress


@jitable_methods
class QLDEAgents(NamedTuple):
    population: Population  # each agent evolves the columns of its subcomponent
    operators: Operators
    frozen: bool
    turn_generations: int

    def optimize_subcomponent(
        self,
        evaluator: Evaluator,
        variables: Integers,
        context_vector: Floats,
        rng: RandomStream,
    ) -> None:
        evaluator.state["subproblem_generations"] = self.turn_generations
        subproblem = SubproblemEvaluator(evaluator, variables, context_vector)
        subpopulation = extract_subpopulation(self.population, variables, self.frozen)
        # The context vector has changed, and with it the values of the members.
        subproblem.evaluate_batch(subpopulation.members, subpopulation.values)
        ql_de(subproblem, subpopulation, self.operators, rng)
        merge_subpopulation(subpopulation, variables, self.population)


@jitable_methods
class QLearningAgents(NamedTuple):
    tables: QTables
    step_count: int  # in one turn, which is one episode

    def optimize_subcomponent(
        self,
        evaluator: Evaluator,
        variables: Integers,
        context_vector: Floats,
        rng: RandomStream,
    ) -> None:
        evaluator.state["subproblem_generations"] = 1
        subproblem = SubproblemEvaluator(evaluator, variables, context_vector)
        q_learning(subproblem, self.tables, variables, self.step_count, rng)
