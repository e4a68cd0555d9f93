"""Keeps parts of a training step in float32, where the recipe has `precision: bfloat16`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def in_float32(function: Callable[..., Tensor], values: Tensor, *more: Any) -> Tensor:
    """`function(values, *more)`, without bfloat16. It has only 8 bits, too few for a last layer."""
    device = "cpu" if values.is_cpu else "cuda"
    if not torch.is_autocast_enabled(device):
        return function(values, *more)
    with torch.autocast(device, enabled=False):
        return function(values.float(), *more)
