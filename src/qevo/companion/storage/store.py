"""An output directory, in which nothing is ever lost.

Every run is archived under `runs/`, by one rename, and never changed. The latest run of
each notebook is also under `figures/` and `data/results/`. A file there is replaced
only if the archive has a copy of it.
"""

import tempfile
from collections.abc import Iterable
from contextlib import nullcontext
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from qevo._core.validation import InputError
from qevo.companion.paths import LEDGER, ROOT, get_default_output_directory
from qevo.companion.storage import ledger
from qevo.companion.storage.files import Files, write_files_atomically
from qevo.companion.storage.runs import Run

TIME_FORMAT = "%Y%m%dT%H%M%S.%f%z"  # the name of an archived run


class Store:
    """The files of one notebook in `directory`."""

    def __init__(
        self, directory: Path, notebook: str, is_reference: bool = False
    ) -> None:
        self.directory = directory.resolve()
        if self.directory == ROOT and not is_reference:
            raise InputError(
                f"{directory} holds the reference figures, which only `qevo reproduce` "
                "writes, from unedited notebooks at their recorded parameters"
            )
        self.notebook = notebook
        self.is_reference = is_reference
        self.latest = Run(self.directory, notebook)
        # The archive of the reference results stays out of git.
        parent = get_default_output_directory() if is_reference else self.directory
        self.archive = parent / "runs" / notebook
        self.lock = FileLock(parent / "runs/.lock")

    @classmethod
    def create_for_export(cls, directory: Path, notebook: str) -> Store:
        """Use `directory/items` if an export to `directory` could displace a run."""
        store = cls(directory, notebook)
        return cls(directory / "items", notebook) if store.latest.parameters else store

    def list_archived_runs(self, pattern: str = "[!.]*") -> list[Run]:
        roots = sorted(self.archive.glob(pattern), reverse=True)
        return [Run(root, self.notebook) for root in roots]

    def check_writable(self, paths: Iterable[str] = ()) -> None:
        """Raise now what writing `paths`, by default a whole run's, would raise later."""
        paths = paths or [*Run(ROOT, self.notebook).manifest.get("files", ()), LEDGER]
        for directory in {
            self.archive,
            *((self.directory / path).parent for path in paths),
        }:
            existing = next(filter(Path.exists, (directory, *directory.parents)))
            try:
                tempfile.TemporaryFile(dir=existing).close()
            except OSError as error:
                raise InputError(
                    f"cannot write in {existing}: {error.strerror}"
                ) from None
        # Another process may be writing. If none can be, create no lock file.
        with self.lock if self.archive.exists() else nullcontext():
            self._check_replaceable(paths - self.latest.read_unmodified_files().keys())

    def publish_run(self, files: Files) -> Path:
        """Archive a run and make it the latest. Return its directory in the archive."""
        executed = self.latest.executed_path
        with self.lock:
            if previous := self.latest.read_unmodified_files():
                self._archive_files_if_new(previous)
            archived = self._archive_files_if_new(files)
            try:
                self._check_replaceable([*files, LEDGER])
                new_files = files | self._merge_ledger(files)
                if self.is_reference:
                    self._write_untracked_files({executed: new_files.pop(executed)})
                self._replace_files(new_files, outdated=[*previous, executed])
            except (InputError, OSError) as error:
                raise InputError(f"{error}; this run is kept in {archived}") from None
        return archived

    def export_files(self, files: Files) -> None:
        with self.lock:
            self._archive_files_if_new(files)
            self._check_replaceable(files)
            self._replace_files(files)

    def _write_untracked_files(self, files: Files) -> None:
        """Write `files` outside git, unless that directory has a run of the notebook."""
        store = Store(get_default_output_directory(), self.notebook)
        if not store.latest.parameters:
            store._replace_files(files)

    def _replace_files(self, files: Files, outdated: Iterable[str] = ()) -> None:
        """Write `files`. Delete the `outdated` ones, and other formats of its artifacts."""
        other_formats = [
            *self.latest.get_artifact_paths(Path(path).stem)
            for path in files
            if path.startswith("figures/")
        ]
        changes = dict.fromkeys([*outdated, *other_formats]) | files
        for path, content in self._read_unarchived_files(changes.keys() - {LEDGER}):
            if self._is_reserved(path):
                self._archive_files_if_new({path: content})
            else:
                del changes[path]  # the user's file
        paths = sorted(changes, key=lambda path: path == self.latest.parameters_path)
        write_files_atomically({self.directory / path: changes[path] for path in paths})

    def _merge_ledger(self, files: Files) -> Files:
        ledgers = ledger.read_notebook_ledgers(self.directory)
        current = self.latest.read_files([LEDGER])
        if current and current[LEDGER] != ledger.merge_ledgers(ledgers):
            self._archive_files_if_new(current)  # it has been edited
        path = self.latest.get_table_path("claims")
        ledgers.pop(path, None)
        if path in files:
            ledgers[path] = files[path]
        return {LEDGER: ledger.merge_ledgers(ledgers)}

    def _check_replaceable(self, paths: Iterable[str]) -> None:
        for path, _ in self._read_unarchived_files(paths):
            if not self._is_reserved(path):
                raise InputError(
                    f"cannot overwrite {self.directory / path}: it was modified or not "
                    f"generated by {self.notebook}; move it or choose another output directory"
                )

    def _is_reserved(self, path: str) -> bool:
        """Return whether the file is qevo's to replace, even if it has been edited."""
        if path == LEDGER:
            return ledger.is_ledger(self.directory / path)
        return self.is_reference or path == self.latest.executed_path

    def _read_unarchived_files(self, paths: Iterable[str]) -> list[tuple[str, bytes]]:
        """Return the path and the content of each file that has no copy in the archive."""
        files = self.latest.read_files(paths)
        for run in self.list_archived_runs():
            files = dict(files.items() - run.read_files(files).items())
        return sorted(files.items())

    def _archive_files_if_new(self, files: Files) -> Path:
        """Add a run, unless it equals the newest one with the same parameters."""
        marker = self.latest.parameters_path
        # Only names with a time sort from newest to oldest.
        for run in self.list_archived_runs("[!.]*T*"):
            if run.read_files([marker]).get(marker) == files.get(marker):
                if run.read_files(files) == files:
                    return run.root
                break
        self.archive.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=self.archive) as staging:
            root = Path(staging, "run")
            write_files_atomically({root / path: files[path] for path in files})
            return root.rename(self.archive / datetime.now(UTC).strftime(TIME_FORMAT))
