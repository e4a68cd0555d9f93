import h5py
import numpy as np
import pytest
import scipy.io
import torch

from mnobench.api import Draw, Reader, Samples
from mnobench.api.reader import reader_for
from mnobench.registry import Registry
from mnobench.suite.configure import configure, every
from mnobench.suite.validation import Place
from mnobench_files.readers.opening import open_container
from mnobench_files.readers.sheets import Dialect


def _hdf5(path, arrays, **options):
    with h5py.File(path, "w", **options) as file:
        for key, values in arrays.items():
            owner, attribute, name = key.partition("attrs/")
            if attribute:
                (file[owner] if owner in file else file.require_group(owner or "/")).attrs[name] = (
                    values
                )
            else:
                file[key] = values


def _matlab73(path, arrays):
    """As MATLAB writes: behind a header, compressed, with the axes in reverse."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for key, values in arrays.items():
            dataset = file.create_dataset(key, data=np.atleast_2d(values).T, compression="gzip")
            dataset.attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def _torch(path, arrays):
    """Column-major views into a larger storage, as in neuraloperator's files."""
    views = {}
    for key, values in arrays.items():
        values = np.atleast_1d(values)
        padded = np.asfortranarray(np.concatenate([values + 99, values]))
        views[key] = torch.from_numpy(padded)[len(values) :]
    torch.save(views, path)


@pytest.fixture
def save(tmp_path):
    """Writes arrays as the name's ending says, where .v73.mat is MATLAB's v7.3."""

    def write(name, arrays=None, **more):
        path, arrays = tmp_path / name, {**(arrays or {}), **more}
        if name.endswith(".v73.mat"):
            _matlab73(path, arrays)
        else:
            {
                ".npz": lambda: np.savez(path, **arrays),
                ".npy": lambda: np.save(path, arrays["data"]),
                ".mat": lambda: scipy.io.savemat(path, arrays),
                ".pt": lambda: _torch(path, arrays),
            }.get(path.suffix, lambda: _hdf5(path, arrays))()
        return path

    return write


@pytest.fixture(scope="session")
def family():
    """A family from settings as a suite would give them."""
    registry = Registry.installed()

    def make(path, name="file", **settings):
        return configure(registry, "family", name, {"path": path, **settings}, Place("")).component

    return make


@pytest.fixture(scope="session")
def opened():
    """The arrays of a file, from the reader that its ending chooses."""
    readers = every(Registry.installed(), Reader)
    return lambda path: open_container(path, reader_for(path, readers), Dialect())


@pytest.fixture(scope="session")
def drawn():
    """All of some splits, by default of those that are cut from `path`."""

    def draw(family, *splits):
        splits = splits or ("train", "validation", "holdout", "test")
        requests = [Draw(split=split, n_alpha=family.size(split)) for split in splits]
        return Samples.join([family.draw(request) for request in requests if request.n_alpha])

    return draw


@pytest.fixture
def rng():
    return np.random.default_rng(0)
