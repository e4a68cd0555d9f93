"""A family of operators: the source of a data set's samples."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

import torch
from torch import Tensor

from mnobench.api.data import Inputs, Samples
from mnobench.api.marks import Marks
from mnobench.api.rollout import Input, Rollout
from mnobench.api.settings import Settings, added
from mnobench.api.space import Problem
from mnobench.errors import InputError, NotApplicable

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
    """Set if the card uses only so many operators of a finite split. Those must be a random
    choice, so a family whose samples are stored in a meaningful order must shuffle them."""


@dataclass(frozen=True, kw_only=True)
class MissingFile:
    """Data that a family needs, and that are not on this machine."""

    advice: str
    """What is missing, and how to get it."""
    fetch: Callable[[], None] | None = None
    """Downloads it. None if the user must."""


class Family(Settings, ABC):
    """A source of samples of G[alpha][u](x). If yours is a solver, subclass `GeneratedFamily`.

    Subclass this class to read a fixed set of samples. Write it as a frozen, keyword-only
    dataclass, whose fields are the settings that a card can change, and define:
    - `problem`, which describes the domains and grids. It is called often, so keep it cheap.
    - `draw`, which returns some operators of one split. The harness asks for a split in pieces, in
      any order and from several processes, and caches them.
    - `size`, which says how many operators each split has.
    - `files`, if it reads any, so that a changed file gives a new data set.

    There are five splits. Models are fitted to "train" and tuned on "validation". Certificates are
    computed on "holdout", and errors on "test" and on the optional, shifted "ood".

    Certificates assume that operators are independent draws, and that the hold-out comes from the
    same distribution as the test. If that is false, say so with `Problem.iid_operators` or
    `test_shift`, and they will decline.
    """

    reader_revision: ClassVar[int | None] = None
    """For the families that read users' files. It enters the data set's id, and rises whenever the
    same card and files give other samples or splits."""

    @abstractmethod
    def problem(self) -> Problem:
        """The spaces of alpha, u and the output. They must not depend on a request."""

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

        For "ood" it is also the most that are tested. Any further ones serve as the hold-out of
        the shifted distribution, and must be independent draws.
        """
        return self.size(split)

    def for_rollout(self, rollout: Rollout) -> "Family":
        """The family that a card with `rollout` reads. Its targets must have an axis `t`.

        Override this if the family can give more frames than it usually does, the first included.
        """
        return self

    def for_folds(self) -> "Family":
        """The family that a card with `folds` reads. Its training split has all samples."""
        raise InputError("this family has splits of its own")

    def related_rows(self, request: Draw) -> Tensor:
        """For `folds`: a label [A] for each row. Rows with equal labels stay in one fold."""
        return torch.arange(request.n_alpha)

    def failed_samples(self) -> int:
        """How many samples of its files are left out, because they lack values."""
        return 0

    def rollout_input(self) -> Input | None:
        """What u is, for a card whose `rollout` does not say. None if y starts with a copy of u."""
        return None

    def at_resolution(self, nodes: int) -> "Family":
        """For `test_grids`: the same test functions, with so many nodes along an axis of space."""
        raise InputError("this family has only one resolution")

    def main_resolution(self) -> int | None:
        """The `nodes` for which `at_resolution` gives the usual test, if there are any."""
        return None

    def own_resolutions(self) -> Iterable[int]:
        """Further resolutions at which the test is always scored, even without `test_grids`."""
        return ()

    def coarse_solve(self, inputs: Inputs, coarsen: float) -> Tensor:
        """For the entry `solver`: [A, U, Q, C] at `inputs.x`, from the values at the sensors alone.

        Use about `coarsen` times fewer nodes along each axis, and as many times fewer steps, than
        the solver of the data. `inputs.x` are all nodes of `problem().v`. On meshes they are those
        of one operator, without padding.
        """
        raise NotApplicable("needs a family with the method `coarse_solve`")

    def coarse_rollout(self, inputs: Inputs, coarsen: float, steps: int) -> Tensor | None:
        """As `coarse_solve`, but the `steps` frames after a later state `inputs.u`.

        With None, a rollout is solved from its first frame, whatever its `history` is.
        """
        return None

    def residual(self, inputs: Inputs, y: Tensor) -> Tensor:
        """[A, U]: how far outputs y [A, U, Q, C] are from obeying the equation, on their own grid.

        Scale it so that it is 1 for a prediction that does nothing: zero, or a state that never
        changes. As a training loss it must be differentiable in y. In a rollout, y has one or more
        frames of S nodes, and the frame before them is `inputs.u[:, :, -S:, :C]`.
        """
        raise NotApplicable("needs a family that states its residual")

    def conserved(self, inputs: Inputs, y: Tensor) -> tuple[Tensor, Tensor]:
        """The densities of K conserved quantities: in each frame of y, and as the inputs fix them.

        They are [A, U, T, S, K] and [A, U, 1, S', K], and their means over the nodes should be
        equal. Rollouts are given as for `residual`.
        """
        raise NotApplicable("needs a family that states a conserved quantity")

    def mesh_triangles(self, nodes: Tensor) -> Tensor | None:
        """For pictures: the corners [K, 3] of the mesh with these nodes [Q, 2], if it is known."""
        return None

    def test_shift(self) -> str | None:
        """How the test split is known to differ from the others. Certificates then decline."""
        return None

    def caveats(self) -> Iterable[str]:
        """Warnings about these data, which the leaderboard shows."""
        return ()

    def files(self) -> Iterable[Path]:
        """The files that the samples come from. Their contents identify the data set."""
        return ()

    def file_label(self, path: Path) -> str:
        """What the data set's id calls one of `files`. It must include any folder that matters."""
        return path.name

    def cuts_own_splits(self) -> bool:
        """Whether mnobench divides the files, so that a model from elsewhere may not know how."""
        return False

    def marks(self, request: Draw, files: Mapping[Path, str], *, related: bool) -> Marks | None:
        """For the families that read users' files: what identifies the rows of a request.

        `files` has the digest of each file. With `related`, a row also gets the marks of all
        samples that belong together with it. Other families are known by what they `draw`.
        """
        return None

    def expected_digests(self) -> Mapping[Path, str]:
        """The SHA-256 that some of `files` must have, or their MD5 as `md5:DIGITS`. A run checks
        them before it starts."""
        return {}

    def missing_files(self) -> Iterable[MissingFile]:
        """What must be fetched before any other method works. This one must not use the network.

        Only a run and `mnobench data fetch` download. They build the family anew afterwards.
        """
        return ()

    def target_minimum(self) -> float | None:
        """The value that the data's authors subtract from targets before they score, if any."""
        return None
