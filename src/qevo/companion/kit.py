"""Everything that a notebook imports from the companion, under one name."""

# ruff: noqa: F401

import pandas as pd

from qevo._core.validation import InputError, number, option, whole
from qevo.companion.claims import for_reading
from qevo.companion.display import source
from qevo.companion.experiments import experiment, read_from
from qevo.companion.paths import DATA
from qevo.companion.plotting.diagrams import arrow, box, canvas
from qevo.companion.plotting.plots import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    RED,
    SKY,
    Film,
    band,
    legend,
    panels,
    plain,
    plot,
    series,
    short_ticks,
    unit_for,
    wrapped,
)
from qevo.companion.plotting.style import scale, tallest
from qevo.companion.plotting.tables import brief, format_intervals, formatted
from qevo.companion.report import Report
from qevo.companion.statistics import (
    compare,
    compute_ert,
    median_interval,
    quartiles,
    ratio_interval,
)
from qevo.companion.storage.collect import collect
from qevo.companion.storage.csv_format import SerializedTable
from qevo.companion.storage.ledger import read_ledger
from qevo.companion.user_files import load_function, read_table


def published(name: str) -> pd.DataFrame:
    """Return numbers as others printed them; `data/published/SOURCES.md` says where."""
    return SerializedTable((DATA / f"published/{name}.csv").read_bytes()).parse_table()
