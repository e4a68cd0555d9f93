"""Each model's residual and conservation error, beside those of the true solution."""

from collections.abc import Iterator

from mnobench.results.boards import Board, Row
from mnobench.results.store import slug
from mnobench.results.tables.layout import Table, Value
from mnobench.results.text import number

MEANINGS = {
    "residual": "how far a prediction is from obeying the equation; doing nothing scores 1",
    "conservation": "the relative error of a conserved quantity",
}
FLOOR = "The true solution does not score 0, since the grid has an error of its own."


def truths(board: Board) -> dict[str, float]:
    """What the true solution scores, in each measure of physics that was taken."""
    cells = [cell for row in reversed(board.ranked) for cell in row.cells]
    scores = {name: value for cell in cells for name, value in cell.metrics.items()}
    return {name: scores[f"{name}_true"] for name in MEANINGS if f"{name}_true" in scores}


def score(row: Row, name: str) -> float | None:
    return row.mean(lambda cell: cell.metrics.get(name))


def physics_table(board: Board) -> Iterator[Table]:
    if not (names := truths(board)):
        return
    lines: list[list[Value | str]] = [
        [row.model, *(Value(number(score(row, name))) for name in (board.metric, *names))]
        for row in board.ranked
    ]
    yield Table(
        name=f"{slug(board.dataset)}.physics",
        title=f"{board.dataset}: how well the equation is obeyed",
        header=["model", board.metric, *names],
        rows=[
            *lines,
            ["the true solution", Value("-"), *(Value(number(value)) for value in names.values())],
        ],
        notes=[
            *(f"{name}: {MEANINGS[name]}." for name in names),
            FLOOR,
        ],
    )
