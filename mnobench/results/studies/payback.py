"""Sets each model against the cheapest solver that is as accurate, and says when it has paid."""

import math
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from mnobench.results.boards import Board, Row, is_solver
from mnobench.results.store import slug
from mnobench.results.tables.layout import Table, Value
from mnobench.results.text import number
from mnobench.results.variants import grouped
from mnobench.storage.records import Record

_OF_THE_DATA = "the data's"


class SolverCost(NamedTuple):
    seconds: float
    """CPU seconds for one function."""
    error: float
    name: str


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(value / len(known) for value in known) if known and known == list(values) else None


def solver_costs(cells: Sequence[Record], metric: str) -> list[SolverCost]:
    """The entries `solver` of one data set, and the solver that made its data; cheapest first."""
    found = []
    for name, own in grouped((cell.model, cell) for cell in filter(is_solver, cells)).items():
        seconds, error = (
            _mean([c.costs.query for c in own]),
            _mean([c.metrics.get(metric) for c in own]),
        )
        if seconds is not None and error is not None:
            found.append(SolverCost(seconds, error, name))
    if times := [cell.costs.solver for cell in cells if cell.costs.solver is not None]:
        found.append(SolverCost(median(times), -math.inf, _OF_THE_DATA))
    return sorted(found)


def rival(solvers: Sequence[SolverCost], error: float | None) -> SolverCost | None:
    """The cheapest solver whose error is at most this."""
    return None if error is None else next((s for s in solvers if s.error <= error), None)


def _upfront_seconds(cell: Record, *, parent: bool = False) -> float | None:
    """The CPU seconds spent before the first query: on data, on choosing them and on the fit."""
    solve, fit = cell.costs.solver, cell.fit_cpu_seconds
    if cell.brought or cell.n_alpha is None or cell.n_u is None or fit is None or solve is None:
        return None
    own = cell.n_alpha * cell.n_u * solve + fit + (cell.costs.choosing or 0)
    if not (parent and cell.parent):
        return own
    if cell.parent.functions is None or cell.parent.fit_cpu_seconds is None:
        return None
    return own + cell.parent.functions * solve + cell.parent.fit_cpu_seconds


def repaid_after(
    cells: Sequence[Record], solver: SolverCost | None, *, parent: bool = False
) -> float | None:
    """The number of queries that repay training. It is infinite if the solver is no slower."""
    query = _mean([cell.costs.query for cell in cells])
    if solver is None or query is None or any(map(is_solver, cells)):
        return None
    if query >= solver.seconds:
        return math.inf
    outlay = _mean([_upfront_seconds(cell, parent=parent) for cell in cells])
    return None if outlay is None else outlay / (solver.seconds - query)


def _queries(count: float | None, *, least: bool) -> Value:
    if count is None or not math.isfinite(count):
        return Value("-" if count is None else "never")
    return Value("at least " * least + (f"{math.ceil(count):,}" if count < 1e9 else number(count)))


def _line(row: Row, solver: SolverCost, *, parents: bool, least: bool) -> list[Value | str]:
    query = _mean([cell.costs.query for cell in row.cells])
    outlay = _mean([_upfront_seconds(cell) for cell in row.cells])
    gain = solver.seconds / query if query else None
    figures = (Value(number(value)) for value in (solver.seconds, query, gain, outlay))
    counts = [repaid_after(row.cells, solver, parent=p) for p in (False, True)[: 1 + parents]]
    repaid = (_queries(count, least=least) for count in counts)
    return [row.model, Value(number(row.error)), solver.name, *figures, *repaid]


def payback_table(board: Board) -> Iterator[Table]:
    solvers, parents = solver_costs(board.cells, board.metric), any(c.parent for c in board.cells)
    alone, worst = (
        len(solvers) == 1 and solvers[0].name == _OF_THE_DATA,
        max((s.error for s in solvers), default=0),
    )
    lines = [
        _line(row, solver, parents=parents, least=worst <= (row.error or 0))
        for row in board.ranked
        if not row.is_solver and all(cell.costs.query is not None for cell in row.cells)
        if (solver := rival(solvers, row.error))
    ]
    if not lines:
        return
    header = ["model", board.metric, "solver", "solve s", "query s", "speed-up", "outlay s"]
    notes = [
        "solver: only the one that made the data was run. A coarser one may be as accurate as a "
        "model and cheaper, so add entries `solver` with several values of `coarsen`."
        if alone
        else "solver: the cheapest of those that were run whose error is at most the model's.",
        "solve s, query s: CPU seconds for one function in a batch, by that solver and by the "
        "model. speed-up: their ratio. outlay s: CPU seconds to generate the training data, to "
        "choose them and to fit, including all trials. Validation data are not counted.",
        "repaid after: the number of queries at which the model has saved its outlay, which is "
        "outlay / (solve - query). never: a query costs as much as a solve. at least: every solver "
        "that was run is more accurate than the model, so a cheaper one may do. -: not known.",
        "with parent: the same, but also counting the fit of the model that it started from, and "
        "that model's training functions at the cost of these.",
    ]
    yield Table(
        name=f"{slug(board.dataset)}.payback",
        title=f"{board.dataset}: when a model pays for itself",
        header=[*header, "repaid after"] + ["with parent"] * parents,
        rows=lines,
        notes=notes[: 3 + parents],
    )
