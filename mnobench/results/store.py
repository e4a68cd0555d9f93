"""Result folders: `records/<cell>.json` beside `models/<cell>.safetensors`."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock
from pydantic import ValidationError
from pydantic_core import from_json

from mnobench.errors import InputError, MnobenchError
from mnobench.results.atomic import write_atomically
from mnobench.results.records import SCHEMA_VERSION, Record

MAX_RECORD_BYTES = 64 * 2**20


def slug(label: str) -> str:
    """A label as one harmless file name. Labels that differ get different names."""
    safe = re.sub(r"[^a-z0-9_-]+", "-", label.lower()).strip("-")[:48]
    if safe == label:
        return safe
    return f"{safe}~{hashlib.sha256(label.encode(errors='replace')).hexdigest()[:8]}"


def write_cell(folder: Path, record: Record, weights: bytes | None) -> Record:
    """Store a cell, the record last. Runs that share the folder take turns."""
    stem = f"{slug(record.dataset)}.{slug(record.model)}.{record.seed}"
    record_path = folder / "records" / f"{stem}.json"
    model_path = folder / "models" / f"{stem}.safetensors"
    files = {} if weights is None else {model_path: weights}
    try:
        with FileLock(folder / ".lock"):
            write_atomically(files | {record_path: record.model_dump_json().encode() + b"\n"})
            if weights is None:
                model_path.unlink(missing_ok=True)
    except OSError as error:
        raise MnobenchError(
            f"cannot write results to {folder}: {error.strerror}. "
            "Finished cells are kept; run again to resume."
        ) from None
    return record.model_copy(update={"model_path": None if weights is None else model_path})


def read_folders(folders: Iterable[Path]) -> list[Record]:
    """The records of several folders. Of two with the same cell and settings, the later counts."""
    cells, folders = {}, list(folders)
    listings = [sorted((folder / "records").glob("*.json")) for folder in folders]
    for folder, files in zip(folders, listings, strict=True):
        if not (folder / "records").is_dir() or not any(listings):  # a shard may be empty
            raise _not_results(folder)
        for record in map(read_record, files):
            key = (record.dataset, record.dataset_id, record.model, record.model_id, record.seed)
            cells[key] = record
    return sorted(cells.values(), key=lambda r: (r.position, r.dataset, r.model, r.seed))


def _not_results(path: Path) -> InputError:
    problem = "no records in it" if path.is_dir() else "no such folder"
    near = [*sorted(path.glob("*/records")), path.parent / "records", "results" / path / "records"]
    found = [records.parent for records in near if any(records.glob("*.json"))]
    example = f", such as {found[0]}" if found else ""
    return InputError(f"{path}: {problem}. Expected the --out folder of `mnobench run`{example}.")


def read_record(file: Path) -> Record:
    try:
        if file.stat().st_size > MAX_RECORD_BYTES:
            raise ValueError(f"larger than {MAX_RECORD_BYTES // 2**20} MiB")
        data = from_json(file.read_text("utf-8-sig"))  # unlike json, it refuses broken Unicode
    except (OSError, ValueError) as error:
        raise InputError(f"{file}: not a readable record: {error}") from None
    version = data.get("schema_version") if isinstance(data, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{file}: schema_version: expected a whole number")
    if version > SCHEMA_VERSION:
        raise InputError(
            f"{file}: written in format {version}, but this mnobench reads up to "
            f"{SCHEMA_VERSION}. Upgrade mnobench."
        )
    model_path = file.parent.parent / "models" / f"{file.stem}.safetensors"
    try:
        return Record.model_validate(
            data | {"model_path": model_path if model_path.is_file() else None}
        )
    except ValidationError as failure:
        first = failure.errors()[0]
        raise InputError(f"{file}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
