"""The score stage: metrics on unseen, noiseless operators, one block at a time."""

import hashlib
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.linalg import vector_norm

from mnobench.api import Inputs, Metric, Model, Samples, Space, Streams
from mnobench.api.data import copied
from mnobench.data.dataset import LABELLED, Dataset
from mnobench.errors import MnobenchError, NotApplicable, NumericalError
from mnobench.identity.component import Part
from mnobench.isolation import isolated
from mnobench.scoring.fitted import Fitted, unpadded
from mnobench.scoring.rollouts import Follower
from mnobench.scoring.witness import BATCH_DEPENDENT

Piece = tuple[Tensor, Samples]

_EACH_SHOT = 16  # examples; beyond so many, only powers of two are scored
_TINY = 0.05  # of the median norm of the targets
_RULING_SHARE = 0.99  # of the targets' sum of squares
_RULING = 1.5  # the factor by which such targets must raise the mean, to be worth a warning


@dataclass
class Scores:
    values: dict[str, float] = field(default_factory=dict)
    stderr: dict[str, float] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    norms: list[Tensor] = field(default_factory=list)
    """[2, n]: those of each function's error and target."""
    channels: Tensor = field(default_factory=lambda: torch.zeros((), dtype=torch.float64))
    """[2, C]: the sums of squares of the errors and of the targets."""
    functions: int = 0
    seconds: float = 0.0
    """The CPU time of their predictions."""


def standard_error(by_operator: Tensor) -> float:
    """NaN for a single value, which has none."""
    count = len(by_operator)
    return by_operator.std().item() / math.sqrt(count) if count > 1 else math.nan


def score(
    fitted: Fitted,
    blocks: Iterable[Samples],
    space: Space,
    metrics: Sequence[Part[Metric]],
    follow: Callable[[Tensor, Samples], None] | None = None,
    *,
    hidden: bool = False,
) -> Scores:
    """`follow` is shown each piece after its prediction. A `hidden` alpha tells no rows apart."""
    scores = Scores()
    collected: dict[str, list[Tensor]] = defaultdict(list)
    operators: list[int] = []
    labels: dict[bytes, int] = {}
    for block in blocks:
        space = space if space.most else _seen_at(space, block.inputs)
        if any(metric.component.by_operator for metric in metrics):
            operators += [labels.setdefault(key, len(labels)) for key in _operator_keys(block)]
        for prediction, piece in _timed(fitted.predictions(block), scores):
            if not prediction.isfinite().all():
                raise NumericalError("the model predicts NaN or infinity")
            if follow:
                follow(prediction, piece)
            norms = torch.stack([vector_norm(v, dim=2) for v in (prediction - piece.y, piece.y)])
            scores.norms.append(vector_norm(norms, dim=3).flatten(1))
            scores.channels = scores.channels + norms.square().sum((1, 2))
            own = replace(space, weights=piece.weights) if space.areas else space
            for metric in metrics:
                try:
                    collected[metric.label].append(_values(metric, prediction, piece.y, own))
                except NotApplicable as reason:
                    scores.skipped[metric.label] = str(reason)
    for metric in metrics:
        if collected[metric.label] and metric.label not in scores.skipped:
            values = torch.cat(collected[metric.label])
            if metric.component.by_operator and values.shape[1] == 1 and not hidden:
                values = _merge_rows(values, torch.tensor(operators))
            _reduce(metric, values, scores)
    return scores


def _timed(pieces: Iterator[Piece], scores: Scores) -> Iterator[Piece]:
    start = time.process_time()
    for prediction, piece in pieces:
        scores.seconds += time.process_time() - start
        scores.functions += piece.ids.numel()
        yield prediction, piece
        start = time.process_time()


def _with_examples(blocks: Iterable[Samples], count: int) -> Iterator[Samples]:
    for block in blocks:
        u, y = block.inputs.example_u, block.inputs.example_y
        assert u is not None and y is not None
        inputs = replace(block.inputs, example_u=u[:, :count], example_y=y[:, :count])
        yield replace(block, inputs=inputs)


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


@contextmanager
def _guarded(metric: Part[Metric]) -> Iterator[None]:
    with isolated() if metric.foreign else nullcontext(), metric.noting_reads():
        yield


def _values(metric: Part[Metric], prediction: Tensor, y: Tensor, space: Space) -> Tensor:
    with _guarded(metric):
        given = (prediction, y, space)
        values = metric.component.per_function(*(deepcopy(given) if metric.foreign else given))
    if values.shape[:2] != y.shape[:2]:  # one value for a whole batch would depend on its size
        raise MnobenchError(
            f'the metric "{metric.label}" returned shape {list(values.shape)}; expected one '
            f"that starts with {list(y.shape[:2])}, for each operator and function"
        )
    return values


def _reduce(metric: Part[Metric], values: Tensor, scores: Scores) -> None:
    try:
        with _guarded(metric):
            result = metric.component.reduce(values.clone())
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


