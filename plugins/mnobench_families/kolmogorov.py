"""Two-dimensional turbulence under a force that is a single wave."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from mnobench.api import Count, Positive, Streams, Symmetries, Whole
from mnobench_families.evolving import Evolving, Nonlinear
from mnobench_families.limits import check_counts
from mnobench_families.numbers import Coefficient, Number
from mnobench_families.solvers.box import Box


@dataclass(frozen=True, kw_only=True)
class Kolmogorov(Evolving):
    """w_t + v . grad w = viscosity Lap w - drag w - forcing k cos(k y), for the vorticity w.

    k is 2 pi `forcing_mode` / `length`. With APEBench's signs, v = (psi_y, -psi_x) and Lap psi = w.
    """

    dimensions: Count = 2
    nodes: Count = 48
    length: Positive = 2 * math.pi
    dt: Positive = 0.25
    warmup: Whole = 60
    substeps: Count = 5
    tolerance: Positive = 1e-2
    viscosity: Number = Coefficient(low=0.035, high=0.06, log=True, ood=(0.03, 0.035))
    drag: Number = 0.1
    forcing: Number = 1.0
    forcing_mode: Count = 4
    modes: Count = 5
    """The highest Fourier mode, along each axis, of the state that the warm-up starts from."""

    def __post_init__(self) -> None:
        super().__post_init__()
        most = self.nodes // 2 - 1
        check_counts(self, dimensions=(2, 2), forcing_mode=(1, most), modes=(1, most))

    @property
    def conserves_mean(self) -> bool:
        return True  # the drag would change it, but it starts at zero

    def symmetries(self) -> Symmetries:
        return Symmetries(shifts=("x",))

    def sample_u(self, rng: Streams) -> Tensor:
        return self.waves(rng, self.modes)

    def equation(
        self, box: Box, values: Mapping[str, Tensor], dtype: torch.dtype
    ) -> tuple[Tensor, Nonlinear]:
        along_x, along_y = box.slopes
        stream = box.laplacian.reciprocal().where(box.reach > 0, 0)
        factors = torch.stack([along_y * stream, -along_x * stream, along_x, along_y])
        factors = (factors * box.kept).to(dtype)
        k = 2 * math.pi * self.forcing_mode / self.length
        wave = (along_x == 0) & (box.reach == self.forcing_mode)
        force = (-k / 2 * values["forcing"] * wave).to(dtype)

        def nonlinear(state: Tensor) -> Tensor:
            p, q, w_x, w_y = box.fields(state * factors).split(1, dim=2)
            return force - box.spectrum((p * w_x).addcmul_(q, w_y))

        return values["viscosity"] * box.laplacian - values["drag"], nonlinear
