"""The files of one run, in any format that has been released.

Format 1 has no manifest. Format 2 adds `files.json` and provenance. Format 3 records the
notebook's code in the manifest, and starts an archived run's name with its time.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from qevo._core.sources import compute_digest
from qevo.companion.paths import CODE_DIGEST_VARIABLE, SOURCE_DIGEST, qualify_name
from qevo.companion.storage.csv_format import SerializedTable
from qevo.companion.storage.files import Files, encode_json, read_json

FORMAT = 3
ARTIFACT_SUFFIXES = ("png", "pdf", "svg", "gif", "tex", "csv", "json")


class Run:
    """The run of `notebook` under `root`. Paths are relative to `root`."""

    def __init__(self, root: Path, notebook: str) -> None:
        self.root = root
        self.notebook = notebook
        self.results_path = f"data/results/{notebook}"
        self.manifest_path = f"{self.results_path}/files.json"
        self.parameters_path = f"{self.results_path}/parameters.json"
        self.executed_path = f"executed/{notebook}.ipynb"

    @property
    def parameters(self) -> dict[str, object]:
        return read_json(self.root / self.parameters_path)

    @property
    def manifest(self) -> dict:
        return read_json(self.root / self.manifest_path)

    def get_table_path(self, name: str) -> str:
        return f"{self.results_path}/{name}.csv"

    def get_artifact_paths(self, name: str) -> list[str]:
        stem = f"figures/{qualify_name(self.notebook, name)}"
        return [f"{stem}.{suffix}" for suffix in ARTIFACT_SUFFIXES]

    def has_parameters(self, values: dict) -> bool:
        return values.items() <= self.parameters.items()

    def is_current(self, code_digest: str) -> bool:
        """Return whether this notebook code and this package source produced the run."""
        return (
            self.manifest.items()
            >= {"notebook": code_digest, "code": SOURCE_DIGEST}.items()
        )

    def add_manifest(self, files: Files) -> Files:
        manifest = {
            "format": FORMAT,
            "code": SOURCE_DIGEST,
            "notebook": os.environ.get(CODE_DIGEST_VARIABLE),
            "files": {path: compute_digest(files[path]) for path in sorted(files)},
        }
        return files | {self.manifest_path: encode_json(manifest)}

    def read_provenance(self, name: str) -> dict:
        return read_json(self.root / self.get_artifact_paths(name)[-1])

    def read_table(self, name: str) -> SerializedTable | None:
        """Return the run's table, or an exported one."""
        provenance = self.read_provenance(name)
        origin = provenance.get("numbers", "computed now").replace(
            "computed now", "computed earlier"
        )
        paths = [self.get_table_path(name), self.get_artifact_paths(name)[-2]]
        for content in self.read_files(paths).values():
            return SerializedTable(content, provenance.get("text columns", ()), origin)
        return None

    def read_reusable_table(
        self, name: str, code_digest: str, parameters: dict
    ) -> SerializedTable | None:
        """Return the table only if that code would compute it at those parameters."""
        is_valid = (
            self.is_current(code_digest)
            and self.has_parameters(parameters)
            and self.get_table_path(name) in self.read_unmodified_files()
        )
        return self.read_table(name) if is_valid else None

    def read_files(self, paths: Iterable[str]) -> Files:
        return {
            path: (self.root / path).read_bytes()
            for path in paths
            if (self.root / path).exists()
        }

    def read_unmodified_files(self) -> Files:
        if digests := self.manifest.get("files"):
            files = self.read_files(digests).items()
            unmodified = {
                path: content
                for path, content in files
                if compute_digest(content) == digests[path]
            }
            return unmodified | self.read_files([self.manifest_path])
        # In format 1, an artifact is recognized by its table.
        paths = []
        for table in (self.root / self.results_path).glob("*.csv"):
            if artifact_files := self.read_files(
                self.get_artifact_paths(table.stem)[:-2]
            ):
                paths += [*artifact_files, self.get_table_path(table.stem)]
        if not (paths and self.parameters):
            return {}
        return self.read_files(
            [*paths, self.parameters_path, self.get_table_path("claims")]
        )
