"""Guesses the settings for a file that no preset knows."""

import math
import re
from dataclasses import dataclass
from dataclasses import field as default
from typing import Any

from mnobench_files.readers.containers import Container
from mnobench_files.readers.errors import printable

_PAIRS = (
    *(("input", "output"), ("inputs", "outputs"), ("input", "target"), ("inputs", "targets")),
    *(("u", "v"), ("u", "y"), ("a", "u"), ("f", "u"), ("x", "y"), ("u0", "u"), ("coeff", "sol")),
)
_DIMENSIONS = {
    "t": "t time times",
    "x": "x lon longitude",
    "y": "y lat latitude",
    "z": "z depth level lev height",
    "sample": "sample samples member run case realization batch trajectory",
    "channel": "channel channels component",
}


@dataclass(frozen=True)
class Suggestion:
    settings: dict[str, Any]
    question: str | None = None
    """A question for the user, if the settings still have blanks."""
    keys: dict[str, Any] = default(default_factory=dict)
    """Further keys of the card."""


def suggest(file: Container) -> Suggestion:
    nodes = {name for array in file.arrays.values() for name in array.dimensions}
    keys = [key for key in file.data_keys if key not in nodes]
    # Numbered groups are represented by their stack, such as `*/p`.
    keys = [key for key in keys if not re.match(r"(data/)?\d+/", key)]
    keys.sort(key=lambda key: -math.prod(file[key].shape))
    fields = [key for key in keys if len(_sizes(file, key)) > 1]
    pair = _pair(fields)
    if pair is None and len(fields) == 1 and len(_sizes(file, fields[0])) > 2:
        pair = None, fields[0]
    if pair is None:
        blank = {"key": "KEY", "axes": "?"}
        question = "Which array is the input u, and which the target y?"
        if len(keys) == 1:
            question = (
                f"Is {printable(keys[0])} the input or the target, and which file has the other?"
            )
        return Suggestion({"u": blank, "y": dict(blank)}, question)
    settings = {name: _field(file, key) for name, key in zip("uy", pair, strict=True) if key}
    for field in settings.values():
        if "?" in field["axes"]:
            key = field["key"]
            return Suggestion(
                settings,
                f"What does each axis of {printable(key)} {list(file[key].shape)} run over?",
            )
    return Suggestion(settings)


def _sizes(file: Container, key: str) -> list[int]:
    return [size for size in file[key].shape if size > 1]


def _pair(keys: list[str]) -> tuple[str | None, str] | None:
    """The keys of the input and the target, if the file has just two fields with usual names."""
    names = {re.sub(r"^.*/|_?train", "", key.lower()): key for key in keys if "test" not in key}
    found = [(names[u], names[y]) for u, y in _PAIRS if {u, y} == names.keys()]
    return found[0] if found else None


def _field(file: Container, key: str) -> dict[str, str]:
    array = file[key]
    named = [name.rpartition("/")[2].lower() for name in array.dimensions]
    axes = [next((a for a, ns in _DIMENSIONS.items() if n in ns.split()), "?") for n in named]
    axes = axes or ["?"] * len(array.shape)
    axes = ["_" if size == 1 else axis for axis, size in zip(axes, array.shape, strict=True)]
    if len(_sizes(file, key)) == 2 and "t" not in axes:
        usual = ["sample", "x" if _sizes(file, key)[1] > 4 else "channel"]
        rest = iter(axis for axis in usual if axis not in axes)
        axes = [next(rest) if axis == "?" else axis for axis in axes]
    elif axes.count("?") == 1 and "sample" not in axes and axes[0] == "?":
        axes[0] = "sample"
    field = {"key": key, "axes": " ".join(axes)}
    test = key.replace("train", "test")
    return field | ({"test_key": test} if test != key and test in file else {})
