"""A table with its title and notes, and how it is written for a terminal, Markdown or a file."""

import csv
import io
import json
import re
import textwrap
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from tabulate import simple_separated_format, tabulate

from mnobench.results.text import WIDTH, markdown, number, printable, setting, spreadsheet, wrap

_NARROWEST_LABEL, _LONGEST_HEADING, _WIDEST_COLUMN = 11, 12, 40


@dataclass(frozen=True)
class Value:
    """A formatted value in a table.

    LaTeX typesets its numbers, whereas a plain string is a label and is only escaped.
    """

    text: str
    mark: str = ""
    bold: bool = False

    def __str__(self) -> str:
        return self.text + self.mark


def judged(ratio: float | None, verdict: str | None) -> Value:
    """A ratio of errors, marked with whether it is beyond noise."""
    return Value(number(ratio), f" {verdict}" if verdict else "")


@dataclass(frozen=True, kw_only=True)
class Table:
    name: str
    """Used in the table's file name and LaTeX label."""
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Value | str]]
    notes: Sequence[str] = ()
    keys: int = 1
    """How many columns name a row. They are repeated where a wide table is cut into parts."""
    left: Collection[int] = ()
    """Columns to align left, besides those that hold only labels."""
    remarks: bool = False
    """Whether the last column holds sentences, which the page sets beneath each row."""

    def side(self, column: int) -> str:
        labels = all(isinstance(row[column], str) for row in self.rows)
        return "left" if labels or column in self.left else "right"

    def parts(self, widths: Sequence[float], room: float) -> list[list[int]]:
        """Split the columns into the fewest parts that fit in `room`, of about equal length."""
        keys, others = list(range(self.keys)), range(self.keys, len(self.header))

        def cut(most: int) -> list[list[int]]:
            parts = [[*keys]]
            for column in others:
                count = len(parts[-1]) - self.keys
                if count and (count == most or sum(widths[i] for i in (*parts[-1], column)) > room):
                    parts.append([*keys])
                parts[-1].append(column)
            return parts

        fewest = cut(len(others))
        return min(cut(-(-len(others) // len(fewest))), fewest, key=len)


def _plain(value: Value | str) -> str:
    if isinstance(value, Value) and value.bold:
        return f"[{value.text}]{value.mark}"
    return printable(str(value))


def _lines(cells: Sequence[tuple[str, int]]) -> list[tuple[str, ...]]:
    """One row, with each text wrapped to its width."""
    wrapped = (textwrap.wrap(text, width) or [""] for text, width in cells)
    return list(zip_longest(*wrapped, fillvalue=""))


def stacked(heading: str) -> list[str]:
    """Split a long heading of two words over two lines, for a narrow column."""
    words = heading.split()
    return words if len(words) == 2 and len(heading) > _LONGEST_HEADING else [heading]


def _narrowest(heading: str, *entries: str) -> int:
    return max(1, *map(len, (*stacked(heading), *entries)))


def as_text(table: Table) -> str:
    """Format a table for a terminal of `WIDTH` columns. Bold entries are put in brackets."""
    # Pass the header as a row, because tabulate would pad a real header beyond WIDTH.
    rows = [[*map(_plain, row)] for row in (table.header, *table.rows)]
    label = table.keys - 1  # this column takes the width that the others leave
    widths = [max(1, *map(len, column)) for column in zip(*rows, strict=True)]
    widths = [w if i == label else min(w, _WIDEST_COLUMN) for i, w in enumerate(widths)]
    if sum(widths) + len(widths) - 1 > WIDTH:
        needs = (_narrowest(*column) for column in zip(*rows, strict=True))
        widths = [*map(min, widths, needs)]
    least = min(widths[label], _NARROWEST_LABEL)
    if sum(widths) - widths[label] + least + len(widths) - 1 <= WIDTH:
        parts = [list(range(len(widths)))]
    else:
        parts = table.parts([min(width, _WIDEST_COLUMN) + 2 for width in widths], WIDTH + 2)
    blocks = []
    for part in parts:
        gap = 2 if sum(widths[i] + 2 for i in part) - 2 <= WIDTH else 1
        room = max(least, WIDTH - sum(widths[i] + gap for i in part if i != label))

        header_lines, *lines = (
            _lines([(row[i], room if i == label else widths[i]) for i in part]) for row in rows
        )
        text = tabulate(
            [*header_lines, *(line for row in lines for line in row)],
            tablefmt=simple_separated_format(" " * gap),
            colalign=[*map(table.side, part)],
            disable_numparse=True,
        ).splitlines()
        text.insert(len(header_lines), "-" * max(map(len, text)))
        blocks.append("\n".join(text))
    return "\n".join([wrap(table.title), "\n\n".join(blocks), *map(wrap, table.notes)])


def _marked_down(value: Value | str) -> str:
    if isinstance(value, Value) and value.bold:
        return f"**{markdown(value.text)}** {markdown(value.mark.strip())}".rstrip()
    return markdown(str(value))


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {markdown(line)}" for line in lines)


def pipe_table(
    header: Iterable[str], rows: Iterable[Iterable[Value | str]], sides: Sequence[str]
) -> str:
    """A table in Markdown, with its text escaped."""
    lines = [[*map(_marked_down, row)] for row in rows]
    return tabulate(lines, [*map(markdown, header)], "pipe", colalign=sides, disable_numparse=True)


def as_markdown(table: Table) -> str:
    body = pipe_table(table.header, table.rows, [*map(table.side, range(len(table.header)))])
    return "\n\n".join(filter(None, [f"### {markdown(table.title)}", body, bullets(table.notes)]))


def as_csv(table: Table) -> str:
    """Write a table as CSV, with its values rounded as they are displayed.

    So that a program reads them as numbers, they lose their thousands' commas, and their marks get
    a column of their own.
    """
    columns: list[list[Value | str]] = []
    for heading, *entries in zip(table.header, *table.rows, strict=True):
        columns.append([heading, *map(_bare, entries)])
        marks = [entry.mark.strip() if isinstance(entry, Value) else "" for entry in entries]
        columns += [[f"{heading} mark", *marks]] * any(marks)
    return _csv(zip(*columns, strict=True))


def _bare(value: Value | str) -> Value | str:
    if isinstance(value, str):
        return value
    return Value("" if value.text == "-" else re.sub(r"(?<=\d),(?=\d{3})", "", value.text))


def rows_as_csv(rows: Sequence[dict[str, Any]], names: Sequence[str] = ()) -> str:
    """`names` are the first columns. Lists and mappings are written as JSON."""

    def value(found: Any) -> Any:
        return (setting(found) if found else None) if isinstance(found, list | dict) else found

    names = list(dict.fromkeys([*names, *(name for row in rows for name in row)]))
    return _csv([names, *([value(row.get(name)) for name in names] for row in rows)])


def as_json(value: Any) -> str:
    return json.dumps(value, indent=1) + "\n"


def _csv(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([spreadsheet(v) if isinstance(v, str) else v for v in row] for row in rows)
    return text.getvalue()
