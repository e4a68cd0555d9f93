"""The `mnobench` command. Commands import torch and pandas only when they need them."""

import io
import logging
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from mnobench.cli import (
    cache,
    compare,
    data,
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


_COMMANDS = (
    run,
    score,
    listing,
    show,
    report,
    compare,
    scaling,
    ranking,
    theory,
    cache,
    data,
    plugin,
)
for _each in _COMMANDS:
    _each.register(app)


def main(args: list[str] | None = None) -> None:
    """Run a command.

    The exit status is 0 on success, 1 if a cell failed or `compare` found a regression, 2 for bad
    input, and 130 after Ctrl-C.
    """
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
