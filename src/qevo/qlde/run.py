"""The Python side of one run: its curve, budget, callback, cancellation and result."""

import inspect
import math
import time
from contextlib import nullcontext, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
lazy from scipy.optimize import OptimizeResult

from qevo._core.adapters import get_function_name, to_float
from qevo._core.arrays import create_record, strip_attributes
from qevo._core.callback import create_callback
from qevo._core.objective import adapt_objective
from qevo._core.rng import create_stream
from qevo._core.tasks import attach_partial_result, get_task_status, raise_if_cancelled
from qevo._core.typing import Function
from qevo._search.evaluator import Evaluator, StopReason
from qevo.qlde.batches import enable_batches
from qevo.qlde.config import Config
from qevo.qlde.journal import Journal, open_journal

REPORT_INTERVAL = 0.02  # approximate seconds between two checks for cancellation
SCIPY_TOLERANCE = 0.01
STOP_MESSAGES = {
    StopReason.NONE: "The method ended by itself.",
    StopReason.BUDGET: "Unfinished: the budget ran out.",
    StopReason.CALLBACK: "Unfinished: the callback asked to stop.",
    StopReason.MAX_GENERATIONS: "Rule I: max_generations have passed.",
    StopReason.PATIENCE: (
        "Rule II: the best value did not change for `patience` generations."
    ),
    StopReason.TARGET: "Rule III: the target was reached.",
}


def execute_run(
    config: Config,
    seed: int,
    path: str | Path | None,
    is_unseeded: bool,
    redraw: bool = False,
) -> OptimizeResult:
    """`path` is that of the journal, if there is one."""
    fun: Any = config.fun
    with (
        nullcontext() if path is None else open_journal(Path(path), config.bounds)
    ) as journal:
        if journal and is_unseeded:
            seed = journal.header.get("seed", seed)
        if redraw:  # not from the seed itself, which an external optimizer receives
            fun = fun.redraw_optimum(np.random.SeedSequence(seed).spawn(1)[0])
        run = Run(config, seed)
        if journal:
            method = config.method
            name = get_function_name(method) if callable(method) else method
            journal.start(fun, name, seed)
        result = run.minimize(fun, journal)
        if journal:
            journal.verify_result(result.fun, result.x)
    if redraw:
        result.optimum = fun.optimum
    return result


