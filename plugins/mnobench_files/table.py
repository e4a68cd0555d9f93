"""The family `table`: vector-valued regression, the setting of [MDNP]."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from mnobench import InputError
from mnobench.api import Family, Named, Reader, added
from mnobench.api.reader import reader_for
from mnobench_files.finite import FiniteFamily
from mnobench_files.gathering.categories import Category, is_category
from mnobench_files.gathering.names import ROLES, expand
from mnobench_files.layouts.mapping import Layout, Selection, one
from mnobench_files.layouts.pool import Pool
from mnobench_files.layouts.shard import Shard
from mnobench_files.readers.containers import Array, Container
from mnobench_files.readers.errors import listed, printable
from mnobench_files.readers.headers import column_key
from mnobench_files.readers.opening import open_sheet
from mnobench_files.readers.sheets import Decimal, Dialect, Sheet
from mnobench_files.relations.columns import COLUMN, MANY, MOST_KEYS
from mnobench_files.splitting.splits import Splits

_GROUP = "group"
_ORIGINS = {
    *("specimen", "sample", "subject", "patient", "batch", "lot", "run", "case", "trial"),
    *("experiment", "id", "name", "group", "day"),
}

Column = Annotated[str, BeforeValidator(str)]
Columns = tuple[Column, ...]


@dataclass(frozen=True, kw_only=True)
class TableFamily(FiniteFamily):
    """Regression from CSV, Excel, Parquet or ARFF: each row is one sample of one operator.

    The separator, the decimal mark and the line of the header are read from the file. Any other
    file works if its reader returns one vector for each column.
    """

    outputs: Columns
    """The target columns, one for each task."""
    inputs: Columns = ()
    """The feature columns. By default all others with a name, and numbers or a few words."""
    categories: Columns = added(())
    """Inputs that are categories, although they have numbers or many values."""
    ignore: Columns = ()
    """Columns to leave out, such as a row number."""
    decimal: Decimal | None = None
    """The decimal mark, where the numbers leave it open."""
    encoding: str | None = None
    """The text encoding of a file that is not UTF-8, such as cp1252 or utf-16."""
    missing: Literal["refuse", "drop"] = "refuse"
    """What to do with a row that lacks a value."""
    group: Column | None = added(None)
    """The column whose equal values mark rows that belong together, such as the loads of one
    specimen. A group stays in one split, and counts as one draw."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.outputs:
            raise ValueError("outputs: expected one or more columns")
        if self.inputs and self.ignore:
            raise ValueError("inputs and ignore exclude each other")
        others = {*map(column_key, (*self.outputs, *self.ignore, *self._group))}
        for name in map(column_key, self.categories):
            if name in others or (self.inputs and name not in map(column_key, self.inputs)):
                raise ValueError(f'categories: "{name}" is not one of the inputs')

    def for_folds(self) -> Family:
        return self._as(PooledTable)

    def _make_splits(self) -> Splits:
        roles = (expand(getattr(self, role)) for role in ROLES)
        train, test, ood = ([self._sheet(path) for path in paths] for paths in roles)
        first = train[0]
        taken = {first.find(name) for name in (*self.outputs, *self.ignore, *self._group)}
        free = {i: name for i, name in enumerate(first.names) if name and i not in taken}
        stated = {*map(first.find, self.categories)}
        words = {i for i in free if i in stated or not first.has_numbers(i)}
        text = (
            []
            if self.inputs
            else [free[i] for i in sorted(words - stated) if not _is_category(train, free[i])]
        )
        dates = [] if self.inputs else [n for i, n in free.items() if _is_serial_date(first, i)]
        inputs = self.inputs or [name for name in free.values() if name not in (*text, *dates)]
        if not inputs:
            raise InputError(f"{first.path}: no column is left as an input")
        categories = {
            name: Category.of(first.names[column], _words([*train, *test, *ood], name))
            for name in inputs
            if (column := first.find(name)) in words
        }
        shards = [[self._shard(s, inputs, categories) for s in some] for some in (train, test, ood)]
        pool = Pool(shards[0])
        tests, oods = (Pool(some, like=pool) if some else None for some in shards[1:])
        splits = self._split(pool, tests, oods, table=True)
        splits.failed = sum(m.layout.kept_rows.count(False) for some in shards for m in some)
        splits.caveats += [
            f"{printable(each.name)} is a category, with an input for each of "
            f"{listed(each.levels, 8)}"
            for each in categories.values()
        ]
        if text:
            splits.caveats.append(f"columns without numbers are left out: {', '.join(text)}")
        if dates:
            splits.caveats.append(
                f"columns that look like dates in days are left out: {', '.join(dates)}. Name them "
                "in `inputs` to keep them"
            )
        return splits

    @property
    def _group(self) -> list[str]:
        return [] if self.group is None else [self.group]

    def _sheet(self, path: Path) -> Sheet:
        named = (*self.outputs, *self.inputs, *self.ignore, *self._group)
        return open_sheet(path, self._reader_of(path), Dialect(named, encoding=self.encoding))

    def _reader_of(self, path: Path) -> Named[Reader]:
        """A file with an ending that no reader has, such as .out, is read as CSV."""
        unknown = not (self.reader or path.is_dir() or reader_for(path, self.installed_readers))
        return super()._reader_of(Path("table.csv") if unknown else path)

    def _unread(self, sheet: Sheet, used: Sequence[int], lines: pd.Index) -> dict[str, Any]:
        """The columns that may say which rows belong together: `group`, or all that are unused."""
        if self.group is not None:
            labels = sheet.labels(column := sheet.find(self.group), self.decimal).loc[lines]
            if (blank := labels.isna() | (labels == "")).any():
                raise sheet.error(blank.idxmax(), column, "the label of a group")
            return {_GROUP: labels.tolist()}
        unused = [i for i in range(len(sheet.names)) if i not in used][:MOST_KEYS]
        return {
            f"{COLUMN}{column_key(sheet.names[i]) or i + 1}": sheet.labels(i, self.decimal)
            .loc[lines]
            .tolist()
            for i in unused
        }

    def _shard(self, sheet: Sheet, inputs: Sequence[str], categories: dict[str, Category]) -> Shard:
        columns = [sheet.find(name) for name in (*inputs, *self.outputs)]
        if len(set(columns)) < len(columns):
            name = sheet.names[max(columns, key=columns.count)]
            raise InputError(f'the column "{name}" is named twice among inputs and outputs')
        coded = {sheet.find(name): category for name, category in categories.items()}
        numbers = sheet.numbers([c for c in columns if c not in coded], self.decimal)
        notes = list(sheet.notes)
        if _ends_in_sums(numbers):
            notes.append(
                f"{sheet.path.name}: the last row is left out, since it sums up the others"
            )
            numbers = numbers.iloc[:-1]
        cells = numbers.assign(**{str(c): sheet.text(c).replace("", None) for c in coded})
        gaps = cells.isna().any(axis=1)
        if gaps.any():
            line = gaps.idxmax()
            if self.missing == "refuse" or gaps.all():
                hint = ". `missing: drop` leaves such rows out" * (not gaps.all())
                column = int(str(cells[gaps].iloc[0].isna().idxmax()))
                raise sheet.error(line, column, "a value" if column in coded else "a number", hint)
            notes.append(f"{sheet.path.name}: {gaps.sum():,} rows that lack a value are left out")
        unnamed = [i for i, name in enumerate(sheet.names) if not name]
        if not self.inputs and sheet.cells[unnamed].notna().any(axis=None):
            notes.append(f"{sheet.path.name}: columns without a name are left out")
        lines = numbers.index[~gaps]

        def channels(some: Sequence[int]) -> Array:
            parts = [
                coded[c].encoded(sheet.text(c).loc[lines].tolist())
                if c in coded
                else numbers.loc[lines, [c]].to_numpy("float32")
                for c in some
            ]
            names = (coded[c].channels if c in coded else [sheet.names[c]] for c in some)
            return Array.of(np.hstack(parts), channels=tuple(chain(*names)))

        # A category with many values may be a specimen, whose rows must stay together.
        read = [c for c in columns if c not in coded or len(coded[c].levels) < MANY]
        labels = {"lines": lines.to_numpy(), **self._unread(sheet, read, lines)}
        arrays = {key: Array.of(values) for key, values in labels.items()}
        arrays["inputs"], arrays["outputs"] = map(
            channels, (columns[: len(inputs)], columns[len(inputs) :])
        )
        layout = Layout(
            name="table",
            u=one("inputs", "sample channel"),
            y=one("outputs", "sample channel"),
            notes=tuple(notes),
            lines="lines",
            kept_rows=tuple(~gaps) if gaps.any() else (),
            group=None if self.group is None else _GROUP,
        )
        return Shard(Container(sheet.path, arrays), layout, Selection())


