"""The manual's examples run, and its numbers are those of the stored results."""

import re
import shlex
import subprocess
import sys

import nbformat
import pandas as pd
import papermill
import pytest

from qevo.companion import kit
from qevo.companion.paths import DATA, ROOT

NUMBER = r"\d+(?:[.,]\d+)*(?:e-?\d+)?"


def read_page(page):
    return (ROOT / page).read_text("utf-8")


def find_code_blocks(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", read_page(page), re.DOTALL)


def read_result(name):
    (path,) = DATA.glob(f"results/*/*/{name}.csv")
    return pd.read_csv(path)


def read_readme_section(title):
    section = read_page("README.md").split(f"## {title}\n")[1].split("\n## ")[0]
    return " ".join(section.split())


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("python", "'unfinished': 0"),
        ("qlde", "the target was reached"),
    ],
)
def test_python_examples_run(page, printed, capsys):
    exec("\n".join(find_code_blocks(f"docs/{page}.md")), {"__name__": "__main__"})
    assert printed in capsys.readouterr().out


def test_example_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("QEVO_OUT", str(tmp_path))
    cells = [
        nbformat.v4.new_code_cell(code) for code in find_code_blocks("docs/kit.md")
    ]
    cells[0].metadata.tags = ["parameters"]
    notebook = nbformat.v4.new_notebook(cells=cells)
    options = {"kernel_name": "python3", "language": "python", "progress_bar": False}
    papermill.execute_notebook(notebook, None, {"slope": 3}, **options)
    assert list(kit.collect(tmp_path, "line").y) == [0, 3, 6, 9, 12]


def test_example_sweep_becomes_figure(tmp_path):
    (sweep,) = [
        line
        for line in find_code_blocks("docs/running.md", "sh")
        if "qevo sweep" in line
    ]
    small = [*shlex.split(sweep), "-p", "runs", "2", "-p", "steps", "200"]
    subprocess.run([sys.executable, "-m", *small], cwd=tmp_path, check=True)
    (code,) = find_code_blocks("docs/running.md")
    check = "\nassert grid.axes.shape == (1, 2) and table.run.nunique() == 6"
    subprocess.run([sys.executable, "-c", code + check], cwd=tmp_path, check=True)


def generate_headlines():
    cells = read_result("table1_readings").set_index("readings").loc["all three"]
    yield f"Of the {cells.sum()} cells"
    yield f"{cells.equal} match ours and {cells['one off']} are one unit off"
    fig5 = read_result("fig5_ratios")
    wins = (fig5["QL-DE is"] == "better").groupby(fig5.baseline).sum()
    functions = fig5.function.nunique()
    yield f"simple Q-learning on {wins['fixed grid']} of {functions} functions"
    yield f"a stronger one on {wins['refining grid']}."
    tests = (
        read_result("budget_tests")
        .query("CR == 0.1")
        .set_index(["variant", "evaluations"])
    )
    (win_count,) = {
        tests.better[name, 5000] for name in ("exchange", "exchange, no reward")
    }
    yield f"on {win_count} of {functions} functions at 5,000 evaluations"
    counts = read_result("against_the_best")["guided-mas (ours) result"].value_counts()
    yield f"{counts['win']} wins, {counts['tie']} ties and {counts['loss']} losses"
    cases = (
        read_result("repair_tests").query("control == 'random choice'").filter(like="f")
    )
    outcomes = cases.stack().value_counts()
    assert set(outcomes.index) == {"better", "tie"}
    yield f"in {outcomes['better']} of those {outcomes.sum()} cases"
    medians = read_result("repair_controls").pivot_table(
        "median", ["evaluations", "function"], "algorithm"
    )
    ties = (
        read_result("repair_tests").set_index(["control", "evaluations"]).stack()
        == "tie"
    )
    solved = (medians[["guided-mas (ours)", "random choice"]] < 1e-10).all(axis=1)
    solved_tie_count = (solved.to_numpy() & ties["random choice"].to_numpy()).sum()
    yield f"In {solved_tie_count} of the {outcomes['tie']} ties"
    yield "a median error below 1e-10"
    runs = pd.read_csv(DATA / "study/cec2013.csv")
    yield f"{runs.seed.nunique()} runs of {runs.evaluations.max():,} evaluations"
    records = read_result("cec2013")
    outcomes = list(records["at 3M"])
    wins, ties, losses = map(outcomes.count, ("win", "level", "loss"))
    yield f"its {len(records)} functions, ours is better on {wins}, level on {ties}"
    yield f"worse on {losses}. At 1,000,000 evaluations"
    *others, last = records.function[records["at 1M"] == "loss"]
    yield f"those records on {', '.join(others)} and {last}."
    roots = read_result("cec2013_square_roots")["at 3M"]
    yield f"roots of {len(roots)} functions it is better on {sum(roots == 'win')}"
    yield f"level on {sum(roots == 'level')}. Level means within 5%, or both below 1e-8"
    tests = read_result("policy_tests")
    assert "better" not in set(tests["first is"])
    losses = (tests["first is"] == "worse").groupby(tests.policy).sum()
    yield f"on {tests.function.nunique()} smaller functions"
    yield f"robin on {losses['round robin']} and our full Q-learner on {losses['Q-learning']}"


def test_every_number_in_findings_is_stored_result():
    findings = re.sub(
        r"\]\(.*?\)", "", read_readme_section("Findings")
    )  # without links
    names = ["CEC 2008"]
    names += ["CEC 2013", "CC-RDG3", "Omidvar, 2019"]
    for sentence in [*generate_headlines(), *names]:
        assert sentence in findings
        findings = findings.replace(sentence, "")
    assert not re.findall(NUMBER, findings)


def test_readme_speeds_match_manual():
    table = read_page("docs/speed.md").split("\n## ")[1]
    rows = re.findall(r"^\| (?:sphere|rastrigin).*", table, re.MULTILINE)
    ratios = [float(row.split("|")[6]) for row in rows]
    speed = read_readme_section("Speed and limits")
    assert f"{min(ratios):.0f} to {max(ratios):.0f} times" in speed
    seconds = re.search(r"about (\d+) seconds", speed)[1]
    assert f"everything takes {seconds} seconds" in read_page("docs/running.md")


def test_corrections_match_ledger():
    """Each claim stands under its verdict, with no number that the ledger lacks."""
    claims = kit.read_ledger().set_index("id")
    listed = {}
    for row in re.findall(r"^\| .*", read_page("docs/corrections.md"), re.MULTILINE):
        if heading := re.match(r"\| (Corrected|Undecidable|Contradicted) \|", row):
            verdict = heading[1].lower()
        if ids := re.findall(r"`((?:earl|qlde)-[\w-]+)`", row):
            listed |= dict.fromkeys(ids, verdict)
            words, links = row.rsplit("| [", 1)
            known = " ".join(claims.loc[ids].to_numpy().ravel())
            assert set(re.findall(NUMBER, words)) <= {
                "0",
                "1",
                *re.findall(NUMBER, known),
            }
            for id in ids:
                assert f"(../notebooks/{claims.notebook[id]}.ipynb#{id})" in links
    unconfirmed = claims.verdict[~claims.verdict.isin(["reproduced", "redrawn"])]
    assert listed == unconfirmed.to_dict()
