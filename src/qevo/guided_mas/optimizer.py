"""The main loop of `guided-mas`: contribution-based cooperative coevolution.

Grouping the variables, optimizing each group separately and favoring the one that
improves most follows CC-RDG3 and its contribution-based variant (Sun, Li, Ernst and
Omidvar, 2019). `docs/methods.md` has our details.
"""

import math
from contextlib import suppress

import numpy as np

from qevo._core.arrays import create_record
from qevo._core.jit import CallbackError, thread_state
from qevo._core.portable_math import exp
from qevo._core.rng import RandomStream
from qevo._core.typing import Floats
from qevo._search.bounds import Bounds
from qevo._search.evaluator import Evaluator
from qevo.guided_mas import options
from qevo.guided_mas.agent import MAX_MA_ES_SIZE, OPERATOR_NAMES, Agent, Operator
from qevo.guided_mas.bandit import INACTIVE
from qevo.guided_mas.context import Context
from qevo.guided_mas.grouping import Grouping
from qevo.guided_mas.stagnation import StagnationTracker

GROUPING_DELAY = 10  # evaluations per variable before the grouping begins
MAX_GROUPING_FRACTION = 0.2  # of the evaluations since then
SUBGROUP_SIZE = 40  # variables, for a group that is too large for MA-ES
# On agent 0's rewards once no group has half the variables. Its steps would disturb the
# groups that have converged, and its gradients cost more than theirs.
FULL_SEARCH_PENALTY = 8.0
RESTART_THRESHOLD = 0.1  # restart if doubling the run would gain less of the value
# That a restart gets a turn, while an agent is active. A constant in the objective can
# trigger needless restarts, so they get most turns only once one has found another optimum.
RESTART_PROBABILITY, MULTIMODAL_RESTART_PROBABILITY = 0.35, 0.8
# The keys of `result.spent`: one for each Operator, and one for the grouping.
SPENT_KEYS = (*OPERATOR_NAMES, "scouts", "survey")


def _end_cycle(evaluator: Evaluator) -> None:
    """Call `end_generation` uncompiled, which is faster than entering compiled code."""
    with suppress(CallbackError):
        return evaluator.end_generation()
    raise vars(thread_state).pop("error")  # from the user's callback


