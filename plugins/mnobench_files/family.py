"""A finite pool of samples, cut into splits."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from mnobench import InputError
from mnobench.api import (
    Draw,
    Family,
    Fraction,
    Inputs,
    Problem,
    Samples,
    Space,
    Split,
    Streams,
    choose_nodes,
    take_nodes,
)
from mnobench_files.layouts import Arrays, read_arrays


@dataclass(frozen=True, kw_only=True)
class FileFamily(Family):
    """Samples from a file in the native layout or neuraloperator's.

    Splits are by operator, or by function if there is only one operator.
    """

    path: Path
    test_path: Path | None = None
    validation: Fraction = 0.1
    """The share of `path` that is set aside for validation."""
    holdout: Fraction = 0.1
    """The share that is set aside for certificates."""
    test: Fraction = 0.2
    """The share that is set aside for the test, without a `test_path`."""

    def files(self) -> Iterable[Path]:
        return filter(None, (self.path, self.test_path))

    @cached_property
    def _arrays(self) -> Arrays:
        return read_arrays(self.path)

    def problem(self) -> Problem:
        arrays = self._arrays
        unit = "function" if len(arrays.alpha) == 1 else "operator"
        return Problem(
            alpha=Space(channels=arrays.alpha.shape[2]),
            u=arrays.u_space,
            v=arrays.v_space,
            unit="function" if len(arrays.alpha) == 1 else "operator",
            scope=f"the file's {unit}s are independent draws; new ones must be drawn alike",
        )

    @cached_property
    def _splits(self) -> dict[str, Samples]:
        by_function = len(self._arrays.alpha) == 1
        pool = _rows(self._arrays, by_function)
        shares = [self.validation, self.holdout, 0 if self.test_path else self.test]
        sizes = [max(1, round(share * len(pool))) if share else 0 for share in shares]
        if sum(sizes) >= len(pool):
            raise InputError(f"{self.path}: {len(pool)} samples are too few to split")
        order = Streams.seeded("split").uniform(len(pool)).argsort()
        parts = (pool[rows] for rows in order.split([*sizes, len(pool) - sum(sizes)]))
        splits = dict(zip(("validation", "holdout", "test", "train"), parts, strict=True))
        if self.test_path:
            splits["test"] = _rows(read_arrays(self.test_path), by_function)
        return splits

    def size(self, split: Split) -> int:
        return len(self._splits.get(split, ()))

    def draw(self, request: Draw) -> Samples:
        samples = self._splits[request.split][request.start : request.start + request.n_alpha]
        if (request.n_u or 0) > samples.y.shape[1]:
            raise InputError(f"n_u is {request.n_u}, but {self.path} has {samples.y.shape[1]}")
        functions = slice(request.n_u)
        inputs, ids = samples.inputs.functions(functions), samples.ids[:, functions]
        streams = Streams(ids.numpy().view(np.uint64)).fork(request.seed)
        nodes = choose_nodes(samples.y.shape[2], request, streams)
        x, y = take_nodes(inputs.x, samples.y[:, functions], nodes)
        return Samples(inputs=replace(inputs, x=x), y=y, ids=ids)


def _rows(arrays: Arrays, by_function: bool) -> Samples:
    alpha, u, x, y = arrays.alpha, arrays.u, arrays.x, arrays.y
    if by_function:
        alpha = alpha.repeat_interleave(u.shape[1], dim=0)
        u, x, y = (values.flatten(0, 1)[:, None] for values in (u, x, y))
    contents = torch.cat([u.flatten(2), y.flatten(2)], dim=2).flatten(0, 1).numpy()
    digests = b"".join(hashlib.blake2b(row.tobytes(), digest_size=8).digest() for row in contents)
    ids = torch.frombuffer(bytearray(digests), dtype=torch.int64).view(u.shape[:2])
    return Samples(inputs=Inputs(alpha=alpha, u=u, x=x), y=y, ids=ids)
