"""Renders records in each output format of `mnobench report`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Any

from mnobench.atomic import write_atomically
from mnobench.errors import InputError
from mnobench.locking import locked
from mnobench.results.boards import Board, is_over_budget, make_boards
from mnobench.results.frame import cell_rows, tidy_rows
from mnobench.results.shipped import with_shipped
from mnobench.results.studies.ablations import dataset_ablations, model_ablations
from mnobench.results.studies.payback import payback_table
from mnobench.results.studies.physics import physics_table
from mnobench.results.studies.robustness import noise_levels, robustness_table
from mnobench.results.studies.transfer import transfer_tables
from mnobench.results.studies.trials import trial_tables
from mnobench.results.tables.latex import as_latex
from mnobench.results.tables.layout import (
    Table,
    as_json,
    as_markdown,
    as_text,
    bullets,
    rows_as_csv,
)
from mnobench.results.tables.leaderboard import leaderboard
from mnobench.results.tables.legend import legend
from mnobench.results.tables.pivot import Pivot
from mnobench.results.tables.published import published_table
from mnobench.results.text import wrap
from mnobench.results.unfinished import with_unfinished
from mnobench.storage.records import Record


class Format(StrEnum):
    table = "table"
    markdown = "markdown"
    csv = "csv"
    json = "json"
    latex = "latex"
    html = "html"


def render(records: Sequence[Record], form: Format, rank_by: str | None = None) -> str:
    boards = make_boards(records, rank_by)
    match form:
        case Format.html:
            from mnobench.results.page import as_html  # NumPy and Jinja would slow `--help`

            return as_html(boards)
        case Format.csv:
            names, rows = cell_rows(records)
            return rows_as_csv(rows, names)
        case Format.json:
            return as_json([*map(_whole, records)])
        case Format.latex:  # in a paper, each table needs its own legend
            return as_latex(_tables(boards, own_legends=True))
    lines = legend(boards)
    below = "\n".join(map(wrap, lines)) if form is Format.table else bullets(lines)
    return _written([*_tables(boards)], form) + f"\n{below}\n" * bool(below)


def render_pivot(pivot: Pivot, form: Format) -> str:
    if form in (Format.csv, Format.json):
        return (rows_as_csv if form is Format.csv else as_json)([*pivot.figures()])
    return _written([pivot.table("In brackets" if form is Format.table else "Bold")], form)


def render_trials(records: Sequence[Record], form: Format) -> str:
    if not any(record.trials for record in records):
        raise InputError(
            "--trials: no record has trials. They come from a suite with `trials` above 1 and a "
            "model with a `search`."
        )
    if form in (Format.csv, Format.json):
        return (rows_as_csv if form is Format.csv else as_json)(tidy_rows(records, "trials"))
    return _written([table for b in make_boards(records) for table in trial_tables(b)], form)


def write_page(folder: Path) -> Path:
    """Write `report.html` for all records in a folder, including other runs' and shards'."""
    page = folder / "report.html"
    with locked(folder / ".lock"):
        records = with_shipped(with_unfinished([folder]))
        write_atomically({page: render(records, Format.html).encode()})
    return page


def _tables(boards: Sequence[Board], *, own_legends: bool = False) -> Iterator[Table]:
    for board in boards:
        table = leaderboard(board)
        yield replace(table, notes=[*table.notes, *legend([board])]) if own_legends else table
        yield from published_table(board)
        yield from model_ablations(board)
        yield from physics_table(board)
        yield from robustness_table(board) if noise_levels(board) else ()
        yield from payback_table(board) if any(row.is_solver for row in board.rows) else ()
    yield from dataset_ablations(boards)
    yield from transfer_tables(boards)


def _written(tables: Sequence[Table], form: Format) -> str:
    if form is Format.html:
        from mnobench.results.page import tables_as_html

        return tables_as_html(tables)
    if form is Format.latex:
        return as_latex(tables)
    return "\n\n".join(map(as_text if form is Format.table else as_markdown, tables)) + "\n"


def _whole(record: Record) -> dict[str, Any]:
    marks = {"over_budget": True} if is_over_budget(record) else {}
    return record.model_dump(mode="json") | marks
