"""Reads every sample once, and keeps the digests and sketches by which samples are compared."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from mnobench.api import Space, Streams
from mnobench.api.marks import joined, mark
from mnobench_files.layouts.labels import sizes
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.shard import Shard
from mnobench_files.layouts.views import Indices

SKETCH = 64
"""The length of the random projection by which longer vectors and functions are compared."""
_MOST_CHANNELS = 16
_PIECES = 16  # pairs of values that are kept of each sample, on average
_NO_PIECES = np.zeros((0, 3), np.int64)
_STRONG, _LEAST_MODES = 0.05, 3  # a spectrum with fewer strong modes is shared by chance

Rows = NDArray[np.float32]


@dataclass(frozen=True, kw_only=True)
class Signatures:
    """Each field has a row for each sample of some pools."""

    operators: Indices
    inputs: Indices
    channels: Indices
    """[n, C]: a digest of each channel of u, if it is a function with several."""
    copies: Indices
    """A digest that shifts, flips, quarter turns and signs leave unchanged."""
    alpha: Rows
    u: Rows
    y: Rows
    spectra: Rows
    """The low Fourier amplitudes of u. Zeros where they say too little."""
    pieces: Indices
    """[k, 3], not by sample: the sample, digest and place of pairs of neighbouring values."""

    @classmethod
    def of(cls, pools: Sequence[Pool]) -> "Signatures":
        parts = [
            _read(pool, shard, block, block - start, before)
            for pool, before in zip(pools, np.cumsum([0, *map(len, pools)]), strict=False)
            for start, shard in zip(pool.starts, pool.shards, strict=False)
            for block in pool.blocks(start + np.arange(len(shard)), "alpha", "u", "y")
        ]
        names = (each.name for each in fields(cls))
        return cls(**{name: np.concatenate([getattr(p, name) for p in parts]) for name in names})


def _read(pool: Pool, shard: Shard, samples: Indices, own: Indices, before: int) -> Signatures:
    alpha, u = (pool.read(name, samples).numpy() for name in ("alpha", "u"))
    space, y = pool.spaces["u"], _middle_frame(shard, own)
    inputs, count = mark(u), u.shape[2] * bool(space.axes)
    channels = [mark(u[..., c]) for c in range(count if 1 < count <= _MOST_CHANNELS else 0)]
    # A mesh may be turned by any angle, which leaves only the values of y as they were.
    given = mark(u, ordered=False) if space.axes and not space.most else 0
    distinctive = bool(pool.spaces["y"].axes) & (np.abs(y).max(1) > np.abs(y).min(1))
    return Signatures(
        operators=mark(alpha) if alpha.size else pool.operators[samples],
        inputs=inputs,
        channels=np.array(channels, np.int64).reshape(-1, len(own)).T,
        copies=np.where(
            distinctive, joined(given, mark(y, ordered=False)), joined(inputs, mark(alpha))
        ),
        alpha=sketch(alpha, pool.spaces["alpha"]),
        u=sketch(u, space),
        y=_folded(y) if pool.spaces["y"].axes else sketch(y, pool.spaces["y"]),
        spectra=_spectra(u, space),
        pieces=_pieces(u.swapaxes(1, 2), samples + before) if not space.most else _NO_PIECES,
    )


def _pieces(u: Rows, samples: Indices) -> Indices:
    """Some pairs of neighbouring values of each sample. They are picked by their bits, so samples
    that overlap pick the same ones. Round numbers agree by chance, and are left out."""
    values = u.reshape(len(u), -1)
    bits = np.ascontiguousarray(values).view(np.uint32)
    rarity = np.uint32(2**32 // max(1, values.shape[1] // _PIECES) - 1)
    rows, places = np.nonzero(
        (bits[:, :-1] * np.uint32(0x9E3779B1) + bits[:, 1:]) * np.uint32(0x85EBCA6B) <= rarity
    )
    pairs = np.stack([values[rows, places], values[rows, places + 1]], 1)
    digests = mark(pairs)
    kept = is_precise(pairs).all(1) & (np.abs(pairs[:, 0]) != np.abs(pairs[:, 1]))
    kept &= sizes(joined(rows, digests)) == 1
    return np.stack([samples[rows], digests, places], 1)[kept]


def is_precise(values: Rows) -> NDArray[np.bool_]:
    """Which values have over three decimals. Others, and rounding errors of 0, recur by chance."""
    return (values != values.astype(float).round(3).astype(values.dtype)) & (np.abs(values) > 1e-6)


def _middle_frame(shard: Shard, samples: Indices) -> Rows:
    """[n, values]: y, or one frame of it. That tells samples apart, and is much quicker to read."""
    rows = np.divmod(samples, shard.width)
    parts = [view.raw(*rows).reshape(len(samples), -1) for view in shard.middle_frames]
    return np.nan_to_num(np.hstack(parts), posinf=0, neginf=0).astype(np.float32, copy=False)


def is_short(space: Space) -> bool:
    """Whether a sketch has the values themselves, each in a unit of its own."""
    return not space.axes and space.channels <= SKETCH


def sketch(values: Rows, space: Space) -> Rows:
    """[n, 64] with about the distances of the functions, or the values of a short vector."""
    rows = values.reshape(len(values), values[:1].size)
    return rows if is_short(space) else _folded(rows)


def _folded(rows: Rows) -> Rows:
    signed = np.zeros((len(rows), SKETCH * math.ceil(rows.shape[1] / SKETCH)), np.float32)
    np.multiply(rows, _signs(rows.shape[1]), out=signed[:, : rows.shape[1]])
    return signed.reshape(len(rows), -1, SKETCH).sum(1)


@lru_cache(maxsize=4)
def _signs(size: int) -> Rows:
    return Streams.seeded("sketch").uniform(size, low=-1).sign().float().numpy()


def _spectra(u: Rows, space: Space) -> Rows:
    grid = space.grid or ()
    axes = [
        i for i, axis in enumerate(space.axes, 1) if axis.name != "t" and grid and grid[i - 1] > 7
    ]
    if not axes:
        return np.zeros((len(u), 0), np.float32)
    amplitudes = np.abs(scipy.fft.rfftn(u.reshape(len(u), *grid, -1), axes=axes))
    # The first frame, and the lowest wavenumbers but for the mean.
    low = slice(round(SKETCH ** (1 / len(axes))))
    index = (low if i in axes else slice(1) for i in range(1, len(grid) + 1))
    rows = amplitudes[(slice(None), *index)].reshape(len(u), -1, u.shape[2])[:, 1:].astype(float)
    rows = rows[..., :_MOST_CHANNELS]
    strong = rows > _STRONG * np.linalg.norm(rows, axis=1, keepdims=True)
    rich = (strong.sum(1) >= _LEAST_MODES).any(1)
    return _folded((rows / u.shape[1] * rich[:, None, None]).reshape(len(u), -1).astype(np.float32))
