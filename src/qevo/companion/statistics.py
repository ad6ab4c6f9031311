"""Summaries of runs, and rank tests for comparing them. Every interval is at 95%."""

import math
import warnings
from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from qevo._core.typing import Floats
from qevo._core.validation import InputError

SIGNIFICANCE = 0.05
SMALL_SAMPLE_SIZE = 20  # below this, the normal approximation is poor under ties
PERMUTATION_COUNT = 20_000  # the test is exact up to this many, as for 8 runs a side


def quartiles(curves: pd.DataFrame) -> pd.DataFrame:
    """Return the median and the quartiles of the runs, which are the columns."""
    # Values that some run had, since interpolating towards inf gives NaN.
    lower, upper = np.quantile(curves, [0.25, 0.75], axis=1, method="inverted_cdf")
    columns = {
        "lower quartile": lower,
        "median": np.median(curves, axis=1),
        "upper quartile": upper,
    }
    return pd.DataFrame(columns, curves.index)


def median_interval(values: ArrayLike) -> dict[str, float]:
    """The median and its interval; fewer than 6 runs give none (NaN)."""
    sample = _check_sample(values)
    low, high = scipy.stats.quantile_test(sample).confidence_interval()
    return {"median": float(np.median(sample)), "low": low, "high": high}


def ratio_interval(top: ArrayLike, bottom: ArrayLike, rng: int) -> dict[str, ArrayLike]:
    """The ratio of two medians, with a percentile bootstrap interval."""

    def divide_medians(first: Floats, second: Floats, axis: int = -1) -> ArrayLike:
        return np.median(first, axis) / np.median(second, axis)

    samples = (_check_sample(top), _check_sample(bottom))
    low = high = math.nan
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # for x/0
        if min(map(len, samples)) > 1:
            low, high = scipy.stats.bootstrap(
                samples, divide_medians, n_resamples=2000, method="percentile", rng=rng
            ).confidence_interval
        return {"ratio": divide_medians(*samples), "low": low, "high": high}


def apply_holm_correction(p_values: ArrayLike) -> Floats:
    """Return p-values adjusted for multiple comparisons."""
    ascending = pd.Series(p_values).sort_values()
    scaled = ascending * np.arange(len(ascending), 0, -1)
    return scaled.cummax().clip(upper=1).sort_index().to_numpy()


def compare(
    pairs: Mapping[Hashable, tuple[ArrayLike, ArrayLike]], names: list[str]
) -> pd.DataFrame:
    """Mann-Whitney tests with Holm's correction, on samples where lower is better.

    `A` is Vargha and Delaney's effect size: the probability that a run of the first beats
    one of the second. `names` are for the parts of the keys of `pairs`.
    """
    rows = [_run_rank_test(*map(_check_sample, pair)) for pair in pairs.values()]
    table = pd.DataFrame(rows, columns=["A", "p", "least p"])
    table["p"] = apply_holm_correction(table.p)
    differs = table.p < SIGNIFICANCE
    is_underpowered = table.pop("least p") * len(table) >= SIGNIFICANCE
    table["first is"] = np.select(
        [differs & (table.A > 0.5), differs, is_underpowered],
        ["better", "worse", "too few runs"],
        "no different",
    )
    return table.set_axis(pd.Index(list(pairs)).set_names(names))


def _run_rank_test(first: Floats, second: Floats) -> tuple[float, float, float]:
    """Return the effect size, p, and the lowest p that samples of these sizes allow."""
    sizes = len(first), len(second)
    has_ties = len({*first, *second}) < sum(sizes)
    method = "auto"
    if has_ties and min(sizes) < SMALL_SAMPLE_SIZE:
        method = scipy.stats.PermutationMethod(PERMUTATION_COUNT, batch=1000, rng=0)
    test = scipy.stats.mannwhitneyu(second, first, method=method)
    separated = scipy.stats.mannwhitneyu(range(-len(first), 0), range(len(second)))
    effect_size = test.statistic / math.prod(sizes)
    return effect_size, np.nan_to_num(test.pvalue, nan=1), separated.pvalue


def compute_ert(evaluations: ArrayLike, solved: ArrayLike) -> float:
    """Return the expected running time: the evaluations of all runs, per solved run."""
    solved_count = np.count_nonzero(solved)
    total = float(_check_sample(evaluations).sum())
    return total / int(solved_count) if solved_count else math.inf


def _check_sample(values: ArrayLike) -> Floats:
    sample = np.ravel(np.asarray(values, float))
    if len(sample) == 0:
        raise InputError("a sample is empty")
    if np.isnan(sample).any():
        raise InputError("a sample holds NaN; drop that run, or rank it last as inf")
    return sample
