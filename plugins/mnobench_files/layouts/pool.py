"""The samples of several files, numbered in a row."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from mnobench import InputError
from mnobench.api import Inputs, Interpolator, Samples, Space
from mnobench_files.layouts.labels import digests, numbered
from mnobench_files.layouts.member import Member
from mnobench_files.layouts.spaces import UNKNOWN_SENSORS, same_points
from mnobench_files.layouts.views import Indices

BLOCK_VALUES = 2**20


class Pool:
    def __init__(
        self, members: Sequence[Member], *, like: "Pool | None" = None, by_chance: bool = False
    ) -> None:
        """With `like`, inputs are taken to the sensors of that pool, as its models need them."""
        self.members, self.spaces = members, dict(members[0].spaces)
        self.starts = np.cumsum([0, *map(len, members)])
        self.by_chance: bool = like.by_chance if like else by_chance
        """Whether equal rows are different draws, and not copies."""
        self.resampled: dict[str, Space] = {}
        """The spaces in which the files hold the inputs that are interpolated."""
        self.spaces = {name: self._shared(name) for name in self.spaces}
        if like:
            self._conform(like)

    def _shared(self, name: str) -> Space:
        """The space of all files. Meshes of one size may differ in where their nodes are."""
        first, space = self.members[0], self.spaces[name]
        spaces = [member.spaces[name] for member in self.members]
        scattered = [view.axes for view in first.views[name] if "point" in view.axes]
        movable = bool(scattered) and first.stacks[name].counts[-1] == first.size(name)
        movable = movable and (name == "y" or not first.located(name))
        moved = False
        for member, own in zip(self.members[1:], spaces[1:], strict=True):
            same = same_points(space, own)
            if not (_alike(space, own) and first.size(name) == member.size(name)):
                same = movable = False
            if not (same or movable):
                raise _mismatch(member, first, name, "; only `test_path` may differ")
            moved = moved or not same
        if moved and name != "y":
            return Space.on_grid([UNKNOWN_SENSORS], [space.size], channels=space.channels)
        axes = list(space.axes)
        for d, own_axes in enumerate(zip(*(own.axes for own in spaces), strict=True)):
            if moved or space.points is None or len({axis.periodic for axis in own_axes}) > 1:
                lows, highs = zip(*(axis.extent for axis in own_axes), strict=True)
                axes[d] = replace(axes[d], extent=(min(lows), max(highs)), periodic=False)
        return replace(space.at(None) if moved else space, axes=tuple(axes))

    def _conform(self, like: "Pool") -> None:
        first, model = self.members[0], like.members[0]
        if not _alike(self.spaces["y"], model.spaces["y"]):
            raise _mismatch(first, model, "y")
        for name in ("alpha", "u"):
            own, space = self.spaces[name], like.spaces[name]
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
        others = len(self.members) - 1
        return self.members[0].path.name + (f" and {others} more" if others else "")

    def read(self, name: str, samples: Indices) -> Tensor:
        """alpha, u or y as [n, S, C]."""
        values = self._gather(samples, lambda member, rows: member.read(name, rows))
        if name in self.resampled and (sensors := self.spaces[name].points) is not None:
            return Interpolator(self.resampled[name])(values[None], sensors[None, None])[0]
        return values

    def _gather(self, samples: Indices, read: Callable[[Member, Indices], Tensor]) -> Tensor:
        if len(self.members) == 1:
            return read(self.members[0], samples)
        owners = self.owners(samples)
        pieces = [
            read(self.members[i], samples[owners == i] - self.starts[i]) for i in np.unique(owners)
        ]
        return torch.cat(pieces)[owners.argsort(kind="stable").argsort()]

    def owners(self, samples: Indices) -> Indices:
        """The file of each sample."""
        return np.searchsorted(self.starts, samples, side="right") - 1

    def text(self, samples: Indices) -> tuple[str, ...] | None:
        if any(member.text is None for member in self.members):
            return None
        pairs = (
            (self.members[i], s - self.starts[i])
            for i, s in zip(self.owners(samples), samples, strict=True)
        )
        return tuple((member.text or [])[row // member.width] for member, row in pairs)

    def blocks(self, samples: Indices, *names: str) -> list[Indices]:
        """Runs of samples that take little memory."""
        step = max(1, BLOCK_VALUES // max(16, self.values(*names)))
        return [samples[start : start + step] for start in range(0, len(samples), step)]

    def values(self, *names: str) -> int:
        """How many numbers one sample has in the files."""
        return sum(self.members[0].size(name) * self.spaces[name].channels for name in names)

    @cached_property
    def operators(self) -> Indices:
        """A digest of the operator of each sample."""
        labels = []
        for start, member in zip(self.starts, self.members, strict=False):
            step = 1 if member.alpha_varies else member.width
            for block in self.blocks(np.arange(start, start + len(member), step), "alpha"):
                labels.append(_operators(self.read("alpha", block), self.text(block)).repeat(step))
        return np.concatenate(labels)

    @cached_property
    def groups(self) -> Indices | None:
        """The number of each sample's group. Files of different operators share no group."""
        labels = [found for member in self.members if (found := member.groups()) is not None]
        if len(labels) < len(self.members):
            return None
        stated = numbered(np.concatenate(labels))
        if any(member.alpha_varies or member.operators > 1 for member in self.members):
            return stated
        return numbered(digests(stated, self.operators))

    def samples(self, rows: Indices) -> Samples:
        """The samples [A, U] of A operators."""
        flat, shape = rows.ravel(), rows.shape
        alpha, text = self.read("alpha", rows[:, 0]), self.text(rows[:, 0])
        u, y = self.read("u", flat), self.read("y", flat)
        if self.spaces["y"].axes and self.spaces["y"].points is None:
            x = self._gather(flat, lambda member, own: member.points(own).expand(len(own), -1, -1))
            x = x.unflatten(0, shape)
        else:
            x = self.members[0].points(flat)[None]
        # Regression knows equal inputs with different targets; an operator does not.
        contents = (u,) if self.spaces["y"].axes else (u, y, flat * self.by_chance)
        ids = digests(_operators(alpha, text).repeat(shape[1]), *contents)
        return Samples(
            inputs=Inputs(alpha=alpha, u=u.unflatten(0, shape), x=x, text=text),
            y=y.unflatten(0, shape),
            ids=torch.from_numpy(ids).view(shape),
        )


def _operators(alpha: Tensor, text: Sequence[str] | None) -> Indices:
    if text is None:
        return digests(alpha)
    words = [digests(np.frombuffer(line.encode(), np.uint8)[None])[0] for line in text]
    return digests(alpha, words)


def _alike(first: Space, second: Space) -> bool:
    names = [[axis.name for axis in space.axes] for space in (first, second)]
    return first.channels == second.channels and names[0] == names[1]


def _mismatch(member: Member, model: Member, name: str, hint: str = "") -> InputError:
    found, expected = (", ".join(map(str, p.views[name])) or "none" for p in (member, model))
    other = " at other points" if found == expected else ""
    return InputError(
        f"{member.path}: expected {name} as in {model.path.name}, {expected}; "
        f"found {found}{other}{hint}"
    )
