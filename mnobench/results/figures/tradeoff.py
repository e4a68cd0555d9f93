"""Error against what a model costs, with the Pareto front."""

import math
from collections.abc import Callable, Iterator, Sequence

from mnobench.results.boards import Board, Row
from mnobench.results.clocks import Clock
from mnobench.results.figures.chart import GREY, Axis, Figure, Styles, layer
from mnobench.results.figures.lines import Curve, Point, error_axis, plot_curves
from mnobench.results.studies.payback import repaid_after, solver_seconds
from mnobench.results.tables.tasks import mark_caption


def pareto_front(points: Sequence[Point]) -> list[Point]:
    """The (cost, error) pairs that no other pair dominates, in order of cost."""
    front: list[Point] = []
    for point in sorted(points):
        if not front or point[1] < front[-1][1]:
            front.append(point)
    return front


def tradeoffs(board: Board, styles: Styles) -> Iterator[Figure]:
    solver = solver_seconds(board.cells)
    # By file name: the name of the cost, the least value on its log axis, and a model's cost.
    costs: dict[str, tuple[str, float, Callable[[Row], float | None]]] = {
        "parameters": ("parameters", 1.0, lambda row: row.parameters),
        "fit_cpu_seconds": (Clock.cpu.meaning, 0.01, lambda row: row.mean(Clock.cpu.read)),
        "fit_seconds": (Clock.wall.meaning, 0.01, lambda row: row.mean(Clock.wall.read)),
        "payback": ("queries to repay training", 1.0, lambda row: repaid_after(row.cells, solver)),
    }
    for field, (name, least, cost_of) in costs.items():
        points = {
            row: (cost, row.error or 0)
            for row in board.ranked
            if (cost := cost_of(row)) is not None and math.isfinite(cost)
        }
        if len(points) < 2:
            continue
        front = pareto_front(list(points.values()))
        curves = [
            Curve(
                label=row.model + row.marks,
                model=row.model,
                style=styles[row.model],
                points=[(max(cost, least), error)],
                hollow=[(cost, error) not in front],
            )
            for row, (cost, error) in points.items()
        ]
        x = Axis.around(name, [curve.points[0][0] for curve in curves], margin=0.08)
        y = error_axis(board.metric, curves)
        steps = [{"x": max(cost, least), "y": error} for cost, error in front]
        mark = {"type": "line", "interpolate": "step-after", "color": GREY, "opacity": 0.45}
        stairs = layer(steps, mark, x=x.channel("x"), y=y.channel("y"))
        yield Figure(
            name=field,
            title=f"Error against {name}",
            caption="A dotted line leads from each mark to its name. Filled marks, joined in grey, "
            "are the Pareto front: no model is both cheaper and more accurate."
            + f" Less than {least:g} is drawn at {least:g}." * (front[0][0] < least)
            + mark_caption([*points])
            + " Models that never repay it are left out." * (field == "payback")
            + " Models that were timed in another way are left out."
            * (field.endswith("seconds") and len(points) < len(board.ranked)),
            spec=plot_curves(curves, x, y, [stairs]),
        )
