"""[MDNP] section 5: a composition of functions from vector-valued kernel spaces."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, ClassVar, Literal

import torch
from pydantic import Field
from scipy.optimize import brentq
from torch import Tensor

from mnobench.api import (
    ConvexLoss,
    Count,
    Kernel,
    KernelLayer,
    NonNegative,
    NotApplicable,
    Positive,
    Problem,
    RidgeSolver,
    Samples,
    Training,
    added,
    objective_17,
    transfer_norm,
    whitening,
)
from mnobench_models.kernels import matrices
from mnobench_models.kernels.composition import Composition, DeepMachine, Trainable
from mnobench_models.kernels.limit import Limit, norm_in
from mnobench_models.kernels.machine import MachineArchitecture, Share, split_operators, spread
from mnobench_models.kernels.shallow import thinned

_START_ROWS = 2048  # the most functions that the layers are initialised on
_PROBES = 32  # operators of a batch on which the Perron-Frobenius norm is taken
_DIRECTIONS = {"both": slice(5), "smaller": slice(3), "larger": slice(2, 5), "none": slice(2, 3)}


@dataclass(frozen=True, kw_only=True)
class DeepVVRKHS(MachineArchitecture):
    """f_L o ... o f_1, each a kernel expansion with trained centres, on objective (17):

        mean squared error + lambda1 |P_(L-1) ... P_1| + lambda2 |f_L|,

    in standardised units, and with the m outputs divided by sqrt(m). The Perron-Frobenius norm is
    taken on the span of each batch. The last layer is then solved exactly for each refinement of
    its output matrix M (Remark 3), and the one with the least validation error is kept.
    """

    from_scratch = True
    search: ClassVar = {"training.lr": (3e-3, 1e-2, 3e-2), "length": (1.0, 1.4, 2.0)}

    layers: Annotated[Count, Field(ge=3)] = 3
    """The number of layers L, including the last one."""
    width: Count = 64
    """Centres in each layer."""
    hidden: Count = 32
    """The dimension of the spaces between layers."""
    kernel: Literal["gaussian", "matern32", "matern52"] = "gaussian"
    """The kernel of every layer."""
    length: Positive = 1.4
    """The length scale of each kernel, as a multiple of the initial spread of its inputs."""
    lambda1: NonNegative = 1e-6
    """The weight of the Perron-Frobenius norm."""
    lambda2: NonNegative = 1e-6
    """The weight of the last layer's norm."""
    tau: Positive = 1e-2
    """Added to the diagonal of the first Gram matrix in the Perron-Frobenius norm."""
    rank: Count = 32
    """The rank of M before refinement. M is the square root of the second-moment matrix of the
    validation targets, cut to its leading directions."""
    refine: Literal["both", "smaller", "larger", "none"] = "both"
    """Which refinements to try: two smaller matrices against overfitting, and two larger ones,
    up to the identity, against underfitting."""
    inner_share: Share = 1.0
    """The share of the operators that train the inner layers. If it is below 1, `perron-frobenius`
    gives a certificate from the remaining operators. The last layer is always fitted to all."""
    radius: Positive | None = added(None)
    """An upper limit on the last layer's norm, as the bounds measure it. The exact solve raises its
    ridge until the limit is met."""

    def build(self, problem: Problem) -> DeepMachine:
        outputs = problem.v.size * problem.v.channels
        sizes = {"layers": self.layers, "width": self.width, "hidden": self.hidden}
        # Build at the largest refinement with a stored M, so that all fit a parameter budget.
        widest = self.rank * (4 if self.refine in ("both", "larger") else 1)
        return DeepMachine(problem, self.kernel, **sizes, rank=min(widest, outputs))

    def resized(self, width: int) -> "DeepVVRKHS":
        return replace(self, width=width, rank=min(self.rank, max(1, width // 2)))

    def fit(self, model: DeepMachine, training: Training) -> None:
        if model.inner_operators:  # it has been fitted before
            raise NotApplicable("cannot use `start_from`: its layers start from a fit to the data")
        for samples in (training.samples, training.validation):
            model.check_nodes(samples)
        inner, _ = split_operators(training.samples, self.inner_share)
        outputs = model.targets(thinned(training.validation, 1024).y)
        chain = matrices.refinements(outputs, self.rank)
        mixing = chain[2]
        assert mixing is not None
        network = self._start(model, thinned(inner, _START_ROWS), mixing)
        recipe = replace(training.recipe, precision="float32")  # distances need all its digits
        replace(training, samples=inner, recipe=recipe).minimize(
            network, objective=lambda batch: self._objective(network, batch), state=network
        )
        *layers, last = (layer.layer() for layer in network.layers)
        for stored, layer in zip(model.stored, layers, strict=True):
            stored.lengths.copy_(layer.kernel.lengths)
            stored.centres.copy_(layer.centres.detach())
            stored.weights.copy_(layer.weights.detach())
        model.lengths, model.centres = last.kernel.lengths.double(), last.centres.detach().double()
        model.inner_operators = len(inner)
        self._refine(model, training, chain[_DIRECTIONS[self.refine]])

    def _start(self, model: DeepMachine, samples: Samples, mixing: Tensor) -> Composition:
        """Initial layers. The inner ones pass on principal components, and the last is a fit."""
        z = model.expansion().rows(samples.inputs).flatten(0, 1)
        # Scale alpha and u separately, or a few parameters would be swamped by many sensors.
        parts = z.split([model.features.alpha_size, model.features.u_size], dim=1)
        scales = torch.cat([part.new_full(part.shape[1:], spread(part)) for part in parts])
        centred = (z - z.mean(0)) / scales
        components = centred @ torch.linalg.svd(centred, full_matrices=False).Vh[: self.hidden].T
        hidden = torch.nn.functional.pad(components, (0, self.hidden - components.shape[1]))
        last = model.targets(samples.y) @ torch.linalg.pinv(mixing)

        layers = []
        for depth in range(self.layers):
            lengths = self.length * spread(z / scales) * scales
            kernel = Kernel(names=(self.kernel,), sizes=(z.shape[1],), lengths=lengths)
            centres = z[torch.randperm(max(len(z), self.width))[: self.width] % len(z)]
            targets = last if depth == self.layers - 1 else hidden
            layers.append(Trainable(kernel, centres, z, targets))
            z, scales = layers[-1].layer()(z.float()).detach().double(), z.new_ones(self.hidden)
        return Composition(model, layers, mixing)

    def _objective(self, network: Composition, batch: Samples) -> Tensor:
        rows, z, square, values = network.passes(batch.inputs)
        error = (values - network.features.target(batch.y)).square().mean()
        norm = (square.clamp(min=1e-12) / network.mixing.shape[1]).sqrt()
        pf = error.new_zeros(())
        if self.lambda1:
            probes = slice(0, _PROBES * batch.y.shape[1], batch.y.shape[1])
            rows, z = rows[probes], z[probes]
            first, last = network.layers[0].kernel(rows, rows), network.layers[-1].kernel(z, z)
            pf = transfer_norm(last, first, self.tau)
        return objective_17(error, pf, norm, self.lambda1, self.lambda2)

    def _refine(self, model: DeepMachine, training: Training, chain: list[Tensor | None]) -> None:
        kernel, centres = model.kernel, model.centres
        basis = whitening(kernel(centres, centres))
        pieces = training.samples.chunks(max(1, 4096 // training.samples.y.shape[1]))
        blocks = ((kernel(model.rows(p), centres) @ basis, model.targets(p.y)) for p in pieces)
        solver = RidgeSolver(blocks, ConvexLoss())
        # (17) times N m / 2 is half the sum of squares plus this times |f_L|.
        weight = self.lambda2 * training.samples.ids.numel() * math.sqrt(model.outputs) / 2
        inside = partial(Limit(self.radius).fit, norm_in(model.last_layer()))

        def solve(mixed: RidgeSolver, ridge: float) -> Tensor:
            return basis @ mixed.least_squares(ridge)[0]

        fits = []
        for mixing in chain:
            mixed = solver.mixed(mixing)
            _, weights = inside(partial(solve, mixed), _shrinking(mixed, weight))
            layer = KernelLayer(kernel=kernel, centres=centres, weights=weights, mixing=mixing)
            model.adopt(layer)
            fits.append((training.error(model), layer))
        model.adopt(min(fits, key=lambda fit: fit[0])[1])
        model.cost = math.log(len(chain))


def _shrinking(solver: RidgeSolver, weight: float) -> float:
    """The ridge whose solution W minimises half the sum of squares plus weight |W|.

    It solves ridge |W| = weight. The left side rises with the ridge, so there is at most one root.
    If there is none, the largest ridge is returned, and W is nearly zero.
    """

    def excess(ln_ridge: float) -> float:
        return math.exp(ln_ridge) * solver.least_squares(math.exp(ln_ridge)).norm().item() - weight

    low, high = math.log(1e-10), math.log(1e20)
    ln_ridge = low if excess(low) >= 0 else high if excess(high) <= 0 else brentq(excess, low, high)
    return math.exp(ln_ridge)
