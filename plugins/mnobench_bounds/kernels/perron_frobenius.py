"""[MDNP] Proposition 1 for trained models, and a certificate where the inner layers are frozen."""

import math
from dataclasses import dataclass, replace
from statistics import fmean
from typing import ClassVar, Literal

import torch
from torch import Tensor

from mnobench import NotApplicable
from mnobench.api import (
    Bound,
    BoundEstimator,
    ClippedRelL2,
    Count,
    KernelExpansion,
    KernelLayer,
    Loss,
    NonNegative,
    Positive,
    Trial,
    Whole,
    transfer_norm,
)
from mnobench_bounds.formulas.rademacher import rademacher_risk
from mnobench_bounds.kernels.ball import Ball, correlation, over_signs
from mnobench_bounds.kernels.proposition import ball_complexity, deep_complexity
from mnobench_bounds.premises import squared_error

_MAX_FUNCTIONS = 16  # the diagnostic averages over at most this many functions of each operator
_MAX_VALUES = 2**27  # by default, no complexity is measured if that takes more kernel values
_DRAWS = 8


@dataclass(frozen=True, kw_only=True)
class PerronFrobenius(BoundEstimator):
    """The complexity of a deep vvRKHS, from the norm pf of its inner layers' transfer operators:

        Rad <= pf |f_L| sqrt(Tr(K_1 + tau I) Tr M) / n.

    pf depends on the sample, so for one trained model this is only a diagnostic. On training
    operators that the inner layers were not fitted to, Rad <= |f_L| sqrt(Tr K_L Tr M) / n, which
    gives a certificate. The certificate also applies to a kernel machine with no inner layers, or
    with a frozen network as its features.
    """

    source: ClassVar = "[MDNP] Proposition 1"

    loss: Literal["rel_l2", "mse"] = "rel_l2"
    """The loss of the certificate. `mse` needs a bound on the outputs that is known in advance."""
    floor: NonNegative = 0.0
    """For `rel_l2`: the least denominator of the error, as a root mean square of the target."""
    tau: Positive = 1e-2
    """Added to the diagonal of K_1. Fix it in advance: pf grows without limit as tau falls."""
    max_operators: Count = 512
    """The most operators that the diagnostic uses. Its time is cubic in their number."""
    draws: Whole | None = None
    """Draws of random signs that measure the complexity; 0 for none. By default 8, if that takes
    about a second."""
    steps: Whole = 0
    """Steps of gradient ascent on the inner layers, for each draw of signs in the diagnostic. With
    0, only the last layer is fitted to the signs, in closed form."""

    def __post_init__(self) -> None:
        if self.draws == 1:
            raise ValueError("draws: expected 0, or the 2 or more that a standard error needs")
        if self.floor and self.loss != "rel_l2":
            raise ValueError("floor: it needs `loss: rel_l2`")

    @torch.no_grad()
    def estimate(self, trial: Trial) -> Bound:
        model = trial.structure(KernelExpansion)
        layers = [layer for layer in model.inner if isinstance(layer, KernelLayer)]
        deep = 0 < len(layers) == len(model.inner)
        try:
            certificate = self._certificate(model, trial)
        except NotApplicable as reason:
            if not deep:
                raise
            diagnostic = self._diagnostic(model, layers, trial)
            return replace(
                diagnostic, assumptions=(*diagnostic.assumptions, f"a certificate {reason}")
            )
        if not deep:
            return certificate
        diagnostic = self._diagnostic(model, layers, trial)
        return replace(certificate, companions={**certificate.companions, "eq14": diagnostic})

    def _draws(self, n: int) -> int:
        return _DRAWS * (_DRAWS * n**2 <= _MAX_VALUES) if self.draws is None else self.draws

    def _certificate(self, model: KernelExpansion, trial: Trial) -> Bound:
        ball = Ball.around(model, trial)
        loss = squared_error(trial) if self.loss == "mse" else ClippedRelL2(floor=self.floor)
        n, functions, _ = ball.z.shape
        outputs = ball.samples.y.shape[2:].numel()
        diagonal = model.last.kernel.diagonal(ball.z)
        complexity = ball_complexity(ball.rho, diagonal.sum().item() / functions, ball.trace_M, n)
        # Contraction allows each sample its own slope, so one small target does not set all slopes.
        slopes = self._slopes(loss, ball.samples.y) * model.features.output_scale
        J = ((slopes.square() * diagonal).sum() / diagonal.sum() / outputs).sqrt().item()
        if not math.isfinite(J):
            raise NotApplicable("needs a `floor`, because a target is zero everywhere")
        train = trial.losses(trial.model, ball.samples, loss).mean().item()
        terms = rademacher_risk(
            train_loss=train,
            rademacher=complexity,
            J=J,
            B=loss.ceiling,
            n_alpha=n,
            cost=ball.cost,
            delta=trial.delta,
        )
        risk = terms.pop("risk")
        facts = {"n": n, "norm": ball.norm, "rho": ball.rho, "trace_M": ball.trace_M}
        rademacher = Bound(
            log10=math.log10(complexity),
            quantity="rademacher",
            loss=None,
            kind="diagnostic",
            terms=facts,
            assumptions=(
                "the class is all last layers of norm at most rho, on frozen inner layers",
            ),
            measurement=over_signs(
                lambda i, signs: ball.rho * correlation(model.last, ball.z[:, i], signs).item(),
                (n, functions, outputs),
                self._draws(n),
                trial.seed,
            ),
            ceiling=loss.ceiling / (2 * math.sqrt(2) * J),  # beyond it, no risk bound can follow
        )
        unit = trial.problem.unit
        frozen = f"the inner layers saw {model.inner_operators:,} other {unit}s, and none of these"
        zero = loss(torch.zeros(()), ball.samples.y).mean().item()
        return Bound(
            log10=math.log10(risk),
            quantity="risk",
            loss=loss,
            kind="certificate",
            points="train",
            terms=terms | facts | {"J": J, "cost": ball.cost, "zero_predictor": zero},
            dominant=max(("complexity", "confidence"), key=terms.__getitem__),
            assumptions=(frozen if model.inner else "there are no inner layers, so pf is 1",),
            companions={"rademacher": rademacher},
        )

    def _slopes(self, loss: Loss, y: Tensor) -> Tensor:
        """[n, U]: the Lipschitz constant of each function's loss, in the root-mean-square norm."""
        sizes = y.double().square().mean((2, 3)).sqrt()
        if self.loss == "mse":
            return torch.full_like(sizes, loss.lipschitz(y))
        return 1 / sizes.clamp(min=self.floor)

    def _diagnostic(self, model: KernelExpansion, inner: list[KernelLayer], trial: Trial) -> Bound:
        inputs = trial.train.inputs[: self.max_operators].functions(slice(_MAX_FUNCTIONS))
        x, z, last = model.rows(inputs), model.embed(inputs), model.last
        n, functions, _ = x.shape
        norm, trace_M = max(last.norm(), 1e-300), last.spectrum.sum().item()
        try:
            parts = [
                deep_complexity(inner[0].kernel(a, a), last.kernel(b, b), self.tau, norm, trace_M)
                for a, b in zip(x.unbind(1), z.unbind(1), strict=True)
            ]
        except torch.linalg.LinAlgError:
            raise NotApplicable(
                "needs a larger `tau`: K_1 + tau I is singular to rounding"
            ) from None
        means = {name: fmean(part[name] for part in parts) for name in parts[0]}
        outputs = trial.problem.v.size * trial.problem.v.channels

        def best(i: int, signs: Tensor) -> float:
            return parts[i]["pf_norm"] * norm * self._fit_signs(inner, last, x[:, i], signs)

        return Bound(
            log10=math.log10(means.pop("eq14")),
            quantity="rademacher",
            loss=None,
            kind="diagnostic",
            terms=means | {"last_norm": norm, "trace_M": trace_M, "tau": self.tau, "n": n},
            dominant="pf_norm",
            assumptions=(
                "the class is all networks with at most the trained pf |f_L| on this sample",
                "the measured complexity is a lower estimate",
            ),
            measurement=over_signs(best, (n, functions, outputs), self._draws(n), trial.seed),
        )

    @torch.enable_grad()
    def _fit_signs(
        self, inner: list[KernelLayer], last: KernelLayer, x: Tensor, signs: Tensor
    ) -> float:
        """The best correlation with the signs that ascent finds in networks with pf |f_L| = 1."""
        first = inner[0].kernel(x, x)

        def value(weights: list[Tensor]) -> Tensor:
            z = x
            for layer, own in zip(inner, weights, strict=True):
                z = replace(layer, weights=own)(z)
            return correlation(last, z, signs) / transfer_norm(last.kernel(z, z), first, self.tau)

        weights = [layer.weights.clone().requires_grad_(self.steps > 0) for layer in inner]
        best, rate = value(weights), 1e-3
        for _ in range(self.steps):
            gradients = torch.autograd.grad(best, weights, retain_graph=True)
            moved = [
                (w + rate * w.norm() * torch.nan_to_num(g / g.norm())).detach().requires_grad_()
                for w, g in zip(weights, gradients, strict=True)
            ]
            if (reached := value(moved)) > best:
                weights, best, rate = moved, reached, 2 * rate
            else:
                rate /= 4
        return best.item()
