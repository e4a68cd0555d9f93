from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mnobench.cli.options import Names, Plugins


def register(app: typer.Typer) -> None:
    app.command(epilog="Example: mnobench run quick --model mno --set training.steps=500")(run)


def run(
    suite: Annotated[str, Argument(help="A shipped suite or a YAML file.")] = "quick",
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where results go. [default: results/<suite>]")
    ] = None,
    dataset: Annotated[
        Names, Option(metavar="NAME", help="Only this data set or card file; repeatable.")
    ] = None,
    model: Annotated[Names, Option(metavar="NAME", help="Only this model; repeatable.")] = None,
    bound: Annotated[Names, Option(metavar="NAME", help="Only this bound; repeatable.")] = None,
    seeds: Annotated[
        int | None, Option(min=1, max=10_000, metavar="N", help="Use the seeds 0 to N - 1.")
    ] = None,
    assignments: Annotated[
        Names, Option("--set", metavar="KEY=VALUE", help="Change a key of the suite; repeatable.")
    ] = None,
    plugins: Plugins = None,
    workers: Annotated[
        int | None,
        Option(min=0, metavar="N", help="Processes; 0 runs in this one. [default: one per core]"),
    ] = None,
    threads: Annotated[int, Option(min=1, metavar="N", help="Threads for each cell.")] = 1,
    device: Annotated[str, Option(metavar="auto|cpu|cuda", help="Where to compute.")] = "auto",
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    shard: Annotated[str, Option(metavar="I/N", help="Run only part I of N.")] = "1/1",
    dry_run: Annotated[
        bool, Option("--dry-run", help="List the cells, what is cached and the memory needed.")
    ] = False,
    no_cache: Annotated[
        bool, Option("--no-cache", help="Neither read nor fill the cache.")
    ] = False,
    debug: Annotated[
        bool, Option("--debug", help="Run in this process, and raise the first failure.")
    ] = False,
) -> None:
    """Run a suite and print its leaderboard."""
    from mnobench.execution.options import Options
    from mnobench.execution.preview import preview
    from mnobench.execution.run import run_suite
    from mnobench.results.report import Format, render
    from mnobench.suite.overrides import Overrides

    overrides = Overrides(
        datasets=dataset or (),
        models=model or (),
        bounds=bound or (),
        seeds=seeds,
        plugins=plugins or (),
        assignments=assignments or (),
    )
    options = Options(
        out=out,
        overrides=overrides,
        workers=workers,
        threads=threads,
        device=device.lower(),
        cache=not no_cache,
        scheduler=scheduler,
        shard=shard,
        debug=debug,
    )
    if dry_run:
        preview(suite, options)
        return
    records = run_suite(suite, options)
    print(render(records, Format.table), end="")
    if any(record.failed for record in records):
        raise typer.Exit(1)
