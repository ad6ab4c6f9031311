"""Parameters: those that a cell declares, and the conversion of typed text to values."""

import ast
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
lazy from IPython.core.inputtransformer2 import TransformerManager
lazy from pydantic import ConfigDict, TypeAdapter

from qevo._core.validation import MAX_EXACT_INTEGER, InputError, option

type ParameterValues = dict[str, object]  # by name

_SCALAR_TYPES = {"int": int, "float": float, "bool": bool, "str": str}
_THOUSANDS_WITH_DOT = re.compile(r"\b[1-9]\d{0,2}\.\d{3}\b")
_SEPARATING_TABS = re.compile(rb"(?m)(?<=:)\t+|\t+(?=#|\r?$)")


@dataclass(frozen=True)
class Parameter:
    name: str
    annotation: str = ""
    default: str = ""  # as written, such as `1 / 4`
    comment: str = ""

    def convert_value(self, value: Any) -> object:
        """Return `value` as the annotated type. In text, `1e5` is an integer too."""
        scalar = _SCALAR_TYPES.get(
            self.annotation.removeprefix("list[").removesuffix("]")
        )
        is_integer = scalar is int or (not scalar and self.default.isdigit())
        if is_integer and _THOUSANDS_WITH_DOT.search(str(value)):
            raise InputError(
                f"{self.name} is an integer, so {value} is ambiguous; omit the dot"
            )
        with suppress(ValueError, YAMLError):
            if scalar is None:
                return self._convert_untyped_value(value)
            value = convert_to_builtin_types(value)
            if not self.annotation.startswith("list["):
                return _convert_scalar(value, scalar)
            items = _load_yaml(value) if isinstance(value, str) else value
            if not isinstance(items, list):
                items = [] if items is None else [items]
            if items or self.default == "[]":
                return [_convert_scalar(item, scalar) for item in items]
        expected = f"of type {self.annotation}, " if scalar else ""
        raise InputError(
            f"{self.name} must be {expected}like {self.default}, not {value!r}"
        )

    def _convert_untyped_value(self, value: object) -> object:
        """Without a type, text stays text only if the default is text."""
        if isinstance(value, list):
            return list(map(self._convert_untyped_value, value))
        is_text = self.default.lstrip("[(f").startswith(("'", '"'))
        if self.default and not is_text and isinstance(value, str):
            value = _load_yaml(value, "safe")
        if (
            isinstance(value, float)
            and value % 1 == 0
            and 1000 <= value < MAX_EXACT_INTEGER
        ):
            return int(value)  # a count, written as 1e4
        return value


def _convert_scalar(value: object, scalar: type) -> object:
    if callable(value):  # a function, where its name is expected
        return value
    if value is None and scalar is str:
        return ""
    if isinstance(value, str) and scalar is not str:
        value = _load_yaml(value, "safe")
    if isinstance(value, bool) and scalar is not bool:
        value = str(value)  # or pydantic would accept it as 1
    return _get_validator(scalar).validate_python(value)


@cache
def _get_validator(scalar: type) -> TypeAdapter:
    return TypeAdapter(scalar, config=ConfigDict(coerce_numbers_to_str=True))


def convert_to_builtin_types(value: Any) -> object:
    """Convert NumPy values to Python's, and sequences to lists."""
    if isinstance(value, list | tuple | range):
        return list(map(convert_to_builtin_types, value))
    return value.tolist() if hasattr(value, "tolist") else value


def _load_yaml(text: str | bytes, loader: str = "base") -> object:
    """Parse YAML 1.2. The "base" loader leaves every scalar as it was typed."""
    return YAML(typ=loader, pure=True).load(text)


def parse_list(name: str, text: str) -> list[object]:
    """Return the items of "[1, 2, 3]", each as it was typed."""
    with suppress(YAMLError):
        items = _load_yaml(text)
        if isinstance(items, list) and items:
            return items
    raise InputError(f'give the values of {name} like "[1, 2, 3]", not {text!r}')


def read_parameter_file(path: Path) -> ParameterValues:
    """Return a YAML file's values as they were typed, and None for a null."""
    content = _SEPARATING_TABS.sub(b" ", path.read_bytes())
    try:
        values = _load_yaml(content)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        location = f", line {mark.line + 1}" if mark else ""
        problem = " ".join(str(getattr(error, "problem", error)).split())
        raise InputError(f"{path}{location}: {problem}") from None
    if not values:
        return {}
    if not isinstance(values, dict):
        raise InputError(
            f"{path} must hold one `name: value` on each line, with a space after the colon"
        )
    nodes = YAML(typ="safe", pure=True).compose(content).value
    return values | {
        key.value: None for key, node in nodes if node.tag.endswith(":null")
    }


@cache
def parse_cell(source: str) -> ast.Module:
    """Parse a code cell, which may have IPython magics. Invalid code is empty."""
    with suppress(SyntaxError):
        return ast.parse(source)
    with suppress(SyntaxError):  # a cell magic becomes a line magic
        return ast.parse(
            TransformerManager().transform_cell(source.replace("%%", "%", 1))
        )
    return ast.parse("")


@cache
def parse_parameters(source: str) -> dict[str, Parameter]:
    """Return the names that a cell assigns at its top level, without running it."""
    parameters = {}
    for statement in parse_cell(source).body:
        match statement:
            case ast.AnnAssign(target, annotation_node, ast.expr() as default):
                targets: list[ast.expr] = [target]
                annotation = ast.unparse(annotation_node)
            case ast.Assign(targets, default):
                annotation = ""
            case _:
                continue
        last_line = source.splitlines()[(statement.end_lineno or 0) - 1]
        comment = last_line.partition("  # ")[2]
        for node in ast.walk(ast.Tuple(targets)):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                parameters[node.id] = Parameter(
                    node.id, annotation, ast.unparse(default), comment
                )
    return parameters


def find_declared_parameters(
    history: list[str], setup_cell_count: int
) -> dict[str, Parameter]:
    """Return what the setup cells assign, and what later runs of those cells add.

    The kernel's history is the only source, so an unsaved or renamed notebook works.
    """
    parameters: dict[str, Parameter] = {}
    for index, source in enumerate(history):
        assigned = parse_parameters(source)
        if index < setup_cell_count or assigned.keys() & parameters:
            for name, parameter in assigned.items():
                # An injected `n = "1e3"` must not remove the type of `n: int`.
                if parameter.annotation or name not in parameters:
                    parameters[name] = parameter
    return parameters


def check_injected_names(history: list[str]) -> None:
    """papermill only warns of an unknown name, so check the cell that it injected."""
    *earlier, previous, _ = ["", "", *history]
    declared = find_declared_parameters(earlier, len(earlier))
    injected = parse_parameters(previous).values()
    is_handwritten = any(parameter.annotation for parameter in injected)
    if declared and previous.startswith("# Parameters\n") and not is_handwritten:
        for parameter in injected:
            option("parameter", parameter.name, declared)
