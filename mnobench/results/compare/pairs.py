"""Which records stand against which. Results on different data are refused here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mnobench.errors import InputError
from mnobench.registry import suggest
from mnobench.results.records import Record

_FINGERPRINT_TOLERANCE = 1e-4  # solvers round differently from one processor to the next


@dataclass(frozen=True, kw_only=True)
class Pair:
    """One model on one data set, with its seeds on each side. A side may be empty."""

    dataset: str
    model: str
    base: Sequence[Record]
    new: Sequence[Record]


def pair_runs(base: Sequence[Record], new: Sequence[Record]) -> list[Pair]:
    """The cells of two runs, matched by their labels."""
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
        if seeds and seeds[0].model_id != record.model_id:
            raise InputError(
                f"{side} mix runs of {record.dataset} / {record.model} with different "
                "settings. Run the suite into an empty folder."
            )
        seeds.append(record)
    return cells


def _check_data(records: Sequence[Record]) -> None:
    described: dict[str, Record] = {}
    scored: dict[str, Record] = {}
    for record in records:
        first, cause = described.setdefault(record.dataset, record), None
        if first.dataset_id != record.dataset_id:
            cause = _difference(first, record)
        elif record.test_fingerprint:
            expected = scored.setdefault(record.dataset, record).test_fingerprint
            values = zip(expected, record.test_fingerprint, strict=False)
            if not all(math.isclose(*pair, rel_tol=_FINGERPRINT_TOLERANCE) for pair in values):
                cause = "the card is the same but the test targets are not, so its family changed"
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


def _flat(card: dict[str, Any]) -> dict[str, Any]:
    settings = card.get("settings")
    inner = settings.items() if isinstance(settings, dict) else ()
    return card | {"settings": None} | {f"settings.{key}": value for key, value in inner}
