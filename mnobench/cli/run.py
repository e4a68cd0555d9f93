"""`mnobench run`: train and score every cell of a suite."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mnobench.cli.options import Names, Plugins
from mnobench.errors import InputError
from mnobench.execution.worker import importing
from mnobench.registry import Registry


def run(
    suite: Annotated[
        str, Argument(help="The name of an installed suite, a YAML file, or a result folder.")
    ] = "quick",
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The result folder. [default: results/<suite>]")
    ] = None,
    dataset: Annotated[
        Names, Option(metavar="NAME", help="Run only this data set or card file; repeatable.")
    ] = None,
    model: Annotated[Names, Option(metavar="NAME", help="Run only this model; repeatable.")] = None,
    bound: Annotated[
        Names, Option(metavar="NAME", help="Compute only this bound; repeatable.")
    ] = None,
    seeds: Annotated[
        int | None, Option(min=1, max=10_000, metavar="N", help="Use the seeds 0 to N - 1.")
    ] = None,
    assignments: Annotated[
        Names, Option("--set", metavar="KEY=VALUE", help="Change a key of the suite; repeatable.")
    ] = None,
    plugins: Plugins = None,
    data: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="For a result folder: where its data files are. [default: its folder `data`]",
        ),
    ] = None,
    tolerance: Annotated[
        Names,
        Option(
            metavar="[QUANTITY=]SHARE",
            help="For a result folder: how far a figure may move, written as for `compare`. "
            "[default: 5%]",
        ),
    ] = None,
    workers: Annotated[
        int | None,
        Option(
            min=0,
            metavar="N",
            help="Worker processes; 0 runs everything in this process. [default: one per core]",
        ),
    ] = None,
    threads: Annotated[int, Option(min=1, metavar="N", help="Threads for each cell.")] = 1,
    device: Annotated[str, Option(metavar="auto|cpu|cuda", help="Where to compute.")] = "auto",
    deterministic: Annotated[
        bool, Option("--deterministic", help="On a GPU, use only algorithms that repeat exactly.")
    ] = False,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    shard: Annotated[
        str, Option(metavar="I/N", help="Split the cells into N parts, and run only part I.")
    ] = "1/1",
    dry_run: Annotated[
        bool,
        Option(
            "--dry-run",
            help="List the cells, which are cached and the memory needed, without running them.",
        ),
    ] = False,
    no_cache: Annotated[
        bool, Option("--no-cache", help="Neither read nor fill the cache.")
    ] = False,
    debug: Annotated[
        bool,
        Option(
            "--debug", help="Run in this process, and stop at the first failure with its traceback."
        ),
    ] = False,
) -> None:
    """Train and score a suite's models, and print the leaderboard.

    Finished cells are cached and long fits save checkpoints, so the same command resumes a run that
    was stopped. The exit status is 1 if a cell fails.

    A result folder is run again into --out, without the cache, and each figure is compared with the
    stored one. The exit status is then 1 unless all its results are reproduced.
    """
    with importing():
        from mnobench.execution.again import plan_repeat
        from mnobench.execution.options import Options
        from mnobench.execution.preview import preview
        from mnobench.execution.run import run_suite
        from mnobench.results.compare.gate import parse_tolerances
        from mnobench.results.compare.reproduction import Reproduction
        from mnobench.results.report import Format, render
        from mnobench.results.shipped import with_shipped
        from mnobench.suite.overrides import Overrides
        from mnobench.suite.plan import is_result_folder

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
        deterministic=deterministic,
        cache=not no_cache,
        scheduler=scheduler,
        shard=shard,
        debug=debug,
    )
    if is_result_folder(suite, Registry.installed()):
        tolerances = parse_tolerances(tolerance or ())
        repeat = plan_repeat(Path(suite), options, data)
        if dry_run:
            repeat.preview()
            return
        found = Reproduction(
            pairs=repeat.run(), unrepeatable=repeat.unrepeatable, tolerances=tolerances
        )
        print(found.as_table(), end="")
        raise typer.Exit(0 if found.reproduced else 1)
    if data or tolerance:
        raise InputError(f"--{'data' if data else 'tolerance'}: expected a result folder to run")
    if dry_run:
        preview(suite, options)
        return
    try:
        records = run_suite(suite, options)
    except KeyboardInterrupt:
        if not no_cache:
            typer.echo("Stopped. Run the same command again to resume.", err=True)
        raise
    print(render(with_shipped(records), Format.table), end="")
    if any(record.failed for record in records):
        raise typer.Exit(1)
