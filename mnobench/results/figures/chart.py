"""Colours, axes and layers for the figures, which are Vega-Lite specifications.

Users' text goes only into data values and axis titles, never into a field name or an expression.
Names beside marks are drawn as text marks at numeric positions, so that no scale contains a label.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic_core import to_json

from mnobench.results.text import printable

Spec = dict[str, Any]

INK = "currentColor"  # the page's text colour, and black in a file
# Okabe and Ito's colours, which colour-blind readers can tell apart, without yellow and black.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#8c8c8c")
BLUE, ORANGE, GREEN, RED, PINK, SKY, GREY = PALETTE
_SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down")
WIDTH, HEIGHT = 250, 230  # of the plot area; with its labels it fills a column of a paper
_LIMIT = 1e300  # differences of larger numbers overflow
_DIGITS = {3: (1,), 1.7: (1, 3), 1: (1, 2, 5), 0: (1, 1.5, 2, 3, 5, 7)}  # by the decades shown
_PLAIN, _POWER = "format(datum.value, ',.10~g')", "format(datum.value, '.9~e')"
_LABELS = f"length({_PLAIN}) > length({_POWER}) + 2 ? {_POWER} : {_PLAIN}"

_TEXT = {"labelColor": INK, "titleColor": INK, "labelFontSize": 11, "titleFontSize": 11}
_CONFIG = {
    "aria": False,
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
    "axis": _TEXT
    | {"titleFontWeight": "normal", "titleLimit": 330, "labelOverlap": True, "labelSeparation": 6}
    | {"gridColor": INK, "gridOpacity": 0.1, "domainColor": GREY, "tickColor": GREY},
    "legend": _TEXT | {"titleFontWeight": "normal", "orient": "top", "labelLimit": 300},
    "title": {"color": INK, "fontSize": 11, "fontWeight": "normal"},
    "text": {"color": INK, "fontSize": 11},
    "point": {"opacity": 1},
}


class Style(NamedTuple):
    colour: str
    shape: str = "circle"


Styles = Mapping[str, Style]


def styles(labels: Iterable[str]) -> Styles:
    """Give each label a colour and a shape. The pairs repeat only after 42 labels."""
    return {
        label: Style(PALETTE[i % len(PALETTE)], _SHAPES[i % len(_SHAPES)])
        for i, label in enumerate(dict.fromkeys(labels))
    }


@dataclass(frozen=True, kw_only=True)
class Figure:
    name: str
    """Part of a file name."""
    title: str
    caption: str = ""
    spec: Spec

    def json(self) -> bytes:
        """The whole specification. The page sets `chosen` to the model that stands out."""
        params = [{"name": "chosen", "value": None}, *self.spec.get("params", ())]
        whole = self.spec | {"params": params, "config": _CONFIG, "background": "transparent"}
        return to_json(whole, inf_nan_mode="null")


def shortened(label: str, most: int = 26) -> str:
    """Shorten a label in the middle, since variants of a model differ at the end."""
    label, half = printable(label), (most - 1) // 2
    return label if len(label) <= most else f"{label[:half]}\u2026{label[-half:]}"


@dataclass(frozen=True)
class Axis:
    """A quantity, the range that shows all its values, and whether that is logarithmic."""

    title: str
    low: float
    high: float
    log: bool = False
    ticks: Sequence[float] = ()
    names: Sequence[str] = ()
    """The names on a categorical axis, which are placed at 0, 1 and so on."""

    @classmethod
    def around(
        cls, title: str, values: Iterable[float], *, log: bool = True, margin: float = 0.06
    ) -> "Axis":
        """An axis that spans the values. It is logarithmic if `log` is set and all are positive."""
        values = [max(-_LIMIT, min(value, _LIMIT)) for value in values if not math.isnan(value)]
        low, high = min(values, default=1), max(values, default=1)
        if log and low > 1 / _LIMIT:
            decades = math.log10(high) - math.log10(low)
            factor = 10 ** min(max(margin * decades, 0.05 - decades / 2), 5)
            return cls(title, low / factor, high * factor, log=True)
        flat = high - low <= 1e-9 * abs(high) + 1 / _LIMIT
        room = max(abs(high) / 10, 1e-12) if flat else margin * (high - low)
        return cls(title, low - room, high + room)

    def share(self, value: float) -> float:
        """The position of a value on the axis, from 0 at `low` to 1 at `high`."""
        low, at, high = self.low, max(self.low, min(value, self.high)), self.high
        if self.log:
            low, at, high = map(math.log, (low, at, high))
        return (at - low) / (high - low)

    def channel(self, field: str, **axis: Any) -> Spec:
        """The Vega-Lite encoding of a field on this axis. Values beyond its ends are clamped."""
        scale = {"type": "log" if self.log else "linear", "domain": [self.low, self.high]}
        shown: Spec = {"title": printable(self.title) or None, "labelExpr": _LABELS}
        ticks = self.ticks or (_log_ticks(self.low, self.high) if self.log else ())
        shown |= {"values": list(ticks), "tickCount": 99} if ticks else {"tickCount": 5}
        return {
            "field": field,
            "type": "quantitative",
            "scale": scale | {"nice": False, "clamp": True} | ({} if self.log else {"zero": False}),
            "axis": shown | ({"labels": False, "titlePadding": 24} if self.names else {}) | axis,
        }


def _log_ticks(low: float, high: float) -> list[float]:
    """Ticks for a log axis, sparser than Vega's. A short axis gets none, and keeps Vega's own."""
    decades = math.log10(high) - math.log10(low)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    digits = next(digits for least, digits in _DIGITS.items() if decades >= least)
    values = [float(f"{d}e{p}") for p in powers[:: 1 + len(powers) // 9] for d in digits]
    values = [value for value in values if low <= value <= high]
    return values if len(values) > 2 else []


def as_given(field: str) -> Spec:
    """A channel whose data hold the colour or the shape itself."""
    return {"field": field, "type": "nominal", "scale": None}


def keyed(field: str, values: Mapping[str, str], **legend: Any) -> Spec:
    """A channel with a legend, which maps fixed names to colours or shapes."""
    scale = {"domain": list(values), "range": list(values.values())}
    return {"field": field, "type": "nominal", "scale": scale, "legend": {"title": None, **legend}}


def layer(rows: Sequence[Spec], mark: Spec, **encoding: Spec) -> Spec:
    """A layer of marks. They fade when another model is chosen, and show a `tip` as a tooltip."""
    if any(row.get("model") for row in rows):
        full = mark.get("opacity", 1)
        test = "!chosen || !datum.model || datum.model === chosen"
        encoding["opacity"] = {"condition": {"test": test, "value": full}, "value": 0.25 * full}
    if any("tip" in row for row in rows):
        encoding["tooltip"] = {"field": "tip", "type": "nominal"}
    return {"data": {"values": list(rows)}, "mark": mark, "encoding": encoding}


def layered(layers: Iterable[Spec], height: float) -> Spec:
    drawn = [each for each in layers if each["data"]["values"]]
    models = {row["model"] for each in drawn for row in each["data"]["values"] if row.get("model")}
    usermeta = {"models": sorted(models)}
    return {"width": WIDTH, "height": height, "layer": drawn, "usermeta": usermeta}
