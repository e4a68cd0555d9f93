"""One file, read through a layout."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mnobench import InputError
from mnobench.api import Problem
from mnobench_files.formats.containers import Container
from mnobench_files.layouts.frames import divide
from mnobench_files.layouts.mapping import DOMAIN, Layout, Selection
from mnobench_files.layouts.spaces import domain, input_space, output_space, same_points
from mnobench_files.layouts.unaligned import gather_rows
from mnobench_files.layouts.views import ROWS, Indices, View

MAX_SAMPLES = 10**7


class Member:
    """Samples are numbered from 0, one operator after the other."""

    def __init__(self, container: Container, layout: Layout, selection: Selection) -> None:
        if "row" in layout.y[0].axes.split():
            container, layout = gather_rows(container, layout)
        self.container, self.path, self.layout = container, container.path, layout
        alpha, u, y = (
            [View.of(container, field, selection) for field in fields]
            for fields in (layout.alpha or (), layout.u or layout.y, layout.y)
        )
        if not layout.u and "t" not in y[0].axes:
            raise y[0].error('an axis "t" whose first frame is the input, or else a key for `u`')
        self.operators, self.width = _count_rows([*alpha, *u, *y], selection)
        if max(view.count("operator") * view.count("sample") for view in y) < len(self) or not any(
            {"operator", "sample"} & {*view.axes} for view in y
        ):
            raise y[0].error('an axis "sample", and "operator" too if another key has it')
        u, y = divide(u, y, selection)
        self.views = {"alpha": alpha, "u": u, "y": y}

        v, self.own_points = output_space(y, layout.grid)
        if v.channels == 0:
            raise y[0].error("one or more channels")
        self.spaces = {
            name: input_space(self.views[name], layout.grid, v) for name in ("alpha", "u")
        }
        self.spaces["y"] = v
        if layout.export:
            self._adopt(layout.export.problem)
        self.text = container.words(layout.text) if layout.text else None
        if layout.text and self.text is not None:
            if len(self.text) != y[0].full("operator"):
                raise container.error(layout.text, f"one text for each operator of {y[0]}")
            self.text = [self.text[i] for i in y[0].pick("operator")]

    def __len__(self) -> int:
        return self.operators * self.width

    @property
    def alpha_varies(self) -> bool:
        """Whether the file gives each sample an alpha of its own."""
        return any("sample" in view.axes for view in self.views["alpha"])

    def groups(self) -> NDArray[Any] | None:
        """The label of each sample's group, as the file has it."""
        if (key := self.layout.group) is None:
            return None
        file, y = self.container, self.views["y"][0]
        full = [y.full(axis) if axis in y.axes else 1 for axis in ROWS]
        shape = [size for size in file[key].shape if size != 1]
        fitting = (s for s in ([1, 1], [full[0], 1], full) if [n for n in s if n != 1] == shape)
        if (wanted := next(fitting, None)) is None:
            raise file.error(key, f"one label for each sample or operator of {y}")
        labels = file.values(key) if file[key].numeric else np.array(file.words(key))
        if file[key].numeric and not np.isfinite(labels).all():
            raise file.error(key, "labels, but some are NaN or infinite")
        picks = [y.pick(axis) if axis in y.axes else range(1) for axis in ROWS]
        return np.broadcast_to(labels.reshape(wanted), full)[np.ix_(*picks)].ravel()

    def read(self, name: str, samples: Indices) -> Tensor:
        """alpha, u or y as [n, S, C]."""
        views, rows = self.views[name], np.divmod(samples, self.width)
        if not views:
            return torch.zeros(len(samples), 1, 0)
        shape = [len(samples), *(max(view.count(axis) for view in views) for axis in DOMAIN)]
        fields = [torch.from_numpy(view.read(*rows)).expand(*shape, -1) for view in views]
        return (torch.cat(fields, -1) if fields[1:] else fields[0]).flatten(1, -2)

    def points(self, samples: Indices) -> Tensor:
        """[n, Q, D], or [1, Q, D] where all share them."""
        if self.own_points:
            values = self.own_points.read(*np.divmod(samples, self.width))
            return torch.from_numpy(values).flatten(1, -2)
        points = self.spaces["y"].points
        return torch.zeros(1, 1, 0) if points is None else points.float()[None]

    def size(self, name: str) -> int:
        """The points in one function."""
        return math.prod(view.count(axis) for axis, view in domain(self.views[name]).items())

    def located(self, name: str) -> bool:
        """Whether the sensors are known, and not just assumed."""
        listed = [view for view in self.views[name] if "point" in view.axes]
        return bool(self.layout.export) or all(view.field.points for view in listed)

    def _adopt(self, problem: Problem) -> None:
        """Takes the spaces of an export, whose test split may have points of its own."""
        found, v = self.spaces["y"], problem.v
        if len(found.axes) == len(v.axes) and v.points is not None and not same_points(found, v):
            v = v.at(found.points)
        for name, space in {"alpha": problem.alpha, "u": problem.u, "y": v}.items():
            fits = len(found.axes) == len(v.axes) if name == "y" else self.size(name) == space.size
            if not fits or self.spaces[name].channels != space.channels:
                sizes = f"{space.size} points and {space.channels} channels"
                raise self.views[name][0].error(f"{sizes}, as the file's header says")
            self.spaces[name] = space


def _count_rows(views: Sequence[View], selection: Selection) -> tuple[int, int]:
    """The operators, and the samples of each."""
    counts = []
    for name in ("operator", "sample"):
        having = [view for view in views if name in view.axes]
        for view in having:
            if (view.count(name), view.full(name)) != (having[0].count(name), having[0].full(name)):
                raise view.error(f'as many entries along "{name}" as {having[0]}')
        counts.append(having[0].count(name) if having else 1)
    for view in views:
        if "row" in view.axes:
            raise view.error('an axis "row" only where y has one')
    if unknown := {*selection.stride, *selection.slice} - {a for v in views for a in v.axes}:
        raise InputError(f'{views[0].container.path}: no axis "{min(unknown)}" to stride or slice')
    if counts[0] * counts[1] > MAX_SAMPLES:
        raise views[-1].error(f"at most {MAX_SAMPLES:,} samples: give a `slice`")
    return counts[0], counts[1]
