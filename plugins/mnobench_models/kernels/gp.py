"""A Gaussian process for a few hundred samples, which chooses its own transforms."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from mnobench.api import (
    Architecture,
    Count,
    Features,
    Inputs,
    Interpolator,
    Model,
    NotApplicable,
    Problem,
    Samples,
    Training,
    relative_error,
)
from mnobench_models.kernels.covariance import Covariance
from mnobench_models.kernels.machine import require_nodes
from mnobench_models.transforms import Kind, PowerLaw, Transform, bases, candidates

_MOST_FUNCTIONS, _SEARCHED = 4096, 256  # in a fit, and of those for choosing its settings
_LISTED = 24  # a longer alpha or u is read through its principal components
_SCREENING = 20  # iterations for each transform, before the best go on
_NEGLIGIBLE = 1e-6  # a principal component, beside the first
_PREFERENCE = 4  # a process counts in the mean by this power of its inverse error


@dataclass(frozen=True, kw_only=True)
class GP(Architecture):
    """Gaussian processes on the principal components of the outputs, fitted by marginal likelihood.

    Each input has a learnt power transform and lengths of its own. Several transforms of the
    outputs are tried, one of which divides them by a power law of the inputs. The processes with
    the least leave-one-out error in physical units are averaged. It reads no validation data.
    """

    from_scratch = True
    search: ClassVar = {}
    shared_points: ClassVar = True
    validates: ClassVar = False

    transform: Kind | None = None
    """Of the outputs. By default each that suits them is tried."""
    averaged: Annotated[Count, Field(le=7)] = 3
    """The most transforms whose processes are averaged."""
    components: Annotated[Count, Field(le=256)] = 16
    """The principal components that stand for an alpha and a u of over 24 values."""
    iterations: Annotated[Count, Field(le=10_000)] = 100
    """Of L-BFGS on the likelihood, which is taken on at most 256 functions."""

    def build(self, problem: Problem) -> "GPModel":
        return GPModel(problem, self.components)

    def working_bytes(self, problem: Problem, functions: int) -> int:
        functions = min(functions, _MOST_FUNCTIONS)
        return 8 * functions * (8 * functions + 4 * problem.v.size * problem.v.channels)

    @torch.no_grad()
    def fit(self, model: "GPModel", training: Training) -> None:
        if (count := training.samples.ids.numel()) > _MOST_FUNCTIONS:
            raise NotApplicable(
                f"takes at most {_MOST_FUNCTIONS:,} training functions, and there are {count:,}; "
                "use `sketched-kernel`"
            )
        z, y = model.prepare(training.samples.to(training.device))
        few = searched(len(z))
        chosen = screened(z[few], y[few], self.transform, laws=not self.transform)[: self.averaged]
        errors = y.new_tensor([each.tune(z[few], y[few], self.iterations) for each in chosen])
        shares = (errors.min() / errors) ** _PREFERENCE
        for process, share in zip(chosen, shares / shares.sum(), strict=True):
            process.condition(z, y, share)
        model.centres, model.processes = z, nn.ModuleList(chosen)

    def restore(self, problem: Problem, state: Mapping[str, Tensor]) -> Model:
        model = self.build(problem)
        for _ in (name for name in state if name.endswith(".share")):
            model.processes.append(Process(model.size, Transform(problem.v.channels)))
        for name, _ in model.named_buffers():
            if name.rpartition(".")[2] in ("centres", "mean", "basis", "weights"):
                owner, _, own = name.rpartition(".")
                setattr(model.get_submodule(owner), own, state[name])
        model.load_state_dict(state)
        return model


def searched(count: int) -> Tensor:
    """The rows on which settings are chosen, spread evenly over the operators."""
    return torch.linspace(0, count - 1, min(count, _SEARCHED)).round().long()


def screened(z: Tensor, y: Tensor, kind: Kind | None, *, laws: bool = False) -> list["Process"]:
    """A briefly tuned process for each transform, the best first."""
    if not (processes := [Process(z.shape[1], each).to(z.device) for each in candidates(y, kind)]):
        raise NotApplicable(f"the transform {kind} needs targets of one sign, or several values")
    for base in bases(y) if laws else ():
        process = Process(z.shape[1], Transform.of("none", y, base) or Transform(0)).to(z.device)
        processes += [process] * process.law.calibrate(z, y - base)
    for process in processes:
        process.covariance.warp.calibrate(z)
    return sorted(processes, key=lambda process: process.tune(z, y, _SCREENING))


class Process(nn.Module):
    """One transform of the outputs, whose principal components share a covariance."""

    mean: Tensor
    basis: Tensor
    weights: Tensor
    share: Tensor

    def __init__(self, inputs: int, transform: Transform) -> None:
        super().__init__()
        self.transform, self.law, self.covariance = transform, PowerLaw(inputs), Covariance(inputs)
        for name in ("mean", "basis", "weights", "share"):
            self.register_buffer(name, torch.zeros((), dtype=torch.float64))

    def _components(self, z: Tensor, y: Tensor) -> Tensor:
        return (self.transform(y) / self.law(z) - self.mean).flatten(1) @ self.basis.T

    def _values(self, z: Tensor, components: Tensor) -> Tensor:
        values = (components @ self.basis).unflatten(1, self.mean.shape) + self.mean
        return self.transform.inverse(values * self.law(z))

    def tune(self, z: Tensor, y: Tensor, iterations: int) -> float:
        """Returns the leave-one-out error, relative and in physical units."""
        if not self.basis.ndim:
            self.mean = (values := self.transform(y) / self.law(z)).mean(0)
            self.basis = principal((values - self.mean).flatten(1))
        if (components := self._components(z, y)).any():
            self.covariance.fit(z, components, iterations)
        inverse = torch.cholesky_inverse(self.covariance.factor(z))
        left_out = components - inverse @ components / inverse.diagonal()[:, None]
        error = relative_error(self._values(z, left_out), y).clamp(max=10).nan_to_num(10).mean()
        return max(error.item(), 1e-12)

    def condition(self, z: Tensor, y: Tensor, share: Tensor) -> None:
        self.weights = torch.cholesky_solve(self._components(z, y), self.covariance.factor(z))
        self.share = share

    def forward(self, z: Tensor, centres: Tensor) -> Tensor:
        return self.share * self._values(z, self.covariance(z, centres) @ self.weights)


def principal(rows: Tensor) -> Tensor:
    """The orthonormal directions [K, M] along which centred rows vary; at least one."""
    _, sizes, directions = torch.linalg.svd(rows, full_matrices=False)
    return directions[: max(1, int((sizes > _NEGLIGIBLE * sizes[0]).sum()))]


class GPModel(Model):
    centres: Tensor
    projection: Tensor

    def __init__(self, problem: Problem, components: int) -> None:
        super().__init__()
        self.features, self.interpolate = Features(problem), Interpolator(problem.v)
        spaces = {"alpha": problem.alpha} | ({} if problem.parametric else {"u": problem.u})
        sizes = {name: space.size * space.channels for name, space in spaces.items()}
        self._listed = [name for name, size in sizes.items() if 0 < size <= _LISTED]
        self._long = [name for name, size in sizes.items() if size > _LISTED]
        long = sum(sizes[name] for name in self._long)
        self.register_buffer("projection", torch.zeros(long, min(long, components)).double())
        self.size = sum(sizes[name] for name in self._listed) + self.projection.shape[1]
        self.register_buffer("centres", torch.zeros(0, self.size, dtype=torch.float64))
        self.processes: Any = nn.ModuleList()

    def _columns(self, inputs: Inputs, name: str, *, standard: bool) -> Tensor:
        if name == "u":
            values = self.features.u(inputs) if standard else inputs.u.flatten(2)
        else:
            values = self.features.alpha(inputs) if standard else inputs.alpha.flatten(1)
            values = values[:, None].expand(-1, inputs.u.shape[1], -1)
        return values.flatten(0, 1).double()

    def _long_columns(self, inputs: Inputs) -> Tensor:
        return torch.cat([self._columns(inputs, name, standard=True) for name in self._long], 1)

    def _rows(self, inputs: Inputs) -> Tensor:
        parts = [self._columns(inputs, name, standard=False) for name in self._listed]
        if self._long:
            parts.append(self._long_columns(inputs) @ self.projection)
        return torch.cat(parts, 1)

    def prepare(self, samples: Samples) -> tuple[Tensor, Tensor]:
        """Finds the components of long inputs. Returns the inputs [N, D] and targets [N, Q, C]."""
        require_nodes(samples, self.interpolate.nodes)
        if self._long:
            rows = self._long_columns(samples.inputs)
            rows = rows[searched(len(rows))]
            directions = principal(rows - rows.mean(0))[: self.projection.shape[1]]
            self.projection.zero_()[:, : len(directions)] = directions.T
        return self._rows(samples.inputs), samples.y.flatten(0, 1).double()

    def forward(self, inputs: Inputs) -> Tensor:
        z, v = self._rows(inputs), self.interpolate.space
        y = sum((process(z, self.centres) for process in self.processes), z.new_zeros(1))
        y = y.expand(z.shape[0], v.size, v.channels).unflatten(0, inputs.u.shape[:2])
        y = self.interpolate(y.to(inputs.u.dtype), inputs.x)
        return y if v.sup is None else y.clamp(-v.sup, v.sup)

    def points_held(self, inputs: Inputs) -> int:
        return super().points_held(inputs) + len(self.centres) // 8

    def count_parameters(self) -> int:
        stored = (t for p in self.processes for t in (p.mean, p.basis, p.weights))
        own = (self.centres, self.projection, *stored)
        return super().count_parameters() + sum(map(Tensor.numel, own))
