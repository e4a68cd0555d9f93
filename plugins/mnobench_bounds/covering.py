"""[WS] Lemma 4.3 for trained models, with a cover of their parameters."""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from mnobench import NotApplicable
from mnobench.api import Bound, BoundEstimator, ClippedMSE, Separable, Trial
from mnobench_bounds.formulas.covers import Network, lemma_4_3, ln_parameter_cover, ln_sensitivity
from mnobench_bounds.formulas.logs import Rounded


@dataclass(frozen=True, kw_only=True)
class Covering(BoundEstimator):
    """A certificate for the mean squared error of a sum of products of networks.

    With D parameters, n operators and outputs within +-beta, with probability 1 - delta,

        risk <= 2 train + 3 eta + 5.03 beta^2 (ln N(eta / (4 beta)) + cost + ln(1 / delta)) / n.

    It needs no held-out data, and is vacuous unless D is below about n / 25.
    """

    source: ClassVar = "[WS] Lemma 4.3"

    def estimate(self, trial: Trial) -> Bound:
        trial.independent_units()
        model = trial.structure(Separable)
        beta = trial.problem.v.sup
        if not beta:
            raise NotApplicable("needs a bound on the outputs that is known in advance")
        networks = [
            Network(
                widths=factor.layers.widths,
                X=model.features.sup(*factor.reads.split("_")),
                lipschitz=factor.layers.activation.lipschitz,
                skip=factor.layers.skip is not None,
            )
            for factor in model.factors
        ]
        D = sum(tensor.numel() for tensor in model.tensors())
        kappa = Rounded.up(math.log(max(1.0, *(t.abs().max().item() for t in model.tensors()))))
        ln_lambda = math.log(model.features.output_scale) + ln_sensitivity(
            networks,
            kappa.ln,
            model.terms,
            theta=model.theta is not None,
            bias=model.bias is not None,
        )
        loss = ClippedMSE(beta=beta)
        losses = trial.losses(trial.model, trial.clean_train, loss)
        gap = lemma_4_3(
            partial(ln_parameter_cover, D, kappa.ln + ln_lambda),
            D=D,
            beta=beta,
            n=len(losses),
            train_mse=losses.mean().item(),
            cost=kappa.cost + model.cost,
            delta=trial.delta,
        )
        parts = {"train": gap.train, "resolution": gap.resolution, "complexity": gap.complexity}
        return Bound(
            log10=math.log10(gap.total),
            quantity="risk",
            loss=loss,
            kind="certificate",
            points="train",
            terms=parts | {"D": D, "n": len(losses), "ln_kappa": kappa.ln, "ln_Lambda": ln_lambda},
            dominant=max(parts, key=parts.__getitem__),
            assumptions=(
                f"targets lie within +-{beta:.4g}, and inputs within their declared bounds",
            ),
        )
