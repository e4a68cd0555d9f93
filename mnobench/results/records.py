"""The public, versioned result of one cell. `docs/results.md` describes every field."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

SCHEMA_VERSION = 1
Status = Literal["ok", "skipped", "failed"]


class _Stored(BaseModel):
    model_config = ConfigDict(extra="ignore", allow_inf_nan=False, protected_namespaces=())


class BoundRecord(_Stored):
    name: str
    status: Status = "ok"
    reason: str | None = None
    source: str | None = None
    kind: str | None = None
    quantity: str | None = None
    loss: str | None = None
    delta: float | None = None
    log10_value: float | None = None
    measured: float | None = None
    measured_stderr: float | None = None
    log10_tightness: float | None = None
    vacuous: bool | None = None
    own_model: bool = True
    """False if it covers another predictor than the one that was scored."""
    holdout_operators: int = 0
    terms: dict[str, float] = {}
    dominant: str | None = None
    assumptions: list[str] = []


class Record(_Stored):
    schema_version: int = SCHEMA_VERSION
    dataset: str
    model: str
    seed: int
    status: Status = "ok"
    reason: str | None = None
    suite: str = ""
    position: int = 0
    family: str = ""
    architecture: str = ""
    dataset_id: str = ""
    model_id: str = ""
    unit: str = "operator"
    n_alpha: int | None = None
    n_u: int | None = None
    n_x: int | None = None
    noise: float = 0.0
    parameters: int | None = None
    fit_seconds: float | None = None
    fit_cpu_seconds: float | None = None
    rank_by: str = "rel_l2"
    metrics: dict[str, float] = {}
    stderr: dict[str, float] = {}
    ood_metrics: dict[str, float] = {}
    skipped_metrics: dict[str, str] = {}
    test_fingerprint: list[float] = []
    bounds: list[BoundRecord] = []
    history: list[dict[str, float]] = []
    warnings: list[str] = []
    settings: dict[str, Any] = {}
    provenance: dict[str, Any] = {}
    model_path: Path | None = Field(default=None, exclude=True)
    """Where the weights are. It follows from the folder, so it is not stored."""

    @property
    def failed(self) -> bool:
        return "failed" in (self.status, *(bound.status for bound in self.bounds))

    @property
    def certificate(self) -> BoundRecord | None:
        """The certified error of the scored model.

        It is the first such bound of the suite and not the least, because picking the least of
        several would not hold at the same confidence.
        """
        wanted = ("certificate", "risk", "clipped_rel_l2", True)
        return next(
            (b for b in self.bounds if (b.kind, b.quantity, b.loss, b.own_model) == wanted), None
        )

    @property
    def paper_bound(self) -> BoundRecord | None:
        """The tightest of the papers' certificates, preferring those that are not vacuous."""
        rivals = [
            bound
            for bound in self.bounds
            if bound.source and bound.kind == "certificate" and bound.log10_tightness is not None
        ]
        return min(rivals, key=lambda b: (bool(b.vacuous), b.log10_tightness), default=None)
