"""[MDNP] equation 3: the networks whose layers are bounded Koopman operators."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Annotated, ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from mnobench.api import (
    Activation,
    Architecture,
    Count,
    Features,
    NonNegative,
    NotApplicable,
    Positive,
    Problem,
    Training,
    Whole,
)
from mnobench_models.mlp import NodalModel

_MAX_CONDITION = 1e4  # well inside what float32 can tell from a singular matrix


@dataclass(frozen=True, kw_only=True)
class Koopman(Architecture):
    """g(W_L act(... act(W_1 z + b_1) ...) + b_L) on the sensors z of (alpha, u).

    Every W_l is injective, so no layer is narrower than the input, and the activation has a slope
    bounded away from zero. The head g(z) = A z exp(-|z|^2 / radius^2) gives the values on the
    output nodes and has a finite Sobolev norm. The paper's own g is a multiple of one fixed
    vector, which cannot fit functions.
    """

    from_scratch = True
    reads_samples = False
    search: ClassVar = {**Architecture.search, "depth": (2, 3, 4)}

    width: Count = 128
    """The width of every layer. It is raised to the number of inputs if that is larger."""
    depth: Whole = 3
    """Hidden layers, each with an activation."""
    activation: Literal["leaky_softplus", "sine"] = "leaky_softplus"
    """a z + (1 - a) (softplus z - ln 2), or z + a sin z. ReLU and tanh are not admissible."""
    a: Annotated[Positive, Field(lt=1)] | None = None
    """The parameter a of the activation. The default, 0.1 or for `sine` 0.9, makes the activation's
    least slope 0.1."""
    head: Literal["window", "linear"] = "window"
    """The `koopman` bound needs the window, and `koopman-split` the linear head."""
    radius: Positive | None = None
    """The radius of the window, by default 4 sqrt(width). A smaller radius lowers the bound."""
    singular_values: tuple[Positive, Positive] | None = None
    """[low, high]: clamp the singular values of every W_l to this range after each step. That is
    the paper's class with C = high and D = low^inputs. If unset, the condition number of each W_l
    is limited to 1e4 once, after training."""
    penalty: NonNegative = 0.0
    """Adds this multiple of the logarithm of the bound of [MDNP] Lemma 1 to the loss."""
    max_inputs: Count = 4096
    """Decline problems with more sensor values: the weights grow with their square."""

    def __post_init__(self) -> None:
        if self.singular_values and self.singular_values[0] > self.singular_values[1]:
            raise ValueError("singular_values: expected [low, high] with low <= high")
        if self.head == "linear" and (self.penalty or self.radius):
            raise ValueError("`penalty` and `radius` need `head: window`")

    def build(self, problem: Problem) -> NodalModel:
        features = Features(problem)
        inputs = features.alpha_size + features.u_size
        if inputs > self.max_inputs:
            raise NotApplicable(
                f"injective layers on {inputs:,} inputs take {inputs**2:,} weights each; "
                "raise `max_inputs` to allow that"
            )
        width = max(self.width, inputs)
        activation = Activation(
            self.activation, self.a or (0.9 if self.activation == "sine" else 0.1)
        )
        if self.head == "linear":
            model = NodalModel(problem, [width] * self.depth, activation)
        else:
            radius = self.radius or 4 * math.sqrt(width)
            model = NodalModel(problem, [width] * (self.depth + 1), activation, radius=radius)
        for weight in injective_weights(model):
            nn.init.orthogonal_(weight)
        return model

    def fit(self, model: NodalModel, training: Training) -> None:
        limits = self.singular_values
        training.minimize(
            model,
            penalty=(lambda: self.penalty * ln_bound(model)) if self.penalty else None,
            after_step=partial(_clamp_spectra, model, limits) if limits else None,
            state=model,
        )
        if limits is None:
            _clamp_spectra(model, None)


def injective_weights(model: NodalModel) -> tuple[Tensor, ...]:
    """The weight matrices that must be injective: all except a linear head."""
    weights = model.network.layers().weights
    return weights[:-1] if model.matrix is None else weights


def ln_bound(model: NodalModel) -> Tensor:
    """The logarithm of the bound of Lemma 1, less the terms that do not depend on the weights:

    ln |A|_F + sum_l (s_(l-1) ln max(1, |W_l|) - ln det(W_l^T W_l) / 4).

    The Sobolev order s starts just above half the number of inputs, and rises by a half for each
    dimension that a layer adds.
    """
    assert model.matrix is not None
    weights = injective_weights(model)
    total, order = model.matrix.norm().log(), weights[0].shape[1] // 2 + 1
    for weight in weights:
        logs = torch.linalg.svdvals(weight).log()
        total = total + order * logs[0].clamp(min=0) - logs.sum() / 2
        order += math.ceil((weight.shape[0] - weight.shape[1]) / 2)
    return total


@torch.no_grad()
def _clamp_spectra(model: NodalModel, limits: tuple[float, float] | None) -> None:
    """Move each weight to the nearest matrix whose singular values lie within the limits."""
    for weight in injective_weights(model):
        left, values, right = torch.linalg.svd(weight, full_matrices=False)
        wanted = values.clamp(*limits) if limits else values.clamp(min=values[0] / _MAX_CONDITION)
        weight.addmm_(left * (wanted - values), right)
