"""The state of one notebook in a kernel, and the files that follow from it."""

import os
import shlex
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from qevo._core.validation import InputError, option
from qevo.companion.artifacts import Artifact, Rendering
from qevo.companion.claims import load_claims
from qevo.companion.exercises import Expectation
from qevo.companion.experiments import ExperimentResolver
from qevo.companion.paths import (
    NOTEBOOKS,
    OUTPUT_VARIABLE,
    REFRESH_VARIABLE,
    ROOT,
    get_default_output_directory,
    qualify_name,
)
from qevo.companion.plotting.fingerprint import fingerprint_csv
from qevo.companion.plotting.style import RenderOptions
from qevo.companion.storage import ledger
from qevo.companion.storage.csv_format import SerializedTable, serialize_table
from qevo.companion.storage.files import Files, encode_json
from qevo.companion.storage.runs import Run
from qevo.companion.storage.store import Store

# Names in the notebook's namespace.
SESSIONS = "_qevo_sessions"
DRY_RUN = "_qevo_dry_run"  # set by a command that needs the definitions and no results

type Tables = dict[str, SerializedTable]  # by experiment name


class InteractiveFigure(NamedTuple):
    artifact: Artifact
    choices: dict[str, list[object]]  # each slider's values


@dataclass
class Session:
    """It outlives a `Report`, so the import cell can run again. It holds no result."""

    notebook: str
    resolver: ExperimentResolver
    digits: int | None = None
    artifacts: dict[str, Artifact] = field(default_factory=dict)
    interactive_figures: list[InteractiveFigure] = field(default_factory=list)
    expectations: dict[str, Expectation] = field(default_factory=dict)

    def compute_table(self, name: str) -> SerializedTable | None:
        """Return the experiment's table as it is saved, or None if it returns None."""
        resolver = self.resolver
        result = resolver.resolve_name(name)
        if result is None:
            return None
        if not isinstance(result, pd.DataFrame):
            raise InputError(
                f"{name} must return a DataFrame, not {type(result).__name__}"
            )
        inputs = filter(resolver.is_experiment, resolver.find_dependencies([name]))
        sources = sorted({resolver.namespace[other].source for other in inputs} - {""})
        origin = f"read from {' and '.join(sources)}" if sources else "computed now"
        return serialize_table(result, self.digits, origin)

    def render_interactive(
        self, artifact: Artifact, values: dict[str, object]
    ) -> Rendering:
        """Render the figure as a PNG, with its sliders at `values`."""
        with self.resolver.override_parameters(values):
            data = self._compute_required_table(artifact.name)
            return artifact.render_files(data, RenderOptions(formats=("png",)))

    def get_claim_input(self, name: str) -> object:
        """Return what a claim's rule sees: a parameter, or a table as it is saved."""
        if not self.resolver.is_experiment(name):
            return self.resolver.resolve_name(name)
        data = self.compute_table(name)
        return data and data.parse_table()

    def matches_reference(self, name: str, data: SerializedTable | None) -> bool:
        """Return whether `data` equals the reference table, or is about to replace it."""
        reference = Run(ROOT, self.notebook).read_table(name)
        return REFRESH_VARIABLE in os.environ or bool(
            data
            and reference
            and fingerprint_csv(data.content) == fingerprint_csv(reference.content)
        )

    def open_store(self) -> Store:
        directory = os.environ.get(OUTPUT_VARIABLE) or get_default_output_directory()
        return Store(Path(directory), self.notebook)

    def compute_results(self) -> tuple[Tables, pd.DataFrame, list[str]]:
        """Return a run's tables, its ledger rows, and the reason for each omitted claim.

        The tables are those of the artifacts, and those that the claims' rules use.
        """
        defined = self.resolver.namespace.keys()
        names = [name for name in self.artifacts if name in defined]
        rows, omissions = [], []
        for claim in load_claims(self.notebook):
            if missing := ", ".join(sorted(claim.input_names - defined)):
                omissions.append(f"{claim.id}: no cell has defined {missing}")
            elif claim.evaluate_expression(claim.applies, self.get_claim_input):
                # Outside the `try`, which would hide an experiment's own error.
                inputs = {
                    name: self.get_claim_input(name) for name in claim.input_names
                }
                names += filter(self.resolver.is_experiment, inputs)
                try:
                    rows.append(claim.create_ledger_row(inputs.__getitem__))
                except (AttributeError, LookupError, ValueError, TypeError) as error:
                    omissions.append(f"{claim.id}: its rule does not fit ({error!r})")
        tables = {
            name: data
            for name in dict.fromkeys(names)
            if (data := self.compute_table(name))
        }
        return tables, pd.DataFrame(rows, columns=ledger.COLUMNS), omissions

    def create_run_files(self, tables: Tables, verdicts: pd.DataFrame) -> Files:
        run = Run(ROOT, self.notebook)
        files = {}
        for name, data in tables.items():
            files[run.get_table_path(name)] = data.content
            if name in self.artifacts:
                files |= self._create_artifact_files(name, data, RenderOptions())
        if len(verdicts):
            files[run.get_table_path("claims")] = ledger.encode_ledger(verdicts)
        files[run.parameters_path] = encode_json(
            self.resolver.describe_parameters(tables)
        )
        return run.add_manifest(files)

    def export_artifact(
        self,
        name: str,
        options: RenderOptions,
        directory: Path,
        data: SerializedTable | None = None,
    ) -> list[Path]:
        """Write one artifact, from `data` or from a new result. Return its files."""
        option("figure or table", name, self.artifacts)
        store = Store.create_for_export(directory, self.notebook)
        store.check_writable(store.latest.get_artifact_paths(name))
        data = data or self._compute_required_table(name)
        files = self._create_artifact_files(name, data, options)
        files[f"figures/{qualify_name(self.notebook, name)}.csv"] = data.content
        store.export_files(files)
        return [store.directory / path for path in files]

    def _compute_required_table(self, name: str) -> SerializedTable:
        if data := self.compute_table(name):
            return data
        raise InputError(f"{name} returns no table with these parameters")

    def _create_artifact_files(
        self, name: str, data: SerializedTable, options: RenderOptions
    ) -> Files:
        artifact, item = self.artifacts[name], qualify_name(self.notebook, name)
        rendering = artifact.render_files(data, options)
        inputs = self.resolver.find_dependencies([name, *artifact.parameter_names])
        parameters = self.resolver.describe_parameters(inputs)
        provenance = {
            "item": item,
            "caption": artifact.format_text(artifact.caption, data),
            "version": version("qevo"),
            "parameters": parameters,
            "seed": parameters.get("seed") if "seed" in inputs else None,
            "numbers": data.origin,
            "command": self._format_command(name, options),
            "style": options.style or "paper",
            "width": round(rendering.width, 3),
            "text columns": data.text_columns,
            "marks": rendering.fingerprint,
        }
        files = rendering.files | {"json": encode_json(provenance)}
        return {
            f"figures/{item}.{suffix}": content for suffix, content in files.items()
        }

    def _format_command(self, name: str, options: RenderOptions) -> str:
        original = NOTEBOOKS / f"{self.notebook}.ipynb"
        # Jupyter and the `qevo` command set `__session__` to the notebook's path.
        default = original if original.exists() else "NOTEBOOK.ipynb"
        path = Path(self.resolver.namespace.get("__session__") or default)
        item = qualify_name(self.notebook, name)
        words = [
            "qevo",
            "figure",
            item if path.resolve() == original else f"{path}:{name}",
        ]
        for parameter, value in self.resolver.describe_parameters().items():
            words += ["-p", parameter, "null" if value is None else str(value)]
        return shlex.join(words + options.to_arguments())
