"""Looks for rows that are too much alike to be independent draws, though none is a copy."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from mnobench.api import Streams
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.views import Indices
from mnobench_files.splitting import audit

_MOST_ROWS, _MOST_VALUES, _PROBES = 20_000, 128, 256
_LEAST_ROWS = 40
_LEAST_LEVELS = 10  # a column with fewer values is a category, whose rows cluster by design
_GAP = 3  # how much further the next neighbour must be, to end a cluster
_CLUSTERED = 0.1  # the share of rows in clusters that counts as a sign
_FOLLOWER_GAP, _FOLLOWED = 2.5, 0.5

Rows = NDArray[np.float64]


def resemblance(pool: Pool, name: str, samples: Indices) -> str | None:
    """A sign of dependence in alpha or u, given one sample of each draw in the files' order."""
    if not (size := pool.values(name)):
        return None
    samples = samples[: min(_MOST_ROWS, max(2, audit.MAX_VALUES // size))]
    count = pool.read(name, samples[:1]).numel()
    columns = Streams.seeded("columns").uniform(count).argsort()[:_MOST_VALUES]
    blocks = (pool.read(name, block).flatten(1) for block in pool.blocks(samples, name))
    rows = np.concatenate([block[:, columns].double().numpy() for block in blocks])
    if not pool.spaces[name].axes:  # each column has a unit of its own
        rows = rows[:, [len(np.unique(column)) >= _LEAST_LEVELS for column in rows.T]]
        rows = rows / rows.std(0)
    rows = rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]
    if len(rows) < _LEAST_ROWS:
        return None
    rows = rows - np.median(rows, axis=0)
    if _in_sequence(rows):
        return f"each resembles the one before it in {name}, as in a time series"
    if (share := _clustered(rows)) >= _CLUSTERED:
        return f"{share:.0%} of them are near copies of a few others in {name}"
    return None


def continuation(pool: Pool, samples: Indices) -> str | None:
    """A sign that trajectories were cut into windows that share no frame, in whatever order."""
    size = audit.frame_size(pool, "y")
    timed = any(axis.name == "t" for axis in pool.spaces["y"].axes)
    if not (timed and size) or size != audit.frame_size(pool, "u") or len(samples) < _LEAST_ROWS:
        return None
    samples = samples[: min(_MOST_ROWS, max(3, audit.MAX_VALUES // pool.values("u", "y")))]
    probes = np.linspace(0, len(samples) - 1, min(len(samples), _PROBES)).astype(int)
    columns = Streams.seeded("columns").uniform(size).argsort()[:_MOST_VALUES]

    def frames(name: str, rows: Indices, points: slice) -> Rows:
        blocks = (pool.read(name, block)[:, points, 0] for block in pool.blocks(rows, name))
        return np.concatenate([block[:, columns].double().numpy() for block in blocks])

    ends, starts = (
        frames("y", samples[probes], slice(-size, None)),
        frames("u", samples, slice(size)),
    )
    distances = cdist(ends, starts)
    distances[np.arange(len(probes)), probes] = np.inf
    nearest, second = np.sort(distances, axis=1)[:, :2].T
    # For independent rows that spread in D dimensions, such a gap has probability gap^-D.
    followers = np.unique(distances.argmin(1)[second > _FOLLOWER_GAP * nearest])
    if len(followers) >= _FOLLOWED * len(probes):
        return "most end where another begins, as windows of one trajectory do"
    return None


def _clustered(rows: Rows) -> float:
    """The share of rows whose nearest neighbours are followed by a gap that chance would not leave.

    For independent rows that spread in D dimensions, k ln(d[k + 1] / d[k]) is exponential with
    mean 1 / D, where d[k] is the distance to the k-th neighbour.
    """
    probes = np.linspace(0, len(rows) - 1, min(len(rows), _PROBES)).astype(int)
    most = len(rows) // 5  # a larger cluster is taken for a mode of the distribution
    distances = np.sort(cdist(rows[probes], rows), axis=1)[:, 1 : most + 2]
    gaps = np.diff(np.log(distances.clip(min=1e-300)), axis=1)
    scores = gaps * np.arange(1, most + 1)
    chance = np.median(scores) / math.log(2) * math.log(1000)
    return float(((gaps > math.log(_GAP)) & (scores > chance)).any(1).mean())


def _in_sequence(rows: Rows) -> bool:
    """Whether rows correlate with their predecessors in two or more directions.

    One direction is not enough, since sorting independent rows gives that.
    """
    n = len(rows)
    scores, sizes, _ = np.linalg.svd(rows - rows.mean(0), full_matrices=False)
    rank = min(8, n // 20, int((sizes > 1e-4 * sizes[0]).sum()))
    if rank < 2:
        return False
    normal = ndtri((scores[:, :rank].argsort(0).argsort(0) + 0.5) / n)  # tames heavy tails
    white, sizes, _ = np.linalg.svd(normal, full_matrices=False)
    white = white * (sizes > 1e-6 * sizes[0])
    second = np.linalg.svd(white[1:].T @ white[:-1], compute_uv=False)[1]
    return bool(second > max(0.4, (2 * math.sqrt(rank) + 2) / math.sqrt(n)))
