"""A benchmark for multiple operator learning.

This module is light, so that plugins and the command line start without torch or pandas.
The interfaces that components build on are in `mnobench.api`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mnobench.errors import InputError, MnobenchError, NotApplicable, NumericalError
from mnobench.hooks import Component, hookimpl

if TYPE_CHECKING:
    from pandas import DataFrame

    from mnobench.fitting.saved import SavedModel

__all__ = [
    "Component",
    "InputError",
    "MnobenchError",
    "NotApplicable",
    "NumericalError",
    "hookimpl",
    "load",
    "load_model",
    "run",
]


def run(
    suite: str | PathLike[str] | Mapping[str, Any] = "quick",
    *,
    out: str | PathLike[str] | None = None,
    workers: int | None = None,
    device: str = "auto",
    cache: bool = True,
    scheduler: str | None = None,
) -> DataFrame:
    """Run a suite, given by name, path or dict, and return one row for each cell.

    Records and models go to `out`, by default `results/<suite>`. `workers` processes share
    the cells: one for each core by default, while 0 runs them in this process, and the
    address of a Dask `scheduler` sends them to its workers. A cell that fails
    is a row with `status == "failed"`; bad input raises `InputError`.
    """
    from mnobench.execution.options import Options
    from mnobench.execution.run import run_suite
    from mnobench.results.frame import to_frame

    options = Options(
        out=Path(out) if out else None,
        workers=workers,
        device=device,
        cache=cache,
        scheduler=scheduler,
    )
    return to_frame(run_suite(suite, options))


def load(*folders: str | PathLike[str]) -> DataFrame:
    """The cells of one or more result folders, as `run` returned them."""
    from mnobench.results.frame import to_frame
    from mnobench.results.store import read_folders

    return to_frame(read_folders(map(Path, folders)))


def load_model(
    path: str | PathLike[str],
    *,
    architecture: Any = None,
    plugins: str | PathLike[str] | Sequence[str | PathLike[str]] = (),
) -> SavedModel:
    """A cell's trained model, from the file in its `model_path` column.

    A model without a package needs its class: defined in this process, given as `architecture`,
    or in one of the Python files `plugins`. Nothing that the model file names is ever run.
    """
    from mnobench.fitting.saved import read_model

    files = [plugins] if isinstance(plugins, str | PathLike) else plugins
    return read_model(Path(path), architecture=architecture, plugins=[*map(Path, files)])
