"""Figures of a bound: its value against the measurement, its terms, and a band's width."""

import math
from collections.abc import Iterator
from dataclasses import replace

from mnobench.results.bounds.explanations import factors, shares
from mnobench.results.bounds.tables import bounded
from mnobench.results.bounds.verdict import shown_verdict, zero_loss
from mnobench.results.figures.chart import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    PINK,
    RED,
    Axis,
    Figure,
    Spec,
    Styles,
    keyed,
    layer,
    shortened,
)
from mnobench.results.figures.lines import Curve, plot_curves
from mnobench.results.figures.strips import Strips, marks
from mnobench.results.store import slug
from mnobench.results.text import magnitude, number, upper_limit
from mnobench.storage.records import BoundRecord

Bounds = dict[str, BoundRecord]
"""One bound of each model, in the order of the leaderboard."""

_FURTHEST = 100  # beyond 10 to this power, one bound would squeeze all others into a pixel
_KINDS = {
    "measured": (GREY, "circle"),
    "bound": (BLUE, "diamond"),
    "vacuous": (ORANGE, "square"),
    "weak": (PINK, "triangle-up"),
    "contradicted": (RED, "cross"),
    "beyond the axis": (ORANGE, "triangle-right"),
}


def bound_figures(name: str, bounds: Bounds, styles: Styles) -> Iterator[Figure]:
    stem = ".".join(["bound", *map(slug, name.split(":", 1))])
    yield from _against_measurement(stem, name, bounds)
    yield from _parts(stem, name, bounds)
    yield from _widening(stem, name, bounds, styles)


def _log(value: float | None) -> float | None:
    return math.log10(value) if value is not None and value > 0 else None


def _against_measurement(stem: str, name: str, bounds: Bounds) -> Iterator[Figure]:
    bounds = {m: b for m, b in bounds.items() if None not in (b.measured, b.log10_value)}
    if not bounds:
        return
    logs = [bound.log10_value for bound in bounds.values()]
    logs += [_log(v) for b in bounds.values() for v in (b.measured, b.ceiling, zero_loss(b))]
    shown = [log for log in logs if log is not None and abs(log) <= _FURTHEST]
    if any((bound.log10_value or 0) > _FURTHEST for bound in bounds.values()):
        shown.append(10)  # so that the arrow ends well past the vacuous line
    of = ", ".join(dict.fromkeys(map(bounded, bounds.values())))
    x = Axis.around(shortened(of, 48), [10**log for log in shown])
    strips = Strips(list(bounds), list(bounds))
    points, links, edges, zeros = [], [], [], []
    for line, bound in enumerate(bounds.values()):
        log, said = bound.log10_value or 0, shown_verdict(bound)
        value = x.high if log > _FURTHEST else max(10**log, x.low)
        measured = max(bound.measured or 0, x.low)
        kind = "beyond the axis" if log > _FURTHEST else said if said in _KINDS else "bound"
        tip = f"{upper_limit(log)} against {number(bound.measured)} {said}".rstrip()
        points.append(strips.row(line, tip, kind="measured", x=measured))
        points.append(strips.row(line, tip, kind=kind, x=value))
        links.append(strips.row(line, tip, x=measured, end=value))
        across = {"line": line - 0.5, "below": line + 0.5}
        if bound.ceiling and bound.ceiling > 0:
            edges.append(across | {"x": bound.ceiling})
        if zero := zero_loss(bound):
            zeros.append(across | {"x": zero, "tip": f"predicting zero: {number(zero)}"})
    at, below = {"x": x.channel("x"), "y": strips.y}, {"field": "below"}
    zone = [edge | {"end": x.high} for edge in edges]
    shade = {"type": "rect", "color": RED, "opacity": 0.1}
    layers = [
        layer(zone, shade, **at, x2={"field": "end"}, y2=below),
        layer(edges, {"type": "rule", "color": RED, "strokeDash": [3, 2]}, **at, y2=below),
        layer(zeros, {"type": "rule", "color": INK, "strokeWidth": 1.5}, **at, y2=below),
        layer(links, {"type": "rule", "color": GREY}, **at, x2={"field": "end"}),
        marks(points, _KINDS, **at),
        strips.texts([upper_limit(bound.log10_value) for bound in bounds.values()], right=True),
    ]
    other = not all(bound.own_model for bound in bounds.values())
    yield Figure(
        name=stem,
        title=f"{name} against what it bounds",
        caption="The bound's value is printed at the right."
        + " Beyond the dashed vacuous line, a bound guarantees nothing." * bool(edges)
        + " The solid upright line is the loss of predicting zero: a bound beyond it is weak."
        * bool(zeros)
        + " It covers another predictor than the one scored." * other,
        spec=strips.spec(layers),
    )


