from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mnobench.errors import InputError
from mnobench.results.atomic import write_atomically
from mnobench.results.report import Format, render
from mnobench.results.store import read_folders


def register(app: typer.Typer) -> None:
    app.command(epilog="Example: mnobench report results/quick --format markdown")(report)


def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Result folders to merge.")],
    form: Annotated[Format, Option("--format", case_sensitive=False)] = Format.table,
    output: Annotated[Path | None, Option(metavar="FILE", help="Write to this file.")] = None,
    rank_by: Annotated[
        str | None, Option(metavar="METRIC", help="Rank by another recorded metric.")
    ] = None,
) -> None:
    """Print the leaderboard or the cells of finished runs."""
    text = render(read_folders(folders), form, rank_by)
    if output is None:
        print(text, end="")
        return
    try:
        write_atomically({output: text.encode()})
    except OSError as error:
        raise InputError(f"{output}: {error.strerror}") from None
