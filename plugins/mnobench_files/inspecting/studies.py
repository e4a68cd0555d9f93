"""Guesses the card of a solver's output: which files are frames, and which fields are targets."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from mnobench import InputError
from mnobench_files.gathering.names import bare, varying
from mnobench_files.gathering.runs import BY_NAME, Run, as_runs, is_time_word
from mnobench_files.inspecting.arrays import candidates, named_axes, suggest
from mnobench_files.inspecting.folders import Kind
from mnobench_files.inspecting.parameters import parameters
from mnobench_files.inspecting.suggestion import Settings, Suggestion
from mnobench_files.inspecting.words import (
    is_coordinate,
    is_numbering,
    is_parameter,
    is_set_aside,
    role_of,
    words_in,
)
from mnobench_files.layouts.defaults import is_time
from mnobench_files.layouts.mapping import QuestionError
from mnobench_files.readers.containers import Container
from mnobench_files.readers.errors import listed
from mnobench_files.readers.opening import STEPS

_COMPARED = 4  # files, to see which of their arrays differ


class Guess:
    """`kinds` are those of a folder, with the results first."""

    def __init__(self, kinds: Sequence[Kind]) -> None:
        self._kinds, self._main = kinds, kinds[0]
        self.first = self._main.open()
        self._has_nodes = self._main.is_mesh or self._main.is_table

    def card(self) -> Suggestion:
        place = Suggestion(self._main.place)
        try:
            runs, stepped = self._runs()
        except QuestionError as unclear:
            blank = {"frames_by": "name/WORD", "y": {"key": "KEY", "axes": "t point"}}
            return place | Suggestion(blank, unclear.question.rpartition("? ")[0] + "?")
        return place | (self._stepped(runs) if stepped else self._steady(runs))

    def _stepped(self, runs: Sequence[Run]) -> Suggestion:
        frames = [self._main.open(runs[0].paths[end], end) for end in (0, -1)]
        if not (fields := self._changing(frames, "t")):
            return Suggestion({}, "No field changes from frame to frame. Which files are frames?")
        by = {"frames_by": BY_NAME} if runs[0].numbers and not self._main.is_mesh else {}
        alpha = parameters(self._kinds, runs, [field["key"] for field in fields])
        found = Suggestion(by) | alpha | Suggestion({"y": fields}, keys={"rollout": {}})
        if not runs[0].numbers:
            return found
        frames_said = (
            f"{runs[0].paths[0].name} to {runs[0].paths[-1].name} are taken for time steps."
        )
        return found | Suggestion({}, remarks=(frames_said,))

    def _steady(self, runs: Sequence[Run]) -> Suggestion:
        # They are spread over the study, since a sweep changes some fields only now and then.
        some = [self._main.open(run.paths[0]) for run in runs[1 :: 1 + len(runs) // _COMPARED]]
        fields = self._changing([self.first, *some, self._main.open(runs[-1].paths[0])])
        inputs = [field for field in fields if role_of(field["key"]) == "u"]
        targets = [field for field in fields if field not in inputs]
        alpha = parameters(self._kinds, runs, [field["key"] for field in targets])
        rivals = self._rivals(len(runs))
        if not self._has_nodes:
            beside = [each for kind in rivals for each in candidates(kind, kind.open())]
            found = suggest(self._main, candidates(self._main, self.first), beside)
            if rivals or not alpha.settings or ("u" in found.settings and not found.question):
                return Suggestion({"alpha": []}) | alpha | found
        blank = {"key": "KEY", "axes": "point"}
        if not targets:
            return alpha | Suggestion({"y": blank}, "No result differs between them. Which is y?")
        found = alpha | Suggestion(({"u": inputs} if inputs else {}) | {"y": targets})
        if rivals and (self._main.role != "y" or any(kind.role == "u" for kind in rivals)):
            names = listed([str(kind.pattern) for kind in (self._main, *rivals)], 8)
            return found | Suggestion(
                {}, f"Of {names}, which has the target y, and which an input?"
            )
        if alpha.settings or inputs:
            return Suggestion({"alpha": []}) | found
        if fields[1:]:
            names = listed([field["key"] for field in fields], 8)
            question = f"Of {names}, which is the input u, and which the target y?"
            return alpha | Suggestion({"u": blank, "y": dict(blank)}, question)
        return found | Suggestion(
            {"alpha": {"key": "COLUMN", "axes": "sample", "path": "TABLE"}},
            'If each file is a time step, start the `axes` of y with "t", and replace `alpha` by '
            "`rollout: {}` on the card. Otherwise, which table has the parameters of the runs?",
        )

    def _rivals(self, runs: int) -> list[Kind]:
        """The other kinds that have a file for about each run, with fields that differ."""
        found: list[Kind] = []
        for kind in self._kinds[1:]:
            if kind.role == "log" or is_set_aside(kind.name) or kind.pattern.suffix == ".json":
                continue
            if 1 < len(kind.paths) <= 2 * runs <= 4 * len(kind.paths):
                with suppress(InputError):
                    other = Guess([kind])
                    found += [kind] * bool(
                        other._changing([other.first, kind.open(kind.paths[-1])])
                    )
        return found

    def _runs(self) -> tuple[list[Run], bool]:
        """The runs, and whether they have frames."""
        paths = self._main.paths
        numbers = varying([bare(path) for path in paths])
        if STEPS in self.first or not all(numbers):
            return list(map(Run.alone, paths)), STEPS in self.first
        last = numbers[0][-1]
        timed = any(is_time_word(number.word) for number in numbers[0])
        if not timed and "attrs/time" in self.first:
            second = self._main.open(paths[1])
            timed = "attrs/time" in second and _differ("attrs/time", [self.first, second])
        # A folder for each run, with numbered files in it. Or the reverse, as OpenFOAM samples.
        nested = len(numbers[0]) > 1 and "/" in bare(paths[0])[numbers[0][0].stop : last.start]
        if timed or ((nested or not last.word) and len(numbers[0]) > 1):
            runs = as_runs(paths, BY_NAME)
            several = min(len(run.paths) for run in runs) > 1
            if timed or (several and not is_parameter(last.word)):
                return runs, True
        return list(map(Run.alone, paths)), False

    def _changing(self, files: Sequence[Container], *axes: str) -> list[Settings]:
        """The fields that differ between some files. All are on the nodes, or all on the cells."""
        first, points = files[0], self._coordinates(steady=not axes)
        taken = {"points", "cells", "cells/points", *points}
        if self._main.is_table:
            vectors = [k for k in first.data_keys if k != "data" and first[k].channels]
            taken |= {"data", "Points", *(name for k in vectors for name in first[k].channels)}
            taken |= {*filter(is_numbering, first.data_keys)}
        keys = [
            key
            for key in first.data_keys
            if key not in taken and first[key].dtype.kind in "fc"
            if key.rpartition("/")[2] == "T" or not is_time(key)
            if key.rpartition("/")[2] not in [*"xyz"] or len(first[key].shape) > 1
            if all(key in file for file in files) and _differ(key, files)
        ]
        on_cells = [key for key in keys if key.startswith("cells/")]
        keys = (
            on_cells if 2 * len(on_cells) >= len(keys) else [k for k in keys if k not in on_cells]
        )
        keys = [key for key in keys if _nodes(first, key) == _nodes(first, keys[0])]
        if self._main.is_table and keys[3:] and keys == [*map(str, range(len(keys)))]:
            return [{"key": "data", "axes": " ".join((*axes, "x", "y"))}]  # a matrix
        return [
            {"key": key, "axes": " ".join((*axes, *self._axes(key)))}
            | ({"points": list(points)} if points else {})
            for key in keys
        ]

    def _coordinates(self, *, steady: bool) -> list[str]:
        """The columns that place a table's rows, where its reader has not found them."""
        if not self._main.is_table or self.first["points"].channels:
            return []
        named = [key for key in self.first.data_keys if is_coordinate(key)]
        varied = [key for key in named if np.ptp(self.first.values(key)) > 0]
        space = [key for key in varied if {*words_in(key)} & {*"xyz"}]
        return space or varied[:steady]

    def _axes(self, key: str) -> list[str]:
        array = self.first[key]
        if self._has_nodes:
            return [*(array.grid or ["point"]), *["channel"] * (len(array.shape) - 1)]
        if "?" not in (named := [axis for axis in named_axes(self.first, key) if axis != "_"]):
            return named
        sizes = [size for size in array.shape if size > 1]
        names = iter("xyz")
        return ["channel" if size <= 3 and sizes[1:] else next(names, "?") for size in sizes]


def _differ(key: str, files: Sequence[Container]) -> bool:
    values = [file.values(key) for file in files]
    numeric = [each for each in values if each.dtype.kind in "biufc"]
    return not all(np.array_equal(each, numeric[0], equal_nan=True) for each in numeric)


def _nodes(file: Container, key: str) -> tuple[int, ...]:
    shape = file[key].shape
    return shape[:1] if "points" in file else tuple(size for size in shape if size > 3)
