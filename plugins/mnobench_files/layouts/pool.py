"""The samples of several files, numbered consecutively."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mnobench import InputError
from mnobench.api import Inputs, Interpolator, Samples, Space
from mnobench.api.marks import joined
from mnobench_files.layouts.labels import digests
from mnobench_files.layouts.mapping import COORDINATES
from mnobench_files.layouts.meshes import packed
from mnobench_files.layouts.shard import Shard
from mnobench_files.layouts.spaces import UNKNOWN_SENSORS, same_points
from mnobench_files.layouts.views import Indices, in_blocks


class Pool:
    """Joins the samples of several files, and checks that their spaces agree."""

    def __init__(self, shards: Sequence[Shard], *, like: "Pool | None" = None) -> None:
        """`like` is the training pool. Inputs are then interpolated to its sensors."""
        self.shards = shards
        self.starts = np.cumsum([0, *map(len, shards)])
        self.resampled: dict[str, Space] = {}
        """For each input that is interpolated, the space in which the files store it."""
        self.spaces = {name: self._shared(name) for name in shards[0].spaces}
        if self.spaces["u"].most and self.spaces["y"].axes and self.spaces["y"].points is None:
            self._as_meshes("y")
        if like:
            self._conform(like)

    def _as_meshes(self, name: str) -> None:
        most = max(shard.size(name) for shard in self.shards)
        self.spaces[name] = replace(self.spaces[name].at(None), most=most)

    def _shared(self, name: str) -> Space:
        """The space that all files share. Meshes of one size may differ in their nodes."""
        first, space = self.shards[0], self.shards[0].spaces[name]
        spaces = [shard.spaces[name] for shard in self.shards]
        scattered = [view.axes for view in first.views[name] if "point" in view.axes]
        movable = bool(scattered) and first.stacks[name].counts[-1] == first.size(name)
        movable = movable and (name == "y" or not first.located(name))
        on_meshes = name != "alpha" and all(_on_a_mesh(shard, name) for shard in self.shards)
        moved, own_mesh = False, any(own.most for own in spaces)
        for shard, own in zip(self.shards[1:], spaces[1:], strict=True):
            _check_channels(shard, first, name)
            if not shard.stacks[name].has_gaps_of(first.stacks[name]):
                raise _other_gaps(shard, first, name)
            same, even = same_points(space, own), first.size(name) == shard.size(name)
            if own.most and not first.has_times_of(shard, name):
                raise _mismatch(shard, first, name, "; the runs need the same times")
            fits = even and (same or movable) and not (own.areas and not same)
            if not _alike(space, own) or not (fits or on_meshes):
                raise _mismatch(shard, first, name, "; only `test_path` may differ")
            moved, own_mesh = moved or not same, own_mesh or not fits
        if moved and name != "y" and not own_mesh:
            return Space.on_grid([UNKNOWN_SENSORS], [space.size], channels=space.channels)
        if own_mesh:
            space = replace(space, most=max(shard.size(name) for shard in self.shards))
        axes = list(space.axes)
        for d, own_axes in enumerate(zip(*(own.axes for own in spaces), strict=True)):
            if moved or space.points is None or len({axis.periodic for axis in own_axes}) > 1:
                lows, highs = zip(*(axis.extent for axis in own_axes), strict=True)
                axes[d] = replace(axes[d], extent=(min(lows), max(highs)), periodic=False)
        return replace(space.at(None) if moved or own_mesh else space, axes=tuple(axes))

    def _conform(self, like: "Pool") -> None:
        first, model = self.shards[0], like.shards[0]
        v = self.spaces["y"]
        if not _alike(v, model.spaces["y"]) or v.areas != like.spaces["y"].areas:
            raise _mismatch(first, model, "y")
        # Only a fixed obstacle may be the test's own. Other NaN would cut off what is hardest.
        fixed = first.stacks["y"].frame_size and not like.spaces["y"].most
        if first.stacks["y"].kept is not None and not (
            fixed or first.stacks["y"].has_gaps_of(model.stacks["y"])
        ):
            raise _other_gaps(first, model, "y")
        for name in self.spaces:
            _check_channels(first, model, name)
        if like.spaces["y"].most:
            self._as_meshes("y")
        elif v.most:
            raise _mismatch(first, model, "y", ", on meshes of different sizes")
        for name in ("alpha", "u"):
            own, space = self.spaces[name], like.spaces[name]
            if own.most or space.most:
                if not (space.most and _alike(own, space) and _on_a_mesh(first, name)):
                    raise _mismatch(first, model, name)
                self._as_meshes(name)
                continue
            located = first.located(name) and model.located(name)
            same = same_points(own, space) if located else own.size == space.size
            if not same or own.channels != space.channels:
                if not _alike(own, space) or UNKNOWN_SENSORS in own.axes:
                    raise _mismatch(first, model, name)
                self.resampled[name] = own
            self.spaces[name] = space

    def __len__(self) -> int:
        return int(self.starts[-1])

    @property
    def name(self) -> str:
        others = len(self.shards) - 1
        return self.shards[0].path.name + (f" and {others} more" if others else "")

    def read(self, name: str, samples: Indices) -> Tensor:
        """alpha, u or y as [n, S, C]. A function on its own mesh is returned as a `_summary`."""
        if self.spaces[name].most:
            return _summary(*self.on_meshes(name, samples))
        values = self._gather(samples, lambda shard, rows: shard.read(name, rows))
        if name in self.resampled and (sensors := self.spaces[name].points) is not None:
            return Interpolator(self.resampled[name])(values[None], sensors[None, None])[0]
        return values

    def on_meshes(self, name: str, samples: Indices) -> list[Tensor]:
        """The weights, the values and the nodes, each [n, most, ...]."""
        space = self.spaces[name]

        def read(shard: Shard, rows: Indices) -> Tensor:
            own = shard.read(name, rows), shard.points(name, rows)
            return torch.cat(packed(shard.weights(name, rows), space.most, *own), dim=2)

        return list(self._gather(samples, read).split([1, space.channels, len(space.axes)], 2))

    def _gather(self, samples: Indices, read: Callable[[Shard, Indices], Tensor]) -> Tensor:
        if len(self.shards) == 1:
            return read(self.shards[0], samples)
        owners = self.owners(samples)
        pieces = [
            read(self.shards[i], samples[owners == i] - self.starts[i]) for i in np.unique(owners)
        ]
        return torch.cat(pieces)[owners.argsort(kind="stable").argsort()]

    def owners(self, samples: Indices) -> Indices:
        """The file of each sample."""
        return np.searchsorted(self.starts, samples, side="right") - 1

    def text(self, samples: Indices) -> tuple[str, ...] | None:
        if any(shard.text is None for shard in self.shards):
            return None
        owners = self.owners(samples)
        pairs = zip((self.shards[i] for i in owners), samples - self.starts[owners], strict=True)
        return tuple((shard.text or [])[row // shard.width] for shard, row in pairs)

    def blocks(self, samples: Indices, *names: str) -> list[Indices]:
        return in_blocks(samples, max(16, self.values(*names)))

    def values(self, *names: str) -> int:
        """How many numbers one sample has in the files."""
        return sum(self.shards[0].size(name) * self.spaces[name].channels for name in names)

    @cached_property
    def operators(self) -> Indices:
        """A digest of the operator of each sample."""
        labels = []
        for start, shard in zip(self.starts, self.shards, strict=False):
            step = 1 if shard.alpha_varies else shard.width
            for block in self.blocks(np.arange(start, start + len(shard), step), "alpha"):
                labels.append(_operators(self.read("alpha", block), self.text(block)).repeat(step))
        return np.concatenate(labels)

    @cached_property
    def groups(self) -> Indices | None:
        """A digest of each sample's group. Files of different operators share no group."""
        labels = [found for shard in self.shards if (found := shard.groups()) is not None]
        if len(labels) < len(self.shards):
            return None
        values, same = np.unique(np.concatenate(labels), return_inverse=True)
        if values.dtype.kind in "SU":
            return np.concatenate([joined(text.strip().casefold()) for text in values])[same]
        # Other files may number their groups from the same start.
        own = joined(
            values.astype(f"{'f' if values.dtype.kind == 'f' else 'i'}8").view(np.int64), self.name
        )[same]
        if any(shard.alpha_varies or shard.operators > 1 for shard in self.shards):
            return own
        return joined(own, self.operators)

    def samples(self, rows: Indices) -> Samples:
        """The samples [A, U] of A operators."""
        flat, shape = rows.ravel(), rows.shape
        alpha, text = self.read("alpha", rows[:, 0]), self.text(rows[:, 0])
        given, v = self.spaces["u"], self.spaces["y"]
        mask, u, sensors = (
            self.on_meshes("u", flat) if given.most else (None, self.read("u", flat), None)
        )
        contents: list[Any] = [_summary(mask, u, sensors) if given.most else u]
        if v.most:
            weights, y, x = self.on_meshes("y", flat)
            contents.append(_summary(weights, x, x))
        else:
            y, x, weights = self.read("y", flat), self.shards[0].points("y", flat[:1]), None
            if v.axes and v.points is None:
                x = self._gather(flat, lambda m, own: m.points("y", own).expand(len(own), -1, -1))
            if v.areas:
                weights = self._gather(flat, lambda shard, own: shard.weights("y", own))
        # In a table, equal inputs may have different targets, so those are part of the id. The
        # zeros are too, since saved models list these ids.
        contents += [] if v.axes else [y, 0 * flat]
        ids = digests(_operators(alpha, text).repeat(shape[1]), *contents)

        def rowed(values: Tensor | None) -> Any:
            return None if values is None else values.unflatten(0, shape).contiguous()

        x = rowed(x) if v.axes and v.points is None else x[None]
        own = {"sensors": rowed(sensors), "sensor_mask": rowed(mask)}
        return Samples(
            inputs=Inputs(alpha=alpha, u=rowed(u), x=x, text=text, **own),
            y=rowed(y),
            ids=torch.from_numpy(ids).view(shape),
            weights=rowed(weights),
        )

    def nodes(self, samples: Indices) -> Indices:
        """How many query points each of some samples has."""
        parts = (
            self._gather(block, lambda shard, own: (shard.weights("y", own) > 0).sum((1, 2)))
            for block in self.blocks(samples, "y")
        )
        return torch.cat(list(parts)).numpy()

    def cells(self, nodes: Tensor) -> Tensor | None:
        """The cells of the mesh that has these nodes, if the files give cells."""
        for shard in self.shards:
            if (mesh := shard.meshes["y"]) is None or not shard.spaces["y"].areas:
                continue
            for block in self.blocks(np.arange(len(shard)), "y"):
                own = shard.points("y", block)[:, : len(nodes)]
                if own.shape[1] == len(nodes) and (found := (own == nodes).all((1, 2))).any():
                    row = block[found.int().argmax(keepdim=True).numpy()].ravel()
                    cells = mesh.cells(*np.divmod(row, shard.width))
                    return cells[0] if cells and shard.stacks["y"].kept is None else None
        return None


