"""[WS] Lemma 4.3 for trained sums of products of networks, with two covers of their class."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from torch import Tensor

from mnobench.api import Bound, BoundEstimator, Factor, Layers, Separable, Trial
from mnobench_bounds.formulas.covers import Cover, Gap, Network, ln_sensitivity
from mnobench_bounds.formulas.logs import Ledger
from mnobench_bounds.formulas.printed import ProductClass, ScalarClass
from mnobench_bounds.premises import feature_bound, slope, squared_error, zero_loss

_PROBED = 64  # operators on which Proposition 2.13 is compared with the trained networks


@dataclass(frozen=True, kw_only=True)
class Covering(BoundEstimator):
    """A certificate for the mean squared error of a sum of products of networks.

    With n operators and outputs within +-beta, with probability 1 - delta,

        risk <= 2 train + 3 eta + 5.03 beta^2 (ln N(eta / (4 beta)) + cost + ln(1 / delta)) / n.

    N is the covering number. If k of the D parameters are non-zero, it counts their possible
    positions and a grid on their values. The bound needs no held-out data, and is vacuous unless k
    is below about n / 25. `covering:expectation` is the lemma as the paper states it.
    `covering:floor` is Theorem 3.5 with no approximation error, which is not a bound.
    """

    source: ClassVar = "[WS] Lemma 4.3"

    def estimate(self, trial: Trial) -> Bound:
        model, ledger = trial.structure(Separable), Ledger()
        networks = [
            Network(
                widths=factor.layers.widths,
                X=feature_bound(trial, model.features, factor.reads),
                lipschitz=slope(factor.layers.activation),
                skip=factor.layers.skip is not None,
            )
            for factor in model.factors
        ]
        D = sum(tensor.numel() for tensor in model.tensors())
        k = _non_zeros(model.tensors())
        ledger.cost += math.log(D + 1)  # training chose k among 0..D, and k sets eta
        ln_kappa = _ln_kappa(model.tensors(), ledger)
        ln_lambda = math.log(model.features.output_scale) + ln_sensitivity(
            networks,
            ln_kappa,
            model.terms,
            theta=model.theta is not None,
            bias=model.bias is not None,
        )
        cover = Cover.sparse(D, k, ln_kappa + ln_lambda, ledger.cost + model.cost)
        facts = {"D": D, "k": k, "ln_kappa": ln_kappa, "ln_Lambda": ln_lambda}
        return _Lemma(trial).all_forms(cover, facts)


@dataclass(frozen=True, kw_only=True)
class PrintedCovering(BoundEstimator):
    """The certificate of `covering`, with the covering number of Propositions 2.13 and 3.1.

    As in the paper, each output of a network is covered as a separate network, once for every
    product that it could appear in. `covering-printed:recount` covers each output only once. K is
    the number of non-zero parameters in a network's hidden layers and in its densest output row.
    The terms also list the bounds of Proposition 2.13 on each network's output and slope, beside
    the values that the trained network reaches.
    """

    source: ClassVar = "[WS] Proposition 3.1"

    def estimate(self, trial: Trial) -> Bound:
        model, ledger = trial.structure(Separable), Ledger()
        channels, scale = trial.problem.v.channels, model.features.output_scale
        classes = [_scalar_class(trial, model, factor, ledger) for factor in model.factors]
        counts, repeats = _sharing(model, channels)
        theta = 1.0 if model.theta is None else math.exp(_ln_kappa([model.theta], ledger))
        product = ProductClass(
            factors=classes,
            counts=counts,
            coefficient=repeats * theta,
            offset=0.0 if model.bias is None else math.exp(_ln_kappa([model.bias], ledger)),
        )

        def cover(printed: bool) -> Cover:
            # The class has one output, so each channel is covered by itself.
            return Cover(
                ln_size=lambda eta: channels * product.ln_cover(eta / scale, printed=printed),
                D=channels * product.parameters(printed=printed),
                cost=ledger.cost + model.cost,
            )

        lemma, printed, once = _Lemma(trial), cover(printed=True), cover(printed=False)
        bound = lemma.all_forms(printed, {"D": printed.D, "ln_T": product.ln_T})
        terms = dict(bound.terms)
        for factor, networks in zip(model.factors, classes, strict=True):
            features = getattr(model.features, factor.reads)(trial.train.inputs[:_PROBED])
            output, gradient = _reached(factor, features)
            terms[f"K_{factor.reads}"] = networks.K
            terms[f"ln_out_{factor.reads}"] = networks.ln_out
            terms[f"reached_out_{factor.reads}"] = output
            terms[f"ln_lip_{factor.reads}"] = networks.ln_lip
            terms[f"reached_lip_{factor.reads}"] = gradient
        recount = lemma.bound(once, {"D": once.D, "ln_T": product.ln_T}, trial.delta)
        return replace(bound, terms=terms, companions={"recount": recount, **bound.companions})


class _Lemma:
    """Computes each form of the bound from a cover and the training error."""

    def __init__(self, trial: Trial) -> None:
        self.trial, self.loss = trial, squared_error(trial)
        samples = trial.clean_train
        self.train_mse = trial.losses(trial.model, samples, self.loss).mean().item()
        self.zero_mse = zero_loss(samples, self.loss)

    def all_forms(self, cover: Cover, facts: dict[str, float]) -> Bound:
        companions = {"expectation": self.bound(cover, facts, None), "floor": self.floor(cover)}
        return replace(self.bound(cover, facts, self.trial.delta), companions=companions)

    def bound(self, cover: Cover, facts: dict[str, float], delta: float | None) -> Bound:
        beta, n = self.loss.beta, len(self.trial.train)
        gap = cover.lemma_4_3(beta=beta, n=n, train_mse=self.train_mse, delta=delta)
        slack = gap.terms | {"train": self.train_mse}  # of the term 2 train, half is slack
        facts = facts | {"n": n, "cost": cover.cost, "zero_predictor": self.zero_mse}
        return replace(
            self._stated(gap, f"targets lie within +-{beta:.4g}, and inputs within their ranges"),
            kind="expectation" if delta is None else "certificate",
            terms=gap.terms | facts,
            dominant=max(slack, key=slack.__getitem__),
        )

    def floor(self, cover: Cover) -> Bound:
        y, beta, sigma = self.trial.train.y, self.loss.beta, self.trial.noise
        gap = cover.theorem_3_5(beta=beta, sigma=sigma, eps=0.0, n=len(y), points=y.numel())
        return self._stated(gap, "Theorem 3.5 with eps = 0: a floor of that bound, not of the risk")

    def _stated(self, gap: Gap, assumption: str) -> Bound:
        return Bound(
            log10=math.log10(gap.total),
            quantity="risk",
            loss=self.loss,
            kind="calculator",
            points="train",
            terms=gap.terms,
            dominant=max(gap.terms, key=gap.terms.__getitem__),
            assumptions=(assumption,),
        )


def _ln_kappa(tensors: list[Tensor], ledger: Ledger) -> float:
    return ledger(math.log(max(1.0, *(tensor.abs().max().item() for tensor in tensors))))


def _non_zeros(tensors: list[Tensor]) -> int:
    return sum(int(tensor.count_nonzero()) for tensor in tensors)


def _fullest_output(layers: Layers) -> int:
    """K: the non-zero parameters of the hidden layers, plus those of the densest output row."""
    skip = [] if layers.skip is None else [layers.skip]
    rows = torch.column_stack([layers.weights[-1], layers.biases[-1], *skip])
    hidden = _non_zeros([*layers.weights[:-1], *layers.biases[:-1]])
    return hidden + int(rows.count_nonzero(dim=1).max())


def _scalar_class(trial: Trial, model: Separable, factor: Factor, ledger: Ledger) -> ScalarClass:
    """A class of scalar networks that contains each output of a factor.

    Each such network has all the factor's hidden layers and one row of its last layer.
    """
    layers = factor.layers
    networks = ScalarClass(
        L=len(layers.weights),
        p=max(layers.widths[:-1]),
        K=_fullest_output(layers),
        kappa=math.exp(_ln_kappa(layers.tensors(), ledger)),
        X=feature_bound(trial, model.features, factor.reads),
        lam=slope(layers.activation),
        skip=layers.skip is not None,
    )
    ledger.cost += math.log(networks.slots + 1)  # training chose K among 0..slots, and K sets eta
    return networks


def _sharing(model: Separable, channels: int) -> tuple[list[int], int]:
    """How many outputs of each factor a channel uses, and how often one product is repeated."""
    chosen = [
        factor.select(torch.arange(factor.layers.widths[-1])).expand(channels, model.terms)
        for factor in model.factors
    ]
    counts = [max(len(row.unique()) for row in outputs) for outputs in chosen]
    repeats = 1
    for rows in zip(*chosen, strict=True):
        products = torch.zeros(model.terms, dtype=torch.long)
        for row in rows:  # number the distinct products, one factor at a time
            products = (products * (row.max() + 1) + row).unique(return_inverse=True)[1]
        repeats = max(repeats, int(products.bincount().max()))
    return counts, repeats


def _reached(factor: Factor, features: Tensor) -> tuple[float, float]:
    """The largest |output| on these features, and the l1 norm of its gradient in the parameters."""

    def leaf(tensor: Tensor) -> Tensor:
        return tensor.detach().requires_grad_()

    layers = factor.layers
    layers = replace(
        layers,
        weights=tuple(map(leaf, layers.weights)),
        biases=tuple(map(leaf, layers.biases)),
        skip=None if layers.skip is None else leaf(layers.skip),
    )
    largest = layers(features.flatten(0, -2)[:1024]).abs().max()
    gradients = torch.autograd.grad(largest, layers.tensors())
    return largest.item(), sum(gradient.abs().sum().item() for gradient in gradients)
