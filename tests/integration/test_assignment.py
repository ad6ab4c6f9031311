"""`qevo assignment`, and nbgrader on the course that it writes."""

import csv
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from qevo.cli import main
from qevo.companion.paths import get_default_output_directory
from qevo.companion.runner.notebooks import find_notebook, list_notebooks

NOTEBOOK = "qlde/02_q_learning"
ASSIGNMENT = "02_q_learning"


def invoke_assignment(course, *notebooks):
    arguments = ["assignment", *map(str, notebooks), "--out", str(course)]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def run_nbgrader(course, *arguments):
    command = [sys.executable, "-m", "nbgrader", *arguments]
    result = subprocess.run(command, cwd=course, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def read_notebook(directory, assignment=ASSIGNMENT):
    return nbformat.read(directory / assignment / f"{assignment}.ipynb", 4)


def get_exercises(notebook):
    return [c for c in notebook.cells if "exercise" in c.metadata.get("tags", [])]


def get_solutions(notebook):
    return [
        token.content
        for cell in notebook.cells
        if cell.source.startswith("<details>")
        for token in MarkdownIt().parse(cell.source)
        if token.info == "python"
    ]


def read_files(directory: Path):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_nbgrader_grades_submissions(tmp_path, monkeypatch):
    monkeypatch.delenv("QEVO_OUT", raising=False)
    checkout_files = read_files(get_default_output_directory())
    assert invoke_assignment(tmp_path, NOTEBOOK).exit_code == 0
    run_nbgrader(tmp_path, "generate_assignment", ASSIGNMENT)
    solutions = get_solutions(nbformat.read(find_notebook(NOTEBOOK).path, 4))
    submissions = {
        "right": solutions,
        "empty": [],
        "wrong": [
            'report.check("half discount", 50.4)',
            'report.check("one more step", None)',
            "break_even_reward = 144  # never passed to report.check",
        ],
        "partial": ["1 / 0", "invalid syntax", solutions[2]],
    }
    for student, sources in submissions.items():
        notebook = read_notebook(tmp_path / "release")
        for cell, source in zip(get_exercises(notebook), sources, strict=False):
            cell.source = source
        directory = tmp_path / "submitted" / student / ASSIGNMENT
        directory.mkdir(parents=True)
        nbformat.write(notebook, directory / f"{ASSIGNMENT}.ipynb")

    run_nbgrader(tmp_path, "autograde", ASSIGNMENT)
    run_nbgrader(tmp_path, "export", "--to", "marks.csv")

    rows = list(csv.DictReader((tmp_path / "marks.csv").read_text().splitlines()))
    scores = {row["student_id"]: float(row["score"]) for row in rows}
    assert scores == {"right": 3, "empty": 0, "wrong": 0, "partial": 1}
    assert {float(row["max_score"]) for row in rows} == {3}
    assert read_files(get_default_output_directory()) == checkout_files
    # In the unanswered copy, only the hidden tests raise.
    for cell in read_notebook(tmp_path / "autograded/empty").cells:
        has_error = any("ename" in output for output in cell.get("outputs", []))
        assert has_error == ("nbgrader" in cell.metadata), cell.source


def test_student_copies_hold_no_answers(tmp_path):
    notebooks = list_notebooks()
    assert len(notebooks) == 21
    assert invoke_assignment(tmp_path, *notebooks).exit_code == 0
    run_nbgrader(tmp_path, "generate_assignment", "*")
    for notebook in notebooks.values():
        original = nbformat.read(notebook.path, 4)
        copy = read_notebook(tmp_path / "release", notebook.path.stem)
        text = "\n".join(cell.source for cell in copy.cells)
        stubs = [cell.source for cell in get_exercises(original)]
        solutions = get_solutions(original)
        assert [cell.source for cell in get_exercises(copy)] == stubs
        assert sum("nbgrader" in cell.metadata for cell in copy.cells) == len(stubs)
        assert len(solutions) == len(stubs)
        for secret in (*solutions, "report.expect", "details>", "Right."):
            assert secret not in text, notebook.name
        assert not any(cell.get("outputs") for cell in copy.cells)
        assert text.count("\n## ") == "\n".join(
            cell.source for cell in original.cells
        ).count("\n## ")


def test_existing_files_are_preserved(tmp_path):
    invoke_assignment(tmp_path, NOTEBOOK)
    with (tmp_path / "nbgrader_config.py").open("a") as config:
        config.write("c.Execute.timeout = 60\n")
    files = read_files(tmp_path)

    result = invoke_assignment(tmp_path, "earl/02_table_1", NOTEBOOK)
    assert result.exit_code == 1
    assert "cannot overwrite" in result.output
    assert read_files(tmp_path) == files

    assert invoke_assignment(tmp_path, "earl/02_table_1").exit_code == 0
    assert read_files(tmp_path).items() > files.items()


def test_foreign_config_needs_the_printed_settings(tmp_path):
    config = tmp_path / "nbgrader_config.py"
    config.write_text("c = get_config()\n")
    result = invoke_assignment(tmp_path, NOTEBOOK)
    assert result.exit_code == 1
    assert read_files(tmp_path) == {config: b"c = get_config()\n"}

    config.write_text(result.output.partition("\n\n")[2])
    assert invoke_assignment(tmp_path, NOTEBOOK).exit_code == 0


@pytest.mark.parametrize(
    ("source", "tags", "message"),
    [
        ('report.check("sum", ...)', [], "has no code cell tagged 'exercise'"),
        ("answer = ...", ["exercise"], "end with report.check"),
        ('report.check("other", ...)', ["exercise"], "follow its report.expect"),
    ],
)
def test_invalid_notebook_is_rejected(tmp_path, source, tags, message):
    cells = [
        nbformat.v4.new_code_cell('report.expect("sum", 2)'),
        nbformat.v4.new_code_cell(source, metadata={"tags": tags}),
    ]
    path = tmp_path / "mine.ipynb"
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
    result = invoke_assignment(tmp_path / "course", NOTEBOOK, path)
    assert result.exit_code == 1
    assert message in result.output
    assert not (tmp_path / "course").exists()
