"""A user's learner, state, reward, mutation and acceptance rule, plain and numba."""

import collections
import functools
import math

import numba
import numpy as np
import pandas as pd
import pytest
from numba.experimental import jitclass

from qevo import earl
from qevo._core.rng import create_stream, spawn_seeds
from qevo.earl.objectives import PatternFunction, UnitationFunction

PROBLEM = {"target": earl.one_max, "helpers": [earl.zero_max], "n": 12}
SHORT_RUNS = PROBLEM | {"runs": 10, "budget": 400}
PYTHON_AND_NUMBA = pytest.mark.parametrize(
    "wrap", [lambda f: f, numba.njit], ids=["plain", "numba"]
)


class PaperLearner:
    """Lines 11-18 and 24, with the same order of random draws as `QLearner`."""

    def __init__(self, objective_count, epsilon=0.3):
        self.q = np.zeros((13, objective_count))
        self.epsilon = epsilon

    def choose(self, state, rng):
        if rng.random() < self.epsilon:
            return rng.integers(2)
        if self.q[state, 0] == self.q[state, 1]:
            return 1 - rng.integers(2)
        return self.q[state].argmax()

    def update(self, state, action, reward, next_state):
        td_target = reward + 0.5 * self.q[next_state].max()
        self.q[state, action] = 0.5 * self.q[state, action] + 0.5 * td_target


@jitclass([("q", numba.float64[:, :]), ("epsilon", numba.float64)])
class CompiledLearner(PaperLearner):
    pass


def flip_one_bit(x, rng):
    x[rng.integers(len(x))] ^= 1
    return x


PAPER_RULES = {
    "state": lambda x, value: x.sum(),
    "reward": lambda before, after: after - before,
    "mutation": flip_one_bit,
    "accept": lambda old, new, old_target, new_target, rng: new >= old,
}


def run_reference_algorithm(n, epsilon, rng):
    learner = PaperLearner(2, epsilon)
    f = [earl.one_max, earl.zero_max]
    x = np.zeros(n, int)
    iterations = 0
    while x.sum() < n:
        state = x.sum()
        y = flip_one_bit(x.copy(), rng)
        action = learner.choose(state, rng)
        if f[action](y) >= f[action](x):
            x = y
        learner.update(state, action, x.sum() - state, x.sum())
        iterations += 1
    return iterations, learner.q


@pytest.mark.parametrize("seed", range(5))
def test_run_equals_reference_algorithm(seed):
    iterations, q = run_reference_algorithm(
        12, 0.3, create_stream(spawn_seeds(seed, 1)[0])
    )
    result = earl.record(**PROBLEM, epsilon=0.3, runs=1, rng=seed)
    assert result.runs.iterations[0] == iterations
    assert np.array_equal(result.q, q)


@PYTHON_AND_NUMBA
def test_explicit_default_rules_give_same_result(wrap):
    rules = {name: wrap(rule) for name, rule in PAPER_RULES.items()}
    expected = earl.record(**SHORT_RUNS, epsilon=0.3)
    actual = earl.record(**SHORT_RUNS, epsilon=0.3, **rules)
    pd.testing.assert_frame_equal(expected.runs, actual.runs)
    pd.testing.assert_frame_equal(expected.q, actual.q)


@pytest.mark.parametrize(
    "learner",
    [
        PaperLearner,
        CompiledLearner,
        functools.partial(CompiledLearner, epsilon=0.3),
        lambda objective_count: CompiledLearner(objective_count),
    ],
)
def test_equivalent_learner_gives_same_result(learner):
    pd.testing.assert_frame_equal(
        earl.simulate(**SHORT_RUNS, epsilon=0.3),
        earl.simulate(**SHORT_RUNS, learner=learner),
    )


def test_each_run_creates_learner_and_passes_transitions():
    calls = []

    class RecordingLearner:
        def __init__(self, objective_count):
            calls.append([objective_count])

        def choose(self, state, rng):
            return 0

        def update(self, *transition):
            calls[-1].append(transition)

    earl.simulate(
        **PROBLEM | {"n": 1},
        runs=2,
        learner=RecordingLearner,
        state=lambda x, value: 10**30 - value,
        reward=lambda before, after: 7 * after,
    )
    assert calls == [[2, (10**30, 0, 7.0, 10**30 - 1)]] * 2


