"""What the exact and the sketched machine share: their settings, and the choice of kernel."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from mnobench.api import Positive, Problem, Samples, Training
from mnobench.api.kernels import Kernel, KernelLayer, KernelName
from mnobench_models.kernels import matrices
from mnobench_models.kernels.machine import (
    NAMES,
    KernelMachine,
    MachineArchitecture,
    require_memory,
)
from mnobench_models.kernels.tuning import Knob, Search

RIDGES = tuple(10 ** (j / 2) for j in range(-24, 7))
_LENGTHS = tuple(2.0**j for j in range(-4, 11))  # times the spread of the validation inputs
_STRETCHES = tuple(2.0**j for j in range(-3, 7))  # of one column against the others
_MAX_STRETCHED = 16  # columns of a plain vector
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
    ridge: Positive | None = None
    """What is added to the diagonal of the Gram matrix: scikit-learn's `alpha`, and n lambda in
    [MDNP]. By default validation data choose it."""
    M: Literal["identity", "estimated"] | matrices.Matrix = "identity"
    """The output matrix of the kernel k M: identity, estimated (from the validation targets), or
    a list of rows over the channels or over all output values."""
    standardise: bool = True
    """Scale inputs and outputs as for every other model. If false, use the raw values."""

    def __post_init__(self) -> None:
        if not isinstance(self.M, str):
            matrices.check_matrix(self.M)

    def prepare(self, model: KernelMachine, training: Training, remedy: str) -> Training:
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

    def ridges(self, start: float = 1e-6, *, scan: int = 0) -> Knob:
        if self.ridge is not None:
            return Knob([self.ridge])
        return Knob(RIDGES, start=RIDGES.index(start), scan=scan)

    def choose_kernel(
        self, model: KernelMachine, training: Training, rows: int
    ) -> tuple[Kernel, float, float]:
        """A kernel, its ridge and the cost of choosing it, from exact fits to a few rows."""
        kernels = _Kernels(self, model, training)
        knobs = kernels.knobs()
        if all(len(knob.values) == 1 for knob in knobs.values()):
            choice = {key: knob.values[0] for key, knob in knobs.items()}
            return kernels.make(choice), self.ridge or 1e-6, 0.0

        samples = thinned(training.samples, rows)
        z, targets = model.rows(samples), model.targets(samples.y)
        gram = z.new_empty(len(z), len(z))
        probe = _Probe(model)

        def error(choice: dict[Hashable, Any]) -> float:
            kernel = kernels.make(choice)
            weights = interpolate(kernel(z, z, out=gram), targets, choice["ridge"])
            if weights is None:
                return torch.inf
            probe.last = KernelLayer(kernel=kernel, centres=z, weights=weights)
            return training.error(probe)

        choice = Search({"ridge": self.ridges(scan=4)} | knobs, error).run()
        # The ridge moves a fit within the space of its kernel, so only the kernel is paid for.
        return kernels.make(choice), choice["ridge"], Search(knobs, error).cost


class _Probe(torch.nn.Module):
    """A machine with another last layer on trial."""

    def __init__(self, model: KernelMachine) -> None:
        super().__init__()
        self.features, self._expansion = model.features, model.expansion()
        self.last = self._expansion.last

    def forward(self, inputs: Any) -> Tensor:
        return replace(self._expansion, last=self.last).evaluate(inputs)


class _Kernels:
    """The kernels that the settings leave open. Only validation inputs shape the list."""

    def __init__(
        self, settings: ShallowArchitecture, model: KernelMachine, training: Training
    ) -> None:
        self._sizes, self._like = model.sizes, model.lengths
        parts = model.rows(training.validation).split(list(model.sizes), dim=1)
        self._spreads = [part.var(0, correction=0).sum().sqrt().item() or 1.0 for part in parts]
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
            lengths = [length] if length else [self._spreads[i] * step for step in _LENGTHS]
            knobs["length", i] = Knob(lengths, start=0 if length else _LENGTHS.index(4))
            plain = not space.axes and len(self._sizes) > 1
            if length is None and plain and 1 < self._sizes[i] <= _MAX_STRETCHED:
                for column in range(sum(self._sizes[:i]), sum(self._sizes[: i + 1])):
                    knobs["column", column] = Knob(_STRETCHES, start=_STRETCHES.index(1))
        return knobs

    def make(self, choice: dict[Hashable, Any]) -> Kernel:
        lengths = [choice["length", i] for i, size in enumerate(self._sizes) for _ in range(size)]
        lengths = [length * choice.get(("column", j), 1) for j, length in enumerate(lengths)]
        names = tuple(choice["name", i] for i in range(len(self._sizes)))
        return Kernel(names=names, sizes=self._sizes, lengths=self._like.new_tensor(lengths))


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
