"""Resolves the `datasets` of a suite: cards, overrides, sweeps and the size of each split."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, is_dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

from mnobench.api import Draw, Family, GeneratedFamily, Problem, Recipe
from mnobench.api.family import SplitName
from mnobench.errors import InputError, MnobenchError
from mnobench.identity.component import Part
from mnobench.identity.digests import digest
from mnobench.isolation import isolated
from mnobench.registry import Registry
from mnobench.suite.budgets import overruled
from mnobench.suite.configure import configure
from mnobench.suite.document import read_yaml, refuse_data_file
from mnobench.suite.resolutions import require_same_functions
from mnobench.suite.rollouts import Cutter
from mnobench.suite.schema import SWEEPS, Card
from mnobench.suite.validation import Place, brief, merge, tidy, validate

MAX_SWEEP = 1000

# Operators and functions for each, where a family has no limit and the card is silent. Only
# operators count towards a certificate, so the hold-out spends its samples on them.
_DEFAULT_SIZES: dict[SplitName, tuple[int, int]] = {
    "train": (256, 16),
    "validation": (128, 4),
    "holdout": (4096, 1),
    "test": (2048, 2),
    "ood": (512, 2),
}
_OOD_HOLDOUT = 1024  # errors are large there, so fewer operators make a tight certificate


@dataclass(frozen=True, kw_only=True)
class DatasetSpec:
    """A card with its family set up."""

    label: str
    card: Card
    family: Part[Family]
    problem: Problem
    """As it is scored, which on a card with `rollout` is not as the family states it."""
    place: Place
    cutter: Cutter | None = None
    finer: Mapping[int, tuple[Part[Family], Problem]] = field(default_factory=dict)
    """The family and its problem at each further resolution of the test."""

    @property
    def resolutions(self) -> dict[int, "DatasetSpec"]:
        return {
            nodes: replace(self, family=family, problem=problem, finer={})
            for nodes, (family, problem) in self.finer.items()
        }

    @property
    def source(self) -> Problem:
        """The problem that the family's own samples belong to."""
        return self.cutter.source if self.cutter else self.problem

    def caveats(self) -> list[str]:
        return [*self.family.component.caveats(), *(self.cutter.caveats() if self.cutter else ())]

    def cut_short(self, split: SplitName) -> str | None:
        """Why the trajectories of a split say nothing of a whole rollout."""
        if self.cutter is None or (steps := self.cutter.steps)[split] == steps["test"]:
            return None
        return (
            f"needs {split} trajectories of the whole horizon of {steps['test']:,} steps, and they "
            f"have {steps[split]:,}"
        )

    @property
    def names(self) -> tuple[str, str]:
        """Its label, and the name that it shares with the other points of its sweep."""
        return self.label, str(self.card.name)

    @property
    def generated(self) -> bool:
        return isinstance(self.family.component, GeneratedFamily)

    @cached_property
    def corrections(self) -> dict[str, str]:
        """Where its samples are not those that an earlier release gave the same card."""
        family = self.family.component
        requests = (self.request(split, 0) for split in get_args(SplitName))
        found = (family.data_corrections(replace(r, total=r.n_alpha)) for r in requests)
        return {key: sentence for some in found for key, sentence in some.items()}

    def id(self, files: tuple[tuple[str, str], ...]) -> str:
        """Names the data by their description, so that it is the same on every machine."""
        card = self.card
        requests = [self.request(s, 0) for s in ("train", "validation", "holdout", "test")]
        noise = (card.noise, card.outliers, card.outlier_size) if card.outliers else card.noise
        described = (card.family, card.settings, card.revision, noise, requests, files)
        return digest(*described, *sorted(self.corrections), *filter(None, [card.rollout]))

    def request(self, split: SplitName, seed: int, n_alpha: int | None = None) -> Draw:
        """All of one split. Test operators are the same for every seed."""
        card, available = self.card, self.family.component.size(split)
        operators, functions = {
            "train": (card.n_alpha, card.n_u),
            "validation": (card.n_validation, 1 if card.rollout and available is None else None),
            "holdout": (card.n_holdout, None),
            "test": (card.n_test, card.n_u_test),
            "ood": (card.n_test and min(card.n_test, _DEFAULT_SIZES["ood"][0]), card.n_u_test),
        }[split]
        operators = n_alpha or operators
        if available is None:
            operators = operators or _DEFAULT_SIZES[split][0]
            functions = functions or _DEFAULT_SIZES[split][1]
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
        """Operators of the shifted distribution that are not in its test."""
        tested, available = self.request("ood", seed), self.family.component.size("ood")
        if available is not None:
            rest = available - tested.n_alpha
            return replace(tested, start=tested.n_alpha, n_alpha=min(n_alpha or rest, rest))
        usual = self.request("holdout", seed).n_alpha
        own = tested.seed | 1 + seed % (2**32 - 1)  # never the test's
        return replace(tested, n_alpha=n_alpha or min(usual, _OOD_HOLDOUT), n_u=1, seed=own)


