"""Equal tuning effort for each method of the paper: a grid search on held-out seeds."""

from itertools import product

lazy import pandas as pd

from qevo._core.validation import InputError
from qevo.problems.cec2008 import CEC2008, cec2008
from qevo.qlde.optimize import repeat

DESIGN_SEEDS = range(1000, 1003)


def candidates(method: str) -> list[dict]:
    """Return the nine settings that `tune` compares."""
    if method in ("q-learning", "q-learning-mas"):
        pairs = product((5, 9, 17), (0.01, 0.1, 0.3))
        return [{"grid": grid, "epsilon": epsilon} for grid, epsilon in pairs]
    if method in ("de", "ql-de", "ql-de-mas"):
        rates = product((0.4, 0.6, 0.9), (0.1, 0.5, 0.9))
        return [{"F": F, "CR": CR} for F, CR in rates]
    raise InputError(
        "method must be one of the paper's five (de, q-learning, ql-de, "
        f"q-learning-mas, ql-de-mas), not {method!r}"
    )


def tune(method: str, dimension: int, budget: int, **options: object) -> dict:
    """Return the candidate with the best mean rank on the six CEC 2008 functions.

    All candidates have three runs on each function, with the same three optima.
    `options` are passed to `repeat`.
    """
    settings = candidates(method)
    keywords: dict = dict(runs=len(DESIGN_SEEDS), rng=DESIGN_SEEDS[0], redraw=True)
    keywords.update(options, budget=budget, checkpoints=[])  # only final errors count
    ranks = []
    for name in CEC2008:
        problem = cec2008(name, dimension)
        errors = [
            repeat(problem, problem.bounds, method, **keywords, **setting).values
            for setting in settings
        ]
        ranks.append(pd.DataFrame(errors).rank())
    return settings[pd.concat(ranks, axis=1).mean(axis=1).argmin()]
