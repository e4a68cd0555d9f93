"""Computes after how many queries a model has saved as much CPU time as its training cost."""

import math
from collections.abc import Iterator, Sequence
from statistics import median

from mnobench.results.boards import Board
from mnobench.results.store import slug
from mnobench.results.tables.layout import Table, Value
from mnobench.results.text import number
from mnobench.storage.records import Record


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(value / len(known) for value in known) if known and known == list(values) else None


def solver_seconds(cells: Sequence[Record]) -> float | None:
    """The CPU seconds of one solve: the median over cells, which all timed the same solver."""
    seconds = [cell.costs.solver for cell in cells if cell.costs.solver is not None]
    return median(seconds) if seconds else None


def _upfront_seconds(cell: Record, solver: float, *, parent: bool = False) -> float | None:
    """The CPU seconds spent before the first query: on data, on choosing them and on the fit."""
    if cell.brought or cell.n_alpha is None or cell.n_u is None or cell.fit_cpu_seconds is None:
        return None
    own = cell.n_alpha * cell.n_u * solver + cell.fit_cpu_seconds + (cell.costs.choosing or 0)
    if not (parent and cell.parent):
        return own
    if cell.parent.functions is None or cell.parent.fit_cpu_seconds is None:
        return None
    return own + cell.parent.functions * solver + cell.parent.fit_cpu_seconds


def repaid_after(
    cells: Sequence[Record], solver: float | None = None, *, parent: bool = False
) -> float | None:
    """The number of queries that repay training. It is infinite if the solver is no slower."""
    solver = solver_seconds(cells) if solver is None else solver
    query = _mean([cell.costs.query for cell in cells])
    if solver is None or query is None:
        return None
    if query >= solver:
        return math.inf
    outlay = _mean([_upfront_seconds(cell, solver, parent=parent) for cell in cells])
    return None if outlay is None else outlay / (solver - query)


def _queries(count: float | None) -> Value:
    if count is None or not math.isfinite(count):
        return Value("-" if count is None else "never")
    return Value(f"{math.ceil(count):,}" if count < 1e9 else number(count))


def payback_table(board: Board) -> Iterator[Table]:
    solver = solver_seconds(board.cells)
    rows = [row for row in board.ranked if all(c.costs.query is not None for c in row.cells)]
    if solver is None or not rows:
        return
    parents = any(cell.parent for cell in board.cells)
    lines: list[list[Value | str]] = []
    for row in rows:
        query = _mean([cell.costs.query for cell in row.cells])
        outlay = _mean([_upfront_seconds(cell, solver) for cell in row.cells])
        counts = [repaid_after(row.cells, solver, parent=p) for p in (False, True)[: 1 + parents]]
        figures = (Value(number(value)) for value in (row.error, solver, query, outlay))
        lines.append([row.model, *figures, *map(_queries, counts)])
    header = ["model", board.metric, "solve s", "query s", "outlay s", "repaid after"]
    notes = [
        "solve s, query s: CPU seconds for one function, by the solver and by the model. The "
        "solver is far more accurate than most models, and a coarser one would cost less.",
        "outlay s: CPU seconds to generate the training data, to choose them and to fit, "
        "including all trials. Validation data are not counted.",
        "repaid after: the number of queries at which the model has saved its outlay, which is "
        "outlay / (solve - query). never: a query costs as much as a solve. -: not known.",
        "with parent: the same, but also counting the fit of the model that it started from, and "
        "that model's training functions at this solver's cost.",
    ]
    yield Table(
        name=f"{slug(board.dataset)}.payback",
        title=f"{board.dataset}: when a model pays for itself",
        header=header + ["with parent"] * parents,
        rows=lines,
        notes=notes[: 3 + parents],
    )
