"""The parts of a record that only some tasks and studies have."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Size = Annotated[int, Field(ge=0, lt=2**63)]
Seconds = Annotated[float, Field(ge=0)]


class Stored(BaseModel):
    model_config = ConfigDict(extra="ignore", allow_inf_nan=False, protected_namespaces=())


class Course(Stored):
    """How the test rollouts went. Each list has an entry for every step, from the first."""

    dt: float
    """The time of one step."""
    trajectories: Size
    errors: list[float]
    """The mean over trajectories of the relative L2 error."""
    persistence: list[float]
    """The same for a state that never changes."""
    correlations: list[float]
    correlation_time: float | None = None
    """When the mean correlation with the truth first is below 0.8; None if it never is."""
    blow_ups: dict[int, Size] = {}
    """How many trajectories blew up at a step, counted from 1."""


class Resolution(Stored):
    """The scores of the same fit on another grid."""

    grid: Size
    """Nodes along each axis of space."""
    metrics: dict[str, float]
    interpolated: bool
    """Whether the input had to be brought back to the sensors of training."""


class Shot(Stored):
    """The scores of the same fit with so many example pairs of each operator."""

    examples: Size
    metrics: dict[str, float]


class Parent(Stored):
    """The model that a fit started from. Its costs include those of its own parents."""

    name: str
    functions: Size | None = None
    """How many it was trained on."""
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
    chosen: bool = False


class Swept(Stored):
    """Where a model or a data set stands in a `sweep`."""

    name: str
    """The label that all points of the sweep share."""
    values: dict[str, Any]
    """By key, such as `parameters`, `settings.width` or `training.lr`."""
    control: bool = False
    """Whether it has the first value of every key."""


class Costs(Stored):
    """CPU seconds, as measured in the cell's own process."""

    solver: Seconds | None = None
    """To solve for one test function. Only generated families have it."""
    query: Seconds | None = None
    """For the model to predict one."""
    choosing: Seconds | None = None
    """To pick the training operators from their pool."""
