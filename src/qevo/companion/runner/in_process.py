"""A notebook's definitions in this process, so that one artifact can be made alone.

Its cells run as a dry run, in which the report registers artifacts and computes none.
"""

import sys

from IPython import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

from qevo._core.validation import InputError
from qevo.companion.runner.notebooks import Notebook
from qevo.companion.session import DRY_RUN, SESSIONS, Session


def load_session(notebook: Notebook, parameters: dict[str, object]) -> Session:
    """The session is valid until the next one is loaded."""
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.reset()
    # As in a kernel, a cell can import from the working directory.
    if "" not in sys.path:
        sys.path.append("")
    shell.push({DRY_RUN: True, "__session__": str(notebook.path)})
    for cell_number, (source, tags) in enumerate(notebook.code_cells, start=1):
        if "exercise" in tags:
            continue
        with capture_output():
            result = shell.run_cell(source, store_history=True)
        if error := result.error_before_exec or result.error_in_exec:
            cause = f"{type(error).__name__}: {error}"
            raise InputError(notebook.describe_failure(cell_number, cause))
        if "parameters" in tags:
            shell.push(parameters)
    return shell.user_ns[SESSIONS][notebook.name]
