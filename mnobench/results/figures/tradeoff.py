"""Error against what a model costs, with the Pareto front and the solvers' curve."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from mnobench.results.boards import Board, Row
from mnobench.results.clocks import Clock
from mnobench.results.figures.chart import GREY, INK, Axis, Figure, Style, Styles, layer
from mnobench.results.figures.lines import Curve, Point, error_axis, plot_curves
from mnobench.results.studies.payback import learners, repaid_after, rival, solver_costs
from mnobench.results.tables.tasks import mark_caption

_OF_A_QUERY = ("query", "flops")  # the costs that a solver has too
_BELOW_MODELS = 1000  # solvers that are so many times more accurate than any model are not drawn


def pareto_front(points: Sequence[Point]) -> list[Point]:
    """The (cost, error) pairs that no other pair dominates, in order of cost."""
    front: list[Point] = []
    for point in sorted(points):
        if not front or point[1] < front[-1][1]:
            front.append(point)
    return front


def _solver_curve(solvers: Sequence[Point], models: Sequence[Point]) -> Iterator[Curve]:
    """The best solvers, down to the first one below the plot, which is drawn at its lower end."""
    floor, front = min(error for _, error in models) / _BELOW_MODELS, pareto_front(solvers)
    if points := front[: 1 + sum(error > floor for _, error in front)]:
        points = [(cost, max(error, floor)) for cost, error in points]
        curve = Curve(label="solvers", style=Style(INK), points=points)
        hollow = [error == floor for _, error in points]
        yield replace(curve, spans=[(error, error) for _, error in points], hollow=hollow)


def tradeoffs(board: Board, styles: Styles) -> Iterator[Figure]:
    solvers = solver_costs(board.cells, board.metric)
    repaying = learners(board) if any(row.is_solver for row in board.ranked) else []

    def payback(row: Row) -> float | None:
        return repaid_after(row.cells, rival(solvers, row.error)) if row in repaying else None

    # By file name: the name of the cost, the least value on its log axis, and a model's cost.
    costs: dict[str, tuple[str, float, Callable[[Row], float | None]]] = {
        "query": ("CPU seconds of a query", 1e-8, lambda row: row.mean(lambda c: c.costs.query)),
        "flops": ("FLOPs of a query", 1.0, lambda row: row.mean(lambda c: c.costs.flops)),
        "parameters": ("parameters", 1.0, lambda row: row.parameters),
        "fit_cpu_seconds": (Clock.cpu.meaning, 0.01, lambda row: row.mean(Clock.cpu.read)),
        "fit_seconds": (Clock.wall.meaning, 0.01, lambda row: row.mean(Clock.wall.read)),
        "payback": ("queries to repay training", 1.0, payback),
    }
    for field, (name, least, cost_of) in costs.items():
        every = {
            row: (cost, row.error or 0)
            for row in board.ranked
            if (cost := cost_of(row)) is not None and math.isfinite(cost)
        }
        points = {row: point for row, point in every.items() if not row.is_solver}
        solved = [every[row] for row in every if row.is_solver and field in _OF_A_QUERY]
        if not points or len(points) + len(solved) < 2:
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
        curves += _solver_curve(solved, front)
        x = Axis.around(name, [cost for curve in curves for cost, _ in curve.points], margin=0.08)
        y = error_axis(board.metric, curves)
        steps = [{"x": max(cost, least), "y": error} for cost, error in front]
        mark = {"type": "line", "interpolate": "step-after", "color": GREY, "opacity": 0.45}
        stairs = layer(steps, mark, x=x.channel("x"), y=y.channel("y"))
        models = sum(not row.is_solver for row in board.ranked)
        yield Figure(
            name=field,
            title=f"Error against {name}",
            caption="A dotted line leads from each mark to its name. Filled marks, joined in grey, "
            "are the Pareto front: no model is both cheaper and more accurate."
            + " solvers: the classical solver, from its coarsest setting to its finest, without "
            "those that another beats. A model beats it only if it lies to the left of that curve."
            * bool(solved)
            + " A hollow solver is more accurate than it is drawn."
            * bool(solved and any(curves[-1].hollow))
            + f" Less than {least:g} is drawn at {least:g}." * (front[0][0] < least)
            + mark_caption([*points])
            + " Models that never repay it, or learnt nothing, are left out." * (field == "payback")
            + " Models that were timed in another way are left out."
            * (field.endswith("seconds") and len(points) < models),
            spec=plot_curves(curves, x, y, [stairs]),
        )
