"""`mnobench compare`: the regression gate for CI."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from mnobench.errors import InputError
from mnobench.results.compare.gate import Gate, parse_tolerances
from mnobench.results.compare.gate import compare as judge
from mnobench.results.compare.pairs import pair_models, pair_runs
from mnobench.results.compare.report import Format, render
from mnobench.results.store import read_folders


def compare(
    base: Annotated[Path, Argument(help="The result folder from before the change.")],
    new: Annotated[Path | None, Argument(help="The result folder from after the change.")] = None,
    baseline: Annotated[
        str | None, Option(metavar="MODEL", help="With one folder: the reference model.")
    ] = None,
    candidate: Annotated[
        str | None, Option(metavar="MODEL", help="With one folder: the model to test against it.")
    ] = None,
    tolerance: Annotated[
        list[str] | None,
        Option(
            metavar="[QUANTITY=]SHARE",
            help="The relative increase that is allowed: 0.1, 10% or off. It applies to "
            "error, parameters and certified, or only to the one named; repeatable. "
            "[default: 5%]",
        ),
    ] = None,
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME", help="The metric to compare. [default: the one that ranks the base]"
        ),
    ] = None,
    false_alarms: Annotated[
        float,
        Option(
            metavar="RATE",
            help="The allowed probability that chance alone trips the gate, over all cells.",
        ),
    ] = 0.05,
    strict: Annotated[
        bool,
        Option(
            "--strict", help="Also trip on an increase that there are too few seeds to confirm."
        ),
    ] = False,
    form: Annotated[
        Format, Option("--format", case_sensitive=False, help="The output format.")
    ] = Format.table,
) -> None:
    """Check a run or a model for regressions against another.

    Give two result folders, or one folder with --baseline and --candidate. The gate trips, with
    exit status 1, if the error, the parameter count or the certified capped error rose by more
    than the tolerance and by more than the seeds explain. It also trips on a failed or missing
    result.
    """
    tolerances = parse_tolerances(tolerance or ())
    gate = Gate(tolerances=tolerances, false_alarms=false_alarms, metric=metric, strict=strict)
    if new is not None and baseline is None and candidate is None:
        pairs = pair_runs(read_folders([base]), read_folders([new]))
    elif new is None and baseline is not None and candidate is not None:
        pairs = pair_models(read_folders([base]), baseline, candidate)
    else:
        raise InputError("expected two folders, or one with both --baseline and --candidate")
    comparison = judge(pairs, gate)
    print(render(comparison, form), end="")
    if comparison.tripping:
        raise typer.Exit(1)
