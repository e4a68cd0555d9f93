"""The page's summary of the whole run: headline counts, problems and provenance."""

from collections import Counter
from collections.abc import Iterator, Sequence

from mnobench.results.boards import Board
from mnobench.results.bounds.verdict import is_weak, verdict
from mnobench.results.clocks import Clock
from mnobench.results.studies.payback import fastest
from mnobench.results.tables.pivot import Pivot
from mnobench.results.tables.published import UNTESTED, best_match, tally
from mnobench.results.text import counted, listed, number, setting
from mnobench.results.uncertainty.differences import TIE
from mnobench.results.variants import grouped, labelled
from mnobench.storage.records import Record

_KINDS = ("failed", "contradicted", "warning", "unfinished", "skipped")


def _winners(pivot: Pivot) -> Iterator[tuple[str, str]]:
    contests = [(b, names) for b, names in zip(pivot.boards, pivot.leaders, strict=True) if names]
    if len(contests) == 1 == len(pivot.boards):
        ((board, (best, *tied)),) = contests
        said = f"has the least {board.metric}, {number(board.rows[0].error)}"
        yield best, said + (f", within noise of {_few(tied)}" if tied else ", beyond noise")
    elif contests:
        alone = Counter(names[0] for _, names in contests if not names[1:])
        shared = Counter(name for _, names in contests if names[1:] for name in names)
        scores = {model: (alone[model], shared[model]) for model in pivot.models}
        wins, ties = max(scores.values())
        leaders = [model for model, score in scores.items() if score == (wins, ties)]
        of = f"of the {counted(len(contests), 'data set')}"
        of += " with two or more ranked models" * (len(contests) < len(pivot.boards))
        verb = "are each" if leaders[1:] else "is"
        said = f"{verb} best beyond noise on {wins}, and tied for best on {ties}, {of}"
        yield _few(leaders), said


def _few(names: Sequence[str]) -> str:
    return listed([*names[:2], f"{len(names) - 2} more"] if names[3:] else names)


def _against_published(boards: Sequence[Board]) -> Iterator[tuple[str, str]]:
    counts = tally(filter(None, map(best_match, boards)))
    if tested := counts.total() - counts[UNTESTED]:
        untested = f", {counts[UNTESTED]} more {UNTESTED}" if counts[UNTESTED] else ""
        yield (
            f"{counts['lower']} of {tested}",
            "data sets have our best error below the best published one, beyond noise; "
            f"{counts[TIE]} {TIE}, {counts['higher']} above{untested}. Not like for like: the "
            "table says what differs",
        )


def _against_solvers(boards: Sequence[Board]) -> Iterator[tuple[str, str]]:
    if gains := [best.gain or 0 for _, best in fastest(boards)]:
        yield (
            f"{number(max(gains))} times",
            "is the greatest speed-up of a model over a solver that is at least as accurate. On "
            f"{sum(gain <= 1 for gain in gains)} of {counted(len(gains), 'data set')}, no model is "
            "faster",
        )


def headline(boards: Sequence[Board], contest: Pivot) -> Iterator[tuple[str, str]]:
    """The tiles at the top of the page, each as (value, explanation).

    `contest` has the models that compete for the least error.
    """
    yield from _against_solvers(boards)
    yield from _against_published(boards)
    yield from _winners(contest)
    cells = [cell for board in boards for cell in board.cells]
    finished = [cell for cell in cells if cell.status == "ok"]
    yield (
        f"{len(finished):,} of {len(cells):,}",
        "fits finished. A fit is one model on one data set with one seed",
    )
    for bounds, what in (
        ([cell.certificate for cell in finished], "certified errors are vacuous"),
        (
            [cell.paper_bound for cell in finished],
            "fits with a bound adapted from the papers have only vacuous ones",
        ),
    ):
        if known := [bound for bound in bounds if bound]:
            weak = sum(map(is_weak, known))
            more = f"; for {weak:,} more, the tightest is no better than predicting zero"
            vacuous = sum(bool(bound.vacuous) for bound in known)
            yield f"{vacuous:,} of {len(known):,}", what + more * bool(weak)


def _problems_of(cell: Record) -> Iterator[tuple[str, str]]:
    if cell.status != "ok":
        yield cell.status, cell.reason or "no reason was recorded"
    yield from (("warning", warning) for warning in cell.remarks)
    yield from (("skipped", f"metric {name}: {why}") for name, why in cell.skipped_metrics.items())
    for bound in cell.bounds:
        if bound.status == "failed":
            yield "failed", f"bound {bound.name}: {bound.reason}"
        elif verdict(bound) == "contradicted":
            yield "contradicted", f"bound {bound.name} is below its measured value"


def problems(cells: Sequence[Record]) -> list[tuple[str, str, list[Record]]]:
    """Each failure, warning and skip as (kind, reason, cells), the most serious first."""
    found = grouped((key, cell) for cell in labelled(cells) for key in _problems_of(cell))
    return [(*key, found[key]) for key in sorted(found, key=lambda key: _KINDS.index(key[0]))]


def provenance(cells: Sequence[Record]) -> dict[str, str]:
    """The versions, platform and file digests of the run, with all values where cells differ."""
    values: dict[str, dict[str, None]] = {}
    for cell in cells:
        keys = dict(cell.provenance)
        keys.pop("sources", None)  # they differ by model, and are shown with its settings
        keys.pop("plugins", None)  # their packages are among the versions
        versions, files = keys.pop("versions", None), keys.pop("files", None)
        keys |= versions if isinstance(versions, dict) else {}
        for file in files if isinstance(files, list) else ():
            if isinstance(file, dict):
                keys[f"SHA-256 of {file.get('name')}"] = file.get("sha256")
        for key, value in keys.items():
            values.setdefault(key, {})[setting(value)] = None
    shown = {key: ", ".join(texts) for key, texts in values.items()}
    if created := sorted(values.get("created", ())):
        shown["created"] = " to ".join(dict.fromkeys([created[0], created[-1]]))
    seconds = f"{sum(cell.fit_cpu_seconds or 0 for cell in cells):,.0f}"
    if on_gpu := sum(Clock.wall.read(cell) or 0 for cell in cells):
        shown[Clock.wall.meaning] = f"{on_gpu:,.0f}"
    if brought := sum(cell.brought for cell in cells):
        others = f"{seconds}, and unknown for {counted(brought, 'fit')} brought from outside"
        seconds = others if brought < len(cells) else "unknown"
    return shown | {
        "seeds": ", ".join(map(str, sorted({cell.seed for cell in cells}))),
        "CPU seconds to fit": seconds,
    }


def settings(board: Board) -> Iterator[tuple[str, dict[str, str]]]:
    """The settings of the data set, and then of each model's first seed."""
    first = board.cells[0]
    yield "Data set", {"id": first.dataset_id, "card": setting(first.settings.get("dataset"))}
    for row in board.rows:
        cell = row.cells[0]
        own = {key: value for key, value in cell.settings.items() if key != "dataset"}
        own["source digests"] = cell.provenance.get("sources")
        yield row.model, {"id": cell.model_id} | {k: setting(v) for k, v in own.items() if v}
