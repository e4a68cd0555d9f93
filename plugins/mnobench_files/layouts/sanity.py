"""Signs that a file is unfinished, or is not read as its user meant."""

from collections.abc import Iterator

import numpy as np
import torch

from mnobench import InputError
from mnobench_files.layouts.mapping import Layout
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.shard import Shard
from mnobench_files.layouts.stacks import check_magnitude
from mnobench_files.layouts.views import BLOCK_VALUES
from mnobench_files.readers.containers import Container

_FILES, _SAMPLES = 8, 64


def refuse_reuse_in_test(file: Container, layout: Layout) -> None:
    """Refuses per-sample training arrays that a test under `test_key` would read as its own."""
    fields = [f for f in layout.arrays if f.by_row]
    keys = [field.key for field in fields if not field.test_key]
    for field in (field for field in fields if field.test_key):
        per_sample = (key for key in field.point_keys if len(file[key].shape) > 2)
        keys += [
            *per_sample,
            *(k for k in field.mesh_keys if file[k].shape == file[field.key].shape),
        ]
    if keys:
        raise InputError(
            f"{file.path}: the test samples would take {keys[0]} from the training samples, in "
            "their order. Name the test's own array with `test_key`, which may be the same key if "
            "that is meant, or put the test in a file for `test_path`"
        )


def warning_signs(pool: Pool) -> Iterator[str]:
    count = max(1, min(_SAMPLES, 4 * BLOCK_VALUES // pool.values("u", "y")))
    shards = pool.shards
    for shard in shards[:: -(-len(shards) // _FILES)]:
        for view in (*shard.views["u"], *shard.views["y"]):
            check_magnitude(view)
        rows = np.unique(np.linspace(0, len(shard) - 1, count).astype(np.int64))
        u, y = shard.read("u", rows), shard.read("y", rows)
        if u.shape == y.shape and y.any() and torch.equal(u, y):
            yield (
                "the target equals the input, so the task is to copy it. If they are in different "
                "files, give `u` a `path` of its own"
            )
        elif (size := shard.stacks["y"].frame_size) and shard.stacks["y"].counts[0] > 1:
            said = _repeated_frames(shard, u, y.unflatten(1, (-1, size)).flatten(2))
            yield from (f"{shard.path.name}: {each}" for each in said)


def _repeated_frames(shard: Shard, u: torch.Tensor, frames: torch.Tensor) -> Iterator[str]:
    """Warns of frames [n, T, values] that repeat the one before, or are zero at the end."""
    numbers = max(shard.views["y"], key=lambda view: view.count("t")).pick("t")
    if frames.shape[2] < 4:  # so few values agree by chance
        return
    empty = ~frames.any(2)
    copies = torch.zeros_like(empty)
    copies[:, 1:] = (frames[:, 1:] == frames[:, :-1]).all(2) & ~empty[:, 1:]
    unwritten = empty.flip(1).cummin(1).values.flip(1) & u.flatten(1).any(1)[:, None]
    for flags in (copies, unwritten):
        everywhere = flags.all(0)
        if not (found := everywhere if everywhere.any() else flags.any(0)).any():
            continue
        places = found.nonzero().flatten().tolist()
        first, last = numbers[places[0]], numbers[places[-1]]
        whose = "every trajectory" if everywhere.any() else "some trajectories"
        in_a_row = places[-1] - places[0] < len(places)
        which = f"frames {first} to {last}" if in_a_row else f"{len(places)} frames from {first} on"
        if flags is unwritten:
            what = "all zero, as if never written"
        else:
            what = (
                f"copies of {f'frame {numbers[places[0] - 1]}' if in_a_row else 'the one before'}"
            )
        sign = f"{which} of {whose} are {what}. `slice: {{t: [0, {first}]}}` leaves them out"
        if flags is unwritten and _ends_abruptly(frames, unwritten):
            raise InputError(f"{shard.path}: {sign}")
        yield sign


def _ends_abruptly(frames: torch.Tensor, zero: torch.Tensor) -> bool:
    """Whether a trajectory is still large just before its `zero` frames. A decay is not."""
    norms = frames.double().norm(dim=2)
    last = norms[:, :-1] * (zero[:, 1:] & ~zero[:, :-1])
    return bool((last.amax(1) > 0.2 * norms.amax(1)).any())
