"""[MDNP] Corollary 1 for a trained sketched machine."""

import math
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

import torch

from mnobench import NotApplicable
from mnobench.api import (
    Bound,
    BoundEstimator,
    Inputs,
    Model,
    Positive,
    SketchedExpansion,
    Trial,
    Whole,
)
from mnobench_bounds.kernels.ball import Ball, over_signs
from mnobench_bounds.kernels.corollary import sharp_terms, sketch_excess
from mnobench_bounds.kernels.excess import Span, StandardisedLoss
from mnobench_bounds.kernels.proposition import ball_complexity
from mnobench_bounds.kernels.satisfiability import Quality
from mnobench_bounds.premises import squared_error
from mnobench_bounds.signs import average

_PLANTED_CENTRES = 64
_MAX_MEASURED = 1024  # held-out operators on which the planted excess risk is measured


@dataclass(frozen=True, kw_only=True)
class SketchBound(BoundEstimator):
    """A bound on a sketched kernel machine's excess risk over the best function of norm rho.

    For a convex J-Lipschitz loss in [0, B], with probability 1 - delta the excess is at most

        J rho (sqrt(|M| e_S) + 2 sqrt(2 kappa Tr M / n)) + lam rho^2 / 2 + gap
        + B sqrt(2 (ln(2 / delta) + cost) / n),

    where gap covers a fit that missed its minimum. The loss is the model's own, in standardised
    units; for the squared loss, which is not Lipschitz, it is the absolute error.
    """

    source: ClassVar = "[MDNP] Corollary 1"

    radius: Positive | None = None
    """rho, fixed in advance. By default the trained norm is rounded up, which adds to `cost`."""
    max_rows: Whole = 4096
    """The most training functions for which the Gram matrix is formed. The satisfiability check and
    the printed bound need it. With more functions, e_S is bounded by a trace."""
    draws: Whole = 8
    """Draws of random signs that measure the Rademacher complexity; 0 for none."""
    planted: bool = True
    """Also fit a random target from the ball, for which the excess risk can be measured."""

    def __post_init__(self) -> None:
        if self.draws == 1:
            raise ValueError("draws: expected 0, or the 2 or more that a standard error needs")

    @torch.no_grad()
    def estimate(self, trial: Trial) -> Bound:
        trial.independent_units()
        model = trial.structure(SketchedExpansion)
        beta = squared_error(trial).beta
        span = Span(model, Ball.around(model, trial, self.radius), self.max_rows)
        ball, features = span.ball, model.features
        ends = features.target(ball.z.new_tensor([[-beta], [beta]]))  # [2, C]
        # The model is clipped, but other functions of the ball are not, so B must allow for them.
        reach = span.reach + ends.abs().amax(0).mean().item()
        loss = StandardisedLoss(
            convex=span.loss, features=features, widest=ends.diff(dim=0).mean().item()
        )
        y = ball.samples.y
        train = trial.losses(trial.model, ball.samples, loss).mean().item()
        targets = features.target(y.double()).flatten(2)
        constants, above = span.constants(reach, trial.delta), train - span.least_loss(targets)

        companions = {"rademacher": self._rademacher(span, trial.seed)}
        within = f"targets lie within +-{beta:.4g}, and inputs within their declared bounds"
        bound = _bound(constants, above, loss, "the best function of norm at most rho", within)
        if span.quality is not None:
            companions["printed"] = _printed(bound, constants, span.quality)
        if self.planted and (planted := _planted(span, trial, loss)):
            companions["planted"] = planted
        facts = {"train": train, "zero_predictor": loss(torch.zeros_like(y), y).mean().item()}
        facts |= {"norm": ball.norm} | (asdict(span.quality) if span.quality else {})
        return replace(bound, terms={**facts, **bound.terms}, companions=companions)

    def _rademacher(self, span: Span, seed: int) -> Bound:
        ball, last = span.ball, span.model.last
        n, functions, _ = ball.z.shape
        features = span.features.unflatten(0, (n, functions))

        def best(i: int, signs: torch.Tensor) -> float:
            signs = signs if last.mixing is None else signs @ last.mixing.T
            return ball.rho * (features[:, i].T @ signs).norm().item() / n

        return Bound(
            log10=math.log10(ball_complexity(ball.rho, n * span.kappa, ball.trace_M, n)),
            quantity="rademacher",
            loss=None,
            kind="diagnostic",
            terms={"rho": ball.rho, "kappa": span.kappa, "trace_M": ball.trace_M, "n": n},
            assumptions=("measured on the functions of norm at most rho that the sketch spans",),
            measurement=over_signs(best, (n, functions, span.outputs), self.draws, seed),
        )


