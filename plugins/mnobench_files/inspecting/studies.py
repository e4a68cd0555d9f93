"""Guesses the card of a solver's output: which files are frames, and what differs between runs."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from mnobench import InputError
from mnobench_files.gathering.categories import is_category
from mnobench_files.gathering.matching import is_label_column
from mnobench_files.gathering.names import bare, labels, name_keys, varying
from mnobench_files.gathering.runs import BY_NAME, Run, as_runs, is_time_word
from mnobench_files.inspecting.folders import Kind, written
from mnobench_files.inspecting.suggestion import Suggestion, suggest
from mnobench_files.layouts.defaults import is_time
from mnobench_files.layouts.mapping import QuestionError
from mnobench_files.readers.containers import Container, is_label
from mnobench_files.readers.errors import listed, printable
from mnobench_files.readers.opening import STEPS, read_step, reads_tables
from mnobench_files.readers.sheets import Dialect

_COMPARED = 4  # files, to see which of their arrays differ
Settings = dict[str, Any]


class Guess:
    """`kinds` are those of a folder, with the results first."""

    def __init__(self, kinds: Sequence[Kind]) -> None:
        self._main, self._others = kinds[0], kinds[1:]
        self.first = self._open(self._main, self._main.paths[0])
        self._numbers = varying([bare(path) for path in self._main.paths])

    def _open(self, kind: Kind, path: Path, step: int = -1) -> Container:
        return Container(path, read_step(path, kind.reader, Dialect(), step))

    def card(self) -> Suggestion:
        path = {"path": written(self._main)}
        try:
            runs, stepped = self._runs()
        except QuestionError as unclear:
            blank = {"frames_by": "name/WORD", "y": {"key": "KEY", "axes": "t point"}}
            return Suggestion(path | blank, unclear.question.rpartition("? ")[0] + "?")
        parameters = list(self._parameters(runs))
        alpha = {"alpha": parameters} if parameters else {}
        if stepped:
            by = {"frames_by": BY_NAME} if runs[0].numbers and not self._main.is_mesh else {}
            if targets := self._changing(self._frames(runs[0]), "t"):
                return Suggestion(path | by | alpha | {"y": targets}, keys={"rollout": {}})
            return Suggestion(path, "No field changes from frame to frame. Which files are frames?")
        if not (self._main.is_mesh or reads_tables(self._main.reader)):
            found = suggest(self.first)
            if not (found.question and parameters):
                return Suggestion(path | (alpha or {"alpha": []}) | found.settings, found.question)
        return self._steady(path | alpha, runs)

    def _steady(self, settings: Settings, runs: Sequence[Run]) -> Suggestion:
        some = [self._open(self._main, run.paths[0]) for run in runs[1:_COMPARED]]
        fields = self._changing([self.first, *some])
        blank = {"key": "KEY", "axes": "point"}
        if not fields:
            return Suggestion(settings | {"y": blank}, "No field differs between them. Which is y?")
        if "alpha" in settings:
            return Suggestion(settings | {"y": fields})
        names = listed([field["key"] for field in fields], 8)
        if fields[1:]:
            question = f"Of {names}, which is the input u, and which the target y?"
            return Suggestion(settings | {"u": blank, "y": dict(blank)}, question)
        return Suggestion(
            settings | {"alpha": {"key": "COLUMN", "axes": "sample", "path": "TABLE"}, "y": fields},
            'If each file is a time step, start the `axes` of y with "t", and replace `alpha` by '
            "`rollout: {}` on the card. Otherwise, which table has the parameters of the runs?",
        )

    def _runs(self) -> tuple[list[Run], bool]:
        """The runs, and whether they have frames."""
        paths, numbers = self._main.paths, self._numbers
        if STEPS in self.first or not all(numbers):
            return list(map(Run.alone, paths)), STEPS in self.first
        last = numbers[0][-1]
        timed = any(is_time_word(number.word) for number in numbers[0])
        if not timed and "attrs/time" in self.first:
            second = self._open(self._main, paths[1])
            timed = "attrs/time" in second and self._differ("attrs/time", [self.first, second])
        # A folder for each run, with numbered files in it. Or the reverse, as OpenFOAM samples.
        nested = len(numbers[0]) > 1 and "/" in bare(paths[0])[numbers[0][0].stop : last.start]
        if timed or ((nested or not last.word) and len(numbers[0]) > 1):
            runs = as_runs(paths, BY_NAME)
            if timed or min(len(run.paths) for run in runs) > 1:
                return runs, True
        return list(map(Run.alone, paths)), False

    def _frames(self, run: Run) -> list[Container]:
        """The first frame of a run, and its last."""
        return [self._open(self._main, run.paths[end], end) for end in (0, -1)]

    def _differ(self, key: str, files: Sequence[Container]) -> bool:
        values = [file.values(key) for file in files]
        same = (np.array_equal(v, values[0], equal_nan=v.dtype.kind == "f") for v in values)
        return not all(same)

    def _changing(self, files: Sequence[Container], *axes: str) -> list[Settings]:
        """The fields that differ between some files. All are on the nodes, or all on the cells."""
        first = files[0]
        taken = {"points", "cells", "cells/points"}
        if reads_tables(self._main.reader):
            vectors = [k for k in first.data_keys if k != "data" and first[k].channels]
            taken |= {"data", "Points", *(name for k in vectors for name in first[k].channels)}
        keys = [
            key
            for key in first.data_keys
            if key not in taken and first[key].dtype.kind in "fc" and not is_time(key)
            if key.rpartition("/")[2] not in "xyz" or len(first[key].shape) > 1
            if all(key in file for file in files) and self._differ(key, files)
        ]
        on_cells = [key for key in keys if key.startswith("cells/")]
        keys = (
            on_cells if 2 * len(on_cells) >= len(keys) else [k for k in keys if k not in on_cells]
        )
        keys = [key for key in keys if _nodes(first, key) == _nodes(first, keys[0])]
        return [{"key": key, "axes": " ".join((*axes, *self._axes(key)))} for key in keys]

    def _axes(self, key: str) -> list[str]:
        array = self.first[key]
        if self._main.is_mesh or reads_tables(self._main.reader):
            return [*(array.grid or ["point"]), *["channel"] * (len(array.shape) - 1)]
        sizes = [size for size in array.shape if size > 1]
        vector = len(sizes) > 1 and sizes[-1] <= 3
        return [*"xyz"[: len(sizes) - vector], *["channel"] * vector]

    def _parameters(self, runs: Sequence[Run]) -> Iterator[Settings]:
        """From a table, or else from a small file for each run, or from the runs' names."""
        found = (list(self._in(kind, runs)) for kind in self._others if not kind.is_mesh)
        if runs[1:]:
            yield from next(filter(None, found), None) or self._in_names(runs) or self._stated(runs)

    def _in(self, kind: Kind, runs: Sequence[Run]) -> Iterator[Settings]:
        if len(kind.paths) not in (1, len(runs)):
            return
        with suppress(InputError):
            files = [self._open(kind, path) for path in kind.paths]
            rows = {array.shape[0] for array in files[0].arrays.values() if array.shape}
            if not files[1:] and not (len(rows) == 1 and len(runs) <= min(rows) <= 2 * len(runs)):
                return
            for key, array in files[0].arrays.items():
                vector = key in ("data", "points") or array.channels
                if array.fault or is_label_column(key) or (vector and reads_tables(kind.reader)):
                    continue
                if all(key in f for f in files) and (
                    files[1:] == [] or math.prod(array.shape) == 1
                ):
                    values = np.concatenate([np.atleast_1d(file.values(key)) for file in files])
                    if _is_parameter(values):
                        axes = " ".join(["sample", "channel"][: values.ndim]) * (not files[1:])
                        yield {
                            "key": key,
                            **({"axes": axes} if axes else {}),
                            "path": written(kind),
                        }

    def _in_names(self, runs: Sequence[Run]) -> list[Settings]:
        ends = labels([self._main.pattern], ())
        named = [name_keys(ends[run.paths[0]]) for run in runs]
        words = {
            number.word for numbers in varying([run.name for run in runs]) for number in numbers
        }
        found = []
        for word in (key.removeprefix("name/") for key in named[0]):
            if (
                word in words
                and not is_label_column(word)
                and all(f"name/{word}" in n for n in named)
            ):
                values = np.unique([own[f"name/{word}"].values() for own in named])
                if not (
                    abs(values).min() <= 1
                    and np.array_equal(np.diff(values), [1] * (len(runs) - 1))
                ):
                    found.append({"key": f"name/{word}"})  # it is not just the run's number
        return found

    def _stated(self, runs: Sequence[Run]) -> list[Settings]:
        """Numbers that each file holds about itself."""
        files = [self._open(self._main, run.paths[0]) for run in runs[:_COMPARED]]
        return [
            {"key": key}
            for key, array in self.first.arrays.items()
            if is_label(key) and array.numeric and math.prod(array.shape) == 1
            if "time" not in printable(key).lower() and not is_time_word(key.rpartition("/")[2])
            if all(key in file for file in files) and self._differ(key, files)
        ]


def _nodes(file: Container, key: str) -> tuple[int, ...]:
    shape = file[key].shape
    return shape[:1] if "points" in file else tuple(size for size in shape if size > 3)


def _is_parameter(values: np.ndarray) -> bool:
    if values.dtype.kind in "SU":
        return is_category(values.astype(str).tolist())
    return values.dtype.kind in "biuf" and values.ndim <= 2 and len(np.unique(values)) > 1
