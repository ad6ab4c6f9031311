"""An interrupted run loses nothing, and a journal never answers for another objective."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest

from qevo import qlde
from qevo.qlde.journal import REVISIONS

BOUNDS = [(-2, 3)] * 3
METHODS = ["de", "q-learning", "ql-de", "q-learning-mas", "ql-de-mas", "guided-mas"]
SAMPLE_SIZE = 10  # evaluations that check a journal on resume
RELEASED_JOURNALS = Path(__file__).parents[2] / "fixtures/format_2/journals"


def run_random_search(fun, bounds, budget, rng):
    while True:
        fun(rng.uniform(*bounds.T))


every_method = pytest.mark.parametrize("method", [*METHODS, run_random_search])


class Sphere:
    """Records its values, and raises `error` after `call_limit` calls."""

    def __init__(self, call_limit=-1, error=KeyboardInterrupt, center=1.0):
        self.call_limit = call_limit
        self.error = error
        self.center = center
        self.values = []

    def __call__(self, x):
        if len(self.values) == self.call_limit:
            raise self.error
        self.values.append(float(np.sum((x - self.center) ** 2)))
        return self.values[-1]


def run_minimize(fun, method="de", bounds=BOUNDS, budget=600, rng=0, **options):
    return qlde.minimize(fun, bounds, method, budget=budget, rng=rng, **options)


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "run.csv"


@every_method
@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_exception_carries_partial_result(method, error):
    sphere = Sphere(call_limit=123, error=error)
    with pytest.raises(error) as caught:
        run_minimize(sphere, method)
    result = caught.value.result
    assert (result.nfev, result.success) == (123, False)
    assert result.fun == min(sphere.values) == Sphere()(result.x)
    assert np.array_equal(np.isnan(result.curve), result.checkpoints > 123)


def test_numba_exception_carries_partial_result():
    @numba.njit
    def raise_near_optimum(x):
        if x @ x < 0.01:
            raise ValueError("diverged")
        return x @ x

    with pytest.raises(ValueError, match="diverged") as caught:
        run_minimize(raise_near_optimum, budget=10_000)
    assert 0.01 <= caught.value.result.fun < 1


def test_interrupted_repeat_keeps_finished_runs():
    with pytest.raises(KeyboardInterrupt) as caught:
        qlde.repeat(Sphere(call_limit=250), BOUNDS, "de", runs=5, budget=100)
    runs = caught.value.result
    expected = qlde.repeat(Sphere(), BOUNDS, "de", runs=2, budget=100)
    assert runs.curves.equals(expected.curves)
    assert [result.nfev for result in runs.unfinished] == [50]


@every_method
def test_resumed_run_equals_uninterrupted_run(method, journal):
    with pytest.raises(KeyboardInterrupt):
        run_minimize(Sphere(call_limit=123), method, journal=journal)
    sphere = Sphere()
    resumed = run_minimize(sphere, method, journal=journal)
    assert len(sphere.values) == SAMPLE_SIZE + 600 - 123
    np.testing.assert_equal(dict(resumed), dict(run_minimize(Sphere(), method)))
    table = pd.read_csv(journal, comment="#")
    assert table.shape == (600, 4)
    assert table.value.min() == resumed.fun


@pytest.mark.parametrize("lost_byte_count", [1, 7, 40])
def test_incomplete_last_row_is_evaluated_again(journal, lost_byte_count):
    run_minimize(Sphere(), journal=journal)
    content = journal.read_bytes()
    journal.write_bytes(content[:-lost_byte_count])
    sphere = Sphere()
    run_minimize(sphere, journal=journal)
    assert len(sphere.values) == SAMPLE_SIZE + 1
    assert journal.read_bytes() == content


def test_unseeded_run_takes_seed_from_journal(journal):
    first = run_minimize(Sphere(), rng=None, journal=journal)
    sphere = Sphere()
    options = {"budget": 700, "checkpoints": [600]}
    extended = run_minimize(sphere, rng=None, journal=journal, **options)
    assert len(sphere.values) == SAMPLE_SIZE + 100
    assert extended.curve[0] == first.fun


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fun": Sphere(center=1.5)}, "another objective"),
        ({"fun": lambda x: np.nan}, "another objective"),
        ({"bounds": [(-2, 4)] * 3}, "bounds"),
        ({"method": "ql-de"}, "method"),
        ({"rng": 1}, "seed"),
        ({"F": 0.6}, "other points"),
    ],
)
def test_journal_of_another_problem_is_rejected(journal, change, message):
    run_minimize(Sphere(), journal=journal)
    content = journal.read_bytes()[:-3]
    journal.write_bytes(content)
    with pytest.raises(ValueError, match=message):
        run_minimize(**{"fun": Sphere(), "journal": journal} | change)
    assert journal.read_bytes() == content


def test_changed_data_file_is_rejected(journal, tmp_path):
    def compute_cost(x, path):
        return np.sum((x - float(path.read_text())) ** 2)

    path = tmp_path / "target.txt"
    path.write_text("1")
    run_minimize(compute_cost, args=(path,), journal=journal)
    path.write_text("2")
    with pytest.raises(ValueError, match="another objective"):
        run_minimize(compute_cost, args=(path,), journal=journal)


def test_relaxed_penalty_is_rejected_although_best_value_is_unchanged(journal):
    def compute_cost(x, limit):
        return np.sum((x - 2) ** 2) + 1e3 * max(0.0, x[0] - limit)

    result = run_minimize(compute_cost, args=(0,), budget=3000, journal=journal)
    assert compute_cost(result.x, 2.5) == result.fun
    with pytest.raises(ValueError, match="another objective"):
        run_minimize(compute_cost, args=(2.5,), budget=3000, journal=journal)


def test_best_row_of_shorter_run_is_verified(journal):
    run_minimize(Sphere(), journal=journal)
    short = run_minimize(Sphere(), budget=300)

    def compute_cost(x):
        return Sphere()(x) + np.array_equal(x, short.x)

    with pytest.raises(ValueError, match="another objective"):
        run_minimize(compute_cost, budget=300, journal=journal)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(("additive", "relative"), [(0.01, 0), (0, 0.01)])
def test_noisy_objective_resumes_unless_changed(journal, seed, additive, relative):
    noise = np.random.default_rng(seed)

    def compute_cost(x, center):
        value = np.sum((x - center) ** 2)
        return value + (additive + relative * value) * noise.normal()

    first = run_minimize(compute_cost, args=(1,), journal=journal)
    assert run_minimize(compute_cost, args=(1,), journal=journal).fun == first.fun
    with pytest.raises(ValueError, match="another objective"):
        run_minimize(compute_cost, args=(2,), journal=journal)


def test_concurrent_runs_write_one_valid_journal(journal):
    def run_with_budget(budget):
        return run_minimize(Sphere(), budget=budget, journal=journal).fun

    budgets = [3000, 2000, 4000]
    with ThreadPoolExecutor(3) as executor:
        values = list(executor.map(run_with_budget, budgets))
    assert values == [run_minimize(Sphere(), budget=budget).fun for budget in budgets]
    assert len(pd.read_csv(journal, comment="#")) == 4000


@pytest.mark.parametrize(
    "text", ["my,data\n1,2\n", "no newline", "# qevo journal 3\n\n"]
)
def test_other_file_is_not_modified(journal, text):
    journal.write_text(text)
    with pytest.raises(ValueError, match="not a journal"):
        run_minimize(Sphere(), journal=journal)
    assert journal.read_text() == text


def test_damaged_line_is_named(journal):
    run_minimize(Sphere(), journal=journal)
    lines = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join([*lines[:9], "oops\n", *lines[10:]]))
    with pytest.raises(ValueError, match="line 10"):
        run_minimize(Sphere(), journal=journal)


def test_each_repeated_run_has_a_journal(journal):
    options = {"runs": 3, "budget": 100}
    with pytest.raises(KeyboardInterrupt):
        qlde.repeat(Sphere(call_limit=150), BOUNDS, "de", journal=journal, **options)
    resumed = qlde.repeat(Sphere(), BOUNDS, "de", journal=journal, **options)
    assert resumed.curves.equals(qlde.repeat(Sphere(), BOUNDS, "de", **options).curves)
    paths = sorted(journal.parent.glob("run-*.csv"))
    assert [len(pd.read_csv(path, comment="#")) for path in paths] == [100] * 3


def compute_released_cost(x):
    """The objective of the journals in RELEASED_JOURNALS, which have 120 rows each."""
    return (x[0] - 1) ** 2 + (x[1] + x[0]) ** 2


def resume_released(journal, method="guided-mas", budget=200, **options):
    """Return the result, and the number of calls to the objective."""

    def record_call(x):
        points.append(x)
        return compute_released_cost(x)

    points = []
    if not journal.exists():
        shutil.copy(RELEASED_JOURNALS / f"{method}.csv", journal)
    options |= {"journal": journal, "checkpoints": range(1, budget + 1)}
    return run_minimize(record_call, method, [(-5, 5)] * 2, budget, **options), len(
        points
    )


@pytest.mark.parametrize("method", ["de", "guided-mas"])
def test_journal_of_format_2_resumes(method, journal):
    result, call_count = resume_released(journal, method)
    assert call_count == SAMPLE_SIZE + 200 - 120
    stored = (RELEASED_JOURNALS / f"{method}.csv").read_bytes()
    assert journal.read_bytes().startswith(stored)
    table = pd.read_csv(journal, comment="#")
    assert result.nfev == len(table) == 200
    assert result.curve.tolist() == table.value.cummin().tolist()
    assert result.fun == result.curve[-1] == compute_released_cost(result.x)
    if method == "de":
        assert result.fun == 0.12770180928910047


def test_earlier_revision_continues_as_new_run_from_its_best_point(journal, tmp_path):
    resume_released(journal)
    table = pd.read_csv(journal, comment="#")
    x0 = table.loc[table.value[:120].idxmin(), ["x0", "x1"]]
    path = tmp_path / "new.csv"
    run_minimize(
        compute_released_cost, "guided-mas", [(-5, 5)] * 2, 80, x0=x0, journal=path
    )
    np.testing.assert_array_equal(table[120:], pd.read_csv(path, comment="#"))


@pytest.mark.parametrize("lost_byte_count", [0, 7])
def test_continued_journal_resumes_repeatedly(journal, tmp_path, lost_byte_count):
    expected, _ = resume_released(tmp_path / "once.csv", budget=400)
    for budget in (121, 150, 150, 300, 130):
        resume_released(journal, budget=budget, rng=None)
        content = journal.read_bytes()
        journal.write_bytes(content[: len(content) - lost_byte_count])
    row_count = journal.read_bytes().count(b"\n") - 3
    result, call_count = resume_released(journal, budget=400)
    assert call_count == SAMPLE_SIZE + 400 - row_count
    np.testing.assert_equal(dict(result), dict(expected))
    assert journal.read_bytes() == (tmp_path / "once.csv").read_bytes()


def test_continued_journal_is_inherited_by_next_revision(journal, monkeypatch):
    first, _ = resume_released(journal)
    monkeypatch.setitem(REVISIONS, "guided-mas", REVISIONS["guided-mas"] + 1)
    for new_row_count in (100, 0):
        result, call_count = resume_released(journal, budget=300)
        assert call_count == SAMPLE_SIZE + new_row_count
        np.testing.assert_array_equal(result.curve[:200], first.curve)


@pytest.mark.parametrize("options", [{"budget": 60}, {"budget": 120}, {"target": 2}])
def test_run_that_ends_within_inherited_rows_writes_nothing(journal, options):
    result, _ = resume_released(journal, **options)
    assert journal.read_bytes() == (RELEASED_JOURNALS / "guided-mas.csv").read_bytes()
    assert result.nfev == options.get("budget", 3)
    assert result.fun == pd.read_csv(journal, comment="#").value[: result.nfev].min()


def test_earlier_revision_of_another_objective_is_rejected(journal):
    shutil.copy(RELEASED_JOURNALS / "guided-mas.csv", journal)
    with pytest.raises(ValueError, match="another objective"):
        run_minimize(Sphere(), "guided-mas", [(-5, 5)] * 2, journal=journal)
    assert journal.read_bytes() == (RELEASED_JOURNALS / "guided-mas.csv").read_bytes()


def test_current_revision_with_other_setting_is_rejected(journal):
    resume_released(journal)
    with pytest.raises(ValueError, match="other points"):
        resume_released(journal, population=7)
