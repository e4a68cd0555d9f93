"""Groups records, and separates those that share a label but differ in data, code or scoring."""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from mnobench.results.text import listed
from mnobench.storage.records import Record, section

K = TypeVar("K")
V = TypeVar("V")
Facts = dict[str, Any]
"""Properties that must agree within a group, by their name in messages. A record may lack some."""

TARGETS = "the test targets"
_SKETCH = "the arrangement of the test targets"
# Solvers round differently from one processor to the next.
_TOLERANCES = {TARGETS: {"rel_tol": 1e-4}, _SKETCH: {"abs_tol": 1e-3}}


def grouped(pairs: Iterable[tuple[K, V]]) -> dict[K, list[V]]:
    """The values of each key, in the order in which they come."""
    groups: dict[K, list[V]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def data_apart_from(cell: Record, keys: Collection[str]) -> str:
    """A text that is equal for cells whose data differ at most in these keys of their cards."""
    ignored = {*keys, "n_holdout", "published", "rank_by", "symmetries", "training"}
    card = {k: v for k, v in section(cell.settings, "dataset").items() if k not in ignored}
    code = section(cell.provenance, "sources").get("family")
    return json.dumps([cell.family, code, card, cell.provenance.get("files")], sort_keys=True)


def data_facts(record: Record) -> Facts:
    files = section(record.provenance, "sources").get("family files")
    facts = {TARGETS: record.test_fingerprint, _SKETCH: record.test_sketch}
    return {k: v for k, v in (facts | {"the files that the family reads": files}).items() if v}


def metric_facts(record: Record) -> Facts:
    metrics = section(record.settings, "metrics")
    return {f'the settings of the metric "{label}"': used for label, used in metrics.items()}


def _score_facts(record: Record) -> Facts:
    sources = section(record.provenance, "sources").items()
    code = {f"the code of the {key}": value for key, value in sources if key.startswith("metric ")}
    return data_facts(record) | metric_facts(record) | code


def model_facts(record: Record) -> Facts:
    sources = section(record.provenance, "sources")
    names = {
        "architecture": "its code",
        "architecture files": "the files that it reads",
        "architecture libraries": "the libraries that it uses",
    }
    trained_by = (key for key in sources if key.startswith(("loss ", "optimizer ")))
    names |= {key: f"the code of the {key}" for key in trained_by}
    return {name: sources[key] for key, name in names.items() if key in sources}


def other_revisions(first: Record, second: Record) -> str | None:
    """Name the revisions in which two fits differ, if any, as "`first`'s against `second`'s"."""
    if first.brought or second.brought:
        return None
    ours, theirs = (section(record.settings, "revisions") for record in (first, second))
    differences = listed(
        f"the revision of the {part} ({ours.get(part, 'unrecorded')} against "
        f"{theirs.get(part, 'unrecorded')})"
        for part in ours | theirs
        if ours.get(part) != theirs.get(part)
        if part != "architecture" or first.architecture == second.architecture
    )
    return differences or None


def conflict(first: Facts, second: Facts) -> str | None:
    """The name of the first fact that both sides have and disagree on, if any."""
    for name in (name for name in first if name in second):
        same = first[name] == second[name]
        if name in _TOLERANCES:
            pairs = zip(first[name], second[name], strict=False)
            same = all(math.isclose(*pair, **_TOLERANCES[name]) for pair in pairs)
        if not same:
            return name
    return None


@dataclass
class Variant:
    """A group of comparable records, with a label that no other group has."""

    label: str
    id: str
    facts: Facts
    records: list[Record] = field(default_factory=list)
    differs_in: str | None = None
    """How it differs from another group with the same label, beyond its settings or card."""


def by_dataset(records: Sequence[Record]) -> list[Variant]:
    return _variants(records, lambda r: (r.dataset, r.dataset_id), _score_facts)


def by_model(records: Sequence[Record]) -> list[Variant]:
    variants = _variants(records, lambda r: (r.model, r.model_id), model_facts)
    namesakes = grouped((each.records[0].model, each.records[0]) for each in variants)
    for variant in variants:
        own = variant.records[0]
        revised = (other_revisions(own, other) for other in namesakes[own.model])
        variant.differs_in = next(filter(None, revised), variant.differs_in)
    return variants


def labelled(records: Sequence[Record]) -> list[Record]:
    """Copy the records with the labels that the leaderboard shows, which tell variants apart."""
    labels = {
        id(record): {"dataset": dataset.label, "model": model.label}
        for dataset in by_dataset(records)
        for model in by_model(dataset.records)
        for record in model.records
    }
    return [record.model_copy(update=labels[id(record)]) for record in records]


def _variants(
    records: Sequence[Record],
    name: Callable[[Record], tuple[str, str]],
    facts_of: Callable[[Record], Facts],
) -> list[Variant]:
    groups: dict[tuple[str, str], list[Variant]] = {}
    for record in records:
        rivals, facts = groups.setdefault(name(record), []), facts_of(record)
        home = next((v for v in rivals if not conflict(v.facts, facts)), None)
        if home is None:
            rivals.append(home := Variant(*name(record), {}))
        home.facts = facts | home.facts
        home.records.append(record)
    for rivals in (rivals for rivals in groups.values() if rivals[1:]):
        for variant in rivals:
            conflicts = (conflict(variant.facts, other.facts) for other in rivals)
            variant.differs_in = next(filter(None, conflicts), None)
            text = json.dumps([variant.id, variant.facts], sort_keys=True)
            variant.id = hashlib.sha256(text.encode()).hexdigest()
    variants = [variant for rivals in groups.values() for variant in rivals]
    uses = Counter(variant.label for variant in variants)
    for variant in (variant for variant in variants if uses[variant.label] > 1):
        variant.label = f"{variant.label} ({variant.id[:6]})"
    return variants


def without_keys(label: str, keys: Collection[str]) -> str:
    """Drop swept keys from a label: without `n_u`, `d[n_u=4,time=1]` becomes `d[time=1]`."""
    name, bracket, point = label.rpartition("[")
    if not bracket or not point.endswith("]"):
        return label
    rest = [item for item in point[:-1].split(",") if item.split("=")[0] not in keys]
    return f"{name}[{','.join(rest)}]" if rest else name
