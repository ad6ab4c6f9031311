import io
import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.cbook import is_math_text
from matplotlib.colors import to_hex

from qevo.companion import kit
from qevo.companion.plotting.fingerprint import fingerprint_figure
from qevo.companion.plotting.style import RenderOptions, find_overflow, freeze_layout
from qevo.companion.plotting.tables import format_table
from qevo.companion.plotting.typesetting import typeset_latex

LABEL = "_a & b_c 5% $x^2$ <i>"


def test_labels_stay_text():
    table = format_table(pd.DataFrame({LABEL: [LABEL, "[1]"], "δ": [1.25e102, np.nan]}))
    latex = typeset_latex(table, 7)
    assert latex.count(r"\_a \& b\_c 5\% \$x{\textasciicircum}2\$") == 2
    assert r"$1.25{\times}10^{102}$" in latex
    assert "\n{[1]} &" in latex
    assert latex.isascii()
    assert "<i>" not in table.to_html()

    with RenderOptions("paper").apply_style():
        figure, axes = kit.plot()
        axes.plot([1, 2], label=kit.plain(LABEL))
        kit.legend(figure)
    (text,) = figure.legends[0].get_texts()
    assert not is_math_text(text.get_text())


@given(st.lists(st.floats(1e-300, 1e300) | st.floats(0.01, 1000), min_size=1))
def test_column_has_one_format_and_three_digits(values):
    texts = list(kit.formatted(pd.Series(values)))
    shapes = {re.sub(r"^[\d,]+|(?<=e).*", "", text) for text in texts if "e" in text}
    assert len({re.sub(r"\d", "0", shape) for shape in shapes}) <= 1
    if not shapes and max(values) >= 10:
        assert len({len(text.partition(".")[2]) for text in texts}) == 1
    parsed = [float(text.replace(",", "")) for text in texts]
    assert parsed == pytest.approx(values, rel=0.0051, abs=0)


@pytest.mark.parametrize(
    ("style", "columns"), [("paper", 2), ("wide", 3), ("slides", 3)]
)
def test_panels_follow_width(style, columns):
    with RenderOptions(style).apply_style():
        _, grid = kit.panels(6, narrowest=1.7)
    assert grid[0].get_gridspec().ncols == columns


def test_series_styles_are_distinct():
    with RenderOptions("paper").apply_style():
        styles = [
            (to_hex(style["color"]), style["marker"], style["linestyle"])
            for _, style in kit.series(range(40))
        ]
    assert len(set(styles)) == 40


def test_long_label_is_not_clipped():
    with RenderOptions("paper").apply_style():
        figure, axes = kit.plot()
        assert find_overflow(figure) is None
        axes.set_title("long " * 40)
        assert find_overflow(figure).width > 5


@pytest.mark.parametrize("autolayout", [False, True])
def test_frozen_figure_keeps_layout_and_is_drawn_once_per_file(autolayout):
    draw_events = []
    with matplotlib.rc_context({"figure.autolayout": autolayout}):
        figure, axes = kit.plot()
        figure.colorbar(axes.imshow([[1, 2]]))
        figure.canvas.mpl_connect("draw_event", draw_events.append)
        freeze_layout(figure)
        bounds = axes.get_position().bounds
        axes.set_ylabel("three\nmore\nlines")
        figure.savefig(io.BytesIO(), format="png")
    assert len(draw_events) == 1
    assert axes.get_position().bounds == bounds


def compute_fingerprint(
    labels="ab", colors=(kit.BLUE, kit.RED), legend=None, top=2.0, **options
):
    with RenderOptions("paper").apply_style():
        figure, axes = kit.plot()
        lines = [
            axes.plot([0, 1], [k, top], label=labels[k], color=colors[k])[0]
            for k in (0, 1)
        ]
        axes.set(**{"title": "true"} | options)
        figure.legend(lines, legend or labels)
        return fingerprint_figure(figure)


@pytest.mark.parametrize(
    "change",
    [
        {"labels": "ba"},
        {"legend": ["b", "a"]},
        {"colors": (kit.RED, kit.BLUE)},
        {"title": "false"},
        {"ylim": (5, 6)},
        {"yscale": "symlog"},
        {"top": 2.001},
        {"xticks": [0, 1], "xticklabels": ["one", "zero"]},
    ],
)
def test_fingerprint_covers_visible_changes(change):
    assert (
        compute_fingerprint(**change)
        != compute_fingerprint()
        == compute_fingerprint(top=2 - 2e-16)
    )


