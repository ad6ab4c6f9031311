"""Differential evolution (Section 2.1) and QL-DE (Algorithm 1).

`evaluator` is an `Evaluator`, or an agent's `SubproblemEvaluator`. The population is
already evaluated (Step 2). The equations are in `operators.py`.

All trial vectors of a generation derive from the previous one, so they are evaluated as
one batch. If the run stops within it, only the first `count` take part in selection.
"""

from typing import Any

from qevo._core.jit import jitable
from qevo._core.rng import RandomStream
from qevo.qlde.operators import Operators, select
from qevo.qlde.population import Population


@jitable
def de(
    evaluator: Any, population: Population, operators: Operators, rng: RandomStream
) -> None:
    """Differential evolution."""
    mutation, crossover, _, _ = operators
    while evaluator.is_running():
        for i in range(len(population.members)):
            mutation.make_donor(population, i, 0.0, rng)  # Eq. 1
            crossover.cross(population, i, rng)  # Eq. 2
        count = evaluator.evaluate_batch(population.trials, population.trial_values)
        for i in range(count):
            select(population, i)  # Eq. 3
        evaluator.end_generation()


@jitable
def ql_de(
    evaluator: Any, population: Population, operators: Operators, rng: RandomStream
) -> None:
    """Algorithm 1, Step 3."""
    mutation, crossover, reward, uses_probe = operators
    rewards, trial_values = population.rewards, population.trial_values
    while evaluator.is_running():
        if uses_probe:  # another reading of the reward, off by default
            count = evaluate_probed_trials(evaluator, population, operators, rng)
        else:
            for i in range(len(population.members)):
                mutation.make_donor(population, i, rewards[i], rng)  # Step 3.1, Eq. 5
                crossover.cross(population, i, rng)  # Step 3.2, Eq. 6
            count = evaluator.evaluate_batch(population.trials, trial_values)
        for i in range(count):
            rewards[i] = reward.compute(population.values[i], trial_values[i])
            select(population, i)  # Step 3.3, Eq. 7
        evaluator.end_generation()  # Step 3.4


@jitable
def evaluate_probed_trials(
    evaluator: Any, population: Population, operators: Operators, rng: RandomStream
) -> int:
    """Steps 3.1 and 3.2 with reward_from="probe". Return the number of trials.

    The probe is the trial vector for a reward of 0, and its value gives the reward for
    the actual trial. That depends on the probe, so the evaluations are sequential.
    """
    mutation, crossover, reward, _ = operators
    for i in range(len(population.members)):
        counter = rng.reserve_draws(0)
        trial_reward = 0.0
        for is_probe in (True, False):
            rng.set_seed(counter)  # both use the same draws
            mutation.make_donor(population, i, trial_reward, rng)
            crossover.cross(population, i, rng)
            value = evaluator.evaluate(population.trials[i])
            if is_probe:
                trial_reward = reward.compute(population.values[i], value)
        population.trial_values[i] = value
        if not evaluator.is_running():
            break
    return i + 1
