"""Short runs of every algorithm, for comparing results between execution modes."""

import sys

from qevo import earl, qlde
from qevo.qlde.methods import METHODS


def run_guided_mas():
    """Use the grouping, every operator and a restart, and end above 0."""
    problem = qlde.rotated_groups((3, 4, 5), loners=2, rugged=True, rng=1)
    return qlde.minimize(problem, problem.bounds, "guided-mas", budget=8000, rng=0)


def collect_results(short=False):
    """Return all results. With `short`, the runs are small enough to run uncompiled."""
    size, budget = (5, 2500) if short else (21, 15_000)
    results = run_guided_mas().x.tolist()
    for name in qlde.CEC2008:
        problem = qlde.cec2008(name, size, rng=1)
        for method in METHODS:
            runs = qlde.repeat(
                problem, problem.bounds, method, runs=1 if short else 2, budget=budget
            )
            results += runs.values.tolist()
    options = {
        "n": 16,
        "epsilon": 0.2,
        "runs": 9,
        "budget": 3000,
        "mutation": "standard",
        "start": "random",
    }
    results += earl.simulate(
        earl.h_iff, [earl.h_iff_0, earl.zero_max], **options
    ).iterations.tolist()
    return results + earl.sample_ideal_runtimes(12, 0.3, runs=600).tolist()


if __name__ == "__main__":
    print(collect_results(short="--short" in sys.argv))
