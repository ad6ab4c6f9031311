"""`minimize`, which follows SciPy's conventions, and `repeat` for many seeded runs."""

import warnings
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy import pandas as pd
lazy from scipy.optimize import OptimizeResult

from qevo._core.objective import adapt_objective, is_compiled
from qevo._core.parallel import map_runs, open_map
from qevo._core.rng import spawn_seeds
from qevo._core.tracebacks import hide_library_frames
from qevo._core.typing import Floats, Function, Seed
from qevo._core.validation import InputError, check_flag, check_memory, option, whole
from qevo._search.bounds import parse_bounds
from qevo.problems.cec2008 import Problem
from qevo.qlde.config import Config
from qevo.qlde.external_optimizer import ExternalConfig
from qevo.qlde.methods import METHODS
from qevo.qlde.run import execute_run

_GENERATION_OPTIONS = ("callback", "max_generations", "patience", "target_fraction")


@hide_library_frames
def minimize(
    fun: Function,
    bounds: object,
    method: str | Function = "guided-mas",
    *,
    budget: int | None = None,
    args: object = None,
    x0: ArrayLike | None = None,
    callback: Function | None = None,
    target: float | None = None,
    rng: Seed = None,
    workers: int | Function | None = 1,
    vectorized: bool = False,
    **options: object,
) -> OptimizeResult:
    """Minimize a function of real variables within bounds.

    Parameters
    ----------
    fun : callable
        The objective, ``fun(x, *args) -> float``: plain Python or `numba.njit`.
    bounds : sequence or scipy.optimize.Bounds
        A finite (lower, upper) pair for each variable.
    method : str or callable, default "guided-mas"
        "de", "q-learning", "ql-de" (the paper's Algorithm 1), "q-learning-mas",
        "ql-de-mas" (Algorithm 2), our extension "guided-mas", or any optimizer as a
        function ``method(fun, bounds, budget, rng)``.
    budget : int, optional
        The maximum number of points to evaluate. The default is 5,000 per variable, and at
        least 20,000.
    args : tuple, list or array, optional
        Extra arguments, which are unpacked in each call to `fun`.
    x0 : array_like, optional
        A point within the bounds, which is evaluated first.
    callback : callable, optional
        Called after each generation with ``intermediate_result``, ``xk`` or
        ``xk, convergence``. To stop the run, return true or raise StopIteration.
    target : float, optional
        Stopping rule III: stop at a value that is at most `target`.
    rng : int, SeedSequence or Generator, optional
        The seed. By default the run is unseeded.
    workers : int or map-like callable, default 1
        The number of processes that evaluate each batch of points, such as a generation,
        or -1 for every core. A callable is used as ``workers(function, points)``. Under
        ``joblib.parallel_config(backend="dask")``, any number but 1 selects the cluster.
        The result is that of a serial run.
    vectorized : bool, default False
        Pass each batch of S points to `fun` as an array of shape (D, S); it returns shape
        (S,). S may be 1. As in SciPy, `workers` other than 1 overrides it, with a warning.
    **options
        max_generations : int
            Stopping rule I. With agents it counts cycles.
        patience : int
            Stopping rule II: the number of generations without improvement.
        target_fraction : float
            Stopping rule III, as a fraction in [0, 1] of the best initial value.
        checkpoints : sequence of int
            The evaluation counts at which to record the best value; by default 100.
        journal : path
            A CSV file that stores every evaluation. The same call resumes from it.

        Any other keyword is a setting of the method, such as `population`, `F`, `CR`,
        `reward` or `agents`; see ``docs/methods.md``. None selects the default.

    Returns
    -------
    scipy.optimize.OptimizeResult
        The best point `x` and its value `fun`; `nfev`, `nit` and `message`; `success`,
        which is true only if a stopping rule ended the run; `curve`, the best value at
        each of `checkpoints`; and the fields of the method. KeyboardInterrupt, or an
        exception from `fun`, carries the partial result as ``.result``.

    Examples
    --------
    >>> from qevo import qlde
    >>> result = qlde.minimize(lambda x: x @ x, [(-5, 5)] * 3, "de", target=1e-6, rng=0)
    >>> result.success, result.fun <= 1e-6
    (True, True)
    """
    workers = 1 if workers is None else workers
    if workers != 1 and callable(method):
        raise InputError("workers does not apply when method is a function")
    if workers != 1 and vectorized:
        warnings.warn("workers overrides vectorized: fun gets 1-D points", stacklevel=3)
        vectorized = False
    options.update(
        budget=budget,
        args=args,
        x0=x0,
        callback=callback,
        target=target,
        vectorized=vectorized,
    )
    config = _create_config(fun, bounds, method, options)
    with open_map(config.fun, workers) as map_rows:
        config.evaluate_rows = map_rows or config.evaluate_rows
        (result,) = map_runs(
            lambda seed: execute_run(config, seed, config.journal, rng is None),
            spawn_seeds(rng, 1).tolist(),
            compiled=False,
            workers=1,
            merge_partial=lambda finished, partial: next(
                iter(finished + partial), None
            ),
        )
    return result


