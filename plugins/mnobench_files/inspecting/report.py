"""Describes a file or a folder, and ends with a suite or with a question."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, get_args

from mnobench import InputError
from mnobench.api import Named, Reader, Rollout, Space, Split
from mnobench_files.family import FileFamily
from mnobench_files.finite import FiniteFamily
from mnobench_files.gathering.categories import Category, is_category, with_categories
from mnobench_files.gathering.matching import is_label_column
from mnobench_files.gathering.names import ROLES, bare, name_keys
from mnobench_files.inspecting.arrays import Candidate, candidates, suggest
from mnobench_files.inspecting.folders import Kind, kinds_in
from mnobench_files.inspecting.studies import Guess
from mnobench_files.inspecting.suggestion import Settings, Suggestion, as_suite
from mnobench_files.inspecting.words import is_bookkeeping, is_set_aside
from mnobench_files.layouts.labels import count
from mnobench_files.layouts.mapping import AXES, ExternalPoints, Field, QuestionError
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
)
from mnobench_files.readers.sheets import Dialect, Sheet
from mnobench_files.readers.tables import Csv
from mnobench_files.reading import read_file
from mnobench_files.splitting import scope

_SHOWN = 40
_FEW = range(20, 500)  # samples, for which cross-validation is suggested
_READ_BYTES, _READ_FILES = 2**25, 500  # of a larger study, only the first run is read
_NO_NUMBERS = "no numbers, so left out"
_DRAWS = "A certificate or band needs `independent: true` in the settings, if that holds."
_HOW = f"""
Name the key and the axes of the input u and the target y, as in {{key: sol, axes: sample x}}.
The axes are: {", ".join(AXES)}.
If the input is the first frame of y along "t", leave u out. An array in another file takes `path`.
If a parameter varies, add it as in alpha: {{key: nu, axes: sample}}. Without alpha, all samples
count as one operator."""
_HOW_FOR_SNAPSHOTS = """
Where each file is one run or one time step, inspect their folder."""


def inspect(path: Path, reader: Named[Reader] | None, readers: Sequence[Named[Reader]]) -> str:
    kinds = [Kind(path, [path], reader, bare(Path(path.name)))] if reader else _kinds(path, readers)
    files = [] if reader else list(_files(kinds))
    lines, family, found, few = _described(kinds, readers)
    named = {*_paths(found.settings)}
    unread = [k for k in kinds if k.role != "log" and named.isdisjoint((k.pattern, *k.paths))]
    if any(line.lstrip().startswith("A certificate needs") for line in lines):
        found |= Suggestion({}, remarks=(_DRAWS,))
    if unread and not found.question:
        names = listed([str(kind.pattern) for kind in unread], 8)
        found |= Suggestion({}, remarks=(f"Not read: {names}.",))
    return "\n".join([*files, *lines, as_suite(found, path, family, few=few)])


def _paths(settings: Any) -> Iterator[Path]:
    """Every `path` in a card's settings, at any depth."""
    if isinstance(settings, dict):
        own = settings.get("path", [])
        yield from map(Path, [own] if isinstance(own, str) else own)
        settings = list(settings.values())
    if isinstance(settings, list):
        for each in settings:
            yield from _paths(each)


def _kinds(folder: Path, readers: Sequence[Named[Reader]]) -> list[Kind]:
    if kinds := kinds_in(folder, readers):
        return kinds
    foam = (folder / "constant" / "polyMesh").is_dir() or any(folder.glob("*/constant/polyMesh"))
    hint = ". An OpenFOAM case needs an empty file in it, such as case.foam" * foam
    raise InputError(f"{folder}: expected files that a reader knows, and found none{hint}")


def _files(kinds: Sequence[Kind]) -> Iterator[str]:
    kinds = [each for kind in kinds for each in (kind, kind.test) if each]
    yield "Files"
    yield from (f"  {len(kind.paths):>6,}  {printable(str(kind.pattern))}" for kind in kinds[:12])
    yield from [f"  and {len(kinds) - 12:,} more kinds"] * (len(kinds) > 12)
    yield ""


class _Described(NamedTuple):
    lines: list[str]
    family: str
    found: Suggestion
    few: bool
    """Whether the samples are so few that `folds` suits them."""


def _described(kinds: Sequence[Kind], readers: Sequence[Named[Reader]]) -> _Described:
    main = kinds[0]
    if main.paths[1:]:
        return _study(kinds, readers)
    path, beside = main.paths[0], list(_beside(kinds))
    if main.is_table:
        # Targets in one matrix and inputs in another are arrays, and no table of samples.
        with suppress(InputError):
            if beside and not suggest(main, candidates(main, file := main.open()), beside).question:
                return _arrays(file, main, beside, readers)
        return _table(main)
    file = open_container(path, main.reader, Dialect())
    if main.reader.part.foreign and column_keys(file)[1:]:
        return _table(main)
    if STEPS in file:
        return _study(kinds, readers)
    return _arrays(file.having(name_keys(Path(path.name))), main, beside, readers)


def _beside(kinds: Sequence[Kind]) -> Iterator[Candidate]:
    """The arrays that have a file to themselves, in the folder of the first."""
    for kind in kinds[1:_SHOWN]:
        near = kind.pattern.parent == kinds[0].pattern.parent and not kind.paths[1:]
        if near and not (kind.is_mesh or kind.role == "log" or is_set_aside(kind.name)):
            with suppress(InputError):
                alone = (each for each in candidates(kind, kind.open()) if each.alone)
                yield from (each for each in alone if each.key == "data" or each.role)


