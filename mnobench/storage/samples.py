"""Samples as named arrays, and as the bytes that the cache holds."""

import json
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from mnobench.api import Inputs, Samples
from mnobench.api.data import columns


def arrays(batch: Inputs | Samples) -> Iterator[tuple[str, Any, str]]:
    """The name, value and leading axes of every field, those of the inputs included."""
    for name, value, axes in columns(batch):
        yield from [(name, value, axes)] if axes else arrays(value)


def encode(samples: Samples) -> bytes:
    named = {name: value for name, value, _ in arrays(samples)}
    layout = torch.contiguous_format
    tensors = {k: v.clone(memory_format=layout) for k, v in named.items() if isinstance(v, Tensor)}
    words = json.dumps({name: value for name, value in named.items() if name not in tensors})
    tensors["words"] = torch.frombuffer(bytearray(words.encode()), dtype=torch.uint8)
    return safetensors.torch.save(tensors)


def decode(content: bytes) -> Samples:
    named: dict[str, Any] = safetensors.torch.load(content)
    words = json.loads(named.pop("words").numpy().tobytes())
    named |= {name: tuple(items) for name, items in words.items()}
    return assembled(named)


def assembled(named: dict[str, Any]) -> Samples:
    """Rebuild samples from the values that `arrays` yields, by name."""
    inputs = Inputs(**{f.name: named.pop(f.name) for f in fields(Inputs) if f.name in named})
    return Samples(inputs=inputs, **named)


def size_in_bytes(samples: Samples) -> int:
    return sum(value.nbytes for _, value, _ in arrays(samples) if isinstance(value, Tensor))
