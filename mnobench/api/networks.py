"""Multilayer perceptrons: a module to train, and a plain description for bounds to read."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

ActivationName = Literal["relu", "tanh", "silu", "gelu", "sine", "leaky_softplus"]

_SPREAD = 0.8  # of a hidden unit's input over the data, after `MLP.calibrate`

_FUNCTIONS: dict[str, Callable[[Tensor, float], Tensor]] = {
    "relu": lambda z, _: functional.relu(z),
    "tanh": lambda z, _: torch.tanh(z),
    "silu": lambda z, _: functional.silu(z),
    "gelu": lambda z, _: functional.gelu(z),
    "sine": lambda z, a: z + a * torch.sin(z),
    "leaky_softplus": lambda z, a: a * z + (1 - a) * (functional.softplus(z) - math.log(2)),
}


@dataclass(frozen=True)
class Activation:
    """An activation that is zero at zero.

    `sine` is z + a sin z and `leaky_softplus` is a z + (1 - a) (softplus z - ln 2), for a in
    (0, 1). The others ignore a.
    """

    name: ActivationName = "relu"
    a: float = 0.5

    def __call__(self, z: Tensor) -> Tensor:
        return _FUNCTIONS[self.name](z, self.a)

    @property
    def lipschitz(self) -> float:
        return {"silu": 1.1, "gelu": 1.13, "sine": 1 + self.a}.get(self.name, 1.0)


@dataclass(frozen=True, kw_only=True, eq=False)
class Layers:
    """The function W_L act(... act(W_1 z + b_1) ...) + b_L + skip z."""

    weights: tuple[Tensor, ...]
    biases: tuple[Tensor, ...]
    activation: Activation
    skip: Tensor | None = None

    @property
    def widths(self) -> list[int]:
        """From the input to the output."""
        return [self.weights[0].shape[1], *(len(weight) for weight in self.weights)]

    def tensors(self) -> list[Tensor]:
        return [*self.weights, *self.biases, *([] if self.skip is None else [self.skip])]

    def __call__(self, z: Tensor) -> Tensor:
        out = z
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            out = (self.activation(out) if depth else out) @ weight.T + bias
        return out if self.skip is None else out + z @ self.skip.T


class MLP(nn.Module):
    """Affine layers of the given widths, from input to output, with activations between them.

    `skip` adds a linear map from the input straight to the output.
    """

    def __init__(
        self,
        widths: Sequence[int],
        activation: Activation | ActivationName = "gelu",
        *,
        skip: bool = False,
    ) -> None:
        super().__init__()
        self.activation = Activation(activation) if isinstance(activation, str) else activation
        *inner, self.head = (nn.Linear(*pair) for pair in itertools.pairwise(widths))
        self.inner = nn.ModuleList(inner)
        self.skip = nn.Linear(widths[0], widths[-1], bias=False) if skip and inner else None

    @torch.no_grad()
    def calibrate(self, z: Tensor, *, output: float = 1.0) -> None:
        """Draws new first weights that suit the typical inputs `z` [..., inputs].

        Each unit of the first layer looks along a random mixture of those inputs, so it starts
        blind to directions in which they do not vary. Every hidden layer is then centred and
        scaled to the range where its activation bends. The last layer and `skip` are multiplied
        by `output`. Call it from `Model.calibrate_weights`.
        """
        z = z.flatten(0, -2)
        for depth, layer in enumerate(self.inner):
            assert isinstance(layer, nn.Linear)
            mean, weight = z.mean(0), layer.weight
            if depth == 0:
                weight = torch.randn(len(weight), len(z)).to(z) @ (z - mean)
            if (z - mean).abs().max() <= 1e-4 * z.abs().max():
                break  # the inputs are all alike, and say nothing about scales
            layer.weight.copy_(weight * (_SPREAD / ((z - mean) @ weight.T).square().mean().sqrt()))
            layer.bias.normal_(0, _SPREAD / 2).sub_(layer.weight @ mean)
            z = self.activation(layer(z))
        for parameter in (*self.head.parameters(), *(self.skip.parameters() if self.skip else ())):
            parameter.mul_(output)

    def hidden(self, z: Tensor) -> Tensor:
        """What the last layer, `head`, receives."""
        for layer in self.inner:
            z = self.activation(layer(z))
        return z

    def forward(self, z: Tensor) -> Tensor:
        out = self.head(self.hidden(z))
        return out if self.skip is None else out + self.skip(z)

    def layers(self) -> Layers:
        """The description that structures hold. It shares the module's parameters."""
        affine = [layer for layer in (*self.inner, self.head) if isinstance(layer, nn.Linear)]
        return Layers(
            weights=tuple(layer.weight for layer in affine),
            biases=tuple(layer.bias for layer in affine),
            activation=self.activation,
            skip=None if self.skip is None else self.skip.weight,
        )
