"""Runs the cells of a result folder again, from the suites that it keeps."""

import filecmp
import glob
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import distributions
from pathlib import Path

from mnobench.errors import InputError, file_errors
from mnobench.execution.options import Options, make_jobs
from mnobench.execution.preview import preview
from mnobench.execution.run import run_suite
from mnobench.execution.stages import bare_record
from mnobench.identity.cache import open_cache
from mnobench.registry import Registry, fold, suggest
from mnobench.results.compare.pairs import Pair, pair_runs
from mnobench.results.store import read_folders
from mnobench.results.text import counted, listed, printable
from mnobench.results.variants import grouped
from mnobench.storage.kept import KeptSuite, makers, read_kept, require_inside
from mnobench.storage.records import Record, section
from mnobench.suite.overrides import Overrides
from mnobench.suite.plan import SharedSuite, make_plan
from mnobench.suite.validation import Paths, Place

_ADVICE = "Data files and saved models are not kept. Give the folder that holds them as --data DIR"


@dataclass(frozen=True, kw_only=True)
class _Run:
    source: SharedSuite
    options: Options
    records: Sequence[Record]
    """Those that it made the first time."""


@dataclass(frozen=True)
class Repeat:
    """The runs that repeat a folder. Nothing has been trained yet."""

    runs: Sequence[_Run]
    unrepeatable: Sequence[tuple[str, Sequence[Record]]]
    """Each reason why records cannot be made again, with those records."""

    def preview(self) -> None:
        for run in self.runs:
            preview(run.source, run.options)
        for reason, records in self.unrepeatable:
            print(printable(f"{counted(len(records), 'cell')} cannot be run again: {reason}"))

    def run(self) -> list[Pair]:
        """Run every cell, and pair it with its first result. All suites are checked first."""
        for run in self.runs:
            _check(run)
        pairs = []
        for run in self.runs:
            pairs += pair_runs(run.records, run_suite(run.source, run.options))
        return pairs


def plan_repeat(folder: Path, options: Options, data: Path | None) -> Repeat:
    """Find each record's suite. Paths in those suites start from `data`, or else `folder`/data."""
    _check_options(folder, options)
    records = _chosen(read_folders([folder]), options.overrides)[options.share()]
    kept = read_kept(folder)
    made = makers(kept, records)
    reasons = [(_why_not(record, folder), record) for record in made.pop(None, [])]
    suites = {file: own for file, own in made.items() if file}
    for file in [file for file in suites if kept[file].lost]:
        reason = f"Python gave {listed(kept[file].lost)} a value that {file} cannot hold"
        reasons += [(reason, record) for record in suites.pop(file)]
    unrepeatable = [*grouped(reasons).items()]
    if unrepeatable and not suites:
        why = "\n".join(printable(reason) for reason, _ in unrepeatable)
        raise InputError(f"{folder}: nothing can be run again: {why}")

    named = options.overrides.plugins
    plugins = _plugins(folder, {file: kept[file] for file in suites}, named)
    _require_files(folder, data, [name for file in suites for name in kept[file].files])
    runs = []
    for file, own in suites.items():
        require_inside(file, folder)
        # A result from the cache would only repeat the first.
        again = replace(
            options,
            overrides=Overrides(plugins=plugins[file]),
            cache=False,
            shard="1/1",
            cells={(record.dataset, record.model, record.seed) for record in own},
        )
        source = SharedSuite(file, data or folder / "data")
        runs.append(_Run(source=source, options=again, records=own))
    return Repeat(runs, unrepeatable)


def _check_options(folder: Path, options: Options) -> None:
    overrides = options.overrides
    if overrides.assignments or overrides.bounds or overrides.seeds:
        raise InputError(
            f"{folder}: a result folder runs again as it was, so without --set, --bound or "
            f"--seeds. To change it, run a copy of a suite in {folder / 'suites'}"
        )
    if options.out is None:
        raise InputError(f"{folder}: expected --out NEW, since this folder is never overwritten")
    old, new = folder.resolve(), (options.out / "records").resolve()
    if new.is_relative_to(old) or old.is_relative_to(options.out.resolve()):
        raise InputError(f"--out {options.out}: expected a folder apart from {folder}")


def _chosen(records: list[Record], overrides: Overrides) -> list[Record]:
    """The records that --dataset and --model select. A sweep's name selects all its points."""
    for key, wanted in (("dataset", overrides.datasets), ("model", overrides.models)):
        labels = {getattr(record, key) for record in records}
        chosen = set()
        for name in wanted:
            own = {one for one in labels if fold(name) in (fold(one), fold(one.partition("[")[0]))}
            if not own:
                raise InputError(f'--{key}: no record has "{name}".{suggest(name, labels)}')
            chosen |= own
        records = [record for record in records if not wanted or getattr(record, key) in chosen]
    return records


