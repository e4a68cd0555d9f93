"""The `mnobench` command. Commands import torch and pandas only when they need them."""

import atexit
import gc
import io
import logging
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from mnobench.cli import (
    cache,
    compare,
    data,
    export,
    listing,
    plugin,
    ranking,
    report,
    run,
    scaling,
    score,
    show,
    theory,
)
from mnobench.errors import InputError, MnobenchError
from mnobench.execution.worker import OBJECTS_PER_COLLECTION

app = typer.Typer(
    name="mnobench",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"mnobench {version('mnobench')}")
        raise typer.Exit


@app.callback(epilog="Example: mnobench run")
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Benchmark models for multiple operator learning by error, size and guaranteed error.

    A suite is a YAML file that names data sets and models. A card describes one data set. A cell is
    one model trained on one data set with one seed.
    """


def _add(group: typer.Typer, command: Callable[..., None], example: str, name: str = "") -> None:
    group.command(name or None, epilog=f"Example: mnobench {example}")(command)


_add(app, run.run, "run quick --model mno --set training.steps=500")
_add(app, score.score, "score darcy predictions.npz --name mine --out results/quick")
_add(app, export.export, "export results/quick/models/green.mno.0.safetensors green.onnx")
_add(app, listing.list_entries, "list architectures", name="list")
_add(app, show.show, "show mno")
_add(app, report.report, "report results/quick --pivot --output table.tex")
_add(app, compare.compare, "compare results/main results/branch --tolerance parameters=20%")
_add(
    app,
    scaling.scaling,
    "scaling results/scaling --cost-operator 100 --cost-input 10 --cost-point 1",
)
_add(app, ranking.ranking, "ranking results/bound-ranking")
_add(app, theory.theory, theory.EXAMPLE)
_add(app, cache.cache, "cache --limit 2GB")

_data = typer.Typer(
    help="Inspect a data file, or fetch, export or measure a data set.",
    epilog="Example: mnobench data inspect burgers.hdf5",
    no_args_is_help=True,
    rich_markup_mode=None,
)
_add(_data, data.inspect, "data inspect burgers.hdf5")
_add(_data, data.fetch, "data fetch fno-darcy-original")
_add(_data, data.export, "data export green green.h5 --set n_alpha=64")
_add(_data, data.smoothness, "data smoothness green")
app.add_typer(_data, name="data")
plugin.register(app)


def main(args: list[str] | None = None) -> None:
    """Run a command.

    The exit status is 0 on success, 1 if a cell failed or `compare` found a regression, 2 for bad
    input, and 130 after Ctrl-C.
    """
    if args is None:  # the process is ours, so it may set the pace of garbage collection
        gc.set_threshold(OBJECTS_PER_COLLECTION)
        atexit.register(gc.freeze)  # a last collection would only delay the exit
    logging.basicConfig(format="warning: %(message)s")
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may be unable to encode a label
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(args, prog_name="mnobench")
    except (MnobenchError, OSError) as error:
        if "--debug" in (sys.argv[1:] if args is None else args):
            raise
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
