"""Families that are read from users' files."""

from mnobench import Component, hookimpl

_COMPONENTS = {
    "file": ("family:FileFamily", "Samples from your own files."),
}


@hookimpl
def mnobench_components() -> list[Component]:
    return [
        Component(kind="family", name=name, target=f"{__name__}.{target}", summary=summary)
        for name, (target, summary) in _COMPONENTS.items()
    ]
