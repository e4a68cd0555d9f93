"""The layouts of other projects, recognised by their keys and shapes."""

from dataclasses import replace

import numpy as np

from mnobench_files.formats.containers import Container
from mnobench_files.layouts.mapping import Field, Layout, Ticks, one
from mnobench_files.layouts.native import native

_PERIODIC = Ticks(periodic=True)
# What APEBench records about an export, as against its equation.
_BOOKKEEPING = ("num_", "train_", "test_", "batch_size", "record_loss", "vlim", "circle_radius")


def recognise(file: Container) -> Layout | None:
    """None where the axes cannot be told from the file."""
    presets = (native, _well, _pdebench, _pdebench_groups, _deepxde, _neuralop, _fno, _apebench)
    return next(filter(None, (preset(file) for preset in presets)), None)


def _space(dimensions: int) -> str:
    return " ".join("xyz"[:dimensions])


def _numbers(file: Container, *keys: str) -> tuple[str, ...]:
    return tuple(key for key in keys if key in file and file[key].numeric)


def _pdebench(file: Container) -> Layout | None:
    grid = {a: Ticks(key=f"{a}-coordinate") for a in "txyz" if f"{a}-coordinate" in file}
    name, attributes = "PDEBench", ("beta", "Nu", "rho", "eta", "zeta", "M")
    parameters = _numbers(file, *(f"attrs/{key}" for key in attributes))
    parameters = parameters or _numbers(
        file, *(f"name/{k}" for k in (*attributes, "Rho", "Eta", "Zeta"))
    )
    if all(key in file for key in ("velocity", "particles", "force")):
        y = one("velocity", "sample t x y channel") + one("particles", "sample t x y channel")
        u = y + one("force", "sample x y channel")
        return Layout(name=name, u=u, y=y, grid={"t": Ticks(key="t")} if "t" in file else {})
    if "x" not in grid:
        return None
    if "tensor" in file and "nu" in file:
        spare = "_" * (len(file["tensor"].shape) == 4)
        u, y = one("nu", "sample x y"), one("tensor", f"sample {spare} x y")
        grid.pop("t", None)
        return Layout(name=name, u=u, y=y, grid=grid, parameters=parameters)
    if "tensor" in file:
        shape = file["tensor"].shape
        if len(shape) != 3 and (len(shape) != 4 or shape[0] != 1):
            raise file.error("tensor", "[N, T, X] or [1, N, T, X], or else `axes` in the card")
        y, dimensions = one("tensor", f"{'_' * (len(shape) - 3)} sample t x"), 1
    elif keys := [key for key in ("density", "pressure", "Vx", "Vy", "Vz") if key in file]:
        dimensions = max(1, sum(key.startswith("V") for key in keys))
        y = tuple(Field(key=key, axes=f"sample t {_space(dimensions)}") for key in keys)
    else:
        return None
    words = ("advection", "burgers", "reacdiff", "periodic")
    periodic = any(word in file.path.name.lower() for word in words)
    grid = {
        axis: replace(ticks, periodic=periodic and axis != "t")
        for axis, ticks in grid.items()
        if axis in "txyz"[: dimensions + 1]
    }
    return Layout(name=name, y=y, grid=grid, parameters=parameters)


def _pdebench_groups(file: Container) -> Layout | None:
    if "*/data" not in file or "*/grid/x" not in file:
        return None
    first = next(key for key in file.arrays if key.endswith("/grid/x")).removesuffix("x")
    grid = {axis: Ticks(key=first + axis) for axis in "txyz" if first + axis in file}
    axes = f"sample t {_space(len(grid.keys() - {'t'}))} channel"
    return Layout(name="PDEBench", y=one("*/data", axes), grid=grid)


def _well(file: Container) -> Layout | None:
    dimensions = file.words("dimensions/attrs/spatial_dims")
    if not 0 < len(dimensions) < 4:
        return None
    names = dict(zip(dimensions, "xyz", strict=False))
    periodic = {
        dimension
        for key in file.arrays
        if key.endswith("/attrs/bc_type") and "".join(file.words(key)).lower() == "periodic"
        for dimension in file.words(key.replace("bc_type", "associated_dims"))
    }
    grid = {a: Ticks(key=f"dimensions/{d}", periodic=d in periodic) for d, a in names.items()}

    def fields(group: str, space: str = "", rank: int = 0) -> list[Field]:
        keys = [f"{group}/{name}" for name in file.words(f"{group}/attrs/field_names")]
        return [Field(key=key, axes=_well_axes(file, key, space, rank)) for key in keys]

    space = "".join(names.values())
    stacked = [field for rank in range(3) for field in fields(f"t{rank}_fields", space, rank)]
    y = tuple(field for field in stacked if "t" in field.axes.split())
    if not y:
        return None
    scalars = [field for field in fields("scalars") if "t" not in field.axes.split()]
    named = [f"attrs/{name}" for name in file.words("attrs/simulation_parameters")]
    left_out = [field.key for field in fields("scalars") if field not in scalars]
    return Layout(
        name="The Well",
        u=(*y, *(field for field in stacked if field not in y)),
        y=y,
        alpha=tuple(scalars) if any("sample" in field.axes for field in scalars) else None,
        parameters=tuple(field.key for field in scalars) or _numbers(file, *named),
        grid=grid | {"t": Ticks(key="dimensions/time")},
        notes=tuple(f"{key} varies in time and is not read" for key in left_out),
    )