def _on_a_mesh(shard: Shard, name: str) -> bool:
    """Whether the file says where the nodes are. An input may lie on those of y."""
    scattered = any("point" in view.axes for view in shard.views[name])
    others = COORDINATES[1:] if shard.spaces[name].most else COORDINATES
    plain = scattered and not any(a in v.axes for v in shard.views[name] for a in others)
    return plain and (shard.located(name) or shard.size(name) == shard.size("y"))


def _summary(weights: Any, values: Tensor, nodes: Any) -> Tensor:
    """A fixed-size stand-in [n, 33, C + D] for comparing meshes: 32 real nodes and the mean."""
    both, real = torch.cat([values, nodes], dim=2).double(), weights > 0
    count = real.sum(1, keepdim=True)
    picks = both.take_along_dim(torch.arange(32)[:, None] * count // 32, dim=1)
    sums = (both * real).cumsum(1).take_along_dim(count - 1, dim=1)
    return torch.cat([picks, sums / count], dim=1).float()


def _operators(alpha: Tensor, text: Sequence[str] | None) -> Indices:
    if text is None:
        return digests(alpha)
    words = [digests(np.frombuffer(line.encode(), np.uint8)[None])[0] for line in text]
    return digests(alpha, words)


def _alike(first: Space, second: Space) -> bool:
    names = [[axis.name for axis in space.axes] for space in (first, second)]
    return first.channels == second.channels and names[0] == names[1]


def _check_channels(shard: Shard, model: Shard, name: str) -> None:
    for own, other in zip(shard.views[name], model.views[name], strict=False):
        shard.container.check_order(own.field.key, model.container, other.field.key)


def _other_gaps(shard: Shard, model: Shard, name: str) -> InputError:
    lacking, other = sorted((shard, model), key=lambda each: each.stacks[name].kept is None)
    return InputError(
        f"{lacking.path}: {name} is NaN at other nodes than in {other.path.name}. Only nodes that "
        "are NaN in every sample are left out. `missing: drop` leaves out samples that have "
        "failed, and a `slice` frames that were never written"
    )


def _mismatch(shard: Shard, model: Shard, name: str, hint: str = "") -> InputError:
    found, expected = (", ".join(map(str, p.views[name])) or "none" for p in (shard, model))
    other = " at other points" if found == expected else ""
    return InputError(
        f"{shard.path}: expected {name} as in {model.path.name}, {expected}; "
        f"found {found}{other}{hint}"
    )
