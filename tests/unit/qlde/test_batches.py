"""Vectorized objectives and map-like `workers`. Processes are in `tests/integration`."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pandas as pd
import pytest

from qevo import qlde
from qevo.qlde import batches

BOUNDS = [(-2, 3)] * 3
SAMPLE_SIZE = 10  # evaluations that check a journal on resume


def compute_cost(x, center=1.0):
    """Takes shape (3,) or (3, S), and gives the same bits for both."""
    return abs(x[0] - center) + abs(x[1] - x[0]) + abs(x[2])


class Recorder:
    """Records a copy of each argument of the objective."""

    def __init__(self):
        self.arguments = []

    def __call__(self, x):
        self.arguments.append(x.copy())
        return compute_cost(x)

    @property
    def point_count(self):
        return sum(x.size for x in self.arguments) // len(BOUNDS)


def map_eagerly(function, points):
    return [function(x) for x in points]


every_mode = pytest.mark.parametrize(
    "mode", [{"vectorized": True}, {"workers": map}, {"workers": map_eagerly}]
)


def run_minimize(fun=compute_cost, method="de", budget=330, **options):
    return qlde.minimize(fun, BOUNDS, method, budget=budget, rng=0, **options)


def assert_serial_result(result, **options):
    np.testing.assert_equal(dict(result), dict(run_minimize(**options)))


@pytest.mark.parametrize("method", ["de", "ql-de", "ql-de-mas"])
def test_vectorized_objective_gets_a_column_for_each_point(method):
    recorder = Recorder()
    result = run_minimize(recorder, method, budget=130, vectorized=True)
    assert [x.shape for x in recorder.arguments] == [(3, 50), (3, 50), (3, 30)]
    assert_serial_result(result, method=method, budget=130)


def test_map_like_callable_gets_the_points_of_each_generation():
    def evaluate_without_function(function, points):
        shapes.append(np.shape(points))
        return compute_cost(np.transpose(points))

    shapes = []
    result = run_minimize(budget=130, workers=evaluate_without_function)
    assert shapes == [(50, 3), (50, 3), (30, 3)]
    assert_serial_result(result, budget=130)


def test_thread_pool_gives_serial_result():
    with ThreadPoolExecutor(3) as executor:
        assert_serial_result(run_minimize(workers=executor.map))


@every_mode
@pytest.mark.parametrize("method", ["de", "ql-de-mas"])
@pytest.mark.parametrize("capacity", [1, 7])
def test_batch_larger_than_buffer_is_split(mode, method, capacity, monkeypatch):
    monkeypatch.setattr(batches, "BUFFER_SIZE", capacity * len(BOUNDS))
    recorder = Recorder()
    assert_serial_result(run_minimize(recorder, method, **mode), method=method)
    assert recorder.point_count == 330


@every_mode
def test_evaluations_after_target_are_not_counted(mode, tmp_path):
    recorder, journal = Recorder(), tmp_path / "run.csv"
    result = run_minimize(recorder, target=0.5, journal=journal, **mode)
    assert_serial_result(result, target=0.5)
    assert result.success
    assert result.nfev % 50 != 0
    assert len(pd.read_csv(journal, comment="#")) == result.nfev
    assert result.nfev <= recorder.point_count < result.nfev + 50


@every_mode
@pytest.mark.parametrize("stored_count", [1, 100, 123, 330])
def test_resumed_journal_evaluates_only_new_rows(mode, stored_count, tmp_path):
    expected, journal = tmp_path / "serial.csv", tmp_path / "run.csv"
    run_minimize(journal=expected)
    run_minimize(budget=stored_count, journal=journal)
    recorder = Recorder()
    assert_serial_result(run_minimize(recorder, journal=journal, **mode))
    assert recorder.point_count == min(SAMPLE_SIZE, stored_count) + 330 - stored_count
    assert journal.read_bytes() == expected.read_bytes()


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_vectorized_exception_carries_earlier_batches(error):
    def fail_in_third_call(x):
        if len(recorder.arguments) == 2:
            raise error
        return recorder(x)

    recorder = Recorder()
    with pytest.raises(error) as caught:
        run_minimize(fail_in_third_call, vectorized=True)
    assert caught.value.result.nfev == 100
    assert caught.value.result.fun == run_minimize(budget=100).fun


@pytest.mark.parametrize("wrap", [lambda f: f, numba.njit])
def test_vectorized_objective_takes_args_and_may_modify_its_points(wrap):
    def shift_in_place(x, center):
        x -= center
        return np.abs(x[0])

    result = run_minimize(wrap(shift_in_place), args=(2.0,), vectorized=True)
    assert_serial_result(result, fun=lambda x: abs(x[0] - 2))


@pytest.mark.parametrize(
    "fun",
    [
        lambda x: np.ma.log(x[0]),
        lambda x: np.where(x[0] < 0, np.nan, x[0]),
        lambda x: (100 * x[0]).astype(int),
        lambda x: x[0].astype(np.float32),
        lambda x: x[0].tolist(),
        lambda x: x[:1],
    ],
)
def test_vectorized_values_are_converted_as_serial_ones(fun):
    assert_serial_result(run_minimize(fun, vectorized=True), fun=fun)


def test_repeat_and_external_optimizer_accept_vectorized():
    def run_random_search(fun, bounds, budget, rng):
        while True:
            fun(rng.uniform(*bounds.T))

    for method in ("de", run_random_search):
        recorder, options = Recorder(), {"runs": 2, "budget": 120}
        runs = qlde.repeat(recorder, BOUNDS, method, vectorized=True, **options)
        expected = qlde.repeat(compute_cost, BOUNDS, method, **options)
        assert runs.curves.equals(expected.curves)
        assert {x.ndim for x in recorder.arguments} == {2}


def test_workers_overrides_vectorized_as_in_scipy():
    recorder = Recorder()
    with pytest.warns(UserWarning, match="overrides vectorized") as caught:
        run_minimize(recorder, vectorized=True, workers=map)
    assert caught[0].filename == __file__
    assert {x.shape for x in recorder.arguments} == {(3,)}


def test_none_selects_serial_evaluation():
    assert_serial_result(run_minimize(workers=None, vectorized=None))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "workers must be"),
        ({"workers": "2"}, "workers must be"),
        ({"workers": 2, "method": print}, "workers does not apply"),
        ({"workers": lambda function, points: [0.0]}, "shorter"),
        ({"workers": map, "fun": lambda x: None}, "one real number"),
        ({"vectorized": "yes"}, "vectorized must be True or False"),
        (
            {"vectorized": True, "fun": np.sum},
            r"shape \(50,\) for x of shape \(3, 50\)",
        ),
        ({"vectorized": True, "fun": lambda x: 1j * x[0]}, "one real number"),
        ({"vectorized": True, "fun": lambda x: [2**60] * 50}, "beyond 2"),
    ],
)
def test_invalid_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        run_minimize(**options)
