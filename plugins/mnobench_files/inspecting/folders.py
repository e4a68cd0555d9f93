"""Sorts the files of a folder into kinds, each with a pattern."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from mnobench import InputError
from mnobench.api import Named, Reader
from mnobench.api.reader import other_files, reader_for
from mnobench_files.gathering.names import MAX_FILES, bare, expand, in_order, numbers_in
from mnobench_files.inspecting.words import TRAIN, Role, is_set_aside, role_of, splits_in
from mnobench_files.readers.containers import Container
from mnobench_files.readers.meshes.formats import MeshReader
from mnobench_files.readers.opening import read_step, reads_tables
from mnobench_files.readers.sheets import Dialect

Home = tuple[str, ...]
_TEST = ("test", "testing")


@dataclass(frozen=True)
class Kind:
    """Files whose names differ only in numbers, at one depth."""

    pattern: Path
    paths: list[Path]
    reader: Named[Reader]
    name: str = ""
    """The pattern within the inspected folder, without its ending."""
    test: "Kind | None" = None
    """The files that have `test` in their names where these have `train`."""

    @property
    def is_mesh(self) -> bool:
        return isinstance(self.reader.component, MeshReader)

    @property
    def is_table(self) -> bool:
        return reads_tables(self.reader)

    @property
    def role(self) -> Role | None:
        """What the file's name says, or else the name of a folder that holds several."""
        folder, _, own = self.name.rpartition("/")
        return role_of(own) or (role_of(folder) if "*" in own else None)

    @property
    def place(self) -> dict[str, str | list[str]]:
        """The settings that name these files."""
        return {"path": _written(self)} | ({"test_path": _written(self.test)} if self.test else {})

    def open(self, path: Path | None = None, step: int = -1) -> Container:
        """By default the first file."""
        path = path or self.paths[0]
        return Container(path, read_step(path, self.reader, Dialect(), step))


def kinds_in(folder: Path, readers: Sequence[Named[Reader]]) -> list[Kind]:
    """The kind with the results is first. Files that are parts of others are left out."""
    named = defaultdict[tuple[Home, str], list[Path]](list)
    for count, path in enumerate(_walk(folder)):
        if count > 2 * MAX_FILES:
            raise InputError(f"{folder}: it has more than {2 * MAX_FILES:,} files")
        name = template(bare(Path(path.name))) + _ending(path)
        named[_home(path.relative_to(folder)), name].append(path)
    groups = defaultdict[tuple[Home, str], list[Path]](list)
    readable = {}
    for (home, name), paths in named.items():
        if reader := reader_for(paths[0], readers):
            # Meshes that each have a name of their own are one kind too.
            alone = not paths[1:] and isinstance(reader.component, MeshReader)
            groups[key := (home, _ending(paths[0]) if alone else name)] += paths
            readable[key] = reader
    parts = {part for key, paths in groups.items() for part in _parts(readable[key], paths)}
    kinds = [
        Kind(
            pattern := _pattern(folder, own), own, readable[key], bare(pattern.relative_to(folder))
        )
        for key, paths in groups.items()
        if (own := sorted((p for p in paths if os.path.normpath(p) not in parts), key=in_order))
    ]
    kinds = [replace(kind, test=_test_of(kind, kinds)) for kind in kinds]
    tests = {kind.test.pattern for kind in kinds if kind.test}
    return sorted((kind for kind in kinds if kind.pattern not in tests), key=_rank)


def _home(path: Path) -> Home:
    """What the folders of one kind share. Runs may have any names, unlike train/ and inputs/."""
    roles = [role if (role := role_of(part)) in ("u", "y") else "" for part in path.parts[:-1]]
    splits = (" ".join(splits_in(part)) for part in path.parts[:-1])
    return tuple(f"{role} {split}" for role, split in zip(roles, splits, strict=True))


def _test_of(kind: Kind, kinds: Sequence[Kind]) -> Kind | None:
    name = template(kind.name)
    spans = [found.span() for found in TRAIN.finditer(name)]
    twins = [f"{name[:start]}{test}{name[stop:]}" for start, stop in spans for test in _TEST]
    twins += [TRAIN.sub(test, name) for test in _TEST if spans]
    alike = (other for other in kinds if other.pattern.suffix == kind.pattern.suffix)
    wanted = {twin.lower() for twin in twins}
    return next((k for k in alike if wanted and template(k.name).lower() in wanted), None)


def _rank(kind: Kind) -> tuple[int, ...]:
    """Results are seldom logs, settings or a bare mesh, and they are the largest files."""
    single = not kind.paths[1:]
    return (
        kind.role == "log",
        is_set_aside(kind.name),
        kind.pattern.suffix == ".json" or kind.role == "alpha",
        kind.role == "points" and single,
        not kind.is_mesh,
        single,
        kind.role != "y",
        -len(kind.paths) * kind.paths[0].stat().st_size,
    )


def _walk(folder: Path) -> Iterator[Path]:
    for home, folders, names in os.walk(folder):
        stores = [name for name in folders if name.lower().endswith(".zarr")]
        results = [name for name in folders if Path(home, name, ".runs").exists()]
        folders[:] = sorted(f for f in folders if f[0] != "." and f not in (*stores, *results))
        yield from (Path(home, name) for name in sorted((*names, *stores)) if name[0] not in ".~")


def _ending(path: Path) -> str:
    return path.name[len(bare(Path(path.name))) :]


def _parts(reader: Named[Reader], paths: list[Path]) -> Iterator[str]:
    for path in paths:
        yield from map(os.path.normpath, other_files(reader, path))


def template(name: str) -> str:
    for number in reversed(numbers_in(name)):
        name = f"{name[: number.start]}\0{name[number.stop :]}"
    return re.sub("\0+", "*", glob.escape(name))


def _pattern(folder: Path, paths: list[Path]) -> Path:
    """The most specific pattern of these files."""
    columns = list(zip(*(Path(bare(p.relative_to(folder))).parts for p in paths), strict=True))
    parts = []
    for names in columns:
        forms = {*map(glob.escape, names)} if len({*names}) == 1 else {*map(template, names)}
        parts.append(forms.pop() if len(forms) == 1 else "*")
    return folder / (Path(*parts).as_posix() + _ending(paths[0])) if paths[1:] else paths[0]


def _written(kind: Kind) -> str | list[str]:
    """For a card: the pattern, or the files themselves if it matches others too."""
    with suppress(InputError):
        if {*expand([kind.pattern])} == {*kind.paths}:
            return str(kind.pattern)
    return [str(path) for path in kind.paths]
