"""The paths that a card names, and the numbers in them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path, PurePath
from typing import NamedTuple

from mnobench import InputError
from mnobench_files.readers.containers import Array, Arrays

MAX_FILES = 200_000
ROLES = ("path", "test_path", "ood_path")
_DIGITS = r"\d+(?:\.\d*|p\d+)?(?:[eE][-+]?\d+)?"
_NAMED = re.compile(rf"([A-Za-z]+)[=_]?(-?{_DIGITS})")
# Here a hyphen after a word is no sign, since solvers write sol-0001.
_ANY = re.compile(rf"(?:([A-Za-z]+)[-=_. ]??)?(\d{{4}}-\d\d-\d\d|(?:(?<=[=_])-)?{_DIGITS})")
_SPLIT = re.compile(r"(-?\d\d?)(?:_(\d{1,3})(?!\d)|(?![\d.pe]))")
_CUT_SHORT = (
    "the name gives a whole number, or a fraction with another decimal mark than . or p. Rename "
    "the files, or give the values in `alpha_by_file`"
)
_UNIT = re.compile(r"(?:[kKM]|[kMGmcun\u00b5]?(?:[msgNWV]|Hz|Pa))(?![A-Za-z\d=])")
_OTHER_UNITS = (
    "the names give it in several units, as in 500 and 1k. Rename the files, or give the values in "
    "`alpha_by_file`"
)


def expand(patterns: Iterable[Path]) -> list[Path]:
    """The files of each pattern, in the order of their numbers: 2 comes before 10."""
    paths: list[Path] = []
    for pattern in patterns:
        root = _root(pattern)
        try:
            found = [root] if root == pattern else list(root.glob(str(pattern.relative_to(root))))
        except ValueError as error:
            raise InputError(f"{pattern}: {error}") from None
        # As in a shell, only a dot matches a hidden name, such as macOS's ._data.npy.
        if not _is_hidden(pattern, root):
            found = [path for path in found if not _is_hidden(path, root)]
        if not found:
            raise InputError(f"{pattern}: no such file")
        paths += sorted(found, key=in_order)
    if len(paths) > MAX_FILES:
        raise InputError(f"{len(paths):,} files are more than the limit of {MAX_FILES:,}")
    return list(dict.fromkeys(paths))


def _root(pattern: Path) -> Path:
    """The part of a path that exists is not a pattern, since folder names often have brackets."""
    return next(folder for folder in (pattern, *pattern.parents) if folder.exists())


def _is_hidden(path: Path, root: Path) -> bool:
    return any(part[0] == "." and part != ".." for part in path.parts[len(root.parts) :])


def in_order(path: PurePath) -> list[object]:
    pieces = re.split(r"(\d+(?:\.\d+)?)", path.as_posix())
    return [(float(piece), piece) if i % 2 else piece for i, piece in enumerate(pieces)]


def labels(patterns: Iterable[Path], words: Collection[str]) -> dict[Path, PurePath]:
    """The end of each path that says something about its data.

    That is what its pattern has matched, and any folder above with a number after one of `words`.
    """
    found = {}
    for pattern in patterns:
        matched = len(_root(pattern).parts)
        for path in expand([pattern]):
            start = min(matched, len(path.parts) - 1)
            for word in words:
                having = [
                    i for i, part in enumerate(path.parts) if word in dict(_NAMED.findall(part))
                ]
                start = min([start, *having[-1:]])
            found[path] = PurePath(*path.parts[start:])
    return found


class Spelling(NamedTuple):
    """What only all paths together show about the number after a word."""

    hyphenated: Collection[str] = ()
    """The words that a hyphen always follows. That is no sign, unlike in aoa-5 beside aoa5."""
    mixed: Collection[str] = ()
    """The words whose numbers have several units."""
    split: Collection[str] = ()
    """The words whose numbers may go on after an underscore, as in Ma_1_5."""

    @classmethod
    def of(cls, paths: Iterable[PurePath]) -> "Spelling":
        hyphens, units = defaultdict[str, set[bool]](set), defaultdict[str, set[object]](set)
        for word, found in (pair for path in paths for pair in _named(path).items()):
            hyphens[word].add(found.string[found.end(1)] == "-")
            units[word].add((unit := _UNIT.match(found.string, found.end())) and unit[0])
        return cls(
            {word for word, own in hyphens.items() if all(own)},
            {word for word, own in units.items() if len(own) > 1},
        )


def split_words(runs: Iterable[PurePath]) -> set[str]:
    """The words after which a small whole number has a `_` and digits that count nothing."""
    tails = defaultdict[str, list[tuple[str, int]]](list)
    for word, found in (pair for path in runs for pair in _named(path).items()):
        if digits := _SPLIT.match(found.string, found.start(2)):
            tails[word].append((digits[1], int(digits[2] or 0)))
    return {word for word, own in tails.items() if _may_be_fractions({*own})}


def _may_be_fractions(numbers: set[tuple[str, int]]) -> bool:
    """Tails may also count all the runs, or the repeats of each value."""
    tails, by_value = sorted(tail for _, tail in numbers), defaultdict[str, list[int]](list)
    for value, tail in sorted(numbers):
        by_value[value].append(tail)

    def count(own: list[int]) -> bool:
        return len(own) > 1 and own[0] < 2 and own == [*range(own[0], own[0] + len(own))]

    counted = len(by_value) > 1 and (count(tails) or all(map(count, by_value.values())))
    return tails[0] != tails[-1] and not counted


def _named(label: PurePath) -> dict[str, re.Match[str]]:
    """The number after each word. The file's name counts before its folders."""
    found: dict[str, re.Match[str]] = {}
    for part in (label.stem, *reversed(label.parent.parts)):
        for each in _NAMED.finditer(part):
            found.setdefault(each[1], each)
    return found


