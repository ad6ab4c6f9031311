"""Short digests of what a reader sees in a table or a figure.

nbval skips images, but compares a digest in an output's plain text. Numbers count to
seven digits, and nothing counts that depends on fonts, so another machine agrees.
"""

import csv
import io
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.category import StrCategoryLocator
from matplotlib.cbook import flatten
from matplotlib.collections import Collection, QuadMesh
from matplotlib.colors import to_rgba_array
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.patches import FancyArrowPatch, Patch
from matplotlib.text import Annotation, Text
from matplotlib.ticker import FixedLocator

from qevo._core.sources import compute_digest
from qevo.companion.storage.csv_format import serialize_table

# An artist is described by those of these getters that its type has.
_STYLE = ("get_visible", "get_alpha", "get_marker", "get_linestyle")
_COLORS = ("get_color", "get_markerfacecolor", "get_facecolor", "get_edgecolor")
_COORDINATES = ("get_xydata", "get_position", "get_offsets", "get_array", "get_extent")
_ZERO_TOLERANCE = 1e-12  # on linear axes, for rounding errors such as cos(π/2)


def fingerprint_csv(content: bytes) -> str:
    return _digest_features(csv.reader(io.StringIO(content.decode())))


def fingerprint_table(table: pd.DataFrame) -> str:
    return fingerprint_csv(serialize_table(table).content)


def fingerprint_figure(figure: Figure) -> str:
    styles = map(_describe_style, figure.texts + figure.legends)
    return _digest_features([styles, map(_describe_axes, figure.axes)])


def _digest_features(features: Iterable) -> str:
    """Digest the numbers and strings in `features`, which may be nested to any depth."""

    def normalize_feature(feature: Any) -> str:
        try:  # times π, a round number is never on the edge of rounding
            return f"{float(feature) * math.pi + 0.0:.7g}"
        except ValueError, TypeError:
            return " ".join(str(feature).split())  # line breaks depend on the font

    return compute_digest("\n".join(map(normalize_feature, flatten(features))))


def _describe_axes(axes: Axes) -> Iterator:
    yield axes.get_visible()
    yield axes.get_title("left"), axes.get_title(), axes.get_title("right")
    yield _describe_style(axes.get_legend())
    for axis in (axes.xaxis, axes.yaxis):
        yield axis.get_scale(), axis.get_label_text(), axis.get_view_interval()
        # Automatic ticks depend on the font.
        if isinstance(axis.get_major_locator(), FixedLocator | StrCategoryLocator):
            yield axis.get_majorticklocs()
            yield map(_describe_style, axis.get_majorticklabels())
    is_linear = axes.get_xscale() == axes.get_yscale() == "linear"
    artists = [*axes.lines, *axes.images, *axes.collections, *axes.patches, *axes.texts]
    for artist in artists:
        yield _describe_style(artist)
        for array in _get_coordinates(artist):
            values = np.ma.asarray(array, float).filled(np.nan).ravel()
            yield np.where(is_linear & (abs(values) < _ZERO_TOLERANCE), 0, values)


def _describe_style(artist: Any) -> Iterator:
    yield _call_getters(artist, _STYLE)
    if _call_getters(artist, ["get_array"]):  # a colour map gives its colours
        yield artist.get_clim(), artist.get_cmap()(np.linspace(0, 1, 9))
    else:
        yield map(to_rgba_array, _call_getters(artist, _COLORS))
    if isinstance(artist, Text):
        yield artist.get_text()
        yield _describe_style(artist.get_bbox_patch())
        yield _describe_style(getattr(artist, "arrow_patch", None))
    if isinstance(artist, Legend):
        parts = [artist.get_title(), *artist.get_texts(), *artist.legend_handles]
        yield map(_describe_style, parts)


def _get_coordinates(artist: Artist) -> Iterator:
    yield from _call_getters(artist, _COORDINATES)
    match artist:
        case Annotation():
            yield artist.xy
        case ContourSet():  # its paths are interpolated between these
            yield artist.levels
        case QuadMesh():
            yield artist.get_coordinates()
        case Collection():
            yield from (path.vertices for path in artist.get_paths())
        case Patch() if not isinstance(artist, FancyArrowPatch):
            yield artist.get_patch_transform().transform(artist.get_path().vertices)


def _call_getters(artist: object, names: Iterable[str]) -> list:
    """Return the results, except None, of those getters that `artist` has."""
    values = [getattr(artist, name)() for name in names if hasattr(artist, name)]
    return [value for value in values if value is not None]
