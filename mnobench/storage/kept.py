"""The format of the suites that a result folder keeps, so that it can be run again.

`suites/<name>.<tag>.yaml` is a suite with its options applied. The JSON file beside it says which
cells it made and what else it needs. Its plugin files are in `plugins/<tag>/`.
"""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, ValidationError

from mnobench.errors import InputError, file_errors
from mnobench.storage.record_parts import Stored
from mnobench.storage.records import Record

_MAX_BYTES = 64 * 2**20


class KeptSuite(Stored):
    format: Literal[1] = 1
    name: str
    summary: str = ""
    created: AwareDatetime
    cells: list[str]
    """The `cell_tag` of each cell that it was run for."""
    plugins: list[Annotated[str, Field(pattern=r"^plugins/[0-9a-f]+/[^/\\\x00-\x1f]+\.py$")]]
    """Its plugin files, from the result folder."""
    files: list[str]
    """The data files and saved models that it names. They are not kept."""
    classes: list[str]
    """The kind and name of each class that Python gave. Their code is not kept."""
    lost: list[str]
    """The keys whose values YAML cannot hold, such as functions."""


def cell_tag(record: Record) -> str:
    """A digest of a cell's labels and ids. Reports need it, and must not import torch."""
    names = record.dataset, record.dataset_id, record.model, record.model_id, record.seed
    return hashlib.sha256(json.dumps(names).encode()).hexdigest()[:32]


def require_inside(path: Path, folder: Path) -> None:
    """Refuse a link that leads out of a folder that someone else may have made."""
    try:
        inside = path.resolve().is_relative_to(folder.resolve())
    except RuntimeError:  # a loop of links
        inside = False
    if not inside:
        raise InputError(f"{path}: it is a link that leads out of {folder}")


def read_kept(folder: Path) -> dict[Path, KeptSuite]:
    """The suites that a folder keeps, by their YAML files, with the latest last."""
    found = {}
    for file in sorted((folder / "suites").glob("[!.]*.json")):
        require_inside(file, folder)
        try:
            with file_errors(file), file.open("rb") as stream:
                kept = KeptSuite.model_validate_json(stream.read(_MAX_BYTES))
        except ValidationError as failure:
            first = failure.errors()[0]
            where = filter(None, (str(file), ".".join(map(str, first["loc"]))))
            raise InputError(f"{': '.join(where)}: {first['msg']}") from None
        found[file.with_suffix(".yaml")] = kept
    return dict(sorted(found.items(), key=lambda item: item[1].created))


def makers(
    kept: dict[Path, KeptSuite], records: Iterable[Record]
) -> dict[Path | None, list[Record]]:
    """The records by the latest of the `kept` suites that made them, or under None if none did."""
    latest = {tag: file for file, suite in kept.items() for tag in suite.cells}
    found: dict[Path | None, list[Record]] = {}
    for record in records:
        found.setdefault(latest.get(cell_tag(record)), []).append(record)
    return found


def add_questions(folder: Path, records: Iterable[Record]) -> None:
    """Gives a folder's records the summaries of their suites. A damaged suite has none."""
    with suppress(InputError):
        kept = read_kept(folder)
        for file, made in makers(kept, records).items():
            for record in made:
                record.question = kept[file].summary.strip() if file else ""
