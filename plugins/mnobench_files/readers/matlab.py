"""MATLAB's files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io

from mnobench_files.readers.containers import Arrays, ShippedReader
from mnobench_files.readers.hdf5 import Hdf5
from mnobench_files.readers.trees import flatten


class Matlab(ShippedReader):
    """Each variable under its name, with its axes in MATLAB's order."""

    endings = (".mat",)

    def _read(self, path: Path) -> Arrays:
        return {key: replace(array, column_major=True) for key, array in _variables(path).items()}


def _variables(path: Path) -> Arrays:
    if h5py.is_hdf5(path):  # the header's text does not tell the version
        return Hdf5().read(path)
    with path.open("rb") as file:
        variables = scipy.io.loadmat(file)
    return flatten(path, {k: v for k, v in variables.items() if not k.startswith("__")}, _opened)


def _opened(node: Any) -> Any:
    """A struct as a dict, and an array of structs or cells as a list."""
    if not isinstance(node, np.ndarray):
        return None
    if names := node.dtype.names:
        items = [{name: item[name] for name in names} for item in node.ravel("F")]
        return items[0] if len(items) == 1 else items
    return list(node.ravel("F")) if node.dtype.hasobject else node
