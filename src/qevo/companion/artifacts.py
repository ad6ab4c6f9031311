"""Artifacts: the figures and tables that are rendered from an experiment's table."""

import io
import string
from collections.abc import Iterable
from dataclasses import dataclass
from types import FunctionType
from typing import NamedTuple

import pandas as pd
from matplotlib import rcParams
from matplotlib.figure import Figure
from PIL import Image

from qevo._core.sources import compute_digest
from qevo._core.typing import Function
from qevo._core.validation import InputError
from qevo.companion.cache import cache
from qevo.companion.experiments import ExperimentResolver, get_required_arguments
from qevo.companion.plotting import plots, style, typesetting
from qevo.companion.plotting.fingerprint import fingerprint_figure, fingerprint_table
from qevo.companion.plotting.style import RenderOptions
from qevo.companion.plotting.tables import FormattedTable, format_table
from qevo.companion.storage.csv_format import SerializedTable, flatten_table

_UNDATED_METADATA = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


class Rendering(NamedTuple):
    files: dict[str, bytes]  # by format
    fingerprint: str
    width: float  # inches
    table: FormattedTable | None = None


@dataclass(eq=False)
class Artifact:
    resolver: ExperimentResolver
    name: str  # of the artifact and of its experiment
    function: Function | None  # draws the figure, or arranges the table
    caption: str | Function
    alt: str = ""
    is_table: bool = False
    keys: int = 1
    note: str | Function = ""
    bold: Function | None = None

    @property
    def parameter_names(self) -> list[str]:
        function = self._get_latest_definition(self.function)
        return get_required_arguments(function)[1:] if function else []

    def format_text(self, text: str | Function, data: SerializedTable) -> str:
        """Format a caption or a note: {parameters} in text, or a function of the table."""
        if callable(text):
            return self.resolver.call_function(
                self._get_latest_definition(text), data.parse_table()
            )
        names = [name for _, name, _, _ in string.Formatter().parse(text) if name]
        return text.format_map(
            {name: self.resolver.get_parameter(name) for name in names}
        )

    def render_files(self, data: SerializedTable, options: RenderOptions) -> Rendering:
        for name in filter(self.resolver.is_experiment, self.parameter_names):
            raise InputError(
                f"{self.name} is drawn from its own table only, not from {name}; "
                "put the numbers that it needs into that table"
            )
        function = self._get_latest_definition(self.function)
        note = self.format_text(self.note, data)

        def render_uncached() -> Rendering:
            result = data.parse_table()
            if function:
                result = self.resolver.call_function(function, result)
            if self.is_table:
                is_bold = self.bold(data.parse_table()) if self.bold else False
                return _render_table(
                    flatten_table(result), self.keys, note, is_bold, options
                )
            if isinstance(result, plots.Film):
                return _render_animation(result, options.formats)
            if not isinstance(result, Figure):
                raise InputError(
                    f"a drawing function must return its figure, not {result!r}"
                )
            style.freeze_layout(result)
            return _render_figure(result, options.formats or ("png", "pdf"))

        arguments = map(self.resolver.get_cache_key, self.parameter_names)
        settings = repr(rcParams.copy())  # the original would import pyplot
        key = (self, function, data.content, note, options, settings, *arguments)
        with options.apply_style():
            return cache.get_or_compute(key, render_uncached)

    def _get_latest_definition[F](self, function: F) -> F | FunctionType:
        """Return the function that now has its name, in case its cell has run again."""
        current = self.resolver.namespace.get(getattr(function, "__name__", ""))
        return current if isinstance(current, FunctionType) else function


def _render_figure(
    figure: Figure, formats: Iterable[str], dpi: float | None = None
) -> Rendering:
    """Return reproducible files. The image grows rather than clip a label."""
    box = style.find_overflow(figure)
    files = {}
    for name in formats:
        buffer = io.BytesIO()
        metadata = _UNDATED_METADATA.get(name)
        figure.savefig(buffer, format=name, dpi=dpi, metadata=metadata, bbox_inches=box)
        files[name] = buffer.getvalue()
    return Rendering(
        files, fingerprint_figure(figure), (box or figure.bbox_inches).width
    )


def _render_animation(film: plots.Film, formats: Iterable[str]) -> Rendering:
    """Return a GIF, and its last frame in `formats`."""
    images: list[Image.Image] = []
    fingerprints = []
    for frame in film.frames:
        film.show(frame)
        if not images:
            style.freeze_layout(film.figure)  # once, or the axes would move
        still = _render_figure(film.figure, ["png"], 0.65 * film.figure.dpi)
        images.append(Image.open(io.BytesIO(still.files["png"])).convert("RGB"))
        fingerprints.append(still.fingerprint)
    gif = io.BytesIO()
    images[0].save(gif, "gif", append_images=images[1:], duration=220, loop=0)
    files = {"gif": gif.getvalue()} | _render_figure(film.figure, formats).files
    return Rendering(files, compute_digest(*fingerprints), style.get_width())


def _render_table(
    table: pd.DataFrame,
    keys: int,
    note: str,
    is_bold: pd.Series | bool,
    options: RenderOptions,
) -> Rendering:
    formatted = format_table(table, keys, is_bold)
    is_beamer = options.style == "slides" and not options.width
    width = style.BEAMER_WIDTH if is_beamer else style.get_width()
    files = {"tex": typesetting.typeset_latex(formatted, width, note).encode()}
    if options.formats:
        figure = typesetting.typeset_figure(formatted, note)
        files |= _render_figure(figure, options.formats).files
    return Rendering(files, fingerprint_table(table), width, formatted)
