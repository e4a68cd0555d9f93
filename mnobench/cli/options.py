"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mnobench.registry import Registry

Names = list[str] | None
Plugins = Annotated[
    list[Path] | None,
    Option("--plugin", metavar="FILE", help="A Python file that defines components; repeatable."),
]
CardName = Annotated[str, Argument(metavar="CARD", help="A data set from `list`, or a card file.")]
CardChanges = Annotated[
    Names, Option("--set", metavar="KEY=VALUE", help="Change a key of the card; repeatable.")
]
Seed = Annotated[
    int, Option(min=0, max=2**32 - 1, metavar="N", help="The samples of this seed of a suite.")
]


def registry_with(plugins: list[Path] | None) -> Registry:
    """Without files, this imports no torch."""
    if not plugins:
        return Registry.installed()
    from mnobench.suite.local import with_files
    from mnobench.suite.validation import Place

    return with_files(Registry.installed(), [*map(Place("").path, plugins)], Place(""))
