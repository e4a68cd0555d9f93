"""What `mnobench data inspect` prints."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import yaml

from mnobench import InputError
from mnobench.api import Space, Split
from mnobench_files.family import FileFamily
from mnobench_files.formats.containers import (
    READERS,
    Container,
    is_label,
    open_container,
    printable,
)
from mnobench_files.formats.sheets import SUFFIXES, Sheet, read_sheet
from mnobench_files.layouts.mapping import AXES
from mnobench_files.layouts.presets import recognise

_SHOWN = 40
_ASK = f"""
The keys and shapes do not tell which axis is which. Name the key and the axes of the input u and
the target y, as in {{key: sol, axes: sample x}}.
The axes are: {", ".join(AXES)}.
If the input is the first frame of y along "t", leave u out.
If a parameter varies, add it as in alpha: {{key: nu, axes: sample}}. Without alpha, all samples
count as one operator."""


def inspect(path: Path) -> str | None:
    suffix = path.suffix.lower()
    if suffix not in (*READERS, *SUFFIXES):
        return None
    return "\n".join(_arrays(path) if suffix in READERS else _table(path))


def _arrays(path: Path) -> Iterator[str]:
    file = open_container(path)
    yield "Keys"
    yield from _keys(file)
    if (layout := recognise(file)) is None:
        keys = [k for k in file.arrays if not is_label(k) and file[k].numeric]
        keys = sorted(keys, key=lambda key: -math.prod(file[key].shape))[:1]
        blank = {"key": "KEY", "axes": " ".join("?" * len(file[keys[0]].shape)) if keys else "?"}
        yield _ASK
        yield _card(path, "file", u=blank, y=dict(blank))
        return
    family = FileFamily(path=(path.absolute(),))
    yield f"\nReading ({layout.name})"
    yield from _reading(family)
    yield _card(path, "file")


def _keys(file: Container) -> Iterator[str]:
    # Attributes of inner groups describe the layout, and are seldom what a card needs.
    keys = sorted((key for key in file.arrays if "/attrs/" not in key), key=is_label)
    width = max((len(printable(key)) for key in keys[:_SHOWN]), default=0)
    for key in keys[:_SHOWN]:
        array = file[key]
        single = array.numeric and math.prod(array.shape) == 1
        value = f" = {file.values(key).item():g}" if single else ""
        kind = array.dtype.name if array.dtype.kind not in "SUO" else "text or objects"
        yield f"  {printable(key):<{width}}  {list(array.shape)} {kind}{value}"
    if keys[_SHOWN:]:
        yield f"  and {len(keys) - _SHOWN:,} more"


def _reading(family: FileFamily) -> Iterator[str]:
    pool, test, _ = family.pools
    member = pool.members[0]
    for name, views in member.views.items():
        for view in views:
            picks = zip(view.axes, view.picks, strict=True)
            cuts = "".join(
                f", {axis} {pick[0]} to {pick[-1]}"
                for axis, pick in picks
                if axis == "t" and len(pick) < view.full(axis)
            )
            yield f"  {name:<6}{printable(view.field.key)}: {' '.join(view.axes)}{cuts}"
        if views:
            assumed = "" if member.located(name) else "; the file does not say where, so assumed"
            yield f"        {_space(member.spaces[name], member.size(name))}{assumed}"
    if member.layout.parameters and not member.views["alpha"]:
        names = ", ".join(map(printable, member.layout.parameters))
        yield f"  alpha with several files, those that differ of {names}"
    if len(pool) == 1 and test is None and not member.layout.export:
        yield "\nIt holds one sample, so it needs other files beside it."
        return
    problem = family.problem()
    sizes = ", ".join(f"{s} {family.size(s):,}" for s in get_args(Split) if family.size(s))
    yield f"\nSplit by {problem.unit}: {sizes}"
    verdict = "A certificate" if problem.iid_operators else "Certificates decline:"
    yield printable(family.test_shift() or f"{verdict} {problem.scope or 'covers new draws'}")
    yield from (f"Note: {printable(caveat)}" for caveat in family.caveats())


def _space(space: Space, size: int) -> str:
    axes = ", ".join(
        f"{printable(a.name)} in [{a.extent[0]:.4g}, {a.extent[1]:.4g}]{' periodic' * a.periodic}"
        for a in space.axes
    )
    channels = f"{space.channels} channel{'s' * (space.channels != 1)}"
    points = " x ".join(map(str, space.grid or [size]))
    return f"{channels} at {points} points: {axes}" if axes else channels


def _table(path: Path) -> Iterator[str]:
    sheet = read_sheet(path, (), None)
    yield f"{len(sheet.cells):,} rows, separated by {sheet.separator!r}\n\nColumns"
    for i, name in enumerate(sheet.names):
        if name:
            yield f"  {printable(name)}: {_column(sheet, i)}"
    yield "\nThe file does not tell which columns are the targets. Name them in `outputs`."
    yield _card(path, "table", outputs=["COLUMN"])


def _column(sheet: Sheet, column: int) -> str:
    if not sheet.has_numbers(column):
        return "no numbers, so left out"
    try:
        values = sheet.numbers([column], None)[column]
    except InputError as error:
        return str(error).removeprefix(f"{sheet.path}: ")
    gaps = f", {values.isna().sum():,} missing" if values.isna().any() else ""
    return f"{values.min():g} to {values.max():g}{gaps}"


def _card(path: Path, family: str, **settings: Any) -> str:
    card = {"name": re.sub(r"[^\w.=]+", "-", path.stem.partition(",")[0])[:60], "family": family}
    suite = {"datasets": [card | {"settings": {"path": str(path), **settings}}]}
    text = yaml.safe_dump(suite, sort_keys=False, allow_unicode=True, width=math.inf)
    rest = "models: [mean, mlp]\nrank_by: rrmse" if family == "table" else "models: [mean, mno]"
    return f"\nSave this in the working folder, and give it to `mnobench run`:\n\n{text}{rest}"
