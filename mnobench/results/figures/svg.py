"""SVG as text. The page and the saved figures share it, so neither needs a plotting library."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from itertools import cycle

from mnobench.results.text import printable

WIDTH = 400  # a column of a paper, and legible on a phone
FONT_SIZE = 11
INK = "currentColor"
GREY, BLUE, GREEN, ORANGE, RED = "#878d96", "#2f7ed8", "#1a9c74", "#e0821a", "#dc4446"
_PALETTE = (
    *(BLUE, ORANGE, GREEN, RED, "#9467d0", "#a9714b", "#e264b4"),
    *("#1fb3c9", "#9aa51c", "#5a63d8", "#d9b100", "#5fb85a", "#b8436f", GREY),
)

Point = tuple[float, float]
Colours = dict[str, str]


def colours(labels: Iterable[str]) -> Colours:
    return dict(zip(dict.fromkeys(labels), cycle(_PALETTE)))


def _pixels(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")


def _escaped(label: str) -> str:
    return escape(printable(label))


def tag(name: str, *markup: str, **attributes: str | float | None) -> str:
    """An element. Attributes are escaped and their floats are pixels; `markup` is trusted."""
    pairs = "".join(
        f' {key.replace("_", "-")}="{_escaped(v) if isinstance(v, str) else _pixels(v)}"'
        for key, v in attributes.items()
        if v is not None
    )
    return f"<{name}{pairs}>{''.join(markup)}</{name}>" if markup else f"<{name}{pairs}/>"


def text(x: float, y: float, label: str, anchor: str | None = None, **style: str) -> str:
    """A label whose middle is at the height `y`."""
    return tag("text", _escaped(label), x=x, y=y + 4, text_anchor=anchor, **style)


def numeral(x: float, y: float, label: str, anchor: str | None = None, **style: str) -> str:
    """As `text`, with what follows a ^ raised."""
    base, _, exponent = map(_escaped, label.partition("^"))
    raised = tag("tspan", exponent, dy=-4, font_size=8.5) if exponent else ""
    return tag("text", base, raised, x=x, y=y + 4, text_anchor=anchor, **style)


def path(*lines: Sequence[Point], stroke: str, **style: str | float | None) -> str:
    steps = ("M" + " ".join(f"{_pixels(x)},{_pixels(y)}" for x, y in line) for line in lines)
    return tag("path", d="".join(steps), fill="none", stroke=stroke, **style)


def dot(x: float, y: float, colour: str, radius: float = 4, *, hollow: bool = False) -> str:
    if hollow:
        return tag(
            "circle", cx=x, cy=y, r=radius - 0.5, fill="none", stroke=colour, stroke_width=1.5
        )
    return tag("circle", cx=x, cy=y, r=radius, fill=colour)


def series(model: str, tip: str, *markup: str) -> str:
    """Marks that the page highlights together, with a tooltip."""
    return tag("g", tag("title", _escaped(tip)), *markup, data_model=model)


def shortened(label: str, most: int = 20) -> str:
    """Cut in the middle, since variants of a model differ at the end."""
    half = (most - 1) // 2
    return label if len(label) <= most else f"{label[:half]}\u2026{label[-half:]}"


def text_width(label: str) -> float:
    """An estimate: no font is at hand."""
    return FONT_SIZE * sum(0.56 if c.isascii() else 1 for c in label)


@dataclass(frozen=True, kw_only=True)
class Figure:
    name: str
    """Part of a file name."""
    title: str
    caption: str = ""
    height: float
    marks: Sequence[str]
    width: float = WIDTH

    def svg(self, *, standalone: bool = False) -> str:
        """On the page it takes the colour of the text. A file is black on white."""
        paper = tag("rect", width="100%", height="100%", fill="#fff") if standalone else ""
        return tag(
            "svg",
            paper,
            *self.marks,
            xmlns="http://www.w3.org/2000/svg",
            viewBox=f"0 0 {_pixels(self.width)} {_pixels(self.height)}",
            width=self.width,
            height=self.height,
            role="img",
            aria_label=self.title,
            font_family="Helvetica,Arial,'Liberation Sans',sans-serif",
            font_size=FONT_SIZE,
            fill=INK,
            color="#000" if standalone else None,
        )
