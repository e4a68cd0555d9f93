from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mnobench.errors import InputError
from mnobench.results.store import read_folders


def register(app: typer.Typer) -> None:
    app.command(epilog="Example: mnobench ranking results/bound-ranking")(ranking)


def ranking(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Result folders to merge.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Test whether each bound orders models as their generalisation gap does."""
    from mnobench.results import ranking as ranks

    rankings = ranks.rank_bounds(read_folders(folders))
    if not rankings:
        raise InputError(
            f"{', '.join(map(str, folders))}: expected {ranks.MIN_MODELS} or more models on one "
            "data set, each with a bound on its risk such as `holdout`; try `mnobench run "
            "bound-ranking`."
        )
    print((ranks.as_json if as_json else ranks.as_table)(rankings), end="")
