"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of Shampoo's preconditioner.

Small models spend their time in Python, so all the elementwise work happens in one flat buffer
and each matrix costs four further calls. Without rotations this is AdamW, except that a matrix
with two long sides takes shorter steps.
"""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor

from mnobench.api.structures.quantised import as_real

_EPSILON = 1e-8
_OBSERVE = 4  # steps between updates of the moments, which change slowly
# Adam's own update is below 1.16 at these decay rates. A larger one comes from a variance that a
# change of basis has left behind, and may be larger by many orders of magnitude.
_MAX_UPDATE = 1.2
_MAX_SIDE = 256  # a longer side of a matrix is not rotated: its cost grows with the cube


class _Matrix:
    """A weight matrix with its rotations, and its views into the optimizer's buffers."""

    def __init__(self, weight: Tensor, views: Sequence[Tensor], rotate: bool) -> None:
        self.weight = weight
        self.gradient, self.momentum, self.variance, self.update = (
            view.view(weight.shape) for view in views
        )
        self.moments = {
            side: weight.new_zeros(size, size)
            for side, size in enumerate(weight.shape)
            if rotate and 1 < size <= _MAX_SIDE
        }
        self.bases: dict[int, Tensor] = {}
        # With neither side rotated, updates are of low rank and their effect grows with the width.
        self.pace = _MAX_SIDE / 2 / weight.shape[1] if min(weight.shape) > _MAX_SIDE else 1.0

    def observe(self, gradient: Tensor, decay: float) -> None:
        for side, moment in self.moments.items():
            rows = gradient.T if side else gradient
            moment.addmm_(rows, rows.T, beta=decay)

    def rotate(self, matrix: Tensor, out: Tensor) -> None:
        left, right = self.bases.get(0), self.bases.get(1)
        if left is not None and right is not None:
            torch.mm(left.T @ matrix, right, out=out)
        elif left is not None:
            torch.mm(left.T, matrix, out=out)
        elif right is not None:
            torch.mm(matrix, right, out=out)
        else:
            out.copy_(matrix)

    def unrotate(self, matrix: Tensor, into: Tensor, keep: float, scale: float) -> None:
        """into = keep * into + scale * (matrix in the weight's own coordinates)."""
        left, right = self.bases.get(0), self.bases.get(1)
        if right is not None:
            into.addmm_(matrix if left is None else left @ matrix, right.T, beta=keep, alpha=scale)
        elif left is not None:
            into.addmm_(left, matrix, beta=keep, alpha=scale)
        else:
            into.mul_(keep).add_(matrix, alpha=scale)

    def refresh(self) -> None:
        """One step of orthogonal iteration towards the moments' eigenvectors."""
        momentum = torch.zeros_like(self.momentum)
        self.unrotate(self.momentum, momentum, 0.0, 1.0)
        for side, moment in self.moments.items():
            if side not in self.bases:
                self.bases[side] = torch.linalg.eigh(moment.double())[1].flip(1).to(moment.dtype)
                continue
            image = moment @ self.bases[side]
            order = (image * self.bases[side]).sum(0).argsort(descending=True)
            self.variance.copy_(self.variance.index_select(side, order))
            self.bases[side] = torch.linalg.qr(image[:, order])[0]
        self.rotate(momentum, self.momentum)


class Soap(torch.optim.Optimizer):
    """Takes one group of parameters. Weight decay applies to those with two or more axes.

    `memory` is the number of steps that the momentum averages over. The variances remember twice
    as long, and the eigenbases are renewed every three times that many steps.
    """

    def __init__(
        self,
        parameters: Sequence[Tensor],
        *,
        lr: float,
        memory: int,
        weight_decay: float,
        rotate: bool,
    ) -> None:
        super().__init__(parameters, {"lr": lr, "memory": memory, "weight_decay": weight_decay})
        self._steps = 0
        weights = [as_real(parameter.detach()) for parameter in parameters]
        sizes = [weight.numel() for weight in weights]
        self._buffers = weights[0].new_zeros(4, sum(sizes))
        views = list(zip(*(row.split(sizes) for row in self._buffers), strict=True))
        self._matrices = {
            i: _Matrix(weight.view(len(weight), -1), views[i], rotate)
            for i, weight in enumerate(weights)
            if parameters[i].ndim > 1 and weight.numel() and weight.is_contiguous()
        }
        self._others = [i for i in range(len(weights)) if i not in self._matrices]
        self._weights = [weights[i] for i in self._others]
        self._gradients = [views[i][0].view(weights[i].shape) for i in self._others]
        self._updates = [views[i][3].view(weights[i].shape) for i in self._others]

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        # torch's own imports its compiler, which takes longer than most fits here.
        if self.param_groups:
            raise ValueError("Soap takes one group of parameters")
        self.param_groups.append(self.defaults | param_group)

    def state_dict(self) -> dict[str, Any]:
        return {
            "steps": self._steps,
            "settings": {name: self.param_groups[0][name] for name in self.defaults},
            "averages": self._buffers[1:3],
            "rotations": [(matrix.moments, matrix.bases) for matrix in self._matrices.values()],
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._steps = state_dict["steps"]
        self.param_groups[0] |= state_dict["settings"]
        self._buffers[1:3] = state_dict["averages"]
        for matrix, own in zip(self._matrices.values(), state_dict["rotations"], strict=True):
            matrix.moments, matrix.bases = deepcopy(own)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """Every parameter must have a gradient."""
        (group,) = self.param_groups
        lr, memory, gradients = group["lr"], group["memory"], [p.grad for p in group["params"]]
        beta1, beta2 = 1 - 1 / memory, 1 - 0.5 / memory
        for i, matrix in self._matrices.items():
            gradient = as_real(gradients[i]).reshape(matrix.weight.shape)
            matrix.rotate(gradient, matrix.gradient)
            if self._steps % _OBSERVE == 0:
                matrix.observe(gradient, beta2**_OBSERVE)
        if self._others:
            torch._foreach_copy_(self._gradients, [as_real(gradients[i]) for i in self._others])

        self._steps += 1
        gradient, momentum, variance, update = self._buffers
        momentum.lerp_(gradient, 1 - beta1)
        variance.mul_(beta2).addcmul_(gradient, gradient, value=1 - beta2)
        torch.div(momentum, torch.sqrt(variance, out=update).add_(_EPSILON), out=update)
        update.clamp_(-_MAX_UPDATE, _MAX_UPDATE)
        size = -lr * (1 - beta2**self._steps) ** 0.5 / (1 - beta1**self._steps)

        for matrix in self._matrices.values():
            keep = 1 - lr * group["weight_decay"]
            matrix.unrotate(matrix.update, matrix.weight, keep, size * matrix.pace)
            if matrix.moments and self._steps % (3 * memory) == 1:
                matrix.refresh()
        if self._others:
            torch._foreach_add_(self._weights, self._updates, alpha=size)
