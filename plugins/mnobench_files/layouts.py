"""Reads a data file as arrays with the axes of `Samples`."""

import pickle
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
from torch import Tensor

from mnobench import InputError
from mnobench.api import Axis, Space

_DAMAGE = (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True, kw_only=True)
class Arrays:
    alpha: Tensor
    u: Tensor
    x: Tensor
    y: Tensor
    u_space: Space
    v_space: Space


def read_arrays(path: Path) -> Arrays:
    suffix = path.suffix.lower()
    try:
        if suffix == ".pt":
            return _neuraloperator(path, torch.load(path, map_location="cpu", weights_only=True))
        if suffix == ".npz":
            with np.load(path) as archive:
                return _native(path, archive)
        if suffix in (".h5", ".hdf5"):
            with h5py.File(path) as file:
                return _native(path, file)
    except InputError:
        raise
    except pickle.UnpicklingError:
        raise InputError(f"{path}: expected only tensors; other objects could run code") from None
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except _DAMAGE as error:
        raise InputError(f"{path}: truncated or damaged ({str(error).split('. ')[0]})") from None
    raise InputError(f"{path}: expected a .npz, .h5, .hdf5 or .pt file")


def _array(path: Path, content: Any, key: str, ranks: range, layout: str) -> Tensor:
    if not isinstance(content, Mapping) or key not in content:
        found = ", ".join(map(str, content)) if isinstance(content, Mapping) else "none"
        raise InputError(f'{path}: expected the key "{key}"; the keys are: {found}')
    values = torch.tensor(np.asarray(content[key], dtype=np.float32))
    if values.ndim not in ranks:
        raise InputError(f"{path}: {key}: expected {layout}, got shape {list(values.shape)}")
    if not values.isfinite().all():
        where = (~values.isfinite()).nonzero()[0].tolist()
        raise InputError(f"{path}: {key}: expected finite numbers, got NaN or infinity at {where}")
    return values


def _native(path: Path, content: Any) -> Arrays:
    alpha = _array(path, content, "alpha", range(1, 9), "[A, ...]")
    u = torch.atleast_3d(_array(path, content, "u", range(3, 5), "[A, U, S(, C)]"))
    y = _array(path, content, "y", range(3, 5), "[A, U, Q(, C)]")
    x = _array(path, content, "x", range(2, 5, 2), "[Q, D] or [A, U, Q, D]")
    u, y = (values.reshape(*values.shape[:3], -1) for values in (u, y))
    x = x if x.ndim == 4 else x[None, None]
    agree = len(alpha) == len(u) and u.shape[:2] == y.shape[:2] and x.shape[2] == y.shape[2]
    if not agree or x.shape[:2] not in ((1, 1), y.shape[:2]):
        shapes = ", ".join(f"{k} {list(content[k].shape)}" for k in ("alpha", "u", "x", "y"))
        raise InputError(f"{path}: the sizes A, U and Q must agree, got {shapes}")
    lows, highs = (ends.tolist() for ends in x.flatten(0, 2).aminmax(dim=0))
    axes = tuple(
        Axis(name=f"x{d}", extent=ends) for d, ends in enumerate(zip(lows, highs, strict=True))
    )
    v_space = Space(channels=y.shape[3], axes=axes)
    return Arrays(
        alpha=alpha.reshape(len(alpha), 1, -1),
        u=u,
        x=x,
        y=y,
        u_space=Space.on_grid([Axis()], [u.shape[2]], channels=u.shape[3]),
        v_space=v_space.at(x[0, 0].double() if x.shape[:2] == (1, 1) else None),
    )


def _neuraloperator(path: Path, content: Any) -> Arrays:
    """One operator. An output with one more axis than the input is a trajectory."""
    u = _array(path, content, "x", range(2, 5), "[N, grid...]")
    y = _array(path, content, "y", range(u.ndim, u.ndim + 2), "[N, (T,) grid...]")
    if len(u) != len(y):
        raise InputError(f"{path}: x {list(u.shape)} and y {list(y.shape)} differ in samples")
    if y.ndim > u.ndim and y.shape[1] > 1 and torch.equal(y[:, 0], u):
        y = y[:, 1:]  # the input frame is no prediction

    def grid(shape: torch.Size) -> Space:  # these grids leave out the far wall
        axes = [Axis(name=f"x{d}", extent=(0, 1 - 1 / n)) for d, n in enumerate(shape)]
        return Space.on_grid(axes, shape)

    v_space = grid(y.shape[1:])
    assert v_space.points is not None
    return Arrays(
        alpha=torch.zeros(1, 1, 0),
        u=u.reshape(1, len(u), -1, 1),
        x=v_space.points[None, None].float(),
        y=y.reshape(1, len(y), -1, 1),
        u_space=grid(u.shape[1:]),
        v_space=v_space,
    )
