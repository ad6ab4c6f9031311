"""Makes nbval stricter, and has it exercise each notebook's sliders and solutions."""

import os
import re
import tempfile
from collections import defaultdict

import pytest
from nbformat.v4 import new_code_cell
from nbval.plugin import IPyNbCell

SLOW_FILES = {
    "test_command_line",
    "test_figures",
    "test_live_kernel",
    "test_workers",
    "03_lower_bound",
    "03_ql_de",
    "03c_against_de",
    "04_agents",
    "04c_overlap",
    "05b_finding_groups",
    "05c_does_learning_help",
}
MOVE_EVERY_SLIDER = """
from unittest import mock

for slider in [slider for panel in report.sliders for slider in panel.children]:
    middle = slider.index
    with mock.patch("qevo.companion.display.display_image") as display:
        for index in (0, len(slider.options) - 1, middle):
            slider.index = index
    texts = [call.args[1] for call in display.call_args_list]
    assert len(set(texts)) == min(3, len(slider.options)), slider.description
"""
CHECK_SOLUTION = """
import contextlib, io

with contextlib.redirect_stdout(io.StringIO()) as _printed:
    exec({code!r}, dict(globals()))
assert _printed.getvalue().split() == {result!r}.split(), _printed.getvalue()
assert _printed.getvalue().endswith("Right.\\n"), "a solution must pass its check"
"""
SOLUTION = re.compile(r"```python\n(.*?)```\s*(?:```text\n(.*?)```)?", re.DOTALL)


def create_extra_cells(notebook):
    """Return checks that move each slider, and that run each folded solution."""
    cells = {}
    if any("report.explore(" in cell.source for cell in notebook.cells):
        cells["Sliders"] = MOVE_EVERY_SLIDER
    prose = "\n".join(c.source for c in notebook.cells if c.cell_type == "markdown")
    folded = "\n".join(re.findall(r"<details>.*?</details>", prose, re.DOTALL))
    for number, (code, result) in enumerate(SOLUTION.findall(folded), start=1):
        result = result or "a solution must show its result"
        cells[f"Solution {number}"] = CHECK_SOLUTION.format(code=code, result=result)
    return cells


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    if getattr(collector, "nb", None) is None:
        return report
    # As nbval does for PNG. The digest beside an image is compared instead.
    collector.skip_compare += ("image/gif", "application/vnd.jupyter.widget-view+json")
    for item in report.result:  # nbval would compare nothing in a cell that never ran
        item.cell.execution_count = item.cell.execution_count or 0
    for name, code in create_extra_cells(collector.nb).items():
        cell = IPyNbCell.from_parent(
            collector,
            name=name,
            cell_num=len(report.result),
            cell=new_code_cell(code),
            options=defaultdict(bool),
        )
        report.result.append(cell)
    return report


def pytest_collection_modifyitems(items):
    """Slow files first, so that the workers end together. Cells keep their order."""
    items.sort(key=lambda item: item.path.suffix != ".ipynb")
    items.sort(key=lambda item: item.path.stem not in SLOW_FILES)


def pytest_configure(config):
    """Keep the notebooks' files away from a user's own results."""
    directory = tempfile.TemporaryDirectory()
    config.add_cleanup(directory.cleanup)
    os.environ["QEVO_OUT"] = directory.name
    os.environ["QEVO_QUIET"] = "1"  # a progress bar is no output to compare
