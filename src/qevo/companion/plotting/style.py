"""The style, width and formats in which a figure is rendered."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

import matplotlib.style
from matplotlib import rcParams, rcParamsOrig
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont
from matplotlib.transforms import Bbox

from qevo._core.validation import InputError, number, option

STYLES = {
    name: Path(__file__).with_name("styles") / f"{name}.mplstyle"
    for name in ("paper", "wide", "slides")
}
FORMATS = ("png", "pdf", "svg")
PAPER_FONT_SIZE = 7.5  # points; drawing code gives its lengths for this size
MIN_WIDTH, MAX_WIDTH = 3.0, 40.0  # inches
SLIDE_HEIGHT = 6.2
BEAMER_WIDTH = 4.2  # LaTeX's slides are small pages, which the screen enlarges
_max_height = ContextVar("max_height", default=math.inf)


def use_paper_style() -> None:
    """Apply it to every setting that the user has not changed in this process."""
    settings = rcParams.copy()  # reading `backend` from the original imports pyplot
    changed = {
        key: value for key, value in settings.items() if value != rcParamsOrig[key]
    }
    matplotlib.style.use(["default", STYLES["paper"]])
    rcParams.update(changed)


def scale() -> float:
    """Return the font size relative to the paper style's. Multiply lengths by it."""
    return rcParams["font.size"] / PAPER_FONT_SIZE


def get_width() -> float:
    return rcParams["figure.figsize"][0]


def tallest() -> float:
    """Return the maximum height of a figure in inches, which only slides limit."""
    return _max_height.get()


@dataclass(frozen=True)
class RenderOptions:
    style: str | None = None  # None for matplotlib's current settings
    width: float | None = None  # inches; None for the style's
    formats: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in self.formats:
            option("format", name, FORMATS)
        with self.apply_style():
            try:
                findfont(FontProperties(), fallback_to_default=False)
            except ValueError:
                family = ", ".join(rcParams["font.family"])
                raise InputError(f"the font {family} is not installed") from None

    @contextmanager
    def apply_style(self) -> Iterator[None]:
        sheets = _find_style_sheets(self.style) if self.style else []
        max_height = SLIDE_HEIGHT if self.style == "slides" else math.inf
        with matplotlib.style.context(sheets), _max_height.set(max_height):
            rcParams["savefig.bbox"] = "standard"  # "tight" would change the width
            if self.width is not None:
                min_width = max(MIN_WIDTH, round(rcParams["font.size"] / 3, 1))
                width = number("width", self.width, min_width, MAX_WIDTH)
                rcParams["figure.figsize"] = width, rcParams["figure.figsize"][1]
            yield

    def to_arguments(self) -> list[str]:
        """Return the options of `qevo figure` that give these."""
        arguments = []
        if self.style and self.style != "paper":
            arguments += ["--style", self.style]
        if self.width:
            arguments += ["--width", f"{self.width:g}"]
        for name in self.formats:
            arguments += ["--format", name]
        return arguments


def _find_style_sheets(style: str) -> list:
    """Return the sheets to apply in order, for a style's name or a style file's path."""
    path = STYLES.get(style, Path(style).expanduser())
    if not path.is_file():
        if path.suffix:
            raise InputError(f"there is no style file {style}")
        option("style", style, STYLES)
    return ["default", STYLES["paper"], path]


def freeze_layout(figure: Figure) -> None:
    """Fix the layout, so that it is the same in every format."""
    figure.set_figheight(min(figure.get_figheight(), tallest()))
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        engine.execute(figure)  # the ticks depend on the first layout
    # With any engine, even "none", `savefig` draws twice. None defers to these settings.
    with matplotlib.rc_context(
        {"figure.autolayout": False, "figure.constrained_layout.use": False}
    ):
        figure.set_layout_engine(None)


def find_overflow(figure: Figure) -> Bbox | None:
    """Return the box that holds everything, if something lies beyond the figure's edges."""
    box = Bbox.union([figure.bbox_inches, figure.get_tightbbox()])
    return box if any(box.size > figure.get_size_inches() + 0.01) else None