def _why_not(record: Record, folder: Path) -> str:
    if record.brought:
        return "`evaluate` or `score` brought the model from outside"
    if not Registry.installed().has("suite", record.suite):
        return f'the folder does not keep the suite "{record.suite}". Ask its author for it'
    return (
        f'the folder does not keep the suite "{record.suite}". If that was the installed one, run '
        f"`mnobench run {shlex.quote(record.suite)} --no-cache --out NEW` and then `mnobench "
        f"compare {shlex.quote(str(folder))} NEW`"
    )


def _plugins(
    folder: Path, suites: dict[Path, KeptSuite], named: Sequence[Path]
) -> dict[Path, list[Path]]:
    """For each suite, those of the files that the user named which stand for its plugins."""
    for file in named:
        with file_errors(file):
            file.stat()
    _refuse_neighbours(folder, named)
    stored = {name: folder / name for suite in suites.values() for name in suite.plugins}
    found = {name: _stand_in(path, named) for name, path in stored.items()}
    if lacking := [str(stored[name]) for name, file in found.items() if file is None]:
        options = " ".join(f"--plugin {shlex.quote(file)}" for file in lacking)
        raise InputError(
            f"{folder}: it needs code that runs only if you name it. Read {listed(lacking)}, and "
            f"if you trust that code, add {options}"
        )
    others = [file for file in named if file.name not in {path.name for path in stored.values()}]
    if (classes := [name for suite in suites.values() for name in suite.classes]) and not others:
        installed = Registry.installed()
        if classes := [name for name in classes if not installed.has(*name.partition(" ")[::2])]:
            raise InputError(
                f"{folder}: Python gave the {listed(classes)} as a class, whose code is not kept. "
                "Name a file that defines it with --plugin FILE"
            )
    return {
        file: [*filter(None, map(found.get, suite.plugins)), *others]
        for file, suite in suites.items()
    }


def _stand_in(kept: Path, named: Sequence[Path]) -> Path | None:
    """The named file for a kept plugin: itself, or else a copy of it, or else a namesake."""

    def rank(file: Path) -> tuple[bool, bool]:
        same = kept.is_file() and filecmp.cmp(file, kept, shallow=False)
        return file.resolve() == kept.resolve(), same

    namesakes = [file for file in named if file.name == kept.name]
    # Another version in the same folder belongs to other cells.
    usable = [f for f in namesakes if rank(f)[1] or not _is_in(f, kept.parents[2] / "plugins")]
    return max(usable, key=rank, default=None)


def _is_in(file: Path, folder: Path) -> bool:
    return file.absolute().parent.resolve().is_relative_to(folder.resolve())


def _refuse_neighbours(folder: Path, named: Sequence[Path]) -> None:
    """Whatever lies beside a plugin can be imported, so the user must have named it too."""
    known = {file.absolute().parent.resolve() / file.name for file in named}
    for file in (file for file in named if _is_in(file, folder)):
        require_inside(file, folder)
        for other in sorted(file.parent.resolve().iterdir()):
            if other not in known and other.name != ".DS_Store":
                raise InputError(
                    f"{file}: it could import {file.parent / other.name}. Read that and name it "
                    "with --plugin too, or move it away"
                )


def _require_files(folder: Path, data: Path | None, names: Sequence[str]) -> None:
    home = data or folder / "data"
    if data is None:
        require_inside(home, folder)
        for path in home.rglob("*"):
            require_inside(path, folder)
    elif not data.is_dir():
        raise InputError(f"--data {data}: no such folder")

    def exists(name: str) -> bool:
        Place(str(folder), home, paths=Paths(confined=True)).path(name)
        return any(glob.glob(pattern, root_dir=home) for pattern in (glob.escape(name), name))  # noqa: PTH207

    if lacking := [name for name in names if not exists(name)]:
        raise InputError(printable(f"{home} lacks {listed(lacking)}. {_ADVICE}"))


def _check(run: _Run) -> None:
    """Refuse a suite that is not valid here, or whose data are not those of its records."""
    try:
        plan = make_plan(run.source, Registry.installed(), run.options.overrides, download=True)
    except InputError as error:
        raise InputError(f"{error}{_absent_packages(run.records)}") from error
    with open_cache(lasting=False) as cache:
        planned = [bare_record(job) for job in make_jobs(plan, run.options, cache)]
    if not planned:
        raise InputError(
            f"{run.source.file}: it has none of the cells that the folder says it made"
        )
    pair_runs(run.records, planned)


def _absent_packages(records: Sequence[Record]) -> str:
    here = {fold(each.name or "") for each in distributions()}
    absent = [
        f"{name} {version}"
        for record in records
        for name, version in section(record.provenance, "versions").items()
        if version and fold(name) not in here
    ]
    return printable(f" The first run also had {listed(absent)}.") if absent else ""
