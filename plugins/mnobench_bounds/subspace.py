"""A low-dimensional subspace of a model's parameters, and the model's error along it."""

from collections.abc import Iterator

import torch
from torch import Tensor

from mnobench.api import Model, Samples
from mnobench.api.data import select

_FUNCTIONS = slice(4)  # used of each operator; they only choose the posterior, which may be any
_OPERATORS = 32  # in the gradient that gives one direction
_VALUES = 2**17  # the most input and target values in one call of the model
_STEP = 1e-3  # the length of a finite difference, relative to the norm of the parameters


class Subspace:
    """The models with the parameters origin + sum_j w_j direction_j. It changes `model` in place.

    The directions are gradients of the error on separate groups of `samples`. They are recombined
    so that their effects on the predictions are orthogonal, and so that one unit of w changes the
    predictions by about the model's own error. A model without parameters has no directions.
    """

    def __init__(self, model: Model, samples: Samples, directions: int, floor: float) -> None:
        self._model = model
        self._parameters = [
            p for p in model.parameters() if p.is_floating_point() or p.is_complex()
        ]
        self._origin = [p.detach().clone() for p in self._parameters]
        samples = select(samples, slice(directions * _OPERATORS), _FUNCTIONS)
        self._floor = max(floor, 1e-3 * samples.y.square().mean().sqrt().item(), 1e-30)
        groups = samples.chunks(-(-len(samples) // directions))
        self._directions = [d for group in groups if (d := self._descent(group)) is not None]

        self._basis = torch.eye(len(self._directions), dtype=torch.float64)
        grams = self.grams(samples)
        strengths, axes = torch.linalg.eigh(grams[:, 1:, 1:].mean(0))
        # Very weak directions are only the rounding noise of the finite differences.
        kept = strengths > 1e-4 * strengths.sum()
        error = grams[:, 0, 0].sqrt().clamp(max=1).mean()
        self._basis = axes[:, kept] * error / strengths[kept].sqrt()

    def __len__(self) -> int:
        return self._basis.shape[1]

    def at(self, w: Tensor) -> Model:
        """Moves the model's parameters to the coordinates w, and returns that same model."""
        return self._move(self._basis @ w)

    def grams(self, samples: Samples) -> Tensor:
        """G [N, 1 + k, 1 + k]: a function's squared relative error is near (1, w) G (1, w)."""
        steps = torch.eye(1 + len(self._directions))[:, 1:]
        blocks = []
        for chunk in _calls(select(samples, functions=_FUNCTIONS)):
            with torch.no_grad():  # a prediction may be a view of the parameters that move next
                start, *moved = (self._move(w)(chunk.inputs).clone() for w in steps)
            changes = torch.stack([start - chunk.y, *(p - start for p in moved)], dim=2)
            changes = (changes / self._sizes(chunk)[:, :, None]).flatten(3).flatten(0, 1).double()
            blocks.append(changes @ changes.mT / changes.shape[-1])
        basis = torch.block_diag(torch.ones(1, 1), self._basis)
        return basis.T @ torch.cat(blocks).nan_to_num(0, 0, 0) @ basis

    def _sizes(self, samples: Samples) -> Tensor:
        return samples.y.square().mean((2, 3), keepdim=True).sqrt().clamp(min=self._floor)

    @torch.no_grad()
    def _move(self, amounts: Tensor) -> Model:
        for i, (parameter, origin) in enumerate(zip(self._parameters, self._origin, strict=True)):
            parameter.copy_(origin)
            for amount, direction in zip(amounts.tolist(), self._directions, strict=True):
                if amount:
                    parameter.add_(direction[i], alpha=amount)
        return self._model

    def _descent(self, group: Samples) -> list[Tensor] | None:
        """A short gradient step on the squared relative error; None if there is no gradient."""
        self._model.zero_grad()
        for parameter in self._parameters:
            parameter.requires_grad_()
        for chunk in _calls(group):
            error = ((self._model(chunk.inputs) - chunk.y) / self._sizes(chunk)).square().sum()
            if not error.requires_grad:
                return None
            error.backward()
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in self._parameters]
        scale = -_STEP * _norm(self._origin) / _norm(gradients)
        return [scale * gradient for gradient in gradients] if scale.isfinite() else None


def _norm(tensors: list[Tensor]) -> Tensor:
    return torch.stack([tensor.norm().float() for tensor in tensors]).norm()


def _calls(samples: Samples) -> Iterator[Samples]:
    return samples.chunks(max(1, _VALUES // (samples.y[0].numel() + samples.inputs.u[0].numel())))
