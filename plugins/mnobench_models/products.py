"""Base classes of the branch-and-trunk architectures."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor, nn

from mnobench.api import (
    MLP,
    ActivationName,
    Architecture,
    Count,
    Factor,
    Features,
    Inputs,
    Model,
    Problem,
    Samples,
    Separable,
    Training,
    Whole,
    added,
)
from mnobench_models.last_layer import LastLayer, solve
from mnobench_models.strict import Projection, Strict

_POINTS = 2048  # that the trunk's first weights are chosen on


@dataclass(frozen=True, kw_only=True)
class ProductArchitecture(Architecture):
    """The settings of a sum of products of networks: a branch on u and a trunk on x."""

    revision: ClassVar = 2

    width: Count = 64
    """Of the hidden layers. Other sizes follow it unless they are set."""
    depth: Whole | None = None
    """Hidden layers of the branch: by default 5, or 2 with `strict`. With none it is linear, which
    suits linear operators."""
    activation: ActivationName = "silu"
    """Of the branch."""
    skip: bool = True
    """Add a linear map to the branch."""
    trunk_width: Count | None = None
    """By default the same as `width`."""
    trunk_depth: Whole | None = None
    """Hidden layers of the trunk: by default 3, or 2 with `strict`."""
    trunk_activation: ActivationName = "relu"
    """Of the trunk."""
    frequencies: Whole | None = None
    """Harmonics of each axis among the features of x. By default, as many as the output nodes
    resolve well. With 0, the trunk reads x alone."""
    components: Count | None = added(None)
    """The branch reads so many principal components of u, in place of its values."""

    @property
    def plain(self) -> bool:
        """Whether the model is made of ReLU networks alone, without a skip or an output offset."""
        return False

    @property
    def depths(self) -> tuple[int, int]:
        """The hidden layers of the branch and of the trunk."""
        usual = (2, 2) if self.plain else (5, 3)
        return (
            usual[0] if self.depth is None else self.depth,
            usual[1] if self.trunk_depth is None else self.trunk_depth,
        )

    def branch(self, inputs: int, outputs: int) -> MLP:
        widths = [inputs, *[self.width] * self.depths[0], outputs]
        return MLP(widths, "relu") if self.plain else MLP(widths, self.activation, skip=self.skip)

    def trunk(self, inputs: int, outputs: int) -> MLP:
        widths = [inputs, *[self.trunk_width or self.width] * self.depths[1], outputs]
        return MLP(widths, "relu" if self.plain else self.trunk_activation)


@dataclass(frozen=True, kw_only=True)
class OperatorArchitecture(ProductArchitecture):
    """The settings of a product with a third network, on alpha."""

    search: ClassVar = {**Architecture.search, "depth": (0, 2, 5)}
    trains_theta: ClassVar[bool] = False
    reads_samples = False

    alpha_width: Count | None = None
    """By default the same as `width`."""
    alpha_depth: Whole = 2
    """Hidden layers of the network on alpha."""
    alpha_activation: ActivationName = "relu"
    """Of the network on alpha."""
    strict: Strict | None = None
    """Train inside [WS] Definition 2.1, as in `{kappa: 1, K: 500, R: 100, I: 1}`. All networks
    are then plain ReLU ones, without `skip`, and the output has no offset."""

    def __post_init__(self) -> None:
        if self.strict is None:
            return
        for name in ("activation", "alpha_activation", "trunk_activation"):
            # Saved models state the branch's default, which is "gelu" in those of format 1.
            unset = ("silu", "gelu") if name == "activation" else ()
            if getattr(self, name) not in ("relu", *unset):
                raise ValueError(f"{name}: `strict` networks are ReLU ones")
        layers = 1 + max(self.alpha_depth, *self.depths)
        if self.strict.K is not None and layers > self.strict.K:
            raise ValueError(f"strict.K: a path through {layers} layers needs as many weights")
        if self.strict.I < 1 and not self.trains_theta:
            raise ValueError("strict.I: expected at least 1, because every coefficient here is 1")

    @property
    def plain(self) -> bool:
        return self.strict is not None

    def operator(self, inputs: int, outputs: int) -> MLP:
        widths = [inputs, *[self.alpha_width or self.width] * self.alpha_depth, outputs]
        return MLP(widths, "relu" if self.plain else self.alpha_activation)

    def fit(self, model: "ProductModel", training: Training) -> None:
        project = Projection(self.strict, model.structure()) if self.strict else None
        training.minimize(model, after_step=project, state=project)


class ProductModel(Model):
    """sum_t coefficient_t(alpha, u) trunk_ct(x) + bias_c.

    The trunk runs once for each shared point, and never for each triple (alpha, u, x). Where the
    coefficients differ by channel, the channels share one trunk instead.
    """

    def __init__(
        self, problem: Problem, settings: ProductArchitecture, terms: int, *, shared: bool = False
    ) -> None:
        super().__init__()
        self.features = Features(
            problem, frequencies=settings.frequencies, components=settings.components
        )
        self.channels, self.terms, self._shared = problem.v.channels, terms, shared
        self.trunk = settings.trunk(self.features.x_size, terms * (1 if shared else self.channels))
        self.bias = None if settings.plain else nn.Parameter(torch.zeros(self.channels))

    @abstractmethod
    def coefficients(self, inputs: Inputs) -> Tensor:
        """[A, U, T], or [A, U, C, T] for a shared trunk."""

    @abstractmethod
    def structure(self) -> Separable: ...

    @abstractmethod
    def last_layer(self, inputs: Inputs) -> LastLayer:
        """The layer that gives the coefficients, with what it receives for these inputs."""

    def solve_last_layer(self, samples: Samples) -> None:
        """Solves for the last layer of the coefficients, in which the output is linear."""
        if not samples.inputs.shared:
            return
        first = samples.inputs[:1].functions(slice(1)).to(self.trunk.head.weight.device)
        if not self.last_layer(first).is_solvable(samples.y.shape[2] * self.channels):
            return
        basis = self.trunk(self.features.x(first))[0, 0]
        if self._shared:  # each channel has coefficients of its own
            basis = torch.einsum("qt,cd->qcdt", basis, torch.eye(self.channels).to(basis))
        basis = basis.reshape(samples.y.shape[2] * self.channels, -1)
        solve(self.last_layer, basis, self.bias, self.features, samples)

    def points_held(self, inputs: Inputs) -> int:
        """On shared points the trunk's features are held once, so large functions can share it."""
        usual = super().points_held(inputs)
        return min(usual, max(1024, usual // 16)) if inputs.shared else usual

    def structures(self) -> Iterable[Separable]:
        yield self.structure()

    def times_trunk(self, *factors: Factor) -> Separable:
        """The structure in which `coefficients` is the product of these factors."""
        outputs = torch.arange(self.channels * self.terms).view(self.channels, self.terms)
        trunk = Factor(reads="x", layers=self.trunk.layers(), outputs=outputs)
        return Separable(features=self.features, factors=(*factors, trunk), bias=self.bias)

    def forward(self, inputs: Inputs) -> Tensor:
        coefficients = self.coefficients(inputs)
        hidden, head = self.trunk.hidden(self.features.x(inputs)), self.trunk.head
        if inputs.shared and hidden.shape[2] <= head.in_features:
            basis = head(hidden[0, 0]).view(-1, self.terms)  # [Q * C, T] or [Q, T]
            raw = coefficients @ basis.T
            raw = raw.mT if self._shared else raw.unflatten(-1, (-1, self.channels))
        else:
            # With many points it is cheaper to fold the trunk's last layer into the coefficients.
            last = torch.column_stack([head.weight, head.bias]).unflatten(0, (-1, self.terms))
            folded = coefficients @ last.transpose(0, 1).flatten(1)
            folded = folded.view(*inputs.u.shape[:2], self.channels, -1)  # [A, U, C, W + 1]
            points = hidden[0, 0].T if inputs.shared else hidden.mT
            raw = (folded[..., :-1].contiguous() @ points + folded[..., -1:]).mT
        return self.features.output(raw if self.bias is None else raw + self.bias)


class OperatorModel(ProductModel):
    """A product model with one network on alpha and another on u."""

    operator: MLP
    branch: MLP

    def calibrate_weights(self, samples: Samples) -> None:
        """The product starts small, and so learns its leading terms first."""
        if self.bias is None:  # `strict` networks keep their small first weights
            return
        inputs, points = samples.inputs, samples.inputs.x.flatten(0, 2)
        points = points[torch.randperm(len(points))[:_POINTS]] if len(points) > _POINTS else points
        self.trunk.calibrate(self.features.x(replace(inputs, x=points[None, None])), output=0.5)
        self.operator.calibrate(self.features.alpha(inputs))
        self.branch.calibrate(self.features.u(inputs), output=0.3)
