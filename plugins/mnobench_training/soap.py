"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of Shampoo's preconditioner.

Small models spend their time in Python. So all the elementwise work happens in one flat buffer,
and the matrices of one shape are rotated together. Without rotations this is AdamW, except that a
matrix with many inputs takes shorter steps. In a short run, the variance of a matrix that is
rotated on both sides is factored as in Adafactor.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor

from mnobench.api.structures.quantised import as_real

_EPSILON = 1e-8
_OBSERVE = 4  # at most so many steps pass between updates of the moments, which change slowly
# Adam's own update is below 1.16 at these decay rates. A factored variance, or one that a change of
# basis has left behind, can give a far larger one.
_MAX_UPDATE = 1.2
_MAX_SIDE = 256  # a longer side of a matrix is not rotated: its cost grows with the cube
_LONG_MEMORY = 10  # from here on, each entry's own variance is accurate enough, and does better
_ROWS, _COLUMNS = 1, 2  # the axes of a stack


class _Stack:
    """The weight matrices of one shape: their rotations, and views into the optimizer's buffers.

    `buffers` is [4, matrices, rows, columns].
    """

    def __init__(self, buffers: Tensor, rotate: bool) -> None:
        self.gradient, self.momentum, self.variance, self.update = buffers
        count, rows, columns = self.gradient.shape
        self.moments = {
            side: buffers.new_zeros(count, size, size)
            for side, size in ((_ROWS, rows), (_COLUMNS, columns))
            if rotate and 1 < size <= _MAX_SIDE
        }
        self.bases: dict[int, Tensor] = {}

    def observe(self, decay: float) -> None:
        """Adds the gradient, which must not be rotated yet, to the moments."""
        for side, moment in self.moments.items():
            rows = self.gradient if side == _ROWS else self.gradient.mT
            moment.baddbmm_(rows, rows.mT, beta=decay)

    def rotate(self, stack: Tensor, *, back: bool = False) -> None:
        """Turns `stack` in place into the eigenbases, or back into the weights' own coordinates."""
        left, right = self.bases.get(_ROWS), self.bases.get(_COLUMNS)
        half = stack if left is None else torch.bmm(left if back else left.mT, stack)
        if right is None:
            stack.copy_(half)
        else:
            half = half.clone() if left is None else half
            torch.bmm(half, right.mT if back else right, out=stack)

    def smooth_variance(self) -> None:
        """Writes to `update` the product of the variance's row and column means, as in Adafactor.

        In the eigenbases the variance is close to such a product, which is far less noisy than a
        single entry's average over a few steps.
        """
        rows, columns = (self.variance.mean(side, keepdim=True) for side in (_COLUMNS, _ROWS))
        total = rows.mean(_ROWS, keepdim=True).clamp_(min=torch.finfo(rows.dtype).tiny)
        torch.mul(rows, columns.div_(total), out=self.update)

    def refresh(self) -> None:
        """One step of orthogonal iteration towards the moments' eigenvectors."""
        self.rotate(self.momentum, back=True)
        for side, moment in self.moments.items():
            if side not in self.bases:
                self.bases[side] = torch.linalg.eigh(moment.double())[1].flip(2).to(moment.dtype)
                continue
            image = moment @ self.bases[side]
            order = (image * self.bases[side]).sum(1, keepdim=True).argsort(descending=True)
            places = order.mT if side == _ROWS else order
            self.variance.copy_(self.variance.gather(side, places.expand_as(self.variance)))
            self.bases[side] = torch.linalg.qr(image.gather(2, order.expand_as(image)))[0]
        self.rotate(self.momentum)


