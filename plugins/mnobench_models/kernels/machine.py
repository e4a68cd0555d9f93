"""The model that every kernel architecture fits."""

import operator
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Any, get_args

import torch
from pydantic import Field
from torch import Tensor

from mnobench import NotApplicable
from mnobench.api import (
    Architecture,
    Features,
    Inputs,
    Interpolator,
    Kernel,
    KernelExpansion,
    KernelLayer,
    KernelName,
    Layers,
    Model,
    Positive,
    Problem,
    Samples,
)

NAMES: tuple[KernelName, ...] = get_args(KernelName)

Share = Annotated[Positive, Field(le=1)]


class _Raw(Features):
    """Features that leave the values as they are, apart from clipping the outputs."""

    def __init__(self, problem: Problem) -> None:
        alpha, u = (
            replace(space, ranges=tuple(replace(bounds, log=False) for bounds in space.ranges))
            for space in (problem.alpha, problem.u)
        )
        super().__init__(replace(problem, alpha=alpha, u=u))

    def calibrate(self, samples: Samples) -> None:
        pass


class KernelMachine(Model):
    """A `KernelExpansion` whose tensors are buffers, with shapes that fitting decides."""

    lengths: Tensor
    centres: Tensor
    weights: Tensor
    mixing: Tensor
    emphasis: Tensor

    def __init__(
        self, problem: Problem, sizes: tuple[int, ...] | None = None, *, standardise: bool = True
    ) -> None:
        """`sizes` gives the input size of each kernel factor: by default, alpha's and u's."""
        super().__init__()
        self.interpolate = Interpolator(problem.v)  # declines outputs without fixed nodes
        self.features = Features(problem) if standardise else _Raw(problem)
        self.sizes = sizes or (self.features.alpha_size, self.features.u_size)
        self.outputs = problem.v.size * problem.v.channels
        self.names: tuple[KernelName, ...] = tuple("gaussian" for _ in self.sizes)
        self.ridge, self.cost, self.inner_operators = 0.0, 0.0, 0
        columns = sum(self.sizes)
        self.register_buffer("lengths", torch.ones(columns, dtype=torch.float64))
        self.register_buffer("centres", self.lengths.new_zeros(1, columns))
        self.register_buffer("weights", self.lengths.new_zeros(1, self.outputs))
        for name in ("mixing", "emphasis"):
            self.register_buffer(name, self.lengths.new_zeros(0))  # empty for the identity
        self._last: tuple[list[Tensor], KernelLayer] | None = None

    def get_extra_state(self) -> Tensor:
        numbers = [self.ridge, self.cost, self.inner_operators, *map(NAMES.index, self.names)]
        return torch.tensor(numbers, dtype=torch.float64)

    def set_extra_state(self, state: Tensor) -> None:
        self.ridge, self.cost, inner_operators, *names = state.tolist()
        self.inner_operators, self._last = int(inner_operators), None
        self.names = tuple(NAMES[int(index)] for index in names)

    @property
    def kernel(self) -> Kernel:
        emphasis = self.emphasis if self.emphasis.numel() else None
        return Kernel(names=self.names, sizes=self.sizes, lengths=self.lengths, emphasis=emphasis)

    def adopt(self, layer: KernelLayer) -> None:
        """Make `layer` the last layer."""
        self.names, self.lengths = layer.kernel.names, layer.kernel.lengths
        self.centres, self.weights = layer.centres, layer.weights
        self.mixing, self.emphasis = (
            self.lengths.new_zeros(0) if matrix is None else matrix
            for matrix in (layer.mixing, layer.kernel.emphasis)
        )

    def inner_layers(self) -> tuple[KernelLayer | Layers, ...]:
        return ()

    def last_layer(self) -> KernelLayer:
        """The last layer. It is cached, as preparing its centres can cost more than a batch."""
        tensors = [self.lengths, self.emphasis, self.centres, self.weights, self.mixing]
        if self._last is None or not all(map(operator.is_, tensors, self._last[0])):
            mixing = self.mixing if self.mixing.numel() else None
            layer = KernelLayer(
                kernel=self.kernel, centres=self.centres, weights=self.weights, mixing=mixing
            )
            self._last = (tensors, layer)
        return self._last[1]

    def expansion(self) -> KernelExpansion:
        return KernelExpansion(
            features=self.features,
            inner=self.inner_layers(),
            last=self.last_layer(),
            inner_operators=self.inner_operators,
            cost=self.cost,
        )

    def forward(self, inputs: Inputs) -> Tensor:
        return self.expansion().evaluate(inputs)

    def structures(self) -> Iterable[KernelExpansion]:
        yield self.expansion()

    def count_parameters(self) -> int:
        stored = (self.centres, self.weights, self.mixing, self.emphasis)
        return sum(map(Tensor.numel, stored)) + super().count_parameters()

    def rows(self, samples: Samples) -> Tensor:
        """The input [N, d] of the last layer, with one row for each function."""
        with torch.no_grad():
            return self.expansion().embed(samples.inputs).flatten(0, 1)

    def check_nodes(self, samples: Samples) -> None:
        require_nodes(samples, self.interpolate.nodes)

    def targets(self, y: Tensor) -> Tensor:
        """Targets [..., S, C] on the nodes as standardised rows [N, m]."""
        return self.features.target(y.double()).reshape(-1, self.outputs)


class MachineArchitecture(Architecture):
    """An architecture whose model is a `KernelMachine`."""

    shared_points = True

    def restore(self, problem: Problem, state: Mapping[str, Tensor]) -> Model:
        model: Any = self.build(problem)
        for name in dict(model.named_buffers(recurse=False)).keys() & state.keys():
            setattr(model, name, state[name])
        model.load_state_dict(state)
        return model


def require_nodes(samples: Samples, nodes: Tensor) -> None:
    x = samples.inputs.x
    if x.shape[2:] != nodes.shape or not torch.equal(x, nodes.expand_as(x)):
        raise NotApplicable("needs the targets of every function on the same nodes")


def input_columns(problem: Problem) -> int:
    return sum(space.size * space.channels for space in (problem.alpha, problem.u))


def split_operators(samples: Samples, share: float) -> tuple[Samples, Samples]:
    """Splits the operators into a first `share` for the inner layers, and the rest.

    With a share of 1, both parts hold all operators.
    """
    if share == 1:
        return samples, samples
    if len(samples) < 2:
        raise NotApplicable("needs two or more training operators for an `inner_share` below 1")
    count = min(max(1, round(share * len(samples))), len(samples) - 1)
    return samples[:count], samples[count:]


def spread(z: Tensor) -> float:
    """The root mean square distance of rows from their mean; 1 if they are all the same."""
    return z.var(0, correction=0).sum().sqrt().item() or 1.0
