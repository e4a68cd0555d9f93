"""Reshapes users' arrays to the layout of mnobench, where that cannot reorder their values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mnobench.api import Space
from mnobench.errors import InputError


def reshaped(name: str, values: Tensor, shape: Sequence[int], *others: Sequence[int]) -> Tensor:
    """Reshapes `values` to `shape`, if they have that shape or one of the `others`.

    Axes of length 1 may be missing. Any other shape is refused, because it could be a transposed
    array.
    """
    got, *allowed = ([n for n in s if n != 1] for s in (values.shape, shape, *others))
    if got not in allowed and (values.numel() or 0 not in shape):
        hint = ". Its axes seem to be in reverse order" * (got[::-1] in allowed)
        raise InputError(f"{name}: expected shape {list(shape)}, got {list(values.shape)}{hint}")
    return values.reshape(*shape)


def as_prediction(name: str, values: Any, shape: Sequence[int], space: Space) -> Tensor:
    """[A, U, Q, C] from a tensor or an array, whose points may lie on the grid of `space`."""
    if not isinstance(values, Tensor):
        values = _numbers(name, values)
    if values.is_complex():
        raise InputError(f"{name}: expected real numbers, got {values.dtype}")
    on_grid = [(*shape[:2], *space.grid, shape[3])] if space.grid and space.size == shape[2] else []
    values = reshaped(name, values, shape, *on_grid)
    return values if values.dtype in (torch.float32, torch.float64) else values.double()


def _numbers(name: str, values: Any) -> Tensor:
    if not hasattr(values, "__array__"):
        raise InputError(f"{name}: expected a tensor or an array, got {type(values).__name__}")
    array = np.asarray(values)
    # JAX's bfloat16 has no NumPy dtype kind, so test whether the values can be converted.
    if not np.can_cast(array.dtype, np.longdouble):
        raise InputError(f"{name}: expected real numbers, got {array.dtype}")
    return torch.from_numpy(array.astype("f4" if array.dtype == "f4" else "f8", order="C"))


def first_not_finite(values: Tensor) -> tuple[int, int] | None:
    """The operator and the function of the first NaN or infinity in [A, U, Q, C]."""
    found = (~values.isfinite()).flatten(2).any(2).nonzero()
    return (int(found[0, 0]), int(found[0, 1])) if len(found) else None


def as_tensor(values: Any) -> Tensor:
    """Float64 values as they are, and any others as float32."""
    if _holds_gradients(values) and not isinstance(values, Tensor):
        values = torch.stack([as_tensor(item) for item in values])
    if not isinstance(values, Tensor):
        try:
            array = np.asarray(values)
            wide = array.dtype == np.float64 and array.size
            # A copy, since torch refuses NumPy's reversed views.
            values = torch.from_numpy(np.array(array, "f8" if wide else "f4"))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"expected an array of numbers ({error}). A category is one number for each of its "
                "values, as the `labels` of `problem.alpha` and `problem.u` list them"
            ) from None
    return values if values.dtype == torch.float64 else values.float()


def _holds_gradients(values: Any) -> bool:
    if isinstance(values, list | tuple):
        return any(map(_holds_gradients, values))
    return isinstance(values, Tensor) and values.requires_grad


def shaped(name: str, values: Any, batch: Sequence[int], space: Space) -> Tensor:
    on_grid = (*batch, *(space.grid or [space.size]), space.channels)
    values = as_tensor(values)
    try:
        return reshaped(name, values, (*batch, space.size, space.channels), on_grid)
    except InputError as error:
        raise InputError(f"{error}{channels_of(space)}") from None


def channels_of(space: Space) -> str:
    """For the end of a message."""
    return f". Its channels are {', '.join(space.labels)}" if space.labels[1:] else ""
