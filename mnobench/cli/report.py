"""`mnobench report`: tables, figures and the web page from stored results."""

import io
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from mnobench.atomic import write_atomically
from mnobench.cli.options import Folders
from mnobench.errors import InputError, file_errors
from mnobench.results.boards import make_boards
from mnobench.results.bounds.tables import bounds_as_markdown, bounds_as_table
from mnobench.results.methods import Methods
from mnobench.results.methods import methods as methods_of
from mnobench.results.report import Format, render, render_pivot, render_trials
from mnobench.results.shipped import with_shipped
from mnobench.results.store import read_folders
from mnobench.results.tables.pivot import make_pivot
from mnobench.results.tables.ranks import ranks_as_markdown, ranks_as_table
from mnobench.results.text import counted, listed
from mnobench.results.unfinished import with_unfinished

_BOUND_FORMATS = {Format.table: bounds_as_table, Format.markdown: bounds_as_markdown}
_RANK_FORMATS = {Format.table: ranks_as_table, Format.markdown: ranks_as_markdown}
_METHOD_FORMATS = {
    Format.table: Methods.as_text,
    Format.markdown: Methods.as_markdown,
    Format.latex: Methods.as_latex,
}
_ENDINGS = {f".{form}": form for form in Format} | {".md": Format.markdown, ".tex": Format.latex}


class FigureFormat(StrEnum):
    svg = "svg"
    pdf = "pdf"
    png = "png"


def report(
    folders: Folders,
    form: Annotated[
        Format | None,
        Option(
            "--format",
            case_sensitive=False,
            help="The output format. [default: from the ending of --output, or table]",
        ),
    ] = None,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="Write to this file, not to stdout.")
    ] = None,
    rank_by: Annotated[
        str | None, Option(metavar="METRIC", help="Rank by another recorded metric.")
    ] = None,
    bounds: Annotated[
        bool, Option("--bounds", help="Show every bound and its terms, as a table or Markdown.")
    ] = False,
    ranks: Annotated[
        bool, Option("--ranks", help="Show which fitted models are proven better than which.")
    ] = False,
    pivot: Annotated[
        bool, Option("--pivot", help="Show one table of models by data sets, for a paper.")
    ] = False,
    metrics: Annotated[
        str | None,
        Option(metavar="A,B", help="The metrics that --pivot shows. [default: the one that ranks]"),
    ] = None,
    against: Annotated[
        str | None,
        Option(
            metavar="MODEL",
            help="With --pivot, mark errors that differ from this model's beyond noise.",
        ),
    ] = None,
    trials: Annotated[
        bool, Option("--trials", help="Show each candidate of each hyperparameter search.")
    ] = False,
    methods: Annotated[
        bool,
        Option(
            "--methods",
            help="Write a methods paragraph with references. With --output FILE.bib, write "
            "the references as BibTeX.",
        ),
    ] = False,
    shipped: Annotated[
        bool | None,
        Option(
            "--shipped/--no-shipped",
            help="Add the shipped rows of `standard` and `standard-best` that are on the same "
            "data. [default: those of `standard`, for its results, except in CSV, JSON and "
            "--methods]",
        ),
    ] = None,
    figures: Annotated[
        Path | None, Option(metavar="DIR", help="Also save every figure in this folder.")
    ] = None,
    figure_format: Annotated[
        FigureFormat | None,
        Option(case_sensitive=False, help="The file type for --figures. [default: svg]"),
    ] = None,
) -> None:
    """Make tables, figures or a web page from stored results.

    By default this prints the leaderboard of each data set. --bounds, --ranks, --pivot, --trials
    and --methods each show something else instead. Several folders are merged, and a run that is
    still going or was stopped can be reported too.
    """
    ending = output.suffix.lower() if output and not form else ""
    form = form or _ENDINGS.get(ending, Format.table)
    if bounds and form not in _BOUND_FORMATS:
        raise InputError(
            "--bounds: expected --format table or markdown. --format json always includes the "
            "bounds."
        )
    if ranks and (bounds or form not in _RANK_FORMATS):
        raise InputError("--ranks: expected --format table or markdown, and no --bounds")
    if methods and form not in _METHOD_FORMATS:
        raise InputError(
            "--methods: expected --format table, markdown or latex. The HTML page always "
            "includes the methods."
        )
    views = {"bounds": bounds, "ranks": ranks, "pivot": pivot, "trials": trials, "methods": methods}
    if len(chosen := [f"--{name}" for name, wanted in views.items() if wanted]) > 1:
        raise InputError(f"{listed(chosen)}: expected one of them at a time")
    if not pivot and (metrics is not None or against is not None):
        raise InputError(
            f"--{'against' if metrics is None else 'metrics'}: expected --pivot as well"
        )
    names = [name.strip() for name in (rank_by or "" if metrics is None else metrics).split(",")]
    if metrics is not None and not all(names):
        raise InputError("--metrics: expected names separated by commas, such as rel_l2,mse")
    if figure_format and figures is None:
        raise InputError("--figure-format: expected --figures DIR as well")
    # Programs read CSV and JSON, and do not expect rows for unfinished cells.
    ended = form in (Format.csv, Format.json) and not pivot
    records = (read_folders if ended else with_unfinished)(folders)
    if shipped or not (methods or form in (Format.csv, Format.json)):
        records = with_shipped(records, shipped)
    boards = make_boards(records, rank_by)
    if pivot:
        labels = {record.model for record in records}
        if against not in labels and (marked := f"{against} (shipped)") in labels:
            against = marked
        text = render_pivot(make_pivot(records, names, against), form)
    elif trials:
        text = render_trials(records, form)
    elif methods:
        write = Methods.as_bibtex if ending == ".bib" else _METHOD_FORMATS[form]
        text = write(methods_of(boards))
    elif bounds or ranks:
        text = (_BOUND_FORMATS if bounds else _RANK_FORMATS)[form](boards)
    else:
        text = render(records, form, rank_by)
    if figures is not None:
        from mnobench.results.figures.save import save_figures

        with file_errors(figures):
            count = save_figures(boards, figures, figure_format or FigureFormat.svg)
        print(f"{counted(count, 'figure')} in {figures}", file=sys.stderr)
    if output is None:
        if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
            sys.stdout.reconfigure(encoding="utf-8")  # the same bytes as with --output
        print(text, end="")
        return
    with file_errors(output):
        write_atomically({output: text.encode()})
