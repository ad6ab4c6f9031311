"""Progress of long work on stderr: a bar on a screen, and lines in a log file."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from tqdm import tqdm

from qevo._core.log import is_quiet, log_notice

# Set for a kernel whose stderr a command forwards to a file.
LOG_FILE_VARIABLE = "QEVO_LOG_FILE"
DELAY = 3.0  # seconds of work before a bar appears
BAR_INTERVAL = 0.5
LINE_INTERVAL = 30.0
BAR_FORMAT = "qevo: {percentage:3.0f}%|{bar}| about {remaining} left"


@contextmanager
def report_progress(get_progress: Callable[[], float]) -> Iterator[None]:
    """While the block runs, report `get_progress()`, in [0, 1], from another thread."""
    finished = threading.Event()
    in_notebook = "ipykernel" in sys.modules and LOG_FILE_VARIABLE not in os.environ
    report = _draw_bar if in_notebook or sys.stderr.isatty() else _log_lines
    thread = threading.Thread(target=report, args=(get_progress, finished), daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def _log_lines(get_progress: Callable[[], float], finished: threading.Event) -> None:
    while not finished.wait(LINE_INTERVAL):
        log_notice(f"{get_progress():.0%} done")


def _draw_bar(get_progress: Callable[[], float], finished: threading.Event) -> None:
    # Compilation time would distort the estimate, so wait for the first progress.
    while not finished.wait(BAR_INTERVAL) and get_progress() == 0:
        pass
    if finished.is_set() or is_quiet():
        return
    with tqdm(
        total=1.0,
        initial=get_progress(),
        delay=DELAY,
        miniters=0,
        smoothing=0,
        leave=False,
        bar_format=BAR_FORMAT,
    ) as bar:
        while not finished.wait(BAR_INTERVAL):
            bar.update(min(get_progress(), 1.0) - bar.n)
