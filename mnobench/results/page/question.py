"""The question that a suite asks, which opens the page of its records."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from mnobench.errors import InputError
from mnobench.results.components import find
from mnobench.storage.records import Record
from mnobench.suite.document import read_yaml


def question(cells: Sequence[Record], suite: str) -> str:
    """The summary of the installed suite of this name, or "" unless these records are of it.

    Any suite may have that name, so the records must have exactly its data sets and models.
    """
    entry, keys = find("suite", suite), None
    with suppress(InputError):
        keys = read_yaml(entry.file) if entry and entry.file else None
    if not isinstance(keys, dict):
        return ""
    own = [cell for cell in cells if cell.suite == suite]
    run = {"datasets": {c.dataset for c in own}, "models": {c.model for c in own}}
    same = all(
        {label.partition("[")[0] for label in labels} == set(_labels(keys.get(part)))
        for part, labels in run.items()
    )
    return str(keys.get("summary") or "").strip() if same else ""


def _labels(entries: Any) -> Iterator[str]:
    for entry in entries if isinstance(entries, list) else ():
        keys = entry if isinstance(entry, dict) else {"name": entry}
        yield str(next(filter(None, map(keys.get, ("name", "card", "family", "architecture"))), ""))
