"""The leaderboard of one data set as a table, with its notes."""

from collections.abc import Iterator
from statistics import fmean

from mnobench.results.boards import Board, Row
from mnobench.results.bounds.verdict import is_contradicted, is_weak, verdict
from mnobench.results.captions import heading, size_of_test
from mnobench.results.store import slug
from mnobench.results.studies.robustness import noise_levels, with_noise
from mnobench.results.tables.layout import Table, Value
from mnobench.results.tables.ranks import proven_ranks, separated_pairs
from mnobench.results.tables.tasks import grid_value, grids, mark_notes, task_notes
from mnobench.results.text import counted, magnitude, number, upper_limit
from mnobench.storage.records import BoundRecord, Record

_BELOW_MEASURED = {
    "noise": "a certified error is below its capped test error, within the test's sampling noise",
    "contradicted": (
        "the capped test error is above the certified one by more than chance allows, so the "
        "certificate is withdrawn. Check that the samples are independent, and drawn like the test"
    ),
}
_FEW_HELD_OUT = 100
_ABSENT = BoundRecord(name="")
CAPPED, CERTIFIED, ADAPTED = "capped rel_l2", "certified (capped)", "tight (adapted)"
TEST_SIZE = "test size"
BROUGHT = (
    "brought from outside, so the training data and budget are unknown. Size and time are as the "
    "user stated them, and the certificate assumes that the hold-out was not used to train or "
    "choose the model"
)


def columns(board: Board) -> dict[str, list[Value | str]]:
    """The leaderboard's columns, by heading, without those that are empty."""
    fields = [row_fields(board, rank, row) for rank, row in enumerate(board.rows, start=1)]
    needed = {TEST_SIZE: not board.shares_test, CAPPED: any(map(cap_matters, board.rows))}
    table: dict[str, list[Value | str]] = {}
    for name in fields[0]:
        texts = [row[name] for row in fields]
        if needed.get(name, True):
            table[name] = [*texts] if name == "model" else [*map(Value, texts)]
        for grid in grids(board) if name == "+/-" else ():
            table[f"{board.metric}@{grid}"] = [grid_value(row, grid) for row in board.rows]
        for level in noise_levels(board) if name == "ood" else ():
            errors = (with_noise(row, level) for row in board.rows)
            means = [Value(number(fmean(own) if own else None)) for own in errors]
            table[f"{board.metric}@noise={level:g}"] = [*means]
    if board.separation:
        table["ranks"] = [Value(proven_ranks(board, row)) for row in board.rows]
    for name in board.from_training:
        title = f"{name} (capped)"
        values = [Value(_certified(row.from_training(name) or _ABSENT)) for row in board.rows]
        table[f"bound {title}" if title in table else title] = [*values]
    return {
        board.metric if name == "error" else name: values
        for name, values in table.items()
        if name == "#" or set(values) != {Value("-")}
    }


def cap_matters(row: Row) -> bool:
    """Whether the capped error differs from the row's error in the digits that are shown."""
    return row.capped is not None and number(row.capped) != number(row.error)


def with_spread(row: Row) -> str:
    """The mean error and, with several seeds, its standard deviation to the same decimal place."""
    mean = number(row.error)
    if not row.finished[1:]:
        return mean
    form = ".1e" if "e" in mean else f".{len(mean.partition('.')[2])}f"
    return f"{mean} +/- {row.spread:{form}}"


def row_fields(board: Board, rank: int, row: Row) -> dict[str, str]:
    parameters = row.parameters
    times = {clock.value: row.mean(clock.read) for clock in board.clocks}
    certificate = row.certificate or _ABSENT
    paper, unknown = row.paper_bound, "unknown" if row.brought else "-"
    no_time = unknown if set(times.values()) == {None} else "-"
    return {
        "#": (str(rank) if row.ranked else "-") + "*" * row.brought + row.marks.replace(" ", ""),
        "model": row.model,
        "error": number(row.error) if row.finished else row.state,
        "+/-": "-" if row.spread is None else f"{row.spread:.2g}",
        TEST_SIZE: size_of_test(row.cells) or "-",
        "ood": number(row.ood),
        "params": unknown if parameters is None else f"{parameters:,.0f}",
        **{name: no_time if time is None else f"{time:.1f}" for name, time in times.items()},
        CAPPED: number(row.capped),
        CERTIFIED: _certified(certificate),
        "tight": "-" if is_contradicted(certificate) else magnitude(certificate.log10_tightness),
        ADAPTED: _tightness(paper) if paper else "-",
    }


