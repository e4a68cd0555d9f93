"""Computes a record's metrics, example pictures and bounds, in one way for every kind of model."""

import json
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from mnobench.api import Band, BoundEstimator
from mnobench.data.dataset import Dataset
from mnobench.errors import InputError, NotApplicable, describe
from mnobench.identity.component import Part
from mnobench.isolation import isolated
from mnobench.scoring.answers import Answers
from mnobench.scoring.bounds import Bounder
from mnobench.scoring.examples import find_examples
from mnobench.scoring.fitted import Fitted
from mnobench.scoring.metrics import score
from mnobench.scoring.resolutions import as_given
from mnobench.storage.records import BoundRecord
from mnobench.suite.exam import Exam

Fetch = Callable[[str, Part[Any] | None, Callable[[], bytes]], bytes]
"""Gets a stage's result from a cache or computes it. Takes (stage, bound or None, compute)."""


def require_new_test(dataset: Dataset) -> None:
    """Declines to score a model on a result of `Dataset.new_to` that has no test left."""
    if not len(test := dataset.split("test")):
        raise NotApplicable(
            f"the model has seen all {test.request.n_alpha:,} test {dataset.problem.unit}s, or "
            "samples that belong with them, so no error on new ones can be measured"
        )


def assess(
    fitted: Fitted,
    dataset: Dataset,
    exam: Exam,
    *,
    examples: bool = True,
    debug: bool = False,
    fetch: Fetch = lambda _stage, _bound, compute: compute(),
) -> dict[str, Any]:
    """The fields of a record that say how good the model is.

    Only samples that are new to the model count. A bound that raises an error is recorded as
    failed, unless `debug` is set.
    """
    dataset = dataset.new_to(fitted.earlier)
    require_new_test(dataset)
    answers = Answers(fitted)

    def staged(stage: str, bound: Part[Any] | None, compute: Callable[[], Any]) -> Any:
        def encoded() -> bytes:
            with isolated(dataset.seed):
                return json.dumps(compute()).encode()

        return json.loads(fetch(stage, bound, encoded))

    def pictures(band: Band | None) -> list[dict[str, Any]]:
        return [found.model_dump() for found in find_examples(*as_given(answers, dataset), band)]

    def bounder(*, own: bool) -> Bounder:
        return Bounder(fitted.for_bound(own=own), dataset, exam.delta, answers)

    def bounded(part: Part[BoundEstimator]) -> list[BoundRecord]:
        def compute() -> list[dict[str, Any]]:
            own = bounder(own=True) if part.foreign else ours
            with own.left_alone() if part.foreign else nullcontext():
                return [record.model_dump() for record in own.records(part)]

        try:
            return [BoundRecord(**stored) for stored in staged("bounds", part, compute)]
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            if debug:
                raise
            return [BoundRecord(name=part.label, status="failed", reason=describe(error))]

    fields = staged("scores", None, lambda: score(answers, dataset, exam.metrics))
    ours = bounder(own=False)
    bounds = [(part, record) for part in exam.bounds for record in bounded(part)]
    part, band = _first_band(bounds)
    fields["examples"] = staged("examples", part, lambda: pictures(band)) if examples else []
    return {**fields, "bounds": [record for _, record in bounds]}


def _first_band(bounds: list[tuple[Part[Any], BoundRecord]]) -> tuple[Any, Band | None]:
    """The first band around whole functions of the scored model, with its estimator."""
    bands = ((part, Band(**b.band)) for part, b in bounds if b.band and b.own_model)
    return next(((part, band) for part, band in bands if band.width or band.folds), (None, None))
