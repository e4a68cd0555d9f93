"""Cuts trajectories of unequal length to windows as long as the shortest."""

from collections.abc import Callable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from mnobench import InputError
from mnobench_files.gathering.frames import timed
from mnobench_files.gathering.operators import OpenedFile
from mnobench_files.layouts.defaults import default_nodes
from mnobench_files.layouts.mapping import Field, Layout, Slices
from mnobench_files.layouts.shaping import shaped
from mnobench_files.readers.containers import Array, Container, Index
from mnobench_files.readers.errors import read_errors
from mnobench_files.readers.trees import stacked


@dataclass(frozen=True)
class Lengths:
    """The trajectories of `path`, or of another role."""

    opened: Sequence[OpenedFile]
    slices: Slices
    time_key: str | None
    """The key of the times, if the card names one."""

    @cached_property
    def _frames(self) -> list[list[int]]:
        """For each file, the frames of its trajectories: one count, or one for each of a stack."""
        return [_counts(file, layout) for file, layout in self.opened]

    @property
    def _slice(self) -> tuple[int | None, int | None]:
        own = next((field.slice for field in timed(self.opened[0][1].y)), {})
        return (self.slices | own).get("t", (None, None))

    @property
    def shortest(self) -> int:
        return min(map(min, self._frames))

    @property
    def longest(self) -> int:
        """Frames beyond the card's `slice` do not count."""
        most = max(map(max, self._frames))
        return max(self.shortest, min(most, self._slice[1] or most))

    @property
    def are_equal(self) -> bool:
        counts = {count for own in self._frames for count in own}
        return len(counts) < 2 or 0 in counts

    @property
    def has_early_stop(self) -> bool:
        """Whether the shortest has under half the frames of a typical one."""
        typical = min(self.longest, np.median([count for own in self._frames for count in own]))
        return not self.are_equal and bool(2 * self.shortest < typical)

    def describe(self) -> str:
        index = next(i for i, own in enumerate(self._frames) if self.shortest in own)
        own, name = self._frames[index], self.opened[index][0].path
        which = f"number {own.index(self.shortest)} of {name.name}" if own[1:] else name
        most = max(map(max, self._frames))
        return f"the trajectories have {self.shortest:,} ({which}) to {most:,} frames"

    def check(self, *, rollout: bool) -> None:
        if any((end or 0) < 0 for end in self._slice) or not (
            rollout or self.longest == self.shortest
        ):
            raise InputError(
                f"{self.describe()}. Give a slice from the start that all cover, such as `slice: "
                f"{{t: [0, {self.shortest}]}}`, or give the card `rollout` to train on all steps"
            )

    def window(self, share: float) -> list[OpenedFile]:
        """The files with a window of each trajectory: the first for 0, and the last for 1."""
        files, limit = [], self.longest
        for (file, layout), counts in zip(self.opened, self._frames, strict=True):
            starts = [round(share * (min(count, limit) - self.shortest)) for count in counts]
            cuts = [(s, count - self.shortest) for s, count in zip(starts, counts, strict=True)]
            arrays = {
                key: _cut(file, key, axis, cuts)
                for key, axis in self._time_axes(file, layout).items()
                if file[key].shape[axis]
                >= counts[0] - 1  # a forcing may have a frame for each step
            }
            files.append((file.having(arrays), layout))
        return files

    def _time_axes(self, file: Container, layout: Layout) -> dict[str, int]:
        axes = {field.key: _axis(file, field) for field in timed(layout.arrays)}
        ticks = layout.grid.get("t") or default_nodes(file, layout.arrays, "t", even=False)
        if key := self.time_key or (ticks and ticks.key):
            shape = file[key].shape
            axes[key] = len(shape) - 1 if file[key].parts else int(np.argmax(shape))
        return axes


def _axis(file: Container, field: Field) -> int:
    """The place of `t` in the stored array. A flat grid before it is one axis there."""
    array, axes = shaped(file, field)
    place, stored = axes.index("t"), file[field.key].shape
    same = array.shape[: place + 1] == stored[: place + 1]
    return place if same else place - (len(array.shape) - len(stored))


def _counts(file: Container, layout: Layout) -> list[int]:
    """0 for a file that is no trajectory, or that says itself how many of its frames count."""
    if layout.frames or layout.export or not (fields := timed(layout.y)):
        return [0]
    array, axis = file[fields[0].key], _axis(file, fields[0])
    with read_errors(file.path):
        shapes = [shape for shape in array.shapes if shape and len(shape) == len(array.shape) - 1]
    if axis == 0 or len(shapes) < array.shape[0]:
        return [array.shape[axis]]
    return [shape[axis - 1] for shape in shapes]


def _cut(file: Container, key: str, axis: int, cuts: list[tuple[int, int]]) -> Array:
    """`cuts` has each trajectory's first frame, and how many frames it loses."""
    array = file[key]
    if not (cuts[1:] and array.parts):
        shape = _shorter(array.shape, axis, cuts[0][1])
        return array.through(partial(_take, axis, cuts[0][0], shape), shape=shape, parts=None)
    parts = array.parts

    @contextmanager
    def opened() -> Any:
        with parts() as get:
            yield partial(_part, get, axis - 1, cuts)

    names = [key.replace("*", str(number)) for number in range(len(cuts))]
    shape = _shorter(array.shape, axis, cuts[0][1])[1:]
    return replace(stacked(file.path, names, shape, opened, array.dtype), linked=array.linked)


def _part(get: Callable[[int], Any], axis: int, cuts: list[tuple[int, int]], number: int) -> Any:
    if (part := get(number)) is None:
        return None
    start, lost = cuts[number]
    return _Window(part, axis, start, _shorter(part.shape, axis, lost))


@dataclass(frozen=True)
class _Window:
    source: Any
    axis: int
    start: int
    shape: tuple[int, ...]

    def __getitem__(self, index: Index) -> Any:
        return _take(self.axis, self.start, self.shape, self.source, index)


def _shorter(shape: tuple[int, ...], axis: int, lost: int) -> tuple[int, ...]:
    return (*shape[:axis], shape[axis] - lost, *shape[axis + 1 :])


def _take(axis: int, start: int, shape: tuple[int, ...], source: Any, index: Index) -> Any:
    whole = [*index, *[slice(None)] * (len(shape) - len(index))]
    frames = range(start, start + shape[axis])[whole[axis]]
    whole[axis] = slice(frames.start, frames.stop, frames.step)
    return source[tuple(whole)]
