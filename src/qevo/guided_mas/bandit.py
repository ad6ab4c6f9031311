"""The selection of an agent and an operator: a multi-armed bandit with those as arms.

The reward is the logarithm of a turn's improvement per evaluation, so the objective's
unit cancels. The update is that of Q-learning with a discount factor of 0.
"""

from collections import defaultdict

import numpy as np

from qevo._core.portable_math import log
from qevo._core.rng import RandomStream
from qevo._search.bounds import clip
from qevo.guided_mas.agent import MAX_MA_ES_SIZE, OPERATOR_NAMES, Agent, Operator

UNTRIED, INACTIVE, DISABLED = 2000.0, -2000.0, -3000.0  # beyond any reward


def _compute_log_rate(improvement: float, cost: int) -> float:
    return log(clip(improvement / cost, 1e-323, 1e308))


class Bandit:
    """`q` has a row for each agent, and a column for each operator.

    An agent has retired when none of its Q-values exceeds INACTIVE. A subclass can be
    passed as `policy`, and may override the constants, `select_arm` and `update_q`.
    """

    alpha = 0.6  # the learning rate
    agent_epsilon = 0.2  # the probability of a random agent
    operator_epsilon = 0.1  # the probability of a random operator
    # The remaining constants are logarithms, like Q.
    adaptation_bonus = 1.5  # a turn of L-BFGS or MA-ES also improves a small model
    reactivation_penalty = 3.0  # an inactive operator resumes this far below the reward
    decay = 1.0  # for a neighbor, and for a turn in which MA-ES only adapts

    def __init__(self, operators: list[int]) -> None:
        self.operators = operators
        self.agents: list[Agent] = []
        self.q = np.zeros((0, len(OPERATOR_NAMES)))

    def set_agents(self, agents: list[Agent]) -> None:
        """Keep the Q-values of the present agents. A new one tries each operator."""
        old_rows = dict(zip(self.agents, self.q, strict=True))
        self.agents = agents
        self.q = q = np.full((len(agents), len(OPERATOR_NAMES)), DISABLED)
        owners = defaultdict(set)  # of each variable
        for index, agent in enumerate(agents):
            # MA-ES adapts much faster on each group than on all variables.
            is_redundant = index == 0 and len(agents) > 1 and len(self.operators) > 1
            operators = [
                operator
                for operator in self.operators
                if operator != Operator.MA_ES
                or (agent.can_use_ma_es and not is_redundant)
            ] or [Operator.LINE_SEARCH]
            q[index, operators] = UNTRIED
            if agent in old_rows:
                q[index, operators] = old_rows[agent][operators].clip(min=INACTIVE)
            if index > 0 and agent.can_use_ma_es:  # a larger one would neighbor all
                for j in agent.variables.tolist():
                    owners[j].add(index)
        self.arms = np.argwhere(q > DISABLED)  # rows of (agent index, operator)
        self.neighbors: dict[int, set[int]] = defaultdict(set)
        for indices in set(map(frozenset, owners.values())):
            self.neighbors[0] |= indices
            for index in indices:
                self.neighbors[index] |= indices - {index}

    def activate_agent(self, index: int) -> None:
        self.q[index, self.q[index] > DISABLED] = UNTRIED

    def select_arm(self, rng: RandomStream) -> tuple[int, int]:
        """Return an agent's index and an operator, ε-greedily. Some arm is active."""
        q = self.q
        index, operator = divmod(int(q.argmax()), len(OPERATOR_NAMES))
        if len(q) > 1 and rng.random() < self.agent_epsilon:
            index = 1 + rng.integers(len(q) - 1)
            operator = int(q[index].argmax())
        if rng.random() < self.operator_epsilon or q[index, operator] <= INACTIVE:
            operators = np.flatnonzero(q[index] > DISABLED)
            operator = operators.item(rng.integers(len(operators)))
        return index, operator

    def select_random_arm(self, rng: RandomStream) -> tuple[int, int]:
        return tuple(self.arms[rng.integers(len(self.arms))].tolist())

    def update_q(
        self, index: int, operator: int, improvement: float, cost: int, tolerance: float
    ) -> None:
        """Learn from a turn of agent `index` that took `cost` evaluations."""
        q, row, agent = self.q, self.q[index], self.agents[index]
        if improvement > tolerance:
            reward = _compute_log_rate(improvement, cost)
            if operator >= Operator.LBFGS and agent.size <= MAX_MA_ES_SIZE:
                reward += self.adaptation_bonus
            # The change may let neighbors and inactive operators improve again.
            for other in self.neighbors[index]:
                if q[other, operator] > DISABLED:
                    q[other, operator] = max(q[other, operator], reward - self.decay)
            reward -= agent.penalty
            if row[operator] in (UNTRIED, INACTIVE):
                row[operator] = reward
            row[operator] += self.alpha * (reward - row[operator])
            row[row == INACTIVE] = reward - self.reactivation_penalty
        elif operator == Operator.MA_ES and (
            spread := agent.get_spread_or_discard_es(tolerance)
        ):
            estimate = min(row[operator] - self.decay, _compute_log_rate(spread, cost))
            if (best_other := row[:operator].max()) > INACTIVE:
                estimate = min(estimate, best_other - self.decay)
            row[operator] = max(estimate, INACTIVE)
        else:
            row[operator] = INACTIVE


class RandomPolicy(Bandit):
    """Its Q-values only decide when to restart."""

    select_arm = Bandit.select_random_arm
