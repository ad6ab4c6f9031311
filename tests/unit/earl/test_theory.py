from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from qevo import earl
from qevo.earl import tree

deltas = st.fractions(0, Fraction(99, 100), max_denominator=100)


@given(st.integers(1, 60), deltas)
def test_recurrence_equals_closed_form(n, delta):
    assert earl.ideal_runtime(n, delta) == n * sum(
        (1 - delta) ** -j / j for j in range(1, n + 1)
    )


@given(st.integers(1, 300), deltas, st.data())
def test_floats_agree_with_fractions(n, delta, data):
    start = data.draw(st.integers(0, n))
    exact, rounded = (
        earl.ideal_runtime(n, delta, start),
        earl.ideal_runtime(np.int64(n), float(delta), start),
    )
    assert isinstance(exact, Fraction)
    assert isinstance(rounded, mpmath.mpf)
    assert mpmath.almosteq(
        rounded,
        mpmath.mpf(exact.numerator) / exact.denominator,
        rel_eps=1e-11,
        abs_eps=0,
    )


@pytest.mark.parametrize("delta", [0.0, 0.01, 0.3, 0.99])
def test_step_times_equal_mpmath_recurrence(delta):
    n, p, times = 2000, mpmath.mpf(delta), [0]
    for i in range(n):
        up, down = (1 - p) * (n - i) / n, p * i / n
        times.append((1 + down * times[-1]) / up)
    assert earl.step_times(n, delta) == times[1:]


@pytest.mark.parametrize("delta", [0.5, 1 - 2**-53])
def test_million_bits_do_not_overflow(delta):
    last = ((1 - mpmath.mpf(delta)) ** -(10**6) - 1) / delta
    assert abs(earl.ideal_runtime(10**6, delta, 10**6 - 1) / last - 1) < 1e-9


@pytest.mark.parametrize(("n", "delta"), [(1, 0.5), (2, 0.0), (5, 0.4), (12, 0.15)])
def test_sampled_times_have_the_exact_distribution(n, delta):
    times = earl.sample_ideal_runtimes(n, delta, runs=50_000, rng=1)
    exact = earl.ideal_progress(n, delta, 3000).solved
    assert (
        np.abs(
            np.searchsorted(np.sort(times), exact.index, side="right") / 50_000 - exact
        ).max()
        < 0.009
    )
    assert (1 - exact).sum() == pytest.approx(float(earl.ideal_runtime(n, delta)))


def test_large_runtimes_are_exponential():
    times = earl.sample_ideal_runtimes(256, 0.6, runs=5000) / float(
        earl.ideal_runtime(256, 0.6)
    )
    assert stats.kstest(times, "expon").pvalue > 0.001


@given(st.integers(1, 4), deltas, st.integers(0, 8), st.data())
def test_backward_induction_is_optimal(n, delta, depth, data):
    root = tree.Node(data.draw(st.integers(0, n)))
    rng = np.random.default_rng(data.draw(st.integers(0, 99)))
    best = tree.backward_induction(n, delta, depth)[0][root]
    assert best == tree.expected_depth(n, (root,), depth, lambda path: delta)
    assert best <= tree.expected_depth(
        n, (root,), depth, lambda path: max(delta, Fraction(int(rng.integers(5)), 4))
    )


def test_layer_contains_only_its_nodes():
    even, odd = tree.backward_induction(2, 0.25, 1)
    assert list(map(str, [*even, *odd])) == ["0", "1", "2", "0−", "0+", "1−", "1+"]
    assert (len(even), len(odd)) == (3, 4)
    assert not any(node in odd for node in [(0, ""), (-1, "+"), (2, "+")])


@pytest.mark.parametrize("delta", [Fraction(1, 4), 0.25])
def test_deep_tree_gives_twice_ideal_runtime(delta):
    root = tree.backward_induction(4, delta, 5000)[0][tree.Node(1)]
    assert isinstance(root, type(delta))
    assert root / 2 == pytest.approx(earl.ideal_runtime(4, Fraction(1, 4), start=1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: earl.ideal_runtime(4, 1), "delta must be below 1"),
        (lambda: earl.ideal_runtime(4, -0.1), "delta must be between"),
        (lambda: earl.ideal_runtime(0, 0.1), "n must be between 1 and"),
        (lambda: earl.ideal_runtime(4, 0.1, start=5), "start"),
        (lambda: earl.ideal_runtime(10**6, Fraction(1, 10)), "2,048"),
        (lambda: earl.sample_ideal_runtimes(2000, 0.6), "at most 1e300"),
        (lambda: earl.sample_ideal_runtimes(4, 0.6, runs=10**12), "GiB"),
        (lambda: list(tree.paths(4, 1, 60)), "depth must be between 0 and 18"),
        (
            lambda: tree.expected_depth(4, (tree.Node(1),), 60, len),
            "depth must leave at most",
        ),
        (lambda: tree.backward_induction(100, Fraction(1, 10), 10**4), "GiB"),
    ],
)
def test_invalid_argument_raises(call, message):
    with pytest.raises(ValueError, match=message):
        call()
