"""The default `resnet` against APEBench's ResNet on `ape-burgers`, by APEBench's score.

APEBench pins an exponax older than that of the extra `peers`. So install `apebench==0.1.1` and
`pytorch-optimizer` with mnobench in an environment of its own, and run this measure there.
"""

import os
from copy import deepcopy
from functools import cache, partial
from importlib.util import find_spec

import numpy as np
import torch

import mnobench
from budget import Budget
from races import Result, optimizer_for, ours, race
from timing import apart

CARD, NODES, BATCH = {"name": "ape-burgers", "n_alpha": 45, "n_validation": 16}, 160, 20
CHOICES = {
    "optimizer": ("soap", "adam"),
    "lr": (3e-3, 1e-2, 1e-3),
    "network": ("Res;26;8;relu", "Res;16;4;gelu"),  # APEBench's default, and a quicker one
    "noise": (0.003, 0.0),
    "weight_decay": (0.01,),
}


def score(prediction, y):
    """The geometric mean over the steps of the mean relative error."""
    found, true = (torch.asarray(v, copy=True).reshape(len(y), -1, NODES) for v in (prediction, y))
    errors = ((found - true).norm(dim=2) / true.norm(dim=2)).nan_to_num(1e9)
    return errors.mean(0).log().mean().exp().item()


@cache
def _compiled(network):
    """Its weights for a seed, and functions of them that are compiled once, outside any budget."""
    import apebench
    import equinox
    import jax

    def parts(seed):
        scenario, key = apebench.scenarios.difficulty.Burgers(), jax.random.PRNGKey(seed)
        net = scenario.get_neural_stepper(task_config="predict", network_config=network, key=key)
        return equinox.partition(net, equinox.is_array)

    arrays, rest = parts(0)
    tree = jax.tree.structure(arrays)

    def apply(weights, states):
        return jax.vmap(equinox.combine(jax.tree.unflatten(tree, weights), rest))(states)

    def loss(weights, states, targets, floor):
        norm = partial(jax.numpy.linalg.norm, axis=(1, 2))
        return (norm(apply(weights, states) - targets) / norm(targets).clip(min=floor)).mean()

    return lambda seed: jax.tree.leaves(parts(seed)[0]), jax.jit(apply), jax.jit(jax.grad(loss))


def resnet(seconds, seed, *, optimizer, lr, network, noise, weight_decay):
    """As ours, it reads standardised states and predicts scaled increments.

    JAX has no released SOAP, so both optimizers are torch's, and work on the same arrays.
    """
    data, rng = mnobench.dataset(CARD, seed), np.random.default_rng(seed)
    train, validation, test = map(data.samples, ("train", "validation", "test"))
    frames = torch.cat([train.inputs.u, train.y], 2).reshape(len(train), -1, 1, NODES).numpy()
    before, after = (part.reshape(-1, 1, NODES) for part in (frames[:, :-1], frames[:, 1:]))
    spread, scale = before.std(), np.sqrt(np.square(after - before).mean())
    first, apply, gradient = _compiled(network)
    weights = [np.array(leaf) for leaf in first(seed)]
    tensors = [torch.from_numpy(weight).requires_grad_() for weight in weights]

    def error(samples, weights=weights):
        states = [samples.inputs.u.reshape(-1, 1, NODES).numpy()]
        for _ in range(samples.y.shape[2] // NODES):
            states.append(states[-1] + scale * np.asarray(apply(weights, states[-1] / spread)))
        return score(np.stack(states[1:], 1), samples.y)

    def set_gradients():
        rows = rng.integers(len(before), size=BATCH)
        added = (
            noise
            * spread
            * rng.normal(size=before[rows].shape)
            * rng.integers(2, size=(BATCH, 1, 1))
        )
        states = before[rows] + added.astype("f4")
        found = gradient(
            weights, states / spread, (after[rows] - states) / scale, 0.05 * NODES**0.5
        )
        for tensor, own in zip(tensors, found, strict=True):
            tensor.grad = torch.from_numpy(np.array(own))

    set_gradients(), error(validation)
    own = optimizer_for(tensors, optimizer, lr, weight_decay)
    budget = Budget(seconds, partial(error, validation), lambda: deepcopy(weights))
    while not budget.is_over():
        set_gradients()
        own.param_groups[0]["lr"] = lr * budget.rate()
        own.step()
    return Result(budget.spent, budget.validation, error(test, budget.best))


def _on_one_core():
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # XLA starts a thread for each core
    fit = partial(ours, CARD, "resnet", error=score)
    return race("APEBench's ResNet on `ape-burgers`", resnet, CHOICES, fit)


def rows():
    if find_spec("apebench"):
        yield from apart(_on_one_core)
    else:
        yield "APEBench's ResNet on `ape-burgers`", "not run", "apebench is not installed"
