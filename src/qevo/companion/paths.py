"""The locations of notebooks, data and output."""

from pathlib import Path

from qevo._core.sources import PACKAGE, compute_digest, digest_directory

# A wheel carries the notebooks and data inside the package.
IN_CHECKOUT = not (PACKAGE / "notebooks").is_dir()
ROOT = PACKAGE.parents[1] if IN_CHECKOUT else PACKAGE
NOTEBOOKS = ROOT / "notebooks"
DATA = ROOT / "data"
LEDGER = "data/results/claims.csv"

# Covers the package, and the data that the notebooks read.
SOURCE_DIGEST = compute_digest(
    digest_directory(PACKAGE),
    digest_directory(DATA, "claims.toml"),
    digest_directory(DATA / "published", "*.csv"),
    digest_directory(DATA / "study", "*.csv"),
)

# Environment variables that a command sets for its kernels.
OUTPUT_VARIABLE = "QEVO_OUT"
LEDGER_VARIABLE = "QEVO_LEDGER"
REFRESH_VARIABLE = "QEVO_REFRESH"
CODE_DIGEST_VARIABLE = "QEVO_NOTEBOOK_DIGEST"  # only a command knows the whole notebook


def get_default_output_directory() -> Path:
    return (ROOT if IN_CHECKOUT else Path.cwd()) / "qevo-out"


def qualify_name(notebook: str, name: str) -> str:
    """Return the path under figures/: `earl/drift` for `drift` in `earl/03_lower_bound`.

    A paper's numbered notebooks share one directory, and any other has its own.
    """
    paper, slash, chapter = notebook.rpartition("/")
    return paper + slash + name if chapter[:1].isdigit() else f"{notebook}/{name}"
