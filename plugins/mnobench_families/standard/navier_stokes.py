"""Forced flow as in the file `ns_V1e-3_N5000_T50` of Li et al. (2021)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor

from mnobench.api import Count, Streams, Symmetries, Whole
from mnobench_families.evolving import Evolving, Nonlinear
from mnobench_families.limits import check_counts
from mnobench_families.numbers import Number
from mnobench_families.solvers.box import Box


@dataclass(frozen=True, kw_only=True)
class FNONavierStokes(Evolving):
    """w_t + v . grad w = viscosity Lap w + 0.1 (sin + cos)(2 pi (x + y)), for the vorticity w.

    At t = 0 the mode k has normal coefficients of size sqrt(2) 7^1.5 (4 pi^2 |k|^2 + 49)^-1.25, as
    in the original generator. The frames are those from t = 1 to 50. The original solves on 256 x
    256 nodes and keeps every fourth. At this viscosity 64 x 64 nodes resolve the flow.
    """

    chunk: ClassVar[int] = 16

    dimensions: Count = 2
    frames: Count = 49
    warmup: Whole = 1
    substeps: Count = 16
    precision: Literal["float32", "float64"] = "float32"
    viscosity: Number = 1e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_counts(self, dimensions=(2, 2))

    @property
    def conserves_mean(self) -> bool:
        return True

    def symmetries(self) -> Symmetries:
        return Symmetries(shifts=({"x": 1, "y": -1},))

    def sample_u(self, rng: Streams) -> Tensor:
        k = torch.fft.fftfreq(self.nodes, 1 / self.nodes, dtype=torch.float64, device=rng.device)
        squares = (2 * math.pi) ** 2 * (k[:, None] ** 2 + k**2)
        sizes = math.sqrt(2) * 7**1.5 * (squares + 49) ** -1.25 * (squares > 0)
        modes = torch.view_as_complex(rng.normal(self.nodes, self.nodes, 2)) * sizes
        return torch.fft.ifft2(modes, norm="forward").real.flatten(2)[..., None]

    def equation(
        self, box: Box, values: Mapping[str, Tensor], dtype: torch.dtype
    ) -> tuple[Tensor, Nonlinear]:
        d_x, d_y = box.slopes
        stream = -box.laplacian.reciprocal().where(box.reach > 0, 0) * box.kept
        to_p, to_q = (d_y * stream).to(dtype), (-d_x * stream).to(dtype)
        # Basdevant's form: v . grad w = (d_xx - d_yy)(p q) + d_xy (q^2 - p^2) for v = (p, q).
        shear, strain = (d_y**2 - d_x**2).to(dtype), (-d_x * d_y).to(dtype)
        force = (0.05 * (1 - 1j) * ((box.reach == 1) & (d_x == d_y))).to(dtype)

        def nonlinear(state: Tensor) -> Tensor:
            p, q = box.fields(state * to_p), box.fields(state * to_q)
            slope = torch.addcmul(force, shear, box.spectrum(p * q))
            return slope.addcmul_(strain, box.spectrum(q.square().addcmul_(p, p, value=-1)))

        return values["viscosity"] * box.laplacian, nonlinear
