"""Turns text among the inputs, such as a material, into a channel for each of its values."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mnobench import InputError
from mnobench_files.gathering.operators import OpenedFile
from mnobench_files.layouts.mapping import Field
from mnobench_files.readers.containers import Array, Container
from mnobench_files.readers.errors import printable

MAX_LEVELS = 256
_FEW_LEVELS = 20
_DATE = re.compile(r"\d{1,4}[-./ ]\w{1,9}[-./ ]\d{2}|\d+:\d\d")


@dataclass(frozen=True)
class Category:
    name: str
    levels: tuple[str, ...]
    """Its values in alphabetical order, without regard to case, spaces or a last full stop."""

    @classmethod
    def of(cls, name: str, words: Iterable[str]) -> Self:
        levels = sorted({*map(_folded, words)} - {""})
        if len(levels) > MAX_LEVELS:
            raise InputError(
                f"{printable(name)}: expected numbers, or a category with at most {MAX_LEVELS} "
                f"values; it has {len(levels):,}"
            )
        return cls(name, tuple(levels))

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(f"{self.name}={level}" for level in self.levels)

    def encoded(self, words: Sequence[str]) -> NDArray[np.float32]:
        """[n, levels]: 1 for each word's value and 0 for the others. NaN for an empty word."""
        folded = np.array([*map(_folded, words)])[:, None]
        return np.where(folded == "", np.nan, folded == np.array(self.levels)).astype(np.float32)


def is_category(words: Sequence[str]) -> bool:
    """Whether a column has a few words that repeat, unlike names, dates or an occasional remark."""
    filled = [_folded(word) for word in words if word.strip()]
    few = 1 < len(levels := {*filled}) < min(_FEW_LEVELS, len(words) / 2)
    return few and len(filled) > 0.8 * len(words) and not any(map(_DATE.match, levels))


def _folded(word: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", word).split()).casefold().rstrip(".\0")


def with_categories(opened: Sequence[OpenedFile]) -> list[OpenedFile]:
    """The files with their text inputs as numbers. All files get the same channels."""
    opened = list(opened)
    for role in ("alpha", "u"):
        for place in range(min(len(getattr(layout, role) or ()) for _, layout in opened)):
            fields = [getattr(layout, role)[place] for _, layout in opened]
            pairs = [(file, field) for (file, _), field in zip(opened, fields, strict=True)]
            if not all(field.key in file and _is_text(file, field) for file, field in pairs):
                continue
            words = [file.words(field.key) for file, field in pairs]
            if (numbers := _as_numbers(words)) is not None:
                opened = [
                    (_with_numbers(*pair, own), layout)
                    for pair, own, (_, layout) in zip(pairs, numbers, opened, strict=True)
                ]
                continue
            category = Category.of(fields[0].title, (word for own in words for word in own))
            opened = [_encoded(*each, role, place, category) for each in opened]
    return opened


def _is_text(file: Container, field: Field) -> bool:
    array = file[field.key]
    if array.dtype.kind == "O":  # as h5py gives text
        return all(isinstance(value, str | bytes) for value in file.values(field.key).ravel())
    return array.dtype.kind in "SU"


def _as_numbers(words: Sequence[Sequence[str]]) -> list[list[float]] | None:
    """None unless all words are numbers, which JSON and attributes often hold as text."""
    try:
        return [[float(word.strip() or "nan") for word in own] for own in words]
    except ValueError:
        return None


def _with_numbers(file: Container, field: Field, numbers: list[float]) -> Container:
    text = file[field.key]
    return file.having({field.key: Array.of(np.reshape(numbers, text.shape), linked=text.linked)})


def _encoded(file: Container, layout: Any, role: str, place: int, category: Category) -> OpenedFile:
    fields = list(getattr(layout, role))
    field = fields[place]
    values = category.encoded(file.words(field.key)).reshape(*file[field.key].shape, -1)
    fields[place] = replace(field, axes=f"{field.axes} channel".strip())
    array = Array.of(values, channels=category.channels, linked=file[field.key].linked)
    return file.having({field.key: array}), replace(layout, **{role: tuple(fields)})
