"""`python redraw.py DIRECTORY NOTEBOOK...`: print each fault in their artifacts.

It renders every artifact again from its saved table. It is a separate program because
IPython's shell replaces `__main__`.
"""

import functools
import io
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pypdfium2
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image, ImageSequence

from qevo._core.sources import compute_digest
from qevo.companion.paths import qualify_name
from qevo.companion.plotting import style
from qevo.companion.plotting.style import RenderOptions
from qevo.companion.runner.in_process import load_session
from qevo.companion.runner.notebooks import find_notebook
from qevo.companion.storage.files import read_json
from qevo.companion.storage.runs import Run


def decode_pixels(content, suffix):
    if suffix == "pdf":
        return np.asarray(pypdfium2.PdfDocument(content)[0].render(scale=2).to_pil())
    frames = ImageSequence.Iterator(Image.open(io.BytesIO(content)))
    return np.array([frame.convert("RGB") for frame in frames])


def is_visually_equal(stored, rendered, suffix):
    if suffix == "tex":
        return stored.splitlines() == rendered.splitlines()
    try:
        return np.array_equal(
            decode_pixels(stored, suffix), decode_pixels(rendered, suffix)
        )
    except OSError, pypdfium2.PdfiumError:
        return False


def inspect_rendering(render, style_name):
    """Return the rendering in that style, with blank images, and its faults."""
    faults = set()

    def inspect_figure(figure, buffer, bbox_inches, **_):
        if bbox_inches is not None:
            faults.add(f"overflows in the style {style_name}")
        texts = [t for t in figure.findobj(Text) if t.get_visible() and t.get_text()]
        if min(text.get_fontsize() for text in texts) < 7:
            faults.add(f"has text under 7 points in the style {style_name}")
        Image.new("RGB", (1, 1)).save(buffer, "png")

    with mock.patch.object(Figure, "savefig", inspect_figure):
        rendering = render(RenderOptions(style_name))
    return rendering, sorted(faults)


def find_changed_files(render, suffixes, stem, run):
    """A file is valid if the manifest lists it, or if it has the expected pixels."""
    for suffix in suffixes:
        path = f"{stem}.{suffix}"
        stored = run.read_files([path]).get(path, b"")
        if compute_digest(stored) != run.manifest["files"].get(path):
            expected = render(RenderOptions()).files[suffix]
            if not is_visually_equal(stored, expected, suffix):
                yield f"{path} is missing or changed"


def find_faults(name, directory):
    notebook, run = find_notebook(name), Run(directory, name)
    if not run.is_current(notebook.code_digest):
        yield f"{name} or the package has changed; run `make refresh`"
        return
    for artifact in load_session(notebook, {}).artifacts.values():
        stem = f"figures/{qualify_name(name, artifact.name)}"
        render = functools.partial(artifact.render_files, run.read_table(artifact.name))
        for style_name in ["paper"] if artifact.is_table else style.STYLES:
            rendering, faults = inspect_rendering(render, style_name)
            yield from (f"{stem} {fault}" for fault in faults)
            if style_name == "paper":
                if (
                    read_json(directory / f"{stem}.json")["marks"]
                    != rendering.fingerprint
                ):
                    yield f"{stem} is not what the notebook draws"
                yield from find_changed_files(render, rendering.files, stem, run)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        for fault in find_faults(name, Path(sys.argv[1])):
            print(fault)
