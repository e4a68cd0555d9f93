"""The keys of suites and cards. `docs/suites.md` explains them."""

import math
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from mnobench.api.family import Points
from mnobench.api.rollout import Rollout
from mnobench.api.settings import Count, Fraction, NonNegative, Positive, Settings, Whole, added
from mnobench.api.symmetries import Symmetries
from mnobench.errors import InputError


def _printable(label: str) -> str:
    if not 0 < len(label.strip()) <= 200 or not label.isprintable():
        raise ValueError("expected a name of 1 to 200 printable characters")
    return unicodedata.normalize("NFC", label.strip())


def _interval(value: Any) -> Any:
    """Read [low, high]. A single number stands for an interval of no length."""
    ends = value if isinstance(value, list | tuple) else [value, value]
    try:
        low, high = map(float, ends)
    except (TypeError, ValueError):
        low, high = 1, 0
    if not low <= high:
        raise ValueError("expected a number, or two rising ones as [low, high]")
    return low, high


Label = Annotated[str, AfterValidator(_printable)]
Text = Annotated[str, BeforeValidator(lambda text: "" if text is None else text)]
Size = Annotated[Count, Field(le=10**8)]
Seed = Annotated[Whole, Field(lt=2**32)]  # a card's and a cell's share one 64-bit number
Interval = Annotated[tuple[float, float], BeforeValidator(_interval)]
Groups = Annotated[dict[Label, dict[str, Interval]], Field(max_length=100)]
TrainedOn = Literal["train", "nothing"]
"""What a model from elsewhere has seen of a card: its training and validation splits, or none."""

SWEEPS = ("n_alpha", "n_u", "n_x", "noise", "outliers")


class _Entry(Settings):
    holds_settings: ClassVar[bool] = True
    """Marks a class whose nested values are validated later, by the component they are for."""


@dataclass(frozen=True, kw_only=True)
class Published(Settings):
    """Published results on a data set, by metric and then by model. They are for display only."""

    source: Label
    metrics: dict[Label, dict[Label, NonNegative]]
    note: Text = ""


@dataclass(frozen=True, kw_only=True)
class Card(_Entry):
    """A data set. A size left out is all that a file holds, or the default for generated data."""

    name: Label | None = None
    card: str | None = None
    revision: Count = 1
    summary: Text = ""
    published: Published | None = None
    family: Any = None
    settings: dict[str, Any] = field(default_factory=dict)
    n_alpha: Size | None = None
    n_u: Size | None = None
    n_x: Size | None = None
    points: Points = "shared"
    noise: NonNegative = 0.0
    outliers: Fraction = 0.0
    outlier_size: Annotated[Positive, Field(le=1e30)] | None = None
    n_validation: Size | None = None
    n_holdout: Size | None = None
    n_test: Size | None = None
    n_u_test: Size | None = None
    seed: Seed = 0
    groups: Groups | None = added(None)
    symmetries: Symmetries | None = added(None)
    rank_by: Label | None = added(None)
    rollout: Rollout | None = added(None)
    context: Annotated[Whole, Field(le=1000)] | None = added(None)
    folds: Annotated[Count, Field(ge=2, le=20)] | None = added(None)
    choose: Literal["random", "spread", "disagreement"] = added("random")
    n_pool: Annotated[Count, Field(le=10**6)] | None = added(None)
    sweep: dict[str, Any] | None = added(None)
    test_grids: Annotated[list[Size], Field(max_length=16)] | None = added(None)
    test_noise: Annotated[list[Annotated[Positive, Field(le=100)]], Field(max_length=16)] | None = (
        added(None)
    )
    training: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.outliers and self.outlier_size is None:
            raise ValueError("outliers: needs `outlier_size`, in the units of the targets")
        if self.rollout and (self.n_x or self.points != "shared"):
            raise ValueError("rollout: a step needs whole frames, so leave out `n_x` and `points`")
        if self.test_grids and (self.rollout or self.context):
            raise ValueError(
                "test_grids: a model that steps in time (`rollout`) or reads examples (`context` "
                "of 1 or more) is scored on its own grid only"
            )
        if self.groups and self.context is not None:
            raise ValueError("groups: groups are defined by alpha, which `context` hides")
        sizes = ("n_validation", "n_holdout", "n_test", "n_u_test")
        for key in (*sizes, "rollout", "context", "test_grids") if self.folds else ():
            if getattr(self, key) is not None:
                why = "every sample is tested" if key in sizes else "it needs a test of its own"
                raise ValueError(f"folds: leave out `{key}`, since {why}")
        if self.folds and self.choose != "random":
            raise ValueError("folds: leave out `choose`, since chosen operators make no fair test")
        if self.n_pool and self.choose == "random":
            raise ValueError("n_pool: needs `choose: spread` or `choose: disagreement`")

    @property
    def noise_proxy(self) -> float:
        """A sigma for which noise and outliers together are sub-Gaussian; 0 for clean targets.

        An outlier term has mean zero and lies within +-`outlier_size`, so Hoeffding's lemma
        applies. Its standard deviation is smaller, but is no valid proxy.
        """
        return math.hypot(self.noise, self.outlier_size or 0.0) if self.outliers else self.noise


@dataclass(frozen=True, kw_only=True)
class ModelEntry(_Entry):
    name: Label | None = None
    architecture: Any = None
    settings: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    parameters: Count | None = None
    search: dict[str, Any] | None = None
    datasets: list[Label] | None = None
    bounds: list[Any] | None = None
    sweep: dict[str, Any] | None = None
    start_from: Any = None
    trained_on: TrainedOn | None = None

    def __post_init__(self) -> None:
        if self.trained_on and self.start_from is None:
            raise ValueError(
                "trained_on: it describes the model of `start_from`, and none is given"
            )


@dataclass(frozen=True, kw_only=True)
class BoundEntry(_Entry):
    name: Label | None = None
    bound: Any = None
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class MetricEntry(_Entry):
    name: Label | None = None
    metric: Any = None
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class NamedEntry(_Entry):
    """A component that a setting names."""

    name: Any
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Suite(_Entry):
    name: Label | None = None
    summary: Text = ""
    plugins: list[Path] = field(default_factory=list)
    seeds: list[Seed] = field(default_factory=lambda: [0])
    datasets: list[Any] = field(default_factory=list)
    models: list[Any] = field(default_factory=list)
    bounds: list[Any] | None = None
    metrics: list[Any] = field(default_factory=list)
    rank_by: Label | None = None
    training: dict[str, Any] = field(default_factory=dict)
    parameters: Count | None = None
    trials: Count = 1
    delta: Fraction = 0.05
    timeout: Annotated[Positive, Field(le=10**7)] | None = None

    def __post_init__(self) -> None:
        if not self.seeds or len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds: expected one or more, each once")
        if self.delta == 0:
            raise ValueError("delta: expected a probability above 0")


def check_seeds(seeds: object) -> None:
    """Refuse a single number, because `seeds: 3` could mean one seed or three."""
    if isinstance(seeds, int | float | str) and seeds != 0:
        raise InputError(
            f"expected a list of the seeds themselves, such as [0, 1, 2], got {seeds!r}"
        )
