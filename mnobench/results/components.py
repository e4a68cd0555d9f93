"""Looks up what the installed plugins say about the components that a record names."""

from functools import cache

from mnobench.hooks import Description
from mnobench.registry import Entry, Registry, fold
from mnobench.storage.records import BoundRecord, Record


@cache
def _installed() -> Registry:
    return Registry.installed()


def installed(kind: str) -> list[Entry]:
    return _installed().entries(kind)


def find(kind: str, name: str, *, from_plugin: bool = False) -> Entry | None:
    """The one installed entry of this name, unless the record's was a namesake of it."""
    match [entry for entry in installed(kind) if fold(entry.name) == fold(name)]:
        case [entry] if not (entry.shipped if from_plugin else entry.shadows):
            return entry
    return None


def component_of(cell: Record, kind: str, name: str) -> Description:
    """The description of a component that a cell used. It is empty if that is not installed."""
    return find(kind, name, from_plugin=cell.from_plugin(kind, name)) or Description()


def estimator_of(bound: BoundRecord) -> Description:
    name = bound.estimator or bound.name.partition(":")[0]
    return find("bound", name, from_plugin=bound.from_plugin) or Description()
