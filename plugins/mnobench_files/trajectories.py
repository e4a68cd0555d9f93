"""The family `file` as a card with `rollout` reads it."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

from mnobench.api import Rollout
from mnobench_files.family import FileFamily
from mnobench_files.layouts.operators import Reading


@dataclass(frozen=True, kw_only=True)
class Trajectories(FileFamily):
    """Keeps every frame in y, the input frames included, so that a rollout can cut its windows."""

    _whole: ClassVar[bool] = True
    rollout: Rollout = Rollout()

    def _within_horizon(self, train: Reading, test: Reading) -> Reading:
        """Cuts a test file to the length of the training files, if the horizon fits in that."""
        view = max(self.member(*train).views["y"], key=lambda view: view.count("t"))
        if "t" not in view.axes or view.count("t") < (self.rollout.frames or math.inf):
            return test
        return test[0], replace(test[1], frames=view.full("t"))