class Runs(list["OptimizeResult"]):
    """The results of `repeat`. After an exception, `unfinished` has partial ones."""

    def __init__(self, finished: Sequence, unfinished: Sequence = ()) -> None:
        super().__init__(finished)
        self.unfinished = list(unfinished)

    @property
    def values(self) -> Floats:
        """The best value of each run. NaN becomes inf, so that it ranks last."""
        return np.fmin([result.fun for result in self], np.inf)

    @property
    def curves(self) -> pd.DataFrame:
        """The best value so far: a row for each checkpoint, a column for each run."""
        evaluations = pd.Index(self[0].checkpoints if self else [], name="evaluations")
        curves = np.fmin([result.curve for result in self], np.inf)
        return pd.DataFrame(curves.T, evaluations)


@hide_library_frames
def repeat(
    fun: Function,
    bounds: object,
    method: str | Function = "guided-mas",
    *,
    runs: int = 25,
    budget: int | None = None,
    target: float | None = None,
    rng: Seed = 0,
    redraw: bool = False,
    workers: int | None = None,
    vectorized: bool = False,
    **options: object,
) -> Runs:
    """Perform independent runs of `minimize`.

    Parameters
    ----------
    fun, bounds, method, budget, target, vectorized
        As in `minimize`. The budget is for each run.
    runs : int, default 25
        The number of runs.
    rng : int, SeedSequence, Generator or None, default 0
        The seed. The first run equals `minimize` with the same `rng`.
    redraw : bool, default False
        Give each run of a built-in function its own optimum, ``result.optimum``. It
        depends only on `rng` and the index of the run, so methods can be paired.
    workers : int, optional
        The number of concurrent runs, or -1 for every core. By default, fully compiled
        runs use every core, and runs that call plain Python are sequential.
    **options
        Any other keyword of `minimize`. With ``journal="run.csv"``, the runs write
        "run-0.csv", "run-1.csv" and so on.

    Returns
    -------
    Runs
        A list of the results, without their `population`. Its `values` is an array of
        the best values, and its `curves` a DataFrame with a column for each run.

    Examples
    --------
    >>> from qevo import qlde
    >>> problem = qlde.cec2008("sphere", 5)
    >>> results = qlde.repeat(problem, problem.bounds, "de", runs=3, budget=1000)
    >>> results.values.shape, results.curves.shape
    ((3,), (100, 3))
    """
    options.update(budget=budget, target=target, vectorized=vectorized)
    config = _create_config(fun, bounds, method, options)
    if check_flag("redraw", redraw) and not isinstance(config.fun, Problem):
        raise InputError(f"redraw=True requires a built-in function, not {fun!r}")
    runs = whole("runs", runs)
    result_size = 2 * (config.dimension + len(config.checkpoints)) + 300
    check_memory(f"runs={runs:,}", runs * result_size)
    is_unseeded = rng is None

    def execute_task(task: tuple[int, int]) -> OptimizeResult:
        index, seed = task
        path = None
        if config.journal is not None:
            path = Path(config.journal)
            path = path.with_stem(f"{path.stem}-{index}")
        _reset_ioh_problem(config.fun)
        result = execute_run(config, seed, path, is_unseeded, redraw)
        _reset_ioh_problem(config.fun)
        result.pop("population", None)  # to limit the memory of many results
        return result

    restartable = config.journal is None
    functions = filter(callable, vars(config).values())
    compiled = restartable and not callable(method) and all(map(is_compiled, functions))
    if compiled:  # compile once, and not in each thread
        adapt_objective(config.fun, config.dimension, float)
    tasks = enumerate(spawn_seeds(rng, runs).tolist())
    return Runs(map_runs(execute_task, tasks, compiled, workers, Runs, restartable))


def _create_config(
    fun: Function, bounds: object, method: str | Function, options: dict
) -> Config:
    config_class: type[Config]
    config_class, label = ExternalConfig, "external optimizer"
    if not callable(method):
        option("method", method, METHODS)
        config_class, label = METHODS[method], method
    options = {name: value for name, value in options.items() if value is not None}
    keywords = [field.name for field in fields(config_class)]
    for name in options:
        option(f"{label} keyword", name, keywords)
        if callable(method) and name in _GENERATION_OPTIONS:
            raise InputError(f"{name} does not apply when method is a function")
        if callable(options.get("mutation")) and name in ("F", "base", "frozen"):
            raise InputError(f"{name} has no effect when mutation is a function")
    parsed_bounds = parse_bounds(bounds)
    options.setdefault("budget", max(5000 * len(parsed_bounds.lower), 20_000))
    return config_class(fun, parsed_bounds, method, **options)


def _reset_ioh_problem(fun: Any) -> None:
    """End the run that an `ioh` problem has logged so far, if there is one."""
    is_ioh = any(base.__module__.startswith("ioh.") for base in type(fun).__mro__)
    if is_ioh and fun.state.evaluations:
        fun.reset()
