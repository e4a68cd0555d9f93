"""Sorts the files of a folder into kinds, each with a pattern."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mnobench import InputError
from mnobench.api import Named, Reader
from mnobench.api.reader import other_files, reader_for
from mnobench_files.gathering.names import MAX_FILES, bare, expand, in_order, numbers_in
from mnobench_files.readers.meshes.formats import MeshReader


@dataclass(frozen=True)
class Kind:
    """Files whose names differ only in numbers, at one depth."""

    pattern: Path
    paths: list[Path]
    reader: Named[Reader]

    @property
    def is_mesh(self) -> bool:
        return isinstance(self.reader.component, MeshReader)


def kinds_in(folder: Path, readers: Sequence[Named[Reader]]) -> list[Kind]:
    """The kind with the results is first. Files that are parts of others are left out."""
    named = defaultdict[tuple[int, str], list[Path]](list)
    for count, path in enumerate(_walk(folder)):
        if count > 2 * MAX_FILES:
            raise InputError(f"{folder}: it has more than {2 * MAX_FILES:,} files")
        named[len(path.parts), _template(bare(Path(path.name))) + _ending(path)].append(path)
    groups = defaultdict[tuple[int, str], list[Path]](list)
    readable = {}
    for (depth, name), paths in named.items():
        if reader := reader_for(paths[0], readers):
            # Meshes that each have a name of their own are one kind too.
            alone = not paths[1:] and isinstance(reader.component, MeshReader)
            groups[key := (depth, _ending(paths[0]) if alone else name)] += paths
            readable[key] = reader
    parts = {part for key, paths in groups.items() for part in _parts(readable[key], paths)}
    kinds = [
        Kind(_pattern(folder, own), own, readable[key])
        for key, paths in groups.items()
        if (own := sorted((p for p in paths if os.path.normpath(p) not in parts), key=in_order))
    ]
    return sorted(kinds, key=lambda k: (not k.is_mesh, -len(k.paths), -k.paths[0].stat().st_size))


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


def _template(name: str) -> str:
    for number in reversed(numbers_in(name)):
        name = f"{name[: number.start]}\0{name[number.stop :]}"
    return re.sub("\0+", "*", glob.escape(name))


def _pattern(folder: Path, paths: list[Path]) -> Path:
    """The most specific pattern of these files."""
    columns = list(zip(*(Path(bare(p.relative_to(folder))).parts for p in paths), strict=True))
    parts = []
    for names in columns:
        forms = {*map(glob.escape, names)} if len({*names}) == 1 else {*map(_template, names)}
        parts.append(forms.pop() if len(forms) == 1 else "*")
    return folder / (Path(*parts).as_posix() + _ending(paths[0])) if paths[1:] else paths[0]


def written(kind: Kind) -> str | list[str]:
    """For a card: the pattern, or the files themselves if it matches others too."""
    with suppress(InputError):
        if {*expand([kind.pattern])} == {*kind.paths}:
            return str(kind.pattern)
    return [str(path) for path in kind.paths]
