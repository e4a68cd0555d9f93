"""The samples of one card and seed. Runs, exports, checks and users all read data here."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self, get_args

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from mnobench.api import Problem, Samples
from mnobench.api.family import SplitName
from mnobench.data.drawing import Drawer
from mnobench.data.exposure import Exposure
from mnobench.data.folds import Folds
from mnobench.data.noise import noisy
from mnobench.data.split import SplitData
from mnobench.errors import InputError
from mnobench.identity.cache import Cache, default_root
from mnobench.identity.component import Part
from mnobench.identity.dependencies import Dependencies, Survey
from mnobench.identity.watch import Watch
from mnobench.storage.seen import Seen
from mnobench.suite.dataset_spec import DatasetSpec
from mnobench.suite.validation import brief

SPLITS: tuple[SplitName, ...] = get_args(SplitName)
LABELLED: tuple[SplitName, ...] = ("train", "validation")
"""The splits that a model may learn from. Only these get the card's noise and points."""
UNSEEN: tuple[SplitName, ...] = ("test", "holdout", "ood")

shown_holdouts: set[tuple[str, int]] = set()
"""The id and seed of each data set whose hold-out the user's own program has read."""


class Dataset:
    """What `mnobench.dataset` returns. `problem`, `samples` and `loader` are public."""

    def __init__(
        self,
        spec: DatasetSpec,
        seed: int,
        cache: Cache | None,
        watch: Watch | None = None,
        device: str = "cpu",
    ) -> None:
        """`cache` keeps generated samples, and `device` is where solvers run."""
        self.spec, self.seed, self.device = spec, seed, device
        self.watch = watch or Watch(Dependencies(), (), Cache(default_root()))
        self._drawer = Drawer(spec, self.watch, cache)
        self._splits: dict[tuple[SplitName, int | None], SplitData] = {}
        self._kept: Callable[[SplitData], Tensor | None] = lambda _: None
        self.handed_out: set[SplitName] = set()
        """The splits that the user's program has read from this object."""
        self.holdout_seed = seed
        """The seed of the hold-out. It differs if the user's program has read the usual one."""

    @classmethod
    def open(
        cls,
        spec: DatasetSpec,
        seed: int,
        cache: Cache,
        *,
        keep: bool = True,
        parts: Sequence[Part[Any]] = (),
    ) -> Self:
        """Opens a data set with the checks of a run. Without `keep`, samples are not cached.

        `parts` are all the components that will be used, if there are more than the family.
        """
        if spec.card.folds:
            raise InputError(
                f'"{spec.label}" has `folds`, so each of its samples both trains and tests. Only a '
                "run can use it; leave out that key"
            )
        parts = parts or [spec.family]
        watch = Watch(Survey(cache).find(spec.family, parts), parts, cache)
        return cls(spec, seed, watch.checked_cache() if keep else None, watch).vetted()

    def like(self, spec: DatasetSpec) -> "Dataset":
        """The data set of another spec, such as a finer grid, with the same seed and cache."""
        other = Dataset(spec, self.seed, self._drawer.cache, self.watch, self.device)
        other._kept = lambda split: self.split(split.request.split).kept
        return other

    @cached_property
    def folds(self) -> Folds | None:
        return Folds.of(self.spec) if self.spec.card.folds else None

    def learning(self, fold: int | None, *, validates: bool) -> "Dataset":
        """With `folds`: the data of one fold's fit or, with None, of the last fit to all."""
        assert self.folds
        view = Dataset(self.spec, self.seed, self._drawer.cache, self.watch, self.device)
        for name, kept in zip(LABELLED, self.folds.learnt(fold, validates=validates), strict=True):
            view._splits[name, None] = replace(view.split(name), kept=kept)
        return view

    @cached_property
    def failed_samples(self) -> int | None:
        """How many were left out for lack of a solution. None if no claim need mention that.

        Of a solver's samples, those for training, validation and the test are counted.
        """
        failed = self.failures(("test",) if self.folds else (*LABELLED, "test"))
        return failed if failed or self.spec.redraws else None

    def failures(self, names: Sequence[SplitName]) -> int:
        """How many of a solver's operators failed for these splits, or of a file's samples."""
        if not self.spec.redraws:
            return self.spec.family.component.failed_samples()
        return sum(self._drawer.failures(self.split(name).request) for name in names)

    def fails_jointly(self, name: SplitName) -> bool:
        """Whether a split's operators are left out if any of several functions fails.

        Those that remain are then easier than new ones.
        """
        return self.spec.redraws and (self.spec.requests[name].n_u or 1) > 1

    def new_to(self, earlier: Seen) -> "Dataset":
        """This data set with only those test, held-out and ood rows that are new to a model.

        `earlier` is what the model has seen besides the training and validation splits here.
        """
        if self.folds:  # each sample is new to the fit of its fold
            return self
        view = copy(self)
        view._splits = {(name, None): self.split(name) for name in LABELLED}
        view._kept = partial(self._exposure.kept, earlier)
        return view

    def recognises(self, seen: Seen) -> bool:
        """Whether an account shows all samples of this data set that its model has seen.

        A `partial` one does if most of its ids occur here, since the files are then read alike.
        """
        if not (seen.partial and self.spec.family.component.cuts_own_splits()):
            return True
        ids = torch.cat([self.split(name).ids for name in SPLITS]).numpy()
        listed = seen.digests.get("samples", ids[:0])
        return 2 * int(np.isin(listed, ids).sum()) > len(listed)

    @property
    def seen(self) -> Seen:
        """What a model sees by being fitted to this data set."""
        return self._exposure.training

    @cached_property
    def _exposure(self) -> Exposure:
        return Exposure(self.split("train"), self.split("validation"))

    def vetted(self) -> Self:
        if self.fails_jointly("test"):
            raise InputError(
                f'"{self.spec.label}" needs `{"n_u" if self.spec.card.folds else "n_u_test"}: 1` '
                "with `missing: drop`: an operator fails with any of its functions, so the tested "
                "ones would be easier than new ones"
            )
        with self.spec.family.noting_reads():  # it may open its files to tell its size
            request = self.split("train").request
        self._drawer.vet(request)
        return self

    @cached_property
    def id(self) -> str:
        return self.spec.id(self.watch.needs.files)

    @cached_property
    def problem(self) -> Problem:
        """The problem as models see it: its output nodes are those that have training labels."""
        problem, request = self.spec.problem, self.split("train").request
        if request.points == "iid" or request.n_x in (None, problem.v.size):
            return problem
        inputs = self.train.inputs
        return replace(problem, v=problem.v.at(inputs.x[0, 0].double() if inputs.shared else None))

    def samples(self, split: SplitName) -> Samples:
        """Returns all of `train`, `validation`, `holdout`, `test` or `ood`, exactly as a run gets
        it.

        A large split is mapped from disk, and takes no memory of its own.
        """
        return self._offered(split).read(writable=True)

    def loader(
        self, split: SplitName, batch: int = 64, *, shuffle: bool | None = None
    ) -> DataLoader[Samples]:
        """`Samples` of `batch` operators at a time. By default only `train` is shuffled."""
        rows: Any = self._offered(split)
        if not isinstance(batch, int) or isinstance(batch, bool) or batch < 1:
            raise InputError(f"batch: expected a whole number of 1 or more, got {brief(batch)}")
        return DataLoader(
            rows,
            batch_size=batch,
            shuffle=split == "train" if shuffle is None else shuffle,
            collate_fn=Samples.join,
            generator=torch.Generator().manual_seed(self.seed),
        )

    def _offered(self, name: SplitName) -> SplitData:
        if name not in SPLITS or not len(self.split(name)):
            offered = ", ".join(other for other in SPLITS if len(self.split(other)))
            raise InputError(f'"{self.spec.label}" has no split {brief(name)}; it has {offered}')
        self.handed_out.add(name)
        if name == "holdout":
            shown_holdouts.add((self.id, self.seed))
        return self.split(name)

    def split(self, name: SplitName, rows: int | None = None) -> SplitData:
        """A split with `rows` rows, or as many as the card says. A finite family may have fewer."""
        if (name, rows) not in self._splits:
            seed = self.holdout_seed if name == "holdout" else self.seed
            request = replace(self.spec.request(name, seed, rows), device=self.device)
            noise = self.with_noise if name in LABELLED and self.spec.card.noise_proxy else None
            split = SplitData(request, self._drawer, noise)
            self._splits[name, rows] = self._only_new(split) if name in UNSEEN else split
        return self._splits[name, rows]

    def _only_new(self, split: SplitData) -> SplitData:
        return replace(split, kept=self._kept(split)) if len(split) else split

    def held_out(self, rows: int | None = None, *, start: int = 0, ood: bool = False) -> SplitData:
        """The hold-out split, or the one for `ood`. Only a generated family allows a `start`."""
        spec, seed = self.spec, self.holdout_seed
        request = spec.ood_holdout(seed, rows) if ood else spec.request("holdout", seed, rows)
        if start:
            endless = spec.generated and spec.family.component.size(request.split) is None
            request = replace(request, start=start, n_alpha=request.n_alpha * endless)
        return self._only_new(SplitData(replace(request, device=self.device), self._drawer))

    def costs(self) -> dict[str, float | None]:
        """The CPU seconds to solve for one function, and to choose the training operators."""
        train, chosen = self.split("train").request, self.spec.card.choose != "random"
        timed = self.device == "cpu"  # a GPU works while the CPU's clock stands still
        return {
            "solver": self._drawer.solver_seconds(self.split("test").request) if timed else None,
            "choosing": self._drawer.choice(train.seed, self.device)["seconds"] if chosen else None,
        }

    def with_noise(self, samples: Samples) -> Samples:
        return noisy(samples, self.spec.card, self.seed)

    @property
    def train(self) -> Samples:
        return self.split("train").dense()

    @property
    def validation(self) -> Samples:
        return self.split("validation").dense()

    def drop_altered(self) -> bool:
        """Drops the training or validation samples if a plugin wrote to them. Returns whether it
        did."""
        return sum(self.split(name).drop_altered() for name in LABELLED) > 0

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name} {len(self.split(name)):,}" for name in SPLITS)
        return f"<data set {self.spec.label}, seed {self.seed}; {self.spec.problem.unit}s: {sizes}>"
