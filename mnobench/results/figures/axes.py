"""Scales with round ticks, and the frame of a plot."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from mnobench.results.figures.svg import INK, Point, numeral, path, text

_LIMIT = 1e300  # differences of larger numbers overflow
_TICK_SPACING = 46


@dataclass(frozen=True)
class Scale:
    """Maps `low` and `high`, which are logarithms on a log scale, to two pixel positions."""

    low: float
    high: float
    pixels: tuple[float, float]
    log: bool

    @classmethod
    def around(
        cls,
        values: Iterable[float],
        pixels: tuple[float, float],
        *,
        log: bool = True,
        margin: float = 0.06,
    ) -> Self:
        """Logarithmic, if that is wanted and every value is positive."""
        values = [max(-_LIMIT, min(value, _LIMIT)) for value in values]
        if log and min(values) > 0:
            return cls.of_logs(map(math.log10, values), pixels, margin)
        low, high = min(values), max(values)
        flat = high - low <= 1e-6 * abs(high) + 1 / _LIMIT
        room = max(abs(high) / 10, 1e-12) if flat else margin * (high - low)
        return cls(low - room, high + room, pixels, log=False)

    @classmethod
    def of_logs(
        cls, logs: Iterable[float], pixels: tuple[float, float], margin: float = 0.06
    ) -> Self:
        logs = list(logs)
        low, high = min(logs), max(logs)
        room = max(margin * (high - low), 0.1 - (high - low) / 2)
        return cls(low - room, high + room, pixels, log=True)

    def __call__(self, value: float) -> float:
        if self.log:
            return self.place(math.log10(value) if value > 0 else -math.inf)
        return self.place(value)

    def place(self, position: float) -> float:
        """The pixel of a position between `low` and `high`. Others stop at the ends."""
        share = (max(self.low, min(position, self.high)) - self.low) / (self.high - self.low)
        return self.pixels[0] + share * (self.pixels[1] - self.pixels[0])

    def ticks(self) -> list[tuple[float, str]]:
        most = max(3, int(abs(self.pixels[1] - self.pixels[0]) / _TICK_SPACING) + 1)
        if not self.log:
            values = _round_numbers(self.low, self.high, most)
            return [(self(value), _decimal(value)) for value in values]
        powers = _round_numbers(self.low, self.high, most + 1, least_step=1)
        if len(powers) > 2 or max(-self.low, self.high) > 300:
            plain = all(abs(power) <= 3 for power in powers)
            return [(self.place(p), f"{10**p:g}" if plain else f"10^{p:.0f}") for p in powers]
        decades = range(math.floor(self.low), math.ceil(self.high))
        for digits in ((1, 2, 5), (1, 3), (1,)):
            values = [digit * 10.0**decade for decade in decades for digit in digits]
            values = [value for value in values if self.low <= math.log10(value) <= self.high]
            if len(values) <= most + 1:
                break
        if len(values) < 2:
            values = _round_numbers(10**self.low, 10**self.high, most)
        return [(self(value), _decimal(value)) for value in values]


def _round_numbers(low: float, high: float, most: int, least_step: float = 0) -> list[float]:
    rough = max((high - low) / most, least_step)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * digit for digit in (1, 2, 5, 10) if unit * digit >= rough)
    return [i * step for i in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _decimal(value: float) -> str:
    if value == 0 or 1e-4 <= abs(value) < 1e6:
        return f"{value:,.6g}"
    digits, exponent = f"{value:.5e}".split("e")
    return f"{float(digits):g}\u00d710^{int(exponent)}".removeprefix("1\u00d7")


def grid_lines(*lines: Sequence[Point]) -> str:
    return path(*lines, stroke=INK, stroke_opacity="0.12")


def x_axis(
    x: Scale, top: float, bottom: float, label: str, at: Sequence[float] | None = None
) -> list[str]:
    ticks = x.ticks() if at is None else [(x(value), _decimal(value)) for value in at]
    return [
        grid_lines(*([(pixel, top), (pixel, bottom)] for pixel, _ in ticks)),
        path([(end, bottom) for end in x.pixels], stroke=INK, stroke_opacity="0.5"),
        *(numeral(pixel, bottom + 11, name, "middle") for pixel, name in ticks),
        text(sum(x.pixels) / 2, bottom + 27, label, "middle"),
    ]


def y_axis(y: Scale, left: float, right: float, label: str) -> list[str]:
    ticks = y.ticks()
    return [
        grid_lines(*([(left, pixel), (right, pixel)] for pixel, _ in ticks)),
        *(numeral(left - 5, pixel, name, "end") for pixel, name in ticks),
        text(-sum(y.pixels) / 2, 7, label, "middle", transform="rotate(-90)"),
    ]


def frame(
    x: Scale, y: Scale, x_label: str, y_label: str, at: Sequence[float] | None = None
) -> list[str]:
    return [*x_axis(x, y.pixels[1], y.pixels[0], x_label, at), *y_axis(y, *x.pixels, y_label)]
