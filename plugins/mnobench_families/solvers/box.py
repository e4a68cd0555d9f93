"""The Fourier modes of a periodic box that has the same number of nodes along each axis."""

import math

import torch
from torch import Tensor

from mnobench.api.fourier import inverse_real_fft


class Box:
    """Fields are [..., *nodes], and spectra hold the coefficients of their real transform."""

    def __init__(self, dimensions: int, nodes: int, length: float, device: torch.device) -> None:
        self._shape, self._dims = (nodes,) * dimensions, tuple(range(-dimensions, 0))
        whole = torch.arange(nodes, dtype=torch.float64, device=device)
        along = [(whole + nodes // 2) % nodes - nodes // 2] * (dimensions - 1)
        cycles = torch.stack(torch.meshgrid(*along, whole[: nodes // 2 + 1], indexing="ij"))
        self.slopes = 2j * math.pi / length * cycles
        """[D, *modes]: the derivative along each axis."""
        self.laplacian = self.slopes.square().sum(0).real
        self.reach = cycles.abs().amax(0)
        """For each mode, its highest wave number along any axis, in cycles per period."""
        self.kept = self.reach <= (nodes // 2) * 2 / 3 - 1
        """The modes that enter nonlinear terms, by the two-thirds rule against aliasing."""

    def spectrum(self, fields: Tensor) -> Tensor:
        return torch.fft.rfftn(fields, dim=self._dims, norm="forward")

    def fields(self, spectrum: Tensor) -> Tensor:
        """The spectrum must be Hermitian, as the `kept` modes of a state and its slopes are."""
        return torch.fft.irfftn(spectrum, self._shape, dim=self._dims, norm="forward")

    def symmetrise(self, spectrum: Tensor) -> None:
        """Makes the modes that are constant along the last axis Hermitian again, in place.

        No field shows what rounding adds to them, so in an unstable equation nothing limits it.
        """
        if dims := self._dims[1:]:
            plane = spectrum[..., 0]
            plane.add_(plane.flip(dims).roll([1] * len(dims), dims).conj()).mul_(0.5)

    def real_fields(self, spectrum: Tensor) -> Tensor:
        """Slower than `fields`, but for any spectrum."""
        return inverse_real_fft(spectrum, self._shape, "forward")
