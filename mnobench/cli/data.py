"""`mnobench data`: inspect a file, fetch or export a data set, or estimate its smoothness."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer
import yaml
from typer import Argument, Option

from mnobench.cli.options import CardChanges, CardName, Plugins, Seed, registry_with
from mnobench.errors import InputError


def inspect(
    file: Annotated[
        Path,
        Argument(help="A data file or a folder of runs. With --plot, a card or suite also works."),
    ],
    picture: Annotated[
        Path | None,
        Argument(help="The image file for --plot.  [default: the file's name with .png]"),
    ] = None,
    plot: Annotated[bool, Option("--plot", help="Draw a few inputs and targets.")] = False,
    plugins: Plugins = None,
) -> None:
    """Print the arrays of a file or of a folder's files, and how mnobench would read them.

    The output ends with a suite that reads the file. If the layout is not recognised, that suite
    has blanks for you to fill in.
    """
    if picture and not plot:
        raise InputError(f"{picture}: expected one data file, or --plot with a picture's name")
    if not (file.is_file() or file.is_dir()):
        raise InputError(f"{file}: no such file")
    source: Any = file
    is_card = file.suffix.lower() in (".yaml", ".yml")
    if is_card and not plot:
        raise InputError(
            f"{file}: expected a data file. For a card or suite, add --plot to draw its samples, "
            "or check it with `mnobench run --dry-run`."
        )
    if not is_card:
        print(report := _report(file, plugins))
        if not plot:
            return
        if "\ndatasets:" not in report or report.endswith("?"):
            raise InputError(
                "--plot: answer the question in a suite first, and give that suite instead of "
                "the file"
            )
        from mnobench.suite.document import parse_yaml

        source = parse_yaml(report[report.rindex("\ndatasets:") :], str(file))

    from mnobench.cli.plot import draw_samples

    picture = picture or Path(f"{file.stem}.png")
    draw_samples(source, picture, plugins or ())
    typer.echo(f"Drew {picture}", err=True)


def _report(file: Path, plugins: list[Path] | None) -> str:
    from mnobench.api.reader import Reader, reader_for
    from mnobench.suite.configure import every

    registry = registry_with(plugins)
    reader = reader_for(file, readers := every(registry, Reader))
    if (
        report := registry.hook.mnobench_inspect(path=file, reader=reader, readers=readers)
    ) is None:
        raise InputError(f'{file}: no installed plugin reads files that end in "{file.suffix}"')
    before, key, after = report.rpartition("\ndatasets:")
    listed = f"\nplugins: {json.dumps([*map(str, plugins)])}" if plugins and key else ""
    return before + listed + key + after


def fetch(name: CardName, assignments: CardChanges = None, plugins: Plugins = None) -> None:
    """Download and check a card's files, and print their paths.

    They are kept in the folder that MNOBENCH_DATA names, or else in the platform's usual folder for
    data. Files that are already there are only checked.
    """
    from mnobench.execution.stopping import sigterm_as_interrupt
    from mnobench.identity.cache import Cache, default_root
    from mnobench.identity.dependencies import Survey
    from mnobench.suite.exam import plan_exam
    from mnobench.suite.overrides import Overrides

    overrides = Overrides(plugins=plugins or (), assignments=assignments or ())
    with sigterm_as_interrupt():
        spec = plan_exam(name, 0, overrides, download=True).dataset
    paths = Survey(Cache(default_root())).find(spec.family, ()).paths
    for path in paths:
        print(path)
    if not paths:
        typer.echo(f"{spec.label} reads no files, so there is nothing to fetch.", err=True)


def export(
    name: CardName,
    file: Annotated[Path, Argument(help="The file to write: .npz, .h5 or .hdf5.")],
    assignments: CardChanges = None,
    seed: Seed = 0,
    inputs_only: Annotated[
        bool,
        Option(
            "--inputs-only",
            help="Leave out the targets of the test, hold-out and ood splits, to predict them "
            "for `score`.",
        ),
    ] = False,
    force: Annotated[bool, Option("--force", help="Replace the file if it exists.")] = False,
    plugins: Plugins = None,
) -> None:
    """Write every split of a data set to one file.

    The file has mnobench's native layout. Its training and validation targets have the card's noise
    and points, as in a run. The command prints a card that reads the file back. With --inputs-only
    it prints the `mnobench score` command for your predictions instead.
    """
    from mnobench.data.dataset import Dataset
    from mnobench.data.export import export as write
    from mnobench.identity.cache import Cache, default_root
    from mnobench.suite.exam import plan_exam
    from mnobench.suite.overrides import Overrides
    from mnobench.tasks.base import tasks_of

    overrides = Overrides(plugins=plugins or (), assignments=assignments or ())
    spec = plan_exam(name, seed, overrides).dataset
    dataset = Dataset.open(spec, seed, Cache(default_root()), keep=False)
    sizes = write(dataset, file, force=force, inputs_only=inputs_only)
    counts = ", ".join(f"{split} {size:,}" for split, size in sizes.items())
    typer.echo(f"Wrote {file}, with these {spec.problem.unit}s: {counts}", err=True)
    if inputs_only:
        options = [("--set", item) for item in assignments or ()]
        options += [("--plugin", str(path)) for path in plugins or ()]
        options += [("--seed", str(seed))] if seed else []
        words = ["mnobench", "score", name, "PREDICTIONS", "--name", "NAME"]
        print(shlex.join([*words, *(word for option in options for word in option)]))
        return
    card, blank = spec.card, type(spec.card)()
    keys = {"name": card.name, "family": "file", "settings": {"path": str(file)}}
    for key in ("groups", "training"):
        if getattr(card, key) != getattr(blank, key):
            keys[key] = getattr(card, key)
    for task in tasks_of(spec.problem):
        keys |= task.exported_keys()
    print(yaml.safe_dump(json.loads(json.dumps(keys)), sort_keys=False), end="")


def smoothness(
    name: CardName, assignments: CardChanges = None, seed: Seed = 0, plugins: Plugins = None
) -> None:
    """Estimate a generated family's bounds and Lipschitz constants.

    These are the constants of Assumption S and Theorem 2.8 of Weihs and Schaeffer. They are
    measured on samples, so the true values may be larger. No certificate needs the Lipschitz
    constants.
    """
    from mnobench.data.smoothness import report
    from mnobench.suite.exam import plan_exam
    from mnobench.suite.overrides import Overrides

    overrides = Overrides(plugins=plugins or (), assignments=assignments or ())
    print(report(plan_exam(name, seed, overrides).dataset, seed))
