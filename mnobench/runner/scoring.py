"""The score stage: metrics on unseen, noiseless operators, one block at a time."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from mnobench.api import Metric, Model, Samples, Space
from mnobench.errors import NotApplicable, NumericalError
from mnobench.runner.predict import predictions
from mnobench.runner.source import Source, count_shared
from mnobench.suite.parts import Part


@dataclass
class Scores:
    values: dict[str, float] = field(default_factory=dict)
    stderr: dict[str, float] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)


def standard_error(by_operator: Tensor) -> float:
    return by_operator.std().item() / math.sqrt(len(by_operator)) if len(by_operator) > 1 else 0.0


def score(
    model: Model, blocks: Iterable[Samples], space: Space, metrics: Sequence[Part[Metric]]
) -> Scores:
    scores = Scores()
    collected: dict[str, list[Tensor]] = defaultdict(list)
    for block in blocks:
        seen_at = space.at(block.inputs.x[0, 0].double() if block.inputs.shared else None)
        for prediction, piece in predictions(model, block):
            if not prediction.isfinite().all():
                raise NumericalError("the model predicts NaN or infinity")
            for metric in metrics:
                try:
                    values = metric.component.per_function(prediction, piece.y, seen_at)
                    collected[metric.label].append(values)
                except NotApplicable as reason:
                    scores.skipped[metric.label] = str(reason)
    for metric in metrics:
        if collected[metric.label] and metric.label not in scores.skipped:
            _reduce(metric, torch.cat(collected[metric.label]), scores)
    return scores


def _reduce(metric: Part[Metric], values: Tensor, scores: Scores) -> None:
    try:
        result = metric.component.reduce(values)
    except NotApplicable as reason:
        scores.skipped[metric.label] = str(reason)
        return
    if isinstance(result, Mapping):
        named = {f"{metric.label}_{key}": float(value) for key, value in result.items()}
    else:
        named = {metric.label: float(result)}
    if not all(map(math.isfinite, named.values())):
        raise NumericalError(f'the metric "{metric.label}" is not finite')
    scores.values |= named
    if type(metric.component).reduce is Metric.reduce and len(values) > 1:
        scores.stderr[metric.label] = standard_error(values.flatten(1).mean(1))


def score_cell(model: Model, source: Source) -> dict[str, Any]:
    """The fields of a record that come from the test operators."""
    metrics, space = source.job.cell.metrics, source.problem.v
    moments, shared = torch.zeros(3, dtype=torch.float64), 0
    extra: dict[str, list[Tensor]] = defaultdict(list)

    def test_blocks() -> Iterable[Samples]:
        nonlocal shared
        for block in source.blocks(source.request("test")):
            moments.add_(torch.tensor([block.y.numel(), *(block.y.norm(p) ** p for p in (1, 2))]))
            shared += count_shared(source.train, block) + count_shared(source.validation, block)
            if type(model).extra_metrics is not Model.extra_metrics:
                with torch.no_grad():
                    own = model.extra_metrics(source.noisy(block).to(source.job.device))
                for name, values in own.items():
                    extra[name].append(values.double().flatten().cpu())
            yield block

    test = score(model, test_blocks(), space, metrics)
    ood = score(model, source.blocks(source.request("ood")), space, metrics)
    warning = f"{shared:,} test samples are also in the training data, so errors are too low"
    return {
        "metrics": {name: torch.cat(v).mean().item() for name, v in extra.items()} | test.values,
        "stderr": test.stderr,
        "skipped_metrics": test.skipped,
        "ood_metrics": ood.values,
        "test_fingerprint": (moments[1:] / moments[0]).tolist(),
        "warnings": [warning] if shared else [],
    }
