"""Checks a card's `axes` against the names that NetCDF and Zarr files give their dimensions."""

from dataclasses import replace
from itertools import combinations
from typing import Any

from mnobench import InputError
from mnobench_files.layouts.defaults import is_time
from mnobench_files.layouts.mapping import Field, Layout
from mnobench_files.readers.containers import Container


def _names(file: Container, field: Field) -> list[str]:
    """The name of each axis in the file, or nothing if it has none."""
    dimensions = file[field.key].dimensions if field.key in file else ()
    if len(dimensions) != len(field.axes.split()) or any("phony_dim" in d for d in dimensions):
        return []
    return [name.rpartition(":")[2].rpartition("/")[2] for name in dimensions]


def transposed_like(first: tuple[Container, Layout], file: Container, layout: Layout) -> Layout:
    """The layout with each dimension on the axis that it has in the card's first file."""

    def transposed(field: Field, model: Field) -> Field:
        names = _names(file, field)
        axes = dict(zip(_names(first[0], model), model.axes.split(), strict=False))
        if not names or len(axes) != len(names):
            return field
        rest = iter(axis for name, axis in axes.items() if name not in names)
        return replace(field, axes=" ".join(axes.get(name) or next(rest) for name in names))

    for name in ("alpha", "u", "y"):
        own, models = getattr(layout, name), getattr(first[1], name)
        if own and len(own) == len(models or ()):
            fields: dict[str, Any] = {name: tuple(map(transposed, own, models))}
            layout = replace(layout, **fields)
    return layout


def check_dimensions(file: Container, layout: Layout) -> None:
    """Refuses `axes` that transpose one array against another, or time against space."""
    named = {
        field.key: dict(zip(names, field.axes.split(), strict=True))
        for field in layout.arrays
        if (names := _names(file, field))
    }
    for key, axes in named.items():
        times = [axis for name, axis in axes.items() if is_time(name)]
        if "t" in axes.values() and times in (["x"], ["y"], ["z"], ["point"]):
            raise InputError(
                f"{file.path}: {key} lies along ({', '.join(axes)}), so its `axes` "
                f'"{" ".join(axes.values())}" take time for space. List them in the file\'s order'
            )
    for (a, first), (b, second) in combinations(named.items(), 2):
        shared = first.keys() & second.keys()
        swapped = [name for name in shared if first[name] != second[name]]
        if swapped and {first[name] for name in swapped} == {second[name] for name in swapped}:
            raise InputError(
                f"{file.path}: it stores {a} along ({', '.join(first)}) and {b} along "
                f"({', '.join(second)}), so by their `axes` one is transposed against the other. "
                "List the axes of each in the file's order"
            )
