"""Stores nested plain data, tensors and arrays as bytes, without pickle. Checkpoints use it."""

import json
from collections import OrderedDict, deque
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

SCALARS = (type(None), bool, int, float, str)
_COLLECTIONS: dict[str, Any] = {k.__name__: k for k in (list, tuple, deque, set, torch.Size)}


def is_plain(value: Any, depth: int = 16) -> bool:
    """Whether a value survives `encode_state` and `decode_state` unchanged."""
    if type(value) in (dict, OrderedDict):
        value = list(value.items())
    if type(value) in _COLLECTIONS.values():
        return depth > 0 and all(is_plain(item, depth - 1) for item in value)
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biufc"
    if isinstance(value, Tensor):
        return value.layout == torch.strided and not isinstance(value, torch.nn.Parameter)
    return type(value) in SCALARS


def encode_state(state: Any) -> bytes:
    contents: dict[str, Tensor] = {}

    def kept(values: Tensor) -> str:
        contents[name := str(len(contents))] = values.reshape(-1).view(torch.uint8)
        return name

    def described(value: Any) -> Any:
        if isinstance(value, Tensor):
            # The strides too: they decide the order of sums, and so the last bits of a product.
            layout = value.shape, torch.empty_like(value, device="meta").stride()
            host = torch.empty(value.shape, dtype=value.dtype).copy_(value.detach())
            return {"tensor": [kept(host), str(value.dtype)[6:], str(value.device), *layout]}
        if isinstance(value, np.ndarray | np.generic):
            raw = kept(torch.from_numpy(np.frombuffer(value.tobytes(), np.uint8).copy()))
            return {"array": [raw, value.dtype.str, value.shape, isinstance(value, np.generic)]}
        if isinstance(value, dict):
            return {"dict": [[described(key), described(item)] for key, item in value.items()]}
        if type(value) in _COLLECTIONS.values():
            return {type(value).__name__: [described(item) for item in value]}
        return value

    text = json.dumps(described(state)).encode()
    contents["text"] = torch.frombuffer(bytearray(text), dtype=torch.uint8)
    return safetensors.torch.save(contents)


def decode_state(content: bytes) -> Any:
    contents = safetensors.torch.load(content)

    def built(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        ((kind, parts),) = node.items()
        if kind == "tensor":
            name, dtype, device, shape, strides = parts
            tensor = torch.empty_strided(shape, strides, dtype=getattr(torch, dtype), device=device)
            return tensor.copy_(contents[name].view(tensor.dtype).view(shape))
        if kind == "array":
            name, dtype, shape, scalar = parts
            array = contents[name].numpy().view(dtype).reshape(shape)
            return array[()] if scalar else array
        if kind == "dict":
            return {built(key): built(item) for key, item in parts}
        return _COLLECTIONS[kind](map(built, parts))

    return built(json.loads(contents["text"].numpy().tobytes()))
