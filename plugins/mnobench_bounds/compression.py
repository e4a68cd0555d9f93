"""Occam's bound: the union bound of [WS] Lemma 4.3, over a cover that contains the scored model."""

import math
from dataclasses import dataclass

import torch

from mnobench.api import Bound, BoundEstimator, ClippedRelL2, NonNegative, NumericalError, Trial
from mnobench.api.structures.quantised import Quantised
from mnobench_bounds.coding.weights import decode, encode
from mnobench_bounds.formulas.means import kl_inverse

_HOPELESS = 40  # with this many nats for each operator, the limit is 1 in float64


@dataclass(frozen=True, kw_only=True)
class Compression(BoundEstimator):
    """A certificate for the scored model from its training data alone, by the length of its code.

    If the model has a prefix code of `nats` nats and was trained on n operators, then with
    probability 1 - delta

        kl(mean training loss || risk) <= (nats + cost + ln(1 / delta)) / n.

    The loss is min(1, relative L2 error). The bound needs `training: {quantise: true}`, and is
    tight only if n is several hundred times the code length.
    """

    floor: NonNegative = 0.0
    """The least denominator of the relative error, as a root mean square of the target."""

    def estimate(self, trial: Trial) -> Bound:
        trial.independent_units()
        model, loss = trial.structure(Quantised), ClippedRelL2(floor=self.floor)
        losses = trial.losses(trial.model, trial.clean_train, loss)
        train, n = losses.mean().item(), len(losses)
        weights = sum(integers.numel() for integers in model.integers.values())
        non_zero = sum(int(integers.count_nonzero()) for integers in model.integers.values())
        # Each non-zero weight takes at least one bit. If that alone is hopeless, skip the coding.
        least = (non_zero + 8 * sum(t.nbytes for t in model.exact.values())) * math.log(2)
        name = "nats_at_least" if least > _HOPELESS * n else "nats"
        nats = _length(model) if name == "nats" else least
        limit = kl_inverse(train, (nats + model.cost - math.log(trial.delta)) / n)
        counts = {"weights": weights, "non_zero": non_zero, "n": n, "cost": model.cost}
        return Bound(
            log10=math.log10(limit),
            quantity="risk",
            loss=loss,
            kind="certificate",
            points="train",
            terms={"train": train, "slack": limit - train, name: nats, **counts},
            dominant="slack",
            assumptions=(
                "the architecture and its settings were chosen without the training samples",
            ),
        )


def _length(model: Quantised) -> float:
    """The length of the model's code in nats, after checking that it decodes to the model."""
    read = decode(bits := encode(model), model)
    written, found = ({**each.integers, **each.exact} for each in (model, read))
    same = written.keys() == found.keys() and read.levels == model.levels
    if not (same and all(torch.equal(written[name], found[name]) for name in written)):
        raise NumericalError("the model's code does not give the model back")
    return len(bits) * math.log(2)
