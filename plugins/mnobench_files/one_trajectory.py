"""A single long trajectory, split in time."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mnobench import InputError
from mnobench.api import Draw, Family, Named, Problem, Rollout, Samples, Space, Split
from mnobench.api.marks import Marks, joined, mark
from mnobench.api.rollout import check_even
from mnobench_files.layouts.channels import channel_names
from mnobench_files.splitting.marking import file_digest

_GAP = 0.02  # the share of the frames that is skipped between one split and the next
_SCOPE = (
    "needs independent trajectories, and the splits here are stretches of a single one, each of "
    "which follows from the one before"
)


@dataclass(frozen=True, kw_only=True)
class OneTrajectory(Family):
    """Training has the first frames, validation the next, and the test the last.

    The test is cut into as many rollouts as fit in it without overlap.
    """

    source: Any
    """The family `file` that reads the trajectory, with all its frames in y."""
    rollout: Rollout

    @property
    def reader_revision(self) -> int:  # type: ignore[override]
        return int(self.source.reader_revision)

    def __getstate__(self) -> dict[str, Any]:
        return {"source": replace(self.source), "rollout": self.rollout}

    @cached_property
    def _whole(self) -> Samples:
        return self.source.pools[0].samples(np.zeros((1, 1), np.int64))

    @cached_property
    def _space(self) -> Space:
        v = self.source.pools[0].spaces["y"]
        if not v.axes or v.axes[0].name != "t" or v.points is None:
            raise InputError('rollout: the targets need an axis "t" to step along')
        times = v.points[:, 0].unique()
        check_even(times.diff(), times, "rollout: the frames")
        return v

    @cached_property
    def _nodes(self) -> int:
        """The number of nodes in one frame."""
        times = self._whole.inputs.x[0, 0, :, 0]
        return int((times == times[0]).sum())

    @cached_property
    def _windows(self) -> dict[Split, list[range]]:
        """For each split, the frame numbers of each of its windows."""
        total, history, file = self._space.size // self._nodes, self.rollout.history, self.source
        if file.holdout or file.independent:
            raise InputError(f"holdout, independent: a certificate {_SCOPE}")
        if file.rows:
            raise InputError(
                "rows: a single trajectory has none. `test` gives a share of its frames"
            )
        gap = max(1, round(_GAP * total))
        tested = max(round((file.test or 0.2) * total), self.rollout.frames or history + 1)
        checked = max(round((file.validation or 0.1) * total), history + 1)
        trained = total - tested - checked - 2 * gap
        if trained <= history:
            raise InputError(
                f"{file.pools[0].name}: its {total:,} frames leave none to train on, beside "
                f"{tested:,} for the test and {checked:,} for validation. Lower `rollout.horizon`"
            )
        length = self.rollout.frames or tested

        def cut(start: int, count: int) -> list[range]:
            size = min(length, count)
            return [range(s, s + size) for s in range(start, start + count - size + 1, size)]

        return {
            "train": [range(trained)],
            "validation": cut(trained + gap, checked),
            "test": cut(total - tested, tested),
        }

    @cached_property
    def _steady(self) -> Tensor:
        """The input channels that are constant in time, and so are not in y: [1, 1, S, C]."""
        u, y = self._whole.inputs.u, self._whole.y
        start = y[:, :, : self._nodes]
        if u.shape[2] != self._nodes or not torch.equal(u[..., : y.shape[3]], start):
            raise InputError(
                "u: for a rollout of one trajectory, it must start with the arrays of y"
            )
        return u[..., y.shape[3] :]

    def problem(self) -> Problem:
        pool, nodes = self.source.pools[0], self._space.points
        spaces = {n: replace(s, labels=channel_names(pool, n)) for n, s in pool.spaces.items()}
        v = replace(spaces["y"], areas=False)
        assert nodes is not None
        return Problem(
            alpha=spaces["alpha"],
            u=spaces["u"],
            v=v.at(nodes[: len(self._windows["train"][0]) * self._nodes]),
            iid_operators=False,
            unit="function",
            scope=_SCOPE,
        )

    def size(self, split: Split) -> int:
        return len(self._windows.get(split, ()))

    def draw(self, request: Draw) -> Samples:
        if (request.n_u or 1) > 1:
            raise InputError(f"n_u is {request.n_u}, but there is one trajectory")
        whole, nodes = self._whole, self._nodes
        windows = self._windows[request.split][request.start : request.start + request.n_alpha]
        y = torch.cat([whole.y[:, :, w.start * nodes : w.stop * nodes] for w in windows])
        u = torch.cat([y[:, :, :nodes], self._steady.expand(len(y), -1, -1, -1)], dim=3)
        inputs = whole.inputs[torch.zeros(len(y), dtype=torch.long)]
        return Samples(
            inputs=replace(inputs, u=u, x=whole.inputs.x[:, :, : y.shape[2]]),
            y=y,
            ids=whole.ids + torch.tensor([[window.start] for window in windows]),
        )

    def cuts_own_splits(self) -> bool:
        return True

    def marks(self, request: Draw, files: Mapping[Path, str], *, related: bool) -> Marks:
        """Each frame of a window counts as a row of the file."""
        shard = self.source.pools[0].shards[0]
        stored = max(shard.views["y"], key=lambda view: view.count("t")).pick("t")
        windows = self._windows[request.split][request.start : request.start + request.n_alpha]
        # The frames that a stride skips are as good as seen.
        spans = [np.arange(stored[window[0]], stored[window[-1]] + 1) for window in windows]
        rows = np.arange(len(spans)).repeat(list(map(len, spans)))
        frames = joined(file_digest(shard.container, files), "frame", np.concatenate(spans))
        values = self._whole.y[0, 0].view(-1, self._nodes * self._whole.y.shape[3])
        own = np.arange(len(windows)).repeat(list(map(len, windows)))
        contents = mark(values[np.concatenate(windows)])
        return {"rows": np.stack([rows, frames]), "frames": np.stack([own, contents])}

    def caveats(self) -> Iterable[str]:
        spans = (f"{name} {w[0].start} to {w[-1].stop - 1}" for name, w in self._windows.items())
        notes = [*self.source.pools[0].shards[0].notes, *self.source.warnings()]
        return [*notes, f"one trajectory is split in time, by frames: {', '.join(spans)}"]

    def files(self) -> Iterable[Path]:
        return self.source.files()

    def used_components(self) -> Iterable[Named[Any]]:
        return self.source.used_components()

    def file_label(self, path: Path) -> str:
        return self.source.file_label(path)

    def expected_digests(self) -> Mapping[Path, str]:
        return self.source.expected_digests()
