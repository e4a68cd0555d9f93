"""The keys of suites and cards. `docs/suites.md` explains them."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import AfterValidator

from mnobench.api.family import Layout
from mnobench.api.settings import Count, Fraction, NonNegative, Positive, Settings, Whole


def _printable(label: str) -> str:
    if not 0 < len(label.strip()) <= 200 or not label.isprintable():
        raise ValueError("expected a name of 1 to 200 printable characters")
    return label.strip()


Label = Annotated[str, AfterValidator(_printable)]
SWEEPS = ("n_alpha", "n_u", "n_x", "noise")


@dataclass(frozen=True, kw_only=True)
class Card(Settings):
    """A data set. Sizes left out are all that a file holds, or the defaults for generated data."""

    name: Label | None = None
    card: str | None = None
    revision: Count = 1
    summary: str = ""
    family: Any = None
    settings: dict[str, Any] = field(default_factory=dict)
    n_alpha: Count | None = None
    n_u: Count | None = None
    n_x: Count | None = None
    points: Layout = "shared"
    noise: NonNegative = 0.0
    n_validation: Count | None = None
    n_holdout: Count | None = None
    n_test: Count | None = None
    n_u_test: Count | None = None
    seed: Whole = 0
    training: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class ModelEntry(Settings):
    name: Label | None = None
    architecture: Any = None
    settings: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    parameters: Count | None = None
    search: dict[str, list[Any]] | None = None
    datasets: list[Label] | None = None
    bounds: list[Any] | None = None


@dataclass(frozen=True, kw_only=True)
class BoundEntry(Settings):
    name: Label | None = None
    bound: Any = None
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class MetricEntry(Settings):
    name: Label | None = None
    metric: Any = None
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Suite(Settings):
    name: Label | None = None
    summary: str = ""
    seeds: list[Whole] = field(default_factory=lambda: [0])
    datasets: list[Any] = field(default_factory=list)
    models: list[Any] = field(default_factory=list)
    bounds: list[Any] | None = None
    metrics: list[Any] = field(default_factory=list)
    rank_by: str = "rel_l2"
    training: dict[str, Any] = field(default_factory=dict)
    parameters: Count | None = None
    trials: Count = 1
    delta: Fraction = 0.05
    timeout: Positive | None = None

    def __post_init__(self) -> None:
        if not self.seeds or len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds: expected one or more, each once")
        if self.delta == 0:
            raise ValueError("delta: expected a probability above 0")
