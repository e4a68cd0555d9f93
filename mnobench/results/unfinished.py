"""Stores the training curves of running or stopped cells, as `curves/<cell>.jsonl`.

The first line is the cell's record without results. Each further line is a point of its history.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from mnobench.atomic import write_atomically
from mnobench.errors import InputError
from mnobench.results.store import MAX_RECORD_BYTES, listing, read_folders, stem
from mnobench.results.text import number
from mnobench.storage.migration import migrated
from mnobench.storage.records import Record


def curve_path(folder: Path, record: Record) -> Path:
    return folder / "curves" / f"{stem(record)}.jsonl"


def begin_curve(path: Path, record: Record) -> None:
    write_atomically({path: record.model_dump_json().encode() + b"\n"})


def extend_curve(path: Path, point: Mapping[str, float]) -> None:
    with path.open("a") as file:
        file.write(json.dumps(point) + "\n")


def end_curve(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def unfinished(folder: Path) -> Iterator[Record]:
    for path in sorted((folder / "curves").glob("[!.]*.jsonl")):
        # The cell may just have finished and removed its curve. A damaged curve is skipped too.
        with suppress(OSError, ValueError, RecursionError), path.open("rb") as file:
            first, *lines, _half_written = file.read(MAX_RECORD_BYTES).split(b"\n")
            history = [*map(json.loads, lines)]
            record = migrated(dict(json.loads(first), history=history))
            yield record.model_copy(update={"status": "unfinished", "reason": _state(record)})


def _state(record: Record) -> str:
    last = record.history[-1] if record.history else {}
    errors = [point["validation"] for point in record.history if "validation" in point]
    best = f", with a best validation error of {number(min(errors))}" if errors else ""
    return f"seed {record.seed} is running or was stopped, at step {last.get('step', 0):,.0f}{best}"


def with_unfinished(folders: Sequence[Path]) -> list[Record]:
    """The records of some folders, plus a placeholder for each cell that has only a curve."""

    def cell(record: Record) -> tuple[object, ...]:
        return record.dataset, record.dataset_id, record.model, record.model_id, record.seed

    begun = {cell(record): record for folder in folders for record in unfinished(folder)}
    if begun and not any(map(listing, folders)):
        if absent := next((f for f in folders if not (f / "records").is_dir()), None):
            raise InputError(f"{absent}: expected the --out folder of `mnobench run`")
        records = []
    else:
        records = read_folders(folders)
    cells = begun | {cell(r): r for r in records if r.status == "ok" or cell(r) not in begun}
    return sorted(cells.values(), key=lambda r: (r.position, r.dataset, r.model, r.seed))
