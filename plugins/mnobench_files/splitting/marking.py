"""Digests of samples, by which a saved model detects a leak of its training data into a test."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from mnobench.api.marks import Marks, joined
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.views import Indices
from mnobench_files.readers.containers import Container
from mnobench_files.readers.netcdf import files_of
from mnobench_files.relations.sets import Relations
from mnobench_files.splitting.splits import Splits

_MOST_FRAMES = 2**20  # frame digests that a saved model stores: 8 MB


def marks_of(
    splits: Splits, pool: Pool, rows: Indices, files: Mapping[Path, str], *, related: bool
) -> Marks:
    """The marks of rows [A, U] of a pool. With `related`, those of their whole sets."""
    relations, signatures = splits.relations, splits.relations.signatures
    samples = splits.offset(pool) + rows.ravel()
    owners = np.arange(len(rows)).repeat(rows.shape[1])
    if related and not relations.crossed:
        firsts, shards = _matches(relations.sets[samples[:: rows.shape[1]]], relations.sets)
        owners, samples = np.r_[owners, firsts], np.r_[samples, shards]
    digests: Marks = {
        "rows": stored_rows(relations.pools, files),
        "inputs": signatures.inputs,
        "copies": signatures.copies,
    }
    if pool.values("alpha") and (splits.by_operator or not related):
        digests["operators"] = signatures.operators
    marks: Marks = {kind: np.stack([owners, every[samples]]) for kind, every in digests.items()}
    if pool.groups is not None:
        # A name means the same in a later file, but numbers may start again.
        named = np.asarray(pool.shards[0].groups()).dtype.kind in "SU"
        groups = pool.groups if named else joined(_file_digests(pool, files), pool.groups)
        marks["groups"] = np.stack([owners[: rows.size], groups[rows.ravel()]])
    holders, frames = relations.frames.marks(math.inf if related else _MOST_FRAMES)
    mine, theirs = _matches(samples, holders)
    return marks | {"frames": np.stack([owners[mine], frames[theirs]])}


def stored_rows(pools: Sequence[Pool], files: Mapping[Path, str]) -> Indices:
    """For each sample of the pools, a digest of its file and its place in that."""
    digests = np.concatenate([_file_digests(pool, files) for pool in pools])
    return joined(digests, np.concatenate([m.places() for pool in pools for m in pool.shards]))


def relatives(own: Indices, whole: Relations, files: Mapping[Path, str]) -> Indices:
    """Extends the "rows" marks [2, n] of a selection to the related rows of the `whole` files."""
    stored = stored_rows(whole.pools, files)
    mine, theirs = _matches(own[1], stored)
    rows, sets = np.unique(np.stack([own[0, mine], whole.sets[theirs]]), axis=1)
    mine, theirs = _matches(sets, whole.sets)
    return np.hstack([own, np.stack([rows[mine], stored[theirs]])])


def file_digest(file: Container, files: Mapping[Path, str]) -> Indices:
    """One digest for the contents of all files of a run."""
    paths = dict.fromkeys((*files_of(file.path), *file.others))
    return joined(*(files.get(path.absolute(), "") for path in paths))


def _file_digests(pool: Pool, files: Mapping[Path, str]) -> Indices:
    """The digest of each sample's file."""
    return np.concatenate([file_digest(m.container, files).repeat(len(m)) for m in pool.shards])


def _matches(first: Indices, second: Indices) -> tuple[Indices, Indices]:
    """The places in `first` and in `second` of all pairs of equal values."""
    order = second.argsort(kind="stable")
    starts, stops = (np.searchsorted(second[order], first, side) for side in ("left", "right"))
    counts = stops - starts
    within = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
    return np.arange(len(first)).repeat(counts), order[starts.repeat(counts) + within]