@PYTHON_AND_NUMBA
def test_state_function_determines_q_index(wrap):
    result = earl.record(**PROBLEM, state=wrap(lambda x, value: value // 4 - 1), runs=1)
    assert list(result.q.index) == [-1, 0, 1, 2]


def test_zero_reward_leaves_q_zero():
    result = earl.record(**SHORT_RUNS, reward=lambda before, after: 0)
    without_learning = earl.record(**SHORT_RUNS, alpha=0)
    assert not result.q.to_numpy().any()
    pd.testing.assert_frame_equal(result.runs, without_learning.runs)


@PYTHON_AND_NUMBA
def test_accept_rule_prevents_target_decrease(wrap):
    def accept_without_loss(old, new, old_target, new_target, rng):
        return new >= old and new_target >= old_target

    options = SHORT_RUNS | {"epsilon": 1, "checkpoints": range(400)}
    assert earl.record(**options).current.diff().min().min() == -1
    assert (
        earl.record(**options, accept=wrap(accept_without_loss))
        .current.diff()
        .min()
        .min()
        == 0
    )


def test_mutation_can_flip_every_bit():
    runs = earl.simulate(earl.one_max, [], 50, mutation=lambda x, rng: 1 - x, runs=3)
    assert list(runs.iterations) == [1, 1, 1]


@pytest.mark.parametrize(
    "convert",
    [list, np.bool_, np.int32, np.float64, np.atleast_2d, lambda x: x.repeat(2)[::2]],
)
def test_mutation_result_is_independent_of_offspring_type(convert):
    pd.testing.assert_frame_equal(
        earl.simulate(**SHORT_RUNS, mutation=lambda *a: convert(flip_one_bit(*a))),
        earl.simulate(**SHORT_RUNS),
    )


@pytest.mark.parametrize("name", ["state", "mutation"])
def test_rule_gets_int64_string(name):
    dtypes = set()

    def rule(x, argument):
        dtypes.add(x.dtype)
        return PAPER_RULES[name](x, argument)

    earl.simulate(**SHORT_RUNS, **{name: rule})
    assert dtypes == {np.dtype(np.int64)}


def test_trace_counts_more_ones_than_int8_holds():
    steps = earl.trace(earl.one_max, n=300, start="random", budget=20)
    assert list(steps.state) == list(steps.X.str.count("1"))
    assert steps.state.min() > 127


def test_jump_requires_standard_mutation():
    strings = [[1] * ones + [0] * (6 - ones) for ones in range(7)]
    assert [earl.jump(3)(x) for x in strings] == [3, 4, 5, 6, 2, 1, 9]
    options = {"target": earl.jump(3), "n": 6, "runs": 20, "budget": 20_000}
    assert (earl.simulate(**options).best == 6).all()
    assert earl.simulate(**options, mutation="standard").solved.all()


def test_trace_equals_first_run():
    steps = earl.trace(**PROBLEM, epsilon=0.3, rng=4)
    result = earl.record(**PROBLEM, epsilon=0.3, rng=4, runs=1)
    assert len(steps) == result.runs.iterations[0]
    assert list(steps.Y.where(steps.kept, steps.X)) == [*steps.X[1:], "1" * 12]
    q = collections.defaultdict(float)
    for step in steps.to_dict("records"):
        other = "OneMax" if step["judge"] == "ZeroMax" else "ZeroMax"
        q_sign = np.sign(q[step["state"], step["judge"]] - q[step["state"], other])
        assert step["why"] in ("exploring", {0: "tie", 1: "higher Q"}.get(q_sign))
        q[step["state"], step["judge"]] = step["new Q"]
    assert all(result.q.at[cell] == value for cell, value in q.items())
    assert set(steps.why) == {"exploring", "tie", "higher Q"}


@pytest.mark.parametrize("learner", [PaperLearner, CompiledLearner])
def test_trace_supports_custom_rules(learner):
    columns = ["X", "Y", "judge", "state", "reward"]
    pd.testing.assert_frame_equal(
        earl.trace(**PROBLEM, budget=50, learner=learner, **PAPER_RULES)[columns],
        earl.trace(**PROBLEM, budget=50, epsilon=0.3)[columns],
    )


def create_constant_learner(action):
    class Learner:
        def __init__(self, objective_count):
            pass

        def choose(self, state, rng):
            return action

        def update(self, *transition):
            pass

    return Learner


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(
            (
                {"learner": create_constant_learner(action)},
                rf"integer in \[0, 2\), got {action}$",
            )
            for action in (2, -1, 0.5, math.nan)
        ),
        (
            {"learner": create_constant_learner(None)},
            r"learner.choose\(\) must return .* None",
        ),
        (
            {"learner": create_constant_learner("0")},
            r"learner.choose\(\) must return .* '0'",
        ),
        ({"learner": PaperLearner(2)}, "not an instance"),
        ({"learner": float}, "learner.choose must be a function"),
        ({"learner": PaperLearner, "epsilon": 0.1}, "epsilon or learner, not both"),
        ({"state": 3}, "state must be a function"),
        ({"state": lambda x, value: 0.5}, "an integer, got 0.5"),
        ({"state": lambda x, value: math.inf}, "state must return an integer"),
        ({"state": lambda x, value: x}, "state must return one real number"),
        ({"state": numba.njit(lambda x, value: 0.5)}, "state must return an integer"),
        ({"state": numba.njit(lambda x, value: 2**60)}, r"beyond 2\^53"),
        ({"reward": lambda before, after: None}, "reward must return .* not None"),
        ({"reward": lambda before, after: math.nan}, "finite number"),
        ({"reward": numba.njit(lambda before, after: math.inf)}, "finite number"),
        ({"accept": lambda *values: None}, "accept must return .* not None"),
        ({"accept": lambda *values: 0.3}, "True or False"),
        ({"mutation": lambda x, rng: None}, "n bits"),
        ({"mutation": lambda x, rng: 1}, "n bits"),
        ({"mutation": lambda x, rng: x[:1]}, "n bits"),
        ({"mutation": lambda x, rng: x + 0.5}, "0s and 1s"),
        ({"mutation": lambda x, rng: x + 2}, "0s and 1s"),
        ({"mutation": numba.njit(lambda x, rng: x[1:])}, "n bits"),
        ({"selection": lambda q, t: [2, -1]}, "selection must return"),
        ({"target": earl.jump(13)}, "requires n >= 13, got 12"),
        (
            {"target": lambda x: 0.5, "optimum": 1, "learner": CompiledLearner},
            "integer states",
        ),
    ],
)
def test_invalid_rule_raises(options, message):
    with pytest.raises(ValueError, match=message):
        earl.simulate(**SHORT_RUNS | options)


