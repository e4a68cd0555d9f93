"""Works out alpha for each file, and checks that files with equal alpha are one operator."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mnobench import InputError
from mnobench_files.layouts.mapping import Field, Layout, one
from mnobench_files.layouts.pool import Pool
from mnobench_files.readers.containers import Array, Container
from mnobench_files.readers.errors import printable

OpenedFile = tuple[Container, Layout]
ByFile = Mapping[str, float | tuple[float, ...]]


def with_alpha(opened: Sequence[OpenedFile], trained: int, by_file: ByFile) -> list[OpenedFile]:
    """The files with `alpha` filled in. The first `trained` of them are training files."""
    if by_file:
        for pattern in by_file:
            if not any(_named(file.path, pattern) for file, _ in opened):
                raise InputError(f'alpha_by_file: no file is named "{pattern}"')
        return [_listed(*each, by_file) for each in opened]
    unset = [(file, layout) for file, layout in opened if layout.alpha is None]
    if not unset:
        return list(opened)
    first, layout = unset[0]
    keys = dict.fromkeys(key for _, each in opened for key in each.parameters)
    if trained > 1 and not (keys or layout.by_sample or _are_samples(layout)):
        raise _missing_alpha(first, layout)

    def varies(key: str) -> bool:
        return any(not np.array_equal(file.values(key), first.values(key)) for file, _ in unset[1:])

    varying = tuple(
        Field(key=key, axes=" ".join(["channel"] * len(first[key].shape)))
        for key in keys
        if varies(key)
    )
    return [
        (file, replace(each, alpha=each.by_sample + varying) if each.alpha is None else each)
        for file, each in opened
    ]


def _are_samples(layout: Layout) -> bool:
    """Whether the files are samples of one operator, and so need no alpha."""
    return layout.one_operator or not (layout.y[0].by_row or _is_identity(layout))


def _is_identity(layout: Layout) -> bool:
    def reads(fields: Sequence[Field]) -> list[object]:
        return [(field.key, field.slice, field.stride) for field in fields]

    return reads(layout.u) == reads(layout.y) and "t" not in layout.y[0].axes.split()


def _missing_alpha(file: Container, layout: Layout) -> InputError:
    apart = "give `path` the targets, and `u` a `path` of its own"
    if _is_identity(layout):
        return InputError(
            f"{file.path}: u and y name the same array, so each would be its own target. If one "
            f"file holds the inputs and another the targets, {apart}"
        )
    return InputError(
        f"{file.path}: nothing says which operator each file holds. Give `alpha` a key from "
        f"{file.listing()}; or `alpha_by_file`; or `alpha: []` if each has both inputs and targets "
        f"of one operator. If inputs and targets are in different files, {apart}"
    )


def _listed(file: Container, layout: Layout, by_file: ByFile) -> OpenedFile:
    found = [values for pattern, values in by_file.items() if _named(file.path, pattern)]
    if len(found) != 1:
        raise InputError(f"alpha_by_file: expected one entry for {file.path}, got {len(found)}")
    values = {"alpha_by_file": Array.of(np.atleast_1d(found[0]))}
    return file.having(values), replace(layout, alpha=one("alpha_by_file", "channel"))


def _named(path: Path, pattern: str) -> bool:
    return path.name == pattern or (bool(pattern.strip("./")) and path.match(pattern))


def other_trait(first: Layout, second: Layout) -> str | None:
    """Describes a trait, such as the boundaries, in which two layouts differ, if any."""
    for name in (name for name in first.traits if name in second.traits):
        if first.traits[name] != second.traits[name]:
            pair = (printable(layout.traits[name][:80]) for layout in (second, first))
            return "{} {!r} against {!r}".format(printable(name), *pair)
    return None


def check_traits(pool: Pool, *, stated: bool) -> None:
    """Refuses files whose traits differ, unless the card has `stated` an alpha that differs too."""
    holders: dict[int, int] = {}
    for index, shard in enumerate(pool.shards):
        own = pool.operators[pool.starts[index] : pool.starts[index + 1]] if stated else [0]
        for rival in {holders.setdefault(operator, index) for operator in np.unique(own).tolist()}:
            if trait := other_trait(pool.shards[rival].layout, shard.layout):
                raise InputError(
                    f"{shard.path}: it holds another operator than {pool.shards[rival].path.name}"
                    f": {trait}. Run them apart, or give each its own values in `alpha_by_file`"
                )
