"""The relative error, with one rule for targets that are zero."""

import torch
from torch import Tensor
from torch.linalg import vector_norm


def error_ratio(error: Tensor, size: Tensor) -> Tensor:
    """error / size. Against a zero target, an exact prediction counts 0 and any other 1."""
    return torch.where(size > 0, error / size, (error != 0).to(error.dtype))


def relative_error(prediction: Tensor, y: Tensor) -> Tensor:
    """|prediction - y| / |y| in the L2 norm over the last two axes, the points and channels."""
    return error_ratio(*(vector_norm(values, dim=(-2, -1)) for values in (prediction - y, y)))
