"""`mnobench score`: score a file of predictions from a model that was trained elsewhere."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mnobench.cli.options import CardChanges, CardName, Names, Plugins, Seed, registry_with


def score(
    card: CardName,
    predictions: Annotated[
        Path, Argument(help="A file with test/y and, if you have them, holdout/y and ood/y.")
    ],
    name: Annotated[
        str | None,
        Option(
            "--name",
            metavar="NAME",
            help="The model's label in results. [default: the file's name]",
        ),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The result folder. [default: results/<name>]")
    ] = None,
    seed: Seed = 0,
    trained_on: Annotated[
        str | None,
        Option(
            metavar="train|nothing",
            help="What the model has seen of a card's files: its training and validation splits, "
            "or no sample. Not needed if the predictions keep the export's key `mnobench`.",
        ),
    ] = None,
    assignments: CardChanges = None,
    metric: Annotated[
        Names, Option(metavar="NAME", help="Also compute this metric; repeatable.")
    ] = None,
    bound: Annotated[
        Names,
        Option(metavar="NAME", help="Compute only this bound; repeatable. [default: holdout]"),
    ] = None,
    parameters: Annotated[
        int | None, Option(metavar="N", help="The model's number of parameters. [default: unknown]")
    ] = None,
    fit_seconds: Annotated[
        float | None, Option(metavar="S", help="The model's training time. [default: unknown]")
    ] = None,
    plugins: Plugins = None,
) -> None:
    """Score and certify a file of your own model's predictions.

    First write the inputs with `mnobench data export --inputs-only`, and predict the targets that
    it leaves out. Then give this command the same card, --set and --seed. Here --set also takes a
    suite's keys for scoring, as in delta=0.01, rank_by=mse or bounds.holdout.settings.method=kl.
    """
    from mnobench.execution.outside import DEFAULT_BOUNDS, score_file
    from mnobench.results.report import Format, render
    from mnobench.suite.exam import plan_exam
    from mnobench.suite.overrides import Overrides
    from mnobench.suite.schema import Suite

    registry = registry_with(plugins)
    exam = plan_exam(
        card,
        seed,
        Overrides(assignments=assignments or ()),
        registry,
        metrics=metric or (),
        bounds=bound or DEFAULT_BOUNDS,
        rank_by=Suite.rank_by,
        delta=Suite.delta,
    )
    name = predictions.stem if name is None else name
    entry = {"name": name, "out": out, "parameters": parameters, "fit_seconds": fit_seconds}
    record = score_file(predictions, exam, entry | {"trained_on": trained_on}, registry)
    print(render([record], Format.table), end="")
    if record.failed:
        raise typer.Exit(1)
