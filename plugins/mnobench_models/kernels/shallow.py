"""What the exact and the sketched machine share: their settings, and the choice of kernel."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from mnobench.api import (
    Inputs,
    Kernel,
    KernelLayer,
    KernelName,
    NonNegative,
    Positive,
    Problem,
    Samples,
    Training,
    added,
)
from mnobench_models.kernels import matrices
from mnobench_models.kernels.limit import Limit, Path, norm_in
from mnobench_models.kernels.machine import (
    NAMES,
    KernelMachine,
    MachineArchitecture,
    require_memory,
    spread,
)
from mnobench_models.kernels.tuning import Knob, Search

_RIDGES = tuple(10 ** (j / 2) for j in range(-24, 7))
_LENGTHS = tuple(2.0**j for j in range(-4, 11))  # times the spread of the validation inputs
_STRETCHES = tuple(2.0**j for j in range(-3, 7))  # of one column against the others
_MAX_STRETCHED = 16  # columns of a plain vector
_EMPHASES = (0.0, 0.25, 0.5, 1.0)
_COMPONENTS = 64  # of u, that an emphasis keeps
_JUDGES = 1024  # validation functions that a choice is measured on


@dataclass(frozen=True, kw_only=True)
class ShallowArchitecture(MachineArchitecture):
    search: ClassVar = {}  # `fit` runs its own

    alpha_kernel: Literal["auto", KernelName] = "auto"
    """The factor on alpha. With auto, validation data choose."""
    u_kernel: Literal["auto", KernelName] = "auto"
    """The factor on u."""
    alpha_length: Positive | None = None
    """The distance between two alphas, over all their sensors, at which the factor has argument
    1. By default validation data choose it, for each parameter where alpha is a short vector."""
    u_length: Positive | None = None
    """The same for u."""
    u_emphasis: NonNegative | None = None
    """Weights the principal components of u by this power of their spread, which favours the
    smooth part of a function. By default validation data choose it, or 0 with a `u_length`."""
    ridge: Positive | None = None
    """What is added to the diagonal of the Gram matrix: scikit-learn's `alpha`, and n lambda in
    [MDNP]. By default validation data choose it."""
    M: Literal["identity", "estimated"] | matrices.Matrix = "identity"
    """The output matrix of the kernel k M: identity, estimated (from the validation targets), or
    a list of rows over the channels or over all output values."""
    standardise: bool = True
    """Scale inputs and outputs as for every other model. If false, use the raw values."""
    radius: Positive | None = added(None)
    """The most that the norm of the fit may be, as the bounds measure it. The ridge is raised as
    far as that takes, even a given one."""

    def __post_init__(self) -> None:
        if not isinstance(self.M, str):
            matrices.check_matrix(self.M)

    def input_under(self, model: KernelMachine, training: Training, remedy: str) -> Training:
        """Check data and memory, and thin out the validation data."""
        model.check_nodes(training.samples)
        rows = training.samples.ids.numel()
        needed = self.working_bytes(training.problem, rows)
        remedy += "" if self.M == "identity" else ", or set `M: identity`"
        require_memory(needed, model.lengths.device, f"fitting {rows:,} functions", remedy)
        return replace(training, validation=thinned(training.validation, _JUDGES))

    def matrix_values(self, problem: Problem) -> int:
        """How many numbers it takes to make M."""
        return 0 if self.M == "identity" else 4 * (problem.v.size * problem.v.channels) ** 2

    def output_matrix(self, model: KernelMachine, training: Training) -> Tensor | None:
        if self.M == "identity":
            return None
        device, space = model.lengths.device, training.problem.v
        if isinstance(self.M, str):
            model.check_nodes(training.validation)
            return matrices.estimated(model.targets(training.validation.y))
        return matrices.given(self.M, space.size, space.channels).to(device)

    def emphases(self, model: KernelMachine) -> tuple[float, ...]:
        if self.u_emphasis is not None:
            return (self.u_emphasis,)
        function = bool(model.features.problem.u.axes) and len(model.sizes) > 1
        return _EMPHASES if function and self.u_length is None else (0.0,)

    def emphasis_size(self, model: KernelMachine) -> int:
        """The most numbers that the emphasis adds to a model."""
        return any(self.emphases(model)) * min(_COMPONENTS, model.sizes[-1]) * model.sizes[-1]

    def ridges(self, start: float = 1e-6, *, scan: int = 0) -> Knob:
        if self.ridge is not None:
            return Knob([self.ridge])
        return Knob(_RIDGES, start=_RIDGES.index(start), scan=scan)

    def choose_kernel(
        self, model: KernelMachine, training: Training, rows: int, mixing: Tensor | None
    ) -> tuple[Kernel, float, float]:
        """A kernel, its ridge and the cost of choosing it, from exact fits to a few rows."""
        kernels = _Kernels(self, model, training)
        knobs = kernels.knobs()
        if all(len(knob.values) == 1 for knob in knobs.values()):
            choice = {key: knob.values[0] for key, knob in knobs.items()}
            return kernels.make(choice), self.ridge or 1e-6, 0.0

        samples = thinned(training.samples, rows)
        z, outputs = model.rows(samples), model.targets(samples.y)
        directions = matrices.leading(outputs)
        targets = outputs if directions is None else outputs @ directions.T
        gram = z.new_empty(len(z), len(z))
        probe = _Probe(model)

        def error(choice: dict[Hashable, Any]) -> float:
            kernel = kernels.make(choice)
            weights = interpolate(kernel(z, z, out=gram), targets, choice["ridge"])
            if weights is None:
                return torch.inf
            probe.last = KernelLayer(kernel=kernel, centres=z, weights=weights, mixing=directions)
            return training.error(probe)

        limit = Limit(self.radius, tolerance=1e-3)

        @lru_cache(maxsize=1)
        def path(*values: Any) -> tuple[KernelLayer, Path[Tensor | None]]:
            """The fits with one kernel. M is left out above, but the ball depends on it."""
            kernel = kernels.make(dict(zip(knobs, values, strict=True)))
            axes, y = (directions, targets) if mixing is None else (mixing, outputs)
            layer = KernelLayer(kernel=kernel, centres=z, weights=model.weights, mixing=axes)
            solve = exact_solver(kernel, z, y, mixing)
            return layer, Path(partial(limit.fit, norm_in(layer), solve))

        def inside(choice: dict[Hashable, Any]) -> tuple[float, KernelLayer | None]:
            layer, fits = path(*(choice[key] for key in knobs))
            ridge, weights = fits(choice["ridge"])
            return ridge, None if weights is None else replace(layer, weights=weights)

        def error_inside(choice: dict[Hashable, Any]) -> float:
            if (layer := inside(choice)[1]) is None:
                return torch.inf
            probe.last = layer
            return training.error(probe)

        with_ridge = {"ridge": self.ridges(scan=4)} | knobs
        choice = Search(with_ridge, error).run()
        if self.radius is not None and inside(choice)[0] > choice["ridge"]:
            choice = Search(with_ridge, error_inside).run()
        # The ridge moves a fit within the space of its kernel, so only the kernel is paid for.
        return kernels.make(choice), choice["ridge"], Search(knobs, error).cost


class _Probe(torch.nn.Module):
    """A machine with another last layer on trial."""

    def __init__(self, model: KernelMachine) -> None:
        super().__init__()
        self.features, self._expansion = model.features, model.expansion()
        self.last = self._expansion.last

    def forward(self, inputs: Inputs) -> Tensor:
        return replace(self._expansion, last=self.last).evaluate(inputs)


class _Kernels:
    """The kernels that the settings leave open. Only validation inputs shape the list."""

    def __init__(
        self, settings: ShallowArchitecture, model: KernelMachine, training: Training
    ) -> None:
        self._sizes, self._like = model.sizes, model.lengths
        parts = model.rows(training.validation).split(list(model.sizes), dim=1)
        self._spreads, self._u = [spread(part) for part in parts], parts[-1]
        self._powers = settings.emphases(model)
        if any(self._powers):
            self._shares, self._components = matrices.principal(self._u - self._u.mean(0))
        problem: Problem = training.problem
        self._factors = [
            (settings.alpha_kernel, settings.alpha_length, problem.alpha),
            (settings.u_kernel, settings.u_length, problem.u),
        ][-len(model.sizes) :]  # a network's features take the place of u

    def knobs(self) -> dict[Hashable, Knob]:
        knobs: dict[Hashable, Knob] = {}
        for i, (name, length, space) in reversed(list(enumerate(self._factors))):
            if space.channels == 0 and len(self._sizes) > 1:
                name, length = "gaussian", 1.0  # the constant 1
            names = NAMES if name == "auto" else (name,)
            start = names.index("matern52") if name == "auto" else 0
            knobs["name", i] = Knob(names, start=start, scan=1, ordered=False)
            knobs["length", i] = Knob([None]) if length else Knob(_LENGTHS, _LENGTHS.index(4))
            plain = not space.axes and len(self._sizes) > 1
            if length is None and plain and 1 < self._sizes[i] <= _MAX_STRETCHED:
                for column in range(sum(self._sizes[:i]), sum(self._sizes[: i + 1])):
                    knobs["column", column] = Knob(_STRETCHES, start=_STRETCHES.index(1))
        return knobs | {"emphasis": Knob(self._powers)}

    def make(self, choice: dict[Hashable, Any]) -> Kernel:
        emphasis, spreads = None, self._spreads
        if power := choice["emphasis"]:
            emphasis = (self._shares[:, None] ** power * self._components)[:_COMPONENTS]
            spreads = [*spreads[:-1], spread(self._u @ emphasis.T)]
        lengths = []
        for i, (_, given, _) in enumerate(self._factors):
            lengths += [given or spreads[i] * (choice["length", i] or 1)] * self._sizes[i]
        lengths = [length * choice.get(("column", j), 1) for j, length in enumerate(lengths)]
        return Kernel(
            names=tuple(choice["name", i] for i in range(len(self._sizes))),
            sizes=self._sizes,
            lengths=self._like.new_tensor(lengths),
            emphasis=emphasis,
        )


def decades(start: float) -> Knob:
    """Ridges for fits that are expensive: whole powers of ten, for as long as they pay."""
    at = _RIDGES.index(start)
    return Knob(_RIDGES[at % 2 :: 2], start=at // 2, gain=0.02)


def thinned(samples: Samples, rows: int) -> Samples:
    """At most that many functions, from as many operators as possible."""
    operators = samples[torch.arange(count := min(len(samples), rows)) * len(samples) // count]
    functions = slice(rows // count)
    return Samples(
        inputs=operators.inputs.functions(functions),
        y=operators.y[:, functions],
        ids=operators.ids[:, functions],
    )


def interpolate(gram: Tensor, targets: Tensor, ridge: float) -> Tensor | None:
    """(gram + ridge I)^-1 targets, or None if rounding leaves that indefinite. Overwrites gram."""
    gram.diagonal().add_(ridge)
    factor = gram.T  # the same matrix, laid out so that LAPACK can work in place
    failed = torch.empty((), dtype=torch.int32, device=gram.device)
    torch.linalg.cholesky_ex(factor, out=(factor, failed))
    if failed:
        return None
    half = torch.linalg.solve_triangular(factor, targets, upper=False)
    return torch.linalg.solve_triangular(factor.T, half, upper=True, out=half)


def exact_solver(
    kernel: Kernel, z: Tensor, targets: Tensor, mixing: Tensor | None
) -> Callable[[float], Tensor | None]:
    """The weights for each ridge."""
    gram = z.new_empty(len(z), len(z))
    if mixing is None:
        return lambda ridge: interpolate(kernel(z, z, out=gram), targets, ridge)
    # K W (mixing mixing^T) + ridge W = targets mixing^T is diagonal in the eigenvectors of K.
    values, vectors = torch.linalg.eigh(kernel(z, z, out=gram))
    rotated = vectors.T @ (targets @ mixing.T)
    curvature = values.relu()[:, None] * mixing.square().sum(1)
    return lambda ridge: vectors @ (rotated / (curvature + ridge))
