"""Makes sure that the files of a plan's data sets are there, before any of them is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from mnobench.api.family import Family, MissingFile
from mnobench.errors import MissingData
from mnobench.identity.component import Part
from mnobench.registry import Registry
from mnobench.suite.cards import CardSweep
from mnobench.suite.configure import configure
from mnobench.suite.datasets import setting_up
from mnobench.suite.schema import Card
from mnobench.suite.validation import validate


@dataclass(frozen=True)
class Unopened:
    """An entry of `datasets` whose keys are valid, and whose files have not been read."""

    sweep: CardSweep
    name: str
    family: Part[Family]
    missing: Sequence[MissingFile]

    @classmethod
    def of(cls, registry: Registry, sweep: CardSweep) -> Self:
        card = validate(Card, next(sweep.points()).keys, sweep.place)
        family = configure(registry, "family", card.family, card.settings, sweep.settings_place)
        with (sweep.settings_place / "settings").blamed(), setting_up(family):
            missing = list(family.component.missing_files())
        return cls(sweep, card.name or family.name, family, missing)


def provide_files(entries: Sequence[Unopened], *, download: bool) -> None:
    """Downloads what is missing, or raises `MissingData` with all that stands in the way."""
    missing = [(entry.name, file) for entry in entries for file in entry.missing]
    if lines := [f"{name}: {f.advice}" for name, f in missing if not (download and f.fetch)]:
        raise MissingData("\n".join(lines))
    for _, file in missing:
        assert file.fetch is not None
        file.fetch()
