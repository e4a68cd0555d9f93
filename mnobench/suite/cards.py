"""Reads an entry of a suite's `datasets`, and merges it with the card that it starts from."""

from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Any

from mnobench.api import Family, Recipe
from mnobench.registry import Registry
from mnobench.suite.budgets import overruled
from mnobench.suite.document import read_yaml, refuse_data_file
from mnobench.suite.reuse import load, once_per_plan
from mnobench.suite.schema import SWEEPS, Card
from mnobench.suite.sweeps import Sweep
from mnobench.suite.validation import Paths, Place, brief, merge, spelling, tidy, validate


@dataclass(frozen=True, kw_only=True)
class CardSweep(Sweep):
    """An entry of `datasets`, merged with the card that it starts from."""

    settings_place: Place
    standalone: dict[str, Any]
    """The entry as it was written, or merged with its card if that is a file."""


def _is_file(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def read_card(registry: Registry, name: str, place: Place) -> tuple[dict[str, Any], Place]:
    """The keys of a shipped card or of a card file. A family's name gives a card of defaults."""
    if _is_file(name):
        file: Any = place.path(name)
        with place.blamed():
            _read_once(file)  # a file that cannot be read is reported at the entry that names it
    elif registry.has("family", name) and not registry.has("dataset", name):
        with place.blamed():
            family = registry.find("family", name).name
        return {"name": family, "family": family}, place
    else:
        with place.blamed():
            refuse_data_file(name)
            file = registry.find("dataset", name).file
    return _checked_card(registry, file, place.paths if _is_file(name) else None)


_read_once = once_per_plan(read_yaml)


@once_per_plan
def _checked_card(
    registry: Registry, file: Any, paths: Paths | None
) -> tuple[dict[str, Any], Place]:
    home = Place(str(file), Path(str(file)).parent, paths=paths)
    data = _read_once(file)
    if isinstance(data, dict) and "datasets" in map(spelling, data):
        raise home.error(
            "this file is a suite, but a single data set is expected here. Put one entry of its "
            "`datasets` in a file of its own, and name that file both here and in the suite."
        )
    keys = tidy(Card, data, home)
    keys["name"] = keys.get("name") or Path(str(file)).stem
    if keys.get("card") or not isinstance(keys.get("family"), str):
        raise home.error("a card needs a `family`, and cannot build on another `card`")
    # Validate now, so that an error names the card's file and not the suite that uses it.
    keys = _tidy_groups(registry, keys, keys["family"], home)
    card = validate(Card, next(_swept(registry, keys, home).points()).keys, home)
    validate(Recipe, card.training, home / "training")
    return keys, home


def _tidy_groups(
    registry: Registry, keys: dict[str, Any], family: Any, place: Place
) -> dict[str, Any]:
    """Normalise the keys of `settings` and `training` for merging, and make paths absolute."""
    groups = {"training": tidy(Recipe, keys.get("training"), place / "training")}
    if family := _family_class(registry, family, place):
        groups["settings"] = tidy(family, keys.get("settings"), place / "settings")
    return keys | groups


def _family_class(registry: Registry, family: Any, place: Place) -> type | None:
    if isinstance(family, str):
        with (place / "family").blamed():
            family = load(registry.find("family", family))
    return family if isinstance(family, type) and is_dataclass(family) else None


def _swept(registry: Registry, keys: dict[str, Any], place: Place) -> Sweep:
    family = keys["family"]
    kind = type(family) if isinstance(family, Family) else _family_class(registry, family, place)
    return Sweep.read(keys, Card, kind, SWEEPS, place)


def read_sweep(registry: Registry, keys: dict[str, Any], place: Place) -> CardSweep:
    settings_place, standalone = place, keys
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
        standalone = keys if _is_file(base) else standalone
    if keys.get("family") is None:
        raise place.error("expected the name of a card, or a `family`")
    sweep = _swept(registry, keys, place)
    return CardSweep(**vars(sweep), settings_place=settings_place, standalone=standalone)
