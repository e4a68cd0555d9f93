"""The family `file` as a card with `rollout` reads it."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

from mnobench.api import Rollout
from mnobench.api.rollout import Input
from mnobench_files.family import FileFamily
from mnobench_files.layouts.operators import Reading
from mnobench_files.layouts.views import View


@dataclass(frozen=True, kw_only=True)
class Trajectories(FileFamily):
    """Keeps every frame in y, the input frames included, so that a rollout can cut its windows."""

    _whole: ClassVar[bool] = True
    rollout: Rollout = Rollout()

    def rollout_input(self) -> Input | None:
        """u is known to be frames if it is cut from the arrays of y, just before its frames."""
        member = self.member(*self._readings[0][0])
        pairs = zip(member.views["u"], member.views["y"], strict=False)
        return "frames" if all(_is_cut_from(*pair) for pair in pairs) else None

    def _within_horizon(self, train: Reading, test: Reading) -> Reading:
        """Cuts a test file to the length of the training files, if the horizon fits in that."""
        view = max(self.member(*train).views["y"], key=lambda view: view.count("t"))
        if "t" not in view.axes or view.count("t") < (self.rollout.frames or math.inf):
            return test
        return test[0], replace(test[1], frames=view.full("t"))


def _is_cut_from(u: View, y: View) -> bool:
    """Whether u is frames of y's array that lead up to those of y, at their spacing."""
    if u.field.key != y.field.key or "t" not in u.axes or "t" not in y.axes:
        return False
    given, frames = u.pick("t"), y.pick("t")
    same = "channel" not in y.axes or u.pick("channel") == y.pick("channel")
    return same and given == range(frames[0] - len(given) * frames.step, frames[0], frames.step)
