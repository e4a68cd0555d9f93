"""The RKHS ball that both kernel bounds use, and the measurement of its Rademacher complexity."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from mnobench import NotApplicable
from mnobench.api import (
    Interpolator,
    KernelExpansion,
    KernelLayer,
    Measurement,
    Samples,
    Streams,
    Trial,
)
from mnobench_bounds.formulas.logs import Ledger
from mnobench_bounds.signs import average

_LEAST_NORM = 2.0**-10  # smaller norms are rounded up to this, since zero is not on the grid


@dataclass(frozen=True, kw_only=True, eq=False)
class Ball:
    """The functions of RKHS norm at most rho that the last layer can be, on frozen inner layers.

    The inner layers do not depend on `samples`, so those can be used to bound the risk.
    """

    samples: Samples
    """The training operators that the inner layers were not fitted to, without noise."""
    z: Tensor
    """[n, U, d]: the inputs of the last layer for those samples."""
    norm: float
    """The RKHS norm of the trained last layer."""
    rho: float
    cost: float
    """The union-bound cost, in nats, of choosing rho and the kernel from the data."""
    trace_M: float
    norm_M: float

    @classmethod
    def around(cls, model: KernelExpansion, trial: Trial, rho: float | None = None) -> Self:
        """A ball that contains the model. Without `rho`, its radius is the rounded-up norm."""
        samples = trial.clean_train[model.inner_operators :]
        if len(samples) == 0:
            raise NotApplicable(
                f"needs {trial.problem.unit}s that did not train the inner layers: "
                "set the model's `inner_share` below 1"
            )
        x, nodes = samples.inputs.x, Interpolator(model.features.problem.v).nodes
        if x.shape[2:] != nodes.shape or not torch.equal(x, nodes.expand_as(x)):
            raise NotApplicable("needs the training targets of every function on the output nodes")
        norm, ledger = model.last.norm(), Ledger(cost=model.cost)
        if rho is None:
            rho = math.exp(ledger(math.log(max(norm, _LEAST_NORM))))
        elif norm > rho:
            raise NotApplicable(f"the model's norm is {norm:.4g}, above the `radius` {rho:g}")
        spectrum = model.last.spectrum
        return cls(
            samples=samples,
            z=model.embed(samples.inputs),
            norm=norm,
            rho=rho,
            cost=ledger.cost,
            trace_M=spectrum.sum().item(),
            norm_M=spectrum.max().item(),
        )


def correlation(last: KernelLayer, z: Tensor, signs: Tensor) -> Tensor:
    """sup of sum_i <signs_i, f(z_i)> / n over the unit ball: sqrt(Tr(signs^T K signs M)) / n."""
    signs = signs if last.mixing is None else signs @ last.mixing.T
    fitted = KernelLayer(kernel=last.kernel, centres=z, weights=signs)(z)
    return (fitted * signs).sum().clamp(min=0).sqrt() / len(z)


def over_signs(
    best: Callable[[int, Tensor], float], shape: tuple[int, int, int], draws: int, seed: int
) -> Measurement | None:
    """The mean of best(function, signs [n, m]) over draws, for samples of shape (n, U, m).

    Each draw takes one function of every operator, because only operators are independent.
    """
    if draws == 0:
        return None
    n, functions, outputs = shape
    streams = (Streams.seeded(seed, "signs", draw) for draw in range(draws))
    values = [
        best(draw % functions, (rng.uniform(n, outputs) - 0.5).sign())
        for draw, rng in enumerate(streams)
    ]
    return average(torch.tensor(values, dtype=torch.float64))
