"""guided-mas: grouping, operator selection, restarts and options."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize, rosen

from qevo import qlde
from qevo.guided_mas import Bandit


def minimize_problem(problem, budget, **options):
    return qlde.minimize(problem, problem.bounds, budget=budget, rng=0, **options)


TRANSFORMS = {
    "sqrt": math.sqrt,
    "log1p": math.log1p,
    "constant": lambda value: value + 1e6,
    "square": lambda value: value * value,
}


@settings(max_examples=25)
@given(
    st.lists(st.integers(2, 30), min_size=1, max_size=4),
    st.integers(0, 5),
    st.sampled_from([float, math.sqrt, math.log1p]),
    st.integers(0, 99),
)
def test_disjoint_groups_are_found_exactly(sizes, separable_count, transform, seed):
    problem = qlde.rotated_groups(sizes, loners=separable_count, rng=seed)
    budget = 200 * problem.size + 3000
    result = qlde.minimize(
        lambda x: transform(problem(x)), problem.bounds, budget=budget, rng=0
    )
    assert sorted(result.groups) == sorted(problem.groups)


@settings(max_examples=25)
@given(
    st.lists(st.integers(2, 20), min_size=2, max_size=4),
    st.booleans(),
    st.sampled_from([float, np.float32, round, math.sqrt]),
    st.integers(200, 5000),
    st.integers(0, 99),
)
def test_every_group_is_within_a_true_one(sizes, is_rugged, transform, budget, seed):
    problem = qlde.rotated_groups(sizes, loners=3, rugged=is_rugged, rng=seed)
    result = qlde.minimize(
        lambda x: transform(problem(x)), problem.bounds, budget=budget, rng=seed
    )
    for group in result.groups:
        assert any(set(group) <= set(true_group) for true_group in problem.groups)


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_increasing_transform_keeps_the_groups_and_at_most_doubles_the_cost(transform):
    problem = qlde.rotated_groups([12] * 5)
    options = {"runs": 3, "budget": 100_000}
    plain = qlde.repeat(problem, problem.bounds, target=1e-6, **options)
    transformed = qlde.repeat(
        lambda x: transform(problem(x)),
        problem.bounds,
        target=transform(1e-6),
        **options,
    )
    assert all(sorted(run.groups) == sorted(problem.groups) for run in transformed)
    assert sum(run.nfev for run in transformed) <= 2 * sum(run.nfev for run in plain)


@pytest.mark.parametrize("seed", range(5))
def test_overlapping_groups_are_found_with_their_shared_variables(seed):
    problem = qlde.rotated_groups([12, 20, 15, 25], overlap=1, rng=seed)
    assert sorted(minimize_problem(problem, 15_000).groups) == sorted(problem.groups)


def test_group_that_round_off_error_hides_is_found_later():
    problem = qlde.rotated_groups([10, 10], weight_ratio=1e20)
    assert minimize_problem(problem, 1200).groups == problem.groups[1:]
    assert sorted(minimize_problem(problem, 20_000).groups) == sorted(problem.groups)


def test_chain_is_split_into_groups_that_cover_every_interaction():
    groups = qlde.minimize(rosen, [(-2, 2)] * 100, budget=50_000, rng=0).groups
    assert max(map(len, groups)) < 40
    for j in range(99):
        assert any({j, j + 1} <= set(group) for group in groups)


@pytest.mark.parametrize(
    ("name", "size", "budget", "max_cost"),
    [
        ("rosenbrock", 500, 5000, 0),  # a small budget
        ("ackley", 200, 20_000, 4500),  # all variables interact, but weakly
        ("rastrigin", 200, 20_000, 403),  # no variables interact
    ],
)
def test_grouping_cost_is_bounded(name, size, budget, max_cost):
    assert (
        minimize_problem(qlde.cec2008(name, size), budget).spent["survey"] <= max_cost
    )


SHIFT = np.random.default_rng(1).uniform(-3, 3, 12)


@pytest.mark.parametrize(
    "sphere",
    [
        lambda x: round(((x - SHIFT) ** 2).sum(), 6),
        lambda x: round(((x - SHIFT) ** 2).sum()),
        lambda x: x @ x - 2 * x @ SHIFT + SHIFT @ SHIFT,
        lambda x: round(x @ x, 2) - round(2 * x @ SHIFT, 2),
        lambda x: round(x @ x, 2) - 2 * x @ SHIFT,
        lambda x: math.exp(np.linalg.norm(x - SHIFT)),
    ],
    ids=[
        "six decimals",
        "integer",
        "expanded",
        "rounded terms",
        "one rounded term",
        "transformed",
    ],
)
def test_separable_function_has_no_groups(sphere):
    runs = qlde.repeat(sphere, [(-5, 5)] * 12, runs=10, budget=3000)
    assert [run.groups for run in runs] == [[]] * 10


def test_noise_neither_makes_nor_hides_a_strong_group():
    noise = np.random.default_rng(0)

    def add_noise(x):
        return (x - 1) @ (x - 1) + 5 * (x[0] - x[1]) ** 2 + 0.01 * noise.normal()

    result = qlde.minimize(add_noise, [(-5, 5)] * 20, budget=10_000, rng=0)
    assert result.groups == [[0, 1]]
    np.testing.assert_allclose(result.x, 1, atol=0.1)


def test_smooth_fit_is_as_good_as_scipy_lbfgsb():
    features = np.random.default_rng(0).uniform(-1, 1, (100, 60)).cumsum(axis=1)

    def compute_loss(x):
        return np.square(np.tanh(features @ (x - 0.1) / 10)).sum()

    bounds = [(-1, 1)] * 60
    result = qlde.minimize(compute_loss, bounds, budget=10_000, rng=0)
    options = {"maxfun": 10_000, "ftol": 0, "gtol": 0}
    expected = minimize(compute_loss, np.zeros(60), bounds=bounds, options=options)
    assert result.fun <= 1.25 * expected.fun


def test_subclass_of_bandit_selects_the_arms():
    class FirstArm(Bandit):
        def select_arm(self, rng):
            return 0, 0

    problem = qlde.cec2008("rosenbrock", 20)
    spent = minimize_problem(problem, 2000, policy=FirstArm, groups=[]).spent
    assert spent["parabola"] == 1950


def test_larger_budget_continues_the_same_run():
    problem = qlde.rotated_groups([5, 10], rugged=True)
    longer = minimize_problem(problem, 20_000, checkpoints=[300, 7000])
    assert [minimize_problem(problem, n).fun for n in (300, 7000)] == list(
        longer.curve[:2]
    )


def test_default_outperforms_random_groups_and_random_policy():
    problem = qlde.rotated_groups([10, 15, 10, 15])

    def measure_median_error(**options):
        run_options = {"runs": 5, "budget": 25_000, "redraw": True}
        return np.median(
            qlde.repeat(problem, problem.bounds, **run_options, **options).values
        )

    error = measure_median_error()
    assert error < 1e-4 * measure_median_error(agents=4)
    assert error < 1e-2 * measure_median_error(policy="random")


def test_group_with_larger_contribution_gets_more_evaluations():
    problem = qlde.rotated_groups([15, 15], weight_ratio=1e10)
    result = minimize_problem(problem, 4000, groups=problem.groups, policy="evolution")
    _, light, heavy = result.spent_by_agent
    assert heavy > 3 * light


def test_agents_retire_when_the_problem_is_solved():
    problem = qlde.rotated_groups([20, 20], loners=5)
    history = []

    def record_progress(intermediate_result):
        history.append((intermediate_result.agents, intermediate_result.fun))

    result = minimize_problem(
        problem, 150_000, groups=problem.groups, callback=record_progress
    )
    assert len(result.assignment) == max(history)[0] == 4
    assert min(agents for agents, error in history if error < 1e-18) <= 2


def test_restarts_escape_local_optima_of_a_rotated_group():
    problem = qlde.rotated_groups([10], loners=5, rugged=True)
    local = minimize_problem(
        problem, 40_000, policy=["parabola", "jump", "quasi-Newton"]
    )
    full = minimize_problem(problem, 40_000)
    assert local.spent["scouts"] == local.spent["evolution"] == 0
    assert full.fun < local.fun / 3


def test_ma_es_finds_minimum_on_a_bound():
    problem = qlde.rotated_groups([8])
    bounds = [(-5, 5)] * 7 + [(problem.optimum[7], 5)]
    result = qlde.minimize(problem, bounds, budget=15_000, policy="evolution", rng=0)
    assert result.fun < 1e-8


@pytest.mark.parametrize("policy", ["learned", "evolution", "quasi-Newton"])
def test_run_terminates_when_all_variables_are_fixed(policy):
    result = qlde.minimize(sum, [(1, 1)] * 130, budget=3000, policy=policy, rng=0)
    assert (result.nfev, result.fun) == (3000, 130)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [[0, 4]]}, "an index in groups must be between 0 and 3, not 4"),
        ({"groups": [0, 1]}, "lists of variable indices"),
        ({"groups": [[0, 1]], "agents": 2}, "not both"),
        ({"policy": "group DE"}, "unknown policy"),
        ({"policy": ["jump", "lump"]}, "unknown operator"),
        ({"policy": []}, "at least one operator"),
        ({"agents": 5}, "agents must be between 1 and 4, not 5"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        minimize_problem(qlde.cec2008("sphere", 4), 100, **options)


def test_separable_function_needs_no_restarts():
    problem = qlde.cec2008("rastrigin", 30)
    runs = qlde.repeat(problem, problem.bounds, runs=5, budget=100_000, target=1e-9)
    assert all(result.success and result.spent["scouts"] == 0 for result in runs)


def test_restart_precedes_reinitialization():
    problem = qlde.rotated_groups([30], rugged=True)
    runs = qlde.repeat(problem, problem.bounds, runs=8, budget=60_000, redraw=True)
    assert runs.values.max() < 100  # without restarts, the error is in the hundreds


@pytest.mark.parametrize("seed", range(3))
def test_infinite_and_float32_values_give_no_false_groups(seed):
    problem = qlde.rotated_groups([10, 10, 10], loners=4, weight_ratio=1, rng=seed)

    def evaluate_with_barrier(x):
        return math.inf if x[0] > problem.optimum[0] + 0.5 else problem(x)

    for function in (evaluate_with_barrier, lambda x: np.float32(problem(x))):
        result = qlde.minimize(function, problem.bounds, budget=8000, rng=seed)
        assert sorted(result.groups) == sorted(problem.groups)


def test_fixed_policy_uses_only_its_operator():
    spent = minimize_problem(
        qlde.cec2008("sphere", 5), 20_000, policy="evolution"
    ).spent
    assert spent["parabola"] == spent["jump"] == spent["quasi-Newton"] == 0


def test_callback_exception_propagates_with_partial_result():
    def raise_error(intermediate_result):
        raise KeyError("from the callback")

    with pytest.raises(KeyError, match="from the callback") as raised:
        minimize_problem(qlde.cec2008("sphere", 5), 1000, callback=raise_error)
    assert 0 < raised.value.result.nfev < 1000
