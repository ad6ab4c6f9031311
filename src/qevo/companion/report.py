"""What a notebook's cells call: show a figure or a table, and finally save the run."""

import functools
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, cast

import pandas as pd
from IPython import get_ipython

from qevo._core.tracebacks import hide_library_frames
from qevo._core.typing import Function
from qevo._core.validation import InputError, option
from qevo.companion import display
from qevo.companion.artifacts import Artifact
from qevo.companion.cache import cache
from qevo.companion.claims import for_reading, load_claims
from qevo.companion.exercises import Expectation
from qevo.companion.experiments import Experiment, ExperimentResolver
from qevo.companion.parameters import check_injected_names
from qevo.companion.paths import OUTPUT_VARIABLE
from qevo.companion.plotting.fingerprint import fingerprint_csv, fingerprint_table
from qevo.companion.plotting.style import RenderOptions, use_paper_style
from qevo.companion.plotting.tables import format_table
from qevo.companion.session import DRY_RUN, SESSIONS, InteractiveFigure, Session
from qevo.companion.storage.csv_format import flatten_table


def _skip_in_dry_run[F: Function](method: F) -> F:
    @hide_library_frames
    @functools.wraps(method)
    def call_unless_dry_run(report: Report, /, *args: object, **kwargs: object) -> None:
        if DRY_RUN not in report.resolver.namespace:
            cache.clear_if_outside_cell()
            method(report, *args, **kwargs)

    return cast(F, call_unless_dry_run)


