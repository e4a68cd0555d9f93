from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mnobench.errors import InputError
from mnobench.results.atomic import write_atomically
from mnobench.results.bound_tables import bounds_as_markdown, bounds_as_table
from mnobench.results.leaderboard import make_boards
from mnobench.results.report import Format, render
from mnobench.results.store import read_folders

_BOUND_FORMATS = {Format.table: bounds_as_table, Format.markdown: bounds_as_markdown}


def register(app: typer.Typer) -> None:
    app.command(epilog="Example: mnobench report results/quick --format markdown")(report)


def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Result folders to merge.")],
    form: Annotated[Format, Option("--format", case_sensitive=False)] = Format.table,
    output: Annotated[Path | None, Option(metavar="FILE", help="Write to this file.")] = None,
    rank_by: Annotated[
        str | None, Option(metavar="METRIC", help="Rank by another recorded metric.")
    ] = None,
    bounds: Annotated[
        bool, Option("--bounds", help="Show every bound with its terms, as a table or Markdown.")
    ] = False,
) -> None:
    """Print the leaderboard or the cells of finished runs."""
    if bounds and form not in _BOUND_FORMATS:
        raise InputError("--bounds: expected --format table or markdown. json always has them.")
    records = read_folders(folders)
    if bounds:
        text = _BOUND_FORMATS[form](make_boards(records, rank_by))
    else:
        text = render(records, form, rank_by)
    if output is None:
        print(text, end="")
        return
    try:
        write_atomically({output: text.encode()})
    except OSError as error:
        raise InputError(f"{output}: {error.strerror}") from None
