"""Records as flat rows, one for each cell."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from mnobench.formats.records import BoundRecord, Record
from mnobench.results.variants import labelled
from mnobench.results.verdict import is_contradicted

if TYPE_CHECKING:
    from pandas import DataFrame

_FIELDS = (
    *("dataset", "model", "seed", "status", "reason", "family", "architecture", "unit"),
    *("n_alpha", "n_u", "n_x", "noise", "parameters", "fit_seconds"),
)


def flat_row(record: Record) -> dict[str, Any]:
    certificate = record.certificate or BoundRecord(name="")
    if contradicted := is_contradicted(certificate):
        certificate = BoundRecord(name="")
    paper = record.paper_bound or BoundRecord(name="")
    metrics = {"rel_l2": None, "mse": None} | record.metrics
    return {
        **{name: getattr(record, name) for name in _FIELDS},
        **{f"metric_{name}" if name in _FIELDS else name: value for name, value in metrics.items()},
        **{f"ood_{name}": value for name, value in record.ood_metrics.items()},
        "certified": power(certificate.log10_value),
        "certified_tightness": power(certificate.log10_tightness),
        "paper_bound": paper.name or None,
        "paper_log10_tightness": paper.log10_tightness,
        "paper_vacuous": paper.vacuous,
        "contradicted": contradicted,
        "dataset_id": record.dataset_id,
        "model_id": record.model_id,
        # A metric with one of these names has always had the column, and keeps it.
        **{f"record_{n}" if n in metrics else n: getattr(record, n) for n in ("steps", "brought")},
        "stale": record.stale and str(record.stale),
    }


def power(log10: float | None) -> float | None:
    """10 to a power, or None where a float cannot hold it."""
    return None if log10 is None or log10 > 308 else 10**log10


def to_frame(records: Sequence[Record]) -> DataFrame:
    from pandas import DataFrame

    return DataFrame(
        flat_row(record)
        | {
            "metrics": record.metrics,
            "bounds": [bound.model_dump(exclude={"losses"}) for bound in record.bounds],
            "model_path": record.model_path and str(record.model_path),
        }
        for record in labelled(records)
    )
