"""nbval ties a fresh run to the stored notebooks. These tie the stored files to them."""

import ast
import functools
import re
import symtable
from itertools import pairwise

import nbformat
import papermill
import pytest

from qevo.companion.claims import load_claims
from qevo.companion.exercises import RIGHT, UNANSWERED
from qevo.companion.paths import LEDGER, ROOT, qualify_name
from qevo.companion.plotting.fingerprint import fingerprint_csv
from qevo.companion.runner.notebooks import list_notebooks
from qevo.companion.storage import ledger
from qevo.companion.storage.files import read_json
from qevo.companion.storage.runs import Run

NOTEBOOKS = list_notebooks()
every_notebook = pytest.mark.parametrize("name", NOTEBOOKS)


@functools.cache
def read_cells(name):
    return nbformat.read(NOTEBOOKS[name].path, as_version=4).cells


def get_code_cells(name):
    return [cell for cell in read_cells(name) if cell.cell_type == "code"]


def has_tag(cell, tag):
    return tag in cell.metadata.get("tags", [])


def get_outputs(name):
    return [output for cell in get_code_cells(name) for output in cell.outputs]


def get_output_text(name):
    return "\n".join(o.get("data", {}).get("text/plain", "") for o in get_outputs(name))


def get_solution_code(cell):
    """The code of a folded solution, or nothing if the cell is none."""
    pattern = r"<details><summary>Solution</summary>.*?```python\n(.*?)```"
    return "\n".join(re.findall(pattern, cell.source, re.DOTALL))


def find_global_names(source, predicate):
    """Return the names of the module-level symbols, in any scope, that match."""
    tables, names = [symtable.symtable(source, "cell", "exec")], set()
    for table in tables:
        tables += table.get_children()
        symbols = [symbol for symbol in table.get_symbols() if symbol.is_global()]
        names |= {symbol.get_name() for symbol in symbols if predicate(symbol)}
    return names


def find_defined_names(source):
    return find_global_names(
        source, lambda symbol: symbol.is_assigned() or symbol.is_imported()
    )


def find_used_names(source):
    """Return those from other cells. An experiment's arguments are resolved by name too."""
    used = find_global_names(source, symtable.Symbol.is_referenced)
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef):
            used |= {argument.arg for argument in node.args.args}
    return used - find_defined_names(source)


def get_checked_exercise(source):
    """The name in the `report.check` that ends this code."""
    last = ast.unparse(ast.parse(source).body[-1:])
    assert last.startswith("report.check("), source
    return ast.parse(last, mode="eval").body.args[0].value


@every_notebook
def test_notebook_is_stored_executed_and_clean(name):
    counts = [cell.execution_count for cell in get_code_cells(name)]
    assert counts == list(range(1, len(counts) + 1))
    assert not [
        o for o in get_outputs(name) if "ename" in o or o.get("name") == "stderr"
    ]
    assert "Not judged here" not in get_output_text(name)
    assert NOTEBOOKS[name].path.stat().st_size < 10**6
    inspected = papermill.inspect_notebook(NOTEBOOKS[name].path)
    assert inspected.keys() == NOTEBOOKS[name].parameters.keys()
    assert all(parameter["help"] for parameter in inspected.values())


@every_notebook
def test_no_cell_uses_parameter_as_global(name):
    """A value derived from one at top level would outlive an edit."""
    parameters = NOTEBOOKS[name].parameters.keys()
    for source, _ in NOTEBOOKS[name].code_cells[1:]:
        assert not parameters & find_global_names(source, lambda _: True), source


@every_notebook
def test_visible_code_uses_no_name_from_folded_cell(name):
    folded = set()
    visible = [get_solution_code(cell) for cell in read_cells(name)]
    for cell in get_code_cells(name):
        if has_tag(cell, "hide-input"):
            folded |= find_defined_names(cell.source)
        else:
            visible.append(cell.source)
    assert not folded & {used for source in visible for used in find_used_names(source)}


@every_notebook
def test_cells_are_short(name):
    for cell in get_code_cells(name):
        is_exempt = has_tag(cell, "hide-input") or has_tag(cell, "parameters")
        assert len(cell.source.splitlines()) <= (20 if is_exempt else 15), cell.source


