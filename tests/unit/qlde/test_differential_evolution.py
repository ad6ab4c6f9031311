import itertools

import numpy as np
import pytest
from scipy import optimize, stats

from qevo import qlde
from qevo.qlde import operators


def collect_points(method, size, budget, fun=lambda x: x @ x, **settings):
    points = []

    def record_point(x):
        points.append(x)
        return fun(x)

    result = qlde.minimize(
        record_point, [(-1, 1)] * size, method, budget=budget, rng=3, **settings
    )
    return np.array(points), result


@pytest.mark.parametrize(
    ("crossover", "strategy"), [("binomial", "rand1bin"), ("exponential", "rand1exp")]
)
def test_convergence_rate_matches_scipy(crossover, strategy):
    """Compare generations 20 to 70, where boundary handling no longer matters."""
    bounds = [(-1, 1)] * 8
    settings = {"population": 24, "crossover": crossover, "CR": 0.7, "budget": 71 * 24}
    curves = qlde.repeat(
        lambda x: x @ x, bounds, "de", runs=100, checkpoints=[21 * 24], **settings
    ).curves
    actual, expected, best = np.log(curves.iloc[0] / curves.iloc[1]), [], []
    for seed in range(60):
        best.clear()
        optimize.differential_evolution(
            lambda x: (x * x).sum(axis=0),
            bounds,
            strategy=strategy,
            maxiter=70,
            popsize=3,
            mutation=0.5,
            recombination=0.7,
            init="random",
            tol=0,
            polish=False,
            updating="deferred",
            vectorized=True,
            rng=seed,
            callback=lambda intermediate_result: best.append(intermediate_result.fun),
        )
        expected.append(np.log(best[19] / best[69]))
    assert stats.mannwhitneyu(actual, expected).pvalue > 0.001
    assert np.mean(actual) == pytest.approx(np.mean(expected), rel=0.05)


@pytest.mark.parametrize("method", ["de", "ql-de"])
def test_first_trials_follow_equations_1_and_5(method):
    points, _ = collect_points(
        method, 3, 12, population=6, CR=1, F=0.3, boundary="clip"
    )
    parents = points[:6]
    for i, trial in enumerate(points[6:]):
        index_triples = itertools.permutations(set(range(6)) - {i}, 3)
        donors = [
            parents[r0 if method == "de" else i] + 0.3 * (parents[r1] - parents[r2])
            for r0, r1, r2 in index_triples
        ]
        assert any(np.allclose(trial, np.clip(donor, -1, 1)) for donor in donors)


def test_probe_is_counted_and_its_reward_shifts_every_coordinate():
    points, result = collect_points(
        "ql-de",
        3,
        10**4,
        population=6,
        CR=1,
        F=0.01,
        reward_from="probe",
        max_generations=1,
    )
    assert result.nfev == 6 + 12
    for parent, probe, trial in zip(
        points[:6], points[6::2], points[7::2], strict=True
    ):
        w = parent @ parent - probe @ probe
        np.testing.assert_allclose(trial - probe, 0.01 * np.sign(w) * np.exp(-abs(w)))


@pytest.mark.parametrize(
    ("name", "improvement_reward", "deterioration_reward"),
    [
        ("none", 0, 0),
        ("bounded", np.exp(-2), -np.exp(-2)),
        ("printed", np.exp(-2), -np.exp(2)),
        ("survivor", np.exp(-2), -1),
    ],
)
def test_reward_values(name, improvement_reward, deterioration_reward):
    reward = operators.Reward(kind=operators.REWARDS.index(name))
    assert reward.compute(3.0, 1.0) == pytest.approx(improvement_reward)
    assert reward.compute(1.0, 3.0) == pytest.approx(deterioration_reward)


@pytest.mark.parametrize("crossover", ["binomial", "exponential"])
def test_exchange_inherits_from_random_members(crossover):
    points, _ = collect_points(
        "ql-de", 200, 20, population=10, CR=0, exchange=True, crossover=crossover
    )
    parents = points[:10]
    for trial in points[10:]:
        counts_by_member = (trial == parents).sum(axis=1)
        assert counts_by_member.sum() == 199  # all but j_rand
        assert stats.chisquare(counts_by_member).pvalue > 1e-4


def test_binomial_crossover_distribution():
    points, _ = collect_points("de", 21, 4000, population=2000, CR=0.3)
    changed = points[:2000] != points[2000:]
    assert changed.any(axis=1).all()
    assert stats.binomtest(int(changed.sum()) - 2000, 2000 * 20, 0.3).pvalue > 0.001
    assert stats.chisquare(changed.sum(axis=0)).pvalue > 0.001
    assert changed.sum(axis=1).var() == pytest.approx(20 * 0.3 * 0.7, rel=0.15)


def test_exponential_crossover_takes_one_cyclic_segment():
    points, _ = collect_points(
        "de", 21, 4000, population=2000, CR=0.7, crossover="exponential"
    )
    changed = points[:2000] != points[2000:]
    assert ((changed & ~np.roll(changed, 1, axis=1)).sum(axis=1) <= 1).all()
    assert changed.sum(axis=1).mean() == pytest.approx((1 - 0.7**21) / 0.3, rel=0.06)


@pytest.mark.parametrize("boundary", ["halfway", "clip", "parent"])
def test_boundary_handling(boundary):
    points, _ = collect_points(
        "ql-de",
        4,
        10,
        fun=lambda x: 1e6 * x[0],
        population=5,
        F=2,
        CR=1,
        boundary=boundary,
    )
    parents, trials = points[:5], points[5:]
    expected = {
        "halfway": lambda bound: (parents + bound) / 2,
        "clip": lambda bound: bound,
        "parent": lambda _: parents,
    }
    assert (trials == expected[boundary](1.0)).any()
    assert (trials == expected[boundary](-1.0)).any()


@pytest.mark.parametrize("method", ["de", "ql-de"])
def test_stop_within_generation_selects_only_evaluated_trials(method):
    points, result = collect_points(method, 3, 10 + 6, population=10)
    expected = points[:10].copy()
    for i, trial in enumerate(points[10:]):
        if trial @ trial <= expected[i] @ expected[i]:
            expected[i] = trial
    assert (expected != points[:10]).any()
    np.testing.assert_array_equal(result.population, expected)
    assert result.population_energies.tolist() == [x @ x for x in expected]
    assert np.count_nonzero(result.rewards) == (6 if method == "ql-de" else 0)


@pytest.mark.parametrize(
    ("method", "settings", "evaluation_count"),
    [("de", {}, 30), ("ql-de", {}, 30), ("ql-de", {"reward_from": "probe"}, 50)],
)
def test_exception_leaves_last_complete_generation(method, settings, evaluation_count):
    call_counter = itertools.count(1)

    def fail_in_third_generation(x):
        if next(call_counter) > evaluation_count + 7:
            raise ZeroDivisionError
        return x @ x

    with pytest.raises(ZeroDivisionError) as raised:
        collect_points(
            method, 3, 100, fail_in_third_generation, population=10, **settings
        )
    _, expected = collect_points(method, 3, evaluation_count, population=10, **settings)
    result = raised.value.result
    assert (result.nfev, result.nit) == (evaluation_count + 7, 2)
    for name in ("population", "population_energies", "rewards"):
        np.testing.assert_array_equal(result[name], expected[name])
