import json
import shlex
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import psutil
import pytest
from PIL import Image

from qevo.companion import kit
from qevo.companion.paths import ROOT
from qevo.companion.plotting.fingerprint import fingerprint_csv
from qevo.companion.runner.notebooks import list_notebooks

OWN_FUNCTION = "qlde/06_your_own_function"
OWN_OPTIONS = shlex.split(
    "-p objective mine.py:cost -p runs 3 --out out -p methods [de]"
)
ROOMS = "qlde/02_q_learning"
DATA_OBJECTIVE = """
from pathlib import Path
DATA = Path(__file__).parent
def cost(x): return (x[0] - float((DATA / "target.txt").read_text())) ** 2
"""


@pytest.fixture
def checkout(directory):
    """Copy the project, and return the environment that makes the command use it."""
    compiled = shutil.ignore_patterns("qevo-*")  # valid only at its own path
    for name in ("src", "notebooks", "data", "figures"):
        shutil.copytree(ROOT / name, directory / name, ignore=compiled)
    return {"PYTHONPATH": directory / "src"}


def replace_bytes(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


def test_list_works_without_greek_encoding(run_qevo):
    listing = run_qevo("list", PYTHONIOENCODING="cp1252").stdout
    assert len(list_notebooks()) == 21
    assert all(name in listing for name in list_notebooks())
    assert "sizes = [4, 16, 64, 256]" in listing
    assert "learning rate" in listing
    assert "qlde/fig5_convergence" in listing


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("reproduce earl/02_table1", "did you mean 'earl/02_table_1'"),
        ("reproduce earl/02_table_1 -p rnus 5", "did you mean 'runs'"),
        ("reproduce earl/02_table_1 -p runs many", "runs must be of type int"),
        ("reproduce earl/02_table_1 -p runs 10.000", "10.000 is ambiguous"),
        ("reproduce earl/04_algorithm_tree -p start -1e1", "start must"),
        ("figure qlde/fig5_converge", "did you mean 'qlde/fig5_convergence'"),
        ("figure qlde/fig2_six_rooms --style slide", "did you mean 'slides'"),
        ("figure qlde/fig2_six_rooms --style no.mplstyle", "no style file"),
        ("figure qlde/episodes -p gamma 1.5", "gamma must be between"),
        ("figure qlde/fig2_six_rooms --width 0.5", "width must be between"),
        ("figure qlde/fig2_six_rooms --format jpg", "unknown format 'jpg'"),
        ("figure qlde/fig2_six_rooms --from-run .", "has no data/results/qlde"),
        ("figure qlde/episodes --from-run . -p gamma 0.5", "omit -p"),
        (f"sweep {ROOMS} --vary gama [1,2]", "did you mean 'gamma'"),
        (f"sweep {ROOMS} --vary gamma 0.1,0.2", "like"),
        (f"sweep {ROOMS} --vary gamma [0.1,x]", "gamma must be of type float"),
        (f"sweep {ROOMS} --vary gamma [0.1] -p gamma 1", "both varied and fixed"),
        (
            f"sweep {ROOMS} --vary seed [{'1,' * 40}] --vary runs [{'1,' * 40}]",
            "1,600 runs",
        ),
    ],
)
def test_invalid_input_gets_one_line_and_writes_nothing(
    run_qevo, directory, command, message
):
    result = run_qevo(*command.split(), "--out", "out")
    assert result.returncode == 1
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert not (directory / "out").exists()


