"""`mnobench ranking`: whether each bound orders models as their generalisation gap does."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mnobench.errors import InputError
from mnobench.results.store import read_folders


def register(app: typer.Typer) -> None:
    app.command(epilog="Example: mnobench ranking results/bound-ranking")(ranking)


def ranking(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="One or more result folders.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Test whether each bound predicts which models overfit.

    For each bound, this prints the rank correlation between its value and the generalisation gap
    (test loss minus training loss) over the models of a run.
    """
    from mnobench.results.bounds import ranking as bound_ranking

    rankings = bound_ranking.rank_bounds(read_folders(folders))
    if not rankings:
        raise InputError(
            f"{', '.join(map(str, folders))}: expected {bound_ranking.MIN_MODELS} or more models "
            "on one data set, each with a bound on its risk such as `holdout`; try `mnobench run "
            "bound-ranking`."
        )
    print((bound_ranking.as_json if as_json else bound_ranking.as_table)(rankings), end="")
