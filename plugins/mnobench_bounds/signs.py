"""Estimates a Rademacher complexity by fitting random signs with networks of the same class.

Gradient ascent does not reach the supremum. The result is therefore a lower estimate, which makes a
bound look looser than it is.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from mnobench.api import LayerStack, Loss, Measurement, Samples, Streams
from mnobench.api.data import select

Projection = Callable[[int, Tensor, Tensor], Tensor]
"""Maps (layer index, matrix [W b], trained matrix) to a matrix within the trained norms."""


def matrices(stack: LayerStack) -> list[Tensor]:
    """[W b] of each layer, and [A 0] of a window."""
    pairs = list(zip(stack.layers.weights, stack.layers.biases, strict=True))
    if stack.window is not None:
        pairs.append((stack.window.matrix, stack.window.matrix.new_zeros(len(stack.window.matrix))))
    return [torch.column_stack(pair).detach() for pair in pairs]


def _with_matrices(stack: LayerStack, joined: list[Tensor]) -> LayerStack:
    affine = joined[: len(stack.layers.weights)]
    weights, biases = tuple(A[:, :-1] for A in affine), tuple(A[:, -1] for A in affine)
    window = stack.window and replace(stack.window, matrix=joined[-1][:, :-1])
    layers = replace(stack.layers, weights=weights, biases=biases)
    return replace(stack, layers=layers, window=window)


def within(A: Tensor, size: Tensor, limit: Tensor) -> Tensor:
    """Scales A down where its norm `size` exceeds `limit`."""
    return A * torch.where(size > limit, limit / size, 1.0)


def measure_complexity(
    stack: LayerStack,
    samples: Samples,
    project: Projection,
    *,
    loss: Loss | None,
    draws: int,
    steps: int,
    seed: int,
) -> Measurement:
    """Estimates the complexity of the outputs at the nodes or, if `loss` is given, of that loss.

    Each draw takes one function of every operator, because only operators are independent.
    """
    values = []
    for draw in range(draws):
        rng = Streams.seeded(seed, "signs", draw)
        column = int(rng.integers(below=samples.y.shape[1]))
        chosen = select(samples, functions=slice(column, column + 1))
        outputs = partial(_outputs, stack, chosen, loss)
        values.append(_fit_signs(outputs, matrices(stack), project, rng, steps))
    return average(torch.tensor(values, dtype=torch.float64))


def average(values: Tensor) -> Measurement:
    """The mean of independent values, with its standard error."""
    spread, mean = torch.std_mean(values)
    return Measurement(value=mean.item(), stderr=spread.item() / math.sqrt(len(values)))


def _outputs(stack: LayerStack, chosen: Samples, loss: Loss | None, joined: list[Tensor]) -> Tensor:
    network = _with_matrices(stack, joined)
    if loss is not None:
        return loss(network.evaluate(chosen.inputs), chosen.y)
    z = network.layers(network.features.alpha_u(chosen.inputs))
    return z if network.window is None else network.window(z)


def _fit_signs(
    outputs: Callable[[list[Tensor]], Tensor],
    trained: list[Tensor],
    project: Projection,
    rng: Streams,
    steps: int,
) -> float:
    """The best correlation with one draw of signs that projected gradient ascent reaches.

    The trained network's correlation is subtracted. It has mean zero, so this only lowers the
    variance.
    """
    signs = (rng.uniform(*outputs(trained).shape) - 0.5).sign().float()
    current, correlations = trained, []
    for step in range(steps + 1):
        current = [A.detach().requires_grad_() for A in current]
        correlation = (signs * outputs(current)).sum() / len(signs)
        correlations.append(correlation.item())
        if step == steps:
            break
        gradients = torch.autograd.grad(correlation, current)
        rate = 1 - step / steps
        with torch.no_grad():
            moves = [
                torch.nan_to_num(g / g.norm()) * A.norm()
                for g, A in zip(gradients, trained, strict=True)
            ]
            current = [project(i, A + rate * moves[i], trained[i]) for i, A in enumerate(current)]
    return max(filter(math.isfinite, correlations)) - correlations[0]
