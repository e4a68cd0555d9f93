"""`multigrid` against neuraloperator's FNO on `fno-darcy`, with nine tuning runs for each."""

from copy import deepcopy
from functools import partial
from itertools import count

import torch

import mnobench
from budget import Budget
from mnobench.api import Features
from mnobench_training.losses import H1, RelL2
from races import Result, optimizer_for, ours, race
from timing import apart, rel_l2

CARD = {"name": "fno-darcy", "n_validation": 25}  # of four functions each
OWN_CHOICES = {
    "fold": (4, 8, 2),
    "cycles": (1, 2),
    "width": (24, 16),
    "lr": (1e-2, 2e-2, 5e-3),
    "batch": (4, 2),
    "loss": ("rel_l2", "h1"),
    "checks": (1,),
}
CHOICES = {
    "optimizer": ("soap", "adam"),
    "loss": ("rel_l2", "h1"),
    "lr": (1e-2, 3e-3, 3e-2),
    "width": (16, 32),
    "modes": (16, 32),
    "channel_mlp": (False, True),
    "batch": (2, 4),
    "weight_decay": (0.01,),
}


def fno(seconds, seed, *, optimizer, loss, lr, width, modes, channel_mlp, batch, weight_decay):
    from neuralop.models import FNO

    data = mnobench.dataset(CARD, seed)
    train, validation, test = map(data.samples, ("train", "validation", "test"))
    features, grid = Features(data.problem), data.problem.v.grid
    features.calibrate(validation)
    loss = {"rel_l2": RelL2, "h1": H1}[loss]().prepared(train, data.problem.v)
    torch.manual_seed(seed)
    net = FNO((modes, modes), 1, 1, width, use_channel_mlp=channel_mlp)

    def forward(inputs):
        # It is padded here, since the package's own padding gives an odd size, with slow FFTs.
        u = torch.nn.functional.pad(features.u(inputs).reshape(-1, 1, *grid), (0, 11, 0, 11))
        raw = net(u)[..., : grid[0], : grid[1]]
        return features.output(raw.reshape(*inputs.u.shape[:2], -1, 1))

    @torch.no_grad()
    def error(samples):
        return rel_l2(torch.cat([forward(part.inputs) for part in samples.chunks(4)]), samples.y)

    def real(tensor):  # neither optimizer takes complex weights
        return torch.view_as_real(tensor).flatten(-2) if tensor.is_complex() else tensor

    weights = [real(parameter.detach()).requires_grad_() for parameter in net.parameters()]
    own = optimizer_for(weights, optimizer, lr, weight_decay)
    budget = Budget(seconds, partial(error, validation), lambda: deepcopy(weights))
    for rows in (rows for _ in count() for rows in torch.randperm(len(train)).split(batch)):
        some = train[rows]
        value = loss.per_batch(forward(some.inputs), some, None).mean()
        gradients = torch.autograd.grad(value, list(net.parameters()))
        for weight, gradient in zip(weights, gradients, strict=True):
            weight.grad = real(gradient).contiguous()
        own.param_groups[0]["lr"] = lr * budget.rate()
        own.step()
        if budget.is_over():
            break
    for weight, best in zip(weights, budget.best, strict=True):
        weight.detach().copy_(best.detach())
    return Result(budget.spent, budget.validation, error(test))


def rows():
    sides = fno, CHOICES, partial(ours, CARD, "multigrid"), OWN_CHOICES
    yield from apart(race, "neuraloperator's FNO on `fno-darcy`", *sides)
