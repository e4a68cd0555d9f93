"""Quantisation-aware training, which gives the weights a short code for the bound `compression`.

Each tensor has its own step size, which is learned: a coarser step shortens the code and raises the
loss. At first, uniform noise simulates rounding, and weights near zero are set to zero. Then the
step sizes are fixed. More and more weights are rounded and frozen, while the others compensate.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from mnobench.api.structures.quantised import MAX_INTEGER, as_real, find_grid, level_of, step_of
from mnobench.fitting.callbacks import Callback

# Shares of the budget at which the penalty is at full strength, the step sizes are fixed, and all
# weights are frozen.
_RISEN, _FIXED, _FROZEN = 0.2, 0.7, 0.97
_REACH = 40  # the most that the logarithm of a step size can move during the whole budget
_TAIL = 2  # how much an integer's row and column count in its code length, beside its own size
_STATE = (
    *("_steps", "_variance", "_order", "_frozen", "_fixed"),
    *("_first", "_recent", "_least", "_count"),
)


class Rounding(Callback):
    """Trains the weights onto a grid. `compress` is the strength of the penalty on their code."""

    def __init__(self, parameters: Sequence[Tensor], compress: float) -> None:
        self._parameters, self._compress = parameters, compress
        self._weights = [as_real(parameter.detach()) for parameter in parameters]
        self._sizes = [weights.numel() for weights in self._weights]
        self._latent = like = self._flat(self._weights)
        self._tensors, self._rows, self._columns = (
            _Groups(labels.to(like.device)) for labels in _labels(parameters)
        )
        spread = self._tensors.means(like.square()).sqrt()
        self._steps = spread.where(spread > 0, 0.1) / 16
        self._variance = torch.zeros_like(self._steps)
        self._order = torch.rand(len(like)).to(like.device)
        self._frozen = torch.zeros_like(like, dtype=torch.bool)
        self._fixed, self._count = False, 0
        self._first = self._recent = like.new_zeros(())
        self._least = like.new_full((), math.inf)

    def before_loss(self, done: int, total: int) -> None:
        """Gives the model noisy or partly rounded weights."""
        self._share = share = done / total
        # Hold the step sizes at first. In an untrained model no weight seems to matter, so all of
        # them would be rounded to zero.
        self._pace = min(_REACH / total, 0.05) * (share > _RISEN / 2)
        self._latent = self._flat(self._weights)
        if share > _FIXED and not self._fixed:
            self._steps, self._fixed = self._nearest_steps(), True
        steps = self._tensors.spread(self._steps)
        self._scaled = self._latent / steps
        self._integers = self._scaled.round()
        if self._fixed:
            left = max(0, (_FROZEN - share) / (_FROZEN - _FIXED))
            self._frozen |= self._order >= left**2
            self._latent = torch.where(self._frozen, self._integers * steps, self._latent)
            self._write(self._latent)
        else:
            noise = torch.rand_like(steps) - 0.5
            self._errors = torch.where(self._integers == 0, -self._scaled, noise)
            self._write((self._scaled + self._errors) * steps)

    @torch.no_grad()
    def gradients(self, of_loss: Sequence[Tensor], loss: Tensor) -> list[Tensor]:
        """Adds the gradient of the code length to that of the loss, and removes the noise."""
        self._count += 1
        self._recent = self._recent.lerp(loss.to(self._recent), max(0.05, 1 / self._count))
        # The penalty scales with the least loss so far. If it scaled with the current loss, pruning
        # would raise the loss and so cause more pruning.
        self._least = self._least.minimum(self._recent)
        self._first = self._recent if self._count == 1 else self._first
        # It is also capped by the loss's improvement, so that an untrained model is not pruned.
        worth = self._least.abs().minimum(self._first - self._least)
        price = worth * (self._compress * min(1, self._share / _RISEN) / len(self._latent))
        slopes = self._typical(self._integers.abs()).reciprocal().asinh()
        pull = price * slopes * (2 * self._scaled).clamp(-1, 1)
        steps, flat = self._tensors.spread(self._steps), self._flat(of_loss)
        total = (flat + pull / steps).masked_fill(self._frozen, 0)
        if not self._fixed:
            self._write(self._latent)
            self._learn_steps(
                self._tensors.means(flat * self._errors * steps - pull * self._scaled)
            )
        return [
            (torch.view_as_complex(part.clone()) if p.is_complex() else part).to(p.dtype)
            for p, part in zip(self._parameters, self._parts(total), strict=True)
        ]

    def after_update(self) -> None:
        """Puts the frozen weights back."""
        if self._fixed:
            self._write(torch.where(self._frozen, self._latent, self._flat(self._weights)))

    @contextmanager
    def validating(self) -> Iterator[float]:
        """Rounds the weights within a block. Yields the factor that their code adds to a loss."""
        latent = self._latent = self._flat(self._weights)
        steps = self._tensors.spread(self._steps if self._fixed else self._nearest_steps())
        sizes = (integers := (latent / steps).round()).abs()
        typical = self._typical(sizes)
        self._write(integers * steps)
        yield 1 + self._compress * (typical.asinh() + sizes * (1 / typical).asinh()).mean().item()
        self._write(latent)

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _STATE}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update({name: state[name] for name in _STATE})

    def _typical(self, sizes: Tensor) -> Tensor:
        """The scale of the two-sided geometric distribution under which each integer is coded."""
        rows, columns, whole = (
            groups.spread(groups.means(sizes))
            for groups in (self._rows, self._columns, self._tensors)
        )
        return (_TAIL * (rows * columns / (whole + 1e-3) + 0.02) + sizes) / (_TAIL + 1)

    def _learn_steps(self, gradient: Tensor) -> None:
        self._variance = self._variance.lerp(gradient.square(), max(0.01, 1 / self._count))
        self._steps = self._steps * (-self._pace * gradient / (self._variance.sqrt() + 1e-20)).exp()

    def _nearest_steps(self) -> Tensor:
        largest = [
            part.abs().max().item() if part.numel() else 0 for part in self._parts(self._latent)
        ]
        steps = map(max, self._steps.tolist(), (size / MAX_INTEGER for size in largest))
        # The next validation check reports the divergence.
        finite = (step if 0 < step < math.inf else 1.0 for step in steps)
        return self._steps.new_tensor([step_of(level_of(step)) for step in finite])

    def _flat(self, tensors: Sequence[Tensor]) -> Tensor:
        return torch.cat([as_real(tensor).flatten() for tensor in tensors])

    def _parts(self, flat: Tensor) -> list[Tensor]:
        pairs = zip(flat.split(self._sizes), self._weights, strict=True)
        return [part.view(weights.shape) for part, weights in pairs]

    def _write(self, flat: Tensor) -> None:
        torch._foreach_copy_(self._weights, self._parts(flat))


class _Groups:
    """Groups the entries of a flat vector by their integer labels."""

    def __init__(self, labels: Tensor) -> None:
        self._labels, self._counts = labels, labels.bincount().clamp(min=1)

    def means(self, values: Tensor) -> Tensor:
        return (
            values.new_zeros(len(self._counts)).index_add_(0, self._labels, values) / self._counts
        )

    def spread(self, values: Tensor) -> Tensor:
        return values.index_select(0, self._labels)


def _labels(parameters: Sequence[Tensor]) -> list[Tensor]:
    """Labels each weight with its tensor, row and column. A vector is one row and one column."""
    found, start = [], 0
    for i, parameter in enumerate(parameters):
        places = torch.arange(as_real(parameter).numel())
        width = len(places) // len(parameter) if parameter.ndim > 1 and len(places) else 0
        row, column = (places // width, places % width) if width else (0 * places, 0 * places)
        found.append(torch.stack([0 * places + i, start + row, start + column]))
        start += max(width, len(parameter) if width else 1)
    return list(torch.cat(found, 1))


@torch.no_grad()
def round_the_rest(model: nn.Module, blank: dict[str, Tensor]) -> None:
    """Rounds the parameters that differ from `blank` but that `minimize` did not put on a grid."""
    for name, parameter in model.named_parameters():
        values = as_real(parameter.detach())
        changed = name not in blank or not torch.equal(parameter.cpu(), blank[name])
        if changed and values.is_floating_point() and find_grid(parameter.cpu()) is None:
            size = max(values.square().mean().sqrt() / 64, values.abs().max() / MAX_INTEGER).item()
            if math.isfinite(size):
                values.div_(step := step_of(level_of(size))).round_().mul_(step)
