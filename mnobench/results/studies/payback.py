"""Sets each model against the cheapest solver that is as accurate, and says when it has paid."""

import math
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from mnobench.results.boards import Board, Row, is_solver
from mnobench.results.components import component_of
from mnobench.results.store import slug
from mnobench.results.tables.layout import Table, Value
from mnobench.results.text import listed, number
from mnobench.results.variants import grouped
from mnobench.storage.records import Record

_OF_THE_DATA = "the data's"
_RELATIVE = ("rel_l2", "rollout")  # in these, predicting zero scores 1
_REPAID = (
    "repaid after: the number of queries at which the model has saved its outlay, which is "
    "outlay / (solve - query). never: a query costs as much as a solve. at least: every solver "
    "that was run is more accurate than the model, so a cheaper one may do. -: not known."
)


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


def learners(board: Board) -> list[Row]:
    """The models that learnt something. The others answer fast, and would repay first.

    A model has learnt if the whole interval of its error is below the error of every baseline,
    and of predicting zero where that is known.
    """
    models = [row for row in board.ranked if not row.is_solver]
    trivial = [row.error or 0 for row in models if _is_baseline(row.cells[0])]
    limit = min([*trivial, 1 if board.metric in _RELATIVE else math.inf])
    return [row for row in models if max(row.interval or [row.error or 0]) < limit]


def _is_baseline(cell: Record) -> bool:
    return component_of(cell, "architecture", cell.architecture).baseline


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
    # Timings support two digits. A lower limit is rounded down, so that it still holds.
    whole = math.ceil(round(count, 6))
    step = 10 ** max(len(str(whole)) - 2, 0)
    whole = (whole if least else whole + step - 1) // step * step
    return Value("at least " * least + (f"{whole:,}" if whole < 1e9 else f"{whole:.1e}"))


class Contest(NamedTuple):
    """A model, and the cheapest solver that is as accurate."""

    row: Row
    solver: SolverCost
    query: float
    least: bool
    """Whether every solver is more accurate than the model, so that a cheaper one may do."""

    @property
    def gain(self) -> float | None:
        return self.solver.seconds / self.query if self.query else None

    def repaid(self, *, parent: bool = False) -> Value:
        return _queries(repaid_after(self.row.cells, self.solver, parent=parent), least=self.least)


def contests(board: Board) -> list[Contest]:
    solvers = solver_costs(board.cells, board.metric)
    worst = max((solver.error for solver in solvers), default=0)
    return [
        Contest(row, solver, query, worst <= (row.error or 0))
        for row in learners(board)
        if (query := _mean([cell.costs.query for cell in row.cells])) is not None
        if (solver := rival(solvers, row.error))
    ]


def _line(contest: Contest, *, parents: bool) -> list[Value | str]:
    row, solver, query, _ = contest
    outlay = _mean([_upfront_seconds(cell) for cell in row.cells])
    figures = (Value(number(value)) for value in (solver.seconds, query, contest.gain, outlay))
    repaid = (contest.repaid(parent=parent) for parent in (False, True)[: 1 + parents])
    return [row.model, Value(number(row.error)), solver.name, *figures, *repaid]


def payback_table(board: Board) -> Iterator[Table]:
    solvers, parents = solver_costs(board.cells, board.metric), any(c.parent for c in board.cells)
    alone = len(solvers) == 1 and solvers[0].name == _OF_THE_DATA
    lines = [_line(contest, parents=parents) for contest in contests(board)]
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
        _REPAID,
    ]
    if parents:
        notes.append(
            "with parent: the same, but also counting the fit of the model that it started from, "
            "and that model's training functions at the cost of these."
        )
    learnt = learners(board)
    if idle := listed(r.model for r in board.ranked if not r.is_solver and r not in learnt):
        notes.append(f"Left out, as no better than a baseline or than predicting zero: {idle}.")
    yield Table(
        name=f"{slug(board.dataset)}.payback",
        title=f"{board.dataset}: when a model pays for itself",
        header=[*header, "repaid after"] + ["with parent"] * parents,
        rows=lines,
        notes=notes,
    )


def fastest(boards: Sequence[Board]) -> list[tuple[Board, Contest]]:
    """The model with the greatest speed-up, on each data set on which solvers were entered."""
    entered = (board for board in boards if any(row.is_solver for row in board.ranked))
    found = ((board, [c for c in contests(board) if c.gain]) for board in entered)
    return [(board, max(own, key=lambda c: c.gain or 0)) for board, own in found if own]


def solver_overview(boards: Sequence[Board]) -> Iterator[Table]:
    lines: list[list[Value | str]] = [
        [
            board.dataset,
            Value(number(best.gain)),
            best.row.model + best.row.marks,
            Value(number(best.row.error)),
            best.solver.name,
            Value(number(best.solver.error if math.isfinite(best.solver.error) else None)),
            best.repaid(),
        ]
        for board, best in fastest(boards)
    ]
    if lines:
        yield Table(
            name="solvers",
            title="Models against classical solvers",
            header=[
                *("data set", "speed-up", "model", "model's error"),
                *("solver", "solver's error", "repaid after"),
            ],
            rows=lines,
            notes=[
                "speed-up: the CPU time of a query by the cheapest solver that is at least as "
                "accurate, divided by the model's. Below 1, the solver is both cheaper and as "
                "accurate. The model with the greatest is shown.",
                "Only the listed settings of each solver were run, and one between them may be "
                "cheaper. Timings are not tested for noise, so a speed-up near 1 decides nothing. "
                "A solver is given the equation, and a model only its samples.",
                _REPAID,
            ],
        )
