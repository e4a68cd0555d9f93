"""The base class of bounds on one plain network. It turns a complexity into a certificate."""

import math
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Literal

import torch
from scipy.special import logsumexp

from mnobench import NotApplicable
from mnobench.api import (
    Bound,
    BoundEstimator,
    ClippedRelL2,
    Count,
    Interpolator,
    LayerStack,
    Loss,
    Measurement,
    NonNegative,
    Trial,
    Whole,
)
from mnobench_bounds.formulas.affine import Affine, chain
from mnobench_bounds.formulas.logs import LN10
from mnobench_bounds.formulas.rademacher import ln_contraction, ln_risk_terms
from mnobench_bounds.premises import squared_error, target_blocks, zero_loss
from mnobench_bounds.signs import Projection, matrices, measure_complexity

_DRAWS = 4
_OVERHEAD = 10_000  # multiply-adds that take as long as handling one operator
_MAX_WORK = 2e8  # by default, no complexity is measured if a step takes more multiply-adds


@dataclass(frozen=True, kw_only=True, eq=False)
class Network:
    """A trained network, with the facts about its data and loss that the bounds need."""

    trial: Trial
    stack: LayerStack
    layers: list[Affine]
    """The layers in float64. A window's matrix comes last, as a layer with no bias."""
    n: int
    J: float
    """The Lipschitz constant of the loss in the Euclidean norm of the network's outputs."""
    B: float
    """The largest value of the loss."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Complexity:
    """A bound on the empirical Rademacher complexity of a class that contains the network."""

    factors: dict[str, float]
    """The logarithms of the bound's factors, which add up to the logarithm of the bound."""
    cost: float
    """The union-bound cost, in nats, of choosing the class from the trained weights."""
    project: Projection
    """Maps a layer back into the class, for measuring the complexity."""
    of_loss: bool = False
    """Whether it is the complexity of the loss, and not of the outputs."""
    facts: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class StackBound(BoundEstimator):
    """A certificate from a bound Rad on the Rademacher complexity, which a subclass computes:

    risk <= train + 2 sqrt(2) J Rad + 3 B sqrt((ln(2 / delta) + cost) / (2 n)).
    """

    loss: Literal["mse", "rel_l2"] = "mse"
    """The loss of the certificate. `mse` needs a bound on the outputs that is known in advance."""
    floor: NonNegative = 0.0
    """For `rel_l2`: the least denominator of the error, as a root mean square of the target."""
    draws: Whole | None = None
    """Draws of random signs that measure the complexity; 0 for none. By default 4, if that takes
    about a second."""
    steps: Count = 20
    """Steps of gradient ascent for each draw of signs."""

    def __post_init__(self) -> None:
        if self.draws == 1:
            raise ValueError("draws: expected 0, or the 2 or more that a standard error needs")
        if self.floor and self.loss != "rel_l2":
            raise ValueError("floor: it needs `loss: rel_l2`")

    @abstractmethod
    def complexity(self, network: Network) -> Complexity: ...

    def estimate(self, trial: Trial) -> Bound:
        stack = trial.structure(LayerStack)
        if stack.layers.skip is not None:
            raise NotApplicable("needs a network with no skip connection")
        loss = squared_error(trial) if self.loss == "mse" else ClippedRelL2(floor=self.floor)
        joined = [A.double().numpy() for A in matrices(stack)]
        network = Network(
            trial=trial,
            stack=stack,
            layers=chain([A[:, :-1] for A in joined], [A[:, -1] for A in joined]),
            n=len(trial.train),
            J=_lipschitz(trial, stack, loss),
            B=loss.ceiling,
        )
        complexity = self.complexity(network)
        ln_rademacher = sum(complexity.factors.values())
        ln_to_loss = 0.0 if complexity.of_loss else ln_contraction(network.J)
        rademacher = Bound(
            log10=ln_rademacher / LN10,
            quantity="rademacher",
            loss=loss if complexity.of_loss else None,
            kind="diagnostic",
            terms=complexity.factors | complexity.facts,
            dominant=max(complexity.factors, key=complexity.factors.__getitem__),
            assumptions=("the measured complexity is a lower estimate",),
            measurement=self._measure(network, complexity, loss),
            ceiling=network.B / 2 / math.exp(ln_to_loss),  # beyond it, no risk bound can follow
        )

        train = trial.losses(trial.model, trial.clean_train, loss).mean().item()
        cost = complexity.cost + stack.cost
        logs = ln_risk_terms(
            train_loss=train,
            ln_loss_complexity=ln_to_loss + ln_rademacher,
            B=network.B,
            n=network.n,
            cost=cost,
            delta=trial.delta,
        )
        terms = {
            "train": train,
            "log10_complexity": logs["complexity"] / LN10,
            "confidence": math.exp(logs["confidence"]),
            "n": network.n,
            "cost": cost,
            "J": network.J,
            "zero_predictor": zero_loss(trial.clean_train, loss),
        }
        return Bound(
            log10=float(logsumexp(list(logs.values()))) / LN10,
            quantity="risk",
            loss=loss,
            kind="certificate",
            points="train",
            terms=terms,
            dominant="log10_complexity"
            if logs["complexity"] > logs["confidence"]
            else "confidence",
            assumptions=("samples lie within their declared ranges",),
            companions={"rademacher": rademacher},
        )

    def _measure(self, network: Network, complexity: Complexity, loss: Loss) -> Measurement | None:
        draws = self.draws
        if draws is None:
            # Memory traffic dominates for tiny networks, and projections for few operators.
            per_operator = _OVERHEAD + sum(A.W.size for A in network.layers)
            projections = sum(10 * A.W.size * min(A.W.shape) for A in network.layers)
            work = network.n * per_operator + projections
            draws = _DRAWS if work <= _MAX_WORK else 0
        if draws == 0:
            return None
        return measure_complexity(
            network.stack,
            network.trial.clean_train,
            complexity.project,
            loss=loss if complexity.of_loss else None,
            draws=draws,
            steps=self.steps,
            seed=network.trial.seed,
        )


def _lipschitz(trial: Trial, stack: LayerStack, loss: Loss) -> float:
    """J, the Lipschitz constant of the loss on the training sample.

    An empirical complexity depends on no other samples. The rows of the interpolation matrix sum to
    1, so its squared norm is at most the greatest total weight that one node gets from the query
    points of a function.
    """
    samples, space = trial.clean_train, stack.features.problem.v
    interpolate, x, weight = Interpolator(space), samples.inputs.x, 0.0
    for points in x.split(max(1, 2**20 // (x.shape[1] * (x.shape[2] + space.size)))):
        nodal = torch.zeros(*points.shape[:2], space.size, 1, requires_grad=True)
        (totals,) = torch.autograd.grad(interpolate(nodal, points).sum(), nodal)
        weight = max(weight, totals.max().item())
    stretch = math.sqrt(weight / samples.y.shape[2:].numel())
    J = max(map(loss.lipschitz, target_blocks(samples))) * stack.features.output_scale * stretch
    if not math.isfinite(J):
        raise NotApplicable("needs a `floor`, because a target is zero everywhere")
    return J
