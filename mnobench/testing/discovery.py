"""Finds the checks that apply to a package, a file or a single component."""

from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import entry_points
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from mnobench.errors import InputError
from mnobench.identity.component import kind_of
from mnobench.registry import KINDS, Entry, Registry, fold, suggest
from mnobench.suite.local import entry_for, with_files
from mnobench.suite.validation import Place, brief, tidy
from mnobench.testing.architectures import ArchitectureChecks
from mnobench.testing.bench import Bench, ConformanceError
from mnobench.testing.bounds import BoundChecks
from mnobench.testing.catalogs import BrokenPackage, CardChecks, FormulaChecks, SuiteChecks
from mnobench.testing.families import FamilyChecks
from mnobench.testing.group import Check, Group
from mnobench.testing.metrics import LossChecks, MetricChecks
from mnobench.testing.optimizers import OptimizerChecks
from mnobench.testing.probes import Opaque
from mnobench.testing.readers import ReaderChecks

_GROUPS: dict[str, type[Group]] = {
    "package": BrokenPackage,
    "family": FamilyChecks,
    "architecture": ArchitectureChecks,
    "bound": BoundChecks,
    "metric": MetricChecks,
    "loss": LossChecks,
    "optimizer": OptimizerChecks,
    "reader": ReaderChecks,
    "dataset": CardChecks,
    "suite": SuiteChecks,
    "formula": FormulaChecks,
}


def checks(
    target: Any,
    *,
    only: Iterable[str] = (),
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    dataset: str | Mapping[str, Any] | None = None,
    operators: int = 32,
    plugins: Sequence[str | PathLike[str]] = (),
    files: Sequence[str | PathLike[str]] = (),
) -> list[Check]:
    """The checks of an installed package, a `.py` file, or a component's class or instance.

    Nothing is drawn or fitted until a check is called. `only` names the components to check, and
    `settings` gives their settings by name. `dataset`, a card's name or keys, replaces the built-in
    problems on which models are tried. `operators` is how many operators a family draws to test its
    declared bounds. `plugins` are further Python files to load, such as the one that defines the
    family of `dataset`. `files` are data files on which readers are tried.
    """
    code, data = (tidy(list[Path], paths, Place("")) for paths in (plugins, files))
    if missing := [file for file in data if not file.exists()]:
        raise InputError(f"{missing[0]}: no such file")
    registry, entries = _find_entries(target, code)
    names = [entry.name for entry in entries]
    only = [only] if isinstance(only, str) else list(only)
    installed = [entry.name for kind in KINDS for entry in registry.entries(kind)]
    for given, known in ((only, names), (settings or {}, names + installed)):
        for name in given:
            if fold(name) not in map(fold, known) and entries[0].kind != "package":
                raise InputError(f'nothing to check is named "{name}".{suggest(name, known)}')
    bench = Bench(registry, settings=settings, dataset=dataset, operators=operators, files=data)
    if dataset is not None:  # a mistake in it is the caller's, and no component's
        bench.plan(next(iter(bench.datasets.values())), Opaque())
    if kind_of(target) and not isinstance(target, type):
        bench.instances[entries[0].kind, entries[0].name] = target
    wanted = set(map(fold, only or names))
    chosen = [entry for entry in entries if fold(entry.name) in wanted or entry.kind == "package"]
    return [check for entry in chosen for check in _GROUPS[entry.kind](entry, bench).checks()]


def assert_conforms(target: Any, **options: Any) -> None:
    """Run all of `checks(target, **options)`, and raise one `ConformanceError` for any failures."""
    verdicts = [(check, check.verdict()) for check in checks(target, **options)]
    if failures := [f"{c}: {verdict}" for c, verdict in verdicts if verdict.status == "failed"]:
        raise ConformanceError("\n".join(failures))


def _find_entries(target: Any, plugins: Sequence[Path]) -> tuple[Registry, list[Entry]]:
    """A registry that includes `target`, and the entries that `target` offers."""
    if not (kind_of(target) or isinstance(target, str | PathLike)):
        raise InputError(
            f"expected a package's name, a .py file or a component, got {brief(target)}"
        )
    name = "" if kind_of(target) else fspath(target)
    own = [Place("").path(name)] if name.endswith(".py") else []
    registry = with_files(Registry.installed(), [*plugins, *own], Place(""))
    if kind := kind_of(target):
        cls = target if isinstance(target, type) else type(target)
        return registry, [entry_for(registry, kind, cls)]
    if own:
        return registry, [entry for entry in registry.offered_by(own[0].name) if entry.local]

    name = Path(name).name or name  # a shell completes the package's name to its folder
    packages = {
        alias: point.dist.name
        for point in entry_points(group="mnobench")
        if point.dist
        for alias in (point.module.partition(".")[0], point.dist.name)
    }
    package = next((packages[alias] for alias in packages if fold(alias) == fold(name)), None)
    if package is None:
        raise InputError(
            f'no installed plugin is named "{name}".{suggest(name, packages)} Install it with '
            "`pip install -e FOLDER`, again whenever its [project.entry-points.mnobench] changes."
        )
    entries = registry.offered_by(name) or registry.offered_by(package)
    if package in registry.broken or not entries:
        entries.insert(0, Entry(kind="package", name=package, package=package))
    return registry, entries
