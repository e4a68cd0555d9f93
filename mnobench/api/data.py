"""Batches of samples. A, U and Q count operators, functions per operator and query points."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True, kw_only=True, eq=False)
class Inputs:
    """What a model sees, in physical units and float32."""

    alpha: Tensor
    """[A, S, C]; C may be 0."""
    u: Tensor
    """[A, U, S, C]"""
    x: Tensor
    """[A, U, Q, D], or [1, 1, Q, D] if every function shares the points."""
    text: tuple[str, ...] | None = None
    """[A] descriptions, each of tokens separated by spaces."""

    @property
    def shared(self) -> bool:
        return self.x.shape[:2] == (1, 1)

    def __len__(self) -> int:
        return len(self.u)

    def __getitem__(self, operators: slice | Tensor) -> Self:
        text = self.text
        if text is not None:
            text = tuple(text[i] for i in torch.arange(len(text))[operators].tolist())
        x = self.x if self.shared else self.x[operators]
        return replace(self, alpha=self.alpha[operators], u=self.u[operators], x=x, text=text)

    def functions(self, functions: slice) -> Self:
        """Some of the functions of every operator."""
        x = self.x if self.shared else self.x[:, functions]
        return replace(self, u=self.u[:, functions], x=x)

    def to(self, where: str | torch.device | torch.dtype) -> Self:
        return replace(self, alpha=self.alpha.to(where), u=self.u.to(where), x=self.x.to(where))


@dataclass(frozen=True, kw_only=True, eq=False)
class Samples:
    """Inputs with their targets. Indexing selects operators."""

    inputs: Inputs
    y: Tensor
    """[A, U, Q, C]"""
    ids: Tensor
    """[A, U] int64. Equal ids mean the same sample, which lets the core check the splits."""

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, operators: slice | Tensor) -> Self:
        return replace(
            self, inputs=self.inputs[operators], y=self.y[operators], ids=self.ids[operators]
        )

    def chunks(self, operators: int) -> Iterator[Self]:
        for start in range(0, len(self), operators):
            yield self[start : start + operators]

    def to(self, device: str | torch.device) -> Self:
        return replace(
            self, inputs=self.inputs.to(device), y=self.y.to(device), ids=self.ids.to(device)
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The operators of all parts, in order."""
        if len(parts) == 1:
            return parts[0]
        inputs = [part.inputs for part in parts]
        first = inputs[0]
        # A part with a single function looks shared whatever its points are.
        shared = all(i.shared and torch.equal(i.x, first.x) for i in inputs)
        x = first.x if shared else torch.cat([i.x.expand(*i.u.shape[:2], -1, -1) for i in inputs])
        text = None if first.text is None else tuple(t for i in inputs for t in i.text or ())
        joined = Inputs(
            alpha=torch.cat([i.alpha for i in inputs]),
            u=torch.cat([i.u for i in inputs]),
            x=x,
            text=text,
        )
        return cls(
            inputs=joined,
            y=torch.cat([part.y for part in parts]),
            ids=torch.cat([part.ids for part in parts]),
        )
