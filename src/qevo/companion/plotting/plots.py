"""The parts of a figure that must suit any width, any style and any number of curves.

Lengths are in inches at the paper style's font size, and scale with the font.
"""

import math
import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from qevo.companion.plotting import style

# Indices into the style's colour cycle, named as they are in our styles.
BLUE, RED, GREEN, ORANGE, PURPLE, SKY = (f"C{index}" for index in range(6))
GREY = "#666666"
MARKERS = "os^Dv<P>Xph"
DASHES = ("-", "--", "-.", ":")


def plot(height: float = 2.2) -> tuple[Figure, Axes]:
    """Return a figure and its one axes. Only a report displays it."""
    # A wider figure is somewhat taller too, or it would be a strip.
    relative_width = style.get_width() / style.scale() / 3.5
    figure, (axes,) = panels(1, height * relative_width**0.35)
    return figure, axes


def panels(
    count: int, height: float = 1.8, narrowest: float = 2.6, **options: Any
) -> tuple[Figure, list[Axes]]:
    """Return a figure and `count` axes of this height, with as many in a row as the width allows.

    The options are those of `pyplot.subplots`, such as `sharex`.
    """
    max_columns = max(1, int(style.get_width() / style.scale() / narrowest))
    rows = math.ceil(count / max_columns)
    columns = math.ceil(count / rows)
    size = (style.get_width(), rows * height * style.scale())
    figure = Figure(size, layout="constrained")
    FigureCanvasAgg(figure)
    grid = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for index in range(count, len(grid)):
        grid[index].remove()
        grid[index - columns].tick_params(labelbottom=True)
    return figure, grid[:count]


def series[T](things: Iterable[T]) -> Iterator[tuple[T, dict[str, str]]]:
    """Yield each item with its own combination of colour, marker and line style."""
    for index, item in enumerate(things):
        properties = {
            "color": f"C{index}",  # matplotlib wraps around its colour cycle
            "marker": MARKERS[index % len(MARKERS)],
            "linestyle": DASHES[index % len(DASHES)],
        }
        yield item, properties


def legend(
    figure: Figure, title: str = "", handles: list[Artist] | None = None
) -> None:
    """Add one legend above all panels, in as few rows as fit the width.

    Unless given `handles`, it shows every label of every panel, once.
    """
    if handles is None:
        by_label = {
            handle.get_label(): handle
            for axes in figure.axes
            for handle in axes.get_legend_handles_labels()[0]
        }
        handles = list(by_label.values())
    for rows in range(1, len(handles) + 1):
        artist = figure.legend(
            handles=handles,
            loc="outside upper center",
            ncols=math.ceil(len(handles) / rows),
            title=wrapped(title) or None,
        )
        artist.get_title().set_multialignment("center")
        extent = artist.get_window_extent()
        if extent.width < 0.98 * figure.bbox.width or rows == len(handles):
            figure.set_figheight(figure.get_figheight() + extent.height / figure.dpi)
            return
        artist.remove()


def band(
    axes: Axes,
    x: ArrayLike,
    table: pd.DataFrame,
    floor: float = -np.inf,
    shaded: bool = True,
    **line: Any,
) -> None:
    """Plot a table of `quartiles` as a line in a band, clipped below at `floor`."""
    line.setdefault("markevery", max(1, len(table) // 9))
    (median,) = axes.plot(x, table["median"].clip(lower=floor), **line)
    if shaded:
        lower = table["lower quartile"].clip(lower=floor)
        upper = table["upper quartile"].clip(lower=floor)
        axes.fill_between(
            x, lower, upper, color=median.get_color(), alpha=0.2, linewidth=0
        )


def wrapped(text: str, share: float = 1.0) -> str:
    """Wrap `text` to the fraction `share` of the figure's width."""
    character_count = max(8, int(16 * share * style.get_width() / style.scale()))
    return "\n".join(textwrap.fill(line, character_count) for line in text.splitlines())


def plain(text: str) -> str:
    """Wrap a user's text, and escape `$` and a leading `_` for matplotlib."""
    prefix = "\N{ZERO WIDTH SPACE}" if text.startswith("_") else ""
    return prefix + wrapped(text, share=0.75).replace("$", r"\$")


def short_ticks(axes: Axes) -> None:
    """Label x as 150k, and a logarithmic y with plain numbers if its range is small."""
    axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    low, high = axes.get_ylim()
    if 0 < high < 30 * low:
        steps = (1, 2, 3, 5) if high < 10 * low else (1, 2, 5)
        axes.yaxis.set_major_locator(ticker.LogLocator(subs=steps))
        axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(ticker.NullFormatter())


def unit_for(values: ArrayLike) -> float:
    """Return 1, or a power of ten to divide by, for values that matplotlib cannot draw."""
    sizes = np.abs(np.asarray(values, float))
    largest = sizes[np.isfinite(sizes)].max(initial=0)
    if largest == 0 or 1e-100 < largest < 1e100:
        return 1.0
    return 10 ** np.floor(np.log10(largest))


@dataclass
class Film[T]:
    """A looping GIF: `show(frame)` changes the figure for each of the frames."""

    figure: Figure
    frames: Iterable[T]
    show: Callable[[T], object]
