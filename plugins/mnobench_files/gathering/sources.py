"""Opens the files of a pattern as runs."""

import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import compress, zip_longest
from pathlib import Path, PurePath

from mnobench import InputError
from mnobench.api import Named, Reader
from mnobench_files.gathering.frames import are_frames, stacked_run
from mnobench_files.gathering.names import Spelling, name_keys, split_words
from mnobench_files.gathering.runs import BY_NAME, Run, as_runs
from mnobench_files.layouts.mapping import Field
from mnobench_files.readers.containers import Container
from mnobench_files.readers.meshes.formats import MeshReader
from mnobench_files.readers.opening import STEPS, open_container
from mnobench_files.readers.sheets import Dialect

_PARSERS = 8  # child processes, at most


@dataclass(frozen=True, kw_only=True)
class Opening:
    """What a card says about how to open its files."""

    u: tuple[Field, ...]
    dialect: Dialect
    reader_of: Callable[[Path], Named[Reader]]
    labels: Mapping[Path, PurePath]
    frames_by: str | None
    notes: list[str] = field(default_factory=list)

    @cached_property
    def spelling(self) -> Spelling:
        return Spelling.of(self.labels.values())


class Source:
    """The files of some patterns, as runs. `timed` are the arrays with an axis `t` among them."""

    def __init__(self, study: Opening, paths: list[Path], timed: Sequence[Field]) -> None:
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

    @cached_property
    def _spelling(self) -> Spelling:
        firsts = (self._study.labels[run.paths[0]] for run in self.runs)
        return self._study.spelling._replace(split=split_words(firsts))

    def _open(self, index: int) -> Container:
        study, run = self._study, self.runs[index]
        if self.are_frames:
            file = stacked_run(run, study.reader_of, study.dialect, self._timed)
        else:
            file = self._file(run.paths[0]) if index else self._first
        named = name_keys(study.labels[run.paths[0]], self._spelling)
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
