"""A cell's outputs.

Their plain text holds a fingerprint for nbval to compare, and `metadata["qevo"]` tells
the book what they are. Outside a notebook they are printed.
"""

import html
import inspect
import io
from collections.abc import Callable, Iterable

from IPython import get_ipython
from IPython.display import DisplayHandle, display
from PIL import Image
lazy import ipywidgets

from qevo._core.typing import Function
from qevo.companion.artifacts import Rendering
from qevo.companion.plotting.tables import FormattedTable

WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"
MAX_IMAGE_WIDTH = 900  # pixels


def display_bundle(bundle: dict, metadata: dict, publish: Function = display) -> None:
    if hasattr(get_ipython(), "kernel"):
        publish(bundle, metadata=metadata, raw=True)
    else:
        print(bundle["text/plain"])


def display_image(
    files: dict[str, bytes],
    text: str,
    alt: str = "",
    publish: Function = display,
    **role: str,
) -> None:
    suffix = "gif" if "gif" in files else "png"
    mime_type, content = f"image/{suffix}", files[suffix]
    width = min(MAX_IMAGE_WIDTH, Image.open(io.BytesIO(content)).width * 4 // 5)
    metadata = {mime_type: {"width": width, "alt": alt}, "qevo": role}
    display_bundle({mime_type: content, "text/plain": text}, metadata, publish)


def display_table(table: FormattedTable, text: str, **role: str) -> None:
    if not hasattr(get_ipython(), "kernel"):
        text = table.cells.to_string(index=False)
    display_bundle({"text/html": table.to_html(), "text/plain": text}, {"qevo": role})


def display_caption(text: str, anchors: Iterable[str] = (), **role: str) -> None:
    targets = "".join(f'<span id="{html.escape(name)}"></span>' for name in anchors)
    # The classes keep MathJax from interpreting a $ in the text.
    markup = f'<p class="tex2jax_ignore mathjax_ignore">{targets}<em>{html.escape(text)}</em></p>'
    display_bundle({"text/html": markup, "text/plain": text}, {"qevo": role})


def display_markdown(text: str) -> None:
    display_bundle({"text/markdown": text, "text/plain": text}, {})


def source(function: Function) -> None:
    """Show the source code that runs."""
    display_markdown(f"```python\n{inspect.getsource(inspect.unwrap(function))}```")


def display_sliders(
    choices: dict[str, list[object]],
    render: Callable[[dict[str, object]], Rendering],
    alt: str,
) -> ipywidgets.VBox:
    """Show sliders above the figure for their values.

    The figure is an ordinary output and not a widget, so a saved notebook keeps it.
    """
    sliders = [
        ipywidgets.SelectionSlider(
            options=[(str(value), value) for value in values],
            index=len(values) // 2,
            description=name,
            style={"description_width": "initial"},  # or a long name is truncated
            continuous_update=False,
        )
        for name, values in choices.items()
    ]
    handle = DisplayHandle()

    def display_figure(publish: Function) -> None:
        rendering = render({slider.description: slider.value for slider in sliders})
        text = f"live figure, marks {rendering.fingerprint}"
        display_image(rendering.files, text, alt, publish, role="interactive")

    def update_figure(_: object) -> None:
        try:
            display_figure(handle.update)
        except Exception as error:  # a widget would hide it, and keep the old figure
            handle.update({"text/plain": f"Not drawn: {error}"}, raw=True)

    for slider in sliders:
        slider.observe(update_figure, "value")
    panel = ipywidgets.VBox(sliders)
    view = {"model_id": panel.model_id, "version_major": 2, "version_minor": 0}
    placeholder = f"Run this cell for sliders: {', '.join(choices)}."
    display_bundle(
        {WIDGET_MIME_TYPE: view, "text/plain": placeholder},
        {"qevo": {"role": "sliders"}},
    )
    display_figure(handle.display)
    return panel
