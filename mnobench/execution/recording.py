"""The fields of a record that say what was run, and where."""

import platform
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from mnobench.identity.code import library_versions
from mnobench.identity.dependencies import Dependencies
from mnobench.identity.digests import digest, plain
from mnobench.storage.records import Record
from mnobench.suite.cell import Cell
from mnobench.suite.exam import Exam


def card_keys(exam: Exam) -> dict[str, Any]:
    """The card's keys, as a record holds them. Some, such as `published`, are in no cache key."""
    keys = plain(exam.dataset.card)
    if revision := exam.dataset.family.component.reader_revision:
        keys["reader_revision"] = revision
    return {key: value for key, value in keys.items() if key not in ("name", "card", "summary")}


def new_record(
    exam: Exam,
    needs: Dependencies,
    *,
    machine: dict[str, Any],
    changed: Collection[Path] = (),
    **fields: Any,
) -> Record:
    """A record with its provenance. `changed` are files that changed after `needs` was made."""
    dataset = exam.dataset
    settings = {
        "dataset": card_keys(exam),
        **fields.pop("settings", {}),
        "bounds": {part.label: part.settings for part in exam.bounds},
        "metrics": {p.label: {"metric": p.name, "settings": p.settings} for p in exam.metrics},
    }
    return Record(
        family=dataset.card.family,
        dataset_id=dataset.id(needs.files),
        unit=dataset.problem.unit,
        noise=dataset.card.noise,
        settings=settings,
        provenance={
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "versions": {n: v for p in exam.parts for n, v in needs.usage(p).versions.items()}
            | {part.package: part.version for part in exam.parts}
            | library_versions(),
            "python": platform.python_version(),
            "platform": f"{platform.system()} {platform.machine()}",
            **machine,
            "files": [{"name": name, "sha256": sha256} for name, sha256 in needs.files],
            "sources": _digests(exam, needs, changed),
            "plugins": sorted({f"{p.kind} {p.name}" for p in exam.parts if p.foreign}),
        },
        **fields,
    )


def _digests(exam: Exam, needs: Dependencies, changed: Collection[Path]) -> dict[str, str]:
    """The digests of the components' code, and of the libraries and files that plugins use."""
    main: list[Any] = [exam.dataset.family, *([exam.model.part] if isinstance(exam, Cell) else [])]
    found = {part.kind: part.code for part in main}
    for part in (part for part in exam.parts if part.foreign):
        name = part.kind if any(part is other for other in main) else f"{part.kind} {part.label}"
        usage = needs.usage(part)
        found[name] = part.code
        if uses := [sha256 for path, sha256 in usage.named.items() if path not in changed]:
            found[f"{name} files"] = digest(uses)
        if usage.code:
            found[f"{name} libraries"] = usage.code
    return found
