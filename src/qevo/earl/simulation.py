"""Many seeded runs of Algorithm 1, as tables."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Unpack

import numpy as np
import pandas as pd

from qevo._core.parallel import map_runs, split_into_chunks
from qevo._core.rng import spawn_seeds
from qevo._core.tasks import attach_partial_result, raise_if_cancelled
from qevo._core.tracebacks import hide_library_frames
from qevo._core.typing import Function, Seed
from qevo._core.validation import MAX_COUNT, check_memory, whole
from qevo.earl.algorithm import run_seeds
from qevo.earl.builder import RunContext
from qevo.earl.config import Config, Options
from qevo.earl.history import BEST, CHOICES, VALUE, History


@dataclass
class Record:
    """The result of `record`. The three curves have a column for each run."""

    runs: pd.DataFrame  # as from `simulate`
    current: pd.DataFrame  # the target's value, by checkpoint
    fixed_budget: pd.DataFrame  # its best value so far, by checkpoint
    fixed_target: pd.DataFrame  # the first hitting time of each level; inf if none
    choices: pd.DataFrame  # cumulative selections of each objective, summed over runs
    q: pd.DataFrame  # the last run's final Q-table


@hide_library_frames
def simulate(
    target: Function,
    helpers: Sequence[Function] = (),
    n: int = 64,
    *,
    budget: int = 10**6,
    optimum: float | None = None,
    epsilon: float | None = None,
    runs: int = 100,
    rng: Seed = 0,
    workers: int | None = None,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Maximise `target` on `n` bits with `algorithm_1`, in independent runs.

    Parameters
    ----------
    target, helpers : callable, list of callable
        The target and the auxiliary objectives: functions of an array of 0s and 1s.
    n : int
        The string length, at most 2,000,000.
    budget : int
        The most strings that a run evaluates, including the initial one.
    optimum : float
        The target value that ends a run, or `math.inf`. Optional for a built-in target.
    epsilon, alpha, gamma : float in [0, 1], default 0, 0.5, 0.5
        The exploration probability, learning rate and discount factor.
    runs, rng, workers
        The number of runs, their seed, and the number of cores (-1 for all).
    start : {"zeros", "random"}
        The initial string.
    mutation : {"one-bit", "standard"} or callable
        That of RLS, that of the (1+1) EA, or `mutation(x, rng) -> new string`.
    learner : class
        Called as `learner(objective_count)` for each run. It has the methods
        `choose(state, rng)` and `update(state, action, reward, next_state)`.
    selection, state, reward, accept : callable
        Replacements, in Python or numba, for steps of the algorithm:
        `selection(q, iteration) -> weights`, `state(x, value) -> int`,
        `reward(before, after) -> float`,
        `accept(old, new, old_target, new_target, rng) -> bool`.

    Returns
    -------
    DataFrame
        A row for each run: `iterations`, `evaluations`, `solved` and the `best` target
        value. The counts of an unsolved run are lower bounds; see `summarize`. An
        exception, including KeyboardInterrupt, has the finished runs as `.result`.

    Examples
    --------
    >>> earl.simulate(earl.one_max, [earl.zero_max], n=20, runs=3).best.tolist()
    [20.0, 20.0, 20.0]
    """
    config = Config(target, helpers, n, budget, optimum, epsilon, **options)
    return _record_runs(config, runs, rng, workers, lambda result: result.runs)


@hide_library_frames
def record(
    target: Function,
    helpers: Sequence[Function] = (),
    n: int = 64,
    *,
    checkpoints: Sequence[int] = (),
    levels: Sequence[float] = (),
    budget: int = 10**6,
    optimum: float | None = None,
    epsilon: float | None = None,
    runs: int = 100,
    rng: Seed = 0,
    workers: int | None = None,
    **options: Unpack[Options],
) -> Record:
    """Perform the runs of `simulate`, and keep their progress curves and final Q-table.

    Parameters
    ----------
    checkpoints : sequence of int in [0, budget]
        The iterations at which to record `current`, `fixed_budget` and `choices`.
    levels : sequence of float
        The target values whose first hitting times `fixed_target` holds.
    target, helpers, n, budget, optimum, epsilon, runs, rng, workers, **options
        As in `simulate`.

    Returns
    -------
    Record
        The DataFrames `runs`, `current`, `fixed_budget`, `fixed_target`, `choices`, `q`.

    Examples
    --------
    >>> earl.record(earl.one_max, n=20, runs=2, checkpoints=[1]).current.loc[1].tolist()
    [1.0, 1.0]
    """
    config = Config(
        target, helpers, n, budget, optimum, epsilon, checkpoints, levels, **options
    )
    return _record_runs(config, runs, rng, workers, lambda result: result)


