"""Writes a data set in the native layout, one block at a time."""

import json
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, get_args

import h5py
import numpy as np
from numpy.typing import NDArray

from mnobench.api import Draw, Samples
from mnobench.api.family import SplitName
from mnobench.data.dataset import find_fault, values_per_function
from mnobench.errors import InputError, NumericalError
from mnobench.identity.digests import plain
from mnobench.registry import Registry
from mnobench.suite.datasets import DatasetSpec, read_sweep, resolve_datasets
from mnobench.suite.overrides import Overrides
from mnobench.suite.schema import Card
from mnobench.suite.validation import Place, tidy

FORMAT_VERSION = 1
_BLOCK_VALUES = 2**21


class _Writer(Protocol):
    def write(self, key: str, values: NDArray[Any], start: int = 0, total: int = 0) -> None:
        """A whole array, or its rows from `start` if it has `total` in all. Rows come in order."""

    def close(self) -> None: ...


class _HDF5:
    def __init__(self, path: Path) -> None:
        self._file = h5py.File(path, "w")

    def write(self, key: str, values: NDArray[Any], start: int = 0, total: int = 0) -> None:
        if values.dtype.kind == "U":
            self._file.create_dataset(key, data=values.astype(object), dtype=h5py.string_dtype())
        elif not total:
            self._file[key] = values
        else:
            dataset = self._file.require_dataset(key, (total, *values.shape[1:]), values.dtype)
            dataset[start : start + len(values)] = values

    def close(self) -> None:
        self._file.close()


class _NPZ:
    """An archive takes one array at a time, so each grows in a file of its own first."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._members: dict[str, Path] = {}

    def write(self, key: str, values: NDArray[Any], start: int = 0, total: int = 0) -> None:
        member = self._members.setdefault(key, self._path.with_name(f"{len(self._members)}.npy"))
        with member.open("ab") as file:
            if start == 0:
                shape = (total, *values.shape[1:]) if total else values.shape
                header = {"descr": values.dtype.str, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)
            file.write(values.tobytes())

    def close(self) -> None:
        with zipfile.ZipFile(self._path, "w") as archive:
            for key, member in self._members.items():
                archive.write(member, f"{key}.npy")
                member.unlink()


_WRITERS: dict[str, Callable[[Path], _Writer]] = {".npz": _NPZ, ".h5": _HDF5, ".hdf5": _HDF5}


def find_dataset(registry: Registry, name: str, assignments: Sequence[str] = ()) -> DatasetSpec:
    """A shipped card, a family or a card file, with changes as `--set` takes them."""
    suite: dict[str, Any] = {}
    Overrides(datasets=[name], assignments=assignments).apply(suite)
    if other := sorted(suite.keys() - {"datasets"}):
        raise InputError(f'--set: expected a key of a card, got "{other[0]}"')
    place = Place("")
    sweep = read_sweep(registry, tidy(Card, suite["datasets"][0], place), place)
    if sweep.size > 1:
        key = next(key for key, values in sweep.values.items() if len(values) > 1)
        raise InputError(f"{name} is a sweep. Choose one point, as in --set {key}=VALUE")
    return next(resolve_datasets(registry, sweep))


def export(
    dataset: DatasetSpec, path: Path, *, seed: int = 0, force: bool = False
) -> dict[SplitName, int]:
    """Writes noiseless targets at all nodes, and returns the rows of each split."""
    if (kind := _WRITERS.get(path.suffix.lower())) is None:
        raise InputError(f"{path}: expected a name that ends in {', '.join(_WRITERS)}")
    if path.resolve() in [file.resolve() for file in dataset.family.component.files()]:
        raise InputError(f"{path}: the data set is read from this file. Choose another")
    if path.is_dir() or (path.exists() and not force):
        raise InputError(f"{path}: it exists. Choose another name, or replace a file with --force")
    requests = [
        replace(dataset.request(split, seed), n_x=None, points="shared")
        for split in get_args(SplitName)
    ]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # The file appears only once it is whole.
        with tempfile.TemporaryDirectory(prefix=".export-", dir=path.parent) as scratch:
            writer = kind(draft := Path(scratch, "draft"))
            try:
                _write_header(writer, dataset, seed)
                for request in requests:
                    if request.n_alpha:
                        _write_split(writer, dataset, request)
            finally:
                writer.close()
            if path.exists() and not force:
                raise InputError(f"{path}: it appeared during the export, and is left as it is")
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None
    return {request.split: request.n_alpha for request in requests if request.n_alpha}


def _write_header(writer: _Writer, dataset: DatasetSpec, seed: int) -> None:
    keys, points = dataset.problem.encode()
    header = {
        "format_version": FORMAT_VERSION,
        "card": plain(dataset.card),
        "seed": seed,
        "problem": keys,
        "test_shift": dataset.family.component.test_shift(),
        "caveats": list(dataset.family.component.caveats()),
    }
    writer.write("mnobench", np.array(json.dumps(header)))
    for name, values in points.items():
        writer.write(f"points/{name}", values.numpy())


def _write_split(writer: _Writer, dataset: DatasetSpec, request: Draw) -> None:
    prefix = "" if request.split == "train" else f"{request.split}/"
    request = replace(request, total=request.n_alpha)
    # A single function looks shared whatever its points are, so it takes two to tell.
    probe = _draw(dataset, replace(request, n_alpha=min(2, request.n_alpha)))
    if probe.inputs.shared:
        writer.write(f"{prefix}x", probe.inputs.x[0, 0].numpy())
    text: list[str] = []
    for start, block in _blocks(dataset, request, probe.y.shape[1]):
        arrays = {"alpha": block.inputs.alpha, "u": block.inputs.u, "y": block.y}
        if not probe.inputs.shared:
            arrays["x"] = block.inputs.x.expand(*block.y.shape[:2], -1, -1)
        for key, values in arrays.items():
            writer.write(prefix + key, values.numpy(), start, request.n_alpha)
        text += block.inputs.text or ()
    if text:
        writer.write(f"{prefix}text", np.array(text))


def _blocks(dataset: DatasetSpec, request: Draw, n_u: int) -> Iterator[tuple[int, Samples]]:
    step = max(1, _BLOCK_VALUES // (n_u * values_per_function(dataset.problem, request)))
    for start in range(0, request.n_alpha, step):
        size = min(step, request.n_alpha - start)
        yield start, _draw(dataset, replace(request, start=start, n_alpha=size))


def _draw(dataset: DatasetSpec, request: Draw) -> Samples:
    samples = dataset.family.component.draw(request)
    if fault := find_fault(samples, dataset.problem, request):
        error = NumericalError if dataset.generated else InputError
        raise error(f'the family "{dataset.family.name}" gave {fault}')
    return samples
