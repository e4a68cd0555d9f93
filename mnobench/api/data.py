"""Batches of samples. A, U and Q count operators, functions per operator and query points.

Each field states its leading axes. Selecting, joining and storing go by those alone.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self, TypeVar

import torch
from torch import Tensor

Batch = TypeVar("Batch", bound="Inputs | Samples")
ALL = slice(None)


@dataclass(frozen=True, kw_only=True, eq=False)
class Inputs:
    """What a model sees, in physical units and float32."""

    alpha: Tensor = field(metadata={"axes": "A"})
    """[A, S, C]; C may be 0."""
    u: Tensor = field(metadata={"axes": "AU"})
    """[A, U, S, C]"""
    x: Tensor = field(metadata={"axes": "AUQ", "shareable": True})
    """[A, U, Q, D], or [1, 1, Q, D] if every function shares the points."""
    text: tuple[str, ...] | None = field(default=None, metadata={"axes": "A"})
    """[A] descriptions, each of tokens separated by spaces."""
    sensors: Tensor | None = field(default=None, metadata={"axes": "AU"})
    """[A, U, S, D]: where u is known, if every function has sensors of its own."""
    sensor_mask: Tensor | None = field(default=None, metadata={"axes": "AU"})
    """[A, U, S, 1], with `sensors`: 1 for a real sensor, 0 for padding. Padding repeats sensors."""
    example_u: Tensor | None = field(default=None, metadata={"axes": "A"})
    """[A, K, S, C] on a card with `context`: further inputs of each operator."""
    example_y: Tensor | None = field(default=None, metadata={"axes": "A"})
    """[A, K, Q, C]: their targets, at the nodes of `problem.v`. K may differ from call to call."""

    @property
    def shared(self) -> bool:
        return self.x.shape[:2] == (1, 1)

    def __len__(self) -> int:
        return len(self.u)

    def __getitem__(self, operators: slice | Tensor) -> Self:
        return select(self, operators)

    def functions(self, functions: slice) -> Self:
        """Some of the functions of every operator."""
        return select(self, functions=functions)

    def to(self, where: str | torch.device | torch.dtype) -> Self:
        return mapped(self, lambda values: values.to(where))


@dataclass(frozen=True, kw_only=True, eq=False)
class Samples:
    """Inputs with their targets. Indexing selects operators."""

    inputs: Inputs = field(metadata={"axes": ""})
    y: Tensor = field(metadata={"axes": "AUQ"})
    """[A, U, Q, C]"""
    ids: Tensor = field(metadata={"axes": "AU"})
    """[A, U] int64. Equal ids mean the same sample, which lets the core check the splits."""
    weights: Tensor | None = field(default=None, metadata={"axes": "AUQ"})
    """[A, U, Q, 1] on meshes: the area of each query point, or 1 if it is not known. Padding
    comes last, repeats the points and has weight 0. An operator's functions have equally many."""

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, operators: slice | Tensor) -> Self:
        return select(self, operators)

    def chunks(self, operators: int) -> Iterator[Self]:
        for start in range(0, len(self), operators):
            yield self[start : start + operators]

    def to(self, device: str | torch.device) -> Self:
        return mapped(self, lambda values: values.to(device))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The operators of all parts, in order. Meshes are padded to the largest."""
        if len(parts) == 1:
            return parts[0]
        sizes = [max(part.inputs.u.shape[2] for part in parts), max(p.y.shape[2] for p in parts)]
        return _joined([part.padded(*sizes) for part in parts])

    def padded(self, sensors: int, points: int) -> Self:
        """Pads meshes, or cuts their padding, to these sizes. Samples on grids are unchanged."""
        inputs, samples = self.inputs, self
        if inputs.sensor_mask is not None and inputs.u.shape[2] != sensors:
            assert inputs.sensors is not None
            mask, u, places = resized(inputs.sensor_mask, sensors, inputs.u, inputs.sensors)
            inputs = replace(inputs, u=u, sensors=places, sensor_mask=mask)
        if self.weights is not None and self.y.shape[2] != points:
            weights, y, x = resized(self.weights, points, self.y, inputs.x)
            inputs, samples = replace(inputs, x=x), replace(self, y=y, weights=weights)
        return replace(samples, inputs=inputs)


def counts(weights: Tensor) -> Tensor:
    """[...]: how many real points each function has, from its weights [..., Q, 1]."""
    return (weights[..., 0] > 0).sum(-1)


def resized(weights: Tensor, size: int, *values: Tensor) -> list[Tensor]:
    """Pads or cuts weights [..., Q, 1] and values [..., Q, C] to `size` points."""
    real = counts(weights)[..., None, None]
    # Points that every function has stay in place. Asking for their number would stall a GPU.
    kept = min(size, int(real.min())) if real.is_cpu and real.numel() else 0
    places = torch.arange(kept, size, device=weights.device)[:, None]
    index = places % real.clamp(min=1)
    every = [t.expand(*weights.shape[:-1], -1) for t in (weights, *values)]
    ends = [t.take_along_dim(index, -2) for t in every]
    ends[0] = ends[0] * (places < real)
    return [torch.cat([t[..., :kept, :], end], -2) for t, end in zip(every, ends, strict=True)]


def columns(batch: Inputs | Samples) -> Iterator[tuple[str, Any, str]]:
    """The name, value and leading axes of each field in use. Shared points have only Q."""
    for each in fields(batch):
        if "axes" in each.metadata and (value := getattr(batch, each.name)) is not None:
            shared = each.metadata.get("shareable") and value.shape[:2] == (1, 1)
            yield each.name, value, "Q" if shared else each.metadata["axes"]


def mapped(batch: Batch, change: Callable[[Tensor], Tensor]) -> Batch:
    changed: dict[str, Any] = {
        name: change(value) if axes else mapped(value, change)
        for name, value, axes in columns(batch)
        if not isinstance(value, tuple | list)
    }
    return replace(batch, **changed)


def copied(batch: Batch) -> Batch:
    """A deep copy, to give to a plugin that might change its arguments."""
    return mapped(batch, Tensor.clone)


def select(
    batch: Batch,
    operators: slice | Tensor = ALL,
    functions: slice | Tensor = ALL,
    points: Tensor | None = None,
) -> Batch:
    """Part of a batch. Slices give views.

    A tensor of `functions` is [A, U], with a row for each of a tensor of `operators`. All that it
    gives is a copy. Indices may be on the CPU wherever the batch is.
    """
    inputs = batch.inputs if isinstance(batch, Samples) else batch
    assert isinstance(inputs, Inputs)

    def near(index: Any) -> Any:
        return index.to(inputs.u.device, non_blocking=True) if isinstance(index, Tensor) else index

    rows, nodes, pairs = near(operators), near(points), None
    if isinstance(functions, Tensor):
        assert isinstance(operators, Tensor)
        pairs = near(operators[:, None] * inputs.u.shape[1] + functions)

    def pick(value: Any, axes: str) -> Any:
        thinned = "Q" in axes and points is not None
        if not axes:
            return replace(value, **{name: pick(*rest) for name, *rest in columns(value)})
        if not isinstance(value, Tensor):
            return tuple(value[i] for i in torch.arange(len(value))[operators].tolist())
        if axes == "Q":
            return value[:, :, nodes] if thinned else value if pairs is None else value.clone()
        if pairs is None:
            value = value[rows][:, functions] if "U" in axes else value[rows]
            return value[:, :, nodes] if thinned else value
        if axes == "A":
            return value.index_select(0, rows)
        if thinned:
            return value.flatten(0, 1)[pairs[..., None], nodes]
        return functions_at(value, pairs)

    return pick(batch, "")


def functions_at(values: Tensor, places: Tensor) -> Tensor:
    """A copy of some functions of values [A, U, ...], by their places among all A * U."""
    if values.is_contiguous():  # this is several times faster, but would first copy a view whole
        return values.flatten(0, 1).index_select(0, places.flatten()).unflatten(0, places.shape)
    return values[places // values.shape[1], places % values.shape[1]].contiguous()


def _joined(parts: Sequence[Any]) -> Any:
    def join(name: str, first: Any, axes: str) -> Any:
        values = [getattr(part, name) for part in parts]
        if not axes:
            return _joined(values)
        if not isinstance(first, Tensor):
            return tuple(item for value in values for item in value or ())
        # A part with a single function looks shared whatever its points are.
        if axes == "Q" and all(torch.equal(value, first) for value in values):
            return first
        if "Q" in axes and isinstance(parts[0], Inputs):
            values = [v.expand(*p.u.shape[:2], -1, -1) for v, p in zip(values, parts, strict=True)]
        return torch.cat(values)

    return replace(parts[0], **{column[0]: join(*column) for column in columns(parts[0])})


def side_by_side(parts: Sequence[Batch], *, own_points: bool) -> Batch:
    """Joins batches that hold different functions of the same operators."""

    def join(name: str, axes: str) -> Any:
        values = [getattr(part, name) for part in parts]
        return torch.cat(values, dim=1) if axes else side_by_side(values, own_points=own_points)

    if len(parts) == 1:
        return parts[0]
    kept = ("A",) if own_points else ("A", "Q")
    return replace(
        parts[0], **{n: join(n, axes) for n, _, axes in columns(parts[0]) if axes not in kept}
    )
