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
        """The operators of all parts, in order."""
        return parts[0] if len(parts) == 1 else _joined(parts)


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
    """For others' code, which may write to what it is given."""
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
        return value.flatten(0, 1).index_select(0, pairs.flatten()).unflatten(0, pairs.shape)

    return pick(batch, "")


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
