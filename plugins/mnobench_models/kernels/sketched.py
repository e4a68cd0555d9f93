"""[MDNP] section 4.3: sketched kernel machines, for the squared loss and for Lipschitz ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field
from torch import Tensor

from mnobench.api import (
    ConvexLoss,
    Count,
    KernelLayer,
    LossName,
    NonNegative,
    Positive,
    Problem,
    RidgeSolver,
    Samples,
    Training,
    whitening,
)
from mnobench_models.kernels import matrices, sketches
from mnobench_models.kernels.limit import Limit, Path, safe_norm
from mnobench_models.kernels.machine import Share, input_columns, split_operators
from mnobench_models.kernels.shallow import ShallowArchitecture, decades
from mnobench_models.kernels.sketched_expansion import Pretraining, SketchedMachine

_ROWS_PER_BLOCK = 2048


@dataclass(frozen=True, kw_only=True)
class SketchedKernel(ShallowArchitecture):
    """f = k(., training rows) S^T Gamma M for a random sketch S with `size` rows.

    Gamma minimises the sum of the loss over rows and outputs plus ridge |f|^2 / 2. Only the kernel
    columns that S uses are computed, a block at a time, so time is linear in the training rows.
    """

    from_scratch = True
    search: ClassVar = {"sketch": ("rademacher", "nystrom"), "M": ("identity", "estimated")}

    sketch: sketches.SketchName = "rademacher"
    """The distribution of the entries of a p-sparsified sketch, or `nystrom` for subsampling."""
    size: Count = 512
    """The number s of rows of the sketch. It is capped at the number N of training functions."""
    p: Share | None = None
    """The share of the entries that are not zero. By default 20 / N."""
    loss: LossName = "squared"
    """The loss on each output value, in standardised units."""
    threshold: Positive = 0.1
    """The residual at which the Huber loss turns linear."""
    epsilon: NonNegative = 0.01
    """The residual up to which the epsilon-insensitive loss is zero."""
    quantiles: tuple[Annotated[Positive, Field(lt=1)], ...] = (0.1, 0.5, 0.9)
    """The levels of the pinball loss, in increasing order. The one nearest to 0.5 predicts."""
    quantile_length: Positive | None = 0.5
    """Levels a and b are coupled by exp(-(a - b)^2 / (2 length^2)) in M, so that they cross less.
    With null, the levels are fitted independently."""
    iterations: Count = 100
    """The most ADMM iterations for each ridge, with a loss other than the squared one."""
    features: Literal["inputs", "network"] = "inputs"
    """With `network`, an MLP is trained first, and `u_kernel` acts on its last hidden layer."""
    network_width: Count = 64
    """The width of that MLP's hidden layers, which is also the number of features."""
    network_depth: Count = 2
    """Hidden layers below the features."""
    inner_share: Share = 1.0
    """The share of the operators that train the network. If it is below 1, the kernel machine is
    fitted to the remaining operators, as its bounds require."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.quantiles or list(self.quantiles) != sorted(set(self.quantiles)):
            raise ValueError("quantiles: expected one or more levels, in rising order")
        if self.p is not None and self.sketch == "nystrom":
            raise ValueError("p: a nystrom sketch has none. Set `size` only")
        if self.features == "inputs" and self.inner_share < 1:
            raise ValueError("inner_share: needs `features: network`")
        if self.features == "network" and (self.alpha_kernel != "auto" or self.alpha_length):
            raise ValueError("a network's features have one kernel: set `u_kernel` and `u_length`")

    @property
    def _loss(self) -> ConvexLoss:
        if self.loss == "pinball":
            return ConvexLoss(name="pinball", levels=self.quantiles)
        width = {"huber": self.threshold, "epsilon_insensitive": self.epsilon}.get(self.loss, 0.0)
        return ConvexLoss(name=self.loss, width=width)

    def resized(self, width: int) -> Self | None:
        if self.p is not None:  # the number of centres then depends on the data
            return None
        narrow = min(self.network_width, width) if self.features == "network" else None
        return replace(self, size=width, network_width=narrow or self.network_width)

    def build(self, problem: Problem) -> SketchedMachine:
        hidden = [self.network_width] * (self.network_depth + 1) * (self.features == "network")
        model = SketchedMachine(problem, self._loss, hidden, standardise=self.standardise)
        centres = sketches.most_columns(self.sketch, self.size) * sum(model.sizes)
        rank = self.size * len(self._loss.levels) + (self.M != "identity") * model.outputs
        model.planned = centres + rank * model.outputs + self.emphasis_size(model)
        return model

    def working_bytes(self, problem: Problem, functions: int) -> int:
        size, outputs = min(self.size, functions), problem.v.size * problem.v.channels
        per_row = sketches.density(self.p, functions) * functions
        centres = min(functions, sketches.most_columns(self.sketch, size, per_row))
        entries = size * (1 if self.sketch == "nystrom" else per_row)
        heads, columns = len(self._loss.levels), input_columns(problem)
        kept = 0 if self.loss == "squared" else size + (1 + heads) * outputs
        values = functions * (2 * columns + kept) + centres * (2 * size + 3 * outputs + 1024)
        values += size * (6 * size + 8 * heads * outputs)
        return 8 * int(values + 8 * entries + self.matrix_values(problem))

    def fit(self, model: SketchedMachine, training: Training) -> None:
        training = self.prepare(model, training, "lower `size` or `p`")
        if model.network is not None:
            inner, rest = split_operators(training.samples, self.inner_share)
            replace(training, samples=inner).minimize(Pretraining(model, model.network))
            model.network.requires_grad_(False)
            model.inner_operators, training = len(inner), replace(training, samples=rest)

        z = model.rows(training.samples)
        size = min(self.size, len(z))
        drawn = sketches.draw(self.sketch, size, len(z), self.p, training.seed)
        model.columns, model.indices, model.entries = (part.to(z.device) for part in drawn)
        mixing = self.output_matrix(model, training)
        few = min(max(256, size), 1024)
        kernel, _, model.cost = self.choose_kernel(model, training, few, mixing)
        centres, sketch = z[model.columns], model.sketch(size)
        model.adopt(
            KernelLayer(kernel=kernel, centres=centres, weights=model.weights, mixing=mixing)
        )
        sketched = sketch.against(kernel, centres)
        basis = whitening(sketch @ sketched(centres))
        y = training.samples.y.flatten(0, 1)

        def blocks() -> Iterator[tuple[Tensor, Tensor]]:
            for rows, targets in zip(*(t.split(_ROWS_PER_BLOCK) for t in (z, y)), strict=True):
                yield sketched(rows) @ basis, model.targets(targets)

        solver = RidgeSolver(blocks(), model.loss, mixing, self._coupling(z))
        self._solve(model, training, solver, basis)

    def _coupling(self, like: Tensor) -> Tensor | None:
        if self.loss != "pinball" or self.quantile_length is None:
            return None
        levels = like.new_tensor(self.quantiles) / self.quantile_length
        return matrices.factor((-(levels[:, None] - levels).square() / 2).exp())

    def _solve(
        self, model: SketchedMachine, training: Training, solver: RidgeSolver, basis: Tensor
    ) -> None:
        """Choose the ridge by least squares, which is cheap, and refine it for the real loss."""
        layer, sketch = model.last_layer(), model.sketch(len(basis))

        def norm(weights: Tensor) -> float:
            head = solver.heads(weights)[model.median]
            return safe_norm(replace(layer, weights=sketch.spread(basis @ head)), head)

        limit = partial(Limit(self.radius).fit, norm)

        @cache
        def solve(ridge: float) -> tuple[float, Tensor]:
            solution = solver.solve(ridge, iterations=self.iterations, limit=limit)
            return solution.ridge, solution.weights

        squared, own = Path(partial(limit, solver.least_squares)), Path(solve)

        def take(path: Path[Tensor], ridge: float) -> None:
            model.ridge, weights = path(ridge)
            model.set_heads(basis @ solver.heads(weights))

        def squared_error(ridge: float) -> float:
            take(squared, ridge)
            return training.error(model)

        def own_error(ridge: float) -> float:
            take(own, ridge)
            return _mean_loss(model, training.validation)

        ridge = squared.choose(self.ridges(scan=4), squared_error)
        if self.loss != "squared" and self.ridge is None:
            # Most of such a loss is noise that no fit removes, so small gains matter.
            ridge = own.choose(replace(decades(ridge), gain=0.002), own_error)
        take(own, ridge)
        # The norm was only estimated so far, in a basis that is orthonormal up to rounding.
        if self.radius is not None and (size := safe_norm(model.last_layer())) > self.radius:
            model.set_heads(model.coefficients * (self.radius / size))


def _mean_loss(model: SketchedMachine, samples: Samples) -> float:
    residuals = model.heads(samples.inputs) - model.features.target(samples.y.double())
    return model.loss(residuals.flatten(1, 3)).mean().item()
