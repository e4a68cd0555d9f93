"""Reads and writes result folders: `records/<cell>.json` and `models/<cell>.safetensors`.

A later run overwrites a cell's files, so `versions/` also keeps each model under a permanent name.
Overwritten records move to `replaced/`, which is itself a result folder.
"""

import hashlib
import json
import logging
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import from_json

from mnobench.atomic import write_atomically
from mnobench.errors import InputError, MnobenchError
from mnobench.locking import locked
from mnobench.results.text import printable
from mnobench.results.variants import (
    conflict,
    data_facts,
    metric_facts,
    model_facts,
    other_revisions,
)
from mnobench.storage.kept import add_questions
from mnobench.storage.migration import migrated
from mnobench.storage.records import SCHEMA_VERSION, Record, Stale

log = logging.getLogger("mnobench")

MAX_RECORD_BYTES = 64 * 2**20


def slug(label: str) -> str:
    """Turn a label into a safe file name. Different labels get different names."""
    safe = re.sub(r"[^a-z0-9_-]+", "-", label.lower()).strip("-")[:48]
    if safe == label:
        return safe
    return f"{safe}~{hashlib.sha256(label.encode(errors='replace')).hexdigest()[:8]}"


def record_path(folder: Path, dataset: str, model: str, seed: int) -> Path:
    return folder / "records" / f"{slug(dataset)}.{slug(model)}.{seed}.json"


def stem(record: Record) -> str:
    return record_path(Path(), record.dataset, record.model, record.seed).stem


def _tag(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:12]


def _version(folder: Path, record: Record) -> Path:
    """The permanent path of a record's model. A refit with the same result gets the same path."""
    errors = [record.metrics.get(name) for name in ("rel_l2", "mse")]
    facts = (record.dataset_id, record.model_id, model_facts(record), errors)
    tag = _tag(*facts, *record.bands.values())
    return folder / "versions" / f"{stem(record)}.safetensors.{tag}"


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Lock a result folder for writing, since several runs may share it."""
    try:
        with locked(folder / ".lock"):
            yield
    except OSError as error:
        raise MnobenchError(
            f"cannot write results to {folder}: {error.strerror}. "
            "Finished cells are kept; run again to resume."
        ) from None


def write_cell(folder: Path, record: Record, weights: bytes | None) -> Record:
    """Store a cell's model and then its record, without losing an earlier result."""
    file = record_path(folder, record.dataset, record.model, record.seed)
    model_path = folder / "models" / f"{stem(record)}.safetensors"
    files = {} if weights is None else {model_path: weights}
    with writing(folder):
        if file.exists() and not _archive(folder, file, record):
            return record
        write_atomically(files | {file: record.model_dump_json().encode() + b"\n"})
        file.with_suffix(".stale").unlink(missing_ok=True)
        if weights is None:
            model_path.unlink(missing_ok=True)
            return record.model_copy(update={"model_path": None})
        _link(model_path, version := _version(folder, record))
    return record.model_copy(update={"model_path": version})


def _archive(folder: Path, file: Path, new: Record) -> bool:
    """Move the stored record to `replaced/`, unless `new` holds all of its results.

    Returns False if the stored record must stay, because the same cell now failed or was skipped.
    """
    try:
        old = read_record(file)
    except InputError:  # perhaps from a newer mnobench
        copy = folder / "replaced" / f"{file.stem}.{_tag(file.stat().st_mtime_ns)}.json"
        _link(file, copy)
        if (model := folder / "models" / f"{file.stem}.safetensors").is_file():
            _link(model, copy.with_suffix(".safetensors"))
        log.warning("%s could not be read, and has been moved to %s", file, copy)
        return True
    if old.status != "ok":
        return True
    name, change = printable(f"{old.dataset} / {old.model} / seed {old.seed}"), _change(old, new)
    if new.status in ("skipped", "failed") and not change:
        mark(file, Stale(status=new.status, reason=new.reason or ""))
        log.warning("%s: the result of an earlier run is kept in %s", name, folder)
        return False
    if change := change or _lost_results(old, new):
        if old.model_path and old.model_path != _version(folder, old):
            _link(old.model_path, _version(folder, old))
        aside = (
            folder / "replaced" / "records" / f"{file.stem}.{_tag(file.read_bytes().hex())}.json"
        )
        _link(file, aside)
        log.warning("%s: an earlier result %s is moved to %s", name, change, aside.parents[1])
    return True


def _change(old: Record, new: Record) -> str | None:
    """Say how the data, settings or code of two records of a cell differ, if they do."""
    if old.dataset_id != new.dataset_id or conflict(data_facts(old), data_facts(new)):
        return "on other data"
    if old.model_id != new.model_id:
        revised = other_revisions(old, new)
        return f"that differs in {revised}" if revised else "with other settings"
    return "with other code or files" if conflict(model_facts(old), model_facts(new)) else None


def _lost_results(old: Record, new: Record) -> str | None:
    """Say which results would be lost if `new` overwrote `old`, if any."""
    bounds = [{b.name: b.log10_value for b in r.bounds if b.status == "ok"} for r in (old, new)]
    if not (old.metrics.keys() <= new.metrics.keys() and bounds[0].keys() <= bounds[1].keys()):
        return "with more metrics or bounds"
    same = old.metrics.items() <= new.metrics.items() and bounds[0].items() <= bounds[1].items()
    return None if same and not conflict(*map(metric_facts, (old, new))) else "with other figures"


def _link(file: Path, name: Path) -> None:
    """Hard-link a file under a second name, or copy it if the file system cannot."""
    name.parent.mkdir(parents=True, exist_ok=True)
    draft = name.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        os.link(file, draft)
    except OSError:
        shutil.copyfile(file, draft)
    draft.replace(name)
    draft.unlink(missing_ok=True)  # replace() does nothing if both names were one file


def mark(file: Path, stale: Stale) -> None:
    write_atomically({file.with_suffix(".stale"): stale.model_dump_json().encode()})


def listing(folder: Path) -> list[Path]:
    return sorted((folder / "records").glob("[!.]*.json"))


def read_folders(folders: Iterable[Path]) -> list[Record]:
    """Read the records of several folders. If two have the same cell and ids, the later wins."""
    cells, folders = {}, list(folders)
    listings = [listing(folder) for folder in folders]
    for folder, files in zip(folders, listings, strict=True):
        if not (folder / "records").is_dir() or not any(listings):  # a shard may be empty
            raise _not_a_result_folder(folder)
        add_questions(folder, records := list(map(read_record, files)))
        for record in records:
            key = (record.dataset, record.dataset_id, record.model, record.model_id, record.seed)
            cells[key] = record
    return sorted(cells.values(), key=lambda r: (r.position, r.dataset, r.model, r.seed))


def _not_a_result_folder(path: Path) -> InputError:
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
    folder, note = file.parent.parent, file.with_suffix(".stale")
    try:
        stale = Stale.model_validate_json(note.read_bytes()) if note.is_file() else None
        record = migrated(data | {"model_path": None, "stale": stale, "question": ""})
    except ValidationError as failure:
        first = failure.errors()[0]
        raise InputError(f"{file}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    models = [_version(folder, record), folder / "models" / f"{file.stem}.safetensors"]
    if folder.name == "replaced":
        models.append(_version(folder.parent, record))
    record.model_path = next((path for path in models if path.is_file()), None)
    return record