def test_users_files_become_figures_and_failure_loses_nothing(
    run_qevo, directory, read_tree
):
    script = "import argparse\nargparse.ArgumentParser().parse_args()\n"
    (directory / "mine.py").write_text(script + "def cost(x): return 7")
    (directory / "peers.py").write_text("def run_origin(fun, *_): fun([0, 0])")
    (directory / "p.yaml").write_text(
        "budget:\t1e2\nlabel: =5% of $a_b$ & co\nlower: [-1, -2e0]\ndimension: 2\njournal: null"
    )
    command = ["reproduce", OWN_FUNCTION, *OWN_OPTIONS]
    result = run_qevo(
        *command, "-f", "p.yaml", "-p", "methods", "[de, peers.py:run_origin]"
    )
    assert result.returncode == 0, result.stderr
    assert not (directory / "null").exists()
    results = directory / "out/data/results" / OWN_FUNCTION
    assert json.loads((results / "parameters.json").read_text())["budget"] == 100
    table = (results / "own_results.csv").read_text()
    assert "'=5% of" in table
    assert "\nde,7," in table
    assert "\npeers.py:run_origin,7," in table

    files = read_tree(directory / "out")
    failures = {"return {}['oops']": "{}['oops']", "raise SystemExit(0)": "its end"}
    for body, expected in failures.items():
        (directory / "mine.py").write_text(f"def cost(x):\n    {body}\n")
        result = run_qevo(*command)
        assert result.returncode == 1
        assert f"{OWN_FUNCTION} stopped in code cell" in result.stderr
        assert expected in result.stderr
        assert result.stderr.count("\n") < 15
        assert "\x1b" not in result.stderr
        assert read_tree(directory / "out") == files


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_run_leaves_no_process_and_no_file(
    directory, read_tree, signal_number, request
):
    code = "import numba\nopen('started', 'w')\n@numba.njit\ndef cost(x): return x[0]"
    (directory / "mine.py").write_text(code)
    command = ["reproduce", OWN_FUNCTION, *OWN_OPTIONS, "-p", "budget", "1e13"]
    process = subprocess.Popen(
        [sys.executable, "-m", "qevo", *command],
        cwd=directory,
        stderr=subprocess.PIPE,
        text=True,
        # Tests that a script starts in the background inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    request.addfinalizer(process.terminate)  # the run is endless
    while not (directory / "started").exists():
        assert process.poll() is None
        time.sleep(0.1)
    kernels = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal_number)
    assert "stopped in code cell" in process.communicate(timeout=120)[1]
    assert process.returncode == 1
    assert kernels
    assert not psutil.wait_procs(kernels, timeout=60)[1]
    assert not read_tree(directory / "out")


def test_users_ledger_is_rejected_before_anything_runs(run_qevo, directory, read_tree):
    (directory / "data/results").mkdir(parents=True)
    (directory / "data/results/claims.csv").write_text("policy,amount\n")
    files = read_tree(directory)
    result = run_qevo("reproduce", ROOMS, "--out", ".")
    assert "claims.csv: it was modified or not generated" in result.stderr
    assert read_tree(directory) == files


@pytest.mark.parametrize(
    ("old", "new"),
    [(b"gamma: float = 0.8", b"gamma = 1/4"), (b".argmax()", b".argmin()")],
)
def test_edited_notebook_does_not_write_reference(
    run_qevo, directory, checkout, read_tree, old, new
):
    path = directory / "notebooks" / f"{ROOMS}.ipynb"
    shutil.copy(path, path.with_stem("02_q_learning-Copy1"))
    replace_bytes(path, old, new)
    reference = read_tree(directory / "figures") | read_tree(directory / "data")
    assert "Copy1" not in run_qevo("list", **checkout).stdout
    assert (
        "was edited, so it goes to" in run_qevo("reproduce", ROOMS, **checkout).stdout
    )
    assert (
        "reference figures"
        in run_qevo("reproduce", ROOMS, "--out", ".", **checkout).stderr
    )
    assert read_tree(directory / "figures") | read_tree(directory / "data") == reference
    assert len(kit.collect(directory / "qevo-out", "six_rooms_q")) == 13


def test_reproduce_restores_reference_and_archives_edit(run_qevo, directory, checkout):
    table = directory / "figures/qlde/six_rooms_q.tex"
    expected = table.read_text()
    table.write_text("my edit")
    assert run_qevo("reproduce", ROOMS, **checkout).returncode == 0
    assert table.read_text() == expected
    assert "my edit" in [
        path.read_text() for path in directory.glob("qevo-out/runs/**/*.tex")
    ]
    assert (directory / "qevo-out/executed" / f"{ROOMS}.ipynb").exists()


def test_refresh_changes_only_outputs_of_notebook(run_qevo, directory, checkout):
    path = directory / "notebooks" / f"{ROOMS}.ipynb"
    expected = json.loads(path.read_bytes())
    cleared = json.loads(path.read_bytes())
    for cell in cleared["cells"]:
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
    path.write_text(json.dumps(cleared))
    result = run_qevo("reproduce", "--refresh", ROOMS, **checkout)
    assert result.returncode == 0, result.stderr
    refreshed = json.loads(path.read_bytes())
    for cell in (*expected["cells"], *refreshed["cells"]):
        if "outputs" in cell:  # image bytes depend on the installed libraries
            cell["outputs"] = [output["output_type"] for output in cell["outputs"]]
    assert refreshed == expected