def _parts(stem: str, name: str, bounds: Bounds) -> Iterator[Figure]:
    """A stacked bar of the terms that add up to the bound, or else of its factors."""
    parts = {model: found for model, bound in bounds.items() if (found := shares(bound))}
    if not (added := bool(parts)):
        parts = {model: found for model, bound in bounds.items() if (found := factors(bound))}
    if not parts:
        return
    strips, bars = Strips(list(parts), list(parts)), []
    for line, terms in enumerate(parts.values()):
        reached = {True: 0.0, False: 0.0}
        for term, size in terms.items():
            start = reached[size > 0]
            reached[size > 0] += size
            tip = f"{term}, {size:.1%}" if added else f"{term}, a factor of {magnitude(size)}"
            bars.append(strips.row(line, tip, term=shortened(term), x=start, end=start + size))
    names = list(dict.fromkeys(bar["term"] for bar in bars))
    colours = {term: (*PALETTE, "#f0e442", "#664400")[i % 9] for i, term in enumerate(names)}
    if added:
        x = Axis("share of the bound", 0, 1).channel("x", labelExpr="format(datum.value, '.0%')")
    else:
        ends = [0, *(bar["end"] for bar in bars)]
        x = Axis.around("powers of ten that each factor adds", ends, log=False).channel("x")
    encoding: Spec = {"x": x, "x2": {"field": "end"}, "y": strips.y}
    colour = keyed("term", colours, columns=3, symbolType="square")
    yield Figure(
        name=f"{stem}.terms",
        title=f"What {name} is made of",
        caption="The terms add up to the bound."
        if added
        else "The factors multiply to the bound. Those to the left of 0 make it smaller.",
        spec=strips.spec([layer(bars, {"type": "bar", "size": 12}, **encoding, color=colour)]),
    )


def _widening(stem: str, name: str, bounds: Bounds, styles: Styles) -> Iterator[Figure]:
    curves = [
        Curve(label=model, model=model, style=styles[model], points=points)
        for model, bound in bounds.items()
        if (points := _levels(bound))
    ]
    if curves:
        coverages, widths = zip(*(point for curve in curves for point in curve.points), strict=True)
        x = Axis.around("coverage in percent", coverages, log=False, margin=0.02)
        yield Figure(
            name=f"{stem}.coverage",
            title=f"How {name} widens with its coverage",
            caption="Each band's width, divided by its width at the coverage that the suite "
            "asked for. The widths of two models cannot be compared here.",
            spec=plot_curves(curves, replace(x, high=100), Axis.around("relative width", widths)),
        )


def _levels(bound: BoundRecord) -> list[tuple[float, float]]:
    """A band's relative width at each coverage. Only a band with a `width` scales by its factor."""
    band = bound.band or {}
    try:
        levels = {float(share): float(factor) for share, factor in band["levels"]}
        own = levels[band["coverage"]]
    except (KeyError, TypeError, ValueError, OverflowError):
        return []
    if not band.get("width") or own <= 0:
        return []
    return [(100 * share, factor / own) for share, factor in levels.items() if 0.5 <= share < 1]
