"""Standardising inputs and outputs, and Fourier features of the query points."""

import math

import torch
from torch import Tensor, nn

from mnobench.api.data import Inputs, Samples
from mnobench.api.moments import spread_and_mean
from mnobench.api.precision import in_float32
from mnobench.api.space import Problem, Space
from mnobench.errors import NotApplicable

_BASIS_ROWS = 2048  # functions that principal components are taken from


class _Scaler(nn.Module):
    """(value - shift) / scale for each channel, after the logarithm where a range asks for it."""

    shift: Tensor
    scale: Tensor
    log: Tensor

    def __init__(self, space: Space) -> None:
        super().__init__()
        self.space = space
        logs = [bounds.log for bounds in space.ranges]
        self.any_log = any(logs)
        self.register_buffer("log", torch.tensor(logs, dtype=torch.bool), persistent=False)
        self.register_buffer("shift", torch.zeros(space.channels))
        self.register_buffer("scale", torch.ones(space.channels))

    def _warp(self, values: Tensor) -> Tensor:
        if not self.any_log:
            return values
        # The logarithm of another channel's 0 would give that channel a gradient of NaN.
        return values.where(self.log, 1).log().where(self.log, values)

    def calibrate(self, values: Tensor) -> None:
        if values.numel() == 0:
            return
        spread, mean = spread_and_mean(values, lambda rows: self._warp(rows.to(self.shift.device)))
        varies = spread > 1e-7 * mean.abs()  # less than that is float32 rounding
        self.shift.copy_(mean)
        self.scale.copy_(spread.where(varies, spread[varies].min() if varies.any() else 1.0))

    def forward(self, values: Tensor) -> Tensor:
        """[..., S, C] to [..., S * C]. With no channels, one zero, so that layers have an input."""
        if self.space.channels == 0:
            return values.new_zeros(*values.shape[:-2], 1)
        return ((self._warp(values) - self.shift) / self.scale).flatten(-2)

    def sup(self, name: str) -> float:
        space = self.space
        if space.channels == 0:
            return 0.0
        if space.ranges:
            ends = torch.tensor([(bounds.low, bounds.high) for bounds in space.ranges]).T
        elif space.sup is not None:
            ends = torch.tensor([[-space.sup], [space.sup]]).expand(2, space.channels)
        else:
            raise NotApplicable(f"needs a bound on {name} that is known in advance")
        return self(ends.to(self.shift)).abs().max().item()


def _resolved(space: Space) -> list[int]:
    """The harmonics of each axis with eight nodes or more to a wave.

    With shorter waves a network fits the nodes better, and the points between them much worse.
    """
    if space.points is None and not space.most:
        return [8] * len(space.axes)
    grid = space.grid or [round(space.size ** (1 / len(space.axes))) for _ in space.axes]
    pairs = zip(space.axes, grid, strict=True)
    return [min(16, math.ceil(nodes / (8 if axis.periodic else 4))) for axis, nodes in pairs]


