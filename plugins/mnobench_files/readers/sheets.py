"""The cells of a table, and the numbers in them, however a spreadsheet wrote those."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from mnobench import InputError
from mnobench_files.readers.errors import listed, printable
from mnobench_files.readers.headers import MISSING, column_key

Decimal = Literal[".", ","]

_NUMBER = r"[-+]?[\d.,' ]*\d\.?(?:[eE][-+]?\d+)?"
_DATE = r"\d{1,4}\.\d{1,2}\.(?:\d{2}|\d{4})(?: .*)?"
_WITH_UNIT = rf"([-+]?)([$\u20ac\u00a3\u00a5]?) ?({_NUMBER}?)(\s*[^\d\s.,:/_+-]\S{{0,7}})?"
_NO_NUMBER = (*MISSING, "none")
_GROUPED = r"[-+]?[1-9]\d{{0,2}}(?:{mark}\d{{3}})+"


@dataclass(frozen=True)
class Dialect:
    """What a card says about how to read its files."""

    wanted: tuple[str, ...] = ()
    """The keys that the card names. A table may differ in letter case and word separators."""
    targets: tuple[str, ...] = ()
    """The keys of y. A column that is a target is never taken for a coordinate."""
    decimal: Decimal | None = None
    encoding: str | None = None


@dataclass(frozen=True, kw_only=True)
class Sheet:
    """The cells of a table as they were read, with methods that turn columns into numbers."""

    path: Path
    separator: str
    names: list[str]
    cells: pd.DataFrame
    """The cells, indexed by line number in the file and by position in `names`."""
    row: str = "line"
    notes: tuple[str, ...] = ()
    """Warnings about rows that are left out."""

    @classmethod
    def of_columns(cls, path: Path, columns: Iterable[tuple[str, Any]], row: str = "row") -> Self:
        """A table whose format gives each column a name and a type."""
        names, cells = [], {}
        for i, (name, values) in enumerate(columns):
            names.append(name.strip())
            numeric = pd.api.types.is_numeric_dtype(values := pd.Series(values))
            cells[i] = values.astype(float) if numeric else tidy(values).mask(values.isna())
        if (frame := pd.DataFrame(cells)).isna().all(axis=None):
            raise InputError(f"{path}: expected rows, and found none")
        return cls(
            path=path, separator=",", names=names, cells=frame.set_axis(frame.index + 1), row=row
        )

    def find(self, name: str) -> int:
        exact = [i for i, own in enumerate(self.names) if own == name]
        found = exact or [
            i for i, own in enumerate(self.names) if column_key(own) == column_key(name)
        ]
        if len(found) != 1:
            count, names = len(found) or "none", listed([n[:40] for n in self.names if n], 20)
            raise InputError(f'{self.path}: expected one column "{name}", got {count} in {names}')
        return found[0]

    def has_numbers(self, column: int) -> bool:
        cells = self.cells[column].dropna()
        if pd.api.types.is_numeric_dtype(cells):
            return not cells.empty
        words = self._words(column)[0]
        numbers = words.str.fullmatch(f"{_NUMBER}|true|false", case=False)
        return bool((numbers & ~words.str.fullmatch(_DATE)).any())

    def labels(self, column: int, decimal: Decimal | None) -> "pd.Series[Any]":
        """A column as numbers if it can be read so, or else as text with "" for a missing value."""
        with suppress(InputError):
            if self.has_numbers(column):
                return self.numbers([column], decimal)[column]
        return self.text(column).str.casefold()

    def text(self, column: int) -> "pd.Series[str]":
        """A column as it is written, with "" for a missing value."""
        cells = self.cells[column]
        if pd.api.types.is_float_dtype(cells):
            cells = cells.map("{:.15g}".format)
        words = tidy(cells)
        return words.mask(words.str.lower().isin(MISSING) & (words != "Na"), "")  # sodium

    def _words(self, column: object) -> "tuple[pd.Series[str], str | None]":
        """A column's text with its common unit or Fortran's exponent removed, and that unit."""
        words = tidy(self.cells[column])
        fortran = words.str.fullmatch(r"[-+]?\d*[.,]\d*[dD][-+]?\d+")
        if fortran.any():
            return words.mask(fortran, words.str.replace("[dD]", "e", regex=True)), "D"
        filled = words[~words.str.lower().isin(_NO_NUMBER)]
        if filled.empty or re.fullmatch(_NUMBER, filled.iloc[0]):
            return words, None
        parts = filled.str.extract(f"^{_WITH_UNIT}$")
        if parts[2].isna().any():
            return words, None
        units = (parts[1] + parts[3].fillna("")).str.strip()
        if (other := units != units.iloc[0]).any():
            if not parts[3].str.match(r"\s", na=False).all():  # labels, such as 1st or 12B
                return words, None
            raise self.error(other.idxmax(), column, f'the unit "{printable(units.iloc[0])}"')
        return (parts[0] + parts[2].str.strip()).reindex(words.index, fill_value=""), units.iloc[0]

    def numbers(self, columns: Sequence[int], decimal: Decimal | None) -> pd.DataFrame:
        """Some columns as floats, with NaN for a missing value."""
        cells = self.cells[list(columns)]
        found = {c: self._words(c) for c in cells if not pd.api.types.is_numeric_dtype(cells[c])}
        words = {c: text for c, (text, _) in found.items()}
        read = cells.drop(columns=list(words))
        # pandas read these with a decimal point
        if fractional := [c for c in read if (read[c] % 1 > 0).any()]:
            if decimal == ",":
                line = (read[fractional[0]] % 1 > 0).idxmax()
                raise self.error(line, fractional[0], 'a number with the decimal mark ","')
            decimal = "."
        decimal = decimal or self._decimal(words)
        parsed = {c: self._parse(c, words[c], decimal) if c in words else cells[c] for c in cells}
        numbers = pd.DataFrame(parsed, index=cells.index, dtype=float)
        for column in numbers:
            if column in found and found[column][1] == "%":
                numbers[column] /= 100
            if (huge := numbers[column].abs() > np.finfo(np.float32).max).any():
                raise self.error(huge.idxmax(), column, "a finite float32 number")
        return numbers

    def error(self, line: object, column: object, expected: str, hint: str = "") -> InputError:
        cell = self.cells.at[line, column]
        got = "nothing" if pd.isna(cell) else f'"{printable(str(cell)[:40])}"'
        where = f'{self.row} {line}, column "{printable(self.names[int(str(column))])}"'
        return InputError(f"{self.path}: {where}: expected {expected}, got {got}{hint}")

    def _decimal(self, words: dict[object, "pd.Series[str]"]) -> Decimal:
        """Infers the decimal mark. A number such as 1,234 is ambiguous, and so does not count."""
        ambiguity = None
        for column, cells in words.items():
            numeric = cells[cells.str.fullmatch(r"[-+]?[\d.,]*[.,]\d+(?:[eE][-+]?\d+)?")]
            marks = numeric.str.extract(r"([.,])[^.,]*$", expand=False)
            grouped = numeric.str.fullmatch(
                _GROUPED.format(mark=r"\.") + "|" + _GROUPED.format(mark=",")
            )
            if not grouped.all():
                return "," if marks[~grouped].iloc[0] == "," else "."
            # Points are the rule, except in files from the locales that separate with semicolons.
            unclear = (marks == ",") | (self.separator == ";")
            ambiguity = ambiguity or ((unclear.idxmax(), column) if unclear.any() else None)
        if ambiguity:
            hint = '. Set `decimal: ","` or `decimal: "."`'
            raise self.error(*ambiguity, "a mark that is clearly decimal, or for thousands", hint)
        return "."

    def _parse(self, column: object, cells: "pd.Series[str]", decimal: str) -> "pd.Series[float]":
        other = "," if decimal == "." else "."
        mark = f"[{other}' \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
        grouped = cells.str.fullmatch(_GROUPED.format(mark=mark) + rf"(?:\{decimal}\d*)?")
        plain = cells.mask(grouped, cells[grouped].str.replace(mark, "", regex=True))
        stray = plain.str.contains(other, regex=False)
        plain = plain.str.replace(decimal, ".").str.lower().replace({"true": "1", "false": "0"})
        numbers = pd.to_numeric(plain.mask(stray), errors="coerce")
        if (bad := numbers.isna() & ~plain.isin(_NO_NUMBER)).any():
            raise self.error(bad.idxmax(), column, f'a number with the decimal mark "{decimal}"')
        return numbers


def tidy(cells: "pd.Series[str]") -> "pd.Series[str]":
    # As objects, since pandas would otherwise take another dialect of patterns if pyarrow is there.
    words = cells.astype(str).astype(object).mask(cells.isna(), "")
    return words.str.strip().str.replace("\N{MINUS SIGN}", "-")