def test_renamed_copy_runs_in_papermill(run_python, directory, toy, write_notebook):
    toy["parameters"] = "slope: float = 1 / 4\nlifts = [0]"
    toy["experiment"] = toy["experiment"].replace("slope, points", "slope, lifts")
    toy["experiment"] = toy["experiment"].replace("range(points)", "lifts")
    write_notebook(directory / "copy.ipynb", toy)

    def run_papermill(options):
        return run_python(
            "-m", "papermill", "copy.ipynb", "-", *options, QEVO_OUT=directory
        )

    with ThreadPoolExecutor(2) as executor:
        results = executor.map(
            run_papermill, [("-p", "lifts", "[4, 8]"), ("-p", "slope", "1e1")]
        )
    assert [result.returncode for result in results] == [0, 0]
    table = kit.collect(directory, "line")[["slope", "lifts", "y"]]
    assert sorted(table.itertuples(index=False, name=None)) == [
        (0.25, (4, 8), 1),
        (0.25, (4, 8), 2),
        (10, (0,), 0),
    ]
    assert "did you mean 'slope'" in run_papermill(["-p", "slop", "5"]).stderr


def test_users_notebook_gives_working_provenance_command(
    run_qevo, directory, toy, write_notebook
):
    toy["parameters"] = "%precision 3\n" + toy["parameters"]
    toy["setup"] = "%%time" + toy["setup"]
    path = write_notebook(directory / "my study.ipynb", toy)
    content = json.loads(path.read_text()) | {"metadata": {}}  # as some editors save it
    path.write_text(json.dumps(content, indent=1), "utf-8-sig", newline="\r\n")
    result = run_qevo("reproduce", path.name, "-p", "slope", "3", "--out", "a")
    assert result.returncode == 0, result.stderr
    command = json.loads((directory / "a/figures/toy/line/line.json").read_text())[
        "command"
    ]
    assert command == "qevo figure 'my study.ipynb:line' -p slope 3.0 -p points 3"
    assert run_qevo(*shlex.split(command)[1:], "--out", "b").returncode == 0
    first, second = directory.glob("?/figures/toy/line/line.png")
    assert first.read_bytes() == second.read_bytes()


def test_sweep_skips_only_runs_of_unchanged_project_code(run_qevo, directory, checkout):
    def run_sweep(values):
        options = ["-p", "runs", "2", "-p", "steps", "50", "--out", "out"]
        return run_qevo(
            "sweep", ROOMS, "--vary", "alpha", values, *options, **checkout
        ).stdout

    assert "1 to run, 0 already there" in run_sweep("[1, 1.0]")
    assert "1 to run, 1 already there" in run_sweep("[1, 0.5]")
    replace_bytes(
        directory / "src/qevo/companion/statistics.py", b"0.25, 0.75", b"0.2, 0.8"
    )
    assert "1 to run, 0 already there" in run_sweep("[1]")


def test_sweep_of_users_notebook_skips_only_on_resume(
    run_qevo, directory, toy, write_notebook
):
    (directory / "model.py").write_text("def get_height(x, slope): return x * slope")
    write_notebook(
        directory / "mine.ipynb", toy | {"model": "from model import get_height"}
    )

    def run_sweep(values, *options):
        return run_qevo(
            "sweep", "mine.ipynb", "--vary", "slope", values, "--out", "out", *options
        ).stdout

    assert "1 to run, 0 already there" in run_sweep("[1]")
    assert "1 to run, 1 already there" in run_sweep("[1, 2]", "--resume")
    (directory / "model.py").write_text(
        "def get_height(x, slope): return x + 10 * slope"
    )
    assert "1 to run, 0 already there" in run_sweep("[1]")
    newest = kit.collect(directory / "out", "line")
    assert dict(newest.groupby("slope").y.max()) == {1: 12, 2: 4}
    history = kit.collect(directory / "out", "line", all_runs=True)
    assert list(history.groupby("run").y.max()) == [2, 4, 12]


def test_figure_and_sweep_follow_objectives_data_file(run_qevo, directory):
    (directory / "mine.py").write_text(DATA_OBJECTIVE)
    options = [*OWN_OPTIONS, "-p", "dimension", "1", "-p", "budget", "600"]
    for target in (1, -3.25):
        (directory / "target.txt").write_text(str(target))
        run_qevo("sweep", OWN_FUNCTION, "--vary", "seed", "[0]", *options)
        table = kit.collect(directory / "out/runs", "own_best_point")
        assert list(table.x) == [pytest.approx(target, abs=0.01)]
        *_, path = run_qevo(
            "figure", "qlde/own_best_point", *options
        ).stdout.splitlines()
        assert list(pd.read_csv(path).x) == list(table.x)


def test_parallel_sweep_shares_one_journal(run_qevo, directory):
    (directory / "mine.py").write_text(
        "import time\ndef cost(x): time.sleep(0.005); return x @ x"
    )
    options = [*OWN_OPTIONS, "-p", "runs", "1", "-p", "journal", "j", "--jobs", "2"]
    result = run_qevo("sweep", OWN_FUNCTION, "--vary", "budget", "[500, 600]", *options)
    assert result.returncode == 0, result.stderr
    assert len(pd.read_csv(directory / "j/de-seed0-0.csv", comment="#")) == 600


