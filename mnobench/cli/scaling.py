"""`mnobench scaling`: fit the error to the sample sizes, and divide a budget between them."""

import re
from enum import StrEnum
from typing import Annotated

from typer import Option

from mnobench.cli.options import AsJson, Folders
from mnobench.errors import InputError
from mnobench.results.store import read_folders

_RANGE = (1e-30, 1e30)


class Metric(StrEnum):
    mse = "mse"
    rel_l2 = "rel_l2"


def scaling(
    folders: Folders,
    metric: Annotated[Metric, Option(case_sensitive=False, help="The error to fit.")] = Metric.mse,
    cost_operator: Annotated[
        float | None, Option(metavar="COST", help="The cost of one more operator, in any unit.")
    ] = None,
    cost_input: Annotated[
        float | None,
        Option(metavar="COST", help="The cost of one more input function for an operator."),
    ] = None,
    cost_point: Annotated[
        float | None,
        Option(metavar="COST", help="The cost of one more query point for a function."),
    ] = None,
    budget: Annotated[
        float | None,
        Option(
            metavar="COST",
            help="What the whole data set may cost. [default: twice the cost of --have, "
            "or of the most expensive design]",
        ),
    ] = None,
    have: Annotated[
        str | None,
        Option(metavar="N_ALPHA,N_U,N_X", help="The sizes of the data that you already have."),
    ] = None,
    noise: Annotated[
        float | None,
        Option(
            metavar="SIGMA",
            help="The noise level of your data. [default: the most common one in the sweep]",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Fit a scaling law, and advise which samples to add.

    The results must sweep n_alpha, n_u or n_x. Given the three costs, the command finds the sizes
    with the least predicted error within the budget.
    """
    from mnobench.results.scaling import report
    from mnobench.results.scaling.advice import Costs
    from mnobench.results.scaling.sweeps import find_sweeps

    prices = {"cost-operator": cost_operator, "cost-input": cost_input, "cost-point": cost_point}
    for name, value in (prices | {"budget": budget, "noise": noise}).items():
        if value and not _RANGE[0] <= value <= _RANGE[1]:
            raise InputError(f"--{name}: expected 0 or a number from 1e-30 to 1e30, got {value:g}")
    costs = None
    if any(value is not None for value in (*prices.values(), budget, have, noise)):
        if cost_operator is None or cost_input is None or cost_point is None:
            missing = ", ".join(f"--{name}" for name, value in prices.items() if value is None)
            raise InputError(f"advice needs {missing}. Give 0 for what is free.")
        if not any(prices.values()):
            raise InputError("expected at least one cost above 0")
        costs = Costs(operator=cost_operator, input=cost_input, point=cost_point)
    sizes = None if have is None else _sizes(have)

    sweeps = find_sweeps(read_folders(folders), metric.value)
    if not sweeps:
        raise InputError(
            f"{', '.join(map(str, folders))}: no model finished on two sizes of one data set. "
            "Expected a sweep, such as `n_alpha: [8, 16, 32, 64, 128]`; try `mnobench run scaling`."
        )
    studies = [
        report.study(sweep, costs, budget=budget, have=sizes, noise=noise) for sweep in sweeps
    ]
    print((report.as_json if as_json else report.as_table)(studies), end="")


def _sizes(text: str) -> tuple[int, int, int]:
    match = re.fullmatch(r"\s*[,xX ]\s*".join([r"([1-9]\d{0,11})"] * 3), text.strip())
    if not match:
        raise InputError(f"--have: expected three sizes, such as 64,16,32, got {text[:40]!r}")
    return int(match[1]), int(match[2]), int(match[3])
