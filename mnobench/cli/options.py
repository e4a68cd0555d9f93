"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mnobench.registry import Registry

Names = list[str] | None
Plugins = Annotated[
    list[Path] | None,
    Option(
        "--plugin",
        metavar="FILE",
        help="Load the components that this Python file defines; repeatable.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Folders = Annotated[list[Path], Argument(metavar="DIR...", help="One or more result folders.")]
CardName = Annotated[
    str,
    Argument(metavar="CARD", help="The name of a data set from `mnobench list`, or a card file."),
]
CardChanges = Annotated[
    Names, Option("--set", metavar="KEY=VALUE", help="Change a key of the card; repeatable.")
]
Seed = Annotated[
    int,
    Option(
        min=0, max=2**32 - 1, metavar="N", help="Use the samples that a run with this seed gets."
    ),
]


def registry_with(plugins: list[Path] | None) -> Registry:
    """The installed components, plus those of the plugin files. Only the files need torch."""
    if not plugins:
        return Registry.installed()
    from mnobench.suite.local import with_files
    from mnobench.suite.validation import Place

    return with_files(Registry.installed(), [*map(Place("").path, plugins)], Place(""))