class Soap(torch.optim.Optimizer):
    """Takes one group of parameters. Weight decay applies to those with two or more axes.

    `memory` is the number of steps that the momentum averages over. The variances remember twice
    as long, and the eigenbases are renewed after that time too. They are renewed more often at the
    start, when the gradients change quickly. `dense` are the parameters whose first axis is known
    to hold outputs, each of which sums over all the other axes.
    """

    def __init__(
        self,
        parameters: Sequence[Tensor],
        *,
        lr: float,
        memory: int,
        weight_decay: float,
        rotate: bool,
        dense: Collection[Tensor] = frozenset(),
    ) -> None:
        super().__init__(parameters, {"lr": lr, "memory": memory, "weight_decay": weight_decay})
        self._steps = 0
        self._weights = [as_real(parameter.detach()) for parameter in parameters]
        shapes: dict[tuple[int, int], list[int]] = defaultdict(list)
        for i, weight in enumerate(self._weights):
            if parameters[i].ndim > 1 and weight.numel() and weight.is_contiguous():
                shapes[len(weight), weight[0].numel()].append(i)
        matrices = [i for members in shapes.values() for i in members]
        self._decaying = [self._weights[i] for i in matrices]

        order = matrices + sorted(set(range(len(parameters))) - set(matrices))
        sizes = [self._weights[i].numel() for i in order]
        self._buffers = self._weights[0].new_zeros(4, sum(sizes))
        parts = dict(zip(order, self._buffers.split(sizes, dim=1), strict=True))
        self._gradients, self._updates = (
            [parts[i][row].view(weight.shape) for i, weight in enumerate(self._weights)]
            for row in (0, 3)
        )
        # Every weight moves by about the rate. Along inputs that are not rotated, these moves add
        # up, so an output would move by the rate times their number: 65,536 on a 256 x 256 grid.
        self._paces = [
            (self._updates[i], _MAX_SIDE / 2 / columns)
            for (rows, columns), members in shapes.items()
            for i in members
            if columns > _MAX_SIDE and (rows > _MAX_SIDE or parameters[i] in dense)
        ]
        self._stacks, start = [], 0
        for (rows, columns), members in shapes.items():
            block = self._buffers[:, start : (start := start + len(members) * rows * columns)]
            self._stacks.append(_Stack(block.unflatten(1, (-1, rows, columns)), rotate))

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        # torch's own imports its compiler, which takes longer than most fits here.
        if self.param_groups:
            raise ValueError("Soap takes one group of parameters")
        self.param_groups.append(self.defaults | param_group)

    def state_dict(self) -> dict[str, Any]:
        return {
            "steps": self._steps,
            "settings": {name: self.param_groups[0][name] for name in self.defaults},
            "averages": self._buffers[1:3].clone(),  # of a view, torch saves the whole buffer
            "rotations": [(stack.moments, stack.bases) for stack in self._stacks],
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._steps = state_dict["steps"]
        self.param_groups[0] |= state_dict["settings"]
        self._buffers[1:3] = state_dict["averages"]
        for stack, own in zip(self._stacks, state_dict["rotations"], strict=True):
            stack.moments, stack.bases = deepcopy(own)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """Every parameter must have a gradient."""
        (group,) = self.param_groups
        lr, memory = group["lr"], group["memory"]
        beta1, beta2 = 1 - 1 / memory, 1 - 0.5 / memory
        self._steps += 1
        early = self._steps < 2 * memory and self._steps.bit_count() == 1
        renew, interval = early or self._steps % (2 * memory) == 0, min(memory // 2, _OBSERVE)

        torch._foreach_copy_(self._gradients, [as_real(p.grad) for p in group["params"]])
        rotated = [stack for stack in self._stacks if stack.moments]
        for stack in rotated:
            if early or self._steps % interval == 0:
                stack.observe(beta2**interval)
            stack.rotate(stack.gradient)

        gradient, momentum, variance, update = self._buffers
        momentum.lerp_(gradient, 1 - beta1)
        update.copy_(variance.mul_(beta2).addcmul_(gradient, gradient, value=1 - beta2))
        for stack in rotated:
            if len(stack.bases) == 2 and memory < _LONG_MEMORY:
                stack.smooth_variance()
        torch.div(momentum, update.sqrt_().add_(_EPSILON), out=update)
        update.clamp_(-_MAX_UPDATE, _MAX_UPDATE)

        for stack in rotated:
            stack.rotate(stack.update, back=True)
            if renew:
                stack.refresh()
        for own, pace in self._paces:
            own.mul_(pace)
        if self._decaying:
            torch._foreach_mul_(self._decaying, 1 - lr * group["weight_decay"])
        size = -lr * (1 - beta2**self._steps) ** 0.5 / (1 - beta1**self._steps)
        torch._foreach_add_(self._weights, self._updates, alpha=size)
