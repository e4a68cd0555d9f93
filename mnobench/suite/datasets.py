"""Resolves the `datasets` of a suite: cards, overrides, sweeps and the size of each split."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mnobench.api import Draw, Family, GeneratedFamily, Problem, Split
from mnobench.errors import InputError
from mnobench.registry import Registry
from mnobench.suite.document import read_yaml
from mnobench.suite.parts import Part, configure
from mnobench.suite.schema import SWEEPS, Card
from mnobench.suite.validation import Place, tidy, validate

MAX_SWEEP = 1000

# Operators and functions for each, where a family has no limit and the card is silent. Only
# operators count towards a certificate, so the hold-out spends its samples on them.
_DEFAULT_SIZES: dict[Split, tuple[int, int]] = {
    "train": (256, 16),
    "validation": (128, 4),
    "holdout": (4096, 1),
    "test": (2048, 2),
    "ood": (512, 2),
}


@dataclass(frozen=True, kw_only=True)
class Dataset:
    label: str
    card: Card
    family: Part[Family]
    problem: Problem
    place: Place

    @property
    def generated(self) -> bool:
        return isinstance(self.family.component, GeneratedFamily)

    def request(self, split: Split, seed: int, n_alpha: int | None = None) -> Draw:
        """All of one split. Test operators are the same for every seed."""
        card, available = self.card, self.family.component.size(split)
        operators, functions = {
            "train": (card.n_alpha, card.n_u),
            "validation": (card.n_validation, None),
            "holdout": (card.n_holdout, None),
            "test": (card.n_test, card.n_u_test),
            "ood": (card.n_test and min(card.n_test, _DEFAULT_SIZES["ood"][0]), card.n_u_test),
        }[split]
        operators = n_alpha or operators
        if available is None:
            operators = operators or _DEFAULT_SIZES[split][0]
            functions = functions or _DEFAULT_SIZES[split][1]
        else:
            operators = min(operators or available, available)
        labelled = split in ("train", "validation")
        return Draw(
            split=split,
            n_alpha=operators,
            n_u=functions,
            n_x=card.n_x if labelled else None,
            points=card.points if labelled else "shared",
            seed=card.seed << 32 | (0 if split in ("test", "ood") else seed),
        )


def read_card(registry: Registry, name: str, place: Place) -> dict[str, Any]:
    """The keys of a shipped card or of a card file. A family without a card gets a bare one."""
    if name.lower().endswith((".yaml", ".yml")):
        file: Any = place.folder / name
    elif registry.has("family", name) and not registry.has("dataset", name):
        return {"name": name.lower(), "family": name}
    else:
        with place.blamed():
            file = registry.find("dataset", name).file
    home = Place(str(file), Path(str(file)).parent)
    keys = {"name": Path(str(file)).stem} | tidy(Card, read_yaml(file), home)
    if keys.get("card") or not isinstance(keys.get("family"), str):
        raise home.error("a card needs a `family`, and cannot build on another `card`")
    with (home / "family").blamed():
        family = registry.find("family", keys["family"]).load()
    # Paths in a card start from its own folder, wherever the suite is.
    return keys | {"settings": tidy(family, keys.get("settings"), home / "settings")}


def resolve_datasets(registry: Registry, keys: dict[str, Any], place: Place) -> Iterator[Dataset]:
    """The data sets of one entry of a suite: several if it is a sweep."""
    base = keys.get("card") or (None if "family" in keys else keys.get("name"))
    if base is not None:
        card = read_card(registry, str(base), place)
        merged = {
            key: {**card.get(key, {}), **keys[key]}
            for key in ("settings", "training")
            if isinstance(keys.get(key), Mapping)
        }
        name = {} if keys.get("card") else {"name": card["name"]}
        keys = card | keys | merged | name | {"card": None}
    if keys.get("family") is None:
        raise place.error("expected the name of a card, or a `family`")

    sweeps = {key: keys[key] for key in SWEEPS if isinstance(keys.get(key), list | tuple | range)}
    if not 0 < math.prod(map(len, sweeps.values())) <= MAX_SWEEP:
        raise place.error(f"a sweep over {', '.join(sweeps)} must have 1 to {MAX_SWEEP} points")
    cards = [
        validate(Card, keys | dict(zip(sweeps, values, strict=True)), place)
        for values in itertools.product(*sweeps.values())
    ]
    family = configure(registry, "family", cards[0].family, cards[0].settings, place)
    with (place / "settings").blamed():
        problem = family.component.problem()
    for card_ in cards:
        swept = ",".join(f"{key}={getattr(card_, key)}" for key in sweeps if len(sweeps[key]) > 1)
        name_ = card_.name or family.name
        dataset = Dataset(
            label=f"{name_}[{swept}]" if swept else name_,
            card=replace(card_, name=name_, family=family.name, settings=family.settings),
            family=family,
            problem=problem,
            place=place,
        )
        with place.blamed():
            _check_sizes(dataset)
        yield dataset


def _check_sizes(dataset: Dataset) -> None:
    family, card, v = dataset.family.component, dataset.card, dataset.problem.v
    available = family.size("train")
    if available is not None and (card.n_alpha or 0) > available:
        raise InputError(
            f"n_alpha is {card.n_alpha}, but there are {available} training {dataset.problem.unit}s"
        )
    for split in ("train", "validation", "test"):
        if family.size(split) == 0:
            raise InputError(f"the {split} split is empty")
    free_points = len(v.axes) == 1 and dataset.generated and not getattr(family, "nodes_only", True)
    bounded = card.points == "shared" and v.points is not None and not free_points
    if bounded and (card.n_x or 0) > v.size:
        raise InputError(f"n_x is {card.n_x}, but the targets have only {v.size} points")
