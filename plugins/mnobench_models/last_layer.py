"""Least squares for the layer that gives a product model its coefficients."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from mnobench.api import MLP, Features, Inputs, Samples
from mnobench.api.data import select

_MOST_UNITS = 1024  # inputs or outputs of the layer: the cost grows with their cube
# Of inputs or targets that are read at a time. The basis may have eight times as many.
_MOST_VALUES = 2**22
_FLOOR = 0.05  # of the mean: a smaller error or target gets no extra weight
_ITERATIONS = 3
_RIDGE = 3e-5  # of the mean curvature


@dataclass(frozen=True, eq=False)
class LastLayer:
    """A change of its parameters adds gates * (inputs @ column_stack(changes).T) to the
    coefficients."""

    coefficients: Tensor
    """[A, U, T]"""
    inputs: Tensor
    """[A, U, F]"""
    gates: Tensor
    """They broadcast to [A, U, T]."""
    parameters: list[Tensor]

    @classmethod
    def of(cls, network: MLP, z: Tensor, gates: Tensor) -> Self:
        """The head of a network that reads `z`, with its bias and skip."""
        hidden = network.hidden(z)
        outputs, inputs = network.head(hidden), [hidden, torch.ones_like(z[..., :1])]
        parameters: list[Tensor] = [network.head.weight, network.head.bias]
        if network.skip:
            outputs += network.skip(z)
            if z.shape[-1] + hidden.shape[-1] < _MOST_UNITS:
                inputs, parameters = [*inputs, z], [*parameters, network.skip.weight]
        return cls(outputs * gates, torch.cat(inputs, -1), gates, parameters)

    def is_solvable(self, values: int) -> bool:
        """Whether it is being trained, and is small enough for targets of so many values."""
        outputs = len(self.parameters[0])
        small = max(self.inputs.shape[-1], outputs) <= _MOST_UNITS
        trained = all(parameter.requires_grad for parameter in self.parameters)
        return small and trained and values * outputs <= 8 * _MOST_VALUES


def solve(
    layer_for: Callable[[Inputs], LastLayer],
    basis: Tensor,
    bias: Tensor | None,
    features: Features,
    samples: Samples,
) -> None:
    """Changes the layer in place, towards the least mean relative L2 error on the samples.

    The model's standardised output is coefficients @ basis.T + bias, with a basis [Q * C, T].
    """
    # Targets are standardised by channel, but the error weighs the channels by their true sizes.
    units = features.channel_scales.repeat(samples.y.shape[2])
    # The rows go into tensors that are made once. Small ones kept from each piece would break up
    # the memory that its large temporaries leave, so that every piece needed more.
    columns: list[Tensor] = []
    done = 0
    for piece in _pieces(samples):
        piece = piece.to(basis.device)
        layer = layer_for(piece.inputs)
        gates = layer.gates.expand(*piece.y.shape[:2], basis.shape[1])
        targets = features.target(piece.y) - (0 if bias is None else bias)
        residual = (targets.flatten(2) - layer.coefficients @ basis.T) * units
        sizes = (piece.y / features.output_scale).flatten(2).norm(dim=2)
        parts = layer.inputs, gates, residual * units @ basis, residual.norm(dim=2), sizes
        columns = columns or [p.new_empty(samples.ids.numel(), *p.shape[2:]) for p in parts]
        for column, part in zip(columns, parts, strict=True):
            column[done : done + sizes.numel()] = part.flatten(0, 1)
        done += sizes.numel()
    inputs, gates, projected, *norms = columns
    # With these weights, the sum of squares has the same gradient as the mean relative error.
    errors, sizes = ((norm / norm.mean()).clamp(min=_FLOOR) for norm in norms)
    rows, basis = (errors * sizes).rsqrt()[:, None], basis * units[:, None]
    change = best_change(inputs * rows, gates, basis.T @ basis, projected * rows).T
    widths = [parameter[0].numel() for parameter in layer.parameters]
    for parameter, part in zip(layer.parameters, change.split(widths, dim=1), strict=True):
        parameter += part.reshape(parameter.shape)


def _pieces(samples: Samples) -> Iterator[Samples]:
    functions = max(1, _MOST_VALUES // max(t[0, 0].numel() for t in (samples.inputs.u, samples.y)))
    n_u = samples.y.shape[1]
    for chunk in samples.chunks(max(1, functions // n_u)):
        for start in range(0, n_u, functions):
            yield select(chunk, functions=slice(start, start + functions))


def best_change(
    inputs: Tensor, gates: Tensor, gram: Tensor, projected: Tensor, steps: int = _ITERATIONS
) -> Tensor:
    """The matrix W [F, T] that nearly minimises |((inputs @ W) * gates) @ basis.T - residual|^2.

    `inputs` is [N, F] and `gates` is [N, T]. The basis [Q, T] and the residual [N, Q] enter only
    through `gram` = basis.T @ basis and `projected` = residual @ basis. A small ridge keeps W from
    growing in directions that the data hardly determine.

    It takes a few steps of conjugate gradients. If all rows had the same gates, the normal matrix
    would be a Kronecker product. That product is the preconditioner, so a few steps are enough.
    """
    shares = inputs.square().sum(1, keepdim=True)
    factors = inputs.T @ inputs, (gates * (shares / shares.sum())).T @ gates * gram
    (rows, left), (columns, right) = (_eigen(factor) for factor in factors)
    ridge = _RIDGE * rows.mean() * columns.mean()
    curvatures = rows.outer(columns) + ridge

    def preconditioned(matrix: Tensor) -> Tensor:
        return left @ (left.T @ matrix @ right / curvatures) @ right.T

    gradient = inputs.T @ (projected * gates)
    direction = preconditioned(gradient)
    change, size = torch.zeros_like(gradient), (gradient * direction).sum()
    for _ in range(steps):
        curved = inputs.T @ ((inputs @ direction).mul_(gates) @ gram).mul_(gates)
        curved += ridge * direction
        length = (size / (direction * curved).sum()).nan_to_num(0, 0, 0)
        change, gradient = change + length * direction, gradient - length * curved
        descent = preconditioned(gradient)
        size, before = (gradient * descent).sum(), size
        direction = descent + (size / before).nan_to_num(0, 0, 0) * direction
    return change


def _eigen(matrix: Tensor) -> tuple[Tensor, Tensor]:
    values, vectors = torch.linalg.eigh(matrix.double().nan_to_num(0, 0, 0))
    return values.clamp(min=0).to(matrix.dtype), vectors.to(matrix.dtype)