class Features(nn.Module):
    """Standardised inputs and the way back to physical outputs.

    Keep one as an attribute of a model, and the core calibrates it before fitting. It uses the
    validation operators, so that bounds may treat the scaling as fixed in advance.

    A point is described by its coordinates in [-1, 1], except on periodic axes, and by the
    cosines and sines of the first `frequencies` harmonics of each axis. With None, each axis has
    as many as its output nodes resolve well, up to 16.

    With `components`, u is described by so many principal components, with one scale for all.
    """

    projection: Tensor
    phase: Tensor
    centre: Tensor
    stretch: Tensor
    plain: Tensor
    basis: Tensor | None

    def __init__(
        self, problem: Problem, *, frequencies: int | None = 8, components: int | None = None
    ) -> None:
        super().__init__()
        self.problem = problem
        self._alpha, self._u = _Scaler(problem.alpha), _Scaler(problem.u)
        self._y = _Scaler(Space(channels=problem.v.channels))

        axes = problem.v.axes
        periodic = torch.tensor([axis.periodic for axis in axes], dtype=torch.bool)
        counts = _resolved(problem.v) if frequencies is None else [frequencies] * len(axes)
        harmonics = [
            torch.arange(1, count + 1) * math.pi / (1 if axis.periodic else 2)
            for axis, count in zip(axes, counts, strict=True)
        ]
        projection = torch.block_diag(*harmonics) if axes else torch.zeros(0, 0)
        buffers = {
            "centre": torch.tensor([sum(axis.extent) / 2 for axis in axes]),
            "stretch": torch.tensor([2 / (axis.length or 2) for axis in axes]),
            "plain": (~periodic | (frequencies == 0)).nonzero()[:, 0],
            "projection": projection.repeat(1, 2),
            "phase": torch.tensor([0, math.pi / 2]).repeat_interleave(projection.shape[1]),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

        self.alpha_size = max(1, problem.alpha.size * problem.alpha.channels)
        self.u_size = max(1, problem.u.size * problem.u.channels)
        self.register_buffer("basis", None)
        if components is not None and components < self.u_size:
            self.basis, self.u_size = torch.eye(self.u_size, components), components
        self.x_size = max(1, len(self.plain) + len(self.phase))

    def calibrate(self, samples: Samples) -> None:
        self._alpha.calibrate(samples.inputs.alpha)
        self._u.calibrate(samples.inputs.u)
        self._y.calibrate(samples.y)
        if self.basis is not None:
            u = samples.inputs.u[:_BASIS_ROWS, : max(1, _BASIS_ROWS // len(samples))]
            rows = self._u(u.to(self.basis.device)).flatten(0, 1).double()
            directions = torch.linalg.svd(rows, full_matrices=False).Vh[: self.u_size].T
            size = (rows @ directions).square().mean().sqrt().item() or 1.0
            self.basis.zero_()[:, : directions.shape[1]] = directions / size

    def alpha(self, inputs: Inputs) -> Tensor:
        """[A, alpha_size]"""
        return self._alpha(inputs.alpha)

    def u(self, inputs: Inputs) -> Tensor:
        """[A, U, u_size]"""
        values = self._u(inputs.u)
        return values if self.basis is None else values @ self.basis.to(values.dtype)

    def like_u(self, standard: Tensor) -> Tensor:
        """Standard numbers [..., C] at the size of u's channels, or of its first ones."""
        scaler, count = self._u, min(standard.shape[-1], self.problem.u.channels)
        known = standard[..., :count] * scaler.scale[:count] + scaler.shift[:count]
        known = known.exp().where(scaler.log[:count], known) if scaler.any_log else known
        return torch.cat([known, standard[..., count:]], -1)

    def alpha_u(self, inputs: Inputs) -> Tensor:
        """[A, U, alpha_size + u_size]"""
        u = self.u(inputs)
        return torch.cat([self.alpha(inputs)[:, None].expand(-1, u.shape[1], -1), u], dim=-1)

    def x(self, inputs: Inputs) -> Tensor:
        """[A, U, Q, x_size], or [1, 1, Q, x_size] for shared points. At most 1 in the domain."""
        if not self.problem.v.axes:
            return inputs.x.new_zeros(*inputs.x.shape[:-1], 1)
        unit = (inputs.x - self.centre) * self.stretch
        waves = (
            in_float32(torch.matmul, unit, self.projection.to(unit.dtype)).add_(self.phase).cos_()
        )
        return torch.cat([unit[..., self.plain], waves], dim=-1) if len(self.plain) else waves

    def target(self, y: Tensor) -> Tensor:
        """Targets [..., C] in the standardised units that `output` takes."""
        return (y - self._y.shift) / self._y.scale

    def output(self, raw: Tensor) -> Tensor:
        """Standardised predictions [..., C] in physical units, clipped to the proven bound."""
        y = torch.addcmul(self._y.shift, raw, self._y.scale)
        beta = self.problem.v.sup
        return y if beta is None else y.clamp(-beta, beta)

    @property
    def output_scale(self) -> float:
        """The Lipschitz constant of `output`."""
        return self._y.scale.max().item()

    @property
    def channel_scales(self) -> Tensor:
        """[C]: the scale of each output channel, as a share of `output_scale`."""
        return self._y.scale / self._y.scale.max()

    def sup(self, *names: str) -> float:
        """A bound on the features of "alpha", "u" and "x". Raises `NotApplicable` if unknown."""
        scalers = {"alpha": self._alpha, "u": self._u}
        gains = {"u": 1.0 if self.basis is None else self.basis.abs().sum(0).max().item()}
        return max(1.0 if n == "x" else gains.get(n, 1) * scalers[n].sup(n) for n in names)
