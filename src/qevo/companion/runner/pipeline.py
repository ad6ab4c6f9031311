"""`qevo reproduce` and `qevo sweep`: notebooks in parallel, each saved as it ends."""

import math
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

from tqdm import tqdm

from qevo._core.validation import InputError
from qevo.companion.parameters import ParameterValues
from qevo.companion.paths import IN_CHECKOUT, LEDGER, ROOT, get_default_output_directory
from qevo.companion.runner.notebooks import Notebook, convert_parameters
from qevo.companion.storage.store import Store
lazy from qevo.companion.runner.execution import Execution
lazy from qevo.companion.runner.in_process import load_session

MAX_SWEEP_SIZE = 1000
START_PAGE = "00_start_here"  # it shows the other notebooks' claims, so it runs last


def reproduce_notebooks(
    notebooks: list[Notebook],
    values: ParameterValues,
    out: Path | None,
    jobs: int,
    refresh: bool,
) -> set[Path]:
    """Run the notebooks, and return the directories that they wrote in."""
    runs = list(zip(notebooks, convert_parameters(notebooks, values), strict=True))
    targets_checkout = IN_CHECKOUT and (not out or out.resolve() == ROOT)
    targets_reference = targets_checkout and all(
        notebook.is_original and notebook.reference.has_parameters(parameters)
        for notebook, parameters in runs
    )
    if refresh and (values or not targets_reference):
        raise InputError("--refresh takes a checkout's notebooks as they are saved")
    directory = out or get_default_output_directory()
    executions: list[Execution] = []
    start_pages: list[Execution] = []
    for notebook, parameters in runs:
        is_reference = targets_reference and (refresh or notebook.is_unedited)
        store = Store(ROOT if is_reference else directory, notebook.name, is_reference)
        store.check_writable()
        if targets_reference and not is_reference:
            tqdm.write(f"{notebook.name} was edited, so it goes to {directory}")
        execution = Execution(notebook, parameters, store, refresh)
        (start_pages if notebook.name == START_PAGE else executions).append(execution)

    _execute_in_parallel(executions, jobs)
    directories = {execution.store.directory for execution in executions}
    for execution in start_pages:
        if execution.store.directory in directories:
            execution.ledger_path = execution.store.directory / LEDGER
        _execute_in_parallel([execution], jobs)
        directories.add(execution.store.directory)
    return directories


def run_sweep(
    notebook: Notebook,
    varied: dict[str, list],
    directory: Path,
    values: ParameterValues,
    jobs: int,
    resume: bool,
) -> None:
    """Skip a run only if it would give the same results, or if `resume` says so."""
    grid = _create_grid(notebook, varied, fixed=values)
    store = Store(directory, notebook.name)
    store.check_writable()
    runs = store.list_archived_runs()
    if resume:
        session = load_session(notebook, grid[0])
        defaults = session.resolver.describe_parameters(session.artifacts)
    else:
        defaults = notebook.reference.parameters
        runs = [
            run
            for run in runs
            if notebook.is_unedited
            and run.is_current(notebook.code_digest)
            and not any(map(_may_refer_to_file, run.parameters.values()))
        ]
    finished = [run.parameters for run in runs]
    pending = [
        Execution(notebook, parameters, store)
        for parameters in grid
        if defaults | parameters not in finished
    ]
    tqdm.write(f"{len(pending)} to run, {len(grid) - len(pending)} already there")
    _execute_in_parallel(pending, jobs)


def _create_grid(
    notebook: Notebook, varied: dict[str, list], fixed: ParameterValues
) -> list[ParameterValues]:
    """Return the parameters of each distinct combination of the varied values."""
    for name in varied.keys() & fixed:
        raise InputError(f"{name} is both varied and fixed")
    size = math.prod(map(len, varied.values()))
    if size > MAX_SWEEP_SIZE:
        raise InputError(
            f"that grid has {size:,} runs; the limit is {MAX_SWEEP_SIZE:,}"
        )
    grid = []
    for combination in product(*varied.values()):
        values = fixed | dict(zip(varied, combination, strict=True))
        (parameters,) = convert_parameters([notebook], values)
        if parameters not in grid:
            grid.append(parameters)
    return grid


def _may_refer_to_file(value: object) -> bool:
    if isinstance(value, list):
        return any(map(_may_refer_to_file, value))
    return isinstance(value, str) and (
        ":" in value or os.path.exists(os.path.expanduser(value))
    )


def _execute_in_parallel(executions: list[Execution], jobs: int) -> None:
    """A failure stops no other run, and is raised when they have all ended."""
    cell_count = sum(len(execution.notebook.code_cells) for execution in executions)
    # Progress from within a notebook is readable only if it is the only one.
    stderr = sys.stderr if min(len(executions), jobs) == 1 else None
    errors = []

    def run_and_report(execution: Execution) -> None:
        values = ", ".join(
            f"{name} = {value}" for name, value in execution.parameters.items()
        )
        suffix = f" (with {values})" if values and len(executions) > 1 else ""
        try:
            execution.run_and_publish(progress.update, stderr)
            progress.write(f"done  {execution.notebook.name}{suffix}")
        except InputError as error:
            errors.append(f"{error}{suffix}")

    with (
        tqdm(total=cell_count, unit="cell", leave=False, disable=None) as progress,
        ThreadPoolExecutor(jobs) as executor,
    ):
        try:
            # On any exception, `map` cancels the executions that have not started.
            list(executor.map(run_and_report, executions))
        except KeyboardInterrupt:
            errors.append("the command was interrupted")
        finally:
            for execution in executions:
                execution.kill_kernel()
    if errors:
        raise InputError("\n".join(errors))
