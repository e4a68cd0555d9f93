"""PDEBench's HDF5 files."""

import re
from dataclasses import replace

from mnobench_files.layouts.mapping import Field, Layout, Ticks, one, space_axes
from mnobench_files.readers.containers import Container

_SETTING = re.compile(r"\b(NU|\w{1,20}_extrapolation|enable_\w{1,20})\W?: *([^\s,}]+)")


def pdebench(file: Container) -> Layout | None:
    grid = {a: Ticks(key=f"{a}-coordinate") for a in "txyz" if f"{a}-coordinate" in file}
    name, attributes = "PDEBench", ("beta", "Nu", "rho", "eta", "zeta", "M")
    parameters = file.numeric_keys(*(f"attrs/{key}" for key in attributes))
    parameters = parameters or file.numeric_keys(
        *(f"name/{k}" for k in (*attributes, "Rho", "Eta", "Zeta"))
    )
    if all(key in file for key in ("velocity", "particles", "force")):
        return _incompressible(file)
    if "x" not in grid:
        return None
    if "tensor" in file and "nu" in file:
        spare = "_" * (len(file["tensor"].shape) == 4)
        u, y = one("nu", "sample x y"), one("tensor", f"sample {spare} x y")
        grid.pop("t", None)
        return Layout(name=name, u=u, y=y, grid=grid, parameters=parameters)
    if "tensor" in file:
        shape = file["tensor"].shape
        if len(shape) not in (2, 3) and (len(shape) != 4 or shape[0] != 1):
            raise file.error("tensor", "[N, T, X] or [1, N, T, X], or else `axes` in the card")
        y, dimensions = one("tensor", " ".join(["_", "sample", "t", "x"][-len(shape) :])), 1
    elif keys := [key for key in ("density", "pressure", "Vx", "Vy", "Vz") if key in file]:
        dimensions = max(1, sum(key.startswith("V") for key in keys))
        rows = "sample " * (len(file[keys[0]].shape) != dimensions + 1)
        y = tuple(Field(key=key, axes=f"{rows}t {space_axes(dimensions)}") for key in keys)
    else:
        return None
    words = ("advection", "burgers", "reacdiff", "periodic")
    periodic = any(word in file.path.name.lower() for word in words)
    grid = {
        axis: replace(ticks, periodic=periodic and axis != "t")
        for axis, ticks in grid.items()
        if axis in "txyz"[: dimensions + 1]
    }
    traits = {"boundaries": "periodic" if periodic else "not periodic"}
    return Layout(name=name, y=y, grid=grid, parameters=parameters, traits=traits)


def _incompressible(file: Container) -> Layout:
    """The incompressible flow: one equation in many files, whose last frames may be unwritten."""
    rows = "sample" * (len(file["velocity"].shape) != 4)
    y = one("velocity", f"{rows} t x y channel") + one("particles", f"{rows} t x y channel")
    if len(shape := file["velocity"].shape[-4:]) < 4:
        raise file.error("velocity", "[N, T, X, Y, 2], or else `axes` in the card")
    cells = zip("xy", shape[1:3], strict=True)
    grid = {a: Ticks(extent=(0.5 / n, 1 - 0.5 / n)) for a, n in cells if n > 1}
    latest = file.numeric_keys("attrs/latestIndex")
    frames = min(int(file.values(latest[0]).sum()) + 1, shape[0]) if latest else shape[0]
    unfinished = f"{file.path.name}: only {frames} of its {shape[0]} frames have been written"
    return Layout(
        name="PDEBench",
        u=y + one("force", f"{rows} x y channel"),
        y=y,
        grid=grid | ({"t": Ticks(key="t")} if "t" in file else {}),
        traits=dict(_SETTING.findall(" ".join(file.words("attrs/config")))),
        one_operator=True,
        frames=max(1, frames),
        notes=(unfinished,) * (frames < shape[0]),
    )


def pdebench_groups(file: Container) -> Layout | None:
    if "*/data" not in file or "*/grid/x" not in file:
        return None
    first = next(key for key in file.arrays if key.endswith("/grid/x")).removesuffix("x")
    grid = {axis: Ticks(key=first + axis) for axis in "txyz" if first + axis in file}
    axes = f"sample t {space_axes(len(grid.keys() - {'t'}))} channel"
    return Layout(name="PDEBench", y=one("*/data", axes), grid=grid)
