"""A shard is one file of a data set, read through a layout."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mnobench import InputError
from mnobench.api import Problem
from mnobench.api.marks import joined
from mnobench_files.layouts.coordinates import Origins
from mnobench_files.layouts.frames import separate_inputs
from mnobench_files.layouts.mapping import COORDINATES, Layout, Selection
from mnobench_files.layouts.padding import pad_meshes
from mnobench_files.layouts.spaces import Locator, domain, same_points
from mnobench_files.layouts.stacks import Stack
from mnobench_files.layouts.unaligned import gather_rows
from mnobench_files.layouts.views import ROWS, Indices, View
from mnobench_files.readers.containers import Container

MAX_SAMPLES = 10**7


class Shard:
    """The samples of one file, numbered from 0, operator by operator.

    `operators` is their number of operators, and `width` the number of samples of each. `views`,
    `meshes`, `stacks` and `spaces` each have the keys "alpha", "u" and "y".
    """

    def __init__(
        self,
        container: Container,
        layout: Layout,
        selection: Selection,
        origins: Origins | None = None,
    ) -> None:
        if "row" in layout.y[0].axes.split():
            container, layout = gather_rows(container, layout)
        container, lengths = pad_meshes(container, layout)
        self.container, self.path, self.layout = container, container.path, layout
        self.parametric = not layout.u and "t" not in layout.y[0].axes.split()
        """Whether there is no input function. Models then get alpha as u too."""
        given = (layout.alpha or ()) if self.parametric else layout.u or layout.y
        alpha, u, y = (
            [View.of(container, field, selection) for field in fields]
            for fields in (layout.alpha or (), given, layout.y)
        )
        if not u:
            raise y[0].error(
                'an axis "t" whose first frame is the input, or else a key for `u`, or for `alpha` '
                "if there are only parameters. If the mesh is the input, give `u` the key of its "
                "nodes"
            )
        self.operators, self.width = _count_rows([*alpha, *u, *y], selection)
        if max(view.count("operator") * view.count("sample") for view in y) < len(self):
            raise y[0].error('an axis "sample", and "operator" too if another key has it')
        u, y = separate_inputs(u, y, selection)
        self.views = {"alpha": alpha, "u": u, "y": y}

        cuts = [
            s["point"]
            for s in (selection.slice, *(v.field.slice for v in (*u, *y)))
            if "point" in s
        ]
        if lengths and any((end or 0) < 0 for cut in cuts for end in cut):
            raise y[0].error(
                "a slice of its points from the start, since the meshes differ in size"
            )
        locator = Locator(layout.grid, origins or Origins(), lengths)
        self.meshes = {name: locator.mesh(views) for name, views in self.views.items()}
        if (outer := self.meshes["y"]) and not self.meshes["u"] and _uneven(u, lengths):
            if not np.array_equal(_uneven(u, lengths), _uneven(y, lengths)):
                raise u[0].error("`points`, since its meshes are not those of y")
            self.meshes["u"] = locator.mesh(u, outer.points)
        v = locator.output(y, self.meshes["y"])
        if v.channels == 0:
            raise y[0].error("one or more channels")
        spaces = {n: locator.input(self.views[n], v, self.meshes[n]) for n in ("alpha", "u")}
        if spaces["alpha"].most or _uneven(alpha, lengths):
            raise alpha[0].error(
                "the same sensors for every operator",
                "A field on each sample's mesh belongs in `u`",
            )
        if spaces["u"].most and v.axes and v.points is None:
            v = replace(v, most=v.most or domain(y)["point"].count("point"))
        spaces["y"] = v
        timed = (name for name, space in spaces.items() if space.most and space.axes[0].name == "t")
        self._times = {name: locator.times(self.views[name]).float() for name in timed}
        self.later: list[Shard] = []
        """If its trajectories are longer than the shortest of their role: their further windows."""
        periodic = [axis for axis, ticks in layout.grid.items() if ticks.periodic]
        self.stacks = {
            name: Stack(
                views,
                periodic,
                locator.descending(views),
                target=name == "y",
                masks=spaces[name].points is not None,
            )
            for name, views in self.views.items()
        }
        self.spaces = {name: self.stacks[name].space(space) for name, space in spaces.items()}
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

    @property
    def space_axis(self) -> str | None:
        """The first of the axes x, y and z that the target has."""
        return next((a for a in COORDINATES[1:] if a in self.views["y"][0].axes), None)

    @cached_property
    def middle_frames(self) -> list[View]:
        """The arrays of y at their middle time. They are kept, since a view may hold its values."""
        return [
            view.along("t", view.pick("t")[view.count("t") // 2 :][:1])
            if "t" in view.axes
            else view
            for view in self.views["y"]
        ]

    def labels(self, key: str) -> NDArray[Any] | None:
        """Each sample's value under a key. None unless there is one for each sample or operator."""
        file, y = self.container, self.views["y"][0]
        full = [y.full(axis) for axis in ROWS]
        shape = [size for size in file[key].shape if size != 1]
        fitting = (s for s in ([1, 1], [full[0], 1], full) if [n for n in s if n != 1] == shape)
        if (wanted := next(fitting, None)) is None:
            return None
        labels = file.values(key) if file[key].numeric else np.array(file.words(key))
        return np.broadcast_to(labels.reshape(wanted), full)[np.ix_(*map(y.pick, ROWS))].ravel()

    def groups(self) -> NDArray[Any] | None:
        """The label of each sample's group, as the file has it."""
        if (key := self.layout.group) is None:
            return None
        if (labels := self.labels(key)) is None:
            expected = f"one label for each sample or operator of {self.views['y'][0]}"
            raise self.container.error(key, expected)
        if self.container[key].numeric and not np.isfinite(labels).all():
            raise self.container.error(key, "labels, but some are NaN or infinite")
        return labels

    def places(self) -> Indices:
        """A digest of each sample's place in its file, which no slice or stride changes."""
        if key := self.layout.lines:
            return joined(self.container.values(key))
        if kept := self.layout.kept_rows:
            return joined(np.flatnonzero(kept), len(kept), self.layout.part)
        y = self.views["y"][0]
        shape = [y.full(axis) for axis in ROWS]
        places = np.ravel_multi_index(np.ix_(*map(y.pick, ROWS)), shape).ravel()
        return joined(places, math.prod(shape), self.layout.part)

    def read(self, name: str, samples: Indices) -> Tensor:
        """alpha, u or y as [n, S, C]."""
        mesh = self.meshes[name]
        real = mesh.real if mesh and self.spaces[name].most and mesh.is_padded else None
        return self.stacks[name].read(*np.divmod(samples, self.width), real)

    def points(self, name: str, samples: Indices) -> Tensor:
        """The coordinates [n, Q, D] of some samples, or [1, Q, D] if all share them."""
        space, mesh = self.spaces[name], self.meshes[name]
        if mesh and space.points is None:
            nodes = mesh.nodes.read(*np.divmod(samples, self.width))
            if (times := self._times.get(name)) is None:
                return nodes
            column = times.repeat_interleave(nodes.shape[1]).expand(len(nodes), -1)
            return torch.cat([column[..., None], nodes.tile(len(times), 1)], 2)
        return torch.zeros(1, 1, 0) if space.points is None else space.points.float()[None]

    def weights(self, name: str, samples: Indices) -> Tensor:
        """The weights [n, Q, 1] of the nodes: their areas if known or else 1, and 0 for padding."""
        if (mesh := self.meshes[name]) is None or not (self.spaces[name].most or mesh.has_areas):
            return torch.ones(len(samples), self.size(name), 1)
        weights, kept = mesh.weights(*np.divmod(samples, self.width)), self.stacks[name].kept
        weights = weights.tile(self.stacks[name].counts[0], 1)
        weights = weights if kept is None else weights[:, kept]
        return weights if name == "y" else weights.sign()

    def size(self, name: str) -> int:
        """The number of points in one function."""
        return self.stacks[name].size

    def has_times_of(self, other: "Shard", name: str) -> bool:
        """For trajectories on their own meshes."""
        own, theirs = (shard._times.get(name, torch.zeros(0)) for shard in (self, other))
        return own.shape == theirs.shape and torch.allclose(own, theirs, rtol=1e-6, atol=0)

    def located(self, name: str) -> bool:
        """Whether the file gives the coordinates of the sensors."""
        listed = [view for view in self.views[name] if "point" in view.axes]
        return bool(self.layout.export) or all(view.field.points for view in listed)

    @cached_property
    def keys(self) -> list[str]:
        """The keys of all arrays that this shard reads."""
        keys = [key for views in self.views.values() for view in views for key in view.field.keys]
        return [*keys, *filter(None, (ticks.key for ticks in self.layout.grid.values()))]

    @property
    def notes(self) -> list[str]:
        stacked = [note for name, stack in self.stacks.items() for note in stack.notes(name)]
        located = (key for view in self.views["y"] for key in view.field.point_keys)
        return [
            *self.layout.notes,
            *stacked,
            *filter(None, (self.container[k].note for k in located)),
        ]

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
    """The number of operators, and the number of samples of each."""
    counts = []
    for name in ROWS:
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


def _uneven(views: Sequence[View], lengths: Mapping[str, Indices]) -> list[int]:
    """The number of points of each sample, or an empty list if all have equally many."""
    return next((lengths[v.field.key].tolist() for v in views if v.field.key in lengths), [])
