"""Panels that each show one function of a data set."""

from collections.abc import Sequence
from itertools import pairwise, product

from mnobench.results.figures.chart import BLUE, Axis, Figure, Spec, layer
from mnobench.results.figures.examples import bar_format
from mnobench.results.text import printable

_WIDTH, _HEIGHT = 180, 150
_MOST_DOTS = 64  # on a line

Numbers = Sequence[float]


def panel(
    title: str, axes: Sequence[str], coordinates: Sequence[Numbers], values: Numbers, *, grid: bool
) -> Spec:
    """A function along one axis, or in colours over the first two.

    On a `grid`, the coordinates are the nodes of each axis, and otherwise those of every point.
    """
    margin, flat = 0 if grid else 0.03, len(axes) == 1
    places = zip("xy", axes, coordinates, strict=False)
    encoding = {
        key: Axis.around(name, nodes, log=False, margin=margin).channel(key, grid=flat)
        for key, name, nodes in places
    }
    span = Axis.around("", values, log=False, margin=0.06 * flat)
    points = [dict(zip("xy", point, strict=False)) for point in zip(*coordinates, strict=False)]
    if flat:
        dots = {"color": BLUE, "size": 14} if len(values) <= _MOST_DOTS else False
        mark: Spec = {"type": "line", "color": BLUE, "strokeWidth": 1.5, "point": dots}
        if axes[0] == "channel":
            mark = {"type": "circle", "color": BLUE}
            encoding["x"]["axis"]["tickMinStep"] = 1
        encoding["y"] = span.channel("value")
    else:
        bar = {"title": None, "orient": "right", "gradientLength": _HEIGHT, "gradientThickness": 8}
        scale = {"domain": [span.low, span.high], "scheme": "viridis"}
        encoding["fill"] = {"field": "value", "type": "quantitative", "scale": scale}
        encoding["fill"]["legend"] = bar | {"format": bar_format(span)}
        area = min(0.9 * _WIDTH * _HEIGHT / len(values), 60)
        mark = {"type": "point", "size": area, "strokeWidth": 0}
    if grid:
        cells = product(*map(_cells, coordinates))
        points = [{"x": x, "x2": x2, "y": y, "y2": y2} for (x, x2), (y, y2) in cells]
        mark = {"type": "rect", "x2Offset": 0.6, "y2Offset": -0.6}  # an overlap hides the seams
        encoding |= {"x2": {"field": "x2"}, "y2": {"field": "y2"}}
    rows = [point | {"value": v} for point, v in zip(points, values, strict=True)]
    size = {"width": _WIDTH, "height": _HEIGHT}
    return layer(rows, mark, **encoding) | size | {"title": printable(title)}


def _cells(nodes: Numbers) -> list[tuple[float, float]]:
    """The interval around each node that is nearer to it than to any other."""
    return list(pairwise([nodes[0], *(a / 2 + b / 2 for a, b in pairwise(nodes)), nodes[-1]]))


def samples_figure(rows: Sequence[Sequence[Spec]]) -> Figure:
    """Rows of panels, each with a colour bar of its own."""
    panels = [each for row in rows for each in row]
    apart = {"scale": {"fill": "independent"}}
    spec = {"concat": panels, "columns": len(rows[0]), "resolve": apart}
    return Figure(name="samples", title="Samples", spec=spec)
