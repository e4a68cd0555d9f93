"""Finds each run's row in a table of parameters, by a column or by its number."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from mnobench import InputError
from mnobench_files.gathering.names import Number, bare, numbers_in, signed_words, varying
from mnobench_files.gathering.runs import Run
from mnobench_files.layouts.mapping import QuestionError
from mnobench_files.readers.containers import Container, is_label
from mnobench_files.readers.errors import printable
from mnobench_files.readers.headers import column_key

_LABEL = re.compile(
    r"(?:(?:run|case|sim|simulation|sample|design|job|file|folder|dir|exp)s? ?)?"
    r"(?:id|index|name|no\.?|nr\.?|number|path|#)?"
)


def is_label_column(key: str) -> bool:
    """Whether a column's name says that it tells the runs apart."""
    return bool(_LABEL.fullmatch(column_key(key)))


class Matcher:
    """`used` are the columns that are parameters. Their values may equal run numbers by chance."""

    def __init__(
        self, table: Container, count: int, runs: Sequence[Run], used: Collection[str]
    ) -> None:
        self._table, self._count, self._runs = table, count, runs
        names = [run.name for run in runs]
        self._numbers = varying(names, signed_words(names))
        self._columns = [
            key
            for key, array in table.arrays.items()
            if array.shape == (count,) and not (is_label(key) or key == "points" or array.fault)
        ]
        self._used = {*map(column_key, used)}

    def rows(self, match: str | None) -> tuple[list[int], list[str]]:
        """The row of each run, and the columns that say so. Without any, numbers do."""
        if match is not None:
            self._table[match]  # it names the columns if this one is missing
            return self._by([match]), [match]
        (rows, columns), *rivals = self._guesses()
        for other, keys in rivals:
            if other != rows and len({*other}) == len(other):
                rival = (
                    f"by the column {printable(keys[0])}" if keys else "in the order of the rows"
                )
                raise QuestionError(
                    self._table.path,
                    f"the runs match its rows by the column {printable(' and '.join(columns))}, "
                    f"and differently {rival}. Which column has their names or numbers? Give it as "
                    "`match`",
                )
        return rows, columns

    def refuse_shared(self, rows: list[int], columns: list[str]) -> None:
        """Runs may share the row of a parameter's value, but hardly that of their own number."""
        if columns and all(map(is_label_column, columns)) and len({*rows}) < len(rows):
            twins = [run for run, row in zip(self._runs, rows, strict=True) if rows.count(row) > 1]
            raise QuestionError(
                self._table.path,
                f"by the column {printable(columns[0])}, {twins[0].paths[0]} shares its row with "
                "another run. Do they have the same parameters? If so, give that column as "
                "`match`. If not, add a column of their paths",
            )

    def _guesses(self) -> list[tuple[list[int], list[str]]]:
        """The likeliest rows with their columns, and then those that could be meant as well."""
        words = {n.word.casefold() for numbers in self._numbers for n in numbers}
        columns = [key for key in self._columns if not self._counts(key)]
        labels = [key for key in columns if is_label_column(key)]
        others = [key for key in columns if column_key(key) not in self._used]
        text = [key for key in others if not self._table[key].numeric]
        if named := [key for key in self._columns if column_key(key) in words]:
            return [(self._by(named), named), *self._fitting(text)]
        if found := [*self._fitting([*labels, *text])]:
            return found
        if not (found := [*self._fitting(others)]):
            return [(self._by(labels[:1]), labels) if labels else (self._by_number(), [])]
        with suppress(InputError):  # any column of ranks would fit runs that are numbered
            found.append((self._by_number(), []))
        return found

    def _fitting(self, keys: Sequence[str]) -> Iterator[tuple[list[int], list[str]]]:
        for key in dict.fromkeys(keys):
            with suppress(InputError):
                yield self._by([key]), [key]

    def _counts(self, key: str) -> bool:
        """Whether a column is only the index that pandas writes."""
        return key == "index" and self._table.words(key) == list(map(str, range(self._count)))

    def _by(self, keys: list[str]) -> list[int]:
        table = self._table
        if not table[keys[0]].numeric:
            names = [_plain(word) for word in table.words(keys[0])]
            if {*names} & {alias for run in self._runs for alias in _aliases(run)}:
                return self._looked_up(keys, names, [_aliases(run) for run in self._runs])
        cells = list(zip(*(self._values(key) for key in keys), strict=True))
        own = [[tuple(_number(numbers, key) for key in keys)] for numbers in self._numbers]
        return self._looked_up(keys, cells, own)

    def _values(self, key: str) -> list[float | str]:
        if self._table[key].numeric:
            return [_rounded(value) for value in self._table.values(key).tolist()]
        found = ((word, numbers_in(word)) for word in self._table.words(key))
        return [
            _rounded(numbers[0].value) if len(numbers) == 1 else word for word, numbers in found
        ]

    def _looked_up(
        self, keys: list[str], cells: Sequence[object], wanted: Sequence[Sequence[object]]
    ) -> list[int]:
        rows: dict[object, list[int]] = {}
        for row, cell in enumerate(cells):
            rows.setdefault(cell, []).append(row)
        found = [next((rows[name] for name in names if name in rows), []) for names in wanted]
        for run, own in zip(self._runs, found, strict=True):
            if len(own) != 1:
                raise InputError(
                    f"{self._table.path}: by the column {printable(' and '.join(keys))}, expected "
                    f"one row for {run.paths[0]}; found {len(own) or 'none'}. `match` can name "
                    "another column"
                )
        return [own[0] for own in found]

    def _by_number(self) -> list[int]:
        numbers = [_number(own, "") for own in self._numbers]
        starts = [s for s in (0, 1) if all(n in range(s, s + self._count) for n in numbers)]
        if len(starts) != 1 or len({*numbers}) < len(numbers):
            raise InputError(
                f"{self._table.path}: its {self._count:,} rows do not match the {len(numbers):,} "
                f"runs, such as {self._runs[-1].paths[0]}. Number the runs from 0 or 1 in the "
                "order of the rows, or add a column of their names or numbers"
            )
        return [int(number or 0) - starts[0] for number in numbers]


def _number(numbers: list[Number], column: str) -> float | None:
    """The number of a run that a column may hold: the one after that word, or its only one."""
    named = [n for n in numbers if n.word and n.word.casefold() == column_key(column)]
    values = {_rounded(number.value) for number in named or numbers}
    return values.pop() if len(values) == 1 else None


def _rounded(value: float) -> float:
    return float(f"{value:.7g}") if value % 1 else value


def _plain(name: str) -> str:
    return name.strip().casefold().replace("\\", "/").removeprefix("./").rstrip("/")


def _aliases(run: Run) -> list[str]:
    """What a table may call a run, the most exact first."""
    path = run.paths[0]
    forms = [path.as_posix(), bare(path), run.name.rstrip("-_. /"), path.parent.as_posix()]
    parts = [form.split("/") for form in forms]
    ends = ["/".join(own[i:]) for own in parts for i in range(len(own))]
    return [_plain(name) for name in (*ends, *reversed(path.parent.parts))]