def test_figure_reuses_only_valid_reference_results(run_qevo, directory, checkout):
    stem = directory / "out/figures/qlde/eq4_convergence"

    def export_figure(*options):
        result = run_qevo(
            "figure", "qlde/eq4_convergence", "--out", "out", *options, **checkout
        )
        assert result.returncode == 0, result.stderr
        return json.loads(stem.with_suffix(".json").read_bytes())

    (directory / "mine.mplstyle").write_text(
        "font.family: serif\nfont.size: 9\nsavefig.bbox: tight"
    )
    provenance = export_figure("--style", "mine.mplstyle", "--width", "3.5")
    assert (provenance["numbers"], provenance["width"]) == ("computed earlier", 3.5)
    assert Image.open(stem.with_suffix(".png")).width == 700
    assert (
        export_figure("-p", "runs", "3", "--format", "svg")["numbers"] == "computed now"
    )
    assert not stem.with_suffix(".png").exists()  # it showed the other numbers
    restyled = export_figure("--from-run", "out", "--style", "slides")
    assert (restyled["numbers"], restyled["parameters"]["runs"]) == (
        "computed earlier",
        3,
    )
    for path, old, new in [
        (f"notebooks/{ROOMS}.ipynb", b".argmax()", b".argmin()"),
        ("src/qevo/companion/statistics.py", b"0.25, 0.75", b"0.2, 0.8"),
    ]:
        replace_bytes(directory / path, old, new)
        assert export_figure()["numbers"] == "computed now"
        shutil.copy(ROOT / path, directory / path)


def test_source_edited_under_open_kernel_keeps_old_digest(run_python, checkout):
    script = """
from qevo.companion import kit, paths
report = kit.Report("toy")
with open("src/qevo/_core/q_learning.py", "a") as file:
    file.write("# edited")
report.finish()
print(paths.SOURCE_DIGEST)
"""
    first = run_python("-c", script, QEVO_OUT="out", **checkout).stdout
    manifest = json.loads(
        (checkout["PYTHONPATH"].parent / "out/data/results/toy/files.json").read_text()
    )
    assert manifest["code"] == first.strip()
    assert run_python("-c", script, QEVO_OUT="out", **checkout).stdout != first


@pytest.mark.parametrize(
    ("run", "item", "path"),
    [
        (
            "format_1",
            "qlde/eq4_convergence",
            f"data/results/{ROOMS}/eq4_convergence.csv",
        ),
        ("format_2/output", "toy.ipynb:line", "data/results/toy/line/line.csv"),
    ],
)
def test_from_run_restyles_released_formats(
    run_qevo, directory, toy, write_notebook, run, item, path
):
    write_notebook(directory / "toy.ipynb", toy)
    source = ROOT / "tests/fixtures" / run
    result = run_qevo(
        "figure", item, "--from-run", source, "--style", "wide", "--out", "out"
    )
    assert result.returncode == 0, result.stderr
    (exported,) = directory.glob("out/figures/**/*.csv")
    assert exported.read_bytes() == (source / path).read_bytes()
    assert Image.open(exported.with_suffix(".png")).width == 1400


def test_wheel_gives_same_numbers_outside_checkout(run_qevo, directory):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", directory]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    wheel = zipfile.ZipFile(next(directory.glob("*.whl")))
    assert not [name for name in wheel.namelist() if "share/jupyter" in name]
    wheel.extractall(directory / "site")
    for notebook in ("00_start_here", ROOMS):
        result = run_qevo("reproduce", notebook, PYTHONPATH=directory / "site")
        assert result.returncode == 0, result.stderr
        tables = list((directory / "qevo-out/data/results" / notebook).glob("*.csv"))
        assert tables
        for path in tables:
            reference = ROOT / path.relative_to(directory / "qevo-out")
            assert fingerprint_csv(path.read_bytes()) == fingerprint_csv(
                reference.read_bytes()
            )
    assert run_qevo(
        "figure", "qlde/fig5_convergence", PYTHONPATH=directory / "site"
    ).stdout
    provenance = directory / "qevo-out/items/figures/qlde/fig5_convergence.json"
    assert json.loads(provenance.read_bytes())["numbers"] == "computed earlier"


def test_start_page_shows_claims_of_same_run(run_qevo, directory):
    result = run_qevo("reproduce", "00_start_here", ROOMS, "--out", "out")
    assert result.returncode == 0, result.stderr
    results = directory / "out/data/results"
    counts = pd.read_csv(results / "00_start_here/verdicts.csv", index_col=0)
    assert counts.to_numpy().sum() == len(pd.read_csv(results / "claims.csv"))
    assert counts.to_numpy().sum() == len(pd.read_csv(results / ROOMS / "claims.csv"))
