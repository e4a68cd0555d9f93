"""A benchmark for multiple operator learning.

This module is light, so that plugins and the command line start without torch or pandas.
The interfaces that components build on are in `mnobench.api`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from mnobench.citations import Citation
from mnobench.errors import InputError, MnobenchError, NotApplicable, NumericalError
from mnobench.hooks import Component, Progress, hookimpl

if TYPE_CHECKING:
    from pandas import DataFrame

    from mnobench.api import Inputs
    from mnobench.data.dataset import Dataset
    from mnobench.scoring.saved_model import SavedModel

    __version__: str

__all__ = [
    "Citation",
    "Component",
    "InputError",
    "MnobenchError",
    "NotApplicable",
    "NumericalError",
    "Progress",
    "SavedModel",
    "__version__",
    "dataset",
    "evaluate",
    "hookimpl",
    "load",
    "load_model",
    "run",
]

_Path = str | PathLike[str]


def __getattr__(name: str) -> Any:
    if name == "SavedModel":
        from mnobench.scoring.saved_model import SavedModel

        return SavedModel
    if name == "__version__":
        from importlib.metadata import version

        return version("mnobench")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def _resolved(named: Any) -> Any:
    """For a `Named` that was made outside any suite: the same with its installed component."""
    from mnobench.registry import Registry
    from mnobench.suite.configure import resolved

    return resolved(Registry.installed(), named)


def _installed(base: type) -> Any:
    from mnobench.registry import Registry
    from mnobench.suite.configure import every

    return every(Registry.installed(), base)


def _parsed_once(*arguments: Any) -> Any:
    from mnobench.identity.memo import parsed_once

    return parsed_once(*arguments)


def run(
    suite: _Path | Mapping[str, Any] = "quick",
    *,
    out: _Path | None = None,
    workers: int | None = None,
    device: str = "auto",
    cache: bool = True,
    scheduler: str | None = None,
    models: Any = None,
    datasets: Any = None,
    seeds: int | Sequence[int] | None = None,
    debug: bool = False,
) -> DataFrame:
    """Run a suite, given by name, path or dict, and return one row for each cell.

    Records and models go to `out`, by default `results/<suite>`. `workers` processes share
    the cells: one for each core by default, while 0 runs them in this process, and the
    address of a Dask `scheduler` sends them to its workers. A cell that fails
    is a row with `status == "failed"`; bad input raises `InputError`. With `debug`, cells run in
    this process and the first failure is raised.

    `models` and `datasets` replace the suite's lists. A name keeps the suite's settings for it, and
    classes and dicts are entries as in a suite. `seeds` is how many, from 0, or a list of them.
    """
    from mnobench.execution.options import Options
    from mnobench.execution.run import run_suite
    from mnobench.results.frame import to_frame
    from mnobench.suite.overrides import Overrides

    options = Options(
        overrides=Overrides.of_arguments(datasets, models, seeds),
        out=Path(out) if out else None,
        workers=workers,
        device=device,
        cache=cache,
        scheduler=scheduler,
        debug=debug,
    )
    return to_frame(run_suite(suite, options))


def dataset(card: Any, seed: int = 0, *, plugins: _Path | Sequence[_Path] = ()) -> Dataset:
    """The samples that a run with this seed gets, for a training loop of your own.

    `card` is a name, a YAML file, a dict or a family, as in a suite's `datasets`. `plugins` are
    Python files that define its family. The result has `problem`, `samples(split)` and
    `loader(split, batch=64)`.
    """
    from mnobench.data.dataset import Dataset
    from mnobench.identity.cache import Cache, default_root
    from mnobench.suite.exam import plan_exam

    exam = plan_exam(card, seed, plugins=plugins)
    return Dataset.open(exam.dataset, exam.seed, Cache(default_root()))


def evaluate(
    predict: Callable[[Inputs], Any],
    card: Any,
    *,
    name: str | None = None,
    out: _Path | None = None,
    seed: int | None = None,
    trained_on: Literal["train", "nothing"] | None = None,
    parameters: int | None = None,
    fit_seconds: float | None = None,
    metrics: Any = (),
    bounds: Any = None,
    rank_by: str | None = None,
    delta: float = 0.05,
    plugins: _Path | Sequence[_Path] = (),
) -> DataFrame:
    """Score and certify a model that was made elsewhere, and return its row as `run` would.

    `predict` gets `Inputs` and returns [operators, functions, points, channels], as a tensor or an
    array. `card` is what `dataset` takes or returns, and `seed` the one whose data the model was
    trained on. The record goes to `out`, by default `results/<name>`. `parameters` and
    `fit_seconds` are shown as given. The other arguments are the keys of a suite, but `bounds` is
    `holdout` alone by default. A wrong shape or a NaN raises `InputError`.

    On a file, `trained_on` says what the model has seen of it: "train" for the card's training and
    validation splits, or "nothing". A saved model knows that itself, and so does a result of
    `dataset` whose training samples were read.
    """
    from mnobench.execution.outside import DEFAULT_BOUNDS, evaluate_function
    from mnobench.results.frame import to_frame

    name = getattr(predict, "__name__", type(predict).__name__) if name is None else name
    costs = {"parameters": parameters, "fit_seconds": fit_seconds}
    record = evaluate_function(
        predict,
        card,
        seed,
        {"name": name, "out": out, "trained_on": trained_on, **costs},
        metrics=metrics,
        bounds=DEFAULT_BOUNDS if bounds is None else bounds,
        rank_by=rank_by,
        delta=delta,
        plugins=plugins,
    )
    return to_frame([record])


def load(*folders: _Path, table: str = "cells") -> DataFrame:
    """The cells of one or more result folders, as `run` returned them.

    With `table`, a row is one of the `"curves"`' checks, one of the searches' `"trials"` or one of
    the `"bounds"`, and begins with its cell's `dataset`, `model`, `seed` and ids.
    """
    from mnobench.results.frame import to_frame
    from mnobench.results.store import read_folders

    return to_frame(read_folders(map(Path, folders)), table)


def load_model(
    path: _Path,
    *,
    architecture: Any = None,
    plugins: _Path | Sequence[_Path] = (),
) -> SavedModel:
    """A cell's trained model, from the file in its `model_path` column.

    A model without a package needs its class: defined in this process, given as `architecture`,
    or in one of the Python files `plugins`. Nothing that the model file names is ever run.
    """
    from mnobench.fitting.saved import read_model

    files = [plugins] if isinstance(plugins, str | PathLike) else plugins
    return read_model(Path(path), architecture=architecture, plugins=[*map(Path, files)])
