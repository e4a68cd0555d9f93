"""Families that are read from users' files, and the readers of common formats."""

from pathlib import Path
from typing import Any

from mnobench import Component, hookimpl

_FAMILIES = {
    "file": ("family:FileFamily", "Functions from your own files: arrays, NetCDF, meshes, CSV."),
    "table": ("table:TableFamily", "Regression with one or more targets, from a table."),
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
    "json": ("parameters:Json", "A run's parameters: .json."),
    "vtk": (
        "meshes.formats:Vtk",
        "VTK's meshes and series: .vtk, .vtu, .vtp, .pvtu, .pvd and more.",
    ),
    "xdmf": ("meshes.formats:Xdmf", "XDMF meshes and time series: .xdmf, .xmf."),
    "exodus": ("meshes.formats:Exodus", "Exodus II: .e, .exo, .ex2."),
    "cgns": ("meshes.formats:Cgns", "CGNS: .cgns."),
    "openfoam": ("meshes.formats:OpenFoam", "An OpenFOAM case: .foam."),
    "tecplot": ("meshes.formats:Tecplot", "Tecplot in ASCII: .dat, .tec."),
    "gmsh": ("meshes.formats:Gmsh", "Gmsh's meshes with their fields: .msh."),
    "ply": ("meshes.formats:Ply", "Surfaces: .ply."),
    "csv": ("tables:Csv", "Tables and matrices as text: .csv, .tsv, .txt, .dat."),
    "arff": ("tables:Arff", "Weka's tables: .arff."),
    "arrow": ("tables:Arrow", "Parquet and Arrow: .parquet, .pq, .arrow, .feather."),
    "excel": ("tables:Excel", "Workbooks: .xlsx, .xlsm, .xls, .ods."),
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
def mnobench_inspect(path: Path, reader: Any, readers: Any) -> str | None:
    from mnobench_files.inspecting.report import inspect

    return inspect(path, reader, readers) if reader or path.is_dir() else None
