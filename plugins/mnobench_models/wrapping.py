"""Imports models from the neuraloperator package, and makes their weights storable."""

from importlib import import_module
from typing import Any

import torch
from torch import nn

from mnobench.api import NotApplicable


def from_neuraloperator(name: str) -> Any:
    try:
        models = import_module("neuralop.models")
    except ImportError as error:
        raise NotApplicable(
            f'needs the neuraloperator package ({error}): run `pip install "mnobench[fno]"`'
        ) from None
    return getattr(models, name)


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
