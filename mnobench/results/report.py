"""Records in each output format."""

import csv
import io
import json
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any

from mnobench.atomic import write_atomically
from mnobench.formats.records import Record
from mnobench.locking import locked
from mnobench.results.frame import flat_row
from mnobench.results.latex import as_latex
from mnobench.results.leaderboard import make_boards
from mnobench.results.tables import as_markdown, as_table
from mnobench.results.text import spreadsheet
from mnobench.results.unfinished import with_unfinished
from mnobench.results.variants import labelled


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
        case Format.table:
            return as_table(boards)
        case Format.markdown:
            return as_markdown(boards)
        case Format.latex:
            return as_latex(boards)
        case Format.html:
            from mnobench.results.page import as_html  # NumPy and Jinja would slow `--help`

            return as_html(boards)
        case Format.csv:
            return _as_csv(records)
        case Format.json:
            return (
                json.dumps([record.model_dump(mode="json") for record in records], indent=1) + "\n"
            )


def write_page(folder: Path) -> Path:
    """The page of all records in a folder, which may hold those of other runs and shards."""
    page = folder / "report.html"
    with locked(folder / ".lock"):
        write_atomically({page: render(with_unfinished([folder]), Format.html).encode()})
    return page


def _as_csv(records: Sequence[Record]) -> str:
    rows = [flat_row(record) for record in labelled(records)]
    names = list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    table: list[list[Any]] = [names, *([row.get(name) for name in names] for row in rows)]
    for values in table:
        writer.writerow(spreadsheet(v) if isinstance(v, str) else v for v in values)
    return text.getvalue()