def score_test(fitted: Fitted, dataset: Dataset, metrics: Sequence[Part[Metric]]) -> dict[str, Any]:
    """The fields of a record that come from the test operators."""
    model, space, seen = fitted.model, dataset.problem.v, presumed_seen(fitted, dataset)
    moments, shared = torch.zeros(3, dtype=torch.float64), 0
    extra: dict[str, list[Tensor]] = defaultdict(list)
    sketch: list[Tensor] = []

    def test_blocks() -> Iterable[Samples]:
        nonlocal shared
        for block in dataset.split("test").blocks():
            y = block.y.double()
            moments.add_(y.new_tensor([y.numel(), *(y.norm(p) ** p for p in (1, 2))]))
            sketch.append(_sketch(y))
            shared += int(torch.isin(block.ids, seen).sum())
            if type(model).extra_metrics is not Model.extra_metrics:
                with torch.no_grad():
                    for _, run in unpadded(block.y, dataset.with_noise(block)):
                        run = copied(replace(run, y=run.y.float())).to(dataset.device)
                        for name, values in model.extra_metrics(run).items():
                            extra[name].append(values.double().flatten().cpu())
            yield block

    follower, shifted = (
        Follower(dataset.problem) if fitted.frame_nodes else None for _ in range(2)
    )
    hidden = dataset.problem.context is not None
    test = score(fitted, test_blocks(), space, metrics, follower, hidden=hidden)
    ood_blocks = () if fitted.lacks("ood") else dataset.split("ood").blocks()
    ood = score(fitted, ood_blocks, space, metrics, shifted, hidden=hidden)
    most, shots = dataset.problem.context or 0, []
    for count in range(1, most) if fitted.answers_anything else ():
        if count <= _EACH_SHOT or count.bit_count() == 1:
            blocks = _with_examples(dataset.split("test").blocks(), count)
            fewer = score(fitted, blocks, space, metrics, hidden=True)
            shots.append({"examples": count, "metrics": fewer.values})
    shots += [{"examples": most, "metrics": test.values}] * bool(most)
    timed = fitted.answers_anything and dataset.device == "cpu"
    warnings = [
        *dataset.spec.caveats(),
        *fitted.warnings(),
        *_tiny_targets(torch.cat(test.norms, 1)),
        *_ruling_channel(test.channels, space),
    ]
    if shifted and ood.values and (course := shifted.course()).blow_ups:
        count = sum(course.blow_ups.values())
        warnings.append(f"{count:,} of the {course.trajectories:,} trajectories of ood blew up")
    if shared:
        warnings.append(
            f"{shared:,} test samples are also in the training data, so errors are too low"
        )
    if fitted.batch_dependent:
        warnings.append(BATCH_DEPENDENT)
    projections = torch.cat(sketch)
    signs = Streams.seeded("functions").uniform(*projections.shape, low=-1).sign()
    return {
        "metrics": {name: torch.cat(v).mean().item() for name, v in extra.items()} | test.values,
        "stderr": test.stderr,
        "skipped_metrics": test.skipped,
        "ood_metrics": ood.values,
        "test_fingerprint": (moments[1:] / moments[0]).tolist(),
        "test_sketch": ((signs * projections).sum(0) / (moments[2].sqrt() or 1)).tolist(),
        "shots": shots,
        "costs": dataset.costs() | {"query": test.seconds / test.functions if timed else None},
        "rollout": follower and follower.course().model_dump(),
        "warnings": warnings,
    }


def presumed_seen(fitted: Fitted, dataset: Dataset) -> Tensor:
    """The ids that a model has met or, if nobody knows, those that it was meant to."""
    if fitted.seen is not None:
        return fitted.seen
    # Generated splits have streams of their own, so they need not be drawn to tell them apart.
    names = () if dataset.spec.generated else LABELLED
    return torch.cat([torch.zeros(0, dtype=torch.int64), *(dataset.split(n).ids for n in names)])


def _sketch(y: Tensor) -> Tensor:
    """[functions, 4]: sums with random signs, which unlike norms notice a shift or a mirroring."""
    return y.flatten(0, 1).flatten(1) @ _signs(y.shape[2:].numel())


@lru_cache(maxsize=1)
def _signs(size: int) -> Tensor:
    return Streams.seeded("points").uniform(size, 4, low=-1).sign()


def _tiny_targets(norms: Tensor) -> Iterator[str]:
    errors, sizes = norms
    ratios = torch.where(sizes > 0, errors / sizes, (errors > 0).double())
    tiny = sizes <= _TINY * sizes.median()
    if not tiny.all() and ratios.mean() > _RULING * ratios[~tiny].mean():
        yield (
            f"rel_l2 is ruled by {int(tiny.sum()):,} of the {len(sizes):,} test functions, whose "
            f"targets are near zero (below {_TINY:.0%} of the median). `rank_by: mse` is not"
        )


def _ruling_channel(squares: Tensor, space: Space) -> Iterator[str]:
    errors, sizes = squares
    ruler = int(sizes.argmax())
    others = [c for c in range(len(sizes)) if c != ruler and sizes[c] > 0]
    if others and sizes[ruler] > _RULING_SHARE * sizes.sum():
        worst = max(others, key=lambda c: (errors[c] / sizes[c]).item())
        names = [r.name for r in space.ranges] or range(len(sizes))
        yield (
            f"rel_l2 is ruled by channel {names[ruler]}, which is far larger than the rest; on "
            f"channel {names[worst]} the error is {(errors[worst] / sizes[worst]).sqrt():.2g}. "
            "`training.loss: channel_rel_l2` and `rank_by: nrmse` weigh channels alike"
        )
