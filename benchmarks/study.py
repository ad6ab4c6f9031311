"""The CEC 2008 study behind `qlde/05_state_of_the_art`, too long for a notebook.

Each method's settings are chosen on the design seeds, then run on the reported ones.
"""

import json
import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import click
import pandas as pd
from tqdm import tqdm

from qevo import qlde
from qevo._core.parallel import map_runs
from qevo._core.sources import compute_digest
from qevo.companion.paths import DATA, SOURCE_DIGEST
from qevo.companion.storage.files import write_files_atomically
from qevo.guided_mas import OPERATOR_NAMES
from qevo.qlde.tuning import DESIGN_SEEDS, candidates


def create_candidates(method: str, **fixed: Any) -> list[dict[str, Any]]:
    return [{"method": method, **fixed, **pair} for pair in candidates(method)]


DIMENSION = 1000
CHECKPOINTS = (50_000, 500_000, 5_000_000)
REPORTED_SEEDS = range(100, 125)
# Smaller errors tie in every comparison, and pursuing them would take most of the time.
GUIDED_MAS = {"method": "guided-mas", "target": 1e-10}
CANDIDATES: dict[str, list[dict[str, Any]]] = {
    "DE": create_candidates("de"),
    "QL-DE": create_candidates("ql-de"),
    "QL-DE-MAS, retiring": create_candidates("ql-de-mas", hold=1),
    "QL-DE-MAS": create_candidates("ql-de-mas", hold=math.inf),
    "guided-mas (ours)": [GUIDED_MAS],
    "random choice": [GUIDED_MAS | {"policy": "random"}],
    "best fixed choice": [GUIDED_MAS | {"policy": name} for name in OPERATOR_NAMES],
    "QL-DE-MAS, exchange": create_candidates("ql-de-mas", exchange=True),
}
KEYS = ["algorithm", "settings", "function", "seed"]
FILES = ("design.csv", "runs.csv")


def run_tasks(tasks: pd.DataFrame, checkpoints: tuple[int, ...]) -> pd.DataFrame:
    """Return a row for each task and checkpoint. The seed draws the optimum and the run."""

    def run_task(task: dict[str, Any]) -> list[dict[str, Any]]:
        problem = qlde.cec2008(task["function"], DIMENSION, rng=task["seed"])
        result = qlde.minimize(
            problem,
            problem.bounds,
            rng=task["seed"],
            budget=checkpoints[-1],
            checkpoints=checkpoints,
            **{"target": 0} | json.loads(task["settings"]),
        )
        return [
            task | {"evaluations": evaluations, "error": error}
            for evaluations, error in zip(checkpoints, result.curve, strict=True)
        ]

    results = map_runs(run_task, tasks[KEYS].to_dict("records"), compiled=True)
    return pd.DataFrame([row for rows in results for row in rows])


def select_settings(design: pd.DataFrame) -> pd.Series:
    """Return each algorithm's settings with the best mean rank over functions and seeds."""
    ranks = design.groupby(["algorithm", "function", "seed"]).error.rank()
    means = ranks.groupby([design.algorithm, design.settings]).mean()
    return means.groupby("algorithm").idxmin().str[1]


def add_missing_runs(
    path: Path, pairs: list[tuple[str, str]], seeds: range, checkpoints: tuple[int, ...]
) -> pd.DataFrame:
    """Add to `path` the runs that it lacks, for these algorithms and settings."""
    for pair, function in tqdm(list(product(pairs, qlde.CEC2008)), desc=path.name):
        stored = [pd.read_csv(path, dtype={"error": str})] if path.exists() else []
        finished = {tuple(key) for table in stored for key in table[KEYS].to_numpy()}
        required = [(*pair, function, seed) for seed in seeds]
        if missing := [key for key in required if key not in finished]:
            new = run_tasks(pd.DataFrame(missing, columns=KEYS), checkpoints)
            text = pd.concat([*stored, new]).to_csv(index=False, lineterminator="\n")
            write_files_atomically({path: text.encode()})
    return pd.read_csv(path)


def rename_outdated_runs(directory: Path, names: Sequence[str] = FILES) -> None:
    """Only runs made by the current source may be resumed, or count as a match."""
    digest_file = directory / "code.txt"
    if digest_file.exists() and digest_file.read_text() == SOURCE_DIGEST:
        return
    for path in (directory / name for name in names):
        if path.exists():
            path.replace(
                path.with_stem(f"{path.stem}-{compute_digest(path.read_bytes())}")
            )
    write_files_atomically({digest_file: SOURCE_DIGEST.encode()})


@click.command()
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
def main(directory: Path) -> None:
    """Redo the study in DIRECTORY, or resume it, and compare it with the stored one."""
    if directory.resolve() == DATA / "study":
        raise click.ClickException("that is the stored study; choose another directory")
    rename_outdated_runs(directory)
    pairs = [
        (name, json.dumps(settings))
        for name in CANDIDATES
        for settings in CANDIDATES[name]
    ]
    design = add_missing_runs(
        directory / "design.csv", pairs, DESIGN_SEEDS, CHECKPOINTS[1:2]
    )
    selected = [(name, select_settings(design)[name]) for name in CANDIDATES]
    add_missing_runs(directory / "runs.csv", selected, REPORTED_SEEDS, CHECKPOINTS)
    for name in FILES:
        if (directory / name).read_text() != (DATA / "study" / name).read_text():
            raise click.ClickException(
                f"{directory / name} differs from the stored file"
            )
    click.echo("The study matches data/study.")


if __name__ == "__main__":
    main()
