"""Families that are read from users' files, and the readers of common formats."""

from pathlib import Path
from typing import Any

from mnobench import Component, hookimpl

_FAMILIES = {
    "file": ("family:FileFamily", "Functions from your own files: arrays, NetCDF, meshes, CSV."),
    "table": ("table:TableFamily", "Regression with one or more targets, from CSV or ARFF."),
}
_READERS = {
    "npz": ("numpy_files:Npz", "NumPy's archives: .npz."),
    "npy": ("numpy_files:Npy", "One NumPy array: .npy."),
    "hdf5": ("hdf5:Hdf5", "HDF5: .h5, .hdf5, .hdf."),
    "matlab": ("matlab:Matlab", "MATLAB, v7.3 included: .mat."),
    "torch": ("torch_files:Torch", "PyTorch's tensors: .pt, .pth."),
    "netcdf": ("netcdf:NetCdf", "NetCDF: .nc, .nc4, .cdf."),
    "zarr": ("netcdf:Zarr", "Zarr folders as xarray writes them: .zarr."),
    "pickle": ("numpy_files:Pickle", "Pickles of plain arrays: .pkl, .pickle."),
    "meshio": ("meshes:Meshio", "One mesh with its fields: .vtk, .vtu, .msh, .ply, .xdmf."),
    "csv": ("snapshots:Csv", "Tables and matrices as text: .csv, .tsv, .txt."),
    "arff": ("snapshots:Arff", "Weka's tables: .arff."),
}


@hookimpl
def mnobench_components() -> list[Component]:
    families = [
        Component(kind="family", name=name, target=f"{__name__}.{target}", summary=summary)
        for name, (target, summary) in _FAMILIES.items()
    ]
    return families + [
        Component(kind="reader", name=name, target=f"{__name__}.readers.{target}", summary=summary)
        for name, (target, summary) in _READERS.items()
    ]


@hookimpl(trylast=True)
def mnobench_inspect(path: Path, reader: Any) -> str | None:
    from mnobench_files.inspection import inspect

    return reader and inspect(path, reader)
