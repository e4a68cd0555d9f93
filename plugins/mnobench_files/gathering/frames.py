"""Stacks the time steps of a run along `t`, whether each is a file or all are in one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mnobench import InputError
from mnobench.api import Named, Reader
from mnobench_files.gathering.runs import Run
from mnobench_files.layouts.defaults import TIMES, default_nodes, with_default_points
from mnobench_files.layouts.mapping import COORDINATES, Field, QuestionError
from mnobench_files.layouts.shaping import shaped
from mnobench_files.readers.containers import Container
from mnobench_files.readers.opening import STEPS, files_behind, read_step
from mnobench_files.readers.sheets import Dialect
from mnobench_files.readers.shelf import Shelf, shelved

_SMALL = 4096  # values; such an array of the first frame is kept even if the card does not name it
_MOVED = (
    "Meshes that move or are refined in time are not supported. If the nodes correspond, give "
    "`points: {path: FILE, key: points}` with a file of their places at rest"
)


def timed(fields: Sequence[Field]) -> list[Field]:
    return [field for field in fields if "t" in field.axes.split()]


def with_time_first(field: Field) -> Field:
    return replace(field, axes=" ".join(sorted(field.axes.split(), key=lambda axis: axis != "t")))


def are_frames(first: Container, field: Field, *, several: bool, has_input: bool) -> bool:
    """Whether an array with `t` among its axes is only one frame in its file."""
    if not (several or STEPS in first):
        return False
    if _time_axis(first, field) is not None:
        return first[field.key].shape[field.axes.split().index("t")] == 1 and not has_input
    try:
        array, axes = shaped(first, field)
    except InputError:
        return True
    if array.note != first[field.key].note and not field.by_row:
        raise QuestionError(
            first.path,
            f"{field.key} {list(first[field.key].shape)} could be one frame, or frames of a flat "
            "grid. Which is it? Give `frames_by: name` for the first, or `shape` for the second",
        )
    return 1 in (array.shape[axes.index("t")], array.shape[-1] if axes[-1] == "point" else 0)


def _time_axis(frame: Container, field: Field) -> int | None:
    """The place of `t` among the axes of a file that has that axis itself."""
    axes, shape = field.axes.split(), frame[field.key].shape
    own = len(axes) <= len(shape) and dict(zip(axes, shape, strict=False)).get("point") != 1
    return axes.index("t") if own else None


def stacked_run(
    run: Run, reader_of: Callable[[Path], Named[Reader]], dialect: Dialect, fields: Sequence[Field]
) -> Container:
    """The arrays of `fields` with `t` first, their `TIMES`, and the first frame's other arrays."""

    def frames() -> Iterator[tuple[Container, float | None]]:
        own = dialect
        for path, number in zip(run.paths, run.numbers or [None], strict=True):
            step, steps = 0, 1
            while step < steps:
                frame = Container(path, read_step(path, reader_of(path), own, step))
                step, steps = step + 1, frame[STEPS].shape[0] if STEPS in frame else 1
                yield frame, number
                keys = (key for f in fields for key in (f.key, *_nodes(frame, f)))
                own = replace(dialect, wanted=tuple(keys))  # later frames need not give their cells

    def fill(shelf: Shelf) -> None:
        first, clocks, numbers = None, list[list[float]](), []
        for frame, number in frames():
            if first is None:
                first = frame
                _keep_steady(shelf, first, dialect, fields)
            counts = {_append(shelf, first, frame, f) for f in {f.key: f for f in fields}.values()}
            clocks.append(_clock(frame, fields))
            numbers += [number] * max(counts)
        stored = [time for clock in clocks for time in clock]
        if len(stored) != len(numbers) or len({*stored}) == 1:
            stored = numbers if len({*numbers} - {None}) == len(numbers) else [*range(len(numbers))]  # type: ignore[assignment]
        shelf.extend(TIMES, np.array(stored, float))

    files = [file for path in run.paths for file in files_behind(path, reader_of(path))]
    what = dialect, run.numbers, [(field.key, field.axes, field.point_keys) for field in fields]
    arrays = shelved(reader_of(run.paths[0]), files, what, fill)
    return Container(run.paths[0], arrays, others=tuple(files[1:]))


def _nodes(frame: Container, field: Field) -> list[str]:
    """The keys that say where a field's values lie."""
    named = with_default_points(frame, field).point_keys
    axes = (axis for axis in field.axes.split() if axis in COORDINATES[1:])
    ticks = (default_nodes(frame, [field], axis, even=False) for axis in axes)
    return [key for key in (*named, *(t.key for t in ticks if t)) if key and key in frame]


def _keep_steady(shelf: Shelf, first: Container, dialect: Dialect, fields: Sequence[Field]) -> None:
    needed = {*dialect.wanted, *(key for field in fields for key in _nodes(first, field))}
    stacked = {field.key for field in fields}
    for key, array in first.arrays.items():
        if key not in (*stacked, STEPS) and (key in needed or np.prod(array.shape) <= _SMALL):
            shelf.put(key, array)


def _append(shelf: Shelf, first: Container, frame: Container, field: Field) -> int:
    """Returns the number of frames that the file has added."""
    array, model, place = frame[field.key], first[field.key], _time_axis(first, field)
    if not array.numeric:
        raise frame.error(field.key, "numbers")

    def others(sizes: Sequence[object]) -> list[object]:
        return [size for axis, size in enumerate(sizes) if axis != place]

    if others(array.shape) != others(model.shape) or array.dimensions != model.dimensions:
        expected = f"the shape {list(model.shape)} and the axes that it has in {first.path.name}"
        raise frame.error(field.key, expected, _MOVED * ("point" in field.axes))
    frame.check_order(field.key, first, field.key)
    for key in _nodes(first, field):
        if not np.array_equal(frame.values(key), first.values(key)):
            raise InputError(f"{frame.path}: {key} differs from the first frame's. {_MOVED}")
    values = frame.values(field.key)
    frames = values[None] if place is None else np.moveaxis(values, place, 0)
    names = (TIMES, *others(model.dimensions)) if model.dimensions else ()
    traits = {name: getattr(model, name) for name in ("grid", "channels", "note", "column_major")}
    shelf.extend(field.key, frames, dimensions=names, **traits)
    return len(frames)


def _clock(frame: Container, fields: Sequence[Field]) -> list[float]:
    """The times that a file states for its frames, if any."""
    own = [field for field in fields if _time_axis(frame, field) is not None]
    ticks = default_nodes(frame, own, "t", even=False) if own else None
    for key in (ticks and ticks.key, "attrs/time", "attrs/t", "time", "t"):
        if key and key in frame and frame.arrays[key].numeric:
            times = frame.values(key).ravel().real.astype(float)
            return times.tolist() if own else np.unique(times).tolist()  # a table repeats its time
    return []