# Each draws something that differs for the values 1 and 2.
DRAWINGS = {
    "marker": lambda axes, value: axes.plot([0], marker=".os"[value]),
    "bar height": lambda axes, value: axes.bar([0], [value]),
    "bar color": lambda axes, value: axes.bar([0], [1], color=f"C{value}"),
    "band": lambda axes, value: axes.fill_between([0, 1], 0, value),
    "segments": lambda axes, value: axes.vlines([value], 0, 1),
    "scatter position": lambda axes, value: axes.scatter([value], [0]),
    "scatter values": lambda axes, value: axes.scatter(
        [0, 1, 2], [0, 1, 2], c=[0, value, 3]
    ),
    "image": lambda axes, value: axes.imshow([[0, value, 3, np.nan]]),
    "color map": lambda axes, value: axes.imshow([[0, 1]], cmap=f"Set{value}"),
    "color limits": lambda axes, value: axes.imshow([[0, 1]], vmax=value),
    "mesh": lambda axes, value: axes.pcolormesh([0, value], [0, 1], [[1]]),
    "contour": lambda axes, value: axes.contour([[0, 1], [2, 3]], levels=[value]),
    "text": lambda axes, value: axes.text(0, 0, value),
    "text position": lambda axes, value: axes.text(value, 0, "a"),
    "box color": lambda axes, value: kit.box(axes, 0, 0, "a", f"C{value}"),
    "arrow head": lambda axes, value: kit.arrow(axes, (0, 0), (value, 1)),
    "arrow tail": lambda axes, value: kit.arrow(axes, (value, 1), (0, 0)),
    "arrow color": lambda axes, value: kit.arrow(axes, (0, 0), (1, 1), f"C{value}"),
    "figure title": lambda axes, value: axes.figure.suptitle(value),
    "axes legend": lambda axes, value: axes.legend(axes.plot([0]), [value]),
    "tiny value": lambda axes, value: axes.semilogy([value * 1e-20]),
}


@pytest.mark.parametrize("name", DRAWINGS)
def test_fingerprint_covers_each_artist_and_ignores_font(name):
    def fingerprint_drawing(value, font_family):
        with matplotlib.rc_context({"font.family": font_family}):
            figure, axes = kit.plot()
            DRAWINGS[name](axes, value)
            axes.set(xlim=(-1, 4), ylim=(0.1, 4))  # or the limits would reveal it
            figure.draw_without_rendering()
            return fingerprint_figure(figure)

    expected = fingerprint_drawing(1, "sans-serif")
    assert fingerprint_drawing(1, "serif") == expected
    assert fingerprint_drawing(2, "sans-serif") != expected


def test_table_follows_conventions_of_the_field():
    table = pd.DataFrame(
        {"median": [2e-9, 5], "low": [1e-9, -4], "high": [3e-9, np.inf]}
    )
    cells = {
        "name": ["1e5", "2e5"],
        "time": kit.format_intervals(table),
        "p": [1.0, 1e-12],
    }
    formatted = format_table(pd.DataFrame(cells), is_bold=table["median"] < 1)
    assert formatted.cells.to_numpy().tolist() == [
        ["1e5", "2.00e-9 [1.00e-9, 3.00e-9]", "1"],
        ["2e5", "5 [-4, ∞]", "1.00e-12"],
    ]
    first, second = typeset_latex(formatted, 7).split("\\midrule\n")[1].splitlines()[:2]
    assert first.startswith(
        r"\textbf{\boldmath 1e5} & \textbf{\boldmath $2.00{\times}10^{-9}$ ["
    )
    assert second.startswith(r"2e5 & 5 [\ensuremath{-}4, \ensuremath{\infty}]")
    assert formatted.to_html().count("bold") == 3


@pytest.mark.parametrize(
    ("label", "latex", "package"),
    [
        ("δ a--b", "a-{}-b", "{booktabs}."),
        ("prąd", r"pr\k{a}d", "[T1]{fontenc}"),
        ("«essai»", "guillemotleft", "[T1]{fontenc}"),
        ("nhiệt", r"nhi\d{\^{e}}t", "[T1]{fontenc}"),
        ("数据", "数据", "LuaLaTeX"),
    ],
)
def test_latex_names_packages_that_label_needs(label, latex, package):
    header, body = typeset_latex(
        format_table(pd.DataFrame({"name": [label]})), 7
    ).split("\n", 1)
    assert package in header
    assert latex in body
