"""Keeping networks inside the class of [WS] Definition 2.1 while they train."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mnobench.api import Count, Factor, Layers, NotApplicable, Positive, Separable, Settings


@dataclass(frozen=True, kw_only=True)
class Strict(Settings):
    """The constants of [WS] Definitions 2.1 and 2.10. They hold after every training step.

    Each output of a network counts as one scalar network, which consists of all hidden layers and
    that output's row of the last layer.
    """

    kappa: Positive = 1.0
    """The largest magnitude of a weight or bias."""
    K: Count | None = None
    """The most non-zero weights and biases in a scalar network. By default, no limit."""
    R: Positive | None = None
    """A bound on each output, proven by interval arithmetic over all inputs within their declared
    bounds. By default, only what kappa implies."""
    I: Positive = 1.0  # noqa: E741
    """The largest magnitude of a coefficient theta."""


class Projection:
    """Moves the weights of a model into the class, in place. Call it without gradients."""

    def __init__(self, limits: Strict, model: Separable) -> None:
        self._limits, self._model = limits, model
        self._pruned = {tensor: torch.zeros_like(tensor) for tensor in model.tensors() if limits.K}
        self._reach = {factor: self._input_bound(factor) for factor in model.factors if limits.R}

    def _input_bound(self, factor: Factor) -> float:
        try:
            return self._model.features.sup(*factor.reads.split("_"))
        except NotApplicable as reason:
            raise NotApplicable(f"`strict.R` {reason}") from None

    def __call__(self) -> None:
        limits = self._limits
        for factor in self._model.factors:
            if limits.K is not None:
                self._prune(factor.layers, limits.K)
            for tensor in factor.layers.tensors():
                tensor.clamp_(-limits.kappa, limits.kappa)
            if limits.R is not None:
                shrink = (limits.R / output_bounds(factor.layers, self._reach[factor])).clamp(max=1)
                factor.layers.weights[-1].mul_(shrink[:, None])
                factor.layers.biases[-1].mul_(shrink)
        if self._model.theta is not None:
            self._model.theta.clamp_(-limits.I, limits.I)

    def state_dict(self) -> list[Tensor]:
        return list(self._pruned.values())

    def load_state_dict(self, state: list[Tensor]) -> None:
        self._pruned = dict(zip(self._pruned, state, strict=True))

    def _prune(self, layers: Layers, K: int) -> None:
        """Keep the K largest entries. Each layer gets a share of K, so that none is emptied.

        Updates to pruned entries are accumulated, so an entry returns if its gradient persists.
        """
        pairs = list(zip(layers.weights, layers.biases, strict=True))
        sizes = [w.numel() + len(b) for w, b in pairs[:-1]] + [layers.widths[-2] + 1]
        for (weight, bias), share in zip(pairs, _shares(K, sizes), strict=True):
            dense = torch.column_stack([t + self._pruned[t] for t in (weight, bias)])
            rows = dense if weight is layers.weights[-1] else dense.view(1, -1)
            largest = rows.abs().topk(share, sorted=False).indices
            kept = torch.zeros_like(rows).scatter_(1, largest, rows.gather(1, largest))
            for tensor, columns in ((weight, slice(-1)), (bias, -1)):
                tensor.copy_(kept.view_as(dense)[:, columns])
                torch.sub(dense[:, columns], tensor, out=self._pruned[tensor])


def _shares(total: int, sizes: list[int]) -> list[int]:
    """Split `total` evenly, passing on what the small layers cannot use."""
    shares = {}
    for done, layer in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[layer] = min(sizes[layer], total // (len(sizes) - done))
        total -= shares[layer]
    return [shares[layer] for layer in range(len(sizes))]


def output_bounds(layers: Layers, X: float) -> Tensor:
    """A bound on each |output| of a plain ReLU network, for inputs within +-X."""
    centre = layers.weights[0].new_zeros(layers.widths[0])
    radius = centre + X
    for depth, (weight, bias) in enumerate(zip(layers.weights, layers.biases, strict=True)):
        if depth:
            low, high = (centre - radius).relu(), (centre + radius).relu()
            centre, radius = (high + low) / 2, (high - low) / 2
        centre, radius = weight @ centre + bias, weight.abs() @ radius
    return centre.abs() + radius
