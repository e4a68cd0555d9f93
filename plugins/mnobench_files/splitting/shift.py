"""How the samples of test files differ from those of the training files."""

import warnings
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from mnobench.api import Streams
from mnobench_files.gathering.operators import other_trait
from mnobench_files.layouts.labels import one_of_each, shuffled
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.spaces import same_points
from mnobench_files.layouts.views import Indices
from mnobench_files.splitting.cutting import independent
from mnobench_files.splitting.draws import Draws

_MOST_ROWS, _MOST_COLUMNS, _MOST_VALUES = 4096, 16, 2**24
_DIFFERENT = {
    "alpha": "another distribution of alpha than that",
    "u": "inputs of another size or roughness than those",
    "y": "targets of another size or roughness than those",
}


def differences_of(draws: Draws, test: Pool, rows: Indices) -> list[str]:
    """The ways in which these rows of the test differ from the samples that stand for them."""
    pool = draws.pool
    differences = _point_differences(pool, test)
    traits = [other_trait(shard.layout, test.shards[0].layout) for shard in pool.shards]
    differences += [f"another operator: {traits[0]}"] * all(traits)
    if draws.unit == "function" and not np.isin(test.operators, pool.operators).all():
        differences.append("operators that the training files lack")
    drawn = ("u", "y") if draws.unit == "function" else ("alpha", "u", "y")
    compared = [name for name in drawn if pool.values(name) and name not in test.resampled]
    sources = _sources(draws)
    # Dependent samples overstate the evidence. No certificate is at stake for them.
    level = (1e-6 if draws.dependence else 1e-3) / len(sources)
    for source, samples in sources.items():
        own = independent(samples, draws.labels, draws.relations)
        sides = (pool, own[one_of_each(draws.labels[own])]), (test, shuffled(rows, "one")[:, 0])
        if not differences and (other := _value_difference(*sides, compared, level)):
            differences.append(f"{other} of {source}")
    return differences


def _sources(draws: Draws) -> dict[str, Indices]:
    """The samples that certificates rest on. A hold-out that is not stated is drawn from them."""
    if draws.stated is None:
        return {"training": np.arange(len(draws.pool))}
    splits = {"training": "train", "the hold-out": "holdout"}
    found = {word: np.flatnonzero(draws.stated.names == split) for word, split in splits.items()}
    return {word: samples for word, samples in found.items() if len(samples)}


def _point_differences(pool: Pool, test: Pool) -> list[str]:
    differences = []
    sizes = [p.shards[0].size("y") for p in (test, pool)]
    alike = sizes[0] == sizes[1] and same_points(test.spaces["y"], pool.spaces["y"])
    if not (alike or pool.spaces["y"].most):
        differences.append("other query points ({:,} against {:,} in training)".format(*sizes))
    for own, trained in zip(test.spaces["y"].axes, pool.spaces["y"].axes, strict=True):
        margin = 0.1 * trained.length
        if own.extent[0] < trained.extent[0] - margin or own.extent[1] > trained.extent[1] + margin:
            reach = f"{own.name} from {own.extent[0]:g} to {own.extent[1]:g}"
            differences.append(f"{reach}, beyond {trained.extent[0]:g} to {trained.extent[1]:g}")
    for name, space in test.resampled.items():
        sensors = f"{space.size:,} against {pool.spaces[name].size:,} in training"
        differences.append(f"other sensors of {name} ({sensors})")
    return differences


def _value_difference(
    train: tuple[Pool, Indices], test: tuple[Pool, Indices], names: list[str], level: float
) -> str | None:
    """Says which of alpha, u and y is distributed differently in the test, or returns None.

    Each side gives one sample of each draw. If nothing differs, the chance of a false alarm is at
    most `level`.
    """
    statistics = {name: [_statistics(*side, name) for side in (train, test)] for name in names}
    tests = 3 * sum(len(first) for first, _ in statistics.values())
    for name, (first, second) in statistics.items():
        sizes = first[:1] if _is_field(train[0], name) else np.abs(first)
        scale = np.median(sizes, axis=1, keepdims=True).clip(min=1e-30)
        # Rounding keeps inputs of norm 1 from differing by their floating-point errors alone.
        for pair in zip((first / scale).round(4), (second / scale).round(4), strict=True):
            if min(_p_values(*pair)) < level / tests:
                return _DIFFERENT[name]
    return None


def _is_field(pool: Pool, name: str) -> bool:
    return bool(pool.spaces[name].axes) or pool.values(name) > _MOST_COLUMNS


def _statistics(pool: Pool, samples: Indices, name: str) -> NDArray[np.float64]:
    """[statistics, n]: each number of a short vector, or a function's norm, roughness and mean."""
    most = min(_MOST_ROWS, max(2, _MOST_VALUES // pool.values(name)))
    order = Streams.seeded("traits").uniform(len(samples)).argsort().numpy()
    samples = np.sort(samples[order[:most]])
    found = []
    for block in pool.blocks(samples, name):
        flat = pool.read(name, block).flatten(1).double().numpy()
        if _is_field(pool, name):
            norms = [np.linalg.norm(values, axis=1) for values in (flat, np.diff(flat))]
            flat = np.stack([*norms, flat.sum(1) / np.sqrt(flat.shape[1])], axis=1)
        found.append(flat)
    return np.concatenate(found).T


def _p_values(train: NDArray[np.float64], test: NDArray[np.float64]) -> Iterator[float]:
    """The p-values of the Kolmogorov-Smirnov test, and of the counts beyond each end of `train`."""
    from scipy.stats import ks_2samp  # slow to import, and needed only with test files

    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # "not exact"
        chance = ks_2samp(train, test).pvalue
    yield chance
    for beyond in ((test > train.max()).sum(), (test < train.min()).sum()):
        earlier = np.arange(beyond)
        yield float(np.prod((len(test) - earlier) / (len(train) + len(test) - earlier)))
