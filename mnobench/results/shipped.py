"""The results of the suite `standard` that ship with mnobench, and how they join a user's."""

import logging
from collections.abc import Sequence
from pathlib import Path

from mnobench.errors import MnobenchError
from mnobench.results.captions import recipe
from mnobench.results.store import listing, read_folders
from mnobench.results.variants import conflict, data_facts, grouped
from mnobench.storage.records import Record

log = logging.getLogger("mnobench")

SUITE = "standard"
# Where `hatch_build.py` puts them in a wheel, and where it finds them in the repository.
_FOLDERS = (
    Path(__file__).with_name(SUITE),
    Path(__file__).parents[2] / "results/reference" / SUITE,
)


def shipped_records() -> list[Record]:
    folder = next(filter(listing, _FOLDERS), None)
    if folder is None:
        raise MnobenchError(f"{_FOLDERS[0]}: the shipped results are missing. Reinstall mnobench.")
    return read_folders([folder])


def with_shipped(records: Sequence[Record], wanted: bool | None = None) -> list[Record]:
    """The records, and the shipped rows of their data sets, except those that they have themselves.

    By default only results of the suite `standard` are joined, and only by rows of that suite. With
    `wanted`, any results on the same data are joined, and by the rows of `standard-best` too.
    """
    own = [record for record in records if wanted or (wanted is None and record.suite == SUITE)]
    if not own:
        return list(records)
    shipped = grouped((r.dataset, r) for r in shipped_records() if wanted or r.suite == SUITE)
    present = set(map(_name, records))
    joined = []
    if wanted and shipped.keys().isdisjoint(record.dataset for record in own):
        log.warning("there are shipped rows only for %s", ", ".join(shipped))
    for dataset, cells in grouped((r.dataset, r) for r in own if r.dataset in shipped).items():
        if _same_data(rows := shipped[dataset], cells):
            joined += [row for row in rows if _name(row) not in present]
        else:
            log.warning("%s: the shipped rows are left out, since they are on other data", dataset)
    return [*records, *map(_marked, joined)]


def _name(record: Record) -> tuple[str, ...]:
    return record.dataset, record.dataset_id, record.model, record.model_id


def _same_data(rows: Sequence[Record], cells: Sequence[Record]) -> bool:
    """Whether some cells have the id of the rows' data set, and those the same test targets."""
    alike = [(row, cell) for row in rows for cell in cells if row.dataset_id == cell.dataset_id]
    return bool(alike) and not any(conflict(*map(data_facts, pair)) for pair in alike)


def _marked(record: Record) -> Record:
    note = "measured on another machine"
    if seconds := recipe(record).get("seconds"):
        note += (
            f", with a budget of {seconds:g} seconds. A faster machine trains further in that "
            "time, so neither errors nor times compare exactly with yours"
        )
    else:
        note += f", with the longer training of the suite {record.suite}"
    marks = {"model": f"{record.model} (shipped)", "warnings": [note, *record.warnings]}
    return record.model_copy(update=marks | {"examples": []})
