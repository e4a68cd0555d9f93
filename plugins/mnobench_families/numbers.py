"""The coefficients of an equation, each fixed or drawn from an interval."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BeforeValidator

from mnobench.api import Settings


@dataclass(frozen=True, kw_only=True)
class Coefficient(Settings):
    """A coefficient that is drawn uniformly from an interval, and so is part of alpha."""

    low: float
    high: float
    log: bool = False
    """Draw it on a logarithmic scale."""
    ood: tuple[float, float] | None = None
    """Its interval in the out-of-distribution test."""

    def __post_init__(self) -> None:
        intervals = [(self.low, self.high), *filter(None, [self.ood])]
        if any(low > high for low, high in intervals):
            raise ValueError("expected each interval as [low, high] with low <= high")
        if self.log and min(low for low, _ in intervals) <= 0:
            raise ValueError("log: needs intervals above 0")
        if self.ood and self.low == self.high:
            raise ValueError("ood: needs a coefficient that is drawn, with low < high")

    @property
    def vanishes(self) -> bool:
        return self.low == self.high == 0


def _no_truth(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number, [low, high], or the keys low, high, log and ood")
    return value


Number = Annotated[float | tuple[float, float] | Coefficient, BeforeValidator(_no_truth)]
"""The type of a coefficient: fixed, drawn from `[low, high]`, or drawn as its keys say."""


def spelled_out(name: str, value: Number) -> Coefficient:
    if isinstance(value, Coefficient):
        return value
    low, high = value if isinstance(value, list | tuple) else (value, value)
    if low > high:
        raise ValueError(f"{name}: expected [low, high] with low <= high")
    return Coefficient(low=low, high=high)
