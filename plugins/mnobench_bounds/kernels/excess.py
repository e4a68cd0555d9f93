"""The span of a sketch on the training rows, and what limits the excess risk of a fit in it."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from torch import Tensor

from mnobench import NotApplicable
from mnobench.api import ConvexLoss, Features, KernelLayer, Loss, RidgeSolver, SketchedExpansion
from mnobench.api.structures.kernel_fit import Solution
from mnobench_bounds.kernels.ball import Ball
from mnobench_bounds.kernels.satisfiability import examine, span, trace_error

_ABSOLUTE = ConvexLoss(name="epsilon_insensitive", width=0.0)
_ROWS_PER_BLOCK = 2048
_ITERATIONS = 100


@dataclass(frozen=True, kw_only=True)
class StandardisedLoss(Loss):
    """The mean of a convex loss over a function's values, in units of each channel's spread."""

    name: ClassVar[str] = "standardised"
    convex: ConvexLoss
    features: Features
    widest: float
    """The largest possible mean absolute residual."""

    @property
    def label(self) -> str:
        return f"{self.name}_{'absolute' if self.convex == _ABSOLUTE else self.convex.name}"

    @property
    def ceiling(self) -> float:
        return self.convex.slope * self.widest

    def __call__(self, prediction: Tensor, y: Tensor) -> Tensor:
        residuals = self.features.target(prediction.double()) - self.features.target(y.double())
        return self.convex(residuals.flatten(2)).mean(2)


class Span:
    """The functions that a model's sketch spans, evaluated at the samples of a `Ball`."""

    def __init__(self, model: SketchedExpansion, ball: Ball, max_rows: int) -> None:
        self.model, self.ball = model, ball
        self.loss = _ABSOLUTE if model.loss.name == "squared" else model.loss
        self.outputs = ball.samples.y.shape[2:].numel()
        self.kappa = _kernel_sup(model)
        self.reach = ball.rho * math.sqrt(self.kappa * ball.norm_M / self.outputs)
        """No function of the ball has a greater root mean square at any input."""

        kernel, z = model.last.kernel, ball.z.flatten(0, 1)
        self._basis, self.features = span(kernel, model.sketch, z)
        self.e_S, self.quality = trace_error(kernel.diagonal(z), self.features), None
        if len(z) <= max_rows:
            gram = kernel(z, z, out=z.new_empty(len(z), len(z)))
            self.quality = examine(gram, model.sketch, self.features)
            self.e_S = min(self.e_S, self.quality.e_S)

    def _solve(self, targets: Tensor) -> Solution:
        rows = (self.features.split(_ROWS_PER_BLOCK), targets.flatten(0, 1).split(_ROWS_PER_BLOCK))
        solver = RidgeSolver(zip(*rows, strict=True), self.model.loss, self.model.last.mixing)
        return solver.solve(self.model.ridge, iterations=_ITERATIONS)

    def fit(self, targets: Tensor) -> KernelLayer:
        """Fits targets [n, U, m] with the model's loss and ridge, scaled into the ball."""
        weights = self._solve(targets).weights[0]  # in an orthonormal basis, so norms agree
        weights = weights * self.ball.rho / max(self.ball.rho, (1 + 1e-4) * weights.norm().item())
        return replace(self.model.last, weights=self.model.sketch.spread(self._basis @ weights))

    def least_loss(self, targets: Tensor) -> float:
        """A lower bound, by duality, on the training loss of every spanned function in the ball."""
        if self.model.loss.name == "squared":  # the fit minimised another loss than the bound's
            return 0.0
        solution = self._solve(targets)
        return max(0.0, solution.offset - solution.tilt * self.ball.rho) / targets.numel()

    def constants(self, reach: float, delta: float) -> dict[str, Any]:
        """The arguments of `sharp_terms`, where `reach` bounds the mean absolute residual."""
        ball, squared = self.ball, self.model.loss.name == "squared"
        return {
            "J": self.loss.slope / math.sqrt(self.outputs),
            "B": self.loss.slope * reach,
            "lam": 0.0 if squared else self.model.ridge / (len(self.features) * self.outputs),
            "norm_M": ball.norm_M,
            "trace_M": ball.trace_M,
            "kappa": self.kappa,
            "e_S": self.e_S,
            "n": len(ball.samples),
            "rho": ball.rho,
            "cost": ball.cost,
            "delta": delta,
        }


def _kernel_sup(model: SketchedExpansion) -> float:
    """kappa: a bound on k(z, z) for every possible input, not only for those drawn."""
    kernel, features = model.last.kernel, model.features
    if "linear" not in kernel.names:
        return 1.0
    if model.inner:
        raise NotApplicable("needs a bounded kernel, which a linear one on learned features is not")
    sizes = {"alpha": features.alpha_size, "u": features.u_size}
    reads = [name for name, size in sizes.items() for _ in range(size)]
    pairs = zip(kernel.names, kernel.sizes, strict=True)
    linear = [name == "linear" for name, size in pairs for _ in range(size)]
    needed = [name if counts else "" for name, counts in zip(reads, linear, strict=True)]
    sups = {name: features.sup(name) * (1 + 1e-5) if name else 0.0 for name in set(needed)}
    corner = kernel.lengths.new_tensor([sups[name] for name in needed])
    return replace(kernel, emphasis=None).diagonal(corner).item()
