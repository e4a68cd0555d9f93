"""The settings and the kernel search that `kernel` and `sketched-kernel` share."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from mnobench.api import (
    Kernel,
    KernelLayer,
    KernelName,
    NonNegative,
    NotApplicable,
    Positive,
    Problem,
    Samples,
    Training,
    added,
)
from mnobench.api.data import select
from mnobench.api.memory import available_memory
from mnobench_models.kernels import matrices
from mnobench_models.kernels.limit import Limit, Path, norm_in
from mnobench_models.kernels.machine import NAMES, KernelMachine, MachineArchitecture, spread
from mnobench_models.kernels.ridge import exact_solver, interpolate
from mnobench_models.kernels.tuning import Knob, Search

_RIDGES = tuple(10 ** (j / 2) for j in range(-24, 7))
_LENGTHS = tuple(2.0**j for j in range(-4, 11))  # times the spread of the validation inputs
_STRETCHES = tuple(2.0**j for j in range(-3, 7))  # factors on the length scale of a single column
_MAX_STRETCHED = 16  # the longest plain vector whose columns each get a length scale
_EMPHASES = (0.0, 0.25, 0.5, 1.0)
_COMPONENTS = 64  # the principal components of u that an emphasis keeps
_JUDGES = 1024  # the most validation functions that a choice is measured on


@dataclass(frozen=True, kw_only=True)
class ShallowArchitecture(MachineArchitecture):
    search: ClassVar = {}  # `fit` searches by itself

    alpha_kernel: Literal["auto", KernelName] = "auto"
    """The kernel on alpha. With `auto`, it is chosen on the validation data."""
    u_kernel: Literal["auto", KernelName] = "auto"
    """The kernel on u. With `auto`, it is chosen on the validation data."""
    alpha_length: Positive | None = None
    """The length scale of the kernel on alpha, as a distance over all sensors. By default it is
    chosen on the validation data, separately for each parameter if alpha is a short vector."""
    u_length: Positive | None = None
    """The length scale of the kernel on u. By default it is chosen like `alpha_length`."""
    u_emphasis: NonNegative | None = None
    """Weights the principal components of u by this power of their spread, which favours the smooth
    part of a function. By default it is chosen on the validation data, or is 0 if `u_length` is
    set."""
    ridge: Positive | None = None
    """The value added to the diagonal of the Gram matrix: scikit-learn's `alpha`, and n lambda in
    [MDNP]. By default it is chosen on the validation data."""
    M: Literal["identity", "estimated"] | matrices.Matrix = "identity"
    """The output matrix of the kernel k M: identity, estimated (from the validation targets), or
    a list of rows over the channels or over all output values."""
    standardise: bool = True
    """Scale inputs and outputs as for every other model. If false, use the raw values."""
    radius: Positive | None = added(None)
    """An upper limit on the norm of the fit, as the bounds measure it. The ridge is raised until
    the limit is met, even if `ridge` is set."""

    def __post_init__(self) -> None:
        if not isinstance(self.M, str):
            matrices.check_matrix(self.M)

    def prepare(self, model: KernelMachine, training: Training, remedy: str) -> Training:
        """Check data and memory, and thin out the validation data."""
        model.check_nodes(training.samples)
        rows = training.samples.ids.numel()
        needed = self.working_bytes(training.problem, rows)
        if needed > 0.9 * (free := available_memory(model.lengths.device)):
            remedy += "" if self.M == "identity" else ", or set `M: identity`"
            raise NotApplicable(
                f"fitting {rows:,} functions needs {needed / 1e9:,.1f} GB of memory and "
                f"{free / 1e9:,.1f} GB are free; {remedy}"
            )
        return replace(training, validation=thinned(training.validation, _JUDGES))

    def matrix_values(self, problem: Problem) -> int:
        """The number of float64 values that computing M holds in memory."""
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
        """Chooses a kernel by exact fits to at most `rows` training functions.

        Returns the kernel, its ridge, and the logarithm of the number of kernels on offer. The
        model is left with the last layer that was tried.
        """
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

        def error_of(layer: KernelLayer, weights: Tensor | None) -> float:
            if weights is None:
                return torch.inf
            model.adopt(replace(layer, weights=weights))
            return training.error(model)

        def error(choice: dict[Hashable, Any]) -> float:
            kernel = kernels.make(choice)
            layer = KernelLayer(kernel=kernel, centres=z, weights=model.weights, mixing=directions)
            return error_of(layer, interpolate(kernel(z, z, out=gram), targets, choice["ridge"]))

        limit = Limit(self.radius, tolerance=1e-3)

        @lru_cache(maxsize=1)
        def path(*values: Any) -> tuple[KernelLayer, Path[Tensor | None]]:
            """The fits with one kernel. Unlike `error` it uses M, on which the norm depends."""
            kernel = kernels.make(dict(zip(knobs, values, strict=True)))
            axes, y = (directions, targets) if mixing is None else (mixing, outputs)
            layer = KernelLayer(kernel=kernel, centres=z, weights=model.weights, mixing=axes)
            solve = exact_solver(kernel, z, y, mixing)
            return layer, Path(partial(limit.fit, norm_in(layer), solve))

        def inside(choice: dict[Hashable, Any]) -> tuple[float, KernelLayer, Tensor | None]:
            layer, fits = path(*(choice[key] for key in knobs))
            ridge, weights = fits(choice["ridge"])
            return ridge, layer, weights

        with_ridge = {"ridge": self.ridges(scan=4)} | knobs
        choice = Search(with_ridge, error).run()
        if self.radius is not None and inside(choice)[0] > choice["ridge"]:
            choice = Search(with_ridge, lambda choice: error_of(*inside(choice)[1:])).run()
        # The ridge only moves a fit within its kernel's space, so bounds pay for the kernel alone.
        return kernels.make(choice), choice["ridge"], Search(knobs, error).cost


class _Kernels:
    """The candidate kernels. They depend only on the settings and the validation inputs."""

    def __init__(
        self, settings: ShallowArchitecture, model: KernelMachine, training: Training
    ) -> None:
        self._sizes, self._like = model.sizes, model.lengths
        parts = model.rows(training.validation).split(list(model.sizes), dim=1)
        self._spreads, self._u = [spread(part) for part in parts], parts[-1]
        self._powers = settings.emphases(model)
        if any(self._powers):
            self._shares, self._components = matrices.principal(self._u - self._u.mean(0))
        self._factors = [
            (settings.alpha_kernel, settings.alpha_length, training.problem.alpha),
            (settings.u_kernel, settings.u_length, training.problem.u),
        ][-len(model.sizes) :]  # a network's features take the place of u

    def knobs(self) -> dict[Hashable, Knob]:
        knobs: dict[Hashable, Knob] = {}
        for i, (name, length, space) in reversed(list(enumerate(self._factors))):
            if space.channels == 0 and len(self._sizes) > 1:
                name, length = "gaussian", 1.0  # without alpha, this factor is the constant 1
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
    """A coarser list of ridges for expensive fits: steps of ten, while each gains 2 %."""
    at = _RIDGES.index(start)
    return Knob(_RIDGES[at % 2 :: 2], start=at // 2, gain=0.02)


def thinned(samples: Samples, rows: int) -> Samples:
    """At most `rows` functions, from as many operators as possible."""
    count = min(len(samples), rows)
    operators = torch.arange(count) * len(samples) // count
    return replace(select(samples, operators, slice(rows // count)), weights=None)
