"""A table as LaTeX, or as a figure."""

import re
import textwrap
import unicodedata
from functools import cache, partial
from itertools import accumulate

from matplotlib.figure import Figure
from pylatexenc.latexencode import unicode_to_latex

from qevo._core.typing import Function
from qevo.companion.plotting import plots, style
from qevo.companion.plotting.layout import (
    COLUMN_GAP,
    Block,
    count_row_lines,
    fit_table,
    measure_text,
)
from qevo.companion.plotting.tables import FormattedTable

_EXPONENT = re.compile(r"([\d.]+)e(-?\d+)")
# LaTeX's accent commands, for the letters that pylatexenc does not know.
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0308\u0323", "`'^~=u\"d", strict=True)
)
# Printable ASCII except | and ", Greek letters, and the symbols of our own tables.
_PLAIN_LATEX_TEXT = re.compile(r"[\s!#-{}~α-ωΑ-Ω∞–×±†‡−≤≥]*")


def typeset_latex(table: FormattedTable, inches: float, note: str = "") -> str:
    """Return a `tabular` no wider than `inches`. Its first line names what it needs."""
    size, blocks = fit_table(table, inches * 72, (9, 8, 7), _measure_latex)
    tabulars = [_typeset_block(block, table.is_bold) for block in blocks]
    if note:
        table_width = max(sum(column.width for column in block) for block in blocks)
        for length in range(160, 8, -1):
            lines = textwrap.wrap(note, length)
            if max(map(_measure_latex, lines)) <= table_width:
                break
        tabulars.append(" \\\\\n".join(map(_escape_text, lines)))
    body = " \\\\\n\\noalign{\\medskip}\n".join(tabulars)
    if len(tabulars) > 1:
        body = f"\\begin{{tabular}}{{@{{}}l@{{}}}}\n{body}\n\\end{{tabular}}"
    text = table.cells.to_csv(sep="\t", quotechar="'") + note
    requirements = r"\usepackage{booktabs}"
    if not body.isascii() or r"\cyr" in body.lower():
        requirements += (
            r" \usepackage{amssymb,fontspec}, LuaLaTeX and a font with its letters"
        )
    elif not _PLAIN_LATEX_TEXT.fullmatch(text):
        requirements += r" \usepackage{amssymb} \usepackage[T1]{fontenc}"
    return (
        f"% At most {inches:g} inches wide. Needs {requirements}.\n"
        f"{{\\fontsize{{{size}}}{{{size + 2}}}\\selectfont"
        f"\\setlength{{\\tabcolsep}}{{{COLUMN_GAP / 2}pt}}%\n{body}}}%\n"
    )


def typeset_figure(table: FormattedTable, note: str = "") -> Figure:
    """Draw the table, for a presentation program that takes no LaTeX."""
    size = style.PAPER_FONT_SIZE * style.scale()
    width = style.get_width() * 72 - 2 * size
    _, blocks = fit_table(table, width, (size,), lambda text: measure_text(text) + 0.3)
    note_lines = plots.wrapped(note).splitlines()
    line_count = len(note_lines)
    line_count += sum(sum(count_row_lines(block)) + 1 for block in blocks)
    figure, (axes,) = plots.panels(1, line_count * 1.45 * style.PAPER_FONT_SIZE / 72)
    axes.set(xlim=(0, width), ylim=(line_count - 0.5, -0.5))
    axes.set_axis_off()
    weights = ["bold" if is_bold else "normal" for is_bold in [False, *table.is_bold]]
    draw_text = partial(axes.text, va="center", parse_math=False)
    top = 0
    for block in blocks:
        *row_tops, bottom = accumulate(count_row_lines(block), initial=top)
        gap = (width - size * sum(column.width for column in block)) / len(block)
        left = gap / 2
        for cells, is_numeric, ems in block:
            right = left + size * ems
            x, alignment = (right, "right") if is_numeric else (left, "left")
            for cell, row_top, weight in zip(cells, row_tops, weights, strict=True):
                for y, line in enumerate(cell, row_top):
                    draw_text(x, y + 0.5, line, ha=alignment, weight=weight)
            left = right + gap
        for y in (*row_tops[:2], bottom):
            axes.axhline(y, color=plots.GREY, linewidth=0.6 * style.scale())
        top = bottom + 1
    for y, line in enumerate(note_lines, top):
        draw_text(0, y - 0.2, line)
    return figure


@cache
def _measure_latex(text: str) -> float:
    """Measure in Computer Modern, which is wider than Times, and wider still when small."""
    exponents = [exponent for _, exponent in _EXPONENT.findall(text)]
    width = sum(
        0.95 + 0.45 * len(exponent) + 0.25 * exponent.count("-")
        for exponent in exponents
    )
    # The font has letters and digits only; any other character counts as a wide letter.
    letters = re.sub(r"[^\w .,:;()\[\]]|[^ -~]|_", "w", _EXPONENT.sub(r"\g<1>10", text))
    return width + 1.15 * measure_text(letters, "cmr10")


def _typeset_block(block: Block, bold_rows: list[bool]) -> str:
    alignments, columns = "", []
    for (heading, *body), is_numeric, _ in block:
        # Powers of ten are aligned left, where their digits line up.
        has_exponents = any(_EXPONENT.search(lines[0]) for lines in body)
        alignment = "r" if is_numeric and not has_exponents else "l"
        escape = _escape_numbers if is_numeric else _escape_text
        cells = [_typeset_cell(heading, _escape_text, alignment, "b")]
        for lines, is_bold in zip(body, bold_rows, strict=True):
            cell = _typeset_cell(lines, escape, alignment, "t")
            cells.append(rf"\textbf{{\boldmath {cell}}}" if is_bold else cell)
        alignments += alignment
        columns.append(cells)
    header, *rows = (" & ".join(row) + r" \\" for row in zip(*columns, strict=True))
    opening = rf"\begin{{tabular}}{{@{{}}{alignments}@{{}}}}"
    lines = [opening, r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join(lines) + "\n\\end{tabular}"


def _typeset_cell(
    lines: list[str], escape: Function, alignment: str, anchor: str
) -> str:
    body = r" \\ ".join(map(escape, lines))
    if len(lines) == 1:
        return body
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{alignment}@{{}}}}{body}\end{{tabular}}"


def _escape_numbers(text: str) -> str:
    latex = _EXPONENT.sub(r"$\1{\\times}10^{\2}$", _escape_text(text))
    return re.sub(r"(?<!\{)-", r"\\ensuremath{-}", latex)


def _escape_text(text: str) -> str:
    latex = unicode_to_latex(
        text, unknown_char_policy=_compose_accents, unknown_char_warning=False
    )
    latex = re.sub(r"([-,!?])(?=[-,`])", r"\1{}", latex)  # prevents ligatures
    # A preceding line break would take a leading [ or * as its argument.
    return f"{{{latex}}}" if latex.startswith(("[", "*")) else latex


def _compose_accents(character: str) -> str:
    latex, *marks = list(unicodedata.normalize("NFD", character))
    if not _ACCENTS.keys() >= set(marks):
        return character
    for mark in reversed(marks):
        latex = rf"\{_ACCENTS[mark]}{{{latex}}}"
    return latex
