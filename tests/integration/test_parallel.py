import os
import re
import runpy
import subprocess
import sys
import threading
import time
from pathlib import Path

import joblib
import pytest

from qevo._core import progress
from qevo._core.parallel import map_runs, split_into_chunks
from qevo._core.tasks import get_task_status, raise_if_cancelled


def run_python(script, **environment):
    process = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | {"QEVO_QUIET": "1"} | environment,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize("runs", [1, 7, 1001])
def test_chunks_contain_each_run_once(runs):
    assert [index for chunk in split_into_chunks(runs) for index in chunk] == list(
        range(runs)
    )


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("workers", [None, 1, 2])
def test_results_are_in_task_order(compiled, workers):
    assert map_runs(lambda k: -k, range(9), compiled, workers) == list(range(0, -9, -1))


def test_python_runs_default_to_calling_thread():
    def get_thread_id(_):
        return os.getpid(), threading.get_ident()

    assert map_runs(get_thread_id, range(2), compiled=False) == [get_thread_id(0)] * 2
    assert map_runs(get_thread_id, range(2), False, workers=2)[0][0] != os.getpid()
    with joblib.parallel_config(n_jobs=2):
        assert map_runs(get_thread_id, range(2), compiled=False)[0][0] != os.getpid()
        assert map_runs(get_thread_id, range(2), compiled=True)[0][0] == os.getpid()


@pytest.mark.parametrize("outer", ["loky", "threading"])
@pytest.mark.parametrize("workers", [None, 2])
def test_python_runs_are_sequential_inside_joblib_worker(outer, workers):
    def runs_sequentially():
        threads = map_runs(lambda _: threading.get_ident(), range(4), False, workers)
        return threads == [threading.get_ident()] * 4

    assert joblib.Parallel(2, outer)([joblib.delayed(runs_sequentially)()]) == [True]


def test_python_runs_use_threading_backend_on_request():
    with joblib.parallel_config(backend="threading", n_jobs=2):
        threads = map_runs(lambda _: threading.get_ident(), range(2), compiled=False)
    assert threading.get_ident() not in threads


@pytest.mark.parametrize("workers", [0, -2, 1.5])
def test_invalid_worker_count_is_rejected(workers):
    with pytest.raises(ValueError, match="workers must be"):
        map_runs(abs, [1], True, workers)


@pytest.mark.parametrize("error", [KeyboardInterrupt, LookupError])
@pytest.mark.parametrize("compiled", [False, True])
def test_exception_carries_finished_runs(error, compiled):
    def run_task(k):
        if k >= 3:
            raise error
        return k

    with pytest.raises(error) as caught:
        map_runs(run_task, range(6), compiled, workers=1)
    assert caught.value.result == [0, 1, 2]


def test_failure_cancels_other_threads_and_keeps_partial_results():
    started = threading.Event()

    def run_task(k):
        if k:
            started.wait()
            raise LookupError
        started.set()
        try:
            wait_until(lambda: get_task_status().cancelled)
            raise_if_cancelled(get_task_status())
        except BaseException as error:
            error.result = type(error).__name__
            raise

    with pytest.raises(LookupError) as caught:
        map_runs(
            run_task, range(2), True, workers=2, merge_partial=lambda *lists: lists
        )
    assert caught.value.result == ([], ["RunCancelledError"])


@pytest.mark.parametrize(
    ("delay", "quiet", "has_bar"),
    [(0.05, "", True), (0.05, "1", False), (9, "", False)],
)
def test_only_long_work_shows_bar(delay, quiet, has_bar, monkeypatch, capsys):
    monkeypatch.setattr(progress, "DELAY", delay)
    monkeypatch.setattr(progress, "BAR_INTERVAL", 0.01)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("QEVO_QUIET", quiet)
    map_runs(time.sleep, [0.05] * 15, compiled=False)
    out, err = capsys.readouterr()
    assert out == ""
    assert ("about 00:0" in err) if has_bar else (err == "")


def test_progress_in_log_file_is_lines():
    script = """
import sys, time
from qevo._core import parallel, progress
sys.stderr = sys.stdout
progress.LINE_INTERVAL = 0.2
parallel.map_runs(time.sleep, [0.05] * 15, compiled=False)
"""
    assert re.fullmatch(r"(qevo: \d+% done\n)+", run_python(script, QEVO_QUIET=""))


def test_sigint_stops_every_loop_and_keeps_partial_results():
    script_path = Path(__file__).with_name("interrupt.py")
    output = run_python(script_path.read_text("utf-8"))
    loops = runpy.run_path(str(script_path))["LOOPS"]
    assert output.splitlines() == [f"{name}: threads [], result True" for name in loops]


def test_sigint_stops_dask_workers():
    script = """
import signal, threading, distributed, joblib
from qevo import earl
from qevo._core.parallel import map_runs
signal.signal(signal.SIGINT, signal.default_int_handler)
problem = dict(target=earl.one_max, helpers=[earl.zero_max], n=256, epsilon=1, runs=8)
here = earl.simulate(**problem, budget=100)
local = dict(processes=False, threads_per_worker=2, dashboard_address=None)
with distributed.Client(**local) as client, joblib.parallel_config(backend="dask"):
    print(here.equals(earl.simulate(**problem, budget=100)))
    me = [threading.get_ident()]
    assert map_runs(lambda _: threading.get_ident(), [0], False, workers=1) == me
    threading.Timer(1, signal.pthread_kill, (threading.get_ident(), 2)).start()
    try:
        earl.simulate(**problem, budget=10**15)
    except KeyboardInterrupt:
        print(client.submit(str, "free again").result(timeout=60))
"""
    assert run_python(script) == "True\nfree again\n"


def test_minimize_runs_on_dask_workers():
    script = """
import threading, distributed, joblib, numpy as np
from qevo import qlde
def run(fun, **options):
    return dict(qlde.minimize(fun, [(-1, 1)] * 3, "de", budget=230, rng=0, **options))
def is_local(x):
    return threading.current_thread() is threading.main_thread()
def fail_near_optimum(x):
    return 1 // int(x @ x > 0.02) * (x @ x)
local = dict(processes=False, threads_per_worker=2, dashboard_address=None)
with distributed.Client(**local), joblib.parallel_config(backend="dask"):
    np.testing.assert_equal(run(np.linalg.norm, workers=2), run(np.linalg.norm))
    print(run(is_local)["fun"], run(lambda x: -is_local(x), workers=2)["fun"])
    counts = []
    for workers in (1, 2):
        try:
            run(fail_near_optimum, workers=workers)
        except ZeroDivisionError as error:
            counts.append(error.result.nfev)
    print(counts[0] == counts[1])
"""
    assert run_python(script) == "1.0 0.0\nTrue\n"


def test_parallel_objective_does_not_abort_python():
    script = """
import numba
from qevo import earl
total = numba.njit(parallel=True)(lambda x: x.sum())
for objective in (numba.njit(lambda x: total(x)), total):
    runs = earl.simulate(objective, n=64, optimum=64, runs=16)
    print(runs.equals(earl.simulate(earl.one_max, n=64, runs=16)))
"""
    assert run_python(script, NUMBA_THREADING_LAYER="workqueue") == "True\nTrue\n"
