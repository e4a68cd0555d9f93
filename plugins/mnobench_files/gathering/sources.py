"""Opens each run of a card as one container, with the arrays that it takes from other files."""

import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress, zip_longest
from pathlib import Path, PurePath
from typing import Any

from mnobench import InputError
from mnobench.api import Named, Reader
from mnobench_files.gathering.frames import are_frames, stacked_run, timed, with_time_first
from mnobench_files.gathering.matching import Matcher
from mnobench_files.gathering.names import ROLES, Spelling, expand, name_keys
from mnobench_files.gathering.runs import BY_NAME, Run, as_runs
from mnobench_files.layouts.mapping import ExternalPoints, Field
from mnobench_files.layouts.views import ROWS
from mnobench_files.readers.containers import Array, Container, Index
from mnobench_files.readers.meshes.formats import MeshReader
from mnobench_files.readers.opening import STEPS, files_behind, open_container
from mnobench_files.readers.sheets import Dialect

Patterns = tuple[Path, ...]
_PARSERS = 8  # child processes, at most


@dataclass(frozen=True, kw_only=True)
class Study:
    """What a card says about its files."""

    patterns: Mapping[str, Patterns]
    """Those of each of the `ROLES`."""
    alpha: tuple[Field, ...]
    u: tuple[Field, ...]
    y: tuple[Field, ...]
    dialect: Dialect
    reader_of: Callable[[Path], Named[Reader]]
    labels: Mapping[Path, PurePath]
    frames_by: str | None
    drops: bool
    """Whether a row of a table may lack its run."""
    unmatched: dict[Path, int] = field(default_factory=dict)
    """For each table, how many rows do."""
    notes: list[str] = field(default_factory=list)
    _sources: dict[Patterns, "Source"] = field(default_factory=dict)
    _matches: dict[object, dict[Run, int]] = field(default_factory=dict)

    @cached_property
    def spelling(self) -> Spelling:
        return Spelling.of(self.labels.values())

    def runs(self, role: str) -> list[Run]:
        return self._source(self.patterns[role]).runs if self.patterns[role] else []

    def _source(self, patterns: Patterns) -> "Source":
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


class Source:
    """The files of some patterns, as runs. `timed` are the arrays with an axis `t` among them."""

    def __init__(self, study: Study, paths: list[Path], timed: Sequence[Field]) -> None:
        self._study, self._paths, self._timed = study, paths, timed
        self._opened: dict[int, Container] = {}
        self._partners: set[Source] = set()

    @cached_property
    def _first(self) -> Container:
        return self._file(self._paths[0])

    def _file(self, path: Path) -> Container:
        return open_container(path, self._study.reader_of(path), self._study.dialect)

    @cached_property
    def are_frames(self) -> bool:
        study = self._study
        if study.frames_by or not self._timed:
            return bool(self._timed)
        if self._timed[0].key not in self._first:  # it may have its `test_key` here
            return False
        several, has_input = len(self._paths) > 1, bool(study.u)
        return are_frames(self._first, self._timed[0], several=several, has_input=has_input)

    @cached_property
    def runs(self) -> list[Run]:
        frames_by = self._study.frames_by
        if self.are_frames and (frames_by or STEPS not in self._first):
            runs = as_runs(self._paths, frames_by or BY_NAME)
            first = ", ".join(path.name for path in runs[0].paths[:3])
            self._study.notes.append(f"the frames of a run are its files, in the order {first}...")
            return runs
        return list(map(Run.alone, self._paths))

    def open(self, index: int) -> Container:
        if index not in self._opened:
            reader = self._study.reader_of(self._paths[0]).component
            if index == 1 and isinstance(reader, MeshReader):  # its children can work side by side
                with ThreadPoolExecutor(min(_PARSERS, os.cpu_count() or 1)) as pool:
                    rest = range(1, len(self.runs))
                    tasks = [partial(copy_context().run, self._open, i) for i in rest]
                    self._opened |= zip(rest, pool.map(lambda task: task(), tasks), strict=True)
            else:
                self._opened[index] = self._open(index)
        return self._opened[index]

    def _open(self, index: int) -> Container:
        study, run = self._study, self.runs[index]
        if self.are_frames:
            arrays = stacked_run(run, study.reader_of, study.dialect, self._timed)
            files = [
                file for path in run.paths for file in files_behind(path, study.reader_of(path))
            ]
            file = Container(run.paths[0], arrays, others=tuple(files[1:]))
        else:
            file = self._file(run.paths[0]) if index else self._first
        named = name_keys(study.labels[run.paths[0]], study.spelling)
        return file.having({key: array for key, array in named.items() if key not in file})

    def is_paired_with(self, main: "Source", role: str, patterns: int) -> bool:
        """Whether it has a run for each of `main`. Otherwise it has one for all."""
        if len(self.runs) not in (1, len(main.runs)):
            raise InputError(
                f"{self._paths[0]}: expected one file, or one for each of the {len(main.runs):,} "
                f"in `{role}`; found {len(self.runs):,}"
            )
        # A list is paired as it is written.
        if main not in self._partners and len(self.runs) > patterns:
            marks = zip(_marks(self.runs), _marks(main.runs), strict=True)
            for run, partner, (first, second) in zip(self.runs, main.runs, marks, strict=True):
                if first != second:
                    raise InputError(
                        f"{run.paths[0]}: its name does not match that of {partner.paths[0].name}, "
                        "with which it would be paired. List the files in the order of their pairs"
                    )
            self._partners.add(main)
        return len(self.runs) > 1

    def check_frames(self, main: "Source", index: int, *, target: bool) -> None:
        """Refuses frames whose numbers do not line up with those of their run in `main`.

        Targets must span the same frames. An input may lead them, by as much in every run.
        """
        if len(self.runs) != len(main.runs):
            return
        own, other, *firsts = (each.runs[i].numbers for i in (index, 0) for each in (self, main))
        if not all((own, other, *firsts)):
            return
        lead = 0 if target else firsts[1][0] - firsts[0][0]
        ends = (0, -1) if target else (0,)
        if not all(math.isclose(own[end] + lead, other[end], abs_tol=1e-9) for end in ends):
            raise InputError(
                f"{self.runs[index].paths[0]}: the frames {own[0]:g} to {own[-1]:g} would be "
                f"paired with the frames {other[0]:g} to {other[-1]:g} of "
                f"{main.runs[index].paths[0]}. Check that none is missing"
            )


def _marks(runs: Sequence[Run]) -> Sequence[object]:
    """What tells each run from the others: its numbers, or its words if those are not enough."""
    numbers = [[int(digits) for digits in re.findall(r"\d+", run.name)] for run in runs]
    varies = [len(set(column)) > 1 for column in zip_longest(*numbers)]
    marks = [tuple(compress(row, varies)) for row in numbers]
    if len(set(marks)) == len(runs):
        return marks
    words = [set(re.findall(r"[^\W\d_]+", run.name.casefold())) for run in runs]
    common = set.intersection(*words)
    return [(mark, own - common) for mark, own in zip(marks, words, strict=True)]


def _row(array: Array, axis: int, row: int) -> Array:
    def take(source: Any, index: Index) -> Any:
        return source[(*index[:axis], slice(row, row + 1), *index[axis + 1 :])]

    shape = (*array.shape[:axis], 1, *array.shape[axis + 1 :])
    return array.through(take, shape=shape, parts=None, interleaved=frozenset())
