"""The model that `deep-vvrkhs` fits, and the form in which its layers are trained."""

import torch
from torch import Tensor, nn

from mnobench.api import Inputs, Kernel, KernelLayer, KernelName, Problem, whitening
from mnobench_models.kernels.machine import KernelMachine

_DAMPING = 1e-3  # added to Gram matrices before whitening, so that float32 weights stay moderate
_PACE = 0.02  # scales the centres' moves; faster moves upset large weights that cancel each other


class Stored(nn.Module):
    """A fitted inner layer. Its M is the identity, as any invertible M only rescales weights."""

    lengths: Tensor
    centres: Tensor
    weights: Tensor

    def __init__(self, name: KernelName, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.name = name
        self.register_buffer("lengths", torch.ones(inputs, dtype=torch.float64))
        self.register_buffer("centres", self.lengths.new_zeros(width, inputs))
        self.register_buffer("weights", self.lengths.new_zeros(width, outputs))

    def layer(self) -> KernelLayer:
        kernel = Kernel(names=(self.name,), sizes=(len(self.lengths),), lengths=self.lengths)
        return KernelLayer(kernel=kernel, centres=self.centres, weights=self.weights)


class DeepMachine(KernelMachine):
    def __init__(
        self, problem: Problem, name: KernelName, *, layers: int, width: int, hidden: int, rank: int
    ) -> None:
        super().__init__(problem, (hidden,))
        inputs = [self.features.alpha_size + self.features.u_size] + [hidden] * (layers - 2)
        self.stored = [Stored(name, size, width, hidden) for size in inputs]
        self.inner = nn.ModuleList(self.stored)
        self.names = (name,)
        self.centres = self.lengths.new_zeros(width, hidden)
        self.weights = self.lengths.new_zeros(width, rank)
        self.mixing = self.lengths.new_zeros(rank, self.outputs)

    def inner_layers(self) -> tuple[KernelLayer, ...]:
        return tuple(layer.layer() for layer in self.stored)

    def count_parameters(self) -> int:
        inner = sum(layer.centres.numel() + layer.weights.numel() for layer in self.stored)
        return inner + super().count_parameters()


class Trainable(nn.Module):
    """A trainable kernel layer in float32, with its weights in an initially orthonormal basis.

    Gram matrices are so ill-conditioned that gradient steps on the raw weights stall.
    """

    def __init__(self, kernel: Kernel, centres: Tensor, z: Tensor, targets: Tensor) -> None:
        """Starts as the regression of `targets` on the rows `z`."""
        super().__init__()
        damped = kernel(centres, centres) + _DAMPING * centres.new_ones(len(centres)).diag()
        basis = whitening(damped)
        features = kernel(z, centres) @ basis
        gram = features.T @ features + _DAMPING * basis.new_ones(basis.shape[1]).diag()
        self.kernel = Kernel(names=kernel.names, sizes=kernel.sizes, lengths=kernel.lengths.float())
        self.basis = basis.float()
        self._start = centres.float()
        self.moves = nn.Parameter(torch.zeros_like(self._start))
        self.weights = nn.Parameter(torch.linalg.solve(gram, features.T @ targets).float())

    def layer(self) -> KernelLayer:
        weights = self.basis @ self.weights
        centres = torch.addcmul(self._start, self.moves, self.kernel.lengths, value=_PACE)
        return KernelLayer(kernel=self.kernel, centres=centres, weights=weights)


class Composition(nn.Module):
    """The layers of a `DeepMachine` while they are trained."""

    def __init__(self, machine: DeepMachine, layers: list[Trainable], mixing: Tensor) -> None:
        super().__init__()
        self.features, self.interpolate = machine.features, machine.interpolate
        self.layers, self.mixing = layers, mixing.float()
        self._registered = nn.ModuleList(layers)

    def passes(self, inputs: Inputs) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The inputs of the first and of the last layer, |f_L|^2, and the outputs at x."""
        z = rows = self.features.alpha_u(inputs).flatten(0, 1)
        *inner, last = (layer.layer() for layer in self.layers)
        for layer in inner:
            z = layer.kernel(z, layer.centres) @ layer.weights
        both = last.kernel(torch.cat([z, last.centres]), last.centres) @ last.weights
        values, at_centres = both.split_with_sizes([len(z), len(last.centres)])
        nodal = (values @ self.mixing).view(*inputs.u.shape[:2], len(self.interpolate.nodes), -1)
        return rows, z, (at_centres * last.weights).sum(), self.interpolate(nodal, inputs.x)

    def forward(self, inputs: Inputs) -> Tensor:
        return self.features.output(self.passes(inputs)[-1])
