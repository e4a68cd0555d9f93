"""Computes metrics over a split, one block of samples at a time."""

import hashlib
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor
from torch.linalg import vector_norm

from mnobench.api import Family, Inputs, Metric, Problem, Samples, Space
from mnobench.api.data import copied
from mnobench.api.metric import ScoredSamples
from mnobench.errors import MnobenchError, NotApplicable, NumericalError
from mnobench.identity.component import Part
from mnobench.scoring.answers import Pairs
from mnobench.scoring.keeping import keep
from mnobench.tasks.base import tasks_of

_FEWEST_FOR_JACKKNIFE, _JACKKNIFE_PARTS = 3, 64


@dataclass
class Scores:
    """The metrics of one model on one split, each under its label."""

    values: dict[str, float] = field(default_factory=dict)
    stderr: dict[str, float] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    """The reason, for each metric that does not apply."""
    norms: list[Tensor] = field(default_factory=list)
    """Pieces [2, n] with the norms of each function's error and target."""
    channels: Tensor = field(default_factory=lambda: torch.zeros((), dtype=torch.float64))
    """[2, C]: the sums of squares of the errors and of the targets, for each channel."""
    rows: int = 0
    """The number of independent samples: operators, or whatever else the data are split by."""
    functions: int = 0
    seconds: float = 0.0
    """The CPU time that predicting these functions took."""


def standard_error(by_operator: Tensor) -> float:
    """The standard error of the mean of one value for each operator; NaN for a single value."""
    count = len(by_operator)
    return by_operator.std().item() / math.sqrt(count) if count > 1 else math.nan


class Scorer:
    """Call `add` with each block of a split, and then `finish`."""

    def __init__(
        self,
        problem: Problem,
        family: Family,
        metrics: Sequence[Part[Metric]],
        *,
        follow: bool = False,
    ) -> None:
        """With `follow`, the `followers` of the problem's tasks see each prediction."""
        self._space, self._family, self._metrics = problem.v, family, metrics
        tasks = tasks_of(problem)
        self.followers = [each for task in tasks if follow and (each := task.follower())]
        # Rows with equal alpha count as one operator.
        hidden = any(task.hides_alpha for task in tasks)
        self._merges_rows = not hidden and any(m.component.by_operator for m in metrics)
        self._scores = Scores()
        self._collected: dict[str, list[Tensor]] = defaultdict(list)
        self._operators: list[int] = []
        self._labels: dict[bytes, int] = {}

    def add(self, block: Samples, predictions: Pairs) -> None:
        """`predictions` yields those of the block as it makes them, since they are timed."""
        if not self._space.most:
            self._space = _seen_at(self._space, block.inputs)
        self._scores.rows += len(block)
        if self._merges_rows:
            labels = self._labels
            self._operators += [labels.setdefault(k, len(labels)) for k in _operator_keys(block)]
        start = time.process_time()
        for prediction, piece in predictions:
            self._scores.seconds += time.process_time() - start
            self._add_piece(prediction, piece)
            start = time.process_time()

    def _add_piece(self, prediction: Tensor, piece: Samples) -> None:
        scores = self._scores
        if not prediction.isfinite().all():
            raise NumericalError("the model predicts NaN or infinity")
        for follower in self.followers:
            follower(prediction, piece)
        norms = torch.stack([vector_norm(v, dim=2) for v in (prediction - piece.y, piece.y)])
        keep(scores.norms, vector_norm(norms, dim=3).flatten(1), dim=1)
        scores.channels = scores.channels + norms.square().sum((1, 2))
        scores.functions += piece.ids.numel()
        batch = ScoredSamples(**vars(piece), space=self._space)
        for metric in self._metrics:
            try:
                values = _values(metric, prediction, batch, self._family)
                keep(self._collected[metric.label], values)
            except NotApplicable as reason:
                scores.skipped[metric.label] = str(reason)

    def finish(self) -> Scores:
        for metric in self._metrics:
            if self._collected[metric.label] and metric.label not in self._scores.skipped:
                values = torch.cat(self._collected[metric.label])
                if metric.component.by_operator and values.shape[1] == 1 and self._merges_rows:
                    values = _merge_rows(values, torch.tensor(self._operators))
                _reduce(metric, values, self._scores)
        return self._scores

    def score(self, blocks: Iterable[tuple[Samples, Pairs]]) -> Scores:
        """Adds all blocks of a split, as `Answers.by_block` gives them, and finishes."""
        for block, predictions in blocks:
            self.add(block, predictions)
        return self.finish()


def _seen_at(space: Space, inputs: Inputs) -> Space:
    """The space at a block's points. It is reused if possible, as finding a grid takes a sort."""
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


def _values(
    metric: Part[Metric], prediction: Tensor, batch: ScoredSamples, family: Family
) -> Tensor:
    y = batch.y
    if metric.foreign:
        prediction, batch = prediction.clone(), replace(copied(batch), space=deepcopy(batch.space))
    with metric.guarded():
        values = metric.component.per_batch(prediction, batch, family)
    if values.shape[:2] != y.shape[:2]:  # one value for a whole batch would depend on its size
        raise MnobenchError(
            f'the metric "{metric.label}" returned shape {list(values.shape)}; expected one '
            f"that starts with {list(y.shape[:2])}, for each operator and function"
        )
    return values


def _named(metric: Part[Metric], values: Tensor) -> dict[str, float]:
    with metric.guarded():
        result = metric.component.reduce(values.clone())
    parts = result if isinstance(result, Mapping) else {"": result}
    return {f"{metric.label}_{k}" if k else metric.label: float(v) for k, v in parts.items()}


def _reduce(metric: Part[Metric], values: Tensor, scores: Scores) -> None:
    try:
        named = _named(metric, values)
    except NotApplicable as reason:
        scores.skipped[metric.label] = str(reason)
        return
    if not all(map(math.isfinite, named.values())):
        raise NumericalError(f'the metric "{metric.label}" is not finite')
    scores.values |= named
    if len(values) != scores.rows or len(values) < 2:  # merged rows are not independent draws
        return
    if metric.component.is_mean(values):
        scores.stderr[metric.label] = standard_error(values.flatten(1).mean(1))
    elif metric.component.smooth and len(values) >= _FEWEST_FOR_JACKKNIFE:
        with suppress(NotApplicable):
            scores.stderr |= _jackknife(metric, values)


def _jackknife(metric: Part[Metric], values: Tensor) -> dict[str, float]:
    """Each score's standard error, from how it moves when a part of the test is left out."""
    count = min(len(values), _JACKKNIFE_PARTS)
    part = torch.arange(len(values)) % count
    rests = [_named(metric, values[part != index]) for index in range(count)]
    moved = {name: torch.tensor([r[name] for r in rests], dtype=torch.float64) for name in rests[0]}
    found = {name: (count - 1) * standard_error(each) for name, each in moved.items()}
    return {name: stderr for name, stderr in found.items() if math.isfinite(stderr)}
