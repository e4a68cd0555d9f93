import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mnobench.atomic import write_atomically
from mnobench.errors import InputError
from mnobench.results.bound_tables import bounds_as_markdown, bounds_as_table
from mnobench.results.leaderboard import make_boards
from mnobench.results.report import Format, render
from mnobench.results.store import read_folders
from mnobench.results.tables import counted, ranks_as_markdown, ranks_as_table
from mnobench.results.unfinished import with_unfinished

_BOUND_FORMATS = {Format.table: bounds_as_table, Format.markdown: bounds_as_markdown}
_RANK_FORMATS = {Format.table: ranks_as_table, Format.markdown: ranks_as_markdown}
_ENDINGS = {f".{form}": form for form in Format} | {".md": Format.markdown, ".tex": Format.latex}


class FigureFormat(StrEnum):
    svg = "svg"
    pdf = "pdf"
    png = "png"


def register(app: typer.Typer) -> None:
    example = "Example: mnobench report results/quick --format latex --figures paper/figures"
    app.command(epilog=example)(report)


def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Result folders to merge.")],
    form: Annotated[
        Format | None,
        Option("--format", case_sensitive=False, help="[default: as --output ends, or table]"),
    ] = None,
    output: Annotated[Path | None, Option(metavar="FILE", help="Write to this file.")] = None,
    rank_by: Annotated[
        str | None, Option(metavar="METRIC", help="Rank by another recorded metric.")
    ] = None,
    bounds: Annotated[
        bool, Option("--bounds", help="Show every bound with its terms, as a table or Markdown.")
    ] = False,
    ranks: Annotated[
        bool, Option("--ranks", help="Show which models are proven better than which.")
    ] = False,
    figures: Annotated[
        Path | None, Option(metavar="DIR", help="Also save every figure in this folder.")
    ] = None,
    figure_format: Annotated[
        FigureFormat | None,
        Option(case_sensitive=False, help="pdf and png need the plot extra. [default: svg]"),
    ] = None,
) -> None:
    """Print the leaderboard, the cells or the web page of finished runs."""
    form = form or _ENDINGS.get(output.suffix.lower() if output else "", Format.table)
    if bounds and form not in _BOUND_FORMATS:
        raise InputError("--bounds: expected --format table or markdown. json always has them.")
    if ranks and (bounds or form not in _RANK_FORMATS):
        raise InputError("--ranks: expected --format table or markdown, and no --bounds")
    if figure_format and figures is None:
        raise InputError("--figure-format: expected --figures DIR as well")
    # Programs read these two, and expect only cells that have ended.
    records = (read_folders if form in (Format.csv, Format.json) else with_unfinished)(folders)
    boards = make_boards(records, rank_by)
    special = _BOUND_FORMATS if bounds else _RANK_FORMATS if ranks else {}
    text = special[form](boards) if special else render(records, form, rank_by)
    if figures is not None:
        from mnobench.results.figures.save import save_figures

        with _writing(figures):
            count = save_figures(boards, figures, figure_format or FigureFormat.svg)
        print(f"{counted(count, 'figure')} in {figures}", file=sys.stderr)
    if output is None:
        print(text, end="")
        return
    with _writing(output):
        write_atomically({output: text.encode()})


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
