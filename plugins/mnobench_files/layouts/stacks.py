"""Several arrays as the channels of one function, without the nodes that have no values."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mnobench.api import Space
from mnobench_files.layouts.mapping import DOMAIN
from mnobench_files.layouts.views import Indices, Real, View

_PROBED = 2  # samples in which NaN nodes are looked for; the rest are checked when read
_LEAST = 1e-34  # below this, float32 soon loses its digits or gives 0


class Stack:
    """alpha, u or y of one file.

    A field with fewer nodes along an axis than another is interpolated to those. A node is left out
    where the first samples have NaN: in any channel of a target, or in all channels of an input.
    """

    def __init__(
        self,
        views: Sequence[View],
        periodic: Collection[str],
        descending: Collection[str],
        *,
        target: bool,
        masks: bool,
    ) -> None:
        self.views, self._periodic, self._descending = views, periodic, descending
        self.counts = [max((view.count(axis) for view in views), default=1) for axis in DOMAIN]
        self._gaps = [_gaps(view) if masks else None for view in views]
        self.kept: Tensor | None = None
        """[S]: which nodes are kept, or None if all are."""
        self.filled = False
        """Whether a kept node lacks some of its channels, which are then 0."""
        if any(gaps is not None for gaps in self._gaps):
            flags = [
                np.zeros_like(view.first()) if gaps is None else gaps.astype(np.float32)
                for view, gaps in zip(views, self._gaps, strict=True)
            ]
            lacking = self._joined(flags)[0] > 0
            kept = ~(lacking.any(1) if target else lacking.all(1))
            if not kept.any():
                faulty = next(v for v, g in zip(views, self._gaps, strict=True) if g is not None)
                faulty.read(*np.zeros((2, 1), np.int64))
            self.kept, self.filled = None if kept.all() else kept, bool(lacking[kept].any())

    @property
    def size(self) -> int:
        return math.prod(self.counts) if self.kept is None else int(self.kept.sum())

    @property
    def frame_size(self) -> int:
        """The number of kept nodes in each frame, or 0 if the frames keep different nodes."""
        if self.kept is None:
            return math.prod(self.counts[1:])
        frames = self.kept.view(self.counts[0], -1)
        return int(frames[0].sum()) if (frames == frames[0]).all() else 0

    def has_gaps_of(self, other: "Stack") -> bool:
        if self.kept is None or other.kept is None:
            return self.kept is other.kept
        return self.kept.equal(other.kept)

    def space(self, whole: Space) -> Space:
        """The space at the kept nodes."""
        if self.kept is None or whole.points is None:
            return whole
        space = whole.at(whole.points[self.kept])
        if space.grid and whole.grid:  # an axis that has lost nodes is no longer periodic
            triples = zip(space.axes, space.grid, whole.grid, strict=True)
            axes = (replace(axis, periodic=axis.periodic and n == m) for axis, n, m in triples)
            return replace(space, axes=tuple(axes))
        return space

    def notes(self, name: str) -> list[str]:
        found = [f"{v.field.key}: {v.array.note}" for v in self.views if v.array.note]
        for view in self.views:
            for axis, count in zip(DOMAIN, self.counts, strict=True):
                if view.count(axis) not in (1, count):
                    found.append(
                        f"{view.field.key} is interpolated from its {view.count(axis):,} nodes "
                        f"along {axis} to the {count:,} of the rest of {name}"
                    )
        found += [
            f"{axis} falls in the file, and is reversed. A saved model expects it to rise"
            for axis in self._descending
        ]
        if self.kept is not None:
            found.append(
                f"{len(self.kept) - self.size:,} of the {len(self.kept):,} nodes of {name} are NaN "
                "in every sample, and are left out"
            )
        return found + [f"where only some channels of {name} are NaN, those are 0"] * self.filled

    def read(self, operators: Indices, samples: Indices, real: Real | None = None) -> Tensor:
        """The values [n, S, C] of some samples at the kept nodes."""
        if not self.views:
            return torch.zeros(len(samples), 1, 0)
        fields = []
        for view, gaps in zip(self.views, self._gaps, strict=True):
            if gaps is None:
                fields.append(view.read(operators, samples, real=real))
                continue
            values = view.raw(operators, samples)
            view.require(np.isfinite(values) | gaps, operators, samples)
            if not np.isnan(values[:, gaps[0]]).all():
                view.read(*np.zeros((2, 1), np.int64))  # the first sample is the faulty one
            fields.append(np.where(gaps, np.float32(0), values))
        joined = self._joined(fields)
        return joined if self.kept is None else joined[:, self.kept]

    def _joined(self, fields: Sequence[NDArray[np.floating]]) -> Tensor:
        parts = [self._resampled(torch.from_numpy(values)) for values in fields]
        parts = [part.expand(len(part), *self.counts, -1) for part in parts]
        joined = torch.cat(parts, -1) if parts[1:] else parts[0]
        flipped = [1 + DOMAIN.index(axis) for axis in self._descending]
        return (joined.flip(flipped) if flipped else joined).flatten(1, -2)

    def _resampled(self, values: Tensor) -> Tensor:
        for dim, (axis, count) in enumerate(zip(DOMAIN, self.counts, strict=True), start=1):
            if (own := values.shape[dim]) not in (1, count):
                step = own / count if axis in self._periodic else (own - 1) / (count - 1)
                places = torch.arange(count, dtype=torch.float64) * step
                below = places.floor().long().clamp(max=own - 1)
                ends = (values.index_select(dim, i % own) for i in (below, below + 1))
                shares = (places - below).float().view(-1, *[1] * (values.ndim - dim - 1))
                values = torch.lerp(next(ends), next(ends), shares)
        return values


def check_magnitude(view: View) -> None:
    """Refuses float64 values that are too small for float32."""
    if view.array.dtype.itemsize > 4 and view.array.dtype.kind == "f":
        largest = np.abs(np.nan_to_num(view.first(_PROBED, np.float64))).max(initial=0)
        if 0 < largest < _LEAST:
            raise view.error(f"numbers that float32 can hold, but they are {largest:.0e} at most")


def _gaps(view: View) -> NDArray[np.bool_] | None:
    """Where the first samples are all NaN, as [1, t, x, y, z, point, C]. None if nowhere."""
    if view.array.dtype.kind != "f" or math.prod(map(view.count, DOMAIN)) <= 1:
        return None
    gaps = np.asarray(np.isnan(view.first(_PROBED)).all(0, keepdims=True))
    return gaps if gaps.any() else None
