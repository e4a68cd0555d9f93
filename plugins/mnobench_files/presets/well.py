"""The Well's HDF5 files, whose attributes describe each field's axes."""

from mnobench_files.layouts.mapping import Field, Layout, Ticks
from mnobench_files.readers.containers import Container


def well(file: Container) -> Layout | None:
    dimensions = file.words("dimensions/attrs/spatial_dims")
    if not 0 < len(dimensions) < 4:
        return None
    names = dict(zip(dimensions, "xyz", strict=False))
    boundaries = sorted(
        (dimension, "".join(file.words(key)).lower())
        for key in file.arrays
        if key.endswith("/attrs/bc_type")
        for dimension in file.words(key.replace("bc_type", "associated_dims"))
    )
    periodic = {dimension for dimension, kind in boundaries if kind == "periodic"}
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
    stored = {field.key.replace("scalars/", "attrs/") for field in scalars}
    attributes = file.numeric_keys(*(key for key in named if key not in stored))
    by_sample = tuple(scalars) if any("sample" in field.axes for field in scalars) else ()
    words = [key for key in named if key in file and not file[key].numeric]
    traits = {key.removeprefix("attrs/"): " ".join(file.words(key)) for key in words}
    traits["boundaries"] = ", ".join(map(" ".join, dict.fromkeys(boundaries)))
    return Layout(
        name="The Well",
        u=(*y, *(field for field in stacked if field not in y)),
        y=y,
        by_sample=by_sample,
        parameters=(*(field.key for field in scalars if not by_sample), *attributes),
        traits=traits,
        grid=grid | {"t": Ticks(key="dimensions/time", relative=True)},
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
