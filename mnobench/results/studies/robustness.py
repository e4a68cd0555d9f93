"""How much a fit's error grows on other operators, on other grids and with noisy inputs."""

from collections.abc import Iterator

from mnobench.results.boards import Board, Row
from mnobench.results.store import slug
from mnobench.results.tables.layout import Table, Value
from mnobench.results.tables.tasks import INTERPOLATED, INTERPOLATED_NOTE, at_grid, grids
from mnobench.results.text import number


def noise_levels(board: Board) -> list[float]:
    scores = (each for cell in board.cells for each in cell.noisy)
    return sorted({each.noise for each in scores if board.metric in each.metrics})


def with_noise(row: Row, level: float) -> list[float]:
    """Each finished seed's error at a level of noise. Empty if one lacks it."""
    scores = (each for cell in row.finished for each in cell.noisy if each.noise == level)
    found = [each.metrics[row.metric] for each in scores if row.metric in each.metrics]
    return found if len(found) == len(row.finished) else []


def _ratio(row: Row, errors: list[float], mark: str = "") -> Value:
    if not (errors and row.error):
        return Value("-")
    return Value(number(sum(error / len(errors) for error in errors) / row.error), mark)


def robustness_table(board: Board) -> Iterator[Table]:
    rows, columns = board.ranked, dict[str, list[Value]]()
    if any(row.ood is not None for row in rows):
        columns["ood"] = [_ratio(row, [] if row.ood is None else [row.ood]) for row in rows]
    for grid in grids(board):
        columns[f"grid {grid}"] = [
            _ratio(
                row,
                [each.metrics[row.metric] for each in at_grid(row, grid)],
                INTERPOLATED * any(each.interpolated for each in at_grid(row, grid)),
            )
            for row in rows
        ]
    for level in (levels := noise_levels(board)):
        columns[f"noise {level:g}"] = [_ratio(row, with_noise(row, level)) for row in rows]
    if not (rows and columns):
        return
    notes = ["Each figure is the mean error of the same fit, over that on the usual test."]
    notes += ["noise: Gaussian noise on u, as a share of its standard deviation."] * bool(levels)
    notes += [INTERPOLATED_NOTE] * any(v.mark for values in columns.values() for v in values)
    yield Table(
        name=f"{slug(board.dataset)}.robustness",
        title=f"{board.dataset}: how many times the error grows",
        header=["model", board.metric, *columns],
        rows=[
            [row.model, Value(number(row.error)), *values]
            for row, *values in zip(rows, *columns.values(), strict=True)
        ],
        notes=notes,
    )
