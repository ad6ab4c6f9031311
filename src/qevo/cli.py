"""The `qevo` command."""

import functools
import io
import os
import signal
import subprocess
import sys
import textwrap
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from qevo._core.tracebacks import hide_library_frames
from qevo._core.validation import InputError
from qevo.companion.parameters import ParameterValues, parse_list, read_parameter_file
from qevo.companion.paths import IN_CHECKOUT, ROOT, get_default_output_directory
from qevo.companion.runner.notebooks import (
    convert_parameters,
    find_artifact,
    find_notebook,
    list_notebooks,
)
lazy from qevo.companion.plotting.style import RenderOptions
lazy from qevo.companion.runner import assignment, in_process, pipeline
lazy from qevo.companion.storage.runs import Run

type Names = tuple[str, ...]
type Pairs = tuple[tuple[str, str], ...]
DIRECTORY = click.Path(file_okay=False, path_type=Path)

notebooks_argument = click.argument("names", nargs=-1, metavar="[NOTEBOOK]...")
jobs_option = click.option(
    "--jobs",
    type=click.IntRange(1),
    default=min(os.cpu_count() or 1, 4),
    help="Notebooks at a time; by default one for each core, up to 4.",
)


def add_run_options(command: Callable) -> Callable:
    """Add -p, -f and --out. The command gets the first two merged, as `values`."""

    @click.option(
        "-p",
        "pairs",
        nargs=2,
        multiple=True,
        metavar="NAME VALUE",
        help="Set a parameter.",
    )
    @click.option(
        "-f",
        "files",
        multiple=True,
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="Set parameters from a YAML file; -p overrides it.",
    )
    @click.option("--out", type=DIRECTORY, help="The output directory.")
    @functools.wraps(command)
    def call_with_values(pairs: Pairs, files: list[Path], **options: object) -> None:
        values = {**read_parameter_file(path) for path in files}
        values |= {name: None if text == "null" else text for name, text in pairs}
        command(values=values, **options)

    return call_with_values


class CommandGroup(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        """Report invalid input as a message, without a traceback."""
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack Greek
            sys.stdout.reconfigure(errors="replace")
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="qevo")
def main() -> None:
    """Rerun the notebooks that reproduce the EA+RL and QL-DE papers."""


@main.command("list")
def print_notebooks() -> None:
    """Show the notebooks, with their parameters, figures and tables."""
    for name, notebook in list_notebooks().items():
        subject = notebook.content["metadata"].get("qevo", {}).get("reproduces", "")
        click.echo(f"{click.style(name, bold=True)}: {subject}")
        for parameter in notebook.parameters.values():
            statement = f"{parameter.name} = {parameter.default}"
            click.echo(f"    {statement:<44} {parameter.comment}")
        items = "items: " + ", ".join(notebook.items)
        click.echo(textwrap.indent(textwrap.fill(items, 84), "    "))


@main.command("reproduce")
@notebooks_argument
@add_run_options
@jobs_option
@click.option("--refresh", is_flag=True, help="Make this run the reference one.")
def reproduce_notebooks(names: Names, **options: Any) -> None:
    """Run notebooks, named as in earl/02_table_1 or by a path, or all of them.

    In a checkout, an unedited notebook at its reference parameters rewrites figures/
    and data/results/. Any other run goes under --out, or under qevo-out/.
    """
    notebooks = list(map(find_notebook, dict.fromkeys(names or list_notebooks())))
    for directory in sorted(pipeline.reproduce_notebooks(notebooks, **options)):
        click.echo(
            f"Figures and tables are in {directory / 'figures'}, "
            f"their numbers in {directory / 'data/results'}"
        )


@main.command("figure")
@click.argument("item")
@add_run_options
@click.option(
    "--style", default="paper", help="paper, wide, slides, or a .mplstyle file."
)
@click.option("--width", type=float, metavar="INCHES", help="By default the style's.")
@click.option(
    "--format",
    "formats",
    type=str.lower,
    metavar="FORMAT",
    multiple=True,
    help="png, pdf or svg; may be repeated.",
)
@click.option("--recompute", is_flag=True, help="Do not use the reference results.")
@click.option("--from-run", type=DIRECTORY, help="Use the numbers of this saved run.")
def export_figure(
    item: str,
    values: ParameterValues,
    out: Path | None,
    recompute: bool,
    from_run: Path | None,
    **render_options: Any,
) -> None:
    """Make one figure or table, named as in qlde/fig5_convergence or NOTEBOOK.ipynb:ITEM.

    It runs only the experiments that it needs, and none if the reference results apply.
    It goes under --out, or under qevo-out/items/.
    """
    notebook, name = find_artifact(item)
    (parameters,) = convert_parameters([notebook], values)
    options = RenderOptions(**render_options)
    data = None
    if from_run:
        if parameters or recompute:
            raise InputError(
                "--from-run uses that run's parameters; omit -p, -f and --recompute"
            )
        run = Run(from_run, notebook.name)
        data = run.read_table(name)
        if not data:
            raise InputError(f"{from_run} has no {run.get_table_path(name)}")
        parameters = run.read_provenance(name).get("parameters", run.parameters)
    elif not recompute:
        data = notebook.reference.read_reusable_table(
            name, notebook.code_digest, parameters
        )
    export = hide_library_frames(
        in_process.load_session(notebook, parameters).export_artifact
    )
    directory = out or get_default_output_directory() / "items"
    try:
        paths = export(name, options, directory, data)
    except InputError:
        raise
    except Exception as error:  # in the notebook's code, so show its frames
        raise InputError("".join(traceback.format_exception(error)).strip()) from None
    for path in paths:
        click.echo(path)


@main.command("sweep")
@click.argument("name", metavar="NOTEBOOK")
@click.option(
    "--vary",
    nargs=2,
    multiple=True,
    required=True,
    metavar='NAME "[1, 2, 3]"',
    help="A parameter and its values; may be repeated.",
)
@add_run_options
@jobs_option
@click.option("--resume", is_flag=True, help="Skip every run with equal parameters.")
def run_sweep(name: str, vary: Pairs, out: Path | None, **options: Any) -> None:
    """Run a notebook for every combination of some parameters' values.

    It skips the runs that the directory already has, unless your own notebook or files
    are involved. `kit.collect` reads them all.
    """
    varied = {parameter: parse_list(parameter, text) for parameter, text in vary}
    if len(varied) < len(vary):
        raise InputError("a parameter is varied twice; give its values in one list")
    directory = out or get_default_output_directory()
    pipeline.run_sweep(find_notebook(name), varied, directory, **options)
    click.echo(f"The runs are in {directory / 'runs'}")


@main.command("assignment")
@click.argument("notebooks", nargs=-1, required=True)
@click.option("--out", type=DIRECTORY, required=True, help="The course directory.")
def create_assignments(notebooks: Names, out: Path) -> None:
    """Write an nbgrader course, with an assignment for each notebook.

    nbgrader, from the extra `classroom`, then makes the students' copies and grades them.
    """
    assignment.write_course(list(map(find_notebook, notebooks)), out)
    click.echo(f"The course is in {out}")


@main.command("seeds")
@notebooks_argument
def check_seeds(names: Names) -> None:
    """Try each sampled verdict on ten seeds, and rewrite data/seeds.csv."""
    if not IN_CHECKOUT:
        raise InputError("this rewrites the project's own data, so it needs a checkout")
    sys.exit(subprocess.call([sys.executable, ROOT / "benchmarks/seeds.py", *names]))