def _bound(
    constants: dict[str, Any], above: float, loss: StandardisedLoss, over: str, *assumptions: str
) -> Bound:
    """The bound for a fit in the ball whose training loss is at most `above` over the least."""
    terms = sharp_terms(**constants)
    terms["gap"] = max(0.0, above - terms["ridge"])
    return Bound(
        log10=math.log10(sum(terms.values())),
        quantity="excess_risk",
        loss=loss,
        kind="certificate",
        points="train",
        terms=terms | {key: value for key, value in constants.items() if key != "delta"},
        dominant=max(terms, key=terms.__getitem__),
        assumptions=(f"the excess is over {over}", *assumptions),
    )


def _printed(sharp: Bound, constants: dict[str, Any], quality: Quality) -> Bound:
    """Equation (13) as printed.

    It is a certificate only if the sketch is satisfiable and it is at least the sharp bound.
    """
    printed = sketch_excess(**constants, c=quality.c, delta_n_sq=quality.delta_n_sq)["printed"]
    log10 = math.log10(printed + sharp.terms["gap"])
    satisfiable = quality.isometry_defect <= 0.5
    verdict = "is satisfiable" if satisfiable else "is not satisfiable, which Corollary 1 assumes"
    return replace(
        sharp,
        log10=log10,
        kind="certificate" if satisfiable and log10 >= sharp.log10 else "diagnostic",
        terms=asdict(quality) | {"gap": sharp.terms["gap"]},
        dominant=None,
        assumptions=(*sharp.assumptions, f"the sketch {verdict}"),
    )


def _planted(span: Span, trial: Trial, loss: StandardisedLoss) -> Bound | None:
    """The bound for the same fit to a random target function of norm rho.

    The target's own risk is zero, so the fit's risk is its excess. The target's centres are
    held-out inputs, so that it lies outside the span of the sketch.
    """
    try:
        held_out = trial.holdout().inputs[: _PLANTED_CENTRES + _MAX_MEASURED]
    except NotApplicable:
        return None
    if len(held_out) < 4:
        return None
    model, ball = span.model, span.ball
    z, count = model.embed(held_out.functions(slice(1)))[:, 0], len(held_out) // 2
    centres, z = z[: min(count, _PLANTED_CENTRES)], z[min(count, _PLANTED_CENTRES) :]
    weights = torch.randn(len(centres), model.last.weights.shape[1], dtype=z.dtype)
    target = replace(model.last, centres=centres, weights=weights)
    target = replace(target, weights=weights * ball.rho / target.norm())

    targets = target(ball.z)
    noisy = trial.train[model.inner_operators :].y
    noise = model.features.target(noisy.double()) - model.features.target(ball.samples.y.double())
    fitted = span.fit(targets + noise.flatten(2))
    train = span.loss((fitted(ball.z) - targets).flatten(0, 1)[None]).mean().item()
    loss = replace(loss, widest=2 * span.reach)
    constants = span.constants(loss.widest, trial.delta)
    bound = _bound(constants, train, loss, "a planted target of norm rho")
    measurement = average(span.loss((fitted(z) - target(z))[None])[0].mean(1))
    return replace(bound, subject=_Unclipped(replace(model, last=fitted)), measurement=measurement)


class _Unclipped(Model):
    """The fit to a planted target. It is not clipped, since that target is not either."""

    def __init__(self, expansion: SketchedExpansion) -> None:
        super().__init__()
        self.features, problem = deepcopy(expansion.features), expansion.features.problem
        self.features.problem = replace(problem, v=replace(problem.v, sup=None))
        self._expansion = replace(expansion, features=self.features)

    def forward(self, inputs: Inputs) -> torch.Tensor:
        return self._expansion.evaluate(inputs)
