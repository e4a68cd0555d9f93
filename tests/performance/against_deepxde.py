"""The default `mno` against DeepXDE's MIONet, which gets our features, loss and schedule."""

import contextlib
import io
import os
from copy import deepcopy
from functools import partial

import torch

import mnobench
from budget import Budget
from mnobench.api import Features
from races import Result, optimizer_for, ours, race
from timing import apart, rel_l2

CHOICES = {
    "optimizer": ("soap", "adam"),
    "width": (128, 64),
    "lr": (1e-2, 2e-2, 3e-3),
    "weight_decay": (0.01, 0.1),
    "depth": (4, 3),
    "activation": ("gelu", "silu"),
}


def mionet(card, seconds, seed, *, optimizer, width, lr, weight_decay, depth, activation):
    os.environ["DDE_BACKEND"] = "pytorch"
    import deepxde as dde

    data = mnobench.dataset(card, seed)
    train, validation, test = map(data.samples, ("train", "validation", "test"))
    features = Features(data.problem, frequencies=None)
    features.calibrate(validation)

    def arrays(samples):
        inputs = samples.inputs
        alpha = features.alpha(inputs).repeat_interleave(inputs.u.shape[1], dim=0)
        parts = alpha, features.u(inputs).flatten(0, 1), features.x(inputs)[0, 0]
        return tuple(part.numpy() for part in parts), samples.y.flatten(0, 1)[..., 0].numpy()

    dde.config.set_random_seed(seed)
    (x, y), checked = arrays(train), arrays(validation)
    widths = ([part.shape[1], *[width] * depth] for part in x)
    net = dde.nn.MIONetCartesianProd(*widths, activation, "Glorot normal")
    net.apply_output_transform(lambda _, raw: features.output(raw[..., None])[..., 0])
    model = dde.Model(dde.data.QuadrupleCartesianProd(x, y, *checked), net)
    floor = 0.05 * torch.from_numpy(y).square().sum(1).mean().sqrt()

    def error(samples):
        with torch.no_grad():
            return rel_l2(net(tuple(map(torch.from_numpy, arrays(samples)[0]))), samples.y)

    class Stop(dde.callbacks.Callback):
        def on_epoch_end(self):
            model.stop_training = budget.is_over()

    own = optimizer_for(list(net.parameters()), optimizer, lr, weight_decay)
    budget = Budget(seconds, partial(error, validation), lambda: deepcopy(net.state_dict()))
    with contextlib.redirect_stdout(io.StringIO()):
        model.compile(
            own,
            loss=lambda y, got: ((got - y).norm(dim=1) / y.norm(dim=1).clamp(min=floor)).mean(),
            decay=("lambda", lambda _: budget.rate()),
        )
        model.train(iterations=10**9, batch_size=256, display_every=10**9, callbacks=[Stop()])
    net.load_state_dict(budget.best)
    return Result(budget.spent, budget.validation, error(test))


def rows(cards=("heat-burgers", "green")):
    for card in cards:
        sides = partial(mionet, card), CHOICES, partial(ours, card, "mno")
        yield from apart(race, f"DeepXDE's MIONet on `{card}`", *sides)
