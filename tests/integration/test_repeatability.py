"""A seed gives identical results for any workers and processor, compiled or not."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import joblib
from distributed import Client

from qevo import earl, qlde

SCRIPT = Path(__file__).with_name("sample_runs.py")
SCRIPT_GLOBALS = runpy.run_path(str(SCRIPT))
collect_results = SCRIPT_GLOBALS["collect_results"]
run_guided_mas = SCRIPT_GLOBALS["run_guided_mas"]
RELEASED_VALUES = {
    "de": 12.229146293031516,
    "ql-de": 101.13418159909375,
    "ql-de-mas": 202.7724981090655,
}


def run_python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command,
        env=os.environ | environment,
        check=True,
        capture_output=True,
        text=True,
    ).stdout


def test_results_are_independent_of_workers():
    expected = collect_results()
    with joblib.parallel_config(n_jobs=1):
        assert collect_results() == expected
    with (
        Client(n_workers=2, threads_per_worker=1, dashboard_address=None),
        joblib.parallel_config(backend="dask"),
    ):
        assert collect_results() == expected
        local_pid = qlde.minimize(lambda x: os.getpid(), [(0, 1)], "de", budget=1).fun
        worker_pids = qlde.repeat(
            lambda x: os.getpid(), [(0, 1)], runs=4, budget=1
        ).values
    assert os.getpid() not in worker_pids
    assert local_pid == os.getpid()


def test_released_results_are_unchanged():
    problem = qlde.cec2008("griewank", 21, rng=1)
    actual = {
        method: qlde.minimize(problem, problem.bounds, method, budget=3000, rng=0).fun
        for method in RELEASED_VALUES
    }
    assert actual == RELEASED_VALUES


def test_guided_mas_result_is_that_of_its_revision():
    """A change of this value needs a new entry in `qlde.journal.REVISIONS`."""
    result = run_guided_mas()
    assert min(result.spent.values()) > 0
    assert result.fun == 3015430.0390392123


def test_first_runs_are_independent_of_run_count():
    few, many = (
        earl.simulate(earl.one_max, [earl.zero_max], 20, runs=runs) for runs in (7, 50)
    )
    assert few.equals(many[:7])
    problem = qlde.cec2008("f4", 5)
    single = qlde.minimize(problem, problem.bounds, "de", budget=500, rng=3)
    assert (
        single.fun
        == qlde.repeat(problem, problem.bounds, "de", budget=500, rng=3)[0].fun
    )


def test_results_are_identical_without_simd(cache):
    output = run_python(
        SCRIPT,
        NUMBA_CPU_NAME="generic",
        GLIBC_TUNABLES="glibc.cpu.hwcaps=-AVX2,-FMA",
        NUMBA_CACHE_DIR=str(cache.mkdir("generic_processor")),
    )
    assert output.strip() == repr(collect_results())


def test_results_are_identical_without_jit():
    output = run_python(SCRIPT, "--short", NUMBA_DISABLE_JIT="1")
    assert output.strip() == repr(collect_results(short=True))
