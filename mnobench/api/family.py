"""A family of operators: the source of a data set's samples."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torch import Tensor

from mnobench.api.data import Samples
from mnobench.api.rollout import Rollout
from mnobench.api.settings import Settings, added
from mnobench.api.space import Problem
from mnobench.errors import InputError

SplitName = Literal["train", "validation", "holdout", "test", "ood"]
Split = SplitName  # its public name
Points = Literal["shared", "iid"]


@dataclass(frozen=True, kw_only=True)
class Draw:
    """A request for the operators `start` to `start + n_alpha` of one split."""

    split: SplitName = "train"
    n_alpha: int
    n_u: int | None = None
    """None: all that a finite family has for each operator, or one."""
    n_x: int | None = None
    """None: as many as the family has nodes."""
    points: Points = "shared"
    """Fixed nodes for all functions, or independent uniform points for each."""
    seed: int = 0
    start: int = 0
    device: str = "cpu"
    """Where solvers run. Samples come back on the CPU."""
    total: int | None = added(None)
    """How many operators of a finite split are used in all, where that is not every one. They
    must then be a random choice, so a family whose order means something must shuffle."""


class Family(Settings, ABC):
    """Subclass `GeneratedFamily` for a solver, and this class for a finite pool of samples."""

    @abstractmethod
    def problem(self) -> Problem: ...

    @abstractmethod
    def draw(self, request: Draw) -> Samples:
        """Noiseless samples; the core adds any noise.

        An operator's data must not depend on which others are requested, and splits must not
        overlap whatever their seeds. Raise `InputError` for a request that cannot be met.
        """

    def size(self, split: SplitName) -> int | None:
        """How many operators a split holds: None for no limit, 0 if it is not offered."""
        return 0 if split == "ood" else None

    def default_size(self, split: SplitName) -> int | None:
        """How many operators of a finite split are used where the card gives no number.

        Of `ood`, no more are ever tested. The rest are held out, and must be independent draws.
        """
        return self.size(split)

    def for_rollout(self, rollout: Rollout) -> "Family":
        """The family that a card with `rollout` reads. Its targets must have an axis `t`.

        Override this if the family can give more frames than it usually does, the first included.
        """
        return self

    def at_resolution(self, nodes: int) -> "Family":
        """For `test_grids`: the same test functions, with so many nodes along an axis of space."""
        raise InputError("this family has only one resolution")

    def own_resolutions(self) -> Iterable[int]:
        """Those at which the test is scored as well, even without `test_grids`."""
        return ()

    def mesh_triangles(self, nodes: Tensor) -> Tensor | None:
        """For pictures: the corners [K, 3] of the mesh with these nodes [Q, 2], if it is known."""
        return None

    def test_shift(self) -> str | None:
        """How the test split is known to differ from the others. Certificates then decline."""
        return None

    def caveats(self) -> Iterable[str]:
        """What a reader of the leaderboard must know about these data."""
        return ()

    def files(self) -> Iterable[Path]:
        """The files that the samples come from. Their contents identify the data set."""
        return ()

    def expected_digests(self) -> Mapping[Path, str]:
        """The SHA-256 that some of `files` must have. A run checks them before it starts."""
        return {}

    def data_corrections(self, request: Draw) -> Mapping[str, str]:
        """Where a request gets other samples than in an earlier release of this family.

        Each key enters the data set's id, and `mnobench compare` gives its sentence as the reason.
        """
        return {}
