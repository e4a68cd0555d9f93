"""What a query and a fit of each model cost."""

from collections.abc import Iterator

from mnobench.results.boards import Board, Row
from mnobench.results.store import slug
from mnobench.results.tables.layout import Table, Value
from mnobench.results.text import byte_size, number

_COLUMNS = {"flops": "FLOPs", "query": "query s", "latency": "latency s", "peak_bytes": "memory"}


def _cost(row: Row, name: str) -> Value:
    mean = row.mean(lambda cell: getattr(cell.costs, name))
    return Value(byte_size(round(mean)) if mean and name == "peak_bytes" else number(mean))


def cost_table(board: Board) -> Iterator[Table]:
    if not any(cell.costs.latency is not None for row in board.ranked for cell in row.cells):
        return
    yield Table(
        name=f"{slug(board.dataset)}.costs",
        title=f"{board.dataset}: what a query costs",
        header=["model", board.metric, *_COLUMNS.values()],
        rows=[
            [row.model, Value(number(row.error)), *(_cost(row, name) for name in _COLUMNS)]
            for row in board.ranked
        ],
        notes=[
            "FLOPs: those of the products, convolutions and Fourier transforms for one function "
            "alone. Elementwise work is left out, and so is a model that works outside torch.",
            "query s: CPU seconds for one function in a batch. latency s: wall seconds for one "
            "alone. memory: the most that the fit took, besides its samples.",
        ],
    )
