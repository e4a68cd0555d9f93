"""Builds models of the neuraloperator package, and makes their weights storable."""

from typing import Any

import torch
from torch import Tensor, nn

from mnobench.api import NotApplicable, in_float32
from mnobench.api.fourier import inverse_real_fft, low_modes


def from_neuraloperator(name: str, **settings: Any) -> Any:
    try:
        import neuralop.models  # cache keys cover the libraries that a statement imports
    except ImportError as error:
        raise NotApplicable(
            f'needs the neuraloperator package ({error}): run `pip install "mnobench[fno]"`'
        ) from None
    network = getattr(neuralop.models, name)(**settings)
    layers = network.fno_blocks.convs
    for index, layer in enumerate(layers):
        layers[index] = _Spectral(layer)
    return network


class _Spectral(nn.Module):
    """The package's spectral convolution, with its weights, for grids of even outer sizes.

    The package's own rounds its spectrum to float32 whatever the input is, and inverts it although
    it is not Hermitian, which CUDA leaves undefined.
    """

    def __init__(self, theirs: Any) -> None:
        super().__init__()
        self.weight, self.bias, self._norm = theirs.weight, theirs.bias, theirs.fft_norm

    def transform(self, fields: Tensor, output_shape: None = None) -> Tensor:
        """The package calls this to resample a skip connection."""
        return fields

    def forward(self, fields: Tensor, output_shape: None = None) -> Tensor:
        return in_float32(self._convolved, fields)  # cuFFT has no bfloat16

    def _convolved(self, fields: Tensor) -> Tensor:
        weight, shape = self.weight.to_tensor(), fields.shape[2:]
        spectrum, places = low_modes(fields, weight.shape[-1], self._norm), {}
        weight = weight[..., : spectrum.shape[-1]]
        # Along the other axes the weights run from negative to positive wavenumbers.
        for dim, size in enumerate(shape[:-1], start=2):
            count = min(weight.shape[dim], size)
            weight = weight.narrow(dim, (weight.shape[dim] - count) // 2, count)
            places[dim] = (torch.arange(count, device=fields.device) - count // 2) % size
            spectrum = torch.fft.fft(spectrum, dim=dim, norm=self._norm).index_select(
                dim, places[dim]
            )
        spectrum = torch.einsum("bi...,io...->bo...", spectrum, weight)
        for dim, index in places.items():
            whole = (*spectrum.shape[:dim], fields.shape[dim], *spectrum.shape[dim + 1 :])
            spectrum = spectrum.new_zeros(whole).index_copy(dim, index, spectrum)
        return inverse_real_fft(spectrum, shape, self._norm) + self.bias


def store_plainly(model: nn.Module) -> None:
    """Makes the model's `state_dict` hold only real tensors."""
    model.register_state_dict_post_hook(_to_plain_tensors)
    model.register_load_state_dict_pre_hook(_from_plain_tensors)


def _to_plain_tensors(model: nn.Module, state: dict[str, Any], prefix: str, _: object) -> None:
    """Drops the package's metadata, and views complex weights as real for older safetensors."""
    state.pop("_metadata", None)
    for name in _complex_names(model, prefix):
        state[name] = torch.view_as_real(state[name])


def _from_plain_tensors(model: nn.Module, state: dict[str, Any], prefix: str, *_: object) -> None:
    for name in _complex_names(model, prefix) & state.keys():
        state[name] = torch.view_as_complex(state[name].contiguous())


def _complex_names(model: nn.Module, prefix: str) -> set[str]:
    return {prefix + name for name, weight in model.named_parameters() if weight.is_complex()}
