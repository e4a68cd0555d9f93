"""The Koopman bounds of [MDNP] on trained networks."""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor

from mnobench import NotApplicable
from mnobench.api import Activation
from mnobench_bounds.formulas.activations import Smooth
from mnobench_bounds.formulas.affine import widths
from mnobench_bounds.formulas.koopman import ln_ball, possible_splits, sobolev_terms, split_terms
from mnobench_bounds.formulas.logs import Ledger
from mnobench_bounds.formulas.sobolev import MAX_ORDER, is_injective, orders
from mnobench_bounds.premises import feature_bound, slope
from mnobench_bounds.signs import within
from mnobench_bounds.stacks import Complexity, Network, StackBound


@dataclass(frozen=True, kw_only=True)
class Koopman(StackBound):
    """A certificate from the Sobolev norm of a network with injective layers and a window head.

    That norm is at most rho = |g| prod_l G_l max(1, |W_l|)^s det(W_l^T W_l)^(-1/4) |K_act|, and
    so Rad <= rho sqrt(kappa m / n), which `koopman:rademacher` sets against a measurement.
    """

    source: ClassVar = "[MDNP] Lemma 1"

    def complexity(self, network: Network) -> Complexity:
        window, (*layers, head) = network.stack.window, network.layers
        if window is None:
            raise NotApplicable("needs a window head: a linear one has no finite Sobolev norm")
        activation = _smooth(network.stack.layers.activation)
        if activation is None and len(layers) > 1:
            raise NotApplicable("needs the activation sine or leaky_softplus")
        d = widths(layers)
        if orders(d)[-1] > MAX_ORDER:
            raise NotApplicable(f"needs layers of at most {2 * MAX_ORDER - 2:,} units")
        for number, layer in enumerate(layers, start=1):
            if not is_injective(layer.W):
                raise NotApplicable(f"needs injective layers, but layer {number} is not")
        if not head.W.any():
            raise NotApplicable("needs a head that is not zero")
        factors, ledger = sobolev_terms(layers, head.W, window.radius, activation), Ledger()
        ln_rho = sum(factors.values())
        factors["ln_rounding"] = ledger(ln_rho) - ln_rho
        factors["ln_ball"] = ln_ball(d[0], len(head.W), network.n)
        return Complexity(
            factors=factors,
            cost=ledger.cost,
            project=partial(_keep_spectra, len(layers)),
            facts={"ln_sobolev_norm": ln_rho},
        )


@dataclass(frozen=True, kw_only=True)
class KoopmanSplit(StackBound):
    """A certificate from Koopman's bound on the first k layers, and row sums on the others.

    This is mnobench's replacement for Theorem 1 of [MDNP], whose equation 7 cannot be computed. It
    follows step 8 of that proof, and peels the upper layers as Remark 1 proposes. It takes the best
    k, and adds the cost of that choice. k = 0 has no Koopman layer, and is a plain product of
    norms. k > 1 needs the activation sine or leaky_softplus.
    """

    def complexity(self, network: Network) -> Complexity:
        stack, layers = network.stack, network.layers
        if stack.window is not None:
            raise NotApplicable("needs a linear head")
        activation = _smooth(stack.layers.activation)
        at = partial(
            split_terms,
            layers,
            X=feature_bound(network.trial, stack.features, "alpha_u"),
            slope=slope(stack.layers.activation),
            activation=activation,
            n=network.n,
        )
        # Injectivity depends on the data, so the cost counts every split that the shapes allow.
        splits = possible_splits(widths(layers), smooth=activation is not None)
        ledgers = {k: Ledger() for k in splits if all(is_injective(A.W) for A in layers[:k])}
        factors = {k: at(k, round_up=ledger) for k, ledger in ledgers.items()}
        totals = {k: sum(terms.values()) for k, terms in factors.items()}
        best = min(totals, key=totals.__getitem__)
        return Complexity(
            factors=factors[best],
            cost=ledgers[best].cost + math.log(len(splits)),
            project=partial(_keep_row_sums, best),
            facts={"split": best} | {f"ln_split_{k}": total for k, total in totals.items()},
        )


def _smooth(activation: Activation) -> Smooth | None:
    slope(activation)
    if activation.name == "sine" or activation.name == "leaky_softplus":
        return Smooth(activation.name, activation.a)
    return None


def _keep_spectra(depth: int, layer: int, A: Tensor, trained: Tensor) -> Tensor:
    """Projects a layer onto the trained singular values, or the head onto the trained norm.

    Biases are not constrained.
    """
    if layer == depth:
        return within(A, A.norm(), trained.norm())
    left, _, right = torch.linalg.svd(A[:, :-1], full_matrices=False)
    return torch.column_stack([left * torch.linalg.svdvals(trained[:, :-1]) @ right, A[:, -1]])


def _keep_row_sums(split: int, layer: int, A: Tensor, trained: Tensor) -> Tensor:
    if layer < split:
        return trained
    sums, limit = A[:, :-1].abs().sum(1, keepdim=True), trained[:, :-1].abs().sum(1).max()
    bias = trained[:, -1].abs().max()
    return torch.column_stack([within(A[:, :-1], sums, limit), A[:, -1].clamp(-bias, bias)])