def _well_axes(file: Container, key: str, space: str, rank: int) -> str:
    def flags(name: str) -> list[bool]:
        return file.values(f"{key}/attrs/{name}").astype(bool).ravel().tolist()

    axes = ["sample"] * all(flags("sample_varying")) + ["t"] * all(flags("time_varying"))
    shape = file[key].shape[len(axes) :]
    varying = [a for a, flag in zip(space, space and flags("dim_varying"), strict=False) if flag]
    # Components come as (D, D) or as D * D. An axis that does not vary is absent, or has length 1.
    flat = (
        rank == 2
        and shape[-1:] == (len(space) ** 2,)
        and len(shape) - 1 in (len(space), len(varying))
    )
    components = ["channel"] * (1 if flat else rank)
    present = space if len(shape) - len(components) == len(space) else varying
    spatial = [axis if axis in varying else "_" for axis in present]
    return " ".join(axes + spatial + components) or "_ " * len(shape)


def _deepxde(file: Container) -> Layout | None:
    found = {suffix: _branches(file, suffix) for suffix in ("_train", "", "_test")}
    layout = next(filter(None, found.values()), None)
    if layout and (test := found["_test"]) and test is not layout:
        return replace(layout, splits={"test": test})
    return layout


def _branches(file: Container, suffix: str) -> Layout | None:
    """Branch inputs, then the trunk's points. Of MIONet's two branches, the first is alpha."""
    keys = [k for joint in ("/", "") for i in range(3) if (k := f"X{suffix}{joint}{i}") in file]
    y = f"y{suffix}"
    if y not in file or len(keys) not in (2, 3):
        return None
    *branches, trunk = keys
    shape, counts = file[y].shape, tuple(file[key].shape[:1] for key in (branches[-1], trunk))
    if (shape[:1], shape[1:2]) == counts and len(shape) <= 3:
        rows, axes = "sample", ["sample", "point", "channel"]
    elif (shape[:1], shape[:1]) == counts and len(shape) <= 2:
        rows, axes = "row", ["row", "channel"]
    else:
        inputs = " and ".join(f"{key} {list(file[key].shape)}" for key in keys)
        raise file.error(y, f"[functions, points] or [rows, 1] to suit {inputs}")
    return Layout(
        name=f"DeepXDE, {'un' * (rows == 'row')}aligned",
        alpha=one(branches[0], f"{rows} point") if branches[1:] else None,
        u=one(branches[-1], f"{rows} point"),
        y=one(y, " ".join(axes[: len(shape)]), points=trunk),
    )


def _neuralop(file: Container) -> Layout | None:
    if file.path.suffix.lower() not in (".pt", ".pth") or "x" not in file or "y" not in file:
        return None
    x, y = (file[key].shape for key in "xy")
    dimensions = sum(size > 1 for size in x[1:])
    if dimensions not in (1, 2):  # the first of three could be channels
        return None

    def axes(shape: tuple[int, ...], names: str) -> str | None:
        rest = iter(names)
        fits = sum(size > 1 for size in shape[1:]) == len(names)
        return (
            "sample " + " ".join(next(rest) if n > 1 else "_" for n in shape[1:]) if fits else None
        )

    # These grids leave out the far wall.
    grid = dict.fromkeys("xy"[:dimensions], Ticks(endpoint=False, periodic="visc" in file))
    space, parameters = "xy"[:dimensions], _numbers(file, "visc")
    layout = Layout(name="neuraloperator", y=(), grid=grid, parameters=parameters)
    if steady := axes(y, space):
        return replace(layout, u=one("x", axes(x, space) or ""), y=one("y", steady))
    if y[:1] + y[2:] == x:  # frames or channels: only a copy of x tells
        with file.reading("x") as inputs, file.reading("y") as targets:
            if np.array_equal(inputs, targets[:, 0]):
                return replace(
                    layout, y=one("y", (axes(x, space) or "").replace("sample", "sample t"))
                )
    return None


def _fno(file: Container) -> Layout | None:
    def ranks(*keys: str) -> list[int]:
        return [len(file[key].shape) if key in file else 0 for key in keys]

    if file.path.suffix.lower() != ".mat":
        return None
    layout = Layout(name="FNO", y=(), grid={"x": _PERIODIC})
    if ranks("a", "u") == [2, 2]:
        return replace(layout, u=one("a", "sample x"), y=one("u", "sample x"))
    if ranks("input", "output") == [2, 3] and file["input"].shape == file["output"].shape[::2]:
        layout = replace(layout, parameters=_numbers(file, "name/v"))
        return replace(layout, u=one("input", "sample x"), y=one("output", "sample t x"))
    if ranks("coeff", "sol") == [3, 3]:
        return replace(layout, u=one("coeff", "sample x y"), y=one("sol", "sample x y"), grid={})
    if ranks("u") == [4] and ("a" in file or file.path.name.lower().startswith("navierstokes")):
        grid = dict.fromkeys("xy", _PERIODIC) | ({"t": Ticks(key="t")} if "t" in file else {})
        parameters = _numbers(file, "name/V")
        return replace(layout, y=one("u", "sample x y t"), grid=grid, parameters=parameters)
    return None


def _apebench(file: Container) -> Layout | None:
    if "data" not in file or "attrs/num_spatial_dims" not in file:
        return None
    space = _space(int(file.values("attrs/num_spatial_dims").sum()))
    attributes = [key for key in file.arrays if key.startswith("attrs/")]
    parameters = [k for k in attributes if not k.removeprefix("attrs/").startswith(_BOOKKEEPING)]
    length = file.values("attrs/domain_extent").sum() if "attrs/domain_extent" in file else 1.0
    return Layout(
        name="APEBench",
        y=one("data", f"sample t channel {space}"),
        parameters=tuple(parameters),
        grid=dict.fromkeys(space.split(), Ticks(extent=(0.0, float(length)), periodic=True)),
    )
