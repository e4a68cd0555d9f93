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
        if h5py.is_hdf5(path):  # the header's text does not tell the version
            arrays = Hdf5().read(path)
        else:
            with path.open("rb") as file:
                stored = scipy.io.loadmat(file)
            variables = {k: v for k, v in stored.items() if not k.startswith("__")}
            arrays = flatten(path, variables, _opened)
        return {key: replace(array, column_major=True) for key, array in arrays.items()}


def _opened(node: Any) -> Any:
    """A struct as a dict, and an array of structs or cells as a list."""
    if not isinstance(node, np.ndarray):
        return None
    if names := node.dtype.names:
        items = [{name: item[name] for name in names} for item in node.ravel("F")]
        return items[0] if len(items) == 1 else items
    return list(node.ravel("F")) if node.dtype.hasobject else node