def test_numba_state_gets_read_only_string():
    @numba.njit
    def overwrite_bit(x, value):
        x[0] = 1
        return 0

    with pytest.raises(TypeError, match="cannot compile overwrite_bit"):
        earl.simulate(**SHORT_RUNS, state=overwrite_bit)


@PYTHON_AND_NUMBA
@pytest.mark.parametrize("call", [earl.simulate, earl.trace])
def test_rule_exception_propagates(wrap, call):
    def reward(before, after):
        if after == 3:
            raise LookupError("three")
        return 0.0

    with pytest.raises(LookupError, match="three"):
        call(**PROBLEM, reward=wrap(reward))


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_exception_carries_finished_runs(error):
    complete = earl.simulate(**PROBLEM, runs=40)
    calls = iter(range(complete.iterations[:23].sum() + 1))

    def reward(before, after):
        if next(calls, None) is None:
            raise error
        return after - before

    with pytest.raises(error) as caught:
        earl.simulate(**PROBLEM, runs=40, reward=reward)
    pd.testing.assert_frame_equal(caught.value.result, complete[:23])


@PYTHON_AND_NUMBA
def test_objective_value_beyond_float_precision_raises(wrap):
    with pytest.raises(ValueError, match=r"beyond 2\^53"):
        earl.simulate(wrap(lambda x: 2**60 + x.sum()), n=8, optimum=2.0**60)


@pytest.mark.parametrize(
    ("base", "arguments"),
    [(UnitationFunction, ("", lambda ones, n: ones)), (PatternFunction, ("", 0))],
)
def test_overridden_call_is_used(base, arguments):
    class Binary(base):
        def __call__(self, x):
            return x @ 2 ** np.arange(len(x))

    runs = earl.simulate(Binary(*arguments), [earl.zero_max], 6, optimum=63, runs=5)
    assert (runs.best == 63).all()


def test_seed_sequence_equals_integer_seed():
    pd.testing.assert_frame_equal(
        earl.simulate(**SHORT_RUNS, rng=np.random.SeedSequence(5)),
        earl.simulate(**SHORT_RUNS, rng=5),
    )
