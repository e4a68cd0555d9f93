"""Finds the files that a card names, and joins arrays from separate files in one container."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import compress, zip_longest
from pathlib import Path
from typing import Any

from mnobench import InputError
from mnobench_files.layouts.mapping import ExternalPoints, Field
from mnobench_files.readers.containers import Array, Container

MAX_FILES = 10_000
ROLES = ("path", "test_path", "ood_path")


def expand(patterns: Iterable[Path]) -> list[Path]:
    paths: list[Path] = []
    for pattern in patterns:
        # The part of a path that exists is not a pattern, since folder names often have brackets.
        root = next(folder for folder in (pattern, *pattern.parents) if folder.exists())
        try:
            found = [root] if root == pattern else sorted(root.glob(str(pattern.relative_to(root))))
        except ValueError as error:
            raise InputError(f"{pattern}: {error}") from None
        # As in a shell, only a dot matches a hidden name, such as macOS's ._data.npy.
        if not _is_hidden(pattern, root):
            found = [path for path in found if not _is_hidden(path, root)]
        if not found:
            raise InputError(f"{pattern}: no such file")
        paths += found
    if len(paths) > MAX_FILES:
        raise InputError(f"{len(paths):,} files are more than the limit of {MAX_FILES:,}")
    return list(dict.fromkeys(paths))


def _is_hidden(path: Path, root: Path) -> bool:
    return any(part[0] == "." and part != ".." for part in path.relative_to(root).parts)


class FileOpener:
    """Opens the files of `path`, `test_path` or `ood_path`, with the arrays that belong to each."""

    def __init__(
        self, role: str, paths: Sequence[Path], open_file: Callable[[Path], Container]
    ) -> None:
        self.role, self.paths = role, paths
        self.open = cache(open_file)
        self._own = cache(self._paired)

    def gather(
        self, index: int, groups: Sequence[Sequence[Field]]
    ) -> tuple[Container, list[tuple[Field, ...]]]:
        """One file of `paths`, joined by the arrays that the fields keep in files of their own.

        Also returns the fields, with the keys that their arrays have in the joined container.
        """
        main, arrays = self.open(self.paths[index]), dict[str, Array]()

        def fetch(patterns: tuple[Path, ...], key: str) -> str:
            if not patterns:
                return key
            own = self._own(patterns)
            file = self.open(own[index if own[1:] else 0])
            if file.path == main.path:
                return key
            array = file[key]
            linked = array.linked
            name = f"{os.path.relpath(file.path, main.path.parent)}:{key}"
            nodes = {f"{name}:{d}": file.arrays[d] for d in array.dimensions if d in file}
            arrays.update(nodes)
            arrays[name] = replace(
                array,
                linked=lambda: [file.path, *(linked() if linked else ())],
                dimensions=tuple(f"{name}:{d}" for d in array.dimensions),
            )
            return name

        def resolved(field: Field) -> Field:
            patterns = self._patterns(field)
            home = self.open(self._own(patterns)[0]) if patterns else main
            keys = []
            for entry in field.listed_points:
                if isinstance(entry, ExternalPoints):
                    named = entry.key if isinstance(entry.key, tuple) else [entry.key]
                    keys += [fetch(entry.path, key) for key in named]
                elif entry is not None:
                    keys.append(fetch(patterns * (entry in home), entry))
            mesh: dict[str, Any] = {
                name: fetch(patterns * (entry in home), entry)
                for name in ("cells", "weights", "mask")
                if (entry := getattr(field, name))
            }
            test_key = field.test_key and fetch(patterns, field.test_key)
            key = field.test_key if self.role != "path" and field.key not in home else None
            return replace(
                field,
                key=fetch(patterns, key or field.key),
                test_key=test_key,
                points=tuple(keys) if keys[1:] else next(iter(keys), None),
                **mesh,
            )

        fields = [tuple(map(resolved, group)) for group in groups]
        return main.having(arrays) if arrays else main, fields

    def _patterns(self, field: Field) -> tuple[Path, ...]:
        own: tuple[Path, ...] = getattr(field, self.role)
        if own or not field.path:
            return own
        if field.test_key or not (field.by_row or expand(field.path)[1:]):
            return field.path
        raise InputError(
            f"{self.role}: the array {field.key} of {field.path[0].name} has a `path` of its own, "
            f"so it needs a `{self.role}` of its own too"
        )

    def _paired(self, patterns: tuple[Path, ...]) -> list[Path]:
        own = expand(patterns)
        if len(own) not in (1, len(self.paths)):
            raise InputError(
                f"{patterns[0]}: expected one file, or one for each of the {len(self.paths):,} in "
                f"`{self.role}`; found {len(own):,}"
            )
        if len(own) > len(patterns):  # a list is paired as it is written
            marks = zip(_marks(own), _marks(self.paths), strict=True)
            for path, partner, (first, second) in zip(own, self.paths, marks, strict=True):
                if first != second:
                    raise InputError(
                        f"{path}: its name does not match that of {partner.name}, with which it "
                        "would be paired. List the files in the order of their pairs"
                    )
        return own


def _marks(paths: Sequence[Path]) -> Sequence[object]:
    """What tells each path from the others: its numbers, or its words if those are not enough."""
    numbers = [[int(digits) for digits in re.findall(r"\d+", str(path))] for path in paths]
    varies = [len(set(column)) > 1 for column in zip_longest(*numbers)]
    marks = [tuple(compress(row, varies)) for row in numbers]
    if len(set(marks)) == len(paths):
        return marks
    words = [set(re.findall(r"[^\W\d_]+", str(path).casefold())) for path in paths]
    common = set.intersection(*words)
    return [(mark, own - common) for mark, own in zip(marks, words, strict=True)]