class GuidedMAS:
    """Agent 0 has every variable. The others are created as the groups are found.

    `population` is the number of random initial points. `policy`, `groups` and `agents`
    are the user's options, which `docs/methods.md` describes.
    """

    def __init__(
        self,
        bounds: Bounds,
        rng: RandomStream,
        population: int,
        policy: options.Policy = "learned",
        groups: options.Groups | None = None,
        agents: int | None = None,
    ) -> None:
        self.bounds, self.rng, self.population = bounds, rng, population
        self.size = size = len(bounds.lower)
        self.policy_class, self.operators = options.parse_policy(policy)
        self.grouping = Grouping(size, options.parse_groups(groups, agents, size, rng))
        self.next_screening: float = GROUPING_DELAY * size  # an evaluation count
        self.agents = [Agent(np.arange(size))]
        self._reset_bandit()
        self.restarting: Agent | None = None  # the agent whose restart is running
        self.is_multimodal = False
        self.spent = dict.fromkeys(SPENT_KEYS, 0)

    def optimize(self, evaluator: Evaluator, x0: Floats) -> None:
        """Run until `evaluator` stops. `x0` is the first point, or an empty array."""
        x, *arrays = np.zeros((3, self.size))
        state = create_record(value=0.0)
        self.context = Context(evaluator, self.bounds, self.rng, x, state, *arrays)
        self._reinitialize_context(x0)
        evaluator.end_initialization()
        if self.grouping.is_complete():
            self._update_agents()
        count, cycle_end = self._count_evaluations(), 0
        while evaluator.is_running():
            if self._is_grouping_due(count):
                self._continue_grouping(count)
            elif not self.restarting and self.progress.has_stagnated(count):
                # Reinitialization would only find another local optimum, so first
                # restart MA-ES on all variables with a larger population.
                if not self.agents[0].has_restarted:
                    self._start_best_restart([])
                if not self.restarting:
                    self._reinitialize_context(x0[:0])
            else:
                self._run_turn(count)
            if (count := self._count_evaluations()) >= cycle_end:
                _end_cycle(evaluator)
                cycle_end = count + 3 * self.size

    def get_result_fields(self) -> dict[str, object]:
        is_active = self.bandit.q.max(axis=1) > INACTIVE
        if self.restarting:
            is_active[self.agents.index(self.restarting)] = True
        return {
            "groups": [group.tolist() for group in self.grouping.groups],
            "assignment": [agent.variables.copy() for agent in self.agents],
            "agents": int(is_active.sum()),
            "spent": dict(self.spent),
            "spent_by_agent": [agent.evaluation_count for agent in self.agents],
        }

    def _count_evaluations(self) -> int:
        return int(self.context.evaluator.get_evaluation_count())

    def _reinitialize_context(self, x0: Floats) -> None:
        self.context.initialize(x0, self.population)
        self.progress = StagnationTracker(
            self.context.get_value(), self._count_evaluations()
        )
        self._reset_bandit()
        for agent in self.agents:
            agent.reset()

    def _reset_bandit(self) -> None:
        self.bandit = self.policy_class(self.operators)
        self.bandit.set_agents(self.agents)

    def _is_grouping_due(self, count: int) -> bool:
        allowance = MAX_GROUPING_FRACTION * (count - GROUPING_DELAY * self.size)
        return (
            count >= self.next_screening
            and self.spent["survey"] < allowance
            and self.context.get_value() < math.inf
        )

    def _continue_grouping(self, start_count: int) -> None:
        """Find a group. Variables that could not be tested wait for twice the count."""
        grouping = self.grouping
        step = grouping.find_next_group if grouping.queue else grouping.screen_variables
        with np.errstate(all="ignore"):  # a test with an infinite value finds nothing
            step(self.context)
        count = self._count_evaluations()
        self.spent["survey"] += count - start_count
        if not grouping.queue:
            self.next_screening = 2 * count
        self._update_agents()

    def _update_agents(self) -> None:
        """Give an agent to each group, and one to the other variables once all are tested."""
        grouping, first = self.grouping, self.agents[0]
        if grouping.is_complete():
            self.next_screening = math.inf
        subcomponents = list(grouping.groups)
        owner_counts = np.zeros(self.size)
        for group in grouping.groups:
            owner_counts[group] += 1
            if len(group) > MAX_MA_ES_SIZE:
                subcomponents += np.array_split(group, len(group) // SUBGROUP_SIZE)
                owner_counts[group] += 1
        if not grouping.queue:
            subcomponents.append(np.flatnonzero(owner_counts == 0))
            largest_size = max(map(len, grouping.groups), default=self.size)
            first.penalty = FULL_SEARCH_PENALTY * (2 * largest_size < self.size)
        if grouping.is_separable and self.operators != [Operator.MA_ES]:
            first.can_use_ma_es = False  # there is no rotation to learn
        old_agents = {agent.variables.tobytes(): agent for agent in self.agents}
        self.agents = [first]
        for variables in subcomponents:
            if 0 < len(variables) < self.size:
                agent = old_agents.pop(variables.tobytes(), None) or Agent(variables)
                agent.is_independent = 2 * sum(owner_counts[variables] > 1) < agent.size
                self.agents.append(agent)
        if self.restarting not in self.agents:
            self.restarting = None
        self.bandit.set_agents(self.agents)

    def _run_turn(self, start_count: int) -> None:
        """Let one agent apply one operator, `start_count` evaluations into the run."""
        context = self.context
        previous_value = context.get_value()
        max_q = float(self.bandit.q.max())
        # The improvement from doubling the run at the best rate.
        expected_gain = exp(max_q) * start_count
        is_slow = expected_gain <= RESTART_THRESHOLD * abs(previous_value)
        index, operator = self._select_turn(is_slow, all_retired=max_q <= INACTIVE)
        agent = self.agents[index]
        agent.apply_operator(operator, context)
        cost = self._count_evaluations() - start_count
        agent.evaluation_count += cost
        self.spent[SPENT_KEYS[operator]] += cost

        value = context.get_value()
        improvement = previous_value - value
        self.progress.record_value(value, start_count + cost)
        tolerance = self.progress.get_tolerance(value)
        if operator != Operator.RESTART:
            self.bandit.update_q(index, operator, improvement, cost, tolerance)
        elif agent.update_restart(context, improvement, tolerance):
            self.restarting = None
            self.is_multimodal = agent.restart_gap > expected_gain
            if agent.restart_improvement > 0:
                self.bandit.activate_agent(index)

    def _select_turn(self, is_slow: bool, all_retired: bool) -> tuple[int, int]:
        """Return an agent's index and an operator. Start a restart if progress is slow."""
        if is_slow and not self.restarting:
            # An agent that shares most of its variables waits until all have retired.
            agents = [
                agent
                for agent in self.agents[1:]
                if agent.can_restart() and (all_retired or agent.is_independent)
            ]
            if agents or all_retired:
                self._start_best_restart(agents)
        probability = RESTART_PROBABILITY
        if self.is_multimodal:
            probability = MULTIMODAL_RESTART_PROBABILITY
        if self.restarting and (all_retired or self.rng.random() < probability):
            return self.agents.index(self.restarting), Operator.RESTART
        if all_retired:
            return self.bandit.select_random_arm(self.rng)
        return self.bandit.select_arm(self.rng)

    def _start_best_restart(self, agents: list[Agent]) -> None:
        """Restart the one of `agents` with the highest priority, or else agent 0."""
        if Operator.MA_ES not in self.operators:
            return
        if agents:
            self.restarting = max(
                agents, key=lambda agent: agent.measure_restart_priority(self.context)
            )
        elif self.agents[0].can_restart():
            self.restarting = self.agents[0]
        if self.restarting:
            self.restarting.start_restart(self.context)
