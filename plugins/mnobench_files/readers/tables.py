"""The readers of tables. As arrays, a table is one snapshot with a row for each point or sample."""

import csv
import io
import zipfile
from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

import pandas as pd
from pydantic import BeforeValidator

from mnobench import InputError
from mnobench_files.readers.arff import read_arff
from mnobench_files.readers.containers import Arrays, ShippedReader
from mnobench_files.readers.delimited import MAX_BYTES, as_text, read_sheet
from mnobench_files.readers.errors import listed, read_errors, require
from mnobench_files.readers.headers import HEAD, column_key
from mnobench_files.readers.meshes.formats import is_tecplot
from mnobench_files.readers.sheets import Dialect, Sheet
from mnobench_files.readers.snapshots import as_arrays


class TableReader(ShippedReader):
    """Each column under its name, `U:0` and `U:1` together as `U`, and all numbers as `data`."""

    parses = True

    @abstractmethod
    def table(self, path: Path, dialect: Dialect, *, bare: bool = False) -> Sheet:
        """With `bare`, a file may have no header. Its columns are then named 0, 1 and so on."""

    def snapshot(self, path: Path, dialect: Dialect) -> Arrays:
        with read_errors(path):
            return as_arrays(self.table(path, dialect, bare=True), dialect)

    def _read(self, path: Path) -> Arrays:
        return self.snapshot(path, Dialect())


class Csv(TableReader):
    """Text with a separator or spaces between its columns."""

    endings: ClassVar[tuple[str, ...]] = (".csv", ".tsv", ".txt", ".dat")

    def recognises(self, path: Path) -> bool:
        return not is_tecplot(path)

    def table(self, path: Path, dialect: Dialect, *, bare: bool = False) -> Sheet:
        with as_text(path, dialect.encoding) as file:
            return read_sheet(path, file, dialect.wanted, bare=bare)


class Arff(TableReader):
    """The attributes of an ARFF file, under the keys that the columns of a CSV file would have."""

    endings = (".arff",)

    def table(self, path: Path, dialect: Dialect, *, bare: bool = False) -> Sheet:
        return read_arff(path, dialect.encoding)


class Arrow(TableReader):
    """Parquet, and Arrow's own files. A column `U` of lists gives `U:0`, `U:1` and so on."""

    endings = (".parquet", ".pq", ".arrow", ".feather")

    def table(self, path: Path, dialect: Dialect, *, bare: bool = False) -> Sheet:
        require("pyarrow", "arrow", path)
        import pyarrow.dataset

        with read_errors(path):
            kind = "parquet" if path.suffix.lower() in self.endings[:2] else "arrow"
            table = pyarrow.dataset.dataset(str(path), format=kind).to_table()
            columns = [
                pair
                for name, column in zip(table.column_names, table.columns, strict=True)
                for pair in _columns(name, column.to_pandas())
            ]
        return Sheet.of_columns(path, columns)


def _columns(name: str, column: "pd.Series[Any]") -> list[tuple[str, "pd.Series[Any]"]]:
    name = "" if name.startswith("__index_level_") else name
    if not (len(filled := column.dropna()) and pd.api.types.is_list_like(filled.iloc[0])):
        return [(name, column)]
    parts = pd.DataFrame(filled.tolist(), filled.index).reindex(column.index)
    return [(f"{name}:{part}", parts[part]) for part in parts]


@dataclass(frozen=True, kw_only=True)
class Excel(TableReader):
    """One sheet of a workbook. A formula counts as the value that was saved with it."""

    endings = (".xlsx", ".xlsm", ".xls", ".ods")

    sheet: Annotated[str, BeforeValidator(str)] | None = None
    """The sheet's name. By default, the only one that has cells, or the card's columns."""

    def table(self, path: Path, dialect: Dialect, *, bare: bool = False) -> Sheet:
        with read_errors(path):
            rows = self._chosen(path, _sheets(path), dialect)
        csv.writer(text := io.StringIO(newline=""), delimiter="\t").writerows(rows)
        text.seek(0)
        return read_sheet(path, text, dialect.wanted, bare=bare, cells=True)

    def _chosen(self, path: Path, sheets: dict[str, list[Any]], dialect: Dialect) -> list[Any]:
        wanted = {*map(column_key, dialect.wanted)}

        def fit(name: str) -> int:
            if self.sheet is not None:
                return column_key(name) == column_key(self.sheet)
            return 1 + len(wanted & {column_key(str(c)) for r in sheets[name][:HEAD] for c in r})

        best = [name for name in sheets if 0 < fit(name) == max(map(fit, sheets))]
        if len(best) != 1:
            raise InputError(
                f"{path}: expected one sheet, of {listed(best or list(sheets), 12) or 'none'}. "
                "Name it, as in `reader: {name: excel, settings: {sheet: NAME}}`"
            )
        return sheets[best[0]]


def _sheets(path: Path) -> dict[str, list[Any]]:
    """The rows of each sheet that has any."""
    from python_calamine import CalamineError, CalamineWorkbook

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(
                    f"{path}: unpacked, it is above the limit of {MAX_BYTES >> 30} GiB"
                )
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
            sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    except CalamineError as error:
        raise ValueError(str(error)) from None
    return {
        name: [list(map(_cell, row)) for row in sheet.to_python(skip_empty_area=False)]
        for name, sheet in sheets.items()
        if sheet.height
    }


def _cell(value: object) -> object:
    """A number gets an exponent, so that no point in it can be taken for a mark of thousands."""
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 1e15 else f"{value:.17e}"
    return " ".join(value.split()) if isinstance(value, str) else value