def summarize(runs: pd.DataFrame, column: str = "iterations") -> dict[str, float]:
    """Return the mean of `column` and its standard error, or NaN if a run is unsolved.

    "at least" is a lower bound on the mean in either case.
    """
    mean, unsolved_count = runs[column].mean(), int((~runs["solved"]).sum())
    return {
        "runs": len(runs),
        "unfinished": unsolved_count,
        "mean": math.nan if unsolved_count else mean,
        "standard error": math.nan if unsolved_count else runs[column].sem(),
        "at least": mean,
    }


class _Chunk(NamedTuple):
    """The result of consecutive runs, of which `history.cursor.run` have finished."""

    start: int
    history: History
    q: pd.DataFrame | None = None  # only if the last run of the call has finished


def _record_runs[R](
    config: Config,
    runs: int,
    rng: Seed,
    workers: int | None,
    convert: Callable[[Record], R],
) -> R:
    runs = whole("runs", runs)
    snapshot_size = CHOICES + len(config.objectives)
    run_size = 6 + len(config.levels) + snapshot_size * (len(config.checkpoints) + 1)
    table_size = (config.n + config.state_capacity) * len(config.objectives)
    check_memory(f"the records of {runs:,} runs", 2 * runs * run_size + table_size)
    if config.is_compiled:
        # Compile the user's functions first, so that map_runs sees the threading layer.
        RunContext(config, 0)

    def merge_results(finished: list[_Chunk], unfinished: list[_Chunk]) -> R:
        return convert(_merge_chunks(config, finished + unfinished))

    run = partial(_run_chunk, config, spawn_seeds(rng, runs))
    tasks = split_into_chunks(runs)
    chunks = map_runs(run, tasks, config.is_compiled, workers, merge_results)
    return merge_results(chunks, [])


def _run_chunk(config: Config, seeds: np.ndarray, indices: range) -> _Chunk:
    context = RunContext(config, len(indices))
    chunk = _Chunk(indices.start, context.history)
    with attach_partial_result(lambda _: chunk):
        run_seeds(
            context.environment,
            context.learner,
            context.create_learner,
            context.termination,
            context.history,
            context.rng,
            seeds[indices.start : indices.stop],
        )
        raise_if_cancelled(context.termination.status)
    if indices.stop < len(seeds):
        return chunk
    return chunk._replace(q=context.get_q_table())


def _merge_chunks(config: Config, chunks: list[_Chunk]) -> Record:
    chunks.sort(key=lambda chunk: chunk.start)
    chunks = chunks or [_Chunk(0, RunContext(config, 0).history)]
    rows = [
        (
            start + np.arange(count := history.cursor.run),
            history.snapshots[:count],
            history.hitting_times[:count],
        )
        for start, history, _ in chunks
    ]
    indices, snapshots, hitting_times = map(np.concatenate, zip(*rows, strict=True))
    runs = pd.RangeIndex(MAX_COUNT).take(indices)
    checkpoints = pd.Index(config.checkpoints, np.int64, name="iteration")
    levels = pd.Index(config.levels, float, name="level")
    curves, final = snapshots[:, :-1].T, snapshots[:, -1].T
    iterations = final[CHOICES:].sum(0, np.int64)
    outcomes = {
        "iterations": iterations,
        "evaluations": iterations + 1,
        "solved": final[BEST] >= config.stop_value,
        "best": final[BEST],
    }
    choices = curves[CHOICES:].sum(2, np.int64).T
    q = chunks[-1].q
    return Record(
        runs=pd.DataFrame(outcomes, runs),
        current=pd.DataFrame(curves[VALUE], checkpoints, runs),
        fixed_budget=pd.DataFrame(curves[BEST], checkpoints, runs),
        fixed_target=pd.DataFrame(hitting_times.T, levels, runs),
        choices=pd.DataFrame(choices, checkpoints, config.names),
        q=pd.DataFrame(columns=config.names, dtype=float) if q is None else q,
    )
