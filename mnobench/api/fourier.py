"""Real FFTs that are the same function on every device, and quick to differentiate."""

from collections.abc import Sequence
from typing import Any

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


class _LowModes(torch.autograd.Function):
    """torch's own gradient of `rfft` is a complex transform of the whole length, and far slower."""

    generate_vmap_rule = True

    @staticmethod
    def forward(fields: Tensor, count: int, norm: str) -> Tensor:
        return torch.fft.rfft(fields, norm=norm)[..., :count]

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, int, str], output: Tensor) -> None:
        ctx.size, ctx.norm = inputs[0].shape[-1], inputs[2]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        paired = 2 * torch.arange(gradient.shape[-1], device=gradient.device) % ctx.size != 0
        adjoint = {"forward": "backward", "backward": "forward"}.get(ctx.norm, ctx.norm)
        return inverse_real_fft(gradient * (1 - paired / 2), [ctx.size], adjoint), None, None


def low_modes(fields: Tensor, count: int, norm: str) -> Tensor:
    """The first `count` modes of `torch.fft.rfft` along the last axis."""
    return _LowModes.apply(fields, count, norm)