class Report:
    """Shows and saves a notebook's results. Create it in the cell after the parameters.

    Parameters
    ----------
    notebook : the name to save under.
    digits : the significant digits of saved numbers; by default they are exact.
    functions : the parameters that name functions, which experiments receive loaded.
    namespace : where names are resolved; by default IPython's, or the caller's globals.
    """

    def __init__(
        self,
        notebook: str,
        *,
        digits: int | None = None,
        functions: Sequence[str] = (),
        namespace: dict[str, Any] | None = None,
    ) -> None:
        if not re.fullmatch(r"\w[\w -]*(/\w[\w -]*)?", notebook):
            raise InputError(
                f"name a report like my_study or earl/mine, not {notebook!r}"
            )
        if shell := get_ipython():
            cache.connect_shell(shell)
        if namespace is None:
            namespace = shell.user_ns if shell else sys._getframe(1).f_globals
        cache.clear()
        sessions = namespace.setdefault(SESSIONS, {})
        if not sessions:
            use_paper_style()
        self.session: Session = sessions.setdefault(
            notebook, Session(notebook, ExperimentResolver(namespace))
        )
        self.session.digits = digits
        self.resolver = self.session.resolver
        self.resolver.function_parameters = functions
        self.sliders: list[object] = []
        self._check_parameters_and_output()

    def figure(
        self,
        experiment: Experiment,
        draw: Function,
        caption: str | Function,
        alt: str = "",
    ) -> None:
        """Show `draw(table, ...)`. The caption may hold parameters, as in {n}.

        `alt` describes the figure for a reader who cannot see it.
        """
        self._add_artifact(
            Artifact(self.resolver, _get_name(experiment), draw, caption, alt)
        )

    def table(
        self,
        experiment: Experiment,
        caption: str | Function,
        arrange: Function | None = None,
        keys: int = 1,
        note: str | Function = "",
        bold: Callable[[pd.DataFrame], pd.Series] | None = None,
    ) -> None:
        """Show the table, or `arrange(table, ...)`. The first `keys` columns name a row.

        Unlike the caption, `note` goes into the table's files. `bold(table)` says
        which rows to set in bold.
        """
        name = _get_name(experiment)
        self._add_artifact(
            Artifact(self.resolver, name, arrange, caption, "", True, keys, note, bold)
        )

    @_skip_in_dry_run
    def show(self, function: Function) -> None:
        """Show the Markdown or the table that `function` returns, and save nothing."""
        if isinstance(function, Experiment):
            result = self.result(function)
        else:
            result = self.resolver.call_function(function)
        if isinstance(result, pd.DataFrame):
            _display_dataframe(flatten_table(result), "table")
        elif result:
            display.display_markdown(inspect.cleandoc(result))

    @_skip_in_dry_run
    def remark(self, experiment: Experiment, text: str) -> None:
        """Show `text` only if the experiment's table equals the reference table."""
        name = _get_name(experiment)
        if self.session.matches_reference(name, self.session.compute_table(name)):
            display.display_markdown(inspect.cleandoc(text))
        else:
            display.display_caption(
                "Our remark on the default result is left out here."
            )

    def explore(
        self,
        experiment: Experiment,
        draw: Function,
        caption: str = "",
        /,
        **choices: Iterable[object],
    ) -> None:
        """Show a figure with a slider for each keyword, starting at its middle value."""
        artifact = Artifact(
            self.resolver, _get_name(experiment), draw, caption, caption
        )
        figure = InteractiveFigure(
            artifact, {name: list(values) for name, values in choices.items()}
        )
        self.session.interactive_figures.append(figure)
        self._display_interactive(figure)

    def expect(
        self, exercise: str, right: object, hint: str = "", within: float = 0.01
    ) -> None:
        """Set an exercise's right answer, or a predicate that recognizes one."""
        self.session.expectations[exercise] = Expectation(right, hint, within)

    def check(self, exercise: str, answer: object) -> None:
        """Print whether `answer` is right, with a hint if it is not."""
        if exercise not in self.session.expectations:
            raise InputError(
                f"no exercise is called {exercise!r}; "
                "run the folded cell under the heading Exercises first"
            )
        print(self.session.expectations[exercise].get_feedback(answer))

    @hide_library_frames
    def result(self, experiment: Experiment) -> Any:
        """Return a copy of the experiment's result at the current parameters."""
        cache.clear_if_outside_cell()
        return self.resolver.resolve_name(_get_name(experiment))

    @_skip_in_dry_run
    def save(
        self,
        item: Experiment | str,
        *,
        style: str | Path | None = None,
        width: float | None = None,
        format: str | Sequence[str] = (),
        out: str | Path | None = None,
        recompute: bool = False,
        **parameters: object,
    ) -> None:
        """Write one figure or table as `qevo figure` does, and show it."""
        name = item.rpartition("/")[2] if isinstance(item, str) else _get_name(item)
        for parameter in parameters:
            option("parameter", parameter, self.resolver.describe_parameters([name]))
        if recompute:
            cache.clear()
        formats = (format,) if isinstance(format, str) else tuple(format)
        options = RenderOptions(str(style) if style else None, width, formats)
        directory = Path(out) if out else self.session.open_store().directory / "items"
        with self.resolver.override_parameters(parameters):
            paths = self.session.export_artifact(name, options, directory)
        for path in paths:
            if path.suffix in (".png", ".gif"):
                display.display_image({path.suffix[1:]: path.read_bytes()}, path.name)
            print(path)

    @_skip_in_dry_run
    def finish(self) -> None:
        """Evaluate the claims, and save the whole run at the current parameters."""
        tables, verdicts, omissions = self.session.compute_results()
        store = self.session.open_store()
        archived = store.publish_run(self.session.create_run_files(tables, verdicts))
        cache.clear()
        if len(verdicts):
            _display_dataframe(for_reading(verdicts), "claims")
            if not all(
                self.session.matches_reference(*entry) for entry in tables.items()
            ):
                display.display_caption(
                    "These verdicts are for your parameters and code. "
                    "The rules were written for ours."
                )
        for omission in omissions:
            display.display_caption(f"Not judged here. {omission}.")
        if OUTPUT_VARIABLE not in os.environ:
            print(f"Saved in {store.directory}, and kept in {archived}")

    @_skip_in_dry_run
    def _check_parameters_and_output(self) -> None:
        """Reject now what would otherwise fail after the experiments have run."""
        check_injected_names(self.resolver.history)
        self.resolver.describe_parameters()
        self.session.open_store().check_writable()

    def _add_artifact(self, artifact: Artifact) -> None:
        previous = self.session.artifacts.get(artifact.name, artifact)
        self.session.artifacts[artifact.name] = artifact
        if previous.is_table != artifact.is_table:
            display.display_caption(
                f"{artifact.name} is now saved in this form only. For both a figure and "
                "a table, add a second experiment that returns the first one's result."
            )
        self._display_artifact(artifact)

    @_skip_in_dry_run
    def _display_artifact(self, artifact: Artifact) -> None:
        name = artifact.name
        data = self.session.compute_table(name)
        if data is None:
            return
        rendering = artifact.render_files(data, RenderOptions())
        text = f"{name}, data {fingerprint_csv(data.content)}, marks {rendering.fingerprint}"
        if rendering.table:
            display.display_table(rendering.table, text, role="item", name=name)
        else:
            display.display_image(
                rendering.files, text, artifact.alt, role="item", name=name
            )
        claims = load_claims(self.session.notebook)
        anchors = [claim.id for claim in claims if claim.evidence == name]
        texts = [
            artifact.format_text(text, data)
            for text in (artifact.caption, artifact.note)
        ]
        display.display_caption(" ".join(texts).strip(), anchors, role="caption")

    @_skip_in_dry_run
    def _display_interactive(self, figure: InteractiveFigure) -> None:
        artifact = figure.artifact
        render = functools.partial(self.session.render_interactive, artifact)
        self.sliders.append(
            display.display_sliders(figure.choices, render, artifact.alt)
        )
        if artifact.alt:
            display.display_caption(artifact.alt, role="caption")


def _display_dataframe(table: pd.DataFrame, role: str) -> None:
    text = f"{role}, marks {fingerprint_table(table)}"
    display.display_table(format_table(table), text, role=role)


def _get_name(experiment: Experiment) -> str:
    name = getattr(experiment, "__name__", type(experiment).__name__)
    if not isinstance(experiment, Experiment):
        raise InputError(f"{name} is no experiment; put @kit.experiment above it")
    return name
