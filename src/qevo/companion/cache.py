"""When a kernel may reuse a result.

A cell that is run by hand computes its results again. Cells that are submitted together,
as by Run All, share results. Nothing inspects what a function depends on.
"""

import time
from collections.abc import Callable, Hashable
from typing import Any

from IPython.core.interactiveshell import ExecutionInfo, InteractiveShell

IDLE_TIMEOUT = 1.0  # seconds between two cells that were submitted separately


class ResultCache:
    def __init__(self) -> None:
        self.entries: dict[Hashable, Any] = {}
        # The ids and sources of the cells that have run since the last clear.
        self.executed_cells: set[object] = set()
        self.cell_keys: set[object] = set()  # those of the running cell
        self.idle_since: float | None = 0.0  # None while a cell runs

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self.entries:
            self.entries[key] = compute()
        return self.entries[key]

    def clear(self) -> None:
        self.entries.clear()
        self.executed_cells.clear()

    def clear_if_outside_cell(self) -> None:
        """A script or a widget's callback has no cells, so its calls share nothing."""
        if self.idle_since is not None:
            self.clear()

    def connect_shell(self, shell: InteractiveShell) -> None:
        """Call from a running cell. IPython ignores a repeated registration."""
        shell.events.register("pre_run_cell", self._start_cell)
        shell.events.register("post_run_cell", self._end_cell)
        self.idle_since = None

    def _start_cell(self, cell: ExecutionInfo) -> None:
        keys: set[object] = {cell.raw_cell, cell.cell_id or cell.raw_cell}
        was_idle = self.idle_since and time.time() - self.idle_since > IDLE_TIMEOUT
        if was_idle or keys & self.executed_cells:
            self.clear()
        self.cell_keys = keys
        self.idle_since = None

    def _end_cell(self, _: object) -> None:
        self.executed_cells |= self.cell_keys
        self.idle_since = time.time()


cache = ResultCache()
