"""Nothing on disk is lost, and no directory shows a mixture of runs."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qevo.companion import kit
from qevo.companion.paths import LEDGER, ROOT
from qevo.companion.storage import ledger
from qevo.companion.storage.csv_format import serialize_table
from qevo.companion.storage.files import encode_json, write_files_atomically
from qevo.companion.storage.runs import Run
from qevo.companion.storage.store import Store

NOTEBOOK = "qlde/02_q_learning"
RESULTS = f"data/results/{NOTEBOOK}"
FIXTURES = ROOT / "tests/fixtures"


def create_run(gamma, item="eq4_convergence", has_claims=True, median=None):
    files = {
        f"figures/qlde/{item}.pdf": f"drawn for {gamma}".encode(),
        f"{RESULTS}/{item}.csv": f"median\n{median or gamma}\n".encode(),
        f"{RESULTS}/parameters.json": encode_json({"gamma": gamma}),
    }
    if has_claims:
        row = pd.DataFrame({"id": [f"at {gamma}"]}).reindex(columns=ledger.COLUMNS)
        files[f"{RESULTS}/claims.csv"] = ledger.encode_ledger(row)
    return Run(ROOT, NOTEBOOK).add_manifest(files)


def read_latest(directory):
    paths = [
        *directory.glob("figures/**/*.*"),
        *directory.glob("data/results/*/**/*.*"),
    ]
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path, NOTEBOOK)


def test_concurrent_runs_are_all_archived_once(tmp_path):
    runs = [create_run(gamma) for gamma in range(10)]
    with ThreadPoolExecutor(5) as executor:
        list(
            executor.map(
                lambda run: Store(tmp_path, NOTEBOOK).publish_run(run), runs * 2
            )
        )
    assert read_latest(tmp_path) in runs
    assert len(list((tmp_path / "runs" / NOTEBOOK).iterdir())) == 10
    table = kit.collect(tmp_path, "eq4_convergence")
    assert sorted(table.gamma) == sorted(table["median"]) == list(range(10))


def test_collect_gives_newest_run_or_history(store, tmp_path):
    for gamma, median in [(1, 10), (2, 20), (1, 11), (1, 10), (2, 20)]:
        store.publish_run(create_run(gamma, median=median))
    assert list(kit.collect(tmp_path, "eq4_convergence")["median"]) == [10, 20]
    history = kit.collect(tmp_path, "eq4_convergence", all_runs=True)
    assert list(history["median"]) == [10, 20, 11, 10]


def test_previous_tables_and_claims_are_withdrawn(store, tmp_path):
    store.publish_run(create_run(1))
    store.publish_run(create_run(2, item="other", has_claims=False))
    assert read_latest(tmp_path) == create_run(2, item="other", has_claims=False)
    assert kit.read_ledger(tmp_path / LEDGER).empty
    assert list(kit.collect(tmp_path, "eq4_convergence").gamma) == [1]


def test_export_does_not_displace_run(store, tmp_path):
    store.publish_run(create_run(1))
    export = {"figures/qlde/eq4_convergence.pdf": b"restyled"}
    Store.create_for_export(tmp_path, NOTEBOOK).export_files(export)
    assert read_latest(tmp_path) == create_run(1)
    assert read_latest(tmp_path / "items") == export


@pytest.mark.parametrize(
    "path", [LEDGER, "figures/qlde/eq4_convergence.pdf", f"{RESULTS}/parameters.json"]
)
@pytest.mark.parametrize("has_run", [False, True])
def test_foreign_file_is_never_replaced(store, tmp_path, path, has_run):
    if has_run:
        store.publish_run(create_run(1))
    write_files_atomically({tmp_path / path: b'{"mine": 1}'})
    files = read_latest(tmp_path)
    with pytest.raises(ValueError, match="cannot overwrite"):
        store.check_writable()
    with pytest.raises(ValueError, match=r"cannot overwrite.*this run is kept in"):
        store.publish_run(create_run(2))
    assert (tmp_path / path).read_bytes() == b'{"mine": 1}'
    assert read_latest(tmp_path) == files


def test_export_keeps_users_file_in_another_format(store, tmp_path):
    stem = "figures/qlde/eq4_convergence"
    store.export_files({f"{stem}.png": b"first"})
    (tmp_path / f"{stem}.svg").write_bytes(b"mine")
    store.export_files({f"{stem}.pdf": b"second"})
    assert read_latest(tmp_path) == {f"{stem}.pdf": b"second", f"{stem}.svg": b"mine"}


@pytest.mark.parametrize("has_other_run", [False, True])
def test_reference_run_keeps_executed_notebook_untracked(
    tmp_path, monkeypatch, has_other_run
):
    untracked = tmp_path / "qevo-out"
    monkeypatch.setattr(
        "qevo.companion.storage.store.get_default_output_directory", lambda: untracked
    )
    executed = f"executed/{NOTEBOOK}.ipynb"
    if has_other_run:
        Store(untracked, NOTEBOOK).publish_run(create_run(1) | {executed: b"other"})
    reference = Store(tmp_path, NOTEBOOK, is_reference=True)
    archived = reference.publish_run(create_run(2) | {executed: b"reference"})
    assert read_latest(tmp_path) == create_run(2)
    assert not (tmp_path / executed).exists()
    assert (archived / executed).read_bytes() == b"reference"
    expected = b"other" if has_other_run else b"reference"
    assert (untracked / executed).read_bytes() == expected


def test_latest_run_survives_deleted_archive(store, tmp_path):
    store.publish_run(create_run(1))
    shutil.rmtree(tmp_path / "runs")
    store.publish_run(create_run(2))
    assert sorted(kit.collect(tmp_path, "eq4_convergence").gamma) == [1, 2]


@pytest.mark.parametrize("failing_call", range(1, 12))
def test_failed_write_restores_previous_files(tmp_path, monkeypatch, failing_call):
    files = {tmp_path / f"{k}.txt": b"old" for k in range(6)}
    write_files_atomically(files)
    replace, calls = Path.replace, []

    def replace_or_fail(source, destination):
        calls.append(source)
        if len(calls) == failing_call:
            raise OSError("no space left")
        return replace(source, destination)

    monkeypatch.setattr(Path, "replace", replace_or_fail)
    with pytest.raises(OSError, match="no space"):
        write_files_atomically(
            dict.fromkeys(files, b"new") | {tmp_path / "0.txt": None}
        )
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_unwritable_directory_is_rejected_in_advance(store, tmp_path):
    (tmp_path / "figures").write_text("a file")
    with pytest.raises(ValueError, match="cannot write in"):
        store.check_writable()


def test_format_1_is_read_and_archived_completely(store, tmp_path):
    shutil.copytree(FIXTURES / "format_1", tmp_path, dirs_exist_ok=True)
    released = read_latest(tmp_path)
    assert len(kit.read_ledger(tmp_path / LEDGER)) == 4
    table = kit.collect(tmp_path, "eq4_convergence")
    assert (len(table), set(table.gamma)) == (404, {0.8})

    (tmp_path / RESULTS / "my notes.csv").write_text("mine")
    store.check_writable()
    store.publish_run(create_run(0.5))
    assert read_latest(tmp_path) == create_run(0.5) | {
        f"{RESULTS}/my notes.csv": b"mine"
    }
    assert released in map(read_latest, store.archive.iterdir())
    assert set(kit.collect(tmp_path, "eq4_convergence").gamma) == {0.5, 0.8}


def test_format_2_is_read_and_archived_completely(tmp_path):
    shutil.copytree(FIXTURES / "format_2/output", tmp_path, dirs_exist_ok=True)
    released = read_latest(tmp_path)
    table = kit.collect(tmp_path, "line")
    assert (list(table.label), list(table.y)) == (["007", "008"], [5, 7])
    assert list(kit.collect(tmp_path, "line", all_runs=True).y)[-4:] == [1, 3, 5, 7]

    store = Store(tmp_path, "toy/line")
    files = {store.latest.parameters_path: encode_json({"slope": 3.0})}
    store.publish_run(store.latest.add_manifest(files))
    assert released in map(read_latest, store.archive.iterdir())
    assert list(kit.collect(tmp_path, "line").y) == [5, 7]


def test_collect_names_available_tables(store, tmp_path):
    with pytest.raises(ValueError, match="no run"):
        kit.collect(tmp_path, "eq4_convergence")
    store.publish_run(create_run(1))
    with pytest.raises(ValueError, match="did you mean 'eq4_convergence'"):
        kit.collect(tmp_path, "eq4_converge")


labels = st.sampled_from(["007", "1.10", "NA", "=1+1", "'=a", "-x", 'é, "q"', "True"])


@given(
    st.lists(st.tuples(labels, st.floats(), st.integers(-(2**62), 2**62)), min_size=1)
)
def test_table_round_trips(rows):
    table = pd.DataFrame(rows, columns=["=label", "x", "n"])
    data = serialize_table(table)
    assert not [
        line for line in data.content.splitlines() if line.startswith((b"=", b"-"))
    ]
    pd.testing.assert_frame_equal(
        data.parse_table(), table, check_exact=True, check_dtype=False
    )


def test_row_labels_and_column_levels_are_kept():
    runs = pd.DataFrame({"method": list("aabb"), "error": [1.0, 2, 3, 5]})
    assert serialize_table(runs.describe()).content.startswith(
        b"index,error\ncount,4\n"
    )
    summary = runs.groupby("method").agg(["min", "max"])
    assert (
        serialize_table(summary).content
        == b"method,error min,error max\na,1,2\nb,3,5\n"
    )
