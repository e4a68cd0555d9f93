"""Divides a trajectory into the frames that a model is given and those that it is scored on."""

import numpy as np

from mnobench import InputError
from mnobench_files.layouts.mapping import COORDINATES, Selection
from mnobench_files.layouts.views import View

Views = list[View]


def separate_inputs(u: Views, y: Views, selection: Selection) -> tuple[Views, Views]:
    """Removes the input frames from y, and returns u and y.

    An input with the same key as a target is that target's first frames, unless it has its own
    slice of `t`.
    """
    targets = {view.field.key for view in y if "t" in view.axes}
    cut = [v.field.key in targets and "t" in v.axes and "t" not in v.field.slice for v in u]
    if selection.input_frames and not any(cut):
        raise InputError("input_frames has no effect: u is not cut from a trajectory in y")
    count = selection.input_frames or 1
    u = [v.along("t", v.pick("t")[:count]) if c else v for v, c in zip(u, cut, strict=True)]
    given = {i for source in u for target in y for i in _given(source, target)}
    if selection.score_inputs and not given:
        raise InputError("score_inputs has no effect: no frame of y is an input")
    if selection.score_inputs or selection.whole or not given:
        return u, y
    return u, [_without(view, given) if "t" in view.axes else view for view in y]


def _given(u: View, y: View) -> range:
    """The numbers, in the file, of the frames of y that are also in u."""
    if "t" not in y.axes:
        return range(0)
    if u.field.key == y.field.key and "t" in u.axes:
        overlap = "channel" not in y.axes or {*u.pick("channel")} & {*y.pick("channel")}
        return u.pick("t") if overlap else range(0)
    # Under another key, u may still be a copy of the first frames.
    frames = range(u.full("t"))
    first, second = _unstrided(u, frames), _unstrided(y, frames)
    same = all(first.count(a) == second.count(a) for a in (*COORDINATES, "point", "channel"))
    if not same or len(frames) >= y.full("t"):
        return range(0)
    samples = np.arange(min(2, u.count("sample"), y.count("sample")))
    pair = [np.nan_to_num(view.raw(0 * samples, samples)) for view in (first, second)]
    if not np.allclose(pair[0], pair[1], rtol=1e-5, atol=1e-6 * np.abs(pair[0]).max()):
        return range(0)
    return u.pick("t")


def _unstrided(view: View, frames: range) -> View:
    for axis in {*COORDINATES, "point"} & {*view.axes}:
        view = view.along(axis, frames if axis == "t" else range(view.full(axis)))
    return view


def _without(view: View, given: set[int]) -> View:
    rest = [frame for frame in view.pick("t") if frame not in given]
    if not rest:
        raise view.error(f"frames to predict besides the {len(given)} that are inputs")
    frames = range(rest[0], rest[-1] + 1, view.pick("t").step)
    if len(frames) != len(rest):
        raise view.error("its input frames at one end of `t`, so that the score can omit them")
    return view.along("t", frames)