@every_notebook
def test_every_image_has_alt_text(name):
    for output in get_outputs(name):
        for kind in {"image/png", "image/gif"} & output.get("data", {}).keys():
            assert output.metadata.get(kind, {}).get("alt"), output.data["text/plain"]


@every_notebook
def test_only_solution_passes_exercise_check(name):
    """conftest.py runs the solutions, and sees that each is told it is right."""
    cells = read_cells(name)
    checked = []
    for cell, next_cell in pairwise([*cells, nbformat.v4.new_markdown_cell()]):
        if has_tag(cell, "exercise"):
            checked.append(get_checked_exercise(cell.source))
            assert get_checked_exercise(get_solution_code(next_cell)) == checked[-1]
            reply = "".join(output.get("text", "") for output in cell.outputs)
            assert UNANSWERED in reply or "Not yet." in reply
            assert RIGHT not in reply
    code = "\n".join(cell.source for cell in get_code_cells(name))
    expected = re.findall(r'report\.expect\(\s*"([^"]+)"', code)
    assert sorted(checked) == sorted(expected) != []


@every_notebook
def test_stored_results_match_notebook_outputs(name):
    displayed = re.findall(
        r"^(\w+), data (\w+), marks (\w+)", get_output_text(name), re.M
    )
    assert [qualify_name(name, item) for item, _, _ in displayed] == NOTEBOOKS[
        name
    ].items
    run = Run(ROOT, name)
    for item, data, fingerprint in displayed:
        assert fingerprint_csv(run.read_table(item).content) == data
        provenance = read_json(ROOT / f"figures/{qualify_name(name, item)}.json")
        assert provenance["marks"] == fingerprint
    defaults = {key: eval(p.default) for key, p in NOTEBOOKS[name].parameters.items()}
    assert run.parameters == defaults


def test_stored_verdicts_are_the_reviewed_ones():
    table = ledger.read_ledger(ROOT / LEDGER)
    verdicts = table.groupby("verdict").id.agg(sorted)
    assert verdicts["corrected"] == [
        "earl-algorithm1",
        "earl-eq5",
        "earl-eq9",
        "earl-lemma3-gap",
        "earl-lemma3-step",
        "earl-table1",
        "earl-theorem1",
        "qlde-algorithm1",
        "qlde-algorithm2",
        "qlde-episodes",
        "qlde-eq4",
        "qlde-j-rand",
    ]
    assert verdicts["reproduced"] == [
        "earl-best-possible",
        "earl-corollary4",
        "earl-early",
        "earl-eq1",
        "earl-eq10",
        "earl-eq2",
        "earl-eq3",
        "earl-eq4",
        "earl-eq6",
        "earl-eq7",
        "earl-eq8",
        "earl-exponential",
        "earl-greedy",
        "earl-growth",
        "earl-late",
        "earl-lemma3",
        "earl-lower-bound",
        "earl-polynomial",
        "earl-proof-stops",
        "earl-theorem2",
        "earl-theorem5",
        "earl-xdivk",
        "earl-xdivk-growth",
        "qlde-eq1",
        "qlde-eq2",
        "qlde-eq3",
        "qlde-eq6-7",
        "qlde-shortest",
        "qlde-stopping",
    ]
    assert verdicts.map(len).to_dict() == {
        "redrawn": 6,
        "corrected": 12,
        "reproduced": 29,
        "undecidable": 19,
    }
    sampled = table[table.basis == "sampled"]
    assert list(sampled.seeds_agreeing) == ["10"] * 6, "run `make seeds`"


def test_evidence_of_each_claim_is_artifact_of_its_notebook():
    for claim in load_claims():
        if claim.evidence:
            assert (
                qualify_name(claim.notebook, claim.evidence)
                in NOTEBOOKS[claim.notebook].items
            )


def test_ledger_merges_every_notebooks_claims():
    assert (ROOT / LEDGER).read_bytes() == ledger.merge_ledgers(
        ledger.read_notebook_ledgers(ROOT)
    )
    ids = [claim.id for claim in load_claims()]
    assert sorted(ledger.read_ledger(ROOT / LEDGER).id) == sorted(ids)
