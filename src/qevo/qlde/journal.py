"""A file of every evaluation, from which a run can be resumed.

A run depends only on its seed and on the objective's values. To resume, it starts again,
and the journal replays the stored values before it calls the objective.

Another revision of the method would try other points. So it inherits the stored rows,
starts from the best of them, and appends a header of its own before its first row.
"""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NoReturn

import numpy as np
lazy from filelock import FileLock

from qevo._core.adapters import to_float
from qevo._core.log import log_once
from qevo._core.sources import compute_digest
from qevo._core.tasks import get_task_status, raise_if_cancelled
from qevo._core.typing import Floats, Function
from qevo._core.validation import InputError
from qevo._search.bounds import Bounds

HEADER_PREFIX = b"# qevo journal "
# Increment a method's revision when it changes the points that a seed gives. The
# default, here and in a header, is 1.
REVISIONS = {"guided-mas": 2}
SAMPLE_SIZE = 10  # rows that are evaluated again on resume
REPLICATE_COUNT = 5  # evaluations of a sampled row whose value differs
NOISE_FACTOR = 5  # a stored value may be this many ranges of its replicates away

type Row = list[float]  # the value, and then the point


@contextmanager
def open_journal(path: Path, bounds: Bounds) -> Iterator[Journal]:
    """Yield the journal at `path`, once no other run has it open."""
    with ExitStack() as stack:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context(path.open("a+b"))
            lock = FileLock(path.resolve().with_name(f".{path.name}.lock"))
            while not lock.is_locked:
                raise_if_cancelled(get_task_status())
                try:
                    stack.enter_context(lock.acquire(timeout=0.5))
                except TimeoutError:
                    log_once(f"waiting for another run to close the journal {path}")
        except OSError as error:
            raise InputError(
                f"cannot write the journal {path}: {error.strerror}"
            ) from None
        yield Journal(file, bounds)


class Journal:
    """Call `start`, and then `replay_or_evaluate` for each point."""

    def __init__(self, file: BinaryIO, bounds: Bounds) -> None:
        self.file = file
        self.bounds = bounds
        self.header: dict = {}
        file.seek(0)
        if line := file.readline(10_000):
            has_columns = file.readline().endswith(b"\n")
            self.header = self._parse_header(line if has_columns else b"")
        self.unreplayed_rows = (  # lazy
            self._parse_row(line_number, line)
            for line_number, line in self._read_lines()
            if not line.startswith(HEADER_PREFIX)
        )
        self.unwritten_header = b""
        self.row_count = self.inherited_count = 0  # of the stored rows
        self.noise = 0.0  # the median range of replicates

    def start(self, fun: Function, method: str, seed: int) -> None:
        """Write the header, or check that the stored run is this one."""
        self.fun = fun
        lower, upper = self.bounds
        bounds_digest = compute_digest(lower.tobytes(), upper.tobytes())
        identity = {"method": method, "seed": seed, "bounds": bounds_digest}
        revision = REVISIONS.get(method, 1)
        header_line = (
            HEADER_PREFIX + json.dumps(identity | {"revision": revision}).encode()
        )
        if not self.header:
            columns = ",".join(["value", *(f"x{j}" for j in range(len(lower)))])
            return self._write_line(header_line + f"\n{columns}".encode())
        for name in identity:
            if self.header.get(name) != identity[name]:
                self._reject_file(f"is from a run with another choice of {name}")
        values: dict[int, float] = {}
        for line_number, line in self._read_lines():
            if line.startswith(HEADER_PREFIX):
                self.header = self._parse_header(line)
                self.inherited_count = len(values)
            else:
                values[line_number] = self._parse_row(line_number, line)[0]
        self.row_count = len(values)
        if self.header.get("revision", 1) != revision:
            self.unwritten_header = header_line + b"\n"
            self.inherited_count = len(values)
        if values:
            self._verify_rows(self._sample_rows(values))

    def replay_or_evaluate(self, fun: Function, x: Floats) -> float:
        """Return the next stored value, or else append `fun(x)` and return it."""
        point = x.tolist()
        if row := next(self.unreplayed_rows, None):
            if row[1:] != point:
                self._reject_file("is from a run that tried other points")
            return row[0]
        value = float(to_float(fun(x), "an objective"))
        self._write_line(",".join(map(repr, [value, *point])).encode())
        return value

    def verify_result(self, value: float, x: Floats) -> None:
        """A run that ends before the last row may end on a row that was not sampled."""
        if next(self.unreplayed_rows, None):
            self._verify_rows([[value, *x]])

    def _sample_rows(self, values: dict[int, float]) -> list[Row]:
        """Return the worst row, the best, and rows at geometrically spaced ranks.

        Most rows lie close to the best one, so even spacing would miss the other regions.
        `values` maps each line number to its value.
        """
        ranks = np.geomspace(1, len(values), SAMPLE_SIZE).round().astype(int)
        order = np.argsort(np.fmin(list(values.values()), np.inf), stable=True)
        sample = set(np.take(list(values), order[-ranks]))
        return [
            self._parse_row(*item) for item in self._read_lines() if item[0] in sample
        ]

    def _verify_rows(self, rows: list[Row]) -> None:
        """Reject the file unless `fun` gives each row's value, to within its noise."""
        deviations, ranges = [], []
        for stored, *point in rows:
            replicates = []
            for _ in range(REPLICATE_COUNT):
                replicates.append(to_float(self.fun(np.array(point)), "an objective"))
                if np.array_equal(stored, replicates[-1], equal_nan=True):
                    break
            else:
                deviations.append(abs(stored - sum(replicates) / REPLICATE_COUNT))
                ranges.append(max(replicates) - min(replicates))
        if ranges:
            self.noise = max(self.noise, float(np.median(ranges)))
            if not np.all(deviations <= NOISE_FACTOR * np.fmax(ranges, self.noise)):
                self._reject_file("is from another objective")

    def _parse_header(self, line: bytes) -> dict:
        with suppress(ValueError, LookupError, TypeError):
            header = json.loads(line.removeprefix(HEADER_PREFIX))
            if line.startswith(HEADER_PREFIX) and isinstance(header["seed"], int):
                return header
        raise InputError(f"{self.file.name} is not a journal; give another file")

    def _read_lines(self) -> Iterator[tuple[int, bytes]]:
        """Yield the complete lines after the column names, with their line numbers."""
        self.file.seek(0)
        for line_number, line in islice(enumerate(self.file, start=1), 2, None):
            if not line.endswith(b"\n"):  # the write was interrupted
                self.file.seek(-len(line), os.SEEK_CUR)
                return
            yield line_number, line

    def _parse_row(self, line_number: int, line: bytes) -> Row:
        with suppress(ValueError):
            row = list(map(float, line.split(b",")))
            if len(row) == 1 + len(self.bounds.lower):
                return row
        self._reject_file(f"is damaged at line {line_number}")

    def _write_line(self, line: bytes) -> None:
        self.file.truncate()  # drops an incomplete last row
        self.file.write(self.unwritten_header + line + b"\n")
        self.file.flush()
        self.unwritten_header = b""

    def _reject_file(self, reason: str) -> NoReturn:
        raise InputError(f"the journal {self.file.name} {reason}; give another file")