def _certified(bound: BoundRecord) -> str:
    if is_contradicted(bound):
        return "contradicted"
    return "vacuous" if bound.vacuous else upper_limit(bound.log10_value)


def _tightness(bound: BoundRecord) -> str:
    if is_contradicted(bound):
        return "contradicted"
    flag = " vacuous" if bound.vacuous else " weak" * is_weak(bound)
    return magnitude(bound.log10_tightness) + flag


def _about_certificate(cell: Record, row: Row) -> Iterator[str]:
    if (bound := cell.certificate) is None:
        return
    if below := _BELOW_MEASURED.get(verdict(bound)):
        # Name the seed, since the row shows only the mean error and the worst certificate.
        yield f"on seed {cell.seed}, {below}" if row.cells[1:] else below
    count, slack = bound.holdout_operators, bound.terms.get("slack", 0)
    if 0 < count < _FEW_HELD_OUT or (count and slack > bound.terms.get("mean", slack) / 2 > 0):
        held_out = counted(count, f"held-out {cell.unit}")
        yield f"the certificate rests on {held_out}; more would tighten it"


def variant_notes(row: Row) -> Iterator[str]:
    if row.differs_in:
        yield f"shown apart from another row of this name, which differs in {row.differs_in}"


def notes(board: Board) -> Iterator[str]:
    """The notes under a leaderboard: why values are missing, and any warnings."""
    models: dict[str, list[str]] = {}
    certified = any(cell.certificate for cell in board.cells)
    if board.differs_in:
        yield f"shown apart from another table of this name, which differs in {board.differs_in}"
    yield from separated_pairs(board)
    if brought := [row.model for row in board.rows if row.brought]:
        yield f"* {', '.join(brought)}: {BROUGHT}"
    yield from mark_notes(board.rows)
    for row in board.rows:
        for note in task_notes(row):
            models.setdefault(note, []).append(row.model)
        for cell in row.cells:
            uncertified = certified and not cell.certificate
            said = [f"{cell.status}: {cell.reason}"] if cell.status != "ok" else []
            said += [f"{b.name} failed: {b.reason}" for b in cell.bounds if b.status == "failed"]
            if board.metric in cell.skipped_metrics:
                said.append(f"no {board.metric}: {cell.skipped_metrics[board.metric]}")
            said += variant_notes(row)
            if uncertified and cell.bounds and cell.bounds[0].status == "skipped":
                said.append(f"no certificate. {cell.bounds[0].name}: {cell.bounds[0].reason}")
            for note in (*said, *_about_certificate(cell, row), *cell.remarks):
                models.setdefault(note, []).append(row.model)
    if not certified:
        firsts = (cell.bounds[0] for cell in board.cells if cell.bounds)
        skipped = (bound for bound in firsts if bound.status == "skipped")
        yield from dict.fromkeys(f"no certificate. {b.name}: {b.reason}" for b in skipped)
    others = (bound for cell in board.cells if cell.folds for bound in cell.bounds[1:])
    bands = (b for b in others if (b.estimator or b.name) == "band" and b.status == "skipped")
    yield from dict.fromkeys(f"no band: {bound.reason}" for bound in bands)
    for note, labels in models.items():
        yield f"{_some_of([row.model for row in board.rows], labels)}: {note}"


def _some_of(every: list[str], labels: list[str]) -> str:
    names, rest = list(dict.fromkeys(labels)), [name for name in every if name not in labels]
    if len(names) == len(every) > 1:
        return "all models"
    return f"all but {', '.join(rest)}" if len(names) > 6 + len(rest) else ", ".join(names)


def leaderboard(board: Board) -> Table:
    table = columns(board)
    return Table(
        name=slug(board.dataset),
        title=heading(board),
        header=list(table),
        rows=list(zip(*table.values(), strict=True)),
        keys=2,
        left={1, *(i for i, name in enumerate(table) if name == ADAPTED)},
        notes=list(notes(board)),
    )
