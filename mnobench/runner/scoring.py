"""The score stage: metrics on unseen, noiseless operators, one block at a time."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from mnobench.api import Inputs, Metric, Model, Samples, Space
from mnobench.errors import MnobenchError, NotApplicable, NumericalError
from mnobench.runner.predict import predictions
from mnobench.runner.source import Source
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
    operators: list[int] = []
    labels: dict[bytes, int] = {}
    for block in blocks:
        space = _seen_at(space, block.inputs)
        if any(metric.component.by_operator for metric in metrics):
            operators += [labels.setdefault(key, len(labels)) for key in _operator_keys(block)]
        for prediction, piece in predictions(model, block):
            if not prediction.isfinite().all():
                raise NumericalError("the model predicts NaN or infinity")
            for metric in metrics:
                try:
                    collected[metric.label].append(_values(metric, prediction, piece.y, space))
                except NotApplicable as reason:
                    scores.skipped[metric.label] = str(reason)
    for metric in metrics:
        if collected[metric.label] and metric.label not in scores.skipped:
            values = torch.cat(collected[metric.label])
            if metric.component.by_operator and values.shape[1] == 1:
                values = _merge_rows(values, torch.tensor(operators))
            _reduce(metric, values, scores)
    return scores


def _seen_at(space: Space, inputs: Inputs) -> Space:
    """The space at a block's points. Recognising a grid takes a sort, so it is not repeated."""
    points = inputs.x[0, 0].double() if inputs.shared else None
    if points is not None and space.points is not None and torch.equal(points, space.points):
        return space
    return space.at(points)


def _operator_keys(block: Samples) -> Iterable[bytes]:
    texts = block.inputs.text or ("",) * len(block)
    for alpha, text in zip(block.inputs.alpha.numpy(), texts, strict=True):
        yield hashlib.sha256(alpha.tobytes() + text.encode()).digest()


def _merge_rows(values: Tensor, operators: Tensor) -> Tensor:
    """The mean of the rows of each operator."""
    counts = operators.bincount()
    sums = values.new_zeros(len(counts), *values.shape[1:]).index_add_(0, operators, values)
    return sums / counts.view(-1, *[1] * (values.ndim - 1))


def _values(metric: Part[Metric], prediction: Tensor, y: Tensor, space: Space) -> Tensor:
    values = metric.component.per_function(prediction, y, space)
    if values.shape[:2] != y.shape[:2]:  # one value for a whole batch would depend on its size
        raise MnobenchError(
            f'the metric "{metric.label}" returned shape {list(values.shape)}; expected one '
            f"that starts with {list(y.shape[:2])}, for each operator and function"
        )
    return values


def _reduce(metric: Part[Metric], values: Tensor, scores: Scores) -> None:
    try:
        result = metric.component.reduce(values)
    except NotApplicable as reason:
        scores.skipped[metric.label] = str(reason)
        return
    parts = result if isinstance(result, Mapping) else {"": result}
    named = {f"{metric.label}_{k}" if k else metric.label: float(v) for k, v in parts.items()}
    if not all(map(math.isfinite, named.values())):
        raise NumericalError(f'the metric "{metric.label}" is not finite')
    scores.values |= named
    if metric.component.is_mean(values) and len(values) > 1:
        scores.stderr[metric.label] = standard_error(values.flatten(1).mean(1))


def score_cell(model: Model, source: Source) -> dict[str, Any]:
    """The fields of a record that come from the test operators."""
    metrics, space = source.job.cell.metrics, source.problem.v
    moments, shared = torch.zeros(3, dtype=torch.float64), 0
    seen = torch.cat([source.train.ids.flatten(), source.validation.ids.flatten()])
    extra: dict[str, list[Tensor]] = defaultdict(list)

    def test_blocks() -> Iterable[Samples]:
        nonlocal shared
        for block in source.blocks(source.request("test")):
            y = block.y.double()
            moments.add_(y.new_tensor([y.numel(), *(y.norm(p) ** p for p in (1, 2))]))
            shared += int(torch.isin(block.ids, seen).sum())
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
        "warnings": [*source.dataset.family.component.caveats(), *([warning] if shared else [])],
    }
