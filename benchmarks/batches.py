"""`minimize` with `workers=2` and with `vectorized=True`, for docs/speed.md."""

import os
import time
from functools import partial

import numpy as np
from de_problem import NP, create_objective
from peers import CASES, run_scipy
from scipy.optimize import rosen
from timing import measure_rate, print_table

from qevo import qlde

CPU_SECONDS = 0.01  # of each call to the expensive objective
DIMENSION = 30
# method: (budget, target speed-up)
WORKER_CASES = {"de": (1000, 1.8), "ql-de": (1000, 1.8), "guided-mas": (900, 1.3)}
VECTORIZED_TARGETS = {30: 10, 1000: 4}


def compute_expensive_rosenbrock(x):
    deadline = time.thread_time() + CPU_SECONDS
    while time.thread_time() < deadline:
        pass
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def measure_elapsed(method, budget, workers):
    """Return the seconds of one call, including the start of its workers, and its value."""
    bounds = [(-5, 5)] * DIMENSION
    run = partial(qlde.minimize, bounds=bounds, method=method, budget=budget, rng=0)
    run(rosen)  # compiles
    start = time.perf_counter()
    result = run(compute_expensive_rosenbrock, workers=workers)
    return time.perf_counter() - start, result.fun


def benchmark_workers():
    qlde.minimize(np.sum, [(0, 1)], "de", budget=4, workers=2)  # imports joblib
    rows = []
    for method, (budget, target) in WORKER_CASES.items():
        serial, expected = measure_elapsed(method, budget, workers=1)
        parallel, value = measure_elapsed(method, budget, workers=2)
        assert value == expected
        rows.append(
            [method, budget, serial, parallel, f"{serial / parallel:.2f}", target]
        )
    print_table(
        f"Seconds with a {1000 * CPU_SECONDS:.0f} ms objective, D = {DIMENSION}",
        ["", "evaluations", "serial", "workers=2", "speed-up", "target"],
        rows,
    )


def run_qevo(function, bounds, budget):
    return qlde.minimize(
        lambda x: function(x.T), bounds, "de", budget=budget, rng=0, vectorized=True
    ).nfev


def call_objective(function, points, budget):
    for _ in range(budget // len(points)):
        function(points)
    return budget


def benchmark_vectorized():
    rows = []
    for name, size in CASES:
        problem, budget = qlde.cec2008(name, size), 30_000 if size == 30 else 5000
        function, bounds = create_objective(name, problem.optimum), problem.bounds
        scipy_rate = measure_rate(run_scipy, function, bounds, budget, vectorized=True)
        rate = measure_rate(run_qevo, function, bounds, budget)
        points = np.random.default_rng(0).uniform(*bounds[0], (NP, size))
        objective_rate = measure_rate(call_objective, function, points, budget)
        ratio, target = rate / scipy_rate, VECTORIZED_TARGETS[size]
        rows.append([f"{name} {size}", scipy_rate, rate, ratio, target, objective_rate])
    print_table(
        "DE with a vectorized NumPy objective, thousands of evaluations per second",
        ["", "SciPy", "qevo", "ratio", "target", "objective alone"],
        rows,
    )


if __name__ == "__main__":
    os.environ["QEVO_QUIET"] = "1"
    benchmark_workers()
    benchmark_vectorized()
