"""One table from many saved runs."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from qevo._core.validation import InputError, option
from qevo.companion.storage.csv_format import SerializedTable
from qevo.companion.storage.files import read_json
from qevo.companion.storage.runs import Run
from qevo.companion.storage.store import TIME_FORMAT


class SavedTable(NamedTuple):
    time: tuple[bool, float]  # format 2 archived runs without a time; those come first
    parameters: dict[str, object]
    data: SerializedTable


def collect(folder: str | Path, name: str, all_runs: bool = False) -> pd.DataFrame:
    """Return the table `name` from the runs under `folder`, with their parameters.

    Each set of parameters gives its newest run; `all_runs` adds the superseded ones, in
    time order. The column `run` numbers the runs. A list becomes a tuple, and a
    parameter whose name the table already uses becomes "NAME (parameter)".
    """
    directory = Path(folder).expanduser().resolve()
    if not directory.is_dir():
        raise InputError(f"there is no directory {directory}")
    paper, _, name = name.removesuffix(".csv").rpartition("/")
    newest: dict[str, SavedTable] = {}
    history = []
    for saved in sorted(
        _find_tables(directory, name, paper), key=lambda saved: saved.time
    ):
        key = repr(saved.parameters)
        if key not in newest or newest[key].data.content != saved.data.content:
            newest[key] = saved
            history.append(saved)
    if not history:
        markers = directory.rglob("parameters.json")
        names = {
            path.stem for marker in markers for path in marker.parent.glob("*.csv")
        }
        if others := sorted(names - {name}):
            option("table", name, others)
        raise InputError(f"there is no run with a table {name!r} under {directory}")
    runs = history if all_runs else [newest[key] for key in sorted(newest)]
    tables = [_label_table(saved, index) for index, saved in enumerate(runs)]
    return pd.concat(tables, ignore_index=True)


def _find_tables(directory: Path, name: str, paper: str) -> Iterator[SavedTable]:
    for path in directory.rglob(f"{name}.csv"):
        is_staged = any(part[0] == "." for part in path.relative_to(directory).parts)
        if is_staged or f"/{paper}" not in path.as_posix():
            continue
        marker = path.with_name("parameters.json")
        if marker.exists():
            root, _, notebook = path.parent.as_posix().rpartition("/data/results/")
            provenance = Run(Path(root), notebook).read_provenance(name)
            parameters = read_json(marker)
        else:
            root = path.as_posix().rpartition("/figures/")[0]
            provenance = read_json(path.with_suffix(".json"))
            if "text columns" not in provenance:  # it is not an export either
                continue
            parameters = provenance["parameters"]
        data = SerializedTable(path.read_bytes(), provenance.get("text columns", ()))
        yield SavedTable(_get_time(Path(root), path), parameters, data)


def _get_time(root: Path, table: Path) -> tuple[bool, float]:
    try:
        return True, datetime.strptime(root.name, TIME_FORMAT).timestamp()
    except ValueError:
        is_latest = "runs" not in root.parts[-4:-2]
        return is_latest, table.stat().st_mtime


def _label_table(saved: SavedTable, run_index: int) -> pd.DataFrame:
    table = saved.data.parse_table()
    for name, value in {**saved.parameters, "run": run_index}.items():
        column = f"{name} (parameter)" if name in table else name
        cell = tuple(value) if isinstance(value, list) else value
        table[column] = [cell] * len(table)
    return table
