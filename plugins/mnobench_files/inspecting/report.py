"""Describes a file or a folder, and ends with a suite or with a question."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import yaml

from mnobench import InputError
from mnobench.api import Named, Reader, Rollout, Space, Split
from mnobench_files.family import FileFamily
from mnobench_files.finite import FiniteFamily
from mnobench_files.gathering.categories import Category, is_category, with_categories
from mnobench_files.gathering.names import name_keys
from mnobench_files.inspecting.folders import Kind, kinds_in, written
from mnobench_files.inspecting.studies import Guess
from mnobench_files.inspecting.suggestion import Suggestion, suggest
from mnobench_files.layouts.labels import count
from mnobench_files.layouts.mapping import AXES, Field, QuestionError
from mnobench_files.layouts.plane import origins_of
from mnobench_files.layouts.shard import Shard
from mnobench_files.one_trajectory import OneTrajectory
from mnobench_files.presets import recognise
from mnobench_files.readers.containers import Container, is_label
from mnobench_files.readers.errors import listed, printable
from mnobench_files.readers.opening import (
    STEPS,
    column_keys,
    open_container,
    open_sheet,
    reads_tables,
)
from mnobench_files.readers.sheets import Dialect, Sheet
from mnobench_files.readers.tables import Csv
from mnobench_files.reading import read_file
from mnobench_files.splitting import scope

_SHOWN = 40
_FEW = range(20, 500)  # samples, for which cross-validation is suggested
_READ_BYTES, _READ_FILES = 2**25, 500  # of a larger study, only the first run is read
_NO_NUMBERS = "no numbers, so left out"
_HOW = f"""
Name the key and the axes of the input u and the target y, as in {{key: sol, axes: sample x}}.
The axes are: {", ".join(AXES)}.
If the input is the first frame of y along "t", leave u out. An array in another file takes `path`.
If a parameter varies, add it as in alpha: {{key: nu, axes: sample}}. Without alpha, all samples
count as one operator."""
_HOW_FOR_SNAPSHOTS = """
Where each file is one run or one time step, inspect their folder."""


def inspect(path: Path, reader: Named[Reader] | None, readers: Sequence[Named[Reader]]) -> str:
    if reader is None:
        return "\n".join(_folder(path, readers))
    file = None if reads_tables(reader) else open_container(path, reader, Dialect())
    if file is None or (reader.part.foreign and column_keys(file)[1:]):
        return "\n".join(_table(path, reader))
    file = file.having(name_keys(Path(path.name)))
    if STEPS in file:
        return "\n".join(_study(path, [Kind(path, [path], reader)], readers))
    return "\n".join(_arrays(file, reader))


def _folder(folder: Path, readers: Sequence[Named[Reader]]) -> Iterator[str]:
    if not (kinds := kinds_in(folder, readers)):
        foam = (folder / "constant" / "polyMesh").is_dir() or any(
            folder.glob("*/constant/polyMesh")
        )
        hint = ". An OpenFOAM case needs an empty file in it, such as case.foam" * foam
        raise InputError(f"{folder}: expected files that a reader knows, and found none{hint}")
    yield "Files"
    yield from (f"  {len(kind.paths):>6,}  {printable(str(kind.pattern))}" for kind in kinds[:12])
    yield from [f"  and {len(kinds) - 12:,} more kinds"] * (len(kinds) > 12)
    yield ""
    if kinds[0].paths[1:]:
        yield from _study(folder, kinds, readers)
    else:
        yield inspect(kinds[0].paths[0], kinds[0].reader, readers)


def _study(path: Path, kinds: Sequence[Kind], readers: Sequence[Named[Reader]]) -> Iterator[str]:
    guess, few = Guess(kinds), False
    yield f"Keys of {printable(guess.first.path.name)}"
    yield from _keys(guess.first)
    known = recognise(guess.first.having(name_keys(Path(guess.first.path.name))))
    found = Suggestion({"path": written(kinds[0])}) if known else guess.card()
    if not found.question:
        try:
            family = _family(found, readers)
            files = list(FiniteFamily.files(family))
            small = (
                len(files) <= _READ_FILES and sum(f.stat().st_size for f in files) <= _READ_BYTES
            )
            lines, _, few = _reading(family, found) if small else _first_run(family)
        except InputError as error:
            lines = [printable(str(error))]
            found = replace(found, question="The reading above has failed. What should it be?")
        yield f"\nReading ({known.name if known else 'guessed from the names and the fields'})"
        yield from lines
    yield _card(path, "file", found, few=few)


def _family(found: Suggestion, readers: Sequence[Named[Reader]]) -> FileFamily:
    def each_of(value: Any) -> tuple[Any, ...]:
        return tuple(value) if isinstance(value, list) else (value,)

    def typed(keys: dict[str, Any]) -> dict[str, Any]:
        paths = {
            k: tuple(Path(p).absolute() for p in each_of(keys[k])) for k in keys if k == "path"
        }
        roles = (role for role in ("alpha", "u", "y") if role in keys)
        return keys | paths | {r: tuple(Field(**typed(f)) for f in each_of(keys[r])) for r in roles}

    return FileFamily(installed_readers=tuple(readers), **typed(found.settings))


def _first_run(family: FileFamily) -> tuple[list[str], None, bool]:
    runs = family.study.runs("path")
    frames = sorted({len(run.paths) for run in runs})
    each = f" of {frames[0]:,}{f' to {frames[-1]:,}' * bool(frames[1:])} files" * (frames != [1])
    opened = with_categories([read_file(family, family.study, "path", 0)])
    shard = family.shard(*opened[0], origins=origins_of(opened))
    return (
        [*_fields(shard), f"\n{len(runs):,} runs{each}. Only the first has been read."],
        None,
        False,
    )


def _arrays(file: Container, reader: Named[Reader]) -> Iterator[str]:
    path = file.path
    if not file.data_keys:
        faults = (f"{printable(k)}: {a.fault}" for k, a in file.arrays.items() if a.fault)
        raise InputError(f"{path}: {next(faults, 'expected arrays of numbers, and found none')}")
    yield "Keys"
    yield from _keys(file)
    try:
        layout = recognise(file)
        found = Suggestion({}) if layout else suggest(file)
    except QuestionError as ambiguity:
        blanks = {name: {"key": "KEY", "axes": "?"} for name in "uy"}
        asked, _, how = ambiguity.question.partition("? ")
        yield f"\n{how}."
        layout, found = None, Suggestion(blanks, f"{asked[0].upper()}{asked[1:]}?")
    few, found = False, replace(found, settings={"path": str(path)} | found.settings)
    if not found.question:
        try:
            lines, question, few = _reading(_family(found, [reader]), found)
        except InputError as error:
            if layout:
                raise
            lines, question = [printable(str(error))], "Which arrays and axes are u and y?"
        yield f"\nReading ({layout.name if layout else 'guessed from the names and shapes'})"
        yield from lines
        found = Suggestion(found.settings, question)
    if found.question:
        yield _HOW_FOR_SNAPSHOTS if "points" in file and not layout else _HOW
    yield _card(path, "file", found, few=few)


def _keys(file: Container) -> Iterator[str]:
    # Attributes of inner groups describe the layout, and are seldom what a card needs.
    keys = sorted((key for key in file.arrays if "/attrs/" not in key), key=is_label)
    width = max((len(printable(key)) for key in keys[:_SHOWN]), default=0)
    for key in keys[:_SHOWN]:
        array = file.arrays[key]
        if array.fault or array.uneven:
            fault = array.fault or f"{array.shape[0]:,} arrays of different shapes"
            yield f"  {printable(key):<{width}}  {fault}"
            continue
        single = array.numeric and math.prod(array.shape) == 1
        value = f" = {file.values(key).item():g}" if single else ""
        named = f" along {printable(', '.join(array.dimensions))}" if array.dimensions else ""
        kind = array.dtype.name if array.dtype.kind not in "SUO" else "text or objects"
        yield f"  {printable(key):<{width}}  {list(array.shape)} {kind}{value}{named}"
    if keys[_SHOWN:]:
        yield f"  and {len(keys) - _SHOWN:,} more"


def _reading(family: FileFamily, found: Suggestion) -> tuple[list[str], str | None, bool]:
    """How files are read and split, a question if there is one sample, and if `folds` suits."""
    if "rollout" in found.keys:
        stepped: Any = family.for_rollout(Rollout())
        if isinstance(stepped, OneTrajectory):
            notes = (f"Note: {printable(caveat)}" for caveat in stepped.caveats())
            return [*_fields(stepped.source.pools[0].shards[0]), *notes], None, False
        return [*_fields(stepped.pools[0].shards[0]), *_splits(stepped)], None, False
    pool, test, _ = family.pools
    lines = list(_fields(pool.shards[0]))
    if len(pool) == 1 and test is None and not pool.shards[0].layout.export:
        return lines, "It holds one sample. Which other files belong in `path`?", False
    relations = family.splits.relations
    alone = test is None and not (
        pool.shards[0].layout.export or relations.crossed or relations.series
    )
    few = (
        alone
        and len(pool) in _FEW
        and count(relations.sets) in _FEW
        and not family.problem().v.most
    )
    return [*lines, *_splits(family)], None, few


def _fields(shard: Shard) -> Iterator[str]:
    for name, views in shard.views.items():
        for view in views:
            picks = zip(view.axes, view.picks, strict=True)
            cuts = "".join(
                f", {axis} {pick[0]} to {pick[-1]}"
                for axis, pick in picks
                if axis == "t" and len(pick) < view.full(axis)
            )
            axes = f": {' '.join(view.axes)}" * bool(view.axes)
            yield f"  {name:<6}{printable(view.field.key)}{axes}{cuts}"
        if views:
            assumed = "" if shard.located(name) else "; assumed, since the file has no coordinates"
            yield f"        {_space(shard.spaces[name], shard.size(name))}{assumed}"
    if shard.layout.parameters and not shard.views["alpha"]:
        names = ", ".join(map(printable, shard.layout.parameters))
        yield f"  alpha with several files: whichever of {names} differ between them"


def _splits(family: FileFamily) -> Iterator[str]:
    problem = family.problem()
    sizes = ", ".join(f"{s} {family.size(s):,}" for s in get_args(Split) if family.size(s))
    yield f"\nSplit by {problem.unit}: {sizes}"
    verdict = (
        "A certificate" if problem.scope.startswith(("covers", "needs")) else "No certificate:"
    )
    said = f"{verdict} {problem.scope}" if problem.scope else "A certificate covers new draws"
    yield printable(family.test_shift() or said)
    yield from (f"Note: {printable(caveat)}" for caveat in family.caveats())


def _space(space: Space, size: int) -> str:
    axes = ", ".join(
        f"{printable(a.name)} in [{a.extent[0]:.4g}, {a.extent[1]:.4g}]{' periodic' * a.periodic}"
        for a in space.axes
    )
    channels = f"{space.channels} channel{'s' * (space.channels != 1)}"
    points = " x ".join(map(str, space.grid or [size]))
    return f"{channels} at {points} points: {axes}" if axes else channels


def _table(path: Path, reader: Named[Reader]) -> Iterator[str]:
    sheet = open_sheet(path, reader, Dialect())
    if not any(
        _column(sheet, i) != _NO_NUMBERS and sheet.names[i] for i in range(len(sheet.names))
    ):
        raise InputError(f"{path}: expected columns of numbers, and found none")
    separated = f", separated by {sheet.separator!r}" * isinstance(reader.component, Csv)
    yield f"{len(sheet.cells):,} rows{separated}\n\nColumns"
    for i, name in enumerate(sheet.names):
        if name:
            yield f"  {printable(name)}: {_column(sheet, i)}"
    yield from (f"Note: {printable(note)}" for note in sheet.notes)
    yield f"\nA certificate {scope.question('row', printable(path.name))}."
    yield _HOW_FOR_SNAPSHOTS
    question = "Where each row is a sample: which columns are the targets, for `outputs`?"
    yield _card(
        path,
        "table",
        Suggestion({"path": str(path), "outputs": ["COLUMN"]}, question),
        few=len(sheet.cells) in _FEW,
    )


def _column(sheet: Sheet, column: int) -> str:
    try:
        if not sheet.has_numbers(column):
            words = sheet.text(column).tolist()
            levels = Category.of("", words).levels if is_category(words) else ()
            return f"a category: {listed(levels, 8)}" if levels else _NO_NUMBERS
        values = sheet.numbers([column], None)[column]
    except InputError as error:
        return str(error).removeprefix(f"{sheet.path}: ")
    gaps = f", {values.isna().sum():,} missing" if values.isna().any() else ""
    return f"{values.min():g} to {values.max():g}{gaps}"


def _card(path: Path, family: str, found: Suggestion, *, few: bool) -> str:
    card = {
        "name": re.sub(r"[^\w.=]+", "-", path.resolve().stem.partition(",")[0])[:60],
        "family": family,
    }
    folds = {"folds": 5} if few else {}
    suite = {"datasets": [card | folds | found.keys | {"settings": found.settings}]}
    text = yaml.safe_dump(suite, sort_keys=False, allow_unicode=True, width=math.inf)
    rest = "models: [mean, mlp]\nrank_by: rrmse" if family == "table" else "models: [mean, mno]"
    rest = rest.replace("mean,", "persistence,") if "rollout" in found.keys else rest
    if few:
        rest = (
            rest.replace("[mean,", "[mean, gp, kernel,")
            + "\n# `folds` trains on all these few samples and tests each, without a certificate."
        )
    if found.question:
        return (
            f"\nFill this in, and give it to `mnobench run`:\n\n{text}{rest}\n\n# {found.question}"
        )
    return f"\nSave this in the working folder, and give it to `mnobench run`:\n\n{text}{rest}"
