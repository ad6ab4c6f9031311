"""`minimize` gives the serial result with worker processes and when vectorized."""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qevo import qlde
from qevo.qlde.methods import METHODS

BOUNDS = [(-2, 3)] * 3

# loky reports a failed shutdown in its own thread.
pytestmark = pytest.mark.filterwarnings(
    "error::pytest.PytestUnhandledThreadExceptionWarning"
)


def compute_cost(x):
    """Takes shape (D,) or (D, S), and gives the same bits for both."""
    value = sum((x[j] - x[j - 1] - 1) * (x[j] - x[j - 1] - 1) for j in range(1, len(x)))
    return np.where(x[0] > 2.5, np.nan, value + abs(x[0]))


def run_minimize(fun, method="de", budget=230, **options):
    return qlde.minimize(fun, BOUNDS, method, budget=budget, rng=0, **options)


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=3)
@given(
    dimension=st.integers(1, 6),
    budget=st.integers(150, 900),
    population=st.integers(4, 20),
    target=st.sampled_from([None, 0.01, 0.5]),
    rng=st.integers(0, 99),
)
def test_serial_parallel_and_vectorized_runs_agree(method, dimension, **options):
    def run_with_journal(**mode):
        with tempfile.TemporaryDirectory() as directory:
            journal = Path(directory, "run.csv")
            return run_in_mode(journal=journal, **mode), journal.read_bytes()

    def run_in_mode(**mode):
        bounds = [(-2, 3)] * dimension
        return dict(qlde.minimize(compute_cost, bounds, method, **options, **mode))

    expected = run_with_journal()
    np.testing.assert_equal(run_with_journal(workers=2), expected)
    np.testing.assert_equal(run_with_journal(vectorized=True), expected)
    np.testing.assert_equal(run_in_mode(vectorized=True), expected[0])


def test_workers_import_neither_numba_nor_scipy_and_exit():
    def record_process(x):
        assert not {"numba", "scipy"} & set(sys.modules)
        return os.getpid()

    result = run_minimize(record_process, workers=2)
    assert not any(map(psutil.pid_exists, set(result.population_energies.astype(int))))


def test_lazy_import_in_worker_is_no_change_of_state():
    def get_process_id(x):
        return np.polynomial.Polynomial([os.getpid()])(0)

    assert (
        os.getpid() not in run_minimize(get_process_id, workers=2).population_energies
    )


def test_compiled_and_built_in_objectives_run_in_workers(caplog, monkeypatch):
    monkeypatch.delenv("QEVO_QUIET")
    compiled = numba.njit(lambda x, center: abs(x[0] - center))
    for fun, args in [(compiled, (1.0,)), (qlde.cec2008("sphere", 3), ())]:
        result = run_minimize(fun, args=args, workers=2)
        np.testing.assert_equal(dict(result), dict(run_minimize(fun, args=args)))
    assert "cannot run" not in caplog.text


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_exception_in_worker_keeps_earlier_rows(error, tmp_path):
    def fail_near_optimum(x):
        if compute_cost(x) < 0.2:
            raise error
        return compute_cost(x)

    outcomes = []
    for workers in (1, 2):
        journal = tmp_path / f"{workers}.csv"
        with pytest.raises(error) as caught:
            run_minimize(
                fail_near_optimum, budget=5000, journal=journal, workers=workers
            )
        outcomes.append((dict(caught.value.result), journal.read_bytes()))
    np.testing.assert_equal(*outcomes)
    assert caught.value.result.nfev % 50 != 0
    assert "in fail_near_optimum" in caught.value.__notes__[0]


@pytest.fixture
def default_sigint():
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, handler)


def test_sigint_keeps_finished_rows_of_unfinished_batch(tmp_path, default_sigint):
    journal = tmp_path / "run.csv"
    run_minimize(compute_cost, journal=journal)
    blocking_point = pd.read_csv(journal, comment="#").iloc[20, 1:].tolist()
    journal.unlink()

    def block_at_row_20(x):
        time.sleep(600 if x.tolist() == blocking_point else 0)
        return compute_cost(x)

    def send_sigint_after_row_20():
        while not journal.exists() or journal.read_text().count("\n") < 2 + 20:
            time.sleep(0.05)
        time.sleep(0.2)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=send_sigint_after_row_20, daemon=True).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        run_minimize(block_at_row_20, journal=journal, workers=2)
    assert caught.value.result.nfev == 20
    assert caught.value.result.fun == run_minimize(compute_cost, budget=20).fun


@pytest.mark.parametrize("row", [75, 99])
def test_sigint_keeps_evaluated_rows_of_running_chunk(row, tmp_path, default_sigint):
    journal, parent_id = tmp_path / "run.csv", os.getpid()
    run_minimize(compute_cost, journal=journal)
    points = pd.read_csv(journal, comment="#").iloc[:, 1:]
    signaling_point = points.iloc[row].tolist()

    def send_sigint_at_row(x):
        if x.tolist() == signaling_point:
            time.sleep(0.5)  # until the parent waits for this chunk
            os.kill(parent_id, signal.SIGINT)
            time.sleep(0.02)
        return compute_cost(x)

    with pytest.raises(KeyboardInterrupt) as caught:
        run_minimize(send_sigint_at_row, workers=2)
    assert row < caught.value.result.nfev <= 100


@pytest.mark.parametrize("source", ["args", "numpy", "near optimum", "lock"])
def test_stateful_or_unpicklable_objective_gives_serial_result(
    source, caplog, monkeypatch
):
    def add_noise(x, noise, threshold=np.inf, lock=None):
        value = compute_cost(x)
        return value + noise.random() if value < threshold else value

    def get_result(workers):
        np.random.seed(0)  # noqa: NPY002
        noise = np.random.default_rng(0)
        args = {
            "args": (noise,),
            "numpy": (np.random,),
            "near optimum": (noise, 0.3),  # so the first batches change no state
            "lock": (noise, 0, threading.Lock()),
        }[source]
        return dict(run_minimize(add_noise, budget=900, args=args, workers=workers))

    monkeypatch.delenv("QEVO_QUIET")
    np.testing.assert_equal(get_result(2), get_result(1))
    assert caplog.text.count("workers cannot run your functions") == 1


def test_repeat_takes_vectorized_with_workers(caplog, monkeypatch):
    monkeypatch.delenv("QEVO_QUIET")
    options = {"runs": 2, "budget": 120}
    runs = qlde.repeat(
        compute_cost, BOUNDS, "de", vectorized=True, workers=2, **options
    )
    assert runs.curves.equals(qlde.repeat(compute_cost, BOUNDS, "de", **options).curves)
    assert "cannot run" not in caplog.text


def test_workers_see_changes_that_callback_makes():
    def get_result(workers):
        offsets = []
        return run_minimize(
            lambda x: compute_cost(x) - len(offsets),
            callback=lambda xk: offsets.append(1),
            workers=workers,
        )

    np.testing.assert_equal(dict(get_result(2)), dict(get_result(1)))


def test_process_pool_map_takes_closures_and_detects_state():
    def get_value(workers):
        noise = np.random.default_rng(0)
        return run_minimize(lambda x: x[0] + noise.random(), workers=workers).fun

    with multiprocessing.Pool(2) as pool:
        assert run_minimize(lambda x: os.getpid(), workers=pool.map).fun != os.getpid()
        assert get_value(pool.map) == get_value(1)
