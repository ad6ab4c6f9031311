"""Notebooks as files: their names, parameters and artifacts."""

import ast
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from qevo._core.sources import compute_digest
from qevo._core.validation import InputError, option
from qevo.companion.parameters import (
    Parameter,
    ParameterValues,
    parse_cell,
    parse_parameters,
)
from qevo.companion.paths import NOTEBOOKS, ROOT, qualify_name
lazy from qevo.companion.storage.runs import Run


@dataclass(frozen=True)
class Notebook:
    path: Path

    @cached_property
    def text(self) -> str:
        """Read once, so that a save during a long command has no effect on it."""
        return self.path.read_text("utf-8-sig")

    @cached_property
    def content(self) -> dict:
        try:
            return json.loads(self.text)
        except ValueError as error:
            raise InputError(f"{self.path} is not a notebook: {error}") from None

    @cached_property
    def code_cells(self) -> list[tuple[str, list[str]]]:
        """The source and the tags of each."""
        return [
            ("".join(cell["source"]), cell["metadata"].get("tags", []))
            for cell in self.content.get("cells", [])
            if cell["cell_type"] == "code"
        ]

    @property
    def code_digest(self) -> str:
        return compute_digest(repr(self.code_cells))

    @cached_property
    def name(self) -> str:
        """The name that it saves under, which a copy shares with its original."""
        for argument in self._find_first_arguments("Report"):
            if isinstance(argument, ast.Constant):
                return str(argument.value)
        raise InputError(f'{self.path} has no kit.Report("name")')

    @property
    def is_original(self) -> bool:
        return self.path.resolve() == NOTEBOOKS / f"{self.name}.ipynb"

    @property
    def reference(self) -> Run:
        """The reference results that are saved under its name."""
        return Run(ROOT, self.name)

    @property
    def is_unedited(self) -> bool:
        """Whether it is the project's notebook, as the reference results record it."""
        recorded_digest = self.reference.manifest.get("notebook")
        return self.is_original and self.code_digest == recorded_digest

    @property
    def parameters(self) -> dict[str, Parameter]:
        cells = [source for source, tags in self.code_cells if "parameters" in tags]
        return parse_parameters(cells[0]) if cells else {}

    @property
    def items(self) -> list[str]:
        """Its artifacts, by their qualified names."""
        arguments = self._find_first_arguments("report.figure", "report.table")
        return [
            qualify_name(self.name, ast.unparse(argument)) for argument in arguments
        ]

    def describe_failure(self, cell_number: int, cause: str) -> str:
        cause = cause.removeprefix("InputError: ")
        return f"{self.name} stopped in code cell {cell_number}: {cause}"

    def _find_first_arguments(self, *function_names: str) -> Iterator[ast.expr]:
        for source, _ in self.code_cells:
            if any(name in source for name in function_names):  # parsing is slow
                for node in ast.walk(parse_cell(source)):
                    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(
                        function_names
                    ):
                        yield from node.args[:1]


@cache
def list_notebooks() -> dict[str, Notebook]:
    """Return the project's notebooks by name, without any copies among them."""
    notebooks = {}
    for notebook in map(Notebook, sorted(NOTEBOOKS.rglob("*.ipynb"))):
        with suppress(InputError):
            if notebook.is_original:
                notebooks[notebook.name] = notebook
    return notebooks


def find_notebook(name: str) -> Notebook:
    """Find it by its name, as in earl/02_table_1, or by the path of any notebook."""
    if name.endswith(".ipynb") and Path(name).is_file():
        return Notebook(Path(name))
    notebooks = list_notebooks()
    name = name.removeprefix("notebooks/").removesuffix(".ipynb")
    option("notebook", name, notebooks)
    return notebooks[name]


def find_artifact(item: str) -> tuple[Notebook, str]:
    """Return the notebook and the short name of `PAPER/NAME` or `NOTEBOOK.ipynb:NAME`."""
    path, separator, name = item.rpartition(".ipynb:")
    if separator:
        return find_notebook(f"{path}.ipynb"), Path(name).stem
    notebooks = {
        **dict.fromkeys(notebook.items, notebook)
        for notebook in list_notebooks().values()
    }
    item = Path(item.removeprefix("figures/") or "?").with_suffix("").as_posix()
    item = {Path(name).name: name for name in notebooks}.get(item, item)
    option("figure or table", item, notebooks)
    return notebooks[item], Path(item).name


def convert_parameters(
    notebooks: list[Notebook], values: ParameterValues
) -> list[ParameterValues]:
    """Return, for each notebook, those of `values` that it declares."""
    declared = {**notebook.parameters for notebook in notebooks}
    for name in values:
        option("parameter", name, declared)
    return [
        {
            name: parameter.convert_value(values[name])
            for name, parameter in notebook.parameters.items()
            if name in values
        }
        for notebook in notebooks
    ]
