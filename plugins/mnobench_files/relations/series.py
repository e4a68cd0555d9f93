"""Finds samples that follow from one another, as in a time series."""

import math

import numpy as np
import scipy.fft
from scipy.spatial.distance import cdist

from mnobench.api import Streams
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.views import Indices
from mnobench_files.relations.neighbours import LEAST_ROWS, Rows
from mnobench_files.relations.signatures import SKETCH

_MOST_ROWS, _MOST_VALUES, _PROBES = 20_000, 2**26, 256
_FOLLOWER_GAP, _FOLLOWED = 2.5, 0.5


def stretches(rows: Rows, *, own_columns: bool) -> Indices | None:
    """If rows in their order are time series, the number of each row's series. Else None.

    With `own_columns`, each column is a quantity, of which one may drift while others do not.
    """
    if len(rows) < LEAST_ROWS or not rows.shape[1] or _is_sweep(rows := rows.astype(float)):
        return None
    if not own_columns:
        rows = rows - rows.mean(0)
        sizes, axes = np.linalg.eigh(rows.T @ rows)
        rows = rows @ axes[:, sizes > 1e-6 * sizes[-1]][:, -8:]
    # A sorted column is no series, and nor is one that is sorted within the values of another.
    signs = np.sign(np.diff(rows, axis=0))
    rows = rows[:, np.abs(signs.sum(0)) < 0.7 * np.abs(signs).sum(0)]
    memory = _autocorrelations(rows)
    lasting = memory > max(0.5, 6 / math.sqrt(len(rows)))
    (lags,) = np.nonzero(lasting.sum(1) >= (1 if own_columns else 2))
    if not len(lags):
        return None
    if lag := int(lags[0]):  # runs that are stored time by time
        # Sobol's and Halton's points recur too, but their likeness does not fade with the lag.
        multiples = memory[lag :: lag + 1][:6, lasting[lag]]
        fading = len(multiples) > 2 and (np.diff(multiples, axis=0) < 0).all()
        return np.arange(len(rows)) % (lag + 1) if fading and multiples[1].min() > 0.25 else None
    drifting = rows[:, lasting[0]] / rows[:, lasting[0]].std(0)
    steps = np.linalg.norm(np.diff(drifting, axis=0), axis=1)
    jumps = steps > max(6 * np.median(steps), 0.5 * math.sqrt(drifting.shape[1]))
    return np.cumsum(np.r_[0, jumps])


def _is_sweep(rows: Rows) -> bool:
    """Whether rows move along one curve: twice as far in twice as many rows, or by uneven steps in
    a steady direction, as sorted draws do."""
    lag = max(8, len(rows) // 20)
    far, further = (np.linalg.norm(rows[k:] - rows[:-k], axis=1) for k in (lag, 2 * lag))
    steps = np.diff(rows, axis=0)
    lengths = np.linalg.norm(steps, axis=1).clip(min=1e-300)
    straight = np.median((steps[1:] * steps[:-1]).sum(1) / lengths[1:] / lengths[:-1]) > 0.9
    uneven = np.median(np.abs(np.diff(np.log(lengths)))) > 0.6
    return bool(
        np.median(further) > 1.7 * np.median(far) or (straight and uneven and rows.shape[1] > 2)
    )


def _autocorrelations(rows: Rows) -> Rows:
    """[lags, columns] from the lag 1 on: of the columns' ranks, without their trend."""
    n = len(rows)
    ranks = np.zeros_like(rows)
    for own, column in zip(ranks.T, rows.T, strict=True):
        own[:] = np.unique(column, return_inverse=True)[1]
    times = np.polynomial.legendre.legvander(np.linspace(-1, 1, n), 3)
    rest = ranks - times @ np.linalg.lstsq(times, ranks, rcond=None)[0]
    found = scipy.fft.irfft(np.abs(scipy.fft.rfft(rest, 2 * n, axis=0)) ** 2, axis=0)
    found = found[1 : n // 4] / found[0].clip(min=1e-300)
    # In a file that is sorted by a category, neighbours are no more alike than rows further apart.
    fades = 1 - found[0] < 0.7 * (1 - found[min(len(found) - 1, max(8, n // 20))])
    return np.where((found[0] > 0.5) & ~fades, 0, found)


def continue_each_other(pool: Pool, samples: Indices) -> bool:
    """Whether most of these trajectories end where another begins, without sharing a frame."""
    size, given = (_frame_size(pool, name) for name in ("y", "u"))
    timed = any(axis.name == "t" for axis in pool.spaces["y"].axes)
    if not (timed and size) or size != given or len(samples) < LEAST_ROWS:
        return False
    samples = samples[: min(_MOST_ROWS, max(3, _MOST_VALUES // pool.values("u")))]
    probes = np.linspace(0, len(samples) - 1, min(len(samples), _PROBES)).astype(int)
    columns = Streams.seeded("columns").uniform(size).argsort()[: 2 * SKETCH]

    def frames(name: str, rows: Indices, points: slice) -> Rows:
        blocks = (pool.read(name, block)[:, points, 0] for block in pool.blocks(rows, name))
        return np.concatenate([block[:, columns].double().numpy() for block in blocks])

    ends = frames("y", samples[probes], slice(-size, None))
    distances = cdist(ends, frames("u", samples, slice(size)))
    distances[np.arange(len(probes)), probes] = np.inf
    nearest, second = np.sort(distances, axis=1)[:, :2].T
    # For independent rows that spread in D dimensions, such a gap has probability gap^-D.
    followers = np.unique(distances.argmin(1)[second > _FOLLOWER_GAP * nearest])
    return len(followers) >= _FOLLOWED * len(probes)


def _frame_size(pool: Pool, name: str) -> int:
    return 0 if pool.spaces[name].most else pool.shards[0].stacks[name].frame_size
