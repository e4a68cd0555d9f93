"""The norm bounds that [MDNP] claims to improve on."""

import math
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.linalg import matrix_norm

from mnobench import NotApplicable
from mnobench_bounds.formulas.logs import Ledger
from mnobench_bounds.formulas.norms import frobenius_terms, ln_dudley, spectral_terms
from mnobench_bounds.premises import slope
from mnobench_bounds.signs import within
from mnobench_bounds.stacks import Complexity, Network, StackBound


@dataclass(frozen=True, kw_only=True)
class Frobenius(StackBound):
    """A certificate from the product of the Frobenius norms of a ReLU network's L layers.

    With m outputs and S the sum of |x|^2 + 1 over n inputs,

        Rad <= sqrt(m S) (1 + sqrt(2 (L - 1) ln 2 + 2)) prod |A_l|_F / n.
    """

    def complexity(self, network: Network) -> Complexity:
        stack, ledger = network.stack, Ledger()
        homogeneous = stack.layers.activation.name == "relu" or len(network.layers) == 1
        if stack.window is not None or not homogeneous:
            raise NotApplicable("needs a ReLU network with a linear head")
        factors = frobenius_terms(network.layers, S=_squares(network), n=network.n, round_up=ledger)
        return Complexity(factors=factors, cost=ledger.cost, project=_keep_frobenius)


@dataclass(frozen=True, kw_only=True)
class Spectral(StackBound):
    """A certificate from the product of spectral norms (Bartlett, Foster and Telgarsky).

    It takes any activation, and a window as one more layer, so it applies to the same networks as
    the Koopman bounds. `spectral:rademacher` is the complexity of the loss, not of the outputs.
    """

    def complexity(self, network: Network) -> Complexity:
        layers, ledger = network.stack.layers, Ledger()
        factors = spectral_terms(
            network.layers,
            S=_squares(network),
            J=network.J / network.B,
            # z exp(-|z|^2 / r^2) is zero at zero and 1-Lipschitz, so a window adds nothing here.
            ln_slopes=(len(layers.weights) - 1) * math.log(slope(layers.activation)),
            round_up=ledger,
        )
        ln_Z = sum(factors.values())
        # Show the mean over the inputs, or their sum would always be named as the loosest term.
        factors["ln_inputs"] -= math.log(network.n) / 2
        ln_rademacher = math.log(network.B) + ln_dudley(ln_Z, network.n)
        factors["ln_chaining"] = ln_rademacher - sum(factors.values())
        project = partial(_keep_spectral, len(network.layers) - 1)
        return Complexity(factors=factors, cost=ledger.cost, project=project, of_loss=True)


def _squares(network: Network) -> float:
    """S, averaged over the choice of one function for each operator.

    The average suffices because both bounds are concave in S.
    """
    samples, features = network.trial.train, network.stack.features
    chunks = samples.chunks(max(1, 2**20 // (samples.inputs.u[0].numel() + 1)))
    total = sum(features.alpha_u(chunk.inputs).double().square().sum().item() for chunk in chunks)
    return total / samples.y.shape[1] + network.n


def _keep_frobenius(layer: int, A: Tensor, trained: Tensor) -> Tensor:
    return within(A, A.norm(), trained.norm())


def _keep_spectral(last: int, layer: int, A: Tensor, trained: Tensor) -> Tensor:
    A = within(A, A.norm(dim=1).sum(), trained.norm(dim=1).sum())
    if layer == last:
        return within(A, matrix_norm(A, 2), matrix_norm(trained, 2))
    # With the row that passes the constant on, the norm is convex in A and is 1 at A = 0.
    row = torch.eye(A.shape[1])[-1:]
    excess, allowed = (matrix_norm(torch.cat([M, row]), 2) - 1 for M in (A, trained))
    return within(A, excess, allowed.clamp(min=0))
