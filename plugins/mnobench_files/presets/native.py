"""The native layout: alpha [A, ...], u [A, U, S(, C)], x [Q, D] or [A, U, Q, D], y [A, U, Q(, C)].

`mnobench data export` adds a JSON header under the key `mnobench`, the sensors under `points/`, and
the same four keys under the name of every other split.
"""

import json
from dataclasses import replace
from typing import get_args

import torch
from pydantic import NonNegativeInt, TypeAdapter

from mnobench import InputError
from mnobench.api import Problem, Split
from mnobench_files.layouts.mapping import Export, Layout, one
from mnobench_files.readers.containers import Container

FORMAT_VERSION = 2


def native(file: Container) -> Layout | None:
    if "mnobench" in file:
        export = _header(file)
        if "test/u" in file and "test/y" not in file:
            raise InputError(
                f"{file.path}: it has no test/y, as after `data export --inputs-only`. Such a file "
                "is for `mnobench score`; export it again without that option to run on it"
            )
        others = [split for split in get_args(Split) if f"{split}/y" in file]
        splits = {split: _layout(file, f"{split}/", export) for split in others}
        return replace(_layout(file, "", export), name="mnobench's export", splits=splits)
    return _layout(file, "", None) if sum(key in file for key in ("alpha", "u", "y")) == 3 else None


def _layout(file: Container, prefix: str, export: Export | None) -> Layout:
    alpha, u, x, y, text = (prefix + key for key in ("alpha", "u", "x", "y", "text"))
    for key, ranks, form in (
        (alpha, range(1, 9), "[A, ...]"),
        (u, (3, 4), "[A, U, S(, C)]"),
        (y, (3, 4), "[A, U, Q(, C)]"),
        (x, (1, 2, 4), "[Q, D] or [A, U, Q, D]"),
    ):
        if len(file[key].shape) not in ranks:
            raise file.error(key, form)
    names = ["operator", "sample", "point", "channel"]
    sensors = {key: f"points/{key}" if f"points/{key}" in file else None for key in ("alpha", "u")}
    rank = len(file[alpha].shape)
    alpha_axes = ["operator", *["channel"] * (rank - 1)]
    if rank == 2 and file[alpha].shape == (1, file[u].shape[0]) != (1, 1):  # MATLAB's row vector
        alpha_axes = ["_", "operator"]
    elif rank > 1 and (export or sensors["alpha"]):
        alpha_axes[1] = "point"
    keys = [prefix + name for name in ("sensors", "sensor_mask", "weights")]
    own, mask, weights = (key if key in file and export else None for key in keys)
    marks = {"weights" if export and export.problem.v.areas else "mask": weights}
    return Layout(
        name="native",
        anonymous=True,
        alpha=one(alpha, " ".join(alpha_axes), points=sensors["alpha"]),
        u=one(u, " ".join(names[: len(file[u].shape)]), points=own or sensors["u"], mask=mask),
        y=one(y, " ".join(names[: len(file[y].shape)]), points=x, **marks),
        text=text if text in file else None,
        export=export,
    )


def _header(file: Container) -> Export:
    try:
        header = json.loads("".join(file.words("mnobench")))
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{file.path}: written in format {header['format_version']}, but this mnobench "
                f"reads up to {FORMAT_VERSION}. Upgrade mnobench."
            )
        keys = {name: f"points/{name}" for name in ("alpha", "u", "v")}
        points = {name: torch.tensor(file.values(k)) for name, k in keys.items() if k in file}
        from_files = header["card"]["family"] in ("file", "table")
        return Export(
            problem=Problem.decode(header["problem"], points),
            test_shift=TypeAdapter(str | None).validate_python(header["test_shift"]),
            caveats=TypeAdapter(tuple[str, ...]).validate_python(header["caveats"]),
            from_files=from_files,
            unchecked=from_files and header["format_version"] == 1,
            failed=TypeAdapter(NonNegativeInt).validate_python(header.get("failed_samples", 0)),
        )
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError):
        raise file.error("mnobench", "the header that `mnobench data export` writes") from None
