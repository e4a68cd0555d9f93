"""An inverse real FFT that is the same function on every device."""

from collections.abc import Sequence

import torch
from torch import Tensor


def inverse_real_fft(spectrum: Tensor, shape: Sequence[int], norm: str) -> Tensor:
    """The fields [..., *shape] that `torch.fft.irfftn` gives on a CPU, for any spectrum.

    The spectrum of a real field is Hermitian. Of any other, a CPU drops the part that is not, while
    cuFFT's result is undefined. So that part is dropped here first. The last axis of `spectrum` may
    end early, and the modes beyond it are zero.
    """
    if len(shape) > 1:
        spectrum = torch.fft.ifftn(spectrum, dim=tuple(range(-len(shape), -1)), norm=norm)
    # The constant mode and Nyquist's have no sine.
    sines = 2 * torch.arange(spectrum.shape[-1], device=spectrum.device) % shape[-1] != 0
    spectrum = torch.complex(spectrum.real, spectrum.imag * sines)
    return torch.fft.irfft(spectrum, shape[-1], norm=norm)
