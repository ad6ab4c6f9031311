"""guided-mas on increasing transforms of one function, for docs/methods.md."""

import math

import numpy as np
from timing import print_table

from qevo import qlde

SEEDS = range(100, 111)  # the method was designed on seeds below 100
TRANSFORMS = {
    "f": float,
    "√f": math.sqrt,
    "log(1 + f)": math.log1p,
    "f²": lambda value: value * value,
    "f + 10⁶": lambda value: value + 1e6,
}


def run_transformed(transform, seed):
    """Return the evaluations until f is 1e-8, and whether the groups are the true ones."""
    problem = qlde.rotated_groups([20] * 10, rng=seed)
    result = qlde.minimize(
        lambda x: transform(problem(x)),
        problem.bounds,
        budget=500_000,
        target=transform(1e-8),
        rng=seed,
    )
    return result.nfev, sorted(result.groups) == sorted(problem.groups)


if __name__ == "__main__":
    rows = []
    for name, transform in TRANSFORMS.items():
        runs = [run_transformed(transform, seed) for seed in SEEDS]
        counts, is_exact = np.transpose(runs)
        rows.append(
            [name, f"{np.median(counts):,.0f}", f"{max(counts):,}", sum(is_exact)]
        )
    print_table("Transforms", ["Objective", "Median", "Worst", "Exact groups"], rows)