def _study(kinds: Sequence[Kind], readers: Sequence[Named[Reader]]) -> _Described:
    guess = Guess(kinds)
    lines = [f"Keys of {printable(guess.first.path.name)}", *_keys(guess.first)]
    known = recognise(guess.first.having(name_keys(Path(guess.first.path.name))))
    found = Suggestion(kinds[0].place) if known else guess.card()
    few = False
    if not found.question:
        reading, found, few = _tried(found, readers)
        how = known.name if known else "guessed from the names and the fields"
        lines += [f"\nReading ({how})", *reading]
    return _Described(lines, "file", found, few)


def _tried(
    found: Suggestion, readers: Sequence[Named[Reader]]
) -> tuple[list[str], Suggestion, bool]:
    """Reads as a card says, and leaves out failed runs if it must. A fault becomes a question."""
    faults = []
    remark = "Some runs have no result, or NaN. `missing: drop` leaves them out as failed."
    for each in (found, found | Suggestion({"missing": "drop"}, remarks=(remark,))):
        try:
            family = _family(each, readers)
            files = list(FiniteFamily.files(family))
            small = (
                len(files) <= _READ_FILES and sum(f.stat().st_size for f in files) <= _READ_BYTES
            )
            whole = small or len(family.study.runs("path")) == 1
            lines, question, few = _reading(family, each) if whole else _first_run(family)
            return lines, replace(each, question=question), few
        except InputError as error:
            faults.append(printable(str(error)))
    question = "The reading above has failed. What should it be?"
    return list(dict.fromkeys(faults)), replace(found, question=question), False


def _family(found: Suggestion, readers: Sequence[Named[Reader]]) -> FileFamily:
    def each_of(value: Any) -> tuple[Any, ...]:
        return tuple(value) if isinstance(value, list) else (value,)

    def typed(keys: dict[str, Any]) -> dict[str, Any]:
        paths = {k: tuple(Path(p).absolute() for p in each_of(keys[k])) for k in keys if k in ROLES}
        if isinstance(points := keys.get("points"), dict | list):
            own = ExternalPoints(**typed(points)) if isinstance(points, dict) else tuple(points)
            keys = keys | {"points": own}
        roles = (role for role in ("alpha", "u", "y") if role in keys)
        return keys | paths | {r: tuple(Field(**typed(f)) for f in each_of(keys[r])) for r in roles}

    return FileFamily(installed_readers=tuple(readers), **typed(found.settings))


def _first_run(family: FileFamily) -> tuple[list[str], None, bool]:
    runs = family.study.runs("path")
    frames = sorted({len(run.paths) for run in runs})
    each = f" of {frames[0]:,}{f' to {frames[-1]:,}' * bool(frames[1:])} files" * (frames != [1])
    opened = with_categories([read_file(family, family.study, "path", 0)])
    shard = family.shard(*opened[0], origins=origins_of(opened))
    said = f"\n{len(runs):,} runs{each}. Only the first has been read."
    asked = f"A certificate {scope.question('run', 'these files')}."
    return [*_fields(shard), said, asked], None, False


def _arrays(
    file: Container, kind: Kind, beside: Sequence[Candidate], readers: Sequence[Named[Reader]]
) -> _Described:
    if not file.data_keys:
        faults = (f"{printable(k)}: {a.fault}" for k, a in file.arrays.items() if a.fault)
        fault = next(faults, "expected arrays of numbers, and found none")
        raise InputError(f"{file.path}: {fault}")
    lines, few = ["Keys", *_keys(file)], False
    try:
        layout = recognise(file)
        own = candidates(kind, file)
        found = Suggestion({}) if layout else suggest(kind, own, () if own[1:] else beside)
    except QuestionError as ambiguity:
        blanks = {name: {"key": "KEY", "axes": "?"} for name in "uy"}
        asked, _, how = ambiguity.question.partition("? ")
        lines.append(f"\n{how}.")
        layout, found = None, Suggestion(blanks, f"{asked[0].upper()}{asked[1:]}?")
    found = Suggestion(kind.place) | found
    if not found.question:
        if layout and not kind.test:  # a fault is then the file's, and no guess's
            reading, question, few = _reading(_family(found, readers), found)
            found = replace(found, question=question)
        else:
            reading, found, few = _tried(found, readers)
        how = layout.name if layout else "guessed from the names and shapes"
        lines += [f"\nReading ({how})", *reading]
    if found.question:
        lines.append(_HOW_FOR_SNAPSHOTS if "points" in file and not layout else _HOW)
    return _Described(lines, "file", found, few)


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


def _table(kind: Kind) -> _Described:
    path = kind.paths[0]
    sheet = open_sheet(path, kind.reader, Dialect())
    columns = [(name, _column(sheet, i)) for i, name in enumerate(sheet.names) if name]
    if all(said == _NO_NUMBERS for _, said in columns):
        raise InputError(f"{path}: expected columns of numbers, and found none")
    separated = f", separated by {sheet.separator!r}" * isinstance(kind.reader.component, Csv)
    lines = [
        f"{len(sheet.cells):,} rows{separated}\n\nColumns",
        *(f"  {printable(name)}: {said}" for name, said in columns),
        *(f"Note: {printable(note)}" for note in sheet.notes),
        f"\nA certificate {scope.question('row', printable(path.name))}.",
        _HOW_FOR_SNAPSHOTS,
    ]
    settings: Settings = {**kind.place, "outputs": ["COLUMN"]}
    if spare := [name for name, _ in columns if is_label_column(name) or is_bookkeeping(name)]:
        settings["ignore"] = spare
    question = "Where each row is a sample: which columns are the targets, for `outputs`?"
    few = len(sheet.cells) in _FEW and not kind.test
    return _Described(lines, "table", Suggestion(settings, question), few)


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
