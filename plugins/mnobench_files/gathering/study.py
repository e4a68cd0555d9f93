"""Opens each run of a card as one container, with the arrays that it takes from other files."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mnobench import InputError
from mnobench_files.gathering.frames import timed, with_time_first
from mnobench_files.gathering.matching import Matcher
from mnobench_files.gathering.names import ROLES, expand
from mnobench_files.gathering.runs import Run
from mnobench_files.gathering.sources import Opening, Source
from mnobench_files.layouts.mapping import ExternalPoints, Field
from mnobench_files.layouts.views import ROWS
from mnobench_files.readers.containers import Array, Container, Index

Patterns = tuple[Path, ...]


@dataclass(frozen=True, kw_only=True)
class Study(Opening):
    """The files of a card, with the arrays that it reads from them."""

    patterns: Mapping[str, Patterns]
    """Those of each of the `ROLES`."""
    alpha: tuple[Field, ...]
    y: tuple[Field, ...]
    drops: bool
    """Whether a row of a table may lack its run."""
    unmatched: dict[Path, int] = field(default_factory=dict)
    """For each table, how many rows do."""
    _sources: dict[Patterns, Source] = field(default_factory=dict)
    _matches: dict[object, dict[Run, int]] = field(default_factory=dict)

    def runs(self, role: str) -> list[Run]:
        return self._source(self.patterns[role]).runs if self.patterns[role] else []

    def _source(self, patterns: Patterns) -> Source:
        if patterns not in self._sources:
            roles = [role for role in ROLES if self.patterns[role]]
            fields = [
                each
                for each in (*self.y, *self.u, *self.alpha)
                if patterns in (self._patterns(each, r) or self.patterns[r] for r in roles)
            ]
            self._sources[patterns] = Source(self, expand(patterns), timed(fields))
        return self._sources[patterns]

    def _patterns(self, array: Field, role: str) -> Patterns:
        own: Patterns = getattr(array, role)
        if own or not array.path:
            return own
        if array.test_key or self._row_axis(array) or not (array.by_row or expand(array.path)[1:]):
            return array.path
        raise InputError(
            f"{role}: the array {array.key} of {array.path[0].name} has a `path` of its own, "
            f"so it needs a `{role}` of its own too"
        )

    def _row_axis(self, array: Field) -> str | None:
        """The axis that runs over the runs, for an array that has a row for each."""
        lacking = [
            a for a in ROWS if a in array.axes.split() and self.y and a not in self.y[0].axes
        ]
        return lacking[0] if len(lacking) == 1 and array.path else None

    def gather(self, role: str, index: int) -> tuple[Container, list[tuple[Field, ...]]]:
        """One run, and alpha, u and y with the keys and axes that they have in its container."""
        home = self._source(self.patterns[role])
        main, arrays = home.open(index), dict[str, Array]()

        def file_of(patterns: Patterns) -> Container:
            source = self._source(patterns)
            return source.open(index if source.is_paired_with(home, role, len(patterns)) else 0)

        def fetch(patterns: Patterns, key: str) -> str:
            if not patterns or (file := file_of(patterns)).path == main.path:
                return key
            array = file[key]
            linked = array.linked
            name = f"{os.path.relpath(file.path, main.path.parent)}:{key}"
            arrays.update({f"{name}:{d}": file.arrays[d] for d in array.dimensions if d in file})
            arrays[name] = replace(
                array,
                linked=lambda: [file.path, *file.others, *(linked() if linked else ())],
                dimensions=tuple(f"{name}:{d}" for d in array.dimensions),
            )
            return name

        def resolved(array: Field) -> Field:
            patterns = self._patterns(array, role)
            own, source = (file_of(patterns), self._source(patterns)) if patterns else (main, home)
            source.check_frames(home, index, target=array in self.y)
            keys = []
            for entry in array.listed_points:
                if isinstance(entry, ExternalPoints):
                    named = entry.key if isinstance(entry.key, tuple) else [entry.key]
                    keys += [fetch(entry.path, key) for key in named]
                elif entry is not None:
                    keys.append(fetch(patterns * (entry in own), entry))
            mesh: dict[str, Any] = {
                name: fetch(patterns * (entry in own), entry)
                for name in ("cells", "weights", "mask")
                if (entry := getattr(array, name))
            }
            test_key = array.test_key and fetch(patterns, array.test_key)
            key = array.test_key if role != "path" and array.key not in own else None
            name = fetch(patterns, key or array.key)
            if (axis := self._row_axis(array)) and not source.runs[1:] and name in arrays:
                place = array.axes.split().index(axis)
                arrays.update(self._own_row(array, own, place, name, arrays[name], role, index))
            array = with_time_first(array) if source.are_frames else array
            points = tuple(keys) if keys[1:] else next(iter(keys), None)
            return replace(array, key=name, test_key=test_key, points=points, **mesh)

        fields = [tuple(map(resolved, group)) for group in (self.alpha, self.u, self.y)]
        arrays = {key: array for key, array in arrays.items() if key not in main}
        return main.having(arrays) if arrays else main, fields

    def _own_row(
        self,
        array: Field,
        table: Container,
        axis: int,
        name: str,
        whole: Array,
        role: str,
        index: int,
    ) -> dict[str, Array]:
        """A run's row of an array under `name`, and its cell of each column, for `group`."""
        count, run = whole.shape[axis] if axis < len(whole.shape) else 1, self.runs(role)[index]
        if count == 1 or sum(len(self.runs(each)) for each in ROLES) == 1:
            return {}
        if (table.path, array.match) not in self._matches:
            self._matches[table.path, array.match] = self._match(array, table, count, role)
        rows = self._matches[table.path, array.match]
        columns = {k: a for k, a in table.arrays.items() if a.shape == (count,) and k != "points"}
        cells = {key: _row(column, 0, rows[run]) for key, column in columns.items()}
        return cells | {name: _row(whole, axis, rows[run])}

    def _match(self, array: Field, table: Container, count: int, role: str) -> dict[Run, int]:
        patterns = self._patterns(array, role)
        roles = [r for r in ROLES if self.patterns[r] and self._patterns(array, r) == patterns]
        runs = [run for each in roles for run in self.runs(each)]
        used = [each.key for each in (*self.alpha, *self.u)]
        matcher = Matcher(table, count, runs, used)
        found, columns = matcher.rows(array.match)
        rows, owners = dict(zip(runs, found, strict=True)), dict[int, str]()
        for each, run in ((r, run) for r in roles for run in self.runs(r)):
            if owners.setdefault(rows[run], each) != each:
                raise InputError(
                    f"{table.path}: one row matches both {run.paths[0]} and a run of "
                    f"`{owners[rows[run]]}`. Give the array a `{each}` of its own"
                )
        if array.match is None:
            matcher.refuse_shared(found, columns)
        if (spare := sorted({*range(count)} - {*found})) and not self.drops:
            raise InputError(
                f"{table.path}: {len(spare):,} of its {count:,} rows match no run, such as row "
                f"{spare[0] + 1}. `missing: drop` counts them as failed runs"
            )
        self.unmatched[table.path] = len(spare)
        by = f"the column {' and '.join(columns)}" if columns else "the numbers in their names"
        self.notes.append(f"the runs are matched to the rows of {table.path.name} by {by}")
        return rows


def _row(array: Array, axis: int, row: int) -> Array:
    def take(source: Any, index: Index) -> Any:
        return source[(*index[:axis], slice(row, row + 1), *index[axis + 1 :])]

    shape = (*array.shape[:axis], 1, *array.shape[axis + 1 :])
    return array.through(take, shape=shape, parts=None, interleaved=frozenset())