@dataclass(frozen=True, kw_only=True)
class PooledTable(TableFamily):
    _pooled: ClassVar[bool] = True


def _words(sheets: Sequence[Sheet], name: str) -> list[str]:
    return [word for sheet in sheets for word in sheet.text(sheet.find(name))]


def _is_category(sheets: Sequence[Sheet], name: str) -> bool:
    """A specimen's name is no input by default, since new specimens would have other ones."""
    if _ORIGINS & {*column_key(name).split()} or any(own.names.count(name) > 1 for own in sheets):
        return False
    return is_category(_words(sheets, name))


def _is_serial_date(sheet: Sheet, column: int) -> bool:
    """Whether a column holds dates in a spreadsheet's form, as days since 1900."""
    if not {"date", "datum", "datetime"} & {*column_key(sheet.names[column]).split()}:
        return False
    days = pd.to_numeric(sheet.cells[column].dropna(), errors="coerce")
    return bool(len(days) and days.between(20_000, 80_000).all())


def _ends_in_sums(numbers: pd.DataFrame) -> bool:
    """Whether each number in the last row is the sum of its column, clearly so in two or more."""
    rest, last = numbers.iloc[:-1], numbers.iloc[-1].dropna()
    sums, largest = rest.sum()[last.index], rest.abs().max()[last.index]
    agree = (sums - last).abs() <= 1e-3 * rest.abs().sum()[last.index]
    return len(rest) > 2 and bool(agree.all() and (last.abs() > 1.5 * largest).sum() > 1)