@dataclass(frozen=True, kw_only=True)
class CardSweep:
    """An entry of `datasets` with the keys of its card filled in."""

    keys: dict[str, Any]
    values: dict[str, list[Any]]
    """The keys that hold a list."""
    place: Place
    settings_place: Place

    @property
    def size(self) -> int:
        return math.prod(map(len, self.values.values()))


def read_card(registry: Registry, name: str, place: Place) -> tuple[dict[str, Any], Place]:
    """The keys of a shipped card or of a card file. A family without a card gets a bare one."""
    if name.lower().endswith((".yaml", ".yml")):
        file: Any = place.path(name)
        with place.blamed():
            data = read_yaml(file)
    elif registry.has("family", name) and not registry.has("dataset", name):
        with place.blamed():
            family = registry.find("family", name).name
        return {"name": family, "family": family}, place
    else:
        with place.blamed():
            refuse_data_file(name)
            file = registry.find("dataset", name).file
        data = read_yaml(file)
    home = Place(str(file), Path(str(file)).parent)
    keys = tidy(Card, data, home)
    keys["name"] = keys.get("name") or Path(str(file)).stem
    if keys.get("card") or not isinstance(keys.get("family"), str):
        raise home.error("a card needs a `family`, and cannot build on another `card`")
    # A fault in these must be laid to the card, and not to the suite that uses it.
    values = _swept(keys, home)
    card = validate(Card, keys | {key: items[0] for key, items in values.items()}, home)
    validate(Recipe, card.training, home / "training")
    return _tidy_groups(registry, keys, keys["family"], home), home


def _tidy_groups(
    registry: Registry, keys: dict[str, Any], family: Any, place: Place
) -> dict[str, Any]:
    """Keys in one spelling, so that they merge, and paths that start from this file's folder."""
    groups = {"training": tidy(Recipe, keys.get("training"), place / "training")}
    if isinstance(family, str):
        with (place / "family").blamed(), isolated():
            family = registry.find("family", family).load()
    if isinstance(family, type) and is_dataclass(family):
        groups["settings"] = tidy(family, keys.get("settings"), place / "settings")
    return keys | groups


def _swept(keys: dict[str, Any], place: Place) -> dict[str, list[Any]]:
    values = {
        key: tidy(list[Any], keys[key], place / key)
        for key in SWEEPS
        if isinstance(keys.get(key), list | tuple | range)
    }
    if not 0 < math.prod(map(len, values.values())) <= MAX_SWEEP:
        raise place.error(f"a sweep over {', '.join(values)} must have 1 to {MAX_SWEEP:,} points")
    return values


def read_sweep(registry: Registry, keys: dict[str, Any], place: Place) -> CardSweep:
    settings_place = place
    base = keys.get("card") or (None if keys.get("family") is not None else keys.get("name"))
    if base is not None:
        if not isinstance(base, str):
            raise place.error(f"expected the name of a card, got {brief(base)}")
        card, home = read_card(registry, base, place)
        family = card["family"] if keys.get("family") is None else keys["family"]
        own = _tidy_groups(registry, keys, family, place) | {"card": None, "family": family}
        own["name"] = (keys.get("card") and keys.get("name")) or card["name"]
        settings_place = place if own.get("settings") else home
        kept = overruled(card.get("training"), own["training"] or {}, place / "training")
        keys = merge(card | {"training": kept}, own)
    if keys.get("family") is None:
        raise place.error("expected the name of a card, or a `family`")
    return CardSweep(
        keys=keys, values=_swept(keys, place), place=place, settings_place=settings_place
    )


