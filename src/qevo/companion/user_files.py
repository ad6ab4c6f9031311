"""A user's files: a function named as `my_file.py:my_function`, or a CSV table."""

import csv
import importlib
import io
import sys
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import pandas as pd

from qevo._core.sources import is_user_module
from qevo._core.typing import Function
from qevo._core.validation import InputError, option

_STANDARD_LIBRARY = str(Path(sys.base_prefix, sys.platlibdir))
_imported_names: set[str] = set()  # of the user modules that earlier loads imported


def load_function(
    reference: str, modules: dict[Path, ModuleType] | None = None
) -> Function:
    """Run the file in `reference`, unless `modules` has it, and return the function."""
    file, _, name = reference.rpartition(":")
    if not file:
        raise InputError(
            f"there is no function {reference!r}; run the cell that defines it, "
            "or name one as my_file.py:my_function"
        )
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"there is no file {file} in {Path.cwd()}")
    modules = {} if modules is None else modules
    if path not in modules:
        _unload_modules(path.parent, modules)
        modules |= _execute_file(path)
    functions = {key: f for key, f in vars(modules[path]).items() if callable(f)}
    option(f"function in {path.name}:", name, functions)
    return functions[name]


def _unload_modules(directory: Path, current: dict[Path, ModuleType]) -> None:
    """Make the next import run the user's files again, except the `current` siblings."""
    sibling_names = {path.stem for path in directory.iterdir()}
    for name, module in list(sys.modules.items()):
        is_affected = name in _imported_names or name.partition(".")[0] in sibling_names
        if is_affected and is_user_module(module):
            del sys.modules[name]
    for path, module in current.items():
        package = directory / module.__name__.partition(".")[0]
        if path.parent == directory or path.is_relative_to(package):
            sys.modules.setdefault(module.__name__, module)


def _execute_file(path: Path) -> dict[Path, ModuleType]:
    """Run it as `python path` would. Return it, and the user modules that it imported."""
    # Its siblings precede the working directory, but not the standard library.
    standard = takewhile(lambda entry: entry.startswith(_STANDARD_LIBRARY), sys.path)
    sys.path[:] = dict.fromkeys([*standard, str(path.parent), *sys.path])
    importlib.invalidate_caches()

    # Under its own name if that is free, since numba's cache records the name.
    is_taken = path.stem in sys.modules or path.stem in sys.stdlib_module_names
    module = ModuleType(f"_user_{path.stem}" if is_taken else path.stem)
    module.__file__ = str(path)
    earlier_names = set(sys.modules)
    sys.modules[module.__name__] = module
    # Cached bytecode would miss an edit of the same size within the same second.
    with patch.multiple(sys, argv=[str(path)], dont_write_bytecode=True):
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    names = {
        name
        for name in sys.modules.keys() - earlier_names
        if is_user_module(sys.modules[name])
    }
    _imported_names.update(names)
    imported = {
        Path(str(sys.modules[name].__file__)): sys.modules[name] for name in names
    }
    return imported | {path: module}


def read_table(path: str | Path) -> pd.DataFrame:
    """Read a UTF-8, comma-separated file with one header row, and skip blank rows.

    Any other layout raises InputError, since pandas would misread it silently.
    """
    try:
        return _parse_table(Path(path).read_text("utf-8-sig"))
    except UnicodeDecodeError:
        problem = "it is not UTF-8"
    except (InputError, csv.Error) as error:
        problem = str(error)
    raise InputError(
        f"cannot read {path}: {problem}. Save it as CSV UTF-8 with commas, decimal "
        "points and one header row, or use pandas.read_csv with options"
    )


def _parse_table(text: str) -> pd.DataFrame:
    reader = csv.reader(io.StringIO(text), skipinitialspace=True, strict=True)
    rows = {}
    for row in reader:
        if "".join(row).strip():
            rows[reader.line_num] = [cell.strip() for cell in row]
    if not rows:
        raise InputError("it is empty")
    header = rows.pop(min(rows))
    if "\0" in text or (len(header) == 1 and set(header[0]) & set(";\t|")):
        raise InputError(
            f"the header {header[0]!r:.60} has another separator or encoding"
        )
    for line_number, row in rows.items():
        if len(row) != len(header):
            raise InputError(
                f"line {line_number} has {len(row)} fields, but the first row has {len(header)}"
            )
    table = pd.DataFrame(rows.values(), rows.keys(), header, dtype=str)
    table = table.loc[:, (table.columns != "") | (table != "").any()]
    names = table.columns
    if "" in names[1:] or names.has_duplicates or _find_numeric_cells(names).all():
        raise InputError(
            f"the first row, {header!r:.60}, is not a header of distinct names"
        )
    return table.apply(_convert_column).reset_index(drop=True)


def _find_numeric_cells(cells: pd.Series | pd.Index) -> pd.Series:
    return pd.to_numeric(cells, errors="coerce").notna()


def _convert_column(cells: pd.Series) -> pd.Series:
    """Convert to numbers or booleans if every cell is one, or is a missing value."""
    content = io.StringIO(cells.to_csv(index=False, header=False))
    values = pd.read_csv(content, names=["value"]).value.set_axis(cells.index)
    if values.dtype != "str":
        return values
    values = values.dropna()
    without_symbols = values.str.replace("[−,%$€£'\\s]", "", regex=True)
    if _find_numeric_cells(without_symbols).mean() >= 0.5:
        invalid = values[~_find_numeric_cells(values)]
        raise InputError(
            f"{invalid.iloc[0]!r} at line {invalid.index[0]} is not a plain number, "
            f"in the numeric column {cells.name!r}"
        )
    return cells.where(cells != "")
