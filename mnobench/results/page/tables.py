"""The page's tables: the overview, two models side by side, and each data set's own."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from mnobench.results.boards import Board, Row
from mnobench.results.bounds.verdict import upheld
from mnobench.results.store import slug
from mnobench.results.tables.layout import Table, Value, rows_as_csv
from mnobench.results.tables.leaderboard import ADAPTED, CAPPED, CERTIFIED, leaderboard
from mnobench.results.tables.legend import legend
from mnobench.results.tables.pivot import Pivot
from mnobench.results.text import number
from mnobench.results.uncertainty.differences import difference

_PALEST = 10  # shading ends at this multiple of the least error
_MOST_BASES = 40  # models offered as the second of a comparison, to limit the page's size
_SECTIONS = {"top", "answer", "overview", "scaling", "versus", "problems", "methods", "provenance"}
_FOLDS = "With folds, the interval is widened, since the folds' fits share their samples."
_RENAMED = {"tight": "tightness", ADAPTED: "tightness (adapted)"}


def anchor(board: Board) -> str:
    name = slug(board.dataset)
    return f"{name}~data" if name in _SECTIONS or not name else name


def without_solvers(board: Board) -> Board:
    """The solver that made the data has no error, so it would win every overview."""
    models = [row for row in board.rows if not row.is_solver]
    return replace(board, rows=models) if models else board


def overview(pivot: Pivot) -> Iterator[tuple[Board, list[tuple[Value, int]]]]:
    """Each model's mean, and a shade from 100 for the least error to 0 at ten times that."""
    for index, board in enumerate(pivot.boards):
        least, tied = board.rows[0].error or 0, len(pivot.leaders[index]) > 1
        shades = {
            row.model: round(100 * max(0, 1 - math.log(min(row.error / least, 1e9), _PALEST)))
            for row in board.ranked
            if row.error and least > 0 and board.ranked[1:]
        }
        line = []
        for model, value in pivot.values(index).items():
            mark = value.mark + " =" * (value.bold and tied)
            mean = replace(value, text=value.text.partition(" +/- ")[0], mark=mark)
            line.append((mean, shades.get(model, 0)))
        yield board, line


def side_by_side(pivot: Pivot) -> dict[str, Any] | None:
    """Precompute the text of every comparison of two models that the page offers."""
    if not any(pivot.leaders):
        return None
    ranks = pivot.mean_ranks.get(pivot.metrics[0], {})
    rows = [{row.model: row for row in board.rows} for board in pivot.boards]
    first = [row.model for row in next(board for board in pivot.boards if board.ranked[1:]).ranked]
    order = list(dict.fromkeys([*sorted(ranks, key=ranks.__getitem__), *first, *pivot.models]))

    def compared(row: Row | None, base: Row | None) -> list[str] | None:
        found = difference(row, base) if row and base and row is not base else None
        return [number(found.ratio), found.interval, found.verdict] if found else None

    columns = [pivot.values(index) for index in range(len(rows))]
    return {
        "models": order,
        "bases": order[:_MOST_BASES],
        "csv": {
            "models": [*map(_field, order)],
            "datasets": [_field(pivot.named(b.dataset, b.metric)) for b in pivot.boards],
            "means": [[_mean(each.get(model)) for each in rows] for model in order],
        },
        "errors": [[str(column[model]) for column in columns] for model in order],
        "pairs": [
            [[compared(each.get(model), each.get(base)) for each in rows] for model in order]
            for base in order[:_MOST_BASES]
        ],
    }


def _field(label: str) -> str:
    return rows_as_csv([], [label]).removesuffix("\n")


def _mean(row: Row | None) -> str:
    return number(row.error) if row and row.ranked else ""


def board_table(board: Board) -> Table:
    """The terminal's leaderboard, with an interval in place of the spread, and plainer names."""
    table = leaderboard(board)
    header = [_RENAMED.get(name, name) if i > 2 else name for i, name in enumerate(table.header)]
    rows = [[*values] for values in table.rows]
    if any(row.interval for row in board.rows):
        header[3] = "95% interval"
        for values, row in zip(rows, board.rows, strict=True):
            values[3] = Value(" to ".join(map(number, row.interval or ())) or "-")
    return replace(table, header=header, rows=rows, notes=[*table.notes, *board_legend(board)])


def board_legend(board: Board) -> list[str]:
    interval = (
        "95% interval: for the mean over seeds and test samples; with one seed, over test samples "
        "only."
    )
    return [
        f"#: the rank by mean {board.metric} over seeds. params: the number of parameters. Times "
        "include all trials. -: not available.",
        *legend([board], "tightness", interval * any(row.interval for row in board.rows)),
        *[_FOLDS] * any(cell.folds for cell in board.cells),
    ]


def sort_keys(board: Board, table: Table) -> dict[int, list[Any]]:
    """Each sortable column's values. Not tightness: a poor model is easy to bound tightly."""
    ranks = [rank if row.ranked else None for rank, row in enumerate(board.rows, start=1)]
    named = {
        "ood": [row.ood for row in board.rows],
        "params": [row.parameters for row in board.rows],
        **{clock.value: [row.mean(clock.read) for row in board.rows] for clock in board.clocks},
        CAPPED: [row.capped for row in board.rows],
        CERTIFIED: [upheld(row.certificate) for row in board.rows],
    }
    keys: dict[int, list[Any]] = {0: ranks, 1: [None] * len(ranks), 2: ranks}
    return keys | {i: named[name] for i, name in enumerate(table.header) if i > 2 and name in named}


def metric_table(board: Board) -> Iterator[Table]:
    """Each model's means of all metrics, in and out of distribution."""
    names = list(dict.fromkeys(name for cell in board.cells for name in cell.metrics))
    fields = {"metrics": ""}
    if any(cell.ood_metrics for cell in board.cells):
        fields["ood_metrics"] = "ood "

    def mean(row: Row, field: str, name: str) -> Value:
        return Value(number(row.mean(lambda cell: getattr(cell, field).get(name))))

    if names:
        yield Table(
            name=f"{slug(board.dataset)}.metrics",
            title=f"{board.dataset}: all metrics",
            header=["model", *(prefix + name for name in names for prefix in fields.values())],
            rows=[
                [row.model, *(mean(row, field, name) for name in names for field in fields)]
                for row in board.rows
            ],
            notes=["Means over the seeds that finished. -: not measured."],
        )
