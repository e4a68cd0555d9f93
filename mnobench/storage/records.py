"""The public, versioned result of one cell. `docs/records.md` describes every field."""

import base64
import math
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from mnobench.storage.record_parts import (
    Costs,
    Noisy,
    Parent,
    Resolution,
    RolloutScores,
    Shot,
    Size,
    Stored,
    Swept,
    Tried,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray

SCHEMA_VERSION = 2
MOST_LOSSES = 2**15
Status = Literal["ok", "skipped", "failed"]


def section(owner: dict[str, Any], key: str) -> dict[str, Any]:
    """A mapping within a record's free-form fields, or an empty one."""
    found = owner.get(key)
    return found if isinstance(found, dict) else {}


class Losses(Stored):
    """A model's capped relative error on each held-out operator, in their order."""

    operators: str
    """A digest of the held-out operators. Losses with the same digest can be paired."""
    rounded_up: Annotated[str, Field(min_length=1)]
    """The losses, rounded up to little-endian float16 and encoded in Base64."""

    @classmethod
    def of(cls, values: "NDArray[Any]", operators: str) -> Self:
        halves = values.astype("<f2")
        content = (halves.view("<u2") + (halves < values)).astype("<u2").tobytes()
        return cls(operators=operators, rounded_up=base64.b64encode(content).decode())

    def limits(self) -> "tuple[NDArray[Any], NDArray[Any]]":
        """A lower and an upper limit for each loss, given the rounding."""
        import numpy as np

        bits = np.frombuffer(base64.b64decode(self.rounded_up, validate=True), "<u2")
        below = (bits - (bits > 0)).astype("<u2")
        return below.view("<f2").astype(float), bits.view("<f2").astype(float)

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        content = base64.b64decode(self.rounded_up, validate=True)
        if len(content) % 2 or not all(0 <= v <= 1 for (v,) in struct.iter_unpack("<e", content)):
            raise ValueError("expected losses from 0 to 1")
        return self


class BoundRecord(Stored):
    name: str
    status: Status = "ok"
    reason: str | None = None
    estimator: str | None = None
    """The registered name of the estimator, if the suite gave the bound another."""
    from_plugin: bool = False
    source: str | None = None
    kind: str | None = None
    quantity: str | None = None
    loss: str | None = None
    delta: float | None = None
    log10_value: float | None = None
    measured: float | None = None
    measured_stderr: float | None = None
    measured_least: float | None = None
    """For a bound on the risk: a lower limit on the true risk, at 99.9% confidence."""
    measured_train: float | None = None
    """For a bound on the risk: the same loss on the training samples, without their noise."""
    log10_tightness: float | None = None
    ceiling: float | None = None
    """The trivial bound. A bound at or above it is vacuous."""
    vacuous: bool | None = None
    own_model: bool = True
    """False if the bound is about another predictor than the model that was scored."""
    holdout_operators: int = 0
    terms: dict[str, float] = {}
    dominant: str | None = None
    assumptions: list[str] = []
    share: float | None = None
    """For a bound on a quantile: the share of cases that it covers."""
    band: dict[str, Any] | None = None
    losses: Losses | None = None


class Packed(Stored):
    """Numbers rounded to evenly spaced levels from `low` to `high`, which is enough for a plot."""

    low: float
    high: float
    bits: Literal[8, 16]
    levels: str
    """Unsigned little-endian integers, in Base64."""

    @classmethod
    def of(cls, values: Sequence[float], bits: Literal[8, 16]) -> Self:
        low, high = min(values), max(values)
        levels = [round((v - low) / (high - low or 1) * (2**bits - 1)) for v in values]
        content = struct.pack(f"<{len(levels)}{'B' if bits == 8 else 'H'}", *levels)
        return cls(low=low, high=high, bits=bits, levels=base64.b64encode(content).decode())

    def values(self) -> list[float]:
        content = base64.b64decode(self.levels, validate=True)
        if len(content) * 8 % self.bits:
            raise ValueError(f"expected levels of {self.bits} bits each")
        levels = struct.iter_unpack("<B" if self.bits == 8 else "<H", content)
        shares = (level / (2**self.bits - 1) for (level,) in levels)
        return [self.low * (1 - share) + self.high * share for share in shares]


class Example(Stored):
    """One channel of one test function, subsampled for a plot."""

    kind: Literal["typical", "worst"]
    row: int
    """The index of the test operator, or of the function if the split is by function."""
    rel_l2: float
    """The mean over the row's functions. The function shown has the median error among them."""
    alpha: dict[str, float] = {}
    channel: str | None = None
    at: dict[str, float] = {}
    """Coordinates that are held fixed."""
    axes: list[str] = Field(min_length=1, max_length=2)
    grid: bool
    """If true, `points` lists each axis's nodes, the last changing fastest.

    Otherwise it lists each coordinate of every value.
    """
    points: list[Packed]
    truth: Packed
    error: Packed
    """Prediction minus truth."""
    reach: Packed | None = None
    """With a band: how far it reaches on each side of the prediction."""
    triangles: list[tuple[Size, Size, Size]] = []
    """For a mesh: each triangle, as the indices of its corners in `points`."""

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        counts = [len(axis.values()) for axis in self.points]
        sizes = {math.prod(counts)} if self.grid else set(counts)
        sizes |= {len(self.truth.values()), len(self.error.values())}
        sizes |= {len(self.reach.values())} if self.reach else set()
        if len(counts) != len(self.axes) or len(sizes) > 1 or 0 in sizes:
            raise ValueError("expected a truth and an error for each point")
        if any(corner >= min(sizes) for triangle in self.triangles for corner in triangle):
            raise ValueError("expected triangles between the points")
        return self


class Stale(Stored):
    """Why a record is not the result of the latest run of its suite."""

    status: Literal[Status, "left"]
    """The cell's status in the latest run, or "left" if the suite no longer has the cell."""
    reason: str = ""

    def __str__(self) -> str:
        if self.status == "left":
            return "it is left over from an earlier run, and no longer in the suite"
        return f"this is an earlier result; in the last run it {_LATER[self.status]}: {self.reason}"


_LATER = {"ok": "was not stored", "skipped": "was skipped", "failed": "failed"}


class Record(Stored):
    schema_version: int = SCHEMA_VERSION
    dataset: str
    model: str
    seed: int
    status: Literal[Status, "unfinished"] = "ok"
    """"unfinished" is never stored. A report makes such records from the curves of fits."""
    reason: str | None = None
    suite: str = ""
    position: int = 0
    family: str = ""
    architecture: str = ""
    dataset_id: str = ""
    model_id: str = ""
    brought: bool = False
    """Whether the model was trained outside mnobench, so that its training is unknown."""
    unit: str = "operator"
    n_alpha: Size | None = None
    n_u: Size | None = None
    n_x: Size | None = None
    noise: float = Field(default=0.0, ge=0)
    n_test: Size | None = None
    """The number of independent test samples that the model was scored on, counted in `unit`s."""
    folds: Size | None = None
    """If set, the metrics are cross-validated with so many folds, and certify nothing."""
    failed_samples: Size | None = None
    """How many samples `missing: drop` left out."""
    parameters: Size | None = None
    steps: Size | None = None
    fit_seconds: float | None = None
    fit_cpu_seconds: float | None = None
    rank_by: str = "rel_l2"
    metrics: dict[str, float] = {}
    stderr: dict[str, float] = {}
    ood_metrics: dict[str, float] = {}
    skipped_metrics: dict[str, str] = {}
    test_fingerprint: list[float] = []
    test_sketch: list[float] = []
    bounds: list[BoundRecord] = []
    history: list[dict[str, float]] = []
    examples: list[Example] = []
    rollout: RolloutScores | None = None
    grid: Size | None = None
    """With `resolutions`: that of `metrics`, in nodes along each axis of space."""
    resolutions: list[Resolution] = []
    noisy: list[Noisy] = []
    shots: list[Shot] = []
    parent: Parent | None = None
    costs: Costs = Costs()
    validation: float | None = None
    """The validation error by which the best weights and the best trial were chosen."""
    trials: list[Tried] = []
    """Empty without a search."""
    parameter_budget: Size | None = None
    model_sweep: Swept | None = None
    dataset_sweep: Swept | None = None
    traceback: str | None = None
    """Only a failed cell has one."""
    warnings: list[str] = []
    settings: dict[str, Any] = {}
    provenance: dict[str, Any] = {}
    model_path: Path | None = Field(default=None, exclude=True)
    """The path of the saved model. It follows from the folder, so it is not stored."""
    stale: Stale | None = Field(default=None, exclude=True)
    """Read from a file beside the record, because a stored record is never edited."""
    question: str = Field(default="", exclude=True)
    """The `summary` of the suite that made it, if its folder keeps that."""

    @field_validator("settings")
    @classmethod
    def _check_card(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(settings.get("dataset", {}), dict):
            raise ValueError("dataset: expected keys with values")
        return settings

    @property
    def failed(self) -> bool:
        return "failed" in (self.status, *(bound.status for bound in self.bounds))

    def from_plugin(self, kind: str, name: str) -> bool:
        """Whether a component came from a plugin, which may use the name of a shipped one."""
        plugins = self.provenance.get("plugins")
        return isinstance(plugins, list) and f"{kind} {name}" in plugins

    @property
    def remarks(self) -> list[str]:
        return [*self.warnings, *([str(self.stale)] if self.stale else [])]

    @property
    def certificate(self) -> BoundRecord | None:
        """The certificate of the scored model's capped error.

        It is the first such bound of the suite and not the least, because picking the least of
        several would not hold at the same confidence.
        """
        return next(iter(self._certificates), None)

    @property
    def capped_rel_l2(self) -> float | None:
        """The test's mean of min(1, relative L2 error), which is what the certificate limits."""
        return self.certificate.measured if self.certificate else None

    @property
    def bands(self) -> dict[str, dict[str, Any]]:
        """The error bands of the scored model, by the name of their bound."""
        return {b.name: b.band for b in self.bounds if b.band and b.own_model}

    @property
    def from_training(self) -> list[BoundRecord]:
        """The certificates of the same error from training data alone that have no `source`."""
        trained = [b for b in self._certificates if b.measured_train is not None]
        return [b for b in trained if not (b.holdout_operators or b.source)]

    @property
    def _certificates(self) -> list[BoundRecord]:
        wanted = ("certificate", "risk", "clipped_rel_l2", True)
        return [b for b in self.bounds if (b.kind, b.quantity, b.loss, b.own_model) == wanted]

    @property
    def paper_bound(self) -> BoundRecord | None:
        """The tightest certificate that is adapted from the papers, preferring nonvacuous ones.

        It is for display and certifies nothing: the least of k bounds can fail k times as often.
        """
        rivals = [
            bound
            for bound in self.bounds
            if bound.source and bound.kind == "certificate" and bound.own_model
            if bound.log10_tightness is not None
        ]
        return min(rivals, key=lambda b: (bool(b.vacuous), b.log10_tightness), default=None)
