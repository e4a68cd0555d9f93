"""Families that are read from users' files."""

from pathlib import Path

from mnobench import Component, hookimpl

_COMPONENTS = {
    "file": ("family:FileFamily", "Functions from your own .npz, .npy, HDF5, .mat or .pt files."),
    "table": ("table:TableFamily", "Regression with one or more targets, from a CSV file."),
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
