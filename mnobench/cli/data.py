import json
from pathlib import Path
from typing import Annotated

import typer
import yaml
from typer import Argument, Option

from mnobench.errors import InputError
from mnobench.registry import Registry


def register(app: typer.Typer) -> None:
    data = typer.Typer(
        help="Inspect a data file, or export a data set.",
        epilog="Example: mnobench data inspect burgers.hdf5",
        no_args_is_help=True,
        rich_markup_mode=None,
    )
    data.command(epilog="Example: mnobench data inspect burgers.hdf5")(inspect)
    data.command(epilog="Example: mnobench data export green green.h5 --set n_alpha=64")(export)
    app.add_typer(data, name="data")


def inspect(file: Annotated[Path, Argument(help="A data file.")]) -> None:
    """Print a file's keys and shapes, how it would be read, and a suite that reads it."""
    if not file.is_file():
        raise InputError(f"{file}: {'expected a file' if file.is_dir() else 'no such file'}")
    report = Registry.installed().hook.mnobench_inspect(path=file)
    if report is None:
        raise InputError(f'{file}: no installed plugin reads files that end in "{file.suffix}"')
    print(report)


def export(
    name: Annotated[str, Argument(help="A data set from `list`, or a card file.")],
    file: Annotated[Path, Argument(help="Where it goes: .npz, .h5 or .hdf5.")],
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change a key of the card; repeatable."),
    ] = None,
    seed: Annotated[
        int, Option(min=0, max=2**32 - 1, metavar="N", help="The samples of this seed of a suite.")
    ] = 0,
    force: Annotated[bool, Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write every split of a data set in the native layout, and print a card that reads it.

    Targets are noiseless and at all nodes. The printed card has the noise and the choice of points.
    """
    from mnobench.data.dataset import Dataset
    from mnobench.data.export import export as write
    from mnobench.identity.cache import Cache, default_root
    from mnobench.suite.exam import plan_exam
    from mnobench.suite.overrides import Overrides

    dataset = plan_exam(name, seed, Overrides(assignments=assignments or ())).dataset
    sizes = write(Dataset.open(dataset, seed, Cache(default_root()), keep=False), file, force=force)
    counts = ", ".join(f"{split} {size:,}" for split, size in sizes.items())
    typer.echo(f"Wrote {file}, with these {dataset.problem.unit}s: {counts}", err=True)
    card, blank = dataset.card, type(dataset.card)()
    keys = {"name": card.name, "family": "file", "settings": {"path": str(file)}}
    for key in ("n_x", "points", "noise", "outliers", "outlier_size", "training"):
        if getattr(card, key) != getattr(blank, key):
            keys[key] = getattr(card, key)
    print(yaml.safe_dump(json.loads(json.dumps(keys)), sort_keys=False), end="")
