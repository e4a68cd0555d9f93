"""What a page says about the run as a whole: counts, problems and provenance."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from mnobench.formats.records import Record
from mnobench.results.leaderboard import Board
from mnobench.results.tables import counted
from mnobench.results.text import number
from mnobench.results.verdict import verdict

_KINDS = ("failed", "contradicted", "warning", "unfinished", "skipped")


def headline(boards: Sequence[Board]) -> Iterator[tuple[str, str]]:
    """A few figures, each with what it is."""
    winners = [board.rows[0] for board in boards if board.rows[0].ranked and board.rows[1:]]
    if len(winners) == 1:
        yield winners[0].model, f"has the least {winners[0].metric}, {number(winners[0].error)}"
    elif winners:
        wins = Counter(row.model for row in winners)
        most = max(wins.values())
        leaders = [model for model, count in wins.items() if count == most]
        has = "has" if len(leaders) == 1 else "each have"
        yield ", ".join(leaders), f"{has} the least error on {most} of {len(winners)} data sets"
    cells = [cell for board in boards for cell in board.cells]
    finished = [cell for cell in cells if cell.status == "ok"]
    yield f"{len(finished):,} of {len(cells):,}", "cells finished"
    for bounds, what in (
        ([cell.certificate for cell in finished], "certified errors"),
        ([cell.paper_bound for cell in finished], "papers' bounds (each cell's best)"),
    ):
        if vacuous := [bool(bound.vacuous) for bound in bounds if bound]:
            yield f"{sum(vacuous):,} of {len(vacuous):,}", f"{what} are vacuous"


def _said(cell: Record) -> Iterator[tuple[str, str]]:
    if cell.status != "ok":
        yield cell.status, cell.reason or "no reason was recorded"
    yield from (("warning", warning) for warning in cell.remarks)
    yield from (("skipped", f"metric {name}: {why}") for name, why in cell.skipped_metrics.items())
    for bound in cell.bounds:
        if bound.status == "failed":
            yield "failed", f"bound {bound.name}: {bound.reason}"
        elif verdict(bound) == "contradicted":
            yield "contradicted", f"bound {bound.name} is below its measured value"


def problems(cells: Sequence[Record]) -> list[tuple[str, str, str, list[str]]]:
    """The kind, the reason, how many cells and which. The gravest come first."""
    found: dict[tuple[str, str], list[Record]] = {}
    for cell in cells:
        for key in _said(cell):
            found.setdefault(key, []).append(cell)
    return [
        (*key, counted(len(own), "cell"), [f"{c.dataset} / {c.model} / seed {c.seed}" for c in own])
        for key, own in sorted(found.items(), key=lambda item: _KINDS.index(item[0][0]))
    ]


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def provenance(cells: Sequence[Record]) -> dict[str, str]:
    """Where cells differ, every value is listed."""
    values: dict[str, dict[str, None]] = {}
    for cell in cells:
        keys = dict(cell.provenance)
        keys.pop("sources", None)  # they differ by model, and are shown with its settings
        versions, files = keys.pop("versions", None), keys.pop("files", None)
        keys |= versions if isinstance(versions, dict) else {}
        for file in files if isinstance(files, list) else ():
            if isinstance(file, dict):
                keys[f"SHA-256 of {file.get('name')}"] = file.get("sha256")
        for key, value in keys.items():
            values.setdefault(key, {})[_text(value)] = None
    shown = {key: ", ".join(texts) for key, texts in values.items()}
    if created := sorted(values.get("created", ())):
        shown["created"] = " to ".join(dict.fromkeys([created[0], created[-1]]))
    seconds = f"{sum(cell.fit_cpu_seconds or 0 for cell in cells):,.0f}"
    if brought := sum(cell.brought for cell in cells):
        others = f"{seconds}, and unknown for {counted(brought, 'cell')} brought from outside"
        seconds = others if brought < len(cells) else "unknown"
    return shown | {
        "seeds": ", ".join(map(str, sorted({cell.seed for cell in cells}))),
        "CPU seconds to fit": seconds,
    }


def settings(board: Board) -> Iterator[tuple[str, dict[str, str]]]:
    """Of the data set and then of each model, from its first seed."""
    first = board.cells[0]
    yield "Data set", {"id": first.dataset_id, "card": _text(first.settings.get("dataset"))}
    for row in board.rows:
        cell = row.cells[0]
        own = {key: value for key, value in cell.settings.items() if key != "dataset"}
        own["source digests"] = cell.provenance.get("sources")
        yield row.model, {"id": cell.model_id} | {k: _text(v) for k, v in own.items() if v}
