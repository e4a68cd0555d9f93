"""The parts of a record that only some tasks and studies have."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Size = Annotated[int, Field(ge=0, lt=2**63)]
Seconds = Annotated[float, Field(ge=0)]


class Stored(BaseModel):
    model_config = ConfigDict(extra="ignore", allow_inf_nan=False, protected_namespaces=())


class RolloutScores(Stored):
    """The errors of the test rollouts over time. Each list has one entry for each step."""

    dt: float
    """The time of one step."""
    trajectories: Size
    errors: list[float]
    """The mean over trajectories of the relative L2 error."""
    persistence: list[float]
    """The same error for a prediction that never changes the state."""
    correlations: list[float]
    correlation_time: float | None = None
    """The first time at which the mean correlation with the truth is below 0.8, if ever."""
    blow_ups: dict[int, Size] = {}
    """How many trajectories blew up at a step, counted from 1."""


class Resolution(Stored):
    """The scores of the same fit on another grid."""

    grid: Size
    """Nodes along each axis of space."""
    metrics: dict[str, float]
    interpolated: bool
    """Whether the input was interpolated to the sensors used in training."""


class Noisy(Stored):
    """The scores of the same fit on inputs with noise."""

    noise: Annotated[float, Field(gt=0)]
    """Its standard deviation, as a share of that of the inputs."""
    metrics: dict[str, float]


class Shot(Stored):
    """The scores of the same fit when it is given this number of example pairs."""

    examples: Size
    metrics: dict[str, float]


class Parent(Stored):
    """The model that a fit started from. Its costs include those of its own parents."""

    name: str
    functions: Size | None = None
    """The number of functions that it was trained on."""
    steps: Size | None = None
    fit_seconds: Seconds | None = None
    fit_cpu_seconds: Seconds | None = None


class Tried(Stored):
    """One candidate of a search."""

    settings: dict[str, Any] = {}
    training: dict[str, Any] = {}
    status: Literal["ok", "skipped", "diverged"] = "ok"
    reason: str | None = None
    validation: float | None = None
    seconds: Seconds | None = None
    """Wall time."""
    cpu_seconds: Seconds | None = None
    chosen: bool = False


class Swept(Stored):
    """The point of a `sweep` that a model or a data set belongs to."""

    name: str
    """The label that all points of the sweep share."""
    values: dict[str, Any]
    """The swept values by key, such as `parameters`, `settings.width` or `training.lr`."""
    control: bool = False
    """Whether this is the sweep's first point, with which the others are compared."""


class Costs(Stored):
    """As measured in the cell's own process. Times are CPU seconds, except the latency."""

    solver: Seconds | None = None
    """The time to generate one test function. Only generated families have it."""
    query: Seconds | None = None
    """The model's time to predict one test function, in a batch."""
    latency: Seconds | None = None
    """The wall time to predict one function alone."""
    flops: Size | None = None
    """The operations of its products, convolutions and Fourier transforms for one function."""
    peak_bytes: Size | None = None
    """The most memory that the fit took, besides the samples. With trials, the largest's."""
    choosing: Seconds | None = None
    """The time to pick the training operators from their pool."""