def resolve_datasets(registry: Registry, sweep: CardSweep) -> Iterator[DatasetSpec]:
    """The data sets of one entry of a suite: one for each point of its sweep."""
    cards = [
        validate(Card, sweep.keys | dict(zip(sweep.values, point, strict=True)), sweep.place)
        for point in itertools.product(*sweep.values.values())
    ]
    family = configure(registry, "family", cards[0].family, cards[0].settings, sweep.settings_place)
    settings, rollout, cutter = family.settings, cards[0].rollout, None
    with (sweep.settings_place / "settings").blamed(), _setting_up(family):
        if rollout:
            family = replace(family, component=family.component.for_rollout(rollout))
        problem = _problem(family)
    with sweep.place.blamed():
        problem = _with_groups(problem, cards[0])
    if rollout:
        with (sweep.place / "rollout").blamed(), _setting_up(family):
            cutter = Cutter.plan(family.component, problem, rollout)
        problem = cutter.problem
    with (sweep.place / "test_grids").blamed(), _setting_up(family):
        finer = {} if rollout else _finer(family, problem, cards[0].test_grids or ())
    varied = [key for key, values in sweep.values.items() if len(values) > 1]
    for card in cards:
        point = ",".join(f"{key}={getattr(card, key)}" for key in varied)
        name = card.name or family.name
        dataset = DatasetSpec(
            label=f"{name}[{point}]" if point else name,
            card=replace(card, name=name, family=family.name, settings=settings),
            family=family,
            problem=problem,
            place=sweep.place,
            cutter=cutter,
            finer=finer,
        )
        with sweep.place.blamed():
            _check_sizes(dataset)
        yield dataset


@contextmanager
def _setting_up(family: Part[Family]) -> Iterator[None]:
    try:
        with isolated(), family.noting_reads():
            yield
    except MnobenchError:
        raise
    except (Exception, SystemExit) as error:  # a size beyond all memory, or a fault in a plugin
        reason = f"{type(error).__name__}: {error}".splitlines()[0]
        raise InputError(f'the family "{family.name}" cannot be set up: {reason}') from error


def _problem(family: Part[Family]) -> Problem:
    if not isinstance(problem := family.component.problem(), Problem):
        raise InputError(f'`problem` of the family "{family.name}" must return a Problem')
    return replace(problem, rollout=None)  # an export has it, but only a card can ask for it


def _finer(
    family: Part[Family], problem: Problem, grids: Iterable[int]
) -> dict[int, tuple[Part[Family], Problem]]:
    found = {}
    for nodes in sorted({*grids, *family.component.own_resolutions()}):
        try:
            part = replace(family, component=family.component.at_resolution(nodes))
        except ValueError as error:
            raise InputError(f"at {nodes:,} nodes: {error}") from None
        found[nodes] = part, _problem(part)
        if family.foreign:
            require_same_functions(family.component, problem, part.component, found[nodes][1])
    return found


def _with_groups(problem: Problem, card: Card) -> Problem:
    """The card's groups replace the family's."""
    if card.groups is not None:
        problem = replace(problem, groups=card.groups or None)
    names = problem.alpha.names
    for group, intervals in (problem.groups or {}).items():
        if unknown := [name for name in intervals if name not in names]:
            known = f"It has {', '.join(names[:20])}" if names else "There is only one operator"
            raise InputError(f'groups.{group}: alpha has no parameter "{unknown[0]}". {known}')
    return problem


def _check_sizes(dataset: DatasetSpec) -> None:
    family, card, v = dataset.family.component, dataset.card, dataset.problem.v
    available = family.size("train")
    if available is not None and (card.n_alpha or 0) > available:
        raise InputError(
            f"n_alpha is {card.n_alpha}, but there are {available} training {dataset.problem.unit}s"
        )
    for split in ("train", "validation", "test"):
        if family.size(split) == 0:
            raise InputError(f"the {split} split is empty")
    if (v.most or v.areas) and (card.n_x or card.points != "shared"):
        raise InputError(
            "n_x, points: a mesh is used whole. `training.batch_n_x` limits the points of a step"
        )
    free_points = len(v.axes) == 1 and dataset.generated and not getattr(family, "nodes_only", True)
    bounded = card.points == "shared" and v.points is not None and not free_points
    if bounded and (card.n_x or 0) > v.size:
        raise InputError(f"n_x is {card.n_x}, but the targets have only {v.size} points")
