"""Pairs the records to compare, and refuses results on different data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from mnobench.errors import InputError
from mnobench.registry import suggest
from mnobench.results.captions import size_of_test
from mnobench.results.tables.leaderboard import BROUGHT
from mnobench.results.uncertainty.noise import same_test
from mnobench.results.variants import Facts, conflict, data_facts, model_facts, other_revisions
from mnobench.storage.records import Record, section


@dataclass(frozen=True, kw_only=True)
class Pair:
    """One model on one data set, with its seeds on each side. A side may be empty."""

    dataset: str
    model: str
    base: Sequence[Record]
    new: Sequence[Record]


def pair_runs(base: Sequence[Record], new: Sequence[Record]) -> list[Pair]:
    """The cells of two runs, matched by their labels."""
    current = {_cell(record) for record in base if not _is_left(record)}
    new = [record for record in new if not (_is_left(record) and _cell(record) in current)]
    kept = set(map(_cell, new))
    base = [record for record in base if not _is_left(record) or _cell(record) in kept]
    sides = _by_cell(base, "the base results"), _by_cell(new, "the new results")
    datasets = [list(dict.fromkeys(dataset for dataset, _ in side)) for side in sides]
    if not set(datasets[0]) & set(datasets[1]):
        first, second = (", ".join(names[:5]) for names in datasets)
        raise InputError(f"the results are on different data: {first} against {second}")
    _check_data([*base, *new])
    return [
        Pair(dataset=key[0], model=key[1], base=sides[0].get(key, ()), new=sides[1].get(key, ()))
        for key in sides[0] | sides[1]
    ]


def _cell(record: Record) -> tuple[str, str, int]:
    return record.dataset, record.model, record.seed


def _is_left(record: Record) -> bool:
    return record.stale is not None and record.stale.status == "left"


def pair_models(records: Sequence[Record], baseline: str, candidate: str) -> list[Pair]:
    """Two models of one run, on each data set."""
    models = dict.fromkeys(record.model for record in records)
    for name in (baseline, candidate):
        if name not in models:
            hint = suggest(name, models) or f" There are: {', '.join(models)}."
            raise InputError(f'no model in the results is named "{name}".{hint}')
    if baseline == candidate:
        raise InputError(f'"{baseline}" is both the baseline and the candidate')
    chosen = [record for record in records if record.model in (baseline, candidate)]
    cells = _by_cell(chosen, "the results")
    _check_data(chosen)
    pairs = [
        Pair(
            dataset=dataset,
            model=candidate,
            base=cells.get((dataset, baseline), ()),
            new=cells.get((dataset, candidate), ()),
        )
        for dataset in dict.fromkeys(record.dataset for record in chosen)
    ]
    if not any(pair.base and pair.new for pair in pairs):
        raise InputError(f'"{baseline}" and "{candidate}" were run on different data')
    return pairs


def _by_cell(records: Sequence[Record], side: str) -> dict[tuple[str, str], list[Record]]:
    cells: dict[tuple[str, str], list[Record]] = {}
    for record in records:
        seeds = cells.setdefault((record.dataset, record.model), [])
        first = seeds[0] if seeds else record
        code = conflict(model_facts(first), model_facts(record))
        settings = "its settings" if first.model_id != record.model_id else None
        if other := other_revisions(first, record) or settings or code:
            raise InputError(
                f"{side} mix runs of {record.dataset} / {record.model} that differ in {other}. "
                "Run the suite into an empty folder."
            )
        seeds.append(record)
    return cells


def _check_data(records: Sequence[Record]) -> None:
    described: dict[str, Record] = {}
    known: dict[str, Facts] = {}
    for record in records:
        first, cause = described.setdefault(record.dataset, record), None
        facts = known.setdefault(record.dataset, {})
        if first.dataset_id != record.dataset_id:
            cause = _difference(first, record)
        elif conflict(facts, data_facts(record)):
            cause = "the card is the same but the test targets are not, so its family changed"
        facts |= data_facts(record) | facts
        if cause:
            raise InputError(
                f'the results for "{record.dataset}" are on different data: {cause}. '
                "Run both sides on the same data."
            )


def _difference(first: Record, second: Record) -> str:
    cards: list[Any] = [record.settings.get("dataset") for record in (first, second)]
    if all(isinstance(card, dict) for card in cards):
        old, new = (_flat(card) for card in cards)
        keys = [k for k in old | new if old.get(k) != new.get(k) and not k.startswith("training")]
        if keys:
            changes = (f"{key} is {old.get(key)} and {new.get(key)}" for key in keys[:3])
            return ", ".join(changes).replace("None", "unset")
    if first.provenance.get("files") != second.provenance.get("files"):
        return "the data files differ"
    return "their ids differ"


def check_scoring(pair: Pair, metric: str) -> None:
    """Refuse errors that were measured in different ways."""
    used: dict[str, list[Any]] = {}
    for record in (*pair.base, *pair.new):
        for label, settings in section(record.settings, "metrics").items():
            if f"{metric}_".startswith(f"{label}_") and settings not in used.setdefault(label, []):
                used[label].append(settings)
    for label, (first, *others) in used.items():
        if others:
            raise InputError(
                f'the metric "{label}" has different settings in the results for "{pair.dataset}": '
                f"{first} and {others[0]}. Run both sides alike, or choose another --metric."
            )


def remarks(pair: Pair) -> Iterator[str]:
    """Notes on what else differs between the sides, such as library versions or code."""
    for side, records in (("base", pair.base), ("new results", pair.new)):
        for stale in (record.stale for record in records if record.stale):
            yield f"in the {side}, {pair.dataset} / {records[0].model}: {stale}"
        if any(record.brought for record in records):
            yield f"{records[0].model} was {BROUGHT}"
    if not (pair.base and pair.new):
        return
    if not same_test(pair.base, pair.new):
        sizes = " and ".join(size_of_test(side) or "unknown" for side in (pair.base, pair.new))
        yield f"{pair.dataset} / {pair.model} has the test sizes {sizes}, which widens its limit"
    if revised := other_revisions(pair.base[0], pair.new[0]):
        yield f"the sides of {pair.model} differ in {revised}"
    old, new = (_environment(side[0]) for side in (pair.base, pair.new))
    for name in (name for name in old if old[name] != new.get(name, old[name])):
        yield f"the sides differ in {name}: {old[name]} and {new[name]}"
    old, new = (section(side[0].provenance, "sources") for side in (pair.base, pair.new))
    for name in (name for name in old if old[name] != new.get(name, old[name])):
        if not name.startswith("architecture"):
            yield f"the sides differ in the source digest of the {name} on {pair.dataset}"
        elif pair.base[0].architecture == pair.new[0].architecture:
            yield f"the sides differ in the source digest of the {name} of {pair.model}"


def _environment(record: Record) -> dict[str, Any]:
    keys = {key: record.provenance.get(key) for key in ("python", "platform", "device", "threads")}
    return section(record.provenance, "versions") | {k: v for k, v in keys.items() if v}


def _flat(card: dict[str, Any]) -> dict[str, Any]:
    settings = card.get("settings")
    inner = settings.items() if isinstance(settings, dict) else ()
    return card | {"settings": None} | {f"settings.{key}": value for key, value in inner}
