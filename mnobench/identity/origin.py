"""Tells the user's own code, which exists only on this machine, from installed packages."""

import os
import sys
from functools import cache
from importlib.metadata import distributions, entry_points
from pathlib import Path


def is_local(module: str | None) -> bool:
    """Whether a module is a script, a notebook, or a file that no installed package holds."""
    top = (module or "builtins").partition(".")[0]
    if top == "__main__":
        return True
    if top in ("mnobench", *sys.builtin_module_names) or is_plugin(top):
        return False
    loaded = sys.modules.get(top)
    file = getattr(loaded, "__file__", None)
    folders = list(getattr(loaded, "__path__", ())) or ([file] if file else [])
    if not folders:
        return top not in sys.stdlib_module_names
    return not _is_installed(Path(folders[0]))


def is_plugin(module: str) -> bool:
    return module.partition(".")[0] in _plugin_packages(tuple(sys.path))


@cache
def _plugin_packages(_search_path: tuple[str, ...]) -> frozenset[str]:
    return frozenset(point.module.partition(".")[0] for point in entry_points(group="mnobench"))


@cache
def _is_installed(top: Path) -> bool:
    """Whether a top-level file or folder is the standard library's or an installer's."""
    if top.parent.name in ("site-packages", "dist-packages", "lib-dynload", "DLLs"):
        return True
    files = (
        file
        for dist in distributions(path=[str(top.parent)])
        if dist.read_text("RECORD")  # a project's own egg-info lists its sources
        for file in dist.files or ()
    )
    return top.parent == Path(os.__file__).parent or any(f.parts[0] == top.name for f in files)