def name_keys(label: PurePath, spelling: Spelling | None = None) -> Arrays:
    """`name/WORD` for each number after a word."""
    arrays, spelling = Arrays(), spelling or Spelling()
    for word, found in _named(label).items():
        number, rest, note = found[2], found.string[found.end() :], None
        if word in spelling.hyphenated:
            number, note = number[1:], f"the hyphen is no sign here, unlike in {word}_-1"
        cut_short = re.match(r"[_,]\d" if number == "0" or word in spelling.split else r",\d", rest)
        ambiguity = _CUT_SHORT if cut_short else _OTHER_UNITS if word in spelling.mixed else None
        arrays[f"name/{word}"] = Array.of(_value(number), ambiguity=ambiguity, note=note)
    return arrays


class Number(NamedTuple):
    word: str
    value: float
    start: int
    stop: int


def numbers_in(name: str, signed: Collection[str] = ()) -> list[Number]:
    """Each number with the word before it. A date counts in days.

    Only after a word of `signed` is a hyphen a sign.
    """
    numbers = []
    for each in _ANY.finditer(name):
        sign = -1 if each[1] in signed and name[each.end(1)] == "-" else 1
        numbers.append(Number(each[1] or "", sign * _value(each[2]), *each.span(2)))
    return numbers


def signed_words(names: Sequence[str]) -> set[str]:
    """The words after which some name has a number without a hyphen."""
    paths = [PurePath(f"{name}.x") for name in names]
    return {word for path in paths for word in _named(path)} - {*Spelling.of(paths).hyphenated}


def _value(digits: str) -> float:
    if digits[4:5] == "-" == digits[7:8]:
        with suppress(ValueError):
            return date.fromisoformat(digits).toordinal()
        digits = digits.replace("-", "")
    return float(digits.replace("p", "."))


def bare(path: PurePath) -> str:
    """The path without an ending, such as .h5, whose digit would count as a number."""
    return (path.with_suffix("") if path.suffix[1:2].isalpha() else path).as_posix()


def varying(names: Sequence[str], signed: Collection[str] = ()) -> list[list[Number]]:
    """The numbers of each name, without those that all have at the same place from the end."""
    numbers = [numbers_in(name, signed)[::-1] for name in names]
    same = [len({each[:2] for each in column}) == 1 for column in zip(*numbers, strict=False)]
    return [[n for i, n in enumerate(own) if not any(same[i : i + 1])][::-1] for own in numbers]
