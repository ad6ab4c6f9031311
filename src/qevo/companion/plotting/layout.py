"""Fitting a table to a width.

It tries a smaller font, then shorter lines, and finally splits the columns into blocks,
one below the other.
"""

import textwrap
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import pandas as pd
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from qevo.companion.plotting.tables import FormattedTable

COLUMN_GAP = 7  # points
LINE_LENGTHS = (60, 40, 30, 22, 16, 12, 8)  # characters
BOLD_WIDTH_FACTOR = 1.15

type Measure = Callable[[str], float]  # the width of a line, in ems
type Block = list[Column]


class Column(NamedTuple):
    cells: list[list[str]]  # the lines of each cell; the heading comes first
    is_numeric: bool
    width: float  # ems


def fit_table(
    table: FormattedTable,
    points: float,
    font_sizes: tuple[float, ...],
    measure: Measure,
) -> tuple[float, list[Block]]:
    """Return the font size and the blocks. Each block repeats the key columns."""

    def is_narrow_enough(block: Block) -> bool:
        text_width = size * sum(column.width for column in block)
        return text_width + COLUMN_GAP * (len(block) - 1) <= points

    factor = BOLD_WIDTH_FACTOR if any(table.is_bold) else 1
    attempts: dict = {}  # the first layout for each cost
    for length, size in product(LINE_LENGTHS, font_sizes):
        columns = []
        for (_, text), is_numeric in zip(
            table.cells.items(), table.is_numeric, strict=True
        ):
            cells = _wrap_column(text, is_numeric, length)
            width = factor * max(measure(line) for cell in cells for line in cell)
            columns.append(Column(cells, is_numeric, width))
        blocks = [columns[: table.key_count + 1]]
        for column in columns[table.key_count + 1 :]:
            if not is_narrow_enough([*blocks[-1], column]):
                blocks.append(columns[: table.key_count])
            blocks[-1].append(column)
        overflows = not all(map(is_narrow_enough, blocks))
        if len(blocks) == 1 and not overflows and length > 20:
            return size, blocks
        line_count = sum(sum(count_row_lines(block)) for block in blocks)
        attempts.setdefault((overflows, line_count), (size, blocks))
    return attempts[min(attempts)]


def count_row_lines(block: Block) -> list[int]:
    rows = zip(*(column.cells for column in block), strict=True)
    return [max(map(len, row)) for row in rows]


def measure_text(text: str, family: str | None = None) -> float:
    font = FontProperties(family=family, size=10)
    return text_to_path.get_text_width_height_descent(text, font, False)[0] / 10


def _wrap_column(column: pd.Series, is_numeric: bool, length: int) -> list[list[str]]:
    def wrap_text(text: str, length: int) -> list[str]:
        # Only a word that is too long for any column is split.
        words = [part for word in text.split() for part in textwrap.wrap(word, 24)]
        return textwrap.wrap(" ".join(words), length, break_long_words=False) or [""]

    body = [[cell] if is_numeric else wrap_text(cell, length) for cell in column]
    longest = max((len(line) for cell in body for line in cell), default=0)
    return [wrap_text(str(column.name), max(longest, length // 2)), *body]
