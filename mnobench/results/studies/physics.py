"""Each model's residual and conservation error, beside those of the true solution."""

from collections.abc import Iterator

from mnobench.results.boards import Board, Row
from mnobench.results.store import slug
from mnobench.results.tables.layout import Table, Value
from mnobench.results.text import number

_MEANINGS = {
    "residual": "how far a prediction is from obeying the equation; doing nothing scores 1",
    "conservation": "the relative error of a conserved quantity",
}


def _mean(row: Row, name: str) -> Value:
    return Value(number(row.mean(lambda cell: cell.metrics.get(name))))


def physics_table(board: Board) -> Iterator[Table]:
    rows = board.ranked
    known = {name for row in rows for cell in row.cells for name in cell.metrics}
    if not (names := [name for name in _MEANINGS if f"{name}_true" in known]):
        return
    lines: list[list[Value | str]] = [
        [row.model, Value(number(row.error)), *(_mean(row, name) for name in names)] for row in rows
    ]
    cells = [cell for row in rows for cell in row.cells]
    truths = [
        Value(number(next(c.metrics[key] for c in cells if key in c.metrics)))
        for key in (f"{name}_true" for name in names)
    ]
    yield Table(
        name=f"{slug(board.dataset)}.physics",
        title=f"{board.dataset}: how well the equation is obeyed",
        header=["model", board.metric, *names],
        rows=[*lines, ["the true solution", Value("-"), *truths]],
        notes=[
            *(f"{name}: {_MEANINGS[name]}." for name in names),
            "The true solution does not score 0, since the grid has an error of its own.",
        ],
    )