class Run:
    def __init__(self, config: Config, seed: int) -> None:
        self.config = config
        self.optimizer = config.create_optimizer(create_stream(seed))
        state = create_record(
            stop_reason=0,
            evaluation_count=0,
            inherited_count=0,  # of those, the journal's rows of another revision
            batch_capacity=0,  # in rows; 0 without `workers` or `vectorized`
            staged_count=0,  # the rows that wait in the objective's buffer
            prefetched_count=0,  # the values that wait there
            next_poll=1,  # the evaluation count at which to call `_poll`
            generation_count=0,
            stagnant_generations=0,
            subproblem_generations=0,  # those left for the current agent
            best_value=math.nan,
            max_generations=config.max_generations,
            patience=config.patience,
            target=config.target,
            target_fraction=config.target_fraction,
            has_callback=config.callback is not None,
        )
        self.state = strip_attributes(state)
        self.best_point = np.full(config.dimension, math.nan)
        self.curve: list[float] = []
        self.status = get_task_status()
        self.report_stride = self.next_report = 1  # in evaluations
        self.report_time = time.perf_counter()

    def minimize(self, fun: Function, journal: Journal | None) -> OptimizeResult:
        """Return the result. An exception carries the partial result as `.result`."""
        x0 = self.config.x0
        with attach_partial_result(self._create_result):
            if journal and journal.inherited_count:
                self._inherit_rows(journal)
                x0 = self.best_point.copy()
            if not self.state["stop_reason"]:
                self.optimizer.optimize(self._create_evaluator(fun, journal), x0)
        return self._create_result()

    def _inherit_rows(self, journal: Journal) -> None:
        """Count the rows of another revision as the first evaluations of this run."""
        evaluator = self._create_python_evaluator(lambda _: row[0])
        for row in islice(journal.unreplayed_rows, journal.inherited_count):
            evaluator.evaluate(np.array(row[1:]))
            if not evaluator.is_running():
                break
        self.state["inherited_count"] = self.state["evaluation_count"]

    def _create_evaluator(self, fun: Function, journal: Journal | None) -> Evaluator:
        config = self.config
        evaluate = partial(journal.replay_or_evaluate, fun) if journal else fun
        if callable(config.method):
            return self._create_python_evaluator(evaluate)
        objective = adapt_objective(evaluate, config.dimension, float)
        if config.evaluate_rows:
            objective = enable_batches(objective, config, self.state, journal)
        callbacks = map(
            create_callback, [self._poll, self._wrap_callback(config.callback)]
        )
        return Evaluator(objective, self.state, self.best_point, *callbacks)

    def _create_python_evaluator(self, fun: Function) -> Evaluator:
        """Return an evaluator that compiles nothing, for a caller without generations."""
        stand_in: Any = SimpleNamespace(
            evaluate=lambda x: to_float(fun(x.copy()), "an objective"), call=self._poll
        )
        return Evaluator(stand_in, self.state, self.best_point, stand_in, stand_in)

    def _poll(self) -> float:
        """The evaluator calls this at each checkpoint and at `next_report`."""
        state, checkpoints = self.state, self.config.checkpoints
        count = int(state["evaluation_count"])
        if count == checkpoints.item(len(self.curve)):
            self.curve.append(state["best_value"])
        if count == self.config.budget:
            state["stop_reason"] = state["stop_reason"] or StopReason.BUDGET
            return 0.0
        if count == self.next_report:
            self._report_progress(count)
        state["next_poll"] = min(checkpoints.item(len(self.curve)), self.next_report)
        return 0.0

    def _report_progress(self, evaluation_count: int) -> None:
        """Update the task status, check for cancellation, and set `next_report`."""
        self.status["progress"] = max(
            evaluation_count / self.config.budget,
            self.state["generation_count"] / self.config.max_generations,
        )
        raise_if_cancelled(self.status)
        now = time.perf_counter()
        growth = min(REPORT_INTERVAL / (now - self.report_time + 1e-9), 16)
        self.report_stride = math.ceil(growth * self.report_stride)
        self.report_time = now
        self.next_report += self.report_stride

    def _wrap_callback(self, callback: Any) -> Function:
        """Support SciPy's three signatures, and its two ways to stop."""
        positional_count = _count_positional_arguments(callback)

        def call_callback() -> float:
            with suppress(StopIteration):
                if positional_count == 0:
                    result = self._create_intermediate_result()
                    result.convergence = self._compute_convergence()
                    return bool(callback(intermediate_result=result))
                if positional_count == 1:
                    return bool(callback(self.best_point.copy()))
                return bool(
                    callback(self.best_point.copy(), self._compute_convergence())
                )
            return True

        return call_callback

    def _compute_convergence(self) -> float:
        """As in SciPy's DE: above 1, the population's values agree to within 1%."""
        values = self.optimizer.population_values
        if values is None:
            return math.nan
        if not np.isfinite(values).all():
            return 0.0
        eps = np.finfo(float).eps
        with np.errstate(all="ignore"):
            spread = values.std() / (abs(values.mean()) + eps)
        return float(SCIPY_TOLERANCE / (spread + eps))

    def _create_intermediate_result(self) -> OptimizeResult:
        return OptimizeResult(
            x=self.best_point.copy(),
            fun=float(self.state["best_value"]),
            nfev=int(self.state["evaluation_count"]),
            nit=int(self.state["generation_count"]),
            **self.optimizer.get_result_fields(),
        )

    def _create_result(self, error: BaseException | None = None) -> OptimizeResult:
        result = self._create_intermediate_result()
        success = False
        if error is not None:
            message = f"Unfinished: interrupted by {type(error).__name__}."
        elif result.nfev == 0:
            message = "Unfinished: the method never called the objective."
        elif result.fun == -math.inf:
            message = "Stopped: the objective returned -inf."
        elif not math.isfinite(result.fun):
            message = "Unfinished: the objective was NaN or inf at every point tried."
        else:
            reason = StopReason(self.state["stop_reason"])
            message = STOP_MESSAGES[reason]
            success = reason >= StopReason.MAX_GENERATIONS  # rule I, II or III
        checkpoints = self.config.checkpoints.copy()
        curve = np.full(len(checkpoints), result.fun if error is None else math.nan)
        curve[: len(self.curve)] = self.curve
        return OptimizeResult(
            message=message,
            success=success,
            **result,
            checkpoints=checkpoints,
            curve=curve,
        )


def _count_positional_arguments(callback: Function) -> int:
    """Return 0 for `intermediate_result`, 1 for `xk`, and 2 for `xk, convergence`."""
    with suppress(TypeError, ValueError):  # `bind` failed, or there is no signature
        signature = inspect.signature(callback)
        if list(signature.parameters) == ["intermediate_result"]:
            return 0
        signature.bind(None, None)
        return 2
    return 1
