"""`mnobench ranking`: whether each bound orders models as their generalisation gap does."""

from dataclasses import asdict

from mnobench.cli.options import AsJson, Folders
from mnobench.errors import InputError
from mnobench.results.store import read_folders
from mnobench.results.tables import layout


def ranking(folders: Folders, as_json: AsJson = False) -> None:
    """Test whether each bound predicts which models overfit.

    For each bound, this prints the rank correlation between its value and the generalisation gap
    (test loss minus training loss) over the models of a run.
    """
    from mnobench.results.bounds.ranking import MIN_MODELS, as_table, rank_bounds

    rankings = rank_bounds(read_folders(folders))
    if not rankings:
        raise InputError(
            f"{', '.join(map(str, folders))}: expected {MIN_MODELS} or more models "
            "on one data set, each with a bound on its risk such as `holdout`; try `mnobench run "
            "bound-ranking`."
        )
    print(layout.as_json([*map(asdict, rankings)]) if as_json else as_table(rankings), end="")
