"""Executing one notebook through papermill, in this Python, such that it can be killed."""

import asyncio
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import nbformat
import papermill
from jupyter_client import AsyncKernelManager

from qevo._core.progress import LOG_FILE_VARIABLE
from qevo._core.typing import Function
from qevo._core.validation import InputError
from qevo.companion.parameters import ParameterValues
from qevo.companion.paths import (
    CODE_DIGEST_VARIABLE,
    LEDGER_VARIABLE,
    OUTPUT_VARIABLE,
    REFRESH_VARIABLE,
)
from qevo.companion.runner.notebooks import Notebook
from qevo.companion.storage.files import write_files_atomically
from qevo.companion.storage.runs import Run
from qevo.companion.storage.store import Store

INJECTED_TAG = "injected-parameters"
KERNEL_ARGUMENTS = [
    "--log-level=CRITICAL",
    "--HistoryManager.enabled=0",
    # Tracebacks become error messages.
    "--InteractiveShell.colors=nocolor",
    "--InteractiveShell.xmode=Plain",
]


@dataclass
class Execution:
    notebook: Notebook
    parameters: ParameterValues
    store: Store
    refresh: bool = False  # whether the outputs also go into the notebook's file
    ledger_path: Path | None = None  # the default of `kit.read_ledger`
    cell_number: int = 0  # code cells started, without the injected one
    is_killed: bool = False
    manager: Any = None

    def run_and_publish(self, on_cell: Function, stderr: TextIO | None) -> None:
        """The kernel writes to a temporary directory, so a failure changes no file."""
        notebook = self.notebook
        with tempfile.TemporaryDirectory() as staging:
            executed = self._execute_cells(staging, on_cell, stderr)
            run = Run(Path(staging), notebook.name)
            files = run.read_unmodified_files()
        if not files:
            raise self._create_error("it exited before its end, `report.finish()`")
        if self.refresh:
            if Notebook(notebook.path).text != notebook.text:
                raise InputError(
                    f"{notebook.name} was edited while it ran; refresh it again"
                )
            write_files_atomically({notebook.path: executed})
        self.store.publish_run(files | {run.executed_path: executed})

    def kill_kernel(self) -> None:
        """Kill the kernel and its workers, if it is running. Call from another thread."""
        self.is_killed = True
        if self.manager and self.manager.has_kernel:
            asyncio.run(self.manager.provisioner.kill())

    def _execute_cells(
        self, staging: str, on_cell: Function, stderr: TextIO | None
    ) -> bytes:
        """Return the executed notebook."""

        def count_cell(cell: nbformat.NotebookNode, **_: object) -> None:
            if self.is_killed:  # before its kernel had started
                raise RuntimeError
            if INJECTED_TAG not in cell.metadata.tags:
                self.cell_number += 1
                on_cell()

        original = nbformat.reads(self.notebook.text, as_version=4)
        try:
            executed = papermill.execute_notebook(
                original,
                None,
                self.parameters,
                kernel_name="python3",
                language="python",
                progress_bar=False,
                stderr_file=stderr,
                request_save_on_cell_execute=False,
                kernel_manager_class=self._create_kernel_manager_class(staging),
                on_cell_execute=count_cell,
                shutdown_kernel="immediate",
                extra_arguments=KERNEL_ARGUMENTS,
            )
        except papermill.PapermillExecutionError as error:
            frames = [] if error.ename == "InputError" else error.traceback[:-1]
            traceback = "".join(f"{frame.rstrip()}\n" for frame in frames)
            cause = f"{error.ename}: {error.evalue}"
            raise self._create_error(cause, traceback) from None
        except RuntimeError as error:  # the kernel died
            cause = "interrupted" if self.is_killed else str(error)
            raise self._create_error(cause) from None
        executed.metadata = original.metadata
        return _serialize_reproducibly(executed)

    def _create_error(self, cause: str, traceback: str = "") -> InputError:
        return InputError(
            traceback + self.notebook.describe_failure(self.cell_number, cause)
        )

    def _create_kernel_manager_class(self, staging: str) -> type:
        environment = os.environ | {
            OUTPUT_VARIABLE: staging,
            CODE_DIGEST_VARIABLE: self.notebook.code_digest,
            "JPY_SESSION_NAME": str(self.notebook.path),
        }
        if self.ledger_path:
            environment[LEDGER_VARIABLE] = str(self.ledger_path)
        if self.refresh:
            environment |= {REFRESH_VARIABLE: "1", "QEVO_QUIET": "1"}
        if not sys.stderr.isatty():
            environment[LOG_FILE_VARIABLE] = "1"

        class Manager(AsyncKernelManager):
            async def start_kernel(manager, **options: Any) -> None:  # type: ignore[override]
                self.manager = manager
                # With no directories to search, `python3` is this interpreter.
                manager.kernel_spec_manager.kernel_dirs = []
                await super().start_kernel(**options, env=environment)

        return Manager


def _serialize_reproducibly(notebook: nbformat.NotebookNode) -> bytes:
    """Drop times, progress reports and widgets, which do not work once saved."""
    for node in (notebook, *notebook.cells):
        for key in ("papermill", "widgets", "execution"):
            node.metadata.pop(key, None)
    for cell in notebook.cells:
        if INJECTED_TAG in cell.metadata.tags:
            cell.id = INJECTED_TAG
        if not cell.metadata.tags:  # papermill adds the key to every cell
            del cell.metadata["tags"]
        if cell.cell_type == "code":
            cell.outputs = [
                output for output in cell.outputs if not _is_progress_report(output)
            ]
            for output in cell.outputs:
                output.get("data", {}).pop(
                    "application/vnd.jupyter.widget-view+json", None
                )
    return (nbformat.writes(notebook) + "\n").encode()


def _is_progress_report(output: nbformat.NotebookNode) -> bool:
    return output.get("name") == "stderr" and output.text.startswith(("\r", "qevo: "))
