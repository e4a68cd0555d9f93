"""Families that are read from users' files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from mnobench import Component, hookimpl

_COMPONENTS = {
    "file": ("family:FileFamily", "Functions from your own files: arrays, NetCDF, meshes, CSV."),
    "table": ("table:TableFamily", "Regression with one or more targets, from CSV or ARFF."),
}


@hookimpl
def mnobench_components() -> list[Component]:
    return [
        Component(kind="family", name=name, target=f"{__name__}.{target}", summary=summary)
        for name, (target, summary) in _COMPONENTS.items()
    ]


@hookimpl(trylast=True)
def mnobench_inspect(path: Path) -> str | None:
    from mnobench_files.inspection import inspect

    return inspect(path)


@hookimpl(trylast=True)
def mnobench_arrays(path: Path) -> dict[str, Callable[[], Any]]:
    from mnobench_files.readers.containers import is_label
    from mnobench_files.readers.opening import open_container

    file = open_container(path)
    return {key: partial(file.values, key) for key in file.arrays if not is_label(key)}
