"""A data set after its card has been resolved: its family, its task and its split sizes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import get_args

from mnobench.api import Draw, Family, GeneratedFamily, Named, Problem
from mnobench.api.family import SplitName
from mnobench.identity.component import Part
from mnobench.identity.digests import digest
from mnobench.suite.schema import Card
from mnobench.suite.sweeps import Point
from mnobench.suite.validation import Place
from mnobench.tasks.base import Sampling

# The default (operators, functions for each) of generated data. A certificate tightens only with
# the number of operators, so the hold-out has one function for each.
_DEFAULT_SIZES: dict[SplitName, tuple[int, int]] = {
    "train": (256, 16),
    "validation": (128, 4),
    "holdout": (4096, 1),
    "test": (2048, 2),
    "ood": (512, 2),
}
_OOD_HOLDOUT = 1024  # errors are large there, so fewer operators make a tight certificate


def is_generated(family: Part[Family]) -> bool:
    """Whether a family is a solver, or is made of solvers."""
    inner = [part for part in family.members if part.kind == "family"]
    return all(isinstance(part.component, GeneratedFamily) for part in inner or [family])


@dataclass(frozen=True, kw_only=True)
class DatasetSpec:
    """A card with its family set up."""

    label: str
    card: Card
    family: Part[Family]
    source: Problem
    """The problem as the family states it."""
    problem: Problem
    """The problem that is scored. Tasks and `choose` change it from `source`."""
    place: Place
    point: Point | None = None
    """Its point in a sweep, if the sweep varies anything other than sizes and noise."""
    samplings: tuple[Sampling, ...] = ()
    """What each of the card's tasks does to the family's samples, in order."""
    finer: Mapping[int, tuple[Part[Family], Problem]] = field(default_factory=dict)
    """The family and its problem at each further test resolution, by number of nodes."""
    _ids: dict[object, str] = field(default_factory=dict, init=False, compare=False, repr=False)

    @property
    def resolutions(self) -> dict[int, "DatasetSpec"]:
        found = {}
        for nodes, (family, source) in self.finer.items():
            problem = reduce(lambda own, sampling: sampling.problem(own), self.samplings, source)
            found[nodes] = replace(self, family=family, source=source, problem=problem, finer={})
        return found

    @property
    def task(self) -> list[object]:
        """The card's keys that transform the family's samples, for ids and cache keys."""
        folds = [("folds", self.card.folds)] if self.card.folds else []
        return [*(sampling.identity(self.card) for sampling in self.samplings), *folds]

    @property
    def redraws(self) -> bool:
        """Whether a solver's failures are left out, and other operators drawn in their place."""
        family = self.family.component
        return isinstance(family, GeneratedFamily) and family.missing == "drop"

    @property
    def pool(self) -> int:
        """The number of operators that `choose` picks from."""
        available = self.family.component.size("train")
        usual = max(1024, 4 * self.request("train", 0).n_alpha)
        return min(self.card.n_pool or available or usual, available or 10**9)

    def unlike_test(self, split: SplitName) -> str | None:
        """Why the errors on a split do not stand for those on the test, if they do not."""
        return next(filter(None, (each.unlike_test(split) for each in self.samplings)), None)

    @property
    def names(self) -> tuple[str, str]:
        """The names that select it in a model's `datasets`: its label, and its sweep's name."""
        return self.label, str(self.card.name)

    @property
    def named_family(self) -> Named[Family]:
        """The family as a setting of another component."""
        named: Named[Family] = Named(Family, self.family.name)
        named.written = {"family": self.family.name, "settings": self.card.settings}
        named.place, named.part = self.place, self.family
        return named

    @property
    def generated(self) -> bool:
        return is_generated(self.family)

    @property
    def endless(self) -> bool:
        """Whether more held-out samples can be drawn."""
        return self.family.component.size("holdout") is None

    @cached_property
    def requests(self) -> dict[SplitName, Draw]:
        """The request for each whole split, with the seed 0."""
        return {split: self.request(split, 0) for split in get_args(SplitName)}

    def id(self, files: tuple[tuple[str, str], ...]) -> str:
        """A digest of the data's description, which is the same on every machine.

        `files` are the name and the digest of each data file.
        """
        if files in self._ids:
            return self._ids[files]
        card = self.card
        requests = [self.requests[s] for s in ("train", "validation", "holdout", "test")]
        noise = (card.noise, card.outliers, card.outlier_size) if card.outliers else card.noise
        chosen = [(card.choose, self.pool)] if card.choose != "random" else []
        members = [
            (part.name, part.settings)
            for part in self.family.members
            if part.kind == "family" or part.foreign
        ]
        described = (card.family, card.settings, card.revision, noise, requests, files)
        reader = filter(None, [self.family.component.reader_revision])
        self._ids[files] = digest(*described, *reader, *self.task, *chosen, *members)
        return self._ids[files]

    def request(self, split: SplitName, seed: int, n_alpha: int | None = None) -> Draw:
        """The request for a whole split. Test operators are the same for every seed."""
        if not self.card.folds or split == "ood":
            return self._request(split, seed, n_alpha)
        every = self._request("train", 0)  # which `Dataset` divides
        if split in ("train", "validation"):
            return every
        return replace(every, n_alpha=every.n_alpha * (split == "test"), n_x=None, points="shared")

    def _request(self, split: SplitName, seed: int, n_alpha: int | None = None) -> Draw:
        card, available = self.card, self.family.component.size(split)
        checked = next(filter(None, (each.validation_functions for each in self.samplings)), None)
        operators, functions = {
            "train": (card.n_alpha, card.n_u),
            "validation": (card.n_validation, checked if available is None else None),
            "holdout": (card.n_holdout, None),
            "test": (card.n_test, card.n_u_test),
            "ood": (card.n_test and min(card.n_test, _DEFAULT_SIZES["ood"][0]), card.n_u_test),
        }[split]
        operators = n_alpha or operators
        if available is None:
            operators = operators or _DEFAULT_SIZES[split][0]
            # An operator fails with any of its functions, so a test has as many as a hold-out.
            single = self.source.parametric or (self.redraws and split in ("test", "ood"))
            functions = functions or (1 if single else _DEFAULT_SIZES[split][1])
        else:
            default = self.family.component.default_size(split) or available
            operators = min(operators or default, default if split == "ood" else available)
        labelled = split in ("train", "validation")
        return Draw(
            split=split,
            n_alpha=operators,
            n_u=functions,
            n_x=card.n_x if labelled else None,
            points=card.points if labelled else "shared",
            seed=card.seed << 32 | (0 if split in ("test", "ood") else seed),
        )

    def ood_holdout(self, seed: int, n_alpha: int | None = None) -> Draw:
        """The request for out-of-distribution operators that are not in the `ood` test."""
        tested, available = self.request("ood", seed), self.family.component.size("ood")
        if available is not None:
            rest = available - tested.n_alpha
            return replace(tested, start=tested.n_alpha, n_alpha=min(n_alpha or rest, rest))
        usual = self.request("holdout", seed).n_alpha
        own = tested.seed | 1 + seed % (2**32 - 1)  # never the test's
        return replace(tested, n_alpha=n_alpha or min(usual, _OOD_HOLDOUT), n_u=1, seed=own)
