"""Evaluation of a batch of points at once, for `vectorized` and `workers`.

The evaluator stages the rows of a batch, and then asks for their values one by one, as
in a serial run. So the counts, the curve, the stopping rules and the journal need no
code of their own for batches.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from qevo._core.adapters import Adapter, to_float
from qevo._core.callback import create_callback
from qevo._core.typing import Floats, Record
from qevo.qlde.config import Config
from qevo.qlde.journal import Journal

BUFFER_SIZE = 2**22  # floats; a larger batch is split


def enable_batches(
    adapter: Adapter, config: Config, state: Record, journal: Journal | None
) -> Adapter:
    """Return `adapter` with a buffer in which the evaluator of `state` stages rows."""
    state["batch_capacity"] = capacity = max(BUFFER_SIZE // config.dimension, 1)
    rows = np.empty((capacity, config.dimension))  # a single point goes in the first
    buffer = rows.ravel()
    stored_count = journal.row_count if journal else 0
    pending_values: Iterator = iter(())

    def get_value(x: Floats) -> float:
        for value in pending_values:
            return to_float(value, "an objective")
        return to_float(config.fun(x), "an objective")

    def call_objective() -> float:
        nonlocal pending_values
        if staged_count := state["staged_count"]:
            state["staged_count"] = 0
            next(pending_values, None)  # raises a Ctrl-C that followed the last value
            # Omit the rows that the journal replays, and those beyond the budget.
            count = state["evaluation_count"]
            start = max(stored_count - count, 0)
            points = rows[start : min(config.budget - count, staged_count)].copy()
            if config.vectorized and not journal:
                # A callback for each row would cost more than such an objective.
                values = config.evaluate_rows(points)
                buffer[: len(values)] = values[::-1]
                state["prefetched_count"] = len(values) - 1
                return values[0]
            # Lazy, so that the journal first replays and checks its rows.
            pending_values = chain.from_iterable(map(config.evaluate_rows, [points]))
        x = rows[0].copy()
        return journal.replay_or_evaluate(get_value, x) if journal else get_value(x)

    return adapter._replace(callback=create_callback(call_objective), buffer=buffer)
