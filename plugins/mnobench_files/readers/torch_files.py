"""PyTorch's files."""

import pickle
import warnings
import zipfile
from pathlib import Path
from typing import Any

import torch

from mnobench import InputError
from mnobench.api.reader import as_numpy
from mnobench_files.readers.containers import Arrays, ShippedReader
from mnobench_files.readers.trees import flatten


class Torch(ShippedReader):
    """Nested dicts and lists of tensors, loaded with `weights_only`."""

    endings = (".pt", ".pth")

    def _read(self, path: Path) -> Arrays:
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                content = torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
            except pickle.UnpicklingError:
                fault = "expected only tensors; it is damaged, or holds objects that could run code"
                if any("pickle protocol" in str(warning.message) for warning in caught):
                    fault = "it was saved with a `pickle_protocol` that cannot be read safely"
                raise InputError(
                    f"{path}: {fault}. If you trust the file, load it yourself and write a dict of "
                    "its tensors with a plain torch.save"
                ) from None
        return flatten(path, content, _values)


def _values(node: Any) -> Any:
    if not isinstance(node, torch.Tensor):
        return None
    try:
        return as_numpy(node)
    except (TypeError, RuntimeError):  # sparse, quantised, or without values
        return None
