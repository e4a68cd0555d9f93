"""Figures of the training and validation loss against the step."""

from collections.abc import Iterator, Sequence
from statistics import median

from mnobench.results.boards import Board
from mnobench.results.figures.chart import BLUE, ORANGE, Axis, Figure, Spec, Style, Styles
from mnobench.results.figures.lines import Curve, Point, error_axis, plot_curves
from mnobench.results.history import OWN, checks, quantity
from mnobench.results.store import slug
from mnobench.results.text import listed
from mnobench.results.variants import grouped
from mnobench.storage.records import Record

_MOST_POINTS = 100
_KEYS = {
    "validation": ("Validation loss", "On the validation data, at each check."),
    "train": ("Training loss", "On the last batch before each check, so it is noisy."),
}


def training_curves(board: Board, styles: Styles) -> Iterator[Figure]:
    """A figure for each kind of loss, so that different losses never share an axis."""
    for key, (title, caption) in _KEYS.items():
        by_quantity: dict[str, list[Curve]] = {}
        for row in board.rows:
            fits = (cell for cell in row.cells if cell.status in ("ok", "unfinished"))
            seeds = grouped((quantity(c, key), c) for c in fits)  # a search may vary the loss
            for name, cells in seeds.items():
                if points := _median_curve(cells, key):
                    style = styles[row.model]
                    curve = Curve(label=row.model, model=row.model, style=style, points=points)
                    by_quantity.setdefault(name, []).append(curve)
        drawn = {curve.model for curves in by_quantity.values() for curve in curves}
        absent = listed(r.model for r in board.ranked if r.model not in drawn and not r.is_solver)
        why = f" No such loss was recorded for {absent}: only a fit in steps has a curve."
        for index, name in enumerate(sorted(by_quantity, key=lambda name: name == OWN)):
            yield Figure(
                name=f"{key}.{'own' if name == OWN else slug(name)}" if index else key,
                title=f"{title}: {name}",
                caption=f"{caption} The median over seeds."
                + why * bool(absent)
                + " Two models' objectives need not be comparable." * (name == OWN),
                spec=_against_steps(by_quantity[name], name),
            )


def failed_curve(cell: Record) -> Iterator[Figure]:
    curves = [
        Curve(label=key, style=Style(colour), points=points)
        for key, colour in zip(_KEYS, (BLUE, ORANGE), strict=True)
        if cell.status == "failed" and (points := _median_curve([cell], key))
    ]
    if curves:
        yield Figure(
            name=f"failed.{slug(cell.model)}.{cell.seed}",
            title=f"{cell.model}, seed {cell.seed}: training until it failed",
            caption=" ".join(f"{c.label}: {quantity(cell, c.label)}." for c in curves),
            spec=_against_steps(curves, "loss"),
        )


def _against_steps(curves: Sequence[Curve], name: str) -> Spec:
    steps = (step for curve in curves for step, _ in curve.points)
    x = Axis.around("step", steps, log=False, margin=0.02)
    return plot_curves(curves, x, error_axis(name, curves))


def _median_curve(cells: Sequence[Record], key: str) -> list[Point]:
    seeds = grouped((c["step"], c[key]) for cell in cells for c in checks(cell) if key in c)
    points = [(step, median(values)) for step, values in sorted(seeds.items())]
    return points[:: -(1 + len(points) // _MOST_POINTS)][::-1]
