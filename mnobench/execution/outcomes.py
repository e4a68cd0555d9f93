"""Stores the outcomes of finished cells in the cache, and finds them again."""

from pydantic import BaseModel

from mnobench.execution.job import Job
from mnobench.execution.recording import card_keys
from mnobench.execution.stages import Outcome, labels
from mnobench.identity.cache import Cache
from mnobench.storage.models import weights_digest
from mnobench.storage.records import Record


class _CachedRecord(BaseModel):
    """A record, with the digest of the weights that it describes."""

    weights: str
    record: Record


def recall(job: Job, cache: Cache) -> Outcome | None:
    """The cached outcome, with the labels that the cell has in this suite."""
    stored = cache.get("cells", job.key) if cache.has("fits", job.fit_key) else None
    weights = cache.get("fits", job.fit_key) if stored else None
    if stored is None or weights is None:
        return None
    entry = _CachedRecord.model_validate_json(stored)
    if entry.weights != weights_digest(weights):  # the model has been fitted again since
        return None
    record = entry.record
    settings = record.settings | {"dataset": card_keys(job.cell)}
    return Outcome(record.model_copy(update=labels(job) | {"settings": settings}), weights)


def remember(job: Job, outcome: Outcome, cache: Cache) -> None:
    """Cache a success. Failures and skips are tried again, since their cause may have gone."""
    if outcome.cacheable and outcome.weights is not None and not outcome.record.failed:
        if cache.get("fits", job.fit_key) != outcome.weights:  # it was fitted on another machine
            cache.put("fits", job.fit_key, outcome.weights)
        entry = _CachedRecord(weights=weights_digest(outcome.weights), record=outcome.record)
        cache.put("cells", job.key, entry.model_dump_json().encode())
