"""Stores the outcomes of finished cells in the cache, and finds them again."""

from mnobench.execution.job import Job
from mnobench.execution.recording import card_keys
from mnobench.execution.stages import Outcome, labels
from mnobench.formats.records import Record
from mnobench.identity.cache import Cache


def recall(job: Job, cache: Cache) -> Outcome | None:
    """The cached outcome, with the labels that the cell has in this suite."""
    stored = cache.get("cells", job.key) if cache.has("fits", job.fit_key) else None
    weights = cache.get("fits", job.fit_key) if stored else None
    if stored is None or weights is None:
        return None
    record = Record.model_validate_json(stored)
    settings = record.settings | {"dataset": card_keys(job.cell)}
    return Outcome(record.model_copy(update=labels(job) | {"settings": settings}), weights)


def remember(job: Job, outcome: Outcome, cache: Cache) -> None:
    """Cache a success. Failures and skips are tried again, since their cause may have gone."""
    if outcome.cacheable and outcome.weights is not None and not outcome.record.failed:
        if cache.get("fits", job.fit_key) != outcome.weights:  # it was fitted on another machine
            cache.put("fits", job.fit_key, outcome.weights)
        cache.put("cells", job.key, outcome.record.model_dump_json().encode())
