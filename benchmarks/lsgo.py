"""guided-mas on the CEC 2013 instances: `make lsgo`, and data/study/cec2013.csv."""

import contextlib
import math
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
from cec2013 import GROUP_COUNTS, create_function
from cec2013lsgo.cec2013 import Benchmark
from study import rename_outdated_runs
from tqdm import tqdm

from qevo import qlde
from qevo.companion.storage.files import write_files_atomically

CHECKPOINTS = (120_000, 600_000, 1_000_000, 3_000_000)
SEEDS = range(3)
# name: (function number, whether the objective is its square root)
OBJECTIVES = {f"f{number}": (number, False) for number in range(1, 16)}
OBJECTIVES |= {f"sqrt f{number}": (number, True) for number in (4, 7, 8, 11)}


def load_function(number):
    """Return our implementation of a function, with the official package's data."""

    def read_data(name, dtype=float):
        path = files("cec2013lsgo") / "cdatafiles" / f"F{number}-{name}.txt"
        return np.loadtxt(path, delimiter=",").astype(dtype)

    if number not in GROUP_COUNTS:
        return create_function(number, read_data("xopt"))
    sizes = read_data("s", int)
    rotations = {size: read_data(f"R{size}") for size in set(sizes)}
    permutation = read_data("p", int) - 1
    return create_function(
        number, read_data("xopt"), permutation, sizes, read_data("w"), rotations
    )


def check_against_official_code(number, function, points):
    """Call this once in a process, since that code has globals and writes files."""
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        expected = list(map(Benchmark().get_function(number), points))
    actual = list(map(function, points))
    np.testing.assert_allclose(actual, expected, 1e-6, 1e-10, err_msg=f"f{number}")


def run_task(name, seed):
    number, is_square_root = OBJECTIVES[name]
    function, bounds = load_function(number)
    start = time.process_time()
    result = qlde.minimize(
        (lambda x: math.sqrt(function(x))) if is_square_root else function,
        bounds,
        budget=CHECKPOINTS[-1],
        checkpoints=CHECKPOINTS,
        target=0,
        rng=seed,
    )
    seconds = time.process_time() - start
    # The best point, and points from very near it to anywhere within the bounds.
    random_point = np.random.default_rng(seed).uniform(*np.transpose(bounds))
    fractions = np.array([0, *np.geomspace(1e-9, 1, 19)])[:, None]
    points = result.x + fractions * (random_point - result.x)
    check_against_official_code(number, function, points)
    return pd.DataFrame(
        {
            "function": name,
            "seed": seed,
            "evaluations": CHECKPOINTS,
            "error": result.curve,
            "groups": len(result.groups),
            "grouped variables": len(set().union(*result.groups)),
            "survey": result.spent["survey"],
            "seconds": round(seconds),
        }
    )


def add_missing_runs(path):
    """Save each run when it finishes, so that an interrupted call can be resumed."""
    tables = [pd.read_csv(path)] if path.exists() else []
    finished = {(row.function, row.seed) for t in tables for row in t.itertuples()}
    tasks = [(name, seed) for seed in SEEDS for name in OBJECTIVES]
    with ProcessPoolExecutor(max_tasks_per_child=1) as pool:
        futures = [pool.submit(run_task, *t) for t in tasks if t not in finished]
        try:
            for future in tqdm(as_completed(futures), total=len(futures)):
                tables.append(future.result())
                table = pd.concat(tables).sort_values(["seed", "evaluations"])
                table = table.set_index("function")
                table = table.loc[[name for name in OBJECTIVES if name in table.index]]
                text = table.to_csv(lineterminator="\n")
                write_files_atomically({path: text.encode()})
        finally:
            pool.kill_workers()


if __name__ == "__main__":
    path = Path(sys.argv[1])
    rename_outdated_runs(path.parent, [path.name])
    add_missing_runs(path)
    errors = pd.read_csv(path).groupby(["function", "evaluations"], sort=False).error
    print(errors.mean().unstack().to_string(float_format="{:.2e}".format))
